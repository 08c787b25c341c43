//! The current user's rights, and acting as another role.

use std::ffi::CStr;

use pgrx::pg_sys::{self, Oid};

use crate::pg::ffi::compat::{self, unguarded::GetUserId};
use crate::pg::ffi::spi;

pub fn may_select(table: Oid) -> bool {
    let select = pg_sys::ACL_SELECT as pg_sys::AclMode;
    // SAFETY: a catalog look-up.
    unsafe {
        pg_sys::pg_class_aclcheck(table, GetUserId(), select) == pg_sys::AclResult::ACLCHECK_OK
    }
}

pub fn has_row_security(table: Oid) -> bool {
    // SAFETY: a catalog look-up.
    let verdict = unsafe { pg_sys::check_enable_rls(table, Oid::INVALID, true) };
    verdict == pg_sys::CheckEnableRlsResult::RLS_ENABLED as i32
}

/// Raises an error unless the user may execute the function. The executor checks this for a
/// function in a query, and the function manager does not.
pub fn require_execute(function: Oid) {
    if !compat::may_execute(function, GetUserId()) {
        let (denied, kind) =
            (pg_sys::AclResult::ACLCHECK_NO_PRIV, pg_sys::ObjectType::OBJECT_FUNCTION);
        // SAFETY: `aclcheck_error` only raises the error, and the function exists, so it has a
        // name.
        unsafe { pg_sys::aclcheck_error(denied, kind, pg_sys::get_func_name(function)) };
    }
}

pub fn forbid_in_read_only_transaction(action: &CStr) {
    // SAFETY: the action is a C string, and the function only raises an error or does nothing.
    unsafe { pg_sys::PreventCommandIfReadOnly(action.as_ptr()) };
}

/// The settings for a statement of our own, which names nothing without its schema.
pub const CATALOG_ONLY: &[(&CStr, &CStr)] = &[(c"search_path", c"pg_catalog, pg_temp")];

/// Runs `work` as `REFRESH MATERIALIZED VIEW` runs its query, so that a view, policy or trigger
/// that the role wrote gains nothing from the caller.
pub fn as_role<T>(role: Oid, settings: &[(&CStr, &CStr)], work: impl FnOnce() -> T) -> T {
    with_user(role, pg_sys::SECURITY_RESTRICTED_OPERATION, || spi::with_settings(settings, work))
}

/// Runs `work` as a table's owner, past its row security, and without its ordinary triggers and
/// rules.
pub fn as_upkeep<T>(owner: Oid, work: impl FnOnce() -> T) -> T {
    let settings = [CATALOG_ONLY[0], (c"session_replication_role", c"replica")];
    with_user(owner, pg_sys::SECURITY_NOFORCE_RLS, || spi::with_settings(&settings, work))
}

/// Runs `work` as `role`. After an error the transaction's abort restores the user.
fn with_user<T>(role: Oid, flags: u32, work: impl FnOnce() -> T) -> T {
    let (mut caller, mut context) = (Oid::INVALID, 0);
    let flags = (flags | pg_sys::SECURITY_LOCAL_USERID_CHANGE) as i32;
    // SAFETY: the calls are paired.
    unsafe {
        pg_sys::GetUserIdAndSecContext(&mut caller, &mut context);
        pg_sys::SetUserIdAndSecContext(role, context | flags);
        let result = work();
        pg_sys::SetUserIdAndSecContext(caller, context);
        result
    }
}
