//! Finds the labels whose events tell most about what a model leaves unexplained.
//!
//! The covariance of a label's count with the rows' gradients is a sum over its events, each of which carries
//! the gradients of the rows whose window holds it. So one pass over the events tests all labels of a column.

use std::ops::Range;

use super::candidates::{Candidates, SUMMED_UNDER_CONDITION};
use super::search_rows::{SearchRows, cluster_ends};
use super::tally::{Lanes, Tallies, Tally, plus};
use super::{Condition, Events, Input, InputKind};
use crate::runtime::{Control, Result, parallel, simd};
use crate::table::NULL_CODE;

/// The most conditions of one path that are kept. `MOST_REFINED` of the best are also tried with a
/// second label.
const MOST_FOUND: usize = 4;
const MOST_REFINED: usize = 3;
/// The most labels of an input that is searched. With more, too few events have any one of them.
const MOST_LABELS: usize = 100_000;
/// An input with at most this many labels may name kinds of measurement, each with numbers of its
/// own.
const MOST_KINDS: usize = 1000;
const BYTES_PER_LABEL: usize = 2 * size_of::<Tally>() + 64;
/// The evidence that a condition needs, as a squared z-score beyond the luck of being the best.
const LEAST_EVIDENCE: f32 = 5.0;

#[derive(Clone)]
pub struct Found {
    pub conditions: Vec<Condition>,
    /// The strength that the best of equally many random labels would have.
    pub luck: f32,
    /// A squared z-score. `evidence` is the strength minus the luck.
    strength: f32,
    evidence: f32,
}

struct Search<'a> {
    events: &'a Events,
    /// For each cluster of rows: the events that it sees. `carried` has the gradients that each of
    /// these events carries, in the same order.
    clusters: Vec<Range<usize>>,
    carried: Vec<Lanes>,
}

