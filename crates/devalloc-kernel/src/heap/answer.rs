//! What passes between the lanes of a group and their leader, packed to be kept and shuffled cheaply.

use super::order::Outcome;
use crate::abi::CursorId;
use crate::hardware::Lanes;

/// The kinds of [`Answer`].
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Verdict {
    /// Draw from `cursor`.
    Draw,
    /// The cursor has a refiller: wait, and then draw again.
    Wait,
    /// The leader is the refiller, and has taken `slot` slabs from `slab` on.
    Stock,
    /// The first `count` lanes have reservations in the span at `slab`. They look for slots from `slot` on.
    Reserved,
    /// The lane has a reservation in the span at `slab`, whose ticket suggests `slot`.
    Suggested,
    /// The lane has `slot` of the span at `slab`.
    Taken,
    /// For the leader itself: open the cursor.
    Open,
    /// For the leader itself: refill it, with up to `count` spans.
    Refill,
    /// For the leader itself: search for room.
    Search,
    /// For the leader itself: look for holes.
    Holes,
    /// This and those that follow are the failures of [`Outcome`], in its order.
    Exhausted,
    Refused,
    Deferred,
}

/// What a leader tells its group, and then how far each lane has got.
#[derive(Clone, Copy)]
pub struct Answer {
    /// A slab or a cursor.
    place: u32,
    /// A slot, below a count and the verdict.
    rest: u32,
}

impl Answer {
    #[inline(always)]
    pub fn new(verdict: Verdict, slab: u32, slot: u32, count: u32) -> Self {
        Self { place: slab, rest: (verdict as u32) << 24 | count << 16 | slot }
    }

    #[inline(always)]
    pub fn just(verdict: Verdict) -> Self {
        Self::new(verdict, 0, 0, 0)
    }

    #[inline(always)]
    pub fn draw_at(cursor: CursorId) -> Self {
        Self::new(Verdict::Draw, cursor.into(), 0, 0)
    }

    #[inline(always)]
    pub fn is(self, verdict: Verdict) -> bool {
        self.rest >> 24 == verdict as u32
    }

    #[inline(always)]
    pub fn failure(self) -> Option<Outcome> {
        (self.rest >> 24).checked_sub(Verdict::Exhausted as u32).map(Outcome::failure)
    }

    #[inline(always)]
    pub fn cursor(self) -> CursorId {
        self.place.into()
    }

    #[inline(always)]
    pub fn slab(self) -> u32 {
        self.place
    }

    #[inline(always)]
    pub fn slot(self) -> u32 {
        self.rest & 0xffff
    }

    #[inline(always)]
    pub fn count(self) -> u32 {
        self.rest >> 16 & 0xff
    }

    /// Collective: the answer of the lane `source`.
    #[inline(always)]
    pub fn shuffle(self, lanes: Lanes, source: u32) -> Self {
        Self { place: lanes.shuffle(self.place, source), rest: lanes.shuffle(self.rest, source) }
    }
}
