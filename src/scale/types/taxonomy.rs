//! Values in nested groups, which the user gives as each value's parents.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::ScaleType;
use crate::runtime::{Control, checkpoint};
use crate::scale::request::{argument, invalid, label, texts};
use crate::scale::{Axis, Group, ValueParser, Variable};
use crate::table::{ColumnSpec, Error, Kind, Result, Scaling};

/// The most pairs of a value and one of its ancestors.
const MAX_PAIRS: usize = 1_000_000;

pub const TAXONOMY: ScaleType = ScaleType {
    family: None,
    check_argument: Some(|column, it| {
        argument::<BTreeMap<String, Vec<Value>>>(column, it).map(drop)
    }),
    scaling,
    fixed_axis: Some(axis),
    ..ScaleType::plain("taxonomy", |spec| matches!(spec.kind, Kind::Scalar(_)))
};

fn scaling(given: &Value, spec: &mut ColumnSpec, parser: &mut dyn ValueParser) -> Result<Scaling> {
    let mut parents: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (written_child, above) in given.as_object().into_iter().flatten() {
        let child = label(written_child, spec, parser);
        let known = parents.entry(child.clone()).or_default();
        for written in texts(&spec.name, above) {
            let written = written?;
            let parent = label(&written, spec, parser);
            // A parent that is another spelling of its child, as "yes" is of true, is no cycle.
            if parent != child || written == *written_child {
                known.push(parent);
            }
        }
    }
    groups(&spec.name, &parents, &[])?;
    Ok(Scaling::Taxonomy(parents))
}

fn axis(variable: &Variable, _: &Control) -> Result<Axis> {
    let Scaling::Taxonomy(parents) = &variable.spec.scaling else { unreachable!("no taxonomy") };
    groups(&variable.spec.name, parents, &variable.sorted_labels()).map(Axis::Taxonomy)
}

/// A group for every label of `parents` and of `others`, in byte order.
fn groups(
    column: &str,
    parents: &BTreeMap<String, Vec<String>>,
    others: &[String],
) -> Result<Vec<Group>> {
    let mut labels = BTreeSet::new();
    for label in parents.keys().chain(parents.values().flatten()).chain(others) {
        checkpoint();
        labels.insert(label);
    }
    let labels = Vec::from_iter(labels);
    let level_of = |label: &String| labels.partition_point(|&known| known < label);
    let (mut groups, mut above) = (Vec::new(), Vec::new());
    for &label in &labels {
        checkpoint();
        groups.push(Group { label: label.clone(), members: Vec::new() });
        above.push(Vec::from_iter(parents.get(label).into_iter().flatten().map(level_of)));
    }
    let (mut pairs, mut pending) = (0, Vec::new());
    for (level, label) in labels.iter().enumerate() {
        pending.push(level);
        while let Some(ancestor) = pending.pop() {
            checkpoint();
            let members = &mut groups[ancestor].members;
            if members.last() != Some(&(level as u32)) {
                members.push(level as u32);
                pairs += usize::from(ancestor != level);
                pending.extend(&above[ancestor]);
            } else if ancestor == level {
                return Err(invalid(column, format!("\"{label}\" is its own ancestor.")));
            }
            if pairs > MAX_PAIRS {
                let what = "pairs of a value and an ancestor";
                return Err(Error::ScaleTooLarge { column: column.into(), limit: MAX_PAIRS, what });
            }
        }
    }
    Ok(groups)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(json: &str) -> Result<Vec<Group>> {
        groups("x", &serde_json::from_str(json).unwrap(), &["rock".into()])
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
        let (column, problem) = ("x".into(), "\"a\" is its own ancestor.".into());
        let found = parse(r#"{"a": ["b"], "b": ["a"]}"#);
        assert_eq!(found, Err(Error::InvalidScale { column, problem }));
    }
}
