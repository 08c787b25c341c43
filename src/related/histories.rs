//! The events of a sample's entities, from which its rows get their derived columns.

use std::time::Instant;

use super::choice::choose;
use super::search_rows::SearchRows;
use super::{
    Calculator, Derivation, Derived, Events, Examples, InputKind, Later, Prepared, windows,
};
use crate::fca::BitSet;
use crate::runtime::{Control, Reservation, Result, parallel, sorting};
use crate::table::{Column, Table};
use crate::task::Options;

/// The number of examples that are sampled to see how old the events are.
const TELLING_EXAMPLES: usize = 4000;
/// From this many entities on, the luck in the choice of a few columns no longer shows in a score.
const MANY_ENTITIES: usize = 10_000;

pub struct Histories {
    /// The derivation with all paths and inputs that were read.
    pub(super) derivation: Derivation,
    pub(super) examples: Examples,
    /// Each path's events. `spans` has the lengths of each path's windows, in seconds.
    pub(super) events: Vec<Events>,
    pub(super) spans: Vec<Vec<u32>>,
    _memory: Reservation,
}

impl Histories {
    pub(super) fn new(
        derivation: Derivation,
        examples: Examples,
        events: Vec<Events>,
        memory: Reservation,
    ) -> Self {
        Self { derivation, examples, events, spans: Vec::new(), _memory: memory }
    }

    /// The derivation with only what the table's derived columns need.
    pub fn derivation(&self) -> Derivation {
        self.derivation.narrowed(self.derivation.columns.clone())
    }

    /// Whether a trial must choose the columns again without the rows that it measures on.
    pub fn has_lucky_choice(&self) -> bool {
        !self.spans.is_empty() && self.examples.roots[0].keys.len() < MANY_ENTITIES
    }

    /// Adds derived columns to an arranged table: those that are given, or else those that tell most about
    /// its target. Their names differ from those `taken`. Returns what could not be used.
    pub fn add_columns(
        &mut self,
        table: &mut Table,
        (options, taken): (&Options, &[String]),
        deadline: Option<Instant>,
        control: &Control,
    ) -> Result<Vec<Later>> {
        let (_memory, mut later) = (control.reserve(table.bytes())?, Vec::new());
        self.derivation.latest =
            self.derivation.as_of.as_ref().and(self.examples.as_of.iter().copied().max());
        if self.derivation.columns.is_empty() {
            let telling =
                (0..table.rows.min(TELLING_EXAMPLES)).map(|row| self.examples.of_row(table, row));
            let telling = Vec::from_iter(telling);
            later = self.drop_later_values(&telling);
            self.settle_paths(&telling, control)?;
            let rows = SearchRows::new(
                self,
                table,
                table.columns.len(),
                &BitSet::full(table.rows),
                control,
            )?;
            let mut columns = choose(self, &rows, options, deadline, control)?;
            columns.sort_by_key(|it| it.path);
            self.derivation.name(&mut columns, taken);
            self.derivation.columns = columns;
        }
        let columns = self.derive(&self.derivation.columns, table, options, control)?;
        table.columns.extend(columns);
        Ok(later)
    }

    /// The table with the derived columns that the `fitted` rows alone would have led to.
    pub fn chosen_again(
        &self,
        table: &Table,
        fitted: &BitSet,
        options: &Options,
        deadline: Option<Instant>,
        control: &Control,
    ) -> Result<Table> {
        let own = table.columns.len() - self.derivation.columns.len();
        let rows = SearchRows::new(self, table, own, fitted, control)?;
        let mut columns = choose(self, &rows, options, deadline, control)?;
        drop(rows);
        let mut again = table.clone();
        again.columns.truncate(own);
        self.derivation.name(
            &mut columns,
            &Vec::from_iter(again.columns.iter().map(|it| it.spec.name.clone())),
        );
        again.columns.extend(self.derive(&columns, table, options, control)?);
        Ok(again)
    }

    /// Gives each path its windows and its unit, and each number its decimals.
    fn settle_paths(&mut self, examples: &[usize], control: &Control) -> Result<()> {
        for (path, events) in self.derivation.paths.iter_mut().zip(&self.events) {
            let root = self.examples.root(path.source_key());
            let moments =
                examples.iter().filter_map(|&it| Some((root.entity(it)?, self.examples.as_of[it])));
            let (spans, unit) = windows::choose(path, events, moments);
            self.spans.push(spans);
            path.unit = unit;
            for (place, input) in path.inputs.iter_mut().enumerate() {
                control.check()?;
                if let InputKind::Number(decimals) = &mut input.kind {
                    *decimals = events.decimals(place);
                }
            }
        }
        Ok(())
    }

