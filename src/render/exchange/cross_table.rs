//! A cross table as a spreadsheet saves it: a row for each object and a column for each attribute.

use std::ops::Range;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use super::{ExchangeError, Result, TableBuilder, lines, repeated, without_mark};
use crate::runtime::{Buffer, Control};
use crate::scale::CROSSES;
use crate::table::{Table, excerpt};

const BLANKS: [&str; 6] = ["", "0", ".", "false", "FALSE", "False"];

const NO_HEADER: &str =
    "It must have a corner cell and then the attributes, separated by commas, semicolons or tabs.";

/// One record of a file at a time.
struct Records<'a> {
    reader: Reader,
    text: &'a str,
    /// Where the record starts and ends in the text.
    span: Range<usize>,
    cells: Buffer<u8>,
    ends: Buffer<usize>,
}

impl<'a> Records<'a> {
    fn new(text: &'a str, separator: u8) -> Self {
        let reader = ReaderBuilder::new().delimiter(separator).build();
        let start = separator_line(text).map_or(0, |(_, length)| length);
        Self { reader, text, span: start..start, cells: Buffer::default(), ends: Buffer::default() }
    }

    /// Moves to the next record, and returns the number of its cells: none at the end.
    fn advance(&mut self, control: &Control) -> Result<usize> {
        let mut filled = 0;
        self.span.start = self.span.end;
        self.ends.assign(&[0], control)?;
        loop {
            control.check()?;
            let room = &mut self.cells.resize(filled + 256, control)?[filled..];
            let (result, read, written) =
                self.reader.read_field(&self.text.as_bytes()[self.span.end..], room);
            (self.span.end, filled) = (self.span.end + read, filled + written);
            if let ReadFieldResult::Field { .. } = result {
                self.ends.push(filled, control)?;
            }
            if let ReadFieldResult::Field { record_end: true } | ReadFieldResult::End = result {
                return Ok(self.ends.len() - 1);
            }
        }
    }

    fn cells(&self) -> impl Iterator<Item = &str> {
        let cell = |&[start, end]: &[usize; 2]| str::from_utf8(&self.cells[start..end]);
        self.ends.array_windows().map(move |it| cell(it).unwrap_or_default().trim_ascii())
    }

    fn malformed(&self, problem: String) -> ExchangeError {
        // A record's span includes the line ends before it.
        let rest = self.text[self.span.start..].trim_start_matches(['\r', '\n']);
        let line = lines(&self.text[..self.text.len() - rest.len()]).count();
        ExchangeError::Malformed { format: "CSV", line, problem }
    }
}

/// The separator that a first line such as `sep=;` names for Excel, and that line's length.
fn separator_line(text: &str) -> Option<(u8, usize)> {
    let line = text.split(['\r', '\n']).next()?;
    let bare = line.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(line);
    let (key, &[separator, ref rest @ ..]) = bare.as_bytes().split_at_checked(4)? else {
        return None;
    };
    // A spreadsheet that saves such a line again fills it up with empty cells.
    let is_padding = rest.iter().all(|&it| it == separator || it.is_ascii_whitespace());
    (key.eq_ignore_ascii_case(b"sep=") && is_padding).then_some((separator, line.len()))
}

/// Spreadsheets choose the separator by their language. Names may hold the other ones, so it is
/// the one with which the whole file makes sense.
pub fn read_csv(text: &str, control: &Control) -> Result<Table> {
    let text = without_mark(text);
    let mut separators = Vec::new();
    for separator in separator_line(text).map_or(b",;\t".to_vec(), |(named, _)| vec![named]) {
        separators.push((Records::new(text, separator).advance(control)?, separator));
    }
    separators.sort_by_key(|&(width, _)| std::cmp::Reverse(width));
    let mut first_error = None;
    for (_, separator) in separators.into_iter().filter(|&(width, _)| width > 1) {
        match read(Records::new(text, separator), control) {
            Err(error @ ExchangeError::Malformed { .. }) => {
                first_error = first_error.or(Some(error))
            }
            result => return result,
        }
    }
    Err(first_error.unwrap_or_else(|| Records::new(text, b',').malformed(NO_HEADER.into())))
}

fn read(mut records: Records, control: &Control) -> Result<Table> {
    let width = records.advance(control)?;
    let _header = control.reserve(records.cells.len() + 48 * width)?;
    let header = Vec::from_iter(records.cells().skip(1).map(str::to_owned));
    let mut names = Vec::from_iter(header.iter().map(String::as_str));
    // Cells that were once in use leave empty columns and rows behind.
    names.truncate(names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1));
    if names.is_empty() {
        return Err(records.malformed(NO_HEADER.into()));
    }
    let mut table = TableBuilder::with_attributes(&names, control)?
        .map_err(|index| records.malformed(repeated(names[index])))?;
    let mut positions = Vec::new();
    while let found @ 1.. = records.advance(control)? {
        let fail = |problem| Err(records.malformed(problem));
        if records.cells().all(str::is_empty) {
            continue;
        } else if found <= names.len() || found > width {
            return fail(format!("The first row has {width} cells, and this one has {found}."));
        }
        positions.clear();
        for (cell, position) in records.cells().skip(1).zip(0..) {
            let shown = || excerpt(cell, 40);
            match names.get(position as usize) {
                _ if BLANKS.contains(&cell) => {}
                None => return fail(format!("\"{}\" stands in a column without a name.", shown())),
                Some(_) if CROSSES.contains(&cell) => positions.push(position),
                Some(name) => {
                    return fail(format!(
                        "A cross is X, 1 or true, and \"{}\" in column \"{}\" is neither that nor blank, 0 or false.",
                        shown(),
                        excerpt(name, 40)
                    ));
                }
            }
        }
        table.add_object(records.cells().next().unwrap_or_default(), &positions)?;
    }
    Ok(table.table)
}
