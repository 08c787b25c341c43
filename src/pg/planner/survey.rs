//! What holds for a query and all the queries inside it.
//!
//! The planner does not say which query a call belongs to: the query that it passes may be an
//! enclosing one. So no variable is looked up in that query. A property counts only if every
//! variable of the same description has it, each in its own query.

use pgrx::pg_sys::{self, JoinType, Oid, Query, RTEKind, Var};

use super::scan::Scan;
use crate::pg::ffi::{Node, compat, server};

/// The most columns in one step of a plan.
const MAX_WIDTH: usize = pg_sys::MaxTupleAttributeNumber as usize;
/// Room for a table's system columns, and for the columns that identify a row to lock or change.
const HIDDEN_COLUMNS: usize = 8;

#[derive(Default)]
pub struct Survey<'a> {
    pub has_grouping_sets: bool,
    pub tables: Vec<Oid>,
    uses: Vec<Use>,
    /// The number of columns and expressions visited. A step of a plan holds only columns and
    /// expressions of its query, so no step is wider than this.
    width: usize,
    /// The queries around the node that is being visited, outermost first, each with its one scan.
    queries: Vec<(Node<'a, Query>, Option<Scan>)>,
}

/// One occurrence of a variable.
pub struct Use {
    description: (i32, i16, Oid),
    pub table: Option<Oid>,
    /// Whether the variable is a whole row that no outer join can make NULL, and its own query
    /// evaluates it.
    pub has_row: bool,
    /// Whether the variable is evaluated on the rows of the query's only table, as the scan returns
    /// them.
    pub follows_scan: bool,
}

/// Where in its query a node is.
#[derive(Clone, Copy, Default)]
struct Clause {
    /// The clause is evaluated on the rows of the join, and is simplified only after subqueries
    /// have been merged into it.
    is_plain: bool,
    /// Nothing sorts or stores rows between the query's only scan and the node.
    follows_scan: bool,
}

fn description(var: &Var) -> (i32, i16, Oid) {
    (var.varno, var.varattno, var.vartype)
}

impl<'a> Survey<'a> {
    /// `None` if a plan that carried every column might be too wide. The limit on the width also
    /// bounds the survey's work.
    pub fn of(query: Node<'a, Query>) -> Option<Self> {
        let mut survey = Self::default();
        (!survey.visit_query(query)).then_some(survey)
    }

    /// Whether `holds` is true wherever `var` occurs. `None` if it does not occur.
    pub fn everywhere(&self, var: &Var, holds: impl FnMut(&Use) -> bool) -> Option<bool> {
        let mut uses = self.uses.iter().filter(|it| it.description == description(var)).peekable();
        uses.peek().is_some().then(|| uses.all(holds))
    }

    /// Returns true to stop.
    fn visit(&mut self, node: Node<'a>, mut clause: Clause) -> bool {
        if let Some(query) = node.cast() {
            return self.visit_query(query);
        }
        if let Some((_, Some(scan))) = self.queries.last() {
            clause.follows_scan = scan.is_followed_by(node, clause.follows_scan);
        }
        if let Some(var) = node.cast::<Var>() {
            self.note(&var, clause);
            return false;
        }
        self.width += 1;
        self.width > MAX_WIDTH || node.any_child(&mut |child| self.visit(child, clause))
    }

    fn visit_query(&mut self, query: Node<'a, Query>) -> bool {
        self.has_grouping_sets |= !query.groupingSets.is_null();
        let mut plain = vec![query.targetList.cast(), query.jointree.cast(), query.havingQual];
        for entry in query.rtable() {
            plain.extend(compat::grouping_keys(entry));
            self.tables.extend(table_in(entry));
            if let Some(alias) = entry.eref()
                && entry.rtekind != RTEKind::RTE_JOIN
            {
                self.width += alias.colnames().len() + HIDDEN_COLUMNS;
            }
        }
        self.queries.push((query, Scan::of(query)));
        let clause =
            |node: Node| Clause { is_plain: plain.contains(&node.raw()), ..Clause::default() };
        let stop = self.width > MAX_WIDTH
            || query.upcast().any_child(&mut |it| self.visit(it, clause(it)));
        self.queries.pop();
        stop
    }

    /// `var` is part of the innermost of `self.queries`.
    fn note(&mut self, var: &Var, clause: Clause) {
        let owner = self.queries.iter().rev().nth(var.varlevelsup as usize);
        let (owner, scan) = (owner.map(|it| it.0), owner.and_then(|it| it.1.as_ref()));
        let entry = owner.and_then(|it| it.rtable().get((var.varno as usize).checked_sub(1)?));
        let is_own = clause.is_plain && var.varlevelsup == 0;
        let is_scanned = scan.is_some_and(|it| it.entry == var.varno);
        self.uses.push(Use {
            description: description(var),
            table: entry.and_then(|entry| table_in(entry)),
            has_row: is_own
                && var.varattno == 0
                && owner.is_some_and(|it| preserves(it.jointree(), var.varno)),
            follows_scan: is_own && is_scanned && clause.follows_scan,
        });
    }
}

fn table_in(entry: &pg_sys::RangeTblEntry) -> Option<Oid> {
    (entry.rtekind == RTEKind::RTE_RELATION).then_some(entry.relid)
}

/// Whether every row of a join has a row of the range table's entry with this number.
fn preserves(node: Option<Node>, entry: i32) -> bool {
    server::check_stack_depth();
    let Some(node) = node else { return false };
    if let Some(from) = node.cast::<pg_sys::FromExpr>() {
        from.fromlist().iter().any(|&item| preserves(Some(item), entry))
    } else if let Some(join) = node.cast::<pg_sys::JoinExpr>() {
        let sides: &[_] = match join.jointype {
            JoinType::JOIN_INNER | JoinType::JOIN_SEMI => &[join.larg(), join.rarg()],
            JoinType::JOIN_LEFT | JoinType::JOIN_ANTI => &[join.larg()],
            JoinType::JOIN_RIGHT => &[join.rarg()],
            _ => &[],
        };
        sides.iter().any(|&side| preserves(side, entry))
    } else {
        node.cast::<pg_sys::RangeTblRef>().is_some_and(|it| it.rtindex == entry)
    }
}
