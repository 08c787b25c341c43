//! The report's section on what each value of a column does to a prediction.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::chart::{Axis, Plot, Tick, extent};
use super::classes::shade;
use super::effect_charts::{Chart, EffectCharts, Line, joined};
use super::numbers::{Change, bound, counted, percent};
use super::text::{cut, name, omitted, value};
use super::wording;
use crate::explain::{Census, Effects, Selection};
use crate::lifecycle::Version;
use crate::model::{Method, Model};
use crate::render::term::{Term, at_levels};
use crate::scale::{self, Scale};

const MOST_CHARTS: usize = 40;
/// The most charts for the positions, paths or calendar parts of one column.
const MOST_PARTS: usize = 4;
/// More ranges are drawn as a line, or joined where each has several classes.
const MOST_RANGES: usize = 8;
const MOST_LINES: usize = 12;
const MOST_CLASSES: usize = 5;
/// A chart spans at least this part of the strongest column's effect, so a weak one looks weak.
const LEAST_REACH: f64 = 0.5;

pub fn section(version: &Version, all: Option<&EffectCharts>) -> Markup {
    let model = &version.model;
    let Some(EffectCharts { effects, list }) = all else {
        return html! {
            @if model.method == Method::Weighted {
                p.aside {
                    "The effects of the columns need more memory than vkf.max_memory allows."
                }
            }
        };
    };
    let charts = choose(list);
    let Some(strongest) = charts.first().map(|it| it.strength) else { return html! {} };
    let drawer = Drawer { model, classes: &effects.classes, least_reach: LEAST_REACH * strongest };
    html! {
        h2 { "What each column does" }
        p {
            (introduction(model, effects))
            @if let Census::Percentages(_) = version.training.census {
                " Release 0.1.0 kept only rough shares, so these and the average row are estimates."
            }
        }
        div.figures.effects {
            @for chart in &charts {
                "\n"
                figure {
                    h3 {
                        @match chart.feature {
                            Some(feature) => { (wording::subject(&model.scale, feature)) },
                            None => { (name(&model.scale.columns()[chart.column].name)) },
                        }
                    }
                    (drawer.draw(chart))
                }
            }
        }
        (omitted(list.len() - charts.len(), "weaker effect"))
    }
}

fn introduction(model: &Model, effects: &Effects) -> Markup {
    html! {
        "How a value "
        @match (model.quantity, &effects.classes[..]) {
            (Some(_), _) if Change::of(model) == Change::Amount => {
                "raises or lowers the prediction"
            },
            (Some(_), _) => { "multiplies the prediction" },
            (None, &[class]) => { "multiplies the odds of " (value(&model.classes[class].name)) },
            (None, _) => { "multiplies the odds of the outcomes that it affects most" },
        }
        ", against the average training row: " span.up { "up" } " or " span.down { "down" } ". "
        @if effects.is_exact {
            "Each rule speaks of one column, so these effects are exact and hold for every row."
        } @else {
            "Rules combine columns, so these are averages; for one row, the effect depends on its "
            "other columns."
        }
        " Each grey percentage is the share of the training rows that have the value."
    }
}

/// Every column has a chart before any has a second.
fn choose<'c, 'a>(charts: &'c [Chart<'a>]) -> Vec<&'c Chart<'a>> {
    let mut seen = BTreeMap::<usize, usize>::new();
    let mut rank = |column| *seen.entry(column).and_modify(|it| *it += 1).or_default();
    let mut ranked = Vec::from_iter(charts.iter().map(|it| rank(it.column)).zip(0..));
    ranked.retain(|&(rank, _)| rank < MOST_PARTS);
    ranked.sort_unstable();
    ranked.truncate(MOST_CHARTS);
    ranked.sort_unstable_by_key(|&(_, index)| index);
    ranked.into_iter().map(|(_, index)| &charts[index]).collect()
}

struct Drawer<'a> {
    model: &'a Model,
    /// The class of each of a bin's effects.
    classes: &'a [usize],
    least_reach: f64,
}

