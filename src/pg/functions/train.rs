//! Training from a relation.

use pgrx::pg_sys::{self, Datum};

use super::findings;
use super::options::Training;
use crate::intake::{Remark, RowSample, TargetRule, TargetType};
use crate::learn::Tuning;
use crate::lifecycle::{Pipeline, Provenance, Source, Version};
use crate::pg::errors::*;
use crate::pg::ffi::{Arg, Call, Regclass, RowType};
use crate::pg::job::Job;
use crate::pg::relation::Relation;
use crate::pg::source::{
    ColumnChoice, Readings, Selection, Target, read_sample, read_table, target_type,
};
use crate::pg::store::{Destination, ModelWriter};
use crate::scale::ScaleRequest;
use crate::table::{Column, Table};
use crate::task::{Options, TaskKind};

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

fn vkf_train(call: &Call, args: Train) -> Result<Datum> {
    let job = Job::start();
    let (name, options) = (args.model.required()?, args.from.training.options()?);
    let request = Request::of(args.from)?;
    let validation = args.validation.get()?.map(Relation::open).transpose()?;
    let (destination, mut writer) = (Destination::new(call, &name)?, None);
    // Creating a table takes about as long as learning from a small one.
    let open = || destination.into_writer(call).map(|opened| writer = Some(opened));
    let mut version = request.train(&options, validation.as_ref(), &job, open)?;
    let writer = writer.expect("a training that succeeds has opened it");
    store_as_asked(call, args.activate, writer, &mut version, &job)
}

/// A source, and what to read of it.
pub(super) struct Request {
    pub relation: Relation,
    pub choice: ColumnChoice,
    pub scales: Option<serde_json::Value>,
    /// The task of the version that is being retrained.
    pub task: Option<TaskKind>,
    /// And its classes, which keep their spellings.
    pub classes: Vec<String>,
}

impl Request {
    pub fn of(args: FromRelation) -> Result<Self> {
        let choice =
            ColumnChoice { target: Some(args.target.required()?), ..args.training.columns()? };
        Self::new(args.source, choice, args.scales)
    }

    pub fn new(
        source: Arg<Regclass>,
        mut choice: ColumnChoice,
        scales: Arg<serde_json::Value>,
    ) -> Result<Self> {
        let scales = scales.get()?;
        choice.scales = scales.as_ref().map(ScaleRequest::parse).transpose()?.unwrap_or_default();
        let relation = Relation::open(source.required()?)?;
        choice.check_names(&relation.fields())?;
        Ok(Self { relation, choice, scales, task: None, classes: Vec::new() })
    }

    fn source(&self, validation: Option<&Relation>) -> Source {
        Source {
            relation: self.relation.full_name(),
            validation: validation.map(Relation::full_name),
            scales: self.scales.clone(),
        }
    }

    /// Reads the rows, says which columns it left out, and returns the identifiers among those.
    pub fn read(&self, options: &Options, job: &Job) -> Result<(RowSample, Vec<String>)> {
        let mut selection = self.choice.select_for_training(&self.relation.fields())?;
        selection.key = None;
        let [mut identifiers, unusable] =
            selection.leave_out_by_catalog(&self.relation, &self.choice);
        selection.find_vectors(&self.relation, &self.choice.scales)?;
        let time_use = selection.add_roles(&self.choice, &self.relation.fields())?;
        let given = selection.target.as_ref().map(|target| target_type(target, &self.relation));
        let rule = TargetRule::new(given.unwrap_or(TargetType::Other), options, self.task);
        let readings = Readings { scales: &self.choice.scales, options, job };
        let mut sample = read_sample(&self.relation, &selection, rule, options, job)?;
        selection.merge_equal_classes(&mut sample, &self.classes);
        settle_target(&mut sample, job)?;
        readings.settle(&selection, &mut sample)?;
        sample.table.take_roles(options, time_use)?;
        identifiers.extend(prepare(&mut sample, &self.choice, job)?);
        let is_news = |name: &&String| !self.choice.on_probation.contains(name);
        announce_left_out(
            &identifiers.iter().filter(is_news).cloned().collect::<Vec<_>>(),
            &unusable,
        );
        readings.announce(&selection, &sample.table);
        Ok((sample, identifiers))
    }

    /// `meanwhile` runs on the main thread while the others learn.
    pub fn train(
        &self,
        options: &Options,
        validation: Option<&Relation>,
        job: &Job,
        meanwhile: impl FnOnce() -> Result<()>,
    ) -> Result<Version> {
        // Which features it needs is known only after the source has been read.
        if let Some(validation) = validation {
            let target = |name| Target { name, is_quantity: false, weights: None };
            Selection::like(&[], self.choice.target.as_deref().map(target), validation)?;
        }
        let (mut sample, identifiers) = self.read(options, job)?;
        let source = Some(self.source(validation));
        let provenance = Some(Provenance { source, identifiers, ..Provenance::default() });
        Ok(Version { provenance, ..fit(&mut sample, options, validation, job, meanwhile)? })
    }
}

