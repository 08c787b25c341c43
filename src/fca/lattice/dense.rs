//! The part of a context below a concept, as bits.
//!
//! Word `w` of every column lies side by side, so one extent meets all columns in vector steps.
//! Extents that have thinned out are packed into fewer words.

use crate::runtime::{Buffer, Control, Result};

const LANES: usize = 4;
/// Marks a column that cannot contain an extent. See [`Dense::count_earlier`].
pub const MISSES: u64 = 1 << 63;

#[derive(Default)]
pub struct Dense {
    /// A line of `stride` cells for each word.
    cells: Buffer<u64>,
    /// The objects in word `w` weigh 2^`shifts[w]`. Words of one weight are adjacent.
    shifts: Buffer<u8>,
    stride: usize,
}

impl Dense {
    /// Starts again with no objects.
    #[inline(always)]
    pub fn clear(&mut self, columns: usize) {
        self.cells.clear();
        self.shifts.clear();
        self.stride = columns.next_multiple_of(LANES);
    }

    /// Adds a word to every column, and returns those cells, zeroed.
    #[inline(always)]
    pub fn push_line(&mut self, shift: u8, control: &Control) -> Result<&mut [u64]> {
        control.check()?;
        self.shifts.push(shift, control)?;
        let start = self.cells.len();
        let line = &mut self.cells.resize(start + self.stride, control)?[start..];
        line.fill(0);
        Ok(line)
    }

    #[inline(always)]
    fn last_line(&mut self) -> &mut [u64] {
        let start = self.cells.len() - self.stride;
        &mut self.cells[start..]
    }

    #[inline(always)]
    pub fn words(&self) -> usize {
        self.shifts.len()
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.cells.len()
    }

    #[inline(always)]
    fn lines(&self) -> impl Iterator<Item = (&[u64], u8)> + Clone {
        let line = |(word, &shift)| (&self.cells[word * self.stride..][..self.stride], shift);
        self.shifts.iter().enumerate().map(line)
    }

    /// The cells and their weight's shift, if the objects fit in one word.
    #[inline(always)]
    pub fn as_word(&mut self) -> Option<(&mut [u64], u8)> {
        (self.shifts.len() == 1).then(|| (&mut *self.cells, self.shifts[0]))
    }

    /// Becomes a single word for up to `columns` columns. Returns the cells, which are not cleared.
    #[inline(always)]
    pub fn make_word(
        &mut self,
        columns: usize,
        shift: u8,
        control: &Control,
    ) -> Result<&mut [u64]> {
        self.shifts.resize(1, control)?[0] = shift;
        self.cells.resize(columns, control)
    }

    /// The first earlier column that contains `column`.
    #[inline(always)]
    pub fn container(&self, column: usize) -> Option<usize> {
        let (sample, _) = self.lines_with(column).next()?;
        for (other, cell) in sample[..column].iter().enumerate() {
            let contains = |line: &[u64]| line[column] & !line[other] == 0;
            if sample[column] & !cell == 0 && self.cells.chunks_exact(self.stride).all(contains) {
                return Some(other);
            }
        }
        None
    }

    #[inline(always)]
    pub fn erase(&mut self, column: usize) {
        self.cells[column..].iter_mut().step_by(self.stride).for_each(|cell| *cell = 0);
    }

    /// The lines in which `column` has objects.
    #[inline(always)]
    pub fn lines_with(&self, column: usize) -> impl Iterator<Item = (&[u64], u8)> + Clone {
        self.lines().filter(move |(line, _)| line[column] != 0)
    }

    /// Counts what `column` has in common with each column from `first` on.
    #[inline(always)]
    pub fn count_from(
        &self,
        first: usize,
        column: usize,
        supports: &mut Buffer<u64>,
        control: &Control,
    ) -> Result<()> {
        let start = first - first % LANES;
        let supports = &mut supports.reset(self.stride, control)?[start..];
        for (line, shift) in self.lines_with(column) {
            merge(supports, &line[start..], |cell| {
                u64::from((cell & line[column]).count_ones()) << shift
            });
        }
        Ok(())
    }

