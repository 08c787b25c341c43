//! The options for related tables, their stage in a training, and the functions that show derived columns.

use std::collections::BTreeMap;
use std::time::Duration;

use super::evaluate::ModelOnSource;
use super::inspect::ModelVersion;
use super::request::arrange;
use crate::diagnose::Finding;
use crate::intake::{Arranged, Sample, Settled, Wishes};
use crate::pg::errors::*;
use crate::pg::ffi::{Arg, Call, Regclass, Relation, Rows};
use crate::pg::job::Job;
use crate::pg::related::{Deriver, KeyFields, announce_later_values, load, plan};
use crate::pg::source::{ColumnChoice, Selection, check_is_readable};
use crate::related::{Derivation, Examples, Hints, Histories, Loader, MAX_DERIVED};
use crate::render::{derived_expression, features_query};
use crate::task::Options;

const MAX_RELATED: usize = 100;
/// The share of `max_seconds` after which no further column is chosen.
const SHARE_OF_TIME: f64 = 0.3;

sql_functions!(vkf_features, vkf_features_query);

arguments! {
    pub(super) struct RelatedTables {
        related: Vec<Regclass>,
        as_of: String,
        links: serde_json::Value,
        times: serde_json::Value,
    }
}

fn names_by_name(
    argument: Arg<serde_json::Value>,
    example: &str,
) -> Result<Option<BTreeMap<String, Option<String>>>> {
    let invalid = |_| out_of_range(argument.name, &format!("a JSON object such as {example}"));
    argument.get()?.map(|it| serde_json::from_value(it).map_err(invalid)).transpose()
}

impl RelatedTables<'_> {
    /// The paths to read, if any tables are listed. `options` gets what was given, and `exclude` loses the
    /// columns that are not the source's.
    pub fn plan(
        self,
        source: Regclass,
        choice: &mut ColumnChoice,
        options: &mut Options,
    ) -> Result<Option<Derivation>> {
        let links = names_by_name(self.links, "{\"invoices.buyer\": \"customers.customer_id\"}")?;
        let times = names_by_name(self.times, "{\"invoices\": \"issued_at\", \"notes\": null}")?;
        let (as_of, mut oids) = (self.as_of.get()?, self.related.get()?.unwrap_or_default());
        if oids.is_empty() {
            let given = [
                ("as_of", as_of.is_some()),
                ("links", links.is_some()),
                ("times", times.is_some()),
            ];
            return given.into_iter().find(|it| it.1).map_or(Ok(None), |(option, _)| {
                Err(Report::new(ERRCODE_INVALID_PARAMETER_VALUE, format!("option \"{option}\" needs \"related\""))
                    .hint("List the tables to learn from in \"related\". To order the rows of one table, give \"order_by\"."))
            });
        } else if oids.len() > MAX_RELATED {
            return Err(over_limit("related", MAX_RELATED as u64));
        }
        oids.sort_by_key(|it| it.to_u32());
        oids.dedup();
        let mut related: Vec<Relation> =
            oids.into_iter().map(Relation::open).collect::<Result<_>>()?;
        related.sort_by_cached_key(|it| (it.name(), it.full_name().schema));
        let source = Relation::open(source)?;
        related.iter().chain([&source]).try_for_each(check_is_readable)?;
        let (fields, exclude) = (source.fields(), choice.exclude.clone());
        choice.exclude.retain(|name| fields.iter().any(|it| it.name == *name));
        choice.check_names(&fields)?;
        let hints = Hints {
            target: choice.target.clone().unwrap_or_default(),
            as_of: as_of.clone(),
            links: links.clone().unwrap_or_default(),
            times: times.clone().unwrap_or_default(),
            exclude,
        };
        let derivation = plan(&source, &related, &hints)?;
        if let Some(name) = derivation.source_columns().into_iter().find(|&it| *it == hints.target)
        {
            return Err(Report::new(ERRCODE_INVALID_PARAMETER_VALUE, format!("target {} leads to the related tables", quoted(name)))
                .detail("A row to predict would need it to find its history.")
                .hint("Leave the table that it points at out of \"related\", or give its link null in \"links\"."));
        }
        let names = related.iter().map(|it| it.sql_name()).collect();
        (options.related, options.as_of, options.links, options.times) =
            (Some(names), as_of, links, times);
        Ok(Some(derivation))
    }
}

/// The stage of a training that gives its sample derived columns.
pub(super) struct Stage<'a> {
    derivation: &'a Derivation,
    keys: KeyFields,
    /// The names of all the source's columns.
    taken: Vec<String>,
}

