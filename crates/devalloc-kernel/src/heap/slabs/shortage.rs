//! Whether the heap is still as full as when it last refused a request.
//!
//! If threads then go on freeing, each free sets off a race that nearly all must lose. So a request
//! of a length that has been refused gives up when it has to wait, try again or search far. It does so
//! only while a free is in flight, so all of this is a hint, and every access is relaxed.

use core::sync::atomic::Ordering::Relaxed;

use crate::abi::Hint;
use crate::hardware::{self, Atom, Cell, InGlobal, Op};
use crate::heap::metadata::{hint, wide};

/// The complement of the shortest length that was refused, above the slabs in use at the time. Zero if there is none.
#[inline(always)]
fn refusal() -> InGlobal<u64> {
    wide(Hint::Refusal.position())
}

/// Call this when a request has got null, which any extent of `length` slabs would have served.
#[inline(always)]
pub fn note_refusal(length: u32, in_use: u32) {
    refusal().fetch(Op::Max, u64::from(!length) << 32 | u64::from(in_use), Relaxed);
}

/// In a shortage, the slabs that were in use at the refusal.
#[inline(always)]
pub(super) fn level() -> Option<u32> {
    let refusal = refusal().load(Relaxed);
    (refusal != 0).then_some(refusal as u32)
}

#[inline(always)]
pub(super) fn end() {
    refusal().store(0, Relaxed);
}

/// Whether a request for `length` slabs, or fewer, has been refused.
#[inline(always)]
pub fn covers(length: u32) -> bool {
    (refusal().load(Relaxed) >> 32) as u32 >= !length
}

/// Whether a request for `length` slabs is to give up, rather than wait.
#[inline(always)]
pub fn is_hopeless(length: u32) -> bool {
    sees_a_free(length, 1 << 11)
}

/// Whether it is to give up, rather than reclaim. That takes milliseconds, so this looks for longer.
#[inline(always)]
pub fn is_hopeless_to_reclaim(length: u32) -> bool {
    is_hopeless(length) || sees_a_free(length, 1 << 15)
}

#[inline(always)]
fn sees_a_free(length: u32, nanoseconds: u32) -> bool {
    covers(length) && {
        let before = frees();
        hardware::pause_for(nanoseconds);
        frees() != before
    }
}

/// Tells a search when to give up.
#[derive(Clone, Copy)]
pub struct Patience {
    length: u32,
    /// The count of frees when the length was first found refused, above a set bit. Until then, zero.
    frees: u32,
}

impl Patience {
    /// For a request that any extent of `length` slabs would serve.
    #[inline(always)]
    pub fn new(length: u32) -> Self {
        Self { length, frees: 0 }
    }

    /// Whether that length has been refused, and a free has been in flight since an earlier call found that too.
    #[inline(always)]
    pub fn has_run_out(&mut self) -> bool {
        covers(self.length) && {
            let now = frees() << 1 | 1;
            if self.frees == 0 {
                self.frees = now;
            }
            self.frees != now
        }
    }
}

/// Call this in a free of the run, or in the full span, at the slab `first`.
/// In a large heap, few of those come to the counter.
#[inline(always)]
pub fn note_free(first: u32) {
    if first < 1024 || first.wrapping_mul(0x9e37_79b1) < 1 << 29 {
        hint(Hint::Frees).add(1);
    }
}

/// If two readings differ, a free was in flight between them.
#[inline(always)]
fn frees() -> u32 {
    hint(Hint::Frees).load(Relaxed)
}
