//! The state with which one call site scores its rows with one model.
//!
//! A trigger or a prepared statement scores one row per statement, and binding anew would cost
//! more than scoring it. So a binding that is not in use waits beside its model.

use pgrx::pg_sys::Oid;

use super::Compiled;
use crate::model::Scoring;
use crate::pg::errors::Result;
use crate::pg::ffi::compat::unguarded;
use crate::pg::ffi::{Any, Arg, DensePage, Row, RowSource, changes};
use crate::pg::related::Completion;
use crate::pg::score::{LevelReader, Missing, PageReader};
use crate::runtime::simd;

/// The most bindings that wait beside a model: enough for the call sites of one statement.
const MOST_IDLE: usize = 4;

pub struct Binding {
    pub source: RowSource,
    /// For a model with derived columns.
    pub completion: Option<Box<Completion>>,
    pub reader: LevelReader,
    /// It is made for the first page that is read as a whole.
    pub page_reader: Option<Box<PageReader>>,
    pub scoring: Scoring,
    pub probabilities: Vec<f64>,
    pub missing: Missing,
    /// The user whose rights to casts were checked, and the count of the catalogs' changes then.
    made_for: (Oid, u64),
}

impl Compiled {
    /// A binding for the row argument of a call.
    pub fn bind(&self, row: Arg<Any>, missing: Missing) -> Result<Box<Binding>> {
        let (mut idle, made_for) = (self.idle.take(), (unguarded::GetUserId(), changes::count()));
        idle.retain(|it| it.made_for.1 == made_for.1);
        let suits = |it: &mut Box<Binding>| {
            (it.missing, it.made_for) == (missing, made_for) && it.source.adopt(row)
        };
        let binding = idle.iter_mut().rposition(suits).map(|index| idle.remove(index));
        self.idle.set(idle);
        let mut binding = match binding {
            Some(binding) => binding,
            None => Box::new(Binding {
                source: RowSource::new(row)?,
                completion: self.version.training.derivation.as_ref().map(|_| Box::default()),
                reader: LevelReader::default(),
                page_reader: None,
                scoring: self.predictor.scoring(),
                probabilities: Vec::new(),
                missing,
                made_for,
            }),
        };
        binding.completion.iter_mut().for_each(|it| it.start(row.expression()));
        Ok(binding)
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

    /// Scores the present row of a page, or returns false if that row must be read alone. Only
    /// the scores are then known, with the keys that a prediction or its interval needs.
    #[inline(always)]
    pub fn score_in_page(
        &self,
        mut page: DensePage,
        reader: &mut Option<Box<PageReader>>,
        missing: Missing,
        scoring: &mut Scoring,
    ) -> Result<bool> {
        let model = (&self.model().scale, &self.predictor);
        let reader = match reader {
            Some(reader) => reader,
            None => {
                let kept = self.version.columns_with_keys();
                reader.insert(PageReader::new(&page, model, &kept, missing)?)
            }
        };
        reader.score(&mut page, model, missing, scoring)
    }

    pub fn release(&self, mut binding: Box<Binding>) {
        binding.completion.iter_mut().for_each(|it| it.forget());
        let mut idle = self.idle.take();
        if idle.len() == MOST_IDLE {
            idle.remove(0);
        }
        idle.push(binding);
        self.idle.set(idle);
    }
}
