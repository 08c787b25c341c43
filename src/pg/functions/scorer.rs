//! What a function that takes a model and a row keeps from one row to the next.

use std::rc::Rc;

use pgrx::pg_sys::Oid;

use super::inspect::ModelVersion;
use crate::evaluate::Level;
use crate::model::Scoring;
use crate::pg::errors::{Result, refuse};
use crate::pg::ffi::jsonb::Jsonb;
use crate::pg::ffi::{Any, Arg, Call, Row, RowType, Text};
use crate::pg::planner::is_marked_as_fixed;
use crate::pg::score::{Missing, RowReader, shown_value};
use crate::pg::store::{Binding, Compiled, Export, Need, exported_model, stored_model};
use crate::pg::visibility::StatementKey;

arguments! {
    pub struct RowArguments {
        row: Any,
        missing: Text<'call>,
    }

    pub struct StoredAndRow {
        ..model: ModelVersion,
        ..row: RowArguments,
    }
}

/// The arguments that name a model.
#[derive(Clone, Copy)]
pub enum Source<'call> {
    Stored(Option<Oid>, Option<i32>),
    Exported(Arg<'call, Jsonb<'call>>),
}

impl<'call> StoredAndRow<'call> {
    #[inline(always)]
    pub fn split(self) -> Result<(Source<'call>, RowArguments<'call>)> {
        Ok((Source::Stored(self.model.model.get()?, self.model.version.get()?), self.row))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Which {
    Stored(Oid, Option<i32>),
    Exported(Export),
}

/// A model, with the scores of one row.
pub struct Scorer<'a> {
    pub compiled: &'a Compiled,
    /// Whether the model lasts as long as the call site.
    pub is_kept: bool,
    pub scoring: &'a Scoring,
    pub probabilities: &'a mut Vec<f64>,
    /// For a function that predicts intervals: the type of its result, and the last level asked
    /// for.
    pub interval: &'a mut Option<(RowType, Level)>,
}

/// A model, the levels and scores of one row, and the reader of that row.
pub struct Explainer<'a> {
    pub compiled: &'a Compiled,
    pub scoring: &'a Scoring,
    pub reader: &'a mut RowReader,
}

#[derive(Default)]
struct Site {
    statement: StatementKey,
    /// The exported model, if it cannot differ from row to row.
    fixed: Option<Export>,
    current: Option<(Which, Rc<Compiled>, Box<Binding>)>,
    /// The first model that the site used. Most sites use no other.
    kept: Option<Rc<Compiled>>,
    /// Set while a row is read. It stays set after an error, which may have left the binding half
    /// changed.
    is_reading: bool,
    interval: Option<(RowType, Level)>,
}

/// Scores the call's row with its model, and passes the scores to `answer`. A NULL model or row
/// gives `None`.
#[inline(always)]
pub fn with_scores<T>(
    call: &Call,
    args: (Source, RowArguments),
    answer: impl FnOnce(Scorer) -> Result<T>,
) -> Result<Option<T>> {
    let site = &mut *call.site::<Site>();
    if !site.prepare(call, args, Need::Scores)? {
        return Ok(None);
    }
    if !site.score_in_page(args.1.row)? && site.score_alone(args.1.row, |_, _| Ok(()))?.is_none() {
        return Ok(None);
    }
    let Site { current, kept, interval, .. } = site;
    let Some((_, compiled, binding)) = current else { unreachable!("the site is bound") };
    let is_kept = kept.as_ref().is_some_and(|kept| Rc::ptr_eq(kept, compiled));
    let Binding { scoring, probabilities, .. } = &mut **binding;
    answer(Scorer { compiled, is_kept, scoring, probabilities, interval }).map(Some)
}

/// Like [`with_scores`], for an answer that needs the row, its levels or the hypotheses that fired.
pub fn with_scored_row<T>(
    call: &Call,
    args: (Source, RowArguments),
    need: Need,
    answer: impl FnOnce(Explainer, &Row) -> Result<T>,
) -> Result<Option<T>> {
    let site = &mut *call.site::<Site>();
    match site.prepare(call, args, need)? {
        true => site.score_alone(args.1.row, answer),
        false => Ok(None),
    }
}

