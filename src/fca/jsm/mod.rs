//! Tests and hypotheses: the sets of attributes that tell one class from the rest.
//!
//! The terms follow Naidenova, Buzmakov, Parkhomenko and Schukin, "Notes on Relation Between
//! Symbolic Classifiers" (2017). A *test* (their i-test) is a set of attributes that some positive
//! example has and no negative one, or at most [`Limits::max_counter_examples`].

mod closed;
mod diagnostic;
mod examples;
mod irredundant;
mod node;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use self::closed::Hypotheses;
pub use self::diagnostic::{Pair, Table, diagnostic_tests, indiscernibility};
use self::examples::Examples;
use self::irredundant::{AllTests, IrredundantTests, ProperPremises};
use super::walk::{self, Visit};
use super::{BitMatrix, BitSet, Context, Implication, bits};
use crate::runtime::batches::{self, Batches};
use crate::runtime::{Control, Result};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The fewest positive examples that a test must cover.
    pub min_support: usize,
    pub max_counter_examples: usize,
    /// The most attributes that a test may have.
    pub max_length: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { min_support: 0, max_counter_examples: 0, max_length: usize::MAX }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Test {
    pub attributes: BitSet,
    pub support: usize,
    pub counter_examples: usize,
}

/// Which of the good tests with one extent are wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GoodKind {
    Closed,
    Irredundant,
    All,
}

/// Where a conjunction lies in a version space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Boundary {
    /// The most specific conjunction.
    Max,
    Min,
    Mid,
}

impl Boundary {
    pub fn name(self) -> &'static str {
        match self {
            Self::Max => "max",
            Self::Min => "min",
            Self::Mid => "mid",
        }
    }
}

/// The properties of a set of attributes. All are false unless `is_test`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TestKind {
    pub is_test: bool,
    pub is_good: bool,
    pub is_irredundant: bool,
    pub is_closed: bool,
}

impl TestKind {
    /// The test's region in the paper's Venn diagram.
    pub fn region(self) -> Option<u8> {
        self.is_test.then_some(match (self.is_good, self.is_irredundant, self.is_closed) {
            (true, false, false) => 1,
            (false, true, false) => 2,
            (false, false, true) => 3,
            (true, false, true) => 4,
            (true, true, false) => 5,
            (false, true, true) => 6,
            (true, true, true) => 7,
            (false, false, false) => 8,
        })
    }
}

/// One class of a context, ready to be asked for its tests. Closures are taken within the class.
#[derive(Clone)]
pub struct Class {
    examples: Arc<Examples>,
    max_length: usize,
    control: Control,
}

impl Class {
    /// Objects that are neither positive nor negative are ignored.
    pub fn new(
        context: &Context,
        (positives, negatives): (&BitSet, &BitSet),
        limits: Limits,
        control: &Control,
    ) -> Result<Self> {
        // A test needs an example, whatever the limits.
        let limits = Limits { min_support: limits.min_support.max(1), ..limits };
        // Only the positives' attributes matter, and of the negatives that have none of those, only
        // enough to refute the empty set. That keeps a small class cheap in a large context.
        let used = union(context.rows(), positives, control)?;
        let related = union(context.columns(), &used, control)?;
        let too_many = limits.max_counter_examples.saturating_add(1);
        let unrelated = negatives.ones().filter(|&object| !related.has(object)).take(too_many);
        let negatives = negatives.ones().filter(|&object| related.has(object)).chain(unrelated);
        let row = |object| context.row(object);
        let examples =
            Examples::new(positives.ones().map(row), negatives.map(row), &used, limits, control)?;
        Ok(Self {
            examples: Arc::new(examples),
            max_length: limits.max_length,
            control: control.clone(),
        })
    }

    /// The closed tests: all, or those that contain no other.
    pub fn hypotheses(&self, minimal: bool) -> Batches<Test> {
        let examples = self.examples.clone();
        walk::batches(Hypotheses { examples, minimal, max_length: self.max_length }, &self.control)
    }

    /// The tests that contain no other.
    pub fn irredundant_tests(&self) -> Batches<Test> {
        self.irredundant_tests_within(BitSet::full(self.examples.attributes()))
    }

