//! Flips of a bitmap's bits, at each level.

use super::driver::{SLAB, blocks, check, churn, free};

/// One free makes the span partial and the other empties it, but the second may flip its bit first.
#[test]
fn flips_of_the_lowest_level_may_arrive_out_of_order() {
    check(4, 4, || {
        let [a, b] = blocks(32);
        race!(0 => free(a), 1 => free(b));
    });
}

/// One thread empties the word of the first two leaves while the other fills it. The last leaf has a word of its own.
#[test]
fn flips_of_a_higher_level_may_arrive_out_of_order() {
    check(5, 3, || {
        let [a, _, _, b, _] = blocks(SLAB);
        free(b);
        race!(0 => free(a), 1 => churn(SLAB));
    });
}
