use super::*;
use crate::task::Error;

const NOISY_DATA_HINT: &str = "Raise max_counter_examples, lower min_support, learn one class with positive, or use the method \"weighted\".";

impl From<Error> for Report {
    fn from(error: Error) -> Self {
        match error {
            Error::Input(error) => error.into(),
            Error::Stopped(error) => error.into(),
            Error::Scale(error) => error.into(),
            Error::SampleTooLarge { limit } => {
                Self::new(ERRCODE_PROGRAM_LIMIT_EXCEEDED, format!("the theorem asks for more than {limit} hypotheses"))
                    .hint("Raise epsilon or delta; vkf_sample_size() shows the number.")
            }
            Error::NoHypothesis { class } => {
                Self::new(ERRCODE_INVALID_PARAMETER_VALUE, format!("no hypothesis can exist for class {}", quoted(&class)))
                    .detail("Every concept of the class has too little support, or is contained in too many counter-examples.")
                    .hint(NOISY_DATA_HINT)
            }
            Error::RarelyAccepted { class, accepted, draws, wanted } => {
                Self::new(ERRCODE_PROGRAM_LIMIT_EXCEEDED, format!("too few draws are accepted for class {}", quoted(&class)))
                    .detail(format!("Of {draws} draws, {accepted} had enough support and few enough counter-examples, and {wanted} are wanted."))
                    .hint(format!("{NOISY_DATA_HINT} Or ask for fewer hypotheses, or set max_seconds."))
            }
        }
    }
}
