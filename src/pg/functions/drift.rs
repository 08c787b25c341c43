//! How far a relation has moved from a model's training rows.

use super::evaluate::ModelOnSource;
use crate::evaluate::{Outcomes, Profile};
use crate::fca::BitSet;
use crate::pg::errors::Result;
use crate::pg::ffi::{Call, Relation, Rows};
use crate::pg::job::Job;
use crate::pg::source::{Gauge, Selection, Supplement, read_batches};
use crate::runtime;

sql_functions!(vkf_drift);

fn vkf_drift(call: &Call, args: ModelOnSource) -> Result<Rows> {
    let (job, compiled, source) =
        (Job::start(), args.model.compiled(call)?, Relation::open(args.source.required()?)?);
    let (model, training, predictor) =
        (compiled.model(), &compiled.version.training, &compiled.predictor);
    let columns = model.scale.columns();
    let mut tallies = Vec::from_iter(training.profiles.iter().map(Profile::tally));
    let mut of_prediction = training.baseline.as_ref().map(|it| it.prediction.tally());
    let mut supplement = Supplement::new(columns, training.derivation.as_ref(), &source)?;
    let mut selection = Selection::like(&supplement.own, None, &source)?;
    supplement.extend(&mut selection);
    let gauge = Gauge::of_batches(&job).sparing(supplement.is_needed());
    read_batches(&source, &selection, &job, gauge, |mut rows, texts, _| {
        supplement.complete(&mut rows, columns, &job)?;
        job.run(|control| {
            if let Some(tally) = &mut of_prediction {
                let _memory = control.reserve(rows.rows * Outcomes::bytes_per_row(model))?;
                let mut outcomes = Outcomes::new(model);
                outcomes.add(model, predictor, &rows, control)?;
                let refused = predictor.leveler.strangers(&model.scale, &rows, control)?;
                let with_texts = texts.iter().flat_map(|it| it.rows.rows());
                let refused = BitSet::from_members(
                    rows.rows,
                    refused.iter().map(|it| it.0).chain(with_texts),
                );
                tally.add(&mut outcomes.predictions(model).with_nulls(&refused));
            }
            let mut pairs = tallies.iter_mut().zip(&mut rows.columns);
            pairs.try_for_each(|(tally, column)| -> runtime::Result<()> {
                control.check().map(|()| tally.add(column))
            })
        })
    })?;
    let mut rows = Rows::new(call);
    let of_columns = columns.iter().zip(&tallies).flat_map(|(it, tally)| tally.drifts(it));
    let of_prediction = of_prediction.map(|it| it.drift()).unwrap_or_default();
    for (name, drift) in of_columns.chain([(model.target.clone(), of_prediction)]) {
        rows.push(|| values![&name, drift.psi, drift.null_share, drift.unseen_share]);
    }
    Ok(rows)
}
