//! The aggregate `vkf_metrics`.

use pgrx::pg_sys::{self, Datum, Oid};
use serde::{Deserialize, Serialize};

use super::evaluate::metrics_row;
use crate::evaluate::{Classes, Meanings, Metrics, Part, Running};
use crate::intake::has_weight;
use crate::pg::errors::*;
use crate::pg::ffi::aggregate::{Group, with_site};
use crate::pg::ffi::{
    Any, Arg, Bytea, Call, Internal, RowType, TypedArgument, Varlena, settings, varlena_datum,
};
use crate::pg::job::Job;
use crate::pg::source::equal_spellings;
use crate::pg::value::{Reader, SqlType};
use crate::runtime::{self, Control};
use crate::table::{Cell, ColumnSpec, Kind, Ordered, Scalar, key_float, parsed};
use crate::task::MAX_CLASSES;

sql_functions!(
    vkf_metrics_step,
    vkf_metrics_combine,
    vkf_metrics_serialize,
    vkf_metrics_deserialize,
    vkf_metrics_final
);

arguments! {
    struct Step {
        state: Group<'call, State>,
        actual: Any,
        predicted: Any,
        weight: f64 = Optional,
    }

    struct OneState {
        state: Group<'call, State>,
    }

    struct Combine {
        state: Group<'call, State>,
        other: Group<'call, State>,
    }

    #[expect(dead_code, reason = "the server asks for an argument of type internal")]
    struct Received {
        bytes: Bytea<'call>,
        unused: Internal,
    }
}

/// Whole numbers with more distinct values than this are measured only as quantities.
const MOST_NUMBERED_CLASSES: usize = 1000;
/// Fewer scores are sorted too quickly to need a thread that a cancel can stop.
const BRIEF_SORT: usize = 1 << 18;

struct State {
    running: Running,
    types: Types,
}

/// What the final function needs to know about the arguments, which it is not given.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Types {
    actual: u32,
    collation: u32,
    are_numbers: bool,
    /// Whether either argument is a boolean or a number. A truth value may then be spelled as
    /// `true` or as `1`.
    has_truths: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Sort {
    Boolean,
    Integer,
    Fraction,
    Money,
    Json,
    Other,
}

impl Sort {
    fn of(argument: Arg<Any>) -> Self {
        let sql_type = SqlType::of(argument.actual_type());
        match sql_type.kind(Oid::INVALID) {
            _ if sql_type.base == pg_sys::MONEYOID => Self::Money,
            Kind::Scalar(Scalar::Boolean) => Self::Boolean,
            Kind::Scalar(Scalar::Ordered(Ordered::Integer)) => Self::Integer,
            Kind::Scalar(Scalar::Ordered(it)) if it.is_number() => Self::Fraction,
            Kind::Json | Kind::Jsonb => Self::Json,
            _ => Self::Other,
        }
    }

    fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::Fraction | Self::Money)
    }
}

/// Reads one argument as a number or as a label.
struct Operand {
    sort: Sort,
    argument: TypedArgument,
    numbers: Reader,
    labels: Reader,
}

impl Operand {
    fn new(argument: Arg<Any>) -> Self {
        let actual = argument.actual_type();
        Self {
            sort: Sort::of(argument),
            argument: TypedArgument::new(argument),
            numbers: Reader::new(&ColumnSpec::numbers(""), actual),
            labels: Reader::as_class(actual, None),
        }
    }

    /// `None` for NULL and NaN.
    #[inline(always)]
    fn number(&mut self, call: &Call) -> Result<Option<f64>> {
        let (value, mut key) = (self.argument.get(call), None);
        match self.sort {
            Sort::Boolean => return Ok(value.map(|it| f64::from(it.word() != 0))),
            Sort::Money => key = self.labels.read_label(value).and_then(parsed::quantity_key),
            _ => self.numbers.read_into(value, |cell| {
                key = if let Cell::Key(it) = cell { Some(it) } else { None }
            })?,
        }
        let number = key.map(key_float);
        Ok(number.filter(|it| !it.is_nan()))
    }

    #[inline(always)]
    fn label<'a>(&'a mut self, call: &'a Call) -> Option<&'a [u8]> {
        self.labels
            .read_label(self.argument.get(call))
            .filter(|&it| self.sort != Sort::Fraction || it != b"NaN")
    }
}

struct Site {
    actual: Operand,
    predicted: Operand,
    meanings: Meanings,
    types: Types,
}

impl Site {
    fn new(call: &Call, args: Step) -> Result<Self> {
        let [actual, predicted] = [args.actual, args.predicted].map(Operand::new);
        let quantities = actual.sort.is_number() && predicted.sort.is_number();
        let scores = quantities || actual.sort == Sort::Boolean && predicted.sort.is_number();
        let labels = match (actual.sort, predicted.sort) {
            (Sort::Integer, Sort::Integer) => true,
            _ if scores => false,
            (_, Sort::Fraction | Sort::Money | Sort::Json) | (Sort::Integer, Sort::Boolean) => {
                return Err(mismatch(args));
            }
            _ => true,
        };
        let types = Types {
            actual: args.actual.actual_type().to_u32(),
            collation: call.collation().to_u32(),
            are_numbers: scores,
            has_truths: actual.sort != Sort::Other || predicted.sort != Sort::Other,
        };
        Ok(Self { actual, predicted, meanings: Meanings { quantities, scores, labels }, types })
    }

