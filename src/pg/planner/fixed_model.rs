//! Marks an exported model that is the same for every row, so that it is checked only once.
//!
//! An equal address does not prove an equal model, since the next row's model may be put in the
//! same place. The mark is a relabelling from `jsonb` to `jsonb`, which the planner removes
//! wherever else it occurs.

use pgrx::pg_sys;

use crate::pg::ffi::{Node, compat};

pub fn mark<'a>(model: Node<'a>, root: Node<pg_sys::PlannerInfo>) -> Option<Node<'a>> {
    let is_fixed = if model.type_oid() != pg_sys::JSONBOID {
        false
    } else if let Some(parameter) = model.cast::<pg_sys::Param>() {
        // For an expression without FROM, PL/pgSQL runs one call site again and again with new
        // values.
        parameter.paramkind == pg_sys::ParamKind::PARAM_EXTERN
            && root.parse()?.rtable().iter().any(|it| it.rtekind != pg_sys::RTEKind::RTE_RESULT)
    } else {
        // A subquery that refers to nothing outside itself runs once.
        model.cast::<pg_sys::SubLink>().is_some_and(|it| !it.refers_outside())
            && !has_merge_action(model)
    };
    is_fixed.then(|| model.relabelled(pg_sys::JSONBOID))
}

fn has_merge_action(node: Node) -> bool {
    compat::is_merge_action(&node) || node.any_child(&mut has_merge_action)
}

/// Whether a `jsonb` argument in a finished plan has one value for as long as its call site exists.
pub fn is_marked_as_fixed(model: Node) -> bool {
    let relabelled = model.cast::<pg_sys::RelabelType>().and_then(|it| it.arg());
    model.cast::<pg_sys::Const>().is_some()
        || relabelled
            .and_then(Node::cast::<pg_sys::Param>)
            .is_some_and(|it| it.paramtype == pg_sys::JSONBOID)
}
