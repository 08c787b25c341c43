//! What a retraining reads, from what a version remembers.

use super::request::{Given, Request};
use crate::lifecycle::{RelationName, Version};
use crate::model::Model;
use crate::pg::errors::*;
use crate::pg::ffi::Relation;
use crate::pg::ffi::encoding::quote_identifier;
use crate::pg::source::ColumnChoice;
use crate::scale::ScaleRequest;
use crate::table::{CatalogName, ColumnSpec, Reading};
use crate::task::TaskKind;

/// The source and the validation relation of a version. The features are the version's columns, and
/// the columns that it took for identifiers if they no longer look like identifiers. The derived
/// columns stay. A refit reads the columns exactly as the version does.
pub(super) fn remembered(
    version: &Version,
    model: &str,
    is_refit: bool,
) -> Result<(Request, Option<Relation>)> {
    let source = version.source().ok_or_else(|| {
        Report::new(
            ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
            format!("model \"{model}\" has no source to retrain from"),
        )
        .detail("It was imported, or trained from a context.")
        .hint("Train it once with vkf_train().")
    })?;
    let open = |name: &RelationName| {
        Relation::find(name).ok_or_else(|| {
            Report::new(
                ERRCODE_UNDEFINED_TABLE,
                format!("relation \"{}.{}\" does not exist", name.schema, name.name),
            )
            .detail(format!("Model \"{model}\" was trained with it."))
            .hint("Call vkf_train() with its new name.")
        })
    };
    let (relation, options) = (open(&source.relation)?, &version.training.options);
    let identifiers =
        version.provenance.iter().flat_map(|it| &it.identifiers).filter(|_| !is_refit);
    let fields = relation.fields();
    let on_probation: Vec<String> =
        identifiers.filter(|&name| fields.iter().any(|it| it.name == *name)).cloned().collect();
    let is_calendar_of_time = |it: &ColumnSpec| {
        options.order_by.as_ref() == Some(&it.name) && (it.scaling.has_parts_only() || it.is_order)
    };
    let derivation = version.training.derivation.clone();
    let is_own = |it: &&ColumnSpec| {
        derivation.as_ref().is_none_or(|derived| derived.find(&it.name).is_none())
    };
    let own = Vec::from_iter(version.model.scale.columns().iter().filter(is_own).cloned());
    let columns = own.iter();
    let has_calendar_of_time = columns.clone().any(is_calendar_of_time);
    let columns = columns.filter(|it| !is_calendar_of_time(it)).map(|column| &column.name);
    let scales = source.scales.clone().map(|it| with_former_configurations(it, &version.model));
    let choice = ColumnChoice {
        target: Some(version.model.target.clone()),
        features: Some(columns.chain(&on_probation).cloned().collect()),
        on_probation,
        terms: options.terms().cloned().collect(),
        has_calendar_of_time,
        weights: options.weights.clone(),
        group_by: options.group_by.clone(),
        order_by: options.order_by.clone(),
        exclude: Vec::new(),
        scales: scales.as_ref().map(ScaleRequest::parse).transpose()?.unwrap_or_default(),
    };
    let task = version.model.quantity.map_or(TaskKind::Classification, |_| TaskKind::Regression);
    let decimals = |it: &ColumnSpec| match it.reading {
        Reading::Money(decimals) => Some((it.name.clone(), decimals)),
        _ => None,
    };
    let of_target = version.training.money_decimals.map(|it| (version.model.target.clone(), it));
    let money =
        version.model.scale.columns().iter().filter_map(decimals).chain(of_target).collect();
    let columns = if is_refit { own } else { Vec::new() };
    let given = Given { task: Some(task), classes: version.model.class_names(), money, columns };
    let request = Request { relation, choice, scales, given, derivation };
    request.check_columns(model)?;
    Ok((request, source.validation.as_ref().map(open).transpose()?))
}

/// The user's scales, with the full name of each text search configuration that they led to.
fn with_former_configurations(mut scales: serde_json::Value, model: &Model) -> serde_json::Value {
    for ColumnSpec { name, reading, .. } in model.scale.columns() {
        let key = if scales.get(name).is_some() { name } else { "*" };
        if let (Reading::Words(words), Some(given)) =
            (reading, scales.get_mut(key).and_then(|it| it.get_mut("words")))
        {
            let CatalogName { schema, name } = &words.configuration;
            *given = format!("{}.{}", quote_identifier(schema), quote_identifier(name)).into();
        }
    }
    scales
}

impl Request {
    fn check_columns(&self, model: &str) -> Result<()> {
        let fields = self.relation.fields();
        let mut needed = self
            .choice
            .features
            .iter()
            .flatten()
            .chain(&self.choice.target)
            .chain(&self.choice.weights)
            .chain(&self.choice.group_by)
            .chain(&self.choice.order_by)
            .chain(self.derivation.iter().flat_map(|it| it.source_columns()));
        let Some(lost) = needed.find(|&name| fields.iter().all(|field| field.name != *name)) else {
            return Ok(());
        };
        let message = format!(
            "column {} of relation \"{}\" does not exist",
            quoted(lost),
            self.relation.name()
        );
        Err(Report::new(ERRCODE_UNDEFINED_COLUMN, message)
            .detail(format!("Model \"{model}\" was trained on it."))
            .hint("Call vkf_train() to train on the columns that there are now."))
    }
}
