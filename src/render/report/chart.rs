//! Charts on the unit square, as inline SVG.

const SIDE: f64 = 240.0;

fn place(x: f64, y: f64) -> (f64, f64) {
    (SIDE * x, SIDE * (1.0 - y))
}

pub fn line(points: &[(f64, f64)]) -> String {
    let points: Vec<String> =
        points.iter().map(|&(x, y)| place(x, y)).map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
    format!("<polyline class=\"curve\" points=\"{}\"/>", points.join(" "))
}

/// A dot's area follows its count.
pub fn dots(points: &[(f64, f64, u64)]) -> String {
    let most = points.iter().map(|point| point.2).max().unwrap_or(0).max(1);
    let dot = |&(x, y, count): &(f64, f64, u64)| {
        let ((x, y), radius) = (place(x, y), 2.5 + 6.5 * (count as f64 / most as f64).sqrt());
        format!(
            "<circle class=\"dot\" cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{radius:.1}\"><title>{}</title></circle>",
            super::counted(count, "row")
        )
    };
    points.iter().map(dot).collect()
}

/// `marks` on a grid with a diagonal, between a heading and a caption. `label` names a place on
/// either axis.
pub fn figure(
    title: &str,
    marks: &str,
    [x_title, y_title]: [&str; 2],
    label: &dyn Fn(f64) -> String,
    caption: &str,
) -> String {
    let tick = |quarter: u8| {
        let ((x, y), label) = (
            place(f64::from(quarter) / 4.0, f64::from(quarter) / 4.0),
            label(f64::from(quarter) / 4.0),
        );
        format!(
            "<path class=\"grid\" d=\"M{x} 0V{SIDE}M0 {y}H{SIDE}\"/><text x=\"{x}\" y=\"{}\">{label}</text><text class=\"left\" x=\"-10\" y=\"{}\">{label}</text>",
            SIDE + 20.0,
            y + 4.0
        )
    };
    let (grid, middle) = ((0..=4).map(tick).collect::<String>(), SIDE / 2.0);
    format!(
        "<figure><h3>{title}</h3><svg viewBox=\"-64 -12 324 298\" role=\"img\" aria-label=\"{title}\">{grid}\
         <path class=\"chance\" d=\"M0 {SIDE}L{SIDE} 0\"/>{marks}<text x=\"{middle}\" y=\"{}\">{x_title}</text>\
         <text transform=\"translate(-52 {middle}) rotate(-90)\">{y_title}</text></svg><figcaption>{caption}</figcaption></figure>\n",
        SIDE + 40.0
    )
}
