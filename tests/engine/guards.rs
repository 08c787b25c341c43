//! What a guard objects to, and which versions a retraining deletes.

use vkf_pg::evaluate::Comparison;
use vkf_pg::lifecycle::{Guard, Objection, Retraining, Standing, Status, Version, expired};
use vkf_pg::objective::Metric;
use vkf_pg::runtime::Control;
use vkf_pg::table::Table;

use crate::tables::{chance, loan, loans, outcomes, table, train};

const USUAL: Guard = Guard { metric: Metric::Auc, min_score: None, max_drop: None };

/// The objection to retraining a model of 4,000 loans on `tonight`.
fn objection(guard: &Guard, tonight: Table) -> Option<Objection> {
    let (old, new) = (train(loans(0..4000)), train(tonight.clone()));
    let compare = |old: &Version, _| {
        let [old, new] = [old, &new].map(|it| outcomes(&it.model, &tonight));
        Comparison::of(old, &new, Some("true"), &Control::unlimited())
    };
    guard.objection(&Retraining { old: Some(&old), new: &new, compare: &compare }).unwrap()
}

fn damaged(damage: impl Fn(usize, [f64; 2], bool) -> ([f64; 2], bool)) -> Table {
    table(["debt", "age"], (0..4000).map(|row| damage(row, loan(row).0, loan(row).1)))
}

#[test]
fn ordinary_nights_pass() {
    for night in 1..8 {
        assert_eq!(objection(&USUAL, loans(300 * night..4000 + 400 * night)), None);
    }
    assert_eq!(objection(&USUAL, loans((0..8000).map(|row| row / 2))), None);
}

#[test]
fn a_failed_load_has_too_few_rows_even_if_it_is_repeated() {
    assert_eq!(
        objection(&USUAL, loans(0..500)),
        Some(Objection::TooFewRows { was: 4000, now: 500 })
    );
    assert_eq!(
        objection(&USUAL, loans((0..4000).map(|row| row % 500))),
        Some(Objection::TooFewDistinctRows { was: 4000, now: 500 })
    );
}

#[test]
fn lost_classes_and_columns_are_named() {
    let without_defaults = damaged(|row, values, class| (values, class && row < 50));
    assert_eq!(
        objection(&USUAL, without_defaults),
        Some(Objection::LostClasses(vec!["true".into()]))
    );
    let without_debts = damaged(|_, [_, age], class| ([0.0, age], class));
    assert_eq!(objection(&USUAL, without_debts), Some(Objection::LostColumns(vec!["debt".into()])));
}

#[test]
fn shuffled_labels_are_no_better_than_guessing() {
    let found = objection(&USUAL, damaged(|row, values, _| (values, loan(row + 1).1)));
    assert!(matches!(found, Some(Objection::NoBetterThanGuessing { .. })), "{found:?}");
}

#[test]
fn noisier_labels_are_a_fall() {
    let noisy = damaged(|row, values, class| (values, class ^ (chance(row, 9) < 0.25)));
    let found = objection(&USUAL, noisy);
    assert!(
        matches!(found, Some(Objection::Fell { was, now, .. }) if was.value > now.value),
        "{found:?}"
    );
}

#[test]
fn a_minimum_holds_whatever_the_old_version_scored() {
    let found = objection(&Guard { min_score: Some(0.9), ..USUAL }, loans(0..4000));
    assert!(matches!(found, Some(Objection::BelowMinimum { least: 0.9, .. })), "{found:?}");
}

#[test]
fn the_status_decides_what_is_deleted_and_the_reason_does_not() {
    let trained = train(loans(0..200));
    let standing = |number, status, reason: &str| {
        let mut version = trained.clone();
        version.training.set_status(status, reason);
        Standing::of(&version, number, number == 5)
    };
    let history = [
        standing(1, Status::Accepted, "rejected: only in words"),
        standing(2, Status::Rejected, "activate is false"),
        standing(3, Status::Rejected, ""),
        standing(4, Status::Accepted, ""),
        standing(5, Status::Accepted, ""),
    ];
    assert_eq!(expired(&history, 1), [2, 1]);
    assert!(expired(&history, 3).is_empty());
}
