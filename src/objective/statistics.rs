//! Summaries of targets and residuals that outliers do not move.

/// The least value that has this share of the weight at or below it, or 0 if there is none.
pub fn weighted_quantile(mut rows: Vec<(f64, f64)>, quantile: f64) -> f64 {
    let weight = |rows: &[(f64, f64)]| rows.iter().map(|&(_, weight)| weight).sum::<f64>();
    let (mut left, mut rest) = (quantile * weight(&rows), &mut rows[..]);
    while rest.len() > 1 {
        let middle = rest.len() / 2;
        rest.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0));
        let (lower, upper) = rest.split_at_mut(middle);
        (left, rest) = match weight(lower) {
            below if below >= left => (left, lower),
            below => (left - below, upper),
        };
    }
    rest.first().map_or(0.0, |&(value, _)| value)
}

/// The one that a tenth of the positive values exceed. Neither ties at 0 nor outliers move it.
pub fn large_value(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.filter(|&it| it > 0.0).collect();
    let rank = values.len().checked_sub(1)? * 9 / 10;
    Some(*values.select_nth_unstable_by(rank, f64::total_cmp).1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::random;

    #[test]
    fn a_weighted_quantile_is_that_of_so_many_copies() {
        let mut rng = random::generator(1, 0);
        for rows in 1..60 {
            let mut draw = |bound| random::below(&mut rng, bound);
            let rows: Vec<(usize, usize)> = (0..rows).map(|_| (draw(20), 1 + draw(4))).collect();
            let mut copies: Vec<_> = rows.iter().flat_map(|&(it, count)| vec![it; count]).collect();
            copies.sort_unstable();
            for quantile in [0.0625, 0.5, 0.875] {
                let expected = copies[(quantile * copies.len() as f64).ceil() as usize - 1];
                let rows = rows.iter().map(|&(it, count)| (it as f64, count as f64)).collect();
                assert_eq!(weighted_quantile(rows, quantile), expected as f64);
            }
        }
    }
}
