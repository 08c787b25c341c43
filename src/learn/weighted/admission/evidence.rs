//! How strongly a column's values go with the gradients of some rows, beyond chance.
//!
//! Evidence is the logarithm of a Bayes factor: of an effect against none. A random column mostly has
//! less than 0, and seldom more than 3.

use crate::learn::weighted::data::{Column, Extent, Values};
use crate::scale::Axis;

/// The prior variances of a faint and of a clear effect, in squared standard errors.
const EFFECTS: [f64; 2] = [2.0, 20.0];
/// The ranges of an ordered column whose means are compared.
const RANGES: usize = 8;
/// One step, band or label, a slope, and a difference everywhere.
const SHAPES: usize = 3;

/// Some rows, and the sum of their gradients.
#[derive(Clone, Copy, Default)]
pub struct Cell {
    pub rows: f64,
    pub sum: f64,
}

impl Cell {
    pub fn plus(self, other: Self) -> Self {
        Self { rows: self.rows + other.rows, sum: self.sum + other.sum }
    }
}

/// What the gradients of a random choice of rows add up to.
pub struct Chance {
    rows: f64,
    mean: f64,
    variance: f64,
    /// The size of a large gradient. Where a few such make up a sum, its tail is far from normal.
    outlier: f64,
}

impl Chance {
    pub fn of(gradients: impl Iterator<Item = f32> + Clone) -> Self {
        let (rows, sum) =
            gradients.clone().fold((0.0, 0.0), |(rows, sum), it| (rows + 1.0, sum + f64::from(it)));
        let (mean, mut squares, mut cubes, mut fourths) =
            (sum / f64::max(rows, 1.0), 1e-100, 0.0, 0.0);
        for deviation in gradients.map(|it| f64::from(it) - mean) {
            let square = deviation * deviation;
            (squares, cubes, fourths) =
                (squares + square, cubes + square * deviation, fourths + square * square);
        }
        let variance = squares / (rows - 1.0).max(1.0);
        // Both are 0 for normal gradients, and the size of an event where events are rare.
        let (skew, excess) = (cubes / squares, fourths / squares - 3.0 * variance);
        let outlier = (skew * skew).max(excess).max(variance / 100.0).sqrt();
        Self { rows, mean, variance, outlier }
    }

    /// How far a cell's sum is from chance's, and the variance of that.
    fn deviation(&self, Cell { rows, sum }: Cell) -> [f64; 2] {
        [(sum - rows * self.mean).abs(), self.variance * (rows * (1.0 - rows / self.rows)).max(0.5)]
    }

    /// Minus the logarithm of the chance of so large a deviation, by Bennett's bound.
    fn tail(&self, [deviation, variance]: [f64; 2]) -> f64 {
        let size = self.outlier * deviation / variance;
        variance / self.outlier.powi(2) * ((1.0 + size) * libm::log1p(size) - size)
    }

    pub fn surprise(&self, cell: Cell) -> f64 {
        self.tail(self.deviation(cell))
    }

    /// Like [`Self::surprise`], but by Bernstein's bound, which is lower and needs no logarithm.
    fn rough_surprise(&self, cell: Cell) -> f64 {
        let [deviation, variance] = self.deviation(cell);
        deviation * deviation / (2.0 * (variance + self.outlier * deviation / 3.0))
    }

    /// The evidence of the best of the `cells`, which amount to so many independent looks.
    fn best_of(&self, cells: impl Iterator<Item = Cell>, looks: f64) -> f64 {
        let best = cells.map(|it| (self.rough_surprise(it), it)).max_by(|a, b| a.0.total_cmp(&b.0));
        evidence(best.map_or(0.0, |it| self.surprise(it.1) - libm::log(looks.max(1.0))))
    }

    fn slope(&self, cells: &[Cell]) -> f64 {
        let rows: f64 = cells.iter().map(|it| it.rows).sum();
        let (mut below, mut sum, mut squares) = (0.0, 0.0, 1e-9);
        for cell in cells {
            let rank = (2.0 * below + cell.rows) / rows - 1.0;
            below += cell.rows;
            sum += rank * (cell.sum - cell.rows * self.mean);
            squares += rank * rank * cell.rows;
        }
        evidence(self.tail([sum.abs(), self.variance * squares]))
    }

    /// The evidence of many cells together, of which each differs too little to tell.
    fn all_of(&self, cells: &[Cell]) -> f64 {
        let square = |&cell: &Cell| {
            let [deviation, variance] = self.deviation(cell);
            deviation * deviation / variance - 1.0
        };
        let excess = cells.iter().map(square).sum::<f64>().max(0.0);
        evidence(excess * excess / (4.0 * cells.len() as f64 + 2.0 * excess).max(1.0))
    }

