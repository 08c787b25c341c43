//! The type `vkf_context`: building, storing, looking inside and exchanging its values.

mod aggregates;
mod collation;
mod exchange;
mod inspect;
mod state;
mod value;

pub use inspect::attribute_values;
pub use value::{ContextValue, OneContext, context_datum};
