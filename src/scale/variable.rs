//! The things in a table that get an axis: its columns, with JSON taken apart by path.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::{Axis, Feature, Nulls, taxonomy};
use crate::runtime::{Control, Reservation, checkpoint, sorting};
use crate::table::json::{self, Facet, Part, Tag};
use crate::table::{
    Cell, Cells, Column, ColumnSpec, Dictionary, Error, Kind, Ordered, Origin, Result, Scalar,
    Scaling, Table, Texts, decimal_key,
};

pub struct Variable<'t> {
    /// An index into the table's columns.
    pub column: usize,
    pub spec: &'t ColumnSpec,
    pub part: Option<Part>,
    pub cells: Cow<'t, Cells>,
}

/// All the variables of a table, in the order of their columns and paths.
pub struct Variables<'t> {
    pub list: Vec<Variable<'t>>,
    pub rows: usize,
    _memory: Reservation,
}

impl<'t> Variables<'t> {
    pub fn of(table: &'t Table, control: &Control) -> Result<Self> {
        let mut memory = control.reserve(0)?;
        let mut list = Vec::new();
        for (index, column) in table.columns.iter().enumerate() {
            let variable =
                |part, cells| Variable { column: index, spec: &column.spec, part, cells };
            if column.spec.kind.is_json() {
                let parts = split_json(column, &mut memory, control)?;
                list.extend(
                    parts.into_iter().map(|(part, cells)| variable(Some(part), Cow::Owned(cells))),
                );
            } else {
                list.push(variable(None, Cow::Borrowed(&column.cells)));
            }
        }
        Ok(Self { list, rows: table.rows, _memory: memory })
    }

    /// The variable whose values a feature sorts.
    pub fn behind(&self, feature: &Feature) -> Option<&Variable<'t>> {
        let place = |column, part: &Option<Part>| {
            (column, part.as_ref().map(|part| (part.joined_path(), part.facet)))
        };
        let wanted = place(feature.column, &feature.part);
        let found = self.list.binary_search_by(|it| place(it.column, &it.part).cmp(&wanted));
        found.ok().map(|index| &self.list[index])
    }
}

impl Variable<'_> {
    /// The type of the keys, if the cells are keys.
    pub fn ordered(&self) -> Ordered {
        self.spec.kind.ordered().unwrap_or(Ordered::Numeric)
    }

    pub fn feature(&self, axis: Axis, negations: bool) -> Feature {
        let speaks_of_nulls = self.part.as_ref().is_none_or(|part| part.facet == Facet::Scalar);
        let nulls = match self.spec.null_is_value && speaks_of_nulls {
            true if self.cells.has_nulls() => Nulls::Value,
            true => Nulls::Unseen,
            false => Nulls::Absent,
        };
        Feature { column: self.column, part: self.part.clone(), axis, nulls, negations }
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
                let keyed = |&code: &u32| (decimal_key(&dictionary.text(code)), code);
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

    fn sorted_labels(&self) -> Vec<String> {
        let Some(dictionary) = self.cells.dictionary() else { return Vec::new() };
        self.sorted_codes().into_iter().map(|code| dictionary.text(code)).collect()
    }

    /// No more than the attributes of [`Self::plain_axis`], and known without sorting.
    pub(super) fn least_attributes(&self) -> usize {
        let labels = self.cells.dictionary().map_or(0, Dictionary::len);
        // One label of a JSON path may stand for what is not a scalar.
        labels.saturating_sub(usize::from(self.part.is_some()))
    }

    pub fn has_fixed_axis(&self) -> bool {
        !matches!(self.spec.scaling, Scaling::Nominal | Scaling::Interval | Scaling::Items)
    }

    /// The axis that the user's `cuts`, `bins`, `order` or `taxonomy` prescribes.
    pub fn fixed_axis(&self, control: &Control) -> Result<Option<Axis>> {
        let column = || self.spec.name.clone();
        Ok(Some(match &self.spec.scaling {
            Scaling::Nominal | Scaling::Interval | Scaling::Items => return Ok(None),
            Scaling::Cuts(cuts) => Axis::Interval(cuts.clone()),
            Scaling::Bins(bins) => Axis::Interval(self.cuts(*bins, control)?),
            Scaling::Order(order) => {
                let listed: Dictionary = order.iter().collect();
                let is_unlisted = |label: &String| listed.find(label.as_bytes()).is_none();
                if let Some(value) = self.sorted_labels().into_iter().find(is_unlisted) {
                    return Err(Error::ValueNotInOrder { column: column(), value });
                }
                Axis::Order(order.iter().map(|label| vec![label.clone()]).collect())
            }
            Scaling::Taxonomy(parents) => {
                Axis::Taxonomy(taxonomy::groups(&self.spec.name, parents, &self.sorted_labels())?)
            }
        }))
    }

    /// The fixed axis, or one with a level per distinct value; ordered values share levels only
    /// when there are more than `max_bins` of them.
    pub fn plain_axis(&self, max_bins: usize, control: &Control) -> Result<Axis> {
        Ok(match (self.fixed_axis(control)?, &*self.cells) {
            (Some(axis), _) => axis,
            (None, Cells::Keys { .. }) => Axis::Interval(self.cuts(max_bins, control)?),
            (None, Cells::Labels { .. }) => Axis::Nominal(self.sorted_labels()),
            (None, Cells::Sets { .. }) => Axis::Set(self.sorted_labels()),
        })
    }

    /// Every distinct key but the least, or round cuts between `bins` groups of equal size.
    fn cuts(&self, bins: usize, control: &Control) -> Result<Vec<i64>> {
        let Cells::Keys { keys, nulls } = &*self.cells else { return Ok(Vec::new()) };
        let present = keys.iter().zip(nulls).filter(|&(_, &null)| !null);
        let mut sorted: Vec<i64> = present.map(|(&key, _)| key).collect();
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
                cuts.push(self.ordered().round_cut(sorted[index - 1], sorted[index]));
                start = index;
            }
        }
        if let Some(last) =
            steps().next_back().filter(|&last| last > start && cuts.len() + 1 < bins)
        {
            cuts.push(self.ordered().round_cut(sorted[last - 1], sorted[last]));
        }
        Ok(cuts)
    }
}

