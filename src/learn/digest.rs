//! Short digests that stored formats contain. Their values must never change.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

pub fn digest32(bytes: &[u8]) -> u32 {
    xxh3_64(bytes) as u32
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
///
/// Strings count by their ASCII characters alone, since an SQL_ASCII database reads other
/// characters differently from the rest.
pub fn digest_json(value: &Value) -> u64 {
    let mut hasher = Xxh3::new();
    let mut pending = vec![value];
    while let Some(value) = pending.pop() {
        let (tag, content) = match value {
            Value::Null => (0, 0),
            Value::Bool(truth) => (1, u64::from(*truth)),
            Value::Number(number) => (2, (number.as_f64().unwrap_or_default() + 0.0).to_bits()),
            Value::String(text) => (3, digest_ascii(text)),
            Value::Array(items) => {
                pending.extend(items);
                (4, items.len() as u64)
            }
            Value::Object(members) => {
                pending.extend(members.values());
                (5, members.keys().fold(0, |all: u64, key| all.rotate_left(7) ^ digest_ascii(key)))
            }
        };
        hasher.update(&[tag]);
        hasher.update(&content.to_le_bytes());
    }
    hasher.digest()
}

fn digest_ascii(text: &str) -> u64 {
    xxh3_64(&text.bytes().filter(u8::is_ascii).collect::<Vec<u8>>())
}
