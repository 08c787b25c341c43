//! Rewrites a row argument into the form of [`addressed`], or else into that of [`packed`].
//!
//! The columns come from the argument and its type alone, so they cannot be another table's.

use pgrx::pg_sys::{self, Oid};

use super::Survey;
use super::scan::Scan;
use crate::pg::errors::Result;
use crate::pg::ffi::{Call, Field, Node, OwnedDescription, Relation, addressed, packed, server};
use crate::pg::value::SqlType;

type Columns<'a> = Vec<(String, Node<'a>)>;

pub fn pack<'a>(
    row: Node<'a>,
    root: Node<'a, pg_sys::PlannerInfo>,
    survey: &Survey,
    call: &Call,
) -> Result<Option<Node<'a>>> {
    let columns = match row.cast::<pg_sys::Var>() {
        // Once packed, a row that is NULL would look like a row whose columns are all NULL.
        Some(var) if survey.everywhere(&var, |it| it.has_row) == Some(true) => {
            select_fields(var, root)
        }
        _ => row.cast().and_then(take_apart),
    };
    let Some(columns) = columns else { return Ok(None) };
    // The plan now holds the names of the row type's columns, and must be renewed when they change.
    let relation = server::get_typ_typrelid(server::getBaseType(row.type_oid()));
    if relation != Oid::INVALID {
        root.depend_on(relation);
    }
    if let Some(scan) = root.parse().and_then(Scan::of)
        && let Some(names) = names_in_table(row, &columns, &scan, survey)
        && scan.reads_pages()?
        && !may_be_covered(&scan, &names)?
    {
        return Ok(addressed::call_with(
            call,
            (scan.table, scan.entry),
            scan.is_partitioned,
            names,
        ));
    }
    Ok(packed::call_with(call, columns))
}

/// Whether an index may have all the row's columns. Scanning only that index is then faster, and an
/// address would rule it out.
fn may_be_covered(scan: &Scan, names: &[String]) -> Result<bool> {
    let positions = (0..names.len()).filter(|&position| !names[position].is_empty());
    Ok(Relation::open(scan.table)?.are_indexed(positions))
}

/// For each column of the scanned table, its name in the row or an empty text. `None` unless the
/// row consists of distinct columns of that table, and is evaluated as the table is scanned.
fn names_in_table(
    row: Node,
    columns: &Columns,
    scan: &Scan,
    survey: &Survey,
) -> Option<Vec<String>> {
    let is_scanned = |var: &pg_sys::Var| {
        (var.varno, var.varlevelsup) == (scan.entry, 0)
            && survey.everywhere(var, |it| it.follows_scan && it.table == Some(scan.table))
                == Some(true)
    };
    let is_whole = match row.cast::<pg_sys::Var>() {
        Some(var) => is_scanned(&var).then_some(true)?,
        None => false,
    };
    let mut names = Vec::new();
    for (name, column) in columns {
        let var = column.cast::<pg_sys::Var>().filter(|var| is_whole || is_scanned(var))?;
        let position = usize::try_from(var.varattno - 1).ok()?;
        names.resize(names.len().max(position + 1), String::new());
        if !std::mem::replace(&mut names[position], name.clone()).is_empty() {
            return None;
        }
    }
    (!names.is_empty()).then_some(names)
}

/// Whether reading the row may call a cast that must not run in a parallel query.
pub fn needs_serial_plan(row: Node) -> bool {
    let base = SqlType::of(row.type_oid()).base;
    let types = match row.cast::<pg_sys::RowExpr>() {
        Some(row) => row.args().iter().map(|it| it.type_oid()).collect(),
        None if server::get_typ_typrelid(base) == Oid::INVALID => Vec::new(),
        None => Vec::from_iter(
            Field::all_of(OwnedDescription::of(base, -1).get()).iter().map(|it| it.type_oid),
        ),
    };
    types.into_iter().any(|it| !SqlType::of(it).is_read_in_parallel())
}

/// Writes `(row).column` for each column, provided that the planner reduces it to a variable.
fn select_fields<'a>(
    row: Node<'a, pg_sys::Var>,
    root: Node<'a, pg_sys::PlannerInfo>,
) -> Option<Columns<'a>> {
    if server::get_typ_typrelid(row.vartype) == Oid::INVALID {
        return None;
    }
    let description = OwnedDescription::of(row.vartype, -1);
    let select = |field: Field| {
        let column =
            root.select(row, &field, description.get().attributes()[field.position].atttypmod);
        column.cast::<pg_sys::Var>().map(|_| (field.name, column))
    };
    Field::all_of(description.get()).into_iter().map(select).collect()
}

/// The planner turns the row of a view or subquery into a row constructor.
fn take_apart(row: Node<pg_sys::RowExpr>) -> Option<Columns> {
    let fields: Vec<(usize, String)> = if row.row_typeid == pg_sys::RECORDOID {
        row.colnames().iter().map(|name| name.text()).enumerate().collect()
    } else {
        let description = OwnedDescription::of(server::getBaseType(row.row_typeid), -1);
        Field::all_of(description.get()).into_iter().map(|it| (it.position, it.name)).collect()
    };
    fields.into_iter().map(|(position, name)| Some((name, *row.args().get(position)?))).collect()
}
