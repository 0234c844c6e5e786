//! What the lanes of a warp, or the threads of a block, do together.
//!
//! LLVM does not treat `asm!` as convergent, so every collective names its lanes, and the barrier
//! is the unaligned kind.

use core::arch::asm;

use super::special;
use crate::hardware::Lanes;

#[inline(always)]
fn active_mask() -> u32 {
    let mask;
    // SAFETY: only reads the warp's state.
    unsafe { asm!("activemask.b32 {};", out(reg32) mask, options(nostack)) };
    mask
}

impl Lanes {
    /// A snapshot of the lanes that execute this call together.
    ///
    /// `ptxas` takes the result of `activemask` to be the same in all lanes that later run together,
    /// and drops its check that they are. But two groups with different masks can meet again, and a
    /// shuffle then runs without some of its lanes: about once in 10^9 operations of a churning heap.
    /// Adding the lane's own bit changes nothing, except that `ptxas` keeps the check.
    #[inline(always)]
    pub fn active() -> Self {
        Self(active_mask() | special!("lanemask_eq"))
    }

    /// The [`active`](Self::active) lanes, for a short and frequent step that they only share to be faster.
    #[inline(always)]
    pub fn batch() -> Self {
        Self::active()
    }

    /// Runs `work` on the [`active`](Self::active) lanes. A full warp gets a copy of its own, whose
    /// constant mask needs no checks.
    #[inline(always)]
    pub fn with_active<R>(work: impl FnOnce(Self) -> R) -> R {
        if active_mask() == u32::MAX { work(Self(u32::MAX)) } else { work(Self::active()) }
    }

    /// Collective: the lanes that pass the same `key`.
    #[inline(always)]
    pub fn matching(self, key: u32) -> Self {
        let mask;
        // SAFETY: touches no memory. The caller is among those that it names.
        unsafe {
            asm!("match.any.sync.b32 {}, {}, {};", out(reg32) mask, in(reg32) key, in(reg32) self.0, options(nostack));
            core::hint::assert_unchecked(mask != 0);
        }
        Self(mask)
    }

    /// As [`matching`](Self::matching), for a 64-bit key.
    #[inline(always)]
    pub fn matching_wide(self, key: u64) -> Self {
        let mask;
        // SAFETY: touches no memory.
        unsafe {
            asm!("match.any.sync.b64 {}, {}, {};", out(reg32) mask, in(reg64) key, in(reg32) self.0, options(nostack));
        }
        Self(mask)
    }

    /// Collective: the lanes that vote yes.
    #[inline(always)]
    pub fn ballot(self, vote: bool) -> Self {
        let mask;
        // SAFETY: touches no memory.
        unsafe {
            asm!(
                "{{ .reg .pred p; setp.ne.u32 p, {1}, 0; vote.sync.ballot.b32 {0}, p, {2}; }}",
                out(reg32) mask, in(reg32) u32::from(vote), in(reg32) self.0, options(nostack),
            );
        }
        Self(mask)
    }

    /// Collective: the `value` of the lane `source`, or any number if that is not in the set.
    #[inline(always)]
    pub fn shuffle(self, value: u32, source: u32) -> u32 {
        let result;
        // SAFETY: touches no memory.
        unsafe {
            asm!(
                "shfl.sync.idx.b32 {}, {}, {}, 31, {};",
                out(reg32) result, in(reg32) value, in(reg32) source, in(reg32) self.0, options(nostack),
            );
        }
        result
    }

    /// Collective: orders the lanes' memory accesses, which the other collectives do not. The lanes go on as one.
    ///
    /// Lanes that wait at the end of a branch are let go once another enters a loop with an atomic
    /// access, and from then on the parts run every instruction apart. `ptxas` makes this the
    /// instruction that joins them again only if a kernel has it once. So it is never inlined.
    #[inline(never)]
    pub fn sync(self) {
        // SAFETY: only waits.
        unsafe { asm!("bar.warp.sync {};", in(reg32) self.0, options(nostack)) };
    }
}

/// Waits for every thread of the block that has not ended, and orders their memory accesses.
#[inline(always)]
pub fn barrier() {
    // SAFETY: only waits.
    unsafe { asm!("barrier.sync 0;", options(nostack)) };
}

/// As [`barrier`], and returns how many threads came. All of them must call this form.
///
/// The lanes of a warp may call it from different branches, so it is not the aligned kind. `synccheck`
/// wants all threads at one such instruction, so it is never inlined.
#[inline(never)]
pub fn counting_barrier() -> u32 {
    let count;
    // SAFETY: only waits. It has a barrier of its own, since one must not see both forms at once.
    unsafe {
        asm!("{{ .reg .pred p; setp.eq.u32 p, 0, 0; barrier.red.popc.u32 {}, 1, p; }}", out(reg32) count, options(nostack));
    }
    count
}

/// As [`barrier`], and returns how many threads came here and voted yes. Those at other barriers do not count.
///
/// It is never inlined, for the same reason as [`counting_barrier`].
#[inline(never)]
pub fn voting_barrier(vote: bool) -> u32 {
    let count;
    // SAFETY: only waits, at a barrier that no other form uses.
    unsafe {
        asm!(
            "{{ .reg .pred p; setp.ne.u32 p, {1}, 0; barrier.red.popc.u32 {0}, 2, p; }}",
            out(reg32) count, in(reg32) u32::from(vote), options(nostack),
        );
    }
    count
}
