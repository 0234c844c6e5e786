//! Work that threads share, and that the last to finish rounds off.

use core::sync::atomic::Ordering::AcqRel;

use crate::hardware::{Atom, InGlobal, Op};

/// Adds the caller's `share` to `counter`, and returns whether that reaches `goal`. If so, all that the others did before
/// their calls comes before what the caller does next. The sum wraps, so it can count down too.
#[inline(always)]
pub fn is_last(counter: InGlobal<u64>, share: u64, goal: u64) -> bool {
    // Each add releases its caller's work, and pairs with the acquire of the last.
    counter.fetch(Op::Add, share, AcqRel).wrapping_add(share) == goal
}
