//! Places the nodes of a line diagram in layers.
//!
//! A line diagram's edges are straight. Layered-graph libraries bend theirs around the nodes in
//! between, and their positions do not survive straightening. So the layers are ordered by
//! barycentres, and then improved by moves that are judged on the lines as they will be drawn.

use crate::runtime::{Control, Result, random};

/// The least room between two nodes' labels.
const GAP: f64 = 22.0;
/// A line that comes this close to another node's centre seems to end there.
const CLEARANCE: f64 = 22.0;
/// The prices of a line through a node and of a line behind a label, in crossings.
const THROUGH_NODE: f64 = 8.0;
const BEHIND_LABEL: f64 = 0.7;

/// How far a node and its labels reach from its centre.
#[derive(Clone, Copy)]
pub struct Reach {
    pub aside: f64,
    pub above: f64,
    pub below: f64,
}

#[derive(Clone, Copy, Default)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

#[derive(Clone)]
struct Layout<'a> {
    reaches: &'a [Reach],
    edges: &'a [(usize, usize)],
    /// Each layer's nodes from left to right.
    layers: Vec<Vec<usize>>,
    centres: Vec<Point>,
    /// The width of the widest layer.
    width: f64,
}

/// The nodes' centres. `edges` are sorted, and lead from a node to a later one below it.
pub fn centres(
    reaches: &[Reach],
    edges: &[(usize, usize)],
    control: &Control,
) -> Result<Vec<Point>> {
    // Small diagrams, where every crossing shows, can afford many attempts.
    let attempts = (40_000 / (edges.len() + 30).pow(2) + 3).min(24);
    let start = Layout::new(reaches, edges);
    let mut best = (f64::INFINITY, Vec::new());
    for attempt in 0..attempts {
        let mut layout = start.clone();
        if attempt > 0 {
            let shuffle = |layer: &mut Vec<usize>| {
                layer.sort_by_key(|&node| random::hash(attempt as u64, node as u64))
            };
            layout.layers.iter_mut().for_each(shuffle);
        }
        layout.order_by_barycentres();
        layout.improve(control)?;
        let cost = layout.cost_of(|_| true);
        if cost < best.0 - 1e-6 {
            best = (cost, layout.centres);
        }
    }
    Ok(best.1)
}

impl<'a> Layout<'a> {
    /// Puts each node one layer below the lowest of its upper neighbours.
    fn new(reaches: &'a [Reach], edges: &'a [(usize, usize)]) -> Self {
        let mut depths = vec![0; reaches.len()];
        edges
            .iter()
            .for_each(|&(upper, lower)| depths[lower] = depths[lower].max(depths[upper] + 1));
        let mut layers = vec![Vec::new(); depths.iter().max().map_or(0, |deepest| deepest + 1)];
        depths.iter().enumerate().for_each(|(node, &depth)| layers[depth].push(node));
        let centres = vec![Point::default(); reaches.len()];
        let mut layout = Self { reaches, edges, layers, centres, width: 0.0 };
        let widths = layout.layers.iter().map(|layer| layout.packed_width(layer));
        layout.width = widths.fold(0.0, f64::max);
        // Lines that are nearly level are hard to follow, so a wide diagram is also a tall one.
        let spacing = (0.6 * layout.width / layout.layers.len() as f64).clamp(44.0, 360.0);
        let mut y = 0.0;
        for layer in &layout.layers {
            let most = |side: fn(&Reach) -> f64| {
                layer.iter().map(|&node| side(&reaches[node])).fold(0.0, f64::max)
            };
            y += most(|reach| reach.above);
            layer.iter().for_each(|&node| layout.centres[node].y = y);
            y += most(|reach| reach.below) + spacing;
        }
        layout
    }

    fn packed_width(&self, layer: &[usize]) -> f64 {
        layer.iter().map(|&node| 2.0 * self.reaches[node].aside + GAP).sum()
    }

    /// Centres a layer, and spreads a narrow one, which gives lattices their diamond shape.
    fn spread(&mut self, layer: usize) {
        let nodes = &self.layers[layer];
        let packed = self.packed_width(nodes);
        let count = nodes.len() as f64;
        let slack =
            (0.6 * (self.width - packed) / count).min(3.0 * self.width / count.max(12.0)) + GAP;
        let mut x = -(packed + slack * count) / 2.0;
        for &node in nodes {
            let half = self.reaches[node].aside + (GAP + slack) / 2.0;
            self.centres[node].x = x + half;
            x += 2.0 * half;
        }
    }

