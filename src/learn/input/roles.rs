//! The columns that say which rows belong together, and which came first.

use super::{InputError, Options};
use crate::table::{Cells, Table};

impl Table {
    /// Takes the columns that `group_by` and `order_by` name out of the features. The latter also
    /// stays among them if it `is_feature`.
    pub fn take_roles(&mut self, options: &Options, is_feature: bool) -> Result<(), InputError> {
        let find = |name: &Option<String>| {
            self.columns.iter().find(|column| Some(&column.spec.name) == name.as_ref()).cloned()
        };
        (self.group, self.time) = (find(&options.group_by), find(&options.order_by));
        if let Some(time) = self.time.as_ref().filter(|it| !matches!(it.cells, Cells::Keys { .. }))
        {
            return Err(InputError::Unordered { column: time.spec.name.clone() });
        }
        let taken = [options.group_by.as_ref(), options.order_by.as_ref().filter(|_| !is_feature)];
        self.columns.retain(|column| !taken.contains(&Some(&column.spec.name)));
        Ok(())
    }
}
