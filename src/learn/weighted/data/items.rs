//! Features of which a row has any number of attributes: sets and taxonomies.

use super::{Layout, PACKED_ROWS};
use crate::runtime::{Control, Result, checkpoint};
use crate::scale::{Feature, Passing, Test};
use crate::table::Cells;

/// An item that one row in this many has is kept as a column of bytes.
pub const DENSE: usize = 16;

/// The positions that have one item.
pub enum Extent {
    /// 1 or 0 for each position, padded like a column of levels.
    Dense(Vec<u8>),
    /// Increasing positions.
    Sparse(Vec<u32>),
    /// The increasing positions that lack it.
    AllBut(Vec<u32>),
}

/// The items are the feature's attributes, in their order.
pub struct Items {
    pub tests: Vec<Test>,
    pub extents: Vec<Extent>,
}

impl Items {
    /// `reserve` claims memory for as long as the items live.
    pub fn new(
        feature: &Feature,
        cells: &Cells,
        layout: &Layout,
        reserve: impl Fn(usize) -> Result<()>,
        control: &Control,
    ) -> Result<Self> {
        let tests = feature.tests();
        let reader = Reader::new(feature, cells);
        let mut counts = vec![0; tests.len()];
        for row in 0..layout.len() {
            control.check()?;
            reader.for_each_item(row, |item| counts[item as usize] += 1);
        }
        let padded = layout.len().next_multiple_of(PACKED_ROWS);
        let is_dense = |count: usize| count * DENSE >= padded;
        let bytes = |&count: &usize| 48 + if is_dense(count) { padded } else { 4 * count };
        reserve(counts.iter().map(bytes).sum::<usize>())?;

        let empty = |&count: &usize| match is_dense(count) {
            true => Extent::Dense(vec![0; padded]),
            false => Extent::Sparse(Vec::with_capacity(count)),
        };
        let mut extents: Vec<Extent> = counts.iter().map(empty).collect();
        for (position, &row) in layout.rows.iter().enumerate() {
            control.check()?;
            reader.for_each_item(row as usize, |item| match &mut extents[item as usize] {
                Extent::Dense(flags) => flags[position] = 1,
                Extent::Sparse(positions) | Extent::AllBut(positions) => {
                    positions.push(position as u32)
                }
            });
        }
        Ok(Self { tests, extents })
    }

    /// `test` is one of the feature's attributes.
    #[inline(always)]
    pub fn extent(&self, test: Test) -> &Extent {
        match test {
            Test::Has(item) | Test::Within(item) => &self.extents[item as usize],
            _ => &self.extents[self.tests.partition_point(|&it| it < test)],
        }
    }
}

/// Turns a row of the table into items.
struct Reader<'a> {
    cells: &'a Cells,
    /// The items that each code of the dictionary stands for.
    of_code: Vec<Vec<u32>>,
    of_null: Vec<u32>,
}

impl<'a> Reader<'a> {
    fn new(feature: &Feature, cells: &'a Cells) -> Self {
        let mut of_level = vec![Vec::new(); feature.null_level() as usize + 1];
        for (test, item) in feature.tests().into_iter().zip(0..) {
            checkpoint();
            match feature.passing(test) {
                Passing::Item(level) => of_level[level as usize].push(item),
                passing => {
                    passing.ranges().flatten().for_each(|it| of_level[it as usize].push(item))
                }
            }
        }
        let mut items = |level: u32| std::mem::take(&mut of_level[level as usize]);
        let of_null = items(feature.null_level());
        Self {
            cells,
            of_null,
            of_code: feature.code_levels(cells).into_iter().map(items).collect(),
        }
    }

    #[inline]
    fn for_each_item(&self, row: usize, mut visit: impl FnMut(u32)) {
        let codes = match self.cells {
            _ if self.cells.is_null(row) => return self.of_null.iter().copied().for_each(visit),
            Cells::Labels { codes, .. } => &codes[row..=row],
            _ => self.cells.items(row),
        };
        for &code in codes {
            self.of_code[code as usize].iter().for_each(|&item| visit(item));
        }
    }
}
