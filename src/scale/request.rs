//! The `scales` option: which scale the user asks for, column by column.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::types::{self, ScaleType};
use crate::runtime::checkpoint;
use crate::table::{
    CatalogName, ColumnSpec, Error, Kind, Ordered, Reading, Result, Scalar, Scaling,
};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum NullReading {
    Value,
    Absent,
}

#[derive(Clone, Debug, Default)]
enum Choice {
    #[default]
    Default,
    /// A scale with its argument, or with `null`.
    Scale(&'static ScaleType, Value),
    Key,
    Ignore,
}

#[derive(Clone, Debug, Default)]
struct Entry {
    choice: Choice,
    nulls: Option<NullReading>,
}

/// What a column is for.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "it is matched at once, and never stored")]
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

    fn is_zone(&mut self, name: &str) -> bool;

    /// The text search configuration of this name.
    fn configuration(&mut self, name: &str) -> Option<CatalogName>;
}

impl ScaleRequest {
    pub fn parse(scales: &Value) -> Result<Self> {
        let mut request = Self::default();
        for (column, value) in scales.as_object().ok_or(Error::ScalesNotAnObject)? {
            checkpoint();
            let entry = Entry::parse(column, value)?;
            if column != "*" {
                request.named.insert(column.clone(), entry);
            } else if let Choice::Key = entry.choice {
                return Err(invalid(column, "Only a named column can be the key."));
            } else {
                request.rest = entry;
            }
        }
        let mut keys = request.named.iter().filter(|(_, it)| matches!(it.choice, Choice::Key));
        if let (Some((first, _)), Some((second, _))) = (keys.next(), keys.next()) {
            return Err(invalid(second, format!("Column \"{first}\" is already the key.")));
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

    /// The family of the scale that is asked for: by the column's name, or by `"*"` if that fits.
    pub fn asked(&self, spec: &ColumnSpec) -> Option<&'static str> {
        let named = self.named.get(&spec.name);
        match named.unwrap_or(&self.rest).choice {
            Choice::Scale(scale, _) if named.is_some() || (scale.fits)(spec) => {
                scale.family.or(Some(scale.name))
            }
            _ => None,
        }
    }

    /// Whether the scale that is asked for comes with an argument, such as a language.
    pub fn has_argument(&self, spec: &ColumnSpec) -> bool {
        let entry = self.named.get(&spec.name).unwrap_or(&self.rest);
        matches!(&entry.choice, Choice::Scale(_, argument) if !argument.is_null())
    }

    /// Whether a column of text is to be ordered, by a type that only its values can show.
    pub fn orders_text(&self, spec: &ColumnSpec) -> bool {
        spec.is_parsable() && matches!(self.asked(spec), Some("interval" | "calendar"))
    }

    /// Applies the request to a column that has its default scale. The scale of `"*"` applies
    /// only to the columns that it fits.
    pub fn role(&self, mut spec: ColumnSpec, parser: &mut dyn ValueParser) -> Result<Role> {
        let named = self.named.get(&spec.name);
        let entry = named.unwrap_or(&self.rest);
        spec.null_is_value = entry.nulls.or(self.rest.nulls) != Some(NullReading::Absent);
        spec.scaling = match &entry.choice {
            Choice::Key => return Ok(Role::Key),
            Choice::Ignore => return Ok(Role::Ignored),
            Choice::Default => return Ok(Role::Feature(spec)),
            Choice::Scale(scale, argument) if (scale.fits)(&spec) => {
                (scale.scaling)(argument, &mut spec, parser)?
            }
            // Thresholds on an array can only be those of its positions.
            Choice::Scale(ScaleType { name: "interval", .. }, _)
                if named.is_some() && Scaling::Vector.fits(spec.kind) =>
            {
                Scaling::Vector
            }
            Choice::Scale(scale, _) if named.is_some() => {
                let (column, type_name) = (spec.name, spec.type_name);
                return Err(Error::ScaleDoesNotFit { column, scale: scale.name, type_name });
            }
            Choice::Scale(..) => return Ok(Role::Feature(spec)),
        };
        if !spec.scaling.fits(spec.kind) {
            spec.reading = Reading::Plain;
            // The text of an array has the array's collation.
            let is_collated = spec.kind == Kind::Array(Scalar::CollatedText);
            spec.kind =
                Kind::Scalar(if is_collated { Scalar::CollatedText } else { Scalar::Other });
        }
        Ok(Role::Feature(spec))
    }
}

impl Entry {
    fn parse(column: &str, value: &Value) -> Result<Self> {
        let fields = match value {
            Value::String(name) => return Ok(Self { choice: by_name(column, name)?, nulls: None }),
            Value::Object(fields) => fields,
            _ => return Err(invalid(column, "A scale is a string or an object.")),
        };
        let checks = || types::ALL.iter().filter_map(|it| Some((it, it.check_argument?)));
        let (mut entry, mut name, mut given) = (Self::default(), None, Vec::new());
        for (field, value) in fields {
            match (&**field, checks().find(|(scale, _)| scale.name == field)) {
                ("scale", _) => name = argument::<Option<String>>(column, value)?,
                ("nulls", _) => entry.nulls = argument(column, value)?,
                (_, Some(found)) => given.extend((!value.is_null()).then_some((found, value))),
                (_, None) => {
                    let known = ["scale"].into_iter().chain(checks().map(|(it, _)| it.name));
                    return Err(unknown(column, "field", field, known.chain(["nulls"])));
                }
            }
        }
        let name = name.as_deref();
        entry.choice = name.map_or(Ok(Choice::Default), |name| by_name(column, name))?;
        match given[..] {
            [] => {}
            [((scale, check), value)] if name.is_none() || name == scale.family => {
                check(column, value)?;
                entry.choice = Choice::Scale(scale, value.clone());
            }
            _ => return Err(invalid(column, "A column takes one scale.")),
        }
        Ok(entry)
    }
}

fn by_name(column: &str, name: &str) -> Result<Choice> {
    let scales = || types::ALL.iter().filter(|scale| scale.family == Some(scale.name));
    match (name, scales().find(|scale| scale.name == name)) {
        ("key", _) => Ok(Choice::Key),
        ("ignore", _) => Ok(Choice::Ignore),
        (_, Some(scale)) => Ok(Choice::Scale(scale, Value::Null)),
        (_, None) => {
            let known = scales().map(|scale| scale.name).chain(["key", "ignore"]);
            Err(unknown(column, "variant", name, known))
        }
    }
}

fn unknown<'a>(
    column: &str,
    what: &str,
    name: &str,
    known: impl Iterator<Item = &'a str>,
) -> Error {
    let known = Vec::from_iter(known).join("\", \"");
    invalid(column, format!("Found unknown {what} \"{name}\", expected one of \"{known}\"."))
}

