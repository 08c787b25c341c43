//! Server memory that a Rust value owns.

use pgrx::pg_sys;

/// A memory context that lasts until it is dropped.
pub struct OwnedContext(pg_sys::MemoryContext);

impl OwnedContext {
    pub fn new() -> Self {
        let (first_block, largest_block) = (1024, pg_sys::ALLOCSET_DEFAULT_MAXSIZE as usize);
        // SAFETY: the parent is never reset, so only `drop` deletes the context.
        Self(unsafe {
            pg_sys::AllocSetContextCreateInternal(
                pg_sys::TopMemoryContext,
                c"vkf_pg".as_ptr(),
                0,
                first_block,
                largest_block,
            )
        })
    }

    /// Runs `work` with this as the current memory context.
    #[inline(always)]
    pub fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        // SAFETY: the context is ours.
        unsafe { run_in(self.0, work) }
    }

    /// Runs `work` and frees all that it allocated, so its result must not point there.
    #[inline(always)]
    pub fn run_and_reset<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let result = self.run(work);
        // SAFETY: the context is ours.
        unsafe {
            if !(*self.0).isReset {
                pg_sys::MemoryContextReset(self.0);
            }
        }
        result
    }
}

impl Drop for OwnedContext {
    fn drop(&mut self) {
        // SAFETY: the context is ours, and it is not the current one.
        unsafe { pg_sys::MemoryContextDelete(self.0) };
    }
}

/// Runs `work` with `context` as the current one, at less cost than pgrx does.
///
/// # Safety
/// `context` exists.
#[inline(always)]
pub unsafe fn run_in<T>(context: pg_sys::MemoryContext, work: impl FnOnce() -> T) -> T {
    struct Restore(pg_sys::MemoryContext);
    impl Drop for Restore {
        #[inline(always)]
        fn drop(&mut self) {
            // SAFETY: the context that was current still exists.
            unsafe { pg_sys::CurrentMemoryContext = self.0 };
        }
    }
    // SAFETY: only the main thread gets here.
    let _restore =
        Restore(unsafe { std::ptr::replace(&raw mut pg_sys::CurrentMemoryContext, context) });
    work()
}
