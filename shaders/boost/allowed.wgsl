// Whether a node may split on a column. src/boost/grow/search.rs decides the same.
// The importer binds `params`, `columns` and `nodes`.

// import boost/batch
// import common/random

fn sets_of(column: u32, half: u32) -> vec4u {
    let sets = &columns[column].sets;
    return vec4u((*sets)[half], (*sets)[half + 2u], (*sets)[half + 4u], (*sets)[half + 6u]);
}

fn is_allowed(node: u32, column: u32) -> bool {
    if LIMITED == 0u {
        return true;
    }
    let rules = params.rules;
    let start = mix_bits(nodes[own(0)].path ^ (params.pass_nodes.level + 3u)) % rules.tree_signals;
    let in_level = (columns[column].rank + select(0u, start, rules.level_signals < rules.tree_signals)) % rules.tree_signals;
    let index = (in_level + nodes[own(node)].path % rules.level_signals) % rules.level_signals;
    var even_sets = sets_of(column, 0u);
    var odd_sets = sets_of(column, 1u);
    var other_families = 0u;
    var at = node;
    for (var level = 0u; level < params.pass_nodes.level * (rules.flags >> 1u); level += 1u) {
        at = nodes[own(at)].parent;
        let above = nodes[own(at)].column;
        even_sets &= sets_of(above, 0u);
        odd_sets &= sets_of(above, 1u);
        other_families |= columns[above].family ^ columns[column].family;
    }
    return in_level < rules.level_signals && index < rules.node_signals && (other_families == 0u || any((even_sets | odd_sets) != vec4u()));
}
