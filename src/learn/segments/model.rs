//! Segments as the hypotheses of a model, which can write them as SQL and apply them to rows.

use super::condition::Condition;
use super::search::Segment;
use crate::fca::BitSet;
use crate::learn::Task;
use crate::learn::weighted::Data;
use crate::model::{Hypothesis, Model};
use crate::scale::{Attribute, Axis, Feature, Scale, Test};
use crate::table::Result;

/// Each condition has a feature of its own, and the scale has only the columns of those.
pub fn of_segments(task: &Task, data: &Data, segments: &[Segment]) -> Result<Model> {
    let mut conditions = Vec::from_iter(segments.iter().flat_map(|it| &it.conditions));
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
    let hypothesis = |segment: &Segment| {
        let features =
            segment.conditions.iter().filter_map(|it| conditions.binary_search(&it).ok());
        let attributes = features.flat_map(|feature| {
            tests[feature].iter().map(move |&test| Attribute { feature, test })
        });
        let members = attributes.filter_map(|it| scale.index_of(it));
        let premise = BitSet::from_members(scale.attributes().len(), members);
        let (intent, support, counter_examples) = (premise.clone(), 0, 0);
        Hypothesis { id: 0, class: 0, weight: 1.0, intent, premise, support, counter_examples }
    };
    let hypotheses = segments.iter().map(hypothesis).collect();
    Ok(task.model(scale, hypotheses))
}

/// The feature with only the levels that the condition names, and the condition's tests of it.
fn feature_of(condition: &Condition, working: &Feature) -> (Feature, Vec<Test>) {
    let mut levels = working.base_levels();
    for mut test in condition.tests.iter().copied() {
        test.level().into_iter().for_each(|level| levels.insert(*level as usize));
    }
    let (mut feature, originals) = working.restricted(&Vec::from_iter(levels.ones()));
    // NULL then fails a comparison, as it does in SQL.
    feature.typical.clear();
    if let (Axis::Nominal(labels), true) = (&feature.axis, condition.is_list()) {
        let axis = Axis::Order(vec![Vec::new(), labels.clone()]);
        return (Feature { axis, negations: false, ..feature }, vec![Test::AtLeast(1)]);
    }
    let tests = feature.tests().into_iter().zip(originals);
    (feature, tests.filter(|it| condition.tests.contains(&it.1)).map(|it| it.0).collect())
}
