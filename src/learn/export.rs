//! A version as one portable JSON value.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::version::{parse_checked, unreadable, with_checksum};
use super::{FormatError, Hypothesis, Version};
use crate::fca::BitSet;

const HYPOTHESES_KEY: &str = "hypotheses";

/// Id, class index, weight, intent, premise, support and counter-examples. The sets are in
/// hexadecimal, first attribute first, as in an `X'…'` literal.
#[derive(Serialize, Deserialize)]
struct Row(i32, usize, f64, String, String, u64, u64);

impl Version {
    /// The header without its provenance, and with the hypotheses and a checksum.
    pub fn export(&self) -> Value {
        let row = |it: &Hypothesis| {
            Row(
                it.id,
                it.class,
                it.weight,
                to_hex(&it.intent),
                to_hex(&it.premise),
                it.support,
                it.counter_examples,
            )
        };
        let mut value = serde_json::json!(self);
        value["provenance"] = Value::Null;
        value[HYPOTHESES_KEY] =
            serde_json::json!(self.model.hypotheses.iter().map(row).collect::<Vec<_>>());
        with_checksum(value)
    }

    pub fn import(json: &str) -> Result<Self, FormatError> {
        let mut value = parse_checked(json)?;
        let rows = Vec::<Row>::deserialize(value[HYPOTHESES_KEY].take()).map_err(unreadable)?;
        let mut version = Self::from_value(value)?;
        let attributes = version.model.scale.attributes().len();
        let hypothesis = |Row(id, class, weight, intent, premise, support, counter_examples)| {
            let set =
                |digits: &str| from_hex(digits, attributes).ok_or_else(|| FormatError::altered(id));
            Ok(Hypothesis {
                id,
                class,
                weight,
                intent: set(&intent)?,
                premise: set(&premise)?,
                support,
                counter_examples,
            })
        };
        version.attach(rows.into_iter().map(hypothesis).collect::<Result<_, _>>()?)?;
        Ok(Self { provenance: None, header_bytes: json.len(), ..version })
    }
}

fn to_hex(set: &BitSet) -> String {
    let mut digits: String =
        set.iter().map(|word| format!("{:016x}", word.reverse_bits())).collect();
    digits.truncate(set.universe().div_ceil(4));
    digits
}

fn from_hex(digits: &str, universe: usize) -> Option<BitSet> {
    let word = |digits: &[u8]| {
        let value = u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?;
        Some((value << (64 - 4 * digits.len())).reverse_bits())
    };
    let words: Vec<u64> = digits.as_bytes().chunks(16).map(word).collect::<Option<_>>()?;
    let fits = digits.len() == universe.div_ceil(4)
        && crate::fca::bits::is_subset(&words, &BitSet::full(universe));
    fits.then(|| BitSet::from_words(universe, &words))
}
