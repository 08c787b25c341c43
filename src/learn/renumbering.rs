//! Moves the intents and premises of hypotheses to another numbering of the attributes.

use rayon::prelude::*;

use crate::fca::BitSet;
use crate::model::Hypothesis;
use crate::runtime::{Control, Result};

/// `kept` has the old number of each new attribute, and `attributes` is the old number of them.
pub fn renumber(
    hypotheses: &mut [Hypothesis],
    attributes: usize,
    kept: &[usize],
    control: &Control,
) -> Result<()> {
    let renumbering = Renumbering::new(attributes, kept);
    hypotheses.par_iter_mut().try_for_each(|it| {
        (it.intent, it.premise) = (renumbering.apply(&it.intent), renumbering.apply(&it.premise));
        control.check()
    })
}

/// An intent has hundreds of neighbouring thresholds, so attributes move in runs and not one by one.
struct Renumbering {
    /// For each old attribute that is kept: its new number, and how many attributes from it on stay
    /// neighbours within one word of either numbering.
    runs: Vec<Option<(u32, u8)>>,
    kept: usize,
}

impl Renumbering {
    fn new(attributes: usize, kept: &[usize]) -> Self {
        let (mut runs, mut length) = (vec![None; attributes], 0);
        for (new, &old) in kept.iter().enumerate().rev() {
            let goes_on = kept.get(new + 1) == Some(&(old + 1)) && new % 64 < 63 && old % 64 < 63;
            length = if goes_on { length + 1 } else { 1 };
            runs[old] = Some((new as u32, length));
        }
        Self { runs, kept: kept.len() }
    }

    fn apply(&self, set: &[u64]) -> BitSet {
        let mut moved = BitSet::empty(self.kept);
        for (index, mut word) in set.iter().copied().enumerate() {
            while word != 0 {
                let bit = word.trailing_zeros();
                let run = self.runs[64 * index + bit as usize];
                let members = word >> bit & u64::MAX >> (64 - run.map_or(1, |(_, length)| length));
                word ^= members << bit;
                if let Some((new, _)) = run {
                    moved[new as usize / 64] |= members << (new % 64);
                }
            }
        }
        moved
    }
}

#[cfg(test)]
mod tests {
    use rand::seq::SliceRandom;

    use super::*;
    use crate::runtime::random;

    #[test]
    fn runs_move_as_single_attributes_would() {
        let rng = &mut random::generator(0, 0);
        for attributes in [0, 1, 63, 64, 65, 700] {
            for run in [1, 7, 64, 150] {
                let all = Vec::from_iter((0..attributes).filter(|_| random::below(rng, 90) > 0));
                let mut runs = Vec::from_iter(all.chunks(run));
                runs.shuffle(rng);
                let kept = runs.concat();
                for members in [1, 5, 10] {
                    let is_member = |_: &usize| random::below(rng, 10) < members;
                    let set = BitSet::from_members(attributes, (0..attributes).filter(is_member));
                    let moved = (0..kept.len()).filter(|&new| set.has(kept[new]));
                    assert_eq!(
                        Renumbering::new(attributes, &kept).apply(&set),
                        BitSet::from_members(kept.len(), moved)
                    );
                }
            }
        }
    }
}
