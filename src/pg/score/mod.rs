//! Binds the row that a prediction is given to the columns of a model.

mod binding;
mod coded;
mod json_row;
mod levels;
mod pages;

pub use binding::{Missing, RowReader, shown_value};
pub use levels::LevelReader;
pub use pages::PageReader;
