//! Training from a relation.

use super::findings;
use super::options::Training;
use super::request::Request;
use crate::diagnose::Finding;
use crate::intake::{Arranged, Sample};
use crate::learn::Tuning;
use crate::lifecycle::{Provenance, Source, Status, Version};
use crate::pg::errors::*;
use crate::pg::ffi::{Arg, Call, Regclass, Relation, RowType, Varlena, server};
use crate::pg::job::Job;
use crate::pg::source::{ColumnChoice, Selection, Target, read_table};
use crate::pg::store::{Destination, ModelWriter};
use crate::table::{Column, Table};
use crate::task::Options;
use crate::training::Pipeline;

sql_functions!(vkf_train);

arguments! {
    struct Train {
        model: String,
        validation: Regclass,
        activate: bool,
        ..from: FromRelation,
    }

    pub(super) struct FromRelation {
        source: Regclass,
        target: String,
        scales: serde_json::Value,
        ..training: Training,
    }
}

fn vkf_train(call: &Call, args: Train) -> Result<Varlena> {
    let job = Job::start();
    let (name, options) = (args.model.required()?, args.from.training.options()?);
    let request = Request::of(args.from)?;
    let validation = args.validation.get()?.map(Relation::open).transpose()?;
    let (destination, mut writer) = (Destination::new(call, &name)?, None);
    // Creating a table takes about as long as learning from a small one.
    let open = || destination.into_writer(call).map(|opened| writer = Some(opened));
    let mut version = request.train(&options, validation.as_ref(), None, &job, open)?.version;
    let writer = writer.expect("a training that succeeds has opened it");
    store_as_asked(call, args.activate, writer, &mut version, &job)
}

/// A version, and the rows that it was made from.
pub(super) struct Learned {
    pub version: Version,
    pub sample: Sample<Arranged>,
    pub validation: Option<Table>,
}

impl Request {
    pub fn of(args: FromRelation) -> Result<Self> {
        let choice =
            ColumnChoice { target: Some(args.target.required()?), ..args.training.columns()? };
        Self::new(args.source, choice, args.scales)
    }

    fn source(&self, validation: Option<&Relation>) -> Source {
        Source {
            relation: self.relation.full_name(),
            validation: validation.map(Relation::full_name),
            scales: self.scales.clone(),
        }
    }

    /// With a version whose `rules` are to stay, this is a refit. `meanwhile` runs on the main thread while the others learn.
    pub fn train(
        &self,
        options: &Options,
        validation: Option<&Relation>,
        rules: Option<&Version>,
        job: &Job,
        meanwhile: impl FnOnce() -> Result<()>,
    ) -> Result<Learned> {
        // Which features it needs is known only after the source has been read.
        if let Some(validation) = validation {
            let target =
                |name| Target { name, is_quantity: false, money_decimals: None, weights: None };
            Selection::like(&[], self.choice.target.as_deref().map(target), validation)?;
        }
        let mut sample = self.read(options, job)?;
        let identifiers = sample
            .findings
            .iter()
            .filter_map(
                |it| if let Finding::Identifier(name) = it { Some(name.clone()) } else { None },
            )
            .collect();
        let source = Some(self.source(validation));
        let provenance = Some(Provenance { source, identifiers, ..Provenance::default() });
        let money_decimals = self.money_decimals();
        let validation =
            validation.map(|it| read_like(&sample.table, money_decimals, it, job)).transpose()?;
        let mut version = fit(&mut sample, options, validation.as_ref(), rules, job, meanwhile)?;
        (version.provenance, version.training.money_decimals) = (provenance, money_decimals);
        Ok(Learned { version, sample, validation })
    }
}

/// The rows of a relation that has the columns and the target of `table`.
pub(super) fn read_like(
    table: &Table,
    money_decimals: Option<u8>,
    relation: &Relation,
    job: &Job,
) -> Result<Table> {
    let (is_quantity, weights) =
        (table.has_quantity(), table.weights.as_ref().map(|it| &*it.spec.name));
    let target =
        table.target_name().map(|name| Target { name, is_quantity, money_decimals, weights });
    let selection = Selection::like(&table.specs(), target, relation)?;
    let classes = |it: &Table| it.target.as_ref().map(Column::distinct_labels).unwrap_or_default();
    let (mut rows, known) = (read_table(relation, &selection, job)?, classes(table));
    selection.spell_classes(&mut rows, &known);
    rows.settle_oddities();
    let found = classes(&rows);
    if !known.is_empty()
        && !found.is_empty()
        && found.iter().all(|class| known.binary_search(class).is_err())
    {
        return Err(no_known_class(&relation.name(), &found, &known));
    }
    Ok(rows)
}

pub(super) fn fit(
    sample: &mut Sample<Arranged>,
    options: &Options,
    validation: Option<&Table>,
    rules: Option<&Version>,
    job: &Job,
    meanwhile: impl FnOnce() -> Result<()>,
) -> Result<Version> {
    let _memory = job.control.reserve(validation.map_or(0, Table::bytes))?;
    let fit = Pipeline { options, validation, started: job.started, tuning: &Tuning::DEFAULT };
    let version = job.run_beside(
        |control| match rules {
            Some(old) => fit.refit(old, sample, control),
            None => fit.run(sample, control),
        },
        meanwhile,
    )?;
    findings::announce_sampling(sample);
    findings::announce_model(&version);
    Ok(version)
}

/// Stores a version, and activates it unless the argument `activate` is false.
pub(super) fn store_as_asked(
    call: &Call,
    activate: Arg<bool>,
    writer: ModelWriter,
    version: &mut Version,
    job: &Job,
) -> Result<Varlena> {
    let activate = activate.get()?.unwrap_or(true);
    if !activate {
        version.training.set_status(Status::HeldBack, "activate is false");
    }
    let number = store(&writer, version, activate, job)?;
    let row = summary(call, &writer, version, number, activate, job);
    writer.finish(call)?;
    Ok(row)
}

pub(super) fn store(
    writer: &ModelWriter,
    version: &mut Version,
    activate: bool,
    job: &Job,
) -> Result<i32> {
    let created_at = server::GetCurrentTimestamp();
    let provenance = version.provenance.get_or_insert_default();
    (provenance.created_at, provenance.seconds) = (created_at, seconds(job));
    writer.add(version, activate, job)
}

fn seconds(job: &Job) -> f64 {
    job.started.elapsed().as_millis() as f64 / 1000.0
}

/// The row that a training returns.
pub(super) fn summary(
    call: &Call,
    writer: &ModelWriter,
    version: &Version,
    number: i32,
    activated: bool,
    job: &Job,
) -> Varlena {
    let (Version { model, training, .. }, headline) = (version, version.headline());
    RowType::returned_by(call).row(&values![
        writer.table.relation.oid(),
        number,
        activated,
        training.reason.as_ref(),
        training.rows_seen,
        training.rows_used,
        model.scale.attributes().len(),
        model.hypotheses.len(),
        version.metrics().and_then(|metrics| metrics.accuracy),
        seconds(job),
        headline.metric.name(),
        headline.score,
        headline.baseline,
    ])
}
