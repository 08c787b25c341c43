//! What another process needs to know to read rows for a training.

use pgrx::pg_sys::Oid;
use serde::{Deserialize, Serialize};

use super::Selection;
use crate::diagnose::{TargetRule, TargetType};
use crate::intake::{Collecting, PriorityLimits, Sample};
use crate::pg::errors::{ERRCODE_INVALID_PARAMETER_VALUE, Report, Result};
use crate::pg::ffi::Field;
use crate::runtime::Control;
use crate::stored::{read_columns, write_columns};
use crate::table::ColumnSpec;
use crate::task::{Options, TaskKind};

#[derive(Serialize, Deserialize)]
pub struct Orders {
    /// The features' specs, as JSON in the format of a header.
    features: String,
    target: String,
    weights: Option<String>,
    is_quantity: bool,
    money_decimals: Option<u8>,
    given: TargetType,
    task: Option<TaskKind>,
    pub limits: PriorityLimits,
}

impl Orders {
    /// The orders to read rows as `sample` takes them, but only these `features`.
    pub fn new(
        sample: &Sample<Collecting>,
        selection: &Selection,
        features: &[(Field, ColumnSpec)],
    ) -> Self {
        let (table, TargetRule { given, task, .. }) = (&sample.table, sample.rule());
        Self {
            features: write_columns(features.iter().map(|it| it.1.clone()).collect()),
            target: table.target_name().unwrap_or_default().into(),
            weights: table.weights.as_ref().map(|it| it.spec.name.clone()),
            is_quantity: table.has_quantity(),
            money_decimals: selection.money_decimals,
            given,
            task,
            limits: PriorityLimits::default(),
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        postcard::to_allocvec(self).expect("a vector can grow")
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        postcard::from_bytes(bytes).map_err(|_| malformed())
    }

    /// The selection of columns of these `types`, and an empty sample for its rows.
    pub fn open(
        &self,
        types: &[Oid],
        control: &Control,
    ) -> Result<(Selection, Sample<Collecting>)> {
        let mut types = types.iter().enumerate();
        let mut field = |name: &str| {
            let (position, &type_oid) = types.next().ok_or_else(malformed)?;
            Result::Ok(Field { name: name.into(), position, type_oid, ..Field::default() })
        };
        let mut selection = Selection {
            is_quantity: self.is_quantity,
            money_decimals: self.money_decimals,
            ..Selection::default()
        };
        for spec in read_columns(&self.features).ok_or_else(malformed)? {
            selection.features.push((field(&spec.name)?, spec));
        }
        selection.target = Some(field(&self.target)?);
        selection.weights = self.weights.as_deref().map(field).transpose()?;
        let (options, table) = (&Options::default(), selection.empty_table());
        let sample =
            Sample::new(table, TargetRule::new(self.given, options, self.task), options, control);
        types.next().map_or(Ok((selection, sample)), |_| Err(malformed()))
    }
}

fn malformed() -> Report {
    Report::new(ERRCODE_INVALID_PARAMETER_VALUE, "orders do not fit the row")
        .hint("This function serves trainings. Install the same version of vkf_pg on every server.")
}
