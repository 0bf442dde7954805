//! LambdaRank and NDCG for the rows of one query. `shaders/boost/query.wgsl`, `rank.wgsl` and
//! `lambdas.wgsl` have the same formulas.

/// The most rows in a query. A kernel's invocation goes over all of them twice.
pub(crate) const MAX_QUERY_ROWS: usize = 10_000;
/// The highest relevance, whose gain is 2^31.
pub(crate) const MAX_RELEVANCE: f32 = 31.0;
/// A pair counts only if one of its rows is among this many first.
pub(crate) const TOP_ROWS: u32 = 32;

fn gain(relevance: f32) -> f32 {
    relevance.exp2() - 1.0
}

fn discount(rank: usize) -> f32 {
    1.0 / (rank as f32 + 2.0).log2()
}

/// The rows by falling value, and among equals in their order.
fn order(values: &[f32]) -> Vec<usize> {
    let mut rows: Vec<_> = (0..values.len()).collect();
    rows.sort_by(|&a, &b| (values[b] + 0.0).total_cmp(&(values[a] + 0.0)));
    rows
}

fn discounted_gain(rows: &[usize], labels: &[f32], top: u32) -> f32 {
    let first = rows.iter().take(top as usize).enumerate();
    first.map(|(rank, &row)| gain(labels[row]) * discount(rank)).sum()
}

/// 1 for a query with no relevant row.
pub(crate) fn ndcg(margins: &[f32], labels: &[f32], top: u32) -> f32 {
    let [found, ideal] = [margins, labels].map(|by| discounted_gain(&order(by), labels, top));
    if ideal > 0.0 { found / ideal } else { 1.0 }
}

/// Each pair pulls its more relevant row up, by what swapping the two would change in NDCG.
pub(crate) fn lambdas(margins: &[f32], labels: &[f32], pairs: &mut [[f32; 2]]) {
    pairs.fill([0.0; 2]);
    let (rows, ideal) = (order(margins), discounted_gain(&order(labels), labels, TOP_ROWS));
    let terms: Vec<_> = rows
        .iter()
        .enumerate()
        .map(|(rank, &row)| (row, gain(labels[row]), discount(rank)))
        .collect();
    for (rank, &(a, a_gain, a_discount)) in terms.iter().enumerate().take(TOP_ROWS as usize) {
        for &(b, b_gain, b_discount) in terms[rank + 1..].iter().filter(|it| it.1 != a_gain) {
            let change = (a_gain - b_gain).abs() * (a_discount - b_discount) / ideal;
            let (better, worse) = if a_gain > b_gain { (a, b) } else { (b, a) };
            let wrong = 1.0 / (1.0 + (margins[better] - margins[worse]).min(80.0).exp());
            pairs[better][0] -= wrong * change;
            pairs[worse][0] += wrong * change;
            for row in [a, b] {
                pairs[row][1] += 2.0 * wrong * (1.0 - wrong) * change;
            }
        }
    }
}
