//! Loss, rules and time of the `weighted` method, without a server, and with any tuning.
//!
//! ```sh
//! cargo run --no-default-features --profile quick --example learner -- quantities rate=0.3 runs=3
//! ```
//!
//! Arguments name tables or folders in `VKF_DATA`, with `.` for the top one. Those with `=` set a
//! field of `Tuning`, `runs`, `threads` or an option, and `/` starts another variant to compare.
//! A table is measured on up to `folds` of its five folds, and on fewer the larger it is.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::Instant;

use cpu_time::ThreadTime;
use serde_json::{Map, Value};
use vkf_pg::evaluate::Metrics;
use vkf_pg::fca::BitSet;
use vkf_pg::intake::Sample;
use vkf_pg::learn::Tuning;
use vkf_pg::runtime::Control;
use vkf_pg::runtime::simd::{self, Level};
use vkf_pg::table::{Cell, Column, ColumnSpec, Kind, Ordered, Scalar, Table, float_key};
use vkf_pg::task::Options;
use vkf_pg::training::Pipeline;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;
type Variant = Map<String, Value>;

const IDENTIFIERS: [&str; 5] = ["passenger_id", "name", "ticket", "customer_id", "animal"];

struct Set {
    name: String,
    /// The rows to train on and to measure on.
    splits: Vec<[Table; 2]>,
}

/// Means over the splits and seeds.
#[derive(Clone, Copy, Default)]
struct Score {
    loss: f64,
    /// The share of right classes, or of values below a quantile.
    share: f64,
    rules: f64,
    seconds: f64,
}

fn main() -> Result<()> {
    let (mut files, mut variants) = (Vec::new(), vec![Variant::new()]);
    let folder = PathBuf::from(std::env::var("VKF_DATA")?);
    for argument in std::env::args().skip(1) {
        match argument.split_once('=') {
            Some((name, value)) => {
                let value = serde_json::from_str(value).unwrap_or_else(|_| value.into());
                variants.last_mut().map(|variant| variant.insert(name.into(), value));
            }
            None if argument == "/" => variants.push(Variant::new()),
            None if folder.join(&argument).is_dir() => files
                .extend(std::fs::read_dir(folder.join(argument))?.flatten().map(|it| it.path())),
            None => files.push(folder.join(argument + ".csv")),
        }
    }
    files.retain(|file| file.extension().is_some_and(|it| it == "csv"));
    files.sort();
    let sets = files.iter().map(|file| load(file)).collect::<Result<Vec<_>>>()?;
    let mut first = Vec::new();
    for own in &variants {
        let variant: Variant = variants[0].clone().into_iter().chain(own.clone()).collect();
        let scores = sets.iter().map(|set| measure(set, &variant)).collect::<Result<Vec<_>>>()?;
        if first.is_empty() {
            for (set, Score { loss, share, rules, seconds }) in sets.iter().zip(&scores) {
                let (name, time) = (&set.name, 1e3 * seconds);
                println!("{name:24} {loss:14.6} {share:7.4} {rules:6.0} rules {time:7.1} ms");
            }
            first.clone_from(&scores);
        }
        print_ratios(own, &scores, &first);
    }
    Ok(())
}

/// Geometric means of the ratios to the first variant, and each table's change of loss in percent.
fn print_ratios(variant: &Variant, scores: &[Score], first: &[Score]) {
    let mean = |of: &dyn Fn(&Score, &Score) -> f64| {
        scores.iter().zip(first).map(|(it, first)| of(it, first)).sum::<f64>() / first.len() as f64
    };
    // A table that is learned without error would drown the others.
    let loss = |it: &Score, first: &Score| (it.loss + 0.02) / (first.loss + 0.02);
    let each = scores.iter().zip(first).map(|(it, first)| {
        if it.loss.is_nan() {
            100.0 * (it.share - first.share)
        } else {
            100.0 * (loss(it, first) - 1.0)
        }
    });
    println!(
        "loss {:.4} share {:.4} rules {:.2} time {:.2} {} {}",
        mean(&|it, first| loss(it, first).ln()).exp(),
        mean(&|it, _| it.share),
        mean(&|it, first| ((it.rules + 1.0) / (first.rules + 1.0)).ln()).exp(),
        mean(&|it, first| (it.seconds / first.seconds).ln()).exp(),
        Value::from(variant.clone()),
        each.map(|change| format!("{change:+.1}")).collect::<Vec<_>>().join(" "),
    );
}

