//! Format 2, which this release writes. What it does not declare here is as in format 1.

use serde::{Deserialize, Serialize};

use super::convert::Convert;
use super::format1::{self, Bins};
use crate::evaluate;

pub type Header = format1::Header<Profile>;

mirror!(struct Profile as evaluate::Profile { bins: Bins, counts: Vec<u64>, unknown_share: f64 });
