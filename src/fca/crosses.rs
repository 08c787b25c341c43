//! A sparse context as each object's list of attributes.

use std::sync::OnceLock;

use super::{BitMatrix, Lists, Members, bits};
use crate::runtime::{Buffer, Control, Result, checkpoint};

/// In [`places`], an attribute that was not chosen.
pub const DROPPED: u32 = u32::MAX;

pub struct Crosses {
    pub rows: Lists,
    attributes: usize,
    /// Built on first use, since many queries never ask for an extent.
    index: OnceLock<Index>,
}

/// Finds the objects that have some attributes.
pub struct Index {
    columns: Lists,
    signatures: Buffer<u64>,
}

/// For each of all `attributes`, its place among the `chosen`.
pub fn places(chosen: &[u32], attributes: usize) -> Vec<u32> {
    let mut places = vec![DROPPED; attributes];
    chosen.iter().zip(0..).for_each(|(&attribute, place)| places[attribute as usize] = place);
    places
}

/// A hash of a set with a bit for each member. A subset's signature has no bit that the set's
/// lacks.
fn signature(attributes: &[u32]) -> u64 {
    attributes.iter().fold(0, |bits, it| bits | 1 << (it.wrapping_mul(0x9e37_79b9) >> 26))
}

impl Crosses {
    pub fn new(rows: Lists, attributes: usize) -> Self {
        Self { rows, attributes, index: OnceLock::new() }
    }

    /// Builds the index on first use. Call this before starting threads, or each of them builds
    /// one.
    pub fn index(&self, control: &Control) -> Result<&Index> {
        if let Some(index) = self.index.get() {
            return Ok(index);
        }
        let mut signatures = Buffer::default();
        for (object, bits) in signatures.resize(self.rows.count(), control)?.iter_mut().enumerate()
        {
            control.check()?;
            *bits = signature(self.rows.get(object));
        }
        let columns = self.rows.transposed(self.attributes, control)?;
        Ok(self.index.get_or_init(|| Index { columns, signatures }))
    }

    pub fn row(&self, object: usize) -> Members {
        let mut row = Members::from_slice(self.rows.get(object));
        row.sort_unstable();
        row
    }

    pub fn intent(&self, objects: &[u32], control: &Control) -> Result<Members> {
        let mut counts = Buffer::<u32>::default();
        let counts = counts.reset(self.attributes, control)?;
        for &object in objects {
            control.check()?;
            self.rows.get(object as usize).iter().for_each(|&it| counts[it as usize] += 1);
        }
        let shared = counts.iter().zip(0..).filter(|&(&count, _)| count as usize == objects.len());
        Ok(shared.map(|(_, attribute)| attribute).collect())
    }

    /// The rows with only `attributes`, renumbered in order. The caller reserves the matrix's
    /// memory.
    pub fn bits(&self, attributes: &[u32], control: &Control) -> Result<BitMatrix> {
        let places = places(attributes, self.attributes);
        let mut matrix = BitMatrix::new(self.rows.count(), attributes.len());
        for object in 0..self.rows.count() {
            control.check()?;
            let row = matrix.row_mut(object);
            let places = self.rows.get(object).iter().map(|&it| places[it as usize]);
            places.filter(|&it| it != DROPPED).for_each(|place| bits::insert(row, place as usize));
        }
        Ok(matrix)
    }
}

impl Index {
    /// The objects that have all of `attributes`, in increasing order.
    pub fn extent<'a>(&'a self, attributes: &'a [u32]) -> impl Iterator<Item = u32> + 'a {
        let columns = attributes.iter().map(|&attribute| self.columns.get(attribute as usize));
        let (rarest, wanted) = (columns.clone().min_by_key(|it| it.len()), signature(attributes));
        let all = 0..if rarest.is_none() { self.signatures.len() as u32 } else { 0 };
        let has_all = move |object: &u32| {
            wanted & !self.signatures[*object as usize] == 0
                && (attributes.len() == 1 || {
                    checkpoint();
                    columns.clone().all(|column| column.binary_search(object).is_ok())
                })
        };
        rarest.unwrap_or_default().iter().copied().filter(has_all).chain(all)
    }
}
