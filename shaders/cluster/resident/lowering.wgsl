// Lowers one word of a component's best. Reading first spares a large component most of the atomics.

fn lower(component: u32, word: u32, value: u32) {
    if value < atomicLoad(&bests[4u * component + word]) {
        atomicMin(&bests[4u * component + word], value);
    }
}
