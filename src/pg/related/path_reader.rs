//! Reads the events of one path: those of one entity through an index, or all in one scan.

use std::cell::OnceCell;
use std::ops::Range;

use pgrx::pg_sys::{self, Oid};

use super::catalog::input_kind;
use super::keys::{KeyReader, key_type, parameter_type};
use crate::pg::errors::*;
use crate::pg::ffi::spi::{self, Estimate, KeptQuery};
use crate::pg::ffi::{Field, OwnedContext, Relation, Typed, Values, types};
use crate::pg::planner::has_citus;
use crate::pg::value::native::Native;
use crate::pg::value::{Reader, SqlType, money, numeric};
use crate::pg::visibility::for_reading;
use crate::related::{
    Clock, Fingerprint, InputKind, KEY_SEPARATOR, KeyIndex, Path, Step, Time, Unsorted,
};
use crate::render::{joins, step_column};
use crate::table::Ordered;

/// Equality with its schema, since no operator on the caller's search path may run with the rights
/// of a model's owner.
const EQUALS: &str = "OPERATOR(pg_catalog.=)";
pub const ALL_TIMES: Range<i64> = i64::MIN..i64::MAX;

pub struct PathReader {
    /// The query of all events, whose columns are the key's, the times and the inputs.
    all: String,
    types: Vec<Oid>,
    /// The fields of the key in the path's first table.
    pub key_fields: Vec<Field>,
    /// The queries of one entity's events: all, those before a moment, and those between two.
    by_key: [OnceCell<KeptQuery>; 3],
    decoder: Decoder,
}

struct Decoder {
    path: Path,
    keys: Vec<KeyReader>,
    times: Vec<Native>,
    inputs: Vec<InputReader>,
    key: Vec<u8>,
    scratch: OwnedContext,
}

enum InputReader {
    Label(Box<Reader>),
    Number(Native),
    Money(u8),
    Date(Native, Clock),
}

/// Where events go.
pub trait Sink {
    fn events(&mut self) -> &mut Unsorted;
    /// Settles the latest events, and looks after the memory.
    fn tend(&mut self) -> Result<()>;
}

fn changed(code: PgSqlErrorCode, message: String) -> Report {
    Report::new(code, message)
        .detail("The model derives columns from it.")
        .hint("Undo the change, or call vkf_train() to train on the tables as they are now.")
}

/// A path's tables as they are now.
struct Tables(Vec<Relation>);

impl Tables {
    fn open(path: &Path) -> Result<Self> {
        let open = |step: &Step| {
            let message =
                || format!("relation \"{}.{}\" does not exist", step.table.schema, step.table.name);
            Relation::find(&step.table).ok_or_else(|| changed(ERRCODE_UNDEFINED_TABLE, message()))
        };
        let tables = Self(path.steps.iter().map(open).collect::<Result<_>>()?);
        for (place, step) in path.steps.iter().enumerate().skip(1) {
            for (own, other) in step.columns.iter().zip(&step.from_columns) {
                let wanted =
                    key_type(&tables.field(step.from, other, |it| key_type(it).is_some())?);
                tables.field(place, own, |it| key_type(it) == wanted)?;
            }
        }
        Ok(tables)
    }

    fn field(&self, step: usize, name: &str, fits: impl Fn(&Field) -> bool) -> Result<Field> {
        let table = &self.0[step];
        let subject = || format!("column {} of relation \"{}\"", quoted(name), table.name());
        match table.fields().into_iter().find(|it| it.name == name) {
            None => Err(changed(ERRCODE_UNDEFINED_COLUMN, format!("{} does not exist", subject()))),
            Some(field) if fits(&field) => Ok(field),
            Some(field) => {
                let message =
                    format!("{} now has type {}", subject(), SqlType::of(field.type_oid).name());
                Err(changed(ERRCODE_DATATYPE_MISMATCH, message))
            }
        }
    }
}

