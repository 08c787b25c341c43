//! A version with all that is worked out once for it, and not for each row.

use std::cell::{Cell, OnceCell, RefCell};

use hashbrown::HashMap;

use super::{Binding, ModelTable};
use crate::explain::{Attribution, Reasoner, Selection};
use crate::lifecycle::Version;
use crate::model::{Compiler, Model, Predictor};
use crate::pg::errors::Result;
use crate::pg::ffi::encoding::from_utf8;
use crate::pg::ffi::{IntoSql, KeptRows, OwnedVarlena, Value};
use crate::pg::job::Job;
use crate::render::RuleWriter;
use crate::runtime::Reservation;

/// Handing a small model to the threads would take longer than compiling it.
const SMALL_BYTES: usize = 1 << 20;

/// Filling fewer bytes than this is too quick to need cancelling.
const BRIEF_BYTES: usize = 32 << 20;

/// What a caller needs of a model.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// Only scores. The compiled model then keeps no hypotheses, which are most of its size.
    Scores,
    Hypotheses,
}

/// The rows of `vkf_explain` for the hypotheses and then the priors, by their indexes.
pub struct Parts {
    pub rows: KeptRows,
    /// The parts' indexes, the strongest first.
    pub ranked: Vec<usize>,
    /// Each part's place in `ranked`.
    pub ranks: Vec<usize>,
}

pub struct Compiled {
    /// `None` for an exported model.
    pub number: Option<i32>,
    pub version: Version,
    pub predictor: Predictor,
    /// The classes' names in the database's encoding.
    pub class_names: Vec<OwnedVarlena>,
    rules: OnceCell<Vec<String>>,
    parts: OnceCell<Parts>,
    attribution: OnceCell<Attribution>,
    reasoner: OnceCell<Reasoner>,
    reasons: RefCell<HashMap<Selection, String>>,
    #[allow(clippy::vec_box, reason = "a binding moves in and out for each statement")]
    pub(super) idle: Cell<Vec<Box<Binding>>>,
    need: Need,
    bytes: Cell<usize>,
}

impl Compiled {
    pub fn load(table: &ModelTable, number: i32, need: Need) -> Result<Self> {
        if need == Need::Hypotheses {
            return Self::new(table.load(number)?, Some(number), need);
        }
        let (job, header) = (Job::start(), table.header(number)?);
        let mut compiler =
            Compiler::new(&header.model, header.seal.hypotheses.len(), &job.control)?;
        table.for_each_hypothesis(number, &header, |hypothesis| Ok(compiler.add(hypothesis)?))?;
        let is_brief = compiler.bytes() + 16 * header.model.bytes() < BRIEF_BYTES;
        let predictor = job.run_unless(is_brief, |control| compiler.finish(control))?;
        Ok(Self::with(header, predictor, Some(number), need))
    }

    pub fn new(version: Version, number: Option<i32>, need: Need) -> Result<Self> {
        let (job, model_bytes) = (Job::start(), version.model.bytes());
        let _model = job.control.reserve(model_bytes)?;
        let predictor = job.run_unless(model_bytes < SMALL_BYTES, |control| {
            Predictor::new(&version.model, control)
        })?;
        Ok(Self::with(version, predictor, number, need))
    }

    fn with(mut version: Version, predictor: Predictor, number: Option<i32>, need: Need) -> Self {
        let class_names = version
            .model
            .classes
            .iter()
            .map(|class| OwnedVarlena::new(&from_utf8(&class.name)))
            .collect();
        if need == Need::Scores {
            version.model.hypotheses = Vec::new();
        }
        // The predictor repeats the header's labels, and each binding has a reader per column.
        let readers = 2048 * (1 + version.model.scale.columns().len());
        let bytes = version.model.bytes() + 2 * version.header_bytes + predictor.bytes() + readers;
        Self {
            number,
            version,
            predictor,
            class_names,
            rules: OnceCell::new(),
            parts: OnceCell::new(),
            attribution: OnceCell::new(),
            reasoner: OnceCell::new(),
            reasons: RefCell::default(),
            idle: Cell::default(),
            need,
            bytes: Cell::new(bytes),
        }
    }

