//! The features that a search starts from. The model keeps only the levels that premises use.

use super::{MAX_LEVELS, Tuning, cuts};
use crate::runtime::Control;
use crate::scale::{Axis, Feature, Nulls, Variable};
use crate::table::{self, Cells};

/// The most items of a set that are searched; the rarest are left out.
pub const MAX_ITEMS: usize = 100_000;

/// `sample` holds the rows and strata that thresholds are chosen from.
pub fn feature_for(
    variable: &Variable,
    sample: &[(u32, u32)],
    strata: usize,
    tuning: &Tuning,
    control: &Control,
) -> table::Result<Feature> {
    let axis = match (variable.fixed_axis(control)?, &*variable.cells) {
        (Some(axis), _) => coarsened(axis),
        (None, Cells::Keys { keys, nulls }) => {
            let present = sample.iter().filter(|&&(row, _)| !nulls.has(row as usize));
            let pairs = present.map(|&(row, stratum)| (keys[row as usize], stratum)).collect();
            Axis::Interval(cuts::choose(variable.ordered(), pairs, strata, tuning))
        }
        (None, Cells::Labels { .. }) => {
            Axis::Nominal(frequent_labels(variable, MAX_LEVELS, tuning))
        }
        (None, _) => Axis::Set(frequent_labels(variable, MAX_ITEMS, tuning)),
    };
    let mut feature = variable.feature(axis, false);
    feature.negations = needs_negations(&feature, &variable.cells);
    Ok(feature)
}

/// With two values, "equal to the other" says it better. And where NULL has no attribute,
/// "distinct" is no range of levels.
pub fn needs_negations(feature: &Feature, cells: &Cells) -> bool {
    let values = cells.dictionary().map_or(0, |dictionary| dictionary.len());
    matches!(feature.axis, Axis::Nominal(_))
        && match feature.nulls {
            Nulls::Value => true,
            Nulls::Absent if cells.has_nulls() => false,
            _ => values > 2 || values > feature.axis.levels() as usize,
        }
}

pub fn frequent_labels(variable: &Variable, most: usize, tuning: &Tuning) -> Vec<String> {
    let Some(dictionary) = variable.cells.dictionary() else { return Vec::new() };
    let mut codes: Vec<u32> = (0..dictionary.len() as u32).collect();
    if variable.spec.new_labels.are_refused() && codes.len() <= most.min(MAX_LEVELS) {
        return variable.sorted_labels();
    }
    let unnamed = variable.unnamed_label();
    codes.retain(|&code| Some(code) != unnamed);
    if dictionary.len() > tuning.few_labels {
        let counts = variable.cells.code_counts();
        codes.retain(|&code| counts[code as usize] >= tuning.label_rows);
        codes = most_frequent(codes, &counts, most);
    }
    variable.sort_codes(codes).into_iter().map(|code| dictionary.text(code)).collect()
}

/// At most `most` of the `codes`, in any order.
pub fn most_frequent(mut codes: Vec<u32>, counts: &[u32], most: usize) -> Vec<u32> {
    if codes.len() > most {
        codes.select_nth_unstable_by_key(most, |&code| (!counts[code as usize], code));
        codes.truncate(most);
    }
    codes
}

/// Keeps evenly spaced thresholds of an axis that has more levels than a byte can tell apart.
fn coarsened(axis: Axis) -> Axis {
    let stride = (axis.levels() as usize).div_ceil(MAX_LEVELS);
    match axis {
        Axis::Interval(cuts) => {
            Axis::Interval(cuts.into_iter().skip(stride - 1).step_by(stride).collect())
        }
        Axis::Order(ranks) => Axis::Order(ranks.chunks(stride).map(<[_]>::concat).collect()),
        other => other,
    }
}
