//! Set-returning functions that compute their rows as the executor asks for them.

use pgrx::PgMemoryContexts;
use pgrx::pg_sys::{self, Datum};

use super::{Query, count};
use crate::pg::errors::{ERRCODE_PROGRAM_LIMIT_EXCEEDED, Report, Result};
use crate::pg::ffi::{Call, Value, varlena_bytes};
use crate::pg::job::Job;
use crate::runtime::batches::Batches;
use crate::runtime::{self, Control, Phase};

/// The most that a function in FROM returns unasked. The server stores it all before going on.
const MAX_STORED_BYTES: usize = 1 << 30;

/// The items of an answer, and how one becomes a row or an array.
pub struct Answer<T, Show> {
    pub items: Batches<T>,
    pub show: Show,
}

/// The state between calls has one type, so no later call can take it for another.
type NextRow = Box<dyn FnMut() -> Result<Value>>;

struct Stream<T, Show> {
    answer: Answer<T, Show>,
    ready: std::vec::IntoIter<T>,
    job: Job,
    rows: usize,
    max_rows: usize,
    /// `None` where the size is not limited.
    stored_bytes: Option<usize>,
}

impl<T: Send, Show: FnMut(T) -> Result<Datum>> Stream<T, Show> {
    fn next(&mut self) -> Result<Value> {
        if self.rows == self.max_rows {
            return Ok(None);
        }
        if self.ready.len() == 0 {
            self.job.control.report(Phase::FindingRows, self.rows as u64, None);
            self.job.poll();
            let items = &mut self.answer.items;
            self.ready = self.job.run(|control| next_items(items, control))?.into_iter();
        }
        let Some(item) = self.ready.next() else { return Ok(None) };
        let row = (self.answer.show)(item)?;
        self.rows += 1;
        if let Some(bytes) = &mut self.stored_bytes {
            const ROW_OVERHEAD: usize = 32;
            // SAFETY: rows and arrays have variable length.
            *bytes += unsafe { varlena_bytes(row) }.len() + ROW_OVERHEAD;
            if *bytes > MAX_STORED_BYTES {
                return Err(too_large(self.rows));
            }
        }
        Ok(Some(row))
    }
}

/// The next batch that has any items; none at the end.
fn next_items<T>(items: &mut Batches<T>, control: &Control) -> runtime::Result<Vec<T>> {
    for batch in items {
        let batch = batch?;
        if !batch.is_empty() {
            return Ok(batch);
        }
        control.check()?;
    }
    Ok(Vec::new())
}

fn too_large(rows: usize) -> Report {
    Report::new(ERRCODE_PROGRAM_LIMIT_EXCEEDED, "answer is larger than 1 GB")
        .detail(format!("A function in FROM returns all its rows at once, and this one has more than {rows}."))
        .hint("Raise min_support, set max_results, or call the function in the select list with LIMIT.")
}

/// Returns the next row of the answer that `open` makes at the first call. With a NULL context
/// there are no rows.
pub fn stream<T: Send + 'static, Show: FnMut(T) -> Result<Datum> + 'static>(
    call: &Call,
    query: Query,
    open: impl FnOnce(&Job) -> Result<Answer<T, Show>>,
) -> Result<Value> {
    let info = call.info();
    // SAFETY: this is the protocol of the server's SRF macros. `init_MultiFuncCall` refuses a
    // caller that takes no set. The state is dropped with its memory context, which the server
    // deletes also when the query stops early or fails.
    unsafe {
        if (*(*info).flinfo).fn_extra.is_null() {
            let state = pg_sys::init_MultiFuncCall(info);
            (*state).user_fctx = start(call, query, (*state).multi_call_memory_ctx, open)?.cast();
        }
        let state = (*(*info).flinfo).fn_extra.cast::<pg_sys::FuncCallContext>();
        let stream = (*state).user_fctx.cast::<NextRow>().as_mut();
        let row = stream.map_or(Ok(None), |next| next())?;
        let result = (*info).resultinfo.cast::<pg_sys::ReturnSetInfo>();
        (*result).isDone = pg_sys::ExprDoneCond::ExprMultipleResult;
        if row.is_none() {
            pg_sys::end_MultiFuncCall(info, state);
            (*result).isDone = pg_sys::ExprDoneCond::ExprEndResult;
        }
        Ok(row)
    }
}

/// The state of a new stream, or null for no rows.
///
/// # Safety
/// The call returns a set, and `memory` lasts as long as it does.
unsafe fn start<T: Send + 'static, Show: FnMut(T) -> Result<Datum> + 'static>(
    call: &Call,
    query: Query,
    memory: pg_sys::MemoryContext,
    open: impl FnOnce(&Job) -> Result<Answer<T, Show>>,
) -> Result<*mut NextRow> {
    let max_results = count(query.max_results)?;
    if query.context.is_null() {
        return Ok(std::ptr::null_mut());
    }
    let (job, mut memory) = (Job::start(), PgMemoryContexts::For(memory));
    // SAFETY: as the caller promises. What `open` allocates, such as the row type, must last.
    let (modes, answer) = unsafe {
        let result = (*call.info()).resultinfo.cast::<pg_sys::ReturnSetInfo>();
        ((*result).allowedModes as u32, memory.switch_to(|_| open(&job))?)
    };
    // Only a function scan prefers to have the whole set.
    let is_stored = modes & pg_sys::SetFunctionReturnMode::SFRM_Materialize_Preferred != 0;
    let mut stream = Stream {
        answer,
        ready: Vec::new().into_iter(),
        job,
        rows: 0,
        max_rows: max_results.unwrap_or(usize::MAX),
        stored_bytes: (is_stored && max_results.is_none()).then_some(0),
    };
    Ok(memory.leak_and_drop_on_delete::<NextRow>(Box::new(move || stream.next())))
}
