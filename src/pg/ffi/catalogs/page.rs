//! A private copy of a page of a heap table. Reading the copy needs no pin and no lock, and is safe
//! whatever bytes it holds.

use std::ops::Range;

use bytemuck::pod_read_unaligned;
use pgrx::pg_sys;

use super::Relation;
use super::stored_row::Address;
use crate::table::PaddedText;

pub(in crate::pg::ffi) const PAGE_BYTES: usize = pg_sys::BLCKSZ as usize;
/// The end of the page's header, where the line pointers start.
const FIRST_LINE: usize = std::mem::offset_of!(pg_sys::PageHeaderData, pd_linp);
const LINES_END: usize = std::mem::offset_of!(pg_sys::PageHeaderData, pd_lower);
/// The one-byte header of an empty text. It replaces the copy's first byte, which is the place of
/// every NULL, so that a NULL can be read like a text.
pub(in crate::pg::ffi) const EMPTY_TEXT: u8 = 3;

#[repr(align(64))]
pub struct PageCopy([u8; PAGE_BYTES + PaddedText::BYTES + 1]);

impl PageCopy {
    pub fn new() -> Box<Self> {
        Box::new(Self([0; _]))
    }

    /// Copies the page of a row. Unless `is_whole`, it leaves out the other rows.
    pub fn load(&mut self, table: &Relation, address: Address, is_whole: bool) {
        assert!(table.is_heap(), "only a heap table is read directly");
        assert!(address.block != pg_sys::InvalidBlockNumber, "that number would add a page");
        // SAFETY: the page is pinned and locked while it is read. After an error the abort frees
        // it.
        unsafe {
            let buffer = pg_sys::ReadBuffer(table.raw(), address.block);
            pg_sys::LockBuffer(buffer, pg_sys::BUFFER_LOCK_SHARE as _);
            let page = &*pg_sys::BufferGetPage(buffer).cast::<[u8; PAGE_BYTES]>();
            let mut copy = |part: Range<usize>| self.0[part.clone()].copy_from_slice(&page[part]);
            if is_whole {
                copy(0..PAGE_BYTES);
            } else {
                let line = line_place(address.line());
                copy(0..FIRST_LINE);
                copy(line..line + 4);
                copy(row_place(page, address.line()).unwrap_or_default());
            }
            pg_sys::UnlockReleaseBuffer(buffer);
        }
        self.0[0] = EMPTY_TEXT;
    }

    /// The number of line pointers in the page, used or not.
    #[inline(always)]
    pub fn lines(&self) -> usize {
        usize::from(self.read::<u16>(LINES_END)).saturating_sub(FIRST_LINE) / 4
    }

    /// The number of lines that have a row, dead or alive. It needs a copy of the whole page.
    pub fn count_rows(&self) -> usize {
        let lines = self.0[FIRST_LINE..PAGE_BYTES].as_chunks::<4>().0.iter().take(self.lines());
        lines.filter(|&&line| has_row(u32::from_ne_bytes(line))).count()
    }

    /// The bytes that the row of a line takes up, if the line has one. Lines count from 0.
    #[inline(always)]
    pub fn row(&self, line: usize) -> Option<Range<usize>> {
        row_place(&self.0[..PAGE_BYTES], line)
    }

    /// The value at a byte offset. An offset past the page's end wraps around, here and in
    /// [`Self::text`].
    #[inline(always)]
    pub fn read<T: bytemuck::Pod>(&self, place: usize) -> T {
        pod_read_unaligned(&self.0[place % PAGE_BYTES..][..size_of::<T>()])
    }

    /// The content of a value of variable length, provided that its header is one byte.
    #[inline(always)]
    pub fn text(&self, place: usize) -> PaddedText<'_> {
        let (header, rest) = self.0[place % PAGE_BYTES..].split_first().expect("there is padding");
        let buffer = rest.first_chunk().expect("there is padding");
        PaddedText { buffer, length: (header >> 1).wrapping_sub(1) }
    }

    #[inline(always)]
    pub(in crate::pg::ffi) fn pointer(&self, place: usize) -> *const u8 {
        self.0[place..].as_ptr()
    }
}

#[inline(always)]
fn line_place(line: usize) -> usize {
    (FIRST_LINE + 4 * line) % PAGE_BYTES
}

#[inline(always)]
fn row_place(page: &[u8], line: usize) -> Option<Range<usize>> {
    let pointer: u32 = pod_read_unaligned(&page[line_place(line)..][..4]);
    let (start, length) = (pointer & 0x7fff, pointer >> 17);
    has_row(pointer).then_some(start as usize..(start + length) as usize)
}

#[inline(always)]
fn has_row(line_pointer: u32) -> bool {
    line_pointer >> 15 & 3 == pg_sys::LP_NORMAL
}
