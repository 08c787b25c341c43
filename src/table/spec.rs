//! What is known about a column apart from its values.

use std::collections::BTreeMap;

use super::{NewLabels, Oddities, Ordered, Part, Reading, Unit};

/// A type that holds one value. The variants differ in how SQL compares them with a literal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    /// Equal to a quoted literal exactly when their texts are equal.
    Text,
    /// Compared by its cast to `text`.
    Other,
    /// Text whose collation calls different strings equal; compared in the "C" collation.
    CollatedText,
    Boolean,
    Ordered(Ordered),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Scalar(Scalar),
    Array(Scalar),
    /// `tsvector`.
    Lexemes,
    Bits,
    Json,
    Jsonb,
}

impl Kind {
    pub fn ordered(self) -> Option<Ordered> {
        match self {
            Self::Scalar(Scalar::Ordered(ordered)) => Some(ordered),
            _ => None,
        }
    }

    pub fn is_json(self) -> bool {
        matches!(self, Self::Json | Self::Jsonb)
    }
}

/// The scale that a column was given. Values of `Order` and `Taxonomy` are spelled as labels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scaling {
    Nominal,
    Interval,
    /// The thresholds, as increasing keys.
    Cuts(Vec<i64>),
    Bins(usize),
    Order(Vec<String>),
    /// Each value's parents.
    Taxonomy(BTreeMap<String, Vec<String>>),
    /// The `set`, `bits` or `json` scale, whichever the column's kind has; or `words`.
    Items,
    Vector,
    Calendar(Calendar),
    Flag,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Calendar {
    /// With a zone, the keys of a `timestamptz` are the local times there.
    pub zone: Option<String>,
    /// The calendar parts that are features, in increasing order.
    pub units: Vec<Unit>,
    /// Whether the date or timestamp itself gets thresholds too. The column of `order_by` gets
    /// none.
    pub has_moment: bool,
}

impl Scaling {
    pub fn default_for(kind: Kind) -> Self {
        match kind {
            Kind::Scalar(Scalar::Ordered(_)) => Self::Interval,
            Kind::Scalar(_) => Self::Nominal,
            _ => Self::Items,
        }
    }

    /// Whether values are kept as ordered keys, not as labels.
    pub fn uses_keys(&self) -> bool {
        matches!(self, Self::Interval | Self::Cuts(_) | Self::Bins(_) | Self::Calendar(_))
    }

    pub fn units(&self) -> &[Unit] {
        if let Self::Calendar(calendar) = self { &calendar.units } else { &[] }
    }

    pub fn zone(&self) -> Option<&str> {
        if let Self::Calendar(calendar) = self { calendar.zone.as_deref() } else { None }
    }

    /// Whether only parts of a value have attributes, and the whole has none.
    pub fn has_parts_only(&self) -> bool {
        matches!(self, Self::Vector | Self::Calendar(Calendar { has_moment: false, .. }))
    }

