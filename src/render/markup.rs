//! Users' text in HTML and XML.

/// `text` as the content of an XML element, in ASCII so that no encoding can spoil it.
pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if character.is_ascii() && !"&<>\"]".contains(character) {
            escaped.push(character);
        } else {
            escaped += &format!("&#{};", u32::from(character));
        }
    }
    escaped
}
