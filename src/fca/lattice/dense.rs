//! The part of a context below a concept, as bits.
//!
//! Word `w` of every column lies side by side, so one extent meets all columns in vector steps.
//! Extents that have thinned out are packed into fewer words.

use crate::fca::buffer::Buffer;
use crate::fca::{Control, Result};

const LANES: usize = 4;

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
    pub fn last_line(&mut self) -> &mut [u64] {
        let start = self.cells.len() - self.stride;
        &mut self.cells[start..]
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

    /// Becomes one word of up to `columns` arbitrary cells.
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

    #[inline(always)]
    pub fn support(&self, column: usize) -> u64 {
        self.lines().map(|(line, shift)| u64::from(line[column].count_ones()) << shift).sum()
    }

    /// The first earlier column that contains `column`.
    #[inline(always)]
    pub fn container(&self, column: usize) -> Option<usize> {
        let (sample, _) = self.lines().find(|(line, _)| line[column] != 0)?;
        let contains = |line: &[u64], other: usize| line[column] & !line[other] == 0;
        (0..column)
            .find(|&k| contains(sample, k) && self.lines().all(|(line, _)| contains(line, k)))
    }

    #[inline(always)]
    pub fn erase(&mut self, column: usize) {
        self.cells[column..].iter_mut().step_by(self.stride).for_each(|cell| *cell = 0);
    }

    /// Becomes `source` without the objects that lack `column`.
    #[inline(always)]
    pub fn restrict(&mut self, source: &Self, column: usize, control: &Control) -> Result<()> {
        /// Packing pays from this many bits of room per object.
        const ROOM: u32 = 4;
        self.clear(source.stride);
        let lines = source.lines().filter(|(line, _)| line[column] != 0);
        let count = |(words, objects), (line, _): (&[u64], u8)| {
            (words + 1, objects + line[column].count_ones())
        };
        let (words, objects) = lines.clone().fold((0, 0), count);
        if words > 1 && (objects <= 64 || objects / 64 < words / ROOM) {
            return self.pack(lines, column, control);
        }
        for (line, shift) in lines {
            merge(self.push_line(shift, control)?, line, |cell| cell & line[column]);
        }
        Ok(())
    }

    /// Moves each run of objects that have `column` up against the one before.
    #[inline(always)]
    fn pack<'a>(
        &mut self,
        lines: impl Iterator<Item = (&'a [u64], u8)>,
        column: usize,
        control: &Control,
    ) -> Result<()> {
        let mut filled = 64;
        for (line, shift) in lines {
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

    #[inline(always)]
    pub fn count_supports(&self, supports: &mut Buffer<u64>, control: &Control) -> Result<()> {
        let supports = supports.reset(self.stride, control)?;
        for (line, shift) in self.lines() {
            merge(supports, line, |cell| u64::from(cell.count_ones()) << shift);
        }
        Ok(())
    }

    /// Becomes the given columns of `source`.
    #[inline(always)]
    pub fn gather(&mut self, source: &Self, columns: &[u64], control: &Control) -> Result<()> {
        self.clear(columns.len());
        for (line, shift) in source.lines() {
            let cells = self.push_line(shift, control)?;
            cells.iter_mut().zip(columns).for_each(|(cell, &k)| *cell = line[k as usize]);
        }
        Ok(())
    }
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
