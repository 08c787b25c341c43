//! The rows on which derived columns are tried, with a copy of just their events.

use super::additive::{Binned, Output, PERIODS};
use super::series::{LastSeen, Series};
use super::{Calculator, Derived, Events, Histories, Path};
use crate::fca::BitSet;
use crate::runtime::{Control, Reservation, Result, parallel, sorting};
use crate::table::{Cells, Column, NULL_CODE, Scalar, Table};

const MOST_ROWS: usize = 24_000;
/// Rows are dropped, down to this many, while they have more than `MOST_EVENTS` events.
const LEAST_ROWS: usize = 4000;
const MOST_EVENTS: usize = 1_500_000;
/// About how many candidates there are for each path and for each of its inputs. Each takes a byte for a row.
const CANDIDATES: [usize; 2] = [500, 40];
/// The number of the commonest classes that each get a search of their own.
const MOST_CLASSES: usize = 6;
/// The fewest clusters of rows. An entity's rows are correlated and form one cluster, but with
/// fewer entities than this, each is cut into stretches of time.
const LEAST_CLUSTERS: usize = 100;

pub struct SearchRows {
    pub as_of: Vec<i64>,
    /// The row at which each cluster of correlated rows ends.
    pub cluster_ends: Vec<u32>,
    /// The period of each row's `as_of`.
    pub periods: Vec<u8>,
    pub outputs: Vec<Output>,
    pub weights: Vec<f32>,
    /// The source's own columns, and `as_of`. A derived column that only tells the time then gains nothing.
    pub own: Vec<Binned>,
    /// By path: the events, and each row's entity among them.
    pub paths: Vec<(Events, Vec<u32>)>,
    _memory: Reservation,
}

/// A row of the table with its example.
type Picked = (usize, usize);

impl SearchRows {
    /// Picks from some `rows` of an arranged table, whose first `own` columns are not derived.
    pub fn new(
        histories: &Histories,
        table: &Table,
        own: usize,
        rows: &BitSet,
        control: &Control,
    ) -> Result<Self> {
        let (examples, mut memory) = (&histories.examples, control.reserve(24 * table.rows)?);
        let rows = rows.ones().filter(|&row| !table.is_copy(row));
        let mut all = Vec::from_iter(rows.map(|row| (row, examples.of_row(table, row))));
        sorting::sort_by_key(
            &mut all,
            |&(row, it)| (examples.priorities[it], examples.as_of[it], row),
            control,
        )?;
        let paths = histories.derivation.paths.iter();
        let row_bytes: usize =
            paths.map(|it| CANDIDATES[0] + CANDIDATES[1] * it.inputs.len()).sum();
        let mut most = MOST_ROWS.min(control.available() / 4 / row_bytes).max(2);
        let (picked, entities) = loop {
            let picked = pick(table, &all, most, |it| examples.priorities[it]);
            let entities = Vec::from_iter(
                histories.derivation.paths.iter().map(|it| entities_of(histories, it, &picked)),
            );
            let (mut count, mut bytes) = (0, 0);
            for (events, entities) in histories.events.iter().zip(&entities) {
                let own: usize = entities.iter().map(|&it| events.of(it..it + 1).len()).sum();
                (count, bytes) = (count + own, bytes + events.bytes() / events.len().max(1) * own);
            }
            let is_tight = 2 * bytes > control.available() && most > 100;
            if !(is_tight || count > MOST_EVENTS && most > LEAST_ROWS) {
                memory.grow(bytes + picked.len() * (64 + own))?;
                break (picked, entities);
            }
            most = most.min(picked.len()) * 2 / 3;
        };

        let copy = |((path, events), entities): ((&Path, &Events), Vec<usize>)| {
            let root = examples.root(path.source_key());
            let place =
                |it: &Picked| root.entity(it.1).and_then(|it| entities.binary_search(&it).ok());
            let places =
                picked.iter().map(|it| place(it).map_or(NULL_CODE, |it| it as u32)).collect();
            control
                .check()
                .map(|()| (events.select(entities.iter().map(|&it| events.of(it..it + 1))), places))
        };
        let paths = parallel::map(
            histories.derivation.paths.iter().zip(&histories.events).zip(entities),
            copy,
        )?;
        let rows = || picked.iter().map(|it| it.0);
        let as_of = Vec::from_iter(picked.iter().map(|it| examples.as_of[it.1]));
        let time = Binned::of_numbers(&Vec::from_iter(
            as_of.iter().map(|&it| it.saturating_sub(as_of[0]) as f32),
        ));
        Ok(Self {
            periods: periods(&as_of),
            as_of,
            cluster_ends: cluster_ends(&picked, |a, b| {
                examples.priorities[a.1] == examples.priorities[b.1]
            }),
            outputs: table.target.as_ref().map(|it| outputs(it, rows())).unwrap_or_default(),
            weights: weights(table, rows()),
            own: table.columns[..own]
                .iter()
                .filter_map(|it| binned(it, rows()))
                .chain(time)
                .collect(),
            paths,
            _memory: memory,
        })
    }

