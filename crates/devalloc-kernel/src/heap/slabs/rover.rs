//! Where to look for vacant slabs first.
//!
//! The rover goes up through the heap, round and round. Searchers draw disjoint places from it, so
//! they seldom meet. It goes back to the start once the slabs in use would fit into half of its way,
//! which keeps them at the low end. All of this is a hint, so every access is relaxed.

use core::sync::atomic::Ordering::Relaxed;

use crate::abi::Hint;
use crate::hardware::{Atom, Cell, Op};
use crate::heap::metadata::{geometry, hint};

/// Draws a place for `count` slabs. The ticket counts slabs over all the rover's laps.
#[inline(always)]
pub(super) fn draw(count: u32) -> u32 {
    hint(Hint::Rover).fetch(Op::Add, count, Relaxed)
}

/// The slab that a ticket names.
#[inline(always)]
pub(super) fn slab(ticket: u32) -> u32 {
    if ticket < geometry().slabs { ticket } else { ticket % geometry().slabs.max(1) }
}

/// Moves the rover on to `end`, where a search that drew `ticket` has got to, unless it is further.
#[inline(always)]
pub(super) fn pass(ticket: u32, end: u32) {
    let start = slab(ticket);
    let distance = end.wrapping_sub(start).wrapping_add(if end <= start { geometry().slabs } else { 0 });
    hint(Hint::Rover).fetch(Op::Max, ticket.wrapping_add(distance), Relaxed);
}

/// The slabs that it has passed since it last went back to the start.
#[inline(always)]
pub(super) fn way() -> u32 {
    hint(Hint::Rover).load(Relaxed)
}

#[inline(always)]
pub(super) fn rewind() {
    hint(Hint::Rover).store(0, Relaxed);
}