pub(super) fn invalid(column: &str, problem: impl Into<String>) -> Error {
    Error::InvalidScale { column: column.into(), problem: problem.into() }
}

pub(super) fn argument<'a, T: Deserialize<'a>>(column: &str, value: &'a Value) -> Result<T> {
    T::deserialize(value)
        .map_err(|error| invalid(column, format!("Found {error}.").replace('`', "\"")))
}

pub(super) fn check_list(column: &str, list: &Value) -> Result<()> {
    argument::<Vec<serde::de::IgnoredAny>>(column, list).map(drop)
}

/// The values of a list that was checked, as they were written.
pub(super) fn texts(column: &str, list: &Value) -> impl Iterator<Item = Result<String>> {
    list.as_array().into_iter().flatten().map(move |value| {
        checkpoint();
        match value {
            Value::String(text) => Ok(text.clone()),
            Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
            _ => Err(invalid(column, "Its values must be strings, numbers or booleans.")),
        }
    })
}

/// The label of a listed value. Text that is no value of the column's type, such as the name of a
/// group, stays as it was written.
pub(super) fn label(text: &str, spec: &ColumnSpec, parser: &mut dyn ValueParser) -> String {
    parser.label(spec, text).unwrap_or_else(|| text.to_owned())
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

        fn is_zone(&mut self, _: &str) -> bool {
            false
        }

        fn configuration(&mut self, _: &str) -> Option<CatalogName> {
            None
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
    fn a_scale_may_be_named_beside_its_argument() {
        let scale = |scale| scaling(json!({"x": scale}), INTEGER);
        assert_eq!(scale(json!({"scale": "interval", "bins": 4})), Ok(Scaling::Bins(4)));
        assert_eq!(scale(json!({"scale": "nominal", "bins": null})), Ok(Scaling::Nominal));
        let two = scale(json!({"scale": "nominal", "bins": 4}));
        assert_eq!(two, Err(invalid("x", "A column takes one scale.")));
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
