//! What the user can ask of a training. A model's header stores these, so that it can be retrained.

use std::collections::BTreeMap;
use std::str::FromStr;

use crate::learn::InputError;
use crate::learn::methods::MAX_DRAWS;
use crate::model::Method;

impl FromStr for Method {
    type Err = InputError;

    fn from_str(name: &str) -> Result<Self, InputError> {
        let known =
            [Self::Weighted, Self::Classic, Self::Jsm].into_iter().find(|it| it.name() == name);
        known.ok_or_else(|| InputError::UnknownMethod(name.to_owned()))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum ClassWeight {
    Balanced,
    /// Classes that are not listed weigh 1.
    Given(BTreeMap<String, f64>),
}

impl FromStr for ClassWeight {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        match text {
            "balanced" => Ok(Self::Balanced),
            _ => serde_json::from_str(text).map(Self::Given).map_err(|_| InputError::OutOfRange {
                option: "class_weight",
                range: "\"balanced\" or a JSON object with a weight per class",
            }),
        }
    }
}

/// Counts are signed because SQL's are; [`Options::check`] refuses what is out of range.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    pub method: Method,
    pub max_rules: Option<i64>,
    pub class_weight: Option<ClassWeight>,
    pub positive: Option<String>,
    pub hypotheses: Option<i64>,
    pub epsilon: Option<f64>,
    pub delta: Option<f64>,
    pub abduction: Option<bool>,
    pub min_support: Option<i64>,
    pub max_counter_examples: Option<i64>,
    pub max_rows: Option<i64>,
    pub max_seconds: Option<f64>,
    pub seed: i64,
}

impl Options {
    pub fn check(&self) -> Result<(), InputError> {
        use Method::{Classic, Jsm, Weighted};
        let methods: [(&str, bool, &[Method]); 8] = [
            ("max_rules", self.max_rules.is_some(), &[Weighted]),
            ("class_weight", self.class_weight.is_some(), &[Weighted]),
            ("positive", self.positive.is_some(), &[Classic, Jsm]),
            ("hypotheses", self.hypotheses.is_some(), &[Classic]),
            ("epsilon", self.epsilon.is_some(), &[Classic]),
            ("delta", self.delta.is_some(), &[Classic]),
            ("abduction", self.abduction.is_some(), &[Classic]),
            ("max_seconds", self.max_seconds.is_some(), &[Weighted, Classic]),
        ];
        for (option, given, methods) in methods {
            if given && !methods.contains(&self.method) {
                return Err(InputError::ForAnotherMethod { option, method: self.method });
            }
        }
        self.check_ranges()?;
        let theorem = self.epsilon.is_some();
        if theorem != self.delta.is_some() || theorem && self.hypotheses.is_some() {
            return Err(InputError::AmbiguousSampleSize);
        }
        Ok(())
    }

    fn check_ranges(&self) -> Result<(), InputError> {
        let at_least = |value: Option<i64>, least| value.is_none_or(|value| value >= least);
        let within = |value: Option<f64>, top| value.is_none_or(|value| 0.0 < value && value < top);
        let weights_fit = match &self.class_weight {
            Some(ClassWeight::Given(weights)) => {
                weights.values().all(|weight| (1e-9..=1e9).contains(weight))
            }
            _ => true,
        };
        if self.hypotheses.is_some_and(|draws| draws > MAX_DRAWS as i64) {
            return Err(InputError::OverLimit { option: "hypotheses", limit: MAX_DRAWS });
        }
        let ranges = [
            ("max_rules", at_least(self.max_rules, 1), "at least 1"),
            ("class_weight", weights_fit, "between 1e-9 and 1e9 for every class"),
            ("hypotheses", at_least(self.hypotheses, 1), "at least 1"),
            ("epsilon", within(self.epsilon, 1.0), "above 0 and below 1"),
            ("delta", within(self.delta, 1.0), "above 0 and below 1"),
            ("min_support", at_least(self.min_support, 1), "at least 1"),
            ("max_counter_examples", at_least(self.max_counter_examples, 0), "at least 0"),
            ("max_rows", at_least(self.max_rows, 2), "at least 2"),
            ("max_seconds", within(self.max_seconds, 1e9), "above 0 and below 1e9"),
        ];
        match ranges.into_iter().find(|&(_, fits, _)| !fits) {
            Some((option, _, range)) => Err(InputError::OutOfRange { option, range }),
            None => Ok(()),
        }
    }
}
