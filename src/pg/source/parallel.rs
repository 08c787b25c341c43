//! Reads the rows of a training with the server's parallel workers.

use pgrx::pg_sys::Oid;

use super::Selection;
use super::orders::Orders;
use super::sample::Intake;
use super::scan::{RowReaders, STEADY_ORDER, query};
use crate::intake::{Collecting, Inbox, Sample};
use crate::pg::errors::Result;
use crate::pg::ffi::packing::Packer;
use crate::pg::ffi::spi::{self, Query};
use crate::pg::ffi::{OwnedContext, Relation, Values, server, settings};
use crate::pg::value::SqlType;
use crate::pg::visibility::for_reading;
use crate::runtime::Control;
use crate::table::ParcelWriter;

/// A parcel should fit half of the 64 kB that a worker can send without waiting for its leader.
const PARCEL_BYTES: usize = 32 << 10;
/// The fewest rows of a parcel, as far as memory allows. Each column of a parcel has a fixed cost,
/// so wide rows need larger parcels.
const PARCEL_ROWS: usize = 32;
/// The budget that each worker needs, since a process takes memory of its own.
const BUDGET_PER_WORKER: usize = 24 << 20;

pub struct RowPacker {
    readers: RowReaders,
    rows: Sample<Collecting>,
    parcel: ParcelWriter,
    /// Roughly the bytes of the rows. When they reach `pause`, the leader gets its turn.
    bytes: usize,
    pause: usize,
    most_bytes: usize,
    scratch: OwnedContext,
    control: Control,
}

impl RowPacker {
    pub fn boxed(orders: &[u8], types: &[Oid]) -> Result<Box<dyn Packer>> {
        let control = Control::new(settings::max_memory());
        let (selection, rows) = Orders::decode(orders)?.open(types, &control)?;
        Ok(Box::new(Self {
            readers: RowReaders::new(&selection)?,
            rows,
            parcel: ParcelWriter::default(),
            bytes: 0,
            pause: PARCEL_BYTES,
            most_bytes: control.available() / 256,
            scratch: OwnedContext::new(),
            control,
        }))
    }
}

impl Packer for RowPacker {
    fn add(&mut self, values: Values) -> Result<bool> {
        let mut row = self.readers.row(values);
        self.bytes += self.scratch.run_and_reset(|| row.add_to(&mut self.rows))?;
        Ok(self.bytes >= self.pause)
    }

    fn take(&mut self, is_last: bool) -> Result<Option<&[u8]>> {
        let is_short = (1..PARCEL_ROWS).contains(&self.rows.table.rows);
        if is_short && !is_last && self.bytes < self.most_bytes {
            self.pause = self.bytes + PARCEL_BYTES / 2;
            return Ok(None);
        }
        (self.bytes, self.pause) = (0, PARCEL_BYTES);
        self.readers.note_oddities(&mut self.rows.table);
        self.rows.send(std::process::id() as usize, &mut self.parcel, &self.control)?;
        Ok(Some(&self.parcel.bytes))
    }
}

/// Returns false, having read nothing, unless the planner finds workers worth their cost.
pub fn read_in_parallel(
    intake: &mut Intake,
    source: &Relation,
    selection: &Selection,
) -> Result<bool> {
    let workers = server::most_parallel_workers().min(intake.sample.budget() / BUDGET_PER_WORKER);
    let fields = selection.fields();
    if workers == 0
        || source.is_too_small_for_workers()
        || !fields.iter().all(|field| SqlType::of(field.type_oid).is_read_in_parallel())
    {
        return Ok(false);
    }
    let (control, types) =
        (&intake.job.control, Vec::from_iter(fields.iter().map(|it| it.type_oid)));
    let orders = Orders::new(&intake.sample, selection, &selection.features).encode();
    let (mut inbox, mut outcome) = (Inbox::new(&intake.sample), Ok(true));
    let mut receive = |parcel: &[u8]| {
        let delivered = inbox.deliver(parcel, &mut intake.sample, control);
        outcome = delivered.map_err(Into::into).and_then(|()| intake.tend());
        matches!(outcome, Ok(true))
    };
    let query = Query { text: &query(&fields, source), types: &types, snapshot: for_reading };
    let has_run = spi::with_settings(STEADY_ORDER, || {
        spi::stream_packed(query, workers, &orders, &mut receive)
    })?;
    outcome.map(|_| has_run)
}
