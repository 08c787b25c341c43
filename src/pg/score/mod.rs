//! Binds the row that a prediction is given to the columns of a model.

mod binding;
mod coded;
mod json_row;
mod levels;
pub mod packed;
mod row;

pub use binding::{Missing, RowReader};
pub use levels::LevelReader;
pub use row::{Row, RowSource};
