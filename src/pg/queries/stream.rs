//! Set-returning functions that compute their rows as the executor asks for them.

use super::{Query, count};
use crate::pg::errors::{ERRCODE_PROGRAM_LIMIT_EXCEEDED, Report, Result};
use crate::pg::ffi::{Call, IntoSql, Value, Varlena, value_per_call};
use crate::pg::job::Job;
use crate::runtime::batches::Batches;
use crate::runtime::{self, Control, Phase};

/// The most that a function in FROM returns unasked. The server stores it all before going on.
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
    /// `None` where the size is not limited.
    stored_bytes: Option<usize>,
}

impl<T: Send, Show: FnMut(T) -> Result<Varlena>> Stream<T, Show> {
    fn next(&mut self) -> Result<Value> {
        if self.rows == self.max_rows {
            return Ok(None);
        }
        if self.ready.len() == 0 {
            self.job.control.report(Phase::FindingRows, self.rows as u64, None);
            self.job.poll();
            let items = &mut self.answer.items;
            self.ready = self.job.run(|control| next_items(items, control))?.into_iter();
        }
        let Some(item) = self.ready.next() else { return Ok(None) };
        let row = (self.answer.show)(item)?;
        self.rows += 1;
        if let Some(bytes) = &mut self.stored_bytes {
            const ROW_OVERHEAD: usize = 32;
            *bytes += row.bytes() + ROW_OVERHEAD;
            if *bytes > MAX_STORED_BYTES {
                return Err(too_large(self.rows));
            }
        }
        Ok(row.into_sql())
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

/// Returns the next row of the answer that `open` makes at the first call. With a NULL context
/// there are no rows.
pub fn stream<T: Send + 'static, Show: FnMut(T) -> Result<Varlena> + 'static>(
    call: &Call,
    query: Query,
    open: impl FnOnce(&Job) -> Result<Answer<T, Show>>,
) -> Result<Value> {
    value_per_call(call, |is_stored| {
        let max_results = count(query.max_results)?;
        if query.context.is_null() {
            return Ok(None);
        }
        let job = Job::start();
        let mut stream = Stream {
            answer: open(&job)?,
            ready: Vec::new().into_iter(),
            job,
            rows: 0,
            max_rows: max_results.unwrap_or(usize::MAX),
            stored_bytes: (is_stored && max_results.is_none()).then_some(0),
        };
        Ok(Some(Box::new(move || stream.next())))
    })
}
