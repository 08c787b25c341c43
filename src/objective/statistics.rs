//! Summaries of targets and residuals that outliers do not move.

/// The least value that has the share `quantile` of the weight at or below it, or 0 if there are no
/// values.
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

/// The weighted 90th percentile of the positive values. Ties at 0 do not move it, nor do outliers
/// while they are fewer than half.
pub fn large_value(rows: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
    const MOST_MEDIANS: f64 = 30.0;
    let mut rows = Vec::from_iter(rows.filter(|it| it.0 > 0.0));
    let median = Some(weighted_quantile(rows.clone(), 0.5)).filter(|&it| it > 0.0)?;
    rows.retain(|it| it.0 <= MOST_MEDIANS * median);
    Some(weighted_quantile(rows, 0.9))
}

/// Without `weights`, all values count alike.
pub fn weighted_mean(values: impl Iterator<Item = f64>, weights: &[f32]) -> f64 {
    let weights = weights.iter().map(|&it| f64::from(it)).chain(std::iter::repeat(1.0));
    let add = |[sum, total]: [f64; 2], (value, weight): (f64, f64)| {
        [sum + weight * value, total + weight]
    };
    let [sum, total] = values.zip(weights).fold([0.0; 2], add);
    sum / total.max(f64::MIN_POSITIVE)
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
