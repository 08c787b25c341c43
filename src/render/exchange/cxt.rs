//! Burmeister's `.cxt`: the sizes, the names, and a row of marks for each object.

use std::iter::repeat_n;

use foldhash::fast::FixedState;
use hashbrown::{HashMap, HashSet};

use super::{ExchangeError, Result, TableBuilder, lines, repeated, without_mark};
use crate::fca::Incidence;
use crate::runtime::{Control, checkpoint};
use crate::table::{Table, excerpt};

pub fn read_cxt(text: &str, control: &Control) -> Result<Table> {
    let _memory = control.reserve(96 * lines(text).count())?;
    let lines: Vec<&str> = lines(without_mark(text)).collect();
    let start = lines.iter().position(|line| !line.trim_ascii().is_empty()).unwrap_or(0);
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
            Err(error @ ExchangeError::Malformed { .. }) => {
                first_error = first_error.or(Some(error))
            }
            result => return result,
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
    /// A line without surrounding ASCII blanks. Other blanks stay: in SQL_ASCII, a no-break space
    /// is the last byte of letters like "à".
    fn line(&self, index: usize) -> &str {
        self.lines.get(index).map_or("", |line| line.trim_ascii())
    }

    /// The names on some lines. Blanks around a name are trimmed, unless they alone tell it from
    /// another name.
    fn names(&self, lines: std::ops::Range<usize>) -> Vec<&str> {
        let (lines, mut spellings) = (&self.lines[lines], HashMap::<_, _, FixedState>::default());
        if lines.iter().any(|line| line.trim_ascii() != *line) {
            for &line in lines {
                checkpoint();
                let known = spellings.entry(line.trim_ascii()).or_insert(Some(line));
                *known = known.filter(|&known| known == line);
            }
        }
        let is_ambiguous = |line: &str| spellings.get(line.trim_ascii()) == Some(&None);
        lines
            .iter()
            .map(|&line| if is_ambiguous(line) { line } else { line.trim_ascii() })
            .collect()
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
        let used = self
            .lines
            .iter()
            .rposition(|line| !line.trim_ascii().is_empty())
            .map_or(0, |it| it + 1);
        // A name may be blank, and a row of marks may not.
        let present =
            if objects > 0 && attributes > 0 { used } else { self.lines.len() - 1 }.max(used);
        if present < end && objects + attributes > 0 {
            return Err(malformed_cxt(
                used,
                format!("{expected}, so the file should have {end} lines."),
            ));
        }
        let names = |lines: std::ops::Range<usize>| {
            if lines.is_empty() { Vec::new() } else { self.names(lines) }
        };
        let (object_names, names) =
            (names(first_name..first_attribute), names(first_attribute..first_row));
        let mut table = TableBuilder::with_attributes(&names, control)?
            .map_err(|index| malformed_cxt(first_attribute + index, repeated(names[index])))?;
        let mut positions = Vec::new();
        for (object, name) in object_names.into_iter().enumerate() {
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
            table.add_object(name, &positions)?;
        }
        if used > end {
            return Err(malformed_cxt(
                end,
                format!("{expected}, so the file should end before this line."),
            ));
        }
        Ok(table.table)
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
    let mut known = HashSet::<_, FixedState>::default();
    if let Some(name) =
        attributes.iter().inspect(|_| checkpoint()).find(|&name| !known.insert(name))
    {
        return Err(ExchangeError::Repeated(name.clone()));
    }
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
            CLEAN.replace('\n', "\r"),
            CLEAN.replace('\n', "\r\r\n"),
            CLEAN.replacen('\n', "\r", 7),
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
