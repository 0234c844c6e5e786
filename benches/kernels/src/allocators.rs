//! The timed kernels, alike for devalloc and its two baselines.

use devalloc::Ordering::Relaxed;
use devalloc::{Atomic, Own, Shared, Warp, thread};

use crate::{Sizes, hash};

mod built_in {
    unsafe extern "C" {
        pub safe fn malloc(size: usize) -> *mut u8;
        pub fn free(block: *mut u8);
    }
}

/// The best form of the hand-written bump pointer: a warp scan, then one atomic add a warp.
/// All lanes of a full warp call it.
#[inline(always)]
pub fn bump(next: &Atomic<u64>, size: u32) -> u64 {
    // Relaxed: the counter guards no data.
    bump_with(size, |total| next.fetch_add(total.into(), Relaxed))
}

/// A warp scan, after which one lane has `take` get the room for all.
#[inline(always)]
fn bump_with(size: u32, take: impl FnOnce(u32) -> u64) -> u64 {
    let (warp, lane) = (Warp::all(), thread::lane());
    let mut end = size;
    for distance in [1, 2, 4, 8, 16] {
        let before = warp.shuffle(end, lane.wrapping_sub(distance));
        end += if lane >= distance { before } else { 0 };
    }
    let start = if lane == 31 { take(end) } else { 0 };
    warp.shuffle(start, 31) + u64::from(end - size)
}

#[devalloc::kernel]
pub fn empty() {}

#[devalloc::kernel]
pub fn alloc_each(sizes: Sizes, blocks: Own<u64>) {
    let Some((i, block)) = blocks.mine() else { return };
    *block = devalloc::alloc(sizes.of(i)) as u64;
}

#[devalloc::kernel]
pub fn built_in_alloc_each(sizes: Sizes, blocks: Own<u64>) {
    let Some((i, block)) = blocks.mine() else { return };
    *block = built_in::malloc(sizes.of(i)) as u64;
}

#[devalloc::kernel]
pub fn bump_alloc_each(sizes: Sizes, blocks: Own<u64>, next: &[Atomic<u64>]) {
    let mine = blocks.mine();
    let address = bump(&next[0], mine.as_ref().map_or(0, |(i, _)| sizes.of(*i) as u32));
    if let Some((_, block)) = mine {
        *block = address;
    }
}

/// A bump pointer with one atomic add a thread block. It needs barriers, so it cannot serve divergent code.
#[devalloc::kernel]
pub fn block_bump_alloc_each(
    sizes: Sizes,
    blocks: Own<u64>,
    next: &[Atomic<u64>],
    total: Shared<u32>,
    start: Shared<u64>,
) {
    let mine = blocks.mine();
    let size = mine.as_ref().map_or(0, |(i, _)| sizes.of(*i) as u32);
    // Relaxed: the counters guard no data, and barriers order the rest.
    let offset = bump_with(size, |bytes| total.atomic(0).fetch_add(bytes, Relaxed).into());
    thread::barrier();
    if thread::in_block() == 0 {
        start.set(0, next[0].fetch_add(total.get(0).into(), Relaxed));
    }
    thread::barrier();
    if let Some((_, block)) = mine {
        *block = start.get(0) + offset;
    }
}

/// The block that this thread frees. Their number is a power of two, and `stride` is odd.
#[inline(always)]
fn block_to_free(blocks: &[u64], stride: u32) -> Option<*mut u8> {
    let (i, count) = (thread::block_idx()[0] * thread::block_dim()[0] + thread::thread_idx()[0], blocks.len() as u32);
    blocks
        .get((i.wrapping_mul(stride) & count.wrapping_sub(1)) as usize)
        .filter(|_| i < count)
        .map(|&block| block as *mut u8)
}

/// # Safety
/// The blocks are live, and nobody uses them afterwards.
#[devalloc::kernel]
pub unsafe fn free_each(blocks: &[u64], stride: u32) {
    if let Some(block) = block_to_free(blocks, stride) {
        // SAFETY: by the contract.
        unsafe { devalloc::free(block) };
    }
}

/// # Safety
/// As for [`free_each`].
#[devalloc::kernel]
pub unsafe fn built_in_free_each(blocks: &[u64], stride: u32) {
    if let Some(block) = block_to_free(blocks, stride) {
        // SAFETY: by the contract.
        unsafe { built_in::free(block) };
    }
}

/// Replaces one of four blocks, 64 times, with one of `sizes` sizes from 16 bytes up. Counts nulls
/// in `faults`, and with `read_back` also blocks that lost their word.
///
/// # Safety
/// `alloc` and `free` make an allocator.
#[inline(always)]
pub unsafe fn churn_with(
    sizes: u32,
    read_back: bool,
    faults: &Atomic<u32>,
    alloc: impl Fn(u32) -> *mut u8,
    free: impl Fn(*mut u8),
) {
    let id = thread::index() as u32;
    let mut slots = [core::ptr::null_mut::<u32>(); 4];
    for step in 0..64 + 4 {
        let h = if step < 64 { hash(id * 64 + step) } else { step };
        let (slot, word) = (&mut slots[h as usize & 3], id * 4 + (h & 3));
        // SAFETY: a slot holds null, or a block of at least 16 bytes that is this thread's.
        let fault = unsafe {
            let lost = read_back && !slot.is_null() && slot.read_volatile() != word;
            free(slot.cast());
            if step < 64 {
                *slot = alloc(16 << ((h >> 2) % sizes)).cast();
                if !slot.is_null() {
                    slot.write_volatile(word);
                }
            }
            lost || (step < 64 && slot.is_null())
        };
        if fault {
            // Relaxed: the host reads it after the launch.
            faults.fetch_add(1, Relaxed);
        }
    }
}

#[devalloc::kernel]
pub fn churn(read_back: u32, faults: &[Atomic<u32>]) {
    // SAFETY: each block is freed once.
    unsafe {
        churn_with(6, read_back != 0, &faults[0], |size| devalloc::alloc(size as usize), |block| devalloc::free(block))
    }
}

#[devalloc::kernel]
pub fn built_in_churn(read_back: u32, faults: &[Atomic<u32>]) {
    // SAFETY: each block is freed once.
    unsafe {
        churn_with(6, read_back != 0, &faults[0], |size| built_in::malloc(size as usize), |block| built_in::free(block))
    }
}

/// # Safety
/// `next` points into a pool that is large enough.
#[devalloc::kernel]
pub unsafe fn bump_churn(read_back: u32, faults: &[Atomic<u32>], next: &[Atomic<u64>]) {
    // SAFETY: by the contract.
    unsafe { churn_with(6, read_back != 0, &faults[0], |size| bump(&next[0], size) as *mut u8, |_| {}) }
}
