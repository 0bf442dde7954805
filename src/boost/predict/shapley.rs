//! Shapley values on the host's cores, as `shaders/boost/shap.wgsl` finds them, for a block of rows side by side.

use super::forest::{Forest, Page, Record, goes_right};
use super::paths::{POINTS, Points, gauss_legendre};
use crate::data::single;
use crate::vectors::vectorised;

/// The rows of a block.
pub(super) const ROWS: usize = 32;

type Lanes<T> = [T; ROWS];
type AtPoints = [Lanes<f32>; POINTS];

/// An edge of the path at hand. It stays for its sibling to find.
#[derive(Clone, Copy, Default)]
struct Frame {
    column: usize,
    rights: Lanes<u32>,
    /// Whether a row has left the path at an edge of this player so far.
    strays: Lanes<u32>,
    slope_change: AtPoints,
    /// Down to this edge's node.
    product: AtPoints,
    /// Over the leaves below its split so far, and what they give its player.
    sum: AtPoints,
    term: Lanes<f32>,
}

pub(super) struct Shapley {
    rules: Vec<Points>,
    units: Vec<f64>,
    row_codes: usize,
    width: usize,
    /// The players, if it finds interactions; or else 0.
    partners: usize,
}

impl Shapley {
    pub fn new(forest: &Forest<'_>) -> Self {
        Self {
            rules: gauss_legendre(),
            units: forest.units.clone(),
            row_codes: forest.row_codes(),
            width: forest.width(),
            partners: forest.partners(),
        }
    }

    /// For up to [`ROWS`] rows, whose results start from 0.
    pub fn explain(&self, pages: &[Page], codes: &[u16], results: &mut [f32]) {
        let mut frames = Vec::new();
        for page in pages {
            for &entry in page.directory() {
                frames.resize(frames.len().max(entry[3] as usize + 1), Frame::default());
                vectorised!(self.walk_piece((&page.records, entry), &mut frames, codes, results));
            }
        }
        let outputs = results.chunks_mut(self.width / self.units.len());
        for (values, unit) in outputs.zip(self.units.iter().cycle()) {
            values.iter_mut().for_each(|it| *it = single(f64::from(*it) * unit));
        }
    }

    /// The first of the `frames` stands for the root.
    #[inline(always)]
    fn walk_piece(
        &self,
        (records, [first, leaves, rule, _]): (&[Record], Record),
        frames: &mut [Frame],
        codes: &[u16],
        results: &mut [f32],
    ) {
        let ([points, weights], mut at, mut depth) = (self.rules[rule as usize], first as usize, 0);
        frames[0].product = weights.map(|weight| [weight; ROWS]);
        for leaf in 1..=leaves {
            let [down, up, value, _] = records[at];
            for (index, &edge) in records[at + 1..][..down as usize].iter().enumerate() {
                depth += 1;
                let (above, [frame, ..]) = frames.split_at_mut(depth) else { unreachable!() };
                if index > 0 || leaf == 1 {
                    let split = records[edge[0] as usize];
                    for (right, codes) in frame.rights.iter_mut().zip(codes.chunks(self.row_codes))
                    {
                        *right = goes_right(records, split, codes).into();
                    }
                    (frame.column, frame.sum, frame.term) =
                        (split[0] as usize, [[0.0; ROWS]; POINTS], [0.0; ROWS]);
                }
                frame.descend(edge, above, points);
            }
            at += 1 + down as usize;
            let mut sum = frames[depth].product;
            sum.as_flattened_mut().iter_mut().for_each(|it| *it *= f32::from_bits(value));
            for step in 1..=up {
                let (above, [frame, ..]) = frames.split_at_mut(depth) else { unreachable!() };
                let mut terms = sum;
                combine(&mut terms, &frame.slope_change, |a, b| a * b);
                let partners = above[1..].iter().filter(|it| it.column != frame.column);
                for partner in partners.filter(|_| self.partners != 0) {
                    let mut terms = terms;
                    combine(&mut terms, &partner.slope_change, |a, b| a * b);
                    self.add([frame.column, partner.column], total(&terms, [0.0; ROWS]), results);
                }
                frame.term = total(&terms, frame.term);
                // The last edge back is followed by its sibling, which goes on with the same sums.
                if step < up || leaf == leaves {
                    combine(&mut sum, &frame.sum, |a, b| a + b);
                    self.add([frame.column; 2], frame.term, results);
                } else {
                    frame.sum = sum;
                }
                depth -= 1;
            }
        }
    }

    /// To the result for a player, or for two.
    #[inline(always)]
    fn add(&self, [player, partner]: [usize; 2], terms: Lanes<f32>, results: &mut [f32]) {
        let column = match self.partners {
            0 => player,
            partners => player * partners + partner % partners,
        };
        results.chunks_mut(self.width).zip(terms).for_each(|(row, term)| row[column] += term);
    }
}

impl Frame {
    #[inline(always)]
    fn descend(&mut self, [_, place, so_far, own]: Record, above: &[Self], points: [f32; POINTS]) {
        let (had_strayed, parent) = (&above[place as usize / 2].strays, &above[above.len() - 1]);
        for (lane, strays) in self.strays.iter_mut().enumerate() {
            *strays = had_strayed[lane] | (self.rights[lane] ^ (place & 1));
        }
        let [so_far, own] = [so_far, own].map(f32::from_bits);
        let share = so_far * own;
        for (index, point) in points.into_iter().enumerate() {
            let (rest, product) = (1.0 - point, &parent.product[index]);
            let (inverse, factor) = (1.0 / (so_far * rest + point), share * rest + point);
            let last_slope = (1.0 - so_far) * inverse;
            let staying = (factor * inverse, (1.0 - share) / factor - last_slope);
            let leaving = (share * rest * inverse, -1.0 / rest - last_slope);
            for lane in 0..ROWS {
                let change = if self.strays[lane] == 0 { staying } else { leaving };
                let (ratio, slope) = if had_strayed[lane] == 0 { change } else { (own, 0.0) };
                self.product[index][lane] = product[lane] * ratio;
                self.slope_change[index][lane] = slope;
            }
        }
    }
}

#[inline(always)]
fn combine(to: &mut AtPoints, with: &AtPoints, how: impl Fn(f32, f32) -> f32) {
    to.as_flattened_mut().iter_mut().zip(with.as_flattened()).for_each(|(a, &b)| *a = how(*a, b));
}

/// The sums over the points.
#[inline(always)]
fn total(terms: &AtPoints, mut sums: Lanes<f32>) -> Lanes<f32> {
    for terms in terms {
        sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
    }
    sums
}
