//! Tells exported models apart by their whole content, since anyone can edit one.

use std::cell::RefCell;

use hashbrown::HashMap;
use pgrx::pg_sys::{self, Datum};
use xxhash_rust::xxh3::xxh3_128;

use crate::pg::compat;
use crate::pg::sql::varlena_bytes;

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
    /// # Safety
    /// `datum` is a `jsonb`.
    pub unsafe fn of(datum: Datum) -> Self {
        let value = datum.cast_mut_ptr::<pg_sys::varlena>();
        // SAFETY: as the caller promises.
        let of_content = || Self(xxh3_128(unsafe { varlena_bytes(datum) }));
        // SAFETY: the header gives the value's form and size.
        let packed = unsafe {
            let is_on_disk = pgrx::varatt_is_1b_e(value)
                && u32::from(pgrx::vartag_1b_e(value)) == pg_sys::vartag_external::VARTAG_ONDISK;
            if !is_on_disk && !pgrx::varatt_is_4b_c(value) {
                return of_content();
            }
            xxh3_128(std::slice::from_raw_parts(value.cast(), pgrx::varsize_any(value)))
        };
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
