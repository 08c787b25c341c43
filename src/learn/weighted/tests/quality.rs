//! Floors on how well models predict rows that they have not seen.

use super::*;
use crate::task::ClassWeight;

/// A model of `rows` rows, and its accuracy on others.
fn tried(rows: usize, options: Options, row: impl Fn(&mut Generator) -> Row) -> (Trained, f64) {
    let trained = trained(&generate(1, rows, &row), &options);
    let accuracy = accuracy(&trained, &generate(2, 3000, &row));
    (trained, accuracy)
}

#[track_caller]
fn assert_floor(floor: f64, rows: usize, row: impl Fn(&mut Generator) -> Row) -> Trained {
    let (trained, accuracy) = tried(rows, Options::default(), row);
    assert!(accuracy >= floor, "{accuracy} is below {floor}");
    trained
}

fn held_out_accuracy(trained: &Trained, table: &Table) -> f64 {
    let labels = table.target.as_ref().unwrap().sorted_labels().1;
    let held_out = trained.held_out.as_ref().unwrap();
    let rows = held_out.rows.iter().zip(held_out.predictions.chunks(2));
    let right = rows.filter(|(row, both)| both[labels[**row as usize] as usize] > 0.5);
    right.count() as f64 / held_out.rows.len() as f64
}

#[test]
fn noisy_tables_come_close_to_the_best_possible() {
    for (rows, floor) in [(300, 0.77), (3000, 0.815)] {
        let trained = assert_floor(floor, rows, noisy);
        let reported = held_out_accuracy(&trained, &generate(1, rows, noisy));
        assert!((floor - 0.03..0.87).contains(&reported), "{reported} is reported for {rows} rows");
    }
}

#[test]
fn probabilities_match_how_often_they_are_right() {
    let row = |rng: &mut Generator| {
        let x = uniform(rng, 6);
        let blurred = x[0] + x[1] + 0.4 * random::unit(rng);
        Row { class: (3.0 * blurred) as usize, numbers: x, ..Row::default() }
    };
    let (trained, right) = tried(2500, Options::default(), row);
    let predictor = Predictor::new(&trained.model, &Control::unlimited()).unwrap();
    let (test, mut scoring, mut each) = (generate(2, 3000, row), predictor.scoring(), Vec::new());
    let confidence = |row| {
        predictor.score_row(&test, row, &mut scoring);
        predictor.probabilities(&scoring, &mut each);
        each.iter().copied().fold(0.0, f64::max)
    };
    let claimed = (0..test.rows).map(confidence).sum::<f64>() / test.rows as f64;
    assert!((claimed - right).abs() < 0.06, "it claims {claimed} and is right on {right}");
}

#[test]
fn pure_noise_gives_no_hypotheses() {
    let noise = |rng: &mut Generator| Row {
        numbers: uniform(rng, 10),
        labels: vec![random::below(rng, 100)],
        items: None,
        class: usize::from(random::unit(rng) < 0.3),
    };
    for (seed, rows) in [(1, 200), (2, 500), (3, 2000), (4, 5000)] {
        let table = generate(seed, rows, noise);
        let trained = trained(&table, &Options::default());
        assert_eq!(trained.model.hypotheses.len(), 0);
        assert!((held_out_accuracy(&trained, &table) - accuracy(&trained, &table)).abs() < 0.01);
    }
}

#[test]
fn limits_do_not_let_rules_see_the_held_out_labels() {
    let noise = |rng: &mut Generator| Row {
        numbers: uniform(rng, 5),
        class: random::below(rng, 2),
        ..Row::default()
    };
    for (rows, max_rules) in [(600, None), (600, Some(20)), (4000, None)] {
        let table = generate(5, rows, noise);
        let options = Options { max_counter_examples: Some(0), max_rules, ..Options::default() };
        let accuracy = held_out_accuracy(&trained(&table, &options), &table);
        assert!(accuracy < 0.56, "{accuracy} on {rows} rows");
    }
}

#[test]
fn a_clean_concept_gives_its_own_rules() {
    let three_terms = |rng: &mut Generator| {
        let k: Vec<usize> = (0..10).map(|_| random::below(rng, 3)).collect();
        let holds = k[..2] == [0, 1] || k[2..5] == [2, 2, 0] || k[1] == 2 && k[6] != 0 && k[7] == 1;
        Row { labels: k, class: holds.into(), ..Row::default() }
    };
    let (table, unseen) = (generate(1, 2000, three_terms), generate(2, 3000, three_terms));
    let rules = |seed| {
        let trained = trained(&table, &Options { seed, ..Options::default() });
        assert_eq!(accuracy(&trained, &unseen), 1.0);
        trained.model.hypotheses.len()
    };
    // Now and then the last term comes as two rules, one for each label that it allows.
    assert!((60..=63).contains(&(0..20).map(rules).sum::<usize>()));
    let two_boxes = |rng: &mut Generator| {
        let x = uniform(rng, 6);
        let holds = x[0] > 0.637 && x[1] < 0.412 || x[2] > 0.9;
        Row { numbers: x, class: holds.into(), ..Row::default() }
    };
    assert!(assert_floor(0.997, 5000, two_boxes).model.hypotheses.len() <= 8);
}

