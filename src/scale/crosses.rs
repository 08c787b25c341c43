//! A table's context in the layout that suits its density.

use super::{Axis, Scale, Variable, Variables};
use crate::fca::{Context, Gatherer, Incidence, Lists};
use crate::runtime::{self, Control};
use crate::table::{Result, Table};

/// A row of this many bits is no longer than a list of two attributes.
const FEW_ATTRIBUTES: usize = 64;

impl Scale {
    /// Scales a table as the exact queries do.
    pub fn exact(table: &Table, control: &Control) -> Result<(Self, Incidence)> {
        let variables = Variables::of(table, control)?;
        let scale = Self::of_variables(table, &variables, usize::MAX, control)?;
        if let Some(context) = scale.sparse_context(&variables, control)? {
            return Ok((scale, context));
        }
        let memory = control.reserve(Context::bytes_for(table.rows, scale.attributes().len()))?;
        let context = Context::from_columns(scale.extents(&variables, control)?, control)?;
        Ok((scale, Incidence::of_bits(context, memory, control)?))
    }

    /// The context as lists, if it is sparse enough for them.
    pub fn sparse_context(
        &self,
        variables: &Variables,
        control: &Control,
    ) -> Result<Option<Incidence>> {
        if self.attributes().len() <= FEW_ATTRIBUTES {
            return Ok(None);
        }
        let supports = self.supports(variables, control)?;
        if !Incidence::is_sparse(variables.rows, &supports) {
            return Ok(None);
        }
        let rows = self.lists(variables, supports.iter().sum::<u64>() as usize, control)?;
        Ok(Some(Incidence::of_lists(rows, supports, control)?))
    }

    /// Each row's attributes. `crosses` is their total number.
    pub(crate) fn lists(
        &self,
        variables: &Variables,
        crosses: usize,
        control: &Control,
    ) -> runtime::Result<Lists> {
        Lists::gather(variables.rows, crosses, control, |lists| {
            for (index, feature) in self.features().iter().enumerate() {
                let Some(variable) = variables.behind(feature) else { continue };
                self.add_items(index, variable, lists, control)?;
                self.add_levels(index, variable, variables.rows, lists, control)?;
            }
            Ok(())
        })
    }

    fn add_items(
        &self,
        index: usize,
        variable: &Variable,
        lists: &mut Gatherer,
        control: &Control,
    ) -> runtime::Result<()> {
        let (feature, cells) = (&self.features()[index], &*variable.cells);
        if !matches!(feature.axis, Axis::Set(_)) {
            return Ok(());
        }
        let (levels, first) = (feature.code_levels(cells), self.attributes_of(index).start as u32);
        let (listed, other) = (variable.listed.as_deref(), feature.other_level());
        let has_all_items = !levels.contains(&other);
        for cell in 0..listed.map_or(cells.rows(), <[u32]>::len) {
            control.check()?;
            let row = listed.map_or(cell, |rows| rows[cell] as usize);
            let items = cells.items(cell).iter().map(|&code| first + levels[code as usize]);
            match has_all_items {
                true => lists.extend(row, items),
                false => items.filter(|&it| it < first + other).for_each(|it| lists.add(row, it)),
            }
        }
        Ok(())
    }

    /// Adds the attributes that a row's level decides.
    fn add_levels(
        &self,
        index: usize,
        Variable { cells, listed, .. }: &Variable,
        rows: usize,
        lists: &mut Gatherer,
        control: &Control,
    ) -> runtime::Result<()> {
        let (feature, mut attributes) = (&self.features()[index], self.attributes_of(index));
        if let Axis::Set(items) = &feature.axis {
            attributes.start += items.len();
        }
        if attributes.is_empty() {
            return Ok(());
        }
        let by_level =
            Lists::gather(feature.null_level() as usize + 1, cells.rows(), control, |lists| {
                feature.for_each_level(cells, |cell, level| lists.add(level as usize, cell as u32));
                control.check()
            })?;
        for attribute in attributes {
            control.check()?;
            let levels = feature.passing(self.attributes()[attribute].test).ranges();
            let mut add = |row: u32| lists.add(row as usize, attribute as u32);
            for &cell in levels.flat_map(|it| by_level.span(it.start as usize..it.end as usize)) {
                match listed.as_ref().map(|listed| (listed, listed.get(cell as usize))) {
                    None => add(cell),
                    Some((_, Some(&row))) => add(row),
                    Some((listed, None)) => {
                        let mut listed = listed.iter().peekable();
                        (0..rows as u32)
                            .filter(|row| listed.next_if_eq(&row).is_none())
                            .for_each(&mut add);
                    }
                }
            }
        }
        Ok(())
    }
}