fn measure(set: &Set, variant: &Variant) -> Result<Score> {
    let mut variant = variant.clone();
    let mut take = |name| variant.remove(name).and_then(|value| value.as_i64());
    simd::set_highest(
        [Level::Portable, Level::Avx2, Level::Avx512][take("simd").unwrap_or(2) as usize],
    );
    let (seeds, threads) = (take("runs").unwrap_or(1), take("threads").unwrap_or(2));
    let splits = &set.splits[..set.splits.len().min(take("folds").unwrap_or(5) as usize)];
    let options = Options {
        max_rules: take("max_rules"),
        max_conditions: take("max_conditions"),
        monotone: variant.remove("monotone").map(serde_json::from_value).transpose()?,
        quantile: variant.remove("quantile").and_then(|value| value.as_f64()),
        loss: variant.remove("loss").and_then(|value| value.as_str()?.parse().ok()),
        effort: variant.remove("effort").and_then(|value| value.as_str()?.parse().ok()),
        method: variant
            .remove("method")
            .and_then(|value| value.as_str()?.parse().ok())
            .unwrap_or_default(),
        undecided: variant.remove("undecided").and_then(|value| value.as_str()?.parse().ok()),
        ..Options::default()
    };
    let tuning: &Tuning = &serde_json::from_value(variant.into())?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads as usize).build()?;
    let (control, mut total) = (Control::unlimited(), Score::default());
    let runs = (seeds as usize * splits.len()) as f64;
    for (seed, [training, test]) in
        (0..seeds).flat_map(|seed| splits.iter().map(move |it| (seed, it)))
    {
        let options = Options { seed, ..options.clone() };
        let mut sample = pool
            .install(|| Sample::arranged(training.clone(), &options, &control))
            .map_err(debug)?;
        let started = Instant::now();
        let pipeline = Pipeline { options: &options, validation: None, started, tuning };
        // The processor's time of a single thread does not depend on what else the machine runs.
        let clock = || {
            if threads == 1 {
                pool.install(|| ThreadTime::now().as_duration())
            } else {
                started.elapsed()
            }
        };
        let before = clock();
        let Ok(model) = pool
            .install(|| pipeline.run(&mut sample, &control))
            .map_err(|e| eprintln!("{} {e:?}", set.name))
            .map(|it| it.model)
        else {
            continue;
        };
        total.seconds += (clock() - before).as_secs_f64() / runs;
        let metrics: Metrics = pool
            .install(|| {
                let mut outcomes = vkf_pg::evaluate::Outcomes::new(&model);
                outcomes.add(
                    &model,
                    &vkf_pg::model::Predictor::new(&model, &control)?,
                    test,
                    &control,
                )?;
                outcomes.metrics(Some(0), &control)
            })
            .map_err(debug)?;
        total.loss += [metrics.log_loss, metrics.deviance, metrics.pinball_loss, metrics.rmse]
            .into_iter()
            .flatten()
            .next()
            .unwrap_or(f64::NAN)
            / runs;
        total.share += metrics.accuracy.or(metrics.coverage).unwrap_or(0.0) / runs;
        total.rules += model.hypotheses.len() as f64 / runs;
    }
    Ok(total)
}

fn debug(error: impl std::fmt::Debug) -> String {
    format!("{error:?}")
}

fn load(file: &Path) -> Result<Set> {
    let definition = std::fs::read_to_string(file.with_extension("sql"))?;
    let types: Vec<&str> = definition.lines().filter(|line| line.starts_with(' ')).collect();
    let mut reader = csv::Reader::from_path(file)?;
    let names: Vec<String> = reader.headers()?.iter().map(String::from).collect();
    let place = |wanted: &str| names.iter().position(|name| name == wanted);
    let (fold, target) = (place("fold").ok_or("no fold")?, place("class").or(place("target")));
    let target = target.ok_or("no target")?;
    let is_feature =
        |&at: &usize| at != fold && at != target && !IDENTIFIERS.contains(&&*names[at]);
    let features: Vec<usize> = (0..names.len()).filter(is_feature).collect();
    let spec = |&at: &usize| match types[at].trim_end_matches(',').rsplit(' ').next() {
        Some("text" | "boolean") => ColumnSpec::labels(&names[at]),
        Some("precision") => ColumnSpec::new(&names[at], ordered(Ordered::Double), ""),
        _ => ColumnSpec::new(&names[at], ordered(Ordered::Integer), ""),
    };
    let mut table = Table::new(features.iter().map(spec).collect(), Some(&names[target]), None);
    if names[target] == "target" {
        table.target = Some(Column::new(ColumnSpec::numbers("target")));
    }
    let mut folds = Vec::new();
    for record in reader.records() {
        let record = record?;
        for (column, &at) in table.all_columns_mut().zip(features.iter().chain([&target])) {
            column.cells.push(cell(column.spec.kind, &record[at])?);
        }
        folds.push(record[fold].parse::<usize>()?);
    }
    table.rows = folds.len();
    let split = |fold| {
        let test =
            BitSet::from_members(table.rows, (0..table.rows).filter(|&it| folds[it] == fold));
        [test.complement(), test].map(|rows| table.select(&rows, &Control::unlimited()).unwrap())
    };
    let name = file.file_stem().unwrap_or_default().to_string_lossy().into();
    Ok(Set { name, splits: (0..(60_000 / table.rows).clamp(1, 5)).map(split).collect() })
}

fn ordered(ordered: Ordered) -> Kind {
    Kind::Scalar(Scalar::Ordered(ordered))
}

/// A date or a time becomes the number that its digits spell, which keeps its order.
fn cell(kind: Kind, text: &str) -> Result<Cell<'_>> {
    let digits = || text.chars().filter(char::is_ascii_digit).take(14).collect::<String>().parse();
    Ok(match kind.ordered() {
        _ if text.is_empty() => Cell::Null,
        None => Cell::Label(text.as_bytes()),
        Some(Ordered::Double) => Cell::Key(float_key(text.parse()?)),
        Some(_) => Cell::Key(text.parse().or_else(|_| digits())?),
    })
}
