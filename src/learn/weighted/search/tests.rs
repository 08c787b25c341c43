//! The kernels of the search against naive versions, which look at one sampled row at a time.

use std::time::Instant;

use super::draw::SeededChain;
use super::*;
use crate::fca::chain::{Coupling, Step};
use crate::learn::weighted::Target;
use crate::learn::weighted::data::{Source, packed_position, unpacked_row};
use crate::learn::weighted::tests::every_scale;
use crate::runtime::random;
use crate::runtime::testing::on_all_paths;
use crate::scale::{Test, Variables};
use crate::task::{Options, Task};

struct Case<'a> {
    data: &'a Data<'a>,
    criterion: Criterion<'a>,
    positions: &'a [u32],
    open: Vec<u64>,
}

impl Case<'_> {
    fn has(&self, attribute: Attribute, row: usize) -> bool {
        let (position, mut pattern) = (self.positions[row], [0]);
        match self.data.source(attribute) {
            Source::Levels(levels, range) => {
                pattern[0] = 1;
                range.clear_outside(&[levels[position as usize]], &mut pattern, 1);
            }
            Source::Positions(positions) => pattern[0] = positions.contains(&position).into(),
            Source::AllBut(positions) => pattern[0] = (!positions.contains(&position)).into(),
        }
        pattern[0] == 1
    }

    fn counts(&self, premise: &[Attribute]) -> [u32; 2] {
        let mut counts = [0; 2];
        for row in 0..self.positions.len() {
            let is_open = bits::contains(&self.open, packed_position(row));
            if is_open && premise.iter().all(|&it| self.has(it, row)) {
                counts[(2 * row / self.positions.len()) ^ self.criterion.side] += 1;
            }
        }
        counts
    }

    fn lead(&self, premise: &[Attribute]) -> f32 {
        self.criterion.lead(self.counts(premise))
    }

    fn literals(&self) -> Vec<Literal> {
        let both = |(index, candidate): (usize, &sample::Candidate)| {
            let opposite = candidate.opposite.map(|_| Literal::new(index, true));
            [Literal::new(index, false)].into_iter().chain(opposite)
        };
        self.criterion.sample.candidates.iter().enumerate().flat_map(both).collect()
    }
}

/// Samples in which the first side leans to the first classes, on each set of instructions.
fn for_each_case(check: impl Fn(&Case, &mut Generator)) {
    let (control, tuning, options) = (Control::unlimited(), &Tuning::DEFAULT, Options::default());
    for seed in 0..12 {
        let table = every_scale(seed, 300);
        let target = Target::new(
            &Task::new(&table, &options, Instant::now()).unwrap(),
            4,
            seed,
            &Tuning::DEFAULT,
        );
        let variables = Variables::of(&table, &control).unwrap();
        let data = &Data::new(&variables, &target, 1, seed, tuning, &control)
            .unwrap()
            .with_quads(usize::MAX)
            .unwrap();
        on_all_paths(|| {
            let rng = &mut random::generator(seed, 0);
            let size = SampleSize { rows: 256 * (1 + seed as usize % 3), tests: 5 };
            let position = |row| (100 * (row / size.rows) + random::below(rng, 200)) as u32;
            let positions: &Vec<u32> = &(0..2 * size.rows).map(position).collect();
            let mut sample = Sample::new(data, size, tuning);
            sample.fill(positions, &data.probes, &vec![true; data.columns.len()], rng);
            let (sample, side) = (&sample, seed as usize % 2);
            let criterion = Criterion {
                sample,
                side,
                smoothing: 2.0,
                condition_cost: 0.1,
                relative_cost: 0.05,
                tuning,
            };
            let open = (0..sample.words).map(|_| random_bits(0.9, rng)).collect();
            simd::dispatch(|| check(&Case { data, criterion, positions, open }, rng));
        });
    }
}

#[test]
fn each_greedy_step_takes_a_best_literal() {
    for_each_case(|case @ Case { criterion, .. }, _| {
        let (mut ranking, mut cover) = (Ranking::default(), case.open.clone());
        let (mut premise, mut to_beat) = (Vec::new(), f32::MIN);
        ranking.offer(criterion, u64::MAX);
        loop {
            let covered = case.counts(&premise);
            let with =
                |it| case.counts(&[&premise[..], &[criterion.sample.attribute(it)]].concat());
            let narrower = case.literals().into_iter().map(with).filter(|it| it[1] < covered[1]);
            let highest = narrower.map(|it| criterion.lead(it)).fold(f32::MIN, f32::max);
            let Some((best, counts)) = ranking.best(criterion, &cover, covered, to_beat) else {
                assert!(highest <= to_beat + 1e-3 && !premise.is_empty());
                break;
            };
            assert_eq!(counts, with(best));
            assert!(criterion.lead(counts) > highest - 1e-3);
            criterion.sample.narrow(&mut cover, best);
            premise.push(criterion.sample.attribute(best));
            to_beat = criterion.lead_to_beat(counts);
        }
    });
}

