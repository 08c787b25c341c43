//! Why a model predicts what it does.

use std::cell::{LazyCell, OnceCell};

use super::inspect::ModelVersion;
use super::predict::{class_index, require_probabilities};
use super::scorer::{Explainer, StoredAndRow, with_scored_row};
use crate::explain::{Reason, Selection};
use crate::fca::BitSet;
use crate::model::{Class, Hypothesis, Method, Model, Undecided};
use crate::pg::errors::{ERRCODE_FEATURE_NOT_SUPPORTED, Report, Result, out_of_range};
use crate::pg::ffi::{Call, IntoSql, Row, Rows, Value};
use crate::pg::job::Job;
use crate::pg::score::{Missing, RowReader, shown_value};
use crate::pg::store::{Compiled, Need, Parts};
use crate::pg::value::rule_writer;
use crate::render::{
    LONGEST_COMPILED, prediction_sql, probability_sql, refusing, uncompiled, vote_sql,
};
use crate::scale::{Feature, Levels, Nulls, Scale};
use crate::table::{ColumnSpec, Detail, WORDS_CHARACTERS};

sql_functions!(vkf_explain, vkf_reasons, vkf_importance, vkf_to_sql);

arguments! {
    struct Reasons {
        class: String,
        top: i32,
        ..scored: StoredAndRow,
    }

    struct ToSql {
        class: String,
        subquery: bool,
        ..model: ModelVersion,
    }
}

fn vkf_explain(call: &Call, args: StoredAndRow) -> Result<Rows> {
    let mut rows = Rows::new(call);
    with_scored_row(
        call,
        args.split()?,
        Need::Hypotheses,
        |Explainer { compiled, scoring, reader }, row| {
            let (model, parts) = (compiled.model(), compiled.parts(|| parts(compiled, &mut rows))?);
            let priors = model.hypotheses.len()..parts.ranks.len();
            let ranks = compiled
                .predictor
                .deciding(scoring)
                .into_iter()
                .chain(priors)
                .map(|it| parts.ranks[it]);
            let ranks = BitSet::from_members(parts.ranks.len(), ranks);
            let unforeseen = unforeseen(&model.scale, &scoring.levels, row, reader);
            let writer = unforeseen.contains(&true).then(|| compiled.rule_writer());
            for index in ranks.ones().map(|rank| parts.ranked[rank]) {
                let hypothesis = model.hypotheses.get(index);
                let slope = hypothesis.and_then(|it| model.slope_of(it));
                match (&writer, hypothesis) {
                    (_, Some(it))
                        if let Some(slope) = slope
                            && let Some(place) = model.key_place(slope.column) =>
                    {
                        let rule = &compiled.rules()?[index];
                        rows.push(|| {
                            let (mut row, name) = (
                                part(compiled, index, rule),
                                &model.scale.columns()[slope.column].name,
                            );
                            [row[3], row[5]] = values![
                                it.weight * place.distance(slope, &scoring.levels),
                                vec![name]
                            ];
                            row
                        })
                    }
                    (Some(writer), Some(Hypothesis { premise, .. })) => rows.push(|| {
                        part(compiled, index, &writer.exact_rule(premise, |it| unforeseen[it]))
                    }),
                    _ => rows.push_kept(&parts.rows, index),
                }
            }
            Ok(())
        },
    )?;
    Ok(rows)
}

fn parts(compiled: &Compiled, rows: &mut Rows) -> Result<Parts> {
    let (model, rules) = (compiled.model(), compiled.rules()?);
    // A kept row holds a rule and the names of its columns, in a chunk up to twice as large.
    compiled.job()?.1.grow(rules.iter().map(|rule| 3 * rule.len() + 400).sum())?;
    let priors = model.classes.iter().filter(|_| model.method == Method::Weighted);
    let weights = model.hypotheses.iter().map(|it| it.weight).chain(priors.map(|it| it.prior));
    let mut sizes = Vec::from_iter(weights.map(f64::abs));
    // A slope ranks by what it adds to a typical row.
    model.sloped().for_each(|(index, _, slope)| sizes[index] *= slope.spread);
    // Equal weights come by class, and priors after hypotheses.
    let class = |index: usize| model.hypotheses.get(index).map_or(usize::MAX, |it| it.class);
    let (mut ranked, mut ranks) = (Vec::from_iter(0..sizes.len()), vec![0; sizes.len()]);
    ranked.sort_by(|&a, &b| sizes[b].total_cmp(&sizes[a]).then(class(a).cmp(&class(b))));
    ranked.iter().enumerate().for_each(|(rank, &index)| ranks[index] = rank);
    let rule = |index| rules.get(index).map_or("true", String::as_str);
    let rows = rows.keep(sizes.len(), |index| part(compiled, index, rule(index)));
    Ok(Parts { rows, ranked, ranks })
}

