// Edges to sort: the bits of a weight and a distance, and two points, whose rows decide between equals.

alias Item = vec4u;
alias Context = Mark;

fn comes_before(a: Item, b: Item) -> bool {
    if a.x != b.x || a.y != b.y {
        return a.x < b.x || (a.x == b.x && a.y < b.y);
    }
    let ends = select(vec2u(a.z, b.z), vec2u(a.w, b.w), a.z == b.z);
    return context[ends.x].row < context[ends.y].row;
}
