//! Finds where each column starts in all the rows of a page, one column after another.
//!
//! A value's place is its byte offset in the page. Within a row, each place depends on the column
//! before. Rows are independent, so a vector advances many rows by one column at once. A dead row
//! may have any layout, and then gets meaningless places. The headers are read as little-endian
//! machines store them.

use std::mem::offset_of;

use pgrx::pg_sys::{self, HeapTupleHeaderData as RowHeader};

use super::page::{EMPTY_TEXT, PAGE_BYTES, PageCopy};
use crate::scale::BATCH_LANES as LANES;
use crate::table::PaddedText;

/// The place of a NULL.
const NOWHERE: u16 = 0;
/// The first byte of a pointer to a value in the TOAST table, and the size of that pointer.
const TOAST_HEADER: u8 = 1;
const TOAST_BYTES: u16 = 18;

/// A number for each of [`LANES`] rows.
type Lanes = [u16; LANES];

/// How a table stores a column.
#[derive(Clone, Copy)]
pub struct Storage {
    /// `None` if the length varies.
    pub length: Option<u16>,
    pub is_by_value: bool,
    alignment: u16,
    /// Whether rows that were stored before the column was added have a default, and not NULL.
    has_default: bool,
}

impl Storage {
    pub fn of(column: &pg_sys::FormData_pg_attribute) -> Self {
        let alignment = match column.attalign as u8 {
            pg_sys::TYPALIGN_DOUBLE => pg_sys::ALIGNOF_DOUBLE,
            pg_sys::TYPALIGN_INT => pg_sys::ALIGNOF_INT,
            pg_sys::TYPALIGN_SHORT => pg_sys::ALIGNOF_SHORT,
            _ => 1,
        } as u16;
        let length = column.attlen.try_into().ok();
        Self { length, is_by_value: column.attbyval, alignment, has_default: column.atthasmissing }
    }

    #[inline(always)]
    fn align(self, place: u16) -> u16 {
        place.wrapping_add(self.alignment - 1) & self.alignment.wrapping_neg()
    }
}

#[derive(Default)]
pub struct PageColumns {
    rows: usize,
    /// Column after column, the place of each row's value.
    places: Vec<Lanes>,
    /// Per column, whether some value has a header of more than one byte.
    has_long: Vec<bool>,
    /// Per row, the number of columns that it stores.
    widths: Vec<Lanes>,
    /// A row that stores fewer columns than this lacks one that has a default.
    least_width: u16,
    /// Per row, the place of its bitmap of NULLs, if it has one.
    bitmaps: Vec<Lanes>,
    /// Per row, a bit for each of the current 16 columns, set if the value is not NULL.
    present: Vec<Lanes>,
    /// Per row, the end of its last value so far.
    ends: Vec<Lanes>,
    /// Per row, the first byte of its value in the current column.
    headers: Vec<Lanes>,
}

impl PageColumns {
    /// Finds the places of a table's first columns. It is a kernel, for `simd::dispatch`.
    #[inline(always)]
    pub fn find(&mut self, page: &PageCopy, columns: &[Storage]) {
        self.start(page);
        let vectors = self.ends.len();
        self.places.resize(columns.len() * vectors, [NOWHERE; LANES]);
        self.has_long.resize(columns.len(), false);
        self.least_width =
            columns.iter().rposition(|it| it.has_default).map_or(0, |it| it + 1) as _;
        for (column, &storage) in columns.iter().enumerate() {
            if column % 16 == 0 {
                self.read_bitmaps(page, column);
            }
            let (places, bit) =
                (&mut self.places[column * vectors..][..vectors], 1 << (column % 16));
            let (alignment, length) = match storage.length {
                Some(length) => (storage.alignment, length),
                None => (1, 0),
            };
            for ((places, ends), present) in
                places.iter_mut().zip(&mut self.ends).zip(&self.present)
            {
                let (mut found, mut moved, present) = ([NOWHERE; LANES], *ends, *present);
                for lane in 0..LANES {
                    let place = Storage { alignment, ..storage }.align(moved[lane]);
                    let is_present = present[lane] & bit != 0;
                    found[lane] = if is_present { place } else { NOWHERE };
                    moved[lane] = if is_present { place.wrapping_add(length) } else { moved[lane] };
                }
                (*places, *ends) = (found, moved);
                std::hint::black_box(());
            }
            self.has_long[column] =
                storage.length.is_none() && self.skip_texts(page, column, storage);
        }
    }

    #[inline(always)]
    fn start(&mut self, page: &PageCopy) {
        self.rows = page.lines().min(PAGE_BYTES / size_of::<RowHeader>());
        let Self { rows, widths, bitmaps, present, ends, headers, .. } = self;
        let vectors = rows.div_ceil(LANES);
        for list in [&mut *widths, bitmaps, present, ends, headers] {
            list.resize(vectors, [0; LANES]);
        }
        present.fill([0; LANES]);
        headers.fill([EMPTY_TEXT.into(); LANES]);
        let [widths, bitmaps, ends] =
            [widths, bitmaps, ends].map(|it| &mut it.as_flattened_mut()[..*rows]);
        for line in 0..*rows {
            let Some(row) = page.row(line) else {
                widths[line] = 0;
                continue;
            };
            let field = |offset: usize| row.start + offset;
            let flags: u16 = page.read(field(offset_of!(RowHeader, t_infomask)));
            let width: u16 = page.read(field(offset_of!(RowHeader, t_infomask2)));
            let header: u8 = page.read(field(offset_of!(RowHeader, t_hoff)));
            let has_nulls = flags & pg_sys::HEAP_HASNULL as u16;
            widths[line] = width & pg_sys::HEAP_NATTS_MASK as u16;
            bitmaps[line] = has_nulls * field(offset_of!(RowHeader, t_bits)) as u16;
            ends[line] = field(header.into()) as u16;
        }
    }

