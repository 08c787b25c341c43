use std::collections::BTreeMap;

use super::*;
use crate::fca::naive::{self, sorted};
use crate::fca::testing::{in_both_layouts, random_context};
use crate::fca::{Context, Incidence, bits};
use crate::runtime::batches::Batches;
use crate::runtime::random::{self, Generator};
use crate::runtime::{Control, Error, Result};

fn random_limits(rng: &mut Generator) -> RuleLimits {
    RuleLimits {
        min_support: [0, 1, 2, 3, 9][random::below(rng, 5)],
        min_confidence: [0.0, 0.25, 0.6, 0.8, 1.0][random::below(rng, 5)],
        max_length: [0, 1, 2, 3, usize::MAX, usize::MAX][random::below(rng, 6)],
    }
}

/// Counts every subset of every row.
fn naive_rules(context: &Context, limits: RuleLimits) -> Vec<Rule> {
    let mut supports = BTreeMap::<Members, u64>::new();
    for row in context.rows().rows().map(|row| Vec::from_iter(bits::ones(row))) {
        for subset in naive::subsets(row.len()) {
            *supports.entry(subset.ones().map(|it| row[it] as u32).collect()).or_default() += 1;
        }
    }
    let mut rules = Vec::new();
    for (set, &support) in
        supports.iter().filter(|it| (2..=limits.max_length).contains(&it.0.len()))
    {
        for place in 0..set.len() {
            let mut premise = set.clone();
            let conclusion = Members::from_slice(&[premise.remove(place)]);
            let (premise_support, conclusion_support) = (supports[&premise], supports[&conclusion]);
            rules.push(Rule { premise, conclusion, support, premise_support, conclusion_support });
        }
    }
    rules.retain(|it| {
        it.support >= limits.min_support as u64 && it.confidence() >= limits.min_confidence
    });
    rules.sort();
    rules
}

type Find = fn(&Incidence, RuleLimits, &Control) -> Result<Batches<Rule>>;

fn in_either_layout(find: Find, context: &Context, limits: RuleLimits) -> Vec<Rule> {
    let answer = |context| sorted(find(&context, limits, &Control::unlimited()).unwrap());
    let [of_bits, of_lists] = in_both_layouts(context).map(answer);
    assert_eq!(of_bits, of_lists);
    of_bits
}

#[test]
fn rules_follow_their_definition() {
    for seed in 0..1500 {
        let rng = &mut random::generator(seed, 7);
        let (context, limits) = (naive::small_context(rng), random_limits(rng));
        let found = in_either_layout(association_rules, &context, limits);
        assert_eq!(found, naive_rules(&context, limits), "seed {seed}");
    }
}

#[test]
fn every_layout_finds_the_same_rules() {
    let rng = &mut random::generator(0, 7);
    for (objects, attributes, density) in [(1500, 9, 0.5), (300, 130, 0.03), (9000, 150, 0.015)] {
        let context = naive::repetitive_context(rng, objects, attributes, density);
        for min_support in [1, 2, 6] {
            let limits = RuleLimits { min_support, min_confidence: 0.05, max_length: 5 };
            let expected = naive_rules(&context, limits);
            assert!(in_either_layout(association_rules, &context, limits) == expected);
        }
    }
}

/// The product of the confidences on a way down the basis from one intent to another, and the
/// support at its end.
fn descend(basis: &[Rule], from: &BitSet, to: &BitSet) -> Option<(f64, u64)> {
    basis.iter().filter(|rule| rule.premise == from.members()).find_map(|rule| {
        let mut next = from.clone();
        rule.conclusion.iter().for_each(|&attribute| next.insert(attribute as usize));
        let (confidence, support) = match next == *to {
            true => (1.0, rule.support),
            false => descend(basis, Some(&next).filter(|it| bits::is_subset(it, to))?, to)?,
        };
        Some((rule.confidence() * confidence, support))
    })
}

#[test]
fn every_rule_follows_from_the_basis_and_none_of_the_basis_from_the_rest() {
    for seed in 0..1000 {
        let rng = &mut random::generator(seed, 8);
        let context = naive::small_context(rng);
        let limits = RuleLimits { max_length: usize::MAX, ..random_limits(rng) };
        let basis = in_either_layout(rule_basis, &context, limits);
        let implications = canonical_basis(&context, limits.min_support, &Control::unlimited());
        let implications = naive::in_order(implications.unwrap());
        let set = |parts: &[&[u32]]| BitSet::of_members(context.attributes(), &parts.concat());
        let close = |mut set: BitSet| {
            for it in implications.iter().cycle().take(implications.len().pow(2)) {
                if bits::is_subset(&it.premise, &set) {
                    bits::unite(&mut set, &it.closure);
                }
            }
            set
        };
        for rule in naive_rules(&context, limits) {
            let (from, to) =
                (close(set(&[&rule.premise])), close(set(&[&rule.premise, &rule.conclusion])));
            let derived =
                if from == to { Some((1.0, rule.support)) } else { descend(&basis, &from, &to) };
            let (confidence, support) = derived.unwrap_or_else(|| panic!("seed {seed}: {rule:?}"));
            assert!((confidence - rule.confidence()).abs() < 1e-12 && support == rule.support);
        }
        for (index, rule) in basis.iter().enumerate() {
            let sets = [
                set(&[&rule.premise]),
                set(&[&rule.premise, &rule.conclusion]),
                set(&[&rule.conclusion]),
            ];
            let supports = sets.each_ref().map(|set| context.extent(set).count() as u64);
            assert_eq!(supports, [rule.premise_support, rule.support, rule.conclusion_support]);
            assert!(rule.support >= limits.min_support.max(1) as u64);
            assert!((limits.min_confidence..1.0).contains(&rule.confidence()));
            let others = [&basis[..index], &basis[index + 1..]].concat();
            assert_eq!(descend(&others, &sets[0], &sets[1]), None, "seed {seed}");
        }
    }
}

#[test]
fn rules_without_end_come_lazily_in_one_order_and_can_be_cancelled() {
    let [context, _] =
        in_both_layouts(&random_context(&mut random::generator(9, 7), 200, 100, 0.9));
    let limits = RuleLimits { min_support: 1, min_confidence: 0.9, max_length: usize::MAX };
    let [first, rest @ ..] = naive::on_thread_counts(|| {
        let control = Control::new(16 << 20);
        let mut answer = association_rules(&context, limits, &control).unwrap();
        let rules = Vec::from_iter(answer.by_ref().flat_map(Result::unwrap).take(50_000));
        control.cancel();
        assert_eq!(answer.next(), Some(Err(Error::Cancelled)));
        rules
    });
    assert!(first.len() == 50_000 && rest.iter().all(|rules| *rules == first));
}
