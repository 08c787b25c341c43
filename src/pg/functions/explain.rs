//! Why a model predicts what it does.

use std::cell::OnceCell;

use super::inspect::ModelVersion;
use super::predict::class_index;
use super::scorer::{Scorer, StoredAndRow, with_scored_row};
use crate::model::{Cause, Hypothesis, Method};
use crate::pg::errors::{Result, out_of_range};
use crate::pg::ffi::encoding::readable;
use crate::pg::ffi::{Call, IntoSql, Rows};
use crate::pg::read::{Missing, Row, RowReader};
use crate::pg::store::{ModelTable, Need};
use crate::render::{HistoryEntry, Page, RuleWriter, prediction_sql};
use crate::scale::{Feature, Levels, Nulls, Scale};
use crate::table::{ColumnSpec, Reading, WORDS_CHARACTERS};

sql_functions!(vkf_explain, vkf_reasons, vkf_importance, vkf_to_sql, vkf_report);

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
fn values_of(reasons: &[(&Cause, f64)], scale: &Scale, row: &Row) -> Result<Vec<Option<String>>> {
    let columns = scale.columns();
    let whole =
        |cause: &Cause| cause.detail.is_none().then(|| row.text(&columns[cause.column].name))?;
    let mut values = Vec::from_iter(reasons.iter().map(|(cause, _)| whole(cause)));
    let has_details =
        |column| reasons.iter().any(|(it, _)| it.column == column && it.detail.is_some());
    if reasons.iter().any(|(cause, _)| cause.detail.is_some()) {
        RowReader::default().read(row, columns, Missing::Null, has_details, |column, cell| {
            for ((cause, _), value) in reasons.iter().zip(&mut values) {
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
            let model = compiled.model();
            let class = class.map(|name| class_index(model, &name)).transpose()?;
            let Some(class) = class.or(compiled.predictor.decide(scoring).class()) else {
                return Ok(());
            };
            let mut reasons =
                compiled.attribution().reasons(model, &compiled.predictor, scoring, class);
            reasons.truncate(top);
            for (&(cause, contribution), value) in
                reasons.iter().zip(values_of(&reasons, &model.scale, row)?)
            {
                rows.push(|| {
                    values![model.class_name(class), cause.name(&model.scale), value, contribution]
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

fn vkf_report(call: &Call, args: ModelVersion) -> Result<String> {
    let (compiled, table) = (args.compiled(call)?, ModelTable::open(call, args.model.required()?)?);
    let mut history = Vec::new();
    for entry in table.entries()? {
        let Ok(version) = table.load(entry.number) else { continue };
        history.push(HistoryEntry {
            number: entry.number,
            active: entry.active,
            created_at: version.provenance.as_ref().map(|provenance| provenance.created_at),
            rows: version.training.rows_used,
            hypotheses: version.model.hypotheses.len(),
            headline: version.headline(),
            edited: version.is_edited(),
            reason: version.training.reason,
        });
    }
    let (name, number) = (&table.relation.name(), compiled.number.unwrap_or_default());
    Ok(Page {
        name,
        number,
        version: &compiled.version,
        attribution: compiled.attribution(),
        history: &history,
    }
    .html(readable()))
}
