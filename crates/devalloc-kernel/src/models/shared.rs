//! Models of the map behind `SharedHeap`. Sizes count granules, of which a word covers 16.

use bytemuck::Zeroable;

use super::world::{self, Block, Granule, Subject, abandon};
use crate::abi::{Descriptor, Fault, GRANULE};
use crate::hardware::cpu::model::{self, Roles};
use crate::shared::granules::Granules;
use crate::shared::part::Part;

/// Two words and a half.
const COUNT: u32 = 40;

fn map() -> Granules {
    // SAFETY: an execution starts with zeros at every address.
    unsafe { Granules::at(0, COUNT) }
}

fn bytes(granules: u32) -> u64 {
    (granules * GRANULE).into()
}

/// Checks `model` on an empty heap. Afterwards each block must be freeable, and leave no mark.
fn check(preemptions: usize, model: fn()) {
    let subject =
        Subject { descriptor: Descriptor::zeroed(), blocks: 0..bytes(COUNT), roles: Roles::default(), has_room };
    world::explore(subject, preemptions, move || {
        model();
        let (granules, mut at) = (world::granules(), 0);
        while at < COUNT {
            let block = granules[at as usize].map(|size| Block { address: bytes(at), size });
            at += block.map_or(1, |block| block.size as u32 / GRANULE);
            block.into_iter().for_each(free);
        }
        let mut marks = alloc::vec![0; Granules::map_bytes(COUNT) as usize - 4];
        model::read(4, &mut marks);
        assert!(marks.iter().all(|&byte| byte == 0), "marks are left: {marks:x?}");
        assert_eq!(block(COUNT).address, 0);
    });
}

fn has_room(granules: &[Granule], size: u64) -> bool {
    granules.windows(size as usize / GRANULE as usize).any(|gap| gap.iter().all(Option::is_none))
}

fn allocate(count: u32) -> Option<Block> {
    world::receive(map().allocate(count, 1, Part { rank: 0, of: 1 }).map(bytes), bytes(count))
}

/// Allocates a block for which there must be room.
fn block(count: u32) -> Block {
    allocate(count).expect("there is room")
}

fn free(block: Block) {
    // SAFETY: the block is the caller's.
    assert_eq!(unsafe { map().free(abandon(block)) }, Ok(()));
}

#[test]
fn small_blocks_in_one_word_never_overlap() {
    check(3, || _ = race!(0 => [block(3), block(8)], 0 => [block(8), block(1)]));
}

#[test]
fn freed_granules_pass_to_a_small_block() {
    check(3, || {
        let old = block(4);
        race!(0 => free(old), 0 => free(block(6)));
    });
}

#[test]
fn freed_granules_pass_to_a_block_that_spans_words() {
    check(3, || {
        let [a, b] = [block(12), block(24)];
        race!(0 => [a, b].into_iter().for_each(free), 0 => _ = allocate(20));
    });
}

/// The owner reads its block's length from the map, while the granules behind it change hands.
#[test]
fn a_free_stops_at_the_end_of_its_block() {
    check(3, || {
        let [a, b] = [block(16), block(20)];
        race!(0 => free(a), 0 => { free(b); _ = allocate(18) });
    });
}

/// The words of a block are cleared one by one, and its start may be taken before its end looks free.
#[test]
fn a_block_in_the_place_of_one_being_freed_keeps_its_own_length() {
    check(3, || {
        let old = block(36);
        race!(0 => free(old), 0 => _ = allocate(16).map(free));
    });
}

#[test]
fn of_two_long_blocks_with_room_for_one_exactly_one_succeeds() {
    check(3, || assert_eq!(race!(0 => allocate(24), 0 => allocate(24)).iter().flatten().count(), 1));
}

#[test]
fn exactly_the_capacity_succeeds() {
    check(2, || {
        block(10);
        let got = race!(0 => [allocate(10), allocate(10)], 0 => [allocate(10), allocate(10)]);
        assert_eq!(got.iter().flatten().flatten().count(), 3);
    });
}

/// The long claim takes the end of the first word, loses the second to a small block, and withdraws.
#[test]
fn a_withdrawn_claim_hides_nothing() {
    check(2, || {
        block(4);
        race!(0 => _ = allocate(36), 0 => _ = [allocate(8), allocate(8), allocate(8), allocate(12)]);
    });
}

#[test]
fn a_withdrawn_claim_passes_freed_granules_on() {
    check(2, || {
        let old = block(16);
        race!(0 => free(old), 0 => _ = allocate(32), 0 => _ = [allocate(8), allocate(8)]);
    });
}

#[test]
fn of_two_frees_of_one_block_exactly_one_succeeds() {
    check(4, || {
        block(10);
        let offset = abandon(block(12));
        // SAFETY: nobody allocates meanwhile, so the block has no other owner.
        let free = move || unsafe { map().free(offset) };
        let results = race!(0 => free(), 0 => free());
        assert!(matches!(results, [Ok(()), Err(Fault::NotLive)] | [Err(Fault::NotLive), Ok(())]), "{results:?}");
    });
}
