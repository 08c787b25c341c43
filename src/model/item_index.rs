//! Finds the slots whose `Has` attributes a row has, in time that grows with the row's items.

use crate::fca::BitSet;

pub struct ItemIndex {
    pub needing_none: BitSet,
    /// How many items each slot needs, if any needs one.
    needed: Vec<u32>,
    /// Pairs of an attribute and a slot that needs it, sorted.
    needs: Vec<(u32, u32)>,
}

/// The working memory of one caller.
pub struct Tally {
    /// Per slot, how many of its items the row has. All are zero between rows.
    found: Vec<u32>,
    satisfied: BitSet,
}

impl ItemIndex {
    /// `used` are the slots that hold a premise.
    pub fn new(mut used: BitSet, mut needs: Vec<(u32, u32)>) -> Self {
        let mut needed = vec![0; if needs.is_empty() { 0 } else { used.universe() }];
        for &(_, slot) in &needs {
            needed[slot as usize] += 1;
            used.remove(slot as usize);
        }
        needs.sort_unstable();
        Self { needing_none: used, needed, needs }
    }

    pub fn tally(&self) -> Tally {
        Tally { found: vec![0; self.needed.len()], satisfied: self.needing_none.clone() }
    }

    pub fn satisfied<'a>(&self, items: &mut Vec<u32>, tally: &'a mut Tally) -> &'a BitSet {
        let Tally { found, satisfied } = tally;
        satisfied.copy_from_slice(&self.needing_none);
        items.sort_unstable();
        items.dedup();
        let slots_needing = |&item: &u32| {
            let rest = &self.needs[self.needs.partition_point(|&(needed, _)| needed < item)..];
            rest.iter()
                .take_while(move |&&(needed, _)| needed == item)
                .map(|&(_, slot)| slot as usize)
        };
        for slot in items.iter().flat_map(slots_needing) {
            found[slot] += 1;
            if found[slot] == self.needed[slot] {
                satisfied.insert(slot);
            }
        }
        items.iter().flat_map(slots_needing).for_each(|slot| found[slot] = 0);
        satisfied
    }
}
