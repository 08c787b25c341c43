//! The collation of one argument of an aggregate.
//!
//! The server gives a call only the collation that all its arguments combine to, which may come
//! from another argument, and is none where two conflict.

use pgrx::pg_sys::{self, NodeTag, Oid};

use crate::pg::ffi::{Call, list_pointers};

/// `index` counts the arguments of the step function, whose first is the state.
pub fn argument_collation(call: &Call, index: usize) -> Oid {
    // SAFETY: the call is running, and each node's tag is checked before it is cast.
    unsafe {
        let (aggregate, caller) = (pg_sys::AggGetAggref(call.info()), (*call.info()).context);
        if let Some(aggregate) = aggregate.as_ref() {
            let argument = list_pointers::<pg_sys::TargetEntry>(aggregate.args)[index - 1];
            pg_sys::exprCollation((*argument).expr.cast())
        } else if pgrx::is_a(caller, NodeTag::T_WindowAggState) {
            in_window(call, &*caller.cast(), index)
        } else {
            (*call.info()).fncollation
        }
    }
}

/// A window does not say which of its functions is running. Of those that could be, one with a
/// nondeterministic collation decides, since rules for that are exact under any other too.
///
/// # Safety
/// `window` is the caller of `call`.
unsafe fn in_window(call: &Call, window: &pg_sys::WindowAggState, index: usize) -> Oid {
    // SAFETY: the window lists the states of its functions, and those their arguments.
    unsafe {
        let types = || (1..call.arguments().len()).map(|index| call.argument_type(index));
        list_pointers::<pg_sys::WindowFuncExprState>(window.funcs)
            .iter()
            .map(|&state| &*(*state).wfunc)
            .filter(|function| function.inputcollid == (*call.info()).fncollation)
            .map(|function| list_pointers::<pg_sys::Node>(function.args))
            .filter(|arguments| arguments.iter().map(|&it| pg_sys::exprType(it)).eq(types()))
            .map(|arguments| pg_sys::exprCollation(arguments[index - 1]))
            .find(|&it| it != pg_sys::InvalidOid && !pg_sys::get_collation_isdeterministic(it))
            .unwrap_or_default()
    }
}
