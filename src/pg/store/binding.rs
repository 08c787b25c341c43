//! The state with which one call site scores its rows with one model.
//!
//! A trigger or a prepared statement scores one row per statement, and binding anew would cost
//! more than scoring it. So a binding that is not in use waits beside its model.

use super::Compiled;
use crate::model::Scoring;
use crate::pg::changes;
use crate::pg::errors::Result;
use crate::pg::ffi::{Any, Arg};
use crate::pg::score::{LevelReader, Missing, Row, RowSource};
use crate::runtime::simd;

/// Enough for the call sites of one statement.
const MOST_IDLE: usize = 4;

pub struct Binding {
    pub source: RowSource,
    pub reader: LevelReader,
    pub scoring: Scoring,
    pub probabilities: Vec<f64>,
    pub missing: Missing,
    /// The number of the call site that used it last.
    site: u64,
    catalog_changes: u64,
}

impl Compiled {
    /// A binding for the row argument of a call, whose site has a number of its own.
    pub fn bind(&self, site: u64, row: Arg<Any>, missing: Missing) -> Result<Box<Binding>> {
        let (mut idle, catalog_changes) = (self.idle.take(), changes::count());
        idle.retain(|it| it.catalog_changes == catalog_changes);
        let found = idle
            .iter()
            .rposition(|it| it.missing == missing && (it.site == site || it.source.suits(row)));
        let binding = found.map(|index| idle.remove(index));
        self.idle.set(idle);
        Ok(match binding {
            Some(mut binding) => {
                binding.site = site;
                binding
            }
            None => Box::new(Binding {
                source: RowSource::new(row)?,
                reader: LevelReader::default(),
                scoring: self.predictor.scoring(),
                probabilities: Vec::new(),
                missing,
                site,
                catalog_changes,
            }),
        })
    }

    /// Reads a row and scores it.
    pub fn score(
        &self,
        row: &Row,
        reader: &mut LevelReader,
        missing: Missing,
        scoring: &mut Scoring,
    ) -> Result<()> {
        simd::dispatch(
            #[inline(always)]
            || {
                let scale = (self.model().scale.columns(), &self.predictor.leveler);
                reader.read(row, scale, missing, &mut scoring.levels)?;
                self.predictor.score(scoring);
                Ok(())
            },
        )
    }

    pub fn release(&self, binding: Box<Binding>) {
        let mut idle = self.idle.take();
        if idle.len() == MOST_IDLE {
            idle.remove(0);
        }
        idle.push(binding);
        self.idle.set(idle);
    }
}
