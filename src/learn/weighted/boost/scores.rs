//! What a list of rules makes of every row, kept up to date as rules come and go.

use rayon::prelude::*;

use super::Rule;
use super::block::{Block, PLACE_BITS, Shift};
use super::newton::{Quadratic, Sums, changes};
use crate::learn::weighted::data::{BLOCK_ROWS, Data, GROUP, Layout};
use crate::learn::weighted::loss::{Derivatives, Loss, Losses, State};
use crate::learn::weighted::search::Residuals;
use crate::runtime::random::{self, Generator};
use crate::runtime::{Control, Result, parallel};
use crate::scale::Attribute;

/// The squares of smaller residuals are lost to rounding.
const LEAST_TYPICAL: f64 = 0.004;

#[derive(Clone)]
pub struct Scores<'a> {
    data: &'a Data<'a>,
    loss: &'a dyn Loss,
    blocks: Vec<Block>,
    /// A change of the scores that the next pass over the rows will apply, so that it needs no pass of its own.
    pending: Option<Shift>,
    untidy_shifts: usize,
    large_loss: f32,
    /// The output whose derivatives the blocks hold, while those are current.
    focused: Option<usize>,
}

impl<'a> Scores<'a> {
    pub fn bytes_for(rows: usize, loss: &dyn Loss) -> usize {
        let values = if loss.outputs() == 1 { 1 } else { loss.outputs() + 1 };
        rows * (Block::BYTES_PER_ROW + 4 * values)
    }

    pub fn new(
        data: &'a Data,
        loss: &'a dyn Loss,
        priors: &[f64],
        fitted: impl Fn(usize) -> bool + Sync,
        control: &Control,
    ) -> Result<Self> {
        let (rows, state) = (data.layout.len(), loss.state(priors));
        // An even number of blocks is shared out better.
        let count = if rows > BLOCK_ROWS { 2 * rows.div_ceil(2 * BLOCK_ROWS) } else { 1 };
        let size = rows.div_ceil(count).next_multiple_of(64);
        let block = |start: usize| {
            control.check()?;
            let mut state = State::new(start..rows.min(start + size), &state);
            if let Some(offsets) = data.layout.offsets.get(state.window.clone()) {
                let factors = Vec::from_iter(offsets.iter().map(|&it| libm::expf(it)));
                loss.shift(&mut state, 0, 0..factors.len(), &factors);
            }
            Ok(Block::new(state, &fitted))
        };
        let blocks = (0..rows).into_par_iter().step_by(size).map(block).collect::<Result<_>>()?;
        Ok(Self {
            data,
            loss,
            blocks,
            pending: None,
            untidy_shifts: 0,
            large_loss: 0.0,
            focused: None,
        })
    }

    pub fn fit_all_rows(&mut self) {
        self.focused = None;
        self.blocks.iter_mut().for_each(Block::fit_all_rows);
    }

    /// Changes an output by the patterns of the last [`Self::sum_by_rule`].
    pub fn shift(&mut self, shift: Shift) {
        debug_assert!(self.pending.is_none());
        (self.pending, self.focused) = (Some(shift), None);
    }

    /// Brings each block up to date, and adds up what `pass` then finds in it.
    fn pass<T: Send>(
        &mut self,
        pass: impl Fn(&mut Block) -> T + Sync,
        plus: impl Fn(T, T) -> T + Sync,
    ) -> T {
        let (pending, loss) = (self.pending.take(), self.loss);
        self.untidy_shifts += usize::from(pending.is_some());
        let tidies = self.untidy_shifts >= loss.outputs();
        if tidies {
            self.untidy_shifts = 0;
        }
        let of_block = |block: &mut Block| {
            pending.iter().for_each(|shift| block.apply(loss, shift));
            if tidies {
                loss.tidy(&mut block.state);
            }
            pass(block)
        };
        parallel::reduce(&mut self.blocks, &of_block, &plus)
    }

    /// A [`Self::pass`] that first computes the derivatives by an output, unless they are current.
    fn pass_in_focus<T: Send>(
        &mut self,
        output: usize,
        pass: impl Fn(&mut Block) -> T + Sync,
        plus: impl Fn(T, T) -> T + Sync,
    ) -> T {
        if self.focused.replace(output) == Some(output) {
            return self.pass(pass, plus);
        }
        let (loss, weights) = (self.loss, &self.data.layout.weights);
        let large_loss = self.large_loss();
        self.large_loss = large_loss;
        let of_block = |block: &mut Block| {
            block.focus(loss, output, weights, large_loss);
            pass(block)
        };
        self.pass(of_block, plus)
    }

    /// [`Loss::large_loss`], which may fall by at most a tenth at a time. Where most targets are equal, those
    /// rows are fitted long before the rest, and it would collapse.
    fn large_loss(&self) -> f32 {
        self.loss
            .large_loss(&mut self.blocks.iter().map(|block| &block.state))
            .max(0.9 * self.large_loss)
    }

    /// Turns to an output. `None` unless it has gradients of both signs left.
    pub fn focus(&mut self, output: usize) -> Option<Residuals> {
        if self.focused != Some(output) {
            self.pass_in_focus(output, |_| (), |(), ()| ());
        }
        let [positive, negative, squares, curvature] = self.sums();
        let mass = positive + negative;
        if positive == 0.0 || negative == 0.0 || curvature == 0.0 {
            return None;
        }
        let reach = self.loss.reach(mass, curvature);
        let typical = (squares / mass / reach).max(LEAST_TYPICAL);
        Some(Residuals {
            output,
            mass: mass / reach,
            typical,
            chance_gain: typical * reach * reach,
        })
    }

