//! What holds for a query and all the queries inside it.
//!
//! The planner does not say which query a call belongs to: the one that it names may enclose that
//! one. So no variable is looked up there. A property counts only if every variable of the same
//! description has it, each in its own query.

use std::ffi::c_void;

use pgrx::pg_sys::{self, JoinType, Node, NodeTag, Oid, Query, RTEKind, Var};

use crate::pg::compat;
use crate::pg::ffi::list_pointers;

/// The most columns in one step of a plan.
const MAX_WIDTH: usize = pg_sys::MaxTupleAttributeNumber as usize;
/// Room for a table's system columns, and for those that identify a row to lock or change.
const HIDDEN_COLUMNS: usize = 8;

#[derive(Default)]
pub struct Survey {
    pub has_grouping_sets: bool,
    pub tables: Vec<Oid>,
    uses: Vec<Use>,
    /// A step of a plan holds columns and expressions of its query, so none is wider than this.
    width: usize,
    /// The queries around the node that is being visited, outermost first.
    queries: Vec<*const Query>,
}

/// One occurrence of a variable.
pub struct Use {
    description: (i32, i16, Oid),
    pub table: Option<Oid>,
    /// Whether its row is sure to exist there, and its own query evaluates it.
    pub has_row: bool,
}

fn description(var: &Var) -> (i32, i16, Oid) {
    (var.varno, var.varattno, var.vartype)
}

impl Survey {
    /// `None` if a plan that carried every column might be too wide. That also bounds the work.
    ///
    /// # Safety
    /// `query` is valid.
    pub unsafe fn of(query: *mut Query) -> Option<Self> {
        let mut survey = Self::default();
        // SAFETY: as the caller promises.
        (!unsafe { survey.visit(query.cast(), false) }).then_some(survey)
    }

    /// Whether `var` occurs, and `holds` wherever it does. `None` if it does not occur.
    pub fn everywhere(&self, var: &Var, holds: impl FnMut(&Use) -> bool) -> Option<bool> {
        let mut uses = self.uses.iter().filter(|it| it.description == description(var)).peekable();
        uses.peek().is_some().then(|| uses.all(holds))
    }

    /// Returns true to stop. `is_plain` says that the node is in a clause which is evaluated on
    /// the rows of the join, and is simplified only after subqueries have been merged into it.
    ///
    /// # Safety
    /// `node` is null or valid.
    unsafe fn visit(&mut self, node: *mut Node, is_plain: bool) -> bool {
        // SAFETY: each node's tag is checked before its cast.
        unsafe {
            match node.as_ref().map(|node| node.type_) {
                None => false,
                Some(NodeTag::T_Query) => self.visit_query(node.cast()),
                Some(NodeTag::T_Var) => {
                    self.note(&*node.cast(), is_plain);
                    false
                }
                Some(_) => {
                    self.width += 1;
                    self.width > MAX_WIDTH || walk(node, &mut |child| self.visit(child, is_plain))
                }
            }
        }
    }

    /// # Safety
    /// `query` is valid.
    unsafe fn visit_query(&mut self, query: *mut Query) -> bool {
        // SAFETY: as the caller promises.
        unsafe {
            let Query { targetList, jointree, havingQual, groupingSets, rtable, .. } = *query;
            self.has_grouping_sets |= !groupingSets.is_null();
            let mut plain = vec![targetList.cast(), jointree.cast(), havingQual];
            for entry in list_pointers::<pg_sys::RangeTblEntry>(rtable).iter().map(|&it| &*it) {
                plain.extend(compat::grouping_keys(entry));
                self.tables.extend(table_in(entry));
                if let Some(alias) = entry.eref.as_ref()
                    && entry.rtekind != RTEKind::RTE_JOIN
                {
                    self.width += list_pointers::<Node>(alias.colnames).len() + HIDDEN_COLUMNS;
                }
            }
            self.queries.push(query);
            let stop = self.width > MAX_WIDTH
                || walk(query.cast(), &mut |clause| self.visit(clause, plain.contains(&clause)));
            self.queries.pop();
            stop
        }
    }

    /// # Safety
    /// `var` is part of the innermost of `self.queries`.
    unsafe fn note(&mut self, var: &Var, is_plain: bool) {
        // SAFETY: the queries are being visited.
        unsafe {
            let owner = self.queries.iter().rev().nth(var.varlevelsup as usize).map(|&it| &*it);
            let entry = owner.and_then(|query| {
                list_pointers::<pg_sys::RangeTblEntry>(query.rtable)
                    .get((var.varno as usize).checked_sub(1)?)
            });
            let is_own = is_plain && var.varlevelsup == 0 && var.varattno == 0;
            self.uses.push(Use {
                description: description(var),
                table: entry.and_then(|&entry| table_in(&*entry)),
                has_row: is_own && owner.is_some_and(|it| preserves(it.jointree.cast(), var.varno)),
            });
        }
    }
}

fn table_in(entry: &pg_sys::RangeTblEntry) -> Option<Oid> {
    (entry.rtekind == RTEKind::RTE_RELATION).then_some(entry.relid)
}

/// Whether every row of a join has a row of the range table's entry with this number.
///
/// # Safety
/// `join` is null or a node of a join tree.
unsafe fn preserves(join: *mut Node, entry: i32) -> bool {
    // SAFETY: each node's tag is checked before its cast.
    unsafe {
        pg_sys::check_stack_depth();
        match join.as_ref().map(|node| node.type_) {
            Some(NodeTag::T_RangeTblRef) => (*join.cast::<pg_sys::RangeTblRef>()).rtindex == entry,
            Some(NodeTag::T_FromExpr) => list_pointers((*join.cast::<pg_sys::FromExpr>()).fromlist)
                .iter()
                .any(|&item| preserves(item, entry)),
            Some(NodeTag::T_JoinExpr) => {
                let pg_sys::JoinExpr { jointype, larg, rarg, .. } = *join.cast();
                let sides: &[_] = match jointype {
                    JoinType::JOIN_INNER | JoinType::JOIN_SEMI => &[larg, rarg],
                    JoinType::JOIN_LEFT | JoinType::JOIN_ANTI => &[larg],
                    JoinType::JOIN_RIGHT => &[rarg],
                    _ => &[],
                };
                sides.iter().any(|&side| preserves(side, entry))
            }
            _ => false,
        }
    }
}

/// Passes each child of a query or an expression to `visit`, until that returns true.
///
/// # Safety
/// `node` is valid.
unsafe fn walk(node: *mut Node, mut visit: &mut dyn FnMut(*mut Node) -> bool) -> bool {
    #[pgrx::pg_guard]
    unsafe extern "C-unwind" fn on_child(child: *mut Node, visit: *mut c_void) -> bool {
        // SAFETY: `walk` passes its closure.
        unsafe { (*visit.cast::<&mut dyn FnMut(*mut Node) -> bool>())(child) }
    }
    let visit = (&raw mut visit).cast();
    // SAFETY: the tag is checked before the cast, and the closure outlives the walk.
    unsafe {
        match (*node).type_ {
            NodeTag::T_Query => pg_sys::query_tree_walker(node.cast(), Some(on_child), visit, 0),
            _ => pg_sys::expression_tree_walker(node, Some(on_child), visit),
        }
    }
}
