// The cross-entropy, of two classes or of several.

fn term(row: u32, margin: f32, label: f32) -> f32 {
    if params.outputs > 1u {
        return subtract(normalizers[row], flushed(margins[u32(label) * params.tile.rows + row]));
    }
    return add(subtract(max(margin, 0.0), multiply(margin, label)), log_of_one_plus(exp_of(-abs(margin))));
}
