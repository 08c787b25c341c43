//! The scores of a block of rows, and the passes over them.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::newton::{Sums, gradient_of, pack_row};
use crate::learn::weighted::data::GROUP;
use crate::learn::weighted::loss::{Derivatives, Loss, State};
use crate::runtime::simd;

/// The rows whose intermediate values stay in the nearest cache.
const PIECE: usize = 512;

/// The rows that a draw may pass at once.
const STRETCH: usize = 16;

/// A block sums its gradients and its curvatures as whole numbers of at most this many bits.
const VALUE_BITS: u32 = 18;

/// The bits after the point of a place in a sample.
pub const PLACE_BITS: u32 = 48;

/// The change of one output for each pattern of firing rules.
#[derive(Clone)]
pub struct Shift {
    pub output: usize,
    pub changes: [f32; 1 << GROUP],
}

/// Sums of a block's whole numbers.
#[derive(Clone, Copy, Default)]
struct Totals {
    /// Of the positive gradients, and of the negative ones' sizes.
    masses: [u32; 2],
    /// Of the gradients' squares, over 2¹⁴.
    squares: u64,
    curvature: u32,
    /// The bits of the largest gradient and curvature, before they were rounded.
    largest: [u32; 2],
}

#[derive(Clone)]
pub struct Block {
    pub state: State,
    /// All ones for a row that is fitted, and zero for one that is held out.
    fitted: Vec<i8>,
    /// Of the output in focus: each row's packed gradient and curvature.
    derivatives: Vec<i64>,
    /// What 2¹⁸ stands for in a gradient and in a curvature: powers of two that no value exceeds.
    bounds: [f32; 2],
    totals: Totals,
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
            bounds: [1.0; 2],
            totals: Totals::default(),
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

    /// Computes the derivatives by an output. `weights` are those of all positions, or none.
    pub fn focus(&mut self, loss: &dyn Loss, output: usize, weights: &[f32], large_loss: f32) {
        let (mut gradients, mut curvatures) = ([0.0; PIECE], [0.0; PIECE]);
        let weights = weights.get(self.state.window.clone());
        // The whole numbers are scaled by the bounds of the last pass. If those no longer fit, the pass is repeated.
        for _ in 0..2 {
            self.totals = Totals::default();
            for rows in self.pieces() {
                let (gradients, curvatures) =
                    (&mut gradients[..rows.len()], &mut curvatures[..rows.len()]);
                loss.differentiate(
                    &self.state,
                    output,
                    rows.clone(),
                    Derivatives { gradients, curvatures, large_loss },
                );
                simd::dispatch(
                    #[inline(always)]
                    || {
                        if let Some(weights) = weights {
                            for values in [&mut *gradients, &mut *curvatures] {
                                values
                                    .iter_mut()
                                    .zip(&weights[rows.clone()])
                                    .for_each(|(it, by)| *it *= by);
                            }
                        }
                        self.store(rows, gradients, curvatures)
                    },
                );
            }
            let largest = self.totals.largest.map(f32::from_bits);
            // Several outputs share the bounds in turn, so the bounds stay at the highest that any of them needs.
            let slack = if loss.outputs() == 1 { 16.0 } else { f32::INFINITY };
            let is_loose = |it: usize| largest[it] > 1e-12 && largest[it] * slack < self.bounds[it];
            if !(0..2).any(|it| largest[it] > self.bounds[it] || is_loose(it)) {
                return;
            }
            let above = |it: f32| 2.0 * f32::from_bits(it.max(1e-12).to_bits() & 0xff80_0000);
            self.bounds = largest.map(above);
        }
    }

    #[inline(always)]
    fn store(&mut self, rows: Range<usize>, gradients: &[f32], curvatures: &[f32]) {
        // Adding these leaves a value's whole number in the low bits of the sum.
        let offsets = self.bounds.map(|bound| bound * (3 << (22 - VALUE_BITS)) as f32);
        let (mut sum, mut mass, mut squares, mut total, mut largest) =
            (0i32, 0u32, 0u32, 0u32, self.totals.largest);
        let cells = self.derivatives[rows.clone()].iter_mut().zip(&self.fitted[rows]);
        for ((packed, &fitted), (&gradient, &curvature)) in
            cells.zip(gradients.iter().zip(curvatures))
        {
            let mut whole = |value: f32, it: usize| {
                let bits = value.to_bits() & i32::from(fitted) as u32;
                largest[it] = largest[it].max(bits & 0x7fff_ffff);
                (f32::from_bits(bits) + offsets[it]).to_bits().wrapping_sub(offsets[it].to_bits())
                    as i32
            };
            let (gradient, curvature) = (whole(gradient, 0), whole(curvature, 1));
            *packed = pack_row(gradient, curvature);
            // These wrap only in a pass that is repeated.
            let size = gradient.unsigned_abs();
            (sum, mass) = (sum.wrapping_add(gradient), mass.wrapping_add(size));
            squares = squares.wrapping_add((size >> 7).wrapping_mul(size >> 7));
            total = total.wrapping_add(curvature as u32);
        }
        let (positive, old) = (mass.wrapping_add_signed(sum) / 2, self.totals);
        self.totals = Totals {
            masses: [
                old.masses[0].wrapping_add(positive),
                old.masses[1].wrapping_add(mass.wrapping_sub(positive)),
            ],
            squares: old.squares + u64::from(squares),
            curvature: old.curvature.wrapping_add(total),
            largest,
        };
    }

