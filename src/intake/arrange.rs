//! The last stage: leaves out identifiers, finds copies and groups, and puts the rows in order.
//!
//! Only the rows' values decide that order. It is as good as random, so the first rows of an
//! arranged table are a uniform sample. A row's copies follow it.

use std::collections::BTreeMap;

use super::sampler::{Sampler, priority_limit};
use super::{Sample, Settled, Stage, TimeUse};
use crate::diagnose::{
    Copies, Doubt, Finding, Identity, TargetRule, TargetType, doubt_about_items, entity_column,
    identity, key_columns, usual_lengths,
};
use crate::evaluate::Profile;
use crate::fca::BitSet;
use crate::runtime::{self, Control, parallel, random};
use crate::table::entries::{self, Entry, numbered, runs};
use crate::table::{Cells, Column, ColumnSpec, Reading, Scaling, Table};
use crate::task::{Options, Result, TaskKind};

/// What the user and the catalog say about the columns.
#[derive(Default)]
pub struct Wishes {
    pub time_use: TimeUse,
    /// The columns that are used even if they look like identifiers.
    pub insisted: Vec<String>,
    /// The columns that keep their order even if they look like keys.
    pub ordered: Vec<String>,
    /// The columns whose scales the user has named.
    pub scaled: Vec<String>,
    pub foreign_keys: Vec<String>,
}

pub struct Arranged {
    /// The number of the source's distinct rows, estimated from the sample.
    pub(super) distinct: u64,
    /// The place of the column that may name entities, unless options say what belongs together.
    pub(super) entity: Option<usize>,
    /// The places of the columns whose labels name entities.
    keys: Vec<usize>,
    /// The places of the columns whose scales the user has named.
    scaled: Vec<usize>,
    /// Once the keys are coded: the columns' profiles, which were made from the exact values
    /// before.
    pub(super) profiles: Option<Vec<Profile>>,
}

impl Stage for Arranged {
    fn prioritise(sample: &mut Sample<Self>, _: &Control) -> runtime::Result<()> {
        let (priorities, rows) = (&mut sample.sampler.priorities, sample.table.rows);
        priorities
            .extend((priorities.len()..rows).map(|row| priority_limit(row as f64 / rows as f64)));
        Ok(())
    }
}

impl Sample<Settled> {
    pub fn arrange(
        mut self,
        wishes: &Wishes,
        options: &Options,
        control: &Control,
    ) -> Result<Sample<Arranged>> {
        self.table.take_roles(options, wishes.time_use)?;
        // Repeats until no new copies turn up: a copied identifier is not unique, and an identifier
        // makes copies differ.
        let (identities, distinct) = loop {
            let identities = self.leave_out_identifiers(wishes, control)?;
            let (copies, distinct) =
                self.within_budget(control, |sample| Ok(sample.put_in_order(control)?))?;
            if copies.is_none() {
                break (identities, distinct);
            }
        };
        let copies = self.table.rows - self.table.original_count();
        self.findings.extend((copies > 0).then_some(Finding::Copies(copies)));
        for (column, identity) in self.table.columns.iter_mut().zip(identities) {
            control.check()?;
            self.findings.extend(adopt(column, identity, wishes, options));
        }
        let table = &self.table;
        let has_roles = table.group.is_some() || table.time.is_some();
        let entity =
            if has_roles { None } else { entity_column(table, &wishes.foreign_keys, control)? };
        let keys = key_columns(table, entity, &wishes.foreign_keys);
        let distinct = (distinct as f64 * self.source_rows()).round() as u64;
        let is_scaled = |&place: &usize| wishes.scaled.contains(&table.columns[place].spec.name);
        let scaled = (0..table.columns.len()).filter(is_scaled).collect();
        Ok(self.advance(Arranged { distinct, entity, keys, scaled, profiles: None }))
    }

