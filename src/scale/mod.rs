//! Typed columns, and how they become binary attributes.
//!
//! A [`Table`] holds unscaled columns. Each column gives one [`Variable`], or one per path if it
//! is JSON. An [`Axis`] sorts a variable's values into levels, which makes it a [`Feature`], and
//! an attribute is a [`Test`] of a feature's level. A [`Scale`] numbers all the attributes.

mod attributes;
mod cells;
mod column;
mod crosses;
mod cut_index;
mod dictionary;
mod discern;
mod error;
mod feature;
pub mod json;
mod leveler;
mod ordered;
mod request;
mod rounding;
mod short_form;
mod table;
mod taxonomy;
#[cfg(test)]
pub(crate) mod testing;
mod variable;

pub use attributes::{Attribute, MAX_ATTRIBUTES, Scale};
pub use cells::{Cell, CellBuffer, Cells, NULL_CODE};
pub use column::{ColumnSpec, Kind, Origin, Scalar, Scaling};
pub use dictionary::{Dictionary, Texts};
pub use discern::Discerned;
pub use error::{Error, Result};
pub use feature::{Axis, Feature, Group, Nulls, Test};
pub use leveler::{Leveler, Levels};
pub use ordered::{Ordered, decimal_floor, decimal_key, float_key, interval_label, key_float};
pub use request::{Role, ScaleRequest, ValueParser};
pub use table::{Column, Table, map_columns};
pub use variable::{Variable, Variables};
