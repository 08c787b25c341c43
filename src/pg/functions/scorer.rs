//! What a function that takes a model and a row keeps from one row to the next.

use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pgrx::pg_sys::{Datum, Oid};

use crate::model::Scoring;
use crate::pg::errors::Result;
use crate::pg::planner::is_marked_as_fixed;
use crate::pg::read::{Missing, Row};
use crate::pg::snapshot::StatementKey;
use crate::pg::sql::{Call, varlena_bytes};
use crate::pg::store::{Binding, Compiled, Export, Need, exported_model, stored_model};

const MODEL_ARGUMENT: usize = 0;
const ROW_ARGUMENT: usize = 1;

/// Where a function has its optional arguments.
#[derive(Clone, Copy)]
pub enum Signature {
    /// `version` is at this index, and `missing` follows it.
    Stored(usize),
    /// The model is a `jsonb` value, and `missing` is at this index.
    Exported(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Which {
    Stored(Oid, Option<i32>),
    Exported(Export),
}

/// A model, with the scores of one row.
pub struct Scorer<'a> {
    pub compiled: &'a Compiled,
    pub scoring: &'a Scoring,
    pub probabilities: &'a mut Vec<f64>,
}

struct Site {
    number: u64,
    statement: StatementKey,
    /// The exported model, if it cannot differ from row to row.
    fixed: Option<Export>,
    current: Option<(Which, Rc<Compiled>, Box<Binding>)>,
    /// It stays set after an error, which may have left the binding half changed.
    is_reading: bool,
}

/// Scores the call's row with its model, and passes both to `answer`. A NULL model or row gives
/// `None`.
#[inline(always)]
pub fn with_scored_row<T>(
    call: &Call,
    signature: Signature,
    need: Need,
    answer: impl FnOnce(Scorer, &Row) -> Result<T>,
) -> Result<Option<T>> {
    let Some(model) = call.datum(MODEL_ARGUMENT) else { return Ok(None) };
    // SAFETY: these functions keep no other state, and return sets whole.
    let site = unsafe { call.site_state::<Site>() };
    let (which, missing_at) = match signature {
        Signature::Stored(version_at) => {
            (Which::Stored(call.required(MODEL_ARGUMENT)?, call.get(version_at)?), version_at + 1)
        }
        Signature::Exported(missing_at) => {
            (Which::Exported(site.fixed.unwrap_or_else(|| site.identify(call, model))), missing_at)
        }
    };
    let missing = match call.datum(missing_at) {
        // SAFETY: the function declares `missing` as `text`.
        Some(text) => Missing::parse(unsafe { varlena_bytes(text) })?,
        None => Missing::Error,
    };
    let is_bound = site.current.as_ref().is_some_and(|it| it.0 == which && it.2.missing == missing);
    if !is_bound || site.is_reading || site.statement != StatementKey::current() {
        site.bind(call, (which, model), missing, need)?;
    }
    let Some((_, compiled, binding)) = &mut site.current else { unreachable!("the site is bound") };
    let Binding { source, reader, scoring, probabilities, .. } = &mut **binding;
    site.is_reading = true;
    // SAFETY: the source suits this argument.
    let row = unsafe { source.row(call.datum(ROW_ARGUMENT)) }?;
    if let Some(row) = &row {
        let leveler = &compiled.predictor.leveler;
        scoring.levels.start_row();
        reader.read(
            row,
            compiled.model().scale.columns(),
            missing,
            |column| leveler.uses(column),
            #[inline(always)]
            |column, cell| leveler.read(column, cell, &mut scoring.levels),
        )?;
        compiled.predictor.score(scoring);
    }
    site.is_reading = false;
    row.map(|row| answer(Scorer { compiled, scoring, probabilities }, &row)).transpose()
}

impl Site {
    fn identify(&mut self, call: &Call, model: Datum) -> Export {
        // SAFETY: the function declares its model as `jsonb`, and the expression is this call's.
        unsafe {
            let export = Export::of(model);
            let expression = call.argument_expression(MODEL_ARGUMENT);
            self.fixed = expression.is_some_and(|it| is_marked_as_fixed(it)).then_some(export);
            export
        }
    }

    #[cold]
    fn bind(
        &mut self,
        call: &Call,
        (which, model): (Which, Datum),
        missing: Missing,
        need: Need,
    ) -> Result<()> {
        self.release();
        self.statement = StatementKey::current();
        let compiled = match which {
            Which::Stored(oid, number) => stored_model(call, oid, number, need)?,
            // SAFETY: the export was made of this `jsonb`.
            Which::Exported(export) => unsafe { exported_model(export, model, need) }?,
        };
        let binding = compiled.bind(call, self.number, ROW_ARGUMENT, missing)?;
        self.current = Some((which, compiled, binding));
        Ok(())
    }

    fn release(&mut self) {
        let is_whole = !std::mem::take(&mut self.is_reading);
        if let Some((_, compiled, binding)) = self.current.take().filter(|_| is_whole) {
            compiled.release(binding);
        }
    }
}

impl Default for Site {
    fn default() -> Self {
        static SITES: AtomicU64 = AtomicU64::new(0);
        Self {
            number: SITES.fetch_add(1, Relaxed),
            statement: StatementKey::default(),
            fixed: None,
            current: None,
            is_reading: false,
        }
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.release();
    }
}
