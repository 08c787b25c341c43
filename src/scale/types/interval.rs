//! Thresholds on ordered values: wherever they help, as listed, or between bins of equal size.

use std::collections::BTreeSet;

use serde_json::Value;

use super::ScaleType;
use crate::runtime::{Control, sorting};
use crate::scale::request::{argument, check_list, invalid, texts};
use crate::scale::{Axis, ValueParser, Variable};
use crate::table::{ColumnSpec, Error, Ordered, Result, Scaling, float_key};

const MAX_BINS: usize = 10_000;

pub const INTERVAL: ScaleType = ScaleType::plain("interval", |spec| spec.kind.ordered().is_some());

pub const CUTS: ScaleType = ScaleType {
    name: "cuts",
    check_argument: Some(check_list),
    scaling: listed_cuts,
    fixed_axis: Some(axis),
    ..INTERVAL
};

pub const BINS: ScaleType = ScaleType {
    name: "bins",
    check_argument: Some(|column, bins| bin_count(column, bins).map(drop)),
    scaling: |bins, spec, _| bin_count(&spec.name, bins).map(Scaling::Bins),
    ..CUTS
};

fn bin_count(column: &str, bins: &Value) -> Result<usize> {
    // Read as a float, so that a huge number is refused as too large and not as malformed.
    let bins: f64 = argument(column, bins)?;
    if bins < 2.0 || bins.fract() != 0.0 {
        Err(invalid(column, "The number of bins must be whole, and at least 2."))
    } else if bins > MAX_BINS as f64 {
        Err(Error::ScaleTooLarge { column: column.into(), limit: MAX_BINS, what: "bins" })
    } else {
        Ok(bins as usize)
    }
}

fn listed_cuts(
    cuts: &Value,
    spec: &mut ColumnSpec,
    parser: &mut dyn ValueParser,
) -> Result<Scaling> {
    let ordered = spec.kind.ordered().unwrap_or(Ordered::Numeric);
    let keys = texts(&spec.name, cuts)
        .map(|cut| cut_key(ordered, &cut?, parser).map_err(|problem| invalid(&spec.name, problem)));
    let keys: BTreeSet<i64> = keys.collect::<Result<_>>()?;
    if keys.is_empty() {
        return Err(invalid(&spec.name, "There must be at least one cut."));
    }
    Ok(Scaling::Cuts(keys.into_iter().collect()))
}

fn cut_key(
    ordered: Ordered,
    text: &str,
    parser: &mut dyn ValueParser,
) -> std::result::Result<i64, String> {
    if !ordered.is_number() {
        return Ok(parser.key(ordered, text));
    }
    let number: f64 = text.parse().map_err(|_| format!("The cut \"{text}\" is not a number."))?;
    Ok(match ordered {
        Ordered::Integer if number.is_nan() => return Err("No integer is NaN.".into()),
        Ordered::Integer => text.parse().unwrap_or(number.ceil() as i64),
        Ordered::Real => float_key(f64::from(number as f32)),
        _ => float_key(number),
    })
}

fn axis(variable: &Variable, control: &Control) -> Result<Axis> {
    Ok(Axis::Interval(match &variable.spec.scaling {
        Scaling::Cuts(listed) => listed.clone(),
        Scaling::Bins(bins) => cuts(variable, *bins, control)?,
        _ => unreachable!("only cuts and bins fix thresholds"),
    }))
}

/// Every distinct key but the least, or round cuts between `bins` groups of equal size.
pub fn cuts(variable: &Variable, bins: usize, control: &Control) -> Result<Vec<i64>> {
    let mut sorted: Vec<i64> = variable.cells.present_keys().collect();
    sorting::sort_by_key(&mut sorted, |&key| key, control)?;
    let steps = || (1..sorted.len()).filter(|&index| sorted[index - 1] < sorted[index]);
    if steps().count() < bins {
        return Ok(steps().map(|index| sorted[index]).collect());
    }
    // Each bin takes its share of what is left, so one frequent value costs only one bin.
    let (mut cuts, mut start) = (Vec::new(), 0);
    for index in steps() {
        let bins_left = bins - cuts.len();
        if bins_left > 1 && (index - start) * bins_left >= sorted.len() - start {
            cuts.push(variable.ordered().round_cut(sorted[index - 1], sorted[index]));
            start = index;
        }
    }
    if let Some(last) = steps().next_back().filter(|&last| last > start && cuts.len() + 1 < bins) {
        cuts.push(variable.ordered().round_cut(sorted[last - 1], sorted[last]));
    }
    Ok(cuts)
}
