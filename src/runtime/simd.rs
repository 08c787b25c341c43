//! Run-time choice of the instruction set.
//!
//! Kernels are plain loops marked `#[inline(always)]`. [`dispatch`] compiles its closure, with all
//! that is inlined into it, once per instruction set. All copies give identical results.

use std::sync::atomic::{AtomicU8, Ordering};

pub use super::intrinsics::{count_above, sum_where};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Portable,
    Avx2,
    /// With the instruction that counts bits, which early AVX-512 lacks.
    Avx512,
}

/// The level in use, once it is known.
static CHOSEN: AtomicU8 = AtomicU8::new(u8::MAX);

/// Keeps the whole process to at most these instructions.
pub fn set_highest(level: Level) {
    CHOSEN.store(level.min(detect()) as u8, Ordering::Relaxed);
}

/// Whether [`dispatch`] has chosen this level. If so, the processor has the level's features.
#[inline(always)]
pub(super) fn is_chosen(level: Level) -> bool {
    CHOSEN.load(Ordering::Relaxed) == level as u8
}

#[cold]
fn choose() -> u8 {
    let best = detect() as u8;
    CHOSEN.fetch_min(best, Ordering::Relaxed).min(best)
}

macro_rules! x86_levels {
    ($($level:ident $function:ident: [$($feature:tt)+];)+) => {
        fn detect() -> Level {
            #[cfg(target_arch = "x86_64")]
            {
                $(if $(is_x86_feature_detected!($feature))&&+ { return Level::$level; })+
            }
            Level::Portable
        }

        $(
            #[cfg(target_arch = "x86_64")]
            $(#[target_feature(enable = $feature)])+
            fn $function<R>(work: impl FnOnce() -> R) -> R {
                work()
            }
        )+

        /// Runs `work` with the best instructions that this processor has.
        ///
        /// Call it around a whole loop, and mark the closure `#[inline(always)]`: code that is not
        /// inlined keeps the baseline instructions, which on x86-64 lack even `popcnt`.
        #[inline(always)]
        pub fn dispatch<R>(work: impl FnOnce() -> R) -> R {
            let level = match CHOSEN.load(Ordering::Relaxed) {
                u8::MAX => choose(),
                level => level,
            };
            $(
                #[cfg(target_arch = "x86_64")]
                if level == Level::$level as u8 {
                    // SAFETY: the processor has this level's features, or a superset of them.
                    return unsafe { $function(work) };
                }
            )+
            debug_assert_eq!(level, Level::Portable as u8);
            portable(work)
        }
    };
}

x86_levels! {
    Avx512 avx512: ["avx2" "bmi1" "bmi2" "lzcnt" "popcnt" "avx512f" "avx512bw" "avx512dq" "avx512vl" "avx512vpopcntdq"];
    Avx2 avx2: ["avx2" "bmi1" "bmi2" "lzcnt" "popcnt"];
}

/// Not inlined, to keep the rarely used portable copy out of its caller's code.
#[inline(never)]
fn portable<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// A list that starts at a cache line, since a vector that straddles two lines loads at half the
/// speed.
pub type Aligned<T> = aligned_vec::AVec<T, aligned_vec::ConstAlign<64>>;

pub fn aligned<T: Clone + Default>(length: usize) -> Aligned<T> {
    let mut zeros = Aligned::with_capacity(64, length);
    zeros.resize(length, T::default());
    zeros
}
