//! Where a search starts: the frequent attributes, with equal objects merged, as bits or as lists.

use std::sync::Arc;

use super::node::{Layout, Node, suits_lists};
use super::sparse::{Rows, Sparse};
use crate::fca::clarified::{Clarified, Distinct, Repeats};
use crate::fca::crosses::{Crosses, DROPPED, places};
use crate::fca::incidence::Layout as Stored;
use crate::fca::{BitMatrix, BitSet, Incidence, bits, selection};
use crate::runtime::{Buffer, Control, Result};

pub struct Root {
    /// The least weight of an extent, which is not zero.
    pub floor: u64,
    /// The weight of all objects.
    pub weight: u64,
    /// The columns that reach the floor, rarest first.
    columns: Vec<Column>,
    bits: Option<Arc<Clarified>>,
    /// The context as lists. Empty if there are `bits`.
    pub lists: Sparse,
    /// Roughly the bytes of the largest node.
    pub node_bytes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Column {
    support: u64,
    attribute: u32,
    /// The column's number in the context of bits.
    source: u32,
}

impl Root {
    /// Equal rows count up to `max_weight` times, which is at least `floor`.
    pub fn new(
        context: &Incidence,
        floor: usize,
        max_weight: usize,
        control: &Control,
    ) -> Result<Self> {
        let frequent = context.frequent(floor);
        let supports = frequent.iter().map(|&attribute| context.supports()[attribute as usize]);
        let (distinct, attributes) = match context.layout() {
            Stored::Lists(crosses) if suits_lists(context.objects() as u64, supports, 1) => {
                return Self::of_lists(context, crosses, floor, max_weight, control);
            }
            Stored::Lists(crosses) => {
                let _rows =
                    control.reserve(BitMatrix::bytes_for(context.objects(), frequent.len()))?;
                let (rows, all) = (crosses.bits(&frequent, control)?, BitSet::full(frequent.len()));
                (Distinct::new(rows.rows(), &all, control)?, frequent)
            }
            Stored::Bits(bits) => {
                let frequent = BitSet::of_members(context.attributes(), &frequent);
                (Distinct::new(bits.rows().rows(), &frequent, control)?, context.frequent(0))
            }
        };
        let clarified = Clarified::new(&distinct, max_weight, control)?;
        Self::of_bits(clarified.into(), &attributes, floor, control)
    }

    /// `attributes` has the original number of each of the context's attributes.
    pub fn of_bits(
        context: Arc<Clarified>,
        attributes: &[u32],
        floor: usize,
        control: &Control,
    ) -> Result<Self> {
        let (objects, floor, mut columns) = (context.objects(), floor as u64, Vec::new());
        for (&attribute, source) in attributes.iter().zip(0..) {
            control.check()?;
            let support = selection::weight_within(objects, context.column(source as usize)) as u64;
            columns.extend((support >= floor).then_some(Column { support, attribute, source }));
        }
        columns.sort_unstable();
        let (weight, node_bytes) = (selection::weight(objects) as u64, context.bytes() / 2);
        Ok(Self {
            floor,
            weight,
            columns,
            bits: Some(context),
            lists: Sparse::default(),
            node_bytes,
        })
    }

    fn of_lists(
        context: &Incidence,
        crosses: &Crosses,
        floor: usize,
        max_weight: usize,
        control: &Control,
    ) -> Result<Self> {
        let (supports, mut frequent) = (context.supports(), context.frequent(floor));
        frequent.sort_unstable_by_key(|&attribute| (supports[attribute as usize], attribute));
        let places = places(&frequent, supports.len());
        let (mut distinct, mut row) =
            (Repeats::new(context.objects().min(1 << 17), control)?, Buffer::default());
        for object in 0..context.objects() {
            let attributes = crosses.rows.get(object);
            let (columns, mut length) = (row.resize(attributes.len(), control)?, 0);
            for &attribute in attributes {
                columns[length] = places[attribute as usize];
                length += usize::from(columns[length] != DROPPED);
            }
            distinct.add(&columns[..length], control)?;
        }
        let distinct = distinct.finish();
        let weights = || distinct.counts().iter().map(|&count| count.min(max_weight));
        let size = |(row, weight): (usize, usize)| {
            weight.count_ones() as usize * (1 + distinct.row(row).len())
        };
        let mut rows = Rows::with_room(weights().enumerate().map(size).sum(), control)?;
        let mut lists = Sparse::default();
        for shift in bits::ones(&[weights().fold(0, |digits, weight| digits | weight as u64)]) {
            for (row, _) in weights().enumerate().filter(|(_, weight)| weight >> shift & 1 == 1) {
                control.check()?;
                rows.push(distinct.row(row), shift as u32, control)?;
            }
        }
        lists.take(&mut rows, frequent.len(), control)?;
        let weight = weights().sum::<usize>() as u64;
        let column = |attribute: u32| {
            // With limited weights this support is not exact. It only tells whether the column has
            // all objects.
            let missing = context.objects() as u64 - supports[attribute as usize];
            Column { support: weight.saturating_sub(missing), attribute, source: 0 }
        };
        let most = frequent.last().map_or(0, |&attribute| supports[attribute as usize] as usize);
        let node_bytes =
            lists.bytes() / (2 * context.objects() / most.max(1)).max(1) + 32 * frequent.len();
        let columns = frequent.into_iter().map(column).collect();
        Ok(Self { floor: floor as u64, weight, columns, bits: None, lists, node_bytes })
    }

    pub fn columns(&self) -> usize {
        self.columns.len()
    }

    /// The attributes that all objects have. They are the last columns.
    pub fn shared(&self) -> impl Iterator<Item = u32> {
        let shared = self.columns.iter().rev().take_while(|column| column.support == self.weight);
        shared.map(|column| column.attribute)
    }

    /// Makes `node` the node of the empty set, with every column as a candidate.
    pub fn load(&self, node: &mut Node, control: &Control) -> Result<()> {
        node.columns.lay_out(0, self.columns.len());
        let attributes = node.columns.attributes.resize(self.columns.len(), control)?;
        attributes.iter_mut().zip(&self.columns).for_each(|(it, column)| *it = column.attribute);
        let Some(context) = &self.bits else { return node.use_lists(Layout::Root, control) };
        node.dense.clear(self.columns.len());
        for word in context.objects() {
            let line = node.dense.push_line(word.shift as u8, control)?;
            for (cell, column) in line.iter_mut().zip(&self.columns) {
                *cell = word.within(context.column(column.source as usize));
            }
        }
        Ok(())
    }

    /// With lists most of the work is at the root, so several walkers take turns at its candidates.
    pub fn divide(&self, root: Node, walkers: usize, control: &Control) -> Result<Vec<Node>> {
        const MOST_PARTS: usize = 8;
        let parts = if self.bits.is_some() { 1 } else { walkers.min(MOST_PARTS) };
        let (next, mut nodes) = (root.columns.next, vec![root]);
        for part in 1..parts {
            let mut node = Node::default();
            self.load(&mut node, control)?;
            node.columns.next = next.saturating_sub(part);
            nodes.push(node);
        }
        nodes.iter_mut().for_each(|node| node.columns.skipped = parts - 1);
        Ok(nodes)
    }
}
