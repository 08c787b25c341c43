//! The stored form of a table, which is the content of a `vkf_context` value.
//!
//! It is the magic bytes, a format number, and then in postcard's encoding a JSON header and one
//! block of cells per column. Nothing in it is trusted until it has been checked.

use std::borrow::Cow;

use postcard::ser_flavors::Size;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::convert::Convert;
use super::format1::{self, ContextHeader};
use super::format3;
use crate::runtime::{Control, Reservation, parallel};
use crate::table::{
    Cell, Cells, ColumnSpec, Dictionary, Error, KeyList, MAX_POSITIONS, NULL_CODE, NewLabels,
    NullRows, Oddities, Reading, Result, Scaling, Table, Words,
};

const MAGIC: &[u8] = b"VKFC";
/// The format of the contexts that this release writes.
pub const CONTEXT_FORMAT: u16 = 3;
/// The text form is a third larger, and `pg_dump` fails on a row of 1 GB.
pub const MAX_CONTEXT_BYTES: usize = 500 << 20;

/// The cells of one column. This type belongs to the stored formats, so variants are only ever
/// added.
#[derive(Serialize, Deserialize)]
enum Block<'a> {
    /// The keys, and the rows that are NULL.
    Keys(Cow<'a, [i64]>, Vec<u32>),
    /// The dictionary, and each row's code plus one, which makes NULL 0.
    Labels(#[serde(borrow)] Vec<&'a str>, Vec<u32>),
    /// The dictionary, all the codes, and each row's number of codes plus one, or 0 for NULL.
    Sets(#[serde(borrow)] Vec<&'a str>, Cow<'a, [u32]>, Vec<u32>),
    /// In format 2: each position of some vectors as in `Keys`, and whether each row is NULL.
    Positions(Vec<(Vec<i64>, Vec<u32>)>, Vec<bool>),
    /// From format 3 on: all elements as in `Keys`, and each row's size as in `Sets`.
    Vectors(Cow<'a, [i64]>, Vec<u32>, Vec<u32>),
}

/// A table whose encoded size is known, so that it can be written straight into its final place.
pub struct Encoding<'t> {
    table: &'t Table,
    /// All that precedes the blocks.
    start: Vec<u8>,
    sizes: Vec<usize>,
}

fn size_of_encoded(value: &impl Serialize) -> usize {
    postcard::serialize_with_flavor(value, Size::default()).expect("counting cannot fail")
}

impl Encoding<'_> {
    /// The bytes of each block, including the size that precedes it.
    fn spans(&self) -> impl Iterator<Item = usize> {
        self.sizes.iter().map(|size| size_of_encoded(size) + size)
    }

    pub fn bytes(&self) -> usize {
        self.start.len() + self.spans().sum::<usize>()
    }

    /// `value` has [`Self::bytes`] bytes.
    pub fn write(&self, value: &mut [u8], control: &Control) -> Result<()> {
        let (start, mut rest) = value.split_at_mut(self.start.len());
        start.copy_from_slice(&self.start);
        let places = self.spans().filter_map(|span| rest.split_off_mut(..span));
        let blocks = self.table.all_columns().zip(&self.sizes).zip(places);
        parallel::map(blocks, |((column, size), place)| {
            control.check()?;
            postcard::to_slice(&(size, Block::of(&column.cells)), place).expect("it was measured");
            Ok(())
        })
        .map(drop)
    }
}

/// The format of an encoded context, and what follows its number.
pub fn split_context_format(bytes: &[u8]) -> Result<(u16, &[u8])> {
    let parts = bytes.strip_prefix(MAGIC).and_then(|rest| rest.split_first_chunk());
    let (&format, content) =
        parts.ok_or(Error::MalformedContext("It does not start as a context does."))?;
    Ok((u16::from_le_bytes(format), content))
}

impl Table {
    pub fn encode(&self, control: &Control) -> Result<Vec<u8>> {
        let encoding = self.encoding(control)?;
        let mut value = vec![0; encoding.bytes()];
        encoding.write(&mut value, control).map(|()| value)
    }

    pub fn encoding(&self, control: &Control) -> Result<Encoding<'_>> {
        let header = ContextHeader::<format3::Column> {
            rows: self.rows,
            columns: self.specs().convert(),
            target: self.target_name().map(str::to_owned),
            key: self.key_name().map(str::to_owned),
        };
        let header = serde_json::to_string(&header).expect("a header has only string keys");
        let sizes = parallel::map(self.all_columns(), |column| {
            control.check().map(|()| size_of_encoded(&Block::of(&column.cells)))
        })?;
        let start = [MAGIC, &CONTEXT_FORMAT.to_le_bytes()].concat();
        let start = postcard::to_extend(&(header, sizes.len()), start).expect("a vector can grow");
        let encoding = Encoding { table: self, start, sizes };
        if encoding.bytes() > MAX_CONTEXT_BYTES {
            Err(Error::ContextTooLarge)
        } else {
            Ok(encoding)
        }
    }

    /// The reservation covers the table.
    pub fn decode(bytes: &[u8], control: &Control) -> Result<(Self, Reservation)> {
        let (format, content) = split_context_format(bytes)?;
        let read_header = match format {
            1 => read_header::<format1::Column>,
            2 | 3 => read_header::<format3::Column>,
            other => return Err(Error::UnknownContextFormat(other)),
        };
        if bytes.len() > MAX_CONTEXT_BYTES {
            return Err(Error::ContextTooLarge);
        }
        let ((header, block_count), mut rest) = take::<(&str, usize)>(content)?;
        let mut memory = control.reserve(16 * header.len())?;
        let mut table = read_header(header)?;
        let rows = table.rows;
        if block_count != table.all_columns().count()
            || !table.all_columns().all(|it| is_well_formed(&it.spec))
        {
            return Err(Error::MalformedContext("Its header does not describe its columns."));
        }
        let mut blocks = vec![&[][..]; block_count];
        for block in &mut blocks {
            (*block, rest) = take(rest)?;
        }
        if !rest.is_empty() {
            return Err(Error::MalformedContext("Something follows its end."));
        }
        // Rows cost memory even where there are no columns.
        memory.grow(rows.saturating_mul(4))?;
        let reservations =
            parallel::map(table.all_columns_mut().zip(blocks), |(column, block)| {
                control.check()?;
                let mut memory = control.reserve(16 * block.len())?;
                let cells = take::<Block>(block)?.0.into_cells(column.spec.kind.is_json());
                let sort = std::mem::discriminant(&column.cells);
                column.cells = cells
                    .filter(|cells| cells.rows() == rows && std::mem::discriminant(cells) == sort)
                    .ok_or(Error::MalformedContext("A column's values are inconsistent."))?;
                memory.resize(column.cells.bytes())?;
                Result::Ok(memory)
            })?;
        drop(reservations);
        memory.grow(table.bytes())?;
        Ok((table, memory))
    }
}

