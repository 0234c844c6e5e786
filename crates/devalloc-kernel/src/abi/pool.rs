//! Pools, as they lie in device memory.
//!
//! A pool's nodes are numbered from zero, and lie in *chunks*: heap blocks that double in size, and never move. A chunk
//! has its nodes, and behind them a [`Tag`] for each.

use bytemuck::{Pod, Zeroable};

/// The address of a pool's own words. All zeros make an empty pool.
///
/// | Part | It has |
/// |---|---|
/// | Drawn | the count of indices that have been handed out for the first time |
/// | Records | for each chunk, its block, the counts of its pieces that are taken and zeroed, and then its `Base` |
/// | Tables | [`TABLES`](Self::TABLES) caches, with a `Base` for each bit length of an index |
/// | Freed | a [`Freed`] |
///
/// Between launches no chunk is refused, every drawn index has a chunk, and the first table is complete.
#[derive(Clone, Copy, Pod, Zeroable, Debug)]
#[repr(transparent)]
pub struct PoolHeader(pub u64);

impl PoolHeader {
    /// The most nodes in a pool. A [`Tag`] names one in 31 bits.
    pub const MOST: u32 = i32::MAX as u32;
    /// The bit lengths of a `u32`, which are 0 to 32. The last never gets a chunk.
    pub const LENGTHS: u32 = 33;
    /// Every access reads a table, so one for all thread blocks would be a hot spot.
    pub const TABLES: u32 = 16;
    pub const WORDS: usize = Self(0).freed() as usize / 8 + 1;
    /// Atomics on one cache line take turns.
    const LINE: u32 = 128;

    #[inline(always)]
    pub fn drawn(self) -> u64 {
        self.0
    }

    #[inline(always)]
    pub const fn freed(self) -> u64 {
        self.table(Self::TABLES)
    }

    /// Zero, or the address of the chunk that has this number. During a launch it can also be odd: one more than the
    /// bytes that the heap has refused, for this chunk or an earlier one.
    #[inline(always)]
    pub const fn block(self, number: u32) -> u64 {
        self.0 + (Self::LINE * (1 + number)) as u64
    }

    #[inline(always)]
    pub fn taken(self, number: u32) -> u64 {
        self.block(number) + 8
    }

    #[inline(always)]
    pub fn zeroed(self, number: u32) -> u64 {
        self.block(number) + 16
    }

    #[inline(always)]
    pub fn base(self, number: u32) -> u64 {
        self.block(number) + 24
    }

    #[inline(always)]
    pub const fn table(self, table: u32) -> u64 {
        self.block(Self::LENGTHS) + (3 * Self::LINE * table) as u64
    }
}

/// The stack of freed nodes: its height, above the count of nodes that threads are claiming.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Freed(pub u64);

impl Freed {
    #[inline(always)]
    pub fn new(height: u32, claims: u32) -> Self {
        Self(u64::from(height) << 32 | u64::from(claims))
    }

    #[inline(always)]
    pub fn height(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// The nodes on the stack that nobody is claiming.
    #[inline(always)]
    pub fn unclaimed(self) -> u32 {
        self.height().saturating_sub(self.0 as u32)
    }
}

/// Tag `i` says whether node `i` is live. Its other bits are level `i` of the stack of freed nodes, which is never
/// higher than there are nodes: one more than a node's index, or zero.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Tag(pub u32);

impl Tag {
    pub const LIVE: u32 = 1 << 31;

    #[inline(always)]
    pub fn is_live(self) -> bool {
        self.0 & Self::LIVE != 0
    }

    /// The freed node at this level.
    #[inline(always)]
    pub fn stacked(self) -> Option<u32> {
        (self.0 & !Self::LIVE).checked_sub(1)
    }
}

/// Where node zero would be if all nodes lay as those of one chunk do, plus one. So it is odd, and zero is no chunk.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Base(pub u64);

impl Base {
    #[inline(always)]
    pub fn is_known(self) -> bool {
        self.0 as u32 != 0
    }
}

/// How the nodes of one type are divided into chunks.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct PoolShape {
    /// The bytes of a node: a multiple of four.
    pub size: u32,
    /// The number of the first chunk. Chunk `n` ends before node `2^n`.
    pub first: u32,
}

/// The nodes from `start` to before `end`.
#[derive(Clone, Copy)]
pub struct Chunk {
    pub number: u32,
    pub start: u64,
    pub end: u64,
    size: u64,
}

impl PoolShape {
    /// The first chunk has at least 8 KiB, and every chunk a multiple of 16 bytes.
    pub const fn of<T>() -> Self {
        assert!(size_of::<T>() < 1 << 30, "a pool's nodes must be smaller than 1 GiB");
        let mut first = 2;
        while (size_of::<T>() + size_of::<Tag>()) << first < 8 << 10 {
            first += 1;
        }
        Self { size: size_of::<T>() as u32, first }
    }

    /// The chunk of the indices that have this bit `length`.
    #[inline(always)]
    pub fn chunk(self, length: u32) -> Chunk {
        let number = length.max(self.first);
        let end = 1 << number;
        Chunk { number, start: if number == self.first { 0 } else { end / 2 }, end, size: self.size.into() }
    }

    /// The address of a node, from the base of its chunk.
    #[inline(always)]
    pub fn node(self, base: Base, index: u32) -> u64 {
        base.0.wrapping_add(u64::from(index) * u64::from(self.size)).wrapping_sub(1)
    }
}

impl Chunk {
    #[inline(always)]
    pub fn bytes(self) -> u64 {
        (self.end - self.start) * (self.size + size_of::<Tag>() as u64)
    }

    #[inline(always)]
    pub fn base(self, block: u64) -> Base {
        Base((block + 1).wrapping_sub(self.start * self.size))
    }

    /// The address of the tag of one of its nodes.
    #[inline(always)]
    pub fn tag(self, base: Base, index: u32) -> u64 {
        (base.0 - 1).wrapping_add(self.end * self.size + (u64::from(index) - self.start) * size_of::<Tag>() as u64)
    }
}
