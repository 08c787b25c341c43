//! Loss, rules and time of a method, without a server, and with any tuning.
//!
//! ```sh
//! cargo run --no-default-features --profile quick --example learner -- quantities runs=3 / rate=0.3
//! ```
//!
//! Arguments name tables or folders in `VKF_DATA`, with `.` for the top one, or generated tables, such
//! as `effect:step-class-6-5000` and `parity:4-20`. Those with `=` set a field of `Tuning`, an option,
//! `runs`, `threads`, `folds`, or `random` for so many random columns more. `/` starts another variant
//! to compare with the first. By default, the larger a table is, the fewer of its five folds are measured.

mod files;
mod planted;

use std::collections::BTreeSet;
use std::error::Error;
use std::path::PathBuf;
use std::time::Instant;

use cpu_time::ThreadTime;
use serde_json::{Map, Value};
use vkf_pg::evaluate::Outcomes;
use vkf_pg::intake::Sample;
use vkf_pg::learn::Tuning;
use vkf_pg::lifecycle::Version;
use vkf_pg::model::Predictor;
use vkf_pg::objective::Metric;
use vkf_pg::runtime::simd::{self, Level};
use vkf_pg::runtime::{Control, random};
use vkf_pg::table::Table;
use vkf_pg::task::Options;
use vkf_pg::training::Pipeline;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;
type Variant = Map<String, Value>;

struct Set {
    name: String,
    usual_folds: usize,
    /// For a fold and a seed: the rows to train on, and those to measure on.
    split: Box<dyn Fn(usize, u64) -> [Table; 2]>,
}

/// `share` is that of right classes, or of values below a quantile. `ruled` is that of the models with
/// any rule, and `random` counts the random columns in one. `reported` and `fresh` are main scores.
const FIGURES: [&str; 9] =
    ["loss", "share", "rules", "ms", "conditions", "ruled", "random", "reported", "fresh"];
type Figures = [f64; FIGURES.len()];

fn main() -> Result<()> {
    let (mut sets, mut variants) = (Vec::new(), vec![Variant::new()]);
    let folder = PathBuf::from(std::env::var("VKF_DATA")?);
    for argument in std::env::args().skip(1) {
        match (argument.split_once('='), argument.split_once(':')) {
            (Some((name, value)), _) => {
                let value = serde_json::from_str(value).unwrap_or_else(|_| value.into());
                variants.last_mut().map(|variant| variant.insert(name.into(), value));
            }
            (_, Some(("effect", name))) => sets.push(planted::effect(name)?),
            (_, Some(("parity", name))) => sets.push(planted::parity(name)?),
            _ if argument == "/" => variants.push(Variant::new()),
            _ if folder.join(&argument).is_dir() => {
                let entries = std::fs::read_dir(folder.join(argument))?.flatten();
                for file in BTreeSet::from_iter(entries.map(|it| it.path())) {
                    if file.extension().is_some_and(|it| it == "csv") {
                        sets.push(files::load(&file)?);
                    }
                }
            }
            _ => sets.push(files::load(&folder.join(argument + ".csv"))?),
        }
    }
    let mut first = Vec::new();
    for own in &variants {
        let variant: Variant = variants[0].clone().into_iter().chain(own.clone()).collect();
        println!(
            "{:32}{}",
            Value::from(own.clone()).to_string(),
            FIGURES.map(|it| format!(" {it:>12}")).concat()
        );
        let mut all = Vec::new();
        for set in &sets {
            let figures = measure(set, &variant)?;
            println!("{:32}{}", set.name, figures.map(|it| format!(" {it:12.5}")).concat());
            all.push(figures);
        }
        if first.is_empty() {
            first = all;
        } else {
            print_ratios(&all, &first);
        }
    }
    Ok(())
}

/// Geometric means. The offsets keep a table that is learned without error from drowning the others.
fn print_ratios(all: &[Figures], first: &[Figures]) {
    let ratio = |(place, offset): (usize, f64)| {
        let logs = all
            .iter()
            .zip(first)
            .map(|(it, first)| ((it[place] + offset) / (first[place] + offset)).ln());
        format!(" {} {:.4}", FIGURES[place], (logs.sum::<f64>() / all.len() as f64).exp())
    };
    println!("over the first variant:{}", [(0, 0.02), (2, 1.0), (3, 0.0)].map(ratio).concat());
}

