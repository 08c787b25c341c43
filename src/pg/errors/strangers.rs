use super::*;
use crate::scale::{Scale, Stranger};
use crate::table::{ColumnSpec, NewLabels, Ordered, Part};

/// The error for a value that a model does not score, unless its prediction is to be NULL.
/// `value` gives the row's value in a column.
#[cold]
pub fn refuse(
    scale: &Scale,
    stranger: Stranger,
    value: impl FnOnce(&str) -> Option<String>,
) -> Result<()> {
    let spec = &scale.columns()[stranger.column(scale)];
    let value = || value(&spec.name).unwrap_or_default();
    match stranger {
        Stranger::Missing { .. } => Ok(()),
        Stranger::Text { .. } => refuse_text(spec, &value()),
        Stranger::Length { length, .. } => unless_null(spec, || {
            let [least, most] = spec.lengths.unwrap_or_default();
            let known =
                if least == most { least.to_string() } else { format!("{least} to {most}") };
            Report::new(
                ERRCODE_DATA_EXCEPTION,
                format!("vector in column {} has the length {length}", quoted(&spec.name)),
            )
            .detail(format!("Those in training had the length {known}."))
            .hint("Make the vector in the way that those were made, or train on vectors like it.")
        }),
        Stranger::Label { feature } => unless_null(spec, || {
            let feature = &scale.features()[feature];
            let place = match &feature.part {
                Some(Part::Json(part)) => format!("at the path {} ", quoted(&part.path.join("."))),
                _ => String::new(),
            };
            let known = Vec::from_iter(feature.axis.labels().into_iter().map(|it| it.0));
            never_met(spec, &value()).detail(format!("The values {place}were {}.", listed(&known)))
        }),
    }
}

/// Like [`refuse`], for a text that its column cannot read.
pub fn refuse_text(spec: &ColumnSpec, text: &str) -> Result<()> {
    let values = match spec.kind.ordered() {
        Some(Ordered::Numeric) => "numbers",
        Some(Ordered::Date) => "dates",
        _ => "timestamps",
    };
    unless_null(spec, || {
        never_met(spec, text).detail(format!(
            "The column is read as {values}, and this text is not written as those in training were."
        ))
    })
}

fn unless_null(spec: &ColumnSpec, error: impl FnOnce() -> Report) -> Result<()> {
    if spec.new_labels == NewLabels::Null { Ok(()) } else { Err(error()) }
}

fn never_met(spec: &ColumnSpec, value: &str) -> Report {
    Report::new(
        ERRCODE_INVALID_PARAMETER_VALUE,
        format!("training never met the value {} in column {}", quoted(value), quoted(&spec.name)),
    )
    .hint("Correct the value, or train with unseen => 'typical' or 'null'.")
}
