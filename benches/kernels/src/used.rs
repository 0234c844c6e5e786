//! The kernels of the workloads on used heaps, which keep a table with a block for each thread.

use devalloc::Ordering::{AcqRel, Relaxed};
use devalloc::{Atomic, Own, Pod, Zeroable, thread};

use crate::hash;

/// A live block, or zeros.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Block {
    pub address: u64,
    pub size: u64,
}

/// Sizes that are log-uniform from `least` to `most`, which are powers of two.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Mix {
    least: u64,
    doublings: u32,
    pub align: u32,
}

impl Mix {
    pub const fn new(least: usize, most: usize) -> Self {
        Self { least: least as u64, doublings: (most / least).ilog2(), align: 16 }
    }

    /// The size that a random number stands for.
    #[inline(always)]
    pub fn size(self, random: u32) -> u64 {
        let power = u64::from(random >> 16) * u64::from(self.doublings);
        // Between 0 and 1, 2^x is within 0.3% of 1 + 0.6565 x + 0.3435 x^2.
        let x = power & 0xffff;
        ((self.least << (power >> 16)) * (0x10000 + ((x * (43_024 + ((22_512 * x) >> 16))) >> 16))) >> 16
    }

    #[inline(always)]
    fn allocate(self, random: u32) -> Block {
        let size = self.size(random);
        let address = devalloc::alloc_aligned(size as usize, self.align as usize) as u64;
        Block { address, size: if address == 0 { 0 } else { size } }
    }
}

#[inline(always)]
fn random(seed: u32, thread: usize) -> u32 {
    hash(hash(seed) ^ thread as u32)
}

/// A random one in `share` of the threads frees its block, and gets a new one. `nulls` counts those that do not.
///
/// # Safety
/// The table holds live blocks, or zeros.
#[devalloc::kernel]
pub unsafe fn replace(table: Own<Block>, mix: Mix, share: u32, seed: u32, nulls: &[Atomic<u32>]) {
    let Some((i, block)) = table.mine().filter(|&(i, _)| random(seed, i).is_multiple_of(share)) else { return };
    // SAFETY: by the contract.
    unsafe { devalloc::free(block.address as *mut u8) };
    *block = mix.allocate(random(!seed, i));
    if block.address == 0 {
        count(&nulls[0]);
    }
}

/// Counts the calling lanes, with one add for all that come together.
#[inline(always)]
fn count(counter: &Atomic<u32>) {
    let lanes = devalloc::Warp::active().mask();
    if thread::lane() == lanes.trailing_zeros() {
        // Relaxed: the host reads it after the launch.
        counter.fetch_add(lanes.count_ones(), Relaxed);
    }
}

/// Frees the blocks, but for a random one in `share`, which stays. A share of zero keeps none.
///
/// # Safety
/// As for [`replace`].
#[devalloc::kernel]
pub unsafe fn thin_out(table: Own<Block>, share: u32, seed: u32) {
    if let Some((_, block)) = table.mine().filter(|&(i, _)| share == 0 || !random(seed, i).is_multiple_of(share)) {
        // SAFETY: by the contract.
        unsafe { devalloc::free(core::mem::replace(block, Block::zeroed()).address as *mut u8) };
    }
}

/// Four times, each thread allocates a block and marks it. With `mailboxes` it swaps that for another
/// thread's. Then it checks the mark and frees the block. `counts` gets the nulls, and the wrong marks.
///
/// # Safety
/// The mailboxes hold zeros, or blocks from this kernel.
#[devalloc::kernel]
pub unsafe fn pass_around(mix: Mix, mailboxes: &[Atomic<u64>], counts: &[Atomic<u32>]) {
    for step in 0..4 {
        let random = random(step, thread::index());
        let (mut block, mut mark) = (mix.allocate(random).address, thread::index() as u64 & 0xffff);
        if block == 0 {
            count(&counts[0]);
        } else {
            // SAFETY: the block is this thread's.
            unsafe { (block as *mut u64).write_volatile(mark) };
        }
        if let Some(index) = (hash(random) as usize).checked_rem(mailboxes.len()) {
            // Pairs with itself: it passes on one block, and takes over another. Addresses have 48 bits.
            let letter = mailboxes[index].swap(block << 16 | mark, AcqRel);
            (block, mark) = (letter >> 16, letter & 0xffff);
        }
        // SAFETY: the block is null, or this thread's.
        unsafe {
            if block != 0 && (block as *const u64).read_volatile() != mark {
                count(&counts[1]);
            }
            devalloc::free(block as *mut u8);
        }
    }
}

/// Frees what [`pass_around`] has left in the mailboxes.
///
/// # Safety
/// As there.
#[devalloc::kernel]
pub unsafe fn empty_mailboxes(mailboxes: Own<u64>) {
    if let Some((_, letter)) = mailboxes.mine() {
        // SAFETY: by the contract.
        unsafe { devalloc::free((core::mem::take(letter) >> 16) as *mut u8) };
    }
}

/// Gives a block a new size, or with no block makes a zeroed one.
///
/// # Safety
/// As for [`replace`].
#[devalloc::kernel]
pub unsafe fn resize(table: Own<u64>, size: usize) {
    let Some((_, block)) = table.mine() else { return };
    // SAFETY: by the contract.
    let new = unsafe { if *block == 0 { devalloc::alloc_zeroed(size) } else { devalloc::realloc(*block as _, size) } };
    *block = new as u64;
}
