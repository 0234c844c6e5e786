//! A pool's protocols: opening chunks, refusing them, and the stack of freed nodes.
//!
//! Each node is one of loom's cells, which the zeroing and every owner write to. So the model fails unless all of those
//! are ordered after each other.

use core::cell::RefCell;
use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;

use bytemuck::Zeroable;
use loom::cell::UnsafeCell;

use super::std;
use super::std::vec::Vec;
use super::world::{self, Subject, sometimes};
use crate::abi::{Descriptor, Freed, PoolHeader, PoolShape};
use crate::collections::pool::chunks::{Chunks, Supply};
use crate::hardware::cpu::model::Roles;
use crate::hardware::{Cell, InGlobal};
use crate::simt::failure::Site;

const HEADER: PoolHeader = PoolHeader(0);
const BLOCKS: u64 = 8 * PoolHeader::WORDS as u64;

#[derive(Clone, Copy, PartialEq, Debug)]
enum Piece {
    Unallocated,
    Allocated,
    Unowned,
    Owned,
}

std::thread_local! {
    /// The pieces that the heap has room for, and how many it has handed out.
    static HEAP: RefCell<(Vec<UnsafeCell<Piece>>, u64)> = const { RefCell::new((Vec::new(), 0)) };
}

/// Chunks of `2^FIRST` nodes and more, with as many pieces. A node's cell is the piece in which it starts.
struct Tiny<const FIRST: u32>;

fn change(address: u64, from: Piece, to: Piece) {
    // SAFETY: loom's threads never run at the same time.
    let replace = |piece: *mut Piece| unsafe { piece.replace(to) };
    assert_eq!(HEAP.with_borrow(|heap| heap.0[(address - BLOCKS).div_ceil(16) as usize].with_mut(replace)), from);
}

impl<const FIRST: u32> Supply for Tiny<FIRST> {
    const SHAPE: PoolShape = PoolShape { size: 12, first: FIRST };
    const PIECE: u64 = 16;

    fn allocate(bytes: u64, _: Site) -> u64 {
        let (room, used) = HEAP.with_borrow(|heap| (16 * heap.0.len() as u64, heap.1));
        if used + bytes > room {
            return 0;
        }
        HEAP.with_borrow_mut(|heap| heap.1 += bytes);
        (used..used + bytes)
            .step_by(16)
            .for_each(|offset| change(BLOCKS + offset, Piece::Unallocated, Piece::Allocated));
        BLOCKS + used
    }

    unsafe fn zero(addresses: Range<u64>, _: u32, _: u32) {
        addresses.step_by(16).for_each(|address| change(address, Piece::Allocated, Piece::Unowned));
    }
}

impl<const FIRST: u32> Tiny<FIRST> {
    fn pool() -> Chunks<Self> {
        // SAFETY: under the model checker, memory starts as zeros.
        unsafe { Chunks::new(HEADER) }
    }

    fn write(index: u32, from: Piece, to: Piece) {
        change(Self::SHAPE.node(Self::pool().find(index).expect("a live node has a chunk"), index), from, to);
    }

    fn make() -> Option<u32> {
        Self::pool().take(Piece::Owned, |address, &value| change(address, Piece::Unowned, value), Site::UNKNOWN).ok()
    }

    fn free(index: u32) {
        Self::write(index, Piece::Owned, Piece::Unowned);
        assert!(Self::pool().give_back(index));
    }

    fn replace(index: u32) -> Option<u32> {
        Self::free(index);
        Self::make()
    }
}

/// Explores `model` with a heap that has room for so many `nodes`.
fn explore(nodes: usize, preemptions: usize, model: fn()) {
    let subject =
        Subject { descriptor: Descriptor::zeroed(), blocks: 0..0, roles: Roles::default(), has_room: |_, _| false };
    world::explore(subject, preemptions, move || {
        HEAP.set(((0..nodes).map(|_| UnsafeCell::new(Piece::Unallocated)).collect(), 0));
        model();
    });
}

fn sorted<const N: usize>(mut indices: [Option<u32>; N]) -> [Option<u32>; N] {
    indices.sort();
    indices
}

/// The stack's word, at rest.
fn freed() -> u64 {
    // SAFETY: under the model checker, any address will do.
    unsafe { InGlobal::<u64>::at(HEADER.freed()) }.load(Relaxed)
}

#[test]
fn threads_share_the_zeroing_of_a_chunk() {
    type Pool = Tiny<1>;
    explore(2, 4, || assert_eq!(sorted(race!(0 => Pool::make(), 1 => Pool::make())), [Some(0), Some(1)]));
}

#[test]
fn chunks_get_their_blocks_in_order_and_a_refusal_reaches_all_that_follow() {
    type Pool = Tiny<0>;
    fn three() -> [Option<u32>; 3] {
        sorted(race!(0 => Pool::make(), 1 => Pool::make(), 2 => Pool::make()))
    }
    explore(1, 2, || assert_eq!(three(), [None, None, Some(0)]));
    explore(2, 2, || assert_eq!(three(), [None, Some(0), Some(1)]));
}

#[test]
fn a_forged_index_finds_no_chunk_or_a_zeroed_one() {
    type Pool = Tiny<1>;
    explore(2, 4, || {
        let look = || Pool::pool().find(1).map(|_| Pool::write(1, Piece::Unowned, Piece::Unowned)).map(|()| 1u32);
        // The two blocks share a table, whose entry the first fills.
        let [_, found]: [Option<u32>; 2] =
            race!(0 => Pool::make().and(Pool::pool().find(1)).map(|_| 1u32), 16 => look());
        sometimes(found.is_some());
        sometimes(found.is_none());
    });
}

#[test]
fn in_a_full_heap_a_thread_that_has_freed_a_node_gets_one() {
    type Pool = Tiny<1>;
    explore(2, 3, || {
        assert_eq!([Pool::make(), Pool::make(), Pool::make()], [Some(0), Some(1), None]);
        let made = race!(0 => Pool::replace(0), 1 => Pool::replace(1));
        sometimes(made[0] == Some(1));
        assert_eq!((sorted(made), freed()), ([Some(0), Some(1)], 0));
    });
}

#[test]
fn a_claim_that_gets_nothing_hides_no_node() {
    type Pool = Tiny<0>;
    explore(1, 3, || {
        Pool::free(Pool::make().unwrap());
        // The second gets a node unless the first has it, and the first has it to the end.
        let [first, second] = race!(0 => Pool::make(), 1 => Pool::make().and_then(Pool::replace));
        assert_eq!((sorted([first, second]), freed()), ([None, Some(0)], 0));
    });
}

#[test]
fn a_push_may_come_before_the_chunk_of_its_level_is_open() {
    type Pool = Tiny<0>;
    explore(2, 2, || {
        let make_and_free = || Pool::make().inspect(|&index| Pool::free(index));
        let made: [Option<u32>; 2] = race!(0 => make_and_free(), 1 => make_and_free());
        sometimes(made.contains(&Some(1)));
        assert_eq!(sorted([Pool::make(), Pool::make(), Pool::make()]), [None, Some(0), Some(1)]);
    });
}

#[test]
fn of_two_frees_of_one_node_one_counts() {
    type Pool = Tiny<1>;
    explore(2, 4, || {
        assert_eq!(Pool::make(), Some(0));
        let [first, second] = race!(0 => Pool::pool().give_back(0), 1 => Pool::pool().give_back(0));
        assert!(first != second && freed() == Freed::new(1, 0).0);
    });
}
