//! Ranks the cuts and labels of a table by how much they help to tell its classes apart.
//!
//! It grows a decision tree until every leaf is pure, and adds up what each question gains there.
//! The questions of such a tree tell any two rows of different classes apart, if any questions do.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use crate::fca::{BitSet, bits};
use crate::runtime::{Control, Result};

/// The byte of NULL. A value that has no level of its own gets the byte below this.
pub const NULL: u8 = u8::MAX;

/// A new question must gain this many times as much as one that has been asked before.
const THRIFT: f64 = 3.0;

/// A variable as a byte for each row.
pub struct Levels {
    pub of_row: Vec<u8>,
    pub is_ordered: bool,
    /// For a variable of labels: the levels that a question may name.
    pub nameable: BitSet,
}

/// Whether a variable is below a level if it is ordered, or else at that level. The level may also
/// be [`NULL`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Question {
    pub variable: usize,
    pub level: u8,
}

#[derive(Clone, Copy)]
struct Division {
    question: Question,
    /// For a threshold: whether NULL goes with the levels below it.
    has_null: bool,
    gain: f64,
    /// The gain, which counts for more if the question has been asked before.
    merit: f64,
}

struct Tree<'a> {
    variables: &'a [Levels],
    labels: &'a [u32],
    /// By variable: the levels that questions have named.
    asked: Vec<BitSet>,
    /// A node's rows by level and class. `filled` has the places where the count is not zero.
    counts: Vec<u32>,
    filled: BitSet,
}

/// Some of a node's rows by class, with the sums that the Gini impurity of both sides needs.
#[derive(Clone)]
struct Side<'a> {
    all: &'a [u32],
    own: Vec<u32>,
    rows: [f64; 2],
    squares: [f64; 2],
}

impl<'a> Side<'a> {
    fn empty(all: &'a [u32]) -> Self {
        let sum = |power| all.iter().map(|&it| f64::from(it).powi(power)).sum();
        Self { all, own: vec![0; all.len()], rows: [0.0, sum(1)], squares: [0.0, sum(2)] }
    }

    /// Moves rows to this side or, with the sign -1, back.
    fn shift(&mut self, entries: &[Entry], sign: i32) {
        for &Entry { class, rows, .. } in entries {
            let (own, moved) = (f64::from(self.own[class]), f64::from(sign * rows as i32));
            self.squares[0] += moved * (2.0 * own + moved);
            self.squares[1] -= moved * (2.0 * (f64::from(self.all[class]) - own) - moved);
            self.rows = [self.rows[0] + moved, self.rows[1] - moved];
            self.own[class] = self.own[class].wrapping_add_signed(sign * rows as i32);
        }
    }

    /// `None` if a side is empty.
    fn purity(&self) -> Option<f64> {
        let [rows, squares] = [self.rows, self.squares];
        (rows[0] > 0.0 && rows[1] > 0.0).then(|| squares[0] / rows[0] + squares[1] / rows[1])
    }
}

#[derive(Clone, Copy)]
struct Entry {
    level: u8,
    class: usize,
    rows: u32,
}

/// The questions of the tree on these rows, the most helpful first.
pub fn ranked_questions(
    variables: &[Levels],
    (labels, classes): (&[u32], usize),
    rows: Vec<u32>,
    control: &Control,
) -> Result<Vec<Question>> {
    let places = 256 * classes.next_power_of_two();
    let mut memory = control.reserve_for::<u32>(places + 2 * rows.len())?;
    let mut asked = memory.list(variables.len())?;
    asked.resize(variables.len(), BitSet::empty(256));
    let (counts, filled) = (vec![0; places], BitSet::empty(places));
    let mut tree = Tree { variables, labels, asked, counts, filled };
    let mut gains = BTreeMap::<Question, f64>::new();
    // Large nodes come first, so that small ones can use their questions again.
    let mut pending = BinaryHeap::from([(rows.len(), rows)]);
    while let Some((_, rows)) = pending.pop() {
        let Some(Division { question, has_null, gain, .. }) = tree.best(&rows, classes, control)?
        else {
            continue;
        };
        *gains.entry(question).or_default() += gain;
        tree.asked[question.variable].insert(question.level.into());
        let Levels { of_row, is_ordered, .. } = &variables[question.variable];
        let holds = |row: &u32| match (of_row[*row as usize], question.level) {
            (own, level) if level == NULL || !is_ordered => own == level,
            (own, level) => own < level || has_null && own == NULL,
        };
        let sides: (Vec<u32>, Vec<u32>) = rows.into_iter().partition(holds);
        pending.extend([sides.0, sides.1].map(|rows| (rows.len(), rows)));
    }
    let mut ranked = Vec::from_iter(gains);
    ranked.sort_by_key(|&(_, gain)| Reverse(gain.max(0.0).to_bits()));
    Ok(ranked.into_iter().map(|(question, _)| question).collect())
}

