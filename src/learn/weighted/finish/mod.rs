//! From boosted rules to a model: its scale, and each hypothesis's intent and counts.

mod closure;
mod model_scale;

use self::model_scale::ModelScale;
use super::boost::{Boosted, Rule, merged};
use super::data::Data;
use crate::fca::BitSet;
use crate::learn::Trained;
use crate::model::{Hypothesis, Quantity, round_weight};
use crate::runtime::Control;
use crate::scale::Scale;
use crate::task::{Result, Task};

/// The rules are in the target's units.
pub fn assemble(
    task: &Task,
    quantity: Option<Quantity>,
    data: &Data,
    boosted: Boosted,
    control: &Control,
) -> Result<Trained> {
    let (Boosted { set, held_out, chain, .. }, out_of_time) = (boosted, task.is_late());
    let round = rounding(quantity);
    let rules = merged(set.rules, round);
    let scale = ModelScale::new(data, task.table.specs(), &rules)?;
    let _memory = control.reserve(rules.len() * Hypothesis::bytes_for(scale.working.len()))?;
    let hypothesis = |rule: &Rule| Hypothesis {
        id: 0,
        // Of two classes, the rules that count against the first are those of the second.
        class: rule.aim.output + if task.classes.len() == 2 { rule.aim.side } else { 0 },
        weight: if task.classes.len() != 2 && rule.aim.side == 1 {
            -rule.weight
        } else {
            rule.weight
        },
        intent: BitSet::default(),
        premise: BitSet::default(),
        support: 0,
        counter_examples: 0,
    };
    let mut hypotheses: Vec<Hypothesis> = rules.iter().map(hypothesis).collect();
    let premises: Vec<_> = rules.iter().map(|rule| &rule.premise[..]).collect();
    closure::close(&mut hypotheses, &premises, &scale, data, quantity.is_none(), control)?;
    merge_alike(&mut hypotheses, task.options.monotone.is_some() || quantity.is_none(), round);
    let mut model = task.model(scale.scale, hypotheses);
    model.quantity = quantity;
    for (class, prior) in model.classes.iter_mut().zip(set.priors) {
        class.prior = round(prior);
    }
    Ok(Trained { model, held_out: Some(held_out), chain, out_of_time, misleading: Vec::new() })
}

/// To the digits that a model stores.
pub fn rounding(quantity: Option<Quantity>) -> impl Fn(f64) -> f64 + Copy {
    let step = quantity.map_or(0.0, |quantity| quantity.steps(1.0));
    move |weight| quantity.map_or(round_weight(weight), |it| it.steps((weight / step).round()))
}

/// Gives the hypotheses the premises of the `rules`, with their counts and intents. `data` has the
/// features of the scale.
pub fn recount(
    hypotheses: &mut [Hypothesis],
    rules: &[Rule],
    scale: Scale,
    data: &Data,
    has_classes: bool,
    control: &Control,
) -> Result<Scale> {
    let scale = ModelScale { working: scale.attributes().to_vec(), scale };
    let premises: Vec<_> = rules.iter().map(|rule| &rule.premise[..]).collect();
    closure::close(hypotheses, &premises, &scale, data, has_classes, control)?;
    Ok(scale.scale)
}

/// Of hypotheses with the same examples and as many counter-examples, the one with the shortest
/// premise takes the weight of all. If it `keeps_signs`, only that of those with its own sign.
fn merge_alike(hypotheses: &mut Vec<Hypothesis>, keeps_signs: bool, round: impl Fn(f64) -> f64) {
    fn key(it: &Hypothesis, keeps_signs: bool) -> impl Ord {
        (it.class, it.support, it.counter_examples, &it.intent, keeps_signs && it.weight < 0.0)
    }
    let order = |a: &Hypothesis, b: &Hypothesis| key(a, keeps_signs).cmp(&key(b, keeps_signs));
    hypotheses.sort_by(|a, b| order(a, b).then_with(|| a.premise.count().cmp(&b.premise.count())));
    hypotheses.dedup_by(|alike, first| {
        let is_alike = order(alike, first).is_eq();
        if is_alike {
            first.weight = round(first.weight + alike.weight);
        }
        is_alike
    });
    hypotheses.retain(|it| it.weight != 0.0 && it.support + it.counter_examples > 0);
}
