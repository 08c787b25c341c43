//! Reads related tables, with the caller's rights: for the sample of a training, and for rows to predict.

mod catalog;
mod completion;
mod deriver;
mod keys;
mod loading;
mod notices;
mod path_reader;
mod planning;

pub use completion::Completion;
pub use deriver::Deriver;
pub use keys::{KeyFields, SourceKeys};
pub use loading::load;
pub use notices::announce_later_values;
pub use planning::plan;