    #[inline(always)]
    fn add_row(&mut self, call: &Call, weight: Option<f64>, state: &mut State) -> Result<()> {
        let counts = || has_weight(weight, "weight");
        let (running, weight) = (&mut state.running, weight.unwrap_or_default());
        if self.types.are_numbers {
            let Some(actual) = self.actual.number(call)? else { return Ok(()) };
            let Some(predicted) = self.predicted.number(call)? else { return Ok(()) };
            if !counts()? {
                return Ok(());
            }
            running.count_row();
            running.add_numbers(actual, predicted, weight).map_err(over_budget)?;
        }
        if running.labels().is_some()
            && let Some(actual) = self.actual.label(call)
            && counts()?
        {
            if !self.types.are_numbers {
                running.count_row();
            }
            running.add_labels(actual, self.predicted.label(call), weight).map_err(over_budget)?;
        }
        state.keep_small()
    }
}

impl State {
    fn new(meanings: Meanings, types: Types) -> Result<Self> {
        Ok(Self { running: Running::new(meanings, settings::budget_of_aggregates())?, types })
    }

    fn of_part(part: &Part, types: Types) -> Result<Self> {
        let mut state = Self::new(part.meanings(), types)?;
        state.running.merge(part).map_err(over_budget)?;
        Ok(state)
    }

    #[inline(always)]
    fn keep_small(&mut self) -> Result<()> {
        let classes = self.running.labels().map_or(0, |labels| labels.len());
        if self.types.are_numbers && classes > MOST_NUMBERED_CLASSES {
            self.running.forget_labels();
        } else if classes > MAX_CLASSES {
            return Err(Report::new(ERRCODE_PROGRAM_LIMIT_EXCEEDED, "too many classes")
                .detail(format!("The limit is {MAX_CLASSES}."))
                .hint("If the values are quantities, cast both to double precision."));
        }
        if self.running.has_grown() { self.sorting(Running::join_ties) } else { Ok(()) }
    }

    #[inline(never)]
    fn sorting<T: Send>(
        &mut self,
        work: impl FnOnce(&mut Running, &Control) -> runtime::Result<T> + Send,
    ) -> Result<T> {
        let running = &mut self.running;
        Job::start().run_unless(running.scores() < BRIEF_SORT, |control| work(running, control))
    }
}

fn vkf_metrics_step(call: &Call, args: Step) -> Result<Datum> {
    let weight = if args.weight.is_declared() { args.weight.get()? } else { Some(1.0) };
    let step = |site: &mut Site| {
        let group = match args.state.get()? {
            Some(group) => group,
            None => Group::lasting(call, State::new(site.meanings, site.types)?)?,
        };
        site.add_row(call, weight, &mut group.state())?;
        Ok(group.datum())
    };
    with_site(call, || Site::new(call, args), step)
}

fn vkf_metrics_combine(call: &Call, args: Combine) -> Result<Option<Datum>> {
    let Some(other) = args.other.get()? else { return Ok(args.state.datum()) };
    let State { running, types } = &*other.state();
    let Some(group) = args.state.get()? else {
        return Ok(Some(Group::lasting(call, State::of_part(&running.part(), *types)?)?.datum()));
    };
    group.state().running.merge(&running.part()).map_err(over_budget)?;
    group.state().keep_small()?;
    Ok(Some(group.datum()))
}

fn vkf_metrics_serialize(_: &Call, args: OneState) -> Result<Datum> {
    let State { running, types } = &*args.state.required()?.state();
    let bytes = postcard::to_allocvec(&(running.part(), types)).expect("it has only numbers");
    Ok(varlena_datum(&bytes))
}

fn vkf_metrics_deserialize(call: &Call, args: Received) -> Result<Datum> {
    let (part, types) = postcard::from_bytes(args.bytes.required()?.0).expect("a worker wrote it");
    Ok(Group::passing(call, State::of_part(&part, types)?).datum())
}

fn vkf_metrics_final(call: &Call, args: OneState) -> Result<Varlena> {
    let mut metrics = Metrics::default();
    if let Some(group) = args.state.get()? {
        let state = &mut *group.state();
        let Types { actual, collation, are_numbers, has_truths } = state.types;
        let classes = state.running.labels().map_or_else(Classes::default, |labels| {
            let equal = || equal_spellings(labels, actual.into(), collation.into());
            match (!are_numbers).then(equal).flatten() {
                Some(equal) => {
                    Classes::new(labels.iter().map(|label| equal.of_learned(label)), has_truths)
                }
                None => Classes::new(labels.iter(), has_truths),
            }
        });
        metrics = state.sorting(|running, control| running.metrics(&classes, control))?;
    }
    let describe = || Ok(RowType::lasting(call));
    with_site(call, describe, |&mut row_type| Ok(metrics_row(row_type, &metrics)))
}

fn mismatch(args: Step) -> Report {
    let [actual, predicted] =
        [args.actual, args.predicted].map(|it| SqlType::of(it.actual_type()).name());
    let message =
        format!("predictions of type {predicted} do not suit true values of type {actual}");
    Report::new(ERRCODE_DATATYPE_MISMATCH, message).hint(
        "Give two classes, two numbers, or a condition and its probability, as in \
         vkf_metrics(status = 'bad', vkf_predict_proba('model', t.*, 'bad')).",
    )
}

#[cold]
fn over_budget(error: runtime::Error) -> Report {
    Report::from(error).hint(
        "Round the probabilities, set enable_hashagg = off, or have a superuser raise vkf.max_memory.",
    )
}
