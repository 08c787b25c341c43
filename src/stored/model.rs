//! A version as the header of a model table, and as one portable JSON value.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::convert::Convert;
use super::format1::{self, Header, Row};
use super::{FormatError, checksum, format3};
use crate::fca::BitSet;
use crate::lifecycle::{Damage, Provenance, Training, Version};
use crate::model::{Hypothesis, Model};
use crate::runtime::checkpoint;
use crate::scale::{Feature, Scale};
use crate::table::ColumnSpec;
use crate::task::Options;

/// The format of headers and exported models that this release writes.
pub const FORMAT: u64 = 3;
/// A member that an activation adds to a header of any format, outside its checksum.
pub const RETIRED_KEY: &str = "retired_at";
const HYPOTHESES_KEY: &str = "hypotheses";

impl Version {
    pub fn header(&self) -> Value {
        checksum::add(self.write())
    }

    /// The header without its provenance, and with the hypotheses.
    pub fn export(&self) -> Value {
        let row = |it: &Hypothesis| {
            checkpoint();
            let (intent, premise) = (to_hex(&it.intent), to_hex(&it.premise));
            Row(it.id, it.class, it.weight, intent, premise, it.support, it.counter_examples)
        };
        let mut value = self.write();
        value["provenance"] = Value::Null;
        value[HYPOTHESES_KEY] = json!(self.model.hypotheses.iter().map(row).collect::<Vec<_>>());
        checksum::add(value)
    }

    /// The least size of [`Self::export`]: two sets per hypothesis, at four attributes to a digit.
    pub fn least_export_bytes(&self) -> usize {
        self.model.hypotheses.len() * self.model.scale.attributes().len() / 2
    }

    /// Reads a header. The version has no hypotheses until [`Self::attach`] adds them.
    pub fn from_header(json: &str) -> Result<Self, FormatError> {
        let mut value: Value = serde_json::from_str(json).map_err(FormatError::unreadable)?;
        let retired_at = value.as_object_mut().and_then(|it| it.remove(RETIRED_KEY)?.as_f64());
        Ok(Self { retired_at, header_bytes: json.len(), ..Self::read(&mut value)? })
    }

    pub fn import(json: &str) -> Result<Self, FormatError> {
        let mut value: Value = serde_json::from_str(json).map_err(FormatError::unreadable)?;
        let mut version = Self::read(&mut value)?;
        let rows = Vec::<Row>::deserialize(value[HYPOTHESES_KEY].take());
        let attributes = version.model.scale.attributes().len();
        let mut hypothesis_bytes = 0;
        let hypothesis = |Row(id, class, weight, intent, premise, support, counter_examples)| {
            checkpoint();
            hypothesis_bytes += intent.len() + premise.len();
            let set = |digits: &str| from_hex(digits, attributes).ok_or(Damage::Altered(id));
            let (intent, premise) = (set(&intent)?, set(&premise)?);
            Ok(Hypothesis { id, class, weight, intent, premise, support, counter_examples })
        };
        let rows = rows.map_err(FormatError::unreadable)?;
        version.attach(rows.into_iter().map(hypothesis).collect::<Result<_, Damage>>()?)?;
        Ok(Self { provenance: None, header_bytes: json.len() - hypothesis_bytes, ..version })
    }

    /// Anyone can compute a checksum, so the content is checked even if its checksum matches.
    fn read(value: &mut Value) -> Result<Self, FormatError> {
        let read = match value["format"].as_u64() {
            Some(1) => read_header::<format1::Training, format1::Column, format1::Feature>,
            Some(2 | 3) => read_header::<format3::Training, format3::Column, format3::Feature>,
            Some(other) => return Err(FormatError::Unknown(other)),
            None => return Err(FormatError::Damaged("It has no format number.".into())),
        };
        checksum::remove_and_verify(value)?;
        let inconsistent = "Its classes, columns or options are inconsistent.";
        let mut version = read(value)?;
        if let Some(reason) = version.training.reason.as_ref().filter(|_| value["format"] != FORMAT)
        {
            version.training.status = format3::status_in(reason);
        }
        Some(version)
            .filter(Self::is_consistent)
            .ok_or_else(|| FormatError::Damaged(inconsistent.into()))
    }

