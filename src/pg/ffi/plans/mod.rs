//! Planning and running queries.

mod node;
pub mod packing;
mod rewrite;
pub mod spi;

pub use self::node::Node;
