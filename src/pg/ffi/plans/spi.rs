//! Running our own statements.

use std::ffi::{CStr, CString};
use std::ptr;

use pgrx::pg_sys::{self, Datum, Oid};

use crate::pg::ffi::encoding::server_cstring;
use crate::pg::ffi::report::{ERRCODE_T_R_SERIALIZATION_FAILURE, Report, Result};
use crate::pg::ffi::{
    Node, RowType, Snapshot, Typed, Value, Values, array_of, compat, packing, server, types,
};

/// Runs `work` while connected. After an error the transaction's abort disconnects.
pub fn connected<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the calls are paired.
    unsafe {
        pg_sys::SPI_connect();
        let result = work();
        pg_sys::SPI_finish();
        result
    }
}

/// Runs a statement that writes.
pub fn execute(statement: &str, parameters: &[(Oid, Value)]) {
    let mut types: Vec<Oid> = parameters.iter().map(|&(oid, _)| oid).collect();
    let mut datums: Vec<Datum> =
        parameters.iter().map(|(_, value)| value.unwrap_or(Datum::null())).collect();
    let nulls: Vec<u8> =
        parameters.iter().map(|(_, value)| if value.is_some() { b' ' } else { b'n' }).collect();
    // SAFETY: the three arrays have one entry per parameter.
    connected(|| unsafe {
        let (count, text) = (parameters.len() as i32, server_cstring(statement));
        let status = pg_sys::SPI_execute_with_args(
            text,
            count,
            types.as_mut_ptr(),
            datums.as_mut_ptr(),
            nulls.as_ptr().cast(),
            false,
            0,
        );
        assert!(status >= 0, "a statement failed with status {status}");
    });
}

/// Plans a statement that writes, and hands `work` a function that runs it with an array of rows.
pub fn repeat_with_rows<const N: usize, T>(
    statement: &str,
    row_type: Oid,
    work: impl FnOnce(&dyn Fn(&[[Value; N]])) -> T,
) -> T {
    let (description, mut parameter) = (RowType::named(row_type), server::get_array_type(row_type));
    connected(|| {
        let (text, options) = (server_cstring(statement), pg_sys::CURSOR_OPT_GENERIC_PLAN as i32);
        // SAFETY: there is one type.
        let plan = unsafe { pg_sys::SPI_prepare_cursor(text, 1, &mut parameter, options) };
        work(&|rows| {
            let mut rows = Vec::from_iter(rows.iter().map(|values| description.row(values).0));
            // SAFETY: the plan lasts as long as the connection, and takes an array of such rows.
            let status = unsafe {
                pg_sys::SPI_execute_plan(
                    plan,
                    &mut array_of(row_type, &mut rows),
                    ptr::null(),
                    false,
                    0,
                )
            };
            assert!(status >= 0, "a statement failed with status {status}");
        })
    })
}

/// Runs `work` with some settings changed, and undoes any change that it makes to settings. After
/// an error, the transaction's abort undoes the changes.
pub fn with_settings<T>(settings: &[(&CStr, &CStr)], work: impl FnOnce() -> T) -> T {
    // SAFETY: this is how the server applies a function's SET clause.
    unsafe {
        let level = pg_sys::NewGUCNestLevel();
        for &setting in settings {
            set(setting, true, pg_sys::PGERROR);
        }
        let result = work();
        pg_sys::AtEOXact_GUC(false, level);
        result
    }
}

/// Whether this server allows the value. That can depend on how it was built.
pub fn is_valid_setting(setting: (&CStr, &CStr)) -> bool {
    // SAFETY: nothing is changed.
    unsafe { set(setting, false, pg_sys::DEBUG5) }
}

/// Tells whether the value is valid, and reports at `level` if not.
///
/// # Safety
/// If it `changes` the setting, the caller has opened a level of settings.
unsafe fn set((name, value): (&CStr, &CStr), changes: bool, level: u32) -> bool {
    let (name, value, action) = (name.as_ptr(), value.as_ptr(), pg_sys::GucAction::GUC_ACTION_SAVE);
    let (context, source) = (pg_sys::GucContext::PGC_SUSET, pg_sys::GucSource::PGC_S_SESSION);
    // SAFETY: both are C strings.
    unsafe {
        pg_sys::set_config_option(
            name,
            value,
            context,
            source,
            action,
            changes,
            level as i32,
            false,
        ) != 0
    }
}

/// A query without parameters.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub text: &'a str,
    /// The types that the columns must have. They are checked, since no lock stops two schemas from
    /// exchanging their names.
    pub types: &'a [Oid],
    /// Chooses the query's snapshot, once the relations that it reads are locked.
    pub snapshot: fn(&[Oid]) -> Result<Snapshot>,
}

/// Hands over each row of a query without storing any. `receive` returns whether it wants more.
pub fn stream(query: Query, receive: &mut dyn FnMut(Values) -> bool) -> Result<()> {
    connected(|| Prepared::new(query.text, 0).run(query, receive))
}

