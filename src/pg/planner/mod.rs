//! Planner support for the functions that score a row.
//!
//! The rewrites only save time, so each is left out unless it is proven to change nothing else.
//! None reads the model, because a cached plan outlives a retraining.

mod citus;
mod fixed_model;
mod indexes;
mod row;
mod survey;

use pgrx::is_a;
use pgrx::pg_sys::{self, Datum, Node, NodeTag};

pub use self::fixed_model::is_marked_as_fixed;
use self::survey::Survey;
use super::errors::Result;
use super::ffi::{Call, Internal, list_pointers};

sql_functions!(before_update: vkf_row_support);

arguments! {
    struct Support {
        request: Internal,
    }
}

/// The support function of every function whose first arguments are a model and a row.
fn vkf_row_support(call: &Call, args: Support) -> Result<Datum> {
    let request = args.request.required()?.0.cast_mut_ptr::<Node>();
    // SAFETY: the planner passes a request, whose tag is checked before the cast.
    unsafe {
        match is_a(request, NodeTag::T_SupportRequestSimplify) {
            true => Ok(simplify(call, &*request.cast())?.map_or(Datum::null(), Datum::from)),
            false => Ok(Datum::null()),
        }
    }
}

/// # Safety
/// The request comes from the planner.
unsafe fn simplify(
    call: &Call,
    request: &pg_sys::SupportRequestSimplify,
) -> Result<Option<*mut pg_sys::FuncExpr>> {
    // SAFETY: the planner's structures are valid, and the call is copied before it changes.
    unsafe {
        let [model, row, ..] = *list_pointers::<Node>((*request.fcall).args) else {
            return Ok(None);
        };
        // Without a query, the expression belongs to the catalog, where no plan is invalidated.
        let root = request.root.as_mut().filter(|root| !root.parse.is_null());
        let survey = root.as_ref().and_then(|root| Survey::of(root.parse));
        let is_stored = pg_sys::exprType(model) == pg_sys::REGCLASSOID;
        if is_stored {
            citus::refuse_distributed(row, survey.as_ref())?;
        }
        let (Some(root), Some(survey)) = (root, survey) else { return Ok(None) };
        // A call must stay equal to the grouping key or the index expression that it repeats.
        if survey.has_grouping_sets
            || !is_stored && indexes::may_repeat((*request.fcall).funcid, &survey.tables)?
        {
            return Ok(None);
        }
        let rewritten = [fixed_model::mark(model, root), row::pack(row, root, &survey, call)];
        if rewritten == [None, None] {
            return Ok(None);
        }
        let copy = pg_sys::copyObjectImpl(request.fcall.cast()).cast::<pg_sys::FuncExpr>();
        for (index, argument) in rewritten.into_iter().enumerate() {
            if let Some(argument) = argument {
                (*(*(*copy).args).elements.add(index)).ptr_value = argument.cast();
            }
        }
        Ok(Some(copy))
    }
}
