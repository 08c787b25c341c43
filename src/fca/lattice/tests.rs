use std::collections::BTreeSet;

use super::*;
use crate::fca::naive::{self, sorted};
use crate::fca::testing::{in_both_layouts, random_context, random_set};
use crate::fca::{BitMatrix, Context, Incidence, bits};
use crate::runtime::testing::on_all_paths;
use crate::runtime::{Control, Error, batches, random};

fn case(seed: u64) -> (Context, usize) {
    let rng = &mut random::generator(seed, 3);
    (naive::small_context(rng), [0, 0, 0, 1, 2, 3, 9][random::below(rng, 7)])
}

fn naive_concepts(context: &Context, min_support: usize) -> Vec<Concept> {
    let concept =
        |it: BitSet| Concept { support: context.extent(&it).count(), intent: it.members() };
    let all = naive::intents(context).into_iter().map(concept);
    let mut frequent = Vec::from_iter(all.filter(|it| it.support >= min_support));
    frequent.sort();
    frequent
}

fn as_bits(context: &Context) -> Incidence {
    let [bits, _] = in_both_layouts(context);
    bits
}

fn is_proper_subset(a: &Members, b: &Members) -> bool {
    a.len() < b.len() && a.iter().all(|member| b.contains(member))
}

fn check_concepts(context: &Context, min_support: usize, expected: &[Concept]) {
    let control = Control::unlimited();
    for context in &in_both_layouts(context) {
        assert_eq!(sorted(concepts(context, min_support, &control).unwrap()), expected);
        assert_eq!(concept_count(context, min_support, &control), Ok(expected.len() as u64));
    }
}

#[test]
fn concepts_follow_their_definition() {
    for seed in 0..4000 {
        let (context, min_support) = case(seed);
        let expected = naive_concepts(&context, min_support);
        let is_intent = |set: &BitSet| {
            context.closure(set) == *set && context.extent(set).count() >= min_support
        };
        let intents = naive::subsets(context.attributes()).filter(is_intent).map(|it| it.members());
        assert!(BTreeSet::from_iter(intents).iter().eq(expected.iter().map(|it| &it.intent)));
        check_concepts(&context, min_support, &expected);
    }
}

#[test]
fn every_layout_finds_the_same_concepts() {
    let shapes = [
        (63, 65, 0.2),
        (65, 64, 0.2),
        (400, 11, 0.6),
        (3000, 8, 0.5),
        (300, 130, 0.03),
        (700, 14, 0.35),
        (20, 300, 0.3),
        (90, 1200, 0.03),
    ];
    for (seed, (objects, attributes, density)) in (0..).zip(shapes) {
        let context = naive::repetitive_context(
            &mut random::generator(seed, 4),
            objects,
            attributes,
            density,
        );
        let mut expected = naive_concepts(&context, 0);
        for min_support in [0, 1, 2, 3, 7, 40] {
            expected.retain(|concept| concept.support >= min_support);
            check_concepts(&context, min_support, &expected);
        }
    }
}

#[test]
fn lists_nested_in_lists_find_the_concepts_of_the_transpose() {
    let context = naive::repetitive_context(&mut random::generator(5, 4), 6000, 200, 0.02);
    let control = Control::unlimited();
    let [_, lists] = in_both_layouts(&context);
    let found = sorted(concepts(&lists, 0, &control).unwrap());
    assert!(found.is_sorted_by(|a, b| a.intent < b.intent));
    for Concept { intent, support } in &found {
        let extent = context.extent(&BitSet::of_members(200, intent));
        assert_eq!((&context.intent(&extent).members(), extent.count()), (intent, *support));
    }
    let transpose = Context::from_rows(context.columns().clone(), &control).unwrap();
    assert_eq!(concept_count(&as_bits(&transpose), 0, &control), Ok(found.len() as u64));
}

#[test]
fn edges_are_the_covering_pairs() {
    for seed in 0..2000 {
        let (context, min_support) = case(seed);
        let all = naive_concepts(&context, min_support);
        let mut expected = Vec::new();
        for upper in &all {
            let below =
                Vec::from_iter(all.iter().filter(|it| is_proper_subset(&upper.intent, &it.intent)));
            for &lower in &below {
                if !below.iter().any(|between| is_proper_subset(&between.intent, &lower.intent)) {
                    expected.push((upper.clone(), lower.clone()));
                }
            }
        }
        for context in &in_both_layouts(&context) {
            let pair = |it: Edge| {
                ((*it.upper).clone(), Concept { intent: it.lower_intent(), support: it.support })
            };
            let found =
                batches::map(edges(context, min_support, &Control::unlimited()).unwrap(), pair);
            assert_eq!(sorted(found), expected, "seed {seed}");
        }
    }
}

