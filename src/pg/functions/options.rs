//! The arguments that every way of training shares. `sql/install/90_learning.sql` declares them.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde_json::Value;

use crate::pg::errors::{Report, Result};
use crate::pg::ffi::Any;
use crate::pg::source::ColumnChoice;
use crate::task::Options;

/// Each line is an argument and the field of [`Options`] that it fills, through a function if the
/// two differ in type.
macro_rules! learner_options {
    ($($name:ident: $type:ty $(=> $convert:ident)?,)+) => {
        arguments! {
            pub struct Training {
                features: Vec<String>,
                exclude: Vec<String>,
                class_weight: Any,
                $($name: $type,)+
            }
        }

        impl Training<'_> {
            pub fn options(self) -> Result<Options> {
                let class_weight = parsed(self.class_weight.text())?;
                let options =
                    Options { class_weight, $($name: self.$name.get()$(.and_then($convert))??,)+ ..Options::default() };
                options.check()?;
                Ok(options)
            }
        }
    };
}

learner_options! {
    method: String => parsed_or_default,
    max_rules: i64,
    positive: String,
    hypotheses: i64,
    epsilon: f64,
    delta: f64,
    abduction: bool,
    min_support: i64,
    max_counter_examples: i64,
    max_rows: i64,
    max_seconds: f64,
    seed: i64 => or_default,
    task: String => parsed,
    loss: String => parsed,
    quantile: f64,
    weights: String,
    group_by: String,
    order_by: String,
    effort: String => parsed,
    monotone: Value => directions,
    max_conditions: i64,
    unseen: String => parsed,
    undecided: String => parsed,
    linear: Vec<String>,
    exposure: String,
    power: f64,
}

impl Training<'_> {
    pub fn columns(self) -> Result<ColumnChoice> {
        Ok(ColumnChoice {
            weights: self.weights.get()?,
            group_by: self.group_by.get()?,
            order_by: self.order_by.get()?,
            terms: self.linear.get()?.into_iter().flatten().chain(self.exposure.get()?).collect(),
            features: self.features.get()?,
            exclude: self.exclude.get()?.unwrap_or_default(),
            ..ColumnChoice::default()
        })
    }
}

fn parsed<T: FromStr<Err: Into<Report>>>(text: Option<String>) -> Result<Option<T>> {
    text.map(|text| text.parse().map_err(Into::into)).transpose()
}

fn parsed_or_default<T: FromStr<Err: Into<Report>> + Default>(text: Option<String>) -> Result<T> {
    parsed(text).and_then(or_default)
}

fn directions(json: Option<Value>) -> Result<Option<BTreeMap<String, i8>>> {
    Ok(json.map(Options::directions).transpose()?)
}

fn or_default<T: Default>(value: Option<T>) -> Result<T> {
    Ok(value.unwrap_or_default())
}
