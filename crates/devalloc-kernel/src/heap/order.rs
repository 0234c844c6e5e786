//! A call for a block, and how it has ended. Each is packed, since it stays in registers throughout.

use super::metadata::{self, geometry};
use super::slabs::Request;
use crate::abi::{Class, ClassInfo, GRANULE};
use crate::hardware::{afresh, low_bits};

/// What a caller wants, and how far it has got.
#[derive(Clone, Copy)]
pub struct Order {
    /// The low half of the size.
    low: u32,
    /// Its high half, above two flags and the logarithm of the alignment.
    high: u32,
}

impl Order {
    const RECLAIMING: u32 = 1 << 6;
    const COUNTED: u32 = 1 << 7;
    const SIZE: u32 = 8;
    /// Larger sizes count as this one. No heap is that large.
    pub const LARGEST: u64 = u64::MAX >> Self::SIZE;

    /// `align` is a power of two.
    #[inline(always)]
    pub fn new(size: u64, align: u64) -> Self {
        let (size, low, high) = (size.min(Self::LARGEST), align as u32, (align >> 32) as u32);
        let shift = if high != 0 { 32 + high.ilog2() } else { (low | GRANULE).ilog2() };
        Self { low: size as u32, high: ((size >> 32) as u32) << Self::SIZE | shift }
    }

    /// The same order, whose null is to be counted in the heap's statistics.
    #[inline(always)]
    pub fn counted(self) -> Self {
        Self { high: self.high | Self::COUNTED, ..self }
    }

    #[inline(always)]
    pub(super) fn is_counted(self) -> bool {
        self.high & Self::COUNTED != 0
    }

    #[inline(always)]
    pub(super) fn reclaiming(self) -> Self {
        Self { high: afresh(self.high) | Self::RECLAIMING, ..self }
    }

    #[inline(always)]
    pub(super) fn is_reclaiming(self) -> bool {
        afresh(self.high) & Self::RECLAIMING != 0
    }

    /// `request`, as a search for this order must take it.
    #[inline(always)]
    pub(super) fn searching(self, request: Request) -> Request {
        if self.is_reclaiming() { request } else { request.wary() }
    }

    #[inline(always)]
    pub(super) fn size(self) -> u64 {
        u64::from(afresh(self.high) >> Self::SIZE) << 32 | u64::from(afresh(self.low))
    }

    #[inline(always)]
    fn align_shift(self) -> u32 {
        afresh(self.high) % Self::RECLAIMING
    }

    /// The size, rounded up to a multiple of the alignment that is not zero. So its class is aligned too.
    #[inline(always)]
    pub(super) fn padded(self) -> u64 {
        (self.size().saturating_sub(1) | ((1 << self.align_shift()) - 1)) + 1
    }

    /// The class in whose spans the block belongs. Without one, it is a run.
    #[inline(always)]
    pub(super) fn class(self) -> Option<(Class, ClassInfo)> {
        let (class, info, has_spans) = self.nearest_class();
        has_spans.then_some((class, info))
    }

    /// A class that is in the table, and whether it is the block's. This has no branch: a value that
    /// one leaves undefined takes a register throughout the kernel.
    #[inline(always)]
    fn nearest_class(self) -> (Class, ClassInfo, bool) {
        // As in `padded`, with 32 bits.
        let last = afresh(self.low).saturating_sub(1) | low_bits(self.align_shift().min(32));
        let is_small = (afresh(self.high) >> Self::SIZE == 0) & (last < geometry().largest_class);
        let class = Class::of(if is_small { last + 1 } else { 1 });
        let info = metadata::class(class);
        (class, info, is_small & info.has_spans())
    }

    /// Whether a run could serve it where a slot could not.
    #[inline(always)]
    pub(super) fn may_be_run(self) -> bool {
        let (_, info, has_spans) = self.nearest_class();
        let fits = self.padded() <= geometry().bytes(geometry().slabs);
        has_spans & (info.slabs > 1) | !has_spans & fits
    }

    /// A length of extent that would surely serve it.
    #[inline(always)]
    pub(super) fn reach(self) -> u32 {
        if self.may_be_run() { self.request().reach() } else { 1 }
    }

    /// The slabs for that run.
    #[inline(always)]
    pub(super) fn request(self) -> Request {
        let align_shift = self.align_shift().saturating_sub(geometry().slab_shift);
        Request::run(geometry().slabs_for(self.padded()), align_shift, self.nearest_class().2)
    }
}

/// How an attempt has ended: a block's address, or a number too low to be one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Outcome(u64);

impl Outcome {
    /// There is no room.
    pub const EXHAUSTED: Self = Self(0);
    /// There is no room, unless in the stocks of cursors.
    pub const REFUSED: Self = Self(1);
    /// The same, and no run may be tried in the place of a slot before those are drained.
    pub const DEFERRED: Self = Self(2);

    /// One of those three, by its place among them.
    #[inline(always)]
    pub fn failure(place: u32) -> Self {
        Self(place.into())
    }

    #[inline(always)]
    pub fn block(address: u64) -> Self {
        Self(address)
    }

    #[inline(always)]
    pub fn address(self) -> Option<u64> {
        (self.0 > Self::DEFERRED.0).then_some(self.0)
    }
}
