//! Citus sends a query's expressions to its workers, which do not have the model's table. Saying
//! so while planning replaces their "relation does not exist" with the call to use.

use pgrx::pg_sys::{self, Node, Oid};

use crate::pg::errors::{ERRCODE_FEATURE_NOT_SUPPORTED, Report, Result};
use crate::pg::relation::Relation;
use crate::pg::sql::list_pointers;

/// Refuses a row that comes from a distributed table.
///
/// # Safety
/// `row` is a valid expression. `table_of` gives the table that one of its variables reads.
pub unsafe fn refuse_distributed(
    row: *mut Node,
    table_of: impl Fn(&pg_sys::Var) -> Option<Oid>,
) -> Result<()> {
    // SAFETY: catalog look-ups, and a list that holds only variables.
    unsafe {
        let catalog = pg_sys::get_relname_relid(
            c"pg_dist_partition".as_ptr(),
            pg_sys::PG_CATALOG_NAMESPACE.into(),
        );
        if catalog == pg_sys::InvalidOid {
            return Ok(());
        }
        for level in 0..=1 {
            let vars = list_pointers::<Node>(pg_sys::pull_vars_of_level(row, level)).iter();
            for var in vars
                .filter(|&&node| pgrx::is_a(node, pg_sys::NodeTag::T_Var))
                .map(|&node| &*node.cast::<pg_sys::Var>())
            {
                // Citus plans a query for one shard without the planner, so only the type tells.
                let table = table_of(var).unwrap_or_else(|| {
                    if var.varattno == 0 {
                        pg_sys::get_typ_typrelid(var.vartype)
                    } else {
                        pg_sys::InvalidOid
                    }
                });
                if is_distributed(&Relation::open(catalog)?, table) {
                    let name = Relation::open(table)?.name();
                    return Err(Report::new(ERRCODE_FEATURE_NOT_SUPPORTED, format!("cannot use a stored model on the workers of distributed table \"{name}\""))
                        .hint("Use vkf_predict_with() on a value of vkf_export(), or gather the rows first with (SELECT * FROM t OFFSET 0)."));
                }
            }
        }
    }
    Ok(())
}

/// The catalog's first columns are a table and its method, which is 'n' unless it has shards.
fn is_distributed(catalog: &Relation, table: Oid) -> bool {
    #[repr(C)]
    struct Entry(Oid, u8);
    let mut key = pg_sys::ScanKeyData::default();
    // SAFETY: both columns have fixed width and are never NULL.
    unsafe {
        pg_sys::ScanKeyInit(
            &mut key,
            1,
            pg_sys::BTEqualStrategyNumber as u16,
            pg_sys::F_OIDEQ.into(),
            table.into(),
        );
        let scan = pg_sys::systable_beginscan(
            catalog.raw(),
            pg_sys::InvalidOid,
            false,
            std::ptr::null_mut(),
            1,
            &mut key,
        );
        let entry = pg_sys::heap_tuple_get_struct::<Entry>(pg_sys::systable_getnext(scan));
        let has_shards = entry.as_ref().is_some_and(|entry| entry.0 == table && entry.1 != b'n');
        pg_sys::systable_endscan(scan);
        has_shards
    }
}
