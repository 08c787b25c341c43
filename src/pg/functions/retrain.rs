//! Training again from the remembered source, with guards.

use super::remembered::remembered;
use super::train::{self, Learned};
use crate::lifecycle::{Active, Guard, Hold, Night, Retraining, Standing, Status, expired};
use crate::model::{Method, Model};
use crate::objective::Metric;
use crate::pg::errors::*;
use crate::pg::ffi::{Arg, Call, Regclass, Varlena, server};
use crate::pg::job::Job;
use crate::pg::store::{Entry, ModelTable, ModelWriter};
use crate::render::{objections, quote_literal};
use crate::table::MICROS_PER_DAY;
use crate::task::InputError;

sql_functions!(vkf_retrain);

arguments! {
    struct Retrain {
        model: Regclass,
        metric: String,
        min_score: f64,
        max_drop: f64,
        on_reject: String,
        keep: i32,
        refit: bool,
    }
}

struct Policy {
    metric: Option<Metric>,
    min_score: Option<f64>,
    max_drop: Option<f64>,
    fail_on_reject: bool,
    keep: Option<i32>,
    is_refit: bool,
}

fn vkf_retrain(call: &Call, args: Retrain) -> Result<Varlena> {
    let (job, policy) = (Job::start(), Policy::of(args)?);
    let writer = ModelWriter::open(call, args.model.required()?)?;
    let row = writer.as_owner(&[], || retrain(call, &writer, &policy, &job))?;
    writer.finish(call)?;
    Ok(row)
}

impl Policy {
    fn of(args: Retrain) -> Result<Self> {
        let named = |name: String| {
            Metric::named(&name).ok_or_else(|| {
                out_of_range(
                    "metric",
                    &format!("one of {}", listed(&Metric::ALL.map(Metric::name))),
                )
                .detail("A guard needs a metric that guessing cannot pass.")
            })
        };
        let metric = args.metric.get()?.map(named).transpose()?;
        let share = |share: Arg<f64>| match share.get()? {
            Some(value) if !(0.0..=1.0).contains(&value) => {
                Err(out_of_range(share.name, "between 0 and 1"))
            }
            value => Ok(value),
        };
        let fail_on_reject = match args.on_reject.get()?.as_deref() {
            None | Some("record") => false,
            Some("error") => true,
            Some(_) => return Err(out_of_range("on_reject", "\"record\" or \"error\"")),
        };
        let keep = args.keep.get()?;
        if keep.is_some_and(|keep| keep < 1) {
            return Err(out_of_range("keep", "at least 1, or NULL to keep every version"));
        }
        let (min_score, max_drop) = (share(args.min_score)?, share(args.max_drop)?);
        let is_refit = args.refit.get()?.unwrap_or(false);
        Ok(Self { metric, min_score, max_drop, fail_on_reject, keep, is_refit })
    }

    fn guard(&self, model: &Model) -> Result<Guard> {
        let metric = self.metric.unwrap_or(Metric::main(model));
        if !metric.suits(model) {
            let names: Vec<_> =
                Metric::ALL.into_iter().filter(|it| it.suits(model)).map(Metric::name).collect();
            return Err(out_of_range(
                "metric",
                &format!("one of {} for this model", listed(&names)),
            ));
        }
        Ok(Guard { metric, min_score: self.min_score, max_drop: self.max_drop })
    }

    /// Fails or warns, as `on_reject` asks. Returns the reason to store with the version.
    fn reject(&self, writer: &ModelWriter, objections: &str) -> Result<String> {
        let model = &writer.table.relation;
        let message = format!("new version of model \"{}\" was rejected", model.name());
        let report = |code| {
            Report::new(code, message).detail(format!("It was held back because {objections}."))
        };
        let name = quote_literal(&model.sql_name());
        if self.fail_on_reject {
            let refit = if self.is_refit { ", refit => true" } else { "" };
            return Err(report(ERRCODE_CHECK_VIOLATION).hint(format!(
                "The model stays as it was. If the change is real, accept it with SELECT vkf_activate(model, version) FROM vkf_retrain({name}{refit})."
            )));
        }
        let accept = format!("SELECT vkf_activate({name}, {})", writer.next_number()?);
        report(ERRCODE_WARNING)
            .hint(format!("The version is stored. If the change is real, accept it with {accept}."))
            .warn();
        Ok(format!("rejected: {objections}. To accept it: {accept}"))
    }
}

