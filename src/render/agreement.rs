//! Checks everything that is derived from [`Feature::passing`] against it.

use super::term::{Term, spell_out_null, terms};
use crate::fca::{BitSet, bits};
use crate::runtime::Control;
use crate::runtime::random::{self, Generator};
use crate::scale::{
    Attribute, Axis, Feature, Leveler, Nulls, Passing, Scale, Test, Variable, Variables,
};
use crate::table::json::Facet;
use crate::table::testing::mixed_table;
use crate::table::{Cell, CellBuffer, Part, Table};

/// A value as its feature sees it: a level, and the levels of its items.
type Value = (u32, Vec<u32>);

fn value_of(feature: &Feature, cell: Cell) -> Value {
    let labels = feature.axis.labels();
    let level = |label: &[u8]| labels.iter().find(|it| it.0.as_bytes() == label).map(|it| it.1);
    match (cell, &feature.axis) {
        (Cell::Key(key), Axis::Interval(cuts)) => {
            (cuts.iter().filter(|&&cut| cut <= key).count() as u32, Vec::new())
        }
        (Cell::Label(label), _) => (level(label).unwrap_or(feature.other_level()), Vec::new()),
        (Cell::Items(items), _) => {
            (feature.other_level(), items.iter().filter_map(level).collect())
        }
        _ => (feature.scored_level(feature.null_level()), feature.typical_items().into()),
    }
}

fn passes(feature: &Feature, test: Test, (level, items): &Value) -> bool {
    match feature.passing(test) {
        Passing::Item(item) => items.contains(&item),
        passing => passing.contains(*level),
    }
}

/// Enough values to tell any two tests apart.
fn telling_values(feature: &Feature) -> Vec<Value> {
    let other = feature.other_level();
    let ordinary = |level| match feature.axis {
        Axis::Set(_) => (other, vec![level]),
        _ => (level, Vec::new()),
    };
    (0..other).map(ordinary).chain([(other, Vec::new()), (other + 1, Vec::new())]).collect()
}

/// Reads a term as a person would, knowing nothing of levels.
fn is_true(term: &Term, variable: &Variable, cell: Cell) -> bool {
    let number = |label: &str| label.replace("2000-01-", "").parse::<f64>().unwrap();
    let of_key = |key| number(&variable.ordered().label(key));
    let lists = |labels: &[&str], label: &[u8]| labels.iter().any(|it| it.as_bytes() == label);
    match (term, cell) {
        (Term::Null, _) => matches!(cell, Cell::Null),
        (Term::NotAmong { excludes_null, .. }, Cell::Null) => !excludes_null,
        (_, Cell::Null) => false,
        (Term::NotNull, _) => true,
        (Term::Among(labels), Cell::Label(label)) => lists(labels, label),
        (Term::NotAmong { labels, .. }, Cell::Label(label)) => !lists(labels, label),
        (Term::Between { low, high }, Cell::Key(key)) => {
            low.as_ref().is_none_or(|low| number(low) <= of_key(key))
                && high.as_ref().is_none_or(|high| of_key(key) < number(high))
        }
        (Term::Exactly(label), Cell::Key(key)) => number(label) == of_key(key),
        (Term::Has(item), Cell::Items(items)) => items.iter().any(|it| it == item.as_bytes()),
        _ => panic!("the term does not fit {cell:?}"),
    }
}

/// A feature that lacks some of the variable's values, as it does in prediction.
fn random_feature(
    variable: &Variable,
    nulls: Nulls,
    is_typical: bool,
    rng: &mut Generator,
) -> Feature {
    let mut axis = variable.plain_axis(12, &Control::unlimited()).unwrap();
    if let Axis::Order(ranks) = &mut axis {
        ranks.truncate(3 + random::below(rng, 2));
    }
    let mut feature = variable.feature(axis, random::below(rng, 3) > 0);
    if is_typical || !matches!(&feature.part, Some(Part::Json(it)) if it.facet != Facet::Scalar) {
        feature.nulls = nulls;
    }
    let levels = 0..feature.other_level();
    feature.typical = match feature.axis {
        _ if !is_typical => Vec::new(),
        Axis::Set(_) if feature.part.is_some() => Vec::new(),
        Axis::Set(_) => levels.filter(|_| random::below(rng, 2) == 0).collect(),
        _ => vec![random::below(rng, levels.len()) as u32],
    };
    let mut levels = feature.base_levels();
    (0..levels.universe()).filter(|_| random::below(rng, 4) > 0).for_each(|it| levels.insert(it));
    feature.restricted(&Vec::from_iter(levels.ones())).0
}

