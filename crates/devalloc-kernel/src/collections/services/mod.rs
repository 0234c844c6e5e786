//! The kernels with which the host looks after collections. Every module has them, and they run even behind a launch that
//! failed. Their blocks are whole warps.
#![allow(clippy::missing_safety_doc, reason = "each says what it takes")]

mod flat;
mod map;
mod marks;
mod merge;
mod pool;
mod sums;

pub use self::flat::{devalloc_copy_flat, devalloc_reserve};
pub use self::map::{devalloc_clear_map, devalloc_gather_map, devalloc_open_map, devalloc_tidy_map};
pub(super) use self::marks::Mark;
pub use self::marks::devalloc_clear;
pub use self::merge::{devalloc_merge, devalloc_merge_long};
pub use self::pool::{devalloc_clear_pool, devalloc_finish_pool};
pub use self::sums::{SUMS_PER_THREAD, devalloc_add_bases, devalloc_sum_tiles};
use crate::hardware::WARP;
use crate::simt::thread;

/// The calling warp's number in the grid, and the number of warps.
#[inline(always)]
fn warp_in_grid() -> (u64, u64) {
    (thread::index() as u64 / u64::from(WARP), thread::count() as u64 / u64::from(WARP))
}

/// The last index from `first` to `last` at which `holds`. That holds at `first`, and nowhere after it has failed.
#[inline(always)]
fn last_where(mut first: u32, mut last: u32, holds: impl Fn(u32) -> bool) -> u32 {
    while first < last {
        let middle = last - (last - first) / 2;
        (first, last) = if holds(middle) { (middle, last) } else { (first, middle - 1) };
    }
    first
}
