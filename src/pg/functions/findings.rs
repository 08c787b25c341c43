//! Puts into words what a training has guessed about its rows, and what its score rests on.

use crate::diagnose::{Doubt, Finding};
use crate::evaluate::Metrics;
use crate::intake::{Arranged, Sample};
use crate::lifecycle::Version;
use crate::objective::Metric;
use crate::pg::errors::{ERRCODE_SUCCESSFUL_COMPLETION, Report, listed, quoted};
use crate::table::{
    ColumnSpec, MAX_POSITIONS, Ordered, Reading, Table, WORDS_CHARACTERS, float_key,
};
use crate::validate::{Basis, Evidence};

fn notice(message: impl Into<String>) -> Report {
    Report::new(ERRCODE_SUCCESSFUL_COMPLETION, message)
}

/// Reports what the intake has found. The `known` identifiers were reported before, and are not
/// repeated.
pub fn announce_intake(sample: &Sample<Arranged>, known: &[String]) {
    let Sample { table, findings, .. } = sample;
    let single = findings.iter().filter_map(|finding| single_finding(finding, table));
    let together = [left_out(findings, known), readings(findings, table)].into_iter().flatten();
    together.chain(single).for_each(Report::notice);
}

fn left_out(findings: &[Finding], known: &[String]) -> Option<Report> {
    let mut groups = [("identifiers", Vec::new()), ("columns of unusable types", Vec::new())];
    for finding in findings {
        match finding {
            Finding::Identifier(name) if !known.contains(name) => groups[0].1.push(name),
            Finding::Unusable(name) => groups[1].1.push(name),
            _ => {}
        }
    }
    let groups = groups.iter().filter(|(_, names)| !names.is_empty());
    let groups = Vec::from_iter(groups.map(|(what, names)| format!("{what} {}", listed(names))));
    let hint = "List a column in \"features\" to use it anyway.";
    (!groups.is_empty()).then(|| notice(format!("leaving out {}", groups.join(" and "))).hint(hint))
}

fn readings(findings: &[Finding], table: &Table) -> Option<Report> {
    const WAYS: [&str; 7] =
        ["numbers", "dates", "timestamps", "words", "pairs of letters", "vectors", "labels"];
    let (mut groups, mut details) = (WAYS.map(|_| Vec::new()), Vec::new());
    let is_guess = |spec: &&ColumnSpec| {
        findings.iter().any(|it| matches!(it, Finding::ReadByValues(name) if *name == spec.name))
    };
    for spec in table.columns.iter().map(|it| &it.spec).filter(is_guess) {
        let way = match (&spec.reading, spec.kind.ordered()) {
            (Reading::Parsed | Reading::Formatted(_), Some(Ordered::Numeric)) => 0,
            (Reading::Parsed, Some(Ordered::Date)) => 1,
            (Reading::Parsed, _) => 2,
            (Reading::Words(_), _) => 3,
            (Reading::Pairs, _) => 4,
            (_, None) => 5,
            (_, Some(_)) => 6,
        };
        groups[way].push(&spec.name);
        let name = quoted(&spec.name);
        details.extend(match &spec.reading {
            Reading::Words(words) => {
                Some(format!("The words of {name} are stemmed as {}.", words.configuration.name))
            }
            Reading::Pairs => {
                Some(format!("The script of {name} has no spaces between its words."))
            }
            Reading::Formatted(it) => {
                Some(format!("The decimal mark of {name} is \"{}\".", it.decimal))
            }
            _ => (way == 6).then(|| {
                format!("The numbers of {name} seem to be keys, whose order means nothing.")
            }),
        });
    }
    let hint = match groups[..6].iter().all(Vec::is_empty) {
        true => {
            "To cut a column into ranges, give it \"interval\" in \"scales\". To do without it, list it in \"exclude\"."
        }
        false => {
            "To read a column by its type, give it \"nominal\" in \"scales\", or \"set\" for an array."
        }
    };
    let groups = groups.iter().zip(WAYS).filter(|(names, _)| !names.is_empty());
    let groups = Vec::from_iter(groups.map(|(names, way)| format!("{} as {way}", listed(names))));
    let report = (!groups.is_empty())
        .then(|| notice(format!("reading {}", groups.join("; "))).hint(hint))?;
    details.truncate(10);
    Some(if details.is_empty() { report } else { report.detail(details.join(" ")) })
}