#[test]
fn thinning_leaves_only_conditions_that_pay() {
    for_each_case(|case @ Case { criterion, open, .. }, rng| {
        let (literals, mut draft) = (case.literals(), Draft::new());
        for length in 1..8 {
            let any = |_| literals[random::below(rng, literals.len())];
            draft.start(criterion, &(0..length).map(any).collect::<Vec<_>>(), open);
            draft.thin(criterion, open);
            let premise = draft.premise();
            assert_eq!(criterion.count(&draft.cover, &draft.cover), case.counts(&premise));
            for index in (0..premise.len()).filter(|_| premise.len() > 1) {
                let others = case.counts(&[&premise[..index], &premise[index + 1..]].concat());
                assert!(case.lead(&premise) >= criterion.lead_to_beat(others));
            }
        }
    });
}

#[test]
fn a_threshold_moves_to_the_best_level_in_reach() {
    for_each_case(|case @ Case { criterion, open, data, .. }, _| {
        let (sample, mut draft, mut checked) = (criterion.sample, Draft::new(), 0);
        for literal in case.literals() {
            let Attribute { feature, test } = sample.attribute(literal);
            let (Test::Below(bound) | Test::AtLeast(bound)) = test else { continue };
            if !sample.candidates[literal.candidate()].is_fine {
                continue;
            }
            draft.start(criterion, &[literal], open);
            draft.refine(criterion, data, open);
            let levels = data.columns[feature].feature.axis.levels();
            let reach = (levels / criterion.tuning.tests as u32).min(30);
            let moved = case.lead(&draft.premise());
            for level in bound.saturating_sub(reach).max(1)..levels.min(bound + reach + 1) {
                let test = if matches!(test, Test::Below(_)) { Test::Below } else { Test::AtLeast };
                assert!(moved > case.lead(&[Attribute { feature, test: test(level) }]) - 1e-3);
            }
            assert_eq!(criterion.count(&draft.cover, &draft.cover), case.counts(&draft.premise()));
            checked += 1;
        }
        assert!(checked > 0);
    });
}

#[test]
fn the_seeded_chain_takes_the_steps_of_close_by_one() {
    for_each_case(|case @ Case { criterion, open, .. }, rng| {
        let (mut chain, word) = (SeededChain::default(), criterion.word_with_examples(open, rng));
        chain.restrict(criterion.sample, word, open[word], rng);
        let objects: Vec<usize> = bits::ones(&[open[word]]).collect();
        let attributes = chain.attributes().to_vec();
        let has = |object: usize, literal: Literal| {
            case.has(criterion.sample.attribute(literal), unpacked_row(64 * word + object))
        };
        let after = |intent: Vec<Literal>, step| match step {
            Step::Object(g) => intent.into_iter().filter(|&it| has(g, it)).collect(),
            Step::Attribute(m) => {
                let has_all =
                    |&&g: &&usize| intent.iter().chain([&attributes[m]]).all(|&it| has(g, it));
                let extent: Vec<_> = objects.iter().filter(has_all).collect();
                attributes
                    .iter()
                    .copied()
                    .filter(|&it| extent.iter().all(|&&g| has(g, it)))
                    .collect()
            }
        };
        assert!(objects.iter().any(|&seed| attributes.iter().all(|&it| has(seed, it))));
        let top = objects.iter().map(|&g| Step::Object(g)).fold(attributes.clone(), after);
        for _ in 0..10 {
            let (mut intents, mut drawn) = ([attributes.clone(), top.clone()], Vec::new());
            chain.restart();
            while intents[0] != intents[1] {
                assert!(!chain.has_met());
                let step = match random::below(rng, 6) {
                    0 => Step::Object(objects[random::below(rng, objects.len())]),
                    _ => Step::Attribute(random::below(rng, attributes.len())),
                };
                chain.apply(step);
                intents = intents.map(|intent| after(intent, step));
            }
            chain.intent(&mut drawn);
            assert!(chain.has_met() && drawn == intents[0]);
        }
    });
}
