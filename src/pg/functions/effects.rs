//! A model as a table of what each column's values add: as effects, and as points.

use super::inspect::ModelVersion;
use super::predict::{class_index, require_probabilities};
use crate::explain::{Effects, PointScale, Scorecard};
use crate::model::Method;
use crate::pg::errors::*;
use crate::pg::ffi::{Call, Rows};
use crate::pg::store::Compiled;

sql_functions!(vkf_effects, vkf_scorecard);

arguments! {
    struct OfColumn {
        column_name: String,
        ..model: ModelVersion,
    }

    struct Card {
        points: f64,
        odds: f64,
        doubling: f64,
        positive: String,
        ..model: ModelVersion,
    }
}

/// The rule of a bin whose labels the column's type lacks.
const NO_ROWS: &str = "false";

fn effects(compiled: &Compiled) -> Result<Effects<'_>> {
    let (model, attribution) = (compiled.model(), compiled.attribution()?);
    if model.method != Method::Weighted {
        let message = format!("method \"{}\" gives no effects", model.method.name());
        return Err(Report::new(ERRCODE_FEATURE_NOT_SUPPORTED, message)
            .hint("Use vkf_rules() and vkf_importance(), or train with the method \"weighted\"."));
    }
    let (job, _held) = compiled.job()?;
    job.run(|control| attribution.effects(model, control))
}

fn vkf_effects(call: &Call, args: OfColumn) -> Result<Rows> {
    let (compiled, wanted) = (args.model.compiled(call)?, args.column_name.get()?);
    let (model, Effects { classes, list, slopes, .. }) = (compiled.model(), &effects(&compiled)?);
    let (columns, writer, mut rows) =
        (model.scale.columns(), compiled.rule_writer(), Rows::new(call));
    let mut is_known = wanted.as_ref().is_none_or(|name| columns.iter().any(|it| it.name == *name));
    for (&(index, effect), (.., slope)) in slopes.iter().zip(model.sloped()) {
        let name = &columns[slope.column].name;
        if wanted.as_ref().is_none_or(|it| it == name) {
            let distance = writer.term(model, &model.hypotheses[index], |_| true);
            rows.push(|| {
                values![name, model.class_name(classes[0]), distance, None::<f64>, effect]
            });
        }
    }
    for effect in list {
        let name = effect.name(model);
        if wanted.as_ref().is_some_and(|it| *it != name && *it != columns[effect.column].name) {
            continue;
        }
        is_known = true;
        let rules = Vec::from_iter(effect.bins.iter().map(|it| writer.bin(&it.selection)));
        for (score, &class) in classes.iter().enumerate() {
            for (bin, rule) in effect.bins.iter().zip(&rules).filter(|it| it.1 != NO_ROWS) {
                rows.push(|| {
                    values![&name, model.class_name(class), rule, bin.share, bin.effects[score]]
                });
            }
        }
    }
    if let Some(name) = wanted.filter(|_| !is_known) {
        let names = Vec::from_iter(columns.iter().map(|column| &column.name));
        return Err(Report::new(
            ERRCODE_UNDEFINED_COLUMN,
            format!("model has no column {}", quoted(&name)),
        )
        .detail(format!("Its columns are {}.", listed(&names))));
    }
    Ok(rows)
}

fn vkf_scorecard(call: &Call, args: Card) -> Result<Rows> {
    let scale = PointScale {
        points: args.points.required()?,
        odds: args.odds.required()?,
        doubling: args.doubling.required()?,
    };
    let (compiled, mut rows) = (args.model.compiled(call)?, Rows::new(call));
    let model = compiled.model();
    for (name, is_valid, range) in [
        ("points", scale.points.is_finite(), "a finite number"),
        ("odds", scale.odds.is_finite() && scale.odds > 0.0, "a finite number above 0"),
        ("doubling", scale.doubling.is_finite() && scale.doubling > 0.0, "a finite number above 0"),
    ] {
        is_valid.then_some(()).ok_or_else(|| out_of_range(name, range))?;
    }
    require_scorecard(&compiled)?;
    let effects = effects(&compiled)?;
    let class = args.positive.get()?.map(|name| class_index(model, &name)).transpose()?;
    let card = Scorecard::new(model, &effects, class.unwrap_or(effects.classes[0]), scale);
    let (base, writer) = (whole(card.base)?, compiled.rule_writer());
    rows.push(|| values![None::<&str>, "true", base]);
    for &(index, points, power) in &card.slopes {
        let (hypothesis, points) = (&model.hypotheses[index], whole(points)?);
        let slope = model.slope_of(hypothesis).expect("the card lists it as a slope");
        let column = &model.scale.columns()[slope.column];
        let distance = writer.term(model, hypothesis, |_| true);
        rows.push(|| values![&column.name, format!("({distance}) / 1e{power}"), points]);
    }
    for (effect, answer, points) in &card.lines {
        let (rule, points) = (writer.bin(answer), whole(*points)?);
        if rule != NO_ROWS {
            rows.push(|| values![effect.name(model), rule, points]);
        }
    }
    Ok(rows)
}

fn require_scorecard(compiled: &Compiled) -> Result<()> {
    let model = compiled.model();
    let refusal = |detail: String, hint| {
        let message = "a scorecard needs an additive model of two classes";
        Err(Report::new(ERRCODE_WRONG_OBJECT_TYPE, message).detail(detail).hint(hint))
    };
    let use_effects = "Train with max_conditions => 1, and use vkf_effects().";
    match model.classes.len() {
        1 => refusal(
            format!("The model predicts the quantity {}.", quoted(&model.target)),
            use_effects,
        ),
        2 if model.method != Method::Weighted || compiled.attribution()?.is_additive() => {
            require_probabilities(model)
        }
        2 => refusal(
            "Some of the model's rules combine columns.".into(),
            "Train with max_conditions => 1.",
        ),
        count => refusal(format!("The model has {count} classes."), use_effects),
    }
}

fn whole(points: f64) -> Result<i32> {
    (points.abs() <= i32::MAX.into()).then_some(points as i32).ok_or_else(|| {
        Report::new(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE, "points are out of range for type integer")
            .hint("Pass smaller \"points\" and \"doubling\".")
    })
}
