//! What a long computation shares with its caller: cancellation, a memory budget and progress.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use super::{Error, Phase, Progress, Result};

/// A handle that the workers and the thread that watches them each hold a clone of.
#[derive(Clone)]
pub struct Control(Arc<Shared>);

struct Shared {
    cancelled: AtomicBool,
    budget: usize,
    reserved: AtomicUsize,
    progress: Mutex<Progress>,
}

impl Control {
    /// `budget` is in bytes.
    pub fn new(budget: usize) -> Self {
        Self(Arc::new(Shared {
            cancelled: AtomicBool::new(false),
            budget,
            reserved: AtomicUsize::new(0),
            progress: Mutex::default(),
        }))
    }

    pub fn unlimited() -> Self {
        Self::new(usize::MAX)
    }

    pub fn cancel(&self) {
        self.0.cancelled.store(true, Relaxed);
    }

    /// Long loops call this at least every few milliseconds.
    #[inline(always)]
    pub fn check(&self) -> Result<()> {
        if self.0.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Claims memory before it is allocated, since a failed allocation would restart the server.
    pub fn reserve(&self, bytes: usize) -> Result<Reservation> {
        let mut reservation = Reservation { control: self.clone(), bytes: 0 };
        reservation.grow(bytes)?;
        Ok(reservation)
    }

    /// Claims room for `count` values of type `T`.
    pub fn reserve_for<T>(&self, count: usize) -> Result<Reservation> {
        self.reserve(count.saturating_mul(size_of::<T>()))
    }

    /// The bytes of the budget that nothing has claimed.
    pub fn available(&self) -> usize {
        self.0.budget - self.0.reserved.load(Relaxed)
    }

    pub fn report(&self, phase: Phase, done: u64, total: Option<u64>) {
        *self.0.progress.lock().unwrap_or_else(PoisonError::into_inner) =
            Progress { phase, done, total };
    }

    pub fn progress(&self) -> Progress {
        *self.0.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The bytes that the system's allocator really takes for a request of `bytes`.
pub fn block_bytes(bytes: usize) -> usize {
    (bytes + 8).next_multiple_of(16).max(32)
}

/// A share of the memory budget, given back on drop.
#[must_use]
pub struct Reservation {
    control: Control,
    bytes: usize,
}

impl Reservation {
    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        let Shared { budget, reserved, .. } = &*self.control.0;
        let claim = |used: usize| used.checked_add(bytes).filter(|total| total <= budget);
        reserved.fetch_update(Relaxed, Relaxed, claim).map_err(|used| Error::OverBudget {
            needed: used.saturating_add(bytes),
            budget: *budget,
        })?;
        self.bytes += bytes;
        Ok(())
    }

    /// Claims room for `count` more values of type `T`.
    pub fn grow_by<T>(&mut self, count: usize) -> Result<()> {
        self.grow(count.saturating_mul(size_of::<T>()))
    }

    /// Claims room for `capacity` items, and returns an empty list with that room.
    pub fn list<T>(&mut self, capacity: usize) -> Result<Vec<T>> {
        self.grow_by::<T>(capacity).map(|()| Vec::with_capacity(capacity))
    }

    /// Claims room for `capacity` entries, and returns an empty map with that room. A hash table
    /// rounds its room up to a power of two.
    pub fn map<K, V>(&mut self, capacity: usize) -> Result<HashMap<K, V>> {
        self.grow_by::<(K, V, u8)>((capacity + capacity / 7 + 1).next_power_of_two())?;
        Ok(HashMap::with_capacity(capacity))
    }

    /// Like [`Self::push`], but also claims the text's own allocation.
    pub fn push_text(&mut self, list: &mut Vec<String>, text: String) -> Result<()> {
        self.grow(block_bytes(text.capacity()))?;
        self.push(list, text)
    }

    /// Adds an item to a list, and first claims the room that the list needs to grow.
    #[inline]
    pub fn push<T>(&mut self, list: &mut Vec<T>, item: T) -> Result<()> {
        if list.len() == list.capacity() {
            let more = list.len() / 2 + 1;
            self.grow_by::<T>(more)?;
            list.reserve_exact(more);
        }
        list.push(item);
        Ok(())
    }

    /// Grows or shrinks the claim to `bytes` in all.
    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.bytes {
            return self.grow(bytes - self.bytes);
        }
        self.control.0.reserved.fetch_sub(self.bytes - bytes, Relaxed);
        self.bytes = bytes;
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.control.0.reserved.fetch_sub(self.bytes, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reservations_share_the_budget_and_give_it_back() {
        let control = Control::new(100);
        let mut first = control.reserve(60).unwrap();
        assert_eq!(control.reserve(41).err(), Some(Error::OverBudget { needed: 101, budget: 100 }));
        first.resize(10).unwrap();
        assert_eq!(control.available(), 90);
        drop(first);
        assert_eq!(control.available(), 100);
    }
}
