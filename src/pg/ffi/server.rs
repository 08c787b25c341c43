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
    getBaseType(type_oid: Oid) -> Oid;
    get_array_type(element: Oid) -> Oid;
    get_collation_isdeterministic(collation: Oid) -> bool;
    get_element_type(array: Oid) -> Oid;
    get_func_namespace(function: Oid) -> Oid;
    get_opcode(operator: Oid) -> Oid;
    get_typ_typrelid(type_oid: Oid) -> Oid;
    get_typtype(type_oid: Oid) -> std::ffi::c_char;
}
