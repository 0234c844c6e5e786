//! Vacant slabs: finding consecutive ones, taking them, and giving them back.

mod leaves;
pub mod leftovers;
mod request;
pub mod rover;
pub mod shortage;
mod summaries;
pub mod usage;

use core::sync::atomic::Ordering::{Acquire, Relaxed};

pub use self::leaves::{claim_all, release};
pub use self::request::Request;
use self::shortage::Patience;
use super::metadata::{self, geometry, hint, random};
use crate::abi::{Bitmap, FAN, Hint};
use crate::hardware::{self, Atom, Cell, Op, on_stack};

/// The summaries know nothing of alignment. After so many extents that start unaligned, a search
/// only looks for those that are long enough wherever they start.
const MOST_NEAR_MISSES: u32 = 32;

/// The places that [`guess`] tries.
const GUESSES: u32 = if cfg!(loom) { 0 } else { 12 };

/// The slabs from `first` up to `end`.
#[derive(Clone, Copy)]
pub struct Extent {
    pub first: u32,
    pub end: u32,
}

impl Extent {
    pub const EMPTY: Self = Self { first: 0, end: 0 };

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.first == self.end
    }
}

/// Takes slabs for `request` where the rover says, if they are vacant. That is so in most heaps.
#[inline(always)]
pub fn take_next(request: Request) -> Extent {
    if request.is_packed() {
        return Extent::EMPTY;
    }
    take_at(request, request.round_up(rover::slab(rover::draw(request.most()))))
}

/// Tries more of the rover's places for a short run, if the heap is roomy.
///
/// A try costs a tenth of a search, and unlike searchers, those who try never meet. A long claim that fails can cost more.
#[cold]
#[inline(never)]
pub fn guess(request: Request) -> Extent {
    let is_promising = (request.least() < FAN * FAN) & (usage::in_use() < geometry().slabs / 8 * 5);
    let mut state = (request, if is_promising { GUESSES } else { 0 });
    on_stack(&mut state);
    while state.1 != 0 {
        state.1 -= 1;
        let taken = take_next(state.0);
        if !taken.is_empty() {
            return taken;
        }
    }
    Extent::EMPTY
}

/// Takes slabs for `request`, or none if no extent is long enough.
///
/// Each round searches from a place that the rover gives it. Whoever loses what it finds to a rival
/// starts its next search further off, so that a crowd soon spreads out. In a [`shortage`], it gives up instead.
#[cold]
#[inline(never)]
pub fn take(request: Request) -> Extent {
    // In a crowded heap, all who set out from the rover would come to the same gap.
    let is_anywhere = request.is_packed() | usage::is_crowded() | shortage::covers(request.reach());
    let mut state = (request, if is_anywhere { geometry().slabs } else { 0 }, 0, Patience::new(request.reach()));
    on_stack(&mut state);
    let (request, spread, ticket, patience) = &mut state;
    while !request.must_wait() && may_fit(request.sought()) && !patience.has_run_out() {
        if !enter(request.least(), *spread) {
            continue;
        }
        if *spread < geometry().slabs {
            *ticket = rover::draw(request.most());
        }
        let found = find(*request, rover::slab(ticket.wrapping_add(random(*spread))));
        if found.is_empty() {
            leave(request.least(), *spread);
            break;
        }
        if *spread < geometry().slabs {
            rover::pass(*ticket, found.end);
        }
        let mut taken = take_found(*request, found.first);
        if taken.is_empty() && *spread < geometry().slabs {
            // The rover has moved on to a vacant place, which may be a long one.
            taken = take_next(*request);
        }
        leave(request.least(), *spread);
        if !taken.is_empty() {
            return taken;
        }
        *spread = (8 * (*spread + request.least())).min(geometry().slabs);
        hardware::pause();
    }
    Extent::EMPTY
}

/// Takes slabs for `request` in the extent in which a search has found a place at `first`.
#[inline(always)]
fn take_found(mut request: Request, mut first: u32) -> Extent {
    if request.is_stock() && !leftovers::may_be_stock(first, request.least()) {
        // It moves up to where it may be, if the extent is seen to go on that far. Otherwise it gets one span.
        let (next, end) = (request.round_up(first), first + request.least());
        if end < geometry().slabs && ahead(end).trailing_ones() >= next - first {
            first = next;
        } else {
            request = Request::stock(request.least(), 1);
        }
    }
    take_at(request, first)
}

