//! Lanes, warps, barriers, scoped atomics and constant memory. It knows nothing of the heap.
//!
//! `ptx` and its twin `cpu` export the same names. No other module knows which of them it runs on.

use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::sync::atomic::Ordering;

mod anywhere;
#[cfg(not(target_arch = "nvptx64"))]
pub mod cpu;
#[cfg(target_arch = "nvptx64")]
mod ptx;

pub use anywhere::{Anywhere, Combine};
#[cfg(not(target_arch = "nvptx64"))]
pub use cpu::*;
#[cfg(target_arch = "nvptx64")]
pub use ptx::*;

/// What the host needs to run threads on the CPU device.
pub mod for_host {
    #[cfg(not(target_arch = "nvptx64"))]
    pub use super::cpu::{CAN_EXIT, Collective, Scheduler, Thread, exit, in_kernel, set_current};
}

/// The number of lanes in a warp.
pub const WARP: u32 = 32;

/// The static shared memory that a block has for devalloc's own use, if its kernel asks where that is. It starts with
/// any contents.
pub const SCRATCH_BYTES: u32 = 1040;

/// A read-modify-write on the bits of a word.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Op {
    Swap,
    Add,
    And,
    Or,
    Xor,
    Min,
    Max,
    SignedMin,
    SignedMax,
    /// Addition of `f32`s in a 32-bit word, and of `f64`s in a 64-bit one.
    FloatAdd,
}

/// The part of `order` that applies to the read of a read-modify-write.
#[inline(always)]
pub fn of_read(order: Ordering) -> Ordering {
    match order {
        Ordering::Release => Ordering::Relaxed,
        Ordering::AcqRel => Ordering::Acquire,
        order => order,
    }
}

/// A word that can be loaded and stored atomically.
pub trait Cell: Copy {
    type Word: Copy + PartialEq;
    fn load(self, order: Ordering) -> Self::Word;
    fn store(self, value: Self::Word, order: Ordering);
}

/// A word of 32 or 64 bits, which can also be changed atomically. Calls with a result return the old value.
pub trait Atom: Cell {
    fn fetch(self, op: Op, value: Self::Word, order: Ordering) -> Self::Word;
    fn compare_swap(self, current: Self::Word, new: Self::Word, order: Ordering) -> Self::Word;

    /// A relaxed add whose result nobody waits for. A later fence does not acquire through it.
    #[inline(always)]
    fn add(self, value: Self::Word) {
        self.fetch(Op::Add, value, Ordering::Relaxed);
    }
}

/// The kind of memory that an ordinary pointer leads to.
#[cfg_attr(not(target_arch = "nvptx64"), expect(dead_code, reason = "the CPU has one kind"))]
pub enum Space {
    Global,
    /// With the address for [`InShared`].
    Shared(u32),
    Stack,
}

/// A word of global memory. Its accesses have the scope of the device.
#[derive(Clone, Copy)]
pub struct InGlobal<W>(u64, PhantomData<W>);

impl<W> InGlobal<W> {
    /// # Safety
    /// While the result is in use, `address` is an aligned `W` in global memory, and every access
    /// that races with it is atomic and of the same width.
    #[inline(always)]
    pub unsafe fn at(address: u64) -> Self {
        Self(address, PhantomData)
    }

    #[inline(always)]
    pub fn address(self) -> u64 {
        self.0
    }
}

/// A word of shared memory. Its accesses have the scope of the block.
#[derive(Clone, Copy)]
pub struct InShared<W>(u32, PhantomData<W>);

impl<W> InShared<W> {
    /// # Safety
    /// `address` is [`shared_base`] or [`scratch_base`], plus the offset of an aligned `W` in that
    /// memory, and every access that races with it is atomic.
    #[inline(always)]
    pub unsafe fn at(address: u32) -> Self {
        Self(address, PhantomData)
    }
}

/// Sixteen bytes that move in one instruction.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Granule(MaybeUninit<[u64; 2]>);

impl Granule {
    #[inline(always)]
    pub fn splat(byte: u8) -> Self {
        Self(MaybeUninit::new([u64::from_ne_bytes([byte; 8]); 2]))
    }
}

/// A set of lanes of the calling thread's warp, one bit each.
///
/// Every lane in the set must make the same sequence of collective calls on it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Lanes(pub u32);

impl Lanes {
    #[inline(always)]
    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    #[inline(always)]
    pub fn first(self) -> u32 {
        self.0.trailing_zeros()
    }

    /// The highest lane, or an arbitrary number if there is none.
    #[inline(always)]
    pub fn last(self) -> u32 {
        highest_bit(self.0)
    }

    /// Those that come before the calling lane.
    #[inline(always)]
    pub fn before_me(self) -> Self {
        Self(self.0 & lanes_before())
    }

    /// Those that come before the calling lane, and itself if it is one.
    #[inline(always)]
    pub fn through_me(self) -> Self {
        Self(self.0 & (lanes_before() << 1 | 1))
    }

    /// Runs `work` on the [`active`](Self::active) lanes, and has them leave together. A loop that
    /// may wait lets a warp fall apart, and nothing else would put it together again.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    pub fn together<R>(work: impl FnOnce(Self) -> R) -> R {
        let lanes = Self::active();
        let result = work(lanes);
        lanes.sync();
        result
    }

    /// Collective: the 64-bit `value` of the lane `source`.
    #[inline(always)]
    pub fn shuffle_wide(self, value: u64, source: u32) -> u64 {
        let low = self.shuffle(value as u32, source);
        u64::from(self.shuffle((value >> 32) as u32, source)) << 32 | u64::from(low)
    }
}

impl core::ops::BitAnd for Lanes {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// Runs a rare `call` with `state` [`on_stack`].
#[inline(always)]
pub fn parking<T: Copy, R>(state: &mut T, call: impl FnOnce() -> R) -> R {
    let mut parked = *state;
    on_stack(&mut parked);
    let result = call();
    *state = parked;
    result
}

/// A word whose lowest `count` bits are set, for a count from 1 to 32.
#[inline(always)]
pub const fn low_bits(count: u32) -> u32 {
    u32::MAX.wrapping_shr(32u32.wrapping_sub(count))
}
