//! What checked mode adds to the end of each slab's record, out of the reach of an overrun:
//!
//! ```text
//! the quarantine's counters (used in slab 0 only) | its share of the ring | a note for each 64 bytes
//! ```

use core::ops::Range;

use super::geometry::Geometry;
use crate::abi::CHECKED;

/// The smallest slot in checked mode, so that each block has a note of its own.
const NOTE_SPAN: u32 = 64;
/// The largest heap in checked mode. Positions have 32 bits, and notes take up most of them.
pub const MOST_CHECKED_BYTES: u64 = 48 << 30;
/// What fills a red zone.
pub const RED: u8 = 0xfd;
/// What fills a freed block.
pub const POISON: u8 = 0xdd;

const LEAST_RED_ZONE: u64 = 32;
const MOST_RED_ZONE: u64 = 1024;
/// One thread writes and checks the poison, so only the start of a huge block gets it.
const MOST_POISON: u64 = 32 << 10;

const COUNTER_WORDS: u32 = 8;
const NOTE_WORDS: u32 = 4;
const RING_SHARE: u32 = 32;
/// One thread may have to empty the whole ring.
const MOST_RING: u32 = 1 << 16;

/// The bytes to ask the heap for, for a block of `size` bytes.
#[inline(always)]
pub fn footprint(size: u64) -> u64 {
    if CHECKED { size.saturating_add(LEAST_RED_ZONE).max(NOTE_SPAN.into()) } else { size }
}

/// Where a block is in its life.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Life {
    /// There is no block.
    None,
    Live,
    /// Freed and poisoned, but not yet back in the heap.
    Quarantined,
    /// Freed and poisoned, and found damaged. It stays as evidence.
    Damaged,
}

/// The first word of a block's note: its size above its line above its [`Life`]. The second word is
/// its [`FileName`].
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Note(pub u64);

impl Note {
    pub const NONE: Self = Self(0);
    const MAX_LINE: u32 = (1 << 22) - 1;

    #[inline(always)]
    pub fn live(size: u64, line: u32) -> Self {
        Self(size << 24 | u64::from(line.min(Self::MAX_LINE)) << 2).with(Life::Live)
    }

    #[inline(always)]
    pub fn with(self, life: Life) -> Self {
        Self(self.0 & !3 | life as u64)
    }

    #[inline(always)]
    pub fn life(self) -> Life {
        match self.0 & 3 {
            0 => Life::None,
            1 => Life::Live,
            2 => Life::Quarantined,
            _ => Life::Damaged,
        }
    }

    /// The bytes that were asked for.
    #[inline(always)]
    pub fn size(self) -> u64 {
        self.0 >> 24
    }

    pub fn line(self) -> u32 {
        self.0 as u32 >> 2 & Self::MAX_LINE
    }

    /// The offsets of the red zone, in a slot or run of `room` bytes.
    #[inline(always)]
    pub fn red_zone(self, room: u64) -> Range<u64> {
        self.size()..room.min(self.size() + MOST_RED_ZONE)
    }

    /// The offsets that hold poison once the block is freed.
    #[inline(always)]
    pub fn poisoned(self) -> Range<u64> {
        0..self.size().min(MOST_POISON)
    }
}

/// The address of a source file's name, above its length.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct FileName(pub u64);

impl FileName {
    const MAX_BYTES: usize = (1 << 12) - 1;
    /// For a block whose site is not known.
    pub const NONE: Self = Self(0);

    #[inline(always)]
    pub fn of(name: &'static str) -> Self {
        Self((name.as_ptr() as u64) << 12 | name.len().min(Self::MAX_BYTES) as u64)
    }

    pub fn address(self) -> u64 {
        self.0 >> 12
    }

    pub fn bytes(self) -> u32 {
        self.0 as u32 & Self::MAX_BYTES as u32
    }
}

/// A 64-bit counter of the quarantine.
#[derive(Clone, Copy, Debug)]
pub enum Quarantine {
    /// The blocks that were ever allocated.
    Allocated,
    /// The blocks that ever entered.
    Entered,
    /// The blocks that ever left.
    Left,
    /// How far back from the newest entry a flush has got. It is a hint: any value is correct.
    Swept,
}

impl Geometry {
    /// The length of checked mode's part of a record.
    #[inline(always)]
    pub(super) fn checked_words(&self) -> u32 {
        if CHECKED { COUNTER_WORDS + 2 * RING_SHARE + self.slab_size() / NOTE_SPAN * NOTE_WORDS } else { 0 }
    }

    #[inline(always)]
    fn checked_part(&self, slab: u32) -> u32 {
        self.state(slab) + self.record_words - self.checked_words()
    }

    #[inline(always)]
    pub fn quarantine(&self, counter: Quarantine) -> u32 {
        self.checked_part(0) + 2 * counter as u32
    }

    /// The 64-bit entry of the ring for a ticket: the address of a quarantined block, or zero.
    #[inline(always)]
    pub fn ring_entry(&self, ticket: u64) -> u32 {
        let index = ticket.checked_rem((self.slabs * RING_SHARE).min(MOST_RING).into()).unwrap_or(0) as u32;
        self.checked_part(index / RING_SHARE) + COUNTER_WORDS + 2 * (index % RING_SHARE)
    }

    /// Two 64-bit words, a [`Note`] and a [`FileName`], for the block at `offset` in a slab.
    #[inline(always)]
    pub fn note(&self, slab: u32, offset: u32) -> u32 {
        self.checked_part(slab) + COUNTER_WORDS + 2 * RING_SHARE + offset / NOTE_SPAN * NOTE_WORDS
    }
}
