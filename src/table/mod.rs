//! Rows as compact typed columns, before any scaling.

mod cells;
mod crosses;
mod detail;
mod dictionary;
mod digest;
pub mod entries;
mod error;
mod excerpt;
mod gather;
pub mod json;
mod keys;
mod notation;
mod oddities;
pub mod ordered;
mod parcel;
pub mod parsed;
mod part;
mod reading;
mod rereading;
mod rows;
mod short_form;
mod shortcuts;
mod spec;
#[cfg(test)]
pub(crate) mod testing;
mod unreadable;

pub use cells::{Cell, CellBuffer, Cells, NULL_CODE, renumber};
pub use detail::Detail;
pub use dictionary::{Dictionary, Texts};
pub use digest::{Covering, Digests, Terms, agreement};
pub use error::{Error, Result};
pub use excerpt::excerpt;
pub use keys::{Codebook, KeyList, NullRows};
pub use notation::Notation;
pub use ordered::{
    MICROS_PER_DAY, NAN_KEY, Ordered, decimal_floor, decimal_key, float_key, interval_label,
    key_float,
};
pub use parcel::{ParcelReader, ParcelWriter};
pub use part::{MAX_POSITIONS, Part, Unit};
pub use reading::{
    CatalogName, Collated, NewLabels, Oddities, Reading, WORDS_CHARACTERS, Words, pairs,
};
pub use rows::{Column, Table};
pub use short_form::PaddedText;
pub use spec::{Calendar, ColumnSpec, Kind, Origin, Scalar, Scaling};
