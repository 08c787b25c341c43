//! Readable rules and Formal Concept Analysis inside PostgreSQL.
//!
//! Data flows one way: rows → intake → diagnosis → learning → model → explanation.
//! Only `pg` knows the server; the other modules build and test without it.

pub mod diagnose;
pub mod evaluate;
pub mod explain;
pub mod fca;
pub mod intake;
pub mod learn;
pub mod lifecycle;
pub mod model;
pub mod objective;
#[cfg(feature = "server")]
mod pg;
pub mod related;
pub mod render;
pub mod runtime;
pub mod scale;
pub mod segments;
pub mod split;
pub mod stored;
pub mod table;
pub mod task;
pub mod training;
pub mod validate;