/// Lets a request for `length` slabs try again, unless those that do so want a quarter of the heap.
///
/// A claim of many leaves takes long, and fails if any rival starts in them meanwhile.
#[inline(always)]
fn enter(length: u32, spread: u32) -> bool {
    if length <= FAN || spread == 0 {
        return true;
    }
    // Relaxed: it guards no memory. Without the first look, those that are turned away could keep everybody out.
    let has_room = |claiming: u32| claiming <= geometry().slabs / 4;
    if has_room(hint(Hint::Claiming).load(Relaxed)) {
        if has_room(hint(Hint::Claiming).fetch(Op::Add, length, Relaxed)) {
            return true;
        }
        leave(length, spread);
    }
    hardware::pause_for(1 << 15);
    false
}

#[inline(always)]
fn leave(length: u32, spread: u32) {
    if length > FAN && spread != 0 {
        hint(Hint::Claiming).add(length.wrapping_neg());
    }
}

/// Whether there is a place for `request`. It acquires what it reads.
#[inline(always)]
pub fn has_room(request: Request) -> bool {
    let fits = may_fit(request.sought()) && !find(request, random(geometry().slabs)).is_empty();
    hardware::fence(Acquire);
    fits
}

/// False if two words show that no extent has `count` slabs.
#[inline(always)]
pub fn may_fit(count: u32) -> bool {
    // Both loads come before the branch, so that they travel together.
    Bitmap::VACANT.any(Relaxed) & (count <= summaries::longest())
}

/// Takes as much for `request` as is vacant from `first` on, if that is enough.
#[inline(always)]
fn take_at(request: Request, first: u32) -> Extent {
    let mut extent = Extent { first, end: first + request.most() };
    if request.least() == 1 {
        return leaves::claim_some(Extent { first, end: extent.end.min(geometry().slabs).max(first) });
    }
    let mut limit = geometry().slabs.max(first);
    loop {
        if limit < extent.end {
            extent.end = limit - (limit - first) % request.least().max(1);
        }
        if extent.is_empty() {
            return extent;
        }
        limit = claim_all(extent);
        if limit == extent.end {
            return extent;
        }
    }
}

/// A place for `request`: the first from `from` on, or else the first of all. In a [`shortage`] it may miss one.
#[inline(never)]
fn find(request: Request, from: u32) -> Extent {
    let mut state = (request, request.round_up(from), from == 0, MOST_NEAR_MISSES, Patience::new(request.reach()));
    on_stack(&mut state);
    let (request, at, is_last_pass, near_misses, patience) = &mut state;
    loop {
        // The bitmap passes what is full at less cost than surveys. The last pass needs those, to make the next null cheap.
        let mut first = if request.least() == 1 || !*is_last_pass { next_vacant(*at) } else { *at };
        if request.least() != 1 {
            first = summaries::find(first, request.sought(), patience);
        }
        if first >= geometry().slabs {
            if *is_last_pass {
                return Extent::EMPTY;
            }
        } else if !request.has_slack() && request.aligned(first) != first {
            if patience.has_run_out() {
                return Extent::EMPTY;
            }
            (*at, *near_misses) = (request.aligned(first), *near_misses - 1);
            if *near_misses == 0 {
                (*request, *is_last_pass) = (request.with_slack(), false);
            }
            continue;
        } else if *is_last_pass || first != *at || !request.is_packed() {
            let first = request.place(first);
            return Extent { first, end: first + request.most() };
        }
        // Nothing lies ahead, or only a place that may be in the middle of an extent.
        (*at, *is_last_pass) = (0, true);
    }
}

/// The first vacant slab from `at` on, or a number past the heap's end.
#[inline(always)]
fn next_vacant(mut at: u32) -> u32 {
    while at < geometry().slabs {
        let ahead = ahead(at);
        if ahead != 0 {
            return at + ahead.trailing_zeros();
        }
        at = Bitmap::VACANT.next(at / FAN + 1).map_or(geometry().slabs, |leaf| leaf * FAN);
    }
    at
}

/// The vacant slabs from `at` to the end of its leaf. Relaxed: a claim decides.
#[inline(always)]
fn ahead(at: u32) -> u32 {
    metadata::leaf(at / FAN).load(Relaxed).vacant() >> (at % FAN)
}
