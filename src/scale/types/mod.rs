//! The scales that a user can ask for, a file for each family.

pub(super) mod calendar;
pub(super) mod flag;
pub(super) mod interval;
mod json;
mod nominal;
mod order;
mod set;
mod taxonomy;
pub(super) mod vector;
mod words;

use std::borrow::Cow;

use serde_json::Value;

use super::leveler::CellReader;
use super::{Axis, Feature, ValueParser, Variable};
use crate::runtime::{Control, Reservation};
use crate::table::{Cells, Column, ColumnSpec, Part, Result, Scaling};

/// A part that fewer than one row in this many have keeps cells for those rows only.
const LISTED: usize = 4;

/// Every scale, in the order in which messages list them.
pub const ALL: &[ScaleType] = &[
    nominal::NOMINAL,
    interval::INTERVAL,
    interval::CUTS,
    interval::BINS,
    order::ORDER,
    taxonomy::TAXONOMY,
    set::SET,
    set::BITS,
    json::JSON,
    words::WORDS,
    vector::VECTOR,
    calendar::CALENDAR,
    flag::FLAG,
];

/// What is particular to one scale.
#[derive(Debug)]
pub struct ScaleType {
    /// The name as users write it, and as [`ColumnSpec::scale_name`] returns it.
    pub name: &'static str,
    pub fits: fn(&ColumnSpec) -> bool,
    /// The name that the field `"scale"` takes for this scale. Scales that need an argument may
    /// share such a name, or have none.
    pub family: Option<&'static str>,
    /// Checks the argument in `{name: argument}` for a column, before its type is known.
    pub check_argument: Option<fn(&str, &Value) -> Result<()>>,
    /// Makes the stored form of the scale from the argument or `null`. It may change how the column
    /// is read.
    pub scaling: fn(&Value, &mut ColumnSpec, &mut dyn ValueParser) -> Result<Scaling>,
    /// The axis, if it is not the learner's to choose.
    pub fixed_axis: Option<fn(&Variable, &Control) -> Result<Axis>>,
    /// Splits a column into variables. `None` if the column is a single variable.
    pub split: Option<Split>,
    /// How a row's cell reaches the column's features, if they cannot look the cell up directly.
    pub reader: Option<MakeReader>,
}

/// A column's parts in increasing order, each with its cells and its [`Variable::listed`]. The
/// whole column may be among them, as the part `None`.
type Parts<'t> = Vec<(Option<Part>, Cow<'t, Cells>, Option<Vec<u32>>)>;
type Split = for<'t> fn(&'t Column, &mut Reservation, &Control) -> Result<Parts<'t>>;
type MakeReader = fn(&ColumnSpec, &[&Feature]) -> Box<dyn CellReader>;

impl ScaleType {
    /// The default scale of the kinds that it fits, with nothing particular about it.
    const fn plain(name: &'static str, fits: fn(&ColumnSpec) -> bool) -> Self {
        Self {
            name,
            fits,
            family: Some(name),
            check_argument: None,
            scaling: |_, spec, _| Ok(Scaling::default_for(spec.kind)),
            fixed_axis: None,
            split: None,
            reader: None,
        }
    }

    pub fn of(spec: &ColumnSpec) -> &'static Self {
        let name = spec.scale_name();
        ALL.iter().find(|it| it.name == name).expect("every scaling has a registered type")
    }
}
