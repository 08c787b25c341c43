//! How far a long computation has come.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub phase: Phase,
    pub done: u64,
    /// `None` where the amount of work is not known in advance.
    pub total: Option<u64>,
}

/// A stage of a computation. Other processes read it as its number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Working,
    ReadingRows,
    ScalingColumns,
    DrawingHypotheses,
    ExplainingExamples,
    SearchingHypotheses,
    WeighingHypotheses,
    ChoosingHypotheses,
    ExchangingHypotheses,
    ClosingHypotheses,
    StoringHypotheses,
    CountingConcepts,
    FindingRows,
}

impl Phase {
    /// The name of each phase, indexed by its number.
    pub const NAMES: [&str; Self::FindingRows as usize + 1] = [
        "working",
        "reading rows",
        "scaling columns",
        "drawing hypotheses",
        "explaining examples",
        "searching hypotheses",
        "weighing hypotheses",
        "choosing hypotheses",
        "exchanging hypotheses",
        "closing hypotheses",
        "storing hypotheses",
        "counting concepts",
        "finding rows",
    ];
}
