// Whether a node may split on a column. src/boost/native/split.rs decides the same.
// The importer binds `params`, `columns` and `nodes`.

fn sets_of(column: u32, half: u32) -> vec4u {
    let sets = &columns[column].sets;
    return vec4u((*sets)[half], (*sets)[half + 2u], (*sets)[half + 4u], (*sets)[half + 6u]);
}

fn is_allowed(node: u32, column: u32) -> bool {
    if LIMITED == 0u {
        return true;
    }
    let index = (columns[column].rank + nodes[node].path % params.rules.tree_signals) % params.rules.tree_signals;
    var even_sets = sets_of(column, 0u);
    var odd_sets = sets_of(column, 1u);
    var other_families = 0u;
    var at = node;
    for (var level = 0u; level < params.pass_nodes.level * params.rules.has_sets; level += 1u) {
        at = nodes[at].parent;
        let above = nodes[at].column;
        even_sets &= sets_of(above, 0u);
        odd_sets &= sets_of(above, 1u);
        other_families |= columns[above].family ^ columns[column].family;
    }
    return index < params.rules.node_signals && (other_families == 0u || any((even_sets | odd_sets) != vec4u()));
}
