//! The vote that decides a row which the published rule leaves undecided.

use std::cmp::Reverse;

use super::Class;
use crate::fca::{BitMatrix, BitSet};
use crate::runtime::simd;
use crate::scale::Scale;

/// What `classic` and `jsm` predict unless the hypotheses of exactly one class fire.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Undecided {
    #[default]
    Null,
    Vote,
}

/// Hypotheses as voters. The hypotheses nearest to a row vote, each with its support.
pub struct Ballot {
    premises: BitMatrix,
    /// Each premise's class and support.
    votes: Vec<(usize, u64)>,
    /// The attributes that are items of a set, such as words.
    items: BitSet,
    /// A tie goes to the class with most rows, and then to the first.
    class_rows: Vec<u64>,
}

pub struct Verdict {
    pub class: usize,
    pub has_fired: bool,
    pub is_unanimous: bool,
}

impl Ballot {
    pub fn new(classes: &[Class], scale: &Scale) -> Self {
        Self {
            premises: BitMatrix::new(0, scale.attributes().len()),
            votes: Vec::new(),
            items: scale.items(),
            class_rows: classes.iter().map(|class| class.rows).collect(),
        }
    }

    pub fn add(&mut self, class: usize, premise: &[u64], support: u64) {
        self.premises.push(premise);
        self.votes.push((class, support));
    }

    pub fn bytes(&self) -> usize {
        2 * BitMatrix::bytes_for(self.votes.len(), self.premises.width())
            + size_of_val(&self.votes[..])
    }

    /// The indexes of the hypotheses that vote on a row with these attributes, and whether they
    /// fired.
    ///
    /// A premise of a single item, such as a word, is at most one attribute away from every row. So
    /// a premise must share an attribute with the row, and each item that they share brings it
    /// nearer.
    pub fn voters(&self, row: &[u64]) -> (Vec<usize>, bool) {
        const FIRED: i64 = i64::MIN;
        let (mut voters, mut least) = (Vec::new(), i64::MAX);
        simd::dispatch(
            #[inline(always)]
            || {
                for index in 0..self.votes.len() {
                    let (mut lacking, mut shared_items, mut shared) = (0, 0, 0);
                    let words = self.premises.row(index).iter().zip(row).zip(&self.items[..]);
                    for ((wanted, has), items) in words {
                        lacking += i64::from((wanted & !has).count_ones());
                        shared_items += i64::from((wanted & has & items).count_ones());
                        shared |= wanted & has;
                    }
                    let distance = match (lacking, shared) {
                        (0, _) => FIRED,
                        (_, 0) => continue,
                        _ => lacking - shared_items,
                    };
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
        (voters, least == FIRED)
    }

    pub fn count(&self, row: &[u64]) -> Verdict {
        let ((voters, has_fired), mut totals) =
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
            has_fired,
            is_unanimous: voters.iter().all(|&it| self.votes[it].0 == class),
        }
    }
}
