//! What the report says of a quantity.

use super::{chart, grouped, percent, wording};
use crate::learn::Quality;
use crate::model::{Hypothesis, Model, Objective, Quantity};

pub fn working(model: &Model, quantity: Quantity) -> String {
    let start = amount(quantity.value(model.classes[0].prior, 0, 0.0));
    let change = match quantity.objective {
        Objective::Poisson => "multiplies it by a factor",
        _ => "raises or lowers it",
    };
    let meaning = match quantity.objective {
        Objective::Quantile(share) => {
            format!(" It is a bound that {} of such rows should not exceed.", percent(share))
        }
        _ => String::new(),
    };
    format!("A prediction starts at {start}, and each rule that a row meets {change}.{meaning}")
}

pub fn section(quantity: Quantity, Quality { metrics, charts }: &Quality) -> String {
    let is_mean = !matches!(quantity.objective, Objective::Quantile(_));
    let cards = [
        (
            "Typical error",
            metrics.mae.map(amount),
            "is the mean distance between a prediction and the truth",
        ),
        (
            "Root mean square error",
            metrics.rmse.map(amount).filter(|_| is_mean),
            "counts large errors more",
        ),
        (
            "Explained",
            metrics.d2.map(|it| percent(it.max(0.0))),
            "of the loss of the best single guess is avoided",
        ),
        ("Covered", metrics.coverage.map(percent), "of the rows are at or below their prediction"),
    ];
    let card = |(title, figure, meaning): (_, Option<String>, _)| {
        Some(format!("<div><h3>{title}</h3><strong>{}</strong>{meaning}</div>\n", figure?))
    };
    let cards: String = cards.into_iter().filter_map(card).collect();
    format!("<div class=\"cards\">\n{cards}</div>\n{}", calibration(&charts.calibration))
}

fn calibration(groups: &[(f64, f64, u64)]) -> String {
    let values = || groups.iter().flat_map(|&(predicted, actual, _)| [predicted, actual]);
    let low = values().fold(f64::MAX, f64::min);
    let span = values().fold(f64::MIN, f64::max) - low;
    if span <= 0.0 {
        return String::new();
    }
    let dots: Vec<_> =
        groups.iter().map(|&(x, y, rows)| ((x - low) / span, (y - low) / span, rows)).collect();
    let figure = chart::figure(
        "Calibration",
        &chart::dots(&dots),
        ["Predicted", "Observed"],
        &|place| amount(low + place * span),
        "Rows grouped by their prediction. Dots on the dashed line mean that predictions of that size can be taken at face value.",
    );
    format!("<div class=\"figures\">\n{figure}</div>\n")
}

pub fn rule_table(model: &Model, quantity: Quantity, hypotheses: &[&Hypothesis]) -> String {
    let row = |it: &&Hypothesis| {
        let change = match quantity.objective {
            Objective::Poisson => format!("&times; {}", amount(libm::exp(it.weight))),
            _ => format!(
                "{} {}",
                if it.weight < 0.0 { "&minus;" } else { "+" },
                amount(it.weight.abs())
            ),
        };
        let (premise, rows) = (wording::premise(&model.scale, &it.premise), grouped(it.support));
        format!(
            "<tr><td>{premise}</td><td class=\"n\">{change}</td><td class=\"n\">{rows}</td></tr>\n"
        )
    };
    format!(
        "<table class=\"rules\">\n<tr><th>If</th><th class=\"n\">Then</th><th class=\"n\">Rows</th></tr>\n{}</table>\n",
        hypotheses.iter().map(row).collect::<String>()
    )
}

/// Four significant digits.
fn amount(value: f64) -> String {
    let short = format!("{value:.3e}");
    match short.parse::<f64>() {
        Ok(rounded) if rounded == 0.0 || (1e-4..1e7).contains(&rounded.abs()) => {
            rounded.to_string()
        }
        _ => short,
    }
}
