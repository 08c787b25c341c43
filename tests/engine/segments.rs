//! Segments that are there are found, and luck is not.

use vkf_pg::runtime::Control;
use vkf_pg::segments::{SegmentSearch, Tally};
use vkf_pg::table::Table;
use vkf_pg::task::Options;

use crate::tables::{arranged, chance, customers, table};

/// The rows, the rate and the lower bound of each segment of the class `true`.
fn segments(mut source: Table) -> Vec<(u64, f64, f64)> {
    let (control, sample) = (&Control::unlimited(), arranged(source.clone(), &Options::default()));
    let search = SegmentSearch { class: Some("true"), top: 5, min_support: 20, max_conditions: 3 };
    let segments = search.run(&sample.table, sample.bond(), control).unwrap();
    let mut tally = Tally::new(&segments, control).unwrap();
    let named = segments.model.scale.columns();
    source.columns.retain(|column| named.iter().any(|it| it.name == column.spec.name));
    tally.add(&source, control).unwrap();
    tally.findings(1.0).iter().map(|it| (it.rows, it.rate, it.bounds[0])).collect()
}

/// The outcome's chance is `inside` for a tenth of the rows, and 0.1 for the others.
fn planted(number: usize, inside: f64) -> ([f64; 3], bool) {
    let values = [1, 2, 3].map(|salt| chance(number, salt));
    let rate = if values[0] < 0.4 && values[1] >= 0.75 { inside } else { 0.1 };
    (values, chance(number, 4) < rate)
}

#[test]
fn a_planted_segment_is_found_with_its_rate() {
    let found = segments(table(["a", "b", "c"], (0..6000).map(|row| planted(row, 0.5))));
    let [(rows, rate, low)] = found[..] else { panic!("{found:?}") };
    assert!((520..680).contains(&rows) && (0.43..0.57).contains(&rate) && low < 0.5, "{found:?}");
}

#[test]
fn neither_noise_nor_its_copies_make_a_segment() {
    for (first, loads) in (0..).step_by(10_000).zip([1, 1, 3, 8]) {
        let rows = (0..1500 * loads).map(|row| planted(first + row / loads, 0.1));
        assert_eq!(segments(table(["a", "b", "c"], rows)), [], "{loads} loads");
    }
}

#[test]
fn the_luck_of_groups_makes_no_segment() {
    for (seed, (count, rows_each)) in (0..).zip([(1500, 4), (400, 12), (100, 100), (40, 500)]) {
        assert_eq!(segments(customers(count, rows_each, 10 * seed)), [], "{rows_each} rows each");
    }
}

#[test]
fn a_segment_of_many_groups_is_found_with_wider_bounds() {
    let row = |row: usize| {
        let ([a, b, c], is_late) = planted(row / 10, 0.7);
        ([(row / 10) as f64, a, b, c + chance(row, 5)], is_late)
    };
    let found = segments(table(["customer_id", "a", "b", "c"], (0..20_000).map(row)));
    let [(rows, rate, low)] = found[..] else { panic!("{found:?}") };
    let error_of_single_rows = (rate * (1.0 - rate) / rows as f64).sqrt();
    assert!((0.6..0.8).contains(&rate) && rate - low > 7.0 * error_of_single_rows, "{found:?}");
}
