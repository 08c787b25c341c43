//! Runs a test with a given number of threads, or with each instruction set.

use std::sync::{Mutex, PoisonError};

use super::simd::{self, Level};

pub fn on_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

/// The results of `test` with each set of instructions, as far as the processor has them.
pub fn on_all_paths<R>(mut test: impl FnMut() -> R) -> [R; 3] {
    // The switch is global, and tests run side by side.
    static SWITCH: Mutex<()> = Mutex::new(());
    let _held = SWITCH.lock().unwrap_or_else(PoisonError::into_inner);
    [Level::Portable, Level::Avx2, Level::Avx512].map(|level| {
        simd::set_highest(level);
        test()
    })
}
