//! What each column can tell apart, for diagnostic tests. It needs no attributes, so a column
//! with every threshold costs no more than another.

use std::borrow::Cow;
use std::mem::take;

use foldhash::fast::FixedState;
use hashbrown::HashMap;

use super::Variable;
use crate::fca::jsm;
use crate::runtime::{Control, Reservation};
use crate::table::{Cells, Column, NULL_CODE, Origin, Result, Table};

/// The rows of a table that have a class, coded so that two agree on a column exactly when its
/// scale does not distinguish them. Each item of an aggregate is a column of its own.
pub struct Discerned {
    pub table: jsm::Table,
    pub names: Vec<String>,
    /// The original number of each row.
    pub rows: Vec<usize>,
    pub memory: Reservation,
}

impl Discerned {
    /// `classes` holds each row's class, or [`NULL_CODE`].
    pub fn new(table: &Table, classes: &[u32], control: &Control) -> Result<Self> {
        let mut memory = control.reserve(table.rows * (size_of::<usize>() + size_of::<u32>()))?;
        let rows: Vec<usize> = (0..table.rows).filter(|&row| classes[row] != NULL_CODE).collect();
        let (mut names, mut columns) = (Vec::new(), Vec::new());
        for (index, Column { spec, cells }) in table.columns.iter().enumerate() {
            control.check()?;
            let variable = Variable::new(index, spec, None, Cow::Borrowed(cells));
            match cells.dictionary().filter(|_| spec.origin != Origin::Column) {
                Some(items) => {
                    memory.grow(items.bytes() + items.len().saturating_mul(4 * rows.len() + 64))?;
                    let sorted = variable.sorted_codes();
                    let mut by_item = crosses(cells, items.len(), &rows, control)?;
                    names.extend(sorted.iter().map(|&item| items.text(item)));
                    columns.extend(sorted.iter().map(|&item| take(&mut by_item[item as usize])));
                }
                None => {
                    memory.grow_by::<u32>(rows.len())?;
                    names.push(spec.name.clone());
                    columns.push(codes(&variable, &rows, control)?);
                }
            }
        }
        let table =
            jsm::Table::new(columns, rows.iter().map(|&row| classes[row]).collect(), control)?;
        Ok(Self { table, names, rows, memory })
    }
}

/// For each item, 1 in the rows that have it.
fn crosses(
    cells: &Cells,
    items: usize,
    rows: &[usize],
    control: &Control,
) -> Result<Vec<Vec<u32>>> {
    let empty = |_| Ok(control.check().map(|()| vec![0; rows.len()])?);
    let mut columns = (0..items).map(empty).collect::<Result<Vec<_>>>()?;
    for (place, &row) in rows.iter().enumerate() {
        control.check()?;
        cells.items(row).iter().for_each(|&item| columns[item as usize][place] = 1);
    }
    Ok(columns)
}

fn codes(variable: &Variable, rows: &[usize], control: &Control) -> Result<Vec<u32>> {
    let cells = &*variable.cells;
    match cells {
        Cells::Labels { codes, .. } => {
            Ok(rows.iter().map(|&row| codes[row].wrapping_add(1)).collect())
        }
        Cells::Keys { keys, nulls } => {
            let _sorting = control.reserve(2 * cells.bytes())?;
            let Some(axis) = variable.fixed_axis(control)? else {
                return number(rows, |row| (nulls.has(row), keys[row]), control);
            };
            let mut levels = vec![0; keys.len()];
            variable.feature(axis, false).for_each_level(cells, |row, level| levels[row] = level);
            Ok(rows.iter().map(|&row| levels[row]).collect())
        }
        Cells::Sets { nulls, .. } => number(
            rows,
            |row| (nulls[row] && variable.spec.null_is_value, cells.items(row)),
            control,
        ),
        Cells::Vectors { .. } => {
            let _copies = control.reserve(2 * cells.bytes())?;
            // A position that a vector lacks is missing, as a NULL element is.
            let present =
                |row| cells.vector(row).zip(0_u32..).filter_map(|(key, at)| Some((key?, at)));
            number(rows, |row| Vec::from_iter(present(row)), control)
        }
    }
}

/// Numbers the rows' values in order of first appearance.
fn number<T: Eq + std::hash::Hash>(
    rows: &[usize],
    value: impl Fn(usize) -> T,
    control: &Control,
) -> Result<Vec<u32>> {
    let _memory = control.reserve(3 * rows.len() * size_of::<(T, u32)>())?;
    let mut numbers = HashMap::with_capacity_and_hasher(rows.len(), FixedState::default());
    let code = |&row: &usize| {
        control.check()?;
        let next = numbers.len() as u32;
        Ok(*numbers.entry(value(row)).or_insert(next))
    };
    rows.iter().map(code).collect()
}
