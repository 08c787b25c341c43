//! The vote that decides a row which the published rule leaves undecided.

use std::cmp::Reverse;

use super::Class;
use crate::fca::BitMatrix;
use crate::runtime::simd;

/// What `classic` and `jsm` predict unless the hypotheses of exactly one class fire.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Undecided {
    #[default]
    Null,
    Vote,
}

/// Hypotheses as voters. Those nearest to a row vote, each with its support.
pub struct Ballot {
    premises: BitMatrix,
    /// Each premise's class and support.
    votes: Vec<(usize, u64)>,
    /// A tie goes to the class with most rows, and then to the first.
    class_rows: Vec<u64>,
}

pub struct Verdict {
    pub class: usize,
    /// The attributes that the row lacks of each voter's premise. It is 0 if they fired.
    pub distance: usize,
    pub is_unanimous: bool,
}

impl Ballot {
    pub fn new(classes: &[Class], attributes: usize) -> Self {
        let class_rows = classes.iter().map(|class| class.rows).collect();
        Self { premises: BitMatrix::new(0, attributes), votes: Vec::new(), class_rows }
    }

    pub fn add(&mut self, class: usize, premise: &[u64], support: u64) {
        self.premises.push(premise);
        self.votes.push((class, support));
    }

    pub fn bytes(&self) -> usize {
        2 * BitMatrix::bytes_for(self.votes.len(), self.premises.width())
            + size_of_val(&self.votes[..])
    }

    /// The indexes of the hypotheses that vote on a row with these attributes, and their distance.
    pub fn voters(&self, row: &[u64]) -> (Vec<usize>, usize) {
        let (mut voters, mut least) = (Vec::new(), usize::MAX);
        simd::dispatch(
            #[inline(always)]
            || {
                for index in 0..self.votes.len() {
                    let mut distance = 0;
                    for (wanted, has) in self.premises.row(index).iter().zip(row) {
                        distance += (wanted & !has).count_ones() as usize;
                    }
                    if distance < least {
                        voters.clear();
                        least = distance;
                    }
                    if distance == least {
                        voters.push(index);
                    }
                }
            },
        );
        (voters, least)
    }

    pub fn count(&self, row: &[u64]) -> Verdict {
        let ((voters, distance), mut totals) =
            (self.voters(row), vec![0u128; self.class_rows.len()]);
        voters
            .iter()
            .map(|&it| self.votes[it])
            .for_each(|(class, support)| totals[class] += u128::from(support));
        let best =
            (0..totals.len()).max_by_key(|&it| (totals[it], self.class_rows[it], Reverse(it)));
        let class = best.unwrap_or(0);
        Verdict {
            class,
            distance,
            is_unanimous: voters.iter().all(|&it| self.votes[it].0 == class),
        }
    }
}