    pub fn len(&self) -> usize {
        self.as_of.len()
    }

    /// The bins of some columns of one path. A column with a single value gets `None`.
    pub fn bin(
        &self,
        path: &Path,
        columns: &[Derived],
        control: &Control,
    ) -> Result<Vec<Option<Binned>>> {
        let Some((events, entities)) = columns.first().map(|it| &self.paths[it.path]) else {
            return Ok(Vec::new());
        };
        let calculator = Calculator::new(path, columns.iter());
        let before = |(&entity, &as_of): (&u32, &i64)| match entity {
            NULL_CODE => 0..0,
            _ => events.before(entity as usize, path.cutoff(as_of)),
        };
        let before = Vec::from_iter(entities.iter().zip(&self.as_of).map(before));
        let starts = parallel::map(calculator.windows.iter(), |&window| {
            let rows = before.iter().zip(&self.as_of);
            let starts = rows.map(|(it, &as_of)| {
                events.window_start(it.clone(), path.cutoff(as_of), window) as u32
            });
            control.check().map(|()| Vec::from_iter(starts))
        })?;
        let scratch = Series::BYTES_PER_EVENT * events.len() + 12 * self.len();
        let binned =
            parallel::map_with_scratch(calculator.recipes.len(), scratch, control, |recipe| {
                let (mut series, mut values) = (Series::default(), Vec::new());
                series.fill(
                    &calculator.recipes[recipe],
                    events,
                    0..events.entities(),
                    &mut LastSeen::default(),
                );
                let formulas =
                    calculator.formulas.iter().enumerate().filter(|it| it.1.recipe == recipe);
                let mut binned = Vec::new();
                for (place, formula) in formulas {
                    control.check()?;
                    values.clear();
                    for ((&start, before), &as_of) in
                        starts[formula.window].iter().zip(&before).zip(&self.as_of)
                    {
                        values.push(calculator.value(
                            formula,
                            &series,
                            events,
                            start as usize..before.end,
                            as_of,
                        ) as f32);
                    }
                    let column = &columns[place];
                    let labels = column.input.and_then(|it| events.labels(it));
                    binned.push((
                        place,
                        match labels.filter(|_| !matches!(column.scalar(path), Scalar::Ordered(_)))
                        {
                            Some(labels) => Binned::of_labels(
                                labels,
                                values
                                    .iter()
                                    .map(|&it| if it.is_nan() { NULL_CODE } else { it as u32 }),
                            ),
                            None => Binned::of_numbers(&values),
                        },
                    ));
                }
                Result::Ok(binned)
            })?;
        let mut binned = Vec::from_iter(binned.into_iter().flatten());
        binned.sort_by_key(|it| it.0);
        Ok(binned.into_iter().map(|it| it.1).collect())
    }
}

