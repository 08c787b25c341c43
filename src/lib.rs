//! Readable rules and Formal Concept Analysis inside PostgreSQL.
//!
//! Data flows one way: rows → table → scales → search → model → prediction.
//! Only `pg` knows the server; the other modules build and test without it.

pub mod evaluate;
pub mod fca;
pub mod learn;
pub mod model;
#[cfg(feature = "server")]
mod pg;
pub mod render;
pub mod runtime;
pub mod scale;
pub mod stored;
pub mod table;
