//! A model's premises taken apart into conditions, each with the share of the rows that meet it.
//! Importance, effects and reasons are all worked out from these.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Range;

use hashbrown::HashMap;

use super::Census;
use super::partition::{Block, partition, runs};
use crate::model::{Hypothesis, Model};
use crate::runtime::{Control, Result, checkpoint};
use crate::scale::{Axis, Feature, Scale, Test};
use crate::table::{Detail, Part};

/// What an explanation speaks of: the value of a column or of a part of it, or whether a set has
/// one item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cause {
    pub column: usize,
    pub detail: Option<Detail>,
    /// All the features that read the value.
    pub features: Range<usize>,
    pub item: Option<u32>,
    pub(super) conditions: Range<usize>,
}

impl Cause {
    fn new(scale: &Scale, features: Range<usize>, item: Option<u32>, first: usize) -> Self {
        let Feature { column, part, axis, .. } = &scale.features()[features.start];
        let detail = match (&scale.columns()[*column].reading, axis, item) {
            (reading, Axis::Set(words), Some(word)) if reading.has_words() => {
                Some(Detail::Word(words[word as usize].clone()))
            }
            _ => part.as_ref().and_then(Part::detail),
        };
        Self { column: *column, detail, features, item, conditions: first..first }
    }

    /// The column's name, with the word, position or calendar part.
    pub fn name(&self, scale: &Scale) -> String {
        let column = &scale.columns()[self.column].name;
        self.detail.as_ref().map_or_else(|| column.clone(), |detail| detail.name(column))
    }
}

/// All that a premise asks of one cause.
pub(super) struct Condition {
    pub cause: usize,
    /// Features of the cause, each with its tests.
    pub parts: Vec<(usize, Vec<Test>)>,
    /// The share of the training rows that meet the condition.
    pub share: f64,
}

pub(super) struct Premise {
    pub conditions: Vec<u32>,
    /// The share of the training rows that meet all the conditions.
    pub coverage: f64,
}

pub struct Attribution {
    /// The causes, in the order of the features.
    pub(super) causes: Vec<Cause>,
    /// The conditions, in the order of their causes.
    pub(super) conditions: Vec<Condition>,
    /// The premise of each hypothesis.
    pub(super) premises: Vec<Premise>,
    /// The cause of each slope, in the order of the model's first hypotheses, which are its slopes.
    /// A slope's cause that has no conditions comes last in `causes`.
    pub(super) causes_of_slopes: Vec<usize>,
    /// For each feature, the share of the training rows at each level.
    pub(super) shares: Vec<Vec<f64>>,
    /// The counts of groups of labels, as [`Census::groups`] gives them.
    groups: HashMap<usize, Vec<u64>>,
}

impl Attribution {
    /// Without a memory budget: for a model that was just trained, whose training has freed enough
    /// memory.
    pub fn new(model: &Model, census: &Census) -> Self {
        Self::within(model, census, &Control::unlimited()).expect("nothing stops it")
    }

