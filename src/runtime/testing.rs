//! Runs a test on each way of computing.

use std::sync::{Mutex, PoisonError};

use super::simd;

pub fn on_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

/// The results of `test` on the portable path and on the vector path.
pub fn on_both_paths<R>(mut test: impl FnMut() -> R) -> [R; 2] {
    // The switch is global, and tests run side by side.
    static SWITCH: Mutex<()> = Mutex::new(());
    let _held = SWITCH.lock().unwrap_or_else(PoisonError::into_inner);
    [true, false].map(|portable| {
        simd::set_portable_only(portable);
        test()
    })
}
