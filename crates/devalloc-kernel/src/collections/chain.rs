//! How a list grows while other threads write to it.
//!
//! Its elements cannot move then. So it gets a new block with room for the whole list, whose start stays unused, and
//! later values go to their final places in that. A [`Link`] behind the new block's capacity leads to the outgrown one.
//! The merge after the launch copies each outgrown block's share into the newest: it allocates nothing, and cannot
//! fail.

use core::num::NonZero;
use core::ops::Range;

use super::copy::copy_share;
use super::list::LEAST_BYTES;
use super::tail::{Room, Tail};
use crate::abi::{CHECKED, GRANULE, Header};
use crate::allocator::raw;
use crate::hardware::global;
use crate::heap;
use crate::simt::failure::Site;
use crate::simt::module::heap_capacity;

/// A block, and the bytes of its capacity.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Link {
    block: u64,
    bytes: u64,
}

impl Link {
    /// Where the link to the block before this one is.
    #[inline(always)]
    fn behind(self) -> *mut Self {
        global(self.block + self.bytes.next_multiple_of(GRANULE.into()))
    }
}

/// The bytes in a list's next block that hold no new element.
#[inline(always)]
fn taken<T>(list: &Header) -> u64 {
    if list.elements == 0 { 0 } else { list.capacity * size_of::<T>() as u64 + size_of::<Link>() as u64 }
}

/// The bytes of a list's next block, for `more` elements: a power of two, so that lists share few size classes.
#[inline(always)]
pub fn next_block<T>(list: &Header, more: u64) -> u64 {
    let (taken, mut bytes) = (taken::<T>(list), LEAST_BYTES as u64);
    while bytes < taken + (more * size_of::<T>() as u64).max(taken / 2) {
        bytes *= 2;
    }
    bytes
}

/// The bytes of the smallest block for one of `count` lists. Each step that a list skips saves an allocation and a
/// copy, so it is larger while such a block for each of them would take at most a sixteenth of the heap.
#[inline(always)]
fn least_block(count: usize) -> u64 {
    let mut bytes = 4 * LEAST_BYTES as u64;
    while bytes > LEAST_BYTES as u64 && 16 * bytes * count as u64 > heap_capacity() {
        bytes /= 2;
    }
    bytes
}

/// The next places of one of `count` lists, in its spare capacity or else in a new block, with some threads `waiting`.
///
/// # Safety
/// It is a valid list of `T`, whose header and links nobody else touches.
#[inline(always)]
pub unsafe fn more_room<T>(header: *mut Header, count: usize, waiting: u64, site: Site) -> Option<Room> {
    let (size, granule) = (size_of::<T>() as u64, u64::from(GRANULE));
    // SAFETY: by the contract. A new block ends at a granule, and its last one is beyond its capacity.
    unsafe {
        let mut list = *header;
        if list.len == list.capacity {
            let mut bytes = next_block::<T>(&list, waiting).max(least_block(count));
            let block = loop {
                let stays = !CHECKED && heap::suits_a_run(bytes) && heap::resize_run(list.elements, bytes);
                let block = if stays {
                    (*header).elements
                } else {
                    raw::allocate(bytes as usize, align_of::<T>(), site) as u64
                };
                // To keep it through the call would cost every kernel that pushes eight registers.
                list = *header;
                if block != 0 {
                    break block;
                }
                // A heap that is nearly full may still have room for half the step.
                let taken = taken::<T>(&list);
                bytes = (bytes + taken) / 2 / granule * granule;
                if bytes < taken + size.max(taken / 8) {
                    return None;
                }
            };
            let old = Link { block: list.elements, bytes: list.capacity * size };
            (list.elements, list.capacity) = (block, (bytes - (taken::<T>(&list) - old.bytes)) / size);
            let link = Link { block, bytes: list.capacity * size }.behind();
            if block != old.block && old.block != 0 {
                link.write(old);
                list.outgrown += 1;
            } else if list.outgrown != 0 {
                // The block has grown in place, and its link moves to its new end.
                link.write(*old.behind());
            }
        }
        let places = (list.capacity - list.len).min(Tail::MOST_PLACES);
        *header = Header { len: list.len + places, ..list };
        Some(Room { first: NonZero::new_unchecked(list.elements + list.len * size), places })
    }
}

/// A list of elements of `size` bytes, which is to be merged.
#[derive(Clone, Copy)]
pub struct Chain {
    pub list: Header,
    pub size: u64,
}

impl Chain {
    #[inline(always)]
    fn newest(&self) -> Link {
        Link { block: self.list.elements, bytes: self.list.capacity * self.size }
    }

    /// The bytes at the start of the list that lie in outgrown blocks.
    ///
    /// # Safety
    /// The list is valid, and nothing is pushed to it any more.
    #[inline(always)]
    pub unsafe fn outgrown_bytes(&self) -> u64 {
        // SAFETY: by the contract.
        if self.list.outgrown == 0 { 0 } else { unsafe { (*self.newest().behind()).bytes } }
    }

    /// Calls `visit` with each outgrown block, the newest first, and the bytes of the list that lie in it.
    ///
    /// # Safety
    /// As for [`outgrown_bytes`](Self::outgrown_bytes).
    #[inline(always)]
    unsafe fn walk(&self, mut visit: impl FnMut(u64, Range<u64>)) {
        let mut link = self.newest();
        for older in (0..=self.list.outgrown).rev() {
            // SAFETY: a block has a link if there is an older one. It is read before the block is visited.
            let next = if older == 0 { Link { block: 0, bytes: 0 } } else { unsafe { *link.behind() } };
            if older != self.list.outgrown {
                visit(link.block, next.bytes..link.bytes);
            }
            link = next;
        }
    }

    /// Does share `rank` of `threads` in copying these `bytes` of the list to its newest block, as far as they are not
    /// there.
    ///
    /// # Safety
    /// As for [`outgrown_bytes`](Self::outgrown_bytes), and nobody else touches this share.
    #[inline(always)]
    pub unsafe fn copy(&self, bytes: Range<u64>, rank: u32, threads: u32) {
        // SAFETY: by the contract. The newest block is larger than the others.
        unsafe {
            self.walk(|block, held| {
                let range = held.start.max(bytes.start)..held.end.min(bytes.end);
                copy_share(block, self.list.elements, range, rank, threads);
            });
        }
    }

    /// Frees the outgrown blocks.
    ///
    /// # Safety
    /// As for [`outgrown_bytes`](Self::outgrown_bytes), and nobody uses them again.
    #[inline(always)]
    pub unsafe fn release(&mut self) {
        // SAFETY: by the contract.
        unsafe { self.walk(|block, _| raw::free(block as *mut u8)) };
        self.list.outgrown = 0;
    }
}
