//! Burmeister's `.cxt` and the FIMI format, which other FCA programs read and write.

use std::iter::repeat_n;

use super::excerpt;
use crate::fca::Incidence;
use crate::runtime::{self, Control, checkpoint};
use crate::table::{Cell, Cells, ColumnSpec, Kind, Ordered, Origin, Scalar, Table, Texts};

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
}

impl From<runtime::Error> for ExchangeError {
    fn from(error: runtime::Error) -> Self {
        Self::Stopped(error)
    }
}

type Result<T> = std::result::Result<T, ExchangeError>;

/// A database with an encoding of single bytes sees the byte-order mark as three characters.
fn without_mark(text: &str) -> &str {
    ["\u{feff}", "\u{ef}\u{bb}\u{bf}"]
        .iter()
        .find_map(|mark| text.strip_prefix(mark))
        .unwrap_or(text)
}

/// The memory that the table of a file may take.
fn reserve_for(text: &str, control: &Control) -> runtime::Result<runtime::Reservation> {
    control.reserve(8 * text.len() + 48 * text.lines().count())
}

pub fn read_cxt(text: &str, control: &Control) -> Result<Table> {
    let _memory = reserve_for(text, control)?;
    // Only ASCII has blanks: in SQL_ASCII, a no-break space is the last byte of letters like "à".
    let lines = without_mark(text).trim_ascii_end().lines().inspect(|_| checkpoint());
    let lines: Vec<&str> = lines.map(str::trim_ascii).collect();
    let start = lines.iter().position(|line| !line.is_empty()).unwrap_or(0);
    let file = CxtFile { lines: &lines };
    if file.line(start) != "B" {
        return Err(malformed_cxt(start, "The first line must be \"B\".".into()));
    }
    // The name line and the blank line after the sizes are optional, and names can be numbers or
    // blank, so the layout is the first one under which the whole file makes sense.
    let layouts = [(2, 1), (1, 1), (2, 0), (1, 0)].into_iter().filter_map(|(to_sizes, gap)| {
        let sizes = start + to_sizes;
        let (objects, attributes) =
            (file.line(sizes).parse::<u32>().ok()?, file.line(sizes + 1).parse::<u32>().ok()?);
        (gap == 0 || file.line(sizes + 2).is_empty()).then_some((
            sizes + 2 + gap,
            objects as usize,
            attributes as usize,
        ))
    });
    let mut first_error = None;
    for (first_name, objects, attributes) in layouts {
        match file.read(first_name, objects, attributes, control) {
            Ok(table) => return Ok(table),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    let problem = "The numbers of objects and of attributes must follow, each on its own line.";
    Err(first_error.unwrap_or_else(|| malformed_cxt(start + 2, problem.into())))
}

fn malformed_cxt(index: usize, problem: String) -> ExchangeError {
    ExchangeError::Malformed { format: "cxt", line: index + 1, problem }
}

struct CxtFile<'a> {
    lines: &'a [&'a str],
}

impl CxtFile<'_> {
    fn line(&self, index: usize) -> &str {
        self.lines.get(index).copied().unwrap_or_default()
    }

    fn read(
        &self,
        first_name: usize,
        objects: usize,
        attributes: usize,
        control: &Control,
    ) -> Result<Table> {
        let (first_attribute, first_row) =
            (first_name + objects, first_name + objects + attributes);
        // Without attributes the rows are blank lines, which editors remove from the end.
        let end = first_row + if attributes == 0 { 0 } else { objects };
        let expected =
            format!("The header announces {objects} objects and {attributes} attributes");
        if self.lines.len() < end && objects + attributes > 0 {
            return Err(malformed_cxt(
                self.lines.len(),
                format!("{expected}, so the file should have {end} lines."),
            ));
        }
        let spec = ColumnSpec::items("items", Kind::Array(Scalar::Text), "text[]", Origin::File);
        let mut table = Table { rows: objects, ..Table::new(vec![spec], None, Some("key")) };
        let Cells::Sets { dictionary, .. } = &mut table.columns[0].cells else {
            unreachable!("items are sets")
        };
        for (code, index) in (first_attribute..first_row).enumerate() {
            if dictionary.intern(self.line(index).as_bytes()) as usize != code {
                return Err(malformed_cxt(index, "An earlier attribute has the same name.".into()));
            }
        }
        let mut positions = Vec::new();
        for object in 0..objects {
            control.check()?;
            let (index, row) = (first_row + object, self.line(first_row + object));
            if let Some(at) = row.find(|mark| !matches!(mark, 'X' | 'x' | '.')) {
                let other = excerpt(&row[at..], 1);
                return Err(malformed_cxt(
                    index,
                    format!("A row consists of \"X\" and \".\", and this one has \"{other}\"."),
                ));
            } else if row.len() != attributes {
                return Err(malformed_cxt(
                    index,
                    format!("{expected}, and this row has {} marks.", row.len()),
                ));
            }
            positions.clear();
            positions
                .extend((0..).zip(row.bytes()).filter(|&(_, mark)| mark != b'.').map(|it| it.0));
            table.columns[0].cells.push(Cell::Bits(&positions, attributes));
            table.key.iter_mut().for_each(|key| {
                key.cells.push(Cell::Label(self.line(first_name + object).as_bytes()))
            });
        }
        if self.lines.len() > end {
            return Err(malformed_cxt(
                end,
                format!("{expected}, so the file should end before this line."),
            ));
        }
        Ok(table)
    }
}

