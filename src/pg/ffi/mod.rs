//! Calls and values between SQL and Rust.
//!
//! The install script is written by hand and the functions use the plain calling convention,
//! because pgrx's conversions assume a UTF-8 database and know neither `"any"` nor `varbit`.

pub mod aggregate;
#[cfg(target_os = "linux")]
pub mod allocator;
#[macro_use]
mod arguments;
#[macro_use]
mod call;
mod datum;
pub mod encoding;
pub mod jsonb;
mod jsonb_children;
mod memory;
mod node;
pub mod packing;
mod plain_row;
mod results;
pub mod server;
pub mod spi;
mod tuple;
pub mod varbit;

pub use arguments::*;
pub use call::Call;
pub use datum::{
    Array, FromSql, IntoSql, Numeric, OwnedVarlena, Value, filled_varlena, text_array,
    varlena_bytes, varlena_datum,
};
pub use memory::OwnedContext;
pub use node::Node;
pub use plain_row::{Elements, PlainRows};
pub use results::{KeptRows, RowType, Rows};
pub use tuple::{Description, OwnedDescription, Tuple, TupleBuffer};