fn serves(field: &Field, wanted: InputKind) -> bool {
    match (wanted, input_kind(field)) {
        (InputKind::Whole, _) => key_type(field) == Some(pg_sys::INT8OID),
        (InputKind::Number(_), Some(InputKind::Whole | InputKind::Number(_)))
        | (InputKind::Money(_), Some(InputKind::Money(_))) => true,
        (InputKind::Label, kind) => kind.is_some_and(|it| !matches!(it, InputKind::Date(_))),
        (wanted, kind) => kind == Some(wanted),
    }
}

impl PathReader {
    pub fn open(path: &Path) -> Result<Self> {
        let (tables, mut list, mut types) = (Tables::open(path)?, Vec::new(), Vec::new());
        let mut select = |step: usize, name: &str, fits: &dyn Fn(&Field) -> bool| {
            let field = tables.field(step, name, fits)?;
            list.push(step_column(step, name));
            types.push(field.type_oid);
            Result::Ok(field)
        };
        let native =
            |field: &Field| Native::of(types::base(field.type_oid)).expect("its kind was checked");
        let key_fields =
            path.steps[0].columns.iter().map(|it| select(0, it, &|it| key_type(it).is_some()));
        let key_fields: Vec<Field> = key_fields.collect::<Result<_>>()?;
        let (mut times, mut inputs) = (Vec::new(), Vec::new());
        for time in &path.times {
            times.push(native(&select(time.step, &time.column, &|it| {
                serves(it, InputKind::Date(time.clock))
            })?));
        }
        for input in &path.inputs {
            let field = select(input.step, &input.column, &|it| serves(it, input.kind))?;
            inputs.push(match input.kind {
                InputKind::Label | InputKind::Flag => {
                    InputReader::Label(Reader::as_text(field.type_oid).into())
                }
                InputKind::Money(decimals) => InputReader::Money(decimals),
                InputKind::Date(clock) => InputReader::Date(native(&field), clock),
                InputKind::Whole | InputKind::Number(_) => InputReader::Number(native(&field)),
            });
        }
        let (keys, scratch) =
            (key_fields.iter().map(KeyReader::new).collect(), OwnedContext::new());
        let decoder = Decoder { path: path.clone(), keys, times, inputs, key: Vec::new(), scratch };
        let all = format!("SELECT {} FROM {}", list.join(", "), joins(path, EQUALS));
        Ok(Self { all, types, key_fields, by_key: Default::default(), decoder })
    }

    /// The query of one entity's events, with `bounds` bounds on each time: 0, 1 or 2. A bound that
    /// excludes nothing would draw the planner to an index on the time. Citus cannot run a plan
    /// that was made without the key.
    fn by_key(&self, bounds: usize) -> &KeptQuery {
        self.by_key[bounds].get_or_init(|| {
            let equal = self.key_fields.iter().enumerate().map(|(place, field)| {
                let cast = types::qualified_name(parameter_type(field));
                format!("{} {EQUALS} ${}::{cast}", step_column(0, &field.name), place + 1)
            });
            let (times, keys) = (&self.decoder.path.times, self.key_fields.len());
            let tests = times
                .iter()
                .flat_map(|time| ["<", ">="][..bounds].iter().map(move |it| (time, it)));
            let earlier = tests.clone().zip(keys + 1..).map(|((time, operator), number)| {
                format!(
                    "{} OPERATOR(pg_catalog.{operator}) ${number}",
                    step_column(time.step, &time.column)
                )
            });
            let text = format!(
                "{} WHERE {}",
                self.all,
                Vec::from_iter(equal.chain(earlier)).join(" AND ")
            );
            let of_time = |it: &Time| {
                if it.clock == Clock::Zoned { pg_sys::TIMESTAMPTZOID } else { pg_sys::TIMESTAMPOID }
            };
            let types =
                std::iter::repeat_n(pg_sys::TEXTOID, keys).chain(tests.map(|it| of_time(it.0)));
            KeptQuery::new(&text, types.collect(), !has_citus())
        })
    }

