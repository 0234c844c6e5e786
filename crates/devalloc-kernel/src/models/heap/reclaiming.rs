//! No request gets null while a stock hides room for it.

use super::driver::{SLAB, aim, before_a_long_stock, block, check, churn, lay_out, successes, try_allocate};
use crate::hardware::cpu::model::limit_staleness;
use crate::heap::drain_all;

/// The refill may take both of the last slabs.
#[test]
fn a_slab_that_only_a_stock_holds_serves_another_size() {
    check(4, 3, || {
        before_a_long_stock();
        race!(0 => _ = block(32), 1 => _ = successes([SLAB, 16]));
    });
}

#[test]
fn a_slab_that_only_a_stock_holds_serves_a_run() {
    check(4, 3, || {
        before_a_long_stock();
        race!(0 => _ = block(32), 1 => _ = successes([SLAB, SLAB]));
    });
}

#[test]
fn a_run_finds_the_slab_that_another_thread_takes_from_a_stock() {
    check(1, 2, || {
        churn(32);
        race!(0 => drain_all(), 1 => _ = block(SLAB));
    });
}

#[test]
fn a_slot_is_found_in_the_slab_that_another_thread_takes_from_a_stock() {
    check(1, 2, || {
        churn(32);
        race!(0 => drain_all(), 1 => _ = block(16));
    });
}

/// The cursor's second stock hides slab 1.
#[test]
fn a_search_notices_a_cursor_that_opens_meanwhile() {
    check(5, 2, || {
        limit_staleness(1);
        aim(4);
        race!(0 => _ = successes([32; 3]), 1 => try_allocate(3 * SLAB));
    });
}

/// A stock in slab 5 makes the run reclaim. Meanwhile another cursor opens, whose second stock could hide slab 3.
#[test]
fn a_reclaimer_drains_a_cursor_that_opens_or_keeps_it_from_hiding_a_slab() {
    check(10, 1, || {
        limit_staleness(1);
        block(SLAB);
        aim(5);
        churn(32);
        race!(0 => try_allocate(7 * SLAB), 0 => { aim(1); _ = successes([16; 5]) });
    });
}

#[test]
fn a_slab_that_was_never_begun_passes_from_a_stock_to_a_run() {
    check(4, 1, || {
        before_a_long_stock();
        let (_, _) = (block(32), block(SLAB));
        race!(0 => drain_all(), 1 => _ = block(SLAB));
    });
}

/// The stock takes one slab and the run the other, so that it is the run which clears their leaf's bit.
#[test]
fn a_run_that_takes_the_last_slab_of_a_leaf_hides_no_stock() {
    check(2, 2, || {
        limit_staleness(1);
        race!(0 => try_allocate(32), 0 => try_allocate(SLAB), 1 => try_allocate(32));
    });
}

/// They have a leaf each, and the run clears the bit above those of both.
#[test]
fn a_run_that_takes_the_last_leaf_hides_no_stock() {
    check(4, 1, || {
        let [] = lay_out(".#.#");
        race!(0 => try_allocate(32), 0 => { aim(2); try_allocate(SLAB) }, 1 => try_allocate(32));
    });
}

/// The last request sees nothing of the stock but the summary that the one before it has made.
#[test]
fn a_survey_hides_no_stock() {
    check(5, 0, || {
        limit_staleness(2);
        aim(4);
        race!(0 => _ = successes([32; 3]), 0 => try_allocate(4 * SLAB), 0 => try_allocate(3 * SLAB));
    });
}
