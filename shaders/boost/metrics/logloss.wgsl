// The cross-entropy, of two classes or of several.

fn term(row: u32, margin: f32, label: f32) -> f32 {
    if params.outputs > 1u {
        return subtract(normalizers[row], flushed(margins[u32(label) * params.tile.rows + row]));
    }
    let against = select(margin, -margin, label == 1.0);
    return add(max(against, 0.0), log_of_one_plus(exp_of(-abs(against))));
}
