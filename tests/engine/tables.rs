//! Seeded tables, and the shortest way to train on them.

use std::time::Instant;

use vkf_pg::evaluate::Outcomes;
use vkf_pg::intake::{Arranged, Sample};
use vkf_pg::learn::Tuning;
use vkf_pg::lifecycle::Version;
use vkf_pg::model::{Model, Predictor};
use vkf_pg::runtime::{Control, random};
use vkf_pg::table::{Cell, ColumnSpec, Table, float_key};
use vkf_pg::task::Options;
use vkf_pg::training::Pipeline;

/// A repeatable random number between 0 and 1.
pub fn chance(of: usize, salt: u64) -> f64 {
    (random::hash(salt, of as u64) >> 11) as f64 / (1u64 << 53) as f64
}

/// Columns of numbers, and the target `y` with the classes `true` and `false`.
pub fn table<const N: usize>(
    names: [&str; N],
    rows: impl IntoIterator<Item = ([f64; N], bool)>,
) -> Table {
    let mut table = Table::new(names.map(ColumnSpec::numbers).into(), Some("y"), None);
    for (values, class) in rows {
        let features = values.map(|value| Cell::Key(float_key(value)));
        let cells =
            features.into_iter().chain([Cell::Label(if class { b"true" } else { b"false" })]);
        table.all_columns_mut().zip(cells).for_each(|(column, cell)| column.cells.push(cell));
        table.rows += 1;
    }
    table
}

/// Loans that default more often the higher their debt. The age says nothing.
pub fn loans(numbers: impl IntoIterator<Item = usize>) -> Table {
    table(["debt", "age"], numbers.into_iter().map(loan))
}

pub fn loan(number: usize) -> ([f64; 2], bool) {
    let debt = chance(number, 1);
    ([debt, chance(number, 2)], chance(number, 3) < 0.1 + 0.7 * debt)
}

/// So many rows of each customer, whose outcomes are luck and nothing else.
pub fn customers(count: usize, rows_each: usize, seed: u64) -> Table {
    let row = |row: usize| {
        let customer = row / rows_each;
        let is_late = chance(row, seed + 4) < chance(customer, seed + 3).powi(2);
        let traits = [customer as f64, chance(customer, seed + 1), chance(row, seed + 2)];
        (traits, is_late)
    };
    table(["customer_id", "income", "spent"], (0..count * rows_each).map(row))
}

pub fn arranged(table: Table, options: &Options) -> Sample<Arranged> {
    Sample::arranged(table, options, &Control::unlimited()).unwrap()
}

pub fn train_with(table: Table, options: &Options) -> Version {
    let pipeline = Pipeline {
        options,
        validation: None,
        histories: None,
        started: Instant::now(),
        tuning: &Tuning::DEFAULT,
    };
    pipeline.run(&mut arranged(table, options), &Control::unlimited()).unwrap()
}

pub fn train(table: Table) -> Version {
    train_with(table, &Options::default())
}

pub fn outcomes(model: &Model, table: &Table) -> Outcomes {
    let (control, mut outcomes) = (&Control::unlimited(), Outcomes::new(model));
    outcomes.add(model, &Predictor::new(model, control).unwrap(), table, control).unwrap();
    outcomes
}
