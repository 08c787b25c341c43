use super::*;
use crate::scale::MAX_ATTRIBUTES;
use crate::stored::{CONTEXT_FORMAT, MAX_CONTEXT_BYTES};
use crate::table::{Error, json};

const SCALES_HINT: &str = "A scale is \"nominal\", \"interval\", \"set\", \"bits\", \"json\", \"words\", \"vector\", \
    \"calendar\", \"flag\", \"key\", \"ignore\", or an object with \"scale\", \"cuts\", \"bins\", \"order\", \
    \"taxonomy\", \"words\" or \"calendar\" and perhaps \"nulls\".";

impl From<Error> for Report {
    fn from(error: Error) -> Self {
        match error {
            Error::Stopped(error) => error.into(),
            Error::ScalesNotAnObject => out_of_range("scales", "a JSON object that maps columns to scales"),
            Error::InvalidScale { column, problem } => {
                Self::new(ERRCODE_INVALID_PARAMETER_VALUE, format!("invalid scale for column {}", quoted(&column)))
                    .detail(problem)
                    .hint(SCALES_HINT)
            }
            Error::ScaleTooLarge { column, limit, what } => {
                Self::new(ERRCODE_PROGRAM_LIMIT_EXCEEDED, format!("scale for column {} is too large", quoted(&column)))
                    .detail(format!("It has more than {limit} {what}."))
            }
            Error::ScaleDoesNotFit { column, scale, type_name } => Self::new(
                ERRCODE_DATATYPE_MISMATCH,
                format!("scale \"{scale}\" does not fit column \"{column}\" of type {type_name}"),
            )
            .hint("Choose another scale, or cast the column in a view."),
            Error::ValueNotInOrder { column, value } => Self::new(
                ERRCODE_INVALID_PARAMETER_VALUE,
                format!("value {} of column \"{column}\" is missing from its order", quoted(&value)),
            )
            .hint("List every value of the column in \"order\"."),
            Error::TooManyAttributes { attributes, largest_column } => {
                Self::new(ERRCODE_PROGRAM_LIMIT_EXCEEDED, "scales give too many attributes")
                    .detail(format!(
                        "They give at least {attributes}, and the limit is {MAX_ATTRIBUTES}. Column \"{largest_column}\" gives the most."
                    ))
                    .hint("Give it the scale {\"bins\": 8}, \"key\" or \"ignore\".")
            }
            Error::TooManyJsonPaths { column } => Self::new(
                ERRCODE_PROGRAM_LIMIT_EXCEEDED,
                format!("column \"{column}\" has more than {} JSON paths", json::MAX_PATHS),
            )
            .hint("If its keys are data, put them in an array; or select the paths that matter in a view."),
            Error::ConflictingLabels { object, labels } => {
                Self::new(ERRCODE_INVALID_PARAMETER_VALUE, format!("object {} has more than one label", quoted(&object)))
                    .detail(format!("It has {}.", listed(&labels)))
                    .hint("Give each object the same label, or NULL, in all its rows.")
            }
            Error::ContextTooLarge => Self::new(ERRCODE_PROGRAM_LIMIT_EXCEEDED, format!("context is larger than {} MB", MAX_CONTEXT_BYTES >> 20))
                .hint("Use fewer rows or columns. vkf_train() reads a table of any size."),
            Error::MalformedContext(problem) => Self::new(ERRCODE_INVALID_TEXT_REPRESENTATION, "invalid input for type vkf_context")
                .detail(problem)
                .hint("Contexts come from the aggregates, vkf_from_cxt() and vkf_from_fimi()."),
            Error::UnknownContextFormat(format) => Self::new(ERRCODE_FEATURE_NOT_SUPPORTED, format!("context has the unknown format {format}"))
                .detail(format!("This release reads the formats up to {CONTEXT_FORMAT}."))
                .hint("Upgrade vkf_pg."),
            Error::IncompatibleTables { difference } => {
                Self::new(ERRCODE_DATATYPE_MISMATCH, "cannot merge incompatible contexts")
                    .detail(difference)
                    .hint("Build them with the same aggregate, columns, target and scales.")
            }
        }
    }
}
