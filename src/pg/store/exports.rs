//! Tells exported models apart by their whole content, since anyone can edit one.

use std::cell::RefCell;

use hashbrown::HashMap;
use xxhash_rust::xxh3::xxh3_128;

use crate::pg::ffi::compat;
use crate::pg::ffi::jsonb::Jsonb;

const MOST_REMEMBERED: usize = 100_000;

/// A digest of an exported model's bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Export(u128);

thread_local! {
    /// The compressed values and TOAST pointers that one transaction has unpacked. A pointer may
    /// come to mean another value later.
    static UNPACKED: RefCell<(u32, HashMap<u128, Export>)> = RefCell::default();
}

impl Export {
    pub fn of(model: Jsonb) -> Self {
        let of_content = || Self(xxh3_128(model.bytes()));
        let Some(packed) = model.toasted_bytes().map(xxh3_128) else { return of_content() };
        let known = UNPACKED.with_borrow_mut(|(transaction, known)| {
            let now = compat::local_transaction_id();
            if std::mem::replace(transaction, now) != now || known.len() > MOST_REMEMBERED {
                *known = HashMap::new();
            }
            known.get(&packed).copied()
        });
        known.unwrap_or_else(|| {
            let export = of_content();
            UNPACKED.with_borrow_mut(|(_, known)| known.insert(packed, export));
            export
        })
    }
}
