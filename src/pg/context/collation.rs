//! The collation of one argument of an aggregate.
//!
//! The server gives a call only the collation that all its arguments combine to, which may come
//! from another argument, and is none where two conflict.

use pgrx::pg_sys::{self, Oid};

use crate::pg::ffi::{Call, Node, server};

/// `index` counts the arguments of the step function, whose first is the state.
pub fn argument_collation(call: &Call, index: usize) -> Oid {
    if let Some(aggregate) = call.aggregate() {
        aggregate.args()[index - 1].expr().map(Node::collation).unwrap_or_default()
    } else if let Some(window) = call.caller().and_then(Node::cast) {
        in_window(call, window, index)
    } else {
        call.collation()
    }
}

/// A window does not say which of its functions is running. If any function that could be running
/// has a nondeterministic collation, that collation is taken, since rules for it are exact under
/// any other too.
fn in_window(call: &Call, window: Node<pg_sys::WindowAggState>, index: usize) -> Oid {
    let types = || (1..call.argument_count()).map(|index| call.argument_type(index));
    window
        .funcs()
        .iter()
        .filter_map(|state| state.wfunc())
        .filter(|function| function.inputcollid == call.collation())
        .map(|function| function.args())
        .filter(|arguments| arguments.iter().map(|it| it.type_oid()).eq(types()))
        .map(|arguments| arguments[index - 1].collation())
        .find(|&it| it != pg_sys::InvalidOid && !server::get_collation_isdeterministic(it))
        .unwrap_or_default()
}
