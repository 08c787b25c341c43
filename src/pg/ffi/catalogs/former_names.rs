//! The names of models that may have been dropped since a statement named them.
//!
//! A `regclass` is resolved without a lock, and before the statement takes its snapshot. If a drop
//! commits in between, no catalog row that is safe from pruning still has the name.

use std::cell::RefCell;

use hashbrown::HashMap;
use pgrx::pg_sys::{self, Oid};

use crate::pg::ffi::report::Result;
use crate::pg::ffi::{Snapshot, catalog, compat};

/// A relation's name and schema.
type Name = (pg_sys::NameData, Oid);

#[derive(Default)]
struct Names {
    current: HashMap<Oid, Name>,
    /// The names that were invalidated in `transaction`. Later statements resolve their names anew.
    outdated: HashMap<Oid, Name>,
    transaction: u32,
}

thread_local! {
    static NAMES: RefCell<Names> = RefCell::default();
}

impl Names {
    fn outdated(&mut self) -> &mut HashMap<Oid, Name> {
        let now = compat::local_transaction_id();
        if std::mem::replace(&mut self.transaction, now) != now {
            self.outdated.clear();
        }
        &mut self.outdated
    }
}

pub fn remember(relation: Oid) -> Result<()> {
    if NAMES.with_borrow(|names| names.current.contains_key(&relation)) {
        return Ok(());
    }
    if let Some((class, _)) = catalog::class(relation) {
        NAMES.with_borrow_mut(|names| names.current.insert(relation, name_in(class)));
    } else if let Some(name) = of(relation)? {
        NAMES.with_borrow_mut(|names| names.outdated().insert(relation, name));
    }
    Ok(())
}

/// The name of a relation that no longer exists.
pub fn of(relation: Oid) -> Result<Option<Name>> {
    let seen = catalog::class_as_of(relation, &Snapshot::of_statement())?.map(name_in);
    Ok(seen.or_else(|| {
        NAMES.with_borrow_mut(|names| {
            names
                .current
                .get(&relation)
                .copied()
                .or_else(|| names.outdated().get(&relation).copied())
        })
    }))
}

/// An invalid OID stands for all relations.
pub fn invalidate(relation: Oid) {
    // The process may be ending, and the thread-local variable already destroyed.
    let _ = NAMES.try_with(|names| {
        let names = &mut *names.borrow_mut();
        if relation == Oid::INVALID {
            let all = std::mem::take(&mut names.current);
            names.outdated().extend(all);
        } else if let Some(name) = names.current.remove(&relation) {
            names.outdated().insert(relation, name);
        }
    });
}

fn name_in(class: pg_sys::FormData_pg_class) -> Name {
    (class.relname, class.relnamespace)
}
