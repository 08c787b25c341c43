//! Measures a model on rows that stand for new ones.

mod evidence;
mod fitter;
mod measure;
mod overlap;

pub use evidence::{Basis, EarlierIntervals, Evidence, Quality};
pub use fitter::{Fitter, Tested, check_roles};
pub use measure::Measurer;
