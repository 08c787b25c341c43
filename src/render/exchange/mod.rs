//! The files in which other programs keep contexts.

mod cross_table;
mod cxt;
mod fimi;

pub use self::cross_table::read_csv;
pub use self::cxt::{read_cxt, write_cxt};
pub use self::fimi::{read_fimi, write_fimi};

use crate::runtime::{self, Control, Reservation, checkpoint};
use crate::table::{Cell, Cells, ColumnSpec, Kind, Origin, Scalar, Table, excerpt};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ExchangeError {
    Stopped(runtime::Error),
    /// `line` counts from 1, and `problem` is a full sentence.
    Malformed {
        format: &'static str,
        line: usize,
        problem: String,
    },
    /// A name that does not fit on one line.
    LineBreak(String),
    /// A name that two attributes share.
    Repeated(String),
}

impl From<runtime::Error> for ExchangeError {
    fn from(error: runtime::Error) -> Self {
        Self::Stopped(error)
    }
}

type Result<T> = std::result::Result<T, ExchangeError>;

/// The text without a byte-order mark. A database with an encoding of single bytes sees the mark as
/// three characters.
fn without_mark(text: &str) -> &str {
    ["\u{feff}", "\u{ef}\u{bb}\u{bf}"]
        .iter()
        .find_map(|mark| text.strip_prefix(mark))
        .unwrap_or(text)
}

/// Lines end in LF, CRLF or CR. What follows the last end is a line too, if only an empty one.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let last = text.rfind('\n').map_or(0, |end| end + 1);
    let ended = text[..last].split_terminator('\n').map(|line| line.trim_end_matches('\r'));
    ended.chain([&text[last..]]).flat_map(|line| line.split('\r')).inspect(|_| checkpoint())
}

fn repeated(attribute: &str) -> String {
    format!("Two attributes are named \"{}\".", excerpt(attribute, 60))
}

/// The bytes to reserve for a table that is being read. Columns grow by doubling, and the finished
/// value is a second copy.
fn memory_for(table: &Table) -> usize {
    3 * table.bytes()
}

/// A context like that of a file. Each object has a name and the places of its attributes.
pub fn named_context(
    attributes: &[&str],
    objects: impl Iterator<Item = (String, Vec<u32>)>,
    control: &Control,
) -> Result<Table> {
    let mut builder = TableBuilder::with_attributes(attributes, control)?
        .map_err(|index| ExchangeError::Repeated(attributes[index].into()))?;
    for (name, attributes) in objects {
        control.check()?;
        builder.add_object(&name, &attributes)?;
    }
    Ok(builder.table)
}

/// The context of a file that names its objects and attributes.
struct TableBuilder {
    table: Table,
    attributes: usize,
    memory: Reservation,
}

impl TableBuilder {
    /// Fails with the index of a name that came before.
    fn with_attributes(
        names: &[&str],
        control: &Control,
    ) -> runtime::Result<std::result::Result<Self, usize>> {
        let memory = control.reserve(names.iter().map(|name| 2 * name.len() + 32).sum())?;
        let spec = ColumnSpec::items("items", Kind::Array(Scalar::Text), "text[]", Origin::File);
        let mut table = Table::new(vec![spec], None, Some("key"));
        let Cells::Sets { dictionary, .. } = &mut table.columns[0].cells else {
            unreachable!("items are sets")
        };
        let is_repeated =
            |&index: &usize| dictionary.intern(names[index].as_bytes()) as usize != index;
        Ok((0..names.len())
            .find(is_repeated)
            .map_or(Ok(Self { table, attributes: names.len(), memory }), Err))
    }

    fn add_object(&mut self, name: &str, attributes: &[u32]) -> runtime::Result<()> {
        self.memory.resize(memory_for(&self.table) + name.len() + 4 * attributes.len())?;
        self.table.columns[0].cells.push(Cell::Bits(attributes, self.attributes));
        self.table.key.iter_mut().for_each(|key| key.cells.push(Cell::Label(name.as_bytes())));
        self.table.rows += 1;
        Ok(())
    }
}
