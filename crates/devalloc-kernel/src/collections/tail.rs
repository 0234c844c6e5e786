//! How threads that push to one list share out its room.
//!
//! Each list has a [`Tail`], on which one atomic add gives a value its place. The first thread to find it used up is
//! the refiller, and publishes more room. Those that come meanwhile wait for that, and draw again. So a thread waits
//! only for one that is running, and that waits for no tail.

use core::num::NonZero;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use bytemuck::{Pod, Zeroable};

use crate::hardware::{self, Atom, Cell, InGlobal, Lanes, Op};
use crate::simt::module::heap_start;

/// Room in a list: minus the places that are left, above the offset in the heap at which they end.
///
/// Zero is used up. A thread overdraws one publication at most once, and no GPU runs 2^23 threads at a time, so the
/// count cannot wrap unless the tail is shut.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Tail(u64);

/// What a draw has found.
enum Draw {
    /// A place, this many before the end.
    Granted(u64),
    MustRefill,
    Refilling,
    /// The heap had no room, and the list takes no more.
    Shut,
}

/// Places that follow each other.
pub struct Room {
    pub first: NonZero<u64>,
    /// From 1 to [`Tail::MOST_PLACES`].
    pub places: u64,
}

impl Tail {
    pub const MOST_PLACES: u64 = 1 << 22;
    const COUNT: u32 = 40;
    const SHUT: u64 = (1 << Self::COUNT) - 1;

    #[inline(always)]
    fn end(self) -> u64 {
        self.0 & Self::SHUT
    }

    #[inline(always)]
    fn count(self) -> i64 {
        self.0 as i64 >> Self::COUNT
    }

    #[inline(always)]
    fn decode(self) -> Draw {
        match self.count() {
            _ if self.end() == Self::SHUT => Draw::Shut,
            0 => Draw::MustRefill,
            1.. => Draw::Refilling,
            count => Draw::Granted(count.unsigned_abs()),
        }
    }

    /// Whether nothing has been published since the last merge.
    #[inline(always)]
    pub fn is_untouched(self) -> bool {
        self.end() == 0
    }

    /// The places that were published and not drawn.
    #[inline(always)]
    pub fn unused(self) -> u64 {
        if let Draw::Granted(places) = self.decode() { places } else { 0 }
    }

    /// Collective: draws a place for each lane, with one add for each tail. Returns the tail as this lane's draw met
    /// it.
    #[inline(always)]
    pub fn draw(lanes: Lanes, tail: InGlobal<u64>) -> Self {
        let peers = lanes.matching_wide(tail.address());
        let rank = u64::from(peers.before_me().count());
        // Acquire pairs with the release in `settle`: the room is the list's, and its header is settled.
        let seen = if rank == 0 { tail.fetch(Op::Add, u64::from(peers.count()) << Self::COUNT, Acquire) } else { 0 };
        // This passes on what the leaders have acquired.
        lanes.sync();
        Self(lanes.shuffle_wide(seen, peers.first()).wrapping_add(rank << Self::COUNT))
    }

    /// The address of the place that this draw has got, for a value of `size` bytes.
    #[inline(always)]
    pub fn place(self, size: u64) -> Option<NonZero<u64>> {
        let Draw::Granted(left) = self.decode() else { return None };
        // SAFETY: the place is in a block.
        Some(unsafe { NonZero::new_unchecked(heap_start() + self.end() - left * size) })
    }

    /// Gets a place after any draw, or finds that there is none.
    ///
    /// `refill` gives more room, or shuts the tail with `None`. It is told whether it is the launch's first, and how
    /// many threads need a place by then. Its calls on one tail are ordered after each other, and before the use of
    /// their places.
    #[inline(always)]
    pub fn settle(
        mut self,
        tail: InGlobal<u64>,
        size: u64,
        refill: impl FnOnce(bool, u64) -> Option<Room>,
    ) -> Option<NonZero<u64>> {
        while let Draw::Refilling = self.decode() {
            // Relaxed: the next draw acquires. No two publications have the same end.
            while Self(tail.load(Relaxed)).end() == self.end() {
                hardware::pause_for(2048);
            }
            self = Self::draw(Lanes::batch(), tail);
        }
        let Draw::MustRefill = self.decode() else { return self.place(size) };
        // Relaxed: only the count can have changed, which is a hint.
        let room = refill(self.is_untouched(), Self(tail.load(Relaxed)).count() as u64);
        // The refiller keeps the first place.
        let published = |room: &Room| {
            (room.places - 1).wrapping_neg() << Self::COUNT | (room.first.get() + room.places * size - heap_start())
        };
        // Release pairs with the acquire in `draw`.
        tail.store(room.as_ref().map_or(Self::SHUT, published), Release);
        room.map(|room| room.first)
    }
}
