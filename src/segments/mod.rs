//! Segments: the few short rules under which a class's rate, or a quantity's mean, stands out most.
//!
//! A segment's quality is √rows × its distance from the overall rate. `search` finds the best one,
//! and `evidence` tells whether it is more than luck. Its rows then count as ordinary ones, and the
//! search starts again.

mod clusters;
mod condition;
mod evidence;
mod histogram;
mod model;
mod search;
mod tally;

use std::time::Instant;

use self::clusters::Clusters;
use self::evidence::Evidence;
use self::search::{Goal, Search, Segment};
use crate::learn::Tuning;
use crate::learn::weighted::{self, Data, Target};
use crate::runtime::{Control, Phase};
use crate::scale::{Scale, Variables};
use crate::split::{Deal, Groups};
use crate::table::{Column, Table};
use crate::task::{InputError, Options, Result, Task};

pub use self::model::{Description, Segments};
pub use self::tally::{Counted, Tally};

/// The first fold is held out, to confirm the segments that the other folds suggest.
const FOLDS: usize = 3;
/// The widths of the beam: to suggest a segment, and to find the very best one.
const WIDTHS: [usize; 2] = [4, 9];
/// The widths of the beam once [`WIDTHS`] have failed, for conditions that tell only together.
const LAST_WIDTHS: [usize; 2] = [24, 24];

pub struct SegmentSearch<'a> {
    pub class: Option<&'a str>,
    pub top: usize,
    /// The fewest rows of the table that a segment may have.
    pub min_support: usize,
    pub max_conditions: usize,
}

impl SegmentSearch<'_> {
    /// Rows with the same value of `bond` are correlated, and count as fewer rows.
    pub fn run(&self, table: &Table, bond: Option<&Column>, control: &Control) -> Result<Segments> {
        control.report(Phase::ScalingColumns, 0, None);
        let (options, _task) = (
            Options::default(),
            control.reserve(
                Task::bytes_for(table) + bond.map_or(0, |_| Groups::BYTES_PER_ROW * table.rows),
            )?,
        );
        let groups = bond.map(|column| Groups::by_column(column, control)).transpose()?;
        let deal = groups.as_ref().map(|it| Deal::new(table, it, 0, control)).transpose()?;
        let task = &Task { deal, ..Task::new(table, &options, Instant::now())? };
        let (class, target) = (self.class(task)?, Target::new(task, FOLDS, 0, &Tuning::DEFAULT));
        let variables = Variables::of(task.table, control)?;
        let data = &Data::new(&variables, &target, 0, 0, &Tuning::DEFAULT, control)?;
        drop(variables);
        let (layout, rows) = (data.layout, data.layout.len());
        let _memory = control.reserve(Search::bytes_for(rows) + 16 * rows)?;
        let values = match class.map(|class| layout.positions(class)) {
            Some(members) => (0..rows).map(|it| f32::from(members.contains(&it))).collect(),
            None => target.values.clone(),
        };
        let is_rate = class.is_some() || task.values.iter().all(|&it| it == 0.0 || it == 1.0);
        let clusters = groups.map(|it| Clusters::new(&it, &layout.rows, &values));
        let mut evidence = Evidence::new(data, values, is_rate, clusters);
        let all = Vec::from_iter(0..rows as u32);
        let fitted =
            Vec::from_iter(all.iter().copied().filter(|&it| layout.folds[it as usize] > 0));
        let digits = |column: &weighted::Column| {
            let levels =
                if column.feature.axis.is_ordered() { column.feature.axis.levels() } else { 0 };
            Vec::from_iter((0..levels as usize).map(|level| column.digits_below(level)))
        };
        let digits = &Vec::from_iter(data.columns.iter().map(digits));
        let (mut found, mut widths) = (Vec::new(), WIDTHS);
        while found.len() < self.top {
            control.report(Phase::SearchingHypotheses, found.len() as u64, Some(self.top as u64));
            let best_among = |positions: &[u32], width| {
                let min_support = (self.min_support * positions.len()).div_ceil(rows);
                let goal = Goal { min_support, max_conditions: self.max_conditions, width };
                Search { data, evidence: &evidence, positions, goal, digits, control }.best()
            };
            let suggested = best_among(&fitted, widths[0])?.map(|it| it.among(data, &all));
            let Some(confirmed) = suggested.filter(|it| evidence.is_confirmed(it)) else {
                if std::mem::replace(&mut widths, LAST_WIDTHS) == LAST_WIDTHS {
                    break;
                }
                evidence.tame();
                continue;
            };
            let refined =
                best_among(&all, widths[1])?.filter(|it| evidence.may_replace(it, &confirmed));
            let segment = refined.unwrap_or(confirmed);
            evidence.cover(&segment);
            let excess = evidence.excess(segment.positions.iter().copied());
            found.push((Segment { positions: Vec::new(), ..segment }, excess));
        }
        Ok(Segments::new(task, class, data, &found)?)
    }

    /// The class whose rate is sought. `None` for a quantity.
    fn class(&self, task: &Task) -> Result<Option<usize>> {
        let model = task.model(Scale::new(Vec::new(), Vec::new())?, Vec::new());
        let (target, classes) = (task.target.clone(), model.class_names());
        let class = match self.class {
            _ if task.objective.is_some() => return Ok(None),
            Some(class) => model.class_index(class).ok_or_else(|| InputError::UnknownClass {
                option: "class",
                class: class.into(),
                classes,
            }),
            None => model.class_of_interest().ok_or(InputError::NoClassNamed { target, classes }),
        };
        Ok(Some(class?))
    }
}
