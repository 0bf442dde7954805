//! Makes a finished tree monotone.
//!
//! The search only takes splits whose children are in order, but it sees rounded gradients, and
//! nothing of a quantile's leaf values. So the bounds are drawn again here, from the values themselves.

use super::node::Node;
use crate::boost::job::columns::ColumnShape;
use crate::data::single;

pub(super) fn enforce(nodes: &mut [Node], columns: &[ColumnShape]) {
    let mut order = vec![0];
    for index in 0.. {
        let Some(&node) = order.get(index) else { break };
        let left = nodes[node].left as usize;
        order.extend([left, left + 1].into_iter().filter(|_| left != 0));
    }
    // For each node, the total cover of its leaves and their mean value.
    let mut means = vec![(0.0, 0.0); nodes.len()];
    for &node in order.iter().rev() {
        means[node] = match nodes[node].left as usize {
            0 => (f64::from(nodes[node].cover).max(1e-300), nodes[node].value.into()),
            left => {
                let [(a, a_mean), (b, b_mean)]: [(f64, f64); 2] = [means[left], means[left + 1]];
                (a + b, a_mean + (b_mean - a_mean) * (b / (a + b)))
            }
        };
    }
    (nodes[0].lower, nodes[0].upper) = (f32::MIN, f32::MAX);
    for node in order {
        let parent = nodes[node];
        let (left, within) =
            (parent.left as usize, |value: f32| value.clamp(parent.lower, parent.upper));
        if left == 0 {
            nodes[node].value = within(parent.value);
            continue;
        }
        let [a, b] = [left, left + 1].map(|child| within(single(means[child].1)));
        let direction = if parent.passes() { 0 } else { columns[parent.column as usize].direction };
        let bounded = parent.children(0, direction, within(a.midpoint(b)));
        for (child, bounded) in nodes[left..].iter_mut().zip(bounded) {
            (child.lower, child.upper) = (bounded.lower, bounded.upper);
        }
    }
}
