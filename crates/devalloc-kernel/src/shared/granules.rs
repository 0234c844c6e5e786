//! The algorithm of `SharedHeap`: first fit in a map with two bits for each granule.
//!
//! A block is a *start* granule and the *continuations* behind it. Claims go up through the words
//! and clears go down, so at every moment
//!
//! ```text
//! continuation(g)  implies  used(g - 1), by the same block
//! ```
//!
//! and the owner of a block can read its length from the map. A granule becomes used only by a
//! compare-and-swap that saw it free, so it never has two owners.
//!
//! A small block is claimed in one word, with no lock. Any other claim holds the [`Turn`], so that
//! two cannot defeat each other. Its holder waits for nothing, and each failed swap is another
//! thread's progress.

use core::ops::Range;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::part::Part;
use crate::abi::{Fault, GRANULE};
use crate::hardware::{self, Atom, Cell, InShared, Op};

/// The granules that one word of the map covers.
const PER_WORD: u32 = 16;
/// The longest block that is tried within single words first. Longer ones would leave large gaps.
const SMALL: u32 = PER_WORD / 2;

/// A word of the map: a bit for each used granule in its low half, and for each start in its high.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
struct Marks(u32);

impl Marks {
    const HALF: u32 = (1 << PER_WORD) - 1;

    /// What `block` sets in word `word`, which it reaches into.
    #[inline(always)]
    fn of(block: &Range<u32>, word: u32) -> Self {
        let base = word * PER_WORD;
        let (low, high) = (block.start.saturating_sub(base), (block.end - base).min(PER_WORD));
        Self(((1 << high) - (1 << low)) | u32::from(block.start >= base) << (PER_WORD + low))
    }

    #[inline(always)]
    fn used(self) -> u32 {
        self.0 & Self::HALF
    }

    #[inline(always)]
    fn starts(self) -> u32 {
        self.0 >> PER_WORD
    }

    /// The continuations in a row from granule `first` on, which may be one past the last.
    #[inline(always)]
    fn continuations(self, first: u32) -> u32 {
        ((self.used() & !self.starts()) >> first).trailing_ones()
    }

    /// The granules at which `count` free ones begin, for a count up to [`SMALL`].
    #[inline(always)]
    fn gaps(self, count: u32) -> u32 {
        let (mut gaps, mut known) = (self.used() ^ Self::HALF, 1);
        for _ in 0..const { SMALL.ilog2() } {
            let more = known.min(count - known);
            gaps &= gaps >> more;
            known += more;
        }
        gaps
    }
}

/// The lock for claims that may span words, and a count of those that were withdrawn half made.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
struct Turn(u32);

impl Turn {
    fn held(self) -> Self {
        Self(self.0 | 1)
    }

    fn open(self) -> Self {
        Self(self.0 & !1)
    }

    fn after_withdrawal(self) -> Self {
        Self(self.open().0.wrapping_add(2))
    }
}

/// The map of `count` granules. All zeros mean that all are free.
#[derive(Clone, Copy, Debug)]
pub struct Granules {
    /// The address of the [`Turn`], which the words follow.
    address: u32,
    count: u32,
}

impl Granules {
    /// The fewest bytes that a map takes.
    pub const LEAST_BYTES: u32 = 8;

    /// How many granules fit into `bytes`, together with their map.
    #[inline(always)]
    pub fn fitting(bytes: u32) -> u32 {
        (bytes - Self::LEAST_BYTES) * (PER_WORD / 4) / (GRANULE * PER_WORD / 4 + 1)
    }

    /// The bytes of the map of `count` granules.
    #[inline(always)]
    pub fn map_bytes(count: u32) -> u32 {
        4 + 4 * count.div_ceil(PER_WORD)
    }

    /// # Safety
    /// [`map_bytes`](Self::map_bytes) of shared memory at `address` are aligned, start as zeros, and
    /// are reached only through maps of the same `count`.
    #[inline(always)]
    pub unsafe fn at(address: u32, count: u32) -> Self {
        Self { address, count }
    }

    #[inline(always)]
    pub fn count(self) -> u32 {
        self.count
    }

    #[inline(always)]
    fn turn(self) -> InShared<u32> {
        // SAFETY: by the contract of `at`.
        unsafe { InShared::at(self.address) }
    }

    #[inline(always)]
    fn word(self, word: u32) -> InShared<u32> {
        // SAFETY: by the contract of `at`. Every caller names the word of a granule below `count`.
        unsafe { InShared::at(self.address + 4 + 4 * word) }
    }

    /// Claims `count` granules, at least one, from a multiple of `align`: 1, 2, 4 or 8. With no free
    /// in flight, `None` means that there is no such gap.
    ///
    /// `crowd` is a hint: the threads that call at this moment.
    #[inline(always)]
    pub fn allocate(self, count: u32, align: u32, crowd: Part) -> Option<u32> {
        let small = if count <= SMALL { self.claim_in_column(count, align, crowd) } else { None };
        small.or_else(|| self.claim_anywhere(count, align))
    }

