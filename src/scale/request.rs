//! The `scales` option: which scale the user asks for, column by column.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use super::taxonomy;
use crate::runtime::checkpoint;
use crate::table::{
    ColumnSpec, Dictionary, Error, Kind, Ordered, Result, Scalar, Scaling, float_key,
};

const MAX_BINS: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Name {
    Nominal,
    Interval,
    Set,
    Bits,
    Json,
    Key,
    Ignore,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum NullReading {
    Value,
    Absent,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    scale: Option<Name>,
    cuts: Option<Vec<Value>>,
    /// A float, so that any number that is too large is refused as such.
    bins: Option<f64>,
    order: Option<Vec<Value>>,
    taxonomy: Option<BTreeMap<String, Vec<Value>>>,
    nulls: Option<NullReading>,
}

/// What a column is for.
#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    Feature(ColumnSpec),
    Key,
    Ignored,
}

#[derive(Clone, Debug, Default)]
pub struct ScaleRequest {
    named: BTreeMap<String, Entry>,
    rest: Entry,
}

/// Reads the values that a scale names, as the server does.
pub trait ValueParser {
    /// The key of a date, time, timestamp or interval.
    fn key(&mut self, ordered: Ordered, text: &str) -> i64;

    /// The label of the value that `text` stands for; `None` if the column's type has none.
    fn label(&mut self, spec: &ColumnSpec, text: &str) -> Option<String>;
}

impl ScaleRequest {
    pub fn parse(scales: &Value) -> Result<Self> {
        let mut request = Self::default();
        for (column, value) in scales.as_object().ok_or(Error::ScalesNotAnObject)? {
            checkpoint();
            let invalid = |problem| Error::InvalidScale { column: column.clone(), problem };
            let entry = Entry::parse(value).map_err(invalid)?;
            if entry.bins.is_some_and(|bins| bins > MAX_BINS as f64) {
                let (column, what) = (column.clone(), "bins");
                return Err(Error::ScaleTooLarge { column, limit: MAX_BINS, what });
            } else if column != "*" {
                request.named.insert(column.clone(), entry);
            } else if entry.scale == Some(Name::Key) {
                return Err(invalid("Only a named column can be the key.".into()));
            } else {
                request.rest = entry;
            }
        }
        let mut keys = request.named.iter().filter(|(_, entry)| entry.scale == Some(Name::Key));
        if let (Some((first, _)), Some((second, _))) = (keys.next(), keys.next()) {
            let problem = format!("Column \"{first}\" is already the key.");
            return Err(Error::InvalidScale { column: second.clone(), problem });
        }
        Ok(request)
    }

    /// The columns that are mentioned by name.
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.named.keys().map(String::as_str)
    }

    pub fn names(&self, column: &str) -> bool {
        self.named.contains_key(column)
    }

    /// Applies the request to a column that has its default scale. The scale of `"*"` applies
    /// only to the columns that it fits.
    pub fn role(&self, mut spec: ColumnSpec, parser: &mut dyn ValueParser) -> Result<Role> {
        let named = self.named.get(&spec.name);
        let entry = named.unwrap_or(&self.rest);
        spec.null_is_value = entry.nulls.or(self.rest.nulls) != Some(NullReading::Absent);
        match (entry.scale, entry.misfit(spec.kind)) {
            (Some(Name::Key), _) => return Ok(Role::Key),
            (Some(Name::Ignore), _) => return Ok(Role::Ignored),
            (_, Some(scale)) if named.is_some() => {
                let (column, type_name) = (spec.name, spec.type_name);
                return Err(Error::ScaleDoesNotFit { column, scale, type_name });
            }
            (_, Some(_)) => return Ok(Role::Feature(spec)),
            (_, None) => {}
        }
        spec.scaling = entry.scaling(&spec, parser)?;
        if !spec.scaling.fits(spec.kind) {
            // The text of an array has the array's collation.
            let is_collated = spec.kind == Kind::Array(Scalar::CollatedText);
            spec.kind =
                Kind::Scalar(if is_collated { Scalar::CollatedText } else { Scalar::Other });
        }
        Ok(Role::Feature(spec))
    }
}

impl Entry {
    fn parse(value: &Value) -> std::result::Result<Self, String> {
        let parsed = match value {
            Value::String(_) => {
                Name::deserialize(value).map(|name| Self { scale: Some(name), ..Self::default() })
            }
            Value::Object(_) => Self::deserialize(value),
            _ => return Err("A scale is a string or an object.".into()),
        };
        let entry =
            parsed.map_err(|error| format!("Found {}.", error.to_string().replace('`', "\"")))?;
        let thresholds = [entry.cuts.is_some(), entry.bins.is_some()];
        let repeats_interval = entry.scale == Some(Name::Interval) && thresholds.contains(&true);
        let others = [
            entry.order.is_some(),
            entry.taxonomy.is_some(),
            entry.scale.is_some() && !repeats_interval,
        ];
        if thresholds.into_iter().chain(others).filter(|&given| given).count() > 1 {
            return Err("A column takes one scale.".into());
        }
        if entry.bins.is_some_and(|bins| bins < 2.0 || bins.fract() != 0.0) {
            return Err("The number of bins must be whole, and at least 2.".into());
        }
        Ok(entry)
    }

