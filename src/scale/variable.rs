//! The things in a table that get an axis: its columns, or the parts that their scales make.

use std::borrow::Cow;

use super::types::{ScaleType, interval};
use super::{Axis, Feature, Nulls};
use crate::runtime::{Control, Reservation, checkpoint};
use crate::table::json::{self, Facet};
use crate::table::{
    Cells, ColumnSpec, Dictionary, Kind, Ordered, Origin, Part, Result, Scalar, Table, Unit,
    decimal_key,
};

pub struct Variable<'t> {
    /// An index into the table's columns.
    pub column: usize,
    pub spec: &'t ColumnSpec,
    pub part: Option<Part>,
    pub cells: Cow<'t, Cells>,
    /// The increasing rows that have a JSON path, if they are few. `cells` then holds only their
    /// values, and one more that stands for all other rows.
    pub listed: Option<Vec<u32>>,
    /// The row whose value has taken the place of a few NULLs.
    pub(super) filled_from: Option<usize>,
}

/// All the variables of a table, in the order of their columns' ranks and of their parts.
pub struct Variables<'t> {
    pub list: Vec<Variable<'t>>,
    /// Each column's place in the order of `list`.
    ranks: Vec<usize>,
    pub rows: usize,
    pub(super) memory: Reservation,
}

impl<'t> Variables<'t> {
    pub fn of(table: &'t Table, control: &Control) -> Result<Self> {
        let mut memory = control.reserve(0)?;
        let mut list = Vec::new();
        for (index, column) in table.columns.iter().enumerate() {
            let variable = |part, cells| Variable::new(index, &column.spec, part, cells);
            if let Some(split) = ScaleType::of(&column.spec).split {
                let parts = split(column, &mut memory, control)?;
                let parts = parts.into_iter();
                list.extend(
                    parts.map(|(part, cells, listed)| Variable { listed, ..variable(part, cells) }),
                );
            } else {
                list.push(variable(None, Cow::Borrowed(&column.cells)));
            }
        }
        Ok(Self { list, ranks: (0..table.columns.len()).collect(), rows: table.rows, memory })
    }

    /// The variables with the columns in the order of their names, so that what is learned does not
    /// depend on the columns' places.
    pub fn by_name(table: &'t Table, control: &Control) -> Result<Self> {
        let mut variables = Self::of(table, control)?;
        let mut order = variables.ranks.clone();
        order.sort_by_key(|&column| &table.columns[column].spec.name);
        order.into_iter().enumerate().for_each(|(rank, column)| variables.ranks[column] = rank);
        variables.list.sort_by_key(|it| variables.ranks[it.column]);
        Ok(variables)
    }

    /// What the features of the variables are sorted by.
    pub fn place_of<'f>(&self, feature: &'f Feature) -> (usize, &'f Option<Part>) {
        (self.ranks[feature.column], &feature.part)
    }

    /// The variable whose values a feature sorts.
    pub fn behind(&self, feature: &Feature) -> Option<&Variable<'t>> {
        let wanted = self.place_of(feature);
        let found = self.list.binary_search_by(|it| (self.ranks[it.column], &it.part).cmp(&wanted));
        found.ok().map(|index| &self.list[index])
    }
}

impl<'t> Variable<'t> {
    pub fn is_month_of_order(&self) -> bool {
        self.spec.is_order && self.part == Some(Part::Calendar(Unit::Month))
    }

    pub fn new(
        column: usize,
        spec: &'t ColumnSpec,
        part: Option<Part>,
        cells: Cow<'t, Cells>,
    ) -> Self {
        Self { column, spec, part, cells, listed: None, filled_from: None }
    }

    /// The bytes that [`Self::in_full`] allocates.
    pub fn bytes_in_full(&self, rows: usize) -> usize {
        self.listed.as_ref().map_or(0, |_| self.cells.bytes() + 9 * rows)
    }