    /// Takes the words as rows, as wide as the crowd, and walks up one column. So lanes meet in
    /// neither a word nor a bank, and yet small blocks gather at the low end, and leave the rest whole.
    #[inline(always)]
    fn claim_in_column(self, count: u32, align: u32, crowd: Part) -> Option<u32> {
        let widest = crowd.of.min(self.count / PER_WORD / 4) | 1;
        let width = 1 << (31 - widest.leading_zeros());
        // Every granule, or every second, fourth or eighth.
        let aligned = (0xffff_5555_1111_0101_u64 >> (48 - PER_WORD * align.trailing_zeros())) as u32;
        let mut word = crowd.rank & (width - 1);
        while word * PER_WORD < self.count {
            // Relaxed: the swap checks it.
            let mut marks = Marks(self.word(word).load(Relaxed));
            loop {
                let gaps = marks.gaps(count) & aligned;
                let first = gaps.trailing_zeros();
                if gaps == 0 || word * PER_WORD + first + count > self.count {
                    break;
                }
                let block = Marks::of(&(0..count), 0).0 << first;
                // Acquire: pairs with the release in `clear`, by the granules' last owners.
                match self.word(word).compare_swap(marks.0, marks.0 | block, Acquire) {
                    found if found == marks.0 => return Some(word * PER_WORD + first),
                    found => marks = Marks(found),
                }
            }
            word += width;
        }
        None
    }

    /// Claims the lowest gap. Searching takes no lock, so a full heap is only read.
    #[cold]
    #[inline(never)]
    fn claim_anywhere(self, count: u32, align: u32) -> Option<u32> {
        // Acquire, here and below: pairs with the release of the turn, so that a search sees the
        // withdrawals that `open` counts.
        let mut open = Turn(self.turn().load(Acquire)).open();
        let mut from = 0;
        loop {
            let gap = self.find(from, count, align);
            from = gap.unwrap_or(self.count);
            let turn = Turn(match gap {
                Some(_) => self.turn().compare_swap(open.0, open.held().0, Acquire),
                None => self.turn().load(Acquire),
            });
            if turn.open() != open {
                // The search may have passed granules that are free again.
                (open, from) = (turn.open(), 0);
            } else if turn != open {
                hardware::pause();
            } else {
                let start = gap?;
                let reached = self.claim(start..start + count);
                let withdraws = start < reached && reached < start + count;
                if withdraws {
                    self.clear(start..reached);
                }
                // Release pairs with the acquires above: the next holder sees this withdrawal.
                self.turn().store(if withdraws { open.after_withdrawal() } else { open }.0, Release);
                if reached == start + count {
                    return gap;
                }
            }
        }
    }

    /// The lowest gap from granule `from` on.
    #[inline(always)]
    fn find(self, from: u32, count: u32, align: u32) -> Option<u32> {
        let (mut start, mut free_to) = (from, from);
        while start + count <= self.count {
            if free_to >= start + count {
                return Some(start);
            }
            let word = free_to / PER_WORD;
            // Acquire: pairs with the swap in `claim`, so that whoever sees a half-made claim also
            // sees its turn.
            let used = Marks(self.word(word).load(Acquire)).used();
            let in_the_way = used & Marks::of(&(start..start + count), word).used();
            if in_the_way == 0 {
                free_to = (word + 1) * PER_WORD;
            } else {
                let last = 31 - in_the_way.leading_zeros();
                start = (word * PER_WORD + last + (used >> last).trailing_ones() + align - 1) & !(align - 1);
                free_to = start;
            }
        }
        None
    }

    /// Claims `block` word by word, until one has a used granule in the way. Returns how far it got.
    #[inline(always)]
    fn claim(self, block: Range<u32>) -> u32 {
        let mut reached = block.start;
        while reached < block.end {
            let word = reached / PER_WORD;
            // Relaxed: the swap checks it.
            let (marks, wanted) = (self.word(word).load(Relaxed), Marks::of(&block, word).0);
            if marks & wanted != 0 {
                break;
            }
            // Acquire: pairs with the release in `clear`. Release: pairs with the load in `find`.
            if self.word(word).compare_swap(marks, marks | wanted, AcqRel) == marks {
                reached = ((word + 1) * PER_WORD).min(block.end);
            }
        }
        reached
    }

    /// Clears `block`, from its last word down. Returns whether its start was still marked.
    #[inline(always)]
    fn clear(self, block: Range<u32>) -> bool {
        let mut word = (block.end - 1) / PER_WORD;
        loop {
            let marks = Marks::of(&block, word);
            // Release: hands the granules' contents, and the clears before this, to the next claim.
            let found = self.word(word).fetch(Op::And, !marks.0, Release);
            if marks.starts() != 0 {
                return Marks(found).starts() & marks.starts() != 0;
            }
            word -= 1;
        }
    }

    /// Takes back the block that begins `offset` bytes into the granules, or says why there is none.
    ///
    /// # Safety
    /// If a block is live there, the caller owns it, and nobody uses it afterwards.
    #[inline(always)]
    pub unsafe fn free(self, offset: u64) -> Result<(), Fault> {
        if offset >= u64::from(self.count * GRANULE) {
            return Err(Fault::Foreign);
        }
        let start = offset as u32 / GRANULE;
        let (word, bit) = (start / PER_WORD, start % PER_WORD);
        // Relaxed, here and below: a live block's marks do not change, and its claim came before.
        let marks = Marks(self.word(word).load(Relaxed));
        if marks.starts() >> bit & 1 == 0 || !offset.is_multiple_of(GRANULE.into()) {
            return Err(if marks.used() >> bit & 1 == 0 { Fault::NotLive } else { Fault::Inner });
        }
        let (mut end, mut next) = (start + 1 + marks.continuations(bit + 1), word + 1);
        while end == next * PER_WORD && end < self.count {
            end += Marks(self.word(next).load(Relaxed)).continuations(0);
            next += 1;
        }
        // Of two frees at once, only one finds the start.
        if self.clear(start..end) { Ok(()) } else { Err(Fault::NotLive) }
    }
}
