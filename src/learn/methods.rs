//! The one way in to the three training methods.

use super::classic::{Examples, Induction, chosen_context, sample_size};
use super::{ChainCounts, Trained, Tuning, renumber, weighted};
use crate::fca::{self, BitSet, Context, bits};
use crate::model::{Hypothesis, Method, Model};
use crate::runtime::{Control, Phase, random};
use crate::scale::Scale;
use crate::task::{Error, Limits, MAX_DRAWS, Result, Task};

/// The accepted draws per class when neither their number nor ε and δ are given.
const DEFAULT_DRAWS: u64 = 1000;
/// With abduction, the chain by default ends after this many steps for a class. Ten times as many
/// change the accuracy on public tables by under a point.
const DEFAULT_STEPS: u64 = 200_000;

pub fn train(task: &Task, tuning: &Tuning, control: &Control) -> Result<Trained> {
    let mut trained = match task.options.method {
        Method::Weighted => weighted::train(task, tuning, control),
        Method::Classic | Method::Jsm => train_on_context(task, control),
    }?;
    restore_column_order(&mut trained.model, control)?;
    Ok(trained)
}

/// Puts the features into the order of the table's columns. The methods take the columns in the
/// order of their names.
fn restore_column_order(model: &mut Model, control: &Control) -> Result<()> {
    let (features, attributes) = (model.scale.features(), model.scale.attributes());
    let mut order = Vec::from_iter(0..features.len());
    order.sort_by_key(|&feature| features[feature].column);
    let sorted = Vec::from_iter(order.iter().flat_map(|&it| model.scale.attributes_of(it)));
    renumber(&mut model.hypotheses, attributes.len(), &sorted, control)?;
    let features = order.into_iter().map(|feature| features[feature].clone()).collect();
    model.scale = Scale::new(model.scale.columns().to_vec(), features)?;
    Ok(())
}

/// Trains `classic` or `jsm`, whose hypotheses are whole intents.
fn train_on_context(task: &Task, control: &Control) -> Result<Trained> {
    control.report(Phase::ScalingColumns, 0, None);
    let (scale, context, mut memory) = chosen_context(task, control)?;
    let classes = task.learned_classes();
    let (mut hypotheses, mut chain, mut out_of_time) = (Vec::new(), ChainCounts::default(), false);
    for class in classes.clone() {
        let rows = task.labels.iter().enumerate().filter(|&(_, &label)| label as usize == class);
        let members = BitSet::from_members(context.objects(), rows.map(|(row, _)| row));
        let intents: Vec<(BitSet, u64)> = if task.options.method == Method::Jsm {
            minimal_intents(task, &context, class, &members, control)?
        } else {
            let name = &task.classes[class].name;
            let examples = Examples::new(&context, name, &members, task.limits(0), control)?;
            let induction = induction(task, &context, class, classes.end - class)?;
            let induced = induction.run(&examples, control)?;
            chain += induced.counts;
            out_of_time |= induced.out_of_time;
            induced.intents.into_iter().collect()
        };
        memory.grow(intents.len() * Hypothesis::bytes_for(context.attributes()))?;
        for (intent, weight) in intents {
            control.check()?;
            hypotheses.push(counted(&context, class, &members, intent, weight));
        }
    }
    Ok(Trained {
        model: task.model(scale, hypotheses),
        held_out: None,
        chain,
        out_of_time,
        misleading: Vec::new(),
    })
}

fn minimal_intents(
    task: &Task,
    context: &Context,
    class: usize,
    members: &BitSet,
    control: &Control,
) -> Result<Vec<(BitSet, u64)>> {
    let Limits { min_support, max_counter_examples } = task.limits(0);
    control.report(Phase::SearchingHypotheses, class as u64, Some(task.classes.len() as u64));
    let intents =
        fca::minimal_hypotheses(context, members, min_support, max_counter_examples, control)?;
    if intents.is_empty() {
        return Err(Error::NoHypothesis { class: task.classes[class].name.clone() });
    }
    Ok(intents.into_iter().map(|intent| (intent, 1)).collect())
}

/// The plan of the induction for one class. The classes that are still to be learned share the time
/// that is left.
fn induction(
    task: &Task,
    context: &Context,
    class: usize,
    classes_left: usize,
) -> Result<Induction> {
    let options = task.options;
    let hypotheses = match options.epsilon.zip(options.delta) {
        Some((epsilon, delta)) => sample_size(context.attributes(), epsilon, delta)
            .filter(|&size| size <= MAX_DRAWS)
            .ok_or(Error::SampleTooLarge { limit: MAX_DRAWS })?,
        None => options.hypotheses.map_or(DEFAULT_DRAWS, |draws| draws as u64),
    };
    let is_theorem = options.epsilon.is_some();
    let abduction = options.abduction.unwrap_or(!is_theorem);
    let now = std::time::Instant::now();
    let share = |end: std::time::Instant| now + (end - now) / classes_left as u32;
    Ok(Induction {
        hypotheses,

        most_steps: (abduction && !is_theorem && options.hypotheses.is_none())
            .then_some(DEFAULT_STEPS),
        abduction,
        seed: random::hash(task.seed(), class as u64),
        deadline: task.deadline.map(share),
    })
}

fn counted(
    context: &Context,
    class: usize,
    members: &BitSet,
    intent: BitSet,
    weight: u64,
) -> Hypothesis {
    let extent = context.extent(&intent);
    let support = bits::count_common(&extent, members) as u64;
    let counter_examples = extent.count() as u64 - support;
    let (weight, premise) = (weight as f64, intent.clone());
    Hypothesis { id: 0, class, weight, intent, premise, support, counter_examples }
}
