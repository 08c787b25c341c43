use super::{ERRCODE_CONFIGURATION_LIMIT_EXCEEDED, ERRCODE_QUERY_CANCELED, Report};
use crate::runtime::Error;

impl From<Error> for Report {
    fn from(error: Error) -> Self {
        match error {
            Error::Cancelled => Self::new(ERRCODE_QUERY_CANCELED, "computation was cancelled"),
            Error::OverBudget { needed, budget } => {
                let (needed, budget) = (needed.div_ceil(1024), budget / 1024);
                Self::new(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED, "computation needs more memory than vkf.max_memory allows")
                    .detail(format!("It needs at least {needed} kB, and the limit is {budget} kB."))
                    .hint("Use fewer rows or columns, coarser scales such as {\"bins\": 8} or a higher min_support, or have a superuser raise vkf.max_memory.")
            }
        }
    }
}
