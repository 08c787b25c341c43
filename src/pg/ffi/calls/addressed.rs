//! Passes a table's row to our functions by its address, so that they can read its whole page.
//!
//! The server takes longer to hand over a row's columns than a model takes to score them. So where
//! rows come in the order of a scan, the planner replaces the argument `t.*` with
//! `vkf_columns('{a,b}', 't'::regclass, t.tableoid, t.ctid::internal)`. For each column of `t`, the
//! array has its name in the row, or an empty text. No SQL can cast a `tid` to `internal`, so the
//! address is always that of a row which the query has read, with its own rights and snapshot.
//!
//! A row that the query reads was stored before the query began, and stays until it ends. So a copy
//! of a page that is made during the query holds every row of that page that the query can ask for.

use pgrx::pg_sys::{self, Datum, NullableDatum, Oid};

use super::packed::{self, Pack};
use crate::pg::ffi::catalogs::page::PageCopy;
use crate::pg::ffi::catalogs::page_columns::{PageColumns, Storage};
use crate::pg::ffi::report::{ERRCODE_DATA_CORRUPTED, Report, Result};
use crate::pg::ffi::{
    Address, Call, Field, Node, OwnedDescription, PageColumn, Relation, TupleBuffer,
};

/// How many rows of a page the query is expected to ask for, and so how much is done ahead.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Demand {
    /// One or two rows. Each is copied alone.
    Few,
    /// Three rows or more. The page is copied.
    Several,
    /// At least three rows in five. The columns of all rows are read.
    Most,
}

/// The call that stands for a row of `table`, which is the range table's `entry`. `names` has a
/// name or an empty text for each of the table's columns, up to the last that the row has.
pub fn call_with<'a>(
    call: &Call,
    (table, entry): (Oid, i32),
    is_partitioned: bool,
    names: Vec<String>,
) -> Option<Node<'a>> {
    let own_table = match is_partitioned {
        true => Node::of_system_column(entry, pg_sys::TableOidAttributeNumber, pg_sys::OIDOID),
        false => Node::of_table(table),
    };
    let address = pg_sys::SelfItemPointerAttributeNumber;
    let address = Node::of_system_column(entry, address, pg_sys::TIDOID);
    let arguments = [
        Node::of_texts(Some(names)),
        Node::of_table(table),
        own_table,
        address.relabelled(pg_sys::INTERNALOID),
    ];
    Some(Node::of_record_call(packed::function(call)?, arguments.into_iter()))
}

/// The table that a call of `vkf_columns` names, if it was made by [`call_with`].
pub(super) fn table_in(pack: &Pack) -> Option<Oid> {
    let [table, _, address] = pack.columns[..] else { return None };
    let address = address.cast::<pg_sys::RelabelType>()?;
    (address.resulttype == pg_sys::INTERNALOID && address.arg()?.type_oid() == pg_sys::TIDOID)
        .then(|| table.cast::<pg_sys::Const>()?.get()?.ok())?
}

/// Reads the rows of one table, or of its partitions, by their addresses.
pub struct AddressedRows {
    pub(super) named_table: Oid,
    /// At each position of the row that has a field: the name and the type in the named table.
    columns: Vec<Option<(pg_sys::NameData, Oid)>>,
    table: Option<Layout>,
    /// The table and the block of the present page, and the line of the present row in it.
    block: Option<(Oid, u32)>,
    line: usize,
    /// How many rows of the present page have been asked for.
    asked: usize,
    page: Box<PageCopy>,
    demand: Demand,
    /// Whether `places` has been found for the present page.
    has_places: bool,
    places: PageColumns,
    buffer: TupleBuffer,
    /// The values that [`Self::passed_values`] has read, and otherwise NULLs.
    passed: Vec<NullableDatum>,
    passed_positions: Vec<usize>,
}

/// How the present table stores its rows. Partitions may order their columns differently.
struct Layout {
    table: Oid,
    description: OwnedDescription,
    storage: Vec<Storage>,
    /// For each position of the row that has a field, the column of this table.
    stored_at: Vec<Option<usize>>,
}

