//! Run-time choice of the instruction set.
//!
//! Kernels are plain loops marked `#[inline(always)]`. [`dispatch`] compiles its closure, with all
//! that is inlined into it, once per instruction set. Both copies give identical results.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

static DETECTED: LazyLock<pulp::Arch> = LazyLock::new(pulp::Arch::new);
static PORTABLE_ONLY: AtomicBool = AtomicBool::new(false);

/// Makes the whole process use, or stop using, only the portable path.
pub fn set_portable_only(portable: bool) {
    PORTABLE_ONLY.store(portable, Ordering::Relaxed);
}

/// Runs `work` with the best instructions that this processor has.
///
/// Call it around a whole loop, and mark the closure `#[inline(always)]`: code that is not inlined
/// keeps the baseline instructions, which on x86-64 lack even `popcnt`.
#[inline(always)]
pub fn dispatch<R>(work: impl FnOnce() -> R) -> R {
    let portable = PORTABLE_ONLY.load(Ordering::Relaxed);
    let arch = if portable { pulp::Arch::Scalar } else { *DETECTED };
    arch.dispatch(work)
}
