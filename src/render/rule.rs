//! Sets of attributes as SQL conditions that hold for exactly the rows that have them.

use std::collections::BTreeSet;

use super::identifier::quote_identifier;
use super::literal::{is_plain_number, quote_literal, typed_literal};
use super::term::{Term, terms};
use crate::runtime::{self, Control, checkpoint};
use crate::scale::{Attribute, Axis, Feature, Scale, Test};
use crate::table::json::{Facet, Part};
use crate::table::{ColumnSpec, Kind, Origin, Scalar};

pub struct RuleWriter<'s> {
    scale: &'s Scale,
    /// Each column's name as an SQL identifier.
    identifiers: Vec<String>,
    /// For each feature, the labels of its order or taxonomy that no value of the column has.
    strays: Vec<BTreeSet<&'s str>>,
}

impl<'s> RuleWriter<'s> {
    /// Only the server can read values, so `is_value` says whether a label is the spelling of one.
    /// It is asked about the labels that a user listed, and not those that came from rows.
    pub fn new(scale: &'s Scale, mut is_value: impl FnMut(&ColumnSpec, &str) -> bool) -> Self {
        let identifiers =
            scale.columns().iter().map(|column| quote_identifier(&column.name)).collect();
        let strays = |feature: &'s Feature| {
            let column = &scale.columns()[feature.column];
            let listed = column.scaling.lists_labels().then(|| feature.axis.labels());
            let labels = listed.into_iter().flatten().map(|(label, _)| label);
            labels.filter(|label| !is_value(column, label)).collect()
        };
        Self { scale, identifiers, strays: scale.features().iter().map(strays).collect() }
    }

    /// The conjunction of `attributes`.
    pub fn rule(&self, attributes: &[u64]) -> String {
        let conditions = self.scale.conditions(attributes);
        let terms: Vec<String> = conditions
            .iter()
            .flat_map(|(feature, tests)| self.subject(*feature).terms(tests))
            .collect();
        if terms.is_empty() { "true".into() } else { terms.join(" AND ") }
    }

    /// The condition of one attribute.
    pub fn condition(&self, attribute: usize) -> String {
        let Attribute { feature, test } = self.scale.attributes()[attribute];
        self.subject(feature).terms(&[test]).join(" AND ")
    }

    /// An item's attribute is named by the item, and a column's by its condition. Labels that the
    /// condition has to leave out follow in a comment, so that no two names are the same.
    pub fn name(&self, attribute: usize) -> String {
        let Attribute { feature, test } = self.scale.attributes()[attribute];
        let Subject { feature, kind, strays, .. } = self.subject(feature);
        if let (Axis::Set(items), Test::Has(item)) = (&feature.axis, test)
            && self.scale.columns()[feature.column].origin != Origin::Column
        {
            return items[item as usize].clone();
        }
        let condition = self.condition(attribute);
        if !strays.is_empty()
            && let Some(Term::Among(mut labels)) = terms(feature, kind, &[test]).pop()
        {
            labels.retain(|label| strays.contains(label));
            if !labels.is_empty() {
                return format!("{condition} /* {} */", labels.join(", ").replace('*', " * "));
            }
        }
        condition
    }

    /// The names of all attributes.
    pub fn names(&self, control: &Control) -> runtime::Result<Vec<String>> {
        let mut memory = control.reserve(0)?;
        let name = |attribute| {
            control.check()?;
            let name = self.name(attribute);
            memory.grow(name.len() + 32).map(|()| name)
        };
        (0..self.scale.attributes().len()).map(name).collect()
    }

    fn subject(&self, index: usize) -> Subject<'_> {
        checkpoint();
        let feature = &self.scale.features()[index];
        let spec = &self.scale.columns()[feature.column];
        // An enum refuses a literal that it lacks, and the model does not know which those are.
        let is_enum = spec.kind == Kind::Scalar(Scalar::Text) && spec.builtin_type.is_none();
        let kind = match is_enum && spec.scaling.lists_labels() {
            true => Kind::Scalar(Scalar::Other),
            false => spec.kind,
        };
        let (column, strays) = (&self.identifiers[feature.column], &self.strays[index]);
        Subject { feature, kind, column, strays }
    }
}

