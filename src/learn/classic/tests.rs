use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use super::shortcut::{Shortcut, fewest_attribute_steps};
use super::*;
use crate::fca::chain::Chain;
use crate::fca::testing::{random_context, random_set, scaled_context};
use crate::fca::{BitMatrix, BitSet, Context, bits};
use crate::runtime::testing::{on_all_paths, on_threads};
use crate::runtime::{Control, random};
use crate::task::{Error, Limits, Result};

const STRICT: Limits = Limits { min_support: 1, max_counter_examples: 0 };

fn drawing(hypotheses: u64, seed: u64) -> Induction {
    Induction { hypotheses, most_steps: None, abduction: false, seed, deadline: None }
}

fn induce(data: &(Context, BitSet), limits: Limits, induction: Induction) -> Result<Induced> {
    let control = Control::unlimited();
    induction.run(&Examples::new(&data.0, "yes", &data.1, limits, &control)?, &control)
}

fn random_classes(seed: u64, objects: usize, attributes: usize) -> (Context, BitSet) {
    let mut rng = random::generator(seed, 0);
    (random_context(&mut rng, objects, attributes, 0.5), random_set(&mut rng, objects, 0.5))
}

/// Positives first; an object is the bits of a number.
fn listed(attributes: usize, positives: &[u64], negatives: &[u64]) -> (Context, BitSet) {
    let mut rows = BitMatrix::new(0, attributes);
    positives.iter().chain(negatives).for_each(|&row| rows.push(&[row]));
    let members = BitSet::from_members(rows.height(), 0..positives.len());
    (Context::from_rows(rows, &Control::unlimited()).unwrap(), members)
}

#[test]
fn hypotheses_are_closed_and_within_the_limits() {
    for (seed, min_support, max_counter_examples) in [(1, 1, 0), (2, 2, 0), (3, 3, 2)] {
        let data = random_classes(seed, 70, 20);
        let limits = Limits { min_support, max_counter_examples };
        let induced = induce(&data, limits, drawing(300, seed)).unwrap();
        assert_eq!(induced.intents.values().sum::<u64>(), 300);
        for intent in induced.intents.keys() {
            let mut extent = data.0.extent(intent);
            assert!(bits::count_common(&extent, &data.1.complement()) <= max_counter_examples);
            bits::intersect(&mut extent, &data.1);
            assert!(extent.count() >= min_support);
            assert_eq!(&data.0.intent(&extent), intent);
        }
    }
}

#[test]
fn the_result_depends_on_the_seed_alone() {
    let tables = [random_classes(4, 150, 30), parity(1, 200, &[(2, false); 4], 3)];
    let result = |seed| {
        tables.each_ref().map(|data| {
            let induction = Induction { abduction: true, ..drawing(500, seed) };
            let induced = induce(data, STRICT, induction).unwrap();
            (induced.intents, induced.counts.draws, induced.counts.steps)
        })
    };
    let expected = result(1);
    assert_ne!(result(2), expected);
    on_all_paths(|| {
        for threads in [1, 2, 8] {
            assert_eq!(on_threads(threads, || result(1)), expected);
        }
    });
}

/// Nominal columns, and the class of the objects whose first `depth` levels have an even sum.
fn parity(seed: u64, objects: usize, columns: &[(usize, bool)], depth: usize) -> (Context, BitSet) {
    let context = scaled_context(&mut random::generator(seed, 0), objects, columns);
    let level_sum = |object| bits::ones(context.row(object)).take(depth).sum::<usize>();
    let members = BitSet::from_members(objects, (0..objects).filter(|&it| level_sum(it) % 2 == 0));
    (context, members)
}

#[test]
fn passing_over_draws_changes_neither_the_distribution_nor_the_counts() {
    const ACCEPTED: u64 = 4000;
    let control = Control::unlimited();
    let cases = [
        (parity(1, 200, &[(2, false); 4], 3), 2),
        (parity(2, 200, &[(2, false); 5], 4), 3),
        (parity(3, 200, &[(90, false); 4], 2), 1),
        (parity(4, 300, &[(150, false); 4], 2), 1),
        (parity(5, 16, &[(9, false); 5], 2), 1),
    ];
    for (data, runs) in cases {
        let examples = Examples::new(&data.0, "yes", &data.1, STRICT, &control).unwrap();
        assert_eq!(Shortcut::find(&examples, &control).unwrap().runs, runs);
        let (mut chain, mut rng) = (Chain::new(&examples.positives), random::generator(0, 0));
        let (mut plain, mut accepted, mut draws, mut steps) = (BTreeMap::new(), 0, 0_u64, 0);
        while accepted < ACCEPTED {
            steps += chain.draw(&mut rng, &control).unwrap();
            draws += 1;
            if examples.has_support(chain.intent()) && examples.is_consistent(chain.intent()) {
                *plain.entry(chain.intent().clone()).or_insert(0_u64) += 1;
                accepted += 1;
            }
        }
        let fast = induce(&data, STRICT, drawing(ACCEPTED, 7)).unwrap();
        assert!(fast.counts.draws > 30_000, "most draws must come after the plain ones");
        // Each count has a relative standard error of 1 / √4000.
        for (ours, theirs) in [(fast.counts.draws, draws), (fast.counts.steps, steps)] {
            assert!((ours as f64 / theirs as f64 - 1.0).abs() < 0.08, "{ours} against {theirs}");
        }
        let intents = BTreeSet::from_iter(plain.keys().chain(fast.intents.keys()));
        let term = |intent: &&BitSet| {
            let [a, b] = [&plain, &fast.intents].map(|it| *it.get(*intent).unwrap_or(&0) as f64);
            (a - b).powi(2) / (a + b)
        };
        let (chi_square, freedom) = (intents.iter().map(term).sum::<f64>(), intents.len() as f64);
        assert!(chi_square < freedom + 4.0 * (2.0 * freedom).sqrt(), "{chi_square} of {freedom}");
    }
}

