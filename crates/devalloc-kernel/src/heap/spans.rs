//! Spans, and the count of their free slots. It is exact at all times, so each change between full,
//! partial and empty is seen by one thread, which updates the class's bitmap.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::metadata::{self, state, word};
use super::slabs::{self, Extent, shortage};
use crate::abi::{Bitmap, Class, Geometry, SlabState, Slots};
use crate::hardware::{self, Atom, Op};

/// Makes the slabs from `slab` on, which the caller has taken, a span of `class` with all slots reserved for it.
#[inline(always)]
pub fn install(slab: u32, class: Class) {
    // Relaxed: whoever passes the reservations on releases these.
    state(slab).add(full(class));
    mark_later_slabs(slab, class, true);
}

/// The state of a span in which all slots are reserved.
#[inline(always)]
fn full(class: Class) -> u64 {
    SlabState::span(Slots { class, slots: metadata::class(class).slots, free: 0 }).into()
}

/// Adds their use to the later slabs of the span at `slab`, or takes it off.
#[inline(always)]
fn mark_later_slabs(slab: u32, class: Class, on: bool) {
    let mut later = metadata::class(class).slabs - 1;
    while hardware::afresh(later) != 0 {
        let mark = u64::from(SlabState::later(class, later));
        state(slab + later).add(if on { mark } else { mark.wrapping_neg() });
        later -= 1;
    }
}

/// Reserves up to `wanted` slots in the span at `slab`, and returns how many. Any slab may be tried.
///
/// A compare-and-swap on a count that frees keep changing would nearly always fail. So the caller
/// *bids* with one add, which tells it how many slots the earlier bids have left, and then settles.
#[inline(always)]
pub fn reserve(slab: u32, class: Class, wanted: u32) -> u32 {
    // Relaxed: the bid decides. But without this look, bids that fail could hide the room from each other for ever.
    let bid = state(slab).load(Relaxed).room(class).min(wanted);
    if bid == 0 {
        return 0;
    }
    // Acquire pairs with the fence before `give_back`, for slots that were never handed out and so
    // have no bit to acquire: what the slabs' earlier owners did with them is over.
    let granted = state(slab).fetch(Op::Add, SlabState::bidding(bid), Acquire).room(class).min(bid);
    // Relaxed: this only counts.
    let old = state(slab).fetch(Op::Add, SlabState::settling(bid, granted), Relaxed).as_span();
    if granted != 0 {
        if old.free == granted {
            Bitmap::partial(class).flip(slab, false);
        }
        count_sparse(slab, class, old.is_sparse_with(old.free), old.is_sparse_with(old.free - granted));
    }
    granted
}

/// Gives back `count` reservations, for a free or else for a stock. The caller has issued a release fence since their last use.
#[inline(always)]
pub fn give_back(slab: u32, count: u32, is_free: bool) {
    let old = state(slab).fetch(Op::Add, SlabState::giving_back(count), Relaxed).as_span();
    let is_retired = old.free + count == old.slots && retire(slab, Slots { free: old.slots, ..old });
    if (old.free == 0) != is_retired {
        Bitmap::partial(old.class).flip(slab, !is_retired);
    }
    if is_retired {
        mark_later_slabs(slab, old.class, false);
        // Acquires from every other `give_back` on this span, and releases to `swap_if_available`.
        hardware::fence(AcqRel);
    }
    // This comes after the fence, which would wait for it.
    count_sparse(slab, old.class, old.is_sparse_with(old.free), !is_retired && old.is_sparse_with(old.free + count));
    if is_free && old.free == 0 {
        shortage::note_free(slab);
    }
    if is_retired {
        slabs::release(Extent { first: slab, end: slab + metadata::class(old.class).slabs });
    }
}

/// Gives back `count` reservations in a span that the caller has just installed. It keeps at least one.
#[inline(always)]
pub fn offer(slab: u32, class: Class, count: u32) {
    // Pairs with the acquire in `reserve`.
    hardware::fence(Release);
    let span = state(slab).fetch(Op::Add, SlabState::giving_back(count), Relaxed).as_span();
    // Those who have drawn from it may have freed their slots already.
    if span.free == 0 {
        Bitmap::partial(class).flip(slab, true);
    }
    count_sparse(slab, class, span.is_sparse_with(span.free), span.is_sparse_with(span.free + count));
}

/// Ends a span that is `empty`, which makes its slabs the caller's, unless a bid wins a slot of it first.
#[inline(always)]
fn retire(slab: u32, empty: Slots) -> bool {
    loop {
        // Relaxed: the caller's fence acquires.
        let found = state(slab).compare_swap(SlabState::span(empty), SlabState::NONE, Relaxed);
        if found.without_bids() != SlabState::span(empty) {
            return false;
        }
        if found.bids() == 0 {
            return true;
        }
        hardware::pause();
    }
}

/// Undoes [`install`], for spans in which the caller still has every reservation.
#[inline(always)]
pub fn uninstall(extent: Extent, class: Class) {
    // No slot of these was ever free, so no bid has won one, and they are in no bitmap.
    let mut slab = extent.first;
    while slab != extent.end {
        state(slab).add(full(class).wrapping_neg());
        mark_later_slabs(slab, class, false);
        slab += metadata::class(class).slabs;
    }
    // Pairs with the acquire in `swap_if_available`.
    hardware::fence(Release);
    slabs::release(extent);
}

#[inline(always)]
fn count_sparse(slab: u32, class: Class, was_sparse: bool, is_sparse: bool) {
    if was_sparse != is_sparse {
        // Relaxed: it is a hint.
        word(Geometry::surplus(class, slab)).add(if is_sparse { 1 } else { u32::MAX });
    }
}
