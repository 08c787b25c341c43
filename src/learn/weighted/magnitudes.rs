//! Plain segments of the rows in which a quantity has very different sizes.
//!
//! Steps that suit amounts of 1,000 drown those of 1, and steps that suit 1 never reach 1,000. So each such
//! segment is standardised by itself, and one training learns from all of them. Its rules then get a weight
//! for each segment, in that segment's units.

use super::boost::{Boosted, Rule};
use super::data::{Data, GROUP, Layout, LevelRange, Premise, Values};
use super::search::Aim;
use super::target::standard;
use crate::model::Quantity;
use crate::objective::{Link, Objective, Standard, weighted_quantile};
use crate::runtime::{Control, Reservation};
use crate::scale::{Attribute, Axis, Test};
use crate::task::{Result, Task};

const SAMPLED_ROWS: usize = 4096;
const MOST_SEGMENTS: usize = 6;
const LEAST_ROWS: f64 = 15.0;
/// The typical sizes on the two sides of a split differ by at least the first factor, and those of the
/// largest and the smallest segment by the second. Unequal weights drown a segment too, and count likewise.
const LEAST_FACTORS: [f64; 2] = [2.5, 50.0];
/// In logarithms: sizes further from the median count as this far, so that wild values decide no split.
const FARTHEST: f64 = 2.5;
/// The square of the standard errors by which two sides must differ.
const EVIDENCE: f64 = 40.0;

pub struct Magnitudes {
    objective: Objective,
    /// Every row is in one.
    segments: Vec<(Premise, Standard)>,
    /// By position: the segment, the standardised target, and in `layout` a weight with the mean 1 there.
    of_position: Vec<u8>,
    pub values: Vec<f32>,
    pub layout: Layout,
    _memory: Reservation,
}

/// Sampled positions, each with the logarithm of its size.
struct Node {
    premise: Premise,
    rows: Vec<(usize, f64)>,
    median: f64,
    split: Option<(f64, [Attribute; 2])>,
}

impl Magnitudes {
    /// `None` unless segments differ so much in size. It is also `None` if the user has limited the rules, since
    /// a segment adds its conditions to each rule, and repeats each.
    pub fn find(task: &Task, data: &Data, control: &Control) -> Result<Option<Self>> {
        let options = task.options;
        let is_limited =
            options.max_rules.or(options.max_conditions).is_some() || options.has_limits();
        let fits = |it: &Objective| !is_limited && (task.slopes == 0 || it.link() == Link::Log);
        let Some(objective) = task.objective.filter(fits) else { return Ok(None) };
        let (layout, value) =
            (data.layout, |position: usize| task.values[data.layout.rows[position] as usize]);
        let sample = (0..layout.len()).step_by(layout.len().div_ceil(SAMPLED_ROWS));
        let sizes =
            sample.filter(|&it| value(it) != 0.0).map(|it| (it, libm::log(value(it).abs())));
        let premises = grow(data, sizes.collect(), control)?;
        if premises.is_empty() {
            return Ok(None);
        }
        let memory = control.reserve(layout.bytes() + 29 * layout.len())?;
        let mut of_position = vec![0; layout.len()];
        data.match_premises(
            &Vec::from_iter(premises.iter().map(|it| &it[..])),
            0,
            &mut of_position,
        );
        of_position.iter_mut().for_each(|it| *it = it.trailing_zeros() as u8);
        let (mut values, mut weights) = (vec![0.0; layout.len()], layout.weights.clone());
        let mut segments = Vec::new();
        for (premise, segment) in premises.into_iter().zip(0..) {
            control.check()?;
            let positions =
                Vec::from_iter((0..layout.len()).filter(|&it| of_position[it] == segment));
            let own = Vec::from_iter(positions.iter().map(|&it| value(it)));
            let own_weights = Vec::from_iter(positions.iter().map(|&it| layout.weight(it)));
            let total = own_weights.iter().map(|&it| f64::from(it)).sum::<f64>();
            let mut standard = standard(&own, &own_weights, objective);
            for &position in &positions {
                values[position] = standard.apply(value(position));
                weights.get_mut(position).into_iter().for_each(|it| {
                    *it = (f64::from(*it) * own.len() as f64 / total.max(1e-300)) as f32
                });
            }
            if objective.link() == Link::Identity && own.iter().all(|&it| it == own[0]) {
                standard.spread = 0.0;
            }
            segments.push((premise, standard));
        }
        let layout = layout.with_weights(weights);
        Ok(Some(Self { objective, segments, of_position, values, layout, _memory: memory }))
    }

    /// Turns what was learned of the standardised targets into the target's units.
    pub fn restore(&self, Boosted { set, held_out, positions, .. }: &mut Boosted) -> Quantity {
        for (prediction, &position) in held_out.predictions.iter_mut().zip(&*positions) {
            let Standard { center, spread } =
                self.segments[usize::from(self.of_position[position as usize])].1;
            *prediction = center + spread * *prediction;
        }
        let (is_log, prior) = (self.objective.link() == Link::Log, set.priors[0]);
        let start = |it: &Standard| {
            if is_log { libm::log(it.spread) + prior } else { it.center + it.spread * prior }
        };
        let shared = if is_log { Vec::new() } else { std::mem::take(&mut set.rules) };
        set.priors[0] = self
            .segments
            .iter()
            .map(|it| start(&it.1))
            .min_by(|a, b| a.abs().total_cmp(&b.abs()))
            .unwrap_or(0.0);
        for (premise, standard) in &self.segments {
            let step = start(standard) - set.priors[0];
            let aim = Aim { output: 0, side: usize::from(step < 0.0) };
            set.rules.push(Rule { aim, weight: step.abs(), premise: premise.clone() });
            set.rules.extend(shared.iter().map(|rule| {
                let mut premise = [&premise[..], &rule.premise].concat();
                premise.sort_unstable();
                premise.dedup();
                Rule { aim: rule.aim, weight: rule.weight * standard.spread, premise }
            }));
        }
        let spreads = self.segments.iter().map(|it| it.1.spread).filter(|&it| it > 0.0);
        // Sums of weights have room for about 13 digits.
        let least = 1e-9 * set.rules.iter().map(|it| it.weight).sum::<f64>();
        Quantity::new(
            self.objective,
            if is_log { 1.0 } else { spreads.reduce(f64::min).unwrap_or(0.0).max(least) },
        )
    }
}

