//! Draws the condensed tree as icicles, which narrow as rows leave their clusters.

use maud::{Markup, html};
use num_traits::AsPrimitive;
use tilewise::cluster::{Branch, Clustering};

use super::chart::{self, GREY, Scale, WIDTH, tenth};
use super::section;
use crate::plot;

const MOST_CLUSTERS: usize = 250;
/// Each line of the picture is one step of distance.
const LINES: usize = 500;
const TOP: f64 = 10.0;
const SIDES: [f64; 2] = [72.0, WIDTH - 8.0];

#[derive(Clone, Default)]
struct Node {
    parent: usize,
    rows: f64,
    /// The least and the greatest label among its rows.
    labels: Option<[i64; 2]>,
    /// Its place among those that are drawn.
    icicle: Option<usize>,
}

struct Icicle {
    node: usize,
    first_line: usize,
    /// The rows that leave it at each line.
    leaving: Vec<f64>,
    /// The part of the width that it shares with its descendants, and how much of that is given out.
    room: [f64; 2],
    given: f64,
    rows_in_children: f64,
}

/// By their numbers less `first`, which is that of the root.
fn nodes(branches: &[Branch], labels: &[i64]) -> Vec<Node> {
    let first = labels.len();
    let index = |number: u64| -> usize { number.as_() };
    let clusters = branches.iter().filter(|it| index(it.child) >= first).count();
    let mut nodes = vec![Node::default(); clusters + 1];
    // Children come after their parents, and rows last.
    for branch in branches.iter().rev() {
        let (parent, child) = (index(branch.parent) - first, index(branch.child));
        let (rows, labels) = match labels.get(child) {
            Some(&label) => (1.0, (label >= 0).then_some([label; 2])),
            None => {
                nodes[child - first].parent = parent;
                (nodes[child - first].rows, nodes[child - first].labels)
            }
        };
        let node = &mut nodes[parent];
        node.rows += rows;
        node.labels =
            node.labels.into_iter().chain(labels).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
    }
    nodes
}

pub fn draw(clustering: &Clustering) -> Markup {
    let (branches, first) = (clustering.condensed_tree(), clustering.labels().len() as u64);
    let mut nodes = nodes(&branches, clustering.labels());
    let mut shown = chart::largest(&Vec::from_iter(nodes.iter().map(|it| it.rows)), MOST_CLUSTERS);
    shown.sort_unstable();
    let icicle = |(place, &node): (usize, &usize)| {
        nodes[node].icicle = Some(place);
        Icicle {
            node,
            first_line: 0,
            leaving: vec![0.0; LINES + 1],
            room: SIDES,
            given: 0.0,
            rows_in_children: 0.0,
        }
    };
    let mut icicles: Vec<_> = shown.iter().enumerate().map(icicle).collect();

    let node = |number: u64| nodes.get(usize::try_from(number.checked_sub(first)?).ok()?);
    let drawn = branches.iter().filter_map(|it| Some((it, node(it.parent)?.icicle?)));
    let distances = drawn.clone().map(|(branch, _)| -branch.lambda.log10());
    let scale = Scale::new(distances, [TOP + LINES as f64, TOP + 8.0]).logarithmic();
    for (branch, parent) in drawn {
        let (line, child): (usize, _) =
            ((scale.at(-branch.lambda.log10()) - TOP).as_(), node(branch.child));
        icicles[parent].leaving[line] += child.map_or(1.0, |it| it.rows);
        if let Some(Node { icicle: Some(place), rows, .. }) = child {
            icicles[*place].first_line = line;
            icicles[parent].rows_in_children += rows;
        }
    }

    let mut shapes = Vec::new();
    for place in 0..icicles.len() {
        let node = &nodes[icicles[place].node];
        if let Some(parent) =
            nodes[node.parent].icicle.filter(|_| place > 0).map(|it| &mut icicles[it])
        {
            let width = (parent.room[1] - parent.room[0]) * node.rows / parent.rows_in_children;
            let (left, above) = (parent.room[0] + parent.given, parent.middle());
            parent.given += width;
            icicles[place].room = [left, left + width];
            let y = TOP + icicles[place].first_line as f64;
            shapes.push(html! { line stroke=(GREY) x1=(above) x2=(icicles[place].middle()) y1=(y) y2=(y) {} });
        }
        shapes.push(
            icicles[place].shape(node, 0.94 * (SIDES[1] - SIDES[0]) / nodes[0].rows.max(1.0)),
        );
    }
    let part = if shown.len() < nodes.len() { " Only the largest branches are drawn." } else { "" };
    let caption = format!(
        "Going down, rows must lie closer to stay together. A branch is as wide as its rows are \
         many, and the chosen clusters have their colours.{part}"
    );
    let content = html! { (scale.upward("distance", SIDES)) @for shape in shapes { (shape) } };
    section(
        "Condensed tree",
        &caption,
        chart::picture("The condensed tree", LINES as f64 + 2.0 * TOP, content),
    )
}

impl Icicle {
    fn middle(&self) -> f64 {
        tenth(self.room[0].midpoint(self.room[1]))
    }

    fn shape(&self, node: &Node, row_width: f64) -> Markup {
        let (mut rows, mut edge) = (node.rows, vec![[node.rows, self.first_line as f64]]);
        for (line, leaving) in self.leaving.iter().enumerate().filter(|it| *it.1 > 0.0) {
            edge.extend([[rows, line as f64], [rows - leaving, line as f64]]);
            rows -= leaving;
        }
        let corner = |side: f64| {
            move |&[rows, line]: &[f64; 2]| {
                [tenth(self.middle() + side * rows * row_width / 2.0), TOP + line]
            }
        };
        let mut corners: Vec<_> =
            edge.iter().map(corner(1.0)).chain(edge.iter().rev().map(corner(-1.0))).collect();
        corners.dedup();
        let label = node.labels.filter(|it| it[0] == it[1]).map(|it| it[0]);
        let colour = label.map_or(GREY.into(), plot::css_colour);
        html! {
            polygon points={ @for [x, y] in corners { (x) "," (y) " " } } fill=(colour) stroke=(colour) stroke-width="0.6" {
                title { @if let Some(label) = label { "in cluster " (label) ": " } (node.rows) " rows" }
            }
        }
    }
}
