//! Where the long extents of vacant slabs are.

use super::word;
use crate::abi::heap::FAN;

/// The lengths of the extents of vacant slabs in a part of the heap.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct Extents {
    /// That of the one at its start.
    pub first: u32,
    pub longest: u32,
    /// That of the one at its end.
    pub last: u32,
}

impl Extents {
    /// Those of a leaf's `vacant` slabs.
    #[inline(always)]
    pub const fn of_leaf(vacant: u32) -> Self {
        let (mut rest, mut longest) = if vacant == u32::MAX { (0, 32) } else { (vacant, 0) };
        while rest != 0 {
            (rest, longest) = (rest & rest >> 1, longest + 1);
        }
        Self { first: vacant.trailing_ones(), longest, last: (vacant << (32 - FAN)).leading_ones() }
    }

    /// Those of this part, which has `slabs` slabs, and the `next` one, which has `more`.
    #[inline(always)]
    pub fn then(self, slabs: u32, next: Self, more: u32) -> Self {
        Self {
            first: if self.first == slabs { slabs + next.first } else { self.first },
            longest: self.longest.max(next.longest).max(self.last + next.first),
            last: if next.last == more { self.last + more } else { next.last },
        }
    }
}

/// What is known of the [`Extents`] of a part of the heap.
///
/// A survey sets both marks as it begins, and fills in the extents as it ends. A claim below clears
/// `EXACT`, which leaves them an upper bound. A release clears `BOUND` too.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Summary(u64);
word!(Summary(u64));

impl Summary {
    /// The most slabs that one summary covers.
    pub const MOST_SLABS: u32 = 1 << Self::BITS;
    const BITS: u32 = 20;
    pub const SURVEYOR: u64 = 1 << 61;
    pub const EXACT: u64 = 1 << 62;
    pub const BOUND: u64 = 1 << 63;

    #[inline(always)]
    const fn encode(Extents { first, longest, last }: Extents) -> u64 {
        // If an end needs all its bits, `longest` is the same.
        let ends = ((first % Self::MOST_SLABS) as u64) << Self::BITS | (last % Self::MOST_SLABS) as u64;
        ends << (Self::BITS + 1) | longest as u64
    }

    /// That of a part in which `vacant` slabs will be vacant, all or none, when its surveyor has done.
    #[inline(always)]
    pub const fn uniform(vacant: u32) -> Self {
        Self(
            Self::encode(Extents { first: vacant, longest: vacant, last: vacant })
                | Self::SURVEYOR
                | Self::EXACT
                | Self::BOUND,
        )
    }

    #[inline(always)]
    pub const fn has_surveyor(self) -> bool {
        self.has(Self::SURVEYOR)
    }

    #[inline(always)]
    pub const fn has(self, mark: u64) -> bool {
        self.0 & mark != 0
    }

    #[inline(always)]
    pub const fn is_exact(self) -> bool {
        self.0 & (Self::EXACT | Self::SURVEYOR) == Self::EXACT
    }

    /// Whether a survey may begin: it is not exact, and has no surveyor.
    #[inline(always)]
    pub const fn wants_survey(self) -> bool {
        !self.has(Self::EXACT | Self::SURVEYOR)
    }

    /// An upper bound for each of the extents, in a part of so many `slabs`.
    #[inline(always)]
    pub fn bound(self, slabs: u32) -> Extents {
        let longest = self.0 as u32 % (2 * Self::MOST_SLABS);
        let end = |number: u32| {
            (self.0 >> (number * Self::BITS + 1)) as u32 % Self::MOST_SLABS + (longest & Self::MOST_SLABS)
        };
        let or_all = |length| if self.has(Self::BOUND) { length } else { slabs };
        Extents { longest: or_all(longest), last: or_all(end(1)), first: or_all(end(2)) }
    }

    /// This summary as a survey begins. It keeps its bound until the end.
    #[inline(always)]
    pub fn surveyed(self, slabs: u32) -> Self {
        Self(Self::encode(self.bound(slabs)) | Self::SURVEYOR | Self::EXACT | Self::BOUND)
    }

    /// Flipping these bits ends the survey, whatever has happened to the marks.
    #[inline(always)]
    pub const fn finding(self, extents: Extents) -> u64 {
        (self.0 & !(Self::EXACT | Self::BOUND)) ^ Self::encode(extents)
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn extents_join_across_leaves() {
        let [low, full, high] = [0xf000_0e01, u32::MAX, 0x8000_0003].map(Extents::of_leaf);
        assert_eq!(low, Extents { first: 1, longest: 4, last: 4 });
        assert_eq!(low.then(32, full, 32).then(64, high, 32), Extents { first: 1, longest: 38, last: 1 });
        assert_eq!(
            Extents::default().then(0, full, 32).then(32, high, 32),
            Extents { first: 34, longest: 34, last: 1 }
        );
    }

    #[test]
    fn a_claim_leaves_a_bound_and_a_release_leaves_nothing() {
        const ALL: u32 = Summary::MOST_SLABS;
        let (all, some) = (Extents { first: ALL, longest: ALL, last: ALL }, Extents { first: 1, longest: 5, last: 3 });
        let ended = |summary: Summary, extents| Summary(summary.0 ^ summary.finding(extents));
        let without = |summary: Summary, marks: u64| Summary(summary.0 & !marks);
        let begun = Summary(0).surveyed(ALL);
        assert!(begun.bound(ALL) == all && !begun.is_exact() && !without(begun, Summary::EXACT).wants_survey());
        assert!(ended(begun, some).is_exact() && ended(begun, all).bound(1) == all);

        let claimed = ended(without(begun, Summary::EXACT), some);
        assert!(claimed.wants_survey() && claimed.bound(ALL) == some && claimed.surveyed(ALL).bound(ALL) == some);
        let released = ended(without(begun, Summary::EXACT | Summary::BOUND), some);
        assert!(released.wants_survey() && released.bound(ALL) == all);
    }
}
