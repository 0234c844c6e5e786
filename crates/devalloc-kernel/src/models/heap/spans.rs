//! A span's count of free slots: bids against retiring, and against its slabs' next use.

use super::driver::{SLAB, allocate, block, blocks, check, churn, free, try_allocate};
use crate::heap::drain_all;
use crate::models::world::sometimes;

#[test]
fn a_slab_retires_or_serves_a_late_allocation() {
    check(1, 2, || {
        let [a, b] = blocks(32);
        free(a);
        race!(0 => free(b), 1 => churn(32));
        block(SLAB);
    });
}

#[test]
fn a_slab_changes_class_under_a_late_allocation() {
    check(1, 1, || {
        let [a, b] = blocks(32);
        free(a);
        // Otherwise the late allocation spends the one preemption on closing its cursor.
        drain_all();
        race!(0 => { free(b); try_allocate(16); drain_all() }, 1 => try_allocate(32));
    });
}

#[test]
fn the_last_of_two_frees_passes_both_blocks_on_to_a_run() {
    check(1, 1, || {
        let [a, b] = blocks(32);
        drain_all();
        race!(0 => free(a), 1 => free(b), 1 => sometimes(allocate(SLAB).is_some()));
    });
}
