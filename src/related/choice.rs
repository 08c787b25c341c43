//! Chooses few derived columns, one after another, by what each adds to those before it.
//!
//! A column has a price: it must gain clearly more than any that is already in use, and more than
//! luck would give the best of all the candidates, counted over entities and not over rows. And it
//! must gain in several periods.

use std::time::Instant;

use super::additive::{Additive, Binned, Steps};
use super::candidates::Candidates;
use super::search_rows::SearchRows;
use super::{Condition, Derived, Histories, Measure, labels};
use crate::runtime::{Control, Reservation, Result, parallel};
use crate::task::Options;

pub const MAX_DERIVED: usize = 30;

/// A new column must gain this many times what the best column in use does.
const PREFERENCE: f32 = 1.5;
/// A step must gain this share of the loss. With many rows, many effects are real but too small to
/// be worth reading.
const LEAST_GAIN: f32 = 0.0005;
/// The factor by which a count is preferred. It reads better than another measure that says nearly
/// the same, such as a mean that is NULL.
const PLAINNESS: f32 = 1.1;
/// The first column needs this many times the evidence of a later one, so that mere noise gives none.
const FIRST_COLUMN: f32 = 2.5;
/// A search for conditions finds some gain by luck. A column's evidence must make up for this share
/// of that gain.
const LUCK_OF_CONDITIONS: f32 = 0.7;
/// A column that helps in only a few periods will not help in the next. See [`Additive::steadiness`].
const LEAST_STEADINESS: f32 = 0.35;
/// The evidence that a further step of a column in use needs.
const STEP_EVIDENCE: f32 = 5.0;
/// Labels are first searched against a model with this many more columns, which explains the effect
/// of mere activity.
const SCOUTED_COLUMNS: usize = 3;
const OWN_STEPS: usize = 8;
const MOST_STEPS: usize = 120;

struct Search<'a> {
    histories: &'a Histories,
    rows: &'a SearchRows,
    /// Each candidate, with the gain that the search for its conditions can find by luck.
    candidates: Vec<(Derived, Binned, f32)>,
    /// By path: the lists of conditions that already have candidates.
    conditions: Vec<Vec<Vec<Condition>>>,
    deadline: Option<Instant>,
    memory: Reservation,
    control: &'a Control,
}

/// A model of one output. Its columns are numbered with the source's own first.
#[derive(Clone)]
struct Fit<'a> {
    model: Additive<'a>,
    chosen: Vec<usize>,
    /// What each column gained when it was last tried. Gains mostly fall, so few need to be tried again.
    gains: Vec<f32>,
}

pub fn choose(
    histories: &Histories,
    rows: &SearchRows,
    options: &Options,
    deadline: Option<Instant>,
    control: &Control,
) -> Result<Vec<Derived>> {
    let paths = histories.derivation.paths.len();
    let (conditions, memory) = (vec![Vec::new(); paths], control.reserve(0)?);
    let mut search =
        Search { histories, rows, candidates: Vec::new(), conditions, deadline, memory, control };
    let mut first = None;
    for place in 0..paths {
        let columns = search.of_path(place).plain();
        first = first.or(columns.first().cloned());
        search.add(columns.into_iter().map(|it| (it, 0.0)).collect())?;
    }
    let most = options.max_rules.map_or(MAX_DERIVED, |rules| MAX_DERIVED.min(rules as usize));
    let mut chosen = Vec::new();
    for (done, output) in rows.outputs.iter().enumerate() {
        let most = chosen.len() + (most - chosen.len()).div_ceil(rows.outputs.len() - done);
        // What the source's own columns and the time explain needs no derived column.
        let gains = vec![f32::MAX; rows.own.len()];
        let mut fit = Fit { model: Additive::new(output, &rows.weights), chosen, gains };
        search.boost(&mut fit, 0, OWN_STEPS)?;
        search.try_all(&mut fit)?;
        let mut scout = fit.clone();
        search.boost(&mut scout, fit.chosen.len() + SCOUTED_COLUMNS, 4 * SCOUTED_COLUMNS)?;
        for searched in [Some(scout), None] {
            search.add_labels(searched.as_ref().unwrap_or(&fit))?;
            search.try_all(&mut fit)?;
            search.boost(&mut fit, most, MOST_STEPS)?;
            fit.gains.clear();
        }
        chosen = fit.chosen;
    }
    let columns =
        Vec::from_iter(chosen.iter().map(|&it| search.candidates[it - rows.own.len()].0.clone()));
    // If no column is worth choosing, a useless one lets the training end like any other that finds
    // no rule.
    Ok(if columns.is_empty() { first.into_iter().collect() } else { columns })
}

