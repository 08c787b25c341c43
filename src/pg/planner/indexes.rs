//! Finds the indexes, partition keys and statistics that may call a function.

use std::cell::RefCell;

use hashbrown::HashSet;
use pgrx::pg_sys::{self, Oid};

use crate::pg::errors::Result;
use crate::pg::ffi::catalog::{self, Catalog};
use crate::pg::ffi::{changes, server};

const fn catalog(table: u32, index: u32) -> Catalog {
    Catalog { table: Oid::from_u32(table), index: Oid::from_u32(index) }
}

const DEPENDENCIES: Catalog = catalog(2608, 2673);
const FUNCTIONS: Catalog = catalog(1255, 2690);
const INDEXES: Catalog = catalog(2610, 2678);
const INHERITANCE: Catalog = catalog(2611, 2187);
const STATISTICS: Catalog = catalog(3381, 3379);
const SQL_LANGUAGE: Oid = Oid::from_u32(14);
/// The columns of `pg_depend`.
const CLASS: i16 = 1;
const OBJECT: i16 = 2;
const REFERENCED_CLASS: usize = 4;
const REFERENCED_OBJECT: usize = 5;
/// The columns with which `pg_index`, `pg_inherits` and `pg_statistic_ext` all begin.
const MEMBER: usize = 1;
const TABLE: i16 = 2;

thread_local! {
    /// The pairs of a function and a table for which [`may_repeat`] found nothing, as of a count of
    /// the catalogs' changes. Searching all partitions would take far longer than planning a query
    /// that reads one.
    static CLEAR: RefCell<(u64, HashSet<(Oid, Oid)>)> = RefCell::default();
}

/// Whether the planner might match a call of `function` in a query on `tables` with the expression
/// of an index, a partition key or a statistics object.
pub fn may_repeat(function: Oid, tables: &[Oid]) -> Result<bool> {
    let now = changes::count();
    let (then, clear) = CLEAR.take();
    let mut clear = if then == now { clear } else { HashSet::new() };
    let mut found = false;
    for &table in tables {
        if !found && !clear.contains(&(function, table)) {
            found = is_in_hierarchy(function, table)?;
            clear.extend((!found).then_some((function, table)));
        }
    }
    CLEAR.set((now, clear));
    Ok(found)
}

fn is_in_hierarchy(function: Oid, root: Oid) -> Result<bool> {
    let mut pending = vec![root];
    while let Some(table) = pending.pop() {
        let Some((class, _)) = catalog::class(table) else { continue };
        for (catalog, object) in with_expressions(&class)? {
            let keys = [(CLASS, catalog), (OBJECT, object)];
            let referenced = catalog::scan(DEPENDENCIES, &keys, None, |row| {
                (row.oid(REFERENCED_CLASS), row.oid(REFERENCED_OBJECT))
            })?;
            for called in referenced.into_iter().filter_map(function_behind) {
                // The planner may inline an SQL function, and the catalog does not record what that
                // function calls.
                if called == function || is_written_in_sql(called)? {
                    return Ok(true);
                }
            }
        }
        if class.relhassubclass {
            pending
                .extend(catalog::scan(INHERITANCE, &[(TABLE, table)], None, |it| it.oid(MEMBER))?);
        }
    }
    Ok(false)
}

/// The objects of a table that may hold an expression, each with its catalog.
fn with_expressions(table: &pg_sys::FormData_pg_class) -> Result<Vec<(Oid, Oid)>> {
    let (key, relations) = ([(TABLE, table.oid)], pg_sys::RelationRelationId);
    let mut objects =
        catalog::scan(STATISTICS, &key, None, |it| (STATISTICS.table, it.oid(MEMBER)))?;
    if table.relhasindex {
        let columns = [pg_sys::Anum_pg_index_indexprs, pg_sys::Anum_pg_index_indpred];
        let indexes = catalog::scan(INDEXES, &key, None, |row| {
            let is_plain = columns.iter().all(|&column| row.is_null(column as usize));
            (!is_plain).then(|| (relations, row.oid(MEMBER)))
        })?;
        objects.extend(indexes.into_iter().flatten());
    }
    if table.relkind as u8 == pg_sys::RELKIND_PARTITIONED_TABLE {
        objects.push((relations, table.oid));
    }
    Ok(objects)
}

fn function_behind((catalog, object): (Oid, Oid)) -> Option<Oid> {
    match catalog {
        pg_sys::ProcedureRelationId => Some(object),
        pg_sys::OperatorRelationId => Some(server::get_opcode(object)),
        _ => None,
    }
}

fn is_written_in_sql(function: Oid) -> Result<bool> {
    let key = [(pg_sys::Anum_pg_proc_oid as i16, function)];
    let language = pg_sys::Anum_pg_proc_prolang as usize;
    Ok(catalog::scan(FUNCTIONS, &key, None, |row| row.oid(language))?.contains(&SQL_LANGUAGE))
}
