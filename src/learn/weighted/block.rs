//! The scores of a block of rows, and the passes over them.

use std::ops::Range;

use super::layout::Layout;
use super::newton::{FRACTION_BITS, GROUP, Sums, pack_row, square};
use crate::runtime::simd;

/// Few enough that a block's sums of gradients fit 31 bits.
pub const BLOCK_ROWS: usize = 4096;

/// Odds stay within these, far from the ends of `f32`.
const LEAST_ODDS: f32 = 1e-18;
const MOST_ODDS: f32 = 1e18;

/// The bits after the point of a place in a sample.
pub const PLACE_BITS: u32 = 48;

/// The change of one class's odds for each pattern of firing rules.
#[derive(Clone)]
pub struct Shift {
    pub class: usize,
    pub factors: [f32; 1 << GROUP],
}

#[derive(Clone)]
pub struct Block {
    pub window: Range<usize>,
    /// exp(score), class after class. Of two classes only the first is kept: the other's is 1.
    odds: Vec<f32>,
    /// Each row's sum of odds; empty for two classes.
    totals: Vec<f32>,
    /// All ones for a row that is fitted, and zero for one that is held out.
    fitted: Vec<i8>,
    /// The class in focus: each row's label minus its probability, in fixed point.
    residuals: Vec<i32>,
    /// The rows of the class in focus.
    members: Range<usize>,
    /// The sum of the residuals' sizes, within and outside that class.
    pub masses: [u64; 2],
    /// The sum of their squares.
    pub squares: u64,
    /// The rules of the last group that fire on each row.
    pub patterns: Vec<u8>,
}

impl Block {
    pub fn bytes_per_row(classes: usize) -> usize {
        6 + if classes == 2 { 4 } else { 4 * classes + 4 }
    }

    /// `odds` are the same for all rows.
    pub fn new(window: Range<usize>, odds: &[f32], fitted: impl Fn(usize) -> bool) -> Self {
        let rows = window.len();
        let (kept, totals) = match odds {
            [first, second] => (&[first / second][..], Vec::new()),
            _ => (odds, vec![odds.iter().sum(); rows]),
        };
        Self {
            odds: kept.iter().flat_map(|&odds| std::iter::repeat_n(odds, rows)).collect(),
            totals,
            fitted: window.clone().map(|position| -i8::from(fitted(position))).collect(),
            residuals: vec![0; rows],
            members: 0..0,
            masses: [0; 2],
            squares: 0,
            patterns: vec![0; rows],
            window,
        }
    }

    pub fn fit_all_rows(&mut self) {
        self.fitted.fill(-1);
    }

    #[inline]
    pub fn probability(&self, row: usize, class: usize) -> f32 {
        match self.totals.get(row) {
            Some(total) => (self.odds[class * self.window.len() + row] / total).min(1.0),
            None => [self.odds[row], 1.0][class] / (1.0 + self.odds[row]),
        }
    }

    pub fn apply(&mut self, shift: &Shift) {
        let rows = self.window.len();
        let odds = &mut self.odds[shift.class * rows..][..rows];
        simd::dispatch(
            #[inline(always)]
            || {
                let mut buffer = [0.0; 256];
                for (index, (odds, patterns)) in
                    odds.chunks_mut(256).zip(self.patterns.chunks(256)).enumerate()
                {
                    // The look-ups are scalar; apart from them, the arithmetic vectorises.
                    for (factor, &pattern) in buffer.iter_mut().zip(patterns) {
                        *factor = shift.factors[usize::from(pattern)];
                    }
                    let totals = self.totals.get_mut(index * 256..).unwrap_or_default();
                    multiply(odds, totals, &buffer);
                }
            },
        );
    }

    /// Turns odds into probabilities, which undoes the drift of the totals.
    pub fn normalise(&mut self) {
        let Self { odds, totals, window, .. } = self;
        simd::dispatch(
            #[inline(always)]
            || {
                totals.fill(0.0);
                for class in odds.chunks_exact(window.len()) {
                    totals.iter_mut().zip(class).for_each(|(total, odds)| *total += odds);
                }
                totals.iter_mut().for_each(|total| *total = 1.0 / *total);
                for class in odds.chunks_exact_mut(window.len()) {
                    for (odds, scale) in class.iter_mut().zip(&*totals) {
                        *odds = bounded(*odds * scale);
                    }
                }
                totals.fill(1.0);
            },
        );
    }

    /// Computes the residuals of a class.
    pub fn focus(&mut self, class: usize, layout: &Layout) {
        self.members = layout.positions_in(class, &self.window);
        let [[members, _], [before, after]] = self.sides();
        simd::dispatch(
            #[inline(always)]
            || {
                self.squares = 0;
                let inside = self.fill_residuals(class, members, 1);
                let outside = self.fill_residuals(class, before, 0);
                self.masses = [inside, outside + self.fill_residuals(class, after, 0)];
            },
        );
    }

    /// The rows within and outside the class in focus.
    fn sides(&self) -> [[Range<usize>; 2]; 2] {
        let Range { start, end } = self.members;
        [[start..end, end..end], [0..start, end..self.window.len()]]
    }

