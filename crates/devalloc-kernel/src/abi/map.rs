//! Maps, as the host lays them out.

use bytemuck::{Pod, Zeroable};

/// The words outside the heap that lead to a map's table. All zeros make an empty map.
///
/// | Cache lines | Their `u64` |
/// |---|---|
/// | One for each of the [`GATES`](Self::GATES) | the gate, and its share of the `Census` |
/// | `JOB_WORDS` more | one each, for the threads that rebuild the table |
#[derive(Clone, Copy, Pod, Zeroable, Debug)]
#[repr(C)]
pub struct MapHeader {
    pub address: u64,
    /// The keys that every table should have room for.
    pub hint: u64,
}

impl MapHeader {
    pub const GATES: u32 = if cfg!(loom) { 2 } else { 16 };
    const JOB_WORDS: u32 = 6;
    /// The `u64` in a cache line. Atomics on one line take turns.
    const LINE: u32 = 16;
    /// The `u64` in a header.
    pub const WORDS: usize = ((Self::GATES + Self::JOB_WORDS) * Self::LINE) as usize;

    #[inline(always)]
    pub fn gate(self, gate: u32) -> u64 {
        self.address + u64::from(8 * Self::LINE * gate)
    }

    #[inline(always)]
    pub fn census(self, gate: u32) -> u64 {
        self.gate(gate) + 8
    }

    #[inline(always)]
    pub fn job(self, word: u32) -> u64 {
        self.gate(Self::GATES + word)
    }

    /// The number of keys, from a copy of a header's words between launches.
    pub fn keys(words: &[u64]) -> usize {
        let census = |gate| words[Self::zeroed().census(gate) as usize / 8];
        Census::sum((0..Self::GATES).map(census)).live() as usize
    }
}

/// How many slots of a map's table are taken. Each gate has a share, which wraps, and means nothing alone.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(8))]
pub struct Census {
    /// The slots that have a key.
    pub used: u32,
    /// Those of them whose key has been removed.
    pub removed: u32,
}

impl Census {
    #[inline(always)]
    pub fn sum(shares: impl Iterator<Item = u64>) -> Self {
        bytemuck::cast(shares.fold(0, u64::wrapping_add))
    }

    #[inline(always)]
    pub fn live(self) -> u32 {
        self.used.wrapping_sub(self.removed)
    }
}

/// The layout of a map's slots: the key, then the value, with zeros between and up to a whole `u64`.
#[derive(Clone, Copy, Pod, Zeroable, Debug)]
#[repr(C, align(8))]
pub struct SlotShape {
    pub key_bytes: u32,
    /// 4 or 8.
    pub value_bytes: u32,
}

impl SlotShape {
    #[inline(always)]
    pub const fn of<K, V>() -> Self {
        const { assert!(size_of::<K>() < 1 << 31, "a map's key must be smaller than 2 GiB") };
        Self { key_bytes: size_of::<K>() as u32, value_bytes: size_of::<V>() as u32 }
    }

    #[inline(always)]
    pub const fn value_offset(self) -> u32 {
        (self.key_bytes + self.value_bytes - 1) & !(self.value_bytes - 1)
    }

    /// The `u64` that have a part of the key, or of the zeros behind it.
    #[inline(always)]
    pub const fn key_words(self) -> u32 {
        self.value_offset().div_ceil(8)
    }

    /// The bits of one of those words that are not the value's.
    #[inline(always)]
    pub const fn key_bits(self, word: u32) -> u64 {
        if 8 * word + 4 == self.value_offset() { u32::MAX as u64 } else { u64::MAX }
    }

    #[inline(always)]
    pub const fn words(self) -> u32 {
        self.value_offset() / 8 + 1
    }
}
