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
    GetCurrentCommandId(is_used: bool) -> u32;
    GetTopTransactionIdIfAny() -> TransactionId;
    IsInParallelMode() -> bool;
    RecoveryInProgress() -> bool;
    TransactionIdIsCurrentTransactionId(id: TransactionId) -> bool;
    TransactionIdPrecedes(a: TransactionId, b: TransactionId) -> bool;
    check_stack_depth();
    func_parallel(function: Oid) -> std::ffi::c_char;
    getBaseType(type_oid: Oid) -> Oid;
    get_array_type(element: Oid) -> Oid;
    get_collation_isdeterministic(collation: Oid) -> bool;
    get_element_type(array: Oid) -> Oid;
    get_func_namespace(function: Oid) -> Oid;
    get_opcode(operator: Oid) -> Oid;
    get_typ_typrelid(type_oid: Oid) -> Oid;
    get_typtype(type_oid: Oid) -> std::ffi::c_char;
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