    #[inline(always)]
    fn fill_residuals(&mut self, class: usize, rows: Range<usize>, label: u8) -> u64 {
        // Adding this leaves the fraction in the low bits of the sum.
        const OFFSET: f32 = (3 << (22 - FRACTION_BITS)) as f32;
        let odds = &self.odds[class * self.window.len()..][rows.clone()];
        let cells = self.residuals[rows.clone()].iter_mut().zip(&self.fitted[rows.clone()]);
        let (mut mass, mut squares) = (0, 0);
        let mut store = |residual: &mut i32, fitted: i8, probability: f32| {
            let probability = if probability < 1.0 { probability } else { 1.0 };
            let shifted = f32::from(label) - probability + OFFSET;
            *residual = (shifted.to_bits() as i32 - OFFSET.to_bits() as i32) & i32::from(fitted);
            mass += residual.unsigned_abs();
            squares += square(residual.unsigned_abs());
        };
        if self.totals.is_empty() {
            for ((residual, &fitted), odds) in cells.zip(odds) {
                store(residual, fitted, odds / (1.0 + odds));
            }
        } else {
            for (((residual, &fitted), odds), total) in cells.zip(odds).zip(&self.totals[rows]) {
                store(residual, fitted, odds / total);
            }
        }
        self.squares += u64::from(squares);
        mass.into()
    }

    /// Systematic sampling: starting at `place`, each row of a side moves on by its residual
    /// times `scale`, and is drawn once for every whole number that it passes.
    pub fn draw(&self, side: usize, place: u64, scale: u64) -> Vec<u32> {
        let mut place = place % (1 << PLACE_BITS);
        let count = ((place + self.masses[side] * scale) >> PLACE_BITS) as usize;
        if count == 0 {
            return Vec::new();
        }
        // Every row claims the slot in which it starts, without a branch. The last claim holds.
        let mut slots = vec![0; count + 1];
        let advance = |place: u64, mass: u32| place + u64::from(mass) * scale;
        // Where draws are far apart, most short stretches of rows can be passed in one step.
        let stretch = if count * 48 < self.window.len() { 16 } else { BLOCK_ROWS };
        for rows in self.sides()[side].clone() {
            let starts = ((self.window.start + rows.start) as u32..).step_by(stretch);
            for (residuals, start) in self.residuals[rows].chunks(stretch).zip(starts) {
                if let Ok(short) = <&[i32; 16]>::try_from(residuals) {
                    // All of one side's residuals have the same sign.
                    let end = advance(place, short.iter().sum::<i32>().unsigned_abs());
                    if end >> PLACE_BITS == place >> PLACE_BITS {
                        place = end;
                        continue;
                    }
                }
                for (residual, position) in residuals.iter().zip(start..) {
                    slots[(place >> PLACE_BITS) as usize] = position;
                    place = advance(place, residual.unsigned_abs());
                }
            }
        }
        slots.pop();
        let mut last = 0;
        for slot in &mut slots {
            last = last.max(*slot);
            *slot = last;
        }
        slots
    }

    /// Sums the residuals by the rules that fire.
    pub fn sum_patterns(&self) -> Sums {
        simd::dispatch(
            #[inline(always)]
            || {
                // Neighbouring rows often share a pattern, and would wait for each other's sum.
                let mut bins = [[0; 1 << GROUP]; 2];
                let mut packed = [0; 256];
                for (residuals, patterns) in
                    self.residuals.chunks(256).zip(self.patterns.chunks(256))
                {
                    packed.iter_mut().zip(residuals).for_each(|(to, &from)| *to = pack_row(from));
                    let (fours, rest) = patterns.as_chunks::<4>();
                    for (patterns, rows) in fours.iter().zip(packed.as_chunks::<4>().0) {
                        for lane in 0..4 {
                            bins[lane % 2][usize::from(patterns[lane])] += rows[lane];
                        }
                    }
                    for (&pattern, row) in rest.iter().zip(&packed[4 * fours.len()..]) {
                        bins[0][usize::from(pattern)] += row;
                    }
                }
                let [even, odd] = &mut bins;
                even.iter_mut().zip(odd).for_each(|(sum, more)| *sum += *more);
                Sums::of_patterns(even)
            },
        )
    }
}

#[inline(always)]
fn bounded(odds: f32) -> f32 {
    odds.clamp(LEAST_ODDS, MOST_ODDS)
}

/// `totals` is empty for two classes.
#[inline(always)]
fn multiply(odds: &mut [f32], totals: &mut [f32], factors: &[f32]) {
    if totals.is_empty() {
        odds.iter_mut().zip(factors).for_each(|(odds, factor)| *odds = bounded(*odds * factor));
    }
    for ((odds, total), factor) in odds.iter_mut().zip(totals).zip(factors) {
        let others = *total - *odds;
        *odds = bounded(*odds * factor);
        *total = *odds + if others > 0.0 { others } else { 0.0 };
    }
}
