//! The FIMI format: a line of item numbers for each object.

use super::{ExchangeError, Result, lines, memory_for, without_mark};
use crate::fca::Incidence;
use crate::runtime::Control;
use crate::table::{Cell, ColumnSpec, Kind, Ordered, Origin, Scalar, Table, Texts, excerpt};

/// Each line is an object. Empty lines at the very end are left by editors, and are not objects.
pub fn read_fimi(text: &str, control: &Control) -> Result<Table> {
    let text = without_mark(text).trim_end_matches(['\r', '\n']);
    let mut memory = control.reserve(0)?;
    let kind = Kind::Array(Scalar::Ordered(Ordered::Integer));
    let mut table =
        Table::new(vec![ColumnSpec::items("items", kind, "integer[]", Origin::Items)], None, None);
    let mut items = Texts::default();
    for (index, line) in lines(text).enumerate().filter(|_| !text.is_empty()) {
        memory.resize(memory_for(&table) + 32 * line.len())?;
        items.clear();
        let malformed =
            |problem: String| ExchangeError::Malformed { format: "FIMI", line: index + 1, problem };
        for item in line.split_ascii_whitespace() {
            control.check()?;
            let number: u64 = item.parse().map_err(|_| {
                let shown = excerpt(item, 40);
                malformed(format!(
                    "Items are whole numbers separated by blanks, and \"{shown}\" is not one."
                ))
            })?;
            match item.starts_with(['+', '0']) {
                true => items.push(number.to_string().as_bytes()),
                false => items.push(item.as_bytes()),
            }
        }
        table.columns[0].cells.push(Cell::Items(&items));
        table.rows += 1;
    }
    Ok(table)
}

/// If all attributes are named by whole numbers, those are the items. Otherwise the attributes are
/// numbered from 1.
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
