//! Functions that return a set one row at a time.

use pgrx::{PgMemoryContexts, pg_sys};

use crate::pg::ffi::report::Result;
use crate::pg::ffi::{Call, Node, Value};

/// Gives the next row, or `None` at the end.
pub type NextRow = Box<dyn FnMut() -> Result<Value>>;

/// Marks the server's state of a call site as one that holds a [`NextRow`].
const MARK: u64 = u64::from_be_bytes(*b"vkf sets");

/// Whether the server would store all rows of the set before it goes on, as it does in FROM.
pub fn is_stored(call: &Call) -> bool {
    let stored = pg_sys::SetFunctionReturnMode::SFRM_Materialize_Preferred;
    // SAFETY: the field is null, or a node that outlasts the call.
    let result = unsafe { Node::new((*call.info()).resultinfo) };
    let result = result.and_then(Node::cast::<pg_sys::ReturnSetInfo>);
    result.is_some_and(|it| it.allowedModes as u32 & stored != 0)
}

/// Returns the next row of the set that `open` starts in the first call. What `open` allocates
/// lasts as long as the set.
pub fn value_per_call(
    call: &Call,
    open: impl FnOnce() -> Result<Option<NextRow>>,
) -> Result<Value> {
    let info = call.info();
    // SAFETY: this is the protocol of the server's SRF macros. `init_MultiFuncCall` refuses a
    // caller that takes no set. The state is dropped with its memory context, which the server
    // deletes also when the query stops early or fails.
    unsafe {
        let result = (*info).resultinfo.cast::<pg_sys::ReturnSetInfo>();
        if (*(*info).flinfo).fn_extra.is_null() {
            let state = pg_sys::init_MultiFuncCall(info);
            (*state).max_calls = MARK;
            let mut memory = PgMemoryContexts::For((*state).multi_call_memory_ctx);
            if let Some(next) = memory.switch_to(|_| open())? {
                (*state).user_fctx = memory.leak_and_drop_on_delete(next).cast();
            }
        }
        let state = (*(*info).flinfo).fn_extra.cast::<pg_sys::FuncCallContext>();
        assert!((*state).max_calls == MARK, "a function keeps one sort of state");
        let row = (*state).user_fctx.cast::<NextRow>().as_mut().map_or(Ok(None), |next| next())?;
        (*result).isDone = pg_sys::ExprDoneCond::ExprMultipleResult;
        if row.is_none() {
            pg_sys::end_MultiFuncCall(info, state);
            (*result).isDone = pg_sys::ExprDoneCond::ExprEndResult;
        }
        Ok(row)
    }
}