/// A table whose columns have yet to be filled.
fn read_header<C: DeserializeOwned + Convert<ColumnSpec>>(header: &str) -> Result<Table> {
    let ContextHeader::<C> { rows, columns, target, key } = serde_json::from_str(header)
        .map_err(|_| Error::MalformedContext("Its header cannot be read."))?;
    Ok(Table { rows, ..Table::new(columns.convert(), target.as_deref(), key.as_deref()) })
}

fn take<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<(T, &'a [u8])> {
    postcard::take_from_bytes(bytes)
        .map_err(|_| Error::MalformedContext("It is cut short or garbled."))
}

fn is_well_formed(spec: &ColumnSpec) -> bool {
    let is_text = |text: &String| !text.contains('\0');
    is_text(&spec.name)
        && is_text(&spec.type_name)
        && spec.is_coherent()
        && (spec.oddities, spec.new_labels, spec.lengths)
            == (Oddities::AsInSql, NewLabels::AsInSql, None)
        && match &spec.reading {
            Reading::Plain | Reading::Money(_) | Reading::Floats | Reading::JsonNumbers => true,
            Reading::Words(Words { configuration, kept }) => {
                is_text(&configuration.schema) && is_text(&configuration.name) && kept.is_empty()
            }
            Reading::Parsed
            | Reading::Formatted(_)
            | Reading::Pairs
            | Reading::Lowered
            | Reading::Collated(_) => false,
        }
        && match &spec.scaling {
            Scaling::Cuts(cuts) => cuts.is_sorted_by(|a, b| a < b),
            Scaling::Bins(bins) => *bins >= 2,
            Scaling::Order(labels) => {
                labels.iter().all(is_text)
                    && labels.iter().collect::<Dictionary>().len() == labels.len()
            }
            Scaling::Taxonomy(parents) => {
                parents.keys().chain(parents.values().flatten()).all(is_text)
            }
            Scaling::Calendar(calendar) => calendar.zone.iter().all(is_text),
            Scaling::Nominal
            | Scaling::Interval
            | Scaling::Items
            | Scaling::Vector
            | Scaling::Flag => true,
        }
}

