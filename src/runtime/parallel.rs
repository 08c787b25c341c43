//! Parallel work runs on the pool of whoever called the engine, and never on rayon's global one.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::{Control, Error};

/// Makes it impossible to start the global pool, whose threads would take the server's signals.
/// A parallel call outside another pool then panics.
pub fn forbid_global_pool() {
    let refuse = |_| Err(std::io::ErrorKind::Unsupported.into());
    // Rayon makes one attempt, and remembers that it failed.
    let _ = rayon::ThreadPoolBuilder::new().num_threads(1).spawn_handler(refuse).build_global();
}

/// Works on the items in parallel, and adds up the results in an order that depends only on their
/// number. `items` must not be empty. A thread tends to get the same items in each call, and
/// nothing is allocated.
pub fn reduce<I: Send, T: Send>(
    items: &mut [I],
    work: &(impl Fn(&mut I) -> T + Sync),
    plus: &(impl Fn(T, T) -> T + Sync),
) -> T {
    if items.len() <= 1 {
        return work(&mut items[0]);
    }
    let (first, second) = items.split_at_mut(items.len() / 2);
    let (first, second) = rayon::join(|| reduce(first, work, plus), || reduce(second, work, plus));
    plus(first, second)
}

/// Works on the items side by side, unless the caller kept a small job off its pool.
pub fn map<I: Send, T: Send, E: Send>(
    items: impl Iterator<Item = I>,
    work: impl Fn(I) -> Result<T, E> + Send + Sync,
) -> Result<Vec<T>, E> {
    match rayon::current_thread_index() {
        Some(_) => items.collect::<Vec<I>>().into_par_iter().map(work).collect(),
        None => items.map(work).collect(),
    }
}

/// Works on `count` items in parallel, each of which takes `scratch` bytes for a while.
///
/// The memory claimed does not depend on the number of threads. Otherwise the sample that fits the
/// budget would too, and so would the model. If several items fail, the first item's error is
/// returned.
pub fn map_with_scratch<T: Send, E: Send + From<Error>>(
    count: usize,
    scratch: usize,
    control: &Control,
    work: impl Fn(usize) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    const MOST_LANES: usize = 64;
    let lanes = (control.available() / 16 / scratch.max(1)).min(count).clamp(1, MOST_LANES);
    let (_memory, next) = (control.reserve(lanes * scratch)?, AtomicUsize::new(0));
    let lane = |_| {
        let taken =
            std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&it| it < count);
        Vec::from_iter(taken.map(|index| (index, work(index))))
    };
    let lanes = (0..lanes.min(rayon::current_num_threads())).into_par_iter();
    let mut done: Vec<_> = lanes.flat_map_iter(lane).collect();
    done.sort_unstable_by_key(|it| it.0);
    done.into_iter().map(|it| it.1).collect()
}
