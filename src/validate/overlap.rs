//! Finds the rows of a source that are also among the validation rows.

use crate::fca::BitSet;
use crate::runtime::{Control, Result, sorting};
use crate::table::{Covering, Table};

/// An overlap of up to this share of the validation rows cannot move a score.
const HARMLESS_SHARE: f64 = 0.002;

#[derive(Default)]
struct Counts {
    source: u32,
    validation: u32,
}

/// The rows of the source that are validation rows too. `None` unless the tables share more rows
/// than two independent samples would.
pub fn overlap(source: &Table, validation: &Table, control: &Control) -> Result<Option<BitSet>> {
    let mut memory = control.reserve_for::<u64>(source.rows.max(validation.rows))?;
    let mut counts = memory.map::<u64, Counts>(validation.rows)?;
    for digest in validation.digests(Covering::Target, control)? {
        control.check()?;
        counts.entry(digest).or_default().validation += 1;
    }
    let (mut shared, mut digests) =
        (BitSet::empty(source.rows), source.digests(Covering::Target, control)?);
    for (row, digest) in digests.iter().enumerate() {
        control.check()?;
        if let Some(counts) = counts.get_mut(digest) {
            counts.source += u32::from(!source.is_copy(row));
            // The source's further equal rows are other events, unless they are copies.
            if counts.source <= counts.validation {
                shared.insert(row);
            }
        }
    }
    let found: u32 = counts.values().filter(|it| it.source > 0).map(|it| it.validation).sum();
    if found == 0 {
        return Ok(None);
    }
    // A new row equals some row of the source as often as a row of the source equals another (Good
    // and Turing).
    let mut rows = 0..;
    digests.retain(|_| rows.next().is_some_and(|row| !source.is_copy(row)));
    sorting::sort_by_key(&mut digests, |&digest| digest, control)?;
    let alone = digests.chunk_by(u64::eq).filter(|run| run.len() == 1).count();
    let (chance, rows) = (1.0 - alone as f64 / digests.len() as f64, validation.rows as f64);
    let variance = chance * (1.0 - chance) * (1.0 / rows + 2.0 / digests.len() as f64);
    let is_real = f64::from(found) / rows > chance + 3.0 * variance.sqrt() + HARMLESS_SHARE;
    Ok(is_real.then_some(shared))
}
