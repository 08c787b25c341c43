//! The server's functions that take no pointer, and answer or raise an error whatever they are
//! given. pgrx turns that error into a panic, and refuses a call from another thread.

use pgrx::pg_sys::{self, Oid, TransactionId};

macro_rules! safe_functions {
    ($($name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)+) => {$(
        #[allow(non_snake_case, reason = "the server's name")]
        #[inline(always)]
        pub fn $name($($argument: $type),*) $(-> $result)? {
            // SAFETY: no argument is invalid.
            unsafe { pg_sys::$name($($argument),*) }
        }
    )+};
}

safe_functions! {
    AcceptInvalidationMessages();
    GetCurrentTimestamp() -> i64;
    GetTopTransactionIdIfAny() -> TransactionId;
    IsInParallelMode() -> bool;
    RecoveryInProgress() -> bool;
    check_stack_depth();
    func_parallel(function: Oid) -> std::ffi::c_char;
    func_volatile(function: Oid) -> std::ffi::c_char;
    getBaseType(type_oid: Oid) -> Oid;
    get_array_type(element: Oid) -> Oid;
    get_collation_isdeterministic(collation: Oid) -> bool;
    get_element_type(array: Oid) -> Oid;
    get_func_namespace(function: Oid) -> Oid;
    get_func_rettype(function: Oid) -> Oid;
    get_opcode(operator: Oid) -> Oid;
    get_typ_typrelid(type_oid: Oid) -> Oid;
    get_typtype(type_oid: Oid) -> std::ffi::c_char;
    isAnyTempNamespace(schema: Oid) -> bool;
}

/// `max_parallel_workers_per_gather`
pub fn most_parallel_workers() -> usize {
    // SAFETY: only the main thread uses the variable.
    unsafe { pg_sys::max_parallel_workers_per_gather as usize }
}

/// `min_parallel_table_scan_size`
pub fn least_parallel_blocks() -> u32 {
    // SAFETY: only the main thread uses the variable.
    unsafe { pg_sys::min_parallel_table_scan_size as u32 }
}

/// Whether this process applies the changes of a subscription.
pub fn is_logical_worker() -> bool {
    unsafe extern "C" {
        safe fn IsLogicalWorker() -> bool;
    }
    IsLogicalWorker()
}

/// Sets some of this backend's twenty counters for the progress of commands.
pub fn publish_progress<const N: usize>(counters: [i32; N], values: [i64; N]) {
    assert!(counters.iter().all(|it| (0..20).contains(it)));
    // SAFETY: both arrays have that many entries, and the counters exist.
    unsafe {
        pg_sys::pgstat_progress_update_multi_param(N as i32, counters.as_ptr(), values.as_ptr())
    };
}
