//! No request gets null while a stock hides room for it.

use super::driver::{SLAB, before_a_long_stock, block, check, churn, successes};
use crate::heap::drain_all;

/// The refill may take both of the last slabs.
#[test]
fn a_slab_that_only_a_stock_holds_serves_another_size() {
    check(4, 2, || {
        before_a_long_stock();
        race!(0 => _ = block(32), 1 => _ = successes([SLAB, 16]));
    });
}

#[test]
fn a_slab_that_only_a_stock_holds_serves_a_run() {
    check(4, 2, || {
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
