//! Dynamic memory inside CUDA kernels.
//!
//! This is the half of devalloc that runs in a kernel, on the GPU and on the CPU device alike.
//! `devalloc-host` makes heaps and launches kernels.
//!
//! ```
//! use devalloc::OwnList;
//!
//! #[devalloc::kernel]
//! pub fn divisors(numbers: &[u32], found: OwnList<u32>) {
//!     let Some((i, mut found)) = found.mine() else { return };
//!     found.extend((1..=numbers[i]).filter(|d| numbers[i] % d == 0));
//! }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | produce output of unknown size | [`OwnList`], [`WarpList`], [`BlockList`], [`Append`], [`List`] |
//! | count, join or deduplicate by key | [`Map`], [`MapView`] |
//! | build a tree, or another linked structure | [`Pool`], [`Ref`], [`PoolView`] |
//! | sum or scan across threads | [`Warp`], [`ThreadBlock`] |
//! | write to a buffer | [`Own`], [`Scatter`], [`Atomic`] |
//! | use `Vec`, `Box` or `hashbrown` | [`Heap`] |
//! | manage blocks yourself | [`alloc`](alloc()), [`free`] |
//! | use shared memory | [`Shared`], [`Arena`], [`SharedHeap`] |
#![no_std]
// `devalloc-build` turns this on for rustc's own back end, and `cuda_builder` does not.
#![cfg_attr(target_feature = "compute_50", feature(asm_experimental_arch))]
#![cfg_attr(target_arch = "nvptx64", feature(allow_internal_unstable), allow(internal_features))]
// For `math`.
#![cfg_attr(all(target_arch = "nvptx64", not(target_feature = "compute_50")), feature(rustc_attrs))]
#![warn(missing_docs)]

extern crate alloc;
extern crate self as devalloc;

const _: () = assert!(usize::BITS == 64, "devalloc needs a 64-bit target, where pointers are as wide as on the GPU");

// The layers, from the bottom. Each uses only those before it, which `tests/layers.rs` checks.
#[allow(missing_docs, reason = "only `__internal` exports it")]
mod hardware;

#[allow(missing_docs, reason = "only `__internal` exports it")]
mod abi;

mod simt;

mod heap;

mod allocator;

mod shared;

mod collections;

mod launch;

#[cfg(all(test, loom))]
mod models;

/// An import brings bytemuck's derives along with its traits. Ours can only take their place behind a glob.
mod traits {
    pub use bytemuck::{Pod, Zeroable};
}

pub use allocator_api2;
pub use bytemuck;
pub use devalloc_macros::{AtomicFields, Pod, Zeroable, kernel};

pub use self::allocator::handles::Heap;
pub use self::allocator::raw::{
    alloc, alloc_aligned, alloc_array, alloc_layout, alloc_zeroed, alloc_zeroed_layout, free, realloc, realloc_layout,
};
pub use self::collections::append::Append;
pub use self::collections::list::{List, ListMut, OwnList};
pub use self::collections::map::{Map, MapView};
pub use self::collections::pool::{AtomicFields, Pool, PoolView, Ref};
pub use self::collections::team::{BlockList, TeamList, WarpList};
pub use self::launch::buffers::{Own, Scatter};
pub use self::launch::kernel::{Kernel, UnsafeKernel};
pub use self::shared::arena::Arena;
pub use self::shared::heap::SharedHeap;
pub use self::shared::slice::{Shared, SharedAtomic};
pub use self::simt::atomic::{Atomic, AtomicInteger, AtomicValue, Ordering, fence, fence_block};
pub use self::simt::block::ThreadBlock;
pub use self::simt::failure::OutOfMemory;
pub use self::simt::warp::Warp;
pub use self::simt::{math, thread};
pub use self::traits::*;

/// What the macros and `devalloc-host` need. It is no part of the API, and changes in any release.
#[doc(hidden)]
pub mod __internal {
    pub use devalloc_macros::discard;

    pub use crate::abi::{
        CHECKED, Descriptor, Element, Entry, Fault, Freed, GRANULE, Geometry, Header, HeapRegion, Image, Life,
        ListTable, MAX_SLABS, MOST_CHECKED_BYTES, MapHeader, Noted, POISON, Param, Patch, PointerTo, PoolHeader,
        PoolShape, RED, Region, Report, Run, SHARED_ALIGN, STAMP, Slab, SliceOf, SlotShape, Span, Tag, VERSION, Value,
        footprint, signature,
    };
    pub use crate::allocator::handles::Global;
    pub use crate::collections::services::{
        SUMS_PER_THREAD, devalloc_add_bases, devalloc_clear, devalloc_clear_map, devalloc_clear_pool,
        devalloc_copy_flat, devalloc_finish_pool, devalloc_gather_map, devalloc_merge, devalloc_merge_long,
        devalloc_open_map, devalloc_reserve, devalloc_sum_tiles, devalloc_tidy_map,
    };
    pub use crate::hardware::{SCRATCH_BYTES, WARP, barrier, for_host as cpu, print};
    pub use crate::heap::services::devalloc_settle;
    pub use crate::simt::failure::{
        allocation_failed, earlier_launch_failed, end_thread, panicked, report, report_panic,
    };
    pub use crate::simt::module::heap_start;
}
