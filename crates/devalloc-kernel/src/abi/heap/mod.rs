//! The heap's format: size classes, where each word of the metadata lies and what it means, and the
//! code with which the host creates, resizes, checks and walks it. `docs/heap.md` has the glossary.

mod class;
mod format;
mod geometry;
mod image;
mod invariants;
mod notes;
mod words;

pub use self::class::{Class, ClassInfo, GRANULE};
pub use self::format::Patch;
pub use self::geometry::{Bitmap, Descriptor, Geometry, Hint, MAX_SLABS, SURPLUS_PARTS};
pub use self::image::{Image, Noted, Slab};
pub use self::notes::{FileName, Life, MOST_CHECKED_BYTES, Note, POISON, Quarantine, RED, footprint};
pub use self::words::{Cursor, CursorId, Draw, Extents, Leaf, SlabState, Slots, Summary, Transit, Usage, Use};

/// The bits in use of a leaf, and of a bitmap's word. The model checker gets deep trees from a few slabs.
pub const FAN: u32 = if cfg!(loom) { 2 } else { 32 };
/// The leaves or summaries under a summary.
pub const SUMMARY_FAN: u32 = if cfg!(loom) { 2 } else { 8 };
