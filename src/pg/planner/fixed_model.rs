//! Marks an exported model that is the same for every row, so that it is checked only once.
//!
//! Its address cannot show that, since the next row's model may be put in the same place. The mark
//! is a relabelling from `jsonb` to `jsonb`, which the planner removes wherever else it occurs.

use pgrx::pg_sys::{self, Oid};

use crate::pg::ffi::Node;

pub fn mark(model: Node, root: Node<pg_sys::PlannerInfo>) -> Option<*mut pg_sys::Node> {
    let is_fixed = if model.type_oid() != pg_sys::JSONBOID {
        false
    } else if let Some(parameter) = model.cast::<pg_sys::Param>() {
        // PL/pgSQL runs one call site again and again with new values, if it has no FROM.
        parameter.paramkind == pg_sys::ParamKind::PARAM_EXTERN
            && root.parse()?.rtable().iter().any(|it| it.rtekind != pg_sys::RTEKind::RTE_RESULT)
    } else {
        model.cast().is_some_and(runs_once)
    };
    let (model, form) = (model.raw().cast(), pg_sys::CoercionForm::COERCE_IMPLICIT_CAST);
    // SAFETY: the model is an expression.
    is_fixed.then(|| unsafe {
        pg_sys::makeRelabelType(model, pg_sys::JSONBOID, -1, Oid::INVALID, form).cast()
    })
}

/// A subquery runs once unless it refers to something outside, which this would shift.
fn runs_once(subquery: Node<pg_sys::SubLink>) -> bool {
    // SAFETY: only a copy changes.
    unsafe {
        let shifted = pg_sys::copyObjectImpl(subquery.raw().cast());
        pg_sys::IncrementVarSublevelsUp(shifted.cast(), 1, 0);
        pg_sys::equal(shifted, subquery.raw().cast())
    }
}

/// Whether a `jsonb` argument in a finished plan has one value for as long as its call site exists.
pub fn is_marked_as_fixed(model: Node) -> bool {
    let relabelled = model.cast::<pg_sys::RelabelType>().and_then(|it| it.arg());
    model.cast::<pg_sys::Const>().is_some()
        || relabelled
            .and_then(Node::cast::<pg_sys::Param>)
            .is_some_and(|it| it.paramtype == pg_sys::JSONBOID)
}
