//! Sets of attributes as SQL conditions that hold for exactly the rows that have them.
//!
//! A listed rule is right for rows like those of the training. An exact rule also spells out the
//! missing and odd values that training never met.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::identifier::quote_identifier;
use super::literal::{is_plain_number, quote_literal, typed_literal};
use super::slope::{distance_sql, side_sql};
use super::term::{Term, at_levels, spell_out_null, spell_out_stand_in, terms};
use super::value::{is_refused_text, lexemes, read_value, vector_length};
use crate::explain::Selection;
use crate::model::{Hypothesis, Model};
use crate::runtime::{self, Control, checkpoint};
use crate::scale::{Attribute, Axis, CROSSES, Feature, Nulls, Scale, Test};
use crate::table::json::{self, Facet};
use crate::table::{ColumnSpec, Kind, Oddities, Origin, Part, Reading, Scalar, Scaling};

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

    /// The premise of a hypothesis, or what a slope's weight is multiplied by.
    pub fn term(
        &self,
        model: &Model,
        hypothesis: &Hypothesis,
        is_exact: impl Fn(usize) -> bool,
    ) -> String {
        let Some(slope) = model.slope_of(hypothesis) else {
            return self.exact_rule(&hypothesis.premise, is_exact);
        };
        let is_exact = self.scale.whole_feature(slope.column).is_some_and(is_exact);
        distance_sql(&self.scale.columns()[slope.column], slope, is_exact)
    }

    /// The conjunction of `attributes`, as it is listed.
    pub fn rule(&self, attributes: &[u64]) -> String {
        self.exact_rule(attributes, |_| false)
    }

    /// The conjunction of `attributes`. It is right for any value of the features for which
    /// `is_exact` holds.
    pub fn exact_rule(&self, attributes: &[u64], is_exact: impl Fn(usize) -> bool) -> String {
        let conditions = self.scale.conditions(attributes);
        let terms: Vec<String> = conditions
            .iter()
            .flat_map(|(feature, tests)| self.subject(*feature, is_exact(*feature)).terms(tests))
            .collect();
        if terms.is_empty() { "true".into() } else { terms.join(" AND ") }
    }

    /// The rows of a bin. It spells out NULL and NaN even if training met none, so that any row
    /// is in the bin that the model gives it.
    pub fn bin(&self, selection: &Selection) -> String {
        self.selection(selection, |&it| {
            let mut subject =
                Subject { speaks_of_null: true, is_bin: true, ..self.subject(it, false) };
            // Points are added up in SQL, so a position must count from an array's start.
            if let part @ Some(Part::Position(_)) = subject.feature.part.as_ref() {
                subject.column = read_value(subject.name, subject.spec, part, true);
            }
            subject
        })
    }

    /// A reason's condition as it is listed or, if `is_exact`, in the form that is right for any
    /// value.
    pub fn reason(&self, selection: &Selection, is_exact: bool) -> String {
        self.selection(selection, |&it| self.subject(it, is_exact))
    }

    fn selection<'a>(
        &self,
        selection: &Selection,
        subject: impl Fn(&usize) -> Subject<'a>,
    ) -> String {
        match selection {
            Selection::Levels { feature, levels } => {
                let subject = subject(feature);
                subject.sql(at_levels(subject.feature, subject.kind, levels.clone()))
            }
            Selection::Labels { feature, labels } => {
                subject(feature).sql(Term::Among(labels.iter().map(String::as_str).collect()))
            }
            Selection::Others { feature, but, numbers } => {
                let others = subject(feature).others(but);
                match numbers {
                    Some(numbers) => format!("{others} AND {}", subject(numbers).is_missing()),
                    None => others,
                }
            }
            &Selection::Side { column, center, is_above } => {
                side_sql(&self.scale.columns()[column], center, is_above)
            }
            Selection::Missing { feature } => subject(feature).is_missing(),
            Selection::Meeting { conditions, holds } => {
                let terms = conditions.iter().flat_map(|(it, tests)| subject(it).terms(tests));
                let rule = Vec::from_iter(terms).join(" AND ");
                if *holds { rule } else { format!("({rule}) IS NOT TRUE") }
            }
        }
    }

    /// For each column in which a value may be a [`Stranger`]: its index, and the condition for one.
    pub fn strangers(&self) -> Vec<(usize, String)> {
        let condition = |(index, feature): (usize, &Feature)| {
            let subject = self.subject(index, true);
            let sql = match subject.spec.lengths {
                Some([least, most]) => {
                    let length = vector_length(subject.name, subject.spec);
                    format!("{length} NOT BETWEEN {least} AND {most}")
                }
                None if self.scale.refuses_new_labels(index) => {
                    let labels = feature.axis.labels().into_iter().map(|it| it.0).collect();
                    subject.sql(Term::NotAmong { labels, excludes_null: true })
                }
                None => return None,
            };
            Some((feature.column, sql))
        };
        let mut all =
            Vec::from_iter(self.scale.features().iter().enumerate().filter_map(condition));
        all.dedup();
        for (column, spec) in self.scale.columns().iter().enumerate() {
            all.extend(is_refused_text(&self.identifiers[column], spec).map(|it| (column, it)));
        }
        all
    }

    /// The condition of one attribute.
    pub fn condition(&self, attribute: usize) -> String {
        let Attribute { feature, test } = self.scale.attributes()[attribute];
        self.subject(feature, false).terms(&[test]).join(" AND ")
    }

    /// An item's attribute is named by the item, and a column's by its condition. Labels that the
    /// condition has to leave out follow in a comment, so that no two names are the same.
    pub fn name(&self, attribute: usize) -> String {
        let Attribute { feature, test } = self.scale.attributes()[attribute];
        let Subject { feature, spec, kind, strays, .. } = self.subject(feature, false);
        if spec.scaling == Scaling::Flag {
            return spec.name.clone();
        }
        if let (Axis::Set(items), Test::Has(item)) = (&feature.axis, test)
            && spec.origin != Origin::Column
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
        let mut names = memory.list(self.scale.attributes().len())?;
        for attribute in 0..self.scale.attributes().len() {
            control.check()?;
            memory.push_text(&mut names, self.name(attribute))?;
        }
        Ok(names)
    }

    fn subject(&self, index: usize, is_exact: bool) -> Subject<'_> {
        checkpoint();
        let feature = &self.scale.features()[index];
        let spec = &self.scale.columns()[feature.column];
        // An enum refuses a literal that it lacks, and the model does not know which those are.
        let is_enum = spec.kind == Kind::Scalar(Scalar::Text) && spec.builtin_type.is_none();
        let kind = match is_enum && spec.scaling.lists_labels() {
            true => Kind::Scalar(Scalar::Other),
            // The SQL of these readings already says how values compare, so they count as plain
            // text.
            false if matches!(spec.reading, Reading::Lowered | Reading::Collated(_)) => {
                match spec.kind {
                    Kind::Array(_) => Kind::Array(Scalar::Text),
                    _ => Kind::Scalar(Scalar::Text),
                }
            }
            false => spec.kind_of(feature.part.as_ref()),
        };
        let name = &self.identifiers[feature.column];
        let column = read_value(name, spec, feature.part.as_ref(), is_exact);
        let speaks_of_null = is_exact || feature.nulls == Nulls::Rare;
        Subject {
            feature,
            spec,
            kind,
            name,
            column,
            strays: &self.strays[index],
            is_exact,
            is_bin: false,
            speaks_of_null,
        }
    }
}