    pub fn within(model: &Model, census: &Census, control: &Control) -> Result<Self> {
        /// The bytes of a distinct condition, while it is both in the map and in the list.
        const CONDITION_BYTES: usize = 256;
        let mut memory = control.reserve(24 * model.scale.attributes().len())?;
        let (scale, rows, shares) = (&model.scale, model.rows(), census.shares(model));
        let run_of = Vec::from_iter(runs(scale).flat_map(|run| vec![run.clone(); run.len()]));
        let mut found = BTreeMap::new();
        let mut premise = |hypothesis: &Hypothesis| {
            let (mut conditions, known) = (Vec::new(), found.len());
            let mut add = |item, parts: Vec<(usize, Vec<Test>)>| {
                let (key, next) = ((run_of[parts[0].0].start, item, parts), found.len());
                conditions.push(*found.entry(key).or_insert(next as u32));
            };
            let all = scale.conditions(&hypothesis.premise);
            for parts in all.chunk_by(|a, b| run_of[a.0] == run_of[b.0]) {
                let [(feature, tests)] = parts else {
                    add(None, parts.to_vec());
                    continue;
                };
                for tests in tests.chunk_by(|&a, &b| item_of(a).or(item_of(b)).is_none()) {
                    add(item_of(tests[0]), vec![(*feature, tests.to_vec())]);
                }
            }
            memory
                .grow(64 + 4 * conditions.capacity() + CONDITION_BYTES * (found.len() - known))?;
            Ok(Premise { conditions, coverage: census.coverage(hypothesis, rows) })
        };
        let mut premises = model.hypotheses.iter().map(&mut premise).collect::<Result<Vec<_>>>()?;

        let (mut causes, mut conditions) = (Vec::<Cause>::new(), Vec::new());
        let mut numbers = vec![0; found.len()];
        let (groups, mut blocks) = (census.groups(model), OnceCell::new());
        for (number, ((first, item, parts), first_number)) in found.into_iter().enumerate() {
            checkpoint();
            if causes.last().is_none_or(|last| (last.features.start, last.item) != (first, item)) {
                causes.push(Cause::new(scale, run_of[first].clone(), item, number));
                blocks.take();
            }
            let cause = causes.len() - 1;
            (causes[cause].conditions.end, numbers[first_number as usize]) = (number + 1, number);
            let share = if let [(feature, tests)] = &parts[..] {
                share_passing(&scale.features()[*feature], tests, &shares[*feature])
            } else {
                let counts = groups.get(&first).map_or(&[][..], Vec::as_slice);
                let blocks =
                    blocks.get_or_init(|| partition(scale, run_of[first].clone(), &shares, counts));
                let meeting = blocks.iter().filter(|it| it.meets(scale, &parts));
                meeting.fold(0.0, |sum, it| sum + it.share).min(1.0)
            };
            conditions.push(Condition { cause, parts, share });
        }
        for Premise { conditions: own, coverage } in &mut premises {
            own.iter_mut().for_each(|it| *it = numbers[*it as usize] as u32);
            if let (&[only], Census::Counts(_)) = (&own[..], census) {
                *coverage = conditions[only as usize].share;
            }
        }
        let mut causes_of_slopes = Vec::new();
        for feature in model.sloped().filter_map(|it| scale.whole_feature(it.2.column)) {
            let known = causes.iter().position(|it| it.features.start == feature);
            causes_of_slopes.push(known.unwrap_or(causes.len()));
            causes.extend(
                known
                    .is_none()
                    .then(|| Cause::new(scale, feature..feature + 1, None, conditions.len())),
            );
        }
        Ok(Self { causes, conditions, premises, causes_of_slopes, shares, groups })
    }

    /// The partition of the rows by a cause that has several features.
    pub(super) fn blocks(&self, scale: &Scale, cause: &Cause) -> Vec<Block> {
        let counts = self.groups.get(&cause.features.start).map_or(&[][..], Vec::as_slice);
        partition(scale, cause.features.clone(), &self.shares, counts)
    }

    /// Roughly the memory that the attribution holds.
    pub fn bytes(&self) -> usize {
        let of_premises = self.premises.iter().map(|it| 48 + 4 * it.conditions.capacity());
        let of_shares = self.shares.iter().map(|it| 40 + 8 * it.len());
        let of_groups = self.groups.values().map(|it| 40 + 8 * it.len());
        160 * (self.causes.len() + self.conditions.len())
            + of_premises.chain(of_shares).chain(of_groups).sum::<usize>()
    }

    pub(super) fn conditions_of<'a>(
        &'a self,
        premise: &'a Premise,
    ) -> impl Iterator<Item = &'a Condition> + Clone {
        premise.conditions.iter().map(|&it| &self.conditions[it as usize])
    }

    /// Whether every premise speaks of at most one column.
    pub fn is_additive(&self) -> bool {
        self.premises.iter().all(|premise| {
            let mut columns = self.conditions_of(premise).map(|it| self.causes[it.cause].column);
            columns.next().is_none_or(|first| columns.all(|column| column == first))
        })
    }
}

fn item_of(test: Test) -> Option<u32> {
    if let Test::Has(item) = test { Some(item) } else { None }
}

/// The levels of the rows that pass `tests`, where NULL and new labels are scored as they are in a prediction.
pub(super) fn levels_meeting<'a>(
    feature: &'a Feature,
    tests: &'a [Test],
) -> impl Iterator<Item = usize> + 'a {
    let (other, null) = (feature.other_level(), feature.null_level());
    let passes =
        |&level: &u32| tests.iter().all(|&it| feature.holds(it, feature.scored_level(level)));
    let levels = feature.levels_passing(tests).filter(move |&level| level < other);
    levels.chain([other, null].into_iter().filter(passes)).map(|level| level as usize)
}

fn share_passing(feature: &Feature, tests: &[Test], shares: &[f64]) -> f64 {
    let share = match item_of(tests[0]) {
        Some(item) if feature.typical_items().contains(&item) => {
            shares[item as usize] + shares[feature.null_level() as usize]
        }
        Some(item) => shares[item as usize],
        None => {
            // A set is at one of the last two levels, whatever its items.
            let first = if let Axis::Set(items) = &feature.axis { items.len() } else { 0 };
            levels_meeting(feature, tests).filter(|&it| it >= first).map(|it| shares[it]).sum()
        }
    };
    share.min(1.0)
}
