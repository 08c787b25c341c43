//! The second stage: all rows have been seen, and the target becomes classes or a quantity.

use super::sampler::Sampler;
use super::{RowCounts, Sample, Stage, class_of};
use crate::diagnose::TargetRule;
use crate::fca::BitSet;
use crate::runtime::Control;
use crate::table::{Cell, CellBuffer, Table};
use crate::task::{InputError, Options, Result};

pub struct Collected {
    pub(super) rule: TargetRule,
}

pub struct Settled;

impl Stage for Collected {}

impl Stage for Settled {}

impl Sample<Collected> {
    /// The sample of rows that are at hand, as those of a context are.
    pub fn of_table(
        table: Table,
        rule: TargetRule,
        options: &Options,
        control: &Control,
    ) -> Result<Self> {
        let (mut counts, mut admitted) = (RowCounts::default(), BitSet::empty(table.rows));
        let (target, mut buffers) =
            (table.target.as_ref().ok_or(InputError::NoTarget)?, <[CellBuffer; 2]>::default());
        for row in 0..table.rows {
            control.check()?;
            let [first, second] = &mut buffers;
            let weight = table.weights.as_ref().map_or(Cell::Null, |it| it.cells.get(row, first));
            let class = class_of(&table, target.cells.get(row, second), weight)?;
            class.inspect(|_| admitted.insert(row));
            counts.add(class, 1);
        }
        let (sampler, stage) = (Sampler::new(options), Collected { rule });
        let mut sample =
            Self { table, counts, is_shrunk: false, findings: Vec::new(), sampler, stage };
        sample.retain(&admitted, control)?;
        Ok(sample)
    }

    /// Gives each class another name. Those that get the same one become one class.
    pub fn rename_classes<'a>(&mut self, name: impl Fn(&[u8]) -> &'a [u8]) {
        self.counts.rename(|class| Some(name(class)));
        self.table.target.iter_mut().for_each(|target| target.respell(|label| Some(name(label))));
    }

    pub fn settle_target(mut self, control: &Control) -> Result<Sample<Settled>> {
        let (rule, rows) = (self.stage.rule, self.counts.counted());
        if rule.is_quantity(self.counts.classes(), rows) {
            self.become_quantity(rule.given, control)?;
        }
        self.check_class_count()?;
        self.trim(control)?;
        let target = self.table.target.as_ref().ok_or(InputError::NoTarget)?;
        self.findings.extend(match self.table.has_quantity() {
            true => rule.check_quantity(target)?,
            false => rule.check_classes(&target.spec.name, self.counts.classes(), rows)?,
        });
        self.table.settle_oddities();
        Ok(self.advance(Settled))
    }
}