    /// The labels that the user listed.
    pub fn listed_labels(&self) -> Vec<String> {
        match self {
            Self::Order(labels) => labels.clone(),
            Self::Taxonomy(parents) => {
                parents.keys().chain(parents.values().flatten()).cloned().collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether the user listed labels, which then need not be values of the column's type.
    pub fn lists_labels(&self) -> bool {
        matches!(self, Self::Order(_) | Self::Taxonomy(_))
    }

    pub fn fits(&self, kind: Kind) -> bool {
        match self {
            Self::Interval | Self::Cuts(_) | Self::Bins(_) => kind.ordered().is_some(),
            Self::Nominal | Self::Order(_) | Self::Taxonomy(_) | Self::Flag => {
                matches!(kind, Kind::Scalar(_))
            }
            Self::Items => !matches!(kind, Kind::Scalar(_)),
            Self::Vector => matches!(kind, Kind::Array(Scalar::Ordered(it)) if it.is_number()),
            Self::Calendar(Calendar { zone, units, .. }) => kind.ordered().is_some_and(|ordered| {
                ordered.has_calendar()
                    && (zone.is_none() || ordered == Ordered::TimestampTz)
                    && (ordered != Ordered::Date || !units.contains(&Unit::Hour))
                    && units.is_sorted_by(|a, b| a < b)
            }),
        }
    }
}

/// Where a column came from, which decides how its attributes are named and ordered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// A table's column: attributes are named by their conditions.
    #[default]
    Column,
    /// The items of an aggregate: attributes are named by the items, in sorted order.
    Items,
    /// Like `Items`, but rows with the same key are one object.
    Crosses,
    /// The attributes of a file: named by the items, in the file's order.
    File,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnSpec {
    pub name: String,
    /// The kind of the values after `reading` is applied.
    pub kind: Kind,
    pub reading: Reading,
    pub oddities: Oddities,
    pub new_labels: NewLabels,
    /// The least and the greatest length that a vector may have.
    pub lengths: Option<[u32; 2]>,
    /// For text that is read as numbers or dates, if a model refuses what it cannot read: the texts
    /// that training read as missing, without their blanks.
    pub missing_texts: Option<Vec<String>>,
    /// For messages only; it never enters a query.
    pub type_name: String,
    /// The OID of a built-in type, which is the same on every server.
    pub builtin_type: Option<u32>,
    pub scaling: Scaling,
    /// Whether NULL is a value of its own, as opposed to the absence of every attribute.
    pub null_is_value: bool,
    pub origin: Origin,
    /// Whether the model has the column only because `order_by` names it. It then gets a slope or
    /// thresholds only where later rows confirm them.
    pub is_order: bool,
}

impl ColumnSpec {
    /// A column with its kind's default scale.
    pub fn new(name: &str, kind: Kind, type_name: &str) -> Self {
        Self {
            name: name.to_owned(),
            kind,
            reading: Reading::Plain,
            oddities: Oddities::AsInSql,
            new_labels: NewLabels::AsInSql,
            lengths: None,
            missing_texts: None,
            type_name: type_name.to_owned(),
            builtin_type: None,
            scaling: Scaling::default_for(kind),
            null_is_value: true,
            origin: Origin::Column,
            is_order: false,
        }
    }

    /// A column of plain labels, as targets and keys are.
    pub fn labels(name: &str) -> Self {
        Self::new(name, Kind::Scalar(Scalar::Text), "text")
    }

    /// A column of floats, as quantities and weights are.
    pub fn numbers(name: &str) -> Self {
        Self::new(name, Kind::Scalar(Scalar::Ordered(Ordered::Double)), "double precision")
    }

    /// The one column of a context that is given as sets. A NULL there is an empty set.
    pub fn items(name: &str, kind: Kind, type_name: &str, origin: Origin) -> Self {
        Self { null_is_value: false, origin, ..Self::new(name, kind, type_name) }
    }

    /// Whether the column is `text`, `varchar` or `char`, and is read as it is.
    pub fn is_text(&self) -> bool {
        const TEXT_TYPES: [u32; 3] = [25, 1042, 1043];
        self.reading == Reading::Plain
            && self.builtin_type.is_some_and(|it| TEXT_TYPES.contains(&it))
    }

    /// Whether the column is text on which regular expressions work. They fail under a
    /// nondeterministic collation.
    pub fn is_parsable(&self) -> bool {
        self.is_text() && self.kind == Kind::Scalar(Scalar::Text)
    }

    /// The same column in another reading, with the default scale of `kind`.
    pub fn read_as(&self, kind: Kind, reading: Reading) -> Self {
        Self { kind, reading, scaling: Scaling::default_for(kind), ..self.clone() }
    }

    /// Whether its reading, its kind and its scale go together.
    pub fn is_coherent(&self) -> bool {
        self.scaling.fits(self.kind)
            && self.reading.gives(self.kind)
            && (self.missing_texts.is_none() || self.reading.is_parsed())
            && match self.reading {
                Reading::Parsed | Reading::Formatted(_) => self.scaling.uses_keys(),
                Reading::Floats | Reading::JsonNumbers => self.scaling == Scaling::Vector,
                _ => true,
            }
    }

    /// The type of the keys in the column's cells, if they have any. A JSON number's is `numeric`.
    pub fn keys(&self) -> Ordered {
        match self.kind {
            _ if self.scaling.zone().is_some() => Ordered::Timestamp,
            Kind::Scalar(Scalar::Ordered(it)) | Kind::Array(Scalar::Ordered(it)) => it,
            _ => Ordered::Numeric,
        }
    }

    /// The kind of the values of one of the column's variables.
    pub fn kind_of(&self, part: Option<&Part>) -> Kind {
        match (part, &self.scaling) {
            (Some(Part::Calendar(_)), _) => Kind::Scalar(Scalar::Ordered(Ordered::Integer)),
            (_, Scaling::Vector | Scaling::Calendar(_)) => {
                Kind::Scalar(Scalar::Ordered(self.keys()))
            }
            _ => self.kind,
        }
    }

    /// The scale's name as users write it.
    pub fn scale_name(&self) -> &'static str {
        match (&self.scaling, self.kind) {
            (Scaling::Nominal, _) => "nominal",
            (Scaling::Interval, _) => "interval",
            (Scaling::Cuts(_), _) => "cuts",
            (Scaling::Bins(_), _) => "bins",
            (Scaling::Order(_), _) => "order",
            (Scaling::Taxonomy(_), _) => "taxonomy",
            (Scaling::Vector, _) => "vector",
            (Scaling::Calendar(_), _) => "calendar",
            (Scaling::Flag, _) => "flag",
            (Scaling::Items, _) if self.reading.has_words() => "words",
            (Scaling::Items, Kind::Bits) => "bits",
            (Scaling::Items, Kind::Json | Kind::Jsonb) => "json",
            (Scaling::Items, _) => "set",
        }
    }
}