impl<'a> Block<'a> {
    fn of(cells: &'a Cells) -> Self {
        let texts = |dictionary: &'a Dictionary| {
            dictionary.iter().map(|it| str::from_utf8(it).unwrap_or_default()).collect()
        };
        let sizes = || {
            let size = |row| cells.span(row).len() as u32 + u32::from(!cells.is_null(row));
            (0..cells.rows()).map(size).collect()
        };
        match cells {
            Cells::Keys { keys, nulls } => {
                Self::Keys(keys.all(), nulls.rows().map(|row| row as u32).collect())
            }
            Cells::Vectors { elements, .. } => match Self::of(elements) {
                Self::Keys(keys, nulls) => Self::Vectors(keys, nulls, sizes()),
                _ => unreachable!("elements are keys"),
            },
            Cells::Labels { dictionary, codes } => Self::Labels(
                texts(dictionary),
                codes.iter().map(|code| code.wrapping_add(1)).collect(),
            ),
            Cells::Sets { dictionary, codes, .. } => {
                Self::Sets(texts(dictionary), codes.into(), sizes())
            }
        }
    }

    /// `None` unless the cells have all the properties that [`Cells`] promises.
    fn into_cells(self, holds_json_leaves: bool) -> Option<Cells> {
        let dictionary_of = |texts: Vec<&str>| {
            let dictionary: Dictionary = texts.iter().collect();
            let are_texts = holds_json_leaves || !texts.iter().any(|text| text.contains('\0'));
            (are_texts && dictionary.len() == texts.len()).then_some(dictionary)
        };
        match self {
            Self::Keys(keys, null_rows) => {
                let mut nulls = NullRows::default();
                for row in null_rows {
                    if *keys.get(row as usize)? == 0 {
                        nulls.insert(row as usize);
                    }
                }
                Some(Cells::Keys { keys: KeyList::Wide(keys.into_owned()), nulls })
            }
            Self::Positions(positions, nulls) => {
                let cells = |(keys, null_rows): (Vec<i64>, _)| {
                    Self::Keys(keys.into(), null_rows)
                        .into_cells(false)
                        .filter(|it| it.rows() == nulls.len())
                };
                let positions = Some(positions).filter(|it| it.len() <= MAX_POSITIONS)?;
                let positions: Vec<Cells> =
                    positions.into_iter().map(cells).collect::<Option<_>>()?;
                let mut vectors = Cells::vectors();
                for (row, &is_null) in nulls.iter().enumerate() {
                    let keys = Vec::from_iter(positions.iter().map(|cells| cells.key(row)));
                    vectors.push(if is_null { Cell::Null } else { Cell::Vector(&keys) });
                }
                Some(vectors)
            }
            Self::Vectors(keys, null_places, sizes) => {
                let elements = Box::new(Self::Keys(keys, null_places).into_cells(false)?);
                let (mut ends, mut end) = (Vec::new(), 0);
                for size in sizes.iter().map(|size| size.saturating_sub(1) as usize) {
                    end += Some(size).filter(|&size| size <= MAX_POSITIONS)?;
                    ends.push(end);
                }
                let nulls = sizes.iter().map(|&size| size == 0).collect();
                (end == elements.rows()).then_some(Cells::Vectors { elements, ends, nulls })
            }
            Self::Labels(texts, mut codes) => {
                let dictionary = dictionary_of(texts)?;
                codes.iter_mut().for_each(|code| *code = code.wrapping_sub(1));
                let are_known = codes
                    .iter()
                    .all(|&code| code == NULL_CODE || (code as usize) < dictionary.len());
                let cells = are_known.then_some(Cells::Labels { dictionary, codes })?;
                (!cells.code_counts().contains(&0)).then_some(cells)
            }
            Self::Sets(texts, codes, sizes) => {
                let (dictionary, mut ends, mut end) = (dictionary_of(texts)?, Vec::new(), 0);
                for size in sizes.iter().map(|size| size.saturating_sub(1) as usize) {
                    let row = codes.get(end..end + size)?;
                    let are_known =
                        row.last().is_none_or(|&last| (last as usize) < dictionary.len());
                    end += (are_known && row.is_sorted_by(|a, b| a < b)).then_some(size)?;
                    ends.push(end);
                }
                let nulls = sizes.iter().map(|&size| size == 0).collect();
                (end == codes.len()).then(|| Cells::Sets {
                    dictionary,
                    codes: codes.into_owned(),
                    ends,
                    nulls,
                })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::random;
    use crate::scale::Scale;
    use crate::table::testing::mixed_table;

    #[test]
    fn a_table_comes_back_whole() {
        let control = Control::unlimited();
        for table in [Table::default(), mixed_table(1, 0), mixed_table(2, 200)] {
            assert_eq!(Table::decode(&table.encode(&control).unwrap(), &control).unwrap().0, table);
        }
    }

    #[test]
    fn damaged_bytes_give_an_error_or_a_table_that_can_be_scaled() {
        let (control, mut rng) = (Control::new(1 << 24), random::generator(3, 0));
        let valid = mixed_table(3, 20).encode(&control).unwrap();
        assert!((0..valid.len()).all(|length| Table::decode(&valid[..length], &control).is_err()));
        let mut accepted = 0;
        for _ in 0..5000 {
            let mut bytes = valid.clone();
            bytes[random::below(&mut rng, valid.len())] = random::below(&mut rng, 130) as u8;
            if let Ok((table, _)) = Table::decode(&bytes, &control) {
                accepted += usize::from(Scale::plain(&table, usize::MAX, &control).is_ok());
            }
        }
        assert!((1..2500).contains(&accepted), "{accepted}");
    }
}
