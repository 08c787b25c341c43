use super::*;
use crate::fca::naive::{self, is_proper_subset, sorted};
use crate::fca::testing::{random_context, random_set};
use crate::runtime::testing::on_all_paths;
use crate::runtime::{Error, random};

/// A class of a small context, with the definitions applied to every set of attributes.
struct Case {
    context: Context,
    positives: BitSet,
    limits: Limits,
}

impl Case {
    fn random(seed: u64) -> Self {
        let rng = &mut random::generator(seed, 0);
        let context = naive::small_context(rng);
        let share = [0.0, 0.3, 0.6, 0.8, 0.95, 1.0][random::below(rng, 6)];
        let positives = random_set(rng, context.objects(), share);
        let mut pick = |values: &[usize]| values[random::below(rng, values.len())];
        let limits = Limits {
            min_support: pick(&[0, 0, 1, 2, 5]),
            max_counter_examples: pick(&[0, 0, 0, 1, 3, 70]),
            max_length: pick(&[usize::MAX, usize::MAX, usize::MAX, 0, 2, 3]),
        };
        Self { context, positives, limits }
    }

    fn class(&self) -> Class {
        let examples = (&self.positives, &self.positives.complement());
        Class::new(&self.context, examples, self.limits, &Control::unlimited()).unwrap()
    }

    fn covered(&self, set: &BitSet) -> BitSet {
        let mut extent = self.context.extent(set);
        bits::intersect(&mut extent, &self.positives);
        extent
    }

    fn measure(&self, set: &BitSet) -> Test {
        let support = self.covered(set).count();
        let counter_examples = self.context.extent(set).count() - support;
        Test { attributes: set.clone(), support, counter_examples }
    }

    fn tests(&self) -> Vec<BitSet> {
        let is_test = |set: &BitSet| {
            let test = self.measure(set);
            test.support > 0 && test.counter_examples <= self.limits.max_counter_examples
        };
        naive::subsets(self.context.attributes()).filter(is_test).collect()
    }

    fn closed(&self, sets: &[BitSet]) -> Vec<BitSet> {
        sets.iter()
            .filter(|set| self.context.intent(&self.covered(set)) == **set)
            .cloned()
            .collect()
    }

    fn good(&self) -> Vec<BitSet> {
        let mut tests = self.tests();
        let extents: Vec<BitSet> = tests.iter().map(|test| self.covered(test)).collect();
        tests.retain(|test| {
            let extent = self.covered(test);
            !extents.iter().any(|other| is_proper_subset(&extent, other))
        });
        tests
    }

    fn within_limits(&self, sets: &[BitSet]) -> Vec<Test> {
        let Limits { min_support, max_length, .. } = self.limits;
        let tests = sets.iter().map(|set| self.measure(set));
        tests
            .filter(|test| test.support >= min_support && test.attributes.count() <= max_length)
            .collect()
    }
}

fn common(a: &[BitSet], b: &[BitSet]) -> Vec<BitSet> {
    a.iter().filter(|set| b.contains(set)).cloned().collect()
}

#[test]
fn tests_of_every_kind_follow_their_definitions() {
    for seed in 0..4000 {
        let case = Case::random(seed);
        let (class, tests, good) = (case.class(), case.tests(), case.good());
        let (closed, irredundant) = (case.closed(&tests), naive::minimal(&tests));
        for (answer, expected) in [
            (class.hypotheses(false), closed.clone()),
            (class.hypotheses(true), naive::minimal(&closed)),
            (class.irredundant_tests(), irredundant.clone()),
            (class.good_tests(GoodKind::Closed), common(&good, &closed)),
            (class.good_tests(GoodKind::Irredundant), common(&good, &irredundant)),
            (class.good_tests(GoodKind::All), good.clone()),
        ] {
            assert_eq!(sorted(answer), case.within_limits(&expected), "seed {seed}");
        }
    }
}

#[test]
fn version_spaces_follow_their_definition() {
    for seed in 0..4000 {
        let case = Case::random(seed);
        let mut space = case.tests();
        space.retain(|test| case.covered(test) == case.positives);
        let min = naive::minimal(&space);
        let mut max = space.clone();
        max.retain(|test| !space.iter().any(|other| is_proper_subset(test, other)));
        space.retain(|test| !min.contains(test) && !max.contains(test));
        let mut expected = Vec::new();
        for (boundary, sets) in [(Boundary::Max, max), (Boundary::Min, min), (Boundary::Mid, space)]
        {
            expected.extend(case.within_limits(&sets).into_iter().map(|test| (boundary, test)));
        }
        assert_eq!(sorted(case.class().version_space(true).unwrap()), expected, "seed {seed}");
        expected.retain(|(boundary, _)| *boundary != Boundary::Mid);
        assert_eq!(sorted(case.class().version_space(false).unwrap()), expected, "seed {seed}");
    }
}

#[test]
fn kinds_follow_their_definitions_and_fill_every_region_but_the_sixth() {
    let mut regions = std::collections::BTreeSet::new();
    for seed in 0..2000 {
        let case = Case::random(seed);
        let (class, tests, good) = (case.class(), case.tests(), case.good());
        let (closed, irredundant) = (case.closed(&tests), naive::minimal(&tests));
        for set in naive::subsets(case.context.attributes()) {
            let expected = TestKind {
                is_test: tests.contains(&set),
                is_good: good.contains(&set),
                is_irredundant: irredundant.contains(&set),
                is_closed: closed.contains(&set),
            };
            assert_eq!(class.kind_of(&set).unwrap(), expected, "seed {seed}, {set:?}");
            regions.extend(expected.region());
        }
    }
    assert!(regions.into_iter().eq([1, 2, 3, 4, 5, 7, 8]));
}