/// The row of `vkf_explain` for the hypothesis at `index`. Indexes past the hypotheses stand for
/// the classes' priors.
fn part(compiled: &Compiled, index: usize, rule: &str) -> [Value; 8] {
    let Model { hypotheses, classes, scale, .. } = compiled.model();
    let (id, class, weight, columns, support, counter_examples) = match hypotheses.get(index) {
        Some(it) => {
            let columns = scale.columns_in(&it.premise);
            (Some(it.id), it.class, it.weight, columns, it.support, it.counter_examples)
        }
        None => {
            let class = index - hypotheses.len();
            let Class { prior, rows, .. } = classes[class];
            (
                None,
                class,
                prior,
                Vec::new(),
                rows,
                classes.iter().map(|it| it.rows).sum::<u64>() - rows,
            )
        }
    };
    let columns = Vec::from_iter(columns.into_iter().map(|it| &scale.columns()[it].name));
    let class = compiled.model().class_name(class);
    values![compiled.number, id, class, weight, rule, columns, support, counter_examples]
}

/// For each feature, whether the row has a value there that listed rules do not speak of.
fn unforeseen(scale: &Scale, levels: &Levels, row: &Row, reader: &mut RowReader) -> Vec<bool> {
    let is_odd = |spec: &ColumnSpec| match spec.reading {
        _ if spec.reading.has_words() => {
            shown_value(row, &spec.name).is_some_and(|it| it.len() > WORDS_CHARACTERS)
        }
        _ => spec.misses_nan() && shown_value(row, &spec.name).is_some_and(|it| it.contains("NaN")),
    };
    let odd_columns = Vec::from_iter(scale.columns().iter().map(|_| OnceCell::new()));
    let misread = Vec::from_iter(reader.take_oddities());
    let is_unforeseen = |(feature, &level): (&Feature, &u32)| {
        let (spec, is_missing) = (&scale.columns()[feature.column], level == feature.null_level());
        is_missing && feature.nulls == Nulls::Unseen
            || level == feature.other_level() && feature.stand_in.is_some()
            || misread.contains(&feature.column)
            || (is_missing || spec.reading.has_words())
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
        |Explainer { compiled, scoring, reader }, row| {
            let (model, scale) = (compiled.model(), &compiled.model().scale);
            let class = class.map(|name| class_index(model, &name)).transpose()?;
            let Some(class) = class.or(compiled.predictor.decide(scoring).class()) else {
                return Ok(());
            };
            let reasons =
                compiled.reasoner()?.reasons(model, compiled.attribution()?, scoring, class, top);
            let unforeseen = unforeseen(scale, &scoring.levels, row, reader);
            let writer = LazyCell::new(|| compiled.rule_writer());
            for (reason, part) in reasons.iter().zip(values_of(&reasons, scale, row)?) {
                let Reason { cause, contribution, selection } = reason;
                rows.push(|| {
                    let value = match (&cause.detail, selection) {
                        (None, _) => shown_value(row, &scale.columns()[cause.column].name),
                        (Some(Detail::Word(word)), Selection::Meeting { holds, .. }) => {
                            holds.then(|| word.clone())
                        }
                        _ => part,
                    };
                    let is_unforeseen = unforeseen[cause.features.clone()].contains(&true);
                    let write = || writer.reason(selection, is_unforeseen);
                    let reason = match is_unforeseen {
                        true => write().into_sql(),
                        false => compiled.reason(selection, write),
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
    for (column, share) in compiled.attribution()?.importance(compiled.model()) {
        rows.push(|| values![&compiled.model().scale.columns()[column].name, share]);
    }
    Ok(rows)
}

fn vkf_to_sql(call: &Call, args: ToSql) -> Result<String> {
    let compiled = args.model.compiled(call)?;
    let (model, rules) = (compiled.model(), compiled.write_rules(true)?);
    // The rules, the expression as it grows, and the value that is returned.
    compiled.job()?.1.grow(rules.iter().map(|rule| 4 * rule.len() + 200).sum())?;
    let expression = match args.class.get()? {
        Some(class) => {
            require_probabilities(model)?;
            probability_sql(model, &rules, class_index(model, &class)?, &Job::start().control)?
        }
        None if model.undecided == Undecided::Vote => {
            if args.subquery.get()? == Some(false) {
                return Err(Report::new(ERRCODE_FEATURE_NOT_SUPPORTED, "a vote needs a subquery")
                    .hint("Leave \"subquery\" out, or train without undecided => 'vote'."));
            }
            let (writer, attributes) = (compiled.rule_writer(), model.scale.attributes().len());
            vote_sql(model, |it| {
                writer.exact_rule(&BitSet::from_members(attributes, [it]), |_| true)
            })
        }
        None => prediction_sql(model, &rules),
    };
    let expression = refusing(model, &rule_writer(&model.scale).strangers(), expression);
    let is_subquery = args.subquery.get()?.unwrap_or(expression.len() > LONGEST_COMPILED);
    Ok(if is_subquery { uncompiled(&expression) } else { expression })
}
