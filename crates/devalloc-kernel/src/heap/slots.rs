//! The bits of a span's slots. They are the truth: setting one takes its block.
//!
//! Lanes with consecutive slots in one word form a *segment*, whose first lane changes all their bits
//! with one atomic operation.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::bitmap::{any_bit, nth_bit};
use super::metadata::{self, geometry, word};
use super::spans;
use crate::abi::Class;
use crate::hardware::{self, Atom, Cell, Lanes, Op, low_bits};

/// Takes those that are free of `length` slots from `slot` on, as far as its word goes. Returns the bits of the others.
///
/// The caller's segment has a reservation for each. The acquire reaches its lanes at their next `sync`.
#[inline(always)]
pub fn take_segment(slab: u32, slot: u32, length: u32) -> u32 {
    let bits = low_bits(length) << (slot % 32);
    // Acquire pairs with the fence in `clear`: the blocks' last owners are done with them.
    bits & word(geometry().bits(slab, slot)).fetch(Op::Or, bits, Acquire)
}

/// Collective: suggests a free slot of the span at `slab` to each lane, and another to each that passes the same span.
///
/// Those lanes read a word each, from that of the first one's `slot` on, and share out the holes that they see.
#[inline(always)]
pub fn suggest(lanes: Lanes, class: Class, slab: u32, slot: u32) -> u32 {
    let (group, slots) = (lanes.matching(slab), metadata::class(class).slots);
    let (rank, start) = (group.before_me().count(), lanes.shuffle(slot, group.first()));
    let at = (start & !31) + 32 * rank;
    let at = if at < slots { at } else { at - slots.next_multiple_of(32) };
    // Relaxed: the `or` decides.
    let free = if 32 * rank < slots {
        low_bits((slots - at).min(32)) & !word(geometry().bits(slab, at)).load(Relaxed)
    } else {
        0
    };

    let (mut before, mut total) = (0, 0);
    for bit in [32, 16, 8, 4, 2, 1] {
        let have = lanes.ballot(free.count_ones() & bit != 0) & group;
        (before, total) = (2 * before + have.before_me().count(), 2 * total + have.count());
    }
    // Warps that come to one span at the same time start at different holes.
    let hole = start % 32 * total.saturating_sub(group.count()) / 32 + rank;
    // The last lane with no more than that many holes before its own.
    let mut source = 0;
    for half in [16, 8, 4, 2, 1] {
        let next = Lanes(group.0 >> (source + half) << (source + half));
        let is_before = (lanes.shuffle(before, next.first()) <= hole) & (next.0 != 0);
        source += if is_before { half } else { 0 };
    }
    let [before, free, at] = [before, free, at].map(|value| lanes.shuffle(value, source));
    if hole < total { at + nth_bit(free, hole - before) } else { slot }
}

/// Takes a free slot of the span at `slab`: `slot`, or one near it. The caller's reservation guarantees that there is one.
#[inline(always)]
pub fn take_any(class: Class, slab: u32, mut slot: u32) -> u32 {
    let slots = metadata::class(class).slots;
    loop {
        // Acquire pairs with the fence in `clear`.
        let mut taken = word(geometry().bits(slab, slot)).fetch(Op::Or, 1 << (slot % 32), Acquire);
        if taken >> (slot % 32) & 1 == 0 {
            return slot;
        }
        slot &= !31;
        while low_bits((slots - slot).min(32)) & !taken == 0 {
            slot += 32;
            if slot >= slots {
                slot = 0;
                hardware::pause();
            }
            // Relaxed: the `or` decides.
            taken = word(geometry().bits(slab, slot)).load(Relaxed);
        }
        let free = low_bits((slots - slot).min(32)) & !taken;
        slot += any_bit(free);
    }
}

/// Whether a slot is handed out. Relaxed: if it is the caller's, its allocation came before.
#[inline(always)]
pub fn is_taken(slab: u32, slot: u32) -> bool {
    word(geometry().bits(slab, slot)).load(Relaxed) >> (slot % 32) & 1 != 0
}

/// Frees a slot of the span at `slab`. Returns whether it was handed out.
#[inline(always)]
pub fn free(slab: u32, slot: u32) -> bool {
    let (cleared, was_live) = Lanes::with_active(
        #[inline(always)]
        |lanes| clear(lanes, slab, slot),
    );
    // Only the bits that were set give a reservation back.
    if cleared != 0 {
        spans::give_back(slab, cleared, true);
    }
    was_live
}

/// Clears the lanes' bits. Returns how many the caller answers for, and whether its own was set.
#[inline(always)]
fn clear(lanes: Lanes, slab: u32, slot: u32) -> (u32, bool) {
    let group = lanes.matching(slab);
    let is_leader = group.before_me().0 == 0;
    let previous = lanes.shuffle(slot, group.before_me().last());
    // One address in two lanes falls into two segments, and the second finds its bit clear.
    let is_first = is_leader || previous.wrapping_add(1) != slot || slot.is_multiple_of(32);
    let firsts = lanes.ballot(is_first) & group;

    // Brings every lane's accesses to its block before the fence. That pairs with the acquires in
    // `take_segment`, `take_any` and `spans`, through the relaxed operations that follow.
    lanes.sync();
    hardware::fence(Release);

    let mut missing = 0;
    if is_first {
        let later = firsts.0 & !firsts.through_me().0;
        let segment = group.0 & !group.before_me().0 & (later & later.wrapping_neg()).wrapping_sub(1);
        let bits = low_bits(segment.count_ones()) << (slot % 32);
        missing = bits & !word(geometry().bits(slab, slot)).fetch(Op::And, !bits, Relaxed);
    }
    let (mut cleared, mut was_live) = (group, true);
    if lanes.ballot(missing != 0).0 != 0 {
        was_live = lanes.shuffle(missing, firsts.through_me().last()) >> (slot % 32) & 1 == 0;
        cleared = lanes.ballot(was_live) & group;
    }
    (if is_leader { cleared.count() } else { 0 }, was_live)
}
