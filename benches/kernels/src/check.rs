//! The untimed kernels that find nulls and overlaps.

use devalloc::Ordering::Relaxed;
use devalloc::{Atomic, Own, thread};

use crate::Sizes;

/// Fills every block with its owner's number, or with `compare` checks that it still holds that.
/// Each block has `parts` threads.
///
/// # Safety
/// The blocks are null or live, and have these sizes, which are multiples of 16.
#[devalloc::kernel]
pub unsafe fn stamp(blocks: &[u64], sizes: Sizes, parts: usize, compare: u32, faults: &[Atomic<u32>]) {
    let (owner, part) = (thread::index() / parts, thread::index() % parts);
    let Some(&block) = blocks.get(owner) else { return };
    let mut wrong = block == 0;
    if !wrong {
        for index in (part..sizes.of(owner) / 8).step_by(parts) {
            // SAFETY: the word is in the block. Only a faulty allocator makes it another's too.
            let word = unsafe { Atomic::from_ptr((block as *mut usize).add(index)) };
            // Relaxed, as below: launches order the accesses.
            if compare == 0 { word.store(owner, Relaxed) } else { wrong |= word.load(Relaxed) != owner }
        }
    }
    if wrong {
        faults[0].fetch_add(1, Relaxed);
    }
}

/// Counts the blocks that are not null, and spoils all, so that the next round must write them again.
#[devalloc::kernel]
pub fn expect_null(blocks: Own<u64>, faults: &[Atomic<u32>]) {
    if blocks.mine().is_some_and(|(_, block)| core::mem::replace(block, 1) != 0) {
        // Relaxed: the host reads it after the launch.
        faults[0].fetch_add(1, Relaxed);
    }
}
