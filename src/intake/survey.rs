//! What a training learns from its rows without a model.

use super::entity_column;
use crate::evaluate::Profile;
use crate::runtime::{Control, Result, parallel};
use crate::table::Table;

#[derive(Clone)]
pub struct Survey {
    pub profiles: Vec<Profile>,
    /// The column that may name entities, unless options say what belongs together.
    pub entity: Option<usize>,
}

impl Survey {
    /// `rows` are those that `table` has counted, or else its own.
    pub fn of(table: &Table, rows: &Table, control: &Control) -> Result<Self> {
        let profile = |column| control.check().map(|()| Profile::of(column));
        let profiles = parallel::map(table.columns.iter(), profile)?;
        let has_roles = rows.group.is_some() || rows.time.is_some();
        let entity = if has_roles { None } else { entity_column(rows, control)? };
        Ok(Self { profiles, entity: entity.and_then(|it| rows.columns.element_offset(it)) })
    }
}
