use super::*;
use crate::learn::{InputError, MAX_CLASSES};

impl From<InputError> for Report {
    fn from(error: InputError) -> Self {
        let invalid = |message: String| Self::new(ERRCODE_INVALID_PARAMETER_VALUE, message);
        match error {
            InputError::UnknownMethod(name) => invalid(format!("unknown method {}", quoted(&name)))
                .hint("The methods are \"weighted\", \"classic\" and \"jsm\"."),
            InputError::OutOfRange { option, range } => out_of_range(option, range),
            InputError::OverLimit { option, limit } => over_limit(option, limit),
            InputError::ForAnotherMethod { option, method } => {
                invalid(format!("option \"{option}\" does not apply to method \"{}\"", method.name()))
                    .hint("Leave the option out, or choose another method.")
            }
            InputError::AmbiguousSampleSize => invalid("number of draws is ambiguous".into())
                .hint("Give either \"hypotheses\", or both \"epsilon\" and \"delta\"."),
            InputError::UnknownClass { option, class, classes } => {
                unknown_class(&class, &classes).detail(format!("Option \"{option}\" names it."))
            }
            InputError::NoTarget => invalid("context has no classes".into())
                .hint("Give the aggregate a target or a label."),
            InputError::NoRows => invalid("there are no rows to train on".into())
                .detail("The source is empty, or its target is NULL in every row.")
                .hint("Train on at least one row of each of two classes."),
            InputError::OneClass { target, class } => invalid(format!("target \"{target}\" has only one class"))
                .detail(format!("Every row used is of class {}.", quoted(&class)))
                .hint("Train on rows of at least two classes."),
            InputError::ContinuousTarget { target, distinct } => {
                invalid(format!("target \"{target}\" is continuous or an identifier, not a class"))
                    .detail(format!("It has {distinct} distinct values."))
                    .hint("Group its values in a view, with a comparison or width_bucket(). If they are classes, cast them to text.")
            }
            InputError::TooManyClasses { target } => Self::new(
                ERRCODE_PROGRAM_LIMIT_EXCEEDED,
                format!("target \"{target}\" has more than {MAX_CLASSES} classes"),
            )
            .hint("Group its values in a view, with a comparison or width_bucket()."),
            InputError::NoUsableColumn => invalid("there is no usable column to train on".into())
                .detail("None is left after the options, and without identifiers and unusable types.")
                .hint("List a column in \"features\" to use it anyway."),
        }
    }
}
