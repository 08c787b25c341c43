//! Functions that return a set one row at a time.

use pgrx::{PgMemoryContexts, pg_sys};

use crate::pg::ffi::report::Result;
use crate::pg::ffi::{Call, Value};

/// Gives the next row, or `None` at the end.
pub type NextRow = Box<dyn FnMut() -> Result<Value>>;

/// Marks the server's state of a call site as one that holds a [`NextRow`].
const MARK: u64 = u64::from_be_bytes(*b"vkf sets");

/// Returns the next row of the set that `open` starts in the first call. It is told whether the
/// server will store all rows before it goes on, and what it allocates lasts as long as the set.
pub fn value_per_call(
    call: &Call,
    open: impl FnOnce(bool) -> Result<Option<NextRow>>,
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
            // Only a function scan prefers to have the whole set.
            let stored = pg_sys::SetFunctionReturnMode::SFRM_Materialize_Preferred;
            let mut memory = PgMemoryContexts::For((*state).multi_call_memory_ctx);
            if let Some(next) =
                memory.switch_to(|_| open((*result).allowedModes as u32 & stored != 0))?
            {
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
