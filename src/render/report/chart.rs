//! Charts as inline SVG. They hold only numbers and our own words, whose widths are known.

use std::f64::consts::SQRT_2;

use maud::{Markup, PreEscaped, html};

use super::numbers::{Change, factor, to_unit};
use crate::render::markup::tenths;

const WIDTH: f64 = 320.0;
/// No digit of the charts' font is wider.
const CHARACTER: f64 = 6.8;
const TOP: f64 = 10.0;
const RIGHT: f64 = 16.0;
/// The room for a line of text beside an axis.
const LINE: f64 = 19.0;
const MOST_STEPS: f64 = 5.0;

pub struct Tick {
    pub at: f64,
    pub label: Markup,
    pub width: f64,
}

impl Tick {
    pub fn new(at: f64, label: &str) -> Self {
        Self { at, label: html! { (label) }, width: CHARACTER * label.len() as f64 }
    }
}

pub struct Axis {
    pub title: &'static str,
    pub low: f64,
    pub high: f64,
    pub ticks: Vec<Tick>,
}

impl Axis {
    /// An axis around these values, from one round number to another.
    pub fn of_amounts(title: &'static str, values: impl Iterator<Item = f64>) -> Self {
        Self::around(title, values, round_step, |at, step| Tick::new(at, &to_unit(at, step)))
    }

    pub fn of_shares(title: &'static str, most: f64) -> Self {
        let tick = |at: f64, step: f64| Tick::new(at, &(to_unit(100.0 * at, 100.0 * step) + "%"));
        Self::around(title, [0.0, most.clamp(1e-6, 1.0)].into_iter(), round_step, tick)
    }

    pub fn of_changes(change: Change, scores: impl Iterator<Item = f64>) -> Self {
        const FACTORS: [f64; 9] = [1.01, 1.02, 1.05, 1.1, 1.2, SQRT_2, 2.0, 4.0, 10.0];
        let step = |least: f64| {
            let round = FACTORS.map(libm::log).into_iter().find(|&step| step >= least);
            round.unwrap_or((least / libm::log(10.0)).ceil() * libm::log(10.0))
        };
        let tick = |at: f64, step: f64| {
            let digits =
                factor(at, |it| if step < libm::log(1.09) { 0.01 } else { (it / 4.0).min(1.0) });
            let width = CHARACTER * (digits.len() + 1) as f64;
            Tick { at, width, label: html! { (PreEscaped("&times;")) (digits) } }
        };
        match change {
            Change::Amount => Self::of_amounts("", scores),
            Change::Factor => Self::around("", scores, step, tick),
        }
    }

    fn around(
        title: &'static str,
        values: impl Iterator<Item = f64>,
        step: impl Fn(f64) -> f64,
        tick: impl Fn(f64, f64) -> Tick,
    ) -> Self {
        let extend = |(low, high): (f64, f64), it: f64| (low.min(it), high.max(it));
        let (low, high) = values.fold((f64::INFINITY, f64::NEG_INFINITY), extend);
        let span = if high > low { high - low } else { low.abs().max(1.0) };
        let step = step(span.max(1e-12 * high.abs()) / MOST_STEPS);
        let first = (low / step).floor();
        let steps = ((high / step - 1e-9).ceil() - first).clamp(1.0, MOST_STEPS + 2.0);
        let ticks = (0..=steps as u8).map(|it| tick((first + f64::from(it)) * step, step));
        Self { title, low: first * step, high: (first + steps) * step, ticks: ticks.collect() }
    }

    fn share(&self, value: f64) -> f64 {
        ((value - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }

    fn title_room(&self) -> f64 {
        if self.title.is_empty() { 0.0 } else { LINE }
    }
}

/// One, two or five times a power of ten.
fn round_step(least: f64) -> f64 {
    let power = libm::exp10(libm::log10(least).floor());
    let mut steps = [1.0, 2.0, 5.0].into_iter().map(|times| times * power);
    steps.find(|&step| step >= least * (1.0 - 1e-9)).unwrap_or(10.0 * power)
}

pub type Point = (f64, f64);

pub struct Plot {
    x: Axis,
    y: Axis,
    left: f64,
    height: f64,
}

impl Plot {
    pub fn new(x: Axis, y: Axis, height: f64) -> Self {
        let labels = y.ticks.iter().map(|tick| tick.width).fold(3.0 * CHARACTER, f64::max);
        Self { left: y.title_room() + labels.min(WIDTH / 3.0) + 8.0, x, y, height }
    }

    fn place(&self, (x, y): Point) -> Point {
        let x = self.left + (WIDTH - RIGHT - self.left) * self.x.share(x);
        (tenths(x), tenths(TOP + self.height * (1.0 - self.y.share(y))))
    }

    pub fn line(&self, class: &str, points: impl IntoIterator<Item = Point>) -> Markup {
        let places = points.into_iter().map(|point| self.place(point));
        html! { polyline class=(class) points={ @for (x, y) in places { (x) "," (y) " " } } {} }
    }

    pub fn dot(&self, class: &str, point: Point) -> Markup {
        let (x, y) = self.place(point);
        html! { circle class=(class) cx=(x) cy=(y) r="3.5" {} }
    }

    /// The line on which the two axes have the same value.
    pub fn diagonal(&self) -> Markup {
        let (low, high) = (self.x.low.max(self.y.low), self.x.high.min(self.y.high));
        self.line("guide", [(low, low), (high, high)])
    }

    pub fn zero(&self) -> Markup {
        self.line("guide", [(self.x.low, 0.0), (self.x.high, 0.0)])
    }

    /// The ticks of the lower axis that have room, each with its place and that of its label.
    fn spaced_ticks(&self) -> impl Iterator<Item = (&Tick, f64, f64)> {
        let mut free = 0.0;
        self.x.ticks.iter().filter_map(move |tick| {
            let (x, half) = (self.place((tick.at, 0.0)).0, tick.width / 2.0);
            let middle = x.min(WIDTH - half).max(half);
            (middle - half >= free).then(|| {
                free = middle + half + CHARACTER;
                (tick, x, tenths(middle))
            })
        })
    }

    /// `description` is the text for readers who cannot see the chart.
    pub fn svg(&self, description: &str, marks: Markup) -> Markup {
        let (left, right, bottom) = (tenths(self.left), WIDTH - RIGHT, TOP + self.height);
        let all = bottom + LINE + self.x.title_room() + 4.0;
        html! {
            svg viewBox={ "0 0 " (WIDTH) " " (all) } role="img" aria-label=(description) {
                @for (tick, x, middle) in self.spaced_ticks() {
                    line.grid x1=(x) x2=(x) y1=(TOP) y2=(bottom + 3.0) {}
                    text x=(middle) y=(bottom + LINE - 3.0) { (tick.label) }
                }
                @for tick in &self.y.ticks {
                    @let y = self.place((0.0, tick.at)).1;
                    line.grid x1=(left) x2=(right) y1=(y) y2=(y) {}
                    text.left x=(tenths(left - 6.0)) y=(tenths(y + 4.0)) { (tick.label) }
                }
                (marks)
                text x=(tenths((left + right) / 2.0)) y=(all - 5.0) { (self.x.title) }
                text transform={ "translate(12 " (TOP + self.height / 2.0) ") rotate(-90)" } {
                    (self.y.title)
                }
            }
        }
    }

    pub fn figure(&self, title: &str, marks: Markup, caption: Markup) -> Markup {
        html! { figure { h3 { (title) } (self.svg(title, marks)) figcaption { (caption) } } }
    }
}

/// A share as a CSS length.
pub fn extent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share.clamp(0.0, 1.0))
}