impl Site {
    /// Binds the site to the call's model, or returns false if that is NULL.
    #[inline(always)]
    fn prepare(
        &mut self,
        call: &Call,
        (model, args): (Source, RowArguments),
        need: Need,
    ) -> Result<bool> {
        let (which, export) = match model {
            Source::Stored(Some(oid), version) => (Which::Stored(oid, version), None),
            Source::Exported(model) if let Some(value) = model.get()? => (
                Which::Exported(self.fixed.unwrap_or_else(|| self.identify(model, value))),
                Some(value),
            ),
            _ => return Ok(false),
        };
        let missing =
            args.missing.get()?.map_or(Ok(Missing::Error), |text| Missing::parse(text.0))?;
        let is_bound = match &self.current {
            Some((known, _, binding)) if *known == which && binding.missing == missing => {
                match binding.source.is_addressed() {
                    true => self.statement.holds_in_scan(),
                    false => self.statement == StatementKey::current(),
                }
            }
            _ => false,
        };
        if !is_bound || self.is_reading {
            self.bind(call, (which, export), args.row, missing, need)?;
        }
        Ok(true)
    }

    /// Scores the row together with the others of its page. Returns false if it cannot.
    #[inline(always)]
    fn score_in_page(&mut self, row: Arg<Any>) -> Result<bool> {
        let Some((_, compiled, binding)) = &mut self.current else { unreachable!("it is bound") };
        let Binding { source, completion: None, page_reader, scoring, missing, .. } =
            &mut **binding
        else {
            return Ok(false);
        };
        self.is_reading = true;
        let is_scored = match source.dense_page(row)? {
            Some(page) => compiled.score_in_page(page, page_reader, *missing, scoring)?,
            None => false,
        };
        self.is_reading = false;
        // The error for a refused value shows that value, so such a row is scored again alone.
        Ok(is_scored && scoring.levels.stranger.is_none())
    }

    /// Returns `None` if the row is NULL, or has a refused value that makes its prediction NULL.
    #[inline(always)]
    fn score_alone<T>(
        &mut self,
        row: Arg<Any>,
        answer: impl FnOnce(Explainer, &Row) -> Result<T>,
    ) -> Result<Option<T>> {
        let Some((_, compiled, binding)) = &mut self.current else { unreachable!("it is bound") };
        let Binding { source, completion, reader, scoring, missing, .. } = &mut **binding;
        self.is_reading = true;
        let is_wanted =
            |name: &str| compiled.model().scale.columns().iter().any(|it| it.name == name);
        let mut row = source.row(row, &is_wanted)?;
        if let Some(completion) = completion
            && let Some(derivation) = &compiled.version.training.derivation
        {
            let may_read = compiled.number.is_some();
            row = row
                .map(|it| completion.complete(it, derivation, may_read, *missing))
                .transpose()?;
        }
        if let Some(row) = &row {
            compiled.score(row, reader, *missing, scoring)?;
        }
        self.is_reading = false;
        let Some(row) = row else { return Ok(None) };
        if let Some(stranger) = scoring.levels.stranger {
            return refuse(&compiled.model().scale, stranger, |column| shown_value(&row, column))
                .map(|()| None);
        }
        answer(Explainer { compiled, scoring, reader: &mut reader.others }, &row).map(Some)
    }

    fn identify<'call>(&mut self, model: Arg<'call, Jsonb<'call>>, value: Jsonb) -> Export {
        let export = Export::of(value);
        self.fixed = model.expression().is_some_and(is_marked_as_fixed).then_some(export);
        export
    }

    #[cold]
    fn bind(
        &mut self,
        call: &Call,
        (which, model): (Which, Option<Jsonb>),
        row: Arg<Any>,
        missing: Missing,
        need: Need,
    ) -> Result<()> {
        self.release();
        self.statement = StatementKey::current();
        let compiled = match which {
            Which::Stored(oid, number) => stored_model(call, oid, number, need)?,
            Which::Exported(export) => exported_model(export, model.expect("it was given"), need)?,
        };
        let binding = compiled.bind(row, missing)?;
        self.kept.get_or_insert_with(|| compiled.clone());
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

impl Drop for Site {
    fn drop(&mut self) {
        self.release();
    }
}
