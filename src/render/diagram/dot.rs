//! The diagram as a graph for Graphviz to lay out.

use maud::html;

use super::Diagram;
use super::label::Label;
use crate::render::markup::in_ascii;

impl Diagram {
    pub fn dot(&self) -> String {
        let mut dot = String::from(
            "digraph lattice {\n  node [shape=box, style=rounded, fontname=Helvetica, fontsize=11, width=0.3, height=0.3];\n  edge [dir=none, color=gray45];\n",
        );
        for (index, node) in self.nodes.iter().enumerate() {
            let mut lines = coloured(&node.attributes, "navy");
            lines.push(format!("<b>{}</b>", node.support));
            lines.extend(coloured(&node.objects, "sienna"));
            dot += &format!("  c{index} [label=<{}>];\n", lines.join("<br/>"));
        }
        dot.extend(self.edges.iter().map(|(upper, lower)| format!("  c{upper} -> c{lower};\n")));
        dot + "}"
    }
}

fn coloured(label: &Label, colour: &str) -> Vec<String> {
    // Graphviz rejects an empty element and a bare `]`, and a backslash starts a variable.
    let element =
        |line: &String| html! { font color=(colour) { (line) @if line.is_empty() { " " } } };
    let spell = |line| in_ascii(&element(line).0).replace(']', "&#93;").replace('\\', "\\\\");
    label.lines().iter().map(spell).collect()
}