/// Decides between classes and a quantity, and says what the user may not expect.
pub(super) fn settle_target(sample: &mut RowSample, job: &Job) -> Result<()> {
    let remark =
        job.run_unless(sample.table.rows < 10_000, |control| sample.settle_target(control))?;
    let target = quoted(sample.table.target_name().unwrap_or_default());
    let notice = |message| Report::new(ERRCODE_SUCCESSFUL_COMPLETION, message);
    match remark {
        Some(Remark::ManyClasses(count)) => {
            notice(format!("taking the {count} values of target {target} for classes"))
                .hint("To predict it as a quantity, give task => 'regression'.")
                .notice();
        }
        Some(Remark::WildValues(count)) => {
            notice(format!("capping target {target} in {count} of {} rows", sample.table.rows))
                .detail("They lie over ten times as far from the median as any other row, and no rule describes them. The score is that of the capped values.")
                .hint("Correct them, or leave them out in a view.")
                .notice();
        }
        None => {}
    }
    Ok(())
}

/// Removes copies of rows and the columns whose values show them to be identifiers, and returns the
/// names of those.
pub(super) fn prepare(
    sample: &mut RowSample,
    choice: &ColumnChoice,
    job: &Job,
) -> Result<Vec<String>> {
    let identifiers = job.run_unless(sample.bytes() < 100_000, |control| {
        sample.prepare(|column| choice.insists_on(column), control)
    })?;
    findings::announce_copies(sample);
    Ok(identifiers)
}

pub(super) fn announce_left_out(identifiers: &[String], unusable: &[String]) {
    let groups = [(identifiers, "identifiers"), (unusable, "columns of unusable types")];
    let parts: Vec<String> = groups
        .iter()
        .filter(|(names, _)| !names.is_empty())
        .map(|(names, what)| format!("{what} {}", listed(names)))
        .collect();
    if !parts.is_empty() {
        Report::new(ERRCODE_SUCCESSFUL_COMPLETION, format!("leaving out {}", parts.join(" and ")))
            .hint("List a column in \"features\" to use it anyway.")
            .notice();
    }
}

/// The rows of a relation that has the columns and the target of `table`.
fn read_like(table: &Table, relation: &Relation, job: &Job) -> Result<Table> {
    let (is_quantity, weights) =
        (table.has_quantity(), table.weights.as_ref().map(|it| &*it.spec.name));
    let target = table.target_name().map(|name| Target { name, is_quantity, weights });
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
    sample: &mut RowSample,
    options: &Options,
    validation: Option<&Relation>,
    job: &Job,
    meanwhile: impl FnOnce() -> Result<()>,
) -> Result<Version> {
    let validation =
        validation.map(|relation| read_like(&sample.table, relation, job)).transpose()?;
    let _memory = job.control.reserve(validation.as_ref().map_or(0, Table::bytes))?;
    let fit = Pipeline {
        options,
        validation: validation.as_ref(),
        started: job.started,
        tuning: &Tuning::DEFAULT,
    };
    let version = job.run_beside(|control| fit.run(sample, control), meanwhile)?;
    announce_sampling(sample);
    findings::announce(&version);
    if version.model.hypotheses.is_empty() {
        Report::new(ERRCODE_SUCCESSFUL_COMPLETION, "found no rule, so the model predicts the same for every row")
            .hint("The columns may say nothing about the target, or there may be too few rows for the options.")
            .notice();
    }
    Ok(version)
}

pub(super) fn announce_sampling(sample: &RowSample) {
    if sample.shrunk {
        let (used, seen) = (sample.table.rows, sample.rows_seen);
        Report::new(
            ERRCODE_SUCCESSFUL_COMPLETION,
            format!("training on a sample of {used} of {seen} rows to stay within vkf.max_memory"),
        )
        .detail(match sample.table.has_quantity() {
            true => "The sample is uniform.",
            false => "The sample is uniform within each class and keeps the rows of rare classes.",
        })
        .notice();
    }
}

/// Stores a version, and activates it unless the argument `activate` is false.
pub(super) fn store_as_asked(
    call: &Call,
    activate: Arg<bool>,
    writer: ModelWriter,
    version: &mut Version,
    job: &Job,
) -> Result<Datum> {
    let activate = activate.get()?.unwrap_or(true);
    if !activate {
        version.training.add_reason("activate is false");
    }
    let number = store(&writer, version, activate, job)?;
    let row = summary(call, &writer, version, number, activate, job);
    writer.finish(call);
    Ok(row)
}

pub(super) fn store(
    writer: &ModelWriter,
    version: &mut Version,
    activate: bool,
    job: &Job,
) -> Result<i32> {
    // SAFETY: it reads the clock.
    let created_at = unsafe { pg_sys::GetCurrentTimestamp() };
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
) -> Datum {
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
