//! Runs of one length fill an emptied heap exactly, whatever stocks are left over in it.
//!
//! The heap has six slabs, and a stock is left in slab 2. A run of two that lay against it would leave a gap.

use super::driver::{SLAB, aim, block, blocks, check_hiding, churn, free, lay_out};
use crate::abi::Hint;
use crate::hardware::cpu::model::limit_staleness;
use crate::heap::drain_all;

fn check(preemptions: usize, model: fn()) {
    check_hiding(&[Hint::Rover, Hint::Peak, Hint::Frees, Hint::Refusal], 6, preemptions, model);
}

fn leave_a_stock() {
    aim(2);
    churn(32);
}

/// The rover's first place is past the heap's end, so that a search follows, from the stock on.
fn run_near_the_stock() {
    aim(5);
    block(2 * SLAB);
}

fn fill() {
    run_near_the_stock();
    blocks::<2>(2 * SLAB);
}

#[test]
fn a_run_leaves_no_gap_beside_a_stock_that_is_being_drained() {
    check(2, || {
        leave_a_stock();
        race!(0 => drain_all(), 1 => run_near_the_stock());
        blocks::<2>(2 * SLAB);
    });
}

/// With a run in place, the release of the stock raises no new suspicion, and so the flag is cleared.
fn leave_a_stock_behind_a_run() {
    leave_a_stock();
    aim(0);
    block(2 * SLAB);
}

#[test]
fn a_run_that_suspects_nothing_sees_the_drained_stock() {
    check(1, || {
        leave_a_stock_behind_a_run();
        race!(0 => drain_all(), 1 => run_near_the_stock());
        block(2 * SLAB);
    });
    // One thread drains the stock, and another clears the flag.
    check(1, || {
        limit_staleness(2);
        leave_a_stock_behind_a_run();
        race!(0 => drain_all(), 1 => run_near_the_stock(), 0 => drain_all());
        block(2 * SLAB);
    });
}

#[test]
fn a_stock_that_begins_as_the_last_block_is_freed_is_suspected() {
    check(3, || {
        let run = block(SLAB);
        drain_all();
        race!(0 => free(run), 1 => leave_a_stock());
        fill();
    });
}

#[test]
fn a_stock_that_a_reclaimer_misses_stays_suspected() {
    check(2, || {
        race!(0 => drain_all(), 1 => leave_a_stock());
        fill();
    });
}

/// It is the free that raises the suspicion, after the stock has begun.
#[test]
fn a_reclaimer_finds_the_stock_for_which_a_free_has_raised_a_suspicion() {
    check(2, || {
        limit_staleness(1);
        let run = block(SLAB);
        race!(0 => leave_a_stock(), 0 => free(run), 0 => drain_all());
        fill();
    });
}

/// There are no leftovers, but the request's own cursor would count as one.
#[test]
fn a_span_finds_room_off_the_grid_while_no_cursor_is_open() {
    check(0, || {
        churn(SLAB);
        let [] = lay_out("#...##");
        assert_eq!(block(48).slab(), 1);
    });
}
