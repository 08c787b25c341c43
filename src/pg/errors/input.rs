use super::*;
use crate::table::{Ordered, float_key};
use crate::task::{InputError, LossName, MAX_CLASSES};

fn spelled(value: f64) -> String {
    Ordered::Double.label(float_key(value))
}

impl From<InputError> for Report {
    fn from(error: InputError) -> Self {
        let invalid = |message: String| Self::new(ERRCODE_INVALID_PARAMETER_VALUE, message);
        match error {
            InputError::UnknownMethod(name) => invalid(format!("unknown method {}", quoted(&name)))
                .hint("The methods are \"weighted\", \"classic\" and \"jsm\"."),
            InputError::UnknownLoss(name) => {
                let names = LossName::ALL.map(|(name, _)| name);
                out_of_range("loss", &format!("one of {}", listed(&names))).detail(format!("It is {}.", quoted(&name)))
            }
            InputError::OutOfRange { option, range } => out_of_range(option, range),
            InputError::OverLimit { option, limit } => over_limit(option, limit),
            InputError::ForAnotherMethod { option, method } => {
                invalid(format!("option \"{option}\" does not apply to method \"{}\"", method.name()))
                    .hint("Leave the option out, or choose another method.")
            }
            InputError::Conflicting([first, second]) => {
                invalid(format!("options \"{first}\" and \"{second}\" do not go together"))
                    .detail(match first {
                        "loss" => "A quantile has a loss of its own.",
                        "linear" => "Each slope counts as a rule, and a model needs room for one more.",
                        _ => "As given, the first asks for classes and the second for a quantity.",
                    })
                    .hint("Leave one of them out.")
            }
            InputError::AmbiguousTarget { target, distinct } => {
                invalid(format!("target \"{target}\" may hold classes or a quantity"))
                    .detail(format!("It has at least {distinct} distinct whole numbers."))
                    .hint("Give task => 'regression' for amounts, or task => 'classification' for codes.")
            }
            InputError::NotAQuantity { target } => {
                Self::new(ERRCODE_DATATYPE_MISMATCH, format!("target \"{target}\" does not hold numbers"))
                    .hint("Make it a number in a view, with a cast or with extract(epoch FROM ...).")
            }
            InputError::UnusableTarget { target, value } => {
                Self::new(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE, format!("target \"{target}\" has the value {}", spelled(value)))
                    .detail("A quantity lies between -1e100 and 1e100, and reaches a size of 1e-140. For the losses \"poisson\" and \"tweedie\" it is not negative, and with the power 2 not 0.")
                    .hint("Correct that row, or change the unit in a view.")
            }
            InputError::UnusableWeight { column, weight } => {
                let code = weight.map_or(ERRCODE_NULL_VALUE_NOT_ALLOWED, |_| ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE);
                Self::new(code, format!("weights \"{column}\" have the value {}", weight.map_or("NULL".into(), spelled)))
                    .hint("Give each row a weight from 0 to 1e100. A row of weight 0 is left out.")
            }
            InputError::AmbiguousSampleSize => invalid("number of draws is ambiguous".into())
                .hint("Give either \"hypotheses\", or both \"epsilon\" and \"delta\"."),
            InputError::UnknownClass { option, class, classes } => {
                unknown_class(&class, &classes).detail(format!("Option \"{option}\" names it."))
            }
            InputError::NoClassNamed { target, classes } => {
                invalid(format!("target {} has more than two classes", quoted(&target)))
                    .hint(format!("Give \"class\" one of {}.", listed(&classes)))
            }
            InputError::NoTarget => invalid("context has no classes".into())
                .hint("Give the aggregate a target or a label."),
            InputError::NoRows => invalid("there are no rows to train on".into())
                .detail("The source is empty, or its target is NULL in every row.")
                .hint("Train on rows that have a target, and a weight above 0 if there are weights."),
            InputError::OneClass { target, class } => invalid(format!("target \"{target}\" has only one class"))
                .detail(format!("Every row used is of class {}.", quoted(&class)))
                .hint("Train on rows of at least two classes."),
            InputError::ContinuousTarget { target, distinct, option } => {
                let remedy = option.map_or("Give task => 'regression' if it spells numbers".into(), |option| format!("The option {option} is for classes. Leave it out"));
                invalid(format!("target \"{target}\" is continuous or an identifier, not a class"))
                    .detail(format!("It has {distinct} distinct values."))
                    .hint(format!("{remedy}, or group the values in a view. If they are classes, give task => 'classification'."))
            }
            InputError::TooManyClasses { target } => Self::new(
                ERRCODE_PROGRAM_LIMIT_EXCEEDED,
                format!("target \"{target}\" has more than {MAX_CLASSES} classes"),
            )
            .hint("Give task => 'regression' if it spells numbers, or group its values in a view, with a comparison or width_bucket()."),
            InputError::Unordered { column } => {
                Self::new(ERRCODE_DATATYPE_MISMATCH, format!("column {} cannot order the rows", quoted(&column)))
                    .detail("Option \"order_by\" needs numbers, dates or times, on a scale that keeps their order.")
                    .hint("Cast the column in a view.")
            }
            InputError::TooFewValues { option, column, needed } => {
                invalid(format!("column {} has too few values for option \"{option}\"", quoted(&column)))
                    .detail(format!("It must split the rows into at least {needed} parts."))
                    .hint(match needed {
                        2 => "Name another column, or leave the option out.",
                        _ => "Ask for fewer folds.",
                    })
            }
            InputError::NotMonotone { column, is_feature: false } => {
                invalid(format!("option \"monotone\" names column {}, which is no feature", quoted(&column)))
                    .hint("Check its spelling, and list it in \"features\" if it was left out.")
            }
            InputError::NotMonotone { column, is_feature: true } => {
                Self::new(ERRCODE_DATATYPE_MISMATCH, format!("column {} has no order for option \"monotone\"", quoted(&column)))
                    .detail("It must hold numbers, dates, times, truth values or ordered labels. A context must not read it in a time zone.")
                    .hint("List its labels from low to high in \"scales\", or make it a number in a view.")
            }
            InputError::NoPositiveClass { target, classes } => {
    invalid("option \"monotone\" needs \"positive\"".into())
        .detail(format!("Target {} has the classes {}, and a direction may speak of either.", quoted(&target), listed(&classes)))
        .hint("Give \"positive\" the class whose chance rises with the direction 1.")
}
            InputError::ForAnotherLoss { option, losses } => {
                invalid(format!("option \"{option}\" does not apply to this loss"))
                    .hint(format!("Give \"loss\" as {}.", losses.iter().map(|it| quoted(it)).collect::<Vec<_>>().join(" or ")))
            }
            InputError::NotNumbers { option, column } => {
                let kinds = if option == "linear" { "numbers, dates or times" } else { "numbers" };
                Self::new(ERRCODE_DATATYPE_MISMATCH, format!("option \"{option}\" cannot use column {}", quoted(&column)))
                    .detail(format!("It needs a column that is read as {kinds}, is not excluded, and has no other role."))
                    .hint("Cast or repeat the column in a view.")
            }
            InputError::UnusableExposure { column, value } => {
                let code = value.map_or(ERRCODE_NULL_VALUE_NOT_ALLOWED, |_| ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE);
                Self::new(code, format!("exposure {} has the value {}", quoted(&column), value.map_or("NULL".into(), spelled)))
                    .hint("Give each row an exposure from 1e-100 to 1e100, or leave the row out in a view.")
            }
            InputError::NeedsOneScore { option, target, classes } => {
                invalid(format!("option \"{option}\" needs two classes or a quantity"))
                    .detail(format!("Target {} has {classes} classes.", quoted(&target)))
                    .hint("Give task => 'regression' if they are ranks, or make two classes of them in a view.")
            }
            InputError::TooManyLevels => {
                Self::new(ERRCODE_PROGRAM_LIMIT_EXCEEDED, "cannot refit a model with so many thresholds or labels in one column")
                    .hint("Retrain without \"refit\".")
            }
            InputError::NoUsableColumn => invalid("there is no usable column to train on".into())
                .detail("None is left after the options, and without identifiers and unusable types.")
                .hint("List a column in \"features\" to use it anyway."),
        }
    }
}
