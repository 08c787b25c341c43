//! From boosted rules to a model: its scale, and each hypothesis's intent and counts.

mod closure;
mod model_scale;

use self::model_scale::ModelScale;
use super::boost::{Boosted, Rule, merged};
use super::data::Data;
use crate::fca::BitSet;
use crate::learn::{Result, Task, Trained};
use crate::model::{Hypothesis, round_weight};
use crate::runtime::Control;

pub fn assemble(task: &Task, data: &Data, boosted: Boosted, control: &Control) -> Result<Trained> {
    let (Boosted { set, held_out, chain, .. }, out_of_time) = (boosted, task.is_late());
    let rules = merged(set.rules, round_weight);
    let scale = ModelScale::new(data, task.table.specs(), &rules)?;
    let _memory = control.reserve(rules.len() * (scale.working.len() / 4 + 128))?;
    let hypothesis = |rule: &Rule| Hypothesis {
        id: 0,
        // Of two classes, the rules that count against the first are those of the second.
        class: rule.aim.output + rule.aim.side,
        weight: rule.weight,
        intent: BitSet::default(),
        premise: scale.attributes(&rule.premise),
        support: 0,
        counter_examples: 0,
    };
    let mut hypotheses: Vec<Hypothesis> = rules.iter().map(hypothesis).collect();
    closure::close(&mut hypotheses, &scale, data, control)?;
    merge_alike(&mut hypotheses);
    let mut model = task.model(scale.scale, hypotheses);
    for (class, prior) in model.classes.iter_mut().zip(set.priors) {
        class.prior = round_weight(prior);
    }
    Ok(Trained { model, held_out: task.measure.then_some(held_out), chain, out_of_time })
}

/// Of hypotheses with the same examples and as many counter-examples, the one with the shortest
/// premise takes the weight of all.
fn merge_alike(hypotheses: &mut Vec<Hypothesis>) {
    fn concept(it: &Hypothesis) -> impl Ord {
        (it.class, it.support, it.counter_examples, &it.intent)
    }
    hypotheses.sort_by(|a, b| {
        concept(a).cmp(&concept(b)).then_with(|| a.premise.count().cmp(&b.premise.count()))
    });
    hypotheses.dedup_by(|alike, first| {
        let is_alike = concept(alike) == concept(first);
        if is_alike {
            first.weight = round_weight(first.weight + alike.weight);
        }
        is_alike
    });
}
