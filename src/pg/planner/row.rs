//! Rewrites a row argument into the form of [`crate::pg::read::packed`].
//!
//! The columns come from the argument and its type alone, so they cannot be another table's.

use std::ptr;

use pgrx::is_a;
use pgrx::pg_sys::{self, Datum, Node, NodeTag, Oid};

use super::Survey;
use crate::pg::compat;
use crate::pg::ffi::encoding::cstring_to_string;
use crate::pg::ffi::{Call, IntoSql, list_pointers};
use crate::pg::read::packed::{self, COLUMNS_PER_CALL};
use crate::pg::relation::Field;

type Columns = Vec<(String, *mut Node)>;

/// # Safety
/// `row` is an expression that the planner is simplifying with `root`.
pub unsafe fn pack(
    row: *mut Node,
    root: &mut pg_sys::PlannerInfo,
    survey: &Survey,
    call: &Call,
) -> Option<*mut Node> {
    // SAFETY: each node's tag is checked before its cast.
    unsafe {
        let mut columns = match (*row).type_ {
            // A row that is NULL would pass for one whose columns all are.
            NodeTag::T_Var if survey.everywhere(&*row.cast(), |it| it.has_row)? => {
                select_fields(row.cast(), root)?
            }
            NodeTag::T_RowExpr => take_apart(&*row.cast())?,
            _ => return None,
        };
        // Whoever runs the plan must be able to call it. A change of its rights replans.
        let function = packed::function(call)
            .filter(|&function| compat::may_execute(function, pg_sys::ACL_ID_PUBLIC.into()))?;
        // The plan now holds the type's column names.
        let relation = pg_sys::get_typ_typrelid(pg_sys::getBaseType(pg_sys::exprType(row)));
        if relation != Oid::INVALID {
            let plan = root.glob.as_mut()?;
            plan.relationOids = pg_sys::lappend_oid(plan.relationOids, relation);
        }
        let mut names: Option<Vec<String>> =
            Some(columns.iter_mut().map(|(name, _)| std::mem::take(name)).collect());
        columns.chunks(COLUMNS_PER_CALL).enumerate().rfold(None, |rest, (index, part)| {
            let names = names.take_if(|_| index == 0);
            Some(pack_call(function, names, part.iter().map(|&(_, column)| column).chain(rest)))
        })
    }
}

/// # Safety
/// The arguments are valid expressions.
unsafe fn pack_call(
    function: Oid,
    names: Option<Vec<String>>,
    arguments: impl Iterator<Item = *mut Node>,
) -> *mut Node {
    // postgres_fdw sends a comparison of texts only if it can trace the collation to a column.
    let (names, collation) = (names.into_sql(), pg_sys::DEFAULT_COLLATION_OID);
    let (value, is_null) = (names.unwrap_or(Datum::null()), names.is_none());
    // SAFETY: the constant is a `text[]`, and the list holds expressions.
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
///
/// # Safety
/// As for [`pack`].
unsafe fn select_fields(row: *mut pg_sys::Var, root: &mut pg_sys::PlannerInfo) -> Option<Columns> {
    // SAFETY: the planner copies what it simplifies, and the type is a composite one.
    unsafe {
        if pg_sys::get_typ_typrelid((*row).vartype) == Oid::INVALID {
            return None;
        }
        let description = pg_sys::lookup_rowtype_tupdesc_copy((*row).vartype, -1);
        let select = |field: Field| {
            let mut selection = pg_sys::FieldSelect {
                xpr: pg_sys::Expr { type_: NodeTag::T_FieldSelect },
                arg: row.cast(),
                fieldnum: field.position as i16 + 1,
                resulttype: field.type_oid,
                resulttypmod: compat::attributes(description)[field.position].atttypmod,
                resultcollid: field.collation,
            };
            let column = pg_sys::eval_const_expressions(root, (&raw mut selection).cast());
            is_a(column, NodeTag::T_Var).then_some((field.name, column))
        };
        Field::all_of(description).into_iter().map(select).collect()
    }
}

/// The planner turns the row of a view or subquery into a row constructor.
///
/// # Safety
/// `row` is a valid node.
unsafe fn take_apart(row: &pg_sys::RowExpr) -> Option<Columns> {
    // SAFETY: column names are string nodes, and any other type of a row is a composite one.
    unsafe {
        let fields: Vec<(usize, String)> = if row.row_typeid == pg_sys::RECORDOID {
            let names = list_pointers::<pg_sys::String>(row.colnames).iter();
            names.map(|&name| cstring_to_string((*name).sval)).enumerate().collect()
        } else {
            let row_type = pg_sys::getBaseType(row.row_typeid);
            let fields = Field::all_of(pg_sys::lookup_rowtype_tupdesc_copy(row_type, -1));
            fields.into_iter().map(|field| (field.position, field.name)).collect()
        };
        let values = list_pointers::<Node>(row.args);
        fields.into_iter().map(|(position, name)| Some((name, *values.get(position)?))).collect()
    }
}