fn retrain(call: &Call, writer: &ModelWriter, policy: &Policy, job: &Job) -> Result<Varlena> {
    let (table, name, is_refit) = (&writer.table, writer.table.relation.name(), policy.is_refit);
    let entries = table.entries()?;
    let latest = entries.last().filter(|_| !entries.iter().any(|entry| entry.active));
    let old_entry = table.find(latest.map(|entry| entry.number))?;
    // A version with damaged hypotheses predicts nothing, so retraining it is a repair.
    let (old, is_whole) = match table.load(old_entry.number) {
        Err(error) if error.code() == ERRCODE_DATA_EXCEPTION && !is_refit => {
            (table.header(old_entry.number)?, false)
        }
        loaded => (loaded?, true),
    };
    if is_refit && old.model.method != Method::Weighted {
        return Err(
            InputError::ForAnotherMethod { option: "refit", method: old.model.method }.into()
        );
    }
    let (request, validation) = remembered(&old, &name, is_refit)?;
    let (guard, _memory) = (policy.guard(&old.model)?, job.control.reserve(old.model.bytes())?);
    let rules = is_refit.then_some(&old);
    let Learned { version: mut new, sample, validation } =
        request.train(&old.training.options, validation.as_ref(), rules, job, || Ok(()))?;

    let hold = hold_since(table, &entries, old_entry.number);
    let trained_at = old.provenance.as_ref().map_or(0, |it| it.created_at);
    let active = (is_whole && old_entry.active).then(|| Active {
        version: &old,
        days: server::GetCurrentTimestamp().saturating_sub(trained_at) as f64
            / MICROS_PER_DAY as f64,
        hold: (!policy.fail_on_reject).then_some(&hold),
    });
    let night = Night { new: &new, sample: &sample, validation: validation.as_ref() };
    let verdict = job.run(|control| guard.judge(&night, active.as_ref(), control))?;
    drop((sample, validation));
    let activated = verdict.objections.is_empty();
    if !activated {
        new.training.set_status(
            Status::Rejected,
            &policy.reject(writer, &objections(&verdict.objections))?,
        );
    } else if !is_refit && (!is_whole || old.is_edited()) {
        let message =
            format!("hand edits of model \"{name}\" do not carry over to the new version");
        Report::new(ERRCODE_WARNING, message)
            .detail(format!("They were made to version {}.", old_entry.number))
            .hint("Repeat them, or return to that version with vkf_activate().")
            .warn();
    }
    let provenance = new.provenance.get_or_insert_default();
    let hold = if activated { Hold::default() } else { verdict.hold };
    provenance.retraining =
        Some(Retraining { from: old_entry.number, is_refit, comparison: verdict.comparison, hold });
    if let Some(before) = old.provenance.as_ref().filter(|_| is_refit) {
        provenance.identifiers.clone_from(&before.identifiers);
    }
    let number = train::store(writer, &mut new, activated, job)?;
    if let Some(keep) = policy.keep {
        let mut history: Vec<Standing> = entries.iter().map(|&it| standing(table, it)).collect();
        history.push(Standing::of(&new, number, activated));
        // A version that cannot be read stays too, since an edit may have damaged it.
        let mut numbers = expired(&history, keep as usize);
        numbers.retain(|&it| table.load(it).is_ok_and(|version| !version.is_irreplaceable()));
        writer.delete(&numbers);
    }
    Ok(train::summary(call, writer, &new, number, activated, job))
}

/// The hold of the last retraining from the `active` version. It is empty unless that retraining
/// was rejected.
fn hold_since(table: &ModelTable, entries: &[Entry], active: i32) -> Hold {
    let later = entries.iter().rev().take_while(|entry| entry.number > active);
    let mut retrainings =
        later.filter_map(|it| table.header(it.number).ok()?.provenance?.retraining);
    retrainings.find(|it| it.from == active).map(|it| it.hold).unwrap_or_default()
}

/// A version whose header is damaged counts as an accepted one.
fn standing(table: &ModelTable, Entry { number, active }: Entry) -> Standing {
    let unknown = Standing { number, active, rejected: false, retired_at: None };
    table.header(number).map_or(unknown, |version| Standing::of(&version, number, active))
}
