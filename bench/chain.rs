//! Draws per second of the lazy coupled chain, against a plain eager chain and on two threads.
//!
//! Reads `mushroom.csv` and `adult.csv` from the folder in `VKF_DATA`, and prints a row for each.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use rayon::prelude::*;
use vkf_pg::fca::chain::{Chain, Coupling, Step, couple};
use vkf_pg::fca::{BitMatrix, BitSet, Context, bits};
use vkf_pg::runtime::random::{self, Generator};
use vkf_pg::runtime::{Control, simd};

/// Keeps both sides of both concepts up to date at every step.
struct EagerChain<'a> {
    context: &'a Context,
    /// The extent and intent of the bottom and of the top.
    start: [[BitSet; 2]; 2],
    concepts: [[BitSet; 2]; 2],
}

impl<'a> EagerChain<'a> {
    fn new(context: &'a Context) -> Self {
        let (objects, attributes) =
            (BitSet::full(context.objects()), BitSet::full(context.attributes()));
        let top = [objects.clone(), context.intent(&objects)];
        let start = [[context.extent(&attributes), attributes], top];
        Self { context, concepts: start.clone(), start }
    }

    fn draw(&mut self, rng: &mut Generator, control: &Control) {
        let (objects, attributes) = (self.context.objects(), self.context.attributes());
        let uniform_step = || {
            let element = random::below(rng, objects + attributes);
            element.checked_sub(objects).map_or(Step::Object(element), Step::Attribute)
        };
        let steps = simd::dispatch(
            #[inline(always)]
            || couple(self, uniform_step, control),
        );
        black_box(steps.ok());
    }
}

impl Coupling for EagerChain<'_> {
    #[inline(always)]
    fn restart(&mut self) {
        let pairs = self.concepts.as_flattened_mut().iter_mut().zip(self.start.as_flattened());
        pairs.for_each(|(set, start)| set.copy_from_slice(start));
    }

    #[inline(always)]
    fn apply(&mut self, step: Step) {
        let context = self.context;
        for [extent, intent] in &mut self.concepts {
            match step {
                Step::Object(g) if !extent.has(g) => {
                    bits::intersect(intent, context.row(g));
                    bits::fill(extent, context.objects());
                    for m in intent.ones() {
                        bits::intersect(extent, context.column(m));
                    }
                }
                Step::Attribute(m) if !intent.has(m) => {
                    bits::intersect(extent, context.column(m));
                    for m in 0..context.attributes() {
                        if bits::is_subset(extent, context.column(m)) {
                            intent.insert(m);
                        }
                    }
                }
                _ => {}
            }
        }
    }

    #[inline(always)]
    fn has_met(&self) -> bool {
        self.concepts[0][1] == self.concepts[1][1]
    }
}

/// A column's attribute for each row: its value, or its decile if it has many numbers.
fn categories(values: &[&str]) -> Vec<String> {
    let numbers: Result<Vec<i64>, _> = values.iter().map(|value| value.parse()).collect();
    match numbers {
        Ok(numbers) if BTreeSet::from_iter(&numbers).len() > 10 => {
            let mut sorted = numbers.clone();
            sorted.sort_unstable();
            let decile = |x: &i64| sorted.partition_point(|y| y < x) * 10 / sorted.len();
            numbers.iter().map(|number| decile(number).to_string()).collect()
        }
        _ => values.iter().map(|value| value.to_string()).collect(),
    }
}

/// The nominal context of the largest class of a CSV file without quoted fields.
fn largest_class(path: &Path) -> Result<Context, Box<dyn Error>> {
    let text = std::fs::read_to_string(path)?;
    let mut lines = text.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let header = lines.next().ok_or("the file is empty")?;
    let rows: Vec<_> = lines.collect();
    let mut columns = BTreeMap::<(&str, String), BitSet>::new();
    for (index, &name) in header.iter().enumerate().filter(|(_, name)| **name != "fold") {
        let values: Vec<_> = rows.iter().map(|row| row[index]).collect();
        for (row, value) in categories(&values).into_iter().enumerate() {
            columns.entry((name, value)).or_insert_with(|| BitSet::empty(rows.len())).insert(row);
        }
    }
    let (classes, features): (Vec<_>, Vec<_>) =
        columns.into_iter().partition(|((name, _), _)| *name == "class");
    let (_, class) = classes.iter().max_by_key(|(_, rows)| rows.count()).ok_or("no class")?;
    let mut matrix = BitMatrix::new(0, rows.len());
    features.iter().for_each(|(_, column)| matrix.push(column));
    let control = Control::unlimited();
    Context::from_columns(matrix, &control)
        .and_then(|context| context.restricted_to(class, &control))
        .map_err(|error| format!("{error:?}").into())
}

/// The best of a few runs, in each of which `batch` makes the given number of draws many times.
fn draws_per_second(
    threads: usize,
    draws: usize,
    batch: impl Fn(Generator, usize) + Sync,
) -> Result<f64, Box<dyn Error>> {
    const BATCHES: usize = 32;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
    let rates = (0..5).map(|run| {
        let start = Instant::now();
        let one = |index| batch(random::generator(run, index as u64), draws / BATCHES);
        pool.install(|| (0..BATCHES).into_par_iter().for_each(one));
        draws as f64 / start.elapsed().as_secs_f64()
    });
    Ok(rates.fold(0.0, f64::max))
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = std::env::var_os("VKF_DATA").ok_or("set VKF_DATA to the folder of data sets")?;
    let control = Control::unlimited();
    println!("data\teager\tlazy\tlazy on 2 threads\tlazy / eager\t2 threads / 1");
    for (name, draws) in [("mushroom", 64_000), ("adult", 9_600)] {
        let context = largest_class(&Path::new(&folder).join(name).with_extension("csv"))?;
        let eager = draws_per_second(1, draws, |mut rng, draws| {
            let mut chain = EagerChain::new(&context);
            (0..draws).for_each(|_| chain.draw(&mut rng, &control));
        })?;
        let lazy = |mut rng, draws| {
            let mut chain = Chain::new(&context);
            for _ in 0..draws {
                black_box(chain.draw(&mut rng, &control).ok());
            }
        };
        let one = draws_per_second(1, 8 * draws, lazy)?;
        let two = draws_per_second(2, 8 * draws, lazy)?;
        println!("{name}\t{eager:.0}\t{one:.0}\t{two:.0}\t{:.2}\t{:.2}", one / eager, two / one);
    }
    Ok(())
}