    /// The variable with a cell for each of the table's `rows`.
    pub fn in_full(&self, rows: usize) -> Variable<'_> {
        let mut cells = Cow::Borrowed(&*self.cells);
        if let Some(listed) = &self.listed {
            let (mut full, mut next) = (self.cells.without_rows(), 0);
            let cell = |row| {
                let is_listed = listed.get(next) == Some(&(row as u32));
                next += usize::from(is_listed);
                if is_listed { next - 1 } else { listed.len() }
            };
            full.extend(&self.cells, (0..rows).map(cell));
            cells = Cow::Owned(full);
        }
        Variable { cells, part: self.part.clone(), listed: None, ..*self }
    }

    /// The type of the keys, if the cells are keys.
    pub fn ordered(&self) -> Ordered {
        self.spec.kind_of(self.part.as_ref()).ordered().unwrap_or(Ordered::Numeric)
    }

    pub fn feature(&self, mut axis: Axis, negations: bool) -> Feature {
        if let (Axis::Interval(cuts), Cells::Keys { keys, .. }) = (&mut axis, &*self.cells) {
            keys.align(cuts);
        }
        // Where several variables are NULL in the same rows, only one of them gets an `IS NULL`.
        let speaks_of_nulls = match &self.part {
            Some(Part::Json(part)) => part.facet == Facet::Scalar,
            Some(Part::Calendar(_)) => false,
            Some(Part::Position(_)) | None => true,
        };
        let nulls = match self.spec.null_is_value {
            true if self.filled_from.is_some() => Nulls::Rare,
            true if !self.cells.has_nulls() => Nulls::Unseen,
            true if speaks_of_nulls => Nulls::Value,
            _ => Nulls::Absent,
        };
        let (column, part) = (self.column, self.part.clone());
        let mut feature =
            Feature { column, part, axis, nulls, typical: Vec::new(), stand_in: None, negations };
        feature.stand_in = self.stand_in(&feature);
        if matches!(nulls, Nulls::Unseen | Nulls::Rare) {
            feature.typical = self.typical_levels(&feature);
        }
        feature
    }

    /// The codes that may get a level, in the order in which people list their labels.
    pub fn sorted_codes(&self) -> Vec<u32> {
        let count = self.cells.dictionary().map_or(0, Dictionary::len);
        self.sort_codes((0..count as u32).collect())
    }

    /// Like [`Self::sorted_codes`], for some of the codes.
    pub fn sort_codes(&self, mut codes: Vec<u32>) -> Vec<u32> {
        let Some(dictionary) = self.cells.dictionary() else { return Vec::new() };
        let is_label =
            |&code: &u32| self.part.is_none() || dictionary.get(code) != json::NOT_A_SCALAR;
        codes.retain(is_label);
        codes.sort_unstable();
        match self.spec.kind {
            _ if self.spec.origin == Origin::File => {}
            Kind::Bits => {}
            Kind::Scalar(Scalar::Ordered(ordered)) | Kind::Array(Scalar::Ordered(ordered))
                if ordered.is_number() =>
            {
                let keyed = |&code: &u32| {
                    (str::from_utf8(dictionary.get(code)).ok().and_then(decimal_key), code)
                };
                let mut keyed: Vec<_> = codes.iter().map(keyed).collect();
                keyed.sort_unstable_by(|a, b| {
                    checkpoint();
                    a.0.cmp(&b.0).then_with(|| dictionary.get(a.1).cmp(dictionary.get(b.1)))
                });
                codes = keyed.into_iter().map(|(_, code)| code).collect();
            }
            _ => dictionary.sort(&mut codes),
        }
        codes
    }

    pub fn sorted_labels(&self) -> Vec<String> {
        let Some(dictionary) = self.cells.dictionary() else { return Vec::new() };
        self.sorted_codes().into_iter().map(|code| dictionary.text(code)).collect()
    }

    /// A lower bound on the attributes of [`Self::plain_axis`], which needs no sorting.
    pub(super) fn least_attributes(&self) -> usize {
        let labels = self.cells.dictionary().map_or(0, Dictionary::len);
        // One label of a JSON path may stand for what is not a scalar.
        labels.saturating_sub(usize::from(self.part.is_some()))
    }

    pub fn has_fixed_axis(&self) -> bool {
        ScaleType::of(self.spec).fixed_axis.is_some()
    }

    /// The axis that the column's scale prescribes, if any.
    pub fn fixed_axis(&self, control: &Control) -> Result<Option<Axis>> {
        ScaleType::of(self.spec).fixed_axis.map(|axis| axis(self, control)).transpose()
    }

    /// Round cuts between all distinct keys, or between at most `bins` groups of equal size.
    pub fn round_cuts(&self, bins: usize, control: &Control) -> Result<Vec<i64>> {
        let mut cuts = interval::cuts(self, bins, control)?;
        let mut keys = self.cells.present_keys();
        let Some(mut low) = keys.next().map(|first| keys.fold(first, i64::min)) else {
            return Ok(cuts);
        };
        // With few distinct values, `interval::cuts` gives the values themselves, which need
        // rounding.
        if self.cells.present_keys().all(|key| key == low || cuts.binary_search(&key).is_ok()) {
            cuts.iter_mut().for_each(|cut| {
                *cut = self.ordered().round_cut(std::mem::replace(&mut low, *cut), *cut)
            });
        }
        Ok(cuts)
    }

    /// The fixed axis, or one with a level per distinct value; ordered values share levels only
    /// when there are more than `max_bins` of them.
    pub fn plain_axis(&self, max_bins: usize, control: &Control) -> Result<Axis> {
        Ok(match (self.fixed_axis(control)?, &*self.cells) {
            (Some(axis), _) => axis,
            (None, Cells::Keys { .. }) => Axis::Interval(interval::cuts(self, max_bins, control)?),
            (None, Cells::Labels { .. }) => Axis::Nominal(self.sorted_labels()),
            (None, _) => Axis::Set(self.sorted_labels()),
        })
    }
}
