//! Finds the literal that narrows a cover best.

use super::criterion::{Counts, Criterion};
use super::{Literal, Sample};

/// The candidates that are still in play, with room for their counts and ranks.
#[derive(Default)]
pub struct Ranking {
    /// Each as its opposite if it has one.
    candidates: Vec<Literal>,
    counts: Vec<Counts>,
    /// Of the better of the two literals, which the lowest bit tells.
    ranks: Vec<u32>,
}

impl Ranking {
    /// `visible` has a bit for each probe, modulo 64.
    #[inline(always)]
    pub fn offer(&mut self, &Criterion { sample, side, .. }: &Criterion, visible: u64) {
        self.ranks.clear();
        self.candidates.resize(sample.candidates.len(), Literal::default());
        let mut kept = 0;
        for (index, candidate) in sample.candidates.iter().enumerate() {
            self.candidates[kept] = Literal::new(index, candidate.opposite.is_some());
            let is_visible = visible >> (candidate.probe % 64) & 1;
            kept += is_visible as usize & usize::from(candidate.sides[side & 1]);
        }
        self.candidates.truncate(kept);
    }

    /// Keeps the candidates of these probes.
    pub fn confine(&mut self, sample: &Sample, probes: &[usize]) {
        self.drop_useless();
        self.ranks.clear();
        self.candidates.retain(|it| probes.contains(&sample.candidates[it.candidate()].probe));
    }

    /// The first of the literals with the highest lead, if that is above `to_beat`, and what it
    /// leaves of the cover. Until the next offer, covers only shrink and `to_beat` only rises.
    #[inline(always)]
    pub fn best(
        &mut self,
        criterion: &Criterion,
        cover: &[u64],
        covered: Counts,
        to_beat: f32,
    ) -> Option<(Literal, Counts)> {
        self.drop_useless();
        self.counts.resize(self.candidates.len(), [0; 2]);
        for (literal, counts) in self.candidates.iter().zip(&mut self.counts) {
            *counts = criterion.count(cover, criterion.sample.column(literal.candidate()));
        }
        let root = to_beat.max(0.0) + criterion.smoothing.sqrt();
        let fewest_examples = (root * root - criterion.smoothing) as u32;
        let outside = |inside: Counts| [covered[0] - inside[0], covered[1] - inside[1]];
        self.ranks.resize(self.counts.len(), 0);
        let mut highest = 1;
        let inputs = self.counts.iter().zip(&self.candidates);
        for (rank, (&inside, literal)) in self.ranks.iter_mut().zip(inputs) {
            let mut both = [inside, outside(inside)].map(|it| {
                let helps = (it[0] >= fewest_examples) & (it[1] < covered[1]);
                u32::from(helps).wrapping_neg()
            });
            both[0] &= criterion.rank(inside) & !1;
            both[1] &= (criterion.rank(outside(inside)) | 1) & literal.flip() as u32;
            *rank = both[0].max(both[1]);
            highest = highest.max(*rank);
        }
        let best = self.ranks.iter().position(|&rank| rank == highest)?;
        let literal = Literal::new(self.candidates[best].candidate(), highest & 1 == 1);
        let counts =
            if literal.is_opposite() { outside(self.counts[best]) } else { self.counts[best] };
        (criterion.lead(counts) > to_beat).then_some((literal, counts))
    }

    /// A candidate whose rank was 0 can never help again.
    #[inline(always)]
    fn drop_useless(&mut self) {
        if self.ranks.is_empty() {
            return;
        }
        let (mut kept, candidates) = (0, &mut self.candidates[..self.ranks.len()]);
        for (index, &rank) in self.ranks.iter().enumerate() {
            candidates[kept.min(index)] = candidates[index];
            kept += usize::from(rank != 0);
        }
        self.candidates.truncate(kept);
    }
}
