//! Keeping track of the open cursors, whose stocks are free memory that no search of the core finds.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::abi::{Class, CursorId, Geometry, Transit};
use crate::hardware::{self, Atom, Cell, Op};
use crate::heap::metadata::{geometry, random, transit, word};

/// The count of all cursors. Relaxed: see `note_opened` for why a refiller's reading is recent enough.
#[inline(always)]
pub fn all() -> Transit {
    transit(None).load(Relaxed)
}

/// Counts a cursor as open, before it hides anything. Returns the count of all, as it found it.
#[inline(always)]
pub(super) fn note_opened(cursor: CursorId) -> Transit {
    transit(Some(cursor.class())).add(Transit::OPENING);
    word(Geometry::open(cursor)).add(1 << (cursor.shard() % 32));
    word(Geometry::surplus(cursor.class(), cursor.shard())).add(u32::MAX);
    // Release pairs with `begin_reclaiming`: either a reclaimer finds this cursor's bit, or all its
    // refillers find the reclaimer.
    let all = transit(None).fetch(Op::Add, Transit::OPENING, Release);
    // Pairs with the acquires before `Watch::saw_all`: whoever misses what we hide sees that we opened.
    hardware::fence(Release);
    all
}

/// Counts a cursor as closed, once all that it hid is in use or in sight.
#[inline(always)]
pub(super) fn note_closed(cursor: CursorId) {
    // Pairs with `Watch::begin` and `reclaim`.
    hardware::fence(Release);
    word(Geometry::open(cursor)).add((1u32 << (cursor.shard() % 32)).wrapping_neg());
    word(Geometry::surplus(cursor.class(), cursor.shard())).add(1);
    transit(Some(cursor.class())).add(Transit::CLOSING);
    transit(None).add(Transit::CLOSING);
}

/// From now until `end_reclaiming`, a cursor that opens takes one span at a time, and so hides no whole one.
#[inline(always)]
pub(super) fn begin_reclaiming(threads: u32) {
    // Acquire pairs with `note_opened`.
    transit(None).fetch(Op::Add, u64::from(threads) * Transit::RECLAIMING, Acquire);
}

#[inline(always)]
pub fn end_reclaiming() {
    // Relaxed: the reclaimer has branched on all that its search read, so that cannot see what follows from this.
    transit(None).add(Transit::RECLAIMING.wrapping_neg());
}

/// Moves `at` on to the next cursor of its class that is open, itself included. Returns whether there is one.
#[inline(always)]
pub(super) fn move_to_open(at: &mut CursorId) -> bool {
    while at.shard() < geometry().shards {
        // Relaxed: the callers acquire with the cursor itself, or with a fence.
        let ahead = word(Geometry::open(*at)).load(Relaxed) >> (at.shard() % 32);
        *at = CursorId::new(at.class(), at.shard() + ahead.trailing_zeros().min(32 - at.shard() % 32));
        if ahead != 0 {
            return true;
        }
    }
    false
}

/// Whether a class has an open cursor. Relaxed, as in `move_to_open`.
#[inline(always)]
pub(super) fn has_open(class: Class) -> bool {
    transit(Some(class)).load(Relaxed).open() != 0
}

/// An open cursor of the class of `fallback`, chosen at random, or else that.
#[inline(always)]
pub fn any_open(fallback: CursorId) -> CursorId {
    let mut from = random(geometry().shards);
    loop {
        let mut at = CursorId::new(fallback.class(), from);
        if move_to_open(&mut at) {
            return at;
        }
        if core::mem::take(&mut from) == 0 {
            return fallback;
        }
    }
}

/// Tells afterwards whether a search of the core can have missed something in a stock.
#[derive(Clone, Copy)]
pub struct Watch(u32);

impl Watch {
    const OPEN: u32 = 1 << 31;
    const CLASS: u32 = 1 << 30;
    /// One that has already missed something.
    pub const BLIND: Self = Self(Self::OPEN);

    /// Before a search: watches all cursors, or those of one `class`.
    #[inline(always)]
    pub fn begin(class: Option<Class>) -> Self {
        // Acquire pairs with `note_closed`.
        Self::read(class, Acquire)
    }

    #[inline(always)]
    fn read(class: Option<Class>, order: core::sync::atomic::Ordering) -> Self {
        let seen = transit(class).load(order);
        Self(
            seen.opened()
                | if seen.open() != 0 { Self::OPEN } else { 0 }
                | if class.is_some() { Self::CLASS } else { 0 },
        )
    }

    #[inline(always)]
    pub fn has_open(self) -> bool {
        self.0 & Self::OPEN != 0
    }

    #[inline(always)]
    pub fn is_of_all(self) -> bool {
        self.0 & Self::CLASS == 0
    }

    /// After a search that acquired what it read: whether none of the cursors was open at any time.
    /// If those of a class are watched, it is `class`.
    #[inline(always)]
    pub fn saw_all(self, class: Class) -> bool {
        !self.has_open() && self.0 == Self::read((!self.is_of_all()).then_some(class), Relaxed).0
    }
}
