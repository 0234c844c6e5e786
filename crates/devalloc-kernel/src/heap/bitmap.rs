//! Bitmaps with levels.
//!
//! A bit mirrors a fact that one atomic operation makes true and another false, such as "this span
//! has a free slot" or "the word below is not zero". Whoever changes the fact flips the bit. Two flips
//! can arrive in the wrong order, so a flip that finds its work done waits for the opposite one,
//! which is on its way. Hence a bit can be set for too long, but it is missing only while the thread
//! that will set it runs.
//!
//! Flips and searches are relaxed: a bit only says where to look, and what is found there is checked.

use core::sync::atomic::Ordering::{self, AcqRel, Relaxed};

use super::metadata::{geometry, level_start, random, word};
use crate::abi::{Bitmap, FAN};
use crate::hardware::{self, Atom, Cell, InGlobal, Op};

impl Bitmap {
    /// The word of `level` that holds bit `index`.
    #[inline(always)]
    fn word(self, level: u32, index: u32) -> InGlobal<u32> {
        word(geometry().root(self) + level_start(level) + index / FAN)
    }

    #[inline(always)]
    pub(super) fn any(self, order: Ordering) -> bool {
        word(geometry().root(self)).load(order) != 0
    }

    /// Tries to flip `bits` of the word that holds bit `index`. Returns those that were flipped, and
    /// whether the word thereby became zero, or stopped being so.
    #[inline(always)]
    fn try_flip(self, level: u32, index: u32, bits: u32, on: bool) -> (u32, bool) {
        let place = self.word(level, index);
        if on {
            let old = place.fetch(Op::Or, bits, Relaxed);
            (bits & !old, old == 0)
        } else {
            let old = place.fetch(Op::And, !bits, Relaxed);
            (bits & old, old != 0 && old & !bits == 0)
        }
    }

    /// Flips bit `index` to `on`.
    ///
    /// The caller waits for nobody between the change of the fact and this call: others may be waiting for it.
    #[inline(always)]
    pub(super) fn flip(self, index: u32, on: bool) {
        self.flip_from(0, index, on);
    }

    /// As [`flip`](Self::flip), for `bits` of the word that holds bit `index`.
    #[inline(always)]
    pub(super) fn flip_all(self, index: u32, mut bits: u32, on: bool) {
        while bits != 0 {
            let (flipped, crossed) = self.try_flip(0, index, bits, on);
            bits &= !flipped;
            if crossed {
                self.flip_from(1, index, on);
            } else if bits != 0 {
                hardware::pause();
            }
        }
    }

    /// Flips the bit of `level` above bit `index` of the lowest level, and those above it that must follow.
    #[inline(always)]
    fn flip_from(self, mut level: u32, index: u32, on: bool) {
        while level < geometry().depth {
            if self == Self::VACANT && !on && level != 0 {
                // The flip stands for all claims below. This passes their `note_opened` on to whoever sees it.
                hardware::fence(AcqRel);
            }
            let index = index >> (level * FAN.ilog2());
            let (flipped, crossed) = self.try_flip(level, index, 1 << (index % FAN), on);
            if flipped == 0 {
                hardware::pause();
            } else if !crossed {
                break;
            }
            // With a branch here, LLVM makes two nested loops, which take more registers.
            level += u32::from(flipped != 0);
        }
    }

    /// The first member from `index` on, which is at most one past the last that there can be.
    #[inline(always)]
    pub(super) fn next(self, mut index: u32) -> Option<u32> {
        let mut level = 0;
        loop {
            if level + 1 >= geometry().depth && (level == geometry().depth || index == FAN) {
                return None;
            }
            let ahead = self.word(level, index).load(Relaxed) >> (index % FAN);
            if ahead == 0 {
                (level, index) = (level + 1, index / FAN + 1);
            } else if level == 0 {
                return Some(index + ahead.trailing_zeros());
            } else {
                (level, index) = (level - 1, (index + ahead.trailing_zeros()) * FAN);
            }
        }
    }

    /// A member in the word that holds bit `index`, chosen at random.
    #[inline(always)]
    pub(super) fn pick_near(self, index: u32) -> Option<u32> {
        let bits = self.word(0, index).load(Relaxed);
        (bits != 0).then(|| index / FAN * FAN + any_bit(bits))
    }

    /// A member, chosen at random. `None` if the way down ended at a word that is zero.
    #[inline(always)]
    pub(super) fn pick(self) -> Option<u32> {
        let mut index = 0;
        for level in (0..geometry().depth).rev() {
            let bits = self.word(level, index * FAN).load(Relaxed);
            if bits == 0 {
                return None;
            }
            index = index * FAN + any_bit(bits);
        }
        Some(index)
    }
}

/// The position of one of the set `bits`: the next below a random place between the first and the last.
#[inline(always)]
pub fn any_bit(bits: u32) -> u32 {
    let (low, high) = (hardware::highest_bit(bits & bits.wrapping_neg()), hardware::highest_bit(bits));
    hardware::highest_bit(bits & (u32::MAX >> (31 - low - random(high - low + 1))))
}

/// The position of the set bit that has `rank` set bits below it.
#[inline(always)]
pub fn nth_bit(bits: u32, rank: u32) -> u32 {
    let step = |position: u32, half: u32| {
        let below = (bits << (32 - half - position)).count_ones();
        if below <= rank { position + half } else { position }
    };
    step(step(step(step(step(0, 16), 8), 4), 2), 1)
}
