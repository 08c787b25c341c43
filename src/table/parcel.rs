//! Rows on their way between two processes of one server, as the bytes of their lists.
//!
//! Both ends keep a table. Its dictionaries outlast its rows, so a label is sent only once.

use bytemuck::Pod;

use super::{Cells, Dictionary, NullRows, Table};

/// When the dictionaries of a table have grown past this size, the large ones are emptied.
const DICTIONARY_BYTES: usize = 128 << 10;

#[derive(Default)]
pub struct ParcelWriter {
    pub bytes: Vec<u8>,
    /// For each column, how many labels the reader already has.
    sent: Vec<usize>,
}

impl ParcelWriter {
    pub fn number(&mut self, number: usize) {
        self.bytes.extend(number.to_ne_bytes());
    }

    fn list<T: bytemuck::NoUninit>(&mut self, list: &[T]) {
        self.number(list.len());
        self.bytes.extend_from_slice(bytemuck::cast_slice(list));
    }

    /// Moves the rows out of `table`.
    pub fn rows(&mut self, table: &mut Table) {
        self.number(std::mem::take(&mut table.rows));
        let dictionaries = table.all_columns().filter_map(|it| it.cells.dictionary());
        let forgets = dictionaries.map(Dictionary::bytes).sum::<usize>() > DICTIONARY_BYTES;
        self.sent.resize(table.all_columns().count(), 0);
        for (index, column) in table.all_columns_mut().enumerate() {
            if let Some(dictionary) = column.cells.dictionary() {
                let known = std::mem::replace(&mut self.sent[index], dictionary.len());
                self.number(known);
                self.number(dictionary.len());
                (known..dictionary.len()).for_each(|code| self.list(dictionary.get(code as u32)));
            }
            self.cells(&mut column.cells);
            // A small dictionary is kept, since its labels are likely to come again.
            if forgets && column.cells.bytes() > DICTIONARY_BYTES / self.sent.len() {
                (column.cells, self.sent[index]) = (column.cells.without_rows(), 0);
            }
        }
    }

    fn cells(&mut self, cells: &mut Cells) {
        match cells {
            Cells::Keys { keys, nulls } => {
                self.drain(keys.wide_mut());
                self.list(std::mem::take(nulls).words());
            }
            Cells::Labels { codes, .. } => self.drain(codes),
            Cells::Sets { codes, ends, nulls, .. } => {
                self.drain(codes);
                self.drain(ends);
                self.drain(nulls);
            }
            Cells::Vectors { elements, ends, nulls } => {
                self.cells(elements);
                self.drain(ends);
                self.drain(nulls);
            }
        }
    }

    fn drain<T: bytemuck::NoUninit>(&mut self, list: &mut Vec<T>) {
        self.list(list);
        list.clear();
    }
}

/// Reads what a [`ParcelWriter`] wrote. It trusts its bytes, and panics on any others.
pub struct ParcelReader<'a>(pub &'a [u8]);

impl<'a> ParcelReader<'a> {
    fn take(&mut self, bytes: usize) -> &'a [u8] {
        self.0.split_off(..bytes).expect("a parcel is whole")
    }

    pub fn number(&mut self) -> usize {
        bytemuck::pod_read_unaligned(self.take(size_of::<usize>()))
    }

    fn list<T: Pod>(&mut self) -> impl ExactSizeIterator<Item = T> + use<'a, T> {
        let length = self.number();
        let bytes = self.take(length * size_of::<T>());
        bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned)
    }

    fn fill<T: Pod>(&mut self, list: &mut Vec<T>) {
        list.clear();
        list.extend(self.list::<T>());
    }

    fn flags(&mut self) -> Vec<bool> {
        self.list::<u8>().map(|flag| flag != 0).collect()
    }

    /// Replaces the rows of `table`, which must have received all earlier parcels of the same
    /// writer.
    pub fn rows(&mut self, table: &mut Table) {
        table.rows = self.number();
        for column in table.all_columns_mut() {
            if let Cells::Labels { dictionary, .. } | Cells::Sets { dictionary, .. } =
                &mut column.cells
            {
                let (known, labels) = (self.number(), self.number());
                if known == 0 {
                    *dictionary = Dictionary::default();
                }
                for _ in known..labels {
                    let length = self.number();
                    dictionary.intern(self.take(length));
                }
            }
            self.cells(&mut column.cells);
        }
    }

    fn cells(&mut self, cells: &mut Cells) {
        match cells {
            Cells::Keys { keys, nulls } => {
                self.fill(keys.wide_mut());
                *nulls = NullRows::from_words(self.list().collect());
            }
            Cells::Labels { codes, .. } => self.fill(codes),
            Cells::Sets { codes, ends, nulls, .. } => {
                self.fill(codes);
                self.fill(ends);
                *nulls = self.flags();
            }
            Cells::Vectors { elements, ends, nulls } => {
                self.cells(elements);
                self.fill(ends);
                *nulls = self.flags();
            }
        }
    }
}