    /// What 1 stands for in a gradient and in a curvature.
    fn units(&self) -> [f64; 2] {
        self.bounds.map(|bound| f64::from(bound) / f64::from(1 << VALUE_BITS))
    }

    /// The sums of the positive gradients, the negative ones' sizes, the squares and the curvatures.
    pub fn sums(&self) -> [f64; 4] {
        let (Totals { masses, squares, curvature, .. }, [unit, curvature_unit]) =
            (self.totals, self.units());
        let [positive, negative] = masses.map(|mass| f64::from(mass) * unit);
        [
            positive,
            negative,
            (squares << 14) as f64 * unit * unit,
            f64::from(curvature) * curvature_unit,
        ]
    }

    /// Each row's gradient and curvature.
    pub fn derivatives(&self) -> impl Iterator<Item = [f32; 2]> {
        let units = self.units().map(|unit| unit as f32);
        let unpack =
            move |&it: &i64| [gradient_of(it) as f32 * units[0], it as u32 as f32 * units[1]];
        self.derivatives.iter().map(unpack)
    }

    /// How far a whole number of gradient moves a place, if a gradient of 1 is drawn `density` times.
    pub fn stride(&self, density: f64) -> u64 {
        ((density * self.units()[0] * (1u64 << PLACE_BITS) as f64) as u64).saturating_add(1)
    }

    /// Where a side's draw that starts at `place` ends.
    pub fn end_of_draw(&self, side: usize, place: u64, stride: u64) -> u64 {
        place + u64::from(self.totals.masses[side]) * stride
    }

    /// Systematic sampling: starting at `place`, each row whose gradient has the side's sign moves
    /// on by its size times `stride`, and is drawn once for every whole number that it passes.
    /// `examples` are the positions of all positive gradients, if they are known. `slots` are zeros.
    pub fn draw(
        &self,
        side: usize,
        examples: Option<&Range<usize>>,
        mut place: u64,
        stride: u64,
        slots: &mut [u32],
    ) {
        if slots.is_empty() {
            return;
        }
        let (all, first) = (0..self.patterns.len(), self.state.window.start);
        let parts = match (examples.map(|it| self.state.within(&all, it)), side) {
            (None, _) => [all, 0..0],
            (Some(examples), 0) => [examples, 0..0],
            (Some(examples), _) => [0..examples.start, examples.end..all.end],
        };
        let sign = [0, -1][side];
        let size = |&packed: &i64| ((gradient_of(packed) ^ sign) - sign).max(0) as u32;
        // Where draws are far apart, most short stretches of rows can be passed in one step.
        let is_sparse = slots.len() * 48 < self.patterns.len();
        simd::dispatch(
            #[inline(always)]
            || {
                let mut moves = [0; PIECE];
                for rows in parts {
                    let mut position = (first + rows.start) as u32;
                    for rows in self.derivatives[rows].chunks(PIECE) {
                        for (length, row) in moves.iter_mut().zip(rows) {
                            *length = u64::from(size(row)) * stride;
                        }
                        // Rows that do not move are never drawn.
                        let padded = rows.len().next_multiple_of(STRETCH);
                        moves[rows.len()..padded].fill(0);
                        for moves in moves[..padded].as_chunks::<STRETCH>().0 {
                            claim(slots, &mut place, position, moves, is_sparse);
                            position += STRETCH as u32;
                        }
                    }
                }
            },
        );
        // A slot that no row has claimed repeats the row before it. A branch would often be mispredicted.
        let mut last = 0;
        for slot in slots {
            last = select_unpredictable(*slot == 0, last, *slot);
            *slot = last;
        }
    }

    /// Sums the derivatives by the rules that fire.
    pub fn sum_patterns(&self) -> Sums {
        simd::dispatch(
            #[inline(always)]
            || {
                // Neighbouring rows often share a pattern, and would wait for each other's sum.
                // The padding keeps their bins in different sets of the cache.
                let mut bins = [[0; (1 << GROUP) + 8]; 4];
                let (eights, rest) = self.patterns.as_chunks::<8>();
                for (patterns, rows) in eights.iter().zip(self.derivatives.as_chunks::<8>().0) {
                    for lane in 0..8 {
                        bins[lane % 4][usize::from(patterns[lane])] += rows[lane];
                    }
                }
                for (&pattern, row) in rest.iter().zip(&self.derivatives[8 * eights.len()..]) {
                    bins[0][usize::from(pattern)] += row;
                }
                let mut sums = [0; 1 << GROUP];
                for (pattern, sum) in sums.iter_mut().enumerate() {
                    *sum =
                        bins[0][pattern] + bins[1][pattern] + bins[2][pattern] + bins[3][pattern];
                }
                Sums::of_patterns(&mut sums, self.units())
            },
        )
    }
}

/// Each row from `first` on claims the slot in which its move starts. The last claim holds.
#[inline(always)]
fn claim(slots: &mut [u32], place: &mut u64, first: u32, moves: &[u64; STRETCH], may_pass: bool) {
    if may_pass {
        let mut end = *place;
        for length in moves {
            end += length;
        }
        if end >> PLACE_BITS == *place >> PLACE_BITS {
            *place = end;
            return;
        }
    }
    for (row, length) in moves.iter().enumerate() {
        if let Some(slot) = slots.get_mut((*place >> PLACE_BITS) as usize) {
            *slot = first + row as u32;
        }
        *place += length;
    }
}
