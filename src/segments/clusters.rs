//! Rows that are correlated, as those of one customer are, and so count as fewer rows.

use super::tally::Moments;
use crate::split::Groups;

pub struct Clusters {
    /// The group at each position.
    groups: Vec<u32>,
    count: usize,
    /// The share of the values' variance that lies between groups.
    luck: f64,
}

impl Clusters {
    /// `rows` and `values` have the row and its value at each position.
    pub fn new(groups: &Groups, rows: &[u32], values: &[f32]) -> Self {
        let (count, groups) =
            (groups.count, Vec::from_iter(rows.iter().map(|&row| groups.of_row[row as usize])));
        let mut each = vec![Moments::default(); count];
        groups
            .iter()
            .zip(values)
            .for_each(|(&group, &value)| each[group as usize].add(value.into()));
        let within = each.iter().map(|it| it.count * it.variance()).sum::<f64>()
            / (rows.len() - count) as f64;
        let all: Moments = values.iter().map(|&it| f64::from(it)).collect();
        Self { groups, count, luck: (1.0 - within / all.variance()).max(0.0) }
    }

    /// By how much the variance of the mean of these rows exceeds that of as many independent ones,
    /// as a share of the latter. Kish's design effect is 1 plus this excess.
    pub fn excess(&self, positions: impl Iterator<Item = u32>) -> f64 {
        let (mut sizes, mut rows, mut pairs) = (vec![0u32; self.count], 0.0, 0.0);
        for position in positions {
            let size = &mut sizes[self.groups[position as usize] as usize];
            (rows, pairs, *size) = (rows + 1.0, pairs + 2.0 * f64::from(*size), *size + 1);
        }
        self.luck * pairs / f64::max(rows, 1.0)
    }
}
