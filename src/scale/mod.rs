//! How columns become binary attributes.
//!
//! Each column of a table gives one [`Variable`], or one per path, position or calendar part. An
//! [`Axis`] sorts a variable's values into levels, which makes it a [`Feature`], and an attribute is
//! a [`Test`] of a feature's level. A [`Scale`] numbers all the attributes.
//! What is particular to one scale is in `types`.

mod attributes;
mod batch;
mod crosses;
mod cut_index;
mod discern;
mod feature;
mod intervals;
mod leveler;
mod lookup;
mod new_labels;
mod passing;
mod request;
mod rounding;
mod types;
mod typical;
mod variable;

pub use attributes::{Attribute, MAX_ATTRIBUTES, Scale};
pub use batch::Batch;
pub use cut_index::{BATCH_LANES, CutIndex};
pub use discern::Discerned;
pub use feature::{Axis, Feature, Group, Nulls, Test};
pub use leveler::{Leveler, Levels};
pub use lookup::{Lookup, Sort};
pub use passing::Passing;
pub use request::{Role, ScaleRequest, ValueParser};
pub use types::calendar::recurring;
pub use types::flag::CROSSES;

pub use new_labels::{SHARED_BY, Stranger};
pub use variable::{Variable, Variables};
