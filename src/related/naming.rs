//! Derived columns in words.

use super::derivation::{MAX_NAME_BYTES, SECONDS_PER_DAY};
use super::{Condition, Derivation, Derived, InputKind, Measure, Path, Window};

const UNITS: [(u32, &str); 4] =
    [(SECONDS_PER_DAY, "day"), (3600, "hour"), (60, "minute"), (1, "second")];

/// A path has the name of its table. Several paths to one table also name the links in which they differ.
pub(super) fn name_paths(paths: &mut [Path]) {
    let table = |path: &Path| path.steps[path.main_step()].table.name.clone();
    let links = |path: &Path| {
        let steps = path.steps[..=path.main_step()].iter();
        let columns = steps.map(|it| it.columns.join(", ")).filter(|_| !path.is_lookup());
        Vec::from_iter([path.source_key().join(", ")].into_iter().chain(columns))
    };
    let name = |path: &Path| {
        let twins = Vec::from_iter(paths.iter().filter(|it| table(it) == table(path)).map(links));
        let differs = |(place, link): &(usize, String)| {
            twins.iter().any(|it| it.get(*place).is_some_and(|it| it != link) || it.len() <= *place)
        };
        let mut own =
            Vec::from_iter(links(path).into_iter().enumerate().filter(differs).map(|it| it.1));
        own.dedup();
        if own.is_empty() { table(path) } else { format!("{} by {}", table(path), own.join(", ")) }
    };
    let names = Vec::from_iter(paths.iter().map(name));
    paths.iter_mut().zip(names).for_each(|(path, name)| path.name = name);
}

/// The largest unit that a span is a whole number of.
pub(super) fn unit_of(seconds: u32) -> (u32, &'static str) {
    UNITS.into_iter().find(|it| seconds.is_multiple_of(it.0)).unwrap_or(UNITS[3])
}

impl Window {
    /// A span in words, such as "30 days".
    pub fn span(seconds: u32) -> String {
        let (unit, name) = unit_of(seconds);
        format!("{} {name}{}", seconds / unit, if seconds == unit { "" } else { "s" })
    }
}

impl Path {
    /// The path in words, such as "from customer_id to invoices.customer_id, timed by
    /// invoices.issued_at".
    pub fn route(&self) -> String {
        let spell =
            |step: usize, columns: &str| format!("{}.{columns}", self.steps[step].table.name);
        let way = Vec::from_iter(
            (0..=self.main_step()).map(|it| spell(it, &self.steps[it].columns.join(","))),
        );
        let timed = match Vec::from_iter(self.times.iter().map(|it| spell(it.step, &it.column)))
            .join(" and ")
        {
            times if times.is_empty() => times,
            times => format!(", timed by {times}"),
        };
        format!("from {} to {}{timed}", self.source_key().join(","), way.join(" and on to "))
    }

    /// An input's name as `table.column`, which is how `exclude` takes it.
    pub fn full_input_name(&self, input: usize) -> String {
        let input = &self.inputs[input];
        format!("{}.{}", self.steps[input.step].table.name, input.column)
    }

    fn short_input_name(&self, input: usize) -> String {
        let own = &self.inputs[input];
        let has_twin = self.inputs.iter().any(|it| it.column == own.column && it.step != own.step);
        match has_twin && own.step != self.main_step() {
            true => self.full_input_name(input),
            false => own.column.clone(),
        }
    }
}

impl Derived {
    /// The column's meaning in words. If `is_terse`, a condition is just its label.
    fn words(&self, path: &Path, name: impl Fn(usize) -> String, is_terse: bool) -> String {
        let (input, unit) = (self.input.map(&name).unwrap_or_default(), unit_of(path.unit).1);
        let what = match self.measure {
            Measure::Count => "count".into(),
            Measure::Share => "share".into(),
            Measure::Sum => format!("sum of {input}"),
            Measure::Mean => format!("mean {input}"),
            Measure::Last => format!("last {input}"),
            Measure::Least => format!("least {input}"),
            Measure::Greatest => format!("greatest {input}"),
            Measure::Distinct => format!("distinct {input}"),
            Measure::ActiveDays => "active days".into(),
            Measure::SinceFirst => format!("{unit}s since the first"),
            Measure::SinceLast => format!("{unit}s since the last"),
            Measure::MeanGap => format!("mean gap in {unit}s"),
            Measure::Overdue => "gaps since the last".into(),
            Measure::Rate => format!("count per {unit}"),
            Measure::Value => input,
            Measure::Age => format!("days since {input}"),
        };
        let condition = |Condition { input, label }: &Condition| match path.inputs[*input].kind {
            InputKind::Flag if label == "true" => name(*input),
            InputKind::Flag => format!("not {}", name(*input)),
            _ if is_terse => label.clone(),
            _ => format!("{} = {label}", name(*input)),
        };
        let conditions = Vec::from_iter(self.conditions.iter().map(condition)).join(", ");
        let window = match self.window {
            Window::All => String::new(),
            Window::Seconds(seconds) => format!(" in {}", Window::span(seconds)),
            Window::Latest(1) => " at the last".into(),
            Window::Latest(times) => format!(" in the last {times}"),
        };
        format!("{what}{}{conditions}{window}", if conditions.is_empty() { "" } else { " with " })
    }

    /// The whole meaning, of which the name may hold only a part.
    pub fn description(&self, path: &Path) -> String {
        let words = self.words(path, |it| path.full_input_name(it), false);
        format!("{words}, {}", path.route())
    }
}

impl Derivation {
    /// Gives the columns names that differ from each other and from those `taken`.
    pub(super) fn name(&self, columns: &mut [Derived], taken: &[String]) {
        for place in 0..columns.len() {
            let path = &self.paths[columns[place].path];
            let [full, terse] = [false, true]
                .map(|it| columns[place].words(path, |it| path.short_input_name(it), it));
            let words =
                if path.name.len() + 2 + full.len() <= MAX_NAME_BYTES { full } else { terse };
            let numbered = |number| match number {
                1 => shortened(format!("{}: {words}", path.name)),
                _ => shortened(format!("{}: {words} ({number})", path.name)),
            };
            let is_free = |name: &String| {
                !taken.contains(name) && columns[..place].iter().all(|it| it.name != *name)
            };
            columns[place].name = (1..).map(numbered).find(is_free).unwrap_or_default();
        }
    }
}

/// Cuts the middle out of a name that is too long. The start and the end stay, since they name the
/// table and the window.
fn shortened(name: String) -> String {
    const END_BYTES: usize = 28;
    if name.len() <= MAX_NAME_BYTES {
        return name;
    }
    let start = name.floor_char_boundary(MAX_NAME_BYTES - END_BYTES - 2);
    format!("{}..{}", &name[..start], &name[name.ceil_char_boundary(name.len() - END_BYTES)..])
}
