use super::*;
use crate::scale::{Scale, Stranger};
use crate::table::{NewLabels, Part};

/// The error for a value that a model does not score, unless its prediction is to be NULL.
/// `value` gives the row's value in a column.
#[cold]
pub fn refuse(
    scale: &Scale,
    stranger: Stranger,
    value: impl FnOnce(&str) -> Option<String>,
) -> Result<()> {
    let feature = &scale.features()[stranger.feature()];
    let spec = &scale.columns()[feature.column];
    let column = quoted(&spec.name);
    Err(match (stranger, spec.lengths) {
        _ if spec.new_labels == NewLabels::Null => return Ok(()),
        (Stranger::Length { length, .. }, Some([least, most])) => {
            let known =
                if least == most { least.to_string() } else { format!("{least} to {most}") };
            Report::new(
                ERRCODE_DATA_EXCEPTION,
                format!("vector in column {column} has the length {length}"),
            )
            .detail(format!("Those in training had the length {known}."))
            .hint("Make the vector in the way that those were made, or train on vectors like it.")
        }
        _ => {
            let value = quoted(&value(&spec.name).unwrap_or_default());
            let place = match &feature.part {
                Some(Part::Json(part)) => format!("at the path {} ", quoted(&part.path.join("."))),
                _ => String::new(),
            };
            let known = Vec::from_iter(feature.axis.labels().into_iter().map(|it| it.0));
            Report::new(
                ERRCODE_INVALID_PARAMETER_VALUE,
                format!("training never met the value {value} in column {column}"),
            )
            .detail(format!("The values {place}were {}.", listed(&known)))
            .hint("Correct the value, or train with unseen => 'typical' or 'null'.")
        }
    })
}
