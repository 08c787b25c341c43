//! A cross table as a spreadsheet saves it: a row for each object and a column for each attribute.

use std::collections::HashSet;
use std::ops::Range;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use super::{ExchangeError, Result, TableBuilder, lines, repeated, without_mark};
use crate::runtime::{Buffer, Control};
use crate::table::{Table, excerpt};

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

/// Spreadsheets choose the separator by their language. Names may contain the other separators, so
/// the separator is the one with which the whole file makes sense.
pub fn read_csv(text: &str, control: &Control) -> Result<Table> {
    let text = without_mark(text);
    let mut separators = Vec::new();
    for separator in separator_line(text).map_or(b",;\t".to_vec(), |(named, _)| vec![named]) {
        separators.push((Records::new(text, separator).advance(control)?, separator));
    }
    separators.sort_by_key(|&(width, _)| std::cmp::Reverse(width));
    let mut first_error = None;
    for (_, separator) in separators.into_iter().filter(|&(width, _)| width > 1) {
        match read(text, separator, control) {
            Err(error @ ExchangeError::Malformed { .. }) => {
                first_error = first_error.or(Some(error))
            }
            result => return result,
        }
    }
    Err(first_error.unwrap_or_else(|| Records::new(text, b',').malformed(NO_HEADER.into())))
}

/// Whether a cell is a cross. `None` if it is neither a cross nor the absence of one.
fn mark(cell: &str) -> Option<bool> {
    let is_among = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(cell));
    let number = cell.split_once(['.', ',']).filter(|it| it.1.bytes().all(|digit| digit == b'0'));
    match number.map_or(cell, |(whole, _)| whole) {
        "1" => Some(true),
        "0" => Some(false),
        _ if is_among(&["x", "t", "true", "y", "yes"]) => Some(true),
        _ => is_among(&["", ".", "f", "false", "n", "no"]).then_some(false),
    }
}

/// What stands to the left of the attributes.
#[derive(Clone, Copy, PartialEq)]
enum Margin {
    /// The objects' names, under a corner cell.
    Names,
    /// The objects' names, for which the first row has no cell, as R writes it.
    NamesWithoutCorner,
    /// Nothing. If an empty cell is the absence of a cross, an empty row is an object too.
    None { has_empty_cells: bool },
}

/// Looks at as many rows as it takes to tell the margin.
fn margin(mut records: Records, control: &Control) -> Result<Margin> {
    let width = records.advance(control)?;
    let named = records.cells().zip(1..).filter(|it| !it.0.is_empty()).last().map_or(0, |it| it.1);
    let has_corner_name = records.cells().next().is_some_and(|it| !it.is_empty());
    let (mut are_wider, mut are_marks) = (has_corner_name, has_corner_name);
    let (mut fills_last, mut has_empty_cells, mut repeats) = (false, false, false);
    let (mut marks, mut ambiguity) = (HashSet::new(), None);
    while (are_wider || are_marks)
        && let found @ 1.. = records.advance(control)?
    {
        let Some(first) =
            records.cells().next().filter(|_| records.cells().any(|it| !it.is_empty()))
        else {
            continue;
        };
        are_wider &= found == width + 1;
        fills_last |= records.cells().last().is_some_and(|it| !it.is_empty());
        are_marks &= mark(first).is_some();
        has_empty_cells |= records.cells().take(named).any(str::is_empty);
        // The first column holds marks and not names if it has a word such as "true", an empty cell
        // or a repeated value.
        repeats = repeats || first.len() > 3 || first.is_empty() || !marks.insert(first.to_owned());
        ambiguity.get_or_insert_with(|| records.malformed(format!(
            "\"{}\" in the first column may be an object's name or a mark. If that column holds \
             names, leave its heading empty; if not, add a column of names before it.", excerpt(first, 40))));
    }
    match ambiguity {
        Some(_) if are_wider && fills_last => Ok(Margin::NamesWithoutCorner),
        Some(_) if are_marks && repeats => Ok(Margin::None { has_empty_cells }),
        Some(error) if are_marks => Err(error),
        _ => Ok(Margin::Names),
    }
}

fn read(text: &str, separator: u8, control: &Control) -> Result<Table> {
    let margin = margin(Records::new(text, separator), control)?;
    let mut records = Records::new(text, separator);
    let (headings, corner) = (records.advance(control)?, usize::from(margin == Margin::Names));
    let name_cells = usize::from(!matches!(margin, Margin::None { .. }));
    let _header = control.reserve(records.cells.len() + size_of::<(String, &str)>() * headings)?;
    let header = Vec::from_iter(records.cells().skip(corner).map(str::to_owned));
    let mut names = Vec::from_iter(header.iter().map(String::as_str));
    // Cells that were once in use leave empty columns and rows behind.
    names.truncate(names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1));
    if names.is_empty() {
        return Err(records.malformed(NO_HEADER.into()));
    }
    let mut table = TableBuilder::with_attributes(&names, control)?
        .map_err(|index| records.malformed(repeated(names[index])))?;
    let (mut positions, mut empty_objects) = (Vec::new(), 0);
    while let found @ 1.. = records.advance(control)? {
        let fail = |problem| Err(records.malformed(problem));
        if records.cells().all(str::is_empty) {
            empty_objects += usize::from(margin == Margin::None { has_empty_cells: true });
            continue;
        } else if !(names.len()..=header.len()).contains(&(found - name_cells)) {
            return fail(format!("The first row has {headings} cells, and this one has {found}."));
        }
        positions.clear();
        for (cell, position) in records.cells().skip(name_cells).zip(0..) {
            let shown = || excerpt(cell, 40);
            match (mark(cell), names.get(position as usize)) {
                (Some(false), _) => {}
                (_, None) => {
                    return fail(format!("\"{}\" stands in a column without a name.", shown()));
                }
                (Some(true), _) => positions.push(position),
                (None, Some(name)) => {
                    return fail(format!(
                        "A cross is X, 1 or true, and \"{}\" in column \"{}\" is neither that nor blank, 0 or false.",
                        shown(),
                        excerpt(name, 40)
                    ));
                }
            }
        }
        for _ in 0..std::mem::take(&mut empty_objects) {
            table.add_object(&(table.table.rows + 1).to_string(), &[])?;
        }
        match records.cells().take(name_cells).next() {
            Some(name) => table.add_object(name, &positions)?,
            None => table.add_object(&(table.table.rows + 1).to_string(), &positions)?,
        }
    }
    Ok(table.table)
}
