//! A model's history, and moving models in and out as values.

use super::inspect::ModelVersion;
use super::train;
use crate::lifecycle::{Status, Version};
use crate::pg::errors::{ERRCODE_PROGRAM_LIMIT_EXCEEDED, ERRCODE_UNDEFINED_TABLE, Report, Result};
use crate::pg::ffi::jsonb::Jsonb;
use crate::pg::ffi::{Call, Regclass, Rows, Value, Varlena, qualified_name, settings};
use crate::pg::job::Job;
use crate::pg::store::{Export, ModelTable, ModelWriter, Need, exported_model};
use crate::stored;

sql_functions!(vkf_versions, vkf_activate, vkf_import);
// Predictions on shards start from an export.
sql_functions!(before_update: vkf_export);

arguments! {
    struct Versions {
        model: Regclass,
        active_only: bool,
    }

    struct Import {
        model: String,
        exported: Jsonb<'call>,
        activate: bool,
    }
}

fn vkf_versions(call: &Call, args: Versions) -> Result<Rows> {
    let (oid, mut rows) = (args.model.required()?, Rows::new(call));
    let active_only = args.active_only.get()?.unwrap_or(false);
    let table = match ModelTable::open(call, oid) {
        // The model was dropped after `vkf_models` listed it.
        Err(error) if error.code() == ERRCODE_UNDEFINED_TABLE => return Ok(rows),
        table => table?,
    };
    for entry in table.entries()?.into_iter().filter(|entry| entry.active || !active_only) {
        // A damaged version is listed too, so that one model cannot break `vkf_models`.
        let (version, problem) = table
            .load(entry.number)
            .map_or_else(|error| (None, Some(error.summary())), |it| (Some(it), None));
        rows.push(|| {
            let mut row = [None; 29];
            row[..3].copy_from_slice(&values![entry.number, entry.active, problem]);
            if let Some(version) = &version {
                row[2..].copy_from_slice(&description(version));
            }
            row
        });
    }
    Ok(rows)
}

fn description(version: &Version) -> [Value; 27] {
    let Version { model, training, provenance, .. } = version;
    let (metrics, headline) = (version.metrics().cloned().unwrap_or_default(), version.headline());
    values![
        training.reason.as_ref(),
        version.is_edited(),
        provenance.as_ref().map(|it| it.created_at),
        provenance.as_ref().map(|it| it.seconds),
        model.method.name(),
        version.source().map(|source| qualified_name(&source.relation)),
        &model.target,
        training.rows_seen,
        training.rows_skipped,
        training.rows_used,
        model.scale.attributes().len(),
        model.hypotheses.len(),
        metrics.accuracy,
        metrics.balanced_accuracy,
        metrics.f1,
        metrics.auc,
        metrics.log_loss,
        training.chain.draws,
        training.chain.accepted,
        training.chain.steps,
        stored::given_options(&version.kept_options()),
        metrics.rmse,
        metrics.mae,
        metrics.r2,
        headline.metric.name(),
        headline.score,
        headline.baseline,
    ]
}

fn vkf_activate(call: &Call, args: ModelVersion) -> Result<i32> {
    let writer = ModelWriter::open(call, args.model.required()?)?;
    let number = writer.table.find(Some(args.version.required()?))?.number;
    // Readers must never be switched to a damaged version.
    writer.table.load(number)?;
    writer.set_active(number);
    writer.finish(call)?;
    Ok(number)
}

fn vkf_export(call: &Call, args: ModelVersion) -> Result<serde_json::Value> {
    export(&args.compiled(call)?.version)
}

pub(super) fn export(version: &Version) -> Result<serde_json::Value> {
    const MOST_JSONB_BYTES: usize = 256 << 20;
    let bytes = version.least_export_bytes();
    if bytes >= MOST_JSONB_BYTES {
        return Err(Report::new(
            ERRCODE_PROGRAM_LIMIT_EXCEEDED,
            "exported model is larger than 256 MB",
        )
        .hint("Train with fewer rules or coarser scales, or copy the model's table."));
    }
    let _memory = settings::reserve(version.model.bytes() + 3 * bytes)?;
    Ok(version.export())
}

fn vkf_import(call: &Call, args: Import) -> Result<Varlena> {
    let (job, name) = (Job::start(), args.model.required()?);
    let exported = args.exported.required()?;
    let compiled = exported_model(Export::of(exported), exported, Need::Hypotheses)?;
    let mut version = compiled.version.clone();
    (version.training.status, version.training.reason) = (Status::Accepted, None);
    let writer = ModelWriter::open_or_create(call, &name)?;
    train::store_as_asked(call, args.activate, writer, &mut version, &job)
}
