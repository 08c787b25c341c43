//! Tests the columns that a learner may not use yet against its present gradients.

use super::Learner;
use crate::learn::weighted::data::GROUP;
use crate::learn::weighted::search::Strategy;
use crate::runtime::Result;

/// Gradients are clipped to this many standard deviations before a column is tested against them.
const MOST_DEVIATIONS: f64 = 4.0;
/// With so many searches, a pair of columns that matter only together is missed about once in 400 times.
const SEARCHES_PER_COLUMN: usize = 3;
const MOST_SEARCHES: usize = 32 * GROUP;

impl Learner<'_> {
    /// Tests each waiting column by itself, and tells whether one was admitted. Keys wait for the full review,
    /// so that they get only what the others leave unexplained.
    pub fn review(&mut self) -> Result<bool> {
        self.test_singly(false)
    }

    fn test_singly(&mut self, with_keys: bool) -> Result<bool> {
        let (control, outputs) = (self.setting.control, self.setting.loss.outputs());
        let mut review = self.admission.review(outputs, with_keys);
        for output in 0..outputs {
            if !review.is_decided() {
                let gradients = self.tamed_gradients(output);
                self.admission.weigh(&mut review, &gradients, control)?;
            }
        }
        Ok(self.admission.conclude(review))
    }

    /// Tests each waiting column by itself, keys too. If none is admitted, searches all columns for those that
    /// matter only together with others.
    pub fn review_fully(&mut self, strategy: Strategy) -> Result<bool> {
        if self.test_singly(true)? {
            return Ok(true);
        }
        let mut has_admitted = false;
        for output in 0..self.setting.loss.outputs() {
            if !self.admission.is_complete()
                && !self.setting.data.is_additive()
                && !self.setting.is_late()
            {
                has_admitted |= self.scout(output, strategy)?;
            }
        }
        Ok(has_admitted)
    }

    /// The gradients without their extremes, whose luck could hide an effect on many rows.
    fn tamed_gradients(&mut self, output: usize) -> Vec<f32> {
        let mut gradients = self.scores.gradients(output);
        let squares: f64 = gradients.iter().map(|&it| f64::from(it).powi(2)).sum();
        let most = (MOST_DEVIATIONS * (squares / gradients.len() as f64).sqrt()) as f32;
        gradients.iter_mut().for_each(|it| *it = it.min(most).max(-most));
        gradients
    }

    fn scout(&mut self, output: usize, strategy: Strategy) -> Result<bool> {
        let Some(residuals) = self.scores.focus(output) else { return Ok(false) };
        let request = self.request(residuals, true);
        // Columns that matter only together are found when a search happens to start at one of them.
        let wanted = (SEARCHES_PER_COLUMN * self.setting.data.probes.len()).min(MOST_SEARCHES);
        let count = (wanted / self.setting.loss.outputs()).max(1).next_multiple_of(GROUP);
        let mut rules = self.propose(&[request], count, strategy)?.remove(0);
        rules.retain(|rule| self.admission.has_newcomer(&rule.premise));
        let (mut gradients, mut has_admitted) = (None, false);
        for group in rules.chunks(GROUP) {
            let quadratic = self.quadratic(output, group);
            for (index, rule) in group.iter().enumerate() {
                let (_, gain) =
                    quadratic.best_change(index, 0.0, residuals.ridge(self.setting.tuning));
                if 2.0 * gain / residuals.chance_gain > self.admission.luck_of(&rule.premise) {
                    let gradients = gradients.get_or_insert_with(|| self.tamed_gradients(output));
                    has_admitted |=
                        self.admission.hear(&rule.premise, gradients, self.setting.control)?;
                }
            }
        }
        Ok(has_admitted)
    }
}