const NULL: NullableDatum = NullableDatum { value: Datum::null(), isnull: true };

impl AddressedRows {
    /// Returns the reader, and the fields of its rows.
    pub(super) fn new(named_table: Oid, names: Vec<String>) -> Result<(Box<Self>, Vec<Field>)> {
        let table = Relation::open(named_table)?;
        let (mut fields, mut columns) = (Vec::new(), vec![None; names.len()]);
        for ((position, name), column) in
            names.into_iter().enumerate().zip(table.description().attributes())
        {
            if !name.is_empty() {
                columns[position] = Some((column.attname, column.atttypid));
                fields.push(Field {
                    name,
                    position,
                    type_oid: column.atttypid,
                    ..Field::default()
                });
            }
        }
        let rows = Self {
            named_table,
            columns,
            table: None,
            block: None,
            line: 0,
            asked: 0,
            page: PageCopy::new(),
            demand: Demand::Few,
            has_places: false,
            places: PageColumns::default(),
            buffer: TupleBuffer::default(),
            passed: Vec::new(),
            passed_positions: Vec::new(),
        };
        Ok((Box::new(rows), fields))
    }

    /// Forgets the page, since another statement may ask for rows that the copy lacks.
    pub(super) fn forget(&mut self) {
        (self.block, self.asked) = (None, 0);
    }

    /// Moves to the row that `datum` stands for.
    ///
    /// # Safety
    /// `datum` is what a call that [`table_in`] accepts has returned for the running call.
    #[inline(always)]
    pub(super) unsafe fn seek(&mut self, datum: Datum) -> Result<()> {
        // SAFETY: as the caller promises. The last argument points to a `tid`.
        let (table, address) = unsafe {
            let [_, table, address] = packed::arguments(datum) else {
                unreachable!("it has three")
            };
            assert!(!table.isnull & !address.isnull, "a scanned row has an address");
            let address = Address::from(*address.value.cast_mut_ptr::<pg_sys::ItemPointerData>());
            (Oid::from(table.value.value() as u32), address)
        };
        let is_on_page = self.block == Some((table, address.block));
        if is_on_page && self.line == address.line() {
            return Ok(());
        }
        if !is_on_page || self.demand == Demand::Few {
            self.load(table, address, is_on_page)?;
        }
        (self.line, self.asked) = (address.line(), self.asked + 1);
        Ok(())
    }

    #[inline(never)]
    fn load(&mut self, table: Oid, address: Address, is_on_page: bool) -> Result<()> {
        if !is_on_page {
            // As many rows are expected as the last page gave.
            let rows =
                if self.demand == Demand::Few { self.page.lines() } else { self.page.count_rows() };
            self.demand = match std::mem::take(&mut self.asked) {
                ..3 => Demand::Few,
                asked if 5 * asked >= 3 * rows => Demand::Most,
                _ => Demand::Several,
            };
        }
        (self.block, self.has_places) = (None, false);
        let relation = Relation::open_locked(table);
        if self.table.as_ref().is_none_or(|it| it.table != table) {
            self.table = Some(Layout::new(&relation, &self.columns)?);
        }
        self.page.load(&relation, address, self.demand > Demand::Few);
        self.block = Some((table, address.block));
        Ok(())
    }

    #[inline(always)]
    fn layout(&self) -> &Layout {
        self.table.as_ref().expect("a row has been sought")
    }

    /// The number of the present row in its page, from 0.
    #[inline(always)]
    pub fn line(&self) -> usize {
        self.line
    }

    /// Takes the present row apart with the server's own function.
    #[inline(never)]
    pub(super) fn read_row(&mut self, values: &mut Vec<NullableDatum>) -> Result<()> {
        let line = self.line();
        let row = self.page.row(line).filter(|_| line < self.page.lines());
        let row = row.ok_or_else(|| lost("A row that the query has read is not on its page."))?;
        let mut tuple = pg_sys::HeapTupleData {
            t_len: row.len() as u32,
            t_data: self.page.pointer(row.start).cast_mut().cast(),
            ..Default::default()
        };
        let layout = self.table.as_ref().expect("a row has been sought");
        // SAFETY: the query has read this row of this table, and the copy keeps its alignment.
        let tuple = unsafe { self.buffer.deform(&mut tuple, layout.description.get()) };
        values.clear();
        values.extend(layout.stored_at.iter().map(|column| {
            let value = column.and_then(|column| tuple.datum(column));
            value.map_or(NULL, |value| NullableDatum { value, isnull: false })
        }));
        Ok(())
    }

