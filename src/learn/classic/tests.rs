use std::time::Instant;

use super::*;
use crate::fca::testing::{random_context, random_set};
use crate::fca::{BitMatrix, BitSet, Context, bits};
use crate::learn::{Error, Limits, Result};
use crate::runtime::testing::{on_all_paths, on_threads};
use crate::runtime::{Control, random};

const STRICT: Limits = Limits { min_support: 1, max_counter_examples: 0 };

fn drawing(hypotheses: u64, seed: u64) -> Induction {
    Induction { hypotheses, abduction: false, seed, deadline: None }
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
    let data = random_classes(4, 150, 30);
    let result = |seed| {
        let induction = Induction { abduction: true, ..drawing(500, seed) };
        let induced = induce(&data, STRICT, induction).unwrap();
        (induced.intents, induced.counts.draws, induced.counts.steps)
    };
    let expected = result(1);
    assert_ne!(result(2), expected);
    on_all_paths(|| {
        for threads in [1, 2, 8] {
            assert_eq!(on_threads(threads, || result(1)), expected);
        }
    });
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
