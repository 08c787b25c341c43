//! Planner support for the functions that score a row.
//!
//! The rewrites only save time, so each is left out unless it is proven to change nothing else.
//! None reads the model, because a cached plan outlives a retraining.

mod citus;
mod fixed_model;
mod indexes;
mod row;
mod scan;
mod survey;

use pgrx::pg_sys::{self, Datum, Oid};

pub use self::citus::has_citus;
pub use self::fixed_model::is_marked_as_fixed;
use self::survey::Survey;
use super::errors::Result;
use super::ffi::{Call, Node};
use crate::pg::ffi::{IntoSql, SupportRequest, former_names};

sql_functions!(before_update: vkf_row_support);

arguments! {
    struct Support {
        request: SupportRequest<'call>,
    }
}

/// The support function of every function whose first arguments are a model and a row.
fn vkf_row_support(call: &Call, args: Support) -> Result<Datum> {
    let SupportRequest(request) = args.request.required()?;
    let simplified = request.and_then(Node::cast).map_or(Ok(None), |it| simplify(call, it))?;
    Ok(simplified.into_sql().unwrap_or(Datum::null()))
}

fn simplify<'a>(
    call: &Call,
    request: Node<'a, pg_sys::SupportRequestSimplify>,
) -> Result<Option<Node<'a>>> {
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
    if row::needs_serial_plan(row) {
        root.forbid_workers();
    }
    let packed = match survey {
        // A call must stay equal to the grouping key or the index expression that it repeats.
        Some(survey)
            if !survey.has_grouping_sets
                && (is_stored || !indexes::may_repeat(function.funcid, &survey.tables)?) =>
        {
            row::pack(row, root, &survey, call)?
        }
        _ => None,
    };
    // Marking the model cannot spoil a match with a grouping key or an index: equal calls get equal
    // marks, and no index has a parameter or a subquery.
    let rewritten = [fixed_model::mark(model, root), packed];
    Ok(rewritten.iter().any(Option::is_some).then(|| function.with_arguments(&rewritten)))
}
