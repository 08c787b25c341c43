//! Tables from the data folder.

use std::path::Path;

use vkf_pg::fca::BitSet;
use vkf_pg::runtime::Control;
use vkf_pg::table::{Cell, Column, ColumnSpec, Kind, Ordered, Scalar, Table, float_key};

use super::{Result, Set};

const IDENTIFIERS: [&str; 5] = ["passenger_id", "name", "ticket", "customer_id", "animal"];

pub fn load(file: &Path) -> Result<Set> {
    let definition = std::fs::read_to_string(file.with_extension("sql"))?;
    let types: Vec<&str> = definition.lines().filter(|line| line.starts_with(' ')).collect();
    let mut reader = csv::Reader::from_path(file)?;
    let names: Vec<String> = reader.headers()?.iter().map(String::from).collect();
    let place = |wanted: &str| names.iter().position(|name| name == wanted);
    let (fold, target) = (place("fold").ok_or("no fold")?, place("class").or(place("target")));
    let target = target.ok_or("no target")?;
    let is_feature =
        |&at: &usize| at != fold && at != target && !IDENTIFIERS.contains(&&*names[at]);
    let features: Vec<usize> = (0..names.len()).filter(is_feature).collect();
    let spec = |&at: &usize| match types[at].trim_end_matches(',').rsplit(' ').next() {
        Some("text" | "boolean") => ColumnSpec::labels(&names[at]),
        Some("precision") => ColumnSpec::new(&names[at], ordered(Ordered::Double), ""),
        _ => ColumnSpec::new(&names[at], ordered(Ordered::Integer), ""),
    };
    let mut table = Table::new(features.iter().map(spec).collect(), Some(&names[target]), None);
    if names[target] == "target" {
        table.target = Some(Column::new(ColumnSpec::numbers("target")));
    }
    let mut folds = Vec::new();
    for record in reader.records() {
        let record = record?;
        for (column, &at) in table.all_columns_mut().zip(features.iter().chain([&target])) {
            column.cells.push(cell(column.spec.kind, &record[at])?);
        }
        folds.push(record[fold].parse::<usize>()?);
    }
    table.rows = folds.len();
    let name = file.file_stem().unwrap_or_default().to_string_lossy().into();
    let usual_folds = (16_000 / table.rows).clamp(1, 5);
    let split = move |fold, _| {
        let test =
            BitSet::from_members(table.rows, (0..table.rows).filter(|&it| folds[it] == fold));
        [test.complement(), test].map(|rows| table.select(&rows, &Control::unlimited()).unwrap())
    };
    Ok(Set { name, usual_folds, split: Box::new(split) })
}

fn ordered(ordered: Ordered) -> Kind {
    Kind::Scalar(Scalar::Ordered(ordered))
}

/// A date or a time becomes the number that its digits spell, which keeps its order.
fn cell(kind: Kind, text: &str) -> Result<Cell<'_>> {
    let digits = || text.chars().filter(char::is_ascii_digit).take(14).collect::<String>().parse();
    Ok(match kind.ordered() {
        _ if text.is_empty() => Cell::Null,
        None => Cell::Label(text.as_bytes()),
        Some(Ordered::Double) => Cell::Key(float_key(text.parse()?)),
        Some(_) => Cell::Key(text.parse().or_else(|_| digits())?),
    })
}
