//! Why a model predicts what it does.

use super::inspect::ModelVersion;
use super::predict::class_index;
use super::scorer::{Scorer, StoredAndRow, with_scored_row};
use crate::model::{Hypothesis, Method};
use crate::pg::errors::{Result, out_of_range};
use crate::pg::ffi::encoding::readable;
use crate::pg::ffi::{Call, Rows};
use crate::pg::store::{ModelTable, Need};
use crate::render::{HistoryEntry, Page, prediction_sql};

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
        |Scorer { compiled, scoring, .. }, _| {
            let (model, forms) = (compiled.model(), compiled.rule_datums()?);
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
            for (column, contribution) in compiled
                .attribution()
                .reasons(model, &compiled.predictor, scoring, class)
                .into_iter()
                .take(top)
            {
                let name = &model.scale.columns()[column].name;
                rows.push(|| values![model.class_name(class), name, row.text(name), contribution]);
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
    Ok(prediction_sql(compiled.model(), compiled.rules()?))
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
