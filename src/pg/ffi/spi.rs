//! Running our own statements.

use std::ffi::CStr;
use std::ptr;

use pgrx::pg_sys::{self, Datum, Oid};

use super::encoding::server_cstring;
use super::{Node, Value};
use crate::pg::compat;
use crate::pg::errors::{ERRCODE_T_R_SERIALIZATION_FAILURE, Report, Result};
use crate::pg::snapshot::Snapshot;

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

/// Plans a statement that writes, and hands `work` a function that runs it with its one parameter.
pub fn repeat<T>(statement: &str, mut parameter: Oid, work: impl FnOnce(&dyn Fn(Datum)) -> T) -> T {
    connected(|| {
        let (text, options) = (server_cstring(statement), pg_sys::CURSOR_OPT_GENERIC_PLAN as i32);
        // SAFETY: there is one type.
        let plan = unsafe { pg_sys::SPI_prepare_cursor(text, 1, &mut parameter, options) };
        work(&|mut value| {
            // SAFETY: the plan lasts as long as the connection, and has one parameter.
            let status =
                unsafe { pg_sys::SPI_execute_plan(plan, &mut value, ptr::null(), false, 0) };
            assert!(status >= 0, "a statement failed with status {status}");
        })
    })
}

/// Runs `work` with some settings changed, and undoes any change that it makes to settings.
/// After an error the transaction's abort does that.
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
    let (context, source) = (pg_sys::GucContext::PGC_USERSET, pg_sys::GucSource::PGC_S_SESSION);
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

/// Runs a query under [`Snapshot::for_reading`], and hands over each row without storing any.
/// `receive` returns whether it wants more. The columns must have these `types`, which is not a
/// given: no lock stops two schemas from exchanging their names.
pub fn stream(
    query: &str,
    types: &[Oid],
    receive: &mut dyn FnMut(&[Datum], &[bool]) -> bool,
) -> Result<()> {
    #[repr(C)]
    struct Receiver<'a> {
        base: pg_sys::DestReceiver,
        types: &'a [Oid],
        has_types: bool,
        receive: &'a mut dyn FnMut(&[Datum], &[bool]) -> bool,
    }

    unsafe extern "C-unwind" fn receive_slot(
        slot: *mut pg_sys::TupleTableSlot,
        receiver: *mut pg_sys::DestReceiver,
    ) -> bool {
        // SAFETY: the receiver is the one below, and the slot has `columns` values once deformed.
        unsafe {
            let columns = (*(*slot).tts_tupleDescriptor).natts;
            pg_sys::submodules::panic::pgrx_extern_c_guard(|| {
                if i32::from((*slot).tts_nvalid) < columns {
                    pg_sys::slot_getsomeattrs_int(slot, columns);
                }
                let values = std::slice::from_raw_parts((*slot).tts_values, columns as usize);
                let nulls = std::slice::from_raw_parts((*slot).tts_isnull, columns as usize);
                let receiver = &mut *receiver.cast::<Receiver>();
                receiver.has_types && (receiver.receive)(values, nulls)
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
    let mut receiver = Receiver { base, types, has_types: false, receive };
    let options = pg_sys::SPIExecuteOptions {
        read_only: true,
        dest: ptr::from_mut(&mut receiver).cast(),
        ..Default::default()
    };
    // SAFETY: the receiver outlives the query, and the plan the connection.
    let status = connected(|| unsafe {
        let plan = pg_sys::SPI_prepare(server_cstring(query), 0, ptr::null_mut());
        let snapshot = Snapshot::for_reading(&lock_relations(plan))?;
        Ok::<_, Report>(snapshot.run(|| pg_sys::SPI_execute_plan_extended(plan, &options)))
    })?;
    assert!(status >= 0, "a query failed with status {status}");
    receiver.has_types.then_some(()).ok_or_else(|| {
        Report::new(ERRCODE_T_R_SERIALIZATION_FAILURE, "relation was replaced concurrently")
            .hint("Retry the transaction.")
    })
}

/// Plans a query, which locks the views, tables and partitions that it reads, and returns them.
///
/// # Safety
/// `query` is one prepared statement without parameters, so that it runs with this very plan.
unsafe fn lock_relations(query: pg_sys::SPIPlanPtr) -> Vec<Oid> {
    // SAFETY: a plan holds planned statements, each with a list of OIDs.
    unsafe {
        let plan = pg_sys::SPI_plan_get_cached_plan(query);
        let statements = Node::<pg_sys::PlannedStmt>::list((*plan).stmt_list);
        let lists = statements.iter().filter_map(|statement| statement.relationOids.as_ref());
        let cells =
            lists.flat_map(|it| std::slice::from_raw_parts(it.elements, it.length as usize));
        let relations = cells.map(|cell| cell.oid_value).collect();
        pg_sys::ReleaseCachedPlan(plan, ptr::null_mut());
        relations
    }
}
