//! Short digests that stored formats contain. Their values must never change.

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_64;

pub fn digest32(bytes: &[u8]) -> u32 {
    xxh3_64(bytes) as u32
}

/// A label's digest, which does not depend on the database's encoding.
pub fn digest_label(label: &[u8]) -> u32 {
    digest_text(&String::from_utf8_lossy(label)) as u32
}

/// An SQL_ASCII database reads each byte of UTF-8 as a character of its own. Undoing that gives a
/// text the same digest in every database.
pub fn digest_text(text: &str) -> u64 {
    let reread = |text: &str| {
        let bytes: Option<Vec<u8>> = text.chars().map(|char| u8::try_from(char).ok()).collect();
        String::from_utf8(bytes?).ok()
    };
    let mut text = Cow::Borrowed(text);
    while !text.is_ascii()
        && let Some(shorter) = reread(&text)
    {
        text = Cow::Owned(shorter);
    }
    xxh3_64(text.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_has_one_digest_however_its_bytes_were_read() {
        let bytewise = |text: &str| text.bytes().map(char::from).collect::<String>();
        for text in ["plain", "é", "Ã©", "да", "是"] {
            assert_eq!(digest_text(text), digest_text(&bytewise(text)));
        }
        assert_ne!(digest_text("да"), digest_text("но"));
    }
}
