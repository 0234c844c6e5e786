//! How a thread gets at a map's table, and how one that rebuilds it keeps the others out.
//!
//! One atomic add on a gate counts the caller as inside, and tells it the table. A map has several gates, so that those
//! adds do not queue. A thread that is inside runs no code of the user's, and waits only for a busy slot.

use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::table::Table;
use crate::abi::{Census, MapHeader};
use crate::hardware::{self, Atom, Cell, InGlobal, Lanes, Op};

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Open,
    /// As `Open`, but the heap had no room for a larger table, and this one takes no new keys.
    Shut,
    /// Nobody may use the table. A thread waits for those inside to leave, or allocates.
    Closed,
    /// Nobody may use the table, and there is work in moving it.
    Moving,
}

/// A gate's word: a [`Table`], a [`Phase`], and the threads inside. No GPU runs 2^21 at a time.
#[derive(Clone, Copy)]
pub struct Pass(pub u64);

impl Pass {
    const PHASE: u32 = Table::SPARE_BITS - 2;

    #[inline(always)]
    pub fn new(table: Table, phase: Phase) -> Self {
        Self(table.0 | (phase as u64) << Self::PHASE)
    }

    #[inline(always)]
    pub fn table(self) -> Table {
        Table(self.0 >> Table::SPARE_BITS << Table::SPARE_BITS)
    }

    #[inline(always)]
    pub fn phase(self) -> Phase {
        match self.0 >> Self::PHASE & 3 {
            0 => Phase::Open,
            1 => Phase::Shut,
            2 => Phase::Closed,
            _ => Phase::Moving,
        }
    }

    #[inline(always)]
    pub fn admits(self) -> bool {
        matches!(self.phase(), Phase::Open | Phase::Shut)
    }

    #[inline(always)]
    fn inside(self) -> u32 {
        self.0 as u32 % (1 << Self::PHASE)
    }
}

/// The gates of a map that is valid, and whose header is only accessed atomically.
#[derive(Clone, Copy)]
pub struct Gates(MapHeader);

impl Gates {
    /// # Safety
    /// The map is as the type says, for as long as the result is in use.
    #[inline(always)]
    pub unsafe fn of(header: MapHeader) -> Self {
        Self(header)
    }

    #[inline(always)]
    pub fn header(self) -> MapHeader {
        self.0
    }

    /// The number of the gate that the calling thread's block uses.
    #[inline(always)]
    fn mine() -> u32 {
        hardware::block_key() % MapHeader::GATES
    }

    /// The numbers of all gates. Unrolled, loops over them would keep each one's address in registers.
    #[inline(always)]
    fn all() -> Range<u32> {
        0..hardware::afresh(MapHeader::GATES)
    }

    #[inline(always)]
    fn gate(self, gate: u32) -> InGlobal<u64> {
        // SAFETY: by the contract of `of`.
        unsafe { InGlobal::at(self.0.gate(gate)) }
    }

    #[inline(always)]
    fn share(self, gate: u32) -> InGlobal<u64> {
        // SAFETY: by the contract of `of`.
        unsafe { InGlobal::at(self.0.census(gate)) }
    }

    /// Collective: the lanes may use the table until they [`leave`](Self::leave), if the pass admits them. They must
    /// leave in any case.
    #[inline(always)]
    pub fn enter(self, lanes: Lanes) -> Pass {
        // Acquire pairs with the fence in `change`: the table is whole.
        let is_first = lanes.before_me().count() == 0;
        let pass = if is_first { self.gate(Self::mine()).fetch(Op::Add, lanes.count().into(), Acquire) } else { 0 };
        // This passes on what the first has acquired.
        lanes.sync();
        Pass(lanes.shuffle_wide(pass, lanes.first()))
    }

    /// Collective: with what the lanes have together added to the census.
    #[inline(always)]
    pub fn leave(self, lanes: Lanes, added: Census) {
        // This lets the first release for all.
        lanes.sync();
        if lanes.before_me().count() == 0 {
            self.count(bytemuck::cast(added));
            // Release pairs with `drain`.
            self.gate(Self::mine()).fetch(Op::Add, u64::from(lanes.count()).wrapping_neg(), Release);
        }
    }

    /// Adds a [`Census`], as a word.
    #[inline(always)]
    pub fn count(self, added: u64) {
        if added != 0 {
            self.share(Self::mine()).add(added);
        }
    }

    /// What the caller's gate says. It orders nothing.
    #[inline(always)]
    pub fn peek(self) -> Pass {
        Pass(self.gate(Self::mine()).load(Relaxed))
    }

    /// It is exact once the gates are drained. Otherwise it is a hint, as is the `crowd`.
    #[inline(always)]
    pub fn census(self) -> Census {
        Census::sum(Self::all().map(|gate| self.share(gate).load(Relaxed)))
    }

    /// The threads that are inside.
    #[inline(always)]
    pub fn crowd(self) -> u32 {
        Self::all().map(|gate| Pass(self.gate(gate).load(Relaxed)).inside()).sum()
    }

    /// Changes what all gates say. Only one thread at a time may, each ordered after the last.
    #[inline(always)]
    pub fn change(self, from: Pass, to: Pass) {
        // Pairs with `enter`.
        hardware::fence(Release);
        Self::all().for_each(|gate| self.gate(gate).add(to.0.wrapping_sub(from.0)));
    }

    /// Waits until all have left whom the gates admitted before the caller closed them.
    #[inline(always)]
    pub fn drain(self) {
        while self.crowd() != 0 {
            hardware::pause();
        }
        // Pairs with `leave`, through the words that `crowd` has read.
        hardware::fence(Acquire);
    }
}