/// The facets that each path of a JSON column has, with their cells.
fn split_json(
    column: &Column,
    memory: &mut Reservation,
    control: &Control,
) -> Result<Vec<(Part, Cells)>> {
    let Some(dictionary) = column.cells.dictionary() else { return Ok(Vec::new()) };
    let leaves: Vec<_> = dictionary.iter().map(json::split_leaf).collect();
    let mut paths: BTreeMap<&[u8], [Option<Cells>; 3]> = BTreeMap::new();
    for &(path, tag, _) in leaves.iter().flatten() {
        control.check()?;
        let [scalar, number, elements] = paths.entry(path).or_default();
        scalar.get_or_insert_with(Cells::labels);
        match tag {
            Tag::Number => *number = Some(Cells::keys()),
            Tag::Element => *elements = Some(Cells::sets()),
            Tag::Scalar | Tag::Container => {}
        }
        if paths.len() > json::MAX_PATHS {
            return Err(Error::TooManyJsonPaths { column: column.spec.name.clone() });
        }
    }
    let rows = column.cells.rows();
    let variables = paths.values().flatten().flatten().count();
    memory.grow(column.cells.bytes() + variables * rows * 9)?;

    let (mut row_leaves, mut elements) = (Vec::new(), Texts::default());
    for row in 0..rows {
        control.check()?;
        row_leaves.clear();
        row_leaves.extend(column.cells.items(row).iter().filter_map(|&code| leaves[code as usize]));
        row_leaves.sort_unstable_by(|a, b| {
            checkpoint();
            a.0.cmp(b.0)
        });
        let mut by_path = row_leaves.chunk_by(|a, b| a.0 == b.0).peekable();
        for (&path, facets) in &mut paths {
            let here = by_path.next_if(|leaves| leaves[0].0 == path).unwrap_or_default();
            for (facet, cells) in FACETS.into_iter().zip(facets) {
                let Some(cells) = cells else { continue };
                let mut values = here.iter().filter_map(|&(_, tag, value)| facet.read(tag, value));
                if facet == Facet::Elements {
                    elements.clear();
                    values.for_each(|value| {
                        if let Cell::Label(label) = value {
                            elements.push(label)
                        }
                    });
                    cells.push(Cell::Items(&elements));
                } else {
                    cells.push(values.next().unwrap_or(Cell::Null));
                }
            }
        }
    }
    let parts = paths.into_iter().flat_map(|(path, facets)| {
        let facets = FACETS.into_iter().zip(facets);
        facets.filter_map(move |(facet, cells)| Some((Part::new(path, facet), cells?)))
    });
    Ok(parts.collect())
}

const FACETS: [Facet; 3] = [Facet::Scalar, Facet::Number, Facet::Elements];