#[test]
fn propositions_2_to_5_hold() {
    let sets =
        |answer| Vec::from_iter(sorted::<Test>(answer).into_iter().map(|test| test.attributes));
    for seed in 0..2000 {
        let case = Case { limits: Limits::default(), ..Case::random(seed) };
        let (class, tests, good) = (case.class(), case.tests(), case.good());
        let (closed, irredundant) =
            (sets(class.hypotheses(false)), sets(class.irredundant_tests()));
        // Proposition 2: an irredundant closed test is good.
        assert!(common(&closed, &irredundant).iter().all(|test| good.contains(test)));
        // Proposition 3: the minimal hypotheses are the closed good tests.
        assert_eq!(sets(class.hypotheses(true)), common(&good, &closed));
        // Proposition 4: a test inside a good test is good.
        let inside_good = |test: &&BitSet| good.iter().any(|other| is_proper_subset(test, other));
        assert!(tests.iter().filter(inside_good).all(|test| good.contains(test)));
        // Proposition 5: the general boundary of a version space is the irredundant good tests.
        let space = sorted(class.version_space(false).unwrap());
        if let [(Boundary::Max, _), min @ ..] = &space[..] {
            let min = Vec::from_iter(min.iter().map(|(_, test)| test.attributes.clone()));
            assert_eq!(min, common(&good, &irredundant));
        }
    }
}

#[test]
fn proper_premises_follow_their_definition() {
    for seed in 0..3000 {
        let Case { context, limits: Limits { min_support, max_length, .. }, .. } =
            Case::random(seed);
        let mut all = Vec::new();
        for premise in naive::subsets(context.attributes()) {
            let (closure, support) = (context.closure(&premise), context.extent(&premise).count());
            all.push(Implication { premise, closure, support });
        }
        let is_proper = |it: &&Implication| {
            let is_shorter = |other: &Implication| {
                other.closure == it.closure && is_proper_subset(&other.premise, &it.premise)
            };
            (1..=max_length).contains(&it.premise.count())
                && it.support >= min_support
                && it.premise != it.closure
                && !all.iter().any(is_shorter)
        };
        let expected: Vec<_> = all.iter().filter(is_proper).cloned().collect();
        let answer = proper_premises(&context, min_support, max_length, &Control::unlimited());
        assert_eq!(sorted(answer.unwrap()), expected, "seed {seed}");
    }
}

#[test]
fn wide_contexts_give_the_tests_that_their_intents_imply() {
    for seed in 0..20 {
        let rng = &mut random::generator(seed, 1);
        let context = naive::repetitive_context(rng, 90, 70 + 4 * seed as usize, 0.08);
        let case = Case { positives: random_set(rng, 90, 0.5), context, limits: Limits::default() };
        let mut closed = Vec::from_iter(naive::intents(&case.context));
        closed.retain(|intent| {
            matches!(case.measure(intent), Test { support: 1.., counter_examples: 0, .. })
        });
        let class = case.class();
        assert_eq!(sorted(class.hypotheses(false)), case.within_limits(&closed));
        assert_eq!(sorted(class.hypotheses(true)), case.within_limits(&naive::minimal(&closed)));
        let mut closures = Vec::new();
        for test in sorted(class.irredundant_tests()) {
            assert!(class.kind_of(&test.attributes).unwrap().is_irredundant);
            closures.push(case.context.closure(&test.attributes));
        }
        assert!(naive::minimal(&closed).iter().all(|intent| closures.contains(intent)));
    }
}

#[test]
fn the_order_depends_on_neither_threads_nor_instructions() {
    let rng = &mut random::generator(7, 2);
    let (context, positives) = (random_context(rng, 300, 24, 0.5), random_set(rng, 300, 0.5));
    let class = Case { context, positives, limits: Limits::default() }.class();
    let answers = || [class.hypotheses(true), class.irredundant_tests()].map(naive::in_order);
    let expected = answers();
    assert!(expected.iter().all(|answer| answer.len() > 1000));
    assert!(naive::on_thread_counts(answers).iter().all(|answer| *answer == expected));
    assert!(on_all_paths(answers).iter().all(|answer| *answer == expected));
}

#[test]
fn an_exponential_answer_is_lazy_cancellable_and_within_the_budget() {
    // One positive has everything and negative i lacks attributes 2i and 2i + 1: 2⁵⁰ tests.
    let mut rows = BitMatrix::new(0, 100);
    rows.push(&BitSet::full(100));
    (0..50).for_each(|i| rows.push(&BitSet::from_members(100, [2 * i, 2 * i + 1]).complement()));
    let control = Control::new(4 << 20);
    let context = Context::from_rows(rows, &control).unwrap();
    let positives = BitSet::from_members(51, [0]);
    let class =
        Class::new(&context, (&positives, &positives.complement()), Limits::default(), &control)
            .unwrap();
    let everything = batches::collect(class.irredundant_tests(), 16, &control);
    assert!(matches!(everything, Err(Error::OverBudget { .. })));
    let mut tests = class.irredundant_tests();
    assert_eq!(tests.by_ref().flat_map(Result::unwrap).next().unwrap().attributes.count(), 50);
    control.cancel();
    assert_eq!(tests.next(), Some(Err(Error::Cancelled)));
    drop((tests, class));
    assert_eq!(control.available(), 4 << 20);
}
