//! Blocks that are runs of whole slabs.

use core::sync::atomic::Ordering::{Relaxed, Release};

use super::metadata::state;
use super::slabs::{self, Extent, shortage};
use crate::abi::{Fault, SlabState};
use crate::hardware;

/// Makes a run of slabs that the caller has taken.
#[inline(always)]
pub fn install(taken: Extent) {
    // Relaxed: only the block's owner looks at this, and whoever it passes the block to.
    state(taken.first).add(SlabState::run(taken.end - taken.first).into());
}

/// Frees the run of so many `slabs` that has been seen at `first`.
#[cold]
#[inline(never)]
pub fn free(first: u32, slabs: u32) -> Result<(), Fault> {
    let mut seen = SlabState::run(slabs);
    loop {
        // Relaxed: of two frees, one wins the swap. The fence below orders it before the next owner's state.
        let found = state(first).compare_swap(seen, seen.cleared(), Relaxed);
        if found == seen {
            break;
        } else if found.without_bids() != SlabState::run(slabs) {
            return Err(Fault::NotLive);
        }
        seen = found;
    }
    // Pairs with the acquire in `swap_if_available`.
    hardware::fence(Release);
    shortage::note_free(first);
    slabs::release(Extent { first, end: first + slabs });
    Ok(())
}

/// Makes the caller's run of `old` slabs at `first` one of `new`, unless it grows and those behind it are taken.
#[cold]
#[inline(never)]
pub fn resize(first: u32, old: u32, new: u32) -> bool {
    if new > old && slabs::claim_all(Extent { first: first + old, end: first + new }) != first + new {
        return false;
    }
    state(first).add(u64::from(SlabState::run(new)).wrapping_sub(SlabState::run(old).into()));
    if new < old {
        // Pairs with the acquire in `swap_if_available`.
        hardware::fence(Release);
        slabs::release(Extent { first: first + new, end: first + old });
    }
    true
}
