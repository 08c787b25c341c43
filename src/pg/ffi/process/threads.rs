//! What threads of our own need from the server's process.

use pgrx::pg_sys;

/// Unlike the server's functions, this may be called from any thread.
#[inline]
pub fn is_interrupt_pending() -> bool {
    // SAFETY: signal handlers write the flag, so it is made to be read at any time.
    unsafe { (&raw const pg_sys::InterruptPending).read_volatile() != 0 }
}

/// Runs `work` and then `stop`: also if `work` panics, or if a fatal error ends the process
/// without unwinding.
pub fn finally<T>(stop: &dyn Fn(), work: impl FnOnce() -> T) -> T {
    struct Hook<'a>(&'a &'a dyn Fn());

    unsafe extern "C-unwind" fn on_exit(_: i32, stop: pg_sys::Datum) {
        // SAFETY: the process exits from within `work`, so the frame still holds the function.
        unsafe { (*stop.cast_mut_ptr::<&dyn Fn()>())() }
    }

    impl Drop for Hook<'_> {
        fn drop(&mut self) {
            self.0();
            // SAFETY: nothing has registered a callback since ours.
            unsafe {
                pg_sys::cancel_before_shmem_exit(Some(on_exit), std::ptr::from_ref(self.0).into())
            };
        }
    }

    // SAFETY: the hook removes the callback before the function goes away.
    unsafe { pg_sys::before_shmem_exit(Some(on_exit), std::ptr::from_ref(&stop).into()) };
    let _hook = Hook(&stop);
    work()
}

/// Gives freed memory back to the system. glibc would keep it, and a pooled connection lives for
/// days.
pub fn return_free_memory() {
    // SAFETY: `malloc_trim` returns only free memory to the system.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Runs `start` with all signals blocked. New threads inherit the mask, so the server's signal
/// handlers run on the main thread only.
pub fn with_signals_blocked<T>(start: impl FnOnce() -> T) -> T {
    // SAFETY: both sets are initialised before they are read.
    unsafe {
        let (mut all, mut previous) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut previous);
        let result = start();
        libc::pthread_sigmask(libc::SIG_SETMASK, &previous, std::ptr::null_mut());
        result
    }
}