/// The premises of the segments, or none. The split that explains most comes first.
fn grow(data: &Data, rows: Vec<(usize, f64)>, control: &Control) -> Result<Vec<Premise>> {
    const { assert!(MOST_SEGMENTS <= GROUP) };
    let range = |values: &mut dyn Iterator<Item = f64>| {
        let widen = |[least, most]: [f64; 2], it: f64| [least.min(it), most.max(it)];
        let [least, most] = values.fold([f64::INFINITY, f64::NEG_INFINITY], widen);
        most - least
    };
    let log_weight = |rows: &[(usize, f64)]| {
        libm::log(
            rows.iter().map(|it| f64::from(data.layout.weight(it.0))).sum::<f64>()
                / rows.len() as f64,
        )
    };
    let least =
        libm::log(if data.layout.weights.is_empty() { LEAST_FACTORS[1] } else { LEAST_FACTORS[0] });
    if range(&mut rows.iter().map(|it| it.1)) < least {
        return Ok(Vec::new());
    }
    let mut nodes = vec![Node::new(data, Vec::new(), rows, control)?];
    while nodes.len() < MOST_SEGMENTS {
        let splits = nodes.iter().enumerate().filter_map(|(index, it)| Some((index, it.split?)));
        let Some((index, (_, sides))) = splits.max_by(|a, b| a.1.0.total_cmp(&b.1.0)) else {
            break;
        };
        let Node { premise, rows, .. } = nodes.swap_remove(index);
        for side in sides {
            let column = &data.columns[side.feature];
            let (Values::Levels(levels), range) =
                (&column.values, LevelRange::passing(&column.feature, side.test))
            else {
                continue;
            };
            let rows = rows.iter().copied().filter(|it| range.contains(levels[it.0])).collect();
            let mut premise = [&premise[..], &[side]].concat();
            premise.sort_unstable();
            nodes.push(Node::new(data, premise, rows, control)?);
        }
    }
    let width = range(&mut nodes.iter().map(|it| it.median))
        + range(&mut nodes.iter().map(|it| log_weight(&it.rows)));
    Ok(if width >= libm::log(LEAST_FACTORS[1]) {
        nodes.into_iter().map(|it| it.premise).collect()
    } else {
        Vec::new()
    })
}

impl Node {
    fn new(
        data: &Data,
        premise: Premise,
        rows: Vec<(usize, f64)>,
        control: &Control,
    ) -> Result<Self> {
        let median = weighted_quantile(rows.iter().map(|it| (it.1, 1.0)).collect(), 0.5);
        let sizes =
            Vec::from_iter(rows.iter().map(|it| (it.1 - median).clamp(-FARTHEST, FARTHEST)));
        let (count, total) = (rows.len() as f64, sizes.iter().sum::<f64>());
        let squares: f64 = sizes.iter().map(|it| (it - total / count).powi(2)).sum();
        let mut split: Option<(f64, [Attribute; 2])> = None;
        for (index, column) in data.columns.iter().enumerate() {
            control.check()?;
            let feature = &column.feature;
            // The two tests of a split must leave no row out.
            let is_ordered = matches!(feature.axis, Axis::Interval(_)) && column.is_complete;
            let is_nominal = matches!(feature.axis, Axis::Nominal(_)) && feature.negations;
            let is_free = !data.is_key(index) && !data.constraints.monotone.binds(feature.column);
            let (Values::Levels(levels), true) =
                (&column.values, is_free && (is_ordered || is_nominal))
            else {
                continue;
            };
            let (mut sums, mut side) = ([[0.0; 2]; 256], [0.0; 2]);
            for (&(position, _), size) in rows.iter().zip(&sizes) {
                let sum = &mut sums[usize::from(levels[position])];
                *sum = [sum[0] + 1.0, sum[1] + size];
            }
            for (level, own) in (0..feature.other_level()).zip(sums) {
                side = if is_ordered { [side[0] + own[0], side[1] + own[1]] } else { own };
                let gap = side[1] / side[0] - (total - side[1]) / (count - side[0]);
                let gain = gap * gap * side[0] * (count - side[0]) / count;
                let is_clear = side[0].min(count - side[0]) >= LEAST_ROWS
                    && gap.abs() >= libm::log(LEAST_FACTORS[0])
                    && gain > EVIDENCE * (squares - gain) / count;
                if is_clear && split.is_none_or(|it| gain > it.0) {
                    let tests = if is_ordered {
                        [Test::Below(level + 1), Test::AtLeast(level + 1)]
                    } else {
                        [Test::Equal(level), Test::Distinct(level)]
                    };
                    split = Some((gain, tests.map(|test| Attribute { feature: index, test })));
                }
            }
        }
        Ok(Self { premise, rows, median, split })
    }
}