    fn sums(&self) -> [f64; 4] {
        let add = |all: [f64; 4], more: [f64; 4]| std::array::from_fn(|it| all[it] + more[it]);
        self.blocks.iter().map(Block::sums).fold([0.0; 4], add)
    }

    /// `count` positions with a positive gradient and as many with a negative one, each drawn in
    /// proportion to its size. The output is in focus.
    pub fn draw(&self, output: usize, count: usize, rng: &mut Generator) -> Vec<u32> {
        // Rounding must not lose the last draw.
        let densities = [0, 1].map(|side| count as f64 / self.sums()[side] * (1.0 + 1e-9));
        let mut next = [0, 1].map(|_| random::below(rng, 1 << PLACE_BITS) as u64);
        let mut positions = vec![0; 2 * count];
        let mut rest: [&mut [u32]; 2] = positions.split_at_mut(count).into();
        let mut task = |block: &'_ Block| {
            [0, 1].map(|side| {
                let (start, stride) =
                    (next[side] % (1 << PLACE_BITS), block.stride(densities[side]));
                next[side] = block.end_of_draw(side, start, stride);
                let drawn = ((next[side] >> PLACE_BITS) as usize).min(rest[side].len());
                let slots;
                (slots, rest[side]) = std::mem::take(&mut rest[side]).split_at_mut(drawn);
                (side, start, stride, slots)
            })
        };
        let mut tasks = Vec::from_iter(self.blocks.iter().map(|block| (block, task(block))));
        let examples = self.loss.examples(output);
        parallel::reduce(
            &mut tasks,
            &|(block, sides)| {
                for (side, start, stride, slots) in sides {
                    block.draw(*side, examples.as_ref(), *start, *stride, slots);
                }
            },
            &|(), ()| (),
        );
        positions
    }

    /// Sums the derivatives by an output under a group of rules.
    pub fn sum_by_rule(&mut self, output: usize, premises: &[&[Attribute]]) -> Sums {
        let data = self.data;
        let sum = |block: &mut Block| {
            data.match_premises(premises, block.state.window.start, &mut block.patterns);
            block.sum_patterns()
        };
        self.pass_in_focus(output, sum, Sums::plus)
    }

    /// The loss near the present scores, by the weights of a group of rules.
    pub fn quadratic(&mut self, output: usize, rules: &[Rule]) -> Quadratic {
        let (premises, signs) = group_of(rules);
        let sums = self.sum_by_rule(output, &premises[..rules.len()]);
        Quadratic::new(&sums, signs, self.loss.longest_step())
    }

    /// Adds a group of weighted rules for one output.
    pub fn add(&mut self, rules: &[Rule]) {
        let (data, (premises, mut steps)) = (self.data, group_of(rules));
        let find = |block: &mut Block| {
            data.match_premises(
                &premises[..rules.len()],
                block.state.window.start,
                &mut block.patterns,
            )
        };
        self.pass(find, |(), ()| ());
        steps.iter_mut().zip(rules).for_each(|(step, rule)| *step *= rule.weight);
        self.shift(Shift { output: rules[0].aim.output, changes: changes(0.0, steps, self.loss) });
    }

    /// Each position's gradient and curvature by the output in focus.
    pub fn derivatives(&self) -> Vec<[f32; 2]> {
        self.blocks.iter().flat_map(Block::derivatives).collect()
    }

    /// Brings the states up to date.
    pub fn settle(&mut self) {
        if self.pending.is_some() {
            self.pass(|_| (), |(), ()| ());
        }
    }

    /// The summed losses of the increasing `positions`.
    pub fn losses(&mut self, positions: &[u32]) -> Losses {
        let loss = self.loss;
        let of_block = |block: &mut Block| loss.losses(&block.state, in_block(positions, block));
        self.pass(of_block, |a, b| [a, b].into_iter().sum())
    }

    /// Adds the predictions for the increasing `positions`.
    pub fn predict(&mut self, positions: &[u32], into: &mut Vec<f64>) {
        self.settle();
        for block @ Block { state, .. } in &self.blocks {
            let rows =
                in_block(positions, block).iter().map(|&it| it as usize - state.window.start);
            rows.for_each(|row| self.loss.predict(state, row, into));
        }
    }

    /// The gradients of all rows by an output, including the rows that are held out.
    pub fn gradients(&mut self, output: usize) -> Vec<f32> {
        self.settle();
        let (Layout { weights, rows, .. }, large_loss) = (self.data.layout, self.large_loss());
        let (mut all, mut curvatures) = (vec![0.0; rows.len()], [0.0; BLOCK_ROWS]);
        for Block { state, .. } in &self.blocks {
            let (gradients, rows) = (&mut all[state.window.clone()], 0..state.window.len());
            let curvatures = &mut curvatures[rows.clone()];
            self.loss.differentiate(
                state,
                output,
                rows,
                Derivatives { gradients, curvatures, large_loss },
            );
        }
        all.iter_mut().zip(weights).for_each(|(gradient, weight)| *gradient *= weight);
        all
    }
}

fn in_block<'p>(positions: &'p [u32], block: &Block) -> &'p [u32] {
    let place = |end: usize| positions.partition_point(|&position| (position as usize) < end);
    &positions[place(block.state.window.start)..place(block.state.window.end)]
}

/// The premises, and -1 for each rule that lowers its output or else 1.
fn group_of(rules: &[Rule]) -> ([&[Attribute]; GROUP], [f64; GROUP]) {
    let (mut premises, mut signs) = ([&[][..]; GROUP], [1.0; GROUP]);
    for (index, rule) in rules.iter().enumerate() {
        (premises[index], signs[index]) = (&rule.premise, [1.0, -1.0][rule.aim.side]);
    }
    (premises, signs)
}
