//! Planner support for the functions that score a row.
//!
//! The rewrites only save time, so each is left out unless it is proven to change nothing else.
//! None reads the model, because a cached plan outlives a retraining.

mod citus;
mod fixed_model;
mod indexes;
mod row;
mod survey;

use pgrx::pg_sys::{self, Datum, Oid};

pub use self::citus::has_citus;
pub use self::fixed_model::is_marked_as_fixed;
use self::survey::Survey;
use super::errors::Result;
use super::ffi::{Call, Internal, Node};
use super::former_names;

sql_functions!(before_update: vkf_row_support);

arguments! {
    struct Support {
        request: Internal,
    }
}

/// The support function of every function whose first arguments are a model and a row.
fn vkf_row_support(call: &Call, args: Support) -> Result<Datum> {
    // SAFETY: the planner passes a request, which is a node.
    let request = unsafe { Node::new(args.request.required()?.0.cast_mut_ptr()) };
    let simplified = request.and_then(Node::cast).map_or(Ok(None), |it| simplify(call, it))?;
    Ok(simplified.map_or(Datum::null(), Datum::from))
}

fn simplify(
    call: &Call,
    request: Node<pg_sys::SupportRequestSimplify>,
) -> Result<Option<*mut pg_sys::FuncExpr>> {
    let Some(function) = request.fcall() else { return Ok(None) };
    let [model, row, ..] = *function.args() else { return Ok(None) };
    // Without a query, the expression belongs to the catalog, where no plan is invalidated.
    let survey = request.root().and_then(|root| Survey::of(root.parse()?));
    let is_stored = model.type_oid() == pg_sys::REGCLASSOID;
    if is_stored {
        if let Some(table) = model.cast::<pg_sys::Const>().filter(|it| !it.constisnull) {
            former_names::remember(Oid::from(table.constvalue.value() as u32))?;
        }
        citus::refuse_distributed(row, survey.as_ref())?;
    }
    let Some(root) = request.root() else { return Ok(None) };
    let packed = match survey {
        // A call must stay equal to the grouping key or the index expression that it repeats.
        Some(survey)
            if !survey.has_grouping_sets
                && (is_stored || !indexes::may_repeat(function.funcid, &survey.tables)?) =>
        {
            row::pack(row, root, &survey, call)
        }
        _ => None,
    };
    // The mark does no such harm: equal calls get it alike, and no index has a parameter or subquery.
    let rewritten = [fixed_model::mark(model, root), packed];
    if rewritten == [None, None] {
        return Ok(None);
    }
    // SAFETY: the copy is ours, and has at least two arguments.
    unsafe {
        let copy = pg_sys::copyObjectImpl(function.raw().cast()).cast::<pg_sys::FuncExpr>();
        for (index, argument) in rewritten.into_iter().enumerate() {
            if let Some(argument) = argument {
                (*(*(*copy).args).elements.add(index)).ptr_value = argument.cast();
            }
        }
        Ok(Some(copy))
    }
}
