//! A version with all that is worked out once for it, and not for each row.

use std::cell::OnceCell;

use crate::learn::{Attribution, Model, Predictor, Version};
use crate::pg::errors::Result;
use crate::pg::job::Job;
use crate::pg::sql::encoding::{from_utf8, quote_identifier};
use crate::pg::sql::{OwnedContext, Value};
use crate::render::RuleWriter;

pub struct Compiled {
    /// `None` for an exported model.
    pub number: Option<i32>,
    pub version: Version,
    pub predictor: Predictor,
    /// The classes' names in the database's encoding.
    pub class_names: Vec<Vec<u8>>,
    rules: OnceCell<Vec<String>>,
    rule_datums: OnceCell<(Vec<[Value; 2]>, OwnedContext)>,
    attribution: OnceCell<Attribution>,
    pub bytes: usize,
}

impl Compiled {
    pub fn new(version: Version, number: Option<i32>) -> Result<Self> {
        // Handing a small model to the threads would take longer than compiling it.
        const SMALL_BYTES: usize = 1 << 20;
        let (job, model_bytes) = (Job::start(), version.model.bytes());
        let predictor = job.run_unless(model_bytes < SMALL_BYTES, |control| {
            Predictor::new(&version.model, control)
        })?;
        let class_names =
            version.model.classes.iter().map(|class| from_utf8(&class.name).into_owned()).collect();
        // The predictor repeats the labels, and the rules do so again.
        let bytes = 3 * (model_bytes + version.header_bytes) + predictor.bytes();
        Ok(Self {
            number,
            version,
            predictor,
            class_names,
            rules: OnceCell::new(),
            rule_datums: OnceCell::new(),
            attribution: OnceCell::new(),
            bytes,
        })
    }

    pub fn model(&self) -> &Model {
        &self.version.model
    }

    pub fn rule_writer(&self) -> RuleWriter<'_> {
        RuleWriter::new(&self.model().scale, quote_identifier)
    }

    /// Each hypothesis's premise as SQL.
    pub fn rules(&self) -> Result<&[String]> {
        if self.rules.get().is_none() {
            let (writer, job) = (self.rule_writer(), Job::start());
            let mut memory = job.control.reserve(0)?;
            let mut rules = Vec::new();
            for hypothesis in &self.model().hypotheses {
                job.poll();
                let rule = writer.rule(&hypothesis.premise);
                memory.grow(rule.len())?;
                rules.push(rule);
            }
            self.rules.get_or_init(|| rules);
        }
        Ok(self.rules.get().map_or(&[], Vec::as_slice))
    }

    /// Each hypothesis's rule and columns, as `text` and `text[]`.
    pub fn rule_datums(&self) -> Result<&[[Value; 2]]> {
        let (rules, Model { scale, hypotheses, .. }) = (self.rules()?, self.model());
        let names = |premise| {
            scale
                .columns_in(premise)
                .into_iter()
                .map(|it| &scale.columns()[it].name)
                .collect::<Vec<_>>()
        };
        let (datums, _) = self.rule_datums.get_or_init(|| {
            let (memory, pairs) = (OwnedContext::new(), hypotheses.iter().zip(rules));
            (
                memory.run(|| pairs.map(|(it, rule)| values![rule, names(&it.premise)]).collect()),
                memory,
            )
        });
        Ok(datums)
    }

    pub fn attribution(&self) -> &Attribution {
        self.attribution
            .get_or_init(|| Attribution::new(self.model(), &self.version.training.percentages))
    }
}
