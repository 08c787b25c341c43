//! Sets of few members among many, in one allocation.

use std::ops::Range;

use crate::runtime::{Buffer, Control, Result};

/// Lists of numbers, one after another.
#[derive(Default)]
pub struct Lists {
    items: Buffer<u32>,
    /// Where each list starts in `items`, and then where the last one ends.
    starts: Buffer<usize>,
}

/// Takes the items of [`Lists::gather`]: first to count them, and then to keep them.
pub struct Gatherer<'a> {
    next: &'a mut [usize],
    items: Option<&'a mut [u32]>,
}

impl Gatherer<'_> {
    #[inline(always)]
    pub fn add(&mut self, list: usize, item: u32) {
        let next = &mut self.next[list];
        if let Some(items) = &mut self.items {
            items[*next] = item;
        }
        *next += 1;
    }

    #[inline(always)]
    pub fn extend(&mut self, list: usize, new: impl ExactSizeIterator<Item = u32>) {
        let (next, length) = (&mut self.next[list], new.len());
        if let Some(items) = &mut self.items {
            items[*next..][..length].iter_mut().zip(new).for_each(|(item, new)| *item = new);
        }
        *next += length;
    }
}

impl Lists {
    /// `count` lists of at most `size` items in all. `source` is called twice, and gives the same
    /// items both times. Each list has them in that order.
    #[inline(always)]
    pub fn gather(
        count: usize,
        size: usize,
        control: &Control,
        source: impl Fn(&mut Gatherer) -> Result<()>,
    ) -> Result<Self> {
        let mut lists = Self::default();
        let items = lists.items.resize(size, control)?;
        // Each list's start moves up to its end, which is the start of the next.
        let starts = lists.starts.reset(count + 2, control)?;
        source(&mut Gatherer { next: &mut starts[2..], items: None })?;
        (2..starts.len()).for_each(|list| starts[list] += starts[list - 1]);
        source(&mut Gatherer { next: &mut starts[1..], items: Some(items) })?;
        lists.items.truncate(starts[count]);
        lists.starts.truncate(count + 1);
        Ok(lists)
    }

    pub fn count(&self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    /// The items of all lists.
    pub fn items(&self) -> &[u32] {
        &self.items
    }

    #[inline(always)]
    pub fn get(&self, list: usize) -> &[u32] {
        self.span(list..list + 1)
    }

    /// The items of some adjacent lists.
    #[inline(always)]
    pub fn span(&self, lists: Range<usize>) -> &[u32] {
        &self.items[self.starts[lists.start]..self.starts[lists.end]]
    }

    /// For each number below `universe`, the lists that have it, in increasing order.
    pub fn transposed(&self, universe: usize, control: &Control) -> Result<Self> {
        Self::gather(universe, self.items.len(), control, |transpose| {
            for list in 0..self.count() {
                control.check()?;
                self.get(list).iter().for_each(|&item| transpose.add(item as usize, list as u32));
            }
            Ok(())
        })
    }
}
