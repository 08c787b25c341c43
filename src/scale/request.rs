//! The `scales` option: which scale the user asks for, column by column.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use super::{ColumnSpec, Error, Kind, Ordered, Result, Scalar, Scaling, float_key, taxonomy};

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
    bins: Option<usize>,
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

/// Reads a date, time, timestamp or interval with the server's input function.
type ParseTemporal<'a> = &'a dyn Fn(Ordered, &str) -> i64;

impl ScaleRequest {
    pub fn parse(scales: &Value) -> Result<Self> {
        let mut request = Self::default();
        for (column, value) in scales.as_object().ok_or(Error::ScalesNotAnObject)? {
            let invalid = |problem| Error::InvalidScale { column: column.clone(), problem };
            let entry = Entry::parse(value).map_err(invalid)?;
            if column != "*" {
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
    pub fn role(&self, mut spec: ColumnSpec, parse_temporal: ParseTemporal) -> Result<Role> {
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
        let invalid = |problem| Error::InvalidScale { column: spec.name.clone(), problem };
        spec.scaling = entry.scaling(spec.kind, parse_temporal).map_err(invalid)?;
        if !spec.scaling.fits(spec.kind) {
            spec.kind = Kind::Scalar(Scalar::Other);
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
        if entry.bins.is_some_and(|bins| !(2..=MAX_BINS).contains(&bins)) {
            return Err(format!("The number of bins must be between 2 and {MAX_BINS}."));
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

    fn scaling(
        &self,
        kind: Kind,
        parse_temporal: ParseTemporal,
    ) -> std::result::Result<Scaling, String> {
        let label = |text: &str| match kind.ordered() {
            Some(ordered) if !ordered.is_number() => ordered.label(parse_temporal(ordered, text)),
            Some(_) if text.contains('.') && !text.contains('e') => {
                text.trim_end_matches('0').trim_end_matches('.').to_owned()
            }
            _ => text.to_owned(),
        };
        let labels = |values: &[Value]| -> std::result::Result<Vec<String>, String> {
            values.iter().map(|value| Ok(label(&scalar_text(value)?))).collect()
        };
        if let (Some(cuts), Some(ordered)) = (&self.cuts, kind.ordered()) {
            let keys = cuts.iter().map(|cut| cut_key(ordered, &scalar_text(cut)?, parse_temporal));
            let keys: BTreeSet<i64> = keys.collect::<std::result::Result<_, _>>()?;
            if keys.is_empty() {
                return Err("There must be at least one cut.".into());
            }
            Ok(Scaling::Cuts(keys.into_iter().collect()))
        } else if let Some(bins) = self.bins {
            Ok(Scaling::Bins(bins))
        } else if let Some(order) = &self.order {
            let order = labels(order)?;
            if order.len() < 2 || order.iter().collect::<BTreeSet<_>>().len() < order.len() {
                return Err("An order lists at least two values, each of them once.".into());
            }
            Ok(Scaling::Order(order))
        } else if let Some(given) = &self.taxonomy {
            let parents = given.iter().map(|(child, parents)| Ok((label(child), labels(parents)?)));
            let parents = parents.collect::<std::result::Result<_, String>>()?;
            taxonomy::groups(&parents, &[])?;
            Ok(Scaling::Taxonomy(parents))
        } else if self.scale == Some(Name::Nominal) {
            Ok(Scaling::Nominal)
        } else {
            Ok(Scaling::default_for(kind))
        }
    }
}

fn scalar_text(value: &Value) -> std::result::Result<String, String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err("Its values must be strings, numbers or booleans.".into()),
    }
}

fn cut_key(
    ordered: Ordered,
    text: &str,
    parse_temporal: ParseTemporal,
) -> std::result::Result<i64, String> {
    if !ordered.is_number() {
        return Ok(parse_temporal(ordered, text));
    }
    let number: f64 = text.parse().map_err(|_| format!("The cut \"{text}\" is not a number."))?;
    Ok(match ordered {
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

    fn scaling(scales: Value, kind: Kind) -> Result<Scaling> {
        let role =
            ScaleRequest::parse(&scales)?.role(ColumnSpec::new("x", kind, "t"), &|_, _| 0)?;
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
