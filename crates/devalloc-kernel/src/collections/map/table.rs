//! A map's one heap block: a [`Control`] for each bucket, and behind them all the slots.
//!
//! The controls are a small part, which tends to stay in the cache. So a call touches about one slot in memory.

use super::bucket::Control;
use super::key::Hash;
use crate::abi::{GRANULE, SlotShape};
use crate::simt::module::heap_start;

/// From the top: the block's offset in the heap in granules, the bit length of the number of buckets, and whether keys
/// may lie beyond their [`REACH`](Self::REACH). The lowest [`SPARE_BITS`](Self::SPARE_BITS) are zeros.
#[derive(Clone, Copy, PartialEq)]
pub struct Table(pub u64);

impl Table {
    /// That of a map without a block. It has no buckets.
    pub const NONE: Self = Self(0);
    pub const SPARE_BITS: u32 = 23;
    /// Slots are counted in 32 bits.
    pub const MOST_BUCKETS: u32 = 1 << 28;
    /// The buckets in which a key may lie. It keeps searches short even in a table that a crowd has filled to the brim.
    const REACH: u32 = if cfg!(loom) { 1 } else { 32 };
    const FAR: u64 = 1 << Self::SPARE_BITS;
    const LENGTH: u32 = Self::SPARE_BITS + 1;
    const OFFSET: u32 = Self::LENGTH + 5;

    /// `buckets` is a power of two.
    #[inline(always)]
    pub fn new(block: u64, buckets: u32) -> Self {
        let offset = (block - heap_start()) / u64::from(GRANULE);
        Self(offset << Self::OFFSET | u64::from(buckets.trailing_zeros() + 1) << Self::LENGTH)
    }

    #[inline(always)]
    pub fn bytes(shape: SlotShape, buckets: u32) -> u64 {
        8 * u64::from(buckets) * (1 + u64::from(Control::SLOTS) * u64::from(shape.words()))
    }

    #[inline(always)]
    pub fn block(self) -> u64 {
        heap_start() + (self.0 >> Self::OFFSET) * u64::from(GRANULE)
    }

    #[inline(always)]
    pub fn buckets(self) -> u32 {
        1 << (self.0 as u32 >> Self::LENGTH & 31) >> 1
    }

    /// The same table, in which a key may lie anywhere. That is for hundreds of keys whose hashes are alike.
    #[inline(always)]
    pub fn far(self) -> Self {
        Self(self.0 | Self::FAR)
    }

    /// Bucket number `probe` of those in which a key may lie. It lies in none behind one that has an empty slot.
    #[inline(always)]
    pub fn bucket(self, hash: Hash, probe: u32) -> Option<u32> {
        let is_near = probe < Self::REACH || self.0 & Self::FAR != 0;
        (is_near && probe < self.buckets())
            .then(|| hash.home().wrapping_add(probe.wrapping_mul(hash.step())) & (self.buckets() - 1))
    }

    #[inline(always)]
    pub fn control(self, bucket: u32) -> u64 {
        self.block() + 8 * u64::from(bucket)
    }

    #[inline(always)]
    pub fn slot(self, shape: SlotShape, bucket: u32, slot: u32) -> u64 {
        self.control(self.buckets()) + 8 * u64::from(Control::SLOTS * bucket + slot) * u64::from(shape.words())
    }
}
