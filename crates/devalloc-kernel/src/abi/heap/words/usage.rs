//! How much of the heap is in use.

use super::word;
use crate::abi::heap::FAN;

/// Two counts of the slabs that are not vacant: all of them, and those that are in no cursor's stock.
///
/// Only slabs whose number is a multiple of [`FAN`] count, so that few calls come to this word. A
/// stock's slabs count as in it until it ends, so the second count can fall below zero.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Usage(u64);
word!(Usage(u64));

impl Usage {
    /// The addend for taking the slabs from `first` up to `end`. Its negative releases them.
    #[inline(always)]
    pub const fn taking(first: u32, end: u32) -> u64 {
        Self::unstocking(first, end) | Self::unstocking(first, end) >> 32
    }

    /// The addend for the end of a stock of those slabs. Its negative begins one.
    #[inline(always)]
    pub const fn unstocking(first: u32, end: u32) -> u64 {
        ((end.div_ceil(FAN) - first.div_ceil(FAN)) as u64) << 32
    }

    /// About how many slabs are not vacant.
    #[inline(always)]
    pub const fn slabs(self) -> u32 {
        (self.0 as u32).wrapping_mul(FAN)
    }

    /// This holds if no block is live.
    #[inline(always)]
    pub const fn may_be_only_stocks(self) -> bool {
        (self.0 >> 32) as i32 <= 0
    }
}
