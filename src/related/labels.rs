//! Finds the labels whose events tell most about what a model leaves unexplained.
//!
//! The covariance of a label's count with the rows' gradients is a sum over its events, each of which carries
//! the gradients of the rows whose window holds it. So one pass over the events tests all labels of a column.

use std::ops::Range;

use super::candidates::Candidates;
use super::search_rows::{SearchRows, cluster_ends};
use super::{Condition, Events, Input};
use crate::runtime::{Control, Result, parallel};
use crate::table::NULL_CODE;

/// A count and a share for each of four windows.
type Lanes = [f32; 8];

/// The conditions of one path that are kept, and those that are tried with a second label.
const MOST_FOUND: usize = 4;
const MOST_REFINED: usize = 3;
/// As the square of a number of standard errors, beyond the luck of being the best.
const LEAST_EVIDENCE: f32 = 5.0;

#[derive(Clone)]
pub struct Found {
    pub conditions: Vec<Condition>,
    /// The evidence that the best of as many random labels would have.
    pub luck: f32,
    /// The square of a number of standard errors, and that less the luck.
    strength: f32,
    evidence: f32,
}

/// What the events of one label carry.
#[derive(Clone, Default)]
struct Tally {
    events: u32,
    /// In the current cluster, if it has had any.
    is_open: bool,
    open: Lanes,
    /// Over the clusters: the sums, their squares, and their products with the sums of all labels.
    sum: Lanes,
    squares: Lanes,
    products: Lanes,
}

impl Tally {
    #[inline(always)]
    fn add(&mut self, lanes: Lanes) {
        (self.events, self.is_open, self.open) = (self.events + 1, true, plus(self.open, lanes));
    }

    fn close(&mut self, of_any: Lanes) {
        let times = |other: Lanes| std::array::from_fn(|lane| self.open[lane] * other[lane]);
        self.sum = plus(self.sum, self.open);
        self.squares = plus(self.squares, times(self.open));
        self.products = plus(self.products, times(of_any));
        (self.is_open, self.open) = (false, [0.0; 8]);
    }

    /// In its best lane, as the square of a number of standard errors. Only what goes beyond the label's usual
    /// share of the events counts, so a label gains nothing by being common.
    fn strength(&self, of_any: &Self) -> f32 {
        let share = self.events as f32 / of_any.events as f32;
        let of_lane = |lane: usize| {
            let variance = self.squares[lane] - 2.0 * share * self.products[lane]
                + share * share * of_any.squares[lane];
            // The difference is known only to the precision of its parts.
            (self.sum[lane] - share * of_any.sum[lane]).powi(2)
                / variance.max(1e-4 * self.squares[lane] + 1e-12)
        };
        (0..self.sum.len()).map(of_lane).fold(0.0, f32::max)
    }
}

struct Search<'a> {
    events: &'a Events,
    /// For each cluster of rows: the events that it sees. Then, in that order, what each event carries.
    clusters: Vec<Range<usize>>,
    carried: Vec<Lanes>,
}

/// The conditions that are not among those `known`, the best first.
pub fn search(
    candidates: &Candidates,
    rows: &SearchRows,
    gradients: &[[f32; 2]],
    known: &[Vec<Condition>],
    control: &Control,
) -> Result<Vec<Found>> {
    let (path, events) = (candidates.path, &rows.paths[candidates.place].0);
    // The key of the row that gives an event its time names one moment, which never comes again.
    let gives_time = |input: &Input| {
        let mut steps = path.times.iter().map(|it| &path.steps[it.step]);
        steps.any(|it| {
            it.is_lookup && it.from == input.step && it.from_columns.contains(&input.column)
        })
    };
    let has_choice = |&it: &usize| {
        events.labels(it).is_some_and(|it| it.len() > 1) && !gives_time(&path.inputs[it])
    };
    let inputs = Vec::from_iter((0..path.inputs.len()).filter(has_choice));
    if path.is_lookup() || inputs.is_empty() {
        return Ok(Vec::new());
    }
    let labels =
        inputs.iter().filter_map(|&it| events.labels(it)).map(|it| it.len()).sum::<usize>();
    let mut memory = control.reserve((size_of::<Tally>() + 32) * labels + 16 * rows.len())?;
    let search = Search::new(candidates, rows, gradients, |count| memory.grow_by::<Lanes>(count))?;
    let best = |within: Option<&Found>| {
        let others =
            inputs.iter().filter(|&&input| within.is_none_or(|it| it.conditions[0].input != input));
        let found = parallel::map(others, |&input| {
            control.check().map(|()| search.best_labels(input, within))
        })?;
        Result::Ok(by_evidence(found.into_iter().flatten().collect()))
    };
    let mut found = best(None)?;
    for single in found.iter().take(MOST_REFINED).cloned().collect::<Vec<_>>() {
        let refined = best(Some(&single))?.into_iter().next();
        let is_real = |it: &Found| it.evidence > LEAST_EVIDENCE;
        let with_first =
            |it: Found| Found { evidence: it.evidence + single.evidence.max(0.0), ..it };
        found.extend(refined.filter(is_real).map(with_first));
    }
    found = by_evidence(found);
    let mut seen = known.to_vec();
    found.retain(|it| {
        let is_new = !seen.contains(&it.conditions);
        seen.push(it.conditions.clone());
        is_new && it.evidence > LEAST_EVIDENCE
    });
    found.truncate(MOST_FOUND);
    Ok(found)
}

