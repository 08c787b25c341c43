//! Marks an exported model that is the same for every row, so that it is checked only once.
//!
//! Its address cannot show that, since the next row's model may be put in the same place. The mark
//! is a relabelling from `jsonb` to `jsonb`, which the planner removes wherever else it occurs.

use pgrx::is_a;
use pgrx::pg_sys::{self, Node, NodeTag, Oid};

use crate::pg::ffi::list_pointers;

/// # Safety
/// `model` is an expression that the planner is simplifying with `root`.
pub unsafe fn mark(model: *mut Node, root: &pg_sys::PlannerInfo) -> Option<*mut Node> {
    // SAFETY: each node's tag is checked before its cast.
    unsafe {
        let is_fixed = match (*model).type_ {
            _ if pg_sys::exprType(model) != pg_sys::JSONBOID => false,
            // PL/pgSQL runs one call site again and again with new values, if it has no FROM.
            NodeTag::T_Param => {
                (*model.cast::<pg_sys::Param>()).paramkind == pg_sys::ParamKind::PARAM_EXTERN
                    && list_pointers::<pg_sys::RangeTblEntry>((*root.parse).rtable)
                        .iter()
                        .any(|&entry| (*entry).rtekind != pg_sys::RTEKind::RTE_RESULT)
            }
            // A subquery runs once unless it refers to something outside, which this would shift.
            NodeTag::T_SubLink => {
                let shifted = pg_sys::copyObjectImpl(model.cast());
                pg_sys::IncrementVarSublevelsUp(shifted.cast(), 1, 0);
                pg_sys::equal(shifted, model.cast())
            }
            _ => false,
        };
        let form = pg_sys::CoercionForm::COERCE_IMPLICIT_CAST;
        is_fixed.then(|| {
            pg_sys::makeRelabelType(model.cast(), pg_sys::JSONBOID, -1, Oid::INVALID, form).cast()
        })
    }
}

/// Whether an argument has one value for as long as its call site exists.
///
/// # Safety
/// `model` is a `jsonb` argument in a finished plan.
pub unsafe fn is_marked_as_fixed(model: *mut Node) -> bool {
    // SAFETY: the tag is checked before the cast.
    unsafe {
        is_a(model, NodeTag::T_Const)
            || is_a(model, NodeTag::T_RelabelType) && {
                let inner = (*model.cast::<pg_sys::RelabelType>()).arg.cast::<Node>();
                is_a(inner, NodeTag::T_Param) && pg_sys::exprType(inner) == pg_sys::JSONBOID
            }
    }
}
