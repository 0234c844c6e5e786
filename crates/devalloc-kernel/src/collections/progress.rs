//! Work that threads share, and that the last to finish rounds off.

use core::sync::atomic::Ordering::AcqRel;

use crate::hardware::{Atom, InGlobal, Op};

/// Adds the caller's finished `share` to `counter`, and returns what that held. All work that it had counted comes before
/// what the caller does next. The sum wraps, so it can count down too.
#[inline(always)]
pub fn report(counter: InGlobal<u64>, share: u64) -> u64 {
    // Each add releases its caller's work, and pairs with the acquires of those after it.
    counter.fetch(Op::Add, share, AcqRel)
}
