//! Where each word of a heap's metadata lies. Positions count 32-bit words from its start:
//!
//! ```text
//! counters | failures | one record a class | cursors | hints | bitmaps | leaves | summaries | one record a slab
//! ```
//!
//! Only the slabs' records grow with the heap. The rest is sized for its maximum.

use bytemuck::{Pod, Zeroable};

use super::class::{Class, ClassInfo, GRANULE};
use super::words::{Cursor, CursorId, Summary};
use super::{FAN, SUMMARY_FAN};

/// The most slabs in a heap.
pub const MAX_SLABS: u32 = Cursor::MAX_SLAB;
/// The number of places in which failed requests are counted.
pub const FAILURE_SHARDS: u32 = if cfg!(loom) { 1 } else { 32 };

/// Every free of a whole span may change the surplus, which is too much for one word.
pub const SURPLUS_PARTS: u32 = if cfg!(loom) { 1 } else { 4 };

const MAX_DEPTH: usize = 6;
const MAX_SHARDS: u32 = 1024;
/// Words in a cache line. Words that are busy at the same time get a line each.
const LINE: u32 = 32;
/// Words in a sector, the unit in which memory moves.
const SECTOR: u32 = 8;

/// A number of which a heap has one. They guide its choices, and guard no memory.
#[derive(Clone, Copy, Debug)]
pub enum Hint {
    /// Where to look for vacant slabs next.
    Rover,
    /// A `Usage`.
    Usage,
    /// The most slabs that a refiller has seen in use.
    Peak,
    /// Counts some of the frees. A change shows that one was in flight.
    Frees,
    /// Not zero if all spans may be mere stocks, left over in a heap that has been empty.
    Leftovers,
    /// 64 bits: the last refusal, while the heap has stayed that full.
    Refusal,
    /// The slabs that long requests are trying to claim, once they have lost a race.
    Claiming,
}

impl Hint {
    #[inline(always)]
    pub const fn position(self) -> u32 {
        self as u32 * LINE
    }
}

/// A set with levels: a bit above is set if the word below it is not zero.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Bitmap(u32);

impl Bitmap {
    /// The leaves that have a vacant slab.
    pub const VACANT: Self = Self(0);

    /// The spans of `class` that have a free slot, by their first slabs.
    #[inline(always)]
    pub const fn partial(class: Class) -> Self {
        Self(1 + class.index())
    }
}

/// A heap's addresses and sizes. All zeros stand for no heap.
#[derive(Clone, Copy, Pod, Zeroable, Debug)]
#[repr(C)]
pub struct Geometry {
    /// The address of the first slab, aligned to a slab's size.
    pub blocks: u64,
    /// The address of the metadata, aligned to a cache line.
    pub metadata: u64,
    /// The address of the device's [`Report`](crate::abi::Report).
    pub report: u64,
    pub slabs: u32,
    pub slab_shift: u32,
    /// The size of the largest class.
    pub largest_class: u32,
    pub classes: u32,
    /// The most slabs in a span.
    longest_span: u32,
    /// The most cursors that a class can have.
    pub shards: u32,
    /// Those that it has now, less one.
    pub shard_mask: u32,
    /// The number of levels in a bitmap. Level 0 is the lowest.
    pub depth: u32,
    /// The highest level of summaries in use. Level 0 is the leaves.
    pub height: u32,
    /// The length of each bitmap.
    pub bitmap_words: u32,
    /// The length of each slab's record.
    pub record_words: u32,
    /// The hints that each class has on where its holes are: a power of two.
    keys: u32,
    last_holes: u32,
    bitmaps: u32,
    leaves: u32,
    records: u32,
}

impl Geometry {
    /// The `Transit` of all cursors.
    pub const TRANSIT: u32 = Hint::Claiming.position() + LINE;
    const FAILURES: u32 = Self::TRANSIT + LINE;
    const CLASSES: u32 = Self::FAILURES + FAILURE_SHARDS * LINE;
    const CLASS_WORDS: u32 = LINE + MAX_SHARDS / 32 + SURPLUS_PARTS * LINE;
    const CURSORS: u32 = Self::CLASSES + Class::COUNT as u32 * Self::CLASS_WORDS;

