//! Notices about what would have made a training's score too good.

use crate::intake::RowSample;
use crate::lifecycle::Version;
use crate::objective::Metric;
use crate::pg::errors::{ERRCODE_SUCCESSFUL_COMPLETION, Report, quoted};
use crate::validate::{Basis, Evidence};

fn notice(message: impl Into<String>) -> Report {
    Report::new(ERRCODE_SUCCESSFUL_COMPLETION, message)
}

pub fn announce_copies(sample: &RowSample) {
    if sample.copies > 0 {
        notice(format!("leaving out {} rows that are copies of others", sample.copies))
            .detail("Their columns could hardly agree by chance. A join or a double load makes such rows.")
            .hint("To make them count, group them in a view and give their number as \"weights\".")
            .notice();
    }
}

pub fn announce(version: &Version) {
    let Some(evidence) = &version.training.evidence else { return };
    let leak = evidence.leak.as_ref().map(|column| {
        notice(format!("column {} alone all but determines the target", quoted(column)))
            .detail("That is often a leak: a value that is known only after the outcome.")
            .hint("If new rows will not have it in time, list it in \"exclude\".")
    });
    [overlap(evidence), cause(version, evidence), leak]
        .into_iter()
        .flatten()
        .for_each(Report::notice);
}

fn overlap(evidence: &Evidence) -> Option<Report> {
    let message = format!("{} rows of the source are also validation rows", evidence.overlap);
    (evidence.overlap > 0).then(|| {
        notice(message).detail(match evidence.basis {
            Basis::Validation => "The score is that of a training without them. The stored model learned from all rows.",
            _ => "Too little is left without them, so the score is that of held-out rows of the source.",
        })
    })
}

/// What the score was measured on, unless the options asked for that.
fn cause(version: &Version, evidence: &Evidence) -> Option<Report> {
    let options = &version.training.options;
    let (message, rows, hint) = match (&evidence.basis, &options.order_by) {
        (Basis::Validation, _) | (Basis::Latest(_), Some(_)) => return None,
        (_, Some(column)) => {
            let message = format!("could not measure on the latest rows by {}", quoted(column));
            let detail = "The earlier rows give no model, or the latest no score. Held-out rows from all times take their place.";
            return Some(notice(message).detail(detail));
        }
        (Basis::NewRows, _) => (
            "some rows are equal and may be copies, so the score is that of new rows".into(),
            "rows that may have an equal",
            "If a join or a double load made them, remove them in a view.",
        ),
        (Basis::NewGroups(column), _) if options.group_by.is_none() => (
            format!(
                "rows come in groups by column {}, so the score is that of new groups",
                quoted(column)
            ),
            "further rows of known groups",
            "Name the column in \"group_by\" to train for new groups, or give \"validation\" to measure on rows of your choice.",
        ),
        (Basis::Latest(column), _) => (
            format!(
                "rows change with the time in column {}, so the score is that of the latest",
                quoted(column)
            ),
            "rows from all times",
            "Name the column in \"order_by\" to train for later rows, or give \"validation\" to measure on rows of your choice.",
        ),
        _ => return None,
    };
    let metric = Metric::main(&version.model);
    let [reported, usual] = [&evidence.scores, &evidence.held_out].map(|it| metric.among(it));
    let (name, reported, usual) = (metric.name(), reported?.value, usual?.value);
    let detail = format!("The {name} is {reported:.3} on those, and {usual:.3} on {rows}.");
    Some(notice(message).detail(detail).hint(hint))
}
