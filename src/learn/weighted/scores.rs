//! What a list of rules makes of every row, kept up to date as rules come and go.

use rayon::prelude::*;

use super::block::{BLOCK_ROWS, Block, PLACE_BITS, Shift};
use super::data::Data;
use super::layout::Layout;
use super::newton::{ONE, Sums};
use crate::runtime::random::{self, Generator};
use crate::runtime::{Control, Result};
use crate::scale::Attribute;

/// Probabilities count as no less in a loss, so that one row cannot decide it.
const LEAST_PROBABILITY: f64 = 1e-6;

const LOG_SHARE: f64 = 0.02;
/// The squares of smaller residuals are lost to rounding.
const LEAST_TYPICAL: f64 = 0.004;

/// What is left to explain about one class.
#[derive(Clone, Copy)]
pub struct Residuals {
    pub class: usize,
    /// The sum of their sizes.
    pub mass: f64,
    /// The mean size of a sampled one. Chance alone gives a gain in proportion to it.
    pub typical: f64,
}

impl Residuals {
    /// The variance that chance in the labels gives each of `rows` sampled rows.
    pub fn noise(&self, rows: usize) -> f64 {
        self.typical * rows as f64 / self.mass
    }
}

#[derive(Clone)]
pub struct Scores<'d> {
    data: &'d Data,
    blocks: Vec<Block>,
    /// Applied by the next pass, which saves one.
    pending: Option<Shift>,
    shifts: usize,
}

impl<'d> Scores<'d> {
    pub fn bytes_for(layout: &Layout) -> usize {
        layout.len() * Block::bytes_per_row(layout.classes())
    }

    pub fn new(
        data: &'d Data,
        priors: &[f64],
        fitted: impl Fn(usize) -> bool + Sync,
        control: &Control,
    ) -> Result<Self> {
        let odds: Vec<f32> = priors.iter().map(|&prior| libm::expf(prior as f32)).collect();
        let rows = data.layout.len();
        let count = rows.div_ceil(BLOCK_ROWS);
        let size = rows.div_ceil(count).next_multiple_of(256);
        let block = |start: usize| {
            control.check()?;
            Ok(Block::new(start..rows.min(start + size), &odds, &fitted))
        };
        let blocks = (0..rows).into_par_iter().step_by(size).map(block).collect::<Result<_>>()?;
        Ok(Self { data, blocks, pending: None, shifts: 0 })
    }

    pub fn fit_all_rows(&mut self) {
        self.blocks.iter_mut().for_each(Block::fit_all_rows);
    }

    /// Changes the odds by the patterns of the last [`Self::sum_by_rule`].
    pub fn shift(&mut self, shift: Shift) {
        debug_assert!(self.pending.is_none());
        self.pending = Some(shift);
    }

    fn update_then(&mut self, pass: impl Fn(&mut Block) + Sync) {
        let (pending, classes) = (self.pending.take(), self.data.layout.classes());
        self.shifts += usize::from(pending.is_some());
        let normalise = classes > 2 && self.shifts >= classes;
        if normalise {
            self.shifts = 0;
        }
        self.blocks.par_iter_mut().for_each(|block| {
            pending.iter().for_each(|shift| block.apply(shift));
            if normalise {
                block.normalise();
            }
            pass(block);
        });
    }

    /// Turns to a class. `None` if the rows within it or those outside have no residuals left.
    pub fn focus(&mut self, class: usize) -> Option<Residuals> {
        let layout: &Layout = &self.data.layout;
        self.update_then(|block| block.focus(class, layout));
        let [inside, outside] = [0, 1].map(|side| self.mass(side));
        let squares: u64 = self.blocks.iter().map(|block| block.squares).sum();
        let mass = (inside + outside) as f64;
        (inside > 0 && outside > 0).then(|| Residuals {
            class,
            mass: mass / ONE,
            typical: (squares as f64 / mass).max(LEAST_TYPICAL),
        })
    }

    fn mass(&self, side: usize) -> u64 {
        self.blocks.iter().map(|block| block.masses[side]).sum()
    }