    #[inline(always)]
    pub fn slab_size(&self) -> u32 {
        1 << self.slab_shift
    }

    /// The bytes in `slabs` slabs.
    #[inline(always)]
    pub fn bytes(&self, slabs: u32) -> u64 {
        u64::from(slabs) << self.slab_shift
    }

    /// The slabs that `size` bytes take, which are at least one and no more than the heap has.
    #[inline(always)]
    pub fn slabs_for(&self, size: u64) -> u32 {
        ((size - 1) >> self.slab_shift) as u32 + 1
    }

    #[inline(always)]
    pub fn address(&self, slab: u32) -> u64 {
        self.blocks + self.bytes(slab)
    }

    /// The slab that holds `address`, and the offset in it.
    #[inline(always)]
    pub fn locate(&self, address: u64) -> Option<(u32, u32)> {
        let slab = address.wrapping_sub(self.blocks) >> self.slab_shift;
        (slab < u64::from(self.slabs)).then_some((slab as u32, address as u32 & (self.slab_size() - 1)))
    }

    /// The bytes of metadata that a heap of `slabs` slabs needs.
    pub fn metadata_bytes(&self, slabs: u32) -> u64 {
        4 * u64::from(self.state(slabs))
    }

    /// Two 64-bit words: a count of failed requests, and the size of one.
    #[inline(always)]
    pub fn failures(shard: u32) -> u32 {
        Self::FAILURES + shard % FAILURE_SHARDS * LINE
    }

    /// The `Transit` of a class's cursors.
    #[inline(always)]
    pub fn transit(class: Class) -> u32 {
        Self::CLASSES + class.index() * Self::CLASS_WORDS
    }

    /// A hint, in [`SURPLUS_PARTS`] parts that add up to it: the class's sparse spans, less its open cursors.
    #[inline(always)]
    pub fn surplus(class: Class, part: u32) -> u32 {
        Self::transit(class) + (2 + part % SURPLUS_PARTS) * LINE
    }

    /// The word that holds a cursor's bit, which is set while it is open.
    #[inline(always)]
    pub fn open(cursor: CursorId) -> u32 {
        Self::transit(cursor.class()) + LINE + cursor.shard() / 32
    }

    /// A `Cursor`.
    #[inline(always)]
    pub fn cursor(cursor: CursorId) -> u32 {
        Self::CURSORS + u32::from(cursor) * SECTOR
    }

    /// A hint: where thread blocks with this `key` have last found holes of `class`.
    #[inline(always)]
    pub fn last_holes(&self, class: Class, key: u32) -> u32 {
        self.last_holes + class.index() * self.keys + (key & (self.keys - 1))
    }

    /// The start of a bitmap, where its top word lies. [`Descriptor::levels`] count from here.
    #[inline(always)]
    pub fn root(&self, bitmap: Bitmap) -> u32 {
        self.bitmaps + bitmap.0 * self.bitmap_words
    }

    /// A `Leaf`.
    #[inline(always)]
    pub fn leaf(&self, index: u32) -> u32 {
        self.leaves + 2 * index
    }

    /// The logarithm of the number of slabs under a summary of `level`, or under a leaf.
    #[inline(always)]
    pub const fn summary_shift(level: u32) -> u32 {
        FAN.ilog2() + level * SUMMARY_FAN.ilog2()
    }

    /// A `SlabState`.
    #[inline(always)]
    pub fn state(&self, slab: u32) -> u32 {
        self.records + slab * self.record_words
    }

    /// The number of words of slot bits in a slab's record.
    #[inline(always)]
    pub fn slot_words(&self) -> u32 {
        (self.slab_size() / GRANULE).div_ceil(32)
    }

