//! Which slabs are vacant.

use super::word;
use crate::abi::heap::FAN;

/// A bit for each of [`FAN`] slabs, which is set while nobody owns it.
///
/// A claim that goes on into the next leaf *holds* the last slabs of this one until it knows whether
/// it gets them all. Nobody else can take those, but they still count as vacant.
///
/// A leaf is *watched* from the time that a summary is made from it until the next release in it.
/// Whoever changes it meanwhile tells the summaries.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Leaf(u64);
word!(Leaf(u64));

impl Leaf {
    const HELD: u32 = 32;
    const ALL: u32 = u32::MAX >> (32 - FAN);
    /// Setting this bit starts to watch the leaf.
    pub const WATCHED: u64 = 1 << 63;
    /// Clearing these bits takes the held slabs for good.
    pub const HOLD: u64 = 0xff << Self::HELD;

    /// One that is wholly `vacant`, or wholly taken. A claim leaves it watched.
    #[inline(always)]
    pub const fn uniform(vacant: bool, watched: bool) -> Self {
        Self(if vacant { Self::ALL as u64 } else { 0 } | if watched || !vacant { Self::WATCHED } else { 0 })
    }

    #[inline(always)]
    pub const fn new(vacant: u32) -> Self {
        Self(vacant as u64)
    }

    /// The slabs that can be taken now.
    #[inline(always)]
    pub const fn available(self) -> u32 {
        self.0 as u32
    }

    /// Those, and the held ones.
    #[inline(always)]
    pub const fn vacant(self) -> u32 {
        self.available() | (Self::ALL & !((Self::ALL as u64 >> (self.0 >> Self::HELD) as u8) as u32))
    }

    #[inline(always)]
    pub const fn is_watched(self) -> bool {
        self.0 & Self::WATCHED != 0
    }

    /// The bits that differ between available `slabs`, the leaf's last, and held ones.
    #[inline(always)]
    pub const fn holding(slabs: u32) -> u64 {
        (slabs.count_ones() as u64) << Self::HELD | slabs as u64
    }
}