impl Drawer<'_> {
    fn draw(&self, chart: &Chart) -> Markup {
        let has_one_score = self.classes.len() == 1;
        let axis = chart.feature.map(|feature| &self.model.scale.features()[feature].axis);
        let is_line = has_one_score
            && chart.ranges.len() > MOST_RANGES
            && matches!(axis, Some(scale::Axis::Interval(_)));
        let most = if has_one_score { 2 * MOST_LINES } else { MOST_RANGES };
        let ranges = joined(if is_line { &[] } else { &chart.ranges }, most);
        let mut labels = Vec::from_iter(chart.labels.iter().take(most.min(MOST_LINES)));
        let left_out = chart.labels.len() - labels.len();
        if has_one_score {
            labels.sort_by(|a, b| b.effects[0].total_cmp(&a.effects[0]));
        }
        let lines = Vec::from_iter(ranges.iter().chain(labels));
        let reach = lines.iter().copied().chain(&chart.ranges).map(Line::reach);
        let reach = reach.fold(self.least_reach, f64::max);
        html! {
            @if is_line { (self.line(&chart.ranges)) }
            @if has_one_score { (self.bars(&lines, reach)) } @else { (self.grid(&lines, reach)) }
            @if chart.feature.is_none() || left_out > 0 {
                figcaption {
                    @if chart.feature.is_none() { "Each against a row without it. " }
                    @if left_out > 0 { "Not shown: " (counted(left_out as u64, "weaker line")) "." }
                }
            }
        }
    }

    fn label(&self, line: &Line) -> Markup {
        wording::selection(&self.model.scale, &line.selection)
    }

    fn bars(&self, lines: &[&Line], reach: f64) -> Markup {
        html! {
            table.bars.diverging {
                @for line in lines {
                    @let (effect, length) = (line.effects[0], line.reach() / reach / 2.0);
                    @let start = if effect < 0.0 { 0.5 - length } else { 0.5 };
                    @let place = format!("margin-left:{};width:{}", extent(start), extent(length));
                    tr {
                        th { (self.label(line)) }
                        td.n.aside { (share(line)) }
                        td { div.up[effect > 0.0] style=(place) {} }
                        td.n { (Change::of(self.model).say(effect)) }
                    }
                }
            }
        }
    }

    /// A range is as wide as its share of the rows, but no rare one is too narrow to see.
    fn line(&self, ranges: &[Line]) -> Markup {
        let all: f64 = ranges.iter().map(|line| line.share).sum();
        let width = |line: &Line| 0.75 * line.share / all + 0.25 / ranges.len() as f64;
        let (mut points, mut ticks, mut left) = (Vec::new(), Vec::new(), 0.0);
        for line in ranges {
            ticks.extend(start_of(&self.model.scale, line).map(|it| Tick::new(left, &it)));
            points.extend([left, left + width(line)].map(|x| (x, line.effects[0])));
            left += width(line);
        }
        let scores =
            points.iter().map(|point| point.1).chain([-self.least_reach, self.least_reach]);
        let x =
            Axis { title: "Values, spaced by the rows that have them", low: 0.0, high: 1.0, ticks };
        let plot = Plot::new(x, Axis::of_changes(Change::of(self.model), scores), 130.0);
        let area = |side: fn(f64, f64) -> f64| {
            let edge = points.iter().map(move |&(x, y)| (x, side(y, 0.0)));
            [(0.0, 0.0)].into_iter().chain(edge).chain([(1.0, 0.0)])
        };
        let marks = html! {
            (plot.line("area up", area(f64::max)))
            (plot.line("area", area(f64::min)))
            (plot.zero())
            (plot.line("steps", points.iter().copied()))
        };
        plot.svg("The effect of each value", marks)
    }

    fn grid(&self, lines: &[&Line], reach: f64) -> Markup {
        let moved = |score: usize| {
            let on_rows: f64 =
                lines.iter().map(|line| line.share * line.effects[score].abs()).sum();
            (on_rows * (self.model.classes[self.classes[score]].rows as f64).sqrt(), score)
        };
        let mut scores = Vec::from_iter((0..self.classes.len()).map(moved));
        scores.sort_by(|a, b| b.0.total_cmp(&a.0));
        scores.truncate(MOST_CLASSES);
        scores.sort_by_key(|&(_, score)| score);
        html! {
            table.heat {
                thead {
                    tr {
                        td {}
                        @for &(_, score) in &scores {
                            th { (cut(&self.model.classes[self.classes[score]].name, 30)) }
                        }
                    }
                }
                @for line in lines {
                    tr {
                        th { (self.label(line)) " " span.aside { (share(line)) } }
                        @for effect in scores.iter().map(|&(_, score)| line.effects[score]) {
                            td style=(shade(effect / reach)) { (Change::Factor.say(effect)) }
                        }
                    }
                }
            }
        }
    }
}

/// The lower bound of a range.
fn start_of(scale: &Scale, range: &Line) -> Option<String> {
    let Selection::Levels { feature, levels } = &range.selection else {
        return None;
    };
    let feature = &scale.features()[*feature];
    let kind = scale.columns()[feature.column].kind_of(feature.part.as_ref());
    let short = |label: String| bound(label.trim_end_matches("+00").trim_end_matches(" 00:00:00"));
    match at_levels(feature, kind, levels.clone()) {
        Term::Between { low, .. } => low.map(short),
        Term::Exactly(only) => Some(short(only)),
        _ => None,
    }
}

fn share(line: &Line) -> Markup {
    html! { small { (percent(line.share)) } }
}
