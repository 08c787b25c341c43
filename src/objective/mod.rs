//! What the prediction of a quantity estimates. Each loss is one file, and a variant here.
//!
//! Classes have a single objective, the log loss, whose kernels are in `learn`.

mod link;
mod loss;
mod metric;
mod pinball;
mod poisson;
mod squared;
mod statistics;
mod tweedie;

use std::ops::Deref;

pub use link::{LONGEST_LOGARITHM, Link};
pub use loss::{Estimate, Measure, RowLoss, Standard};
pub use metric::Metric;
pub use pinball::Pinball;
pub use statistics::{large_value, weighted_mean, weighted_quantile};
pub use tweedie::Tweedie;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Objective {
    Squared,
    Poisson,
    Quantile(Pinball),
    Tweedie(Tweedie),
}

impl Deref for Objective {
    type Target = dyn RowLoss;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Squared => &squared::Squared,
            Self::Poisson => &poisson::Poisson,
            Self::Quantile(pinball) => pinball,
            Self::Tweedie(tweedie) => tweedie,
        }
    }
}
