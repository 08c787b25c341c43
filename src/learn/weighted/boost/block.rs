//! The scores of a block of rows, and the passes over them.

use std::ops::Range;

use super::newton::{FRACTION_BITS, Sums, gradient_of, pack_row};
use crate::learn::weighted::data::{BLOCK_ROWS, GROUP};
use crate::learn::weighted::loss::{Derivatives, Loss, State};
use crate::runtime::simd;

/// The rows whose intermediate values stay in the nearest cache.
const PIECE: usize = 512;

/// The bits after the point of a place in a sample.
pub const PLACE_BITS: u32 = 48;

/// The change of one output for each pattern of firing rules.
#[derive(Clone)]
pub struct Shift {
    pub output: usize,
    pub changes: [f32; 1 << GROUP],
}

#[derive(Clone)]
pub struct Block {
    pub state: State,
    /// All ones for a row that is fitted, and zero for one that is held out.
    fitted: Vec<i8>,
    /// Of the output in focus: each row's packed gradient and curvature.
    derivatives: Vec<i64>,
    /// The sums of the positive gradients and of the negative ones' sizes.
    pub masses: [u64; 2],
    /// The sum of their squares.
    pub squares: u64,
    /// The rules of the last group that fire on each row.
    pub patterns: Vec<u8>,
}

impl Block {
    /// Apart from the state.
    pub const BYTES_PER_ROW: usize = 10;

    pub fn new(state: State, fitted: impl Fn(usize) -> bool) -> Self {
        let rows = state.window.len();
        Self {
            fitted: state.window.clone().map(|position| -i8::from(fitted(position))).collect(),
            derivatives: vec![0; rows],
            masses: [0; 2],
            squares: 0,
            patterns: vec![0; rows],
            state,
        }
    }

    pub fn fit_all_rows(&mut self) {
        self.fitted.fill(-1);
    }

    fn pieces(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let rows = self.patterns.len();
        (0..rows).step_by(PIECE).map(move |start| start..rows.min(start + PIECE))
    }

    pub fn apply(&mut self, loss: &dyn Loss, shift: &Shift) {
        let mut changes = [0.0; PIECE];
        for rows in self.pieces() {
            for (change, &pattern) in changes.iter_mut().zip(&self.patterns[rows.clone()]) {
                *change = shift.changes[usize::from(pattern)];
            }
            loss.shift(&mut self.state, shift.output, rows, &changes);
        }
    }

    /// Computes the derivatives by an output.
    pub fn focus(&mut self, loss: &dyn Loss, output: usize) {
        let (mut gradients, mut curvatures) = ([0.0; PIECE], [0.0; PIECE]);
        (self.masses, self.squares) = ([0; 2], 0);
        for rows in self.pieces() {
            let (gradients, curvatures) =
                (&mut gradients[..rows.len()], &mut curvatures[..rows.len()]);
            loss.differentiate(
                &self.state,
                output,
                rows.clone(),
                Derivatives { gradients, curvatures },
            );
            simd::dispatch(
                #[inline(always)]
                || self.store(rows, gradients, curvatures),
            );
        }
    }

    #[inline(always)]
    fn store(&mut self, rows: Range<usize>, gradients: &[f32], curvatures: &[f32]) {
        // Adding this leaves the fraction in the low bits of the sum.
        const OFFSET: f32 = (3 << (22 - FRACTION_BITS)) as f32;
        let fixed = |value: f32| (value + OFFSET).to_bits() as i32 - OFFSET.to_bits() as i32;
        let (mut sum, mut mass, mut squares) = (0, 0, 0);
        let cells = self.derivatives[rows.clone()].iter_mut().zip(&self.fitted[rows]);
        for ((packed, &fitted), (&gradient, &curvature)) in
            cells.zip(gradients.iter().zip(curvatures))
        {
            let [gradient, curvature] =
                [gradient, curvature].map(|it| fixed(it) & i32::from(fitted));
            *packed = pack_row(gradient, curvature);
            let size = gradient.unsigned_abs();
            sum += gradient;
            mass += size;
            squares += ((size >> 3) * (size >> 3)) >> (FRACTION_BITS - 6);
        }
        let positive = mass.wrapping_add_signed(sum) / 2;
        self.masses =
            [self.masses[0] + u64::from(positive), self.masses[1] + u64::from(mass - positive)];
        self.squares += u64::from(squares);
    }

    /// Systematic sampling: starting at `place`, each row whose gradient has the side's sign moves
    /// on by its size times `scale`, and is drawn once for every whole number that it passes.
    /// `examples` are the positions of all positive gradients, if they are known.
    pub fn draw(
        &self,
        side: usize,
        examples: Option<&Range<usize>>,
        place: u64,
        scale: u64,
    ) -> Vec<u32> {
        let mut place = place % (1 << PLACE_BITS);
        let count = ((place + self.masses[side] * scale) >> PLACE_BITS) as usize;
        if count == 0 {
            return Vec::new();
        }
        let (all, first) = (0..self.patterns.len(), self.state.window.start);
        let parts = match (examples.map(|it| self.state.within(&all, it)), side) {
            (None, _) => [all, 0..0],
            (Some(examples), 0) => [examples, 0..0],
            (Some(examples), _) => [0..examples.start, examples.end..all.end],
        };
        // Every row claims the slot in which it starts, without a branch. The last claim holds.
        let mut slots = vec![0; count + 1];
        let size = |&packed: &i64| (gradient_of(packed) * [1, -1][side]).max(0) as u32;
        let advance = |place: u64, mass: u32| place + u64::from(mass) * scale;
        // Where draws are far apart, most short stretches of rows can be passed in one step.
        let stretch = if count * 48 < self.patterns.len() { 16 } else { BLOCK_ROWS };
        simd::dispatch(
            #[inline(always)]
            || {
                for rows in parts {
                    let starts = ((first + rows.start) as u32..).step_by(stretch);
                    for (rows, start) in self.derivatives[rows].chunks(stretch).zip(starts) {
                        if let Ok(short) = <&[i64; 16]>::try_from(rows) {
                            let end = advance(place, short.iter().map(size).sum());
                            if end >> PLACE_BITS == place >> PLACE_BITS {
                                place = end;
                                continue;
                            }
                        }
                        for (row, position) in rows.iter().zip(start..) {
                            slots[(place >> PLACE_BITS) as usize] = position;
                            place = advance(place, size(row));
                        }
                    }
                }
            },
        );
        slots.pop();
        let mut last = 0;
        for slot in &mut slots {
            last = last.max(*slot);
            *slot = last;
        }
        slots
    }

    /// Sums the derivatives by the rules that fire.
    pub fn sum_patterns(&self) -> Sums {
        simd::dispatch(
            #[inline(always)]
            || {
                // Neighbouring rows often share a pattern, and would wait for each other's sum.
                let mut bins = [[0; 1 << GROUP]; 2];
                let (fours, rest) = self.patterns.as_chunks::<4>();
                for (patterns, rows) in fours.iter().zip(self.derivatives.as_chunks::<4>().0) {
                    for lane in 0..4 {
                        bins[lane % 2][usize::from(patterns[lane])] += rows[lane];
                    }
                }
                for (&pattern, row) in rest.iter().zip(&self.derivatives[4 * fours.len()..]) {
                    bins[0][usize::from(pattern)] += row;
                }
                let [even, odd] = &mut bins;
                even.iter_mut().zip(odd).for_each(|(sum, more)| *sum += *more);
                Sums::of_patterns(even)
            },
        )
    }
}
