//! What the user can ask of a training. A model's header stores these, so that it can be retrained.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde_json::Value;

use super::InputError;
use crate::model::{MAX_SLOPES, Method, Undecided};
use crate::objective::{Link, Objective, Pinball, Tweedie};
use crate::table::{ColumnSpec, NewLabels, Scaling};

/// The most accepted draws per class.
pub const MAX_DRAWS: u64 = 1_000_000_000;

impl FromStr for Method {
    type Err = InputError;

    fn from_str(name: &str) -> Result<Self, InputError> {
        let known =
            [Self::Weighted, Self::Classic, Self::Jsm].into_iter().find(|it| it.name() == name);
        known.ok_or_else(|| InputError::UnknownMethod(name.to_owned()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum TaskKind {
    Classification,
    Regression,
}

impl FromStr for TaskKind {
    type Err = InputError;

    fn from_str(name: &str) -> Result<Self, InputError> {
        match name {
            "classification" => Ok(Self::Classification),
            "regression" => Ok(Self::Regression),
            _ => Err(InputError::OutOfRange {
                option: "task",
                range: "\"classification\" or \"regression\"",
            }),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LossName {
    Squared,
    Poisson,
    Tweedie,
}

impl LossName {
    pub const ALL: [(&str, Self); 3] =
        [("squared", Self::Squared), ("poisson", Self::Poisson), ("tweedie", Self::Tweedie)];
}

impl FromStr for LossName {
    type Err = InputError;

    fn from_str(name: &str) -> Result<Self, InputError> {
        let known = Self::ALL.into_iter().find(|it| it.0 == name);
        known.map(|it| it.1).ok_or_else(|| InputError::UnknownLoss(name.to_owned()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    Normal,
    High,
}

impl FromStr for Effort {
    type Err = InputError;

    fn from_str(name: &str) -> Result<Self, InputError> {
        match name {
            "normal" => Ok(Self::Normal),
            "high" => Ok(Self::High),
            _ => Err(InputError::OutOfRange { option: "effort", range: "\"normal\" or \"high\"" }),
        }
    }
}

impl FromStr for Undecided {
    type Err = InputError;

    fn from_str(name: &str) -> Result<Self, InputError> {
        match name {
            "null" => Ok(Self::Null),
            "vote" => Ok(Self::Vote),
            _ => Err(InputError::OutOfRange { option: "undecided", range: "\"null\" or \"vote\"" }),
        }
    }
}

impl FromStr for NewLabels {
    type Err = InputError;

    fn from_str(name: &str) -> Result<Self, InputError> {
        match name {
            "typical" => Ok(Self::Typical),
            "error" => Ok(Self::Error),
            "null" => Ok(Self::Null),
            _ => Err(InputError::OutOfRange {
                option: "unseen",
                range: "\"typical\", \"error\" or \"null\"",
            }),
        }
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
    pub task: Option<TaskKind>,
    pub loss: Option<LossName>,
    pub quantile: Option<f64>,
    /// `weights`, `group_by` and `order_by` each name a column.
    pub weights: Option<String>,
    pub group_by: Option<String>,
    pub order_by: Option<String>,
    pub effort: Option<Effort>,
    /// By column: 1 if the quantity or the chance of `positive` never falls as the column rises,
    /// and -1 if it never rises.
    pub monotone: Option<BTreeMap<String, i8>>,
    pub max_conditions: Option<i64>,
    pub unseen: Option<NewLabels>,
    pub undecided: Option<Undecided>,
    /// The columns that get a slope. An empty list also forbids the slopes that training would
    /// choose.
    pub linear: Option<Vec<String>>,
    pub exposure: Option<String>,
    pub power: Option<f64>,
    /// `related`, `as_of`, `links` and `times` are kept only for people to read. A version's
    /// `Derivation` has what follows from them.
    pub related: Option<Vec<String>>,
    pub as_of: Option<String>,
    pub links: Option<BTreeMap<String, Option<String>>>,
    pub times: Option<BTreeMap<String, Option<String>>>,
}

const DIRECTIONS: &str = "a JSON object with 1 or -1 for each column, such as {\"debt\": 1}";

impl Options {
    /// Reads a `monotone` column without its time zone. Rules use only the column's moments, and a
    /// local time goes back an hour when summer time ends.
    pub fn keep_monotone(&self, spec: &mut ColumnSpec) {
        if let (Scaling::Calendar(calendar), Some(directions)) = (&mut spec.scaling, &self.monotone)
        {
            calendar.zone.take_if(|_| directions.contains_key(&spec.name));
        }
    }

    /// Parses the option `monotone`. As in the boosting libraries, 0 leaves a column free.
    pub fn directions(json: Value) -> Result<BTreeMap<String, i8>, InputError> {
        let mut given: BTreeMap<String, i8> = serde_json::from_value(json)
            .map_err(|_| InputError::OutOfRange { option: "monotone", range: DIRECTIONS })?;
        given.retain(|_, direction| *direction != 0);
        Ok(given)
    }

    pub fn has_limits(&self) -> bool {
        self.min_support.or(self.max_counter_examples).is_some()
    }

    /// How new labels are scored. The hypotheses of `classic` and `jsm` only test for equality with
    /// a label, so a new label makes none fire and needs no stand-in.
    pub fn new_labels(&self) -> NewLabels {
        match self.unseen.unwrap_or(NewLabels::Typical) {
            NewLabels::Typical if self.method != Method::Weighted => NewLabels::AsInSql,
            given => given,
        }
    }

    /// The objective, if the target is a quantity.
    pub fn objective(&self) -> Objective {
        match (self.quantile, self.loss) {
            (Some(share), _) => Objective::Quantile(Pinball(share)),
            (_, Some(LossName::Tweedie)) => {
                Objective::Tweedie(self.power.map_or(Tweedie::USUAL, Tweedie))
            }
            (_, Some(LossName::Poisson)) => Objective::Poisson,
            _ => Objective::Squared,
        }
    }

    /// The columns that are read as numbers or times for a slope or the exposure, whatever they look like.
    pub fn terms(&self) -> impl Iterator<Item = &String> {
        self.linear.iter().flatten().chain(&self.exposure)
    }

    /// The first option that is for classes only, and the first that is for a quantity only.
    pub fn by_task(&self) -> [Option<&'static str>; 2] {
        let for_classes = [
            ("task", self.task == Some(TaskKind::Classification)),
            ("method", self.method != Method::Weighted),
            ("class_weight", self.class_weight.is_some()),
            ("max_counter_examples", self.max_counter_examples.is_some()),
            ("positive", self.positive.is_some()),
        ];
        let for_quantity = [
            ("task", self.task == Some(TaskKind::Regression)),
            ("loss", self.loss.is_some()),
            ("quantile", self.quantile.is_some()),
        ];
        [&for_classes[..], &for_quantity].map(|all| all.iter().find(|it| it.1).map(|it| it.0))
    }

    pub fn implied_task(&self) -> Option<TaskKind> {
        let [classes, quantity] = self.by_task();
        classes.map(|_| TaskKind::Classification).or(quantity.map(|_| TaskKind::Regression))
    }

    pub fn check(&self) -> Result<(), InputError> {
        use Method::{Classic, Jsm, Weighted};
        let methods: [(&str, bool, &[Method]); 14] = [
            ("linear", self.linear.is_some(), &[Weighted]),
            ("weights", self.weights.is_some(), &[Weighted]),
            ("max_rules", self.max_rules.is_some(), &[Weighted]),
            ("effort", self.effort.is_some(), &[Weighted]),
            ("class_weight", self.class_weight.is_some(), &[Weighted]),
            ("monotone", self.monotone.is_some(), &[Weighted]),
            ("max_conditions", self.max_conditions.is_some(), &[Weighted]),
            ("positive", self.positive.is_some() && self.monotone.is_none(), &[Classic, Jsm]),
            ("undecided", self.undecided.is_some(), &[Classic, Jsm]),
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
        if let [Some(classes), Some(quantity)] = self.by_task() {
            return Err(InputError::Conflicting([classes, quantity]));
        } else if self.loss.is_some() && self.quantile.is_some() {
            return Err(InputError::Conflicting(["loss", "quantile"]));
        } else if self.positive.is_some() && self.undecided == Some(Undecided::Vote) {
            return Err(InputError::Conflicting(["positive", "undecided"]));
        }
        let slopes = self.linear.as_ref().map_or(0, Vec::len);
        if self.power.is_some() && self.loss != Some(LossName::Tweedie) {
            return Err(InputError::ForAnotherLoss { option: "power", losses: &["tweedie"] });
        } else if self.exposure.is_some() && self.objective().link() != Link::Log {
            return Err(InputError::ForAnotherLoss {
                option: "exposure",
                losses: &["poisson", "tweedie"],
            });
        } else if slopes >= MAX_SLOPES {
            return Err(InputError::OverLimit { option: "linear", limit: MAX_SLOPES as u64 - 1 });
        } else if slopes > 0 && self.max_rules.is_some_and(|it| it <= slopes as i64) {
            return Err(InputError::Conflicting(["linear", "max_rules"]));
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
            ("max_conditions", at_least(self.max_conditions, 1), "at least 1"),
            (
                "monotone",
                self.monotone.iter().flatten().all(|it| [1, -1].contains(it.1)),
                DIRECTIONS,
            ),
            ("hypotheses", at_least(self.hypotheses, 1), "at least 1"),
            ("epsilon", within(self.epsilon, 1.0), "above 0 and below 1"),
            ("quantile", within(self.quantile, 1.0), "above 0 and below 1"),
            ("power", self.power.is_none_or(|it| Tweedie(it).is_valid()), "above 1 and at most 2"),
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
