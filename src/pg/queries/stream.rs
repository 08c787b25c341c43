//! Set-returning functions whose answers are found a batch at a time.

use super::{Query, count};
use crate::pg::errors::{ERRCODE_PROGRAM_LIMIT_EXCEEDED, Report, Result};
use crate::pg::ffi::{Call, IntoSql, Rows, Value, Varlena, is_stored, value_per_call};
use crate::pg::job::Job;
use crate::runtime::batches::Batches;
use crate::runtime::{self, Control, Phase};

/// The most that a function in FROM returns without `max_results`. The server stores all rows
/// before it goes on.
const MAX_STORED_BYTES: usize = 1 << 30;

/// The items of an answer, and how one becomes a row or an array.
pub struct Answer<T, Show> {
    pub items: Batches<T>,
    pub show: Show,
}

struct Stream<T, Show> {
    answer: Answer<T, Show>,
    ready: std::vec::IntoIter<T>,
    job: Job,
    rows: usize,
    max_rows: usize,
}

impl<T: Send, Show: FnMut(T) -> Result<Varlena>> Stream<T, Show> {
    /// The next row, for a caller that may stop at any row. Nothing is found before it is asked
    /// for.
    fn next(&mut self) -> Result<Value> {
        if self.rows == self.max_rows {
            return Ok(None);
        }
        if self.ready.len() == 0 {
            self.report();
            let items = &mut self.answer.items;
            self.ready = self.job.run(|control| next_items(items, control))?.into_iter();
        }
        let Some(item) = self.ready.next() else { return Ok(None) };
        self.rows += 1;
        Ok((self.answer.show)(item)?.into_sql())
    }

    /// Stores all rows. Storing a batch takes the server as long as finding the next one takes the
    /// threads, so the two happen side by side.
    fn store(mut self, call: &Call, max_bytes: usize) -> Result<Value> {
        const ROW_OVERHEAD: usize = 32;
        let (mut stored, mut bytes) = (Rows::new(call), 0);
        loop {
            self.report();
            let Self { answer: Answer { items, show }, ready, job, rows, max_rows } = &mut self;
            let is_enough = ready.len() >= *max_rows - *rows;
            let mut next_row = || {
                let Some(item) = ready.next().filter(|_| rows < max_rows) else { return Ok(None) };
                let row = show(item)?;
                (*rows, bytes) = (*rows + 1, bytes + row.bytes() + ROW_OVERHEAD);
                if bytes > max_bytes { Err(too_large(*rows)) } else { Ok(Some(row)) }
            };
            let found = job.run_beside(
                |control| if is_enough { Ok(Vec::new()) } else { next_items(items, control) },
                || stored.extend(call, &mut next_row),
            )?;
            if found.is_empty() {
                return Ok(stored.into_sql());
            }
            self.ready = found.into_iter();
        }
    }

    fn report(&self) {
        self.job.control.report(Phase::FindingRows, self.rows as u64, None);
        self.job.poll();
    }
}

/// The next batch that has any items; none at the end.
fn next_items<T>(items: &mut Batches<T>, control: &Control) -> runtime::Result<Vec<T>> {
    for batch in items {
        let batch = batch?;
        if !batch.is_empty() {
            return Ok(batch);
        }
        control.check()?;
    }
    Ok(Vec::new())
}

fn too_large(rows: usize) -> Report {
    Report::new(ERRCODE_PROGRAM_LIMIT_EXCEEDED, "answer is larger than 1 GB")
        .detail(format!("A function in FROM returns all its rows at once, and this one has more than {rows}."))
        .hint("Raise min_support, set max_results, or call the function in the select list with LIMIT.")
}

/// Returns the answer that `open` makes: all of it in FROM, and otherwise its next row. With a NULL
/// context there are no rows.
pub fn stream<T: Send + 'static, Show: FnMut(T) -> Result<Varlena> + 'static>(
    call: &Call,
    query: Query,
    open: impl FnOnce(&Job) -> Result<Answer<T, Show>>,
) -> Result<Value> {
    let start = || {
        let max_rows = count(query.max_results)?.unwrap_or(usize::MAX);
        if query.context.is_null() {
            return Ok(None);
        }
        let job = Job::start();
        let (answer, ready) = (open(&job)?, Vec::new().into_iter());
        Ok::<_, Report>(Some(Stream { answer, ready, job, rows: 0, max_rows }))
    };
    if is_stored(call) {
        let max_bytes = if query.max_results.is_null() { MAX_STORED_BYTES } else { usize::MAX };
        return start()?
            .map_or_else(|| Ok(Rows::new(call).into_sql()), |it| it.store(call, max_bytes));
    }
    value_per_call(call, || Ok(start()?.map(|mut stream| Box::new(move || stream.next()) as _)))
}
