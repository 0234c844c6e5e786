//! Claims of slabs, which hold some while they go on, and may back out.

use super::driver::{SLAB, aim, allocate, block, check, free, lay_out, successes, try_allocate};
use crate::models::world::sometimes;

#[test]
fn a_run_and_a_slab_never_overlap() {
    check(3, 3, || {
        race!(0 => try_allocate(2 * SLAB), 1 => _ = block(32));
    });
    check(2, 3, || {
        race!(0 => try_allocate(2 * SLAB), 1 => try_allocate(32));
    });
}

#[test]
fn a_run_takes_slabs_that_are_being_freed() {
    check(2, 3, || {
        let (a, run) = (block(32), block(SLAB));
        race!(0 => { free(run); free(a) }, 1 => sometimes(allocate(2 * SLAB).is_some()));
    });
}

#[test]
fn of_two_runs_with_room_for_one_exactly_one_succeeds() {
    check(4, 1, || {
        assert_eq!(race!(0 => successes([3 * SLAB]), 1 => successes([3 * SLAB])).iter().sum::<usize>(), 1);
    });
}

/// The long run holds the first two slabs, loses the third to the first request, and backs out.
#[test]
fn a_run_that_backs_out_hides_nothing_from_runs() {
    check(3, 2, || {
        race!(0 => try_allocate(3 * SLAB), 1 => { aim(2); _ = successes([SLAB, SLAB]) });
    });
}

#[test]
fn a_run_that_backs_out_hides_nothing_from_slots() {
    check(3, 1, || {
        race!(0 => try_allocate(3 * SLAB), 1 => { aim(2); _ = successes([SLAB, 32]) });
    });
}

#[test]
fn runs_of_one_length_fill_the_heap() {
    check(4, 3, || {
        race!(0 => block(2 * SLAB), 1 => block(2 * SLAB));
    });
    // The rover leads one of them past the heap's end, so that it searches.
    check(4, 2, || {
        aim(1);
        race!(0 => block(2 * SLAB), 1 => block(2 * SLAB));
    });
}

/// The long run holds slab 1, while slab 0 of the same leaf changes hands.
#[test]
fn the_rest_of_a_leaf_is_free_to_change_while_a_part_is_held() {
    check(4, 3, || {
        let [a] = lay_out("a...");
        race!(0 => try_allocate(3 * SLAB), 1 => { free(a); aim(0); try_allocate(SLAB) });
    });
}

/// The long run holds two whole leaves before it meets the short one.
#[test]
fn a_claim_backs_out_of_every_leaf_that_it_holds() {
    check(6, 3, || {
        aim(4);
        race!(0 => sometimes(allocate(5 * SLAB).is_none()), 1 => _ = block(SLAB));
    });
}

/// The leaf is written by the claim and its undoing between the free and the next owner's claim.
#[test]
fn a_claim_that_backs_out_passes_freed_slabs_on() {
    check(3, 1, || {
        let [a] = lay_out("a..");
        race!(0 => free(a), 0 => try_allocate(3 * SLAB), 1 => { aim(2); _ = successes([SLAB, SLAB]) });
    });
}
