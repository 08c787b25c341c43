//! A `vkf_context` datum holds an encoded table. Its text form is that in base64.

use std::ffi::CStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use pgrx::pg_sys::Datum;

use crate::pg::errors::Result;
use crate::pg::ffi::encoding::server_cstring;
use crate::pg::ffi::{Arg, Call, EncodedContext, Message, filled_varlena, varlena_datum};
use crate::pg::job::Job;
use crate::runtime::Reservation;
use crate::stored::MAX_CONTEXT_BYTES;
use crate::table::{Error, Table};

/// Handing fewer bytes than this to the threads would take longer than the work.
const SMALL_BYTES: usize = 256 << 10;

// Dumps and replication need these functions even before the extension is updated.
sql_functions!(before_update: vkf_context_in, vkf_context_out, vkf_context_recv, vkf_context_send);

arguments! {
    pub struct OneContext {
        context: EncodedContext<'call>,
    }

    struct Input {
        value: &'call CStr,
    }

    struct Receive {
        message: Message<'call>,
    }
}

pub struct ContextValue {
    pub table: Table,
    /// The size of the encoded value.
    pub bytes: usize,
    pub memory: Reservation,
}

impl ContextValue {
    /// An argument that must not be NULL.
    pub fn of<'call>(context: Arg<'call, EncodedContext<'call>>, job: &Job) -> Result<Self> {
        Self::decode(context.required()?.0, job)
    }

    pub(super) fn decode(bytes: &[u8], job: &Job) -> Result<Self> {
        let (table, memory) =
            job.run_unless(bytes.len() < SMALL_BYTES, |control| Table::decode(bytes, control))?;
        Ok(Self { table, bytes: bytes.len(), memory })
    }
}

pub fn context_datum(table: &Table, job: &Job) -> Result<Datum> {
    if !table.is_made_of_crosses() {
        return encoded_datum(table, job);
    }
    let is_small = table.bytes() < SMALL_BYTES;
    encoded_datum(&job.run_unless(is_small, |control| table.united_by_key(control))?, job)
}

/// The rows as they are, without uniting crosses by their key.
pub(super) fn encoded_datum(table: &Table, job: &Job) -> Result<Datum> {
    let is_small = table.bytes() < SMALL_BYTES;
    let encoding = job.run_unless(is_small, |control| table.encoding(control))?;
    filled_varlena(encoding.bytes(), |value| {
        job.run_unless(is_small, |control| encoding.write(value, control))
    })
}

/// Checks bytes from outside. A context that was built under the default `vkf.max_memory` must
/// load again under a lower one, so the budget also follows the value's size, up to a bound.
fn accept(bytes: &[u8]) -> Result<Datum> {
    const MOST_BYTES: usize = 2 << 30;
    ContextValue::decode(bytes, &Job::with_budget_of_at_least(MOST_BYTES.min(40 * bytes.len())))?;
    Ok(varlena_datum(bytes))
}

fn vkf_context_in(_: &Call, args: Input) -> Result<Datum> {
    let text = args.value.required()?.to_bytes().trim_ascii();
    if text.len() / 4 * 3 > MAX_CONTEXT_BYTES + 2 {
        return Err(Error::ContextTooLarge.into());
    }
    accept(
        &BASE64_STANDARD
            .decode(text)
            .map_err(|_| Error::MalformedContext("It is not in base64."))?,
    )
}

fn vkf_context_out(_: &Call, args: OneContext) -> Result<Datum> {
    Ok(server_cstring(&BASE64_STANDARD.encode(args.context.required()?.0)).into())
}

fn vkf_context_recv(_: &Call, args: Receive) -> Result<Datum> {
    accept(args.message.required()?.0)
}

fn vkf_context_send(_: &Call, args: OneContext) -> Result<Datum> {
    Ok(varlena_datum(args.context.required()?.0))
}
