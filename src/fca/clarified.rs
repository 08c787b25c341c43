//! A context in which equal objects are merged, and supports are still counted by `popcnt`.
//!
//! A row that occurs n times is kept once for each binary digit of n that is set. Rows of the same
//! weight share words, so a word's objects weigh its population count shifted left.

use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::selection::{self, Selection, Word};
use super::{BitMatrix, BitSet, Context, bits};
use crate::runtime::{Buffer, Control, Reservation, Result, random};

const TABLE_BYTES_PER_ROW: usize = 32;

/// The different rows among some objects, in order of first appearance.
#[derive(Default)]
pub struct Distinct<T = u64> {
    items: Buffer<T>,
    /// Where each row starts in `items`, and then where the last one ends.
    starts: Buffer<usize>,
    counts: Buffer<usize>,
    /// The number of attributes, if the rows are bits.
    width: usize,
}

/// Makes a [`Distinct`] a row at a time.
pub struct Repeats<T> {
    distinct: Distinct<T>,
    /// Each row's hash and number. With the hashes, growing the table need not read the rows again.
    table: HashTable<(u32, u32)>,
    memory: Reservation,
}

impl<T: Copy + Default + Eq + Hash> Repeats<T> {
    /// Starts with room for `rows` different rows.
    pub fn new(rows: usize, control: &Control) -> Result<Self> {
        let (mut distinct, memory) =
            (Distinct::default(), control.reserve(rows * TABLE_BYTES_PER_ROW)?);
        distinct.starts.push(0, control)?;
        Ok(Self { distinct, table: HashTable::with_capacity(rows), memory })
    }