    /// The evidence for each shape of effect. `gradients` has those of all rows.
    pub fn shapes(&self, column: &Column, gradients: &[f32]) -> [f64; SHAPES] {
        let mut cells = cells(column, gradients);
        let (count, is_ordered) = (
            column.feature.axis.levels() as usize,
            !matches!(column.feature.axis, Axis::Nominal(_)),
        );
        let each = |cells: &[Cell]| {
            let surprise: f64 = cells.iter().map(|&it| self.rough_surprise(it)).sum();
            evidence_of_several(surprise, cells.len())
        };
        let is_filled = |it: &Cell| it.rows > 0.0;
        if let Values::Items(_) = column.values {
            let best = self.best_of(cells.iter().copied(), cells.len() as f64);
            return [best, best, self.all_of(&cells)];
        } else if !is_ordered {
            cells.retain(is_filled);
            let best = self.best_of(cells.iter().copied(), cells.len() as f64 - 1.0);
            return [best, best, if cells.len() > 2 { each(&cells) } else { best }];
        }
        let missing = cells.drain(count..).fold(Cell::default(), Cell::plus);
        cells.retain(is_filled);
        let below = cells.iter().scan(Cell::default(), |below, &it| {
            *below = below.plus(it);
            Some(*below)
        });
        let mut ranges = vec![Cell::default(); RANGES];
        for (below, &cell) in below.clone().zip(&cells) {
            let range =
                &mut ranges[((below.rows - cell.rows / 2.0) / self.rows * RANGES as f64) as usize];
            *range = range.plus(cell);
        }
        ranges.push(missing);
        ranges.retain(is_filled);
        let step = self.best_of(below, (cells.len() as f64 - 1.0).max(1.0).sqrt());
        let slope = self.slope(&cells);
        let all = if ranges.len() > 2 { each(&ranges) } else { step };
        [step.max(self.narrow_band(cells)), slope, all]
    }

    /// The evidence of the best run of 1, 2, 4 or more levels that is narrower than one of the [`RANGES`].
    fn narrow_band(&self, mut cells: Vec<Cell>) -> f64 {
        let mut bands = Vec::new();
        while cells.len() > RANGES {
            bands.extend_from_slice(&cells);
            cells = cells
                .chunks(2)
                .map(|it| it.iter().copied().fold(Cell::default(), Cell::plus))
                .collect();
        }
        // Such effects are rare, so each band counts as several looks.
        self.best_of(bands.iter().copied(), (RANGES * bands.len()) as f64)
    }
}

/// The evidence for an effect, given minus the logarithm of the chance that noise would show as much.
pub fn evidence(surprise: f64) -> f64 {
    evidence_of_several(surprise, 1)
}

fn evidence_of_several(surprise: f64, effects: usize) -> f64 {
    let of_size = |size: f64| {
        surprise.max(0.0) * size / (1.0 + size) - effects as f64 * libm::log1p(size) / 2.0
    };
    log_of_sum(&EFFECTS.map(of_size)) - std::f64::consts::LN_2
}

/// The rows and the summed gradients of each level of a column, or of each item.
fn cells(column: &Column, gradients: &[f32]) -> Vec<Cell> {
    let by_level = |levels: &[u8], count: usize| {
        // Neighbouring rows often share a level, and would wait for each other's sum.
        let mut lanes = vec![[Cell::default(); 2]; count];
        for (position, (&level, &gradient)) in levels.iter().zip(gradients).enumerate() {
            let cell = &mut lanes[usize::from(level)][position % 2];
            *cell = cell.plus(Cell { rows: 1.0, sum: gradient.into() });
        }
        Vec::from_iter(lanes.into_iter().map(|[even, odd]| even.plus(odd)))
    };
    let of_item = |extent: &Extent| match extent {
        Extent::Dense(flags) => by_level(flags, 2)[1],
        Extent::Sparse(positions) | Extent::AllBut(positions) => Cell {
            rows: positions.len() as f64,
            sum: positions.iter().map(|&it| f64::from(gradients[it as usize])).sum(),
        },
    };
    match &column.values {
        Values::Levels(levels) => by_level(levels, column.feature.null_level() as usize + 1),
        Values::Items(items) => items.extents.iter().map(of_item).collect(),
    }
}

/// The evidence of several outputs together. For each shape, the effect may be on one of them or on many.
#[derive(Clone, Copy, Default)]
pub struct Total([[f64; 2]; SHAPES]);

impl Total {
    pub fn add(&mut self, shapes: [f64; SHAPES], outputs: usize) {
        let shares = [1.0 / outputs as f64, (1.0 / outputs as f64).sqrt()];
        for (sums, evidence) in self.0.iter_mut().zip(shapes) {
            for (sum, share) in sums.iter_mut().zip(shares) {
                *sum += log_of_sum(&[libm::log(1.0 - share), libm::log(share) + evidence]);
            }
        }
    }

    pub fn evidence(&self) -> f64 {
        log_of_sum(self.0.as_flattened()) - libm::log(2.0 * SHAPES as f64)
    }
}

fn log_of_sum(logs: &[f64]) -> f64 {
    let top = logs.iter().copied().fold(f64::MIN, f64::max);
    top + libm::log(logs.iter().map(|it| libm::exp(it - top)).sum())
}
