//! Checked mode's quarantine: blocks that pass through the ring, and the flushes that empty it.

use super::driver::{HINTS, aim, explore};
use crate::abi::GRANULE;
use crate::heap::{self, checked};
use crate::models::world::{self, Block, sometimes};
use crate::simt::failure::Site;

/// It holds four of checked mode's smallest slots.
const SLAB: u64 = 256;
/// The sizes that fill one slab and two, with their red zones.
const ONE: u64 = SLAB - 32;
const TWO: u64 = 2 * SLAB - 32;

/// Checked mode paints its blocks, so they need real memory.
#[repr(align(2048))]
struct Slabs([u8; 8 * SLAB as usize]);

fn check(slabs: u32, preemptions: usize, model: fn()) {
    let mut memory = Slabs([0; _]);
    // The heap counts quarantined blocks as live, though no thread holds them.
    explore(memory.0.as_mut_ptr() as u64, SLAB, HINTS, slabs, preemptions, model, |_| ());
}

fn allocate(size: u64) -> Option<Block> {
    let address = checked::allocate(size, GRANULE.into(), Site::caller());
    (address != 0).then(|| world::receive(Some(address), size))?
}

fn free(block: Block) {
    // SAFETY: the block is the caller's.
    assert_eq!(unsafe { checked::free(world::abandon(block)) }, Ok(()));
}

#[test]
fn the_ring_passes_a_block_on() {
    check(1, 2, || {
        let block = allocate(ONE).unwrap();
        race!(0 => free(block), 1 => sometimes(allocate(ONE).is_some()));
    });
}

#[test]
fn a_flush_sees_the_frees_of_another() {
    check(1, 2, || {
        let [block, _kept] = [16; 2].map(|size| allocate(size).unwrap());
        free(block);
        let flush = move || {
            checked::flush();
            assert_eq!(heap::usable_size(block.address), 0);
        };
        race!(0 => flush(), 1 => flush());
    });
}

/// The second makes no flush of its own if it sees that the first has allocated. It must not go round slab 2.
#[test]
fn runs_in_an_emptied_heap_leave_no_gap() {
    check(6, 2, || {
        [ONE; 3].map(|size| allocate(size).unwrap()).into_iter().rev().for_each(free);
        let search = || {
            aim(0);
            allocate(TWO).unwrap()
        };
        race!(0 => search(), 1 => search());
        assert!(allocate(TWO).is_some());
    });
}

/// The second may only wait for the first's flush, and the third make none. No run takes the last slab of a leaf, which
/// would fence.
#[test]
fn a_run_that_makes_no_flush_sees_that_of_another() {
    check(8, 2, || {
        let old = allocate(ONE).unwrap();
        free(old);
        let take = move |slab| {
            aim(slab);
            (allocate(TWO).unwrap().address, heap::usable_size(old.address))
        };
        let flush = || {
            checked::flush();
            (0u64, 0u64)
        };
        let answers: [(u64, u64); 3] = race!(0 => flush(), 1 => take(1), 2 => take(5));
        let is_reused = answers.iter().any(|&(address, _)| address == old.address);
        assert!(is_reused || answers.iter().all(|&(_, room)| room == 0));
    });
}