    #[inline(always)]
    fn read_bitmaps(&mut self, page: &PageCopy, first: usize) {
        let present = &mut self.present.as_flattened_mut()[..self.rows];
        for (present, &bitmap) in present.iter_mut().zip(self.bitmaps.as_flattened()) {
            *present = page.read(usize::from(bitmap) + first / 8);
        }
        let rows = self.bitmaps.as_flattened().iter().zip(self.widths.as_flattened());
        for (present, (&bitmap, &width)) in present.iter_mut().zip(rows) {
            let stored = (1u32 << width.saturating_sub(first as u16).min(16)) - 1;
            *present = (*present | if bitmap == NOWHERE { u16::MAX } else { 0 }) & stored as u16;
        }
    }

    /// Moves each row past its value of variable length. Returns whether some header was long.
    #[inline(always)]
    fn skip_texts(&mut self, page: &PageCopy, column: usize, storage: Storage) -> bool {
        let vectors = self.ends.len();
        let places = &mut self.places[column * vectors..][..vectors];
        let headers = &mut self.headers.as_flattened_mut()[..self.rows];
        for (header, &place) in headers.iter_mut().zip(places.as_flattened()) {
            *header = page.read::<u8>(place.into()).into();
        }
        let mut long = [0; LANES];
        for ((ends, places), headers) in self.ends.iter_mut().zip(&*places).zip(&self.headers) {
            let (mut moved, places, headers) = (*ends, *places, *headers);
            for lane in 0..LANES {
                let size = if places[lane] == NOWHERE { 0 } else { headers[lane] >> 1 };
                moved[lane] = moved[lane].wrapping_add(size);
                long[lane] |= u16::from(is_long(headers[lane]));
            }
            *ends = moved;
            std::hint::black_box(());
        }
        let has_long = long.iter().fold(0, |any, lane| any | lane) != 0;
        if has_long {
            skip_long_values(
                page,
                storage,
                places.as_flattened_mut(),
                self.ends.as_flattened_mut(),
            );
        }
        has_long
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Whether a line has a row that the places fully describe. A row that was stored before a
    /// column with a default was added lacks that column's value.
    #[inline(always)]
    pub fn is_complete(&self, line: usize) -> bool {
        line < self.rows && self.widths.as_flattened()[line] >= self.least_width.max(1)
    }

    #[inline(always)]
    pub fn column<'a>(&'a self, page: &'a PageCopy, column: usize) -> PageColumn<'a> {
        let vectors = self.ends.len();
        let places = self.places[column * vectors..][..vectors].as_flattened();
        PageColumn { page, places, rows: self.rows, has_long: self.has_long[column] }
    }
}

/// Whether a value with this first byte is padded, has a header of four bytes, or is in the TOAST
/// table.
#[inline(always)]
fn is_long(header: u16) -> bool {
    (header & 1 == 0) | (header == u16::from(TOAST_HEADER))
}

#[inline(never)]
fn skip_long_values(page: &PageCopy, storage: Storage, places: &mut [u16], ends: &mut [u16]) {
    for (place, end) in places.iter_mut().zip(ends) {
        match page.read::<u8>((*place).into()) {
            TOAST_HEADER => *end = place.wrapping_add(TOAST_BYTES),
            header if is_long(header.into()) => {
                *place = storage.align(*place);
                *end = place.wrapping_add((page.read::<u32>((*place).into()) >> 2) as u16);
            }
            _ => {}
        }
    }
}

/// One column of all the rows of a page. What is read for a NULL means nothing.
#[derive(Clone, Copy)]
pub struct PageColumn<'a> {
    page: &'a PageCopy,
    /// The place of each row's value, padded with NULLs to a multiple of [`LANES`].
    places: &'a [u16],
    rows: usize,
    has_long: bool,
}

impl<'a> PageColumn<'a> {
    /// Whether each row's value is NULL. It goes on past the last row, to a multiple of [`LANES`].
    #[inline(always)]
    pub fn nulls(self) -> impl Iterator<Item = bool> {
        self.places.iter().map(|&place| place == NOWHERE)
    }

    /// Each row's value, for a type that is passed by value. The bits above the type's own size are
    /// meaningless.
    #[inline(always)]
    pub fn words(self) -> impl Iterator<Item = u64> {
        self.places[..self.rows].iter().map(move |&place| self.page.read(place.into()))
    }

    /// Each row's value, for a type of variable length. The [`Self::long_rows`] give nonsense.
    #[inline(always)]
    pub fn texts(self) -> impl Iterator<Item = PaddedText<'a>> + Clone {
        self.places[..self.rows].iter().map(move |&place| self.page.text(place.into()))
    }

    /// The rows whose values are over 126 bytes, compressed, or stored elsewhere.
    #[inline(always)]
    pub fn long_rows(self) -> impl Iterator<Item = usize> {
        let rows = if self.has_long { self.rows } else { 0 };
        (0..rows).filter(move |&row| is_long(self.page.read::<u8>(self.places[row].into()).into()))
    }

    /// Where a row's value starts, unless it is NULL.
    #[inline(always)]
    pub(in crate::pg::ffi) fn place(self, row: usize) -> Option<usize> {
        Some(self.places[row]).filter(|&place| place != NOWHERE).map(usize::from)
    }
}
