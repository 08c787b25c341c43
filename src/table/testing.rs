//! Seeded tables for property tests.

use std::collections::BTreeMap;

use super::json::{self, Tag};
use super::{Calendar, Cell, ColumnSpec, Kind, Ordered, Scalar, Scaling, Table, Texts, Unit};
use crate::runtime::random::{self, Generator};

/// Random rows with a column of every scale, NULLs in each, and three random classes.
pub fn mixed_table(seed: u64, rows: usize) -> Table {
    let text = |name, scaling| ColumnSpec { scaling, ..ColumnSpec::labels(name) };
    let parents = [("a", "ab"), ("b", "ab"), ("ab", "all"), ("c", "all")];
    let parents =
        BTreeMap::from(parents.map(|(child, parent)| (child.into(), vec![parent.into()])));
    let specs = vec![
        ColumnSpec::new("count", Kind::Scalar(Scalar::Ordered(Ordered::Integer)), "integer"),
        text("plain", Scaling::Nominal),
        ColumnSpec { null_is_value: false, ..text("optional", Scaling::Nominal) },
        text("ranked", Scaling::Order(["c", "a", "d", "b"].map(String::from).into())),
        text("nested", Scaling::Taxonomy(parents)),
        ColumnSpec::new("tags", Kind::Array(Scalar::Text), "text[]"),
        ColumnSpec::new("flags", Kind::Bits, "bit"),
        ColumnSpec::new("document", Kind::Jsonb, "jsonb"),
        ColumnSpec {
            scaling: Scaling::Vector,
            ..ColumnSpec::new("counts", Kind::Array(Scalar::Ordered(Ordered::Integer)), "integer[]")
        },
        ColumnSpec {
            scaling: Scaling::Calendar(Calendar {
                zone: None,
                units: vec![Unit::Weekday, Unit::Day],
                has_moment: true,
            }),
            ..ColumnSpec::new("day", Kind::Scalar(Scalar::Ordered(Ordered::Date)), "date")
        },
    ];
    let mut table = Table::new(specs, Some("class"), None);
    let mut rng = random::generator(seed, 0);
    for _ in 0..rows {
        for column in &mut table.columns {
            let positions: Vec<u32> = (0..4).filter(|_| random::below(&mut rng, 2) == 0).collect();
            let items = random_items(&mut rng, column.spec.kind);
            let keys = Vec::from_iter(positions.iter().map(|&it| (it != 2).then_some(it.into())));
            column.cells.push(match column.spec.kind {
                _ if random::below(&mut rng, 8) == 0 => Cell::Null,
                Kind::Scalar(Scalar::Ordered(_)) => Cell::Key(random::below(&mut rng, 20) as i64),
                Kind::Scalar(_) => Cell::Label(letter(&mut rng, 4)),
                _ if column.spec.scaling == Scaling::Vector => Cell::Vector(&keys),
                Kind::Bits => Cell::Bits(&positions, 5),
                _ => Cell::Items(&items),
            });
        }
        table
            .target
            .iter_mut()
            .for_each(|target| target.cells.push(Cell::Label(letter(&mut rng, 3))));
        table.rows += 1;
    }
    table
}

fn letter(rng: &mut Generator, choices: usize) -> &'static [u8] {
    &b"abcd"[random::below(rng, choices)..][..1]
}

fn random_items(rng: &mut Generator, kind: Kind) -> Texts {
    let mut items = Texts::default();
    if !kind.is_json() {
        (0..random::below(rng, 4)).for_each(|_| items.push(letter(rng, 4)));
        return items;
    }
    json::push_leaf(&mut items, b"", Tag::Container, b"");
    for path in [&b"x\0"[..], b"y\0"] {
        let digit = random::below(rng, 5).to_string();
        match random::below(rng, 4) {
            0 => json::push_leaf(&mut items, path, Tag::Scalar, format!("\"{digit}\"").as_bytes()),
            1 => json::push_leaf(&mut items, path, Tag::Number, digit.as_bytes()),
            2 => {
                json::push_leaf(&mut items, path, Tag::Container, b"");
                json::push_leaf(&mut items, path, Tag::Element, digit.as_bytes());
            }
            _ => {}
        }
    }
    items
}
