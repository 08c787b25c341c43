//! Makes the expressions with which a support function replaces a call.

use std::ptr;

use pgrx::pg_sys::{self, CoercionForm, Datum, Oid};

use super::Node;
use crate::pg::ffi::{Field, IntoSql, Value};

/// # Safety
/// The server has just made the node, in the planner's memory.
unsafe fn made<'a, T>(node: *mut T) -> Node<'a> {
    // SAFETY: as the caller promises.
    unsafe { Node::new(node.cast()) }.expect("the server raises an error rather than return null")
}

impl<'a> Node<'a> {
    /// A constant `text[]`, in the default collation.
    pub fn of_texts(texts: Option<Vec<String>>) -> Self {
        let (texts, collation) = (texts.into_sql(), pg_sys::DEFAULT_COLLATION_OID);
        let (value, is_null) = (texts.unwrap_or(Datum::null()), texts.is_none());
        // SAFETY: the value is of that type.
        unsafe {
            made(pg_sys::makeConst(pg_sys::TEXTARRAYOID, -1, collation, -1, value, is_null, false))
        }
    }

    /// A constant `regclass`.
    pub(in crate::pg::ffi) fn of_table(table: Oid) -> Self {
        let (own_type, none) = (pg_sys::REGCLASSOID, Oid::INVALID);
        // SAFETY: the value is of that type.
        unsafe { made(pg_sys::makeConst(own_type, -1, none, 4, table.into(), false, true)) }
    }

    /// A system column of the table that is this entry of the range table.
    pub(in crate::pg::ffi) fn of_system_column(entry: i32, number: i32, own_type: Oid) -> Self {
        // SAFETY: the arguments are only stored.
        unsafe { made(pg_sys::makeVar(entry, number as i16, own_type, -1, Oid::INVALID, 0)) }
    }

    /// A call of a function that takes any arguments and returns a `record`.
    pub(in crate::pg::ffi) fn of_record_call(
        function: Oid,
        arguments: impl Iterator<Item = Self>,
    ) -> Self {
        let (collation, form) = (pg_sys::DEFAULT_COLLATION_OID, CoercionForm::COERCE_EXPLICIT_CALL);
        // SAFETY: the arguments are only stored.
        unsafe {
            let list =
                arguments.fold(ptr::null_mut(), |list, it| pg_sys::lappend(list, it.raw().cast()));
            made(pg_sys::makeFuncExpr(
                function,
                pg_sys::RECORDOID,
                list,
                collation,
                Oid::INVALID,
                form,
            ))
        }
    }

    /// The expression, relabelled as its own type or as `internal`. Nothing reads an `internal`
    /// value by accident.
    pub fn relabelled(self, label: Oid) -> Self {
        assert!(label == pg_sys::INTERNALOID || label == self.type_oid());
        let form = CoercionForm::COERCE_IMPLICIT_CAST;
        // SAFETY: it has a type, so it is an expression.
        unsafe {
            made(pg_sys::makeRelabelType(self.raw().cast(), label, -1, self.collation(), form))
        }
    }

    /// The variables in an expression that belong to the query `levels_up` levels above it.
    pub fn variables(self, levels_up: i32) -> &'a [Self] {
        // SAFETY: it returns a list of nodes.
        unsafe { Self::list(pg_sys::pull_vars_of_level(self.raw(), levels_up)) }
    }
}

impl IntoSql for Node<'_> {
    fn into_sql(self) -> Value {
        Some(self.raw().into())
    }
}

impl<'a> Node<'a, pg_sys::FuncExpr> {
    /// A copy with some of its first arguments replaced.
    pub fn with_arguments(self, first: &[Option<Node<'a>>]) -> Node<'a> {
        assert!(first.len() <= self.args().len());
        // SAFETY: the copy is ours, and has that many arguments.
        unsafe {
            let copy = pg_sys::copyObjectImpl(self.raw().cast()).cast::<pg_sys::FuncExpr>();
            for (index, argument) in first.iter().enumerate() {
                if let Some(argument) = argument {
                    (*(*(*copy).args).elements.add(index)).ptr_value = argument.raw().cast();
                }
            }
            made(copy)
        }
    }
}

impl Node<'_, pg_sys::SubLink> {
    /// Whether the subquery has a variable or an aggregate of a query around it.
    pub fn refers_outside(self) -> bool {
        // SAFETY: only a copy changes.
        unsafe {
            let shifted = pg_sys::copyObjectImpl(self.raw().cast());
            pg_sys::IncrementVarSublevelsUp(shifted.cast(), 1, 0);
            !pg_sys::equal(shifted, self.raw().cast())
        }
    }
}

impl<'a> Node<'a, pg_sys::PlannerInfo> {
    /// `(row).field`, as the planner simplifies it. `field` is one of the row's type.
    pub fn select(self, row: Node<'a, pg_sys::Var>, field: &Field, modifier: i32) -> Node<'a> {
        let mut selection = pg_sys::FieldSelect {
            xpr: pg_sys::Expr { type_: pg_sys::NodeTag::T_FieldSelect },
            arg: row.raw().cast(),
            fieldnum: field.position as i16 + 1,
            resulttype: field.type_oid,
            resulttypmod: modifier,
            resultcollid: field.collation,
        };
        // SAFETY: the planner copies what it simplifies, and the executor checks a field's type.
        unsafe { made(pg_sys::eval_const_expressions(self.raw(), (&raw mut selection).cast())) }
    }

    /// Has the query planned again when this relation's definition changes.
    pub fn depend_on(self, relation: Oid) {
        // SAFETY: the planner lets whoever simplifies an expression add to this list.
        unsafe {
            if let Some(plan) = self.glob.as_mut() {
                plan.relationOids = pg_sys::lappend_oid(plan.relationOids, relation);
            }
        }
    }

    /// Treats the query as one that calls a function which is PARALLEL UNSAFE.
    pub fn forbid_workers(self) {
        // SAFETY: the planner reads these fields when it makes the paths of a query.
        if let Some(plan) = unsafe { self.glob.as_mut() } {
            (plan.parallelModeOK, plan.maxParallelHazard) =
                (false, pg_sys::PROPARALLEL_UNSAFE as _);
        }
    }
}
