//! The diagram as a picture that needs nothing else.

use maud::{Markup, PreEscaped, html};
use unicode_width::UnicodeWidthStr;

use super::label::Label;
use super::layout::{self, Point, Reach};
use super::{Diagram, Node};
use crate::render::markup::{in_ascii, tenths};
use crate::runtime::{Control, Result};

/// The font has a fixed width, so the size of a text is known without the font.
const FONT_SIZE: f64 = 12.0;
const COLUMN_WIDTH: f64 = 0.61 * FONT_SIZE;
const LINE_HEIGHT: f64 = 15.0;
const PADDING: f64 = 4.0;
const RADIUS: f64 = 12.0;
/// The distance from a node's centre to its labels.
const OFFSET: f64 = RADIUS + 4.0;
const MARGIN: f64 = 16.0;
const FONTS: &str = "'DejaVu Sans Mono', Menlo, Consolas, monospace";
/// The picture shrinks to fit the window, and a click gives it its full size.
const STYLE: &str = "
.vkf-lattice { max-width: 100%; max-height: 100vh; height: auto; margin: auto; cursor: zoom-in }
@media screen {
  .vkf-lattice:focus { max-width: none; max-height: none; cursor: auto; outline: none }
}
";

/// The lines of a label, in a box.
struct Plate {
    lines: Vec<String>,
    width: f64,
    height: f64,
}

impl Plate {
    fn new(label: &Label) -> Option<Self> {
        let lines = label.lines();
        let columns = lines.iter().map(|line| line.width()).max()?;
        let width = columns as f64 * COLUMN_WIDTH + 2.0 * PADDING;
        Some(Self { width, height: lines.len() as f64 * LINE_HEIGHT + PADDING, lines })
    }

    fn draw(&self, x: f64, top: f64, [fill, stroke, ink]: [&str; 3]) -> Markup {
        let baseline = |line: usize| top + (line + 1) as f64 * LINE_HEIGHT - PADDING / 2.0;
        html! {
            rect x=(tenths(x - self.width / 2.0)) y=(tenths(top)) width=(tenths(self.width))
                height=(self.height) rx="3" fill=(fill) fill-opacity=".8" stroke=(stroke) {}
            @for (index, line) in self.lines.iter().enumerate() {
                text x=(tenths(x)) y=(tenths(baseline(index))) fill=(ink) { (line) }
            }
        }
    }
}

/// A node as it is drawn: its support in a disc, attributes above and objects below.
struct Figure<'a> {
    node: &'a Node,
    attributes: Option<Plate>,
    objects: Option<Plate>,
}

impl<'a> Figure<'a> {
    fn new(node: &'a Node) -> Self {
        Self { node, attributes: Plate::new(&node.attributes), objects: Plate::new(&node.objects) }
    }

    /// The disc stretches to hold a long number.
    fn half_width(&self) -> f64 {
        RADIUS.max(self.node.support.to_string().len() as f64 * COLUMN_WIDTH / 2.0 + PADDING + 1.0)
    }

    fn reach(&self) -> Reach {
        let height =
            |plate: &Option<Plate>| plate.as_ref().map_or(RADIUS, |plate| OFFSET + plate.height);
        let plates = self.attributes.iter().chain(&self.objects);
        let aside = plates.map(|plate| plate.width / 2.0).fold(self.half_width(), f64::max);
        Reach { aside, above: height(&self.attributes), below: height(&self.objects) }
    }

    fn draw(&self, Point { x, y }: Point) -> Markup {
        let Node { attributes, objects, support } = self.node;
        let (blue, amber) = (["#dbeafe", "#93c5fd", "#1e3a8a"], ["#fef3c7", "#fcd34d", "#78350f"]);
        html! {
            g {
                title {
                    "support: " (support)
                    @for (heading, label) in [("attributes", attributes), ("objects", objects)] {
                        @if let Some(names) = label.in_full() {
                            (PreEscaped("&#10;")) (heading) ": " (names)
                        }
                    }
                }
                rect x=(tenths(x - self.half_width())) y=(tenths(y - RADIUS))
                    width=(tenths(2.0 * self.half_width())) height=(2.0 * RADIUS) rx=(RADIUS)
                    fill="#fff" stroke="#334155" stroke-width="1.5" {}
                text x=(tenths(x)) y=(tenths(y + FONT_SIZE / 3.0)) fill="#0f172a" { (support) }
                @if let Some(plate) = &self.attributes {
                    (plate.draw(x, y - OFFSET - plate.height, blue))
                }
                @if let Some(plate) = &self.objects { (plate.draw(x, y + OFFSET, amber)) }
            }
        }
    }
}

impl Diagram {
    pub fn svg(&self, control: &Control) -> Result<String> {
        let figures: Vec<Figure> = self.nodes.iter().map(Figure::new).collect();
        let reaches: Vec<Reach> = figures.iter().map(Figure::reach).collect();
        let mut centres = layout::centres(&reaches, &self.edges, control)?;
        let furthest = |side: fn(&Point, &Reach) -> f64| {
            centres
                .iter()
                .zip(&reaches)
                .map(|(centre, reach)| side(centre, reach))
                .fold(0.0, f64::max)
                + MARGIN
        };
        let left = furthest(|centre, reach| reach.aside - centre.x);
        let width = (left + furthest(|centre, reach| centre.x + reach.aside)).ceil();
        let height = (MARGIN + furthest(|centre, reach| centre.y + reach.below)).ceil();
        centres
            .iter_mut()
            .for_each(|centre| *centre = Point { x: centre.x + left, y: centre.y + MARGIN });

        let svg = html! {
            svg.vkf-lattice xmlns="http://www.w3.org/2000/svg" width=(width) height=(height)
                viewBox={ "0 0 " (width) " " (height) } tabindex="0"
                font-family=(FONTS) font-size=(FONT_SIZE) text-anchor="middle"
            {
                style { (STYLE) }
                rect width=(width) height=(height) fill="#fff" {}
                g stroke="#64748b" stroke-opacity=".7" {
                    @for &(upper, lower) in &self.edges {
                        @let (from, to) = (centres[upper], centres[lower]);
                        "\n"
                        line x1=(tenths(from.x)) y1=(tenths(from.y))
                            x2=(tenths(to.x)) y2=(tenths(to.y)) {}
                    }
                }
                @for (figure, &centre) in figures.iter().zip(&centres) {
                    "\n" (figure.draw(centre))
                }
            }
        };
        Ok(in_ascii(&svg.0))
    }
}
