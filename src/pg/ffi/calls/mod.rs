//! Calls of our SQL functions: their arguments, state and results.

#[macro_use]
mod arguments;
#[macro_use]
mod call;
pub mod addressed;
pub mod aggregate;
mod generated;
pub mod packed;
mod plain_row;
pub mod release;
mod results;
mod row;
mod sets;
mod trigger;

pub use self::arguments::*;
pub use self::call::Call;
pub(super) use self::call::guarded;
pub use self::plain_row::{Elements, PlainRows};
pub use self::results::{KeptRows, RowType, Rows};
pub use self::row::{DensePage, Row, RowSource, WiderRows};
pub use self::sets::{is_stored, value_per_call};
pub use self::trigger::Trigger;
