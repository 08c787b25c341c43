//! A `vkf_context` datum holds an encoded table. Its text form is that in base64.

use std::ffi::CStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use pgrx::pg_sys::{self, Datum};

use crate::pg::errors::Result;
use crate::pg::job::Job;
use crate::pg::sql::{Call, varlena_bytes, varlena_datum};
use crate::runtime::Reservation;
use crate::stored::MAX_CONTEXT_BYTES;
use crate::table::{Error, Table};

/// Handing less than this to the threads would take longer than the work.
const SMALL_BYTES: usize = 256 << 10;

// Dumps and replication need these.
sql_functions!(before_update: vkf_context_in, vkf_context_out, vkf_context_recv, vkf_context_send);

pub struct ContextValue {
    pub table: Table,
    /// The size of the encoded value.
    pub bytes: usize,
    pub memory: Reservation,
}

impl ContextValue {
    /// An argument that is declared as `vkf_context`, and must not be NULL.
    pub fn argument(call: &Call, index: usize, job: &Job) -> Result<Self> {
        // SAFETY: the type has variable length.
        Self::decode(unsafe { varlena_bytes(call.required(index)?) }, job)
    }

    fn decode(bytes: &[u8], job: &Job) -> Result<Self> {
        let (table, memory) =
            job.run_unless(bytes.len() < SMALL_BYTES, |control| Table::decode(bytes, control))?;
        Ok(Self { table, bytes: bytes.len(), memory })
    }
}

pub fn context_datum(table: &Table, job: &Job) -> Result<Datum> {
    let bytes =
        job.run_unless(table.bytes() < SMALL_BYTES, |control| match table.is_made_of_crosses() {
            true => table.united_by_key(control)?.encode(control),
            false => table.encode(control),
        })?;
    Ok(varlena_datum(&bytes))
}

/// Checks bytes from outside. A context that was built under the default `vkf.max_memory` must
/// load again under a lower one, so the budget also follows the value's size, up to a bound.
fn accept(bytes: &[u8]) -> Result<Datum> {
    const MOST_BYTES: usize = 2 << 30;
    ContextValue::decode(bytes, &Job::with_budget_of_at_least(MOST_BYTES.min(40 * bytes.len())))?;
    Ok(varlena_datum(bytes))
}

fn vkf_context_in(call: &Call) -> Result<Datum> {
    // SAFETY: an input function takes a C string.
    let text = unsafe { CStr::from_ptr(call.required::<Datum>(0)?.cast_mut_ptr()) }
        .to_bytes()
        .trim_ascii();
    if text.len() / 4 * 3 > MAX_CONTEXT_BYTES + 2 {
        return Err(Error::ContextTooLarge.into());
    }
    accept(
        &BASE64_STANDARD
            .decode(text)
            .map_err(|_| Error::MalformedContext("It is not in base64."))?,
    )
}

fn vkf_context_out(call: &Call) -> Result<Datum> {
    // SAFETY: the type has variable length, and the result is copied with its terminator added.
    unsafe {
        let text = BASE64_STANDARD.encode(varlena_bytes(call.required(0)?));
        Ok(pg_sys::pnstrdup(text.as_ptr().cast(), text.len()).into())
    }
}

fn vkf_context_recv(call: &Call) -> Result<Datum> {
    let message = call.required::<Datum>(0)?.cast_mut_ptr::<pg_sys::StringInfoData>();
    // SAFETY: a receive function takes a message buffer, and the value is all that is left of it.
    accept(unsafe {
        let length = (*message).len - (*message).cursor;
        std::slice::from_raw_parts(pg_sys::pq_getmsgbytes(message, length).cast(), length as usize)
    })
}

fn vkf_context_send(call: &Call) -> Result<Datum> {
    // SAFETY: the type has variable length.
    Ok(varlena_datum(unsafe { varlena_bytes(call.required(0)?) }))
}
