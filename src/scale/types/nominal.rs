//! Values that are compared by equality.

use super::ScaleType;
use crate::table::Scaling;

pub const NOMINAL: ScaleType =
    ScaleType { scaling: |_, _, _| Ok(Scaling::Nominal), ..ScaleType::plain("nominal", |_| true) };