fn single_finding(finding: &Finding, table: &Table) -> Option<Report> {
    let (target, rows) = (quoted(table.target_name()?), table.rows);
    let as_quantity = "To predict it as a quantity, give task => 'regression'.";
    Some(match finding {
        Finding::NumbersAsClasses(count) => {
            notice(format!("taking the {count} values of target {target} for classes")).hint(as_quantity)
        }
        Finding::WildValues { rows: wild, farthest, repeated } => {
            let spelled = |value: f64| Ordered::Double.label(float_key(value));
            let repeated = repeated.map(|(value, rows)| format!(" The value {} is in {rows} rows.", spelled(value)));
            notice(format!("target {target} has wild values in {wild} of {rows} rows"))
                .detail(format!("They lie over ten times as far from a typical value as any other, the farthest at {}.{} They are learned from as they are.", spelled(*farthest), repeated.unwrap_or_default()))
                .hint("If they are slips or stand for \"unknown\", correct them or turn them into NULL in a view.")
        }
        Finding::Copies(copies) => notice(format!("{copies} of {rows} rows seem to be copies of others"))
            .detail("A join or a double load makes such rows. All count, but a copy is held out with its original, so the score is that of new rows.")
            .hint("If they should not count, remove them in a view."),
        Finding::Doubt(column, doubt) => column_doubt(&quoted(column), doubt),
        _ => return None,
    })
}

fn column_doubt(column: &str, doubt: &Doubt) -> Report {
    match *doubt {
        Doubt::Counter => notice(format!("column {column} counts the rows, and the target moves with it"))
            .hint("If it is a row number and not a measurement, list it in \"exclude\"."),
        Doubt::AmbiguousMark { mark, is_decimal } => {
            let taken = if is_decimal { "a decimal mark" } else { "a mark between thousands" };
            notice(format!("the numbers in column {column} have an ambiguous format"))
                .detail(format!("In a text such as \"1{mark}200\", the \"{mark}\" is taken for {taken}."))
                .hint("If that is wrong, convert the column with to_number() in a view.")
        }
        Doubt::UnreadNumbers => notice(format!("column {column} looks like numbers in mixed formats, and is not read as numbers"))
            .hint("Convert it with to_number() in a view."),
        Doubt::UnreadDates => notice(format!("column {column} looks like dates in another format than 2024-12-31, and is not read as dates"))
            .hint("Convert it with to_date() or to_timestamp() in a view."),
        Doubt::CutText => notice(format!("texts in column {column} are cut after {WORDS_CHARACTERS} characters"))
            .hint("Select the part that matters in a view, or give a tsvector."),
        Doubt::CutVector => notice(format!("vectors in column {column} are cut after {MAX_POSITIONS} positions"))
            .hint("Select the positions that matter in a view."),
        Doubt::NumbersAsSet => notice(format!("arrays in column {column} are read as sets, although their numbers hardly repeat"))
            .hint("To read measurements by position, select the array as a column of its own. For an array of SQL, give \"vector\" in \"scales\"."),
    }
}

/// Reports the findings that are known only after training: sampling, and a frequency table.
pub fn announce_sampling(sample: &Sample<Arranged>) {
    if sample.is_shrunk {
        let (used, seen) = (sample.table.rows, sample.counts.seen());
        notice(format!(
            "training on a sample of {used} of {seen} rows to stay within vkf.max_memory"
        ))
        .detail(match sample.table.has_quantity() {
            _ if sample.findings.contains(&Finding::SampledEntities) => {
                "The sample is of entities, each with its whole history."
            }
            true => "The sample is uniform.",
            false => "The sample is uniform within each class and keeps the rows of rare classes.",
        })
        .notice();
    }
    if sample.findings.contains(&Finding::FrequencyTable) {
        notice("taking the weights for counts of equal rows")
            .detail("They are whole, and no row repeats. Some of each row's count is held out, and not whole rows.")
            .notice();
    }
}

pub fn announce_groups_of_segments(sample: &Sample<Arranged>) {
    if let Some(column) = sample.entity().map(|index| &sample.table.columns[index].spec.name) {
        notice(format!(
            "rows come in groups by column {}, so a segment must hold in many groups",
            quoted(column)
        ))
        .notice();
    }
}

