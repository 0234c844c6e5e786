//! Slots pass from owner to owner, and a block is freed only once.

use super::driver::{SLAB, block, blocks, check, churn, free, successes, try_allocate};
use crate::abi::Fault;
use crate::heap;
use crate::models::world::abandon;

#[test]
fn a_freed_slot_passes_to_its_next_owner() {
    check(1, 3, || {
        let [a, b] = blocks(32);
        race!(0 => free(a), 1 => try_allocate(32));
        free(b);
    });
}

/// A thread of another cursor takes the slot that the stock's last ticket suggests, and frees it.
#[test]
fn a_freed_slot_passes_to_the_holder_of_its_ticket() {
    check(4, 4, || {
        block(3 * SLAB);
        churn(32);
        race!(0 => try_allocate(32), 1 => churn(32));
    });
}

#[test]
fn allocations_and_frees_share_a_slab() {
    check(1, 2, || {
        let [a, _, b, _] = blocks(16);
        free(b);
        race!(0 => { free(a); try_allocate(16) }, 1 => churn(16));
    });
}

#[test]
fn a_thread_finds_the_room_that_it_has_freed() {
    check(1, 3, || {
        let [a, _, b, _] = blocks(16);
        free(b);
        race!(0 => { free(a); block(16) }, 1 => block(16));
    });
}

#[test]
fn the_last_slots_of_partial_slabs_are_found() {
    check(2, 2, || {
        let [a, _, b, _] = blocks(32);
        [a, b].into_iter().for_each(free);
        assert_eq!(race!(0 => successes([32]), 1 => successes([32; 2])).iter().sum::<usize>(), 2);
    });
}

fn free_twice(size: u64) {
    let address = abandon(block(size));
    // SAFETY: nobody allocates meanwhile, so the block has no other owner.
    let free = move || unsafe { heap::free(address) };
    let results = race!(0 => free(), 1 => free());
    assert!(matches!(results, [Ok(()), Err(Fault::NotLive)] | [Err(Fault::NotLive), Ok(())]), "{results:?}");
}

#[test]
fn of_two_frees_of_one_block_exactly_one_succeeds() {
    check(2, 4, || free_twice(32));
    check(2, 4, || free_twice(2 * SLAB));
    // The block is the last of its span.
    check(2, 4, || {
        churn(32);
        free_twice(32);
    });
}
