//! Rewrites a row argument into the form of [`crate::pg::score::packed`].
//!
//! The columns come from the argument and its type alone, so they cannot be another table's.

use std::ptr;

use pgrx::pg_sys::{self, Datum, NodeTag, Oid};

use super::Survey;
use crate::pg::compat;

use crate::pg::ffi::{Call, IntoSql, Node, OwnedDescription, server};
use crate::pg::relation::Field;
use crate::pg::score::packed::{self, COLUMNS_PER_CALL};

type Columns<'a> = Vec<(String, Node<'a>)>;

pub fn pack(
    row: Node,
    root: Node<pg_sys::PlannerInfo>,
    survey: &Survey,
    call: &Call,
) -> Option<*mut pg_sys::Node> {
    let mut columns = match row.cast::<pg_sys::Var>() {
        // A row that is NULL would pass for one whose columns all are.
        Some(var) if survey.everywhere(&var, |it| it.has_row)? => select_fields(var, root)?,
        _ => take_apart(row.cast()?)?,
    };
    // Whoever runs the plan must be able to call it. A change of its rights replans.
    let function = packed::function(call)
        .filter(|&function| compat::may_execute(function, pg_sys::ACL_ID_PUBLIC.into()))?;
    // The plan now holds the type's column names.
    let relation = server::get_typ_typrelid(server::getBaseType(row.type_oid()));
    if relation != Oid::INVALID {
        // SAFETY: the planner lets whoever simplifies an expression add to this list.
        unsafe {
            let plan = root.glob.as_mut()?;
            plan.relationOids = pg_sys::lappend_oid(plan.relationOids, relation);
        }
    }
    let mut names: Option<Vec<String>> =
        Some(columns.iter_mut().map(|(name, _)| std::mem::take(name)).collect());
    columns.chunks(COLUMNS_PER_CALL).enumerate().rfold(None, |rest, (index, part)| {
        let names = names.take_if(|_| index == 0);
        Some(pack_call(function, names, part.iter().map(|(_, column)| column.raw()).chain(rest)))
    })
}

fn pack_call(
    function: Oid,
    names: Option<Vec<String>>,
    arguments: impl Iterator<Item = *mut pg_sys::Node>,
) -> *mut pg_sys::Node {
    // postgres_fdw sends a comparison of texts only if it can trace the collation to a column.
    let (names, collation) = (names.into_sql(), pg_sys::DEFAULT_COLLATION_OID);
    let (value, is_null) = (names.unwrap_or(Datum::null()), names.is_none());
    // SAFETY: the constant is a `text[]`, and the arguments are only stored.
    unsafe {
        let names =
            pg_sys::makeConst(pg_sys::TEXTARRAYOID, -1, collation, -1, value, is_null, false);
        let arguments = [names.cast()].into_iter().chain(arguments);
        let list = arguments.fold(ptr::null_mut(), |list, it| pg_sys::lappend(list, it.cast()));
        let form = pg_sys::CoercionForm::COERCE_EXPLICIT_CALL;
        pg_sys::makeFuncExpr(function, pg_sys::RECORDOID, list, collation, Oid::INVALID, form)
            .cast()
    }
}

/// Writes `(row).column` for each column, provided that the planner reduces it to a variable.
fn select_fields<'a>(
    row: Node<'a, pg_sys::Var>,
    root: Node<pg_sys::PlannerInfo>,
) -> Option<Columns<'a>> {
    if server::get_typ_typrelid(row.vartype) == Oid::INVALID {
        return None;
    }
    let description = OwnedDescription::of(row.vartype, -1);
    let select = |field: Field| {
        let mut selection = pg_sys::FieldSelect {
            xpr: pg_sys::Expr { type_: NodeTag::T_FieldSelect },
            arg: row.raw().cast(),
            fieldnum: field.position as i16 + 1,
            resulttype: field.type_oid,
            resulttypmod: description.get().attributes()[field.position].atttypmod,
            resultcollid: field.collation,
        };
        // SAFETY: the planner copies what it simplifies, into the memory that holds the row.
        let column = unsafe {
            Node::new(pg_sys::eval_const_expressions(root.raw(), (&raw mut selection).cast()))
        }?;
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
