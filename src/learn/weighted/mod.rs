//! The default method: draws of the chain, generalised to short premises and weighted by boosting.
//!
//! `data` holds the table as bytes, and `loss` gives each row a gradient. In a round, `search`
//! samples the rows with the largest gradients, draws concepts of that sample and shortens them.
//! `boost` weighs those on all rows, and repeats until held-out rows stop improving. `finish` then
//! gives each premise its intent and its counts.

mod admission;
mod boost;
mod data;
mod finish;
mod loss;
mod magnitudes;
mod plan;
mod refit;
mod search;
mod target;
#[cfg(test)]
mod tests;
mod tuning;

use self::boost::{Scores, Setting};
use self::loss::{Loss, Regression};
use self::magnitudes::Magnitudes;
use self::plan::Plan;
use super::Trained;
use crate::objective::Standard;
use crate::runtime::{Control, Phase, random};
use crate::scale::Variables;
use crate::table::{self, Cells};
use crate::task::{Result, Task};

pub(crate) use self::data::{Column, Data, RareItems, Source, Values};
pub use self::refit::refit;
pub(crate) use self::target::{Target, standard};
pub use self::tuning::Tuning;

pub fn train(task: &Task, tuning: &Tuning, control: &Control) -> Result<Trained> {
    control.report(Phase::ScalingColumns, 0, None);
    let (options, tuning) = (task.options, &tuning.for_task(task));
    let seed = |purpose| random::hash(task.seed(), purpose);
    let mut plan = Plan::new(task, tuning);
    let target = Target::new(task, plan.folds, seed(0), tuning);
    plan.held_out_rows = target.layout.held_out(plan.learners);
    let loss = &*target.loss(task);
    drop(control.reserve(foreseeable_bytes(task, &plan, loss))?);
    let mut variables = Variables::by_name(task.table, control)?.fill_rare_nulls(control)?;
    variables.list.retain(|it| it.part.is_some() || !task.hidden.contains(&it.column));
    let data = Data::new(&variables, &target, plan.learners, seed(1), tuning, control)?;
    drop(variables);
    let mut data = data.constrained(task).with_quads(control.available())?;
    let plan = plan.for_columns(&data, tuning);
    let _memory = control.reserve(held_out_bytes(&plan, loss))?;
    let magnitudes = Magnitudes::find(task, &data, control)?;
    if let Some((magnitudes, row)) = magnitudes.as_ref().zip(task.objective) {
        let (layout, targets) = (&magnitudes.layout, &magnitudes.values[..]);
        let loss =
            Regression { row, layout, targets, standard: Standard { center: 0.0, spread: 1.0 } };
        data.layout = layout;
        let mut boosted =
            boost::boost(Setting::new(task, &plan, &data, &loss, tuning, control), &plan)?;
        let quantity = magnitudes.restore(&mut boosted);
        return finish::assemble(task, Some(quantity), &data, boosted, control);
    }
    let mut boosted = boost::boost(Setting::new(task, &plan, &data, loss, tuning, control), &plan)?;
    if options.max_conditions == Some(1) && loss.outputs() == 1 && !options.has_limits() {
        let mut set = boosted.set.clone();
        let replaced = boost::join_orders(&mut data, &mut set, control)?;
        let setting = Setting::new(task, &plan, &data, loss, tuning, control);
        let set = boost::binned(setting, &set, plan.max_rules)?;
        if set.rules.len() <= plan.max_rules {
            boosted.set = set;
        } else {
            replaced.into_iter().for_each(|(index, column)| data.columns[index] = column);
        }
    }
    let [offset, factor] = target.unstandardise(task.objective);
    boosted.set.transform(factor, offset);
    finish::assemble(task, task.objective.map(|it| target.quantity(it)), &data, boosted, control)
}

fn held_out_bytes(plan: &Plan, loss: &dyn Loss) -> usize {
    2 * 8 * plan.held_out_rows * (loss.outputs() + 1)
}

/// The memory that is sure to be needed, going by the table's shape. It includes the rules of the first sweeps,
/// so that a training of too many classes is refused before it has run them.
fn foreseeable_bytes(task: &Task, plan: &Plan, loss: &dyn Loss) -> usize {
    const SWEEPS: usize = 16;
    const BYTES_PER_RULE: usize = 256;
    let levels = |it: &table::Column| match &it.cells {
        Cells::Sets { .. } => 0,
        Cells::Vectors { elements, .. } => elements.rows(),
        cells => cells.rows(),
    };
    let sweeps = if task.deadline.is_some() { 1 } else { SWEEPS };
    let rules = (sweeps * plan.round * loss.outputs()).min(plan.max_rules);
    plan.learners * Scores::bytes_for(task.table.rows, loss)
        + task.table.columns.iter().map(levels).sum::<usize>()
        + held_out_bytes(plan, loss)
        + rules * BYTES_PER_RULE
}
