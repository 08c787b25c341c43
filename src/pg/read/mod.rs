//! From the server's rows to the engine's cells.

mod binding;
mod columns;
mod json_leaves;
mod json_row;
mod labels;
mod native;
mod numeric;
pub mod packed;
mod reader;
mod row;
mod scan;
mod size;
mod speller;
mod styles;
mod target;
mod types;

pub use binding::{Missing, RowReader};
pub use columns::{ColumnChoice, Selection, Target};
pub use labels::rule_writer;
pub use reader::Reader;
pub use row::{Row, RowSource};
pub use scan::{Gauge, read_batches, read_sample, read_table};
pub use size::push_counted;
pub use target::target_type;
pub use types::SqlType;