#[test]
fn no_consistent_concept_is_nearer_than_the_fewest_attribute_steps() {
    let (control, mut bounds) = (Control::unlimited(), BTreeSet::new());
    for seed in 0..150 {
        let columns = [(2, false), (3, false), (2, false), (3, seed % 2 == 0), (2, false)];
        let data = parity(seed, 10 + 3 * seed as usize, &columns, 1 + seed as usize % 4);
        let examples = Examples::new(&data.0, "yes", &data.1, STRICT, &control).unwrap();
        let (context, bound) =
            (&examples.positives, fewest_attribute_steps(&examples, &control).unwrap());
        let mut reached = BTreeSet::from([examples.top()]);
        for _ in 0..bound {
            for row in context.rows().rows() {
                for mut intent in reached.clone() {
                    bits::intersect(&mut intent, row);
                    reached.insert(intent);
                }
            }
            assert!(!reached.iter().any(|intent| examples.is_consistent(intent)));
            for intent in reached.clone() {
                let with =
                    |it| BitSet::from_members(context.attributes(), intent.ones().chain([it]));
                let lower = (0..context.attributes()).map(|it| context.closure(&with(it)));
                reached.extend(lower.filter(|it| examples.has_support(it)));
            }
        }
        bounds.insert(bound);
    }
    assert!(bounds.is_superset(&[1, 2, 3].into()));
}

#[test]
fn abduction_explains_exactly_the_examples_that_can_be_explained() {
    let data = random_classes(5, 120, 10);
    let (context, members) = &data;
    let induced = induce(&data, STRICT, Induction { abduction: true, ..drawing(1, 0) }).unwrap();
    let mut unexplained = 0;
    for row in members.ones().map(|object| context.row(object)) {
        let explained = induced.intents.keys().any(|intent| bits::is_subset(intent, row));
        assert_eq!(explained, bits::is_subset(&context.extent(row), members));
        unexplained += usize::from(!explained);
    }
    assert!(0 < unexplained && unexplained < members.count() - 1);
}

#[test]
fn a_class_inside_its_counter_examples_is_refused_at_once() {
    let data = listed(3, &[0b001, 0b010], &[0b011, 0b100]);
    let error = induce(&data, STRICT, drawing(1, 0)).err();
    assert_eq!(error, Some(Error::NoHypothesis { class: "yes".into() }));
}

#[test]
fn a_search_without_prospects_ends() {
    let data = listed(2, &[0b01, 0b10], &[0b00]);
    let limits = Limits { min_support: 2, ..STRICT };
    let error = induce(&data, limits, drawing(1000, 0)).err();
    assert!(matches!(error, Some(Error::RarelyAccepted { accepted: 0, wanted: 1000, .. })));
    let late = Induction { deadline: Some(Instant::now()), ..drawing(1000, 0) };
    assert!(induce(&data, limits, late).unwrap().out_of_time);
}

#[test]
fn the_sample_size_follows_the_formula() {
    assert_eq!(sample_size(9, 0.5, 0.25), Some(48));
    assert_eq!(sample_size(117, 0.01, 0.05), Some(24_465));
    for (epsilon, delta) in [(0.0, 0.5), (1.0, 0.5), (0.5, 1.0), (f64::NAN, 0.5), (1e-300, 0.5)] {
        assert_eq!(sample_size(9, epsilon, delta), None);
    }
}

/// A long run tells which of all the possible objects are ε-important.
#[test]
fn the_theorems_sample_predicts_every_important_object() {
    const ATTRIBUTES: usize = 9;
    const RUNS: u64 = 40;
    let (epsilon, delta) = (0.05, 0.1);
    let data = random_classes(6, 24, ATTRIBUTES);
    let share = |induced: &Induced, object: u64| {
        let firing =
            induced.intents.iter().filter(|(intent, _)| bits::is_subset(intent, &[object]));
        firing.map(|(_, draws)| draws).sum::<u64>() as f64 / induced.counts.accepted as f64
    };
    let long_run = induce(&data, STRICT, drawing(20_000, RUNS)).unwrap();
    let important: Vec<u64> =
        (0..1 << ATTRIBUTES).filter(|&object| share(&long_run, object) > epsilon).collect();
    assert!(important.len() > 50);
    let failures = |hypotheses| {
        let runs = (0..RUNS).map(|seed| induce(&data, STRICT, drawing(hypotheses, seed)).unwrap());
        runs.filter(|run| important.iter().any(|&object| share(run, object) == 0.0)).count() as f64
    };
    let size = sample_size(ATTRIBUTES, epsilon, delta).unwrap();
    assert!(failures(size) < delta * RUNS as f64);
    assert!(failures(size / 50) > delta * RUNS as f64);
}
