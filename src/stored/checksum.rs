//! The checksum of headers and exported models. Its values must never change.

use serde_json::Value;
use xxhash_rust::xxh3::Xxh3;

use super::FormatError;
use crate::evaluate::digest_text;
use crate::runtime::checkpoint;

const KEY: &str = "checksum";

pub fn add(mut object: Value) -> Value {
    object[KEY] = checksum(&object);
    object
}

pub fn remove_and_verify(object: &mut Value) -> Result<(), FormatError> {
    let given = object.as_object_mut().and_then(|members| members.remove(KEY));
    (given == Some(checksum(object)))
        .then_some(())
        .ok_or_else(|| FormatError::Damaged("Its content does not match its checksum.".into()))
}

/// A checksum that ignores how numbers are spelled and keys are ordered.
fn checksum(value: &Value) -> Value {
    let mut hasher = Xxh3::new();
    let mut pending = vec![value];
    while let Some(value) = pending.pop() {
        checkpoint();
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
    format!("{:016x}", hasher.digest()).into()
}
