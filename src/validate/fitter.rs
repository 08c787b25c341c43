//! One training on given rows, and trials that train on some rows to measure on others.

use std::collections::BTreeMap;
use std::time::Instant;

use crate::evaluate::Outcomes;
use crate::fca::BitSet;
use crate::learn::{Linear, Trained, Tuning, refit, train};
use crate::model::{Model, round_weight};
use crate::objective::Link;
use crate::related::Histories;
use crate::runtime::{self, Control};
use crate::split::{Deal, Groups, Periods, Split};
use crate::table::{Table, Terms};
use crate::task::{ClassWeight, InputError, Options, Result, Task};

/// With `order_by`, folds are made of periods of about this many rows at most, and there are at
/// least `LEAST_PERIODS` periods.
const ROWS_PER_PERIOD: usize = 2000;
const LEAST_PERIODS: usize = 128;

#[derive(Clone)]
pub struct Fitter<'a> {
    pub options: &'a Options,
    pub tuning: &'a Tuning,
    pub deadline: Option<Instant>,
    /// By class: the number of the source's rows that one sampled row stands for. Empty unless the
    /// sample was shrunk.
    pub boosts: &'a BTreeMap<String, f64>,
    /// The columns whose labels name entities.
    pub keys: &'a [usize],
    /// The columns whose scales the user has named.
    pub scaled: &'a [usize],
    /// Given if the table's derived columns were chosen on so few rows that trials must choose them again.
    pub histories: Option<&'a Histories>,
    pub control: &'a Control,
}

/// Outcomes, and the row of the table that each is about.
pub struct Tested {
    pub outcomes: Outcomes,
    pub rows: Vec<u32>,
}