/// What the conditions on one feature are about.
struct Subject<'a> {
    feature: &'a Feature,
    spec: &'a ColumnSpec,
    kind: Kind,
    /// The column as an identifier. `column` is the SQL that reads its value.
    name: &'a str,
    column: Cow<'a, str>,
    strays: &'a BTreeSet<&'a str>,
    is_exact: bool,
    /// Whether the condition is a scorecard's bin. People read those, so they name NaN in plain
    /// comparisons.
    is_bin: bool,
    speaks_of_null: bool,
}

impl Subject<'_> {
    /// The conditions to be joined with AND.
    fn terms(&self, tests: &[Test]) -> Vec<String> {
        let mut terms = terms(self.feature, self.kind, tests);
        if self.is_exact || self.is_bin {
            spell_out_stand_in(self.feature, tests, &mut terms);
        }
        let or_null = self.speaks_of_null && spell_out_null(self.feature, tests, &mut terms);
        let terms = Vec::from_iter(terms.into_iter().map(|term| self.sql(term)));
        if or_null {
            vec![format!("({} OR {})", terms.join(" AND "), self.is_missing())]
        } else {
            terms
        }
    }

    fn sql(&self, term: Term) -> String {
        match term {
            _ if self.spec.scaling == Scaling::Flag => self.cross(),
            Term::Among(mut labels) => {
                labels.retain(|label| !self.strays.contains(label));
                self.among(&labels)
            }
            Term::NotAmong { mut labels, excludes_null } => {
                labels.retain(|label| !self.strays.contains(label));
                self.not_among(&labels, excludes_null)
            }
            Term::Between { low, high } => self.bounds(low, high),
            Term::Exactly(label) => self.among(&[&label]),
            Term::Has(item) => self.has(item),
            Term::Null => self.is_missing(),
            Term::NotNull => match self.json_type() {
                Some(json_type) => format!("{json_type} = 'number'"),
                None if self.names_nan() => format!("{} <> 'NaN'", self.column),
                None => format!("{} IS NOT NULL", self.nullable()),
            },
        }
    }

    fn others(&self, but: &[String]) -> String {
        self.sql(Term::NotAmong {
            labels: but.iter().map(String::as_str).collect(),
            excludes_null: true,
        })
    }

    fn is_missing(&self) -> String {
        match self.json_type() {
            _ if self.spec.scaling == Scaling::Flag => format!("({}) IS NOT TRUE", self.cross()),
            Some(json_type) => format!("{json_type} IS DISTINCT FROM 'number'"),
            None if self.names_nan() => format!("({0} IS NULL OR {0} = 'NaN')", self.column),
            None => format!("{} IS NULL", self.nullable()),
        }
    }

    fn names_nan(&self) -> bool {
        self.is_bin && self.spec.misses_nan()
    }

    /// The type of what stands at the path, if the feature sorts the numbers there.
    fn json_type(&self) -> Option<String> {
        let Some(Part::Json(json::Part { path, facet: Facet::Number })) = &self.feature.part else {
            return None;
        };
        Some(format!("jsonb_typeof({})", at_path(self.value(), path)))
    }

    fn cross(&self) -> String {
        let crosses = || CROSSES.map(quote_literal).join(", ");
        match self.kind {
            Kind::Scalar(Scalar::Boolean) => self.value(),
            Kind::Scalar(Scalar::Ordered(_)) => format!("{} = 1", self.value()),
            _ => format!("{} IN ({})", self.value(), crosses()),
        }
    }

    /// The value that is NULL when the feature's level is.
    fn nullable(&self) -> String {
        match self.kind {
            // A composite value with NULL fields answers IS NULL differently from its text.
            Kind::Scalar(Scalar::Other) | Kind::Json | Kind::Jsonb => self.value(),
            _ if self.spec.misses_nan()
                && (self.is_exact || self.spec.oddities == Oddities::Seen) =>
            {
                format!("nullif({}, 'NaN'::numeric)", self.column)
            }
            _ => self.column.to_string(),
        }
    }

    /// The value as it is compared with literals.
    fn value(&self) -> String {
        let column = &*self.column;
        let value = match self.kind {
            Kind::Scalar(Scalar::Other) => format!("{column}::text"),
            Kind::Scalar(Scalar::CollatedText) => format!("{column}::text COLLATE \"C\""),
            Kind::Array(Scalar::Other) => format!("{column}::text[]"),
            Kind::Array(Scalar::CollatedText) => format!("{column}::text[] COLLATE \"C\""),
            Kind::Json => format!("{column}::jsonb"),
            _ => column.to_owned(),
        };
        match &self.feature.part {
            Some(Part::Json(part)) if part.facet != Facet::Number => at_path(value, &part.path),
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
            ([], true) => self.sql(Term::NotNull),
            ([], false) => "true".into(),
            (["true"], false) if is_boolean => format!("{value} IS NOT TRUE"),
            (["false"], false) if is_boolean => format!("{value} IS NOT FALSE"),
            (["true"], true) if is_boolean => format!("NOT {value}"),
            (["false"], true) if is_boolean => value,
            ([label], false) => format!("{value} IS DISTINCT FROM {}", self.literal(label)),
            ([label], true) => format!("{value} <> {}", self.literal(label)),
            (_, false) => {
                format!("({value} NOT IN ({}) OR {} IS NULL)", self.list(labels), self.nullable())
            }
            (_, true) => format!("{value} NOT IN ({})", self.list(labels)),
        }
    }

    fn bounds(&self, low: Option<String>, high: Option<String>) -> String {
        // NaN is above every number, so only a lower bound without an upper one has to exclude it.
        if let (Some(low), None, true) = (&low, &high, self.names_nan()) {
            return format!("{0} >= {1} AND {0} <> 'NaN'", self.column, self.literal(low));
        }
        let number = if high.is_none() { self.nullable() } else { self.column.to_string() };
        let bounds =
            [(">=", low), ("<", high)].into_iter().filter_map(|(sign, label)| Some((sign, label?)));
        let Some(Part::Json(json::Part { path, .. })) = &self.feature.part else {
            let comparison =
                |(sign, label): (_, String)| format!("{number} {sign} {}", self.literal(&label));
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
        let value = match &self.spec.reading {
            Reading::Words(words) if words.kept.iter().any(|it| it == item) => {
                lexemes("simple", self.name, self.spec, self.is_exact)
            }
            _ => self.value(),
        };
        match self.kind {
            _ if self.spec.reading == Reading::Pairs => {
                format!("strpos({value}, {}) > 0", quote_literal(item))
            }
            Kind::Json | Kind::Jsonb => {
                format!("{value} @> {}", quote_literal(&format!("[{item}]")))
            }
            Kind::Bits if is_plain_number(item) => {
                format!("substring({value} FROM {item} FOR 1) = B'1'")
            }
            Kind::Lexemes if item.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
                format!("{value} @@ {}", quote_literal(item))
            }
            // An index serves this form.
            Kind::Lexemes if self.spec.reading != Reading::Plain => {
                let quoted = item.replace('\\', "\\\\").replace('\'', "''");
                format!("{value} @@ {}", quote_literal(&format!("'{quoted}'")))
            }
            Kind::Lexemes => format!("{} = ANY (tsvector_to_array({value}))", quote_literal(item)),
            _ => format!("{} = ANY ({value})", self.literal(item)),
        }
    }
}

fn at_path(document: String, path: &[String]) -> String {
    path.iter().fold(document, |value, key| format!("{value} -> {}", quote_literal(key)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fca::BitSet;
    use crate::table::Ordered;

    fn rule(kind: Scalar, axis: Axis, tests: &[Test]) -> String {
        let feature = Feature::with_every_test(axis);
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
