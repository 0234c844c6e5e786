//! How a pool gets its chunks, and how a thread finds one.
//!
//! The thread that draws a chunk's first index is its *opener*. It waits until the chunk before has a block, and then
//! allocates one. All threads that draw an index in the chunk help to zero it, piece by piece, so the more there are
//! that wait, the sooner it is done. Whoever finishes last publishes its base, and the chunk is *open*.
//!
//! A thread waits only for those that have drawn a lower index or taken a piece. They are running, and call no code of
//! the user's meanwhile.

use core::marker::PhantomData;
use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::abi::{Base, Chunk, PoolHeader, PoolShape};
use crate::allocator::raw;
use crate::collections::copy::Granule;
use crate::collections::progress;
use crate::hardware::{self, Atom, Cell, InGlobal, Lanes, Op, global};
use crate::simt::failure::Site;

/// Where chunks come from. The model checker has tiny ones of its own.
pub trait Supply {
    const SHAPE: PoolShape;
    /// The bytes that a thread zeroes at a time.
    const PIECE: u64;

    /// The address of a new block, or zero.
    fn allocate(bytes: u64, site: Site) -> u64;

    /// Does share `rank` of `threads` in zeroing these `addresses`.
    ///
    /// # Safety
    /// They are whole granules of a block, and nobody else touches this share.
    unsafe fn zero(addresses: Range<u64>, rank: u32, threads: u32);
}

/// The heap, for nodes of type `T`.
pub struct InHeap<T>(PhantomData<T>);

impl<T> Supply for InHeap<T> {
    const SHAPE: PoolShape = PoolShape::of::<T>();
    const PIECE: u64 = 2048;

    #[inline(always)]
    fn allocate(bytes: u64, site: Site) -> u64 {
        raw::allocate(bytes as usize, align_of::<T>(), site) as u64
    }

    #[inline(always)]
    unsafe fn zero(addresses: Range<u64>, rank: u32, threads: u32) {
        let mut address = addresses.start + 16 * u64::from(rank);
        while address < addresses.end {
            // SAFETY: by the contract.
            unsafe { global::<Granule>(address).write(Granule::ZERO) };
            address += 16 * u64::from(threads);
        }
    }
}

/// The bits that `index` needs.
#[inline(always)]
pub fn bit_length(index: u32) -> u32 {
    hardware::highest_bit(index).wrapping_add(1)
}

/// Where the base for `index` is in a table. With a signed step, adding one to the bit's number costs no instruction.
#[inline(always)]
pub fn entry_offset(index: u32) -> isize {
    size_of::<Base>() as isize * (hardware::highest_bit(index) as i32 as isize + 1)
}

/// The chunks of a pool that the launch may change.
pub struct Chunks<S>(PoolHeader, PhantomData<S>);

impl<S> Clone for Chunks<S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S> Copy for Chunks<S> {}

impl<S: Supply> Chunks<S> {
    /// # Safety
    /// While the result is in use, the pool is valid, has this shape, and is only accessed through this type.
    #[inline(always)]
    pub unsafe fn new(header: PoolHeader) -> Self {
        Self(header, PhantomData)
    }

    /// One of the header's words.
    #[inline(always)]
    pub(super) fn word(self, locate: impl FnOnce(PoolHeader) -> u64) -> InGlobal<u64> {
        // SAFETY: the launch accesses them only atomically.
        unsafe { InGlobal::at(locate(self.0)) }
    }

    /// The base of the chunk of `index`, if that is open.
    #[inline(always)]
    pub fn find(self, index: u32) -> Option<Base> {
        let table = hardware::block_index()[0] % PoolHeader::TABLES;
        let entry = self.word(|header| header.table(table).wrapping_add(entry_offset(index) as u64));
        // Pairs with the release below.
        let mut base = Base(hardware::load_address(entry));
        if !base.is_known() {
            core::hint::cold_path();
            let number = S::SHAPE.chunk(bit_length(hardware::afresh(index))).number;
            // Acquire pairs with the release in `help_to_zero`.
            base = Base(self.word(|header| header.base(number)).load(Acquire));
            if !base.is_known() {
                return None;
            }
            entry.store(base.0, Release);
        }
        Some(base)
    }

