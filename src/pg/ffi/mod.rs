//! Checked wrappers around the server. All other code of the extension is safe Rust.
//!
//! The install script is written by hand and the functions use the plain calling convention,
//! because pgrx's conversions assume a UTF-8 database and know neither `"any"` nor `varbit`.

#![allow(unsafe_code)]

#[macro_use]
mod calls;
mod catalogs;
pub mod compat;
mod plans;
mod process;
pub mod report;
pub mod server;
mod values;

pub use self::calls::*;
pub use self::catalogs::*;
pub use self::plans::*;
pub use self::process::*;
pub use self::values::*;
