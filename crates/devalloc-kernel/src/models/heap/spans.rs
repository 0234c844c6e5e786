//! A span's count of free slots: bids against retiring, and against its slabs' next use.

use super::driver::{SLAB, allocate, block, blocks, check, churn, free, successes, try_allocate};
use crate::hardware::cpu::model::limit_staleness;
use crate::heap::drain_all;
use crate::models::world::{Block, sometimes};

#[test]
fn a_slab_retires_or_serves_a_late_allocation() {
    check(1, 3, || {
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
    check(1, 2, || {
        let [a, b] = blocks(32);
        drain_all();
        race!(0 => free(a), 1 => free(b), 1 => sometimes(allocate(SLAB).is_some()));
    });
}

/// Leaves a span of 32 bytes with a free slot and the block that is returned, and no cursor open.
fn half_used_span() -> Block {
    let block = block(32);
    drain_all();
    block
}

#[test]
fn a_bid_wins_a_slot_or_lets_its_span_retire() {
    check(1, 3, || {
        let last = half_used_span();
        race!(0 => free(last), 1 => churn(32));
        block(SLAB);
    });
}

/// The bid lands on a span of another class, and may be settled only when that is empty.
#[test]
fn a_span_retires_once_a_losing_bid_is_settled() {
    check(1, 3, || {
        limit_staleness(0);
        let last = half_used_span();
        race!(1 => try_allocate(32), 0 => { free(last); churn(16); drain_all() });
    });
}

/// The bid may be settled only after the run has been freed.
#[test]
fn a_late_bid_leaves_a_run_as_it_was() {
    check(1, 2, || {
        let last = half_used_span();
        race!(0 => { free(last); churn(SLAB) }, 1 => try_allocate(32));
    });
}

#[test]
fn of_two_bids_for_the_last_slot_exactly_one_wins() {
    check(1, 3, || {
        half_used_span();
        assert_eq!(race!(0 => successes([32]), 1 => successes([32])).iter().sum::<usize>(), 1);
    });
}

#[test]
fn bids_that_overlap_share_out_every_slot() {
    check(1, 3, || {
        block(16);
        drain_all();
        race!(0 => _ = blocks::<2>(16), 1 => _ = block(16));
    });
}
