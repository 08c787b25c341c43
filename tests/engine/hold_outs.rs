//! Which rows are held out together, and whether the score then holds on new rows.

use std::collections::BTreeSet;

use vkf_pg::runtime::Control;
use vkf_pg::split::{Deal, Groups, Periods};
use vkf_pg::table::Table;
use vkf_pg::task::Options;
use vkf_pg::training::CrossValidation;
use vkf_pg::validate::Basis;

use crate::tables::{arranged, chance, customers, loans, outcomes, table, train};

fn groups_of_first_column(table: &Table) -> Groups {
    Groups::by_column(&table.columns[0], &Control::unlimited()).unwrap()
}

#[test]
fn folds_keep_groups_whole_and_share_the_rows_evenly() {
    for (seed, (count, rows_each)) in (0..).zip([(500, 1), (200, 7), (40, 100), (5, 30)]) {
        let table = customers(count, rows_each, seed);
        let groups = groups_of_first_column(&table);
        let deal = Deal::new(&table, &groups, seed, &Control::unlimited()).unwrap();
        let mut sizes = [0; 5];
        for row in 0..table.rows {
            assert_eq!(deal.fold(row, 5), deal.fold(row - row % rows_each, 5));
            sizes[deal.fold(row, 5)] += 1;
        }
        assert_eq!(sizes, [table.rows / 5; 5]);
    }
}

#[test]
fn each_fold_gets_its_share_of_a_rare_class() {
    let table = table(["x"], (0..1000).map(|row| ([chance(row, 0)], row % 100 == 7)));
    let groups = Groups::of_single_rows(table.rows);
    let deal = Deal::new(&table, &groups, 0, &Control::unlimited()).unwrap();
    let rare_in = |fold| deal.split(fold, 5).tested.ones().filter(|row| row % 100 == 7).count();
    assert_eq!([0, 1, 2, 3, 4].map(rare_in), [2; 5]);
}

#[test]
fn a_split_in_time_learns_only_from_earlier_rows_of_other_groups() {
    let row =
        |row: usize| ([(row % 90) as f64, (chance(row, 0) * 365.0).floor()], row.is_multiple_of(3));
    let table = table(["customer_id", "day"], (0..3000).map(row));
    let (groups, days) =
        (groups_of_first_column(&table), Vec::from_iter(table.columns[1].numbers()));
    let periods = Periods::new(&table.columns[1], 5, &Control::unlimited()).unwrap();
    assert_eq!(periods.count(), 5);
    for period in 1..5 {
        let split = periods.split(period, Some(&groups), 0);
        let last_fitted = split.fitted.ones().map(|row| days[row]).reduce(f64::max).unwrap();
        let known = BTreeSet::from_iter(split.fitted.ones().map(|row| groups.of_row[row]));
        assert!(split.tested.count() > 100);
        for row in split.tested.ones() {
            assert!(days[row] > last_fitted && !known.contains(&groups.of_row[row]));
        }
    }
}

#[test]
fn groups_of_any_size_do_not_flatter_the_score() {
    for (seed, (count, rows_each)) in (0..).zip([(1500, 4), (300, 30), (40, 500)]) {
        let version = train(customers(count, rows_each, 10 * seed));
        let evidence = version.training.evidence.as_ref().unwrap();
        assert_eq!(evidence.basis, Basis::NewGroups("customer_id".into()), "{rows_each} rows each");
        let score = version.headline().score.unwrap();
        assert!((0.35..0.62).contains(&score), "{score} with {rows_each} rows each");
    }
}

#[test]
fn copies_change_neither_the_rules_nor_the_score() {
    let clean = train(loans(0..2000));
    for loads in [2, 3, 7] {
        let copied = train(loans((0..2000 * loads).map(|row| row % 2000)));
        assert_eq!(copied.training.rows_used, 2000 * loads as u64);
        assert_eq!(copied.training.evidence.as_ref().unwrap().basis, Basis::NewRows);
        let fresh = loans(2000..22_000);
        let [clean_loss, loss] = [&clean, &copied].map(|it| {
            let metrics = outcomes(&it.model, &fresh).metrics(None, &Control::unlimited());
            metrics.unwrap().log_loss.unwrap()
        });
        assert!((loss / clean_loss - 1.0).abs() < 0.02, "{loss} against {clean_loss}");
        let gap = copied.headline().score.unwrap() - clean.headline().score.unwrap();
        assert!(gap.abs() < 0.03, "{gap} with {loads} loads");
    }
}

#[test]
fn equal_rows_with_outcomes_of_their_own_are_held_out_at_random() {
    let order = |row: usize| {
        let product = (200.0 * chance(row, 0).powi(2)) as usize;
        let stars = chance(product, 1);
        ([stars, chance(product, 2)], chance(row, 3) < 0.02 + 0.3 * stars.powi(3))
    };
    let version = train(table(["stars", "price"], (0..10_000).map(order)));
    assert_eq!(version.training.evidence.as_ref().unwrap().basis, Basis::HeldOut);
    let fresh = table(["stars", "price"], (10_000..30_000).map(order));
    let metrics = outcomes(&version.model, &fresh).metrics(Some(1), &Control::unlimited()).unwrap();
    assert!((version.headline().score.unwrap() - metrics.auc.unwrap()).abs() < 0.05);
}

#[test]
fn cross_validation_heeds_the_groups_that_a_training_finds() {
    let options = &Options::default();
    let mut sample = arranged(customers(300, 20, 0), options);
    let result = CrossValidation { options, folds: 4, histories: None }
        .run(&mut sample, &Control::unlimited());
    let scores = Vec::from_iter(result.unwrap().folds.iter().map(|it| it.0.auc.unwrap()));
    assert!(scores.len() == 4 && scores.iter().all(|&auc| auc < 0.62), "{scores:?}");
}
