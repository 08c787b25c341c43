//! Random columns, and tables in which one weak effect or one parity hides among them.

use vkf_pg::runtime::random::{self, Generator};
use vkf_pg::table::{Cell, Column, ColumnSpec, Table, float_key};

use super::{Result, Set};

pub const RANDOM: &str = "random";
const TEST_ROWS: usize = 20_000;

/// By turns numbers, labels of 2 to 12 values, and numbers again.
pub fn add_random_columns(table: &mut Table, count: usize, rng: &mut Generator) {
    for index in 0..count {
        let (name, labels) = (format!("{RANDOM}{index}"), [0, 2 + index % 11, 0][index % 3]);
        let values = (0..table.rows).map(|_| random::unit(rng));
        table.columns.push(column(&name, labels, values));
    }
}

/// Of `values` from 0 to 1: so many labels or, with none, the numbers themselves.
fn column(name: &str, labels: usize, values: impl Iterator<Item = f64>) -> Column {
    let spec = if labels > 0 { ColumnSpec::labels(name) } else { ColumnSpec::numbers(name) };
    let mut column = Column::new(spec);
    for value in values {
        let label = [b'a' + (value * labels as f64) as u8];
        column.cells.push(if labels > 0 {
            Cell::Label(&label)
        } else {
            Cell::Key(float_key(value))
        });
    }
    column
}

/// `SHAPE-TARGET-ERRORS-ROWS`: an effect of so many standard errors beside nine random columns.
/// The shape is `step`, `slope`, `flag` or `labels`, and the target `class`, `normal`, `count` or `skewed`.
pub fn effect(name: &str) -> Result<Set> {
    let [shape, target, errors, rows] =
        name.split('-').map(String::from).collect::<Vec<_>>().try_into().map_err(|_| name)?;
    let (errors, rows): (f64, usize) = (errors.parse()?, rows.parse()?);
    // With a mean of 0 and a variance of 1.
    let (labels, shift): (usize, fn(f64) -> f64) = match &*shape {
        "step" => (0, |x| (f64::from(x < 0.3) - 0.3) / 0.458),
        "slope" => (0, |x| (x - 0.5) / 0.289),
        "flag" => (10, |x| (f64::from(x < 0.1) - 0.1) / 0.3),
        _ => (6, |x| ((6.0 * x).floor() - 2.5) / 1.708),
    };
    let table = move |count: usize, rng: &mut Generator| {
        let causes = Vec::from_iter((0..count).map(|_| random::unit(rng)));
        let outcome =
            |&cause: &f64| draw(&target, errors * shift(cause) / (rows as f64).sqrt(), rng);
        let target =
            column("target", if target == "class" { 2 } else { 0 }, causes.iter().map(outcome));
        let columns = vec![column("cause", labels, causes.into_iter())];
        let mut table = Table { columns, target: Some(target), rows: count, ..Table::default() };
        add_random_columns(&mut table, 9, rng);
        table
    };
    let split = move |_, seed| {
        let rng = &mut random::generator(seed, 7);
        [table(rows, rng), table(TEST_ROWS, rng)]
    };
    Ok(Set { name: name.into(), usual_folds: 1, split: Box::new(split) })
}

/// A target whose mean is `shift` standard deviations above the usual.
fn draw(target: &str, shift: f64, rng: &mut Generator) -> f64 {
    let [a, b] = [0; 2].map(|_| 1.0 - random::unit(rng));
    let normal = (-2.0 * a.ln()).sqrt() * (std::f64::consts::TAU * b).cos();
    match target {
        "class" => f64::from(a < 0.3 + 0.458 * shift) / 2.0,
        "count" => {
            let least = (-0.25 - 0.5 * shift).exp();
            let products = std::iter::successors(Some(a), |it| Some(it * random::unit(rng)));
            products.take_while(|&it| it > least).count() as f64
        }
        "skewed" => f64::from(random::unit(rng) < 0.1) * normal.exp() * (1.0 + 5.1 * shift),
        _ => normal + shift,
    }
}

/// `INVOLVED-COLUMNS`: the parity of some flags among others, with 2% of the labels wrong.
pub fn parity(name: &str) -> Result<Set> {
    let (involved, all) = name.split_once('-').ok_or(name)?;
    let (involved, all): (usize, usize) = (involved.parse()?, all.parse()?);
    let table = move |rows: usize, rng: &mut Generator| {
        let words = Vec::from_iter((0..rows).map(|_| random::below(rng, 1 << all)));
        let flag = |place: usize| {
            let name = format!("{}{place}", if place < involved { "part" } else { RANDOM });
            column(&name, 2, words.iter().map(|word| (word >> place & 1) as f64 / 2.0))
        };
        let is_odd = |word: &usize| {
            let ones = (word % (1 << involved)).count_ones() + u32::from(random::unit(rng) < 0.02);
            f64::from(ones % 2) / 2.0
        };
        let target = Some(column("class", 2, words.iter().map(is_odd)));
        Table { columns: (0..all).map(flag).collect(), target, rows, ..Table::default() }
    };
    let split = move |_, seed| {
        [25_000, 5000].map(|rows| table(rows, &mut random::generator(seed, rows as u64)))
    };
    Ok(Set { name: format!("parity-{name}"), usual_folds: 1, split: Box::new(split) })
}
