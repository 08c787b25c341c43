//! The report's section on the terms that grow with a column.

use maud::{Markup, html};

use super::numbers::{Change, amount};
use super::text::{name, value};
use crate::model::{Hypothesis, Model, Slope};
use crate::table::Ordered;

pub fn section(model: &Model) -> Markup {
    let exposure = model.exposure.map(|column| &model.scale.columns()[column].name);
    html! {
        @if model.sloped().next().is_some() || exposure.is_some() {
            section {
                h2 { "What grows with a column" }
                ul {
                    @for (_, hypothesis, slope) in model.sloped() { li { (sentence(model, hypothesis, slope)) } }
                    @if let Some(column) = exposure { li { "The prediction is multiplied by " (name(column)) "." } }
                }
                p.aside { "The rules, and the charts of the columns, come on top of this." }
            }
        }
    }
}

fn sentence(model: &Model, hypothesis: &Hypothesis, slope: &Slope) -> Markup {
    let spec = &model.scale.columns()[slope.column];
    let unit = match spec.keys() {
        keys if keys.is_number() => "",
        Ordered::Time => " hours",
        _ => " days",
    };
    let [low, high] = slope.bounds(spec);
    let step = libm::exp10(libm::log10(slope.spread.max(1e-300)).floor());
    let class = model.class_of_interest();
    let weight = if class.is_some_and(|it| it != hypothesis.class) {
        -hypothesis.weight
    } else {
        hypothesis.weight
    };
    html! {
        "For each " (amount(step)) (unit) " more in " (name(&spec.name)) ", "
        @match class {
            Some(class) => { "the odds of " (value(&model.classes[class].name)) " change" },
            None => { "the prediction changes" },
        }
        " by " b.up[weight > 0.0].down[weight < 0.0] { (Change::of(model).say(weight * step)) } "."
        @if slope.is_bounded {
            " This holds from " (low) " to " (high)
            ", and the term is flat outside."
        }
    }
}
