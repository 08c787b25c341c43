//! Users' text in HTML and XML.

use crate::runtime::checkpoint;

/// `text` as the content of an XML element, in ASCII so that no encoding can spoil it.
pub fn escape(text: &str) -> String {
    in_ascii(&escape_syntax(text))
}

/// Like [`escape`], for a document that goes through [`in_ascii`] as a whole.
pub fn escape_syntax(text: &str) -> String {
    with_references(text, |character| "&<>\"]".contains(character))
}

pub fn in_ascii(markup: &str) -> String {
    with_references(markup, |character| !character.is_ascii())
}

fn with_references(text: &str, needs_one: impl Fn(char) -> bool) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        checkpoint();
        if needs_one(character) {
            escaped += &format!("&#{};", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}
