//! The source's rows as entities at moments.

use hashbrown::HashMap;

use super::{Derivation, Fingerprint, KeyIndex, joined_key};
use crate::runtime::{Control, Result, random, sorting};
use crate::table::{Column, ColumnSpec, NULL_CODE, Table, Texts};

/// Fewer entities are too few to hold some out, so only the time counts.
const LEAST_GROUPS: usize = 30;

pub struct Examples {
    /// The example for each value of the table's `key`. The key follows its row through any change
    /// of order.
    places: HashMap<i64, u32>,
    pub(super) as_of: Vec<i64>,
    /// Each example's priority, which is the same for all examples of an entity. Under a memory
    /// budget, the lowest stay.
    pub(super) priorities: Vec<u64>,
    /// A root for each of [`Derivation::source_keys`].
    pub(super) roots: Vec<Root>,
}

/// The entities that some columns of the source name, by rising priority.
pub(super) struct Root {
    pub columns: Vec<String>,
    pub keys: KeyIndex,
    /// The keys in their order of arrival, and each entity's place there.
    texts: Texts,
    arrivals: Vec<u32>,
    /// By entity: the lowest priority and the latest `as_of` of its examples.
    pub priorities: Vec<u64>,
    pub latest: Vec<i64>,
    /// Each example's entity, or `NULL_CODE` where a part of its key is NULL.
    pub of_example: Vec<u32>,
}

impl Examples {
    /// The bytes for each row and key, while the examples are being made.
    pub const BYTES_PER_ROW: usize = 144;

    /// `keys` has the labels of each of the derivation's source keys, and `as_of` a moment for each row.
    /// The table gets the roles by which its rows are held out.
    pub fn new(
        derivation: &Derivation,
        (keys, as_of): (&[Vec<&Column>], Vec<i64>),
        table: &mut Table,
        seed: u64,
        control: &Control,
    ) -> Result<Self> {
        let (rows, mut buffer) = (table.rows, Vec::new());
        let mut ids = Vec::from_iter(as_of.iter().map(|&it| random::hash(0, it as u64)));
        let (mut priorities, mut roots) = (Vec::with_capacity(rows), Vec::new());
        for (columns, names) in keys.iter().zip(derivation.source_keys()) {
            let (mut index, mut texts, mut codes) =
                (KeyIndex::default(), Texts::default(), Vec::with_capacity(rows));
            let key = |row, buffer: &mut _| {
                joined_key(columns.iter().map(|it| it.label_bytes(row)), buffer)
                    .map(Fingerprint::of)
            };
            for first in (0..rows).step_by(KeyIndex::BATCH) {
                control.check()?;
                let batch = Vec::from_iter(
                    (first..rows.min(first + KeyIndex::BATCH)).map(|it| key(it, &mut buffer)),
                );
                index.warm(batch.iter().flatten().copied());
                for (row, print) in (first..).zip(batch) {
                    let digest = print.map(Fingerprint::word);
                    ids[row] = random::hash(ids[row], digest.unwrap_or(0));
                    priorities.extend(
                        roots.is_empty().then(|| random::hash(seed, digest.unwrap_or(ids[row]))),
                    );
                    codes.push(print.map_or(NULL_CODE, |it| index.intern(it)));
                    if index.len() > texts.len() {
                        key(row, &mut buffer);
                        texts.push(&buffer);
                    }
                }
            }
            roots.push(Root::new(names, (index, texts, codes), (&priorities, &as_of), control)?);
        }

        let named = |name: &str, keys| Column::of_keys(ColumnSpec::numbers(name), keys);
        let entities = roots[0].keys.len();
        if (LEAST_GROUPS..rows).contains(&entities) {
            let groups = priorities.iter().map(|&it| it as i64).collect();
            table.group = Some(named(&derivation.entity.join(", "), groups));
        }
        if let Some(name) =
            derivation.as_of.as_ref().filter(|_| as_of.iter().any(|&it| it != as_of[0]))
        {
            table.time = Some(named(&name.column, as_of.clone()));
        }
        let places = ids.iter().map(|&it| it as i64).zip(0..).collect();
        table.key = Some(named("", ids.into_iter().map(|it| it as i64).collect()));
        Ok(Self { places, as_of, priorities, roots })
    }

    pub fn bytes(&self) -> usize {
        let root = |it: &Root| {
            it.keys.bytes() + it.texts.bytes() + 20 * it.keys.len() + 4 * it.of_example.len()
        };
        17 * self.places.capacity()
            + 16 * self.as_of.len()
            + self.roots.iter().map(root).sum::<usize>()
    }

    /// The example of a row of the table, or of any selection from it.
    #[inline]
    pub(super) fn of_row(&self, table: &Table, row: usize) -> usize {
        let id = table.key.as_ref().and_then(|it| it.cells.key(row));
        self.places[&id.expect("the rows have their keys")] as usize
    }

    pub(super) fn root(&self, key: &[String]) -> &Root {
        self.roots.iter().find(|it| it.columns == key).expect("each source key has a root")
    }
}

impl Root {
    fn new(
        columns: &[String],
        (mut keys, texts, mut of_example): (KeyIndex, Texts, Vec<u32>),
        (priorities, as_of): (&[u64], &[i64]),
        control: &Control,
    ) -> Result<Self> {
        let mut entities =
            Vec::from_iter((0..keys.len() as u32).map(|code| (u64::MAX, code, i64::MIN)));
        for (example, &code) in of_example.iter().enumerate() {
            if let Some((priority, _, latest)) = entities.get_mut(code as usize) {
                (*priority, *latest) =
                    (priorities[example].min(*priority), as_of[example].max(*latest));
            }
        }
        sorting::sort_by_key(&mut entities, |it| it.0, control)?;
        for tied in entities.chunk_by_mut(|a, b| a.0 == b.0) {
            sorting::sort_by_key(tied, |it| texts.get(it.1 as usize), control)?;
        }
        let (arrivals, mut places) =
            (Vec::from_iter(entities.iter().map(|it| it.1)), vec![0; keys.len()]);
        arrivals.iter().zip(0..).for_each(|(&code, place)| places[code as usize] = place);
        keys.renumber(&places);
        of_example
            .iter_mut()
            .filter(|it| **it != NULL_CODE)
            .for_each(|it| *it = places[*it as usize]);
        let (priorities, latest) = entities.iter().map(|it| (it.0, it.2)).unzip();
        Ok(Self {
            columns: columns.to_vec(),
            keys,
            texts,
            arrivals,
            priorities,
            latest,
            of_example,
        })
    }

    pub fn key(&self, entity: usize) -> &[u8] {
        self.texts.get(self.arrivals[entity] as usize)
    }

    /// How many entities have a priority of at most `priority`.
    pub fn count_up_to(&self, priority: u64) -> usize {
        self.priorities.partition_point(|&it| it <= priority)
    }

    #[inline]
    pub fn entity(&self, example: usize) -> Option<usize> {
        Some(self.of_example[example]).filter(|&it| it != NULL_CODE).map(|it| it as usize)
    }
}
