//! The host's half of devalloc: devices, heaps, buffers, lists, and a safe, typed launch.
//!
//! ```
//! use devalloc::OwnList;
//! use devalloc_host::{Device, Grid};
//!
//! #[devalloc::kernel]
//! fn count_to(limits: &[u32], counts: OwnList<u32>) {
//!     let Some((i, mut counts)) = counts.mine() else { return };
//!     counts.extend(1..=limits[i]);
//! }
//!
//! # fn main() -> devalloc_host::Result<()> {
//! # let ptx = unsafe { devalloc_host::Ptx::from_static("") };
//! let device = Device::cpu()?;
//! let heap = device.heap(1 << 20)?;
//! let module = device.load(ptx, &heap)?; // `ptx` comes from `include_ptx!`
//! let limits = device.upload(&[1u32, 3])?;
//! let mut counts = heap.lists::<u32>(2)?;
//! module.launch(count_to, Grid::covering(2), (&limits, &mut counts))?;
//! assert_eq!(counts.read()?, [vec![1], vec![1, 2, 3]]);
//! # Ok(())
//! # }
//! ```
//!
//! A device has one ordered queue. Whatever reads, changes or frees its memory waits for that, so
//! handles may be dropped in any order and on any thread.
#![warn(missing_docs)]

// The layers, from the bottom. Each uses only those before it, which `tests/layers.rs` checks.
mod report;

mod backend;

mod inspect;

mod runtime;

mod memory;

mod launch;

mod collections;

mod handles;

pub use self::backend::RawModule;
pub use self::collections::{Entries, Flat, Gathered, Lists, Map, Pool};
pub use self::handles::{Device, Heap};
pub use self::launch::{Arguments, Binding, Dimensions, Grid, Module, Ptx, SharedHeapSize};
pub use self::memory::{Buffer, Slice, SliceMut};
pub use self::report::{Cause, ClassStats, Damage, Error, Failure, Leak, Result, Site, Stats};
