//! The state that all the aggregates share, and its way between parallel workers.

use pgrx::pg_sys::Datum;
use pgrx::{PgMemoryContexts, pg_sys};

use super::{ContextValue, EncodedContext, context_datum};
use crate::pg::errors::{ERRCODE_FEATURE_NOT_SUPPORTED, Report, Result};
use crate::pg::ffi::{Arg, Bytea, Call, Internal, varlena_datum};
use crate::pg::job::Job;
use crate::pg::settings;
use crate::runtime::Reservation;
use crate::table::Table;

sql_functions!(
    vkf_context_merge_step,
    vkf_context_combine,
    vkf_context_serialize,
    vkf_context_deserialize,
    vkf_context_final
);

arguments! {
    struct OneState {
        state: Internal,
    }

    struct Merge {
        state: Internal,
        context: EncodedContext<'call>,
    }

    struct Combine {
        state: Internal,
        other: Internal,
    }

    #[expect(dead_code, reason = "the server asks for an argument of type internal")]
    struct Deserialize {
        bytes: Bytea<'call>,
        unused: Internal,
    }
}

/// The rows of one group. It lives until the memory context that was given to it is reset.
pub struct State {
    pub table: Table,
    /// Which of its call site's layouts the table was last checked against.
    pub layout: u64,
    /// How much the table may grow before it is measured again.
    headroom: usize,
    memory: Reservation,
}

impl State {
    fn create<'a>(mut context: PgMemoryContexts) -> Result<&'a mut Self> {
        let state = Self {
            table: Table::default(),
            layout: 0,
            headroom: 0,
            memory: settings::budget_of_aggregates().reserve(0)?,
        };
        // SAFETY: the state stays until the context is reset, and the aggregate is its only user.
        Ok(unsafe { &mut *context.leak_and_drop_on_delete(state) })
    }

    fn at<'a>(argument: Arg<'a, Internal>) -> Option<&'a mut Self> {
        // SAFETY: our aggregates pass nothing else there.
        argument.datum().map(|datum| unsafe { &mut *datum.cast_mut_ptr() })
    }

    /// The state of the current group, which is new on its first row.
    #[inline(always)]
    pub fn of<'a>(call: &Call, argument: Arg<'a, Internal>) -> Result<&'a mut Self> {
        if let Some(state) = Self::at(argument) {
            return Ok(state);
        }
        let mut context = std::ptr::null_mut();
        // SAFETY: it fills in the aggregate's memory context, or returns 0.
        if unsafe { pg_sys::AggCheckCallContext(call.info(), &mut context) } == 0 {
            return Err(Report::new(
                ERRCODE_FEATURE_NOT_SUPPORTED,
                "function can only be called by an aggregate",
            ));
        }
        Self::create(PgMemoryContexts::For(context))
    }

    pub fn datum(&mut self) -> Datum {
        std::ptr::from_mut(self).into()
    }

    /// Notes that the table has grown, or is about to, by at most `bytes`.
    #[inline(always)]
    pub fn account(&mut self, bytes: usize) -> Result<()> {
        const BYTES_PER_COLUMN: usize = 400;
        if bytes >= self.headroom {
            let size =
                self.table.bytes() + BYTES_PER_COLUMN * (self.table.columns.len() + 2) + bytes;
            // Columns grow by doubling, and the finished value is a second copy.
            self.memory.resize(2 * size)?;
            self.headroom = bytes + size / 8;
        }
        self.headroom -= bytes;
        Ok(())
    }

    /// A table without rows or columns, as an aggregate of no rows gives, merges with any other.
    pub fn append(&mut self, other: Table) -> Result<()> {
        self.account(other.bytes())?;
        if self.table == Table::default() {
            self.table = other;
        } else if other != Table::default() {
            let (table, is_small) = (&mut self.table, other.rows < 10_000);
            Job::start().run_unless(is_small, |control| table.append(&other, control))?;
        }
        Ok(())
    }
}

fn vkf_context_merge_step(call: &Call, args: Merge) -> Result<Datum> {
    let state = State::of(call, args.state)?;
    if !args.context.is_null() {
        state.append(ContextValue::of(args.context, &Job::start())?.table)?;
    }
    Ok(state.datum())
}

fn vkf_context_combine(call: &Call, args: Combine) -> Result<Datum> {
    let state = State::of(call, args.state)?;
    if let Some(other) = State::at(args.other) {
        // It has just been deserialised for this call alone.
        state.append(std::mem::take(&mut other.table))?;
    }
    Ok(state.datum())
}

fn vkf_context_serialize(_: &Call, args: OneState) -> Result<Option<Datum>> {
    // Crosses stay apart until the end, since an object's may be spread over the workers.
    let Some(state) = State::at(args.state) else { return Ok(None) };
    let (table, is_small) = (&state.table, state.table.rows < 10_000);
    Ok(Some(varlena_datum(&Job::start().run_unless(is_small, |control| table.encode(control))?)))
}

fn vkf_context_deserialize(_: &Call, args: Deserialize) -> Result<Datum> {
    let state = State::create(PgMemoryContexts::CurrentMemoryContext)?;
    state.table = ContextValue::decode(args.bytes.required()?.0, &Job::start())?.table;
    Ok(state.datum())
}

fn vkf_context_final(_: &Call, args: OneState) -> Result<Datum> {
    context_datum(
        State::at(args.state).map_or(&Table::default(), |state| &state.table),
        &Job::start(),
    )
}