    fn write(&self) -> Value {
        let model = &self.model;
        let header = format3::Header {
            model: format1::Model {
                method: model.method.convert(),
                target: model.target.clone(),
                classes: model.classes.clone().convert(),
                positive: model.positive,
                scale: format1::Scale {
                    columns: model.scale.columns().to_vec().convert(),
                    features: model.scale.features().to_vec().convert(),
                },
            },
            training: self.training.clone().convert(),
            provenance: self.provenance.clone().convert(),
            seal: self.seal.clone().convert(),
        };
        let mut value = json!(header);
        value["format"] = FORMAT.into();
        let quantity: Option<format3::Quantity> = model.quantity.convert();
        value["model"][format3::QUANTITY_KEY] = json!(quantity);
        let slopes: Vec<format3::Slope> = model.slopes.clone().convert();
        value["model"][format3::SLOPES_KEY] = json!(slopes);
        value["model"][format3::EXPOSURE_KEY] = json!(model.exposure);
        if let Some(provenance) = &self.provenance {
            value["provenance"][format3::IDENTIFIERS_KEY] = json!(provenance.identifiers);
            let retraining: Option<format3::Retraining> = provenance.retraining.clone().convert();
            value["provenance"][format3::RETRAINING_KEY] = json!(retraining);
        }
        value
    }
}

fn read_header<T, C, F>(value: &Value) -> Result<Version, FormatError>
where
    T: DeserializeOwned + Convert<Training>,
    C: DeserializeOwned + Convert<ColumnSpec>,
    F: DeserializeOwned + Convert<Feature>,
{
    let Header::<T, C, F> { model, training, provenance, seal } =
        Header::deserialize(value).map_err(FormatError::unreadable)?;
    let quantity = Option::<format3::Quantity>::deserialize(&value["model"][format3::QUANTITY_KEY]);
    let identifiers = Option::deserialize(&value["provenance"][format3::IDENTIFIERS_KEY]);
    let identifiers = identifiers.map_err(FormatError::unreadable)?.unwrap_or_default();
    let retraining =
        Option::<format3::Retraining>::deserialize(&value["provenance"][format3::RETRAINING_KEY]);
    let retraining = retraining.map_err(FormatError::unreadable)?.convert();
    let slopes = Option::<Vec<format3::Slope>>::deserialize(&value["model"][format3::SLOPES_KEY]);
    let exposure = Option::deserialize(&value["model"][format3::EXPOSURE_KEY]);
    let training: Training = training.convert();
    let scale = Scale::checked(model.scale.columns.convert(), model.scale.features.convert());
    Ok(Version {
        model: Model {
            method: model.method.convert(),
            target: model.target,
            classes: model.classes.convert(),
            positive: model.positive,
            quantity: quantity.map_err(FormatError::unreadable)?.convert(),
            undecided: training.options.undecided.unwrap_or_default(),
            scale: scale.map_err(FormatError::unreadable)?,
            hypotheses: Vec::new(),
            slopes: slopes.map_err(FormatError::unreadable)?.unwrap_or_default().convert(),
            exposure: exposure.map_err(FormatError::unreadable)?,
        },
        training,
        provenance: provenance.map(|it| Provenance { identifiers, retraining, ..it.convert() }),
        seal: seal.convert(),
        retired_at: None,
        header_bytes: 0,
    })
}

/// The options that have a value, as a header spells them.
pub fn given_options(options: &Options) -> Value {
    let stored: format3::Options = options.clone().convert();
    let mut value = json!(stored);
    value.as_object_mut().into_iter().for_each(|all| all.retain(|_, value| !value.is_null()));
    value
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

/// Column specs as JSON, to send to another process.
pub fn write_columns(columns: Vec<ColumnSpec>) -> String {
    let stored: Vec<format3::Column> = columns.convert();
    json!(stored).to_string()
}

pub fn read_columns(json: &str) -> Option<Vec<ColumnSpec>> {
    let columns: Vec<ColumnSpec> =
        serde_json::from_str::<Vec<format3::Column>>(json).ok()?.convert();
    columns.iter().all(ColumnSpec::is_coherent).then_some(columns)
}
