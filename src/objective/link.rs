//! The way from a score to a prediction, in Rust and in SQL. The two give the same bits.

/// The bound on a score that is a logarithm. Not far beyond it, the server's `exp` raises an error.
pub const LONGEST_LOGARITHM: f64 = 700.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Identity,
    /// The score is the logarithm of the prediction, so rules multiply it.
    Log,
}

impl Link {
    #[inline(always)]
    pub fn prediction(self, score: f64) -> f64 {
        match self {
            Self::Identity => score,
            Self::Log => score.clamp(-LONGEST_LOGARITHM, LONGEST_LOGARITHM).exp(),
        }
    }

    pub fn sql(self, score: &str) -> String {
        match self {
            Self::Identity => format!("({score})"),
            Self::Log => format!("exp(GREATEST(-{0}, LEAST({0}, {score})))", LONGEST_LOGARITHM),
        }
    }
}
