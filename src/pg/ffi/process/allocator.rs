//! Keeps a backend's resident memory close to the bytes in use, which are what the budget counts.
//!
//! `malloc` holds on to freed blocks, in an arena for each thread, and the next stage of a training
//! seldom asks for the same sizes. So large blocks are mapped directly, and once a share of the
//! budget lies idle, the pages of further blocks go back to the system as they are freed.
//!
//! This allocator gains no speed. It lowers the peak of training on text or on 500 columns from
//! over 1.5 times a budget of 64 MB to 0.9 times.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The smallest block that is counted. A smaller one has too few whole pages to give back.
const COUNTED_BYTES: usize = 12 << 10;
const MAPPED_BYTES: usize = 4 << 20;
/// The size from which a growing block gets huge pages. A growing list has an unused end, which a
/// huge page would make resident.
const GROWING_HUGE_BYTES: usize = 32 << 20;

/// The bytes that have been freed and not asked for again. `MOST_IDLE` is their limit.
static IDLE: AtomicUsize = AtomicUsize::new(0);
static MOST_IDLE: AtomicUsize = AtomicUsize::new(usize::MAX);

/// The bytes of the counted blocks that are in use.
static HELD: AtomicUsize = AtomicUsize::new(0);

pub fn follow_budget(bytes: usize) {
    MOST_IDLE.store(bytes / 32, Relaxed);
}

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn is_mapped(layout: Layout) -> bool {
    layout.size() >= MAPPED_BYTES && layout.align() <= 4096
}

/// The mapping as a block, or null if it failed. With `is_huge` it gets huge pages, which spare
/// most page faults and most of the misses of a pass in random order.
///
/// # Safety
/// `mapping` is what `mmap` or `mremap` returned for `size` bytes.
unsafe fn checked(mapping: *mut libc::c_void, size: usize, is_huge: bool) -> *mut u8 {
    if mapping == libc::MAP_FAILED {
        return ptr::null_mut();
    } else if is_huge {
        // SAFETY: the advice changes no content.
        unsafe { libc::madvise(mapping, size, libc::MADV_HUGEPAGE) };
    }
    mapping.cast()
}

fn map(size: usize, is_huge: bool) -> *mut u8 {
    let (access, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the mapping is new.
    unsafe { checked(libc::mmap(ptr::null_mut(), size, access, flags, -1, 0), size, is_huge) }
}

#[inline(always)]
fn note_taken(size: usize) {
    if size >= COUNTED_BYTES {
        HELD.fetch_add(size, Relaxed);
        let _ = IDLE.fetch_update(Relaxed, Relaxed, |idle| Some(idle.saturating_sub(size)));
    }
}

/// # Safety
/// The bytes are the caller's, and are not read again.
unsafe fn note_freed(block: *mut u8, size: usize, has_moved: bool) {
    let (held, most) = (HELD.fetch_sub(size, Relaxed), MOST_IDLE.load(Relaxed));
    // When many lists grow, the pages that one leaves become the unused end of the next.
    let is_wasted = has_moved && held / 4 > most;
    let within = |idle: usize| Some(idle + size).filter(|&idle| idle <= most);
    if !is_wasted && IDLE.fetch_update(Relaxed, Relaxed, within).is_ok() {
        return;
    }
    // SAFETY: only pages that lie wholly within the block lose their content.
    unsafe {
        let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let skipped = block.align_offset(page).min(size);
        libc::madvise(
            block.add(skipped).cast(),
            (size - skipped) / page * page,
            libc::MADV_DONTNEED,
        );
    }
}

/// # Safety
/// As for `dealloc`.
#[inline(always)]
unsafe fn free(block: *mut u8, layout: Layout, has_moved: bool) {
    // SAFETY: the caller promises that this allocator gave out `block` for `layout`.
    unsafe {
        if is_mapped(layout) {
            libc::munmap(block.cast(), layout.size());
            return;
        } else if layout.size() >= COUNTED_BYTES {
            note_freed(block, layout.size(), has_moved);
        }
        System.dealloc(block, layout);
    }
}

// SAFETY: a block's layout alone says whether it is a mapping or the system allocator's.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if is_mapped(layout) {
            return map(layout.size(), true);
        }
        note_taken(layout.size());
        // SAFETY: the caller promises a layout whose size is not zero.
        unsafe { System.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if is_mapped(layout) {
            return map(layout.size(), true);
        }
        note_taken(layout.size());
        // SAFETY: the caller promises a layout whose size is not zero.
        unsafe { System.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller promises that this allocator gave out `block` for `layout`.
        unsafe { free(block, layout, false) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises that this allocator gave out `block` for `layout`, and that
        // `size` is valid for its alignment.
        unsafe {
            let new = Layout::from_size_align_unchecked(size, layout.align());
            let is_huge = size >= GROWING_HUGE_BYTES;
            if is_mapped(layout) && is_mapped(new) {
                let moved = libc::mremap(block.cast(), layout.size(), size, libc::MREMAP_MAYMOVE);
                return checked(moved, size, is_huge);
            } else if layout.size().max(size) < COUNTED_BYTES {
                return System.realloc(block, layout, size);
            }
            let moved = if is_mapped(new) { map(size, is_huge) } else { self.alloc(new) };
            if !moved.is_null() {
                ptr::copy_nonoverlapping(block, moved, layout.size().min(size));
                free(block, layout, true);
            }
            moved
        }
    }
}