impl<'a> Search<'a> {
    fn of_path(&self, place: usize) -> Candidates<'a> {
        Candidates {
            place,
            path: &self.histories.derivation.paths[place],
            events: &self.rows.paths[place].0,
            spans: &self.histories.spans[place],
        }
    }

    fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Bins some columns and adds them as candidates. All must be of one path.
    fn add(&mut self, columns: Vec<(Derived, f32)>) -> Result<()> {
        let (columns, lucks): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        let Some(path) = columns.first().map(|it| &self.histories.derivation.paths[it.path]) else {
            return Ok(());
        };
        self.memory.grow(columns.len() * (self.rows.len() + 256))?;
        let binned = self.rows.bin(path, &columns, self.control)?;
        let all = columns.into_iter().zip(binned).zip(lucks);
        self.candidates
            .extend(all.filter_map(|((column, binned), luck)| Some((column, binned?, luck))));
        Ok(())
    }

    fn add_labels(&mut self, fit: &Fit) -> Result<()> {
        for place in 0..self.conditions.len() {
            if self.is_late() {
                break;
            }
            let (candidates, mut columns) = (self.of_path(place), Vec::new());
            for found in labels::search(
                &candidates,
                self.rows,
                &fit.model.gradients,
                &self.conditions[place],
                self.control,
            )? {
                columns.extend(
                    candidates.under(&found.conditions).into_iter().map(|it| (it, found.luck)),
                );
                self.conditions[place].push(found.conditions);
            }
            self.add(columns)?;
        }
        Ok(())
    }

    fn column(&self, number: usize) -> &Binned {
        self.rows
            .own
            .get(number)
            .unwrap_or_else(|| &self.candidates[number - self.rows.own.len()].1)
    }

    fn try_some(&self, fit: &Fit, columns: impl Iterator<Item = usize>) -> Result<Vec<Steps>> {
        parallel::map(columns, |it| self.control.check().map(|()| fit.model.steps(self.column(it))))
    }

    /// Tries the columns that have no gain yet.
    fn try_all(&self, fit: &mut Fit) -> Result<()> {
        let untried = fit.gains.len()..self.rows.own.len() + self.candidates.len();
        let steps = self.try_some(fit, untried)?;
        fit.gains.extend(steps.iter().map(|it| it.gain));
        Ok(())
    }

    /// Takes up to `steps` steps, until no column is worth one. At most `most` derived columns are
    /// chosen.
    fn boost(&self, fit: &mut Fit, most: usize, steps: usize) -> Result<()> {
        for _ in 0..steps {
            let Some((number, steps)) = self.next_step(fit, most)? else { break };
            fit.model.add(self.column(number), &steps);
            if number >= self.rows.own.len() && !fit.chosen.contains(&number) {
                fit.chosen.push(number);
            }
            if self.is_late() {
                break;
            }
        }
        Ok(())
    }

    fn next_step(&self, fit: &mut Fit, most: usize) -> Result<Option<(usize, Steps)>> {
        const AT_ONCE: usize = 16;
        let (own, count) = (self.rows.own.len(), fit.gains.len());
        let is_in_use = Vec::from_iter((0..count).map(|it| it < own || fit.chosen.contains(&it)));
        let (least, luck) =
            (LEAST_GAIN * self.rows.len() as f32, libm::logf(count as f32).max(STEP_EVIDENCE));
        let luck = if fit.chosen.is_empty() { FIRST_COLUMN * luck } else { luck };
        let needed = |it: usize| match is_in_use[it] {
            true => STEP_EVIDENCE,
            false if fit.chosen.len() >= most => f32::INFINITY,
            false => luck + self.candidates[it - own].2 * LUCK_OF_CONDITIONS,
        };
        let worth = |it: usize, gain: f32| match is_in_use[it] {
            true => gain * PREFERENCE,
            false if self.candidates[it - own].0.measure == Measure::Count => gain * PLAINNESS,
            false => gain,
        };
        let mut queue = Vec::from_iter(
            (0..count).filter(|&it| fit.gains[it] > needed(it).max(least / worth(it, 1.0))),
        );
        queue.sort_by(|&a, &b| worth(b, fit.gains[b]).total_cmp(&worth(a, fit.gains[a])));
        let (mut queue, mut tried) = (&queue[..], Vec::<(usize, Steps)>::new());
        loop {
            let rival = queue.first().map_or(0.0, |&it| worth(it, fit.gains[it]));
            match tried.pop_if(|it| worth(it.0, it.1.gain) > rival) {
                Some((number, steps)) => {
                    let (column, SearchRows { cluster_ends, periods, .. }) =
                        (self.column(number), self.rows);
                    if fit.model.evidence(column, &steps, cluster_ends) > needed(number)
                        && (is_in_use[number]
                            || fit.model.steadiness(column, &steps, periods) >= LEAST_STEADINESS)
                    {
                        return Ok(Some((number, steps)));
                    }
                    fit.gains[number] = 0.0;
                }
                None if queue.is_empty() => return Ok(None),
                None => {
                    let some = queue.split_off(..AT_ONCE.min(queue.len())).unwrap_or_default();
                    for (&number, steps) in
                        some.iter().zip(self.try_some(fit, some.iter().copied())?)
                    {
                        fit.gains[number] = steps.gain;
                        let is_enough =
                            steps.gain > needed(number) && worth(number, steps.gain) > least;
                        tried.extend(is_enough.then_some((number, steps)));
                    }
                    tried.sort_by(|a, b| {
                        worth(a.0, a.1.gain).total_cmp(&worth(b.0, b.1.gain)).then(b.0.cmp(&a.0))
                    });
                }
            }
        }
    }
}
