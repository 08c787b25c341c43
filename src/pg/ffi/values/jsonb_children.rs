//! The children of a `jsonb` array or object, read in place.
//!
//! The server's iterator allocates, and its search adds up lengths anew for each key, so with that
//! iterator and search, predicting from `jsonb` rows takes 1.8 times as long. The layout is that of
//! jsonb.h, which cannot change since it is on disk: a count, an entry per child, and then their
//! contents. An object has all its keys first, the shorter ones before the longer.

use std::marker::PhantomData;

use pgrx::pg_sys::{self, jbvType};

use crate::pg::ffi::jsonb::{Content, Item};

#[derive(Clone, Copy)]
struct Container<'a> {
    entries: &'a [pg_sys::JEntry],
    contents: &'a [u8],
}

/// An object, with where each of its children starts.
pub struct Members<'a, 's>(Container<'a>, &'s [u32]);

impl<'a> Container<'a> {
    /// A scalar has no children.
    #[inline(always)]
    fn of(item: &Item<'a>) -> Self {
        if item.0.type_ != jbvType::jbvBinary {
            return Self { entries: &[], contents: &[] };
        }
        // SAFETY: the type tells that this member of the union is set.
        let bytes = unsafe {
            let binary = item.0.val.binary;
            std::slice::from_raw_parts(binary.data.cast::<u8>(), binary.len as usize)
        };
        let header: u32 = bytemuck::pod_read_unaligned(&bytes[..4]);
        let count = (header & pg_sys::JB_CMASK) << u32::from(header & pg_sys::JB_FOBJECT != 0);
        let (entries, contents) = bytes[4..].split_at(4 * count as usize);
        Self { entries: bytemuck::cast_slice(entries), contents }
    }

    /// The child with this entry, and where the next one starts.
    #[inline(always)]
    fn child(self, entry: pg_sys::JEntry, start: u32) -> (Item<'a>, u32) {
        let (mut value, end) = (pg_sys::JsonbValue::default(), end_of(entry, start));
        let content = |start: u32| &self.contents[start as usize..end as usize];
        let aligned = || content(start.next_multiple_of(4));
        value.type_ = match entry & pg_sys::JENTRY_TYPEMASK {
            pg_sys::JENTRY_ISSTRING => {
                value.val.string.val = content(start).as_ptr().cast_mut().cast();
                value.val.string.len = (end - start) as i32;
                jbvType::jbvString
            }
            pg_sys::JENTRY_ISNUMERIC => {
                value.val.numeric = aligned().as_ptr().cast_mut().cast();
                jbvType::jbvNumeric
            }
            pg_sys::JENTRY_ISCONTAINER => {
                value.val.binary.data = aligned().as_ptr().cast_mut().cast();
                value.val.binary.len = aligned().len() as i32;
                jbvType::jbvBinary
            }
            pg_sys::JENTRY_ISNULL => jbvType::jbvNull,
            truth => {
                value.val.boolean = truth == pg_sys::JENTRY_ISBOOL_TRUE;
                jbvType::jbvBool
            }
        };
        (Item(value, PhantomData), end)
    }
}

/// An entry holds its child's length or, now and then, its end.
#[inline(always)]
fn end_of(entry: pg_sys::JEntry, start: u32) -> u32 {
    (entry & pg_sys::JENTRY_OFFLENMASK)
        + if entry & pg_sys::JENTRY_HAS_OFF == 0 { start } else { 0 }
}

impl<'a> Item<'a> {
    /// An array's elements, or an object's keys and values in turn.
    pub fn children(&self) -> impl Iterator<Item = Self> + use<'a> {
        let (container, is_object) =
            (Container::of(self), matches!(self.content(), Content::Object));
        let keys = if is_object { container.entries.len() / 2 } else { 0 };
        let first_value = container.entries[..keys].iter().fold(0, |start, &it| end_of(it, start));
        // The next entry and its start, among the keys and among the values.
        let mut cursors = [(0, 0), (keys, first_value)];
        (0..container.entries.len()).map(move |turn| {
            let (index, start) = &mut cursors[if is_object { turn % 2 } else { 1 }];
            let (child, end) = container.child(container.entries[*index], *start);
            (*index, *start) = (*index + 1, end);
            child
        })
    }

    /// An object's members, with `starts` as working memory.
    #[inline(always)]
    pub fn members<'s>(&self, starts: &'s mut Vec<u32>) -> Members<'a, 's> {
        assert!(matches!(self.content(), Content::Object), "only an object has members");
        let (container, mut end) = (Container::of(self), 0);
        starts.clear();
        starts.extend(container.entries.iter().map(|&entry| {
            let start = end;
            end = end_of(entry, start);
            start
        }));
        Members(container, starts)
    }
}

impl<'a> Members<'a, '_> {
    /// The value of a key in the database's encoding. `place` is where the key was in the last
    /// object, and is tried first.
    #[inline(always)]
    pub fn get(&self, key: &[u8], place: &mut usize) -> Option<Item<'a>> {
        let Self(container, starts) = self;
        let count = starts.len() / 2;
        let key_at = |at: usize| &container.contents[starts[at] as usize..starts[at + 1] as usize];
        if *place >= count || key_at(*place) != key {
            let (mut low, mut high) = (0, count);
            while low < high {
                let middle = low.midpoint(high);
                let is_before = (key_at(middle).len(), key_at(middle)) < (key.len(), key);
                (low, high) = if is_before { (middle + 1, high) } else { (low, middle) };
            }
            *place = Some(low).filter(|&found| found < count && key_at(found) == key)?;
        }
        Some(container.child(container.entries[count + *place], starts[count + *place]).0)
    }
}
