//! Keeps this library from running behind the declarations of an earlier release.
//!
//! A package replaces the library at once, and the declarations change only with ALTER EXTENSION.

use std::cell::Cell;

use pgrx::pg_sys::{self, Oid};

use crate::pg::ffi::catalog::{self, Catalog};
use crate::pg::ffi::compat::{self, unguarded};
use crate::pg::ffi::report::{ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, Report, Result};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const EXTENSIONS: Catalog = Catalog {
    table: pg_sys::ExtensionRelationId,
    index: Oid::from_u32(pg_sys::ExtensionOidIndexId),
};

thread_local! {
    /// The subtransaction that last found the installed version equal to the library's. Each
    /// subtransaction checks again, since an update can be rolled back.
    static CHECKED_IN: Cell<Option<[u32; 2]>> = const { Cell::new(None) };
}

#[inline(always)]
pub fn require_update() -> Result<()> {
    let now = Some([compat::local_transaction_id(), unguarded::GetCurrentSubTransactionId()]);
    if CHECKED_IN.get() != now {
        compare_versions()?;
        CHECKED_IN.set(now);
    }
    Ok(())
}

fn own_row() -> [(i16, Oid); 1] {
    // SAFETY: a catalog look-up.
    let extension = unsafe { pg_sys::get_extension_oid(c"vkf_pg".as_ptr(), true) };
    [(pg_sys::Anum_pg_extension_oid as i16, extension)]
}

/// The extension's schema, quoted for a statement.
pub fn schema() -> Result<String> {
    let column = pg_sys::Anum_pg_extension_extnamespace as usize;
    let schemas = catalog::scan(EXTENSIONS, &own_row(), None, |row| row.oid(column))?;
    Ok(schemas.into_iter().map(crate::pg::ffi::encoding::quoted_schema).collect())
}

#[cold]
fn compare_versions() -> Result<()> {
    let versions = catalog::scan(EXTENSIONS, &own_row(), None, |row| {
        row.get::<String>(pg_sys::Anum_pg_extension_extversion as usize)
    })?;
    match versions.into_iter().flatten().find(|version| version != VERSION) {
        None => Ok(()),
        Some(version) => Err(Report::new(
            ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
            "extension \"vkf_pg\" needs an update",
        )
        .detail(format!(
            "The database has version {version}, and this connection has loaded {VERSION}."
        ))
        .hint("Connect again, and run ALTER EXTENSION vkf_pg UPDATE.")),
    }
}
