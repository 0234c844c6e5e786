//! Whether the only spans in the heap may be stocks, left over from before it was emptied.
//!
//! Runs or spans of one length must then fill it exactly. One that lay against such a stock would leave
//! a gap once that is drained, so they keep to multiples of their length until it has been.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::abi::Hint;
use crate::hardware::{self, Atom, Cell, Op};
use crate::heap::metadata::{hint, transit};

const SUSPECTED: u32 = 1;
/// It has become so again since the last reclaimer began.
const ANEW: u32 = 2;

/// Whether spans of `slabs` slabs from `first` on may stay in a stock. If they were left over
/// anywhere else, their own class would take them up, and leave a gap before them.
#[inline(always)]
pub fn may_be_stock(first: u32, slabs: u32) -> bool {
    slabs <= 1 || first.is_multiple_of(slabs)
}

/// Call this when it may have become so.
#[inline(always)]
pub(super) fn suspect() {
    // Acquires from `note_opened` through the usage, and passes that on to `draining`.
    hardware::fence(AcqRel);
    hint(Hint::Leftovers).store(SUSPECTED | ANEW, Relaxed);
}

/// Whether it may be so. A run can tell that it is not when no cursor is open. A stock cannot: the
/// opening of its own would change the answer between the search for room and the refill.
#[inline(always)]
pub(super) fn are_suspected(is_stock: bool) -> bool {
    // Acquire pairs with `drained`, and with `note_closed`.
    hint(Hint::Leftovers).load(Acquire) != 0 && (is_stock || transit(None).load(Acquire).open() != 0)
}

/// Before all cursors are drained.
#[inline(always)]
pub fn draining() {
    // Acquire pairs with `note_opened`: the caller finds the cursor whose stock has raised the suspicion.
    if hint(Hint::Leftovers).load(Relaxed) > SUSPECTED {
        hint(Hint::Leftovers).fetch(Op::And, !ANEW, Acquire);
    }
}

/// After that.
#[inline(always)]
pub fn drained() {
    // Release pairs with `are_suspected`.
    if hint(Hint::Leftovers).load(Relaxed) == SUSPECTED {
        hint(Hint::Leftovers).compare_swap(SUSPECTED, 0, Release);
    }
}
