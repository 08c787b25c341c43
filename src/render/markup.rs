//! What the report and the diagrams share.

use crate::runtime::checkpoint;

/// `markup` with references for the characters beyond ASCII, which no encoding can spoil.
pub fn in_ascii(markup: &str) -> String {
    let mut ascii = String::with_capacity(markup.len());
    for character in markup.chars() {
        if character.is_ascii() {
            ascii.push(character);
        } else {
            checkpoint();
            ascii += &format!("&#{};", u32::from(character));
        }
    }
    ascii
}

/// A coordinate, as precise as a picture needs it.
pub fn tenths(value: f64) -> f64 {
    (10.0 * value).round() / 10.0
}
