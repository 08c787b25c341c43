//! Bounds on a single value or row, which the checks between rows would meet too late.

use crate::pg::errors::{ERRCODE_PROGRAM_LIMIT_EXCEEDED, Report, Result};
use crate::pg::ffi::settings;
use crate::scale::MAX_ATTRIBUTES;
use crate::table::{Cell, Cells, Texts};

/// Every JSON leaf repeats its path, so items can be far larger than their value.
const MAX_ITEM_BYTES: usize = 64 << 20;
/// A row of up to this size needs no check, since twice the size fits the least `vkf.max_memory`.
const SMALL_ROW_BYTES: usize = 512 << 10;

/// Call this before each item of an array or a JSON document is added.
#[inline]
pub fn check_room_for_item(items: &Texts) -> Result<()> {
    pgrx::check_for_interrupts!();
    if items.len() < MAX_ATTRIBUTES && items.bytes() <= MAX_ITEM_BYTES {
        return Ok(());
    }
    let megabytes = MAX_ITEM_BYTES >> 20;
    Err(Report::new(ERRCODE_PROGRAM_LIMIT_EXCEEDED, "array or JSON value is too large to scale")
        .detail(format!("The limit is {MAX_ATTRIBUTES} elements, with {megabytes} MB of text."))
        .hint("Select the parts that matter in a view, or leave the column out."))
}

pub fn check_positions(positions: usize) -> Result<()> {
    if positions <= MAX_ATTRIBUTES {
        return Ok(());
    }
    Err(Report::new(ERRCODE_PROGRAM_LIMIT_EXCEEDED, "bit string is too long to scale")
        .detail(format!("It has {positions} positions, and the limit is {MAX_ATTRIBUTES}."))
        .hint("Select the positions that matter in a view, or leave the column out."))
}

/// Adds a cell to its column and its size to `row_bytes`, unless the row alone is past the budget.
#[inline(always)]
pub fn push_counted(cells: &mut Cells, cell: Cell, row_bytes: &mut usize) -> Result<()> {
    *row_bytes += cell.most_bytes();
    if *row_bytes > SMALL_ROW_BYTES {
        let _fits = settings::reserve(2 * *row_bytes)?;
    }
    cells.push(cell);
    Ok(())
}
