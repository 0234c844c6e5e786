//! What a slab is used for.

use super::word;
use crate::abi::heap::class::Class;

/// What a slab is used for.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Use {
    /// The slab is vacant, changing hands, or a later part of a run.
    None,
    /// The first slab of a span.
    Span(Slots),
    /// A later one, so many `slabs` after the first.
    Later { class: Class, slabs: u32 },
    /// The first slab of a run.
    Run { slabs: u32 },
}

/// Those into which a span is cut.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Slots {
    pub class: Class,
    pub slots: u32,
    /// The slots that are not reserved. The others are handed out, or promised to a thread or cursor.
    pub free: u32,
}

impl Slots {
    /// Whether it would be sparse with `free` slots free.
    #[inline(always)]
    pub const fn is_sparse_with(self, free: u32) -> bool {
        4 * free >= self.slots
    }
}

/// A slab's [`Use`], below the number of slots for which threads have bid and not yet settled.
///
/// A late bid can land on a slab in any use. So the use is only ever added to the word and taken off
/// it, and never stored.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct SlabState(u64);
word!(SlabState(u64));

impl SlabState {
    const SLOTS: u32 = 16;
    const LATER: u32 = 1 << 31;
    const KIND: u32 = 32;
    const BIDS: u32 = 40;
    const RUN: u8 = 1;
    const FIRST_CLASS: u8 = 2;
    pub const NONE: Self = Self(0);

    #[inline(always)]
    pub const fn span(Slots { class, slots, free }: Slots) -> Self {
        let kind = class.index() + Self::FIRST_CLASS as u32;
        Self((kind as u64) << Self::KIND | (slots << Self::SLOTS | free) as u64)
    }

    /// It reads as a span with no free slot, so no bid wins there.
    #[inline(always)]
    pub const fn later(class: Class, slabs: u32) -> Self {
        Self(Self::span(Slots { class, slots: slabs, free: 0 }).0 | Self::LATER as u64)
    }

    #[inline(always)]
    pub const fn run(slabs: u32) -> Self {
        Self((Self::RUN as u64) << Self::KIND | slabs as u64)
    }

    /// The addend that bids for `slots`.
    #[inline(always)]
    pub const fn bidding(slots: u32) -> u64 {
        (slots as u64) << Self::BIDS
    }

    /// The addend that ends a bid for `slots`, and reserves `granted` of them.
    #[inline(always)]
    pub const fn settling(slots: u32, granted: u32) -> u64 {
        (Self::bidding(slots) + granted as u64).wrapping_neg()
    }

    /// The addend that gives back `slots` reservations.
    #[inline(always)]
    pub const fn giving_back(slots: u32) -> u64 {
        slots as u64
    }

    #[inline(always)]
    pub const fn bids(self) -> u32 {
        (self.0 >> Self::BIDS) as u32
    }

    /// The same use, with no bid.
    #[inline(always)]
    pub const fn without_bids(self) -> Self {
        Self(self.0 - self.cleared().0)
    }

    /// The same bids, on a slab that has no use.
    #[inline(always)]
    pub const fn cleared(self) -> Self {
        Self(Self::bidding(self.bids()))
    }

    /// The span, for a caller that holds a reservation in it.
    #[inline(always)]
    pub const fn as_span(self) -> Slots {
        let class = Class::at(((self.0 >> Self::KIND) as u8).wrapping_sub(Self::FIRST_CLASS) as u32);
        Slots { class, slots: self.0 as u32 >> Self::SLOTS, free: self.0 as u16 as u32 }
    }

    /// The class of its span, the slabs that come before it there, and whether it is in a span at all.
    #[inline(always)]
    pub const fn place_in_span(self) -> (Class, u32, bool) {
        let is_in_span = (self.0 >> Self::KIND) as u8 >= Self::FIRST_CLASS;
        let before = if self.0 as u32 & Self::LATER == 0 { 0 } else { (self.0 as u32 & !Self::LATER) >> Self::SLOTS };
        (if is_in_span { self.as_span().class } else { Class::at(0) }, before, is_in_span)
    }

    #[inline(always)]
    pub const fn decode(self) -> Use {
        match (self.0 >> Self::KIND) as u8 {
            0 => Use::None,
            Self::RUN => Use::Run { slabs: self.0 as u32 },
            _ if self.0 as u32 & Self::LATER == 0 => Use::Span(self.as_span()),
            _ => Use::Later { class: self.as_span().class, slabs: (self.0 as u32 & !Self::LATER) >> Self::SLOTS },
        }
    }

    /// The slots that a bid for `class` is granted at most, if it finds this state.
    #[inline(always)]
    pub const fn room(self, class: Class) -> u32 {
        let span = self.as_span();
        if span.class.index() == class.index() { span.free.saturating_sub(self.bids()) } else { 0 }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn bids_hide_room_from_later_bids_and_change_nothing_else() {
        let span = Slots { class: Class::at(95), slots: 4096, free: 5 };
        let add = |state: SlabState, addend| SlabState(state.0.wrapping_add(addend));
        let bid = add(SlabState::span(span), SlabState::bidding(3));
        assert_eq!((bid.decode(), bid.room(span.class), bid.room(Class::at(0))), (Use::Span(span), 2, 0));
        assert_eq!(add(bid, SlabState::bidding(1 << 20)).room(span.class), 0);
        assert_eq!(add(bid, SlabState::settling(3, 2)), SlabState::span(Slots { free: 3, ..span }));
        let run = add(bid.cleared(), SlabState::run(1 << 22).0);
        assert_eq!((run.decode(), run.bids(), run.room(span.class)), (Use::Run { slabs: 1 << 22 }, 3, 0));
        let later = add(bid.cleared(), SlabState::later(span.class, 6).0);
        assert_eq!((later.decode(), later.room(span.class)), (Use::Later { class: span.class, slabs: 6 }, 0));
    }
}
