//! Predictions for one row.

use pgrx::pg_sys::Datum;

use super::scorer::{RowArguments, Scorer, Source, StoredAndRow, with_scored_row, with_scores};
use crate::fca::BitSet;
use crate::model::{Method, Model, Scoring};
use crate::pg::errors::*;
use crate::pg::ffi::jsonb::{self, Jsonb};
use crate::pg::ffi::{Any, Call, OwnedVarlena, Regclass, varlena_datum};
use crate::pg::store::{Compiled, Need};

sql_functions!(
    before_update: vkf_predict,
    vkf_predict_with,
    vkf_predict_proba,
    vkf_predict_class_proba,
    vkf_predict_integer_proba,
    vkf_predict_boolean_proba,
    vkf_predict_value,
    vkf_predict_value_with,
    vkf_encode
);

arguments! {
    struct PredictWith {
        model: Jsonb<'call>,
        ..row: RowArguments,
    }

    struct Probabilities {
        model: Regclass,
        version: i64,
        ..row: RowArguments,
    }

    struct TextClass {
        class: String,
        ..scored: StoredAndRow,
    }

    /// An integer of any size, or a `numeric`.
    struct NumberClass {
        class: Any,
        ..scored: StoredAndRow,
    }

    struct BooleanClass {
        class: bool,
        ..scored: StoredAndRow,
    }
}

fn vkf_predict(call: &Call, args: StoredAndRow) -> Result<Option<Datum>> {
    predict(call, args.split()?)
}

fn vkf_predict_with(call: &Call, args: PredictWith) -> Result<Option<Datum>> {
    predict(call, (Source::Exported(args.model), args.row))
}

#[inline(always)]
fn predict(call: &Call, args: (Source, RowArguments)) -> Result<Option<Datum>> {
    let class = with_scores(
        call,
        args,
        #[inline(always)]
        |scorer| {
            require_classes(scorer.compiled.model())?;
            let class = scorer.compiled.predictor.decide(scorer.scoring).class();
            let Some(class) = class else { return Ok(None) };
            let name = &scorer.compiled.class_names[class];
            // A name that outlasts the result need not be copied, as a constant's value is not.
            // That also spares the server a reset of its memory context.
            let may_lend = scorer.is_kept && call.site_outlasts_result();
            Ok(Some(if may_lend { name.datum() } else { varlena_datum(name.content()) }))
        },
    )?;
    Ok(class.flatten())
}

fn vkf_predict_value(call: &Call, args: StoredAndRow) -> Result<Option<f64>> {
    predict_value(call, args.split()?)
}

fn vkf_predict_value_with(call: &Call, args: PredictWith) -> Result<Option<f64>> {
    predict_value(call, (Source::Exported(args.model), args.row))
}

#[inline(always)]
fn predict_value(call: &Call, args: (Source, RowArguments)) -> Result<Option<f64>> {
    with_scores(call, args, |Scorer { compiled, scoring, .. }| predicted_value(compiled, scoring))
}

#[inline(always)]
pub(super) fn predicted_value(compiled: &Compiled, scoring: &Scoring) -> Result<f64> {
    compiled.predictor.value(scoring).ok_or_else(|| {
        let target = quoted(&compiled.model().target);
        Report::new(
            ERRCODE_WRONG_OBJECT_TYPE,
            format!("model predicts classes of {target}, not a quantity"),
        )
        .hint("Use vkf_predict() or vkf_predict_proba(), or train with task => 'regression'.")
    })
}

fn vkf_predict_proba(call: &Call, args: Probabilities) -> Result<Option<Datum>> {
    let version = args.version.get()?.map(i32::try_from).transpose();
    let version = version.map_err(|_| out_of_range("version", "an integer"))?;
    let model = Source::Stored(args.model.get()?, version);
    with_scores(call, (model, args.row), |mut scorer| {
        compute_probabilities(&mut scorer)?;
        let names = scorer.compiled.class_names.iter().map(OwnedVarlena::content);
        Ok(jsonb::probability_object(names.zip(scorer.probabilities.iter().copied())))
    })
}

fn vkf_predict_class_proba(call: &Call, args: TextClass) -> Result<Option<f64>> {
    class_probability(call, args.scored, args.class.get()?)
}

fn vkf_predict_integer_proba(call: &Call, args: NumberClass) -> Result<Option<f64>> {
    class_probability(call, args.scored, args.class.number_text())
}

fn vkf_predict_boolean_proba(call: &Call, args: BooleanClass) -> Result<Option<f64>> {
    class_probability(call, args.scored, args.class.get()?.map(|class| class.to_string()))
}

fn class_probability(
    call: &Call,
    args: StoredAndRow,
    class: Option<String>,
) -> Result<Option<f64>> {
    let Some(class) = class else { return Ok(None) };
    with_scores(call, args.split()?, |mut scorer| {
        compute_probabilities(&mut scorer)?;
        Ok(scorer.probabilities[class_index(scorer.compiled.model(), &class)?])
    })
}

fn vkf_encode(call: &Call, args: StoredAndRow) -> Result<Option<BitSet>> {
    with_scored_row(call, args.split()?, Need::Scores, |row, _| {
        Ok(row.scoring.levels.attributes(&row.compiled.model().scale))
    })
}

fn compute_probabilities(
    Scorer { compiled, scoring, probabilities, .. }: &mut Scorer,
) -> Result<()> {
    require_probabilities(compiled.model())?;
    compiled.predictor.probabilities(scoring, probabilities);
    Ok(())
}

#[inline(always)]
pub(super) fn require_classes(model: &Model) -> Result<()> {
    if model.quantity.is_none() { Ok(()) } else { Err(has_no_classes(model)) }
}

#[cold]
fn has_no_classes(model: &Model) -> Report {
    let message = format!("model predicts the quantity {}, not a class", quoted(&model.target));
    Report::new(ERRCODE_WRONG_OBJECT_TYPE, message)
        .hint("Use vkf_predict_value(), or train with task => 'classification'.")
}

pub(super) fn require_probabilities(model: &Model) -> Result<()> {
    require_classes(model)?;
    if model.method == Method::Weighted {
        return Ok(());
    }
    Err(Report::new(
        ERRCODE_FEATURE_NOT_SUPPORTED,
        format!("method \"{}\" gives no probabilities", model.method.name()),
    )
    .hint("Use vkf_predict() and vkf_explain(), or train with the method \"weighted\"."))
}

pub(super) fn class_index(model: &Model, class: &str) -> Result<usize> {
    require_classes(model)?;
    model.class_index(class).ok_or_else(|| unknown_class(class, &model.class_names()))
}