/// Like [`stream`], but each process of a parallel plan packs its rows by these `orders`, and
/// `receive` gets the parcels. It returns false, having run nothing, if there is no such plan.
pub fn stream_packed(
    query: Query,
    most_workers: usize,
    orders: &[u8],
    receive: &mut dyn FnMut(&[u8]) -> bool,
) -> Result<bool> {
    let workers = CString::new(most_workers.to_string()).expect("digits are not NUL");
    let settings =
        [(c"max_parallel_workers_per_gather", &*workers), (c"parallel_tuple_cost", c"0")];
    connected(|| {
        let prepared =
            with_settings(&settings, || Prepared::new(query.text, pg_sys::CURSOR_OPT_PARALLEL_OK));
        // SAFETY: the plan is not saved, so it is ours and ends with the connection.
        if !unsafe { packing::insert(prepared.statement, query.types, orders) } {
            return Ok(false);
        }
        let mut unpack = |row: Values| row.get(0).is_none_or(|parcel| receive(parcel.bytes()));
        prepared.run(Query { types: &[pg_sys::BYTEAOID], ..query }, &mut unpack).map(|()| true)
    })
}

/// What the planner expects of a query.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub cost: f64,
    pub rows: f64,
}

pub fn estimate(query: &str) -> Estimate {
    connected(|| Prepared::new(query, 0).estimate())
}

/// A query with parameters, whose plan is kept from one statement to the next. The server
/// renews the plan when the tables or the user change.
pub struct KeptQuery {
    handle: pg_sys::SPIPlanPtr,
    types: Vec<Oid>,
}

impl KeptQuery {
    /// With `has_one_plan`, the query gets a generic plan, made without the parameters' values.
    pub fn new(query: &str, mut types: Vec<Oid>, has_one_plan: bool) -> Self {
        let options = if has_one_plan { pg_sys::CURSOR_OPT_GENERIC_PLAN as i32 } else { 0 };
        // SAFETY: there is a type for each parameter, and the plan is ours until it is freed.
        connected(|| unsafe {
            let text = server_cstring(query);
            let handle =
                pg_sys::SPI_prepare_cursor(text, types.len() as i32, types.as_mut_ptr(), options);
            pg_sys::SPI_keepplan(handle);
            Self { handle, types }
        })
    }

    /// Lends the current plan, whose relations are then locked.
    fn planned<T>(&self, work: impl FnOnce(&Prepared) -> T) -> T {
        // SAFETY: the plan holds one planned statement, and stays until it is released. An abort
        // releases it too.
        connected(|| unsafe {
            let (plan, owner) =
                (pg_sys::SPI_plan_get_cached_plan(self.handle), pg_sys::CurrentResourceOwner);
            let result = work(&Prepared {
                handle: self.handle,
                statement: Node::list((*plan).stmt_list)[0],
            });
            pg_sys::ReleaseCachedPlan(plan, owner);
            result
        })
    }

    pub fn estimate(&self) -> Estimate {
        self.planned(Prepared::estimate)
    }

    /// Like [`stream`], but it runs the kept query and ignores the text of `query`.
    pub fn stream<'a>(
        &self,
        query: Query,
        values: impl Iterator<Item = Typed<'a>>,
        receive: &mut dyn FnMut(Values) -> bool,
    ) -> Result<()> {
        self.planned(|prepared| {
            let values = Vec::from_iter(
                values.zip(&self.types).map(|(it, &ptype)| (it.datum_of(ptype), ptype)),
            );
            assert_eq!(values.len(), self.types.len(), "a query gets all its parameters");
            // SAFETY: the list has room for that many entries.
            let list = unsafe {
                let list = pg_sys::makeParamList(values.len() as i32);
                for (place, (value, ptype)) in values.into_iter().enumerate() {
                    let pflags = pg_sys::PARAM_FLAG_CONST as u16;
                    let entry = pg_sys::ParamExternData { value, isnull: false, pflags, ptype };
                    (*list).params.as_mut_ptr().add(place).write(entry);
                }
                list
            };
            prepared.run_with(list, query, receive)
        })
    }
}

impl Drop for KeptQuery {
    fn drop(&mut self) {
        // SAFETY: the plan is ours, and a running query has its own hold on what it uses.
        unsafe { pg_sys::SPI_freeplan(self.handle) };
    }
}

/// Whether the top of a query's plan is a custom scan whose name starts with `provider`.
pub fn is_planned_by(query: &str, provider: &[u8]) -> bool {
    // SAFETY: a statement has a plan, and a custom scan has methods with a name.
    connected(|| unsafe {
        let top = Prepared::new(query, 0).statement.planTree;
        let name = || CStr::from_ptr((*(*top.cast::<pg_sys::CustomScan>()).methods).CustomName);
        (*top).type_ == pg_sys::NodeTag::T_CustomScan && name().to_bytes().starts_with(provider)
    })
}

