//! How a pool's indices are handed out and taken back.
//!
//! Freed nodes wait on a stack, whose levels are in the [`Tag`]s. An atomic add on its height gives a push or a pop its
//! level, so nobody retries however many threads come. The pushes and pops of one level take turns: a push waits until
//! it is empty, and a pop until it is full. A pop first *claims* a node, so that the height never falls below zero. A
//! thread whose claim gets nothing draws an index that has never been used.
//!
//! Only a live node gets on the stack, whatever index a caller passes. So no node is there twice.

use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::chunks::{Chunks, Supply, bit_length};
use crate::abi::{Base, Freed, PoolHeader, Tag};
use crate::hardware::{self, Atom, Cell, InGlobal, Lanes, Op};
use crate::simt::failure::Site;

/// A thread's right to a node.
enum Ticket {
    /// The freed node at this level of the stack.
    Level(u32),
    /// The node with this index, if the heap has room for it.
    Fresh(u32),
}

impl<S: Supply> Chunks<S> {
    /// The tag of a node, whose chunk has this base.
    #[inline(always)]
    fn tag(base: Base, index: u32) -> InGlobal<u32> {
        // SAFETY: a base leads to an open chunk, whose tags the launch accesses only atomically.
        unsafe { InGlobal::at(S::SHAPE.chunk(bit_length(index)).tag(base, index)) }
    }

    /// As [`find`](Self::find), if the node is live.
    #[inline(always)]
    pub fn find_live(self, index: u32) -> Option<Base> {
        // Relaxed: the tag guards no data.
        self.find(index).filter(|&base| Tag(Self::tag(base, index).load(Relaxed)).is_live())
    }

    /// Makes a node live, has `store` put `value` at its address, and returns its index. If there is none, it returns
    /// the bytes that the heap has refused.
    #[inline(always)]
    pub fn take<T: Copy>(self, value: T, store: impl Fn(u64, &T), site: Site) -> Result<u32, usize> {
        let lanes = Lanes::batch();
        let index = match self.draw(lanes, true) {
            Ticket::Level(level) => self.pop(level),
            Ticket::Fresh(index) => index,
        };
        // Whoever freed a node had found its chunk, so only a fresh one can lack that.
        let taken = if let Some(base) = self.find(index).filter(|_| index < PoolHeader::MOST) {
            store(Self::begin_life(base, index), &value);
            Ok(index)
        } else {
            let mut state = (self, index, value);
            // SAFETY: this thread has drawn the index.
            unsafe { Self::take_slowly(&mut state, store, site) }
        };
        // Waiting lets a warp fall apart, and nothing else would put it together again.
        lanes.sync();
        taken
    }

    /// Returns the node's address.
    #[inline(always)]
    fn begin_life(base: Base, index: u32) -> u64 {
        // Relaxed: whoever frees the node has heard of it from this thread.
        Self::tag(base, index).add(Tag::LIVE);
        S::SHAPE.node(base, index)
    }

    /// The rest of [`take`](Self::take), for a fresh index that has no open chunk. The pool, the index and the value
    /// wait on the stack, where they take no registers while the heap is called.
    ///
    /// # Safety
    /// The caller has drawn the index, and calls this once for it.
    #[cold]
    #[inline(never)]
    unsafe fn take_slowly<T>(state: &mut (Self, u32, T), store: impl Fn(u64, &T), site: Site) -> Result<u32, usize> {
        let reload = || {
            hardware::on_stack(state);
            (state.0, state.1)
        };
        // SAFETY: by the contract.
        unsafe { Self::provide(reload, site) };
        let (this, index) = (state.0, state.1);
        let opened = if index < PoolHeader::MOST { this.open(index) } else { Err(usize::MAX) };
        let index = opened.map(|()| index).or_else(|refused| this.take_freed().ok_or(refused))?;
        store(Self::begin_life(this.wait_for(index), index), &state.2);
        Ok(index)
    }

