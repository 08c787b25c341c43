//! The values of one column, in compact form.

use std::ops::Range;

use super::{ColumnSpec, Dictionary, KeyList, NullRows, Scaling, Texts};
use crate::fca::{BitSet, bits};
use crate::runtime::checkpoint;

/// The code of NULL in [`Cells::Labels`].
pub const NULL_CODE: u32 = u32::MAX;

/// One value on its way into a table or a prediction.
#[derive(Clone, Copy, Debug)]
pub enum Cell<'a> {
    Null,
    /// See [`super::Ordered`].
    Key(i64),
    /// A value's canonical spelling, in UTF-8.
    Label(&'a [u8]),
    /// Elements, lexemes or [`super::json`] leaves, in any order and perhaps repeated.
    Items(&'a Texts),
    /// The positions of a bit string's ones, from 0 and increasing, and its length.
    Bits(&'a [u32], usize),
    /// The key at each position that has one.
    Vector(&'a [Option<i64>]),
}

impl Cell<'_> {
    /// About the most that adding this cell adds to a column's bytes.
    #[inline(always)]
    pub fn most_bytes(&self) -> usize {
        const PER_VALUE: usize = 24;
        match self {
            Self::Null | Self::Key(_) => 9,
            Self::Label(label) => label.len() + PER_VALUE,
            Self::Items(items) => items.bytes() + PER_VALUE * (items.len() + 1),
            Self::Bits(_, width) => PER_VALUE * (width + 1),
            Self::Vector(keys) => 9 * (keys.len() + 1),
        }
    }
}

/// Reusable room for what a [`Cell`] borrows.
#[derive(Default)]
pub struct CellBuffer {
    pub texts: Texts,
    pub positions: Vec<u32>,
    pub keys: Vec<Option<i64>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cells {
    Keys {
        keys: KeyList,
        nulls: NullRows,
    },
    Labels {
        dictionary: Dictionary,
        codes: Vec<u32>,
    },
    /// Row `r` has the increasing codes `codes[ends[r - 1]..ends[r]]`. The dictionary may hold
    /// items that no row has. A bit string's items are its positions, spelled from "1".
    Sets {
        dictionary: Dictionary,
        codes: Vec<u32>,
        ends: Vec<usize>,
        nulls: Vec<bool>,
    },
    /// Row `r` has the keys at `ends[r - 1]..ends[r]` of `elements`.
    Vectors {
        elements: Box<Cells>,
        ends: Vec<usize>,
        nulls: Vec<bool>,
    },
}

impl Cells {
    pub fn for_column(spec: &ColumnSpec) -> Self {
        match &spec.scaling {
            scaling if scaling.uses_keys() => Self::keys(),
            Scaling::Items => Self::sets(),
            Scaling::Vector => Self::vectors(),
            _ => Self::labels(),
        }
    }

    pub fn keys() -> Self {
        Self::Keys { keys: KeyList::default(), nulls: NullRows::default() }
    }

    pub fn labels() -> Self {
        Self::Labels { dictionary: Dictionary::default(), codes: Vec::new() }
    }

    pub fn sets() -> Self {
        let dictionary = Dictionary::default();
        Self::Sets { dictionary, codes: Vec::new(), ends: Vec::new(), nulls: Vec::new() }
    }

    pub fn vectors() -> Self {
        Self::Vectors { elements: Self::keys().into(), ends: Vec::new(), nulls: Vec::new() }
    }

    /// Empty cells of the same sort.
    pub fn without_rows(&self) -> Self {
        match self {
            Self::Keys { .. } => Self::keys(),
            Self::Labels { .. } => Self::labels(),
            Self::Sets { .. } => Self::sets(),
            Self::Vectors { .. } => Self::vectors(),
        }
    }

    pub fn rows(&self) -> usize {
        match self {
            Self::Keys { keys, .. } => keys.len(),
            Self::Sets { nulls, .. } | Self::Vectors { nulls, .. } => nulls.len(),
            Self::Labels { codes, .. } => codes.len(),
        }
    }

    /// The bytes in use, apart from spare capacity, which is address space that was never touched.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Keys { keys, nulls } if nulls.is_empty() => keys.bytes(),
            Self::Keys { keys, .. } => keys.bytes() + keys.len() / 8,
            Self::Labels { dictionary, codes } => dictionary.bytes() + 4 * codes.len(),
            Self::Sets { dictionary, codes, ends, .. } => {
                dictionary.bytes() + 4 * codes.len() + 9 * ends.len()
            }
            Self::Vectors { elements, ends, .. } => elements.bytes() + 9 * ends.len(),
        }
    }

    /// Adds a row. The cell is NULL or of the sort that these cells hold.
    #[inline(always)]
    pub fn push(&mut self, cell: Cell) {
        match (self, cell) {
            (Self::Keys { keys, .. }, Cell::Key(key)) => keys.wide_mut().push(key),
            (Self::Labels { dictionary, codes }, Cell::Label(label)) => {
                codes.push(dictionary.intern(label));
            }
            (cells, Cell::Null | Cell::Key(_) | Cell::Label(_)) => {
                cells.push_null_or_set(Cell::Null)
            }
            (cells, _) => cells.push_null_or_set(cell),
        }
    }

    fn push_null_or_set(&mut self, cell: Cell) {
        match self {
            Self::Keys { keys, nulls } => {
                nulls.insert(keys.len());
                keys.wide_mut().push(0);
            }
            Self::Labels { codes, .. } => codes.push(NULL_CODE),
            Self::Sets { dictionary, codes, ends, nulls } => {
                if let Cell::Items(items) = cell {
                    push_distinct(codes, items.iter().map(|item| dictionary.intern(item)));
                } else if let Cell::Bits(positions, width) = cell {
                    for position in dictionary.len()..width {
                        dictionary.intern((position + 1).to_string().as_bytes());
                    }
                    codes.extend_from_slice(positions);
                }
                ends.push(codes.len());
                nulls.push(matches!(cell, Cell::Null));
            }
            Self::Vectors { elements, ends, nulls } => {
                let keys = if let Cell::Vector(keys) = cell { keys } else { &[] };
                keys.iter().for_each(|key| elements.push(key.map_or(Cell::Null, Cell::Key)));
                ends.push(elements.rows());
                nulls.push(matches!(cell, Cell::Null));
            }
        }
    }

    /// Gives a row the key or label of another, which is not NULL.
    pub fn copy_row(&mut self, from: usize, to: usize) {
        match self {
            Self::Keys { keys, nulls } => {
                keys.copy_row(from, to);
                nulls.remove(to);
            }
            Self::Labels { codes, .. } => codes[to] = codes[from],
            Self::Sets { .. } | Self::Vectors { .. } => unreachable!("these have no single value"),
        }
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        match self {
            Self::Keys { nulls, .. } => nulls.has(row),
            Self::Sets { nulls, .. } | Self::Vectors { nulls, .. } => nulls[row],
            Self::Labels { codes, .. } => codes[row] == NULL_CODE,
        }
    }

    pub fn has_nulls(&self) -> bool {
        match self {
            Self::Keys { nulls, .. } => !nulls.is_empty(),
            Self::Sets { nulls, .. } | Self::Vectors { nulls, .. } => nulls.contains(&true),
            Self::Labels { codes, .. } => codes.contains(&NULL_CODE),
        }
    }

    pub fn null_count(&self) -> usize {
        match self {
            Self::Keys { nulls, .. } => nulls.count(),
            Self::Sets { nulls, .. } | Self::Vectors { nulls, .. } => {
                nulls.iter().filter(|&&null| null).count()
            }
            Self::Labels { codes, .. } => codes.iter().filter(|&&code| code == NULL_CODE).count(),
        }
    }

    pub fn dictionary(&self) -> Option<&Dictionary> {
        match self {
            Self::Keys { .. } | Self::Vectors { .. } => None,
            Self::Labels { dictionary, .. } | Self::Sets { dictionary, .. } => Some(dictionary),
        }
    }

    /// A row's key; none unless these are keys.
    #[inline]
    pub fn key(&self, row: usize) -> Option<i64> {
        if let Self::Keys { keys, nulls } = self {
            (!nulls.has(row)).then(|| keys[row])
        } else {
            None
        }
    }

    /// The keys of the rows that have one.
    pub fn present_keys(&self) -> impl Iterator<Item = i64> + Clone {
        (0..self.rows()).filter_map(|row| self.key(row))
    }

    /// The places of a row's elements or items among all. Empty for a single value.
    #[inline]
    pub fn span(&self, row: usize) -> Range<usize> {
        let (Self::Sets { ends, .. } | Self::Vectors { ends, .. }) = self else { return 0..0 };
        (if row == 0 { 0 } else { ends[row - 1] })..ends[row]
    }

    /// The length of each row's vector, which is 0 for NULL; none unless these are vectors.
    pub fn lengths(&self) -> impl Iterator<Item = usize> + Clone {
        let rows = if let Self::Vectors { ends, .. } = self { ends.len() } else { 0 };
        (0..rows).map(|row| self.span(row).len())
    }

    /// The elements of a row's vector; none unless these are vectors.
    #[inline]
    pub fn vector(&self, row: usize) -> impl Iterator<Item = Option<i64>> + Clone {
        let (elements, span) = match self {
            Self::Vectors { elements, .. } => (&**elements, self.span(row)),
            _ => (self, 0..0),
        };
        span.map(|place| elements.key(place))
    }

    /// The key at a position of a row's vector, if it has one.
    #[inline]
    pub fn element(&self, row: usize, position: usize) -> Option<i64> {
        let Self::Vectors { elements, .. } = self else { return None };
        elements.key(self.span(row).nth(position)?)
    }

    /// The codes of a row's items; none unless these are sets.
    #[inline]
    pub fn items(&self, row: usize) -> &[u32] {
        match self {
            Self::Sets { codes, .. } => &codes[self.span(row)],
            _ => &[],
        }
    }

    /// How many rows have each code of the dictionary.
    pub fn code_counts(&self) -> Vec<u32> {
        let (Self::Labels { dictionary, codes } | Self::Sets { dictionary, codes, .. }) = self
        else {
            return Vec::new();
        };
        let mut counts = vec![0; dictionary.len()];
        for &code in codes.iter().filter(|&&code| code != NULL_CODE) {
            counts[code as usize] += 1;
        }
        counts
    }

    pub fn get<'a>(&'a self, row: usize, buffer: &'a mut CellBuffer) -> Cell<'a> {
        match self {
            _ if self.is_null(row) => Cell::Null,
            Self::Keys { keys, .. } => Cell::Key(keys[row]),
            Self::Labels { dictionary, codes } => Cell::Label(dictionary.get(codes[row])),
            Self::Sets { dictionary, .. } => {
                buffer.texts.clear();
                self.items(row).iter().for_each(|&code| buffer.texts.push(dictionary.get(code)));
                Cell::Items(&buffer.texts)
            }
            Self::Vectors { .. } => {
                buffer.keys.clear();
                buffer.keys.extend(self.vector(row));
                Cell::Vector(&buffer.keys)
            }
        }
    }

    /// Adds `rows` of `other`, which holds the same sort of cells. Only the values that those
    /// rows have enter the dictionary.
    pub fn extend(&mut self, other: &Self, rows: impl Iterator<Item = usize>) {
        let mut recoded = vec![NULL_CODE; other.dictionary().map_or(0, Dictionary::len)];
        let mut recode = |code: u32, from: &Dictionary, to: &mut Dictionary| {
            let Some(known) = recoded.get_mut(code as usize) else { return NULL_CODE };
            if *known == NULL_CODE {
                *known = to.intern(from.get(code));
            }
            *known
        };
        match (self, other) {
            (cells @ Self::Keys { .. }, Self::Keys { .. }) => cells.extend_keys(other, rows),
            (Self::Labels { dictionary, codes }, Self::Labels { dictionary: from, codes: old }) => {
                codes.extend(rows.map(|row| recode(old[row], from, dictionary)));
            }
            (
                Self::Sets { dictionary, codes, ends, nulls },
                Self::Sets { dictionary: from, .. },
            ) => {
                for row in rows {
                    let items = other.items(row).iter();
                    push_distinct(codes, items.map(|&code| recode(code, from, dictionary)));
                    ends.push(codes.len());
                    nulls.push(other.is_null(row));
                }
            }
            (Self::Vectors { elements, ends, nulls }, Self::Vectors { elements: from, .. }) => {
                for row in rows {
                    checkpoint();
                    elements.extend_keys(from, other.span(row));
                    ends.push(elements.rows());
                    nulls.push(other.is_null(row));
                }
            }
            _ => unreachable!("columns with equal specifications hold the same sort of cells"),
        }
    }

    fn extend_keys(&mut self, other: &Self, rows: impl Iterator<Item = usize>) {
        if let (Self::Keys { keys, nulls }, Self::Keys { keys: from, nulls: missing }) =
            (self, other)
        {
            if missing.is_empty() {
                return keys.extend(from, rows);
            }
            let note = |(row, place)| {
                if missing.has(row) {
                    nulls.insert(place);
                }
                row
            };
            keys.extend(from, rows.zip(keys.len()..).map(note));
        }
    }

    /// Keeps only `rows`, and only the values that they have. Keys and codes are compacted in
    /// place.
    pub(super) fn retain(&mut self, rows: &BitSet) {
        fn keep<T: Copy>(list: &mut Vec<T>, rows: &BitSet) {
            rows.ones().enumerate().for_each(|(place, row)| list[place] = list[row]);
            list.truncate(rows.count());
            list.shrink_to_fit();
        }
        match self {
            Self::Keys { keys, nulls } => {
                *nulls = nulls.among(rows.ones());
                match keys {
                    KeyList::Wide(keys) => keep(keys, rows),
                    KeyList::Coded(codes, _) => keep(codes, rows),
                }
            }
            Self::Labels { dictionary, codes } => {
                keep(codes, rows);
                renumber(dictionary, codes);
            }
            Self::Vectors { elements, ends, nulls } => {
                let (mut kept, mut end) = (BitSet::empty(elements.rows()), 0);
                let span =
                    |row: usize| row.checked_sub(1).map_or(0, |before| ends[before])..ends[row];
                let keep_row = |row| {
                    bits::insert_range(&mut kept, span(row));
                    end += span(row).len();
                    end
                };
                *ends = rows.ones().map(keep_row).collect();
                elements.retain(&kept);
                keep(nulls, rows);
            }
            Self::Sets { .. } => unreachable!("sets are copied"),
        }
    }

    /// Makes every item of `other` an item of these sets, whether or not a row has it.
    pub fn declare_items_of(&mut self, other: &Self) {
        if let (Self::Sets { dictionary, .. }, Some(items)) = (self, other.dictionary()) {
            for item in items.iter() {
                dictionary.intern(item);
            }
        }
    }

    /// The rows that are not NULL.
    pub fn present(&self) -> BitSet {
        BitSet::from_members(self.rows(), (0..self.rows()).filter(|&row| !self.is_null(row)))
    }
}

/// Keeps only the labels that `codes` use, renumbered in order of first appearance.
pub fn renumber(dictionary: &mut Dictionary, codes: &mut [u32]) {
    let old = std::mem::take(dictionary);
    let mut new = vec![NULL_CODE; old.len()];
    for code in codes {
        let Some(known) = new.get_mut(*code as usize) else { continue };
        if *known == NULL_CODE {
            *known = dictionary.intern(old.get(*code));
        }
        *code = *known;
    }
}

/// Appends one row's codes, sorted and without repeats.
fn push_distinct(codes: &mut Vec<u32>, row: impl Iterator<Item = u32>) {
    let start = codes.len();
    codes.extend(row);
    codes[start..].sort_unstable();
    let mut kept = start;
    for index in start..codes.len() {
        if kept == start || codes[kept - 1] != codes[index] {
            codes[kept] = codes[index];
            kept += 1;
        }
    }
    codes.truncate(kept);
}
