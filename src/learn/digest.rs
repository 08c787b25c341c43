//! Short digests that stored formats contain. Their values must never change.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

pub fn digest32(bytes: &[u8]) -> u32 {
    xxh3_64(bytes) as u32
}

/// The same for a label in every database.
pub fn digest_label(label: &[u8]) -> u32 {
    digest_text(&String::from_utf8_lossy(label)) as u32
}

/// Stored as one string of eight hexadecimal digits each, which parses faster than an array.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Digests(pub Vec<u32>);

impl From<Digests> for String {
    fn from(digests: Digests) -> Self {
        digests.0.iter().map(|digest| format!("{digest:08x}")).collect()
    }
}

impl TryFrom<String> for Digests {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parse = |digits| u32::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
        let digests: Option<Vec<u32>> = text.as_bytes().chunks(8).map(parse).collect();
        digests.map(Self).ok_or("a digest is not hexadecimal")
    }
}

/// A digest of a JSON value that ignores how its numbers are spelled and its keys ordered.
pub fn digest_json(value: &Value) -> u64 {
    let mut hasher = Xxh3::new();
    let mut pending = vec![value];
    while let Some(value) = pending.pop() {
        let (tag, content) = match value {
            Value::Null => (0, 0),
            Value::Bool(truth) => (1, u64::from(*truth)),
            Value::Number(number) => (2, (number.as_f64().unwrap_or_default() + 0.0).to_bits()),
            Value::String(text) => (3, digest_text(text)),
            Value::Array(items) => {
                pending.extend(items);
                (4, items.len() as u64)
            }
            Value::Object(members) => {
                pending.extend(members.values());
                (5, members.keys().fold(0, |all: u64, key| all.rotate_left(7) ^ digest_text(key)))
            }
        };
        hasher.update(&[tag]);
        hasher.update(&content.to_le_bytes());
    }
    hasher.digest()
}

/// An SQL_ASCII database reads each byte of UTF-8 as a character of its own. Undoing that gives a
/// text the same digest in every database.
fn digest_text(text: &str) -> u64 {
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
