//! Rows as compact typed columns, before any scaling.

mod cells;
mod crosses;
mod dictionary;
mod error;
pub mod json;
pub mod ordered;
mod rows;
mod short_form;
mod spec;
#[cfg(test)]
pub(crate) mod testing;

pub use cells::{Cell, CellBuffer, Cells, NULL_CODE};
pub use dictionary::{Dictionary, Texts};
pub use error::{Error, Result};
pub use ordered::{Ordered, decimal_floor, decimal_key, float_key, interval_label, key_float};
pub use rows::{Column, Table};
pub use spec::{ColumnSpec, Kind, Origin, Scalar, Scaling};