    #[inline(always)]
    pub fn add(&mut self, row: &[T], control: &Control) -> Result<()> {
        let Self { distinct, table, memory } = self;
        control.check()?;
        if table.len() == table.capacity() {
            memory.resize(table.len() * TABLE_BYTES_PER_ROW)?;
        }
        let hash = foldhash::fast::FixedState::default().hash_one(row) as u32;
        let spread = |hash: u32| random::spread(hash.into());
        let is_same = |&(other, known): &(u32, u32)| {
            other == hash && distinct.row(known as usize).iter().eq(row)
        };
        match table.entry(spread(hash), is_same, |known| spread(known.0)) {
            Entry::Occupied(known) => distinct.counts[known.get().1 as usize] += 1,
            Entry::Vacant(place) => {
                place.insert((hash, distinct.counts.len() as u32));
                distinct.items.append(row, control)?;
                distinct.starts.push(distinct.items.len(), control)?;
                distinct.counts.push(1, control)?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Distinct<T> {
        self.distinct
    }
}

impl<T> Distinct<T> {
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[T] {
        &self.items[self.starts[row]..self.starts[row + 1]]
    }

    /// How often each row occurs.
    pub fn counts(&self) -> &[usize] {
        &self.counts
    }
}

impl Distinct {
    /// Rows are compared, and kept, only as far as they lie in `attributes`.
    pub fn new<'a>(
        rows: impl Iterator<Item = &'a [u64]>,
        attributes: &BitSet,
        control: &Control,
    ) -> Result<Self> {
        let (mut repeats, mut masked) = (Repeats::new(0, control)?, attributes.clone());
        for row in rows {
            masked.copy_from_slice(row);
            bits::intersect(&mut masked, attributes);
            repeats.add(&masked, control)?;
        }
        Ok(Self { width: attributes.universe(), ..repeats.finish() })
    }

    /// An order of the rows that puts similar ones together, which keeps extents in few words.
    fn sorted(&self, control: &Control) -> Result<Buffer<usize>> {
        // Sorting by parts does nearly as well, and can be cancelled in between.
        const ROWS_PER_PART: usize = 1 << 14;
        let mut order = Buffer::default();
        let rows = order.resize(self.counts.len(), control)?;
        rows.iter_mut().enumerate().for_each(|(row, place)| *place = row);
        for part in rows.chunks_mut(ROWS_PER_PART) {
            control.check()?;
            part.sort_unstable_by_key(|&row| self.row(row));
        }
        Ok(order)
    }
}

pub struct Clarified {
    /// Empty rows, which are not in `objects`, fill up the last word of each weight.
    context: Context,
    objects: Selection,
    _memory: Reservation,
}

impl Clarified {
    /// No row weighs more than `max_weight`: a search that only compares supports with a threshold
    /// needs no more, and has fewer words to read.
    pub fn new(distinct: &Distinct, max_weight: usize, control: &Control) -> Result<Self> {
        let order = distinct.sorted(control)?;
        let weight = |row: usize| distinct.counts[row].min(max_weight);
        let digits = order.iter().fold(0, |digits, &row| digits | weight(row));
        let (mut objects, mut sources) = (Selection::default(), Buffer::default());
        for shift in bits::ones(&[digits as u64]) {
            control.check()?;
            let start = objects.len() * 64;
            for (place, &row) in
                order.iter().filter(|&&row| weight(row) >> shift & 1 == 1).enumerate()
            {
                let object = start + place;
                if place % 64 == 0 {
                    let index = objects.len() as u32;
                    objects.push(Word { bits: 0, index, shift: shift as u32 }, control)?;
                }
                objects[object / 64].bits |= 1 << (place % 64);
                sources.push(row, control)?;
            }
        }
        let height = objects.len() * 64;
        let memory = control.reserve(Context::bytes_for(height, distinct.width))?;
        let mut rows = BitMatrix::new(height, distinct.width);
        for ((object, _), &source) in selection::members(&objects).zip(sources.iter()) {
            control.check()?;
            rows.row_mut(object).copy_from_slice(distinct.row(source));
        }
        Ok(Self { context: Context::from_rows(rows, control)?, objects, _memory: memory })
    }

    /// All of `context`, with true weights.
    pub fn of(context: &Context, control: &Control) -> Result<Self> {
        let attributes = BitSet::full(context.attributes());
        Self::new(&Distinct::new(context.rows().rows(), &attributes, control)?, usize::MAX, control)
    }

    #[inline(always)]
    pub fn objects(&self) -> &[Word] {
        &self.objects
    }

    #[inline(always)]
    pub fn attributes(&self) -> usize {
        self.context.attributes()
    }

    #[inline(always)]
    pub fn row(&self, object: usize) -> &[u64] {
        self.context.row(object)
    }

    #[inline(always)]
    pub fn column(&self, attribute: usize) -> &[u64] {
        self.context.column(attribute)
    }

    /// The size of the context in bytes, without its transpose.
    pub fn bytes(&self) -> usize {
        self.objects.len() * 8 * self.attributes()
    }

    /// Makes `extent` the objects that have all of `attributes`.
    #[inline(always)]
    pub fn select(
        &self,
        attributes: &[u64],
        extent: &mut Selection,
        control: &Control,
    ) -> Result<()> {
        extent.assign(&self.objects, control)?;
        for attribute in bits::ones(attributes) {
            control.check()?;
            extent.intersect(self.column(attribute));
        }
        Ok(())
    }

    pub fn support(&self, attributes: &[u64], control: &Control) -> Result<usize> {
        let mut extent = Selection::default();
        self.select(attributes, &mut extent, control)?;
        Ok(selection::weight(&extent))
    }

    pub fn closure(&self, attributes: &[u64], control: &Control) -> Result<BitSet> {
        let mut extent = Selection::default();
        self.select(attributes, &mut extent, control)?;
        self.intent(&extent, control)
    }

    /// The attributes that all of `extent` share.
    #[inline(always)]
    pub fn intent(&self, extent: &[Word], control: &Control) -> Result<BitSet> {
        let Some((first, _)) = selection::members(extent).next() else {
            return Ok(BitSet::full(self.attributes()));
        };
        let mut intent = BitSet::from_words(self.attributes(), self.row(first));
        for attribute in bits::ones(self.row(first)) {
            control.check()?;
            if !selection::is_subset(extent, self.column(attribute)) {
                intent.remove(attribute);
            }
        }
        Ok(intent)
    }
}
