//! The columns that say which rows belong together, and which came first.

use crate::table::{Cells, Column, Scaling, Table};
use crate::task::{InputError, Options};

/// What a model may learn from the column of `order_by`.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum TimeUse {
    #[default]
    Nothing,
    /// New rows lie beyond every threshold, but hours and weekdays come round again.
    Calendar,
    All,
}

impl Table {
    /// Takes the columns that `group_by` and `order_by` name out of the features, as far as `time_use`
    /// asks.
    pub(super) fn take_roles(
        &mut self,
        options: &Options,
        time_use: TimeUse,
    ) -> Result<(), InputError> {
        let find = |name: &Option<String>| {
            self.columns.iter().find(|column| Some(&column.spec.name) == name.as_ref()).cloned()
        };
        (self.group, self.time) = (find(&options.group_by), find(&options.order_by));
        if let Some(time) = self.time.as_ref().filter(|it| !matches!(it.cells, Cells::Keys { .. }))
        {
            return Err(InputError::Unordered { column: time.spec.name.clone() });
        }
        self.columns.retain_mut(|Column { spec, .. }| {
            let has_role = |role: &Option<String>| role.as_ref() == Some(&spec.name);
            match (time_use, &mut spec.scaling) {
                _ if has_role(&options.group_by) => false,
                _ if !has_role(&options.order_by) => true,
                (TimeUse::Calendar, Scaling::Calendar(calendar)) => {
                    calendar.has_moment = false;
                    true
                }
                _ => time_use == TimeUse::All,
            }
        });
        Ok(())
    }
}
