//! Takes a block of rows through the tops of trees without a branch, a byte for each row, in vector registers.
//!
//! The top of a tree has up to 256 exits, numbered from left to right. A row's byte is the first exit below the
//! node that it has reached, which going left does not change. So if the splits come parents first, each is one step
//! for all rows: those that have its first exit, and pass its test, get the first exit of its right child.
//!
//! A test reads a byte too, from a view of one signal's codes.

use foldhash::HashMap;

use super::forest::{CATEGORICAL, MISSING_RIGHT, Page, Record};
use crate::boost::encoding::encoder::MISSING_CODE;
use crate::device::tiles::saturate;
use crate::vectors::vectorised;

/// The rows of a block.
pub(super) const ROWS: usize = 256;
const MOST_EXITS: usize = 256;
/// The thresholds that one view of a signal serves.
const WINDOW: u32 = 255;
/// A split takes a step for each eight categories. One with more than this is left to a walk.
const MOST_CATEGORIES: u32 = 64;
/// Making a view takes about as long as one level of a walk, and a top saves at least so many.
const WALKED_LEVELS: usize = 4;

#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Bytes(pub [u8; ROWS]);

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum View {
    /// How far a code lies above the `first`, up to 255.
    Window { first: u16, missing: u8 },
    /// One bit for each of eight categories.
    Bits { first: u16 },
}

/// Rows at the exit `from` go to the exit `to`, if the `mask` of their byte in a view is above `test`.
#[derive(Clone, Copy)]
struct Step {
    view: u32,
    mask: u8,
    test: u8,
    from: u8,
    to: u8,
}

#[derive(Default)]
pub(super) struct Top {
    steps: Vec<Step>,
    /// The record of each exit.
    pub exits: Vec<u32>,
    /// Their values, if all are leaves.
    pub values: Option<Box<[f32; MOST_EXITS]>>,
}

pub(super) struct Sweep {
    /// Each with the column of its codes.
    views: Vec<(u32, View)>,
    /// For each page, one for each entry of its directory.
    pub tops: Vec<Vec<Top>>,
}

impl Sweep {
    /// `None` if the trees are too few to repay the views of so many signals.
    pub fn new(pages: &[Page]) -> Option<Self> {
        let mut numbers = HashMap::default();
        let mut tops_of = |page: &Page| {
            let roots = page.directory().iter();
            Vec::from_iter(roots.map(|&[root, ..]| Top::new(&page.records, root, &mut numbers)))
        };
        let tops = Vec::from_iter(pages.iter().map(&mut tops_of));
        let mut views = Vec::from_iter(numbers);
        views.sort_unstable_by_key(|it| it.1);
        let trees = tops.iter().map(Vec::len).sum::<usize>();
        (views.len() <= WALKED_LEVELS * trees + 16)
            .then(|| Self { views: views.into_iter().map(|it| it.0).collect(), tops })
    }

    /// Of up to [`ROWS`] rows, which have so many `codes` each.
    pub fn fill_views(&self, (codes, row_codes): (&[u16], usize), views: &mut Vec<Bytes>) {
        views.resize(self.views.len(), Bytes([0; ROWS]));
        let mut own = [0; ROWS];
        for (Bytes(bytes), &(column, view)) in views.iter_mut().zip(&self.views) {
            own.iter_mut()
                .zip(codes.chunks_exact(row_codes))
                .for_each(|(to, row)| *to = row[column as usize]);
            vectorised!(match view {
                View::Window { first, missing } => {
                    for (byte, &code) in bytes.iter_mut().zip(&own) {
                        let above = u8::try_from(code.saturating_sub(first)).unwrap_or(u8::MAX);
                        *byte = if code == MISSING_CODE { missing } else { above };
                    }
                }
                View::Bits { first } => {
                    for (byte, &code) in bytes.iter_mut().zip(&own) {
                        let bit = code.wrapping_sub(first);
                        *byte = u8::from(bit < 8) << (bit % 8);
                    }
                }
            });
        }
    }
}

impl Top {
    fn new(records: &[Record], root: u32, views: &mut HashMap<(u32, View), u32>) -> Self {
        // A tree's records are breadth first, so those before some end are its highest.
        let is_simple = |at: u32| {
            let [left, _, _, flags] = records[at as usize];
            left != 0 && flags >> 16 <= MOST_CATEGORIES
        };
        let is_taken = |at: u32| {
            is_simple(at) && ((records[at as usize][0] - root) as usize) < 2 * MOST_EXITS - 1
        };
        let (mut top, mut open) = (Self::default(), vec![(root, 0..0)]);
        // Each open node has the steps that lead to it from the right.
        while let Some((at, leading)) = open.pop() {
            let exit = u8::try_from(top.exits.len()).expect("a top has so few exits");
            top.steps[leading].iter_mut().for_each(|step| step.to = exit);
            if !is_taken(at) {
                top.exits.push(at);
                continue;
            }
            let ([left, column, ..], first_step) = (records[at as usize], top.steps.len());
            for_each_test(records, at, |view, mask, test| {
                let next = saturate(views.len() as u64);
                let view = *views.entry((column, view)).or_insert(next);
                top.steps.push(Step { view, mask, test, from: exit, to: 0 });
            });
            open.extend([(left + 1, first_step..top.steps.len()), (left, 0..0)]);
        }
        let exits = || top.exits.iter().map(|&at| records[at as usize]);
        if exits().all(|it| it[0] == 0) {
            let mut values = Box::new([0.0; MOST_EXITS]);
            values.iter_mut().zip(exits()).for_each(|(to, leaf)| *to = f32::from_bits(leaf[1]));
            top.values = Some(values);
        }
        top
    }

    /// The exit of each row.
    #[inline(always)]
    pub fn run(&self, views: &[Bytes]) -> Bytes {
        let mut exits = [0; ROWS];
        for &Step { view, mask, test, from, to } in &self.steps {
            for (exit, byte) in exits.iter_mut().zip(&views[view as usize].0) {
                *exit = if (*exit == from) & (byte & mask > test) { to } else { *exit };
            }
        }
        Bytes(exits)
    }
}

/// Gives the view, the mask and the test of each way in which a row can go right at a split.
#[expect(clippy::cast_possible_truncation, reason = "a code has 16 bits, and a window 8")]
fn for_each_test(records: &[Record], at: u32, mut take: impl FnMut(View, u8, u8)) {
    let [_, _, test, flags] = records[at as usize];
    let missing = if flags & MISSING_RIGHT != 0 { u8::MAX } else { 0 };
    if flags & CATEGORICAL == 0 {
        let first = (test / WINDOW * WINDOW) as u16;
        return take(View::Window { first, missing }, u8::MAX, (test % WINDOW) as u8);
    }
    let set = records[test as usize..].as_flattened().iter().flat_map(|word| word.to_le_bytes());
    for (first, mask) in (0..(flags >> 16) as u16).step_by(8).zip(set).filter(|it| it.1 != 0) {
        take(View::Bits { first }, mask, 0);
    }
    if missing != 0 {
        take(View::Window { first: MISSING_CODE, missing }, u8::MAX, 0);
    }
}
