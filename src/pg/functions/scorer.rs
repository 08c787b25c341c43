//! What a function that takes a model and a row keeps from one row to the next.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::rc::Rc;

use pgrx::pg_sys::{Datum, Oid};

use crate::learn::Scoring;
use crate::pg::errors::Result;
use crate::pg::read::{Missing, Row, RowReader, RowSource};
use crate::pg::sql::{Call, varlena_bytes};
use crate::pg::store::{
    Compiled, ExportKey, ModelCache, StatementKey, exported_model, stored_model,
};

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

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Which {
    Stored(Oid, Option<i32>),
    Exported(ExportKey),
}

/// One model, bound to the rows of one call site.
pub struct Scorer {
    pub compiled: Rc<Compiled>,
    pub scoring: Scoring,
    pub probabilities: Vec<f64>,
    reader: RowReader,
}

#[derive(Default)]
struct Site {
    statement: StatementKey,
    source: Option<RowSource>,
    current: Option<((Which, Missing), Box<Scorer>)>,
    /// The model can differ from row to row.
    others: ModelCache<(Which, Missing), Box<Scorer>>,
}

/// Scores the call's row with its model, and passes both to `answer`. A NULL model or row gives
/// `None`.
#[inline(always)]
pub fn with_scored_row<T>(
    call: &Call,
    signature: Signature,
    answer: impl FnOnce(&mut Scorer, &Row) -> Result<T>,
) -> Result<Option<T>> {
    let Some(model) = call.datum(MODEL_ARGUMENT) else { return Ok(None) };
    let (which, missing_at) = match signature {
        Signature::Stored(version_at) => {
            (Which::Stored(call.required(MODEL_ARGUMENT)?, call.get(version_at)?), version_at + 1)
        }
        Signature::Exported(missing_at) => {
            // SAFETY: the function declares its model as `jsonb`.
            (Which::Exported(unsafe { ExportKey::of(model) }), missing_at)
        }
    };
    let missing = match call.datum(missing_at) {
        // SAFETY: the function declares `missing` as `text`.
        Some(text) => Missing::parse(unsafe { varlena_bytes(text) })?,
        None => Missing::Error,
    };
    // SAFETY: these functions keep no other state, and return sets whole.
    let site = unsafe { call.site_state::<Site>() };
    let is_ready = site.current.as_ref().is_some_and(|(key, _)| *key == (which, missing));
    if !is_ready || site.statement != StatementKey::current() {
        site.switch_to(call, (which, missing), model)?;
    }
    let (Some(source), Some((_, scorer))) = (&mut site.source, &mut site.current) else {
        unreachable!("the site is ready")
    };
    // SAFETY: the source was made for this argument.
    let Some(row) = (unsafe { source.row(call.datum(ROW_ARGUMENT)) })? else { return Ok(None) };
    let Scorer { compiled, scoring, reader, .. } = &mut **scorer;
    let leveler = &compiled.predictor.leveler;
    scoring.levels.start_row();
    reader.read(
        &row,
        compiled.model().scale.columns(),
        missing,
        |column| leveler.uses(column),
        #[inline(always)]
        |column, cell| leveler.read(column, cell, &mut scoring.levels),
    )?;
    compiled.predictor.score(scoring);
    answer(scorer, &row).map(Some)
}

/// What the last call site had bound when its statement ended. Prepared statements and triggers
/// score one row per statement, and binding anew would cost more than scoring it.
struct Spare {
    statement: StatementKey,
    key: (Which, Missing),
    source: RowSource,
    scorer: Box<Scorer>,
}

thread_local! {
    // It is never dropped, since the server's memory is gone by the time a thread ends.
    static SPARE: RefCell<ManuallyDrop<Option<Spare>>> = const { RefCell::new(ManuallyDrop::new(None)) };
}

impl Site {
    #[cold]
    fn switch_to(&mut self, call: &Call, key: (Which, Missing), model: Datum) -> Result<()> {
        if self.statement != StatementKey::current() {
            if self.source.is_some() {
                *self = Self::default();
            }
            self.statement = StatementKey::current();
        }
        if let Some((key, scorer)) = self.current.take() {
            let bytes = scorer.compiled.bytes;
            self.others.put(key, scorer, bytes);
        }
        let scorer = match self.others.take(&key) {
            Some(scorer) => scorer,
            None => self.bind(call, key, model)?,
        };
        self.current = Some((key, scorer));
        Ok(())
    }

    fn bind(&mut self, call: &Call, key: (Which, Missing), model: Datum) -> Result<Box<Scorer>> {
        let spare = self.source.is_none().then(|| SPARE.with_borrow_mut(|it| it.take())).flatten();
        let spare = spare.filter(|it| it.key == key && it.source.suits(call, ROW_ARGUMENT));
        let compiled = match (key.0, &spare) {
            (Which::Stored(..), Some(spare)) if spare.statement.vouches_for(&self.statement) => {
                spare.scorer.compiled.clone()
            }
            (Which::Stored(oid, number), _) => stored_model(call, oid, number)?,
            // SAFETY: the key was made from this `jsonb`.
            (Which::Exported(_), _) => unsafe { exported_model(model) }?,
        };
        if let Some(spare) = spare.filter(|it| Rc::ptr_eq(&it.scorer.compiled, &compiled)) {
            self.source = Some(spare.source);
            return Ok(spare.scorer);
        }
        if self.source.is_none() {
            self.source = Some(RowSource::new(call, ROW_ARGUMENT)?);
        }
        Ok(Scorer::new(compiled))
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if let (Some(source), Some((key, scorer))) = (self.source.take(), self.current.take())
            && scorer.reader.is_independent_of_catalog()
        {
            SPARE.with_borrow_mut(|spare| {
                **spare = Some(Spare { statement: self.statement, key, source, scorer })
            });
        }
    }
}

impl Scorer {
    fn new(compiled: Rc<Compiled>) -> Box<Self> {
        let scoring = compiled.predictor.scoring();
        Box::new(Self {
            compiled,
            scoring,
            probabilities: Vec::new(),
            reader: RowReader::default(),
        })
    }
}