pub fn write_cxt(
    context: &Incidence,
    objects: &[String],
    attributes: &[String],
    control: &Control,
) -> Result<String> {
    let names = objects.iter().chain(attributes);
    let _memory = control.reserve(
        3 * (objects.len() * (attributes.len() + 1)
            + names.clone().map(|name| name.len() + 1).sum::<usize>()),
    )?;
    let mut text = format!("B\n\n{}\n{}\n\n", objects.len(), attributes.len());
    for name in names {
        control.check()?;
        if name.contains(['\n', '\r']) {
            return Err(ExchangeError::LineBreak(name.clone()));
        }
        text.extend([name, "\n"]);
    }
    for object in 0..objects.len() {
        control.check()?;
        let mut done = 0;
        for attribute in context.row(object) {
            text.extend(repeat_n('.', attribute as usize - done).chain(['X']));
            done = attribute as usize + 1;
        }
        text.extend(repeat_n('.', attributes.len() - done));
        text.push('\n');
    }
    Ok(text)
}

/// Each line is an object. Empty lines at the very end are left by editors, and are not objects.
pub fn read_fimi(text: &str, control: &Control) -> Result<Table> {
    let _memory = reserve_for(text, control)?;
    let kind = Kind::Array(Scalar::Ordered(Ordered::Integer));
    let mut table =
        Table::new(vec![ColumnSpec::items("items", kind, "integer[]", Origin::Items)], None, None);
    let mut items = Texts::default();
    for (index, line) in without_mark(text).trim_end_matches(['\r', '\n']).lines().enumerate() {
        control.check()?;
        items.clear();
        let malformed =
            |problem: String| ExchangeError::Malformed { format: "FIMI", line: index + 1, problem };
        if line.contains('\r') {
            return Err(malformed(
                "Lines must end in a line feed, and this one has a lone carriage return.".into(),
            ));
        }
        for item in line.split_ascii_whitespace() {
            control.check()?;
            let number: u64 = item.parse().map_err(|_| {
                let shown = excerpt(item, 40);
                malformed(format!(
                    "Items are whole numbers separated by blanks, and \"{shown}\" is not one."
                ))
            })?;
            items.push(number.to_string().as_bytes());
        }
        table.columns[0].cells.push(Cell::Items(&items));
        table.rows += 1;
    }
    Ok(table)
}

/// Attributes that are all named by whole numbers keep them; otherwise they count from 1.
pub fn write_fimi(context: &Incidence, attributes: &[String], control: &Control) -> Result<String> {
    let own_number =
        |name: &String| name.parse::<u64>().ok().filter(|number| number.to_string() == *name);
    let numbered: Vec<String>;
    let mut names = attributes;
    if !attributes.iter().all(|name| own_number(name).is_some()) {
        numbered = (1..=attributes.len()).map(|number| number.to_string()).collect();
        names = &numbered;
    }
    let sizes =
        names.iter().zip(context.supports()).map(|(name, &rows)| (name.len() + 1) * rows as usize);
    let size = sizes.sum::<usize>() + context.objects() + 1;
    let (_memory, mut text) = (control.reserve(3 * size)?, String::with_capacity(size));
    for object in 0..context.objects() {
        control.check()?;
        for (index, &attribute) in context.row(object).iter().enumerate() {
            text.extend([if index == 0 { "" } else { " " }, &names[attribute as usize]]);
        }
        text.push('\n');
    }
    if text == "\n" || text.ends_with("\n\n") {
        // A blank keeps the last objects from being taken for an editor's empty lines.
        text.insert(text.len() - 1, ' ');
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "B\n\n2\n3\n\n1\n2\nb\na\nc\nX.X\n...\n";

    fn cxt(text: &str) -> Result<Table> {
        read_cxt(text, &Control::unlimited())
    }

    #[test]
    fn saved_files_read_like_clean_ones() {
        let variants = [
            CLEAN.replace('\n', "\r\n"),
            CLEAN.replace('\n', " \t\n"),
            CLEAN.replace('X', "x"),
            CLEAN.trim_end().to_owned(),
            format!("\u{feff}{CLEAN}\n\n"),
            CLEAN.replace("B\n\n", "B\n"),
            CLEAN.replace("B\n\n", "B\nMy context\n"),
            CLEAN.replace("B\n\n", "B\n2024\n"),
            CLEAN.replace("3\n\n", "3\n"),
            CLEAN.replace("\n\n", "\n"),
        ];
        let clean = cxt(CLEAN).unwrap();
        assert_eq!((clean.rows, clean.columns[0].cells.items(0)), (2, &[0, 2][..]));
        for variant in variants {
            assert_eq!(cxt(&variant).as_ref(), Ok(&clean), "{variant:?}");
        }
    }

    #[test]
    fn errors_name_the_line() {
        let cases = [
            ("X.X", "X.", 11),
            ("...", ".o.", 12),
            ("...\n", "", 12),
            ("c\n", "b\n", 10),
            ("B", "A", 1),
            ("...\n", "...\nX..", 13),
        ];
        for (old, new, expected) in cases {
            let result = cxt(&CLEAN.replace(old, new));
            assert!(
                matches!(result, Err(ExchangeError::Malformed { line, .. }) if line == expected),
                "{old} {result:?}"
            );
        }
    }
}
