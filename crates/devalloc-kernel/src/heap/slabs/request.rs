//! What a search for slabs wants, and where it may lie.

use super::leftovers;
use crate::abi::FAN;
use crate::hardware::afresh;
use crate::heap::metadata::geometry;

/// A run is huge if the heap holds fewer than this many of it.
const HUGE_SHARE: u32 = if cfg!(loom) { 2 } else { 8 };

/// A number of slabs, and either how many times they are wanted or how they are aligned. It takes
/// one register through the deepest calls of the allocator.
#[derive(Clone, Copy)]
pub struct Request(u32);

impl Request {
    const NUMBER: u32 = 23;
    const SLACK: u32 = 1 << 29;
    const STOCK: u32 = 1 << 30;
    const PACKED: u32 = 1 << 31;

    /// From one to `most` spans of `slabs` slabs each. `most` is at most 32.
    #[inline(always)]
    pub fn stock(slabs: u32, most: u32) -> Self {
        Self(slabs | most << Self::NUMBER | Self::STOCK)
    }

    /// A run whose address is a multiple of 2^`align_shift` slabs. One that `replaces_a_slot` is for
    /// extents that are too short for a span.
    #[inline(always)]
    pub fn run(slabs: u32, align_shift: u32, replaces_a_slot: bool) -> Self {
        let is_packed = slabs > 1 && (replaces_a_slot || slabs > geometry().slabs / HUGE_SHARE);
        Self(slabs | align_shift << Self::NUMBER | if is_packed { Self::PACKED } else { 0 })
    }

    /// The same, but only at a multiple of its alignment, or without one of its length, in an extent
    /// that has such a place wherever it starts.
    #[inline(always)]
    pub fn with_slack(self) -> Self {
        Self(afresh(self.0) | Self::SLACK)
    }

    /// With slack, if the heap may have leftover stocks.
    #[inline(always)]
    pub fn wary(self) -> Self {
        if self.least() > 1 && leftovers::are_suspected(self.is_stock()) { self.with_slack() } else { self }
    }

    #[inline(always)]
    pub fn has_slack(self) -> bool {
        afresh(self.0) & Self::SLACK != 0
    }

    /// Whether it can have no place before the stocks are drained.
    #[inline(always)]
    pub fn must_wait(self) -> bool {
        self.has_slack() & self.is_packed()
    }

    /// The length of extent to search for.
    #[inline(always)]
    pub fn sought(self) -> u32 {
        let step = if self.alignment() > 1 { self.alignment() } else { self.least() };
        self.least() + if self.has_slack() { step - 1 } else { 0 }
    }

    /// Its place in such an extent, which starts at `first`.
    #[inline(always)]
    pub fn place(self, first: u32) -> u32 {
        if self.has_slack() && self.alignment() == 1 { self.round_up(first) } else { self.aligned(first) }
    }

    #[inline(always)]
    fn number(self) -> u32 {
        afresh(self.0) >> Self::NUMBER & 0x3f
    }

    #[inline(always)]
    pub fn least(self) -> u32 {
        afresh(self.0) & ((1 << Self::NUMBER) - 1)
    }

    #[inline(always)]
    pub fn most(self) -> u32 {
        self.least() * if self.is_stock() { self.number() } else { 1 }
    }

    /// A length of extent that has a place for it, wherever it starts.
    #[inline(always)]
    pub fn reach(self) -> u32 {
        self.least() + self.alignment() - 1
    }

    #[inline(always)]
    pub fn is_stock(self) -> bool {
        afresh(self.0) & Self::STOCK != 0
    }

    /// In slabs.
    #[inline(always)]
    fn alignment(self) -> u32 {
        if self.is_stock() { 1 } else { 1 << self.number() }
    }

    /// Whether it must lie at the start of an extent, since a place in the middle could waste much of that.
    #[inline(always)]
    pub fn is_packed(self) -> bool {
        afresh(self.0) & Self::PACKED != 0
    }

    /// The first slab from `slab` on whose address is aligned for it.
    #[inline(always)]
    pub fn aligned(self, slab: u32) -> u32 {
        slab + (((geometry().address(slab) >> geometry().slab_shift) as u32).wrapping_neg() & (self.alignment() - 1))
    }

    /// The first place from `slab` on that will do in the middle of an extent: a multiple of its
    /// length, so that requests of one length leave no gaps between them.
    #[inline(always)]
    pub fn round_up(self, slab: u32) -> u32 {
        if self.least() == 1 && self.most() == FAN {
            // A whole leaf is taken in one step.
            return slab.next_multiple_of(FAN);
        }
        if self.least() == 1 || self.is_packed() {
            return self.aligned(slab);
        }
        let origin = self.aligned(0);
        let last = slab.saturating_sub(origin) + self.least() - 1;
        origin + last - last % self.least().max(1)
    }
}
