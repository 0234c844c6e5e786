//! Keeping count of the slabs in use. It guards no memory, so every access is relaxed.

use core::sync::atomic::Ordering::Relaxed;

use super::{Extent, leftovers, rover, shortage};
use crate::abi::{Hint, Usage};
use crate::hardware::Op;
use crate::heap::metadata::{Typed, geometry};

#[inline(always)]
fn word() -> Typed<Usage> {
    Typed::at(Hint::Usage.position())
}

/// About how many slabs are not vacant.
#[inline(always)]
pub fn in_use() -> u32 {
    word().load(Relaxed).slabs()
}

/// Whether less than an eighth of the slabs are vacant.
#[inline(always)]
pub fn is_crowded() -> bool {
    in_use() > geometry().slabs - geometry().slabs / 8
}

#[inline(always)]
fn add(addend: u64) {
    if addend != 0 {
        word().add(addend);
    }
}

/// Returns what is left.
#[inline(always)]
fn subtract(addend: u64) -> Usage {
    let left = Usage::from(u64::from(word().fetch(Op::Add, addend.wrapping_neg(), Relaxed)).wrapping_sub(addend));
    if left.may_be_only_stocks() {
        leftovers::suspect();
    }
    left
}

#[inline(always)]
pub(super) fn note_taken(Extent { first, end }: Extent) {
    add(Usage::taking(first, end));
}

#[inline(always)]
pub(super) fn note_released(Extent { first, end }: Extent) {
    if Usage::taking(first, end) != 0 {
        // These come first, so that they travel with the subtraction.
        let (way, refusal) = (rover::way(), shortage::level());
        let left = subtract(Usage::taking(first, end)).slabs();
        if 2 * left < way {
            rover::rewind();
        }
        if refusal.is_some_and(|level| left <= level - level / 16) {
            shortage::end();
        }
    }
}

#[inline(always)]
pub fn note_stock_begun(Extent { first, end }: Extent) {
    subtract(Usage::unstocking(first, end));
}

#[inline(always)]
pub fn note_stock_ended(Extent { first, end }: Extent) {
    add(Usage::unstocking(first, end));
}
