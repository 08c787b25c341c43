//! What holds for every model, however well it predicts.

use super::*;
use crate::fca::{BitSet, Context, bits};
use crate::learn::Tuning;
use crate::runtime;
use crate::runtime::testing::{on_all_paths, on_threads};
use crate::scale::{Axis, Scale, Variables};
use crate::table::testing::mixed_table;
use crate::table::{Column, Scaling};
use crate::task::Error;

fn context_of(scale: &Scale, table: &Table) -> Context {
    let control = Control::unlimited();
    let extents = scale.extents(&Variables::of(table, &control).unwrap(), &control).unwrap();
    Context::from_columns(extents, &control).unwrap()
}

/// Every kind of scale, with classes that depend on many of their attributes.
pub fn every_scale(seed: u64, rows: usize) -> Table {
    let mut table = mixed_table(seed, rows);
    let (_, context, _) = Scale::plain(&table, usize::MAX, &Control::unlimited()).unwrap();
    let mut target = Column::new(ColumnSpec::labels("class"));
    for row in 0..rows {
        let effect = |attribute: usize| (random::hash(seed, attribute as u64) % 9) as i64 - 4;
        let score: i64 = bits::ones(context.row(row)).map(effect).sum();
        target.cells.push(Cell::Label(score.div_euclid(16).to_string().as_bytes()));
    }
    table.target = Some(target);
    table
}

/// Rare words and a column of many labels, over several blocks of rows.
fn sparse(rng: &mut Generator) -> Row {
    let items: Vec<usize> = (0..6).map(|_| random::below(rng, 400)).collect();
    let (numbers, label) = (uniform(rng, 1), random::below(rng, 300));
    let words = items.iter().filter(|&&item| item < 20).count() as f64;
    let class = with_odds(rng, 3.0 * words + (label % 5) as f64 - 4.0 + 2.0 * numbers[0]);
    Row { numbers, labels: vec![label], items: Some(items), class }
}

fn check_hypotheses(table: &Table, options: &Options) -> Trained {
    let trained = check_any_hypotheses(table, options);
    assert!(!trained.model.hypotheses.is_empty());
    trained
}

fn check_any_hypotheses(table: &Table, options: &Options) -> Trained {
    let trained = trained(table, options);
    let context = context_of(&trained.model.scale, table);
    let labels = table.target.as_ref().unwrap().sorted_labels().1;
    assert!(trained.model.hypotheses.len() as i64 <= options.max_rules.unwrap_or(i64::MAX));
    for hypothesis in &trained.model.hypotheses {
        let extent = context.extent(&hypothesis.premise);
        let examples = extent.ones().filter(|&row| labels[row] as usize == hypothesis.class);
        let examples = BitSet::from_members(table.rows, examples);
        let closed = if hypothesis.weight > 0.0 { &examples } else { &extent };
        assert_eq!(hypothesis.intent, context.intent(closed));
        assert_eq!(hypothesis.support, examples.count() as u64);
        assert_eq!(hypothesis.support + hypothesis.counter_examples, extent.count() as u64);
        assert!(
            hypothesis.weight > 0.0 || trained.model.classes.len() > 2 && !options.has_limits()
        );
        assert!(
            hypothesis.support as i64 >= options.min_support.unwrap_or(0) && extent.count() > 0
        );
        assert!(
            hypothesis.counter_examples as i64 <= options.max_counter_examples.unwrap_or(i64::MAX)
        );
        for attribute in hypothesis.premise.ones().filter(|_| hypothesis.premise.count() > 1) {
            let mut shorter = hypothesis.premise.clone();
            shorter.remove(attribute);
            assert_ne!(context.extent(&shorter), extent, "a condition is redundant");
        }
    }
    trained
}

#[test]
fn intents_are_closed_and_counts_exact() {
    for (seed, rows) in [(1, 12), (2, 255), (3, 257), (4, 700), (9, 8500)] {
        check_hypotheses(&every_scale(seed, rows), &Options::default());
    }
    check_hypotheses(&every_scale(5, 600), &Options { max_rules: Some(7), ..Options::default() });
    let model = check_hypotheses(&generate(6, 9000, sparse), &Options::default()).model;
    assert!(model.scale.features().iter().any(|feature| matches!(feature.axis, Axis::Order(_))));
}

#[test]
fn every_hypothesis_is_within_the_limits() {
    let table = generate(7, 1500, noisy);
    for (min_support, max_counter_examples) in
        [(Some(150), None), (None, Some(0)), (Some(30), Some(5))]
    {
        let options = Options { min_support, max_counter_examples, ..Options::default() };
        let trained = check_hypotheses(&table, &options);

        let accuracy = accuracy(&trained, &generate(8, 2000, noisy));
        assert!(accuracy > 0.77, "{accuracy} with {min_support:?} and {max_counter_examples:?}");
    }
}

