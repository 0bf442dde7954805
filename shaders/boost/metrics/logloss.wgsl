// The cross-entropy, of two classes or of several.

fn term(row: u32, margin: f32, label: f32) -> f32 {
    if params.outputs > 1u {
        return bitcast<f32>(normalizers[row]) - margins[u32(label) * params.tile.rows + row];
    }
    // Near 1 a GPU's logarithm is far coarser than this series.
    let against = select(margin, -margin, label == 1.0);
    let odds = exp(-abs(against));
    return max(against, 0.0) + select(log(1.0 + odds), odds * (1.0 - odds / 2.0), odds < 0.004);
}