    /// The name of the scale, if a column of this kind cannot have it.
    fn misfit(&self, kind: Kind) -> Option<&'static str> {
        let (is_ordered, is_scalar) = (kind.ordered().is_some(), matches!(kind, Kind::Scalar(_)));
        match self.scale {
            _ if self.cuts.is_some() && !is_ordered => Some("cuts"),
            _ if self.bins.is_some() && !is_ordered => Some("bins"),
            _ if self.order.is_some() && !is_scalar => Some("order"),
            _ if self.taxonomy.is_some() && !is_scalar => Some("taxonomy"),
            Some(Name::Interval) if !is_ordered => Some("interval"),
            Some(Name::Set) if !matches!(kind, Kind::Array(_) | Kind::Lexemes) => Some("set"),
            Some(Name::Bits) if kind != Kind::Bits => Some("bits"),
            Some(Name::Json) if !kind.is_json() => Some("json"),
            _ => None,
        }
    }

    fn scaling(&self, spec: &ColumnSpec, parser: &mut dyn ValueParser) -> Result<Scaling> {
        let invalid = |problem| Error::InvalidScale { column: spec.name.clone(), problem };
        let text = |value| scalar_text(value).map_err(invalid);
        if let (Some(cuts), Some(ordered)) = (&self.cuts, spec.kind.ordered()) {
            let keys =
                cuts.iter().map(|cut| cut_key(ordered, &text(cut)?, parser).map_err(invalid));
            let keys: BTreeSet<i64> = keys.collect::<Result<_>>()?;
            if keys.is_empty() {
                return Err(invalid("There must be at least one cut.".into()));
            }
            return Ok(Scaling::Cuts(keys.into_iter().collect()));
        }
        // What is no value of the type, such as the name of a group, stays as it was written.
        let mut label = |text: &str| parser.label(spec, text).unwrap_or_else(|| text.to_owned());
        if let Some(bins) = self.bins {
            Ok(Scaling::Bins(bins as usize))
        } else if let Some(order) = &self.order {
            let order = order.iter().map(|value| Ok(label(&text(value)?)));
            let order: Vec<String> = order.collect::<Result<_>>()?;
            if order.len() < 2 || order.iter().collect::<Dictionary>().len() < order.len() {
                return Err(invalid(
                    "An order lists at least two values, each of them once.".into(),
                ));
            }
            Ok(Scaling::Order(order))
        } else if let Some(given) = &self.taxonomy {
            let mut parents: BTreeMap<String, Vec<String>> = BTreeMap::new();
            for (written_child, above) in given {
                let child = label(written_child);
                let known = parents.entry(child.clone()).or_default();
                for parent in above {
                    let written = text(parent)?;
                    let parent = label(&written);
                    // Calling true "yes" names it anew, and is no cycle.
                    if parent != child || written == *written_child {
                        known.push(parent);
                    }
                }
            }
            taxonomy::groups(&spec.name, &parents, &[])?;
            Ok(Scaling::Taxonomy(parents))
        } else if self.scale == Some(Name::Nominal) {
            Ok(Scaling::Nominal)
        } else {
            Ok(Scaling::default_for(spec.kind))
        }
    }
}

fn scalar_text(value: &Value) -> std::result::Result<String, String> {
    checkpoint();
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err("Its values must be strings, numbers or booleans.".into()),
    }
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const INTEGER: Kind = Kind::Scalar(Scalar::Ordered(Ordered::Integer));
    const TEXT: Kind = Kind::Scalar(Scalar::Text);

    struct Numbers;

    impl ValueParser for Numbers {
        fn key(&mut self, _: Ordered, _: &str) -> i64 {
            0
        }

        fn label(&mut self, _: &ColumnSpec, text: &str) -> Option<String> {
            Some(text.parse::<f64>().ok()?.to_string())
        }
    }

    fn scaling(scales: Value, kind: Kind) -> Result<Scaling> {
        let role =
            ScaleRequest::parse(&scales)?.role(ColumnSpec::new("x", kind, "t"), &mut Numbers)?;
        let Role::Feature(spec) = role else { panic!("{role:?}") };
        Ok(spec.scaling)
    }

    #[test]
    fn the_wildcard_applies_where_it_fits() {
        assert_eq!(scaling(json!({"*": {"bins": 4}}), INTEGER), Ok(Scaling::Bins(4)));
        assert_eq!(scaling(json!({"*": {"bins": 4}}), TEXT), Ok(Scaling::Nominal));
        assert_eq!(scaling(json!({"*": "ignore", "x": "nominal"}), INTEGER), Ok(Scaling::Nominal));
    }

    #[test]
    fn cuts_are_sorted_and_fitted_to_the_type() {
        let cuts = json!({"x": {"cuts": [65, 17.5, "18", 9007199254740993i64]}});
        assert_eq!(scaling(cuts, INTEGER), Ok(Scaling::Cuts(vec![18, 65, 9007199254740993])));
    }

    #[test]
    fn malformed_scales_are_refused() {
        let malformed = [
            json!("ordinal"),
            json!(3),
            json!({"bins": 1}),
            json!({"cuts": []}),
            json!({"cuts": ["a"]}),
            json!({"bins": 3, "cuts": [1]}),
            json!({"order": [1, 1.0]}),
            json!({"null": "absent"}),
        ];
        for scale in malformed {
            let result = scaling(json!({"x": scale}), INTEGER);
            assert!(matches!(result, Err(Error::InvalidScale { .. })), "{scale}: {result:?}");
        }
        assert!(matches!(
            scaling(json!({"x": "interval"}), TEXT),
            Err(Error::ScaleDoesNotFit { .. })
        ));
    }
}
