//! Counting the cursors that keep free memory out of sight.

use super::word;

/// How many cursors are open, how many were ever opened, and how many threads are reclaiming.
///
/// The second is a sequence counter: two equal readings with no cursor open show that none was open between them.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Transit(u64);
word!(Transit(u64));

impl Transit {
    const RECLAIMERS: u32 = 17;
    const OPENED: u32 = 37;
    /// The addends for opening and closing a cursor.
    pub const OPENING: u64 = 1 << Self::OPENED | 1;
    pub const CLOSING: u64 = u64::MAX;
    /// The addend for a thread that begins to reclaim. No GPU runs 2^20 threads at a time.
    pub const RECLAIMING: u64 = 1 << Self::RECLAIMERS;

    #[inline(always)]
    pub const fn open(self) -> u32 {
        self.0 as u32 & ((1 << Self::RECLAIMERS) - 1)
    }

    #[inline(always)]
    pub const fn has_reclaimers(self) -> bool {
        self.0 & ((1 << Self::OPENED) - Self::RECLAIMING) != 0
    }

    /// The sequence counter.
    #[inline(always)]
    pub const fn opened(self) -> u32 {
        (self.0 >> Self::OPENED) as u32
    }
}
