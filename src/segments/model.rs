//! The conditions of segments as a model's hypotheses, which can be written as SQL and applied to rows.

use super::condition::Condition;
use super::search::Segment;
use crate::fca::BitSet;
use crate::learn::weighted::Data;
use crate::model::{Hypothesis, Model};
use crate::scale::{Attribute, Axis, Feature, Scale, Test};
use crate::table::Result;
use crate::task::Task;

pub struct Segments {
    /// The model's `positive` is the segments' class, and its scale has only their columns.
    pub model: Model,
    pub list: Vec<Description>,
}

pub struct Description {
    /// Indexes of hypotheses, and whether each must fire or must not.
    pub conditions: Vec<(usize, bool)>,
    /// What picking the segment's labels and items may have added to its rate by chance, in squared
    /// standard errors.
    pub luck: f64,
    /// What groups of rows add to the variance of the segment's rate, as a share of that variance.
    pub excess: f64,
}

impl Segments {
    pub(super) fn new(
        task: &Task,
        positive: Option<usize>,
        data: &Data,
        segments: &[(Segment, f64)],
    ) -> Result<Self> {
        let mut conditions = Vec::from_iter(segments.iter().flat_map(|it| &it.0.conditions));
        conditions.sort_unstable();
        conditions.dedup();
        let (mut features, tests): (Vec<Feature>, Vec<_>) =
            conditions.iter().map(|it| feature_of(it, &data.columns[it.feature].feature)).unzip();
        let mut columns = Vec::from_iter(features.iter().map(|it| it.column));
        columns.dedup();
        for feature in &mut features {
            feature.column = columns.partition_point(|&it| it < feature.column);
        }
        let specs = columns.iter().map(|&it| task.table.columns[it].spec.clone());
        let scale = Scale::new(specs.collect(), features)?;
        let hypothesis = |(feature, tests): (usize, Vec<Test>)| {
            let members =
                tests.into_iter().filter_map(|test| scale.index_of(Attribute { feature, test }));
            let premise = BitSet::from_members(scale.attributes().len(), members);
            let (id, intent) = (feature as i32 + 1, premise.clone());
            Hypothesis {
                id,
                class: 0,
                weight: 1.0,
                intent,
                premise,
                support: 0,
                counter_examples: 0,
            }
        };
        let hypotheses = tests.into_iter().enumerate().map(hypothesis).collect();
        let numbered =
            |it: &Condition| (conditions.partition_point(|&other| other < it), !it.is_absence);
        let describe = |&(ref segment, excess): &(Segment, f64)| Description {
            excess,
            conditions: segment.conditions.iter().map(numbered).collect(),
            luck: segment.conditions.iter().map(|it| it.luck(data)).sum(),
        };
        let model = Model { positive, hypotheses, ..task.model(scale, Vec::new()) };
        Ok(Self { model, list: segments.iter().map(describe).collect() })
    }
}

/// The feature with only the levels that the condition names, and the condition's tests of it.
fn feature_of(condition: &Condition, working: &Feature) -> (Feature, Vec<Test>) {
    let mut levels = working.base_levels();
    for mut test in condition.tests.iter().copied() {
        test.level().into_iter().for_each(|level| levels.insert(*level as usize));
    }
    if let (Axis::Taxonomy(groups), &[Test::Within(group)]) = (&working.axis, &condition.tests[..])
    {
        groups[group as usize].members.iter().for_each(|&member| levels.insert(member as usize));
    }
    let (mut feature, originals) = working.restricted(&Vec::from_iter(levels.ones()));
    // Without stand-ins, NULL fails a comparison, as it does in SQL.
    (feature.typical, feature.stand_in) = (Vec::new(), None);
    if let (Axis::Nominal(labels), true) = (&feature.axis, condition.is_list()) {
        let axis = Axis::Order(vec![Vec::new(), labels.clone()]);
        return (Feature { axis, negations: false, ..feature }, vec![Test::AtLeast(1)]);
    }
    let tests = feature.tests().into_iter().zip(originals);
    (feature, tests.filter(|it| condition.tests.contains(&it.1)).map(|it| it.0).collect())
}