    /// Counts what `column` has in common with each earlier column that could contain an extent
    /// below it. For the other earlier columns the count has [`MISSES`] set. Such an extent holds
    /// only objects that have one of the `candidates`, and every object that has all of them.
    #[inline(always)]
    pub fn count_earlier(&self, column: usize, candidates: &[u64], supports: &mut [u64]) {
        let supports = &mut supports[..column.next_multiple_of(LANES)];
        supports.fill(0);
        for (line, shift) in self.lines_with(column) {
            let (any, all) =
                any_and_all(candidates.iter().map(|&k| line[k as usize] & line[column]));
            let lanes =
                supports.as_chunks_mut::<LANES>().0.iter_mut().zip(line.as_chunks::<LANES>().0);
            for (supports, cells) in lanes {
                *supports = std::array::from_fn(|lane| {
                    let common = u64::from((cells[lane] & any).count_ones()) << shift;
                    (supports[lane] + common) | if all & !cells[lane] == 0 { 0 } else { MISSES }
                });
            }
        }
    }

    /// Becomes the `columns` of `source`, of which the first `excluded` are not candidates, for the
    /// objects that have `column` and a candidate. Returns whether packing the result would pay.
    #[inline(always)]
    pub fn gather(
        &mut self,
        source: &Self,
        column: usize,
        (columns, excluded): (&[u64], usize),
        control: &Control,
    ) -> Result<bool> {
        /// Packing pays from this many bits of room per object.
        const ROOM: usize = 3;
        self.clear(columns.len() + 1);
        let mut objects = 0;
        for (line, shift) in source.lines_with(column) {
            let any =
                line[column] & columns[excluded..].iter().fold(0, |any, &k| any | line[k as usize]);
            if any != 0 {
                let cells = self.push_line(shift, control)?;
                cells.iter_mut().zip(columns).for_each(|(cell, &k)| *cell = line[k as usize] & any);
                cells[columns.len()] = any;
                objects += any.count_ones() as usize;
            }
        }
        let words = self.shifts.len();
        Ok(words > 1 && (objects <= 64 || objects / 64 < words / ROOM))
    }

    /// Becomes the columns of `source` before `column`, for the objects that have `column`. The
    /// gaps between those objects are closed.
    #[inline(always)]
    pub fn pack(&mut self, source: &Self, column: usize, control: &Control) -> Result<()> {
        self.clear(column);
        let mut filled = 64;
        for (line, shift) in source.lines() {
            if self.shifts.last() != Some(&shift) {
                filled = 64;
            }
            let mut rest = line[column];
            while rest != 0 {
                if filled == 64 {
                    self.push_line(shift, control)?;
                    filled = 0;
                }
                let start = rest.trailing_zeros();
                let length = (rest >> start).trailing_ones().min(64 - filled);
                let run = u64::MAX >> (64 - length);
                merge(self.last_line(), line, |cell| (cell >> start & run) << filled);
                rest ^= run << start;
                filled += length;
            }
        }
        Ok(())
    }
}

/// The union and the intersection of `cells`.
#[inline(always)]
pub fn any_and_all(cells: impl Iterator<Item = u64>) -> (u64, u64) {
    cells.fold((0, u64::MAX), |(any, all), cell| (any | cell, all & cell))
}

/// Adds `part` of each cell of `line` to `sums`. Lines are short, and whole vectors spare them
/// the scalar remainder of a compiler's unrolled loop.
#[inline(always)]
fn merge(sums: &mut [u64], line: &[u64], part: impl Fn(u64) -> u64) {
    for (sums, cells) in sums.as_chunks_mut::<LANES>().0.iter_mut().zip(line.as_chunks::<LANES>().0)
    {
        *sums = std::array::from_fn(|lane| sums[lane] + part(cells[lane]));
    }
}
