//! Training from a relation.

use super::findings;
use super::options::Training;
use super::related::RelatedTables;
use super::request::Request;
use crate::diagnose::Finding;
use crate::fca::BitSet;
use crate::intake::{Arranged, Sample};
use crate::learn::Tuning;
use crate::lifecycle::{Provenance, Source, Status, Version};
use crate::pg::errors::*;
use crate::pg::ffi::{Arg, Call, Regclass, Relation, RowType, Varlena, server};
use crate::pg::job::Job;
use crate::pg::source::{ColumnChoice, Selection, Supplement, Target, read_table};
use crate::pg::store::{Destination, ModelWriter};
use crate::related::{Derivation, Histories};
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
        ..related: RelatedTables,
        ..training: Training,
    }
}

fn vkf_train(call: &Call, args: Train) -> Result<Varlena> {
    let job = Job::start();
    let name = args.model.required()?;
    let (request, options) = Request::of(args.from)?;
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
    pub fn of(args: FromRelation) -> Result<(Self, Options)> {
        let mut options = args.training.options()?;
        let mut choice =
            ColumnChoice { target: Some(args.target.required()?), ..args.training.columns()? };
        let derivation = args.related.plan(args.source.required()?, &mut choice, &mut options)?;
        Ok((Self { derivation, ..Self::new(args.source, choice, args.scales)? }, options))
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
        // Only the validation relation's target is checked here. Its features are known only after
        // the source has been read.
        if let Some(validation) = validation {
            let target =
                |name| Target { name, is_quantity: false, money_decimals: None, weights: None };
            Selection::like(&[], self.choice.target.as_deref().map(target), validation)?;
        }
        let (mut sample, histories) = self.read(options, job)?;
        let derivation = histories.as_ref().map(Histories::derivation);
        let histories = histories.filter(Histories::has_lucky_choice);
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
        let read =
            |it| read_like(&sample.table, (money_decimals, derivation.as_ref()), it, options, job);
        let validation = validation.map(read).transpose()?;
        let pipeline = Pipeline {
            histories: histories.as_ref(),
            ..pipeline(options, validation.as_ref(), job)
        };
        let mut version = fit(&mut sample, pipeline, rules, job, meanwhile)?;
        version.training.derivation = derivation;
        // Only a first training drops unused derived columns. A retraining keeps them all, since
        // its guard needs them to run the active version on the rows.
        if self.derivation.as_ref().is_some_and(|it| it.columns.is_empty()) {
            job.run(|control| version.drop_unused_derived(&mut sample, control))?;
        }
        findings::announce_model(&version);
        (version.provenance, version.training.money_decimals) = (provenance, money_decimals);
        Ok(Learned { version, sample, validation })
    }
}

/// The rows of a relation that has the columns and the target of `table`. Rows without an exposure
/// are left out, since they have no prediction to measure.
pub(super) fn read_like(
    table: &Table,
    (money_decimals, derivation): (Option<u8>, Option<&Derivation>),
    relation: &Relation,
    options: &Options,
    job: &Job,
) -> Result<Table> {
    let (is_quantity, weights) =
        (table.has_quantity(), table.weights.as_ref().map(|it| &*it.spec.name));
    let target =
        table.target_name().map(|name| Target { name, is_quantity, money_decimals, weights });
    let mut supplement = Supplement::new(&table.specs(), derivation, relation)?;
    let mut selection = Selection::like(&supplement.own, target, relation)?;
    supplement.extend(&mut selection);
    let classes = |it: &Table| it.target.as_ref().map(Column::distinct_labels).unwrap_or_default();
    let (mut rows, known) = (read_table(relation, &selection, job)?, classes(table));
    selection.spell_classes(&mut rows, &known);
    supplement.complete(&mut rows, &table.specs(), job)?;
    rows.settle_oddities();
    let is_exposure = |it: &&Column| options.exposure.as_ref() == Some(&it.spec.name);
    if let Some(Column { cells, .. }) = rows.columns.iter().find(is_exposure) {
        let exposed =
            BitSet::from_members(rows.rows, (0..rows.rows).filter(|&row| !cells.is_null(row)));
        job.run(|control| rows.retain(&exposed, control))?;
    }
    let found = classes(&rows);
    if !known.is_empty()
        && !found.is_empty()
        && found.iter().all(|class| known.binary_search(class).is_err())
    {
        return Err(no_known_class(&relation.name(), &found, &known));
    }
    Ok(rows)
}

pub(super) fn pipeline<'a>(
    options: &'a Options,
    validation: Option<&'a Table>,
    job: &Job,
) -> Pipeline<'a> {
    Pipeline {
        options,
        validation,
        histories: None,
        started: job.started,
        tuning: &Tuning::DEFAULT,
    }
}

pub(super) fn fit(
    sample: &mut Sample<Arranged>,
    pipeline: Pipeline,
    rules: Option<&Version>,
    job: &Job,
    meanwhile: impl FnOnce() -> Result<()>,
) -> Result<Version> {
    let _memory = job.control.reserve(pipeline.validation.map_or(0, Table::bytes))?;
    let version = job.run_beside(
        |control| match rules {
            Some(old) => pipeline.refit(old, sample, control),
            None => pipeline.run(sample, control),
        },
        meanwhile,
    )?;
    findings::announce_sampling(sample);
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