impl Tree<'_> {
    /// `None` if the rows have one class, or no question tells any of them apart.
    fn best(
        &mut self,
        rows: &[u32],
        classes: usize,
        control: &Control,
    ) -> Result<Option<Division>> {
        // The node's classes are numbered from 0, so that few cost little.
        let (mut numbers, mut all) = (vec![usize::MAX; classes], Vec::new());
        let number = |&row: &u32| {
            let number = &mut numbers[self.labels[row as usize] as usize];
            if *number == usize::MAX {
                *number = all.len();
                all.push(0);
            }
            all[*number] += 1;
            *number
        };
        let own_classes = Vec::from_iter(rows.iter().map(number));
        if all.len() < 2 {
            return Ok(None);
        }
        let (mut side, mut entries, mut best) = (Side::empty(&all), Vec::new(), None::<Division>);
        let before = side.squares[1] / side.rows[1];

        for (variable, levels) in self.variables.iter().enumerate() {
            control.check()?;
            self.tally(levels, rows, (&own_classes, all.len()), &mut entries);
            let asked = &self.asked[variable];
            let mut offer = |side: &Side, level: u8, has_null: bool| {
                let Some(gain) = side.purity().map(|purity| purity - before) else { return };
                let merit = if asked.has(level.into()) { THRIFT * gain } else { gain };
                if best.is_none_or(|best| merit > best.merit) {
                    best = Some(Division {
                        question: Question { variable, level },
                        has_null,
                        gain,
                        merit,
                    });
                }
            };
            let (values, nulls) = entries.split_at(entries.partition_point(|it| it.level < NULL));
            for has_null in [false, true]
                .into_iter()
                .take(if nulls.is_empty() || !levels.is_ordered { 1 } else { 2 })
            {
                side.shift(if has_null { nulls } else { &[] }, 1);
                let mut runs = values.chunk_by(|a, b| a.level == b.level).peekable();
                while let Some(run) = runs.next() {
                    side.shift(run, 1);
                    let level = run[0].level;
                    if !levels.is_ordered {
                        if levels.nameable.has(level.into()) {
                            offer(&side, level, false);
                        }
                        side.shift(run, -1);
                    } else if let Some(next) = runs.peek().map(|it| it[0].level) {
                        // Any threshold in the gap divides these rows alike.
                        let known = (level + 1..=next).find(|&it| asked.has(it.into()));
                        offer(&side, known.unwrap_or((level + 1).midpoint(next)), has_null);
                    }
                }
                side.shift(if levels.is_ordered { values } else { &[] }, -1);
                side.shift(if has_null { nulls } else { &[] }, -1);
            }
            side.shift(nulls, 1);
            offer(&side, NULL, false);
            side.shift(nulls, -1);
        }
        Ok(best)
    }

    /// Sets `entries` to the rows of each level and class, in that order.
    fn tally(
        &mut self,
        levels: &Levels,
        rows: &[u32],
        (classes, count): (&[usize], usize),
        entries: &mut Vec<Entry>,
    ) {
        let shift = count.next_power_of_two().trailing_zeros();
        for (&row, &class) in rows.iter().zip(classes) {
            let place = usize::from(levels.of_row[row as usize]) << shift | class;
            self.counts[place] += 1;
            bits::insert(&mut self.filled, place);
        }
        let words = &mut self.filled[..4 << shift];
        entries.clear();
        entries.extend(bits::ones(words).map(|place| Entry {
            level: (place >> shift) as u8,
            class: place & ((1 << shift) - 1),
            rows: std::mem::take(&mut self.counts[place]),
        }));
        words.fill(0);
    }
}

impl Levels {
    /// Whether the variable's levels tell something about the classes by themselves, far beyond
    /// chance.
    pub fn is_telling(&self, labels: &[u32]) -> bool {
        let mut pairs = Vec::from_iter(self.of_row.iter().copied().zip(labels.iter().copied()));
        let purity = |pairs: &[(u8, u32)]| {
            let squares = pairs.chunk_by(|a, b| a.1 == b.1).map(|it| (it.len() as f64).powi(2));
            squares.sum::<f64>() / pairs.len() as f64
        };
        pairs.sort_unstable_by_key(|it| it.1);
        let before = purity(&pairs);
        pairs.sort_unstable();
        let levels = pairs.chunk_by(|a, b| a.0 == b.0);
        let (after, freedom) =
            (levels.clone().map(purity).sum::<f64>(), levels.count() as f64 - 1.0);
        // By chance, this ratio is about a chi-squared value with `freedom` degrees of freedom.
        (after - before) / (1.0 - before / pairs.len() as f64) > 2.0 * freedom + 15.0
    }
}
