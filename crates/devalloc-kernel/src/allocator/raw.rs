//! The raw calls.

use core::alloc::Layout;
use core::ptr;

use crate::abi::{CHECKED, GRANULE};
use crate::hardware::Lanes;
use crate::heap::{self, Order, checked};
use crate::simt::bytes;
use crate::simt::failure::{self, Site};

/// Allocates `size` bytes, aligned to 16. Returns null if there is no room, or no heap is bound.
///
/// The block lives until any thread of any launch frees it. A size of 0 gives a block too.
#[inline(always)]
#[must_use]
#[cfg_attr(feature = "checked", track_caller)]
pub fn alloc(size: usize) -> *mut u8 {
    allocate(size, GRANULE as usize, Site::caller())
}

/// As [`alloc`](alloc()), aligned to `align`. Returns null if that is no power of two.
#[inline(always)]
#[must_use]
#[cfg_attr(feature = "checked", track_caller)]
pub fn alloc_aligned(size: usize, align: usize) -> *mut u8 {
    if align != 0 && align & (align - 1) == 0 { allocate(size, align, Site::caller()) } else { ptr::null_mut() }
}

/// As [`alloc`](alloc()), with the size of `layout` and at least its alignment. [`free`] needs no layout.
#[inline(always)]
#[must_use]
#[cfg_attr(feature = "checked", track_caller)]
pub fn alloc_layout(layout: Layout) -> *mut u8 {
    allocate(layout.size(), layout.align(), Site::caller())
}

/// As [`alloc`](alloc()), for `count` elements of type `T`. Returns null if their size overflows.
#[inline(always)]
#[must_use]
#[cfg_attr(feature = "checked", track_caller)]
pub fn alloc_array<T>(count: usize) -> *mut T {
    allocate(count.saturating_mul(size_of::<T>()), align_of::<T>(), Site::caller()).cast()
}

/// As [`alloc`](alloc()), filled with zeros.
#[inline]
#[must_use]
#[cfg_attr(feature = "checked", track_caller)]
pub fn alloc_zeroed(size: usize) -> *mut u8 {
    allocate_zeroed(size, GRANULE as usize, Site::caller())
}

/// As [`alloc_layout`], filled with zeros.
#[inline]
#[must_use]
#[cfg_attr(feature = "checked", track_caller)]
pub fn alloc_zeroed_layout(layout: Layout) -> *mut u8 {
    allocate_zeroed(layout.size(), layout.align(), Site::caller())
}

/// Gives a block a new size, and keeps its contents as far as they fit. A block that moves is
/// aligned to 16. Null stands for no block. On failure it returns null, and the block stays.
///
/// # Safety
/// As for [`free`], unless the result is null.
#[inline]
#[must_use]
#[cfg_attr(feature = "checked", track_caller)]
pub unsafe fn realloc(block: *mut u8, size: usize) -> *mut u8 {
    // SAFETY: by the contract.
    unsafe { resize(block, usize::MAX, size, GRANULE as usize, Site::caller()) }
}

/// As [`realloc`], to the size and alignment of `new`. The block may have had any other alignment.
///
/// # Safety
/// As for [`realloc`].
#[inline]
#[must_use]
#[cfg_attr(feature = "checked", track_caller)]
pub unsafe fn realloc_layout(block: *mut u8, new: Layout) -> *mut u8 {
    // SAFETY: by the contract.
    unsafe { resize(block, usize::MAX, new.size(), new.align(), Site::caller()) }
}

/// Frees a block. Null is ignored.
///
/// Any other address at which no block is live fails the launch and changes nothing. The thread
/// goes on.
///
/// # Safety
/// If a block is live at this address, it is the caller's, and nobody uses it afterwards. So a
/// second free is only harmless until that memory is handed out again.
#[inline(always)]
#[cfg_attr(feature = "checked", track_caller)]
pub unsafe fn free(block: *mut u8) {
    // SAFETY: by the contract.
    unsafe { release(block, Site::caller()) }
}

#[inline(always)]
pub(crate) fn allocate(size: usize, align: usize, site: Site) -> *mut u8 {
    if !CHECKED && size as u64 <= Order::LARGEST {
        // The heap counts a null itself, so that the caller needs no registers for `size` meanwhile.
        return heap::allocate(Order::new(size as u64, align as u64).counted()) as *mut u8;
    }
    let block = if CHECKED { try_allocate(size, align, site) } else { ptr::null_mut() };
    if block.is_null() {
        heap::count_failure(size as u64);
    }
    block
}

/// The same, without counting a null.
#[inline(always)]
fn try_allocate(size: usize, align: usize, site: Site) -> *mut u8 {
    let (size, align) = (size as u64, align as u64);
    (if CHECKED { checked::allocate(size, align, site) } else { heap::allocate(Order::new(size, align)) }) as *mut u8
}

#[inline]
pub(crate) fn allocate_zeroed(size: usize, align: usize, site: Site) -> *mut u8 {
    let block = allocate(size, align, site);
    if !block.is_null() {
        // SAFETY: the block is ours, and aligned to 16.
        unsafe { bytes::fill(block, 0, size) };
    }
    block
}

/// The one copy of the freeing path that all call sites share.
///
/// # Safety
/// As for [`free`].
#[inline(never)]
pub(crate) unsafe fn release(block: *mut u8, site: Site) {
    Lanes::together(
        #[inline(always)]
        |_| {
            if block.is_null() {
                return;
            }
            // SAFETY: by the contract.
            let freed = unsafe { if CHECKED { checked::free(block as u64) } else { heap::free(block as u64) } };
            if let Err(fault) = freed {
                failure::report(fault, block as u64, site.location());
            }
        },
    );
}

/// As [`realloc`], for any alignment. At most the first `used` bytes are kept.
///
/// # Safety
/// As for [`realloc`].
#[inline(never)]
pub(crate) unsafe fn resize(block: *mut u8, used: usize, size: usize, align: usize, site: Site) -> *mut u8 {
    let room = if CHECKED { checked::size(block as u64) } else { heap::usable_size(block as u64) } as usize;
    // In checked mode a block always moves, so that a stale pointer to it is found.
    let may_stay = !CHECKED && room != 0 && block as usize & (align - 1) == 0;
    // SAFETY: by the contract.
    let resize_run = || may_stay && unsafe { heap::resize_run(block as u64, size as u64) };
    // A block stays where it is unless it would waste more than a class does.
    if (heap::suits_a_run(size as u64) && resize_run()) || (may_stay && size <= room && room - size <= room / 8 + 15) {
        return block;
    }
    let moved = try_allocate(size, align, site);
    if moved.is_null() {
        // That has drained any stock that was in the run's way. And a block always has room to shrink.
        if resize_run() || (may_stay && size <= room) {
            return block;
        }
        heap::count_failure(size as u64);
    } else {
        // SAFETY: both blocks are ours, and hold that many bytes.
        unsafe {
            bytes::copy(block, moved, used.min(room).min(size));
            release(block, site);
        }
    }
    moved
}