#[test]
fn lists_have_the_neighbours_that_bits_have() {
    let (rng, control) = (&mut random::generator(7, 4), &Control::unlimited());
    // A few common attributes and a copy of each, among so many rare ones that lists are used.
    let mut rows = BitMatrix::new(0, 808);
    for _ in 0..1500 {
        let common = Vec::from_iter(random_set(rng, 4, 0.3).ones().flat_map(|it| [it, 807 - it]));
        let rare = (0..random::below(rng, 5)).map(|_| 4 + random::below(rng, 800));
        rows.push(&BitSet::from_members(808, rare.chain(common)));
    }
    let layouts = in_both_layouts(&Context::from_rows(rows, control).unwrap());
    for min_support in [0, 2, 3] {
        let [bits, lists] =
            layouts.each_ref().map(|it| sorted(edges(it, min_support, control).unwrap()));
        assert!(bits.len() > 500 && bits == lists);
        let [bits, lists] = layouts.each_ref().map(|it| {
            let mut found = naive::in_order(stable_concepts(it, min_support, control).unwrap());
            found.sort_by(|a, b| a.0.cmp(&b.0));
            found
        });
        assert!(bits == lists);
    }
}

#[test]
fn stability_lies_between_bounds_that_the_neighbours_give() {
    for (context, min_support) in (0..3000).map(case).filter(|(context, _)| context.objects() <= 9)
    {
        let all = naive_concepts(&context, 0);
        let answer =
            |it| naive::in_order(stable_concepts(&it, min_support, &Control::unlimited()).unwrap());
        for (Concept { intent, support }, bounds) in in_both_layouts(&context).map(answer).concat()
        {
            let same = naive::subsets(context.objects())
                .filter(|objects| context.intent(objects).members() == intent);
            let stability = same.count() as f64 / f64::from(1 << support);
            assert!((bounds.lower..=bounds.upper).contains(&stability));
            let below = all.iter().filter(|it| is_proper_subset(&intent, &it.intent));
            let largest = below
                .map(|it| f64::from(1 << it.support) / f64::from(1 << support))
                .fold(0.0, f64::max);
            assert_eq!(bounds.upper, 1.0 - largest);
            assert!(bounds.lower >= 1.0 - largest * context.attributes() as f64);
        }
    }
}

#[test]
fn the_basis_has_the_pseudo_intents_as_premises() {
    for seed in 0..4000 {
        let (context, min_support) = case(seed);
        let mut expected: Vec<Implication> = Vec::new();
        // Subsets come before their supersets.
        for premise in naive::subsets(context.attributes()) {
            let closure = context.closure(&premise);
            let mut inside = expected.iter().filter(|it| bits::is_subset(&it.premise, &premise));
            if closure != premise && inside.all(|it| bits::is_subset(&it.closure, &premise)) {
                expected.push(Implication {
                    support: context.extent(&premise).count(),
                    premise,
                    closure,
                });
            }
        }
        expected.retain(|implication| implication.support >= min_support);
        assert_eq!(
            sorted(canonical_basis(&context, min_support, &Control::unlimited()).unwrap()),
            expected,
            "seed {seed}"
        );
    }
}

#[test]
fn the_basis_of_a_wide_context_gives_every_closure() {
    let rng = &mut random::generator(8, 4);
    let context = random_context(rng, 30, 70, 0.1);
    let basis = naive::in_order(canonical_basis(&context, 0, &Control::unlimited()).unwrap());
    for _ in 0..300 {
        let mut set =
            BitSet::from_members(70, (0..random::below(rng, 4)).map(|_| random::below(rng, 70)));
        let closure = context.closure(&set);
        while let Some(it) = basis
            .iter()
            .find(|it| bits::is_subset(&it.premise, &set) && !bits::is_subset(&it.closure, &set))
        {
            bits::unite(&mut set, &it.closure);
        }
        assert_eq!(set, closure);
    }
}

#[test]
fn the_order_depends_on_neither_threads_nor_instructions() {
    let rng = &mut random::generator(6, 4);
    let [_, lists] = in_both_layouts(&random_context(rng, 5000, 300, 0.03));
    for context in [as_bits(&random_context(rng, 300, 25, 0.45)), lists] {
        let answer = || naive::in_order(concepts(&context, 0, &Control::unlimited()).unwrap());
        let expected = answer();
        assert!(expected.len() > 20_000);
        assert!(naive::on_thread_counts(answer).iter().all(|answer| *answer == expected));
        assert!(on_all_paths(answer).iter().all(|answer| *answer == expected));
    }
}

#[test]
fn an_exponential_lattice_is_lazy_cancellable_and_within_the_budget() {
    assert_eq!(
        concept_count(&as_bits(&naive::contranominal(18)), 0, &Control::unlimited()),
        Ok(1 << 18)
    );
    let (context, control) = (as_bits(&naive::contranominal(500)), Control::new(64 << 20));
    let mut answer = concepts(&context, 0, &control).unwrap();
    assert_eq!(answer.by_ref().flat_map(Result::unwrap).take(50_000).count(), 50_000);
    control.cancel();
    assert_eq!(answer.next(), Some(Err(Error::Cancelled)));
    drop(answer);
    assert_eq!(control.available(), 64 << 20);
    assert!(matches!(
        concept_count(&context, 0, &Control::new(150_000)),
        Err(Error::OverBudget { .. })
    ));
}