/// About `most` rows: those of the first entities, and for a rare class those of more. An entity with very many
/// rows gives only some.
fn pick(table: &Table, all: &[Picked], most: usize, entity: impl Fn(usize) -> u64) -> Vec<Picked> {
    if all.len() <= most {
        return all.to_vec();
    }
    let (codes, mut left) = match table.target.as_ref().map(|it| &it.cells) {
        Some(Cells::Labels { dictionary, codes }) => (&codes[..], vec![0; dictionary.len()]),
        _ => (&[][..], vec![0]),
    };
    let class = |row: usize| codes.get(row).map_or(0, |&it| it as usize);
    all.iter().for_each(|it| left[class(it.0)] += 1);
    let (classes, most_of_one) = (left.len(), most.div_ceil(LEAST_CLUSTERS));
    left.iter_mut().for_each(|rows| *rows = (*rows * most / all.len()).max(most / 4 / classes));
    let runs = all.chunk_by(|a, b| entity(a.1) == entity(b.1));
    let most_of_one = most_of_one.max(most / runs.clone().count());
    let thinned = runs.flat_map(|run| run.iter().step_by(run.len().div_ceil(most_of_one)));
    let has_room = |it: &&Picked| {
        let left = &mut left[class(it.0)];
        std::mem::replace(left, left.saturating_sub(1)) > 0
    };
    thinned.filter(has_room).copied().collect()
}

fn entities_of(histories: &Histories, path: &Path, rows: &[Picked]) -> Vec<usize> {
    let root = histories.examples.root(path.source_key());
    let mut entities = Vec::from_iter(rows.iter().filter_map(|it| root.entity(it.1)));
    entities.sort_unstable();
    entities.dedup();
    entities
}

/// Where each run of rows that belong together ends. Runs that are too long are cut.
pub fn cluster_ends<T>(rows: &[T], is_together: impl FnMut(&T, &T) -> bool) -> Vec<u32> {
    let runs =
        rows.chunk_by(is_together).flat_map(|it| it.chunks(rows.len().div_ceil(LEAST_CLUSTERS)));
    let ends = runs.scan(0, |end, run| {
        *end += run.len() as u32;
        Some(*end)
    });
    ends.collect()
}

/// Each row's period. Periods are of about equal size, and rows of one moment share a period.
fn periods(as_of: &[i64]) -> Vec<u8> {
    let mut sorted = as_of.to_vec();
    sorted.sort_unstable();
    let period = |moment: &i64| {
        let middle = sorted
            .partition_point(|it| it < moment)
            .midpoint(sorted.partition_point(|it| it <= moment));
        (middle * PERIODS / sorted.len()) as u8
    };
    as_of.iter().map(period).collect()
}

fn outputs(target: &Column, rows: impl Iterator<Item = usize> + Clone) -> Vec<Output> {
    let Cells::Labels { dictionary, codes } = &target.cells else {
        let values = rows.map(|row| target.cells.key(row).map_or(0.0, crate::table::key_float));
        return vec![Output::of_quantity(values.collect())];
    };
    let (counts, mut classes) =
        (target.cells.code_counts(), Vec::from_iter(0..dictionary.len() as u32));
    classes.sort_by_key(|&it| (std::cmp::Reverse(counts[it as usize]), dictionary.get(it)));
    classes.truncate(if classes.len() == 2 { 1 } else { MOST_CLASSES });
    classes
        .into_iter()
        .map(|class| Output::of_class(rows.clone().map(|row| codes[row] == class)))
        .collect()
}

/// The weights of `rows`, scaled to a mean of 1.
fn weights(table: &Table, rows: impl Iterator<Item = usize>) -> Vec<f32> {
    let weight = |row| {
        table.weights.as_ref().and_then(|it| it.cells.key(row)).map_or(1.0, crate::table::key_float)
    };
    let weights = Vec::from_iter(rows.map(weight));
    let mean = weights.iter().sum::<f64>() / weights.len() as f64;
    weights.into_iter().map(|it| (it / mean) as f32).collect()
}

fn binned(
    Column { spec, cells }: &Column,
    rows: impl Iterator<Item = usize> + Clone,
) -> Option<Binned> {
    match cells {
        Cells::Labels { dictionary, codes } => {
            Binned::of_labels(dictionary, rows.map(|row| codes[row]))
        }
        Cells::Keys { .. } => {
            let number = |row| cells.key(row).map_or(f32::NAN, |it| spec.keys().number(it) as f32);
            Binned::of_numbers(&Vec::from_iter(rows.map(number)))
        }
        _ => None,
    }
}