    /// `count` positions within the class in focus and as many outside it, each drawn in
    /// proportion to its residual. Both sides must have some.
    pub fn draw(&self, count: usize, rng: &mut Generator) -> Vec<u32> {
        let scales = [0, 1].map(|side| ((count as u64) << PLACE_BITS).div_ceil(self.mass(side)));
        let mut next = [0, 1].map(|_| random::below(rng, 1 << PLACE_BITS) as u64);
        let mut start_of = |block: &Block| {
            let start = next;
            next = [0, 1].map(|side| start[side] + block.masses[side] * scales[side]);
            start
        };
        let starts: Vec<[u64; 2]> = self.blocks.iter().map(&mut start_of).collect();
        let drawn: Vec<[Vec<u32>; 2]> = (self.blocks.par_iter().zip(starts))
            .map(|(block, start)| [0, 1].map(|side| block.draw(side, start[side], scales[side])))
            .collect();
        let mut positions = Vec::with_capacity(2 * count + 1);
        for side in 0..2 {
            drawn.iter().for_each(|block| positions.extend_from_slice(&block[side]));
            positions.truncate((side + 1) * count);
        }
        positions
    }

    /// Sums the residuals of the class in focus under a group of rules.
    pub fn sum_by_rule(&mut self, premises: &[&[Attribute]]) -> Sums {
        let sum = |block: &mut Block| {
            self.data.match_premises(premises, block.window.start, &mut block.patterns);
            block.sum_patterns()
        };
        self.blocks.par_iter_mut().map(sum).reduce_with(Sums::plus).unwrap_or_default()
    }

    /// Brings the scores up to date for reading.
    pub fn settle(&mut self) -> Probabilities<'_> {
        if self.pending.is_some() {
            self.update_then(|_| ());
        }
        Probabilities { blocks: &self.blocks, layout: &self.data.layout }
    }
}

pub struct Probabilities<'s> {
    blocks: &'s [Block],
    layout: &'s Layout,
}

impl Probabilities<'_> {
    #[inline]
    pub fn of(&self, position: u32, class: usize) -> f32 {
        let size = self.blocks[0].window.len() as u32;
        self.blocks[(position / size) as usize].probability((position % size) as usize, class)
    }

    /// The probability of every class for each position.
    pub fn table(&self, positions: &[u32]) -> Vec<f32> {
        let classes = 0..self.layout.classes();
        let row = |&position: &u32| classes.clone().map(move |class| self.of(position, class));
        positions.iter().flat_map(row).collect()
    }

    /// The probability of its own class for each of the increasing `positions`.
    pub fn of_own_class(&self, positions: &[u32]) -> impl Iterator<Item = f32> {
        let mut class = positions.first().map_or(0, |&first| self.layout.class_at(first as usize));
        positions.iter().map(move |&position| {
            while self.layout.positions(class).end <= position as usize {
                class += 1;
            }
            self.of(position, class)
        })
    }

    /// The summed losses of the increasing `positions`.
    pub fn losses(&self, positions: &[u32]) -> Losses {
        let of_part = |part: &[u32]| {
            // One logarithm serves many rows.
            let (mut losses, mut product) = (Losses::default(), 1.0);
            for probability in self.of_own_class(part).map(f64::from) {
                losses.squared += (1.0 - probability) * (1.0 - probability);
                losses.doubtful += usize::from(probability <= 0.5);
                product *= probability.max(LEAST_PROBABILITY);
                if product < 1e-290 {
                    losses.log -= libm::log(std::mem::replace(&mut product, 1.0));
                }
            }
            Losses { log: losses.log - libm::log(product), ..losses }
        };
        positions.par_chunks(BLOCK_ROWS).map(of_part).collect::<Vec<_>>().into_iter().sum()
    }
}

#[derive(Clone, Copy, Default)]
pub struct Losses {
    pub log: f64,
    /// Of the probability of each row's own class. It forgives confident errors, as accuracy does.
    pub squared: f64,
    /// The rows whose own class has no majority of the probability.
    pub doubtful: usize,
}

impl Losses {
    /// What models are compared by.
    pub fn blend(&self) -> f64 {
        self.squared + LOG_SHARE * self.log
    }
}

impl std::iter::Sum for Losses {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            log: sum.log + part.log,
            squared: sum.squared + part.squared,
            doubtful: sum.doubtful + part.doubtful,
        })
    }
}
