//! The server's values: reading, making and converting them.

mod array;
pub mod builtins;
mod conversion;
mod datum;
pub mod encoding;
pub mod jsonb;
mod jsonb_children;
pub(super) mod styles;
mod tuple;
mod typed;
pub mod varbit;

pub use self::array::ArrayType;
pub(super) use self::array::array_of;
pub use self::conversion::Conversion;
pub use self::datum::*;
pub use self::tuple::{Description, OwnedDescription, Tuple, TupleBuffer};
pub use self::typed::{Typed, ValueBuffer, Values};
