//! Why a model predicts what it does.

use std::cell::{LazyCell, OnceCell};

use super::inspect::ModelVersion;
use super::predict::class_index;
use super::scorer::{Scorer, StoredAndRow, with_scored_row};
use crate::model::{Hypothesis, Method, Reason, Selection};
use crate::pg::errors::{Result, out_of_range};
use crate::pg::ffi::{Call, IntoSql, Rows};
use crate::pg::read::{Missing, Row, RowReader};
use crate::pg::store::Need;
use crate::render::{RuleWriter, prediction_sql};
use crate::scale::{Feature, Levels, Nulls, Scale};
use crate::table::{ColumnSpec, Detail, Reading, WORDS_CHARACTERS};

sql_functions!(vkf_explain, vkf_reasons, vkf_importance, vkf_to_sql);

arguments! {
    struct Reasons {
        class: String,
        top: i32,
        ..scored: StoredAndRow,
    }
}

fn vkf_explain(call: &Call, args: StoredAndRow) -> Result<Rows> {
    let mut rows = Rows::new(call);
    with_scored_row(
        call,
        args.split()?,
        Need::Hypotheses,
        |Scorer { compiled, scoring, .. }, row| {
            let (model, forms) = (compiled.model(), compiled.rule_datums()?);
            let unforeseen = unforeseen(&model.scale, &scoring.levels, row);
            let writer = unforeseen.contains(&true).then(|| compiled.rule_writer());
            // A hypothesis's index, or else a prior, with its class and weight.
            let fired = compiled.predictor.fired(scoring).map(|index| {
                (Some(index), model.hypotheses[index].class, model.hypotheses[index].weight)
            });
            let priors =
                model.classes.iter().enumerate().map(|(class, it)| (None, class, it.prior));
            let mut parts: Vec<_> =
                fired.chain(priors.filter(|_| model.method == Method::Weighted)).collect();
            parts.sort_by(|a, b| b.2.abs().total_cmp(&a.2.abs()));
            let all_rows: u64 = model.classes.iter().map(|class| class.rows).sum();
            for (index, class, weight) in parts {
                let (name, class_rows) = (model.class_name(class), model.classes[class].rows);
                rows.push(|| match index {
                    Some(index) => {
                        let (Hypothesis { id, support, counter_examples, .. }, [rule, columns]) =
                            (&model.hypotheses[index], forms[index]);
                        let premise = &model.hypotheses[index].premise;
                        let exact = |writer: &RuleWriter| {
                            writer.exact_rule(premise, |it| unforeseen[it]).into_sql()
                        };
                        let rule = writer.as_ref().map_or(rule, exact);
                        values![
                            compiled.number,
                            *id,
                            name,
                            weight,
                            rule,
                            columns,
                            *support,
                            *counter_examples
                        ]
                    }
                    None => values![
                        compiled.number,
                        None::<i32>,
                        name,
                        weight,
                        "true",
                        Vec::<&str>::new(),
                        class_rows,
                        all_rows.wrapping_sub(class_rows)
                    ],
                });
            }
            Ok(())
        },
    )?;
    Ok(rows)
}

/// For each feature, whether the row has a value there that listed rules do not speak of.
fn unforeseen(scale: &Scale, levels: &Levels, row: &Row) -> Vec<bool> {
    let is_odd = |spec: &ColumnSpec| match spec.reading {
        Reading::Words(_) => row.text(&spec.name).is_some_and(|it| it.len() > WORDS_CHARACTERS),
        _ => spec.misses_nan() && row.text(&spec.name).is_some_and(|it| it.contains("NaN")),
    };
    let odd_columns = Vec::from_iter(scale.columns().iter().map(|_| OnceCell::new()));
    let is_unforeseen = |(feature, &level): (&Feature, &u32)| {
        let (spec, is_missing) = (&scale.columns()[feature.column], level == feature.null_level());
        is_missing && feature.nulls == Nulls::Unseen
            || (is_missing || matches!(spec.reading, Reading::Words(_)))
                && *odd_columns[feature.column].get_or_init(|| is_odd(spec))
    };
    scale.features().iter().zip(&levels.of_feature).map(is_unforeseen).collect()
}

/// What a row has for each cause, for people to read.
fn values_of(reasons: &[Reason], scale: &Scale, row: &Row) -> Result<Vec<Option<String>>> {
    let (columns, causes) = (scale.columns(), reasons.iter().map(|reason| reason.cause));
    let mut values = vec![None; reasons.len()];
    let has_parts = |column| {
        causes.clone().any(|it| it.column == column && it.item.is_none() && it.detail.is_some())
    };
    if causes.clone().any(|cause| cause.item.is_none() && cause.detail.is_some()) {
        RowReader::default().read(row, columns, Missing::Null, has_parts, |column, cell| {
            for (cause, value) in causes.clone().zip(&mut values) {
                if let Some(detail) = cause.detail.as_ref().filter(|_| cause.column == column) {
                    *value = detail.value(&columns[column], cell);
                }
            }
        })?;
    }
    Ok(values)
}

fn vkf_reasons(call: &Call, args: Reasons) -> Result<Rows> {
    let (mut rows, class) = (Rows::new(call), args.class.get()?);
    let top = args.top.get()?.map_or(Ok(usize::MAX), usize::try_from).ok().filter(|&top| top > 0);
    let top = top.ok_or_else(|| out_of_range("top", "at least 1, or NULL for all columns"))?;
    with_scored_row(
        call,
        args.scored.split()?,
        Need::Hypotheses,
        |Scorer { compiled, scoring, .. }, row| {
            let (model, scale) = (compiled.model(), &compiled.model().scale);
            let class = class.map(|name| class_index(model, &name)).transpose()?;
            let Some(class) = class.or(compiled.predictor.decide(scoring).class()) else {
                return Ok(());
            };
            let reasons =
                compiled.reasoner()?.reasons(model, compiled.attribution(), scoring, class, top);
            let unforeseen = unforeseen(scale, &scoring.levels, row);
            let writer = LazyCell::new(|| compiled.rule_writer());
            for (reason, part) in reasons.iter().zip(values_of(&reasons, scale, row)?) {
                let Reason { cause, contribution, selection } = reason;
                rows.push(|| {
                    let value = match (&cause.detail, selection) {
                        (None, _) => row.text(&scale.columns()[cause.column].name),
                        (Some(Detail::Word(word)), Selection::Meeting { holds, .. }) => {
                            holds.then(|| word.clone())
                        }
                        _ => part,
                    };
                    let write = || writer.selection(selection, |feature| unforeseen[feature]);
                    let reason = match unforeseen[cause.feature] {
                        true => write().into_sql(),
                        false => compiled.selection(selection, write),
                    };
                    values![
                        model.class_name(class),
                        cause.name(scale),
                        value,
                        *contribution,
                        reason
                    ]
                });
            }
            Ok(())
        },
    )?;
    Ok(rows)
}

fn vkf_importance(call: &Call, args: ModelVersion) -> Result<Rows> {
    let (compiled, mut rows) = (args.compiled(call)?, Rows::new(call));
    for (column, share) in compiled.attribution().importance(compiled.model()) {
        rows.push(|| values![&compiled.model().scale.columns()[column].name, share]);
    }
    Ok(rows)
}

fn vkf_to_sql(call: &Call, args: ModelVersion) -> Result<String> {
    let compiled = args.compiled(call)?;
    Ok(prediction_sql(compiled.model(), &compiled.write_rules(true)?))
}