/// Means over the folds and seeds.
fn measure(set: &Set, variant: &Variant) -> Result<Figures> {
    let mut variant = variant.clone();
    let mut take = |name| variant.remove(name).and_then(|value| value.as_i64());
    simd::set_highest(
        [Level::Portable, Level::Avx2, Level::Avx512][take("simd").unwrap_or(2) as usize],
    );
    let (seeds, threads) = (take("runs").unwrap_or(1), take("threads").unwrap_or(2));
    let folds = take("folds").map_or(set.usual_folds, |it| it as usize);
    let random_columns = take("random").unwrap_or(0) as usize;
    let options = Options {
        max_rules: take("max_rules"),
        max_conditions: take("max_conditions"),
        monotone: variant.remove("monotone").map(serde_json::from_value).transpose()?,
        quantile: variant.remove("quantile").and_then(|value| value.as_f64()),
        loss: variant.remove("loss").and_then(|value| value.as_str()?.parse().ok()),
        effort: variant.remove("effort").and_then(|value| value.as_str()?.parse().ok()),
        task: variant.remove("task").and_then(|value| value.as_str()?.parse().ok()),
        method: variant
            .remove("method")
            .and_then(|value| value.as_str()?.parse().ok())
            .unwrap_or_default(),
        undecided: variant.remove("undecided").and_then(|value| value.as_str()?.parse().ok()),
        linear: variant.remove("linear").map(serde_json::from_value).transpose()?,
        ..Options::default()
    };
    let tuning: &Tuning = &serde_json::from_value(variant.into())?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads as usize).build()?;
    let mut means = Figures::default();
    for (seed, fold) in (0..seeds).flat_map(|seed| (0..folds).map(move |fold| (seed, fold))) {
        let (mut tables, rng) =
            ((set.split)(fold, seed as u64), &mut random::generator(seed as u64, fold as u64));
        tables.iter_mut().for_each(|it| planted::add_random_columns(it, random_columns, rng));
        let figures = pool.install(|| run(tables, &Options { seed, ..options.clone() }, tuning))?;
        means
            .iter_mut()
            .zip(figures)
            .for_each(|(mean, it)| *mean += it / (seeds as f64 * folds as f64));
    }
    Ok(means)
}

fn run([training, test]: [Table; 2], options: &Options, tuning: &Tuning) -> Result<Figures> {
    let control = &Control::unlimited();
    let mut sample = Sample::arranged(training, options, control).map_err(debug)?;
    let (started, busy) = (Instant::now(), ThreadTime::now());
    let pipeline = Pipeline { options, validation: None, histories: None, started, tuning };
    let Version { model, training, .. } = &pipeline.run(&mut sample, control).map_err(debug)?;
    // The processor's time of a single thread does not depend on what else the machine runs.
    let time = if rayon::current_num_threads() == 1 { busy.elapsed() } else { started.elapsed() };

    let (mut outcomes, class) = (Outcomes::new(model), model.class_of_interest());
    let predictor = Predictor::new(model, control).map_err(debug)?;
    outcomes.add(model, &predictor, &test, control).map_err(debug)?;
    let metrics = outcomes.metrics(class, control).map_err(debug)?;
    let main = |scores: &[_]| Metric::main(model).among(scores).map_or(f64::NAN, |it| it.value);
    let conditions = model.hypotheses.iter().flat_map(|it| model.scale.conditions(&it.premise));
    let columns = Vec::from_iter(conditions.map(|it| model.scale.features()[it.0].column));
    let names = BTreeSet::from_iter(columns.iter().map(|&it| &model.scale.columns()[it].name));
    Ok([
        metrics
            .log_loss
            .or(metrics.deviance)
            .or(metrics.pinball_loss)
            .or(metrics.rmse)
            .unwrap_or(f64::NAN),
        metrics.accuracy.or(metrics.coverage).unwrap_or(0.0),
        model.hypotheses.len() as f64,
        1e3 * time.as_secs_f64(),
        columns.len() as f64 / model.hypotheses.len().max(1) as f64,
        f64::from(!columns.is_empty()),
        names.iter().filter(|it| it.starts_with(planted::RANDOM)).count() as f64,
        training.evidence.as_ref().map_or(f64::NAN, |it| main(&it.scores)),
        main(&outcomes.scores(&metrics, class)),
    ])
}

fn debug(error: impl std::fmt::Debug) -> String {
    format!("{error:?}")
}
