//! The intent, support and counter-examples of each premise, exact over all rows.

use std::ops::Range;

use rayon::prelude::*;

use super::ModelScale;
use crate::fca::{BitSet, bits};
use crate::learn::weighted::data::{Data, PACKED_ROWS, packed_position};
use crate::model::Hypothesis;
use crate::runtime::{Control, Phase, Result, simd};
use crate::scale::Test;

/// The bits of a window's columns, sized for the processor's cache.
const WINDOW_BITS: usize = 1 << 22;

/// Attributes of which each implies all those on one side of it. A hypothesis keeps the part of
/// each run that all its examples so far have, and needs to test only the strictest of that.
#[derive(Clone)]
struct Run {
    attributes: Range<u32>,
    strictest_first: bool,
}

struct Closing<'h> {
    hypothesis: &'h mut Hypothesis,
    premise: Vec<usize>,
    /// `None` until an example is met.
    runs: Option<Vec<Run>>,
}

/// The packed columns of all attributes for some rows.
struct Window<'a> {
    columns: &'a [u64],
    words: usize,
    /// The rows that are not padding.
    real: Vec<u64>,
    first_class: usize,
    /// The rows of each class from `first_class` on.
    classes: Vec<Vec<u64>>,
}

/// Fills in everything that follows from the hypotheses' classes and premises. Unless the strata
/// are classes, every row is an example.
pub fn close(
    hypotheses: &mut [Hypothesis],
    scale: &ModelScale,
    data: &Data,
    has_classes: bool,
    control: &Control,
) -> Result<()> {
    let (attributes, runs) = (scale.working.len(), runs_of(scale));
    let padded = data.layout.len().next_multiple_of(PACKED_ROWS);
    let window_rows = (WINDOW_BITS / attributes.max(1)).clamp(1024, 16_384) / 256 * 256;
    let runs_bytes = hypotheses.len() * runs.len().min(1024) * size_of::<Run>();
    let _memory = control.reserve(attributes * window_rows / 8 + runs_bytes)?;
    let mut columns = vec![0; attributes * window_rows.min(padded) / 64];
    let mut closings: Vec<Closing> = (hypotheses.iter_mut())
        .map(|it| Closing { premise: it.premise.ones().collect(), hypothesis: it, runs: None })
        .collect();
    for start in (0..padded).step_by(window_rows) {
        control.report(Phase::ClosingHypotheses, start as u64, Some(padded as u64));
        let mut window =
            Window::new(data, scale, start..padded.min(start + window_rows), &mut columns);
        if !has_classes {
            (window.first_class, window.classes) = (0, vec![window.real.clone()]);
        }
        closings.par_chunks_mut(32).try_for_each(|closings| {
            control.check()?;
            let mut extent = vec![0; window.words];
            simd::dispatch(
                #[inline(always)]
                || {
                    for closing in closings {
                        closing.absorb(&window, &runs, &mut extent);
                    }
                },
            );
            Ok(())
        })?;
    }
    closings.par_iter_mut().with_min_len(64).for_each(|closing| {
        let runs = closing.runs.iter().flatten();
        let members = runs.flat_map(|run| run.attributes.clone()).map(|member| member as usize);
        closing.hypothesis.intent = BitSet::from_members(attributes, members);
    });
    Ok(())
}

fn runs_of(scale: &ModelScale) -> Vec<Run> {
    let nested = scale.working.chunk_by(|a, b| {
        let tests = (a.test, b.test);
        a.feature == b.feature
            && matches!(
                tests,
                (Test::Below(_), Test::Below(_)) | (Test::AtLeast(_), Test::AtLeast(_))
            )
    });
    let mut end = 0;
    let run = |attributes: &[crate::scale::Attribute]| {
        let start = end;
        end += attributes.len() as u32;
        Run {
            attributes: start..end,
            strictest_first: matches!(attributes[0].test, Test::Below(_)),
        }
    };
    nested.map(run).collect()
}

impl<'a> Window<'a> {
    fn new(data: &Data, scale: &ModelScale, rows: Range<usize>, buffer: &'a mut [u64]) -> Self {
        let words = rows.len() / 64;
        let columns = &mut buffer[..scale.working.len() * words];
        let tasks = columns.par_chunks_mut(words).zip(&scale.working).with_min_len(64);
        tasks.for_each(|(column, &attribute)| {
            simd::dispatch(
                #[inline(always)]
                || data.source(attribute).pack(&rows, column),
            );
        });
        let layout = data.layout;
        let (first_class, last_class) =
            (layout.stratum_at(rows.start), layout.stratum_at(rows.end.min(layout.len()) - 1));
        let classes: Vec<_> = (first_class..=last_class)
            .map(|class| packed_range(layout.positions_in(class, &rows), words))
            .collect();
        let real = packed_range(0..rows.len().min(layout.len() - rows.start), words);
        Self { columns, words, real, first_class, classes }
    }

    #[inline(always)]
    fn column(&self, attribute: usize) -> &[u64] {
        &self.columns[attribute * self.words..][..self.words]
    }
}

fn packed_range(rows: Range<usize>, words: usize) -> Vec<u64> {
    let mut set = vec![0; words];
    let mut row = rows.start;
    while row < rows.end {
        if row.is_multiple_of(PACKED_ROWS) && row + PACKED_ROWS <= rows.end {
            set[row / 64..][..PACKED_ROWS / 64].fill(u64::MAX);
            row += PACKED_ROWS;
        } else {
            bits::insert(&mut set, packed_position(row));
            row += 1;
        }
    }
    set
}

impl Closing<'_> {
    #[inline(always)]
    fn absorb(&mut self, window: &Window, all_runs: &[Run], extent: &mut [u64]) {
        extent.copy_from_slice(&window.real);
        for &attribute in &self.premise {
            bits::intersect(extent, window.column(attribute));
        }
        self.hypothesis.counter_examples += bits::count(extent) as u64;
        let place = self.hypothesis.class.wrapping_sub(window.first_class);
        let Some(members) = window.classes.get(place) else { return };
        bits::intersect(extent, members);
        let Some(first) = extent.iter().position(|&word| word != 0) else { return };
        let last = extent.iter().rposition(|&word| word != 0).unwrap_or(first);
        let span = first / 4 * 4..last / 4 * 4 + 4;
        let extent = &extent[span.clone()];
        let support = bits::count(extent) as u64;
        self.hypothesis.support += support;
        self.hypothesis.counter_examples -= support;

        let mut kept = Vec::new();
        for run in self.runs.as_deref().unwrap_or(all_runs) {
            kept.extend(run.shared(
                #[inline(always)]
                |attribute| {
                    bits::is_subset(extent, &window.column(attribute as usize)[span.clone()])
                },
            ));
        }
        self.runs = Some(kept);
    }
}

impl Run {
    /// The part of the run that `holds`, unless it is empty.
    #[inline(always)]
    fn shared(&self, holds: impl Fn(u32) -> bool) -> Option<Self> {
        let Range { start, end } = self.attributes;
        let by_strictness = |rank| if self.strictest_first { start + rank } else { end - 1 - rank };
        // The ranks before `failed` fail, and those from `held` on hold.
        let (mut failed, mut held, mut rank) = (0, end - start, 0);
        while failed < held {
            if holds(by_strictness(rank)) {
                held = rank;
            } else {
                failed = rank + 1;
            }
            rank = failed.midpoint(held);
        }
        let attributes = if self.strictest_first { start + held..end } else { start..end - held };
        (!attributes.is_empty()).then_some(Self { attributes, ..*self })
    }
}
