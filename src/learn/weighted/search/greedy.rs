//! Generalises an intent towards an irredundant test, by taking its best attributes one by one.

use super::Literal;
use super::criterion::{Counts, Criterion};

/// Room for the counts and ranks of the literals that are still in play.
#[derive(Default)]
pub struct Greedy {
    counts: Vec<Counts>,
    ranks: Vec<u32>,
}

impl Greedy {
    /// Moves literals from `intent` to `chosen`, whose objects `cover` holds before and after.
    /// Returns the gain of the result, net of the cost of its conditions.
    #[inline(always)]
    pub fn extend(
        &mut self,
        criterion: &Criterion,
        chosen: &mut Vec<Literal>,
        cover: &mut [u64],
        intent: &mut Vec<Literal>,
    ) -> f32 {
        let mut covered = criterion.count(cover, cover);
        while chosen.len() < criterion.tuning.conditions && covered[1] > 0 {
            // Fixed sizes let the cover stay in registers.
            match cover.len() {
                8 => self.count::<4>(criterion, cover, covered, intent),
                16 => self.count::<8>(criterion, cover, covered, intent),
                32 => self.count::<16>(criterion, cover, covered, intent),
                64 => self.count::<32>(criterion, cover, covered, intent),
                _ => self.count::<64>(criterion, cover, covered, intent),
            }
            let to_beat =
                if chosen.is_empty() { f32::MIN } else { criterion.lead_to_beat(covered) };
            let best = self.rank(criterion, covered, to_beat);
            let Some(best) = best.filter(|&it| criterion.lead(self.counts[it]) > to_beat) else {
                break;
            };
            criterion.sample.narrow(cover, intent[best]);
            chosen.push(intent[best]);
            covered = self.counts[best];
            self.drop_useless(intent);
        }
        match criterion.lead(covered) {
            lead if lead > 0.0 => {
                let cost = criterion.condition_cost * (chosen.len() as f32 - 1.0);
                (lead * lead - cost).max(f32::MIN_POSITIVE)
            }
            _ => 0.0,
        }
    }

    /// Counts what each literal leaves of the cover. A side has `HALF` words.
    #[inline(always)]
    fn count<const HALF: usize>(
        &mut self,
        criterion: &Criterion,
        cover: &[u64],
        covered: Counts,
        intent: &[Literal],
    ) {
        let (columns, side) = (criterion.sample.sides::<HALF>(), criterion.side % 2);
        let cover = cover.as_chunks::<HALF>().0;
        let (examples, counter_examples) = (cover[side], cover[1 - side]);
        let covered = u64::from(covered[0]) | u64::from(covered[1]) << 32;
        self.counts.resize(intent.len(), [0; 2]);
        for (literal, counts) in intent.iter().zip(&mut self.counts) {
            let column = &columns[literal.candidate()];
            let mut inside = 0;
            for word in 0..HALF {
                let low = (examples[word] & column[side][word]).count_ones();
                let high = (counter_examples[word] & column[1 - side][word]).count_ones();
                inside += u64::from(low) + (u64::from(high) << 32);
            }
            let outside = covered - inside;
            let both = std::hint::select_unpredictable(literal.is_opposite(), outside, inside);
            *counts = [both as u32, (both >> 32) as u32];
        }
    }

    /// Ranks the literals by their lead, with 0 for those that can never help, and finds the best.
    #[inline(always)]
    fn rank(&mut self, criterion: &Criterion, covered: Counts, to_beat: f32) -> Option<usize> {
        let root = to_beat.max(0.0) + criterion.smoothing.sqrt();
        let fewest_examples = (root * root - criterion.smoothing) as u32;
        self.ranks.resize(self.counts.len(), 0);
        let mut highest = 1;
        for (rank, &counts) in self.ranks.iter_mut().zip(&self.counts) {
            let helps = (counts[0] >= fewest_examples) & (counts[1] < covered[1]);
            // Positive floats order as their bits do, and integers have a vector maximum.
            *rank = if helps { (criterion.lead(counts) + 128.0).to_bits() } else { 0 };
            highest = highest.max(*rank);
        }
        self.ranks.iter().position(|&rank| rank == highest)
    }

    #[inline(always)]
    fn drop_useless(&self, intent: &mut Vec<Literal>) {
        let (mut kept, literals) = (0, &mut intent[..self.ranks.len()]);
        for (index, &rank) in self.ranks.iter().enumerate() {
            literals[kept.min(index)] = literals[index];
            kept += usize::from(rank != 0);
        }
        intent.truncate(kept);
    }
}
