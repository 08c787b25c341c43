//! A vector whose capacity is claimed from the memory budget before it is allocated.

use std::ops::{Deref, DerefMut};

use super::{Control, Reservation, Result};

/// Searches reuse their buffers from node to node, so a buffer never gives memory back until it
/// is dropped.
pub struct Buffer<T> {
    /// All initialised, so that changing the length writes nothing.
    items: Vec<T>,
    len: usize,
    memory: Option<Reservation>,
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self { items: Vec::new(), len: 0, memory: None }
    }
}

impl<T: Copy + Default> Buffer<T> {
    /// Sets the length. Items past the old length have arbitrary values.
    #[inline(always)]
    pub fn resize(&mut self, len: usize, control: &Control) -> Result<&mut [T]> {
        if len > self.items.len() {
            self.grow(len, control)?;
        }
        self.len = len;
        Ok(&mut self.items[..len])
    }

    #[cold]
    fn grow(&mut self, len: usize, control: &Control) -> Result<()> {
        let capacity = len.max(self.items.len() * 3 / 2);
        let bytes = capacity.saturating_mul(size_of::<T>());
        match &mut self.memory {
            Some(memory) => memory.resize(bytes)?,
            None => self.memory = Some(control.reserve(bytes)?),
        }
        self.items.reserve_exact(capacity - self.items.len());
        self.items.resize(capacity, T::default());
        Ok(())
    }

    /// Makes the buffer `len` default values.
    #[inline(always)]
    pub fn reset(&mut self, len: usize, control: &Control) -> Result<&mut [T]> {
        let items = self.resize(len, control)?;
        items.fill(T::default());
        Ok(items)
    }

    #[inline(always)]
    pub fn assign(&mut self, items: &[T], control: &Control) -> Result<()> {
        self.clear();
        self.append(items, control)
    }

    #[inline(always)]
    pub fn append(&mut self, items: &[T], control: &Control) -> Result<()> {
        let start = self.len;
        self.resize(start + items.len(), control)?[start..].copy_from_slice(items);
        Ok(())
    }

    #[inline(always)]
    pub fn push(&mut self, item: T, control: &Control) -> Result<()> {
        self.append(&[item], control)
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        Some(self.items[self.len])
    }

    #[inline(always)]
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.len = 0;
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.items[..self.len]
    }
}

impl<T> DerefMut for Buffer<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items[..self.len]
    }
}
