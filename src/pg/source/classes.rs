//! Equal values of a target are one class, however they are spelled.

use std::cmp::Reverse;

use pgrx::pg_sys::Oid;

use super::Selection;
use crate::intake::{Collected, Sample};
use crate::pg::ffi::Field;
use crate::pg::value::equality::{Equality, Spellings};
use crate::table::{Cells, Column, Dictionary, Table};

impl Selection {
    /// `None` unless the target has labels that may be equal and yet differ.
    fn equality<'t>(&self, table: &'t Table) -> Option<(Equality, &'t Cells)> {
        let target = table.target.as_ref().filter(|_| !table.has_quantity())?;
        Some((Equality::of(self.target.as_ref()?)?, &target.cells))
    }

    /// Each class takes the first of the `former` spellings that it has, or else its commonest in
    /// the whole source.
    pub fn merge_equal_classes(&self, sample: &mut Sample<Collected>, former: &[String]) {
        let Some((equality, _)) = self.equality(&sample.table) else { return };
        let mut classes =
            Vec::from_iter(sample.counts.iter().map(|(class, rows)| (Reverse(rows), class)));
        classes.sort_unstable();
        let mut spellings = Spellings::new(equality, &[]);
        let all = former.iter().map(String::as_bytes).chain(classes.into_iter().map(|it| it.1));
        all.for_each(|class| spellings.learn(class, true));
        sample.rename_classes(|class| spellings.of_learned(class));
    }

    /// Spells the classes of some rows as a model does.
    pub fn spell_classes(&self, rows: &mut Table, classes: &[String]) {
        let Some((equality, cells)) = self.equality(rows) else { return };
        let spellings = Spellings::new(equality, classes).learning(cells);
        rows.target.iter_mut().for_each(|it| it.respell(|class| Some(spellings.of_learned(class))));
    }
}

/// `None` unless labels of this type may be equal and yet differ.
pub fn equal_spellings(labels: &Dictionary, type_oid: Oid, collation: Oid) -> Option<Spellings> {
    let field = Field { name: String::new(), position: 0, type_oid, collation };
    let mut spellings = Spellings::new(Equality::of(&field)?, &[]);
    labels.iter().for_each(|label| spellings.learn(label, true));
    Some(spellings)
}

/// Merges the classes that are equal numbers. This is for the target of a context, whose type is
/// not known, if its labels are all numbers.
pub fn merge_equal_numbers(target: &mut Column) {
    let spellings = Spellings::new(Equality::Number, &[]).learning(&target.cells);
    target.respell(|class| (class != b"NaN").then(|| spellings.of_learned(class)));
}
