//! Finds the queries that read one table, and the clauses that see its rows as they are scanned.
//!
//! Only in those clauses is a row passed by its address. After a sort or a join, each address would
//! be on another page, which may have to be read from disk again.

use std::cell::Cell;

use pgrx::pg_sys::{self, CmdType, Oid, Query, RTEKind};

use super::has_citus;
use crate::pg::errors::Result;
use crate::pg::ffi::catalog::{self, Catalog};
use crate::pg::ffi::{Node, changes, compat};

const HEAP: Oid = Oid::from_u32(2);
const ACCESS_METHODS: Catalog = Catalog { table: Oid::from_u32(2601), index: Oid::INVALID };
const METHOD_TYPE: usize = 4;
const FOREIGN_TABLES: Catalog = Catalog { table: Oid::from_u32(3118), index: Oid::INVALID };

pub struct Scan {
    /// The number of the table in the range table.
    pub entry: i32,
    pub table: Oid,
    pub is_partitioned: bool,
    has_children: bool,
    /// The clauses and target entries that are evaluated before any sorting or grouping.
    followers: Vec<*mut pg_sys::Node>,
}

impl Scan {
    /// `None` unless the query only reads, and reads just one table. A query that changes or locks
    /// rows may go on to their later versions, which a copy of the page would lack.
    pub fn of(query: Node<Query>) -> Option<Self> {
        let entry = only_entry(query.jointree()?)?;
        let table = query.rtable().get((entry as usize).checked_sub(1)?)?;
        let only_reads = matches!(query.commandType, CmdType::CMD_SELECT | CmdType::CMD_INSERT);
        if table.rtekind != RTEKind::RTE_RELATION || !only_reads || !query.rowMarks.is_null() {
            return None;
        }
        let mut followers = vec![query.jointree.cast()];
        let keys =
            if query.groupClause.is_null() { query.sortClause() } else { query.groupClause() };
        if keys.is_empty() && !query.hasWindowFuncs {
            followers.extend([query.targetList.cast(), query.havingQual]);
        } else if !query.hasWindowFuncs {
            let is_key = |number| keys.iter().any(|key| key.tleSortGroupRef == number);
            let targets = query.targetList().iter().filter(|it| is_key(it.ressortgroupref));
            followers.extend(targets.map(|target| target.raw().cast()));
            followers.extend(query.rtable().iter().filter_map(|it| compat::grouping_keys(it)));
        }
        let is_partitioned = table.relkind as u8 == pg_sys::RELKIND_PARTITIONED_TABLE;
        Some(Self { entry, table: table.relid, is_partitioned, has_children: table.inh, followers })
    }

    /// Whether a node of the query sees the rows as they are scanned, given whether its parent
    /// does.
    pub fn is_followed_by(&self, node: Node, is_followed_by_parent: bool) -> bool {
        // From PostgreSQL 16 on, the planner may sort the rows for an aggregate with ORDER BY or
        // DISTINCT.
        let sorts = |it: Node<pg_sys::Aggref>| !it.aggorder.is_null() || !it.aggdistinct.is_null();
        (is_followed_by_parent || self.followers.contains(&node.raw()))
            && !node.cast().is_some_and(sorts)
    }

    /// Whether every row comes from a page of this server, and stays there during the query.
    pub fn reads_pages(&self) -> Result<bool> {
        if cfg!(target_endian = "big") || compat::may_remove_visible_rows() || has_citus() {
            return Ok(false);
        }
        let Some((class, _)) = catalog::class(self.table) else { return Ok(false) };
        match class.relkind as u8 {
            pg_sys::RELKIND_PARTITIONED_TABLE => are_all_partitions_heaps(),
            pg_sys::RELKIND_RELATION | pg_sys::RELKIND_MATVIEW => {
                Ok(class.relam == HEAP && !class.relhassubclass && !self.has_children)
            }
            _ => Ok(false),
        }
    }
}

fn only_entry(mut node: Node) -> Option<i32> {
    while let Some(from) = node.cast::<pg_sys::FromExpr>() {
        let [only] = *from.fromlist() else { return None };
        node = only;
    }
    node.cast::<pg_sys::RangeTblRef>().map(|it| it.rtindex)
}

/// Whether every partition in the database is sure to be a heap table. That is quicker to tell than
/// checking a thousand partitions of one table. The answer is kept until the catalogs change.
fn are_all_partitions_heaps() -> Result<bool> {
    thread_local!(static KNOWN: Cell<Option<(u64, bool)>> = const { Cell::new(None) });
    let now = changes::count();
    if let Some((_, answer)) = KNOWN.get().filter(|it| it.0 == now) {
        return Ok(answer);
    }
    let is_other_method =
        |row: &catalog::CatalogRow| row.byte(METHOD_TYPE) == b't' && row.oid(1) != HEAP;
    let is_partition = |table| catalog::class(table).is_some_and(|it| it.0.relispartition);
    let answer = !catalog::scan(ACCESS_METHODS, &[], None, is_other_method)?.contains(&true)
        && !catalog::scan(FOREIGN_TABLES, &[], None, |it| it.oid(1))?.into_iter().any(is_partition);
    KNOWN.set(Some((now, answer)));
    Ok(answer)
}
