//! Takes the rows of a relation or a context through the engine's intake.

use std::collections::HashMap;

use super::findings;
use super::related::Stage;
use crate::diagnose::{TargetRule, TargetType};
use crate::intake::{Arranged, Sample, Settled, TimeUse, Wishes};
use crate::pg::errors::*;
use crate::pg::ffi::{Arg, Field, Regclass, Relation};
use crate::pg::job::Job;
use crate::pg::source::{
    ColumnChoice, OpenArrays, Readings, Selection, merge_equal_numbers, read_sample, target_type,
};
use crate::pg::value::SqlType;
use crate::related::{Derivation, Histories};
use crate::scale::ScaleRequest;
use crate::table::{Column, ColumnSpec, Reading, Table};
use crate::task::{Options, TaskKind};

/// Handing fewer rows or bytes to the threads would take longer than the work.
const FEW_ROWS: usize = 10_000;
const FEW_BYTES: usize = 100_000;

/// A source, and what to read of it.
pub(super) struct Request {
    pub relation: Relation,
    pub choice: ColumnChoice,
    pub scales: Option<serde_json::Value>,
    pub given: Given,
    /// For related tables. In a retraining, the derivation already has its columns.
    pub derivation: Option<Derivation>,
}

/// What is settled before a row is read, as by the version that a retraining replaces.
#[derive(Default)]
pub(super) struct Given {
    pub task: Option<TaskKind>,
    /// The former classes, which keep their spellings.
    pub classes: Vec<String>,
    /// The decimals of each column of `money`, the target among them.
    pub money: HashMap<String, u8>,
    /// For a refit: the features, which are read exactly as these specs say.
    pub columns: Vec<ColumnSpec>,
}

impl Request {
    pub fn new(
        source: Arg<Regclass>,
        mut choice: ColumnChoice,
        scales: Arg<serde_json::Value>,
    ) -> Result<Self> {
        let scales = scales.get()?;
        choice.scales = scales.as_ref().map(ScaleRequest::parse).transpose()?.unwrap_or_default();
        let relation = Relation::open(source.required()?)?;
        choice.check_names(&relation.fields())?;
        Ok(Self { relation, choice, scales, given: Given::default(), derivation: None })
    }

    /// The decimals of the target, if its type is `money`.
    pub fn money_decimals(&self) -> Option<u8> {
        let is_target = |it: &Field| Some(&it.name) == self.choice.target.as_ref();
        let target = self.relation.fields().into_iter().find(is_target)?;
        let Reading::Money(of_session) = SqlType::feature_spec(&target).reading else {
            return None;
        };
        Some(*self.given.money.get(&target.name).unwrap_or(&of_session))
    }

    pub fn read(
        &self,
        options: &Options,
        job: &Job,
    ) -> Result<(Sample<Arranged>, Option<Histories>)> {
        let Self { relation, choice, .. } = self;
        let mut selection = choice.select_for_training(&relation.fields())?;
        let stage = self.derivation.as_ref().map(|it| Stage::new(it, relation)).transpose()?;
        if let Some(stage) = &stage {
            selection
                .features
                .retain(|(it, _)| !stage.is_no_feature(&it.name) || choice.insists_on(&it.name));
        }
        (selection.key, selection.money_decimals) = (None, self.money_decimals());
        for (_, spec) in &mut selection.features {
            options.keep_monotone(spec);
            if let (Reading::Money(decimals), Some(given)) =
                (&mut spec.reading, self.given.money.get(&spec.name))
            {
                *decimals = *given;
            }
        }
        let left_out = selection.leave_out_by_catalog(relation, choice);
        let given = &self.given.columns;
        let mut arrays = if given.is_empty() {
            OpenArrays::new(&mut selection, &choice.scales)
        } else {
            OpenArrays::default()
        };
        let time_use = selection.add_roles(choice, &relation.fields())?;
        selection.start_with(given, &relation.fields())?;
        let features = selection.features.len();
        stage.iter().for_each(|it| it.add_keys(&mut selection));
        let mut sample = self.collect(&selection, options, job)?;
        while job
            .run_unless(arrays.is_empty(), |it| arrays.revise(&mut selection, &sample.table, it))?
        {
            drop(sample);
            sample = self.collect(&selection, options, job)?;
        }
        selection.features.truncate(features);
        sample.findings.splice(0..0, left_out);
        Readings { scales: &choice.scales, options, job }.settle(
            &selection,
            given.len(),
            &mut sample,
        )?;
        let keys = selection.features.iter().filter(|(field, _)| relation.is_foreign_key(field));
        let foreign_keys = keys.map(|(field, _)| field.name.clone()).collect();
        let wishes = Wishes {
            foreign_keys,
            ordered: given.iter().map(|spec| spec.name.clone()).collect(),
            ..choice.wishes(selection.features.iter().map(|it| &it.1), time_use)
        };
        let Some(stage) = stage else {
            return Ok((arrange(sample, &wishes, &choice.on_probation, options, job)?, None));
        };
        let (sample, histories) =
            stage.run(sample, (&wishes, &choice.on_probation), options, job)?;
        Ok((sample, Some(histories)))
    }