/// A key and the name that it looks up select the same events. The name, which comes later, stays.
fn by_evidence(mut found: Vec<Found>) -> Vec<Found> {
    found.sort_by(|a, b| {
        b.strength.total_cmp(&a.strength).then_with(|| b.conditions.cmp(&a.conditions))
    });
    let inputs = |it: &Found| Vec::from_iter(it.conditions.iter().map(|it| it.input));
    found.dedup_by(|a, b| a.strength == b.strength && inputs(a) != inputs(b));
    found.sort_by(|a, b| b.evidence.total_cmp(&a.evidence));
    found
}

impl<'a> Search<'a> {
    fn new(
        candidates: &Candidates,
        rows: &'a SearchRows,
        gradients: &[[f32; 2]],
        mut claim: impl FnMut(usize) -> Result<()>,
    ) -> Result<Self> {
        let ((events, entities), windows) =
            (&rows.paths[candidates.place], candidates.few_windows());
        let mut order = Vec::from_iter((0..rows.len()).filter(|&row| entities[row] != NULL_CODE));
        order.sort_by_key(|&row| (entities[row], rows.as_of[row]));
        let (mut clusters, mut carried, mut first) = (Vec::new(), Vec::<Lanes>::new(), 0);
        for end in cluster_ends(&order, |&a, &b| entities[a] == entities[b]) {
            let own = &order[std::mem::replace(&mut first, end as usize)..end as usize];
            let cutoff = |row: usize| candidates.path.cutoff(rows.as_of[row]);
            let before = |row: usize| events.before(entities[row] as usize, cutoff(row));
            // Clusters of one entity would each go over its whole past, so each takes only the events since the last.
            let mut seen = before(own[own.len() - 1]);
            seen.start = seen.start.max(clusters.last().map_or(0, |it: &Range<usize>| it.end));
            let offset = carried.len();
            claim(seen.len())?;
            carried.resize(offset + seen.len() + 1, [0.0; 8]);
            for (&row, (lane, &window)) in
                own.iter().flat_map(|row| windows.iter().enumerate().map(move |it| (row, it)))
            {
                let before = before(row);
                let start = events.window_start(before.clone(), cutoff(row), window);
                let parts =
                    [gradients[row][0], gradients[row][0] / (before.end - start).max(1) as f32];
                for (lane, part) in
                    [2 * lane, 2 * lane + 1].into_iter().zip(parts).filter(|_| start < before.end)
                {
                    carried[offset + start.saturating_sub(seen.start)][lane] += part;
                    carried[offset + before.end.saturating_sub(seen.start)][lane] -= part;
                }
            }
            carried.pop();
            for event in offset + 1..carried.len() {
                carried[event] = plus(carried[event - 1], carried[event]);
            }
            clusters.push(seen);
        }
        Ok(Self { events, clusters, carried })
    }

    /// The best three labels of an input, among the events that meet a condition if one is given.
    fn best_labels(&self, input: usize, within: Option<&Found>) -> Vec<Found> {
        let (Some(labels), codes) = (self.events.labels(input), self.events.codes(input)) else {
            return Vec::new();
        };
        let filter = within.map(|it| &it.conditions[0]).and_then(|it| {
            Some((
                self.events.codes(it.input),
                self.events.labels(it.input)?.find(it.label.as_bytes())?,
            ))
        });
        let (mut tallies, mut touched) = (vec![Tally::default(); labels.len()], Vec::new());
        let (mut of_any, mut carried) = (Tally::default(), self.carried.iter());
        for events in &self.clusters {
            for (event, &lanes) in events.clone().zip(&mut carried) {
                if let Some(tally) = tallies.get_mut(codes[event] as usize)
                    && filter.is_none_or(|(codes, wanted)| codes[event] == wanted)
                {
                    touched.extend((!tally.is_open).then_some(codes[event]));
                    tally.add(lanes);
                    of_any.add(lanes);
                }
            }
            touched.drain(..).for_each(|code| tallies[code as usize].close(of_any.open));
            of_any.close(of_any.open);
        }
        let present = tallies.iter().zip(labels.iter()).filter(|it| it.0.events > 0);
        let mut ranked =
            Vec::from_iter(present.map(|(tally, label)| (tally.strength(&of_any), label)));
        ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
        let own_luck = 2.0 * libm::logf(ranked.len() as f32);
        let luck = own_luck + within.map_or(0.0, |it| it.luck);
        let found = |&(strength, label): &(f32, &[u8])| {
            let condition = Condition { input, label: String::from_utf8_lossy(label).into() };
            let mut conditions = Vec::from_iter(
                within.iter().flat_map(|it| it.conditions.clone()).chain([condition]),
            );
            conditions.sort();
            Found { conditions, luck, strength, evidence: strength - own_luck }
        };
        ranked.iter().take(3).map(found).collect()
    }
}

#[inline(always)]
fn plus(a: Lanes, b: Lanes) -> Lanes {
    std::array::from_fn(|lane| a[lane] + b[lane])
}