    fn derive(
        &self,
        columns: &[Derived],
        table: &Table,
        options: &Options,
        control: &Control,
    ) -> Result<Vec<Column>> {
        let _memory = control.reserve((8 * columns.len() + 24) * table.rows)?;
        let examples =
            Vec::from_iter((0..table.rows).map(|row| self.examples.of_row(table, row) as u32));
        let mut derived = Vec::from_iter(columns.iter().map(|_| None));
        for (place, (path, events)) in self.derivation.paths.iter().zip(&self.events).enumerate() {
            let own = Vec::from_iter((0..columns.len()).filter(|&it| columns[it].path == place));
            if own.is_empty() {
                continue;
            }
            let calculator = Calculator::new(path, own.iter().map(|&it| &columns[it]));
            let values = self.compute(&calculator, events, &examples, control)?;
            for (&index, values) in own.iter().zip(values) {
                control.check()?;
                let (column, labels) =
                    (&columns[index], columns[index].input.and_then(|it| events.labels(it)));
                let (mut cells, scalar) = (Column::new(column.spec(path)), column.scalar(path));
                cells.spec.new_labels = options.new_labels();
                values
                    .into_iter()
                    .for_each(|it| cells.cells.push(Derived::cell(scalar, it, labels)));
                derived[index] = Some(cells);
            }
        }
        Ok(derived.into_iter().flatten().collect())
    }

    /// The derived values, by column and row. Rows are taken by entity, in tasks whose series fit a
    /// processor's cache.
    fn compute(
        &self,
        calculator: &Calculator,
        events: &Events,
        examples: &[u32],
        control: &Control,
    ) -> Result<Vec<Vec<f64>>> {
        const TASK_SIZE: usize = 1 << 12;
        const TASKS_AT_ONCE: usize = 64;
        let (root, width) =
            (self.examples.root(calculator.path().source_key()), calculator.formulas.len());
        let mut order =
            Vec::from_iter(examples.iter().map(|&it| root.of_example[it as usize]).zip(0u32..));
        sorting::sort_by_key(&mut order, |&it| it, control)?;
        let entity = |it: &(u32, u32)| (it.0 as usize).min(events.entities());
        let entities = |rows: &[(u32, u32)]| {
            entity(&rows[0])..(entity(&rows[rows.len() - 1]) + 1).min(events.entities())
        };
        let (mut tasks, mut rest) = (Vec::new(), &order[..]);
        while let Some(first) = rest.first() {
            let is_near = |it: &(u32, u32)| events.of(entity(first)..entity(it)).len() < TASK_SIZE;
            let last = rest[rest.partition_point(is_near).min(TASK_SIZE) - 1].0;
            tasks.extend(rest.split_off(..rest.partition_point(|it| it.0 <= last)));
        }
        let mut columns = vec![vec![0.0; examples.len()]; width];
        for tasks in tasks.chunks(TASKS_AT_ONCE) {
            let largest = tasks.iter().map(|it| events.of(entities(it)).len()).max().unwrap_or(0);
            let _memory =
                control.reserve(8 * width * tasks.iter().map(|it| it.len()).sum::<usize>())?;
            let scratch = calculator.prepared_bytes(largest);
            let values = parallel::map_with_scratch(tasks.len(), scratch, control, |task| {
                let (mut prepared, mut values) =
                    (Prepared::default(), Vec::with_capacity(width * tasks[task].len()));
                calculator.prepare(events, entities(tasks[task]), &mut prepared);
                for &(_, row) in tasks[task] {
                    control.check()?;
                    let example = examples[row as usize] as usize;
                    calculator.compute(
                        events,
                        &mut prepared,
                        (root.entity(example), self.examples.as_of[example]),
                        &mut values,
                    );
                }
                Result::Ok(values)
            })?;
            for (&(_, row), values) in
                tasks.iter().copied().flatten().zip(values.iter().flat_map(|it| it.chunks(width)))
            {
                columns
                    .iter_mut()
                    .zip(values)
                    .for_each(|(column, &value)| column[row as usize] = value);
            }
        }
        Ok(columns)
    }
}
