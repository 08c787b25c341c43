//! The engine from rows to versions and segments, without a server.

mod guards;
mod hold_outs;
mod intake;
mod segments;
mod tables;
