//! A cursor's stock, and its tickets.

use super::word;
use crate::abi::heap::class::{Class, ClassInfo};

/// Names a cursor: a class has one for each of its shards.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct CursorId(u32);
word!(CursorId(u32));

impl CursorId {
    const CLASSES: u32 = (Class::COUNT as u32 + 1).next_power_of_two();

    #[inline(always)]
    pub const fn new(class: Class, shard: u32) -> Self {
        Self(shard * Self::CLASSES + class.index())
    }

    #[inline(always)]
    pub const fn class(self) -> Class {
        Class::at(self.0 % Self::CLASSES)
    }

    #[inline(always)]
    pub const fn shard(self) -> u32 {
        self.0 / Self::CLASSES
    }
}

/// What a draw from a cursor found.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Draw {
    /// A good ticket: a reservation in the stock.
    Granted,
    /// The ticket just past the stock. Its holder is the refiller, and must publish what comes next.
    MustRefill,
    /// Somebody else is the refiller.
    Refilling,
    Closed,
}

/// The reservations that a cursor has left.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Stock {
    /// The slots that are left in the span just before `first`, which has been begun.
    pub begun: u32,
    /// The spans in the slabs from `first` up to `end` are untouched.
    pub first: u32,
    pub end: u32,
}

/// A stock of reserved slots in consecutive spans, handed out as numbered tickets. The value that a
/// draw finds is its ticket.
///
/// Tickets count slots from the slab `first`, and those below `limit` are good. Later ones are void,
/// and from ticket 2^16 on their holders draw no more until the cursor has changed. No GPU runs 2^20
/// threads at a time, so the count cannot wrap. While the limit is zero it can, and means nothing.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Cursor(u64);
word!(Cursor(u64));

impl Cursor {
    /// The most slabs in a heap.
    pub const MAX_SLAB: u32 = (1 << 23) - 1;
    const LIMIT: u32 = 24;
    const DRAWN: u32 = 40;
    pub const CLOSED: Self = Self(0);
    /// Setting this bit in a closed cursor makes a thread its refiller.
    pub const OPENING: u64 = 1 << 23;
    /// Setting this bit draws every ticket that is left, and makes a thread the refiller unless there is one.
    pub const SEIZING: u64 = 1 << 63;

    #[inline(always)]
    pub const fn stocked(first: u32, limit: u32) -> Self {
        Self(first as u64 | Self::OPENING | (limit as u64) << Self::LIMIT)
    }

    /// The addend that draws `count` tickets.
    #[inline(always)]
    pub const fn drawing(count: u32) -> u64 {
        (count as u64) << Self::DRAWN
    }

    /// The cursor after `count` more tickets.
    #[inline(always)]
    pub const fn skip(self, count: u32) -> Self {
        Self(self.0.wrapping_add(Self::drawing(count)))
    }

    #[inline(always)]
    pub const fn first(self) -> u32 {
        self.0 as u32 & Self::MAX_SLAB
    }

    #[inline(always)]
    pub const fn limit(self) -> u32 {
        (self.0 >> Self::LIMIT) as u16 as u32
    }

    #[inline(always)]
    pub const fn drawn(self) -> u32 {
        (self.0 >> Self::DRAWN) as u32
    }

    #[inline(always)]
    pub const fn decode(self) -> Draw {
        if self.drawn() < self.limit() {
            Draw::Granted
        } else if self.0 & Self::OPENING == 0 {
            Draw::Closed
        } else if self.drawn() == self.limit() && self.limit() != 0 {
            Draw::MustRefill
        } else {
            Draw::Refilling
        }
    }

    /// Whether the holder of this void ticket may go elsewhere, and so perhaps draw here again.
    #[inline(always)]
    pub const fn may_be_left(self) -> bool {
        self.drawn() < 1 << 16
    }

    /// The first slab of the span in which a good ticket is a reservation, and the slot that it suggests.
    #[inline(always)]
    pub fn place(self, info: ClassInfo) -> (u32, u32) {
        let spans = info.whole_spans(self.drawn());
        (
            self.first().wrapping_add(spans.wrapping_mul(info.slabs)),
            self.drawn().wrapping_sub(spans.wrapping_mul(info.slots)),
        )
    }

    /// The slab after the last with which it was stocked.
    #[inline(always)]
    pub fn end(self, info: ClassInfo) -> u32 {
        self.first() + info.whole_spans(self.limit()) * info.slabs
    }

    /// What is left in an open cursor that has no refiller.
    #[inline(always)]
    pub fn stock(self, info: ClassInfo) -> Stock {
        let begun = info.whole_spans(self.drawn() + info.slots - 1);
        Stock {
            begun: begun * info.slots - self.drawn(),
            first: self.first() + begun * info.slabs,
            end: self.end(info),
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_draw_just_past_the_limit_makes_the_refiller() {
        let cursor = Cursor::stocked(Cursor::MAX_SLAB, 32768);
        let draws = [32767, 32768, 32769, 1 << 20].map(|count| cursor.skip(count).decode());
        assert_eq!(draws, [Draw::Granted, Draw::MustRefill, Draw::Refilling, Draw::Refilling]);
        assert_eq!(Cursor::CLOSED.skip(9).decode(), Draw::Closed);
        assert_eq!(Cursor(Cursor::OPENING).decode(), Draw::Refilling);
        assert_eq!(Cursor(cursor.0 | Cursor::SEIZING).decode(), Draw::Refilling);
    }
}
