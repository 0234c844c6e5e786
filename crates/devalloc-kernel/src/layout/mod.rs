//! Layer 1: size classes, where the metadata lies, and each atomic word as a value.
//!
//! Nothing here touches memory. The host uses the same code to size, check and draw a heap.

mod class;
mod geometry;
mod image;
mod invariants;
mod notes;
mod report;
mod words;

pub use self::class::{Class, ClassInfo, GRANULE};
pub use self::geometry::{Counter, Descriptor, FAILURE_SHARDS, FAN, Geometry, HUGE_SHARE, MAX_SLABS, Post, Tree};
pub use self::image::Image;
pub use self::notes::{FileName, Life, MOST_CHECKED_BYTES, Note, POISON, Quarantine, RED, footprint};
pub use self::report::{Fault, Report};
pub use self::words::{Cursor, Moves, SlabState, Use};

/// Whether the `checked` feature is on.
pub const CHECKED: bool = cfg!(feature = "checked");

/// Differs between two builds of this crate that cannot share a heap.
pub const LAYOUT_VERSION: u64 =
    mix(hash(env!("CARGO_PKG_VERSION")), size_of::<Descriptor>() as u64) << 1 | CHECKED as u64;

/// One step of FNV-1a, on a whole word.
pub const fn mix(hash: u64, word: u64) -> u64 {
    (hash ^ word).wrapping_mul(0x100_0000_01b3)
}

pub const fn hash(text: &str) -> u64 {
    let (mut hash, mut index) = (0xcbf2_9ce4_8422_2325, 0);
    while index < text.len() {
        hash = mix(hash, text.as_bytes()[index] as u64);
        index += 1;
    }
    hash
}

/// A word whose lowest `count` bits are set, for a count from 1 to 32.
#[inline(always)]
pub const fn low_bits(count: u32) -> u32 {
    u32::MAX.wrapping_shr(32u32.wrapping_sub(count))
}
