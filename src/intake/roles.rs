//! The columns that say which rows belong together, and which came first.

use crate::model::{Method, Slope};
use crate::table::{Cells, Column, Scaling, Table};
use crate::task::{InputError, Options};

/// What a model may learn from the column of `order_by`.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum TimeUse {
    #[default]
    Nothing,
    /// Its calendar parts, since hours and weekdays recur. A model of one score may also follow the
    /// time itself.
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
        // Related tables have given the rows their entity and their `as_of`, unless these options name others.
        let (group, time) = (find(&options.group_by), find(&options.order_by));
        (self.group, self.time) = (group.or(self.group.take()), time.or(self.time.take()));
        if let Some(time) = self.time.as_ref().filter(|it| !matches!(it.cells, Cells::Keys { .. }))
        {
            return Err(InputError::Unordered { column: time.spec.name.clone() });
        }
        let has_one_score = self
            .target
            .as_ref()
            .and_then(|it| it.cells.dictionary())
            .is_none_or(|it| it.len() == 2);
        let may_follow_time = options.method == Method::Weighted && has_one_score;
        self.columns.retain_mut(|Column { spec, .. }| {
            let has_role = |role: &Option<String>| role.as_ref() == Some(&spec.name);
            // A refit leaves the column as its model has it.
            spec.is_order |= has_role(&options.order_by)
                && time_use == TimeUse::Calendar
                && may_follow_time
                && Slope::fits(spec)
                && !spec.scaling.has_parts_only();
            match (time_use, &mut spec.scaling) {
                _ if has_role(&options.group_by) => false,
                _ if !has_role(&options.order_by) || spec.is_order => true,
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
