//! What a guard objects to, and which versions a retraining deletes.

use vkf_pg::evaluate::Portion;
use vkf_pg::lifecycle::{
    Active, Guard, Hold, Night, Objection, Standing, Status, Verdict, Version, expired,
};
use vkf_pg::objective::Metric;
use vkf_pg::runtime::Control;
use vkf_pg::table::Table;
use vkf_pg::task::Options;

use crate::tables::{arranged, chance, loan, loans, table, train};

const USUAL: Guard = Guard { metric: Metric::Auc, min_score: None, max_drop: None };

fn verdict(guard: &Guard, active: &Active, tonight: Table) -> Verdict {
    let (new, sample) = (&train(tonight.clone()), &arranged(tonight, &Options::default()));
    guard
        .judge(&Night { new, sample, validation: None }, Some(active), &Control::unlimited())
        .unwrap()
}

/// To retraining a model of 4,000 loans on `tonight`, a day later.
fn objections(guard: &Guard, tonight: Table) -> Vec<Objection> {
    let (version, hold) = (&train(loans(0..4000)), Some(&Hold::default()));
    verdict(guard, &Active { version, days: 1.0, hold }, tonight).objections
}

fn damaged(damage: impl Fn(usize, [f64; 2], bool) -> ([f64; 2], bool)) -> Table {
    table(["debt", "age"], (0..4000).map(|row| damage(row, loan(row).0, loan(row).1)))
}

#[test]
fn ordinary_nights_pass() {
    for night in 1..8 {
        assert_eq!(objections(&USUAL, loans(600 * night..4000 + 700 * night)), []);
    }
    assert_eq!(objections(&USUAL, loans((0..8000).map(|row| row / 2))), []);
}

#[test]
fn a_failed_load_has_too_few_rows_even_if_it_is_repeated() {
    assert_eq!(
        objections(&USUAL, loans(0..2500))[0],
        Objection::FewerRows { was: 4000, now: 2500 }
    );
    let repeated = loans((0..4000).map(|row| row % 500));
    assert_eq!(
        objections(&USUAL, repeated)[0],
        Objection::FewerDistinctRows { was: 4000, now: 500 }
    );
}

#[test]
fn the_cause_comes_first() {
    let found = objections(&USUAL, damaged(|row, values, class| (values, class && row % 3 > 0)));
    assert!(matches!(&found[0], Objection::Class { .. }), "{found:?}");
    let found = objections(&USUAL, damaged(|_, [debt, age], class| ([100.0 * debt, age], class)));
    let Objection::Column { shift, is_target: false } = &found[0] else { panic!("{found:?}") };
    assert!(
        shift.column == "debt" && matches!(shift.portion, Portion::Outside(..)) && shift.now > 0.95
    );
}

#[test]
fn a_column_that_does_not_matter_may_change() {
    assert_eq!(
        objections(&USUAL, damaged(|_, [debt, age], class| ([debt, 12.0 * age], class))),
        []
    );
}

#[test]
fn labels_that_have_lost_their_meaning_fail_the_active_version() {
    let shuffled = objections(&USUAL, damaged(|row, values, _| (values, loan(row + 1).1)));
    assert!(
        matches!(shuffled.last(), Some(Objection::NoBetterThanGuessing { .. })),
        "{shuffled:?}"
    );
    let noisy = damaged(|row, values, class| {
        (values, if chance(row, 9) < 0.4 { loan(row + 1).1 } else { class })
    });
    let found = objections(&USUAL, noisy);
    assert!(
        matches!(found[0], Objection::ActiveFell { was, now } if was.value > now.value),
        "{found:?}"
    );
}

#[test]
fn a_minimum_holds_whatever_the_old_version_scored() {
    let found = objections(&Guard { min_score: Some(0.9), ..USUAL }, loans(0..4000));
    assert!(matches!(found[..], [Objection::BelowMinimum { least: 0.9, .. }]), "{found:?}");
}

/// Whether each of some nights goes live, while the active version stays.
fn nights(version: &Version, sources: impl IntoIterator<Item = Table>) -> Vec<bool> {
    let mut hold = Hold::default();
    let night = |tonight| {
        let found = verdict(&USUAL, &Active { version, days: 0.0, hold: Some(&hold) }, tonight);
        hold = found.hold;
        found.objections.is_empty()
    };
    sources.into_iter().map(night).collect()
}

#[test]
fn slow_drift_goes_live_after_an_outage_and_lasting_damage_never_does() {
    let version = &train(loans(0..4000));
    // Each night the source loses 3% of its rows, so ten nights at once would be too much.
    let shrunk = |night: usize| loans(0..4000 - 120 * night);
    assert_eq!(nights(version, [shrunk(10)]), [false]);
    assert_eq!(nights(version, [shrunk(7), shrunk(13)]), [false, true]);
    let outage = (1..10).map(|_| loans(0..100));
    assert_eq!(nights(version, outage.chain([shrunk(10)])), [&[false; 9][..], &[true]].concat());
    assert_eq!(nights(version, (0..12).map(|_| shrunk(12))), [false; 12]);
}

#[test]
fn days_widen_the_limits_but_little_if_rejections_are_not_stored() {
    let (version, none) = (&train(loans(0..4000)), Hold::default());
    let passes = |days, hold, rows| {
        verdict(&USUAL, &Active { version, days, hold }, loans(0..rows)).objections.is_empty()
    };
    assert!(!passes(1.0, Some(&none), 2560) && passes(30.0, Some(&none), 2560));
    assert!(!passes(30.0, None, 2560) && passes(30.0, None, 3000));
    assert!(!passes(1000.0, Some(&none), 1500));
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
