//! Readable rules and Formal Concept Analysis inside PostgreSQL.
//!
//! Data flows one way: rows → scales → context → sampling and search → model → prediction.
//! Only `pg` knows the server; the other modules build and test without it.

pub mod fca;
pub mod learn;
#[cfg(feature = "server")]
mod pg;
pub mod render;
pub mod scale;
pub mod stored;