    /// The tests whose extent is maximal: no other test covers their positives and more. They are
    /// the subsets of the minimal hypotheses that are tests (Propositions 3 and 4).
    pub fn good_tests(&self, kind: GoodKind) -> Batches<Test> {
        let subsets = match kind {
            GoodKind::Closed => return self.hypotheses(true),
            GoodKind::Irredundant => Self::irredundant_tests_within,
            GoodKind::All => Self::tests_within,
        };
        let class = self.clone();
        let hypotheses = Self { max_length: usize::MAX, ..self.clone() }.hypotheses(true);
        batches::flat_map(hypotheses, move |closed| Ok(subsets(&class, closed.attributes)))
    }

    /// The tests that cover every positive. One that is on both boundaries comes once for each.
    pub fn version_space(&self, with_middle: bool) -> Result<Batches<(Boundary, Test)>> {
        let Examples { positives, limits, .. } = &*self.examples;
        let intent = positives.intent(positives.objects(), &self.control)?;
        let max = self.examples.measure(intent.clone(), &self.control)?;
        if max.support < limits.min_support || max.counter_examples > limits.max_counter_examples {
            return Ok(batches::of(Vec::new()));
        }
        let is_short = intent.count() <= self.max_length;
        let max = batches::of(Vec::from_iter(is_short.then_some((Boundary::Max, max))));
        let min = self.irredundant_tests_within(intent.clone());
        let boundaries = max.chain(batches::map(min, |test| (Boundary::Min, test)));
        if !with_middle {
            return Ok(Box::new(boundaries));
        }
        let (class, cost) = (self.clone(), self.examples.negatives.bytes());
        let middle = batches::par_flat_map(
            self.tests_within(intent.clone()),
            cost,
            &self.control,
            move |test| {
                let on_boundary = test.attributes == intent
                    || class.examples.is_irredundant(&test.attributes, &class.control)?;
                Ok(Vec::from_iter((!on_boundary).then_some((Boundary::Mid, test))))
            },
        );
        Ok(Box::new(boundaries.chain(middle)))
    }

    pub fn kind_of(&self, attributes: &BitSet) -> Result<TestKind> {
        let (examples, control) = (&*self.examples, &self.control);
        let test = examples.measure(attributes.clone(), control)?;
        if test.support == 0 || test.counter_examples > examples.limits.max_counter_examples {
            return Ok(TestKind::default());
        }
        let closure = examples.positives.closure(attributes, control)?;
        Ok(TestKind {
            is_test: true,
            is_good: !examples.can_generalise(&closure, &mut Visit::<()>::new(control))?,
            is_irredundant: examples.is_irredundant(attributes, control)?,
            is_closed: closure == *attributes,
        })
    }

    fn irredundant_tests_within(&self, within: BitSet) -> Batches<Test> {
        let (examples, max_length) = (self.examples.clone(), self.max_length);
        walk::batches(IrredundantTests { examples, within, max_length }, &self.control)
    }

    fn tests_within(&self, within: BitSet) -> Batches<Test> {
        let (examples, max_length) = (self.examples.clone(), self.max_length);
        walk::batches(AllTests { examples, within, max_length }, &self.control)
    }
}

fn union(matrix: &BitMatrix, rows: &BitSet, control: &Control) -> Result<BitSet> {
    let mut union = BitSet::empty(matrix.width());
    for row in rows.ones() {
        control.check()?;
        bits::unite(&mut union, matrix.row(row));
    }
    Ok(union)
}

/// The intents of all minimal JSM-hypotheses for the objects in `positives`.
pub fn minimal_hypotheses(
    context: &Context,
    positives: &BitSet,
    min_support: usize,
    max_counter_examples: usize,
    control: &Control,
) -> Result<Vec<BitSet>> {
    let limits = Limits { min_support, max_counter_examples, ..Limits::default() };
    let hypotheses = Class::new(context, (positives, &positives.complement()), limits, control)?
        .hypotheses(true);
    let intents = batches::map(hypotheses, |test| test.attributes);
    batches::collect(intents, 8 * bits::words_for(context.attributes()) + 16, control)
}

/// The minimal generators that are neither empty nor closed, each with its closure.
pub fn proper_premises(
    context: &Context,
    min_support: usize,
    max_length: usize,
    control: &Control,
) -> Result<Batches<Implication>> {
    let (rows, all) = (context.rows().rows(), BitSet::full(context.attributes()));
    let limits = Limits { min_support, ..Limits::default() };
    let examples = Examples::new(rows.clone(), rows, &all, limits, control)?;
    Ok(walk::batches(ProperPremises { examples, max_length }, control))
}
