//! The diagram as a graph for Graphviz to lay out.

use super::Diagram;
use super::label::Label;
use crate::render::escape;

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
    // Graphviz reads a backslash as the start of a variable, and rejects an empty element.
    let text = |line: &str| escape(if line.is_empty() { " " } else { line }).replace('\\', "\\\\");
    label
        .lines()
        .iter()
        .map(|line| format!("<font color=\"{colour}\">{}</font>", text(line)))
        .collect()
}