    fn collect(
        &self,
        selection: &Selection,
        options: &Options,
        job: &Job,
    ) -> Result<Sample<Settled>> {
        let given = selection.target.as_ref().map(|target| target_type(target, &self.relation));
        let rule = TargetRule::new(given.unwrap_or(TargetType::Other), options, self.given.task);
        let mut sample = read_sample(&self.relation, selection, rule, options, job)?;
        selection.merge_equal_classes(&mut sample, &self.given.classes);
        job.run_unless(sample.table.rows < FEW_ROWS, |control| sample.settle_target(control))
    }
}

/// The rows of a context, up to the point where they may prove to have nothing to learn from.
pub(super) fn settle_context(
    mut table: Table,
    choice: &ColumnChoice,
    options: &Options,
    job: &Job,
) -> Result<(Sample<Settled>, Wishes)> {
    let field = |(position, column): (usize, &Column)| Field {
        name: column.spec.name.clone(),
        position,
        ..Field::default()
    };
    choice.check_names(&table.columns.iter().enumerate().map(field).collect::<Vec<_>>())?;
    if let Some(name) = &choice.weights {
        table.take_weights(name).ok_or_else(|| {
            out_of_range("weights", "a column of numbers, on the scale \"interval\"")
        })?;
    }
    let has_role = |name: &String| {
        [&options.group_by, &options.order_by].iter().any(|it| it.as_ref() == Some(name))
    };
    table.columns.retain(|it| has_role(&it.spec.name) || choice.wants(&it.spec.name));
    table.key = None;
    let time_use = options.order_by.as_ref().map_or(TimeUse::Nothing, |it| choice.time_use(it));
    let mut wishes = choice.wishes(table.columns.iter().map(|it| &it.spec), time_use);
    // A context does not tell the scales that were asked for from the default ones.
    wishes.ordered.clone_from(&wishes.insisted);

    let given = table.target.as_ref().map_or(TargetType::Other, TargetType::of_labels);
    table.target.iter_mut().filter(|_| given == TargetType::Exact).for_each(merge_equal_numbers);
    let rule = TargetRule::new(given, options, None);
    let sample = job.run_unless(table.rows < FEW_ROWS, |control| {
        Sample::of_table(table, rule, options, control)?.settle_target(control)
    })?;
    Ok((sample, wishes))
}

/// Arranges the rows, and says what has been found. The `known` identifiers were reported before,
/// and are not repeated.
pub(super) fn arrange(
    sample: Sample<Settled>,
    wishes: &Wishes,
    known: &[String],
    options: &Options,
    job: &Job,
) -> Result<Sample<Arranged>> {
    let sample = job.run_unless(sample.bytes() < FEW_BYTES, |control| {
        sample.arrange(wishes, options, control)
    })?;
    findings::announce_intake(&sample, known);
    Ok(sample)
}