fn check_attributes(scale: &Scale, table: &Table, variables: &Variables) {
    let (control, leveler) = (Control::unlimited(), Leveler::new(scale));
    let extents = scale.extents(variables, &control).unwrap();
    let counts = Vec::from_iter(extents.rows().map(|extent| bits::count(extent) as u64));
    assert_eq!(scale.supports(variables, &control).unwrap(), counts);
    let lists = scale.lists(variables, counts.iter().sum::<u64>() as usize, &control).unwrap();
    let columns = lists.transposed(counts.len(), &control).unwrap();
    for (index, extent) in extents.rows().enumerate() {
        assert!(bits::ones(extent).eq(columns.get(index).iter().map(|&row| row as usize)));
    }
    let in_full = |it| Variable::in_full(it, table.rows);
    let variables = Vec::from_iter(variables.list.iter().map(in_full));
    let (mut levels, mut buffer) = (leveler.levels(), CellBuffer::default());
    for row in 0..table.rows {
        leveler.read_row(table, row, &mut buffer, &mut levels);
        let of_row = levels.attributes(scale);
        for (index, &Attribute { feature, test }) in scale.attributes().iter().enumerate() {
            let cell = variables[feature].cells.get(row, &mut buffer);
            let feature = &scale.features()[feature];
            let expected = passes(feature, test, &value_of(feature, cell));
            assert_eq!(of_row.has(index), expected, "{test:?} of {cell:?} in {feature:?}");
            // Extents are those of training rows, where a set with typical items is never NULL.
            if feature.typical_items().is_empty() {
                assert_eq!(bits::contains(extents.row(index), row), expected);
            }
        }
    }
}

fn check_implications(feature: &Feature) {
    let (tests, values) = (feature.tests(), telling_values(feature));
    for (&test, &other) in tests.iter().flat_map(|a| tests.iter().map(move |b| (a, b))) {
        let follows = |value| !passes(feature, test, value) || passes(feature, other, value);
        let expected = values.iter().all(follows);
        assert_eq!(feature.implies(test, other), expected, "{test:?}, {other:?} in {feature:?}");
    }
}

fn check_conjunction(scale: &Scale, index: usize, variable: &Variable, premise: &BitSet) {
    let feature = &scale.features()[index];
    let tests = Vec::from_iter(premise.ones().map(|it| scale.attributes()[it].test));
    let all_pass = |value: &Value| tests.iter().all(|&test| passes(feature, test, value));
    let kept = scale.conditions(premise).pop().map_or(Vec::new(), |(_, kept)| kept);
    let levels = (0..=feature.null_level()).filter(|&level| all_pass(&(level, Vec::new())));
    assert!(feature.levels_passing(&kept).eq(levels), "{tests:?} in {feature:?}");

    if !matches!(feature.axis, Axis::Taxonomy(_)) && telling_values(feature).iter().any(all_pass) {
        let is_needed = |&test| kept.iter().all(|&it| it == test || !feature.implies(it, test));
        assert!(kept.iter().all(is_needed), "{kept:?} in {feature:?}");
    }

    let mut terms = terms(feature, variable.spec.kind_of(feature.part.as_ref()), &kept);
    let (or_null, mut buffer) = (spell_out_null(feature, &kept, &mut terms), CellBuffer::default());
    for row in 0..variable.cells.rows() {
        let cell = variable.cells.get(row, &mut buffer);
        let found = terms.iter().all(|term| is_true(term, variable, cell))
            || or_null && matches!(cell, Cell::Null);
        assert_eq!(found, all_pass(&value_of(feature, cell)), "{tests:?}, {cell:?}, {feature:?}");
    }
}

#[test]
fn every_form_of_a_condition_agrees_with_its_definition() {
    for (seed, rows) in (0..24).zip([0, 1, 63, 64, 65, 150].into_iter().cycle()) {
        let (table, mut rng) = (mixed_table(seed, rows), random::generator(seed, 1));
        let control = Control::unlimited();
        let variables = Variables::of(&table, &control).unwrap();
        let plain = [Nulls::Absent, Nulls::Unseen, Nulls::Value].map(|nulls| (nulls, false));
        for (nulls, is_typical) in plain.into_iter().chain([(Nulls::Rare, true)]) {
            let features =
                variables.list.iter().map(|it| random_feature(it, nulls, is_typical, &mut rng));
            let scale = Scale::checked(table.specs(), features.collect()).unwrap();
            check_attributes(&scale, &table, &variables);
            for (index, variable) in variables.list.iter().enumerate() {
                check_implications(&scale.features()[index]);
                for one_in in (1..8).cycle().take(20) {
                    let own = scale.attributes_of(index);
                    let chosen = own.filter(|_| random::below(&mut rng, one_in) == 0);
                    let premise = BitSet::from_members(scale.attributes().len(), chosen);
                    check_conjunction(&scale, index, variable, &premise);
                }
            }
        }
    }
}