    /// The word that holds the bit of a slot in the span at `slab`. It is set while the slot is handed out.
    #[inline(always)]
    pub fn bits(&self, slab: u32, slot: u32) -> u32 {
        self.state(slab) + 2 + slot / 32
    }
}

/// All that a kernel knows of its heap. The host writes it into the module's constant memory.
#[derive(Clone, Copy, Pod, Zeroable, Debug)]
#[repr(C)]
pub struct Descriptor {
    pub geometry: Geometry,
    /// Where each level starts in a bitmap.
    pub levels: [u32; MAX_DEPTH],
    /// Where the leaves start, and each level of summaries.
    pub summaries: [u32; MAX_DEPTH],
    pub classes: [ClassInfo; Class::COUNT],
}

impl Descriptor {
    /// A heap without addresses or slabs, which can grow to `max_slabs`.
    pub fn new(slab_shift: u32, max_slabs: u32) -> Self {
        let mut this = Self::zeroed();
        let geometry = &mut this.geometry;
        geometry.slab_shift = slab_shift;
        geometry.classes = (Class::of(4 * geometry.slab_size()).index() + 1).min(Class::COUNT as u32);
        geometry.largest_class = Class::at(geometry.classes - 1).size();
        // One block keeps a whole span, and a small heap has too few slabs for a long one of each class.
        geometry.longest_span = if max_slabs >= if cfg!(loom) { 3 } else { 1024 } { Class::LONGEST_SPAN } else { 1 };
        geometry.shards = shards(max_slabs);

        let (mut bits, mut end) = (max_slabs, LINE);
        while bits > FAN {
            bits = bits.div_ceil(FAN);
            this.levels[geometry.depth as usize] = end;
            geometry.depth += 1;
            // A search may look one word past the last.
            end += (bits + 1).next_multiple_of(LINE);
        }
        geometry.depth += 1;
        geometry.bitmap_words = end;
        geometry.keys = (32 * geometry.shards).min(MAX_SHARDS);
        geometry.last_holes = Geometry::cursor(CursorId::new(Class::at(0), geometry.shards)).next_multiple_of(LINE);
        geometry.bitmaps = geometry.last_holes(Class::at(geometry.classes), 0);
        geometry.leaves = geometry.root(Bitmap::partial(Class::at(geometry.classes)));
        geometry.records = geometry.leaves;
        for (level, start) in (0..=height(max_slabs)).zip(&mut this.summaries) {
            *start = geometry.records;
            geometry.records += (2 * max_slabs.div_ceil(1 << Geometry::summary_shift(level))).next_multiple_of(LINE);
        }
        geometry.record_words = (2 + geometry.slot_words()).next_multiple_of(SECTOR) + geometry.checked_words();
        this
    }

    /// Sets the number of slabs, and what depends on it.
    pub fn resize(&mut self, slabs: u32) {
        let geometry = &mut self.geometry;
        (geometry.slabs, geometry.height, geometry.shard_mask) = (slabs, height(slabs), shards(slabs) - 1);
        for (class, info) in geometry.all_classes().zip(&mut self.classes) {
            *info = ClassInfo::new(class, geometry.slab_size(), geometry.longest_span);
        }
    }
}

impl Geometry {
    pub fn all_classes(&self) -> impl Iterator<Item = Class> + use<> {
        (0..self.classes).map(Class::at)
    }
}

/// The most cursors for one class.
fn shards(slabs: u32) -> u32 {
    let slabs_each = if cfg!(loom) { 2 } else { 128 };
    1 << (slabs / slabs_each).clamp(1, MAX_SHARDS).ilog2()
}

/// The lowest level of which one summary covers `slabs`, or as many as any can.
fn height(slabs: u32) -> u32 {
    (1..).find(|&level| 1 << Geometry::summary_shift(level) >= slabs.min(Summary::MOST_SLABS)).unwrap_or(1)
}