#[test]
fn interactions_without_main_effects_are_found() {
    // Without the chain's draws, nothing is learned of the second.
    for (rows, columns, involved) in [(2000, 12, 2), (12_000, 15, 5)] {
        assert_floor(0.99, rows, |rng| {
            let labels: Vec<usize> = (0..columns).map(|_| random::below(rng, 2)).collect();
            Row {
                class: labels[3..][..involved].iter().sum::<usize>() % 2,
                labels,
                ..Row::default()
            }
        });
    }
}

#[test]
fn a_code_can_determine_one_of_many_classes() {
    assert_floor(0.995, 20_000, |rng| {
        let code = random::below(rng, 2000);
        let class = random::hash(0, code as u64) as usize % 50;
        Row { numbers: uniform(rng, 2), labels: vec![code], items: None, class }
    });
}

#[test]
fn a_rare_class_is_learned_with_any_seed() {
    let table = generate(1, 4000, |rng| {
        let x = uniform(rng, 3);
        Row { class: (random::unit(rng) < 0.05 * x[0] * x[0]).into(), numbers: x, ..Row::default() }
    });
    for seed in 0..20 {
        let model = trained(&table, &Options { seed, ..Options::default() }).model;
        assert!(!model.hypotheses.is_empty(), "nothing is learned with seed {seed}");
    }
}

#[test]
fn rare_values_that_only_mislead_do_not_hide_the_rest() {
    let table = generate(1, 12_000, |rng| {
        let (x, label) = (uniform(rng, 2), random::below(rng, 2000));
        let class = random::hash(0, label as u64) as usize % 50 + (50.0 * x[0] * x[1]) as usize;
        let items = Some((0..2).map(|_| random::below(rng, 1500)).collect());
        Row { numbers: x, labels: vec![label], items, class }
    });
    assert!(!trained(&table, &Options::default()).model.hypotheses.is_empty());
}

#[test]
fn a_narrow_range_is_found_among_noise() {
    let row = |rng: &mut Generator| {
        let mut row = noisy(rng);
        row.class = if (0.4..0.41).contains(&row.numbers[4]) { 2 } else { row.class };
        row
    };
    let trained = trained(&generate(1, 6000, row), &Options::default());
    let mut pairs = predictions(&trained, &generate(2, 10_000, row));
    pairs.retain(|(actual, _)| actual == "2");
    let found = pairs.iter().filter(|(_, predicted)| predicted == "2").count();
    assert!(found * 100 > pairs.len() * 85, "{found} of {}", pairs.len());
}

#[test]
fn many_classes_labels_columns_and_words_are_learned() {
    assert_floor(0.9, 1500, |rng| {
        let x = uniform(rng, 3);
        Row {
            class: (x[0] * 6.0) as usize * 6 + (x[1] * 6.0) as usize,
            numbers: x,
            ..Row::default()
        }
    });
    assert_floor(0.84, 10_000, |rng| {
        let label = random::below(rng, 600);
        let class =
            with_odds(rng, if random::hash(0, label as u64) > u64::MAX / 2 { 2.0 } else { -2.0 });
        Row { numbers: uniform(rng, 2), labels: vec![label], items: None, class }
    });
    assert_floor(0.76, 1000, |rng| {
        let mut row = noisy(rng);
        row.numbers.extend(uniform(rng, 200));
        row
    });
    assert_floor(0.95, 6000, |rng| {
        let items: Vec<usize> = (0..10).map(|_| random::below(rng, 1000)).collect();
        Row {
            class: items.iter().any(|&item| item < 50).into(),
            items: Some(items),
            ..Row::default()
        }
    });
}

#[test]
fn a_few_rules_are_the_best_few() {
    for (max_rules, floor) in [(1, 0.68), (4, 0.75), (40, 0.8)] {
        let options = Options { max_rules: Some(max_rules), ..Options::default() };
        let (trained, accuracy) = tried(1500, options, noisy);
        assert!(trained.model.hypotheses.len() <= max_rules as usize);
        assert!(accuracy >= floor, "{accuracy} with {max_rules} rules");
    }
}

#[test]
fn class_weights_move_decisions_and_not_probabilities() {
    let rare = |rng: &mut Generator| {
        let x = uniform(rng, 4);
        Row { class: with_odds(rng, 6.0 * (x[0] + x[1]) - 13.0), numbers: x, ..Row::default() }
    };
    let (table, test) = (generate(1, 8000, rare), generate(2, 60_000, rare));
    let balanced = Options { class_weight: Some(ClassWeight::Balanced), ..Options::default() };
    let [plain, balanced] = [Options::default(), balanced].map(|options| trained(&table, &options));
    assert_eq!(plain.model.hypotheses, balanced.model.hypotheses);
    let pairs = predictions(&balanced, &test);
    for class in ["0", "1"] {
        let of_class = || pairs.iter().filter(|(actual, _)| actual == class);
        let found = of_class().filter(|(_, predicted)| predicted == class).count();
        assert!(
            found as f64 > 0.75 * of_class().count() as f64,
            "{found} of {} in class {class}",
            of_class().count()
        );
    }
}