    /// The number of the source's rows that one row of the sample stands for.
    fn source_rows(&self) -> f64 {
        self.counts.counted() as f64 / self.table.rows as f64
    }

    /// Removes the identifiers, and returns the identity of each remaining column.
    fn leave_out_identifiers(
        &mut self,
        wishes: &Wishes,
        control: &Control,
    ) -> Result<Vec<Option<Identity>>> {
        // Rows without a target leave gaps in a counter too.
        let (table, source_rows) =
            (&self.table, self.counts.seen() as f64 / self.table.rows as f64);
        let judge = |column: &Column| {
            let found = identity(
                table,
                column,
                wishes.foreign_keys.contains(&column.spec.name),
                source_rows,
            );
            let is_overruled =
                found != Some(Identity::RepeatedKey) && wishes.insisted.contains(&column.spec.name);
            control.check().map(|()| found.filter(|_| !is_overruled && !column.spec.is_order))
        };
        let mut identities =
            table.columns.iter().map(judge).collect::<runtime::Result<Vec<_>>>()?;
        let mut each = identities.iter();
        let left_out =
            self.table.columns.extract_if(.., |_| each.next() == Some(&Some(Identity::Identifier)));
        self.findings.extend(left_out.map(|column| Finding::Identifier(column.spec.name)));
        identities.retain(|&it| it != Some(Identity::Identifier));
        Ok(identities)
    }

    /// Returns the copies that were not known before, and the number of distinct rows. No row has
    /// moved if it fails for lack of memory.
    fn put_in_order(&mut self, control: &Control) -> runtime::Result<(Option<Copies>, usize)> {
        // The rows that are left were selected for their low priorities, so further sampling needs
        // a new seed.
        self.sampler =
            Sampler { seed: random::hash(self.sampler.seed, 0), ..self.sampler.restarted() };
        let (table, held) = (&self.table, self.bytes());
        let mut memory =
            control.reserve(held + size_of::<Entry>() * table.rows + table.copied_bytes())?;
        let mut entries = entries::sorted(table, control)?;
        let (copies, distinct) = (Copies::find(table, &entries, control)?, runs(&entries).count());
        // Equal rows that are not copies are scattered. If the folds split each run of them evenly,
        // the noise in one fold would mirror that in the others.
        if distinct < entries.len() {
            for run in entries.chunk_by_mut(|a, b| a.digest == b.digest) {
                let together = copies.map_or(1, |it| it.per_original(run.len()));
                run.iter_mut()
                    .zip(0..)
                    .for_each(|(it, place)| it.digest = numbered(it.digest, place / together));
            }
            entries::sort(&mut entries, table, control)?;
        }
        let (mut order, originals) = match copies.is_some() || table.originals.is_some() {
            true => {
                memory.grow(size_of::<Entry>() * table.rows)?;
                let with_copies = |&Entry { digest, row }: &Entry| {
                    let copies =
                        (row + 1..table.rows as u32).take_while(|&it| table.is_copy(it as usize));
                    [row].into_iter().chain(copies).map(move |row| (row, digest as i64))
                };
                let (order, keys) = entries.iter().flat_map(with_copies).unzip();
                drop(entries);
                (order, Some(Column::of_keys(ColumnSpec::numbers(""), keys)))
            }
            // This reuses the memory of the entries.
            false => (Vec::from_iter(entries.into_iter().map(|entry| entry.row)), None),
        };
        order.shrink_to_fit();
        self.table.originals = None;
        self.table.gather(&order, control)?;
        self.table.originals = originals;
        Ok((copies, distinct))
    }
}

