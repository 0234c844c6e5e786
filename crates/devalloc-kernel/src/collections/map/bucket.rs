//! The word that says what a bucket's eight slots hold.

use bytemuck::{Pod, Zeroable};

use super::key::Hash;
use crate::hardware::low_bits;

/// What a slot holds. Once it has a key, it has that key for as long as its table lives.
///
/// ```text
/// Empty -> Busy -> Live -> Removed
///           ^                 |
///           +-----------------+
/// ```
#[derive(Clone, Copy)]
pub enum State {
    Empty,
    Removed(Hash),
    /// One thread writes the entry of a key with such a hash.
    Busy(Hash),
    Live(Hash),
}

impl State {
    #[inline(always)]
    fn byte(self) -> u32 {
        match self {
            Self::Empty => 0,
            Self::Removed(hash) => hash.tag() >> 1,
            Self::Busy(hash) => hash.tag() >> 1 | 0x40,
            Self::Live(hash) => hash.tag() | 0x80,
        }
    }
}

/// A byte for the [`State`] of each slot. Zero is an empty bucket.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Control(pub u64);

/// The lowest bit of each byte.
const ONES: u32 = u32::MAX / 0xff;

impl Control {
    pub const SLOTS: u32 = if cfg!(loom) { 2 } else { 8 };

    /// The slots that are in this `state`. For one with a hash, that includes some with other hashes.
    #[inline(always)]
    pub fn slots(self, state: State) -> Slots {
        self.high_bits(|bytes| {
            let differences = bytes ^ (state.byte() * ONES);
            !(((differences & (0x7f * ONES)) + 0x7f * ONES) | differences)
        })
    }

    #[inline(always)]
    pub fn live(self) -> Slots {
        self.high_bits(|bytes| bytes)
    }

    /// The slots whose byte has its highest bit set after `test`, which gets four at a time.
    #[inline(always)]
    fn high_bits(self, test: impl Fn(u32) -> u32) -> Slots {
        let (low, high) = (test(self.0 as u32) & (0x80 * ONES), test((self.0 >> 32) as u32) & (0x80 * ONES));
        Slots((low >> 7 | high >> 3).wrapping_mul(0x0102_0408) >> 24 & low_bits(Self::SLOTS))
    }

    #[inline(always)]
    pub fn with(self, slot: u32, state: State) -> Self {
        Self(self.0 & !(0xff << (8 * slot)) | u64::from(state.byte()) << (8 * slot))
    }

    /// The bits that change when a busy slot becomes live.
    #[inline(always)]
    pub fn publication(slot: u32, hash: Hash) -> u64 {
        u64::from(State::Busy(hash).byte() ^ State::Live(hash).byte()) << (8 * slot)
    }
}

/// Some slots of a bucket, a bit each. It gives their numbers, from the lowest.
#[derive(Clone, Copy)]
pub struct Slots(pub u32);

impl Slots {
    pub const NONE: Self = Self(0);

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    pub fn has(self, slot: u32) -> bool {
        self.0 >> slot & 1 != 0
    }
}

impl Iterator for Slots {
    type Item = u32;

    #[inline(always)]
    fn next(&mut self) -> Option<u32> {
        let first = (!self.is_empty()).then(|| self.0.trailing_zeros());
        self.0 &= self.0.wrapping_sub(1);
        first
    }
}
