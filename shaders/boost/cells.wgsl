// Finds a histogram cell. The importer binds `params`.
//
// One plane of one slot is the low words of its cells, in the order of the workgroup's table in
// histogram.wgsl, and then their high words. If rows are counted, their counts follow, each with
// its low word where a gradient would be and its high word where a hessian would.

// import boost/batch

const WORDS_PER_BIN = 2u * PLANE_COLUMNS;
const HIGH_WORD = BINS * WORDS_PER_BIN;
// From a cell's gradient to its hessian.
const HESSIAN = PLANE_COLUMNS;
const COUNT = 2u * HIGH_WORD;

// The low word of the gradient in a column's bin 0.
fn column_cells(slot: u32, column: u32) -> u32 {
    let plane = own(slot) * params.range.planes + column / PLANE_COLUMNS - params.range.first_plane;
    return plane * params.range.plane_words + column % PLANE_COLUMNS;
}
