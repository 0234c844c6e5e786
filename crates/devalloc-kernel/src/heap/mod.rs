//! The global heap. Nothing else touches its metadata.
//!
//! `docs/heap.md` has the glossary, and explains why it is correct. From the bottom:
//!
//! | Module | Its job |
//! |---|---|
//! | `metadata`, `bitmap` | access to the words, and sets with levels |
//! | `slabs` | finds, claims and releases vacant slabs |
//! | `runs` | blocks of whole slabs |
//! | `spans`, `slots` | counts a span's free slots, and hands them out |
//! | `location` | tells what an address is |
//! | `cache` | cursors, which keep stocks of reserved slots. All above is the core, which works without them. |
//! | `order`, `answer` | a call's arguments and progress, packed |
//! | `classed`, `leader` | take a warp's requests to the cache or the core |
//! | `checked` | wraps all of it in red zones, poison and a quarantine |
//!
//! Nothing here panics. A kernel pays for the registers of the deepest path, however cold, and
//! `tests/ptx` holds them to 40. That is why some values are packed or kept on the stack, and which
//! calls are inlined.

mod answer;
mod bitmap;
mod cache;
pub mod checked;
mod classed;
mod leader;
mod location;
mod metadata;
mod order;
mod runs;
pub mod services;
mod slabs;
mod slots;
mod spans;

use core::sync::atomic::Ordering::{Acquire, Relaxed};

use self::cache::Watch;
use self::location::{Location, Slot};
use self::metadata::{geometry, wide};
pub use self::order::Order;
use self::order::Outcome;
use self::slabs::{Extent, shortage, usage};
use crate::abi::{Class, Fault, Geometry};
use crate::hardware::{self, Atom, Cell, Lanes, parking};

/// The address of a block, or zero. This is the one copy that all call sites share.
#[inline(never)]
pub fn allocate(mut order: Order) -> u64 {
    loop {
        let mut outcome =
            order.class().map_or(Outcome::EXHAUSTED, |(class, info)| classed::allocate(&mut order, class, info));
        if matches!(outcome, Outcome::EXHAUSTED | Outcome::REFUSED) && order.may_be_run() {
            outcome = allocate_run(&mut order, outcome);
        }
        if order.is_reclaiming() {
            cache::end_reclaiming();
        }
        if outcome.address().is_some() || !may_reclaim(order, outcome) {
            return outcome.address().unwrap_or(0);
        }
        parking(&mut order, cache::reclaim);
        order = order.reclaiming();
    }
}

/// Whether an order that has failed is to drain the stocks and try once more. If not, it gets null.
#[cold]
#[inline(never)]
fn may_reclaim(order: Order, outcome: Outcome) -> bool {
    if outcome != Outcome::EXHAUSTED || order.may_be_run() {
        let reach = order.reach();
        if outcome != Outcome::EXHAUSTED && !order.is_reclaiming() && !shortage::is_hopeless_to_reclaim(reach) {
            return true;
        }
        if !shortage::covers(reach) {
            shortage::note_refusal(reach, usage::in_use());
        }
    }
    if order.is_counted() {
        count_failure(order.size());
    }
    false
}

/// Tries for a run, after the `outcome` of a try for a slot: for a size that has no spans, or when no
/// extent is long enough for one.
#[inline(always)]
fn allocate_run(order: &mut Order, outcome: Outcome) -> Outcome {
    // The loads come before the branch, so that they travel together.
    let is_likely = slabs::may_fit(order.request().least()) & !shortage::covers(order.request().least());
    let mut taken = Extent::EMPTY;
    if is_likely {
        taken = slabs::take_next(order.request());
        if taken.is_empty() {
            let request = order.request();
            taken = parking(order, || slabs::guess(request));
        }
    }
    if taken.is_empty() {
        let mut state = (*order, if outcome == Outcome::REFUSED { Watch::BLIND } else { Watch::begin(None) });
        let request = order.searching(order.request());
        taken = parking(&mut state, || slabs::take(request));
        *order = state.0;
        if taken.is_empty() {
            // Pairs with `note_opened`, through the words that the search read.
            hardware::fence(Acquire);
            return if state.1.saw_all(Class::at(0)) { Outcome::EXHAUSTED } else { Outcome::REFUSED };
        }
    }
    runs::install(taken);
    Outcome::block(geometry().address(taken.first))
}

/// Makes every slab vacant that only a stock holds.
#[inline(always)]
pub fn drain_all() {
    cache::reclaim();
    cache::end_reclaiming();
}

/// Takes back the block at `address`, or says why that is no live block.
///
/// # Safety
/// If a block is live at `address`, the caller owns it, and nobody uses it afterwards.
#[inline(always)]
pub unsafe fn free(address: u64) -> Result<(), Fault> {
    let location = Location::of(address).ok_or(Fault::Foreign)?;
    match location.slot() {
        Some(Slot { slab, slot, .. }) => slots::free(slab, slot).then_some(()).ok_or(Fault::NotLive),
        None => runs::free(location.slab, location.run()?),
    }
}

/// The bytes that the block at `address` has room for; zero if none is live there.
#[inline]
pub fn usable_size(address: u64) -> u64 {
    let Some(location) = Location::of(address) else { return 0 };
    match location.slot() {
        Some(Slot { class, slab, slot }) if slots::is_taken(slab, slot) => class.size().into(),
        _ => location.run().map_or(0, |slabs| geometry().bytes(slabs)),
    }
}

/// Whether a block of `size` bytes is best kept as a run, rather than in a slot.
#[inline]
pub fn suits_a_run(size: u64) -> bool {
    Order::new(size, 1).class().is_none()
}

/// Gives the run at `address` the slabs for `size` bytes, without moving it. Returns whether it could.
///
/// # Safety
/// If a block is live at `address`, the caller owns it, and nobody uses more than `size` bytes of it afterwards.
#[inline]
pub unsafe fn resize_run(address: u64, size: u64) -> bool {
    let Some((slab, Ok(slabs))) = Location::of(address).map(|location| (location.slab, location.run())) else {
        return false;
    };
    let fits = size <= geometry().bytes(geometry().slabs - slab);
    fits && runs::resize(slab, slabs, geometry().slabs_for(size.max(1)))
}

/// Counts a request of `size` bytes that got null.
#[cold]
#[inline(never)]
pub fn count_failure(size: u64) {
    let lanes = Lanes::active();
    if lanes.before_me().count() == 0 && geometry().metadata != 0 {
        let failures = Geometry::failures(hardware::block_index()[0]);
        // Relaxed: only the host reads these, after the launch.
        wide(failures).add(lanes.count().into());
        wide(failures + 2).store(size, Relaxed);
    }
}