    #[inline(always)]
    pub fn demand(&self) -> Demand {
        self.demand
    }

    /// Whether [`Self::find_columns`] has been called for the present page.
    #[inline(always)]
    pub fn has_columns(&self) -> bool {
        self.has_places
    }

    /// Finds two lists of the row's fields in all rows of the page: the fields to be `scanned` with
    /// [`Self::column`], and the fields to be `passed` row by row. Returns the number of lines. It
    /// is a kernel, for `simd::dispatch`.
    #[inline(always)]
    pub fn find_columns(&mut self, scanned: &[usize], passed: &[usize]) -> usize {
        assert!(self.demand > Demand::Few, "the copy has all rows");
        let Layout { storage, stored_at, .. } = self.table.as_ref().expect("a row has been sought");
        let last = scanned.iter().chain(passed).filter_map(|&position| stored_at[position]).max();
        self.places.find(&self.page, &storage[..last.map_or(0, |last| last + 1)]);
        if !self.passed_positions.iter().eq(passed) {
            (self.passed, self.passed_positions) = (vec![NULL; stored_at.len()], passed.to_vec());
        }
        self.has_places = true;
        self.places.rows()
    }

    #[inline(always)]
    pub fn column(&self, position: usize) -> PageColumn<'_> {
        let column = self.layout().stored_at[position].expect("the row has this field");
        self.places.column(&self.page, column)
    }

    /// Whether the columns that were found tell all about a line's row. They do not if the row was
    /// stored before a column with a default was added.
    #[inline(always)]
    pub fn is_complete(&self, line: usize) -> bool {
        self.has_places & self.places.is_complete(line)
    }

    /// The present row, which is complete, with NULL in all but the fields that are to be passed.
    #[inline(always)]
    pub(super) fn passed_values(&mut self) -> &[NullableDatum] {
        assert!(self.is_complete(self.line), "the row's columns have been found");
        let line = self.line();
        let Layout { storage, stored_at, .. } = self.table.as_ref().expect("a row has been sought");
        for &position in &self.passed_positions {
            let column = stored_at[position].expect("the row has this field");
            let value = |place: usize| match storage[column] {
                Storage { is_by_value: true, length: Some(length), .. } => {
                    let spare_bits = 64 - 8 * length;
                    Datum::from(self.page.read::<i64>(place) << spare_bits >> spare_bits)
                }
                _ => Datum::from(self.page.pointer(place)),
            };
            let place = self.places.column(&self.page, column).place(line);
            self.passed[position] =
                place.map_or(NULL, |place| NullableDatum { value: value(place), isnull: false });
        }
        &self.passed
    }
}

impl Layout {
    fn new(table: &Relation, wanted: &[Option<(pg_sys::NameData, Oid)>]) -> Result<Self> {
        let columns = table.description().attributes();
        let find = |(position, wanted): (usize, &Option<(pg_sys::NameData, Oid)>)| {
            let Some((name, type_oid)) = wanted else { return Ok(None) };
            let is_it = |&at: &usize| {
                columns[at].attname.data == name.data && columns[at].atttypid == *type_oid
            };
            let found = (position..columns.len()).chain(0..columns.len()).find(is_it);
            found.map(Some).ok_or_else(|| lost("A column has changed during the query."))
        };
        Ok(Self {
            table: table.oid(),
            description: OwnedDescription::copy_of(table.description()),
            storage: columns.iter().map(Storage::of).collect(),
            stored_at: wanted.iter().enumerate().map(find).collect::<Result<_>>()?,
        })
    }
}

#[cold]
fn lost(detail: &str) -> Report {
    Report::new(ERRCODE_DATA_CORRUPTED, "could not read the row to predict from its table")
        .detail(detail)
}
