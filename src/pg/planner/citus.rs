//! Citus sends a query's expressions to its workers, which do not have the model's table. An error
//! during planning replaces the workers' "relation does not exist", and names the call to use.

use pgrx::pg_sys::{self, Oid};

use super::Survey;
use crate::pg::errors::{ERRCODE_FEATURE_NOT_SUPPORTED, Report, Result};
use crate::pg::ffi::catalog::{self, Catalog};
use crate::pg::ffi::{Node, Relation, names, server};

/// The columns of `pg_dist_partition`.
const TABLE: usize = 1;
const METHOD: usize = 2;
const COLOCATION: usize = 4;
const REPLICATION: usize = 5;

/// `pg_dist_partition`, if there is one.
fn partitions() -> Oid {
    names::relation(pg_sys::PG_CATALOG_NAMESPACE.into(), "pg_dist_partition").unwrap_or_default()
}

pub fn has_citus() -> bool {
    partitions() != Oid::INVALID
}

/// Refuses a row that comes from a distributed table.
pub fn refuse_distributed(row: Node, survey: Option<&Survey>) -> Result<()> {
    let table = partitions();
    if table == Oid::INVALID {
        return Ok(());
    }

    let vars = (0..=1).flat_map(|up| row.variables(up)).filter_map(|it| it.cast::<pg_sys::Var>());
    let catalog = Catalog { table, index: Oid::INVALID };
    let distributed = catalog::scan(catalog, &[], None, |row| {
        // A table of the method 'n' has one shard. Reference tables and local tables have that
        // method too, but are on the coordinator.
        let is_single_shard = row.byte(REPLICATION) != b't' && row.oid(COLOCATION) != Oid::INVALID;
        (row.byte(METHOD) != b'n' || is_single_shard).then(|| row.oid(TABLE))
    })?;
    let is_distributed = |table: Option<Oid>| table.is_some() && distributed.contains(&table);
    for var in vars {
        let Some(table) = table_of(&var, survey, is_distributed) else { continue };
        let name = Relation::open(table)?.name();
        let message =
            format!("cannot use a stored model on the workers of distributed table \"{name}\"");
        return Err(Report::new(ERRCODE_FEATURE_NOT_SUPPORTED, message).hint(
            "Use vkf_predict_with() on a value of vkf_export(), \
             or gather the rows first with (SELECT * FROM t OFFSET 0).",
        ));
    }
    Ok(())
}

/// A table that the variable reads, if all the tables that it may read are `wanted`.
fn table_of(
    var: &pg_sys::Var,
    survey: Option<&Survey>,
    wanted: impl Fn(Option<Oid>) -> bool,
) -> Option<Oid> {
    let mut table = None;
    let verdict = survey.and_then(|survey| {
        survey.everywhere(var, |it| {
            table = it.table;
            wanted(table)
        })
    });
    // Citus plans a query for one shard without the planner, so only the row's type names the
    // table.
    if verdict.is_none() && var.varattno == 0 {
        table = Some(server::get_typ_typrelid(var.vartype));
    }
    table.filter(|_| verdict.unwrap_or_else(|| wanted(table)))
}