impl<'a> Stage<'a> {
    /// Finds and checks the source's keys, which are read after its features. Neither the entity
    /// nor `as_of` is a feature, unless the user asks for it.
    pub fn new(derivation: &'a Derivation, source: &Relation) -> Result<Self> {
        let fields = source.fields();
        let keys = KeyFields::find(derivation, &fields)?;
        Deriver::new(derivation)?.check_keys(&keys.keys)?;
        Ok(Self { derivation, keys, taken: fields.into_iter().map(|it| it.name).collect() })
    }

    pub fn is_no_feature(&self, column: &String) -> bool {
        self.derivation.entity.contains(column)
            || self.derivation.as_of.as_ref().is_some_and(|it| it.column == *column)
    }

    pub fn add_keys(&self, selection: &mut Selection) {
        selection.features.extend(self.keys.with_specs());
    }

    /// Reads the events, arranges the rows and adds their columns.
    pub fn run(
        &self,
        mut sample: Sample<Settled>,
        (wishes, known): (&Wishes, &[String]),
        options: &Options,
        job: &Job,
    ) -> Result<(Sample<Arranged>, Histories)> {
        let (derivation, control) = (self.derivation, &job.control);
        let derived_bytes =
            8 * if derivation.columns.is_empty() { MAX_DERIVED } else { derivation.columns.len() };
        let row_bytes = derived_bytes + Examples::BYTES_PER_ROW * derivation.source_keys().len();
        // At least half of the budget is for the events.
        while sample.bytes() + row_bytes * sample.table.rows > control.available() / 2
            && job.run(|it| sample.shrink(it))?
        {}

        let held = control.reserve(sample.bytes() + 24 * sample.table.rows)?;
        let mut keys = self.keys.take(&mut sample.table)?;
        let (as_of, table) = (std::mem::take(&mut keys.as_of), &mut sample.table);
        let columns =
            Vec::from_iter(derivation.source_keys().into_iter().map(|it| keys.columns(it)));
        let examples = job.run(|it| {
            Examples::new(derivation, (&columns, as_of), table, options.seed as u64, it)
        })?;
        drop(keys);
        let mut loader =
            Loader::new(derivation.clone(), examples, derived_bytes * table.rows, control)?;
        load(&mut loader, job)?;
        let (mut histories, rows) = loader.finish(table)?;
        if rows.count() < table.rows {
            job.run(|control| sample.thin_out(&rows, control))?;
            sample.findings.push(Finding::SampledEntities);
        }
        drop(held);

        let mut sample = arrange(sample, wishes, known, options, job)?;
        let deadline =
            options.max_seconds.map(|it| job.started + Duration::from_secs_f64(SHARE_OF_TIME * it));
        let later = job.run(|control| {
            histories.add_columns(&mut sample.table, (options, &self.taken), deadline, control)
        })?;
        announce_later_values(&later);
        if histories.derivation().columns.is_empty() {
            return Err(Report::new(ERRCODE_INVALID_PARAMETER_VALUE, "no column can be derived from the related tables")
                .detail("They have no events, and their lookups have no usable column that the source lacks.")
                .hint("List a table whose rows point at the entity, or train without \"related\"."));
        }
        Ok((sample, histories))
    }
}

fn vkf_features(call: &Call, args: ModelVersion) -> Result<Rows> {
    let (compiled, mut rows) = (args.compiled(call)?, Rows::new(call));
    if let Some(derivation) = &compiled.version.training.derivation {
        for column in &derivation.columns {
            let description = column.description(&derivation.paths[column.path]);
            rows.push(|| {
                values![&column.name, &description, derived_expression(derivation, column)]
            });
        }
    }
    Ok(rows)
}

fn vkf_features_query(call: &Call, args: ModelOnSource) -> Result<String> {
    let (compiled, source) = (args.model.compiled(call)?, Relation::open(args.source.required()?)?);
    check_is_readable(&source)?;
    let (fields, none) = (source.fields(), Derivation::default());
    let derivation = compiled.version.training.derivation.as_ref().unwrap_or(&none);
    Deriver::new(derivation)?.check_keys(&KeyFields::find(derivation, &fields)?.keys)?;
    let own = Vec::from_iter(
        fields.iter().map(|it| &*it.name).filter(|it| derivation.find(it).is_none()),
    );
    Ok(features_query(derivation, &source.sql_name(), &own))
}
