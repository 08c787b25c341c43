//! Sets of attributes as SQL conditions that hold for exactly the rows that have them.

use super::literal::{is_plain_number, quote_literal, typed_literal};
use crate::scale::json::{Facet, Part};
use crate::scale::{Attribute, Axis, Feature, Kind, Nulls, Ordered, Origin, Scalar, Scale, Test};

pub struct RuleWriter<'s> {
    scale: &'s Scale,
    /// Each column's name as an SQL identifier.
    identifiers: Vec<String>,
}

impl<'s> RuleWriter<'s> {
    /// Only the server knows its keywords, so it quotes the identifiers.
    pub fn new(scale: &'s Scale, quote_identifier: impl Fn(&str) -> String) -> Self {
        let identifiers =
            scale.columns().iter().map(|column| quote_identifier(&column.name)).collect();
        Self { scale, identifiers }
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

    /// An item's attribute is named by the item, and a column's by its condition.
    pub fn name(&self, attribute: usize) -> String {
        let Attribute { feature, test } = self.scale.attributes()[attribute];
        let feature = &self.scale.features()[feature];
        match (&feature.axis, test) {
            (Axis::Set(items), Test::Has(item))
                if self.scale.columns()[feature.column].origin != Origin::Column =>
            {
                items[item as usize].clone()
            }
            _ => self.condition(attribute),
        }
    }

    fn subject(&self, feature: usize) -> Subject<'_> {
        let feature = &self.scale.features()[feature];
        let kind = self.scale.columns()[feature.column].kind;
        Subject { feature, kind, column: &self.identifiers[feature.column] }
    }
}

/// What the conditions on one feature are about.
struct Subject<'a> {
    feature: &'a Feature,
    kind: Kind,
    column: &'a str,
}

impl Subject<'_> {
    /// The terms to be joined with AND, for sorted tests of which none implies another.
    fn terms(&self, tests: &[Test]) -> Vec<String> {
        let levels = |pick: fn(Test) -> Option<u32>| -> Vec<u32> {
            tests.iter().copied().filter_map(pick).collect()
        };
        let says_not_null = tests.contains(&Test::NotNull);
        let mut terms = Vec::new();
        match &self.feature.axis {
            Axis::Nominal(labels) => {
                let equal =
                    levels(|test| if let Test::Equal(level) = test { Some(level) } else { None });
                let distinct =
                    levels(
                        |test| if let Test::Distinct(level) = test { Some(level) } else { None },
                    );
                terms.extend(equal.iter().map(|&level| self.among(&[&labels[level as usize]])));
                if !distinct.is_empty() {
                    let labels: Vec<&str> =
                        distinct.iter().map(|&level| &*labels[level as usize]).collect();
                    terms.push(
                        self.not_among(
                            &labels,
                            says_not_null || self.feature.nulls == Nulls::Absent,
                        ),
                    );
                }
            }
            Axis::Interval(cuts) => {
                let low =
                    levels(|test| if let Test::AtLeast(level) = test { Some(level) } else { None });
                let high =
                    levels(|test| if let Test::Below(level) = test { Some(level) } else { None });
                let cut = |levels: Vec<u32>| levels.first().map(|&level| cuts[level as usize - 1]);
                terms.extend(self.bounds(cut(low), cut(high)));
            }
            Axis::Order(_) | Axis::Taxonomy(_) => terms.extend(self.membership(tests)),
            Axis::Set(items) => {
                let wanted =
                    levels(|test| if let Test::Has(level) = test { Some(level) } else { None });
                terms.extend(wanted.iter().map(|&level| self.has(&items[level as usize])));
            }
        }
        let is_settled = !terms.is_empty();
        if tests.contains(&Test::Null) {
            terms.push(format!("{} IS NULL", self.nullable()));
        }
        if says_not_null && !is_settled {
            terms.push(format!("{} IS NOT NULL", self.nullable()));
        }
        terms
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

    /// The labels of an order or taxonomy that pass the tests, unless the tests are only of NULL.
    fn membership(&self, tests: &[Test]) -> Option<String> {
        let tests = &tests[..tests.partition_point(|&test| test < Test::Null)];
        tests.first()?;
        let passes = |level| tests.iter().all(|&test| self.feature.holds(test, level));
        let labels = self.feature.axis.labels().into_iter().filter(|&(_, level)| passes(level));
        Some(self.among(&labels.map(|(label, _)| label).collect::<Vec<_>>()))
    }

    /// `low <= value < high`, from keys.
    fn bounds(&self, low: Option<i64>, high: Option<i64>) -> Vec<String> {
        let ordered = self.kind.ordered().unwrap_or(Ordered::Numeric);
        let bounds = [(">=", low), ("<", high)]
            .into_iter()
            .filter_map(|(sign, key)| Some((sign, ordered.label(key?))));
        match (&self.feature.part, low, high) {
            (_, None, None) => Vec::new(),
            (Some(part), ..) => vec![self.json_number_test(part, bounds)],
            (None, Some(low), Some(high))
                if matches!(ordered, Ordered::Integer | Ordered::Date)
                    && low.checked_add(1) == Some(high) =>
            {
                vec![self.among(&[&ordered.label(low)])]
            }
            _ => bounds
                .map(|(sign, label)| format!("{} {sign} {}", self.column, self.literal(&label)))
                .collect(),
        }
    }

    /// A cast would fail on the rows where the path holds something else; a JSON path is false.
    fn json_number_test(
        &self,
        part: &Part,
        bounds: impl Iterator<Item = (&'static str, String)>,
    ) -> String {
        let keys: String =
            part.path.iter().map(|key| format!(".{}", serde_json::Value::from(&**key))).collect();
        let tests: Vec<String> = bounds.map(|(sign, label)| format!("@ {sign} {label}")).collect();
        let path = format!("strict ${keys} ? ({})", tests.join(" && "));
        format!("{} @? {}", self.value(), quote_literal(&path))
    }

    fn has(&self, item: &str) -> String {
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
    use crate::scale::ColumnSpec;

    fn rule(kind: Scalar, axis: Axis, tests: &[Test]) -> String {
        let feature = Feature { column: 0, part: None, axis, nulls: Nulls::Value, negations: true };
        let scale =
            Scale::new(vec![ColumnSpec::new("x", Kind::Scalar(kind), "")], vec![feature]).unwrap();
        let indexes =
            tests.iter().map(|&test| scale.index_of(Attribute { feature: 0, test }).unwrap());
        RuleWriter::new(&scale, str::to_owned)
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
