//! Cursors: drawing, refilling and draining.

use super::driver::{
    SLAB, aim, allocate, before_a_long_stock, block, blocks, check, churn, free, lay_out, successes, try_allocate,
};
use crate::hardware::cpu::model::limit_staleness;
use crate::heap::drain_all;
use crate::models::world::{in_block, sometimes};

/// The cursor is open and used up, so its refiller goes straight to the claim: of one slab, then of two.
#[test]
fn freed_slabs_pass_to_a_refill() {
    check(2, 3, || {
        let ([_, _], run) = (blocks(32), block(SLAB));
        race!(0 => free(run), 0 => sometimes(allocate(32).is_some()));
    });
    check(4, 3, || {
        before_a_long_stock();
        let run = block(2 * SLAB);
        aim(2);
        race!(0 => free(run), 0 => sometimes(block(32).slab() == 2));
    });
}

#[test]
fn a_stock_passes_a_recycled_slab_on_to_those_who_draw() {
    check(1, 2, || {
        let run = block(SLAB);
        race!(0 => free(run), 0 => try_allocate(32), 0 => churn(32));
    });
}

/// Slab 1 stays vacant, so that the refill has no fence after its claim that could pass the slab on.
#[test]
fn a_drained_stock_passes_a_recycled_slab_on_to_those_who_reserve() {
    check(4, 0, || {
        limit_staleness(2);
        let [run] = lay_out("r.##");
        race!(0 => free(run), 0 => try_allocate(32), 0 => drain_all(), 1 => try_allocate(32));
    });
}

#[test]
fn a_refill_serves_those_who_wait_for_it() {
    check(3, 3, || {
        blocks::<2>(32);
        race!(0 => blocks::<2>(32), 0 => blocks::<2>(32));
    });
}

/// Cursor 0 runs out. Block 4 shares it, and the cursor that it looks at while it waits is block 1's.
#[test]
fn a_waiter_draws_from_another_cursor() {
    check(8, 3, || {
        let other = in_block(1, || block(32));
        blocks::<2>(32);
        race!(0 => _ = block(32), 4 => sometimes(block(32).slab() == other.slab()), 1 => _ = block(32));
    });
}

/// As above, but block 1's cursor has run out too. The threads' slabs differ only if that is refilled.
#[test]
fn a_waiter_refills_another_cursor() {
    check(8, 2, || {
        in_block(1, || blocks::<2>(32));
        blocks::<2>(32);
        let slabs = race!(0 => block(32).slab(), 4 => block(32).slab());
        sometimes(slabs[0] != slabs[1]);
    });
}

/// The stock has two slabs, and one of them is never begun.
#[test]
fn a_drained_stock_leaves_its_whole_slabs_vacant() {
    check(4, 3, || {
        before_a_long_stock();
        let a = block(32);
        race!(0 => free(a), 1 => drain_all());
    });
}

/// The stock's ticket is the span's last reservation.
#[test]
fn draining_a_stock_passes_a_freed_block_on() {
    check(2, 1, || {
        let (_, a) = (block(SLAB), block(32));
        race!(0 => free(a), 1 => drain_all(), 1 => sometimes(allocate(SLAB).is_some()));
    });
}

#[test]
fn a_refill_loses_no_stock_to_a_drain() {
    check(4, 3, || {
        before_a_long_stock();
        race!(0 => _ = blocks::<2>(32), 1 => drain_all());
        blocks::<4>(32);
    });
}

#[test]
fn a_refill_with_a_waiter_loses_no_stock_to_a_drain() {
    check(1, 1, || {
        race!(0 => _ = block(32), 0 => _ = block(32), 1 => drain_all());
    });
}

/// It may have drawn before the cursor first opened, and then has only its own opening to acquire with.
#[test]
fn whoever_opens_a_cursor_again_comes_after_its_closing() {
    check(2, 2, || {
        race!(0 => try_allocate(32), 0 => { churn(32); drain_all() });
    });
}

#[test]
fn exactly_the_capacity_succeeds_from_one_cursor() {
    check(1, 3, || {
        assert_eq!(race!(0 => successes([32; 2]), 0 => successes([32])).iter().sum::<usize>(), 2);
    });
}

#[test]
fn exactly_the_capacity_succeeds_from_two_cursors() {
    check(8, 2, || {
        block(7 * SLAB);
        race!(0 => block(32), 1 => block(32));
        assert_eq!(successes([32]), 0);
    });
}
