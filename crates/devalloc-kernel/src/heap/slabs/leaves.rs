//! Taking and releasing slabs. A leaf's bits are the truth: clearing one takes its slab.
//!
//! A claim goes upward, leaf by leaf, and backs out if it meets a taken slab. So it can only lose to
//! one that has got higher, and of any rivals one finishes.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use super::{Extent, summaries, usage};
use crate::abi::{Bitmap, FAN, Leaf};
use crate::hardware::{self, Op, low_bits};
use crate::heap::metadata::leaf;

/// The bits, in one leaf, of the slabs from `at` up to `end`.
#[inline(always)]
fn mask(at: u32, end: u32) -> u32 {
    low_bits((end - at).min(FAN - at % FAN)) << (at % FAN)
}

/// The first slab of the leaf after that of `at`.
#[inline(always)]
fn next_leaf(at: u32) -> u32 {
    (at | (FAN - 1)) + 1
}

/// Takes all slabs of `extent`, which is not empty, and returns its end. Otherwise it takes none, and
/// returns one that it cannot have.
#[inline(never)]
pub fn claim_all(extent: Extent) -> u32 {
    let (mut at, mut is_watched) = (extent.first, false);
    loop {
        let (bits, is_last) = (mask(at, extent.end), next_leaf(at) >= extent.end);
        let old =
            swap_if_available(at / FAN, bits, if is_last { bits.into() } else { Leaf::holding(bits) }, is_watched);
        let missing = bits & !old.available();
        if missing != 0 {
            back_out(extent.first, at);
            return at / FAN * FAN + missing.trailing_zeros();
        }
        if next_leaf(at) >= extent.end {
            usage::note_taken(extent);
            announce(at, old, old.vacant() == bits, false);
            break;
        }
        (at, is_watched) = (next_leaf(at), old.is_watched());
    }
    finish(Extent { first: extent.first, end: at }, false);
    extent.end
}

/// Takes the first available slabs of `extent`, as far as they are consecutive.
#[inline(never)]
pub fn claim_some(Extent { mut first, mut end }: Extent) -> Extent {
    let mut at = first;
    while at < end {
        let bits = mask(at, end);
        let old = swap_if_available(at / FAN, bits, bits.into(), false);
        let ahead = old.available() >> (at % FAN);
        if bits & !old.available() == 0 {
            announce(at, old, old.vacant() == bits, false);
            at = next_leaf(at);
        } else if at == first && ahead & 1 == 0 {
            at = (at + ahead.trailing_zeros()).min(next_leaf(at)).min(end);
            first = at;
        } else {
            end = at + ahead.trailing_ones();
        }
    }
    usage::note_taken(Extent { first, end });
    Extent { first, end }
}

/// Flips the bits `change` of a leaf, if all of `slabs` are available in it. Returns it as it was.
///
/// Whether it `is_watched` is a guess.
#[inline(always)]
fn swap_if_available(index: u32, slabs: u32, change: u64, is_watched: bool) -> Leaf {
    // Acquire pairs with the fence before `release`: the last owners' accesses are over.
    if change & (change - 1) == 0 {
        return leaf(index).fetch(Op::And, !change, Acquire);
    }
    // A wrong guess costs what a load would.
    let mut guess = Leaf::uniform(true, is_watched);
    loop {
        let found = leaf(index).compare_swap(guess, (u64::from(guess) ^ change).into(), Acquire);
        if found == guess || slabs & !found.available() != 0 {
            return found;
        }
        guess = found;
    }
}

/// Makes the held slabs from `at` up to `end` available again. They never stopped being vacant.
#[inline(always)]
fn back_out(mut at: u32, end: u32) {
    while at < end {
        // Relaxed: this continues the last owners' release sequence.
        leaf(at / FAN).fetch(Op::Xor, Leaf::holding(mask(at, end)), Relaxed);
        at = next_leaf(at);
    }
}

/// Makes slabs vacant. The caller owns them, and has issued a release fence since their last use.
#[inline(never)]
pub fn release(extent: Extent) {
    finish(extent, true);
    usage::note_released(extent);
}

/// Makes the caller's own slabs `vacant`, or else takes for good those that it holds.
#[inline(always)]
fn finish(extent: Extent, vacant: bool) {
    let (Extent { first: mut at, end }, is_long) = (extent, summaries::is_long(extent));
    if is_long {
        summaries::overwrite(extent, vacant);
    }
    while at < end {
        // Relaxed, as below: the callers have ordered the slabs' contents.
        if !at.is_multiple_of(FAN) || end - at < FAN {
            let bits = mask(at, end);
            let old = if vacant {
                leaf(at / FAN).fetch(Op::Or, bits.into(), Relaxed)
            } else {
                leaf(at / FAN).fetch(Op::And, !Leaf::HOLD, Relaxed)
            };
            announce(at, old, old.vacant() & !bits == 0, vacant);
            at = next_leaf(at);
            continue;
        }
        // In a leaf that is wholly ours others change only the watched bit, and `forget` follows in any case.
        let (first, mut leaves) = (at, 0);
        while end - at >= FAN && leaves >> (FAN - 1) == 0 {
            leaf(at / FAN).store(Leaf::uniform(vacant, is_long), Relaxed);
            leaves |= 1 << (at / FAN % FAN);
            at += FAN;
        }
        Bitmap::VACANT.flip_all(first / FAN, leaves, vacant);
        summaries::forget(Extent { first, end: at }, vacant, is_long);
    }
}

/// Passes on a change to the leaf of `slab`, which was `old`. If it `crossed`, it has just got its
/// first `vacant` slab, or lost its last.
#[inline(always)]
fn announce(slab: u32, old: Leaf, crossed: bool, vacant: bool) {
    let is_watched = old.is_watched();
    if crossed {
        if !vacant && old.vacant().count_ones() < FAN {
            // The flip also stands for the leaf's other claims. This passes their `note_opened` on to whoever sees it.
            hardware::fence(AcqRel);
        }
        Bitmap::VACANT.flip(slab / FAN, vacant);
    }
    if is_watched {
        if vacant {
            // Relaxed: the fence in `forget` releases it.
            leaf(slab / FAN).fetch(Op::And, !Leaf::WATCHED, Relaxed);
        }
        summaries::forget(Extent { first: slab, end: slab + 1 }, vacant, false);
    }
}
