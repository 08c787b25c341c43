//! The state that all the aggregates share, and its way between parallel workers.

use pgrx::pg_sys::Datum;

use super::value::encoded_datum;
use super::{ContextValue, context_datum};
use crate::pg::errors::Result;
use crate::pg::ffi::aggregate::{Group, is_last_call};
use crate::pg::ffi::{Arg, Bytea, Call, EncodedContext, Internal, settings};
use crate::pg::job::Job;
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
        state: Group<'call, State>,
    }

    struct Merge {
        state: Group<'call, State>,
        context: EncodedContext<'call>,
    }

    struct Combine {
        state: Group<'call, State>,
        other: Group<'call, State>,
    }

    #[expect(dead_code, reason = "the server asks for an argument of type internal")]
    struct Deserialize {
        bytes: Bytea<'call>,
        unused: Internal,
    }
}

/// The rows of one group.
pub struct State {
    pub table: Table,
    /// Which of its call site's layouts the table was last checked against.
    pub layout: u64,
    /// How many bytes the table may grow before it is measured again.
    headroom: usize,
    memory: Reservation,
}

impl State {
    fn new(table: Table) -> Result<Self> {
        let memory = settings::budget_of_aggregates().reserve(0)?;
        Ok(Self { table, layout: 0, headroom: 0, memory })
    }

    /// The state of the current group, which is new on its first row.
    #[inline(always)]
    pub fn of<'a>(call: &'a Call, argument: Arg<'a, Group<'a, Self>>) -> Result<Group<'a, Self>> {
        argument.get()?.map_or_else(|| Group::lasting(call, Self::new(Table::default())?), Ok)
    }

    /// Encodes the rows. Unless the server may call again, they are then freed, to make room for
    /// what it does with the value.
    fn finish(&mut self, call: &Call, encode: fn(&Table, &Job) -> Result<Datum>) -> Result<Datum> {
        let value = encode(&self.table, &Job::start())?;
        if is_last_call(call) {
            self.table = Table::default();
        }
        Ok(value)
    }

    /// Notes that the table has grown, or is about to, by at most `bytes`.
    #[inline(always)]
    pub fn account(&mut self, bytes: usize) -> Result<()> {
        const BYTES_PER_COLUMN: usize = 400;
        if bytes >= self.headroom {
            let size =
                self.table.bytes() + BYTES_PER_COLUMN * (self.table.columns.len() + 2) + bytes;
            // The finished value is a second copy.
            self.memory.resize(2 * size)?;
            self.headroom = bytes + size / 32;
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

fn vkf_context_merge_step<'call>(call: &'call Call, args: Merge<'call>) -> Result<Datum> {
    let group = State::of(call, args.state)?;
    if !args.context.is_null() {
        group.state().append(ContextValue::of(args.context, &Job::start())?.table)?;
    }
    Ok(group.datum())
}

fn vkf_context_combine<'call>(call: &'call Call, args: Combine<'call>) -> Result<Datum> {
    let group = State::of(call, args.state)?;
    if let Some(other) = args.other.get()? {
        // The other state has just been deserialised for this call alone, so its rows can be taken.
        let rows = std::mem::take(&mut other.state().table);
        group.state().append(rows)?;
    }
    Ok(group.datum())
}

fn vkf_context_serialize(call: &Call, args: OneState) -> Result<Option<Datum>> {
    // Crosses are not united by key until the end, since one object's crosses may be spread over
    // the workers.
    args.state.get()?.map(|group| group.state().finish(call, encoded_datum)).transpose()
}

fn vkf_context_deserialize(call: &Call, args: Deserialize) -> Result<Datum> {
    let rows = ContextValue::decode(args.bytes.required()?.0, &Job::start())?.table;
    Ok(Group::passing(call, State::new(rows)?).datum())
}

fn vkf_context_final(call: &Call, args: OneState) -> Result<Datum> {
    match args.state.get()? {
        Some(group) => group.state().finish(call, context_datum),
        None => context_datum(&Table::default(), &Job::start()),
    }
}