    /// Sweeps down and up, sorting each layer by where its neighbours on the side just done are.
    fn order_by_barycentres(&mut self) {
        const SWEEPS: usize = 8;
        let count = self.layers.len();
        (0..count).for_each(|layer| self.spread(layer));
        for downwards in (0..SWEEPS).map(|sweep| sweep % 2 == 0) {
            for layer in (0..count).map(|step| if downwards { step } else { count - 1 - step }) {
                let mut sums = vec![(0.0, 0.0); self.centres.len()];
                for &(upper, lower) in self.edges {
                    let (node, neighbour) = if downwards { (lower, upper) } else { (upper, lower) };
                    sums[node] = (sums[node].0 + self.centres[neighbour].x, sums[node].1 + 1.0);
                }
                let barycentre = |node: usize| match sums[node] {
                    (_, 0.0) => self.centres[node].x,
                    (sum, neighbours) => sum / neighbours,
                };
                self.layers[layer].sort_by(|&a, &b| barycentre(a).total_cmp(&barycentre(b)));
                self.spread(layer);
            }
        }
    }

    /// Swaps neighbours while that helps, and then also nudges nodes aside.
    fn improve(&mut self, control: &Control) -> Result<()> {
        const MAX_PASSES: usize = 12;
        for may_nudge in [false, true] {
            for _ in 0..MAX_PASSES {
                let mut improved = false;
                for layer in 0..self.layers.len() {
                    for place in 0..self.layers[layer].len() {
                        control.check()?;
                        improved |= self.try_swap(layer, place);
                        improved |= may_nudge && self.try_nudge(layer, place);
                    }
                }
                if !improved {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Swaps a node with the next. Together they keep the room that they had.
    fn try_swap(&mut self, layer: usize, place: usize) -> bool {
        let Some(&[a, b]) = self.layers[layer].get(place..place + 2) else { return false };
        let (moved, old) = (|node| node == a || node == b, (self.centres[a], self.centres[b]));
        let before = self.cost_of(moved);
        let difference = self.reaches[b].aside - self.reaches[a].aside;
        (self.centres[a].x, self.centres[b].x) = (old.1.x + difference, old.0.x + difference);
        let is_better = self.cost_of(moved) < before - 1e-6;
        if is_better {
            self.layers[layer].swap(place, place + 1);
        } else {
            (self.centres[a], self.centres[b]) = old;
        }
        is_better
    }

    /// Moves a node between its neighbours. A small gain is not worth the lost symmetry.
    fn try_nudge(&mut self, layer: usize, place: usize) -> bool {
        const LEAST_GAIN: f64 = 0.6;
        let nodes = &self.layers[layer];
        let (node, home) = (nodes[place], self.centres[nodes[place]].x);
        let limit = |other: Option<&usize>, side: f64| {
            let room =
                |other: usize| self.reaches[other].aside + self.reaches[node].aside + GAP / 2.0;
            other.map_or(side * (self.width / 2.0 + 4.0 * GAP), |&other| {
                self.centres[other].x - side * room(other)
            })
        };
        let room = limit(nodes[..place].last(), -1.0)..=limit(nodes.get(place + 1), 1.0);
        let mut best = (self.cost_of(|other| other == node), home);
        for steps in [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0] {
            let x = home + steps * CLEARANCE * 1.25;
            if nodes.len() > 1 && room.contains(&x) {
                self.centres[node].x = x;
                let cost = self.cost_of(|other| other == node);
                if cost < best.0 - LEAST_GAIN {
                    best = (cost, x);
                }
            }
        }
        self.centres[node].x = best.1;
        best.1 != home
    }

    /// The part of the cost that depends on where the `chosen` nodes are.
    fn cost_of(&self, chosen: impl Fn(usize) -> bool) -> f64 {
        let is_chosen = |&(upper, lower): &(usize, usize)| chosen(upper) || chosen(lower);
        let nodes: Vec<usize> = (0..self.centres.len()).filter(|&node| chosen(node)).collect();
        let mut cost = 0.0;
        for (index, edge) in self.edges.iter().enumerate() {
            if !is_chosen(edge) {
                cost += nodes.iter().map(|&node| self.obstruction(*edge, node)).sum::<f64>();
                continue;
            }
            let run = (self.centres[edge.0].x - self.centres[edge.1].x) / self.width;
            let crossed = |(other, line): &(usize, &(usize, usize))| {
                self.cross(*edge, **line) && (*other > index || !is_chosen(line))
            };
            cost += run * run + self.edges.iter().enumerate().filter(crossed).count() as f64;
            cost += (0..self.centres.len()).map(|node| self.obstruction(*edge, node)).sum::<f64>();
        }
        cost
    }

    /// Where an edge's line is at height `y`.
    fn x_at(&self, (upper, lower): (usize, usize), y: f64) -> f64 {
        let (upper, lower) = (self.centres[upper], self.centres[lower]);
        upper.x + (lower.x - upper.x) * (y - upper.y) / (lower.y - upper.y)
    }

    fn cross(&self, a: (usize, usize), b: (usize, usize)) -> bool {
        let top = self.centres[a.0].y.max(self.centres[b.0].y);
        let bottom = self.centres[a.1].y.min(self.centres[b.1].y);
        let apart = |y| self.x_at(a, y) - self.x_at(b, y);
        top < bottom && a.0 != b.0 && a.1 != b.1 && apart(top) * apart(bottom) <= 0.0
    }

    /// The price of an edge passing through another node, or behind its labels.
    fn obstruction(&self, edge: (usize, usize), node: usize) -> f64 {
        let (upper, lower) = (self.centres[edge.0], self.centres[edge.1]);
        let (centre, reach) = (self.centres[node], self.reaches[node]);
        let (top, bottom) =
            (upper.y.max(centre.y - reach.above), lower.y.min(centre.y + reach.below));
        if top >= bottom || node == edge.0 || node == edge.1 {
            return 0.0;
        }
        let aside = |y| self.x_at(edge, y) - centre.x;
        let slope = (lower.x - upper.x) / (lower.y - upper.y);
        let distance = aside(centre.y).abs() / (1.0 + slope * slope).sqrt();
        if distance < CLEARANCE && upper.y < centre.y && centre.y < lower.y {
            return THROUGH_NODE * (1.0 - distance / CLEARANCE / 2.0);
        }
        let (left, right) = (aside(top).min(aside(bottom)), aside(top).max(aside(bottom)));
        if left < reach.aside && right > -reach.aside { BEHIND_LABEL } else { 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fca::naive;
    use crate::render::diagram::tests::numbered;

    /// The number of crossings, and of lines through a node.
    fn flaws(nodes: usize, edges: &[(usize, usize)]) -> (usize, usize) {
        let reaches = Vec::from_iter((0..nodes).map(|node| Reach {
            aside: 14.0 + (node % 3 * 20) as f64,
            above: 30.0,
            below: 14.0,
        }));
        let centres = centres(&reaches, edges, &Control::unlimited()).unwrap();
        for (a, b) in (0..nodes).flat_map(|a| (0..a).map(move |b| (a, b))) {
            let apart = (centres[a].x - centres[b].x).abs() > reaches[a].aside + reaches[b].aside;
            assert!(apart || (centres[a].y - centres[b].y).abs() > 44.0, "labels overlap");
        }
        assert!(edges.iter().all(|&(upper, lower)| centres[upper].y < centres[lower].y));
        let layout = Layout { centres, ..Layout::new(&reaches, edges) };
        let crossings =
            edges.iter().flat_map(|&a| edges.iter().filter(move |&&b| a < b).map(move |&b| (a, b)));
        let passes = edges.iter().flat_map(|&edge| (0..nodes).map(move |node| (edge, node)));
        (
            crossings.filter(|&(a, b)| layout.cross(a, b)).count(),
            passes.filter(|&(edge, node)| layout.obstruction(edge, node) > BEHIND_LABEL).count(),
        )
    }

    #[test]
    fn planar_lattices_are_drawn_without_crossings() {
        let pentagon = [(0, 1), (0, 2), (1, 3), (2, 4), (3, 4)];
        assert_eq!(flaws(5, &pentagon), (0, 0));
        let down = |node: usize| {
            [(node % 5 < 4).then_some((node, node + 1)), (node < 15).then_some((node, node + 5))]
        };
        let grid = Vec::from_iter((0..20).flat_map(down).flatten());
        assert_eq!(flaws(20, &grid), (0, 0));
    }

    #[test]
    fn the_cube_has_the_two_crossings_that_layers_force() {
        let cube = numbered(&naive::contranominal(3)).unwrap();
        assert_eq!(flaws(8, &cube.edges), (2, 0));
    }
}
