//! The settings. Anyone may lower a limit, and only a superuser may raise it.

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pgrx::pg_sys::{self, GucSource};
use pgrx::{GucContext, GucFlags, GucRegistry, GucSetting, pg_guard};

use super::sql::encoding::cstring_to_string;
use crate::fca::{self, Control, Reservation, simd};

const MAX_THREADS_NAME: &CStr = c"vkf.max_threads";
const MAX_MEMORY_NAME: &CStr = c"vkf.max_memory";

static MAX_THREADS: GucSetting<i32> = GucSetting::<i32>::new(2);
static MAX_MEMORY_KB: GucSetting<i32> = GucSetting::<i32>::new(1024 * 1024);
static VECTOR_INSTRUCTIONS: GucSetting<bool> = GucSetting::<bool>::new(true);
/// True while the values that were set before the library was loaded are being checked.
static LOADING: AtomicBool = AtomicBool::new(true);

pub fn max_threads() -> usize {
    MAX_THREADS.get() as usize
}

/// In bytes.
pub fn max_memory() -> usize {
    MAX_MEMORY_KB.get() as usize * 1024
}

/// Claims memory for brief work that belongs to no job, from a budget of its own.
pub fn reserve(bytes: usize) -> fca::Result<Reservation> {
    Control::new(max_memory()).reserve(bytes)
}

pub fn define() {
    // SAFETY: the hooks are guarded, and the names are static.
    unsafe {
        GucRegistry::define_int_guc_with_hooks(
            MAX_THREADS_NAME,
            c"Sets the number of threads that one training or query on a context uses.",
            c"Results do not depend on it. Only a superuser can raise it.",
            &MAX_THREADS,
            1,
            256,
            GucContext::Userset,
            GucFlags::default(),
            Some(check_max_threads),
            None,
            None,
        );
        GucRegistry::define_int_guc_with_hooks(
            MAX_MEMORY_NAME,
            c"Sets the memory that one training, context or query on a context may use.",
            c"Past it, the weighted method trains on a sample and everything else is refused. Only a superuser can raise it.",
            &MAX_MEMORY_KB,
            1024,
            i32::MAX,
            GucContext::Userset,
            GucFlags::UNIT_KB,
            Some(check_max_memory),
            None,
            None,
        );
        GucRegistry::define_bool_guc_with_hooks(
            c"vkf.vector_instructions",
            c"Enables the processor's vector instructions.",
            c"Results do not depend on it.",
            &VECTOR_INSTRUCTIONS,
            GucContext::Userset,
            GucFlags::default(),
            None,
            Some(assign_vector_instructions),
            None,
        );
        pg_sys::MarkGUCPrefixReserved(c"vkf".as_ptr());
    }
    LOADING.store(false, Relaxed);
}

extern "C-unwind" fn assign_vector_instructions(enabled: bool, _: *mut c_void) {
    simd::set_portable_only(!enabled);
}

#[pg_guard]
unsafe extern "C-unwind" fn check_max_threads(
    value: *mut c_int,
    _extra: *mut *mut c_void,
    source: GucSource::Type,
) -> bool {
    // SAFETY: the server passes the proposed value.
    may_set(MAX_THREADS_NAME, unsafe { *value }, source)
}

#[pg_guard]
unsafe extern "C-unwind" fn check_max_memory(
    value: *mut c_int,
    _extra: *mut *mut c_void,
    source: GucSource::Type,
) -> bool {
    // SAFETY: the server passes the proposed value.
    may_set(MAX_MEMORY_NAME, unsafe { *value }, source)
}

fn may_set(name: &CStr, value: c_int, source: GucSource::Type) -> bool {
    // Other sources are the administrator's files, or were tested when they were stored.
    let is_from_user = matches!(
        source,
        GucSource::PGC_S_CLIENT | GucSource::PGC_S_TEST | GucSource::PGC_S_SESSION
    );
    // SAFETY: the catalogs are read only inside a transaction. A parallel worker copies values
    // that its leader has checked.
    unsafe {
        if !is_from_user || pg_sys::InitializingParallelWorker {
            return true;
        }
        let limit = cstring_to_string(pg_sys::GetConfigOptionResetString(name.as_ptr()));
        let user =
            if LOADING.load(Relaxed) { pg_sys::GetSessionUserId() } else { pg_sys::GetUserId() };
        let allowed = limit.parse().is_ok_and(|limit: c_int| value <= limit)
            || pg_sys::IsTransactionState() && pg_sys::superuser_arg(user);
        if !allowed {
            pg_sys::GUC_check_errcode(
                pgrx::PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE as c_int,
            );
            pg_sys::GUC_check_errdetail_string =
                c"Only a superuser can raise this limit.".as_ptr().cast_mut();
        }
        allowed
    }
}
