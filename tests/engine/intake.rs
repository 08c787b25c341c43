//! The sample depends on the rows alone, and guesses leave all of them in it.

use vkf_pg::diagnose::{Finding, TargetRule, TargetType};
use vkf_pg::intake::{Finished, Sample, Wishes};
use vkf_pg::runtime::Control;
use vkf_pg::table::{Cell, CellBuffer, Covering, Table};
use vkf_pg::task::Options;

use crate::tables::{arranged, chance, loan, loans, table};

/// The digests of the arranged sample, when the rows of `source` arrive in the given order.
fn streamed(source: &Table, order: &[usize], options: &Options, budget: usize) -> Vec<u64> {
    let (control, rule) =
        (&Control::new(budget), TargetRule::new(TargetType::Other, options, None));
    let mut sample = Sample::new(source.without_rows(), rule, options, control);
    let collected = loop {
        for (count, &row) in order.iter().enumerate() {
            let buffer = &mut CellBuffer::default();
            let target = source.target.as_ref().unwrap().cells.get(row, buffer);
            assert!(sample.admit(target, Cell::Null).unwrap());
            for (column, given) in sample.table.columns.iter_mut().zip(&source.columns) {
                column.cells.push(given.cells.get(row, buffer));
            }
            if count % 100 == 0 {
                sample.tend(control).unwrap();
            }
        }
        match sample.finish(control).unwrap() {
            Finished::Done(collected) => break collected,
            Finished::Again(empty) => sample = empty,
        }
    };
    let settled = collected.settle_target(control).unwrap();
    let sample = settled.arrange(&Wishes::default(), options, control).unwrap();
    assert_eq!(sample.counts.seen(), source.rows as u64);
    sample.table.digests(Covering::Target, control).unwrap()
}

#[test]
fn the_order_of_the_rows_has_no_say_in_the_sample() {
    const ROWS: usize = 60_000;
    let kinds: [fn(usize) -> usize; 4] =
        [|row| row, |row| row / 3, |row| row % 50, |row| if row % 4 == 0 { 0 } else { row }];
    let mut shuffled = Vec::from_iter(0..ROWS);
    shuffled.sort_by(|&a, &b| chance(a, 7).total_cmp(&chance(b, 7)));
    let orders = [Vec::from_iter(0..ROWS), Vec::from_iter((0..ROWS).rev()), shuffled];
    for kind in kinds {
        let source = loans((0..ROWS).map(kind));
        for (max_rows, budget) in [(Some(3000), 1 << 30), (None, 1 << 20)] {
            let options = &Options { max_rows, ..Options::default() };
            let [first, others @ ..] =
                orders.each_ref().map(|it| streamed(&source, it, options, budget));
            assert!((3000..ROWS).contains(&first.len()), "{} rows", first.len());
            assert!(others.iter().all(|other| *other == first));
        }
    }
}

#[test]
fn copies_are_found_and_kept() {
    let sample = arranged(loans((0..3000).map(|row| row / 3)), &Options::default());
    assert_eq!((sample.table.rows, sample.table.original_count()), (3000, 1000));
    assert_eq!(sample.findings, [Finding::Copies(2000)]);
}

#[test]
fn rows_that_are_equal_by_nature_are_no_copies() {
    let idle = |row| if row % 4 == 0 { ([0.0; 2], chance(row, 5) < 0.02) } else { loan(row) };
    let order = |row| (loan((300.0 * chance(row, 6)) as usize).0, loan(row).1);
    let lookup = |row| loan((100.0 * chance(row, 6).powi(2)) as usize);
    let survey = |row| (loan(row).0.map(|answer| (12.0 * answer).floor()), loan(row).1);
    let kinds: [&dyn Fn(usize) -> ([f64; 2], bool); 4] = [&idle, &order, &lookup, &survey];
    for kind in kinds {
        let sample = arranged(table(["a", "b"], (0..4000).map(kind)), &Options::default());
        assert_eq!((sample.table.original_count(), &sample.findings[..]), (4000, &[][..]));
    }
}
