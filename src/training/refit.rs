//! From rows and a version to a version with the same rules.

use super::pipeline::{Pipeline, described};
use crate::evaluate::Outcomes;
use crate::explain::Census;
use crate::intake::{Arranged, Sample, source_weights};
use crate::lifecycle::{Baseline, ComparedRows, Sketch, Training, Version};
use crate::model::Model;
use crate::objective::Metric;
use crate::runtime::Control;
use crate::scale::Variables;
use crate::task::Result;
use crate::validate::{Basis, Evidence, Quality};

/// If a refit scores this many standard errors below its training, the training's score no longer
/// holds.
const ERRORS: f64 = 3.0;

impl Pipeline<'_> {
    /// The sample has the columns of the `old` version, whose method is `weighted`.
    pub fn refit(
        &self,
        old: &Version,
        sample: &mut Sample<Arranged>,
        control: &Control,
    ) -> Result<Version> {
        // Merged values could lie on both sides of a rule's threshold.
        sample.compact(false, control)?;
        sample.within_budget(control, |sample| self.attempt_refit(old, sample, control))
    }

    fn attempt_refit(
        &self,
        old: &Version,
        sample: &Sample<Arranged>,
        control: &Control,
    ) -> Result<Version> {
        let (table, boosts, _memory) =
            (&sample.table, &sample.boosts(), control.reserve(sample.bytes())?);
        let rows = ComparedRows::of(sample, control)?;
        let growth = sample.counts.seen() as f64 / old.training.rows_seen as f64;
        // Weights that were set by hand say nothing about the rows.
        let new_share = match old.training.baseline.as_ref().filter(|_| !old.is_edited()) {
            Some(before) => Sketch::of(&rows.table, control)?.since(&before.sketch, growth).changed,
            None => 1.0,
        };
        let misleading = old.training.evidence.as_ref().map_or(&[][..], |it| &it.misleading);
        let fitter = self.fitter(sample, boosts, 1.0, control);
        let (model, profiles) = rayon::join(
            || fitter.refit(table, &old.model, misleading, new_share),
            || sample.profiles(control),
        );
        let (model, weights) = (model?, source_weights(table, boosts));
        let _memory = control.reserve(model.bytes() + 8 * weights.len())?;
        let census =
            Census::take(&model, table, &Variables::of(table, control)?, &weights, control)?;
        let (baseline, outcomes) = Baseline::of(&model, sample, &rows, control)?;
        let (quality, evidence) = self.measure_refit(old, &model, &baseline, &outcomes, control)?;
        let training = Training {
            options: old.training.options.clone(),
            quality,
            profiles: profiles?,
            census,
            baseline: Some(baseline),
            ..described(sample, evidence)
        };
        Ok(Version::new(model, training))
    }

    /// The rules were chosen on the source's rows, so only validation rows can measure them anew.
    /// Without validation rows, the score of the original training stands, unless the model now
    /// does worse on its own rows, or has a further class.
    fn measure_refit(
        &self,
        old: &Version,
        model: &Model,
        baseline: &Baseline,
        on_own_rows: &Outcomes,
        control: &Control,
    ) -> Result<(Option<Quality>, Evidence)> {
        let is_alike = model.class_names() == old.model.class_names();
        let evidence = old.training.evidence.clone().unwrap_or_default();
        if let Some(rows) = self.validation.filter(|_| evidence.is_apart()) {
            let (quality, scores) =
                Quality::of(model, &Outcomes::of(model, rows, control)?, control)?;
            return Ok((quality, Evidence { scores, ..evidence }));
        }
        let both = Metric::main(model).among(&evidence.scores).zip(baseline.fit.score);
        if is_alike
            && both.is_none_or(|(was, now)| {
                was.value - now.value <= ERRORS * was.error.hypot(now.error)
            })
        {
            return Ok((old.training.quality.clone(), evidence));
        }
        let (quality, scores) = Quality::of(model, on_own_rows, control)?;
        Ok((
            quality,
            Evidence { basis: Basis::Refitted, held_out: scores.clone(), scores, ..evidence },
        ))
    }
}
