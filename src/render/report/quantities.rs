//! The report's charts of how far predicted quantities are from the truth.

use maud::{Markup, html};

use super::chart::{Axis, Plot};
use super::numbers::signed;
use crate::evaluate::{Charts, Residuals};
use crate::model::Quantity;
use crate::objective::Estimate;

const HEIGHT: f64 = 200.0;

pub fn charts(quantity: Quantity, charts: &Charts) -> Markup {
    let is_mean = quantity.objective.estimate() == Estimate::Mean;
    html! {
        div.figures {
            @if charts.calibration.len() > 1 { (calibration(&charts.calibration, is_mean)) }
            @if let [all, groups @ ..] = &charts.residuals[..] { (residuals(all, groups)) }
        }
    }
}

fn calibration(groups: &[(f64, f64, u64)], is_mean: bool) -> Markup {
    let values = || groups.iter().flat_map(|&(predicted, actual, _)| [predicted, actual]);
    let titles = ["Predicted", if is_mean { "True mean" } else { "True bound" }];
    let [x, y] = titles.map(|title| Axis::of_amounts(title, values()));
    let plot = Plot::new(x, y, HEIGHT);
    let marks = html! { (plot.diagonal()) @for &(x, y, _) in groups { (plot.dot("dot", (x, y))) } };
    let caption = html! {
        "Rows in equal groups by their prediction. Dots on the dashed line mean that predictions "
        "of that size can be taken at face value."
    };
    plot.figure("Calibration", marks, caption)
}

fn residuals(all: &Residuals, groups: &[Residuals]) -> Markup {
    let groups = if groups.is_empty() { std::slice::from_ref(all) } else { groups };
    let x = Axis::of_amounts("Predicted", groups.iter().map(|it| it.predicted));
    let errors = groups.iter().flat_map(|it| it.quantiles).chain([0.0]);
    let plot = Plot::new(x, Axis::of_amounts("Truth less prediction", errors), HEIGHT);
    let marks = html! {
        (plot.zero())
        @for &Residuals { predicted, quantiles: [least, low, middle, high, most] } in groups {
            (plot.line("whisker", [(predicted, least), (predicted, most)]))
            (plot.line("box", [(predicted, low), (predicted, high)]))
            (plot.dot("dot", (predicted, middle)))
        }
    };
    let [least, low, _, high, most] = all.quantiles.map(signed);
    let caption = html! {
        "Each thick bar holds half of the errors at that prediction, each thin one 80%, and the "
        "dot is their median. Over all rows, half lie between " (low) " and " (high) ", and 80% "
        "between " (least) " and " (most) "."
    };
    plot.figure("Residuals", marks, caption)
}