    /// Pops a node, unless the stack is empty.
    #[inline(always)]
    fn take_freed(self) -> Option<u32> {
        // Relaxed: the word guards no data. A node on the stack may only have been hidden by others' claims.
        while Freed(self.word(PoolHeader::freed).load(Relaxed)).height() != 0 {
            match self.draw(Lanes::batch(), false) {
                Ticket::Level(level) => return Some(self.pop(level)),
                Ticket::Fresh(_) => hardware::pause_for(512),
            }
        }
        None
    }

    /// Collective: draws a ticket for each lane. One lane does that for all that have its pool.
    ///
    /// Unless it `may_be_fresh`, a fresh ticket is void.
    #[inline(always)]
    fn draw(self, lanes: Lanes, may_be_fresh: bool) -> Ticket {
        let drawn = self.word(PoolHeader::drawn);
        let peers = lanes.matching_wide(drawn.address());
        let (rank, mut levels, mut fresh) = (peers.before_me().count(), 0..0, 0);
        if rank == 0 {
            levels = self.claim(peers.count());
            let rest = peers.count() - (levels.end - levels.start);
            if may_be_fresh && rest != 0 {
                // Relaxed: the count only shares out the indices.
                fresh = drawn.fetch(Op::Add, rest.into(), Relaxed).min(PoolHeader::MOST.into()) as u32;
            }
        }
        let leaders = |value| lanes.shuffle(value, peers.first());
        let (level, end, fresh) = (leaders(levels.start) + rank, leaders(levels.end), leaders(fresh));
        if level < end { Ticket::Level(level) } else { Ticket::Fresh(fresh + (level - end)) }
    }

    /// Takes up to `wanted` levels off the stack.
    #[inline(always)]
    fn claim(self, wanted: u32) -> Range<u32> {
        let freed = self.word(PoolHeader::freed);
        // Relaxed, all three: the word only shares out the levels. With the load, hopeless claims cannot hide a node
        // for ever, and a pool without frees is spared the rest.
        if Freed(freed.load(Relaxed)).unclaimed() == 0 {
            return 0..0;
        }
        let granted = Freed(freed.fetch(Op::Add, Freed::new(0, wanted).0, Relaxed)).unclaimed().min(wanted);
        let height = Freed(freed.fetch(Op::Add, Freed::new(granted, wanted).0.wrapping_neg(), Relaxed)).height();
        height - granted..height
    }

    #[inline(always)]
    fn pop(self, level: u32) -> u32 {
        let tag = Self::tag(self.wait_for(level), level);
        loop {
            // Acquire pairs with the release in `push`: the node's last owner has finished with it.
            match Tag(tag.fetch(Op::And, Tag::LIVE, Acquire)).stacked() {
                Some(index) => return index,
                None => hardware::pause(),
            }
        }
    }

    /// Frees a node, and returns whether it was live. If not, nothing changes.
    #[inline(always)]
    pub fn give_back(self, index: u32) -> bool {
        // Relaxed: the release in `push` comes before the node's next life.
        let end_life = |base| Tag(Self::tag(base, index).fetch(Op::And, !Tag::LIVE, Relaxed)).is_live();
        let (lanes, freed) = (Lanes::batch(), self.word(PoolHeader::freed));
        let was_live = self.find(index).is_some_and(end_life);
        let peers = lanes.matching_wide(if was_live { freed.address() } else { 0 });
        let rank = peers.before_me().count();
        // Relaxed: as in `claim`.
        let raise = || Freed(freed.fetch(Op::Add, Freed::new(peers.count(), 0).0, Relaxed)).height();
        let level = lanes.shuffle(if was_live && rank == 0 { raise() } else { 0 }, peers.first()) + rank;
        if was_live {
            self.push(level, index);
        }
        // As in `take`.
        lanes.sync();
        was_live
    }

    #[inline(always)]
    fn push(self, level: u32, index: u32) {
        let tag = Self::tag(self.wait_for(level), level);
        // Relaxed: this only guesses the other bit.
        let mut seen = tag.load(Relaxed);
        loop {
            let empty = seen & Tag::LIVE;
            // Release pairs with the acquire in `pop`.
            seen = tag.compare_swap(empty, empty | (index + 1), Release);
            if seen == empty {
                return;
            }
            hardware::pause();
        }
    }
}
