// The keys of margins, to be sorted.

alias Item = u32;
alias Context = u32;

fn comes_before(a: Item, b: Item) -> bool {
    return a < b;
}
