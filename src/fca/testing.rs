//! Seeded inputs for property tests.

use super::{BitMatrix, BitSet, Context, Incidence, Lists, bits};
use crate::runtime::Control;
use crate::runtime::random::{self, Generator};

pub fn random_set(rng: &mut Generator, universe: usize, density: f64) -> BitSet {
    BitSet::from_members(universe, (0..universe).filter(|_| random::unit(rng) < density))
}

pub fn random_matrix(rng: &mut Generator, height: usize, width: usize, density: f64) -> BitMatrix {
    let mut matrix = BitMatrix::new(0, width);
    (0..height).for_each(|_| matrix.push(&random_set(rng, width, density)));
    matrix
}

pub fn random_context(
    rng: &mut Generator,
    objects: usize,
    attributes: usize,
    density: f64,
) -> Context {
    let rows = random_matrix(rng, objects, attributes, density);
    Context::from_rows(rows, &Control::unlimited()).unwrap()
}

/// Columns of random levels, some of them rare. Each is nominal, or has thresholds both ways.
pub fn scaled_context(rng: &mut Generator, objects: usize, columns: &[(usize, bool)]) -> Context {
    let mut extents = BitMatrix::new(0, objects);
    for &(levels, is_ordered) in columns {
        let level = |_| (random::unit(rng).powi(2) * levels as f64) as usize;
        let values = Vec::from_iter((0..objects).map(level));
        let tests: &[fn(&usize, &usize) -> bool] =
            if is_ordered { &[usize::lt, usize::ge] } else { &[usize::eq] };
        for (passes, level) in tests.iter().flat_map(|it| (0..levels).map(move |level| (it, level)))
        {
            let passing = (0..objects).filter(|&object| passes(&values[object], &level));
            extents.push(&BitSet::from_members(objects, passing));
        }
    }
    Context::from_columns(extents, &Control::unlimited()).unwrap()
}

/// The context as bits and as lists. The lists have the attributes in a shuffled order.
pub fn in_both_layouts(context: &Context) -> [Incidence; 2] {
    let control = &Control::unlimited();
    let mut order = Vec::from_iter(0..context.attributes());
    order.sort_by_key(|&attribute| random::hash(0, attribute as u64));
    let size = context.rows().rows().map(bits::count).sum();
    let rows = Lists::gather(context.objects(), size, control, |lists| {
        for &attribute in &order {
            bits::ones(context.column(attribute)).for_each(|it| lists.add(it, attribute as u32));
        }
        Ok(())
    });
    let as_bits = Incidence::of_bits(context.clone(), control.reserve(0).unwrap(), control);
    let as_bits = as_bits.unwrap();
    let supports = as_bits.supports().to_vec();
    [as_bits, Incidence::of_lists(rows.unwrap(), supports, control).unwrap()]
}
