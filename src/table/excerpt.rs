//! The start of a user's text, for messages and pages.

/// About the first `characters` of `text`. In an `SQL_ASCII` database each byte is a character, so
/// the cut moves past up to three bytes that would continue a sequence of UTF-8.
pub fn excerpt(text: &str, characters: usize) -> &str {
    let is_continuation = |character: char| ('\u{80}'..='\u{bf}').contains(&character);
    let mut rest = text.char_indices().skip(characters).enumerate();
    let next = rest.find(|&(extra, (_, character))| extra == 3 || !is_continuation(character));
    next.map_or(text, |(_, (end, _))| &text[..end])
}