    /// The planner's estimates for reading one entity, and for reading all.
    pub fn estimates(&self) -> [Estimate; 2] {
        [self.by_key(0).estimate(), spi::estimate(&self.all)]
    }

    /// The events of one entity in a span of time, or else all.
    pub fn read(&mut self, key: Option<(&[u8], Range<i64>)>, sink: &mut impl Sink) -> Result<()> {
        let ends = key.iter().flat_map(|(_, span)| [span.end, span.start]);
        let ends = Vec::from_iter(ends.take_while(|&it| it != i64::MAX && it != i64::MIN));
        if key.is_some() {
            self.by_key(ends.len());
        }
        let Self { all, types, by_key, decoder, .. } = self;
        let zones = Vec::from_iter(decoder.path.times.iter().map(|it| it.clock == Clock::Zoned));
        let (mut rows, mut outcome) = (0, Ok(()));
        let mut receive = |row: Values| {
            decoder.add(row, sink.events());
            rows += 1;
            if rows % KeyIndex::BATCH == 0 {
                outcome = sink.tend();
            }
            outcome.is_ok()
        };
        let query = spi::Query { text: all, types, snapshot: for_reading };
        match key.zip(by_key[ends.len()].get()) {
            Some(((key, _), plan)) => {
                let parts = key.split(|&it| it == KEY_SEPARATOR).map(Typed::text);
                let moments = zones
                    .into_iter()
                    .flat_map(|has_zone| ends.iter().map(move |&it| Typed::moment(it, has_zone)));
                plan.stream(query, parts.chain(moments), &mut receive)?;
            }
            None => spi::with_settings(&[(c"jit", c"off")], || spi::stream(query, &mut receive))?,
        }
        outcome.and_then(|()| sink.tend())
    }
}

impl Decoder {
    #[inline]
    fn add(&mut self, row: Values, events: &mut Unsorted) -> Option<()> {
        let Self { path, keys, times, inputs, key, scratch } = self;
        scratch.run_and_reset(|| {
            let mut values = row.iter();
            key.clear();
            for (reader, value) in keys.iter_mut().zip(&mut values) {
                reader.write(value?, key);
                key.push(KEY_SEPARATOR);
            }
            key.pop();
            let moments = times.iter().enumerate().map(|(place, native)| {
                Some(native.key(row.get(keys.len() + place)?, Ordered::Timestamp))
            });
            let time = path.event_time(moments)?;
            events.push(Fingerprint::of(key), time);
            for (place, (reader, value)) in
                inputs.iter_mut().zip(values.skip(times.len())).enumerate()
            {
                match reader {
                    InputReader::Label(reader) => {
                        events.push_label(place, reader.read_label(value))
                    }
                    InputReader::Number(native) => {
                        events.push_number(place, value.map(|it| number(*native, it)))
                    }
                    InputReader::Money(decimals) => {
                        let amount =
                            |it: Typed| money::label(it.word() as i64, *decimals).parse().ok();
                        events.push_number(place, value.and_then(amount));
                    }
                    InputReader::Date(native, clock) => {
                        let key = value.map(|it| native.key(it, Ordered::Timestamp));
                        events.push_number(
                            place,
                            key.and_then(|it| clock.micros(it)).map(|it| it as f64),
                        );
                    }
                }
            }
            Some(())
        })
    }
}

/// A number as a cast to `double precision` gives it.
#[inline]
fn number(native: Native, value: Typed) -> f64 {
    match native {
        Native::Numeric => numeric::nearest_double(value.numeric()),
        Native::Real => f32::from_bits(value.word() as u32).into(),
        Native::Double => f64::from_bits(value.word()),
        _ => native.key(value, Ordered::Integer) as f64,
    }
}