#[test]
fn odd_tables_and_options_give_sound_models() {
    let mut rng = random::generator(15, 0);
    for seed in 0..80 {
        let mut table =
            [mixed_table, every_scale][seed as usize % 2](seed, 2 + random::below(&mut rng, 60));
        table.columns.retain(|_| random::below(&mut rng, 2) == 0);
        let mut option = |least: i64| {
            let values = [least, least + 2, 9, i64::MAX];
            values.get(random::below(&mut rng, 10)).copied()
        };
        let (max_rules, min_support, max_counter_examples) = (option(1), option(1), option(0));
        let options =
            Options { max_rules, min_support, max_counter_examples, ..Options::default() };
        if Task::new(&table, &options, Instant::now()).is_ok() {
            let model = check_any_hypotheses(&table, &options).model;
            assert!(model.classes.iter().all(|class| class.prior.is_finite()));
        }
    }
}

#[test]
fn the_model_depends_on_the_seed_alone() {
    let few_rules = Options { max_rules: Some(4), ..Options::default() };
    let cases = [
        (every_scale(9, 150), Options::default()),
        (generate(10, 4200, sparse), Options::default()),
        (generate(11, 520, noisy), few_rules),
    ];
    for (table, options) in &cases {
        let result = |options: &Options| {
            let Trained { model, held_out, chain, .. } = trained(table, options);
            (model, held_out, chain)
        };
        let expected = on_threads(2, || result(options));
        assert!(result(&Options { seed: 1, ..options.clone() }) != expected);
        let mut threads = [8, 1, 3].into_iter();
        let again = on_all_paths(|| on_threads(threads.next().unwrap(), || result(options)));
        assert!(again.iter().all(|it| *it == expected));
    }
}

#[test]
fn a_users_cuts_are_the_only_thresholds() {
    let mut table = generate(12, 1000, noisy);
    let few: Vec<i64> = [0.25, 0.5].map(float_key).into();
    let many: Vec<i64> = (1..1000).map(|cut| float_key(f64::from(cut) / 1000.0)).collect();
    table.columns[0].spec.scaling = Scaling::Cuts(few.clone());
    table.columns[1].spec.scaling = Scaling::Cuts(many.clone());
    let model = check_hypotheses(&table, &Options::default()).model;
    let [first, second, ..] = model.scale.features() else { panic!() };
    assert_eq!(first.axis, Axis::Interval(few));
    assert!(
        matches!(&second.axis, Axis::Interval(cuts) if cuts.iter().all(|it| many.contains(it)))
    );
}

#[test]
fn the_smallest_tables_train() {
    for rows in 2..20 {
        let next = std::cell::Cell::new(0);
        let table = generate(0, rows, |_| {
            let class = next.replace(next.get() + 1) % 2;
            Row { numbers: vec![class as f64, 1.0], class, ..Row::default() }
        });
        assert_eq!(accuracy(&check_hypotheses(&table, &Options::default()), &table), 1.0);
    }
}

#[test]
fn constant_columns_give_the_prior() {
    let constant = |rng: &mut Generator| Row {
        numbers: vec![1.0],
        labels: vec![0],
        items: Some(Vec::new()),
        class: usize::from(random::below(rng, 4) == 0),
    };
    for max_rules in [None, Some(1)] {
        let model =
            trained(&generate(13, 400, constant), &Options { max_rules, ..Options::default() })
                .model;
        let [common, rare] = &model.classes[..] else { panic!() };
        let log_odds = libm::log(common.rows as f64 / rare.rows as f64);
        assert!(model.hypotheses.is_empty());
        assert!((common.prior - rare.prior - log_odds).abs() < 0.05);
    }
}

#[test]
fn training_obeys_its_control() {
    let (table, options) = (generate(14, 3000, noisy), Options::default());
    let mut task = Task::new(&table, &options, Instant::now()).unwrap();
    let small = Control::new(50_000);
    let error = train(&task, &Tuning::DEFAULT, &small).err();
    assert!(matches!(error, Some(Error::Stopped(runtime::Error::OverBudget { .. }))));
    assert_eq!(small.available(), 50_000);
    let cancelled = Control::unlimited();
    cancelled.cancel();
    assert_eq!(
        train(&task, &Tuning::DEFAULT, &cancelled).err(),
        Some(Error::Stopped(runtime::Error::Cancelled))
    );
    task.deadline = Some(Instant::now());
    let late = train(&task, &Tuning::DEFAULT, &Control::unlimited()).unwrap();
    assert!(late.out_of_time && (1..=32).contains(&late.model.hypotheses.len()));
}