impl Fitter<'_> {
    pub fn seed(&self) -> u64 {
        self.options.seed as u64
    }

    pub fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn boost(&self, class: &str) -> f64 {
        self.boosts.get(class).copied().unwrap_or(1.0)
    }

    /// Trains a model. Also returns the predictions for the rows that the method held out, if it
    /// holds out any.
    pub fn fit(&self, table: &Table) -> Result<(Trained, Option<Tested>)> {
        let _memory = self.control.reserve(Task::bytes_for(table))?;
        let mut task = Task::new(table, self.options, Instant::now())?;
        (task.deadline, task.deal, task.keys) = (self.deadline, self.deal(table)?, self.keys);
        task.scaled = self.scaled;
        let offsets =
            Linear::choose(&task, self.tuning, self.control)?.take_out(&mut task, self.control)?;
        let mut trained = train(&task, self.tuning, self.control)?;
        offsets.put_back(&mut trained)?;
        let model = &mut trained.model;
        self.balance(model, table)?;
        let boosts = self.correct_for_boosts(model);
        let tested = trained.held_out.take().map(|held_out| {
            let mut outcomes =
                Outcomes::of_held_out(model, &held_out, table, &task.labels, &boosts);
            if let Some(deal) = &task.deal {
                outcomes.groups = held_out.rows.iter().map(|&it| deal.turns[it as usize]).collect();
            }
            Tested { outcomes, rows: held_out.rows }
        });
        Ok((trained, tested))
    }

    /// The rules of `old` with new weights for these rows, of which the share `new_share` is
    /// unknown to `old`.
    pub fn refit(
        &self,
        table: &Table,
        old: &Model,
        misleading: &[String],
        new_share: f64,
    ) -> Result<Model> {
        let _memory = self.control.reserve(Task::bytes_for(table) + old.bytes())?;
        let (mut task, mut old) =
            (Task::with_classes(table, self.options, Instant::now(), &old.classes)?, old.clone());
        old.classes.iter_mut().for_each(|it| it.prior -= libm::log(self.boost(&it.name)));
        let offsets = Linear::again(&task, &old, misleading, self.control)?
            .take_out(&mut task, self.control)?;
        let mut model = refit(&task, &old, new_share, self.tuning, self.control)?;
        offsets.add_to(&mut model)?;
        self.balance(&mut model, table)?;
        self.correct_for_boosts(&mut model);
        Ok(model)
    }

    /// With the log link, moves the prior so that the predictions add up to the targets. The rules'
    /// cautious steps leave the total a few percent off.
    fn balance(&self, model: &mut Model, table: &Table) -> Result<()> {
        let Some(quantity) = model.quantity.filter(|it| it.objective.link() == Link::Log) else {
            return Ok(());
        };
        let outcomes = Outcomes::of(model, table, self.control)?;
        let step =
            libm::log(outcomes.mean(|actual, _| actual) / outcomes.mean(|_, predicted| predicted));
        if step.is_finite() {
            let prior = &mut model.classes[0].prior;
            *prior = quantity.steps(((*prior + step) / quantity.steps(1.0)).round());
        }
        Ok(())
    }

    /// Corrects a model of the sample to the source's shares of the classes, and returns each
    /// class's boost.
    fn correct_for_boosts(&self, model: &mut Model) -> Vec<f64> {
        let boosts: Vec<f64> = model.classes.iter().map(|it| self.boost(&it.name)).collect();
        for (class, &boost) in model.classes.iter_mut().zip(&boosts).filter(|it| *it.1 != 1.0) {
            class.prior = round_weight(class.prior + libm::log(boost));
            if self.options.class_weight == Some(ClassWeight::Balanced) {
                class.preference = round_weight(class.preference - libm::log(boost));
            }
        }
        boosts
    }

    /// What `group_by` keeps together, or else rows and their copies.
    pub fn groups(&self, table: &Table) -> Result<Option<Groups>> {
        let Some(column) = table.bond() else { return Ok(None) };
        let _memory = self.control.reserve(Groups::BYTES_PER_ROW * table.rows)?;
        Ok(Some(Groups::by_column(column, self.control)?))
    }

    /// The periods of `order_by`. Rows that are close in time are correlated in a way that later
    /// rows will not be.
    fn periods(&self, table: &Table) -> Result<Option<Groups>> {
        let Some(column) = &table.time else { return Ok(None) };
        let _memory = self.control.reserve(Groups::BYTES_PER_ROW * table.rows)?;
        let periods = (table.rows / ROWS_PER_PERIOD).max(LEAST_PERIODS);
        Ok(Some(Periods::new(column, periods, self.control)?.0))
    }

    /// Deals the groups, or else the periods, to folds. Periods are used only if there are many,
    /// since a year, say, would be too much to hold out.
    fn deal(&self, table: &Table) -> Result<Option<Deal>> {
        let (groups, least) = match self.groups(table)? {
            None => (self.periods(table)?, LEAST_PERIODS / 4),
            groups => (groups, 2),
        };
        let groups = groups.filter(|groups| groups.count >= least);
        Ok(groups.map(|it| Deal::new(table, &it, self.seed(), self.control)).transpose()?)
    }

    /// Trains on some of the arranged rows: on fewer, if memory is short.
    pub fn fit_part(&self, table: &Table, rows: &BitSet) -> Result<Model> {
        let (mut count, least) = (rows.count(), rows.count() / 8);
        loop {
            let first = BitSet::from_members(table.rows, rows.ones().take(count));
            let attempt = || -> Result<Model> {
                let (part, _memory) = self.part(table, &first)?;
                Ok(self.fit(&part)?.0.model)
            };
            match attempt() {
                Err(error) if error.is_over_budget() && count / 2 > least => count = count * 2 / 3,
                result => return result,
            }
        }
    }

    /// A model of the rows to fit, and its outcomes on the others.
    pub fn trial(&self, table: &Table, split: &Split) -> Result<(Model, Outcomes)> {
        if let Some(histories) = self.histories {
            let _memory = self.control.reserve(2 * table.bytes())?;
            let table = histories.chosen_again(
                table,
                &split.fitted,
                self.options,
                self.deadline,
                self.control,
            )?;
            return Self { histories: None, ..self.clone() }.trial(&table, split);
        }
        let model = self.fit_part(table, &split.fitted)?;
        let (tested, mut memory) = self.part(table, &split.tested)?;
        memory.grow(model.bytes())?;
        let mut outcomes = Outcomes::of(&model, &tested, self.control)?;
        if !self.boosts.is_empty() {
            let weight = |(row, &class): (usize, &u32)| {
                outcomes.weight(row) * self.boost(&outcomes.classes[class as usize])
            };
            outcomes.weights = outcomes.actual.iter().enumerate().map(weight).collect();
        }
        Ok((model, outcomes))
    }

    fn part(&self, table: &Table, rows: &BitSet) -> runtime::Result<(Table, runtime::Reservation)> {
        let memory = self.control.reserve(table.bytes().div_ceil(table.rows) * rows.count())?;
        Ok((table.select(rows, self.control)?, memory))
    }
}

/// Refuses a `group_by` or `order_by` whose column has only one value.
pub fn check_roles(table: &Table) -> std::result::Result<(), InputError> {
    for (option, role) in [("group_by", &table.group), ("order_by", &table.time)] {
        let Some(column) = role.as_ref().filter(|_| table.rows > 1) else { continue };
        let terms = Terms::new(column);
        if (1..table.rows).all(|row| terms.of(row) == terms.of(0)) {
            let column = column.spec.name.clone();
            return Err(InputError::TooFewValues { option, column, needed: 2 });
        }
    }
    Ok(())
}