/// Makes a column a feature of the model, and says what its user may not expect.
fn adopt(
    column: &mut Column,
    identity: Option<Identity>,
    wishes: &Wishes,
    options: &Options,
) -> Option<Finding> {
    let (name, spec) = (column.spec.name.clone(), &mut column.spec);
    (spec.new_labels, spec.lengths) = (options.new_labels(), usual_lengths(&column.cells));
    let is_ordered = wishes.ordered.contains(&name)
        || wishes.scaled.contains(&name)
        || options.order_by.as_ref() == Some(&name)
        || options.terms().any(|it| *it == name)
        || options.monotone.as_ref().is_some_and(|it| it.contains_key(&name));
    match identity {
        Some(Identity::Steps) => Some(Finding::Doubt(name, Doubt::Counter)),
        Some(_)
            if !is_ordered
                && spec.scaling == Scaling::Interval
                && spec.reading == Reading::Plain =>
        {
            column.read_as_labels();
            Some(Finding::ReadByValues(name))
        }
        _ => doubt_about_items(column).map(|doubt| Finding::Doubt(name, doubt)),
    }
}

impl Sample<Arranged> {
    /// All stages at once, for a table whose columns have their readings.
    pub fn arranged(table: Table, options: &Options, control: &Control) -> Result<Self> {
        let task =
            if table.has_quantity() { TaskKind::Regression } else { TaskKind::Classification };
        let rule = TargetRule::new(TargetType::Other, options, Some(task));
        Sample::of_table(table, rule, options, control)?.settle_target(control)?.arrange(
            &Wishes::default(),
            options,
            control,
        )
    }

    pub fn distinct_rows(&self) -> u64 {
        self.stage.distinct
    }

    pub fn entity(&self) -> Option<usize> {
        self.stage.entity
    }

    pub fn keys(&self) -> &[usize] {
        &self.stage.keys
    }

    pub fn scaled(&self) -> &[usize] {
        &self.stage.scaled
    }

    /// The column whose values say which rows share their luck, if any do.
    pub fn bond(&self) -> Option<&Column> {
        self.entity().map(|index| &self.table.columns[index]).or(self.table.bond())
    }

    /// Each column's profile. Copies do not count, so that they make no row's value common enough
    /// to be stored.
    pub fn profiles(&self, control: &Control) -> runtime::Result<Vec<Profile>> {
        let table = &self.table;
        let originals = table
            .originals
            .as_ref()
            .map(|_| BitSet::from_members(table.rows, table.original_rows()));
        let profile = |column: &Column| {
            control.check().map(|()| {
                originals
                    .as_ref()
                    .map_or_else(|| Profile::of(column), |rows| Profile::of(&column.select(rows)))
            })
        };
        self.stage.profiles.clone().map_or_else(|| parallel::map(table.columns.iter(), profile), Ok)
    }

    /// By class: the number of the source's rows that one sampled row stands for. Empty unless the
    /// sample was shrunk, which spares rare classes.
    pub fn boosts(&self) -> BTreeMap<String, f64> {
        let Some(Column { cells: cells @ Cells::Labels { dictionary, .. }, .. }) =
            self.table.target.as_ref().filter(|_| self.is_shrunk)
        else {
            return BTreeMap::new();
        };
        let boost = |(code, rows)| {
            (dictionary.text(code), self.counts.of(dictionary.get(code)) as f64 / f64::from(rows))
        };
        (0..).zip(cells.code_counts()).map(boost).collect()
    }
}

/// How much of the source each row stands for. Empty if all rows stand for equally much.
pub fn source_weights(table: &Table, boosts: &BTreeMap<String, f64>) -> Vec<f64> {
    let mut weights = Vec::from_iter(table.weights.iter().flat_map(Column::numbers));
    if let Some(Column { cells: Cells::Labels { dictionary, codes }, .. }) = &table.target
        && !boosts.is_empty()
    {
        let boost = |code| boosts.get(&dictionary.text(code)).copied().unwrap_or(1.0);
        let of_code = Vec::from_iter((0..dictionary.len() as u32).map(boost));
        weights.resize(table.rows, 1.0);
        weights.iter_mut().zip(codes).for_each(|(it, &code)| *it *= of_code[code as usize]);
    }
    weights
}