/// The values of a slot's row, and which of them are NULL.
///
/// # Safety
/// The slot has a row, which outlives the result, and the caller owns nothing that needs dropping.
#[inline(always)]
pub(in crate::pg::ffi) unsafe fn slot_values<'a>(
    slot: *mut pg_sys::TupleTableSlot,
) -> (&'a [Datum], &'a [bool]) {
    // SAFETY: the slot has `columns` values once deformed.
    unsafe {
        let columns = (*(*slot).tts_tupleDescriptor).natts;
        if i32::from((*slot).tts_nvalid) < columns {
            compat::missing::slot_getsomeattrs_int(slot, columns);
        }
        (
            std::slice::from_raw_parts((*slot).tts_values, columns as usize),
            std::slice::from_raw_parts((*slot).tts_isnull, columns as usize),
        )
    }
}

/// One planned query, which runs with this very plan. It must not outlive the
/// connection that it was made in.
struct Prepared {
    handle: pg_sys::SPIPlanPtr,
    statement: Node<'static, pg_sys::PlannedStmt>,
}

impl Prepared {
    /// Planning locks the views, tables and partitions that the query reads.
    fn new(query: &str, options: u32) -> Self {
        // SAFETY: the handle keeps its plan, which holds one planned statement.
        unsafe {
            let text = server_cstring(query);
            let handle = pg_sys::SPI_prepare_cursor(text, 0, ptr::null_mut(), options as i32);
            let plan = pg_sys::SPI_plan_get_cached_plan(handle);
            let statement = Node::list((*plan).stmt_list)[0];
            pg_sys::ReleaseCachedPlan(plan, ptr::null_mut());
            Self { handle, statement }
        }
    }

    fn relations(&self) -> Vec<Oid> {
        // SAFETY: it is a list of OIDs.
        unsafe {
            let list = self.statement.relationOids.as_ref().into_iter();
            let cells =
                list.flat_map(|it| std::slice::from_raw_parts(it.elements, it.length as usize));
            cells.map(|cell| cell.oid_value).collect()
        }
    }

    fn run(&self, query: Query, receive: &mut dyn FnMut(Values) -> bool) -> Result<()> {
        self.run_with(ptr::null_mut(), query, receive)
    }

    fn run_with(
        &self,
        parameters: pg_sys::ParamListInfo,
        query: Query,
        receive: &mut dyn FnMut(Values) -> bool,
    ) -> Result<()> {
        (query.snapshot)(&self.relations())?
            .run(|| send_rows(self, parameters, query.types, receive))
    }

    fn estimate(&self) -> Estimate {
        // SAFETY: a query's statement has a plan.
        let top = unsafe { &*self.statement.planTree };
        Estimate { cost: top.total_cost, rows: top.plan_rows }
    }
}

fn send_rows(
    query: &Prepared,
    params: pg_sys::ParamListInfo,
    types: &[Oid],
    receive: &mut dyn FnMut(Values) -> bool,
) -> Result<()> {
    #[repr(C)]
    struct Receiver<'a> {
        base: pg_sys::DestReceiver,
        types: &'a [Oid],
        bases: Vec<Oid>,
        has_types: bool,
        receive: &'a mut dyn FnMut(Values) -> bool,
    }

    unsafe extern "C-unwind" fn receive_slot(
        slot: *mut pg_sys::TupleTableSlot,
        receiver: *mut pg_sys::DestReceiver,
    ) -> bool {
        // SAFETY: the receiver is the one below, and the slot has a row.
        unsafe {
            let row = slot_values(slot);
            pg_sys::submodules::panic::pgrx_extern_c_guard(|| {
                let receiver = &mut *receiver.cast::<Receiver>();
                receiver.has_types && (receiver.receive)(Values::new(row, &receiver.bases))
            })
        }
    }
    unsafe extern "C-unwind" fn start(
        receiver: *mut pg_sys::DestReceiver,
        _: i32,
        result: pg_sys::TupleDesc,
    ) {
        // SAFETY: the receiver is the one below, and the executor describes its result.
        let (receiver, columns) =
            unsafe { (&mut *receiver.cast::<Receiver>(), compat::attributes(result)) };
        receiver.has_types = columns.iter().map(|column| &column.atttypid).eq(receiver.types);
    }
    extern "C-unwind" fn finish(_: *mut pg_sys::DestReceiver) {}

    let base = pg_sys::DestReceiver {
        receiveSlot: Some(receive_slot),
        rStartup: Some(start),
        rShutdown: Some(finish),
        rDestroy: Some(finish),
        mydest: pg_sys::CommandDest::DestTuplestore,
    };
    let bases = types.iter().copied().map(types::base).collect();
    let mut receiver = Receiver { base, types, bases, has_types: false, receive };
    let options = pg_sys::SPIExecuteOptions {
        params,
        read_only: true,
        dest: ptr::from_mut(&mut receiver).cast(),
        ..Default::default()
    };
    // SAFETY: the receiver outlives the query.
    let status = unsafe { pg_sys::SPI_execute_plan_extended(query.handle, &options) };
    assert!(status >= 0, "a query failed with status {status}");
    receiver.has_types.then_some(()).ok_or_else(|| {
        Report::new(ERRCODE_T_R_SERIALIZATION_FAILURE, "relation was replaced concurrently")
            .hint("Retry the transaction.")
    })
}
