//! From each value's parents to each value's descendants.

use std::collections::{BTreeMap, BTreeSet};

use super::Group;

/// The most pairs of a value and one of its ancestors.
const MAX_PAIRS: usize = 1_000_000;

/// A group for every label of `parents` and of `others`, in byte order.
///
/// The error is a sentence that says what is wrong with the taxonomy.
pub(super) fn groups(
    parents: &BTreeMap<String, Vec<String>>,
    others: &[String],
) -> Result<Vec<Group>, String> {
    let labels: BTreeSet<&String> =
        parents.keys().chain(parents.values().flatten()).chain(others).collect();
    let levels: BTreeMap<&String, usize> = labels.iter().copied().zip(0..).collect();
    let new_group = |&label: &&String| Group { label: label.clone(), members: Vec::new() };
    let mut groups: Vec<Group> = labels.iter().map(new_group).collect();
    let mut pairs = 0;
    for (&label, level) in labels.iter().zip(0..) {
        let mut pending = vec![label];
        while let Some(ancestor) = pending.pop() {
            let members = &mut groups[levels[ancestor]].members;
            if members.last() != Some(&level) {
                members.push(level);
                let above = parents.get(ancestor).map_or(&[][..], Vec::as_slice);
                pairs += above.len();
                pending.extend(above);
            } else if ancestor == label {
                return Err(format!("\"{label}\" is its own ancestor."));
            }
            if pairs > MAX_PAIRS {
                return Err(format!("It has over {MAX_PAIRS} pairs of a value and an ancestor."));
            }
        }
    }
    Ok(groups)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(json: &str) -> Result<Vec<Group>, String> {
        groups(&serde_json::from_str(json).unwrap(), &["rock".into()])
    }

    #[test]
    fn groups_hold_all_descendants() {
        let groups = parse(r#"{"cat": ["mammal", "animal"], "mammal": ["animal"]}"#).unwrap();
        let found: Vec<_> = groups.iter().map(|group| (&*group.label, &*group.members)).collect();
        let expected: [(&str, &[u32]); 4] =
            [("animal", &[0, 1, 2]), ("cat", &[1]), ("mammal", &[1, 2]), ("rock", &[3])];
        assert_eq!(found, expected);
    }

    #[test]
    fn a_cycle_is_refused() {
        assert_eq!(parse(r#"{"a": ["b"], "b": ["a"]}"#), Err("\"a\" is its own ancestor.".into()));
    }
}