pub fn announce_model(version: &Version) {
    announce_score(version);
    announce_slopes(version);
    for column in version.training.evidence.iter().flat_map(|it| &it.misleading) {
        notice(format!("column {} gets no rules, since it only follows the time", quoted(column)))
            .detail("It has one value at each time, and forecasts of later rows were better without it.")
            .hint("Give it a scale in \"scales\" to use it all the same.")
            .notice();
    }
    let unchecked = Vec::from_iter(version.model.scale.unchecked_columns());
    if !unchecked.is_empty() {
        notice(format!("option \"unseen\" does not apply to {}", listed(&unchecked)))
            .detail("The model knows only some of the labels there, so it cannot tell a new one.")
            .notice();
    }
    if let Some(metrics) =
        version.metrics().filter(|it| 10 * (it.undetermined + it.contradictory) > it.rows)
    {
        let Metrics { rows, undetermined, contradictory, .. } = metrics;
        notice(format!("the model leaves {} of {rows} held-out rows undecided", undetermined + contradictory))
.detail(format!("No hypothesis fires on {undetermined}, and those of several classes fire on {contradictory}. Their prediction is NULL."))
.hint("Give undecided => 'vote' to decide them, learn one class with \"positive\", allow noise with \"max_counter_examples\", give coarser \"scales\", or use the method \"weighted\".").notice();
    }
    if version.model.hypotheses.is_empty() {
        let same = if version.model.exposure.is_some() { "the same rate" } else { "the same" };
        notice(format!("found no rule, so the model predicts {same} for every row"))
            .hint("The columns may say nothing about the target, or there may be too few rows for the options.")
            .notice();
    } else if version
        .training
        .evidence
        .as_ref()
        .and_then(|it| Metric::main(&version.model).among(&it.scores))
        .is_some_and(|it| it.lead() <= 0.0)
    {
        notice("the model did no better than guessing on the rows that it was measured on")
            .hint("Its effects are too weak for so few rows to confirm, or they do not hold in those rows.")
            .notice();
    }
}

/// Reports the slopes that have bounds: all that training chose, and those that wild values have
/// bounded.
fn announce_slopes(Version { model, training, .. }: &Version) {
    for slope in model.slopes.iter().filter(|it| it.is_bounded) {
        let spec = &model.scale.columns()[slope.column];
        let [low, high] = slope.bounds(spec);
        notice(format!("column {} has a slope from {low} to {high}, and none beyond", quoted(&spec.name)))
            .hint(match training.options.linear.iter().flatten().any(|it| *it == spec.name) {
                true => "It has wild values that the target does not follow. Correct them in a view if they are slips.",
                false => "List it in \"linear\" to continue the slope for ever, or give linear => '{}' for no slopes.",
            })
            .notice();
    }
}

pub fn announce_score(version: &Version) {
    let Some(evidence) = &version.training.evidence else { return };
    let leak = evidence.leak.as_ref().map(|column| {
        notice(format!("column {} alone all but determines the target", quoted(column)))
            .detail("That is often a leak: a value that is known only after the outcome.")
            .hint(leak_hint(version, column))
    });
    [overlap(evidence), cause(version, evidence), leak]
        .into_iter()
        .flatten()
        .for_each(Report::notice);
}

fn leak_hint(version: &Version, column: &str) -> String {
    let derivation = version.training.derivation.as_ref();
    let Some((derived, path)) =
        derivation.and_then(|it| it.find(column).map(|own| (own, &it.paths[own.path])))
    else {
        return "If new rows will not have it in time, list it in \"exclude\".".into();
    };
    match Vec::from_iter(derived.inputs().map(|it| path.full_input_name(it))) {
        inputs if inputs.is_empty() => format!(
            "Check that the rows of {} are known by their time, and that the outcome lies after \"as_of\".",
            quoted(&path.name)
        ),
        inputs => format!(
            "Related tables hold today's values. If {} is filled in later, list it in \"exclude\".",
            listed(&inputs)
        ),
    }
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

/// A notice of what the score was measured on, unless the options asked for that basis.
fn cause(version: &Version, evidence: &Evidence) -> Option<Report> {
    let options = &version.training.options;
    // With one `as_of` for all rows there are no later ones.
    let as_of = options.as_of.as_ref().filter(|_| matches!(evidence.basis, Basis::Latest(_)));
    let (message, rows, hint) = match (&evidence.basis, options.order_by.as_ref().or(as_of)) {
        (Basis::Latest(column), Some(_)) if evidence.periods.len() > 1 => {
            let scores = Vec::from_iter(evidence.periods.iter().map(|it| format!("{it:.3}")));
            let message = format!(
                "the score is the mean of {} forecasts of later periods by {}",
                scores.len(),
                quoted(column)
            );
            let metric = Metric::main(&version.model).name();
            return Some(notice(message).detail(format!(
                "From the earliest on, their {metric} is {}.",
                scores.join(", ")
            )));
        }
        (Basis::Validation | Basis::Refitted, _) | (Basis::Latest(_), Some(_)) => return None,
        (_, Some(column)) => {
            let message = format!("could not measure on the latest rows by {}", quoted(column));
            let detail = "The earlier rows give no model, or the latest no score. Held-out rows from all times take their place.";
            return Some(notice(message).detail(detail));
        }

        (Basis::NewGroups(column), _)
            if options.group_by.is_none() && options.related.is_none() =>
        {
            (
                format!(
                    "rows come in groups by column {}, so the score is that of new groups",
                    quoted(column)
                ),
                "further rows of known groups",
                "Name the column in \"group_by\" to train for new groups, or give \"validation\" to measure on rows of your choice.",
            )
        }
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