/// The best conditions of a path that are not among those `known`, the best first.
pub fn search(
    candidates: &Candidates,
    rows: &SearchRows,
    gradients: &[[f32; 2]],
    known: &[Vec<Condition>],
    control: &Control,
) -> Result<Vec<Found>> {
    let (path, events) = (candidates.path, &rows.paths[candidates.place].0);
    // An input that is the key of the row which gives an event its time is left out: it names one
    // moment, which never comes again.
    let gives_time = |input: &Input| {
        let mut steps = path.times.iter().map(|it| &path.steps[it.step]);
        steps.any(|it| {
            it.is_lookup && it.from == input.step && it.from_columns.contains(&input.column)
        })
    };
    let labels = |input: usize| events.labels(input).map_or(0, |it| it.len());
    let most_labels = MOST_LABELS.min(control.available() / 8 / BYTES_PER_LABEL);
    let has_choice =
        |&it: &usize| (2..=most_labels).contains(&labels(it)) && !gives_time(&path.inputs[it]);
    let inputs = Vec::from_iter((0..path.inputs.len()).filter(has_choice));
    if path.is_lookup() || inputs.is_empty() {
        return Ok(Vec::new());
    }
    let scratch = BYTES_PER_LABEL * inputs.iter().map(|&it| labels(it)).max().unwrap_or(0);
    let mut memory = control.reserve(16 * rows.len())?;
    let search = Search::new(candidates, rows, gradients, |count| memory.grow_by::<Lanes>(count))?;
    let best = |within: Option<&Found>| {
        let is_other = |input: &&usize| within.is_none_or(|it| it.conditions[0].input != **input);
        let others = Vec::from_iter(inputs.iter().filter(is_other));
        let found = parallel::map_with_scratch(others.len(), scratch, control, |place| {
            control.check().map(|()| search.best_labels(*others[place], within))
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
    let numbers = candidates.inputs(InputKind::is_number).take(SUMMED_UNDER_CONDITION);
    let kinds = || inputs.iter().filter(|&&it| labels(it) <= MOST_KINDS);
    let pairs =
        Vec::from_iter(numbers.flat_map(|number| kinds().map(move |&input| (input, number))));
    let of_numbers = parallel::map_with_scratch(pairs.len(), scratch, control, |place| {
        let (input, number) = pairs[place];
        control.check().map(|()| search.best_by_number(input, number, path.inputs[number].kind))
    })?;
    found = by_evidence(found.into_iter().chain(of_numbers.into_iter().flatten()).collect());
    let mut seen = known.to_vec();
    found.retain(|it| {
        let is_new = !seen.contains(&it.conditions);
        seen.push(it.conditions.clone());
        is_new && it.evidence > LEAST_EVIDENCE
    });
    found.truncate(MOST_FOUND);
    Ok(found)
}

/// Sorts by evidence, and drops duplicates. A key and the name that it looks up select the same
/// events, and only the name, which is the later input, stays.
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
            // Each cluster takes only the events since the previous cluster. Otherwise every
            // cluster of one entity would go over the entity's whole past.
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

    /// The best labels of an input, among the events that meet a condition if one is given.
    fn best_labels(&self, input: usize, within: Option<&Found>) -> Vec<Found> {
        let (codes, count) =
            (self.events.codes(input), self.events.labels(input).map_or(0, |it| it.len()));
        let filter = within.map(|it| &it.conditions[0]).and_then(|it| {
            Some((
                self.events.codes(it.input),
                self.events.labels(it.input)?.find(it.label.as_bytes())?,
            ))
        });
        let counts = |event: usize| {
            codes[event] != NULL_CODE && filter.is_none_or(|(codes, wanted)| codes[event] == wanted)
        };
        let strengths =
            self.strengths(count, |_| 0, |event| counts(event).then(|| (0, Some(codes[event]))));
        self.best_of(input, strengths, within)
    }

    /// The labels whose events tell most by whether a number is above the label's mean, as the
    /// result of one kind of medical test does.
    fn best_by_number(&self, input: usize, number: usize, kind: InputKind) -> Vec<Found> {
        let (codes, numbers) = (self.events.codes(input), self.events.numbers(number));
        let count = self.events.labels(input).map_or(0, |it| it.len());
        // Sums of whole numbers do not depend on the order of the events.
        let (scale, mut sums) = (libm::exp10(kind.decimals().into()), vec![(0i128, 0u32); count]);
        let counts = |event: usize| codes[event] != NULL_CODE && numbers[event].is_finite();
        for event in (0..codes.len()).filter(|&it| counts(it)) {
            let (sum, events) = &mut sums[codes[event] as usize];
            (*sum, *events) = (*sum + i128::from((numbers[event] * scale) as i64), *events + 1);
        }
        let means = Vec::from_iter(
            sums.iter().map(|&(sum, events)| sum as f64 / f64::from(events) / scale),
        );
        let sides = |event: usize| {
            (codes[event], (numbers[event] > means[codes[event] as usize]).then_some(codes[event]))
        };
        self.best_of(
            input,
            self.strengths(count, |label| label, |event| counts(event).then(|| sides(event))),
            None,
        )
    }

    /// The strengths of `count` parts of the events, each compared with the whole that it belongs
    /// to. `place` gives an event its whole and perhaps its part.
    #[inline(always)]
    fn strengths(
        &self,
        count: usize,
        whole_of: impl Fn(usize) -> usize,
        place: impl Fn(usize) -> Option<(u32, Option<u32>)>,
    ) -> Vec<Option<f32>> {
        let (mut parts, mut wholes) = (Tallies::new(count), Tallies::new(whole_of(count) + 1));
        let mut carried = self.carried.iter();
        simd::dispatch(
            #[inline(always)]
            || {
                for events in &self.clusters {
                    for (event, &lanes) in events.clone().zip(&mut carried) {
                        if let Some((whole, part)) = place(event) {
                            wholes.add(whole, lanes);
                            part.into_iter().for_each(|part| parts.add(part, lanes));
                        }
                    }
                    parts.close(|part, _| wholes.all[whole_of(part)].open);
                    wholes.close(|_, own| own);
                }
            },
        );
        let strength = |(part, tally): (usize, &Tally)| {
            (tally.events > 0).then(|| tally.strength(&wholes.all[whole_of(part)]))
        };
        parts.all.iter().enumerate().map(strength).collect()
    }

    /// The best three labels, by the strengths of those that occur.
    fn best_of(
        &self,
        input: usize,
        strengths: Vec<Option<f32>>,
        within: Option<&Found>,
    ) -> Vec<Found> {
        let labels = self.events.labels(input).into_iter().flat_map(|it| it.iter());
        let mut ranked = Vec::from_iter(
            strengths.into_iter().zip(labels).filter_map(|(it, label)| Some((it?, label))),
        );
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
