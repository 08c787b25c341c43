//! Sums of the gradients that events carry, by cluster of rows, and how far they are from chance.

/// A count and a share for each of four windows.
pub type Lanes = [f32; 8];

/// The sums of the gradients that the events of one label carry.
#[derive(Clone, Default)]
pub struct Tally {
    pub events: u32,
    /// Whether the current cluster has had an event with the label. `open` is the sum over these
    /// events.
    is_open: bool,
    pub open: Lanes,
    /// Over the clusters: the sums, their squares, and their products with the sums of all labels.
    sum: Lanes,
    squares: Lanes,
    products: Lanes,
}

impl Tally {
    #[inline(always)]
    fn add(&mut self, lanes: Lanes) {
        (self.events, self.is_open, self.open) = (self.events + 1, true, plus(self.open, lanes));
    }

    #[inline(always)]
    fn close(&mut self, of_any: Lanes) {
        let times = |other: Lanes| std::array::from_fn(|lane| self.open[lane] * other[lane]);
        self.sum = plus(self.sum, self.open);
        self.squares = plus(self.squares, times(self.open));
        self.products = plus(self.products, times(of_any));
        (self.is_open, self.open) = (false, [0.0; 8]);
    }

    /// The squared z-score of the label's best lane. Only what goes beyond the label's usual share
    /// of the events counts, so a label gains nothing by being common.
    pub fn strength(&self, of_any: &Self) -> f32 {
        let share = self.events as f32 / of_any.events as f32;
        let of_lane = |lane: usize| {
            let variance = self.squares[lane] - 2.0 * share * self.products[lane]
                + share * share * of_any.squares[lane];
            // The variance is a difference, and known only to the precision of its terms, so it has
            // a floor.
            (self.sum[lane] - share * of_any.sum[lane]).powi(2)
                / variance.max(1e-4 * self.squares[lane] + 1e-12)
        };
        (0..self.sum.len()).map(of_lane).fold(0.0, f32::max)
    }
}

pub struct Tallies {
    pub all: Vec<Tally>,
    /// The places of the tallies that the current cluster has added to.
    open: Vec<u32>,
}

impl Tallies {
    pub fn new(count: usize) -> Self {
        Self { all: vec![Tally::default(); count], open: Vec::new() }
    }

    #[inline(always)]
    pub fn add(&mut self, place: u32, lanes: Lanes) {
        let tally = &mut self.all[place as usize];
        self.open.extend((!tally.is_open).then_some(place));
        tally.add(lanes);
    }

    /// Ends a cluster. `of_any` takes a tally's place and its sum in the cluster, and gives the sum
    /// of the whole that the tally is part of.
    #[inline(always)]
    pub fn close(&mut self, of_any: impl Fn(usize, Lanes) -> Lanes) {
        for place in self.open.drain(..) {
            let tally = &mut self.all[place as usize];
            tally.close(of_any(place as usize, tally.open));
        }
    }
}

#[inline(always)]
pub fn plus(a: Lanes, b: Lanes) -> Lanes {
    std::array::from_fn(|lane| a[lane] + b[lane])
}
