//! Reads the rows of a relation: in one process, with parallel workers, or on Citus's shards.

mod arrays;
mod classes;
mod columns;
mod derived;
mod orders;
mod parallel;
mod readings;
mod refused;
mod sample;
mod scan;
mod shards;
mod target;

pub use arrays::OpenArrays;
pub use classes::{equal_spellings, merge_equal_numbers};
pub use columns::{ColumnChoice, Selection, Target};
pub use derived::Supplement;
pub use parallel::RowPacker;
pub use readings::Readings;
pub use refused::RefusedTexts;
pub use sample::read_sample;
pub use scan::{Gauge, check_is_readable, read_batches, read_table};
pub use target::target_type;