/// What the conditions on one feature are about.
struct Subject<'a> {
    feature: &'a Feature,
    kind: Kind,
    column: &'a str,
    strays: &'a BTreeSet<&'a str>,
}

impl Subject<'_> {
    /// The conditions to be joined with AND.
    fn terms(&self, tests: &[Test]) -> Vec<String> {
        let sql = |term| match term {
            Term::Among(mut labels) => {
                labels.retain(|label| !self.strays.contains(label));
                self.among(&labels)
            }
            Term::NotAmong { labels, excludes_null } => self.not_among(&labels, excludes_null),
            Term::Between { low, high } => self.bounds(low, high),
            Term::Exactly(label) => self.among(&[&label]),
            Term::Has(item) => self.has(item),
            Term::Null => format!("{} IS NULL", self.nullable()),
            Term::NotNull => format!("{} IS NOT NULL", self.nullable()),
        };
        terms(self.feature, self.kind, tests).into_iter().map(sql).collect()
    }

    /// The value that is NULL when the feature's level is.
    fn nullable(&self) -> String {
        match self.kind {
            // A composite value with NULL fields answers IS NULL differently from its text.
            Kind::Scalar(Scalar::Other) | Kind::Json | Kind::Jsonb => self.value(),
            _ => self.column.to_owned(),
        }
    }

    /// The value as it is compared with literals.
    fn value(&self) -> String {
        let column = self.column;
        let value = match self.kind {
            Kind::Scalar(Scalar::Other) => format!("{column}::text"),
            Kind::Scalar(Scalar::CollatedText) => format!("{column}::text COLLATE \"C\""),
            Kind::Array(Scalar::Other) => format!("{column}::text[]"),
            Kind::Array(Scalar::CollatedText) => format!("{column}::text[] COLLATE \"C\""),
            Kind::Json => format!("{column}::jsonb"),
            _ => column.to_owned(),
        };
        match &self.feature.part {
            Some(Part { path, facet: Facet::Scalar | Facet::Elements }) => {
                path.iter().fold(value, |value, key| format!("{value} -> {}", quote_literal(key)))
            }
            _ => value,
        }
    }

    fn literal(&self, label: &str) -> String {
        checkpoint();
        match self.kind {
            Kind::Scalar(scalar) | Kind::Array(scalar) => typed_literal(scalar, label),
            _ => quote_literal(label),
        }
    }

    fn list(&self, labels: &[&str]) -> String {
        labels.iter().map(|label| self.literal(label)).collect::<Vec<_>>().join(", ")
    }

    fn among(&self, labels: &[&str]) -> String {
        let (value, is_boolean) = (self.value(), self.kind == Kind::Scalar(Scalar::Boolean));
        match labels {
            [] => "false".into(),
            ["true"] if is_boolean => value,
            ["false"] if is_boolean => format!("NOT {value}"),
            [label] => format!("{value} = {}", self.literal(label)),
            _ => format!("{value} IN ({})", self.list(labels)),
        }
    }

    fn not_among(&self, labels: &[&str], excludes_null: bool) -> String {
        let (value, is_boolean) = (self.value(), self.kind == Kind::Scalar(Scalar::Boolean));
        match (labels, excludes_null) {
            (["true"], false) if is_boolean => format!("{value} IS NOT TRUE"),
            (["false"], false) if is_boolean => format!("{value} IS NOT FALSE"),
            ([label], false) => format!("{value} IS DISTINCT FROM {}", self.literal(label)),
            ([label], true) => format!("{value} <> {}", self.literal(label)),
            (_, false) => {
                format!("({value} NOT IN ({}) OR {} IS NULL)", self.list(labels), self.nullable())
            }
            (_, true) => format!("{value} NOT IN ({})", self.list(labels)),
        }
    }

    fn bounds(&self, low: Option<String>, high: Option<String>) -> String {
        let bounds =
            [(">=", low), ("<", high)].into_iter().filter_map(|(sign, label)| Some((sign, label?)));
        let Some(Part { path, .. }) = &self.feature.part else {
            let comparison = |(sign, label): (_, String)| {
                format!("{} {sign} {}", self.column, self.literal(&label))
            };
            return bounds.map(comparison).collect::<Vec<_>>().join(" AND ");
        };
        // A cast would fail on the rows where the path holds something else; a JSON path is false.
        let keys: String =
            path.iter().map(|key| format!(".{}", serde_json::Value::from(&**key))).collect();
        let tests: Vec<String> = bounds.map(|(sign, label)| format!("@ {sign} {label}")).collect();
        let path = format!("strict ${keys} ? ({})", tests.join(" && "));
        format!("{} @? {}", self.value(), quote_literal(&path))
    }

    fn has(&self, item: &str) -> String {
        checkpoint();
        let value = self.value();
        match self.kind {
            Kind::Json | Kind::Jsonb => {
                format!("{value} @> {}", quote_literal(&format!("[{item}]")))
            }
            Kind::Bits if is_plain_number(item) => {
                format!("substring({value} FROM {item} FOR 1) = B'1'")
            }
            Kind::Lexemes if item.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
                format!("{value} @@ {}", quote_literal(item))
            }
            Kind::Lexemes => format!("{} = ANY (tsvector_to_array({value}))", quote_literal(item)),
            _ => format!("{} = ANY ({value})", self.literal(item)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fca::BitSet;
    use crate::scale::Nulls;
    use crate::table::Ordered;

    fn rule(kind: Scalar, axis: Axis, tests: &[Test]) -> String {
        let feature = Feature { column: 0, part: None, axis, nulls: Nulls::Value, negations: true };
        let scale =
            Scale::new(vec![ColumnSpec::new("x", Kind::Scalar(kind), "")], vec![feature]).unwrap();
        let indexes =
            tests.iter().map(|&test| scale.index_of(Attribute { feature: 0, test }).unwrap());
        RuleWriter::new(&scale, |_, _| true)
            .rule(&BitSet::from_members(scale.attributes().len(), indexes))
    }

    #[test]
    fn bounds_are_merged() {
        use Test::{AtLeast, Below, NotNull};
        let ages = |tests| {
            rule(Scalar::Ordered(Ordered::Integer), Axis::Interval(vec![18, 30, 31, 45, 60]), tests)
        };
        assert_eq!(
            ages(&[AtLeast(1), AtLeast(2), Below(4), Below(5), NotNull]),
            "x >= 30 AND x < 45"
        );
        assert_eq!(ages(&[AtLeast(2), Below(3)]), "x = 30");
        assert_eq!(ages(&[NotNull]), "x IS NOT NULL");
        assert_eq!(ages(&[]), "true");
    }

    #[test]
    fn categories_keep_their_meaning_for_null() {
        use Test::{Distinct, Equal, NotNull, Null};
        let plans = |tests| {
            rule(Scalar::Text, Axis::Nominal(["a", "b", "c"].map(String::from).into()), tests)
        };
        assert_eq!(plans(&[Equal(0), Distinct(1), Distinct(2), NotNull]), "x = 'a'");
        assert_eq!(plans(&[Distinct(1)]), "x IS DISTINCT FROM 'b'");
        assert_eq!(plans(&[Distinct(1), Distinct(2)]), "(x NOT IN ('b', 'c') OR x IS NULL)");
        assert_eq!(plans(&[Distinct(1), Distinct(2), NotNull]), "x NOT IN ('b', 'c')");
        assert_eq!(plans(&[Distinct(1), Null]), "x IS NULL");
    }

    #[test]
    fn ranks_become_lists() {
        let sizes = Axis::Order(["S", "M", "L"].map(|size| vec![size.to_owned()]).into());
        assert_eq!(rule(Scalar::Text, sizes, &[Test::AtLeast(1)]), "x IN ('M', 'L')");
    }
}
