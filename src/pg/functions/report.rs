//! Gathers what a model's report shows.

use super::inspect::ModelVersion;
use crate::explain::Attribution;
use crate::lifecycle::{Status, Version};
use crate::model::Method;
use crate::pg::errors::Result;
use crate::pg::ffi::Call;
use crate::pg::ffi::encoding::readable;
use crate::pg::store::ModelTable;
use crate::render::{HistoryEntry, Numbered, Page};
use crate::runtime::{Error, Reservation};

sql_functions!(vkf_report);

fn vkf_report(call: &Call, args: ModelVersion) -> Result<String> {
    let (compiled, table) = (args.compiled(call)?, ModelTable::open(call, args.model.required()?)?);
    let (version, attribution) = (&compiled.version, compiled.attribution()?);
    let subject = Numbered { number: compiled.number.unwrap_or_default(), version, attribution };
    let (mut history, mut before) = (Vec::new(), None::<(i32, Version, Reservation)>);
    let (job, _held) = compiled.job()?;
    for entry in table.entries()? {
        if entry.number == subject.number {
            history.push(HistoryEntry::new(entry.number, entry.active, version));
            continue;
        }
        let Ok(header) = table.header(entry.number) else { continue };
        let bytes = header.model.bytes_with(header.seal.hypotheses.len()) + 2 * header.header_bytes;
        let memory = job.control.reserve(bytes)?;
        let Ok(version) = table.load(entry.number) else { continue };
        history.push(HistoryEntry::new(entry.number, entry.active, &version));
        // A rejected version was never in use, so it is compared with only if there is no other.
        let is_better = version.training.status != Status::Rejected
            || before.iter().all(|it| it.1.training.status == Status::Rejected);
        if entry.number < subject.number && is_better {
            before = Some((entry.number, version, memory));
        }
    }
    let (name, readable) = (&table.relation.name(), readable());
    job.run(|control| {
        let has_effects = version.model.method == Method::Weighted;
        let effects = match has_effects.then(|| attribution.effects(&version.model, control)) {
            Some(Err(Error::OverBudget { .. })) => None,
            effects => effects.transpose()?,
        };
        let earlier = (before.as_ref())
            .map(|(_, it, _)| Attribution::within(&it.model, &it.training.census, control))
            .transpose()?;
        let before = (before.as_ref().zip(earlier.as_ref())).map(
            |(&(number, ref version, _), attribution)| Numbered { number, version, attribution },
        );
        let page = Page { name, subject, effects: effects.as_ref(), before, history: &history };
        Ok::<_, Error>(page.html(readable))
    })
}
