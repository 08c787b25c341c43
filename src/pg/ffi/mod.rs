//! Calls and values between SQL and Rust.
//!
//! The install script is written by hand and the functions use the plain calling convention,
//! because pgrx's conversions assume a UTF-8 database and know neither `"any"` nor `varbit`.

#[macro_use]
mod arguments;
#[macro_use]
mod call;
mod datum;
pub mod encoding;
pub mod jsonb;
mod memory;
mod results;
pub mod spi;
pub mod varbit;

pub use arguments::*;
pub use call::{Call, list_pointers};
pub use datum::{Array, FromSql, IntoSql, Value, varlena_bytes, varlena_datum};
pub use memory::OwnedContext;
pub use results::{RowType, Rows};
