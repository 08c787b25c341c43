//! Sorting that can be cancelled.

use super::{Control, Result};

/// An unstable sort. Long slices are halved at their median, with a check before each pass.
pub fn sort_by_key<T, K: Ord>(
    items: &mut [T],
    key: impl Fn(&T) -> K + Copy,
    control: &Control,
) -> Result<()> {
    const BRIEF: usize = 1 << 19;
    control.check()?;
    if items.len() <= BRIEF {
        items.sort_unstable_by_key(key);
        return Ok(());
    }
    let (low, _, high) = items.select_nth_unstable_by_key(items.len() / 2, key);
    sort_by_key(low, key, control)?;
    sort_by_key(high, key, control)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::{Error, random};

    #[test]
    fn a_long_slice_is_sorted_unless_cancelled() {
        let control = Control::unlimited();
        let mut items: Vec<u64> = (0..1_200_000).map(|it| random::hash(1, it) % 50_000).collect();
        let mut expected = items.clone();
        expected.sort_unstable();
        sort_by_key(&mut items, |&item| item, &control).unwrap();
        assert!(items == expected);
        control.cancel();
        assert_eq!(sort_by_key(&mut items, |&item| item, &control), Err(Error::Cancelled));
    }
}
