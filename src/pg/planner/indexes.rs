//! Finds the indexes, partition keys and statistics that call a function.

use pgrx::pg_sys::{self, Oid};

use crate::pg::catalog::{self, Catalog};
use crate::pg::compat::missing;
use crate::pg::errors::Result;
use crate::pg::ffi::server;

const DEPENDENCIES: Catalog = Catalog { table: Oid::from_u32(2608), index: Oid::from_u32(2674) };
const EXTENDED_STATISTICS: Oid = Oid::from_u32(3381);
/// The columns of `pg_depend`.
const CLASS: usize = 1;
const OBJECT: usize = 2;
const REFERENCED_CLASS: i16 = 4;
const REFERENCED_OBJECT: i16 = 5;

/// Whether the planner might match a call of `function` in a query on `tables` with one of them.
pub fn may_repeat(function: Oid, tables: &[Oid]) -> Result<bool> {
    let keys = [(REFERENCED_CLASS, pg_sys::ProcedureRelationId), (REFERENCED_OBJECT, function)];
    let dependents =
        catalog::scan(DEPENDENCIES, &keys, None, |row| (row.oid(CLASS), row.oid(OBJECT)))?;
    Ok(dependents.into_iter().any(|(class, object)| match class {
        pg_sys::RelationRelationId => {
            let indexed = server::IndexGetRelation(object, true);
            let table = if indexed == Oid::INVALID { object } else { indexed };
            // SAFETY: a catalog look-up that allows for a dropped relation.
            tables.contains(&table)
                || unsafe { pg_sys::ffi::pg_guard_ffi_boundary(|| missing::has_superclass(table)) }
        }
        class => class == EXTENDED_STATISTICS,
    }))
}
