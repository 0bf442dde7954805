// Points to sort: the key of a coordinate, and the point's index.

alias Item = vec2u;
alias Context = u32;

fn comes_before(a: Item, b: Item) -> bool {
    return a.x < b.x || (a.x == b.x && a.y < b.y);
}
