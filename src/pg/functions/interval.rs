//! A prediction of a quantity with its interval.

use super::predict::predicted_value;
use super::scorer::{Scorer, StoredAndRow, with_scores};
use crate::evaluate::Level;
use crate::pg::errors::*;
use crate::pg::ffi::{Call, RowType, Varlena};

sql_functions!(vkf_predict_interval);

arguments! {
    struct Interval {
        level: f64,
        ..scored: StoredAndRow,
    }
}

fn vkf_predict_interval(call: &Call, args: Interval) -> Result<Option<Varlena>> {
    let level = args.level.get()?.unwrap_or(0.9);
    if !(0.0 < level && level < 1.0) {
        return Err(out_of_range("level", "above 0 and below 1"));
    }
    with_scores(call, args.scored.split()?, |Scorer { compiled, scoring, interval, .. }| {
        let (prediction, quality) =
            (predicted_value(compiled, scoring)?, compiled.version.training.quality.as_ref());
        let intervals =
            quality.and_then(|it| it.intervals_for(compiled.model(), &scoring.levels)).ok_or_else(
                || {
                    Report::new(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "model has no intervals")
                .detail("It was trained before release 0.3.0, or measured on fewer than 10 rows.")
                .hint("Retrain it.")
                },
            )?;
        let (row_type, last) =
            interval.get_or_insert_with(|| (RowType::lasting(call), Level::new(level)));
        if last.share != level {
            *last = Level::new(level);
        }
        let [low, high] = intervals.around(prediction, *last);
        Ok(row_type.row(&values![prediction, low, high]))
    })
}
