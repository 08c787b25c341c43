//! Only what is real gets a rule.

use super::*;
use crate::model::Model;

fn used_columns(model: &Model) -> Vec<&str> {
    let name = |attribute: usize| {
        let feature = &model.scale.features()[model.scale.attributes()[attribute].feature];
        &*model.scale.columns()[feature.column].name
    };
    let mut names =
        Vec::from_iter(model.hypotheses.iter().flat_map(|it| it.premise.ones()).map(name));
    names.sort_unstable();
    names.dedup();
    names
}

/// Ten columns, of which the first moves the class by so many standard errors.
fn one_effect(seed: u64, errors: f64) -> Table {
    const ROWS: usize = 2000;
    generate(seed, ROWS, |rng| {
        let numbers = uniform(rng, 10);
        let shift = errors * (numbers[0] - 0.5).signum() / (ROWS as f64).sqrt();
        Row { class: (random::unit(rng) < 0.5 + shift / 2.0).into(), numbers, ..Row::default() }
    })
}

#[test]
fn pure_noise_seldom_gets_a_rule() {
    let has_rules = |&seed: &u64| {
        !trained(&one_effect(seed, 0.0), &Options::default()).model.hypotheses.is_empty()
    };
    assert!((0..100).filter(has_rules).count() <= 5);
}

#[test]
fn a_weak_effect_is_found_in_a_few_rules() {
    let models = Vec::from_iter(
        (0..100).map(|seed| trained(&one_effect(seed, 6.0), &Options::default()).model),
    );
    assert!(models.iter().filter(|it| used_columns(it).contains(&"x0")).count() >= 97);
    assert!(models.iter().map(|it| it.hypotheses.len()).sum::<usize>() < 10 * models.len());
}

#[test]
fn a_strong_effect_in_a_narrow_band_is_found() {
    for seed in 0..20 {
        let table = generate(seed, 5000, |rng| {
            let numbers = uniform(rng, 10);
            let rate = if (0.5..0.51).contains(&numbers[0]) { 0.9 } else { 0.1 };
            Row { class: (random::unit(rng) < rate).into(), numbers, ..Row::default() }
        });
        assert!(
            used_columns(&trained(&table, &Options::default()).model).contains(&"x0"),
            "{seed}"
        );
    }
}

#[test]
fn random_columns_beside_real_ones_stay_out() {
    let with_random_columns = |rng: &mut Generator| {
        let mut row = noisy(rng);
        row.numbers.extend(uniform(rng, 9));
        row
    };
    let (real, mut random) = (["k0", "x0", "x1", "x2", "x3"], 0);
    for seed in 0..20 {
        let model = trained(&generate(seed, 3000, with_random_columns), &Options::default()).model;
        let used = used_columns(&model);
        assert!(real.iter().all(|it| used.contains(it)), "seed {seed}: {used:?}");
        random += used.len() - real.len();
    }
    assert!(random <= 30, "{random} of 200");
}

#[test]
fn short_models_have_short_rules() {
    let options = Options { max_rules: Some(20), ..Options::default() };
    let rules = trained(&generate(1, 5000, noisy), &options).model.hypotheses;
    let conditions: usize = rules.iter().map(|it| it.premise.count()).sum();
    assert!(rules.len() > 10 && 2 * conditions <= 5 * rules.len(), "{conditions}");
}