    pub fn serves(&self, need: Need) -> bool {
        need <= self.need
    }

    /// Roughly the memory that the compiled model holds, with what has been worked out so far.
    pub fn bytes(&self) -> usize {
        self.bytes.get()
    }

    pub fn model(&self) -> &Model {
        &self.version.model
    }

    /// A new job, and a reservation of this model's memory in the job's budget.
    pub fn job(&self) -> Result<(Job, Reservation)> {
        let job = Job::start();
        let held = job.control.reserve(self.bytes())?;
        Ok((job, held))
    }

    pub fn rule_writer(&self) -> RuleWriter<'_> {
        crate::pg::value::rule_writer(&self.model().scale)
    }

    /// Each hypothesis's premise as SQL, as it is listed.
    pub fn rules(&self) -> Result<&[String]> {
        if self.rules.get().is_none() {
            let rules = self.write_rules(false)?;
            let rule_bytes: usize = rules.iter().map(|rule| rule.capacity() + 48).sum();
            self.bytes.update(|bytes| bytes + rule_bytes);
            self.rules.get_or_init(|| rules);
        }
        Ok(self.rules.get().map_or(&[], Vec::as_slice))
    }

    /// Each hypothesis's premise as SQL. With `is_exact`, the rules also spell out the values that
    /// training never met.
    pub fn write_rules(&self, is_exact: bool) -> Result<Vec<String>> {
        let (writer, (job, mut memory)) = (self.rule_writer(), self.job()?);
        let mut rules = Vec::new();
        for hypothesis in &self.model().hypotheses {
            job.poll();
            let rule = writer.term(self.model(), hypothesis, |_| is_exact);
            memory.push_text(&mut rules, rule)?;
        }
        Ok(rules)
    }

    /// All that `vkf_explain` can show, which `make` gives the first time.
    pub fn parts(&self, make: impl FnOnce() -> Result<Parts>) -> Result<&Parts> {
        if let Some(parts) = self.parts.get() {
            return Ok(parts);
        }
        let parts = make()?;
        self.bytes.update(|bytes| bytes + parts.rows.bytes() + 16 * parts.ranks.len());
        Ok(self.parts.get_or_init(|| parts))
    }

    pub fn attribution(&self) -> Result<&Attribution> {
        if let Some(attribution) = self.attribution.get() {
            return Ok(attribution);
        }
        let ((job, _held), census) = (self.job()?, &self.version.training.census);
        let attribution = Attribution::within(self.model(), census, &job.control)?;
        self.bytes.update(|bytes| bytes + attribution.bytes());
        Ok(self.attribution.get_or_init(|| attribution))
    }

    pub fn reasoner(&self) -> Result<&Reasoner> {
        if let Some(reasoner) = self.reasoner.get() {
            return Ok(reasoner);
        }
        let (model, attribution) = (self.model(), self.attribution()?);
        let (job, _held) = self.job()?;
        let reasoner = job.run_unless(self.bytes() < SMALL_BYTES, |control| {
            Reasoner::new(model, attribution, control)
        })?;
        self.bytes.update(|bytes| bytes + reasoner.bytes());
        Ok(self.reasoner.get_or_init(|| reasoner))
    }

    /// A listed reason as `text`, which `write` gives the first time.
    pub fn reason(&self, selection: &Selection, write: impl FnOnce() -> String) -> Value {
        if let Some(rule) = self.reasons.borrow().get(selection) {
            return rule.into_sql();
        }
        let rule = write();
        self.bytes.update(|bytes| bytes + 2 * rule.len() + 128);
        self.reasons.borrow_mut().insert(selection.clone(), rule.clone());
        rule.into_sql()
    }
}
