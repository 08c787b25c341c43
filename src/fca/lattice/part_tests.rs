//! Factors, introducers and reduction, beside their definitions.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::*;
use crate::fca::testing::{in_both_layouts, random_context};
use crate::fca::{BitMatrix, Context, naive};
use crate::runtime::{Control, random};

fn contexts() -> impl Iterator<Item = Context> {
    let larger = (0..12).map(|seed| {
        random_context(
            &mut random::generator(seed, 1),
            150,
            70,
            [0.03, 0.1, 0.9][seed as usize % 3],
        )
    });
    (0..400).map(|seed| naive::small_context(&mut random::generator(seed, 5))).chain(larger)
}

fn plain_factors(context: &Context) -> Vec<Members> {
    let crosses = |intent: &BitSet| {
        let extent = context.extent(intent);
        Vec::from_iter(extent.ones().flat_map(|g| intent.ones().map(move |m| (g, m))))
    };
    let one = |attribute| BitSet::from_members(context.attributes(), [attribute]);
    let mut open = BTreeSet::from_iter((0..context.attributes()).flat_map(|it| crosses(&one(it))));
    let mut found = Vec::new();
    while !open.is_empty() {
        let (mut intent, mut most, mut last) = (BitSet::empty(context.attributes()), 0, None);
        while last.as_ref() != Some(&intent) {
            let from = last.insert(intent.clone());
            for attribute in from.complement().ones() {
                let mut larger = from.clone();
                larger.insert(attribute);
                let larger = context.closure(&larger);
                let count = crosses(&larger).iter().filter(|it| open.contains(it)).count();
                if count > most {
                    (intent, most) = (larger, count);
                }
            }
        }
        crosses(&intent).iter().for_each(|it| _ = open.remove(it));
        found.push(intent.members());
    }
    found
}

#[test]
fn factors_are_those_of_the_published_algorithm() {
    for context in
        contexts().filter(|it| it.rows().rows().map(crate::fca::bits::count).sum::<usize>() < 2000)
    {
        let expected = plain_factors(&context);
        for context in &in_both_layouts(&context) {
            let found = |coverage| {
                naive::in_order(factors(context, coverage, &Control::unlimited()).unwrap())
            };
            let (all, most) = (found(1.0), found(0.7));
            assert_eq!(Vec::from_iter(all.iter().map(|it| it.concept.intent.clone())), expected);
            assert!(all.last().is_none_or(|it| it.covered == 1.0));
            assert_eq!(
                most,
                all[..all.iter().position(|it| it.covered >= 0.7).map_or(0, |it| it + 1)]
            );
        }
    }
}

#[test]
fn introducers_and_their_edges_follow_the_definition() {
    for (context, min_support) in contexts().zip([0, 0, 2].into_iter().cycle()) {
        let of_attribute = |m| context.intent(context.column(m)).members();
        let of_object = |g| BitSet::from_words(context.attributes(), context.row(g)).members();
        let support =
            |it: &Members| context.extent(&BitSet::of_members(context.attributes(), it)).count();
        let all = (0..context.attributes())
            .map(of_attribute)
            .chain((0..context.objects()).map(of_object));
        let intents = BTreeSet::from_iter(all.filter(|it| support(it) >= min_support));
        let is_above = |a: &Members, b: &Members| a != b && a.iter().all(|it| b.contains(it));
        for layout in &in_both_layouts(&context) {
            let control = Control::unlimited();
            let poset = Arc::new(Introducers::new(layout, min_support, &control).unwrap());
            assert_eq!(poset.list.len(), intents.len());
            for (place, covers) in naive::in_order(poset.clone().covers(&control)) {
                let Introducer { concept: Concept { intent, support: count }, attributes, objects } =
                    &poset.list[place];
                assert!(intents.contains(intent) && *count == support(intent));
                assert!(
                    (0..context.attributes())
                        .filter(|&m| of_attribute(m) == *intent)
                        .eq(attributes.iter().map(|&it| it as usize))
                );
                assert!(
                    (0..context.objects())
                        .filter(|&g| of_object(g) == *intent)
                        .eq(objects.iter().map(|&it| it as usize))
                );
                let above = Vec::from_iter(intents.iter().filter(|it| is_above(it, intent)));
                let direct = above.iter().filter(|a| !above.iter().any(|b| is_above(a, b)));
                let found = BTreeSet::from_iter(
                    covers.iter().map(|&it| &poset.list[it as usize].concept.intent),
                );
                assert!(found.iter().eq(direct) && covers.iter().all(|&it| (it as usize) < place));
            }
        }
    }
}

#[test]
fn a_reduced_context_has_the_same_lattice_and_needs_all_that_it_has() {
    let control = Control::unlimited();
    for context in contexts().take(400) {
        let concepts = |objects: &[u32], attributes: &[u32]| {
            let mut rows = BitMatrix::new(0, attributes.len());
            for &object in objects {
                let has = |&it: &usize| {
                    crate::fca::bits::contains(
                        context.row(object as usize),
                        attributes[it] as usize,
                    )
                };
                rows.push(&BitSet::from_members(
                    attributes.len(),
                    (0..attributes.len()).filter(has),
                ));
            }
            naive::intents(&Context::from_rows(rows, &control).unwrap()).len()
        };
        let [in_bits, in_lists] =
            in_both_layouts(&context).map(|it| irreducibles(&it, &control).unwrap());
        assert_eq!(in_bits, in_lists);
        let ([objects, attributes], all) = (in_bits, naive::intents(&context).len());
        assert_eq!(concepts(&objects, &attributes), all);
        let without = |list: &[u32], place| [&list[..place], &list[place + 1..]].concat();
        assert!((0..objects.len()).all(|it| concepts(&without(&objects, it), &attributes) < all));
        assert!(
            (0..attributes.len()).all(|it| concepts(&objects, &without(&attributes, it)) < all)
        );
    }
}