    /// As [`find`](Self::find), for a chunk that has a block.
    #[inline(always)]
    pub fn wait_for(self, index: u32) -> Base {
        loop {
            match self.find(index) {
                Some(base) => return base,
                None => hardware::pause_for(512),
            }
        }
    }

    /// If an index is its chunk's first, gives that a block or a refusal. `drawn` returns the pool and the index. It is
    /// asked again after the heap's call, through which nothing is kept.
    ///
    /// # Safety
    /// The caller has drawn the index, and calls this once for it.
    #[inline(always)]
    pub unsafe fn provide(mut drawn: impl FnMut() -> (Self, u32), site: Site) {
        let (this, index) = drawn();
        let chunk = S::SHAPE.chunk(bit_length(index));
        if u64::from(index) == chunk.start && index < PoolHeader::MOST {
            // In this order, no chunk takes the room that an earlier one needs.
            let before = if index == 0 { 0 } else { this.await_block(chunk.number - 1, 64) };
            let block = if before % 2 == 0 { S::allocate(chunk.bytes(), site) } else { before };
            let (this, index) = drawn();
            let chunk = S::SHAPE.chunk(bit_length(index));
            let block = if block == 0 { chunk.bytes() + 1 } else { block };
            this.word(|header| header.block(chunk.number)).store(block, Release);
        }
    }

    /// Helps to open the chunk of a drawn `index`, and waits until it is open. Or it returns the bytes that the heap
    /// has refused.
    #[inline(always)]
    pub fn open(self, index: u32) -> Result<(), usize> {
        let chunk = S::SHAPE.chunk(bit_length(index));
        let block = self.await_block(chunk.number, 1024);
        if block % 2 == 1 {
            return Err(block as usize - 1);
        }
        self.help_to_zero(chunk, block);
        // Relaxed: `find` acquires.
        while self.word(|header| header.base(chunk.number)).load(Relaxed) == 0 {
            hardware::pause_for(512);
        }
        Ok(())
    }

    /// Waits for what the opener of a chunk stores, with pauses of so many `nanoseconds`.
    #[inline(always)]
    fn await_block(self, number: u32, nanoseconds: u32) -> u64 {
        let block = self.word(|header| header.block(number));
        while block.load(Relaxed) == 0 {
            hardware::pause_for(nanoseconds);
        }
        // Acquire pairs with the release in `provide`: the block's last owner has finished with it.
        block.load(Acquire)
    }

    /// Zeroes pieces until all are taken. The lanes that are here for one chunk take theirs together.
    #[inline(always)]
    fn help_to_zero(self, chunk: Chunk, block: u64) {
        let peers = Lanes::batch().matching_wide(block);
        let (rank, count) = (peers.before_me().count(), peers.count());
        let (pieces, mut done) = (chunk.bytes().div_ceil(S::PIECE), 0);
        loop {
            // Relaxed: the count only shares out the pieces.
            let take = || self.word(|header| header.taken(chunk.number)).fetch(Op::Add, count.into(), Relaxed);
            let first = peers.shuffle_wide(if rank == 0 { take() } else { 0 }, peers.first());
            if first >= pieces {
                break;
            }
            let end = pieces.min(first + u64::from(count));
            // SAFETY: the pieces are these lanes', and nobody reaches a node before they are counted below.
            unsafe { S::zero(block + first * S::PIECE..block + chunk.bytes().min(end * S::PIECE), rank, count) };
            done += end - first;
        }
        if done != 0 {
            // This passes the lanes' zeros on to their leader. The last leader has them all, and its release pairs
            // with the acquire in `find`.
            peers.sync();
            let zeroed = self.word(|header| header.zeroed(chunk.number));
            if rank == 0 && progress::report(zeroed, done) + done == pieces {
                self.word(|header| header.base(chunk.number)).store(chunk.base(block).0, Release);
            }
        }
    }
}
