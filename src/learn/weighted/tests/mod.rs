//! The weighted method as a whole, on generated tables.

mod invariants;
mod noise;
mod quality;

use std::time::Instant;

use crate::learn::{Trained, Tuning, train};
use crate::model::Predictor;
use crate::runtime::Control;
use crate::runtime::random::{self, Generator};
use crate::table::{Cell, ColumnSpec, Kind, Ordered, Scalar, Table, Texts, float_key};
use crate::task::{Options, Task};

pub(super) use self::invariants::every_scale;

/// The values of one generated row.
#[derive(Default)]
struct Row {
    numbers: Vec<f64>,
    labels: Vec<usize>,
    items: Option<Vec<usize>>,
    class: usize,
}

fn uniform(rng: &mut Generator, count: usize) -> Vec<f64> {
    (0..count).map(|_| random::unit(rng)).collect()
}

/// Class 1 with the probability that has these log odds.
fn with_odds(rng: &mut Generator, log_odds: f64) -> usize {
    usize::from(random::unit(rng) * (1.0 + libm::exp(-log_odds)) < 1.0)
}

fn generate(seed: u64, rows: usize, row: impl Fn(&mut Generator) -> Row) -> Table {
    let mut rng = random::generator(seed, 0);
    let shape = row(&mut rng);
    let number = Kind::Scalar(Scalar::Ordered(Ordered::Double));
    let specs = (0..shape.numbers.len())
        .map(|index| ColumnSpec::new(&format!("x{index}"), number, "double precision"))
        .chain((0..shape.labels.len()).map(|index| ColumnSpec::labels(&format!("k{index}"))))
        .chain(shape.items.map(|_| ColumnSpec::new("words", Kind::Lexemes, "tsvector")));
    let mut table = Table::new(specs.collect(), Some("class"), None);
    for _ in 0..rows {
        let Row { numbers, labels, items, class } = row(&mut rng);
        let mut columns = table.all_columns_mut();
        let mut push = |cell: Cell| columns.next().unwrap().cells.push(cell);
        numbers.into_iter().for_each(|number| push(Cell::Key(float_key(number))));
        labels.into_iter().for_each(|label| push(Cell::Label(label.to_string().as_bytes())));
        if let Some(items) = items {
            let mut texts = Texts::default();
            items.into_iter().for_each(|item| texts.push(item.to_string().as_bytes()));
            push(Cell::Items(&texts));
        }
        push(Cell::Label(class.to_string().as_bytes()));
    }
    Table { rows, ..table }
}

/// Slopes, an interaction and a label's effect under logistic noise.
fn noisy(rng: &mut Generator) -> Row {
    let (x, label) = (uniform(rng, 5), random::below(rng, 6));
    let interaction = if x[2] > 0.5 { 6.0 * (x[3] - 0.5) } else { 0.0 };
    let log_odds = 6.0 * (x[0] - x[1]) + interaction + [-2.0, 0.0, 2.0][label % 3];
    Row { class: with_odds(rng, log_odds), numbers: x, labels: vec![label], items: None }
}

fn trained(table: &Table, options: &Options) -> Trained {
    train(
        &Task::new(table, options, Instant::now()).unwrap(),
        &Tuning::DEFAULT,
        &Control::unlimited(),
    )
    .unwrap()
}

/// Each row's class and the predicted one.
fn predictions(trained: &Trained, table: &Table) -> Vec<(String, String)> {
    let predictor = Predictor::new(&trained.model, &Control::unlimited()).unwrap();
    let (names, labels) = table.target.as_ref().unwrap().sorted_labels();
    let mut scoring = predictor.scoring();
    let predict = |(row, &label): (usize, &u32)| {
        predictor.score_row(table, row, &mut scoring);
        let class = predictor.decide(&scoring).class().unwrap();
        (names[label as usize].clone(), trained.model.classes[class].name.clone())
    };
    labels.iter().enumerate().map(predict).collect()
}

fn accuracy(trained: &Trained, table: &Table) -> f64 {
    let pairs = predictions(trained, table);
    pairs.iter().filter(|(actual, predicted)| actual == predicted).count() as f64
        / pairs.len() as f64
}
