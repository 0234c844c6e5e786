//! The CPU's atomics, each a point at which the scheduler may switch threads.

use core::sync::atomic::Ordering::{self, Relaxed};
#[cfg(not(all(test, loom)))]
use core::sync::atomic::{self, AtomicU8, AtomicU16, AtomicU32, AtomicU64};

#[cfg(all(test, loom))]
use super::model::{self as atomic, AtomicU8, AtomicU16, AtomicU32, AtomicU64};
use super::{current, shared_pointer};
use crate::hardware::anywhere::Combine;
use crate::hardware::{Atom, Cell, InGlobal, InShared, Op, of_read};

/// The address of a word that is about to be accessed.
trait Locate {
    fn locate(self) -> *mut u8;
}

impl<W> Locate for InGlobal<W> {
    #[inline]
    fn locate(self) -> *mut u8 {
        current(|thread| thread.scheduler.step());
        self.0 as *mut u8
    }
}

impl<W> Locate for InShared<W> {
    #[inline]
    fn locate(self) -> *mut u8 {
        current(|thread| thread.scheduler.step());
        shared_pointer(self.0)
    }
}

macro_rules! atomic_at {
    ($atomic:ty, $place:expr) => {
        // SAFETY: the address is valid for atomic accesses, by the contract of `at`.
        unsafe { <$atomic>::from_ptr($place.locate().cast()) }
    };
}

macro_rules! cell {
    ($place:ident, $word:ty, $atomic:ty) => {
        impl Cell for $place<$word> {
            type Word = $word;

            #[inline]
            fn load(self, order: Ordering) -> $word {
                atomic_at!($atomic, self).load(order)
            }

            #[inline]
            fn store(self, value: $word, order: Ordering) {
                atomic_at!($atomic, self).store(value, order);
            }
        }
    };
}

macro_rules! atom {
    ($place:ident, $word:ty, $atomic:ty) => {
        cell!($place, $word, $atomic);

        impl Atom for $place<$word> {
            #[inline]
            fn fetch(self, op: Op, value: $word, order: Ordering) -> $word {
                let word = atomic_at!($atomic, self);
                match op {
                    Op::Swap => word.swap(value, order),
                    Op::Add => word.fetch_add(value, order),
                    Op::And => word.fetch_and(value, order),
                    Op::Or => word.fetch_or(value, order),
                    Op::Xor => word.fetch_xor(value, order),
                    Op::Min => word.fetch_min(value, order),
                    Op::Max => word.fetch_max(value, order),
                    Op::SignedMin | Op::SignedMax | Op::FloatAdd => {
                        let (Ok(old) | Err(old)) =
                            word.fetch_update(order, of_read(order), |old| Some(old.combine(op, value)));
                        old
                    }
                }
            }

            #[inline]
            fn compare_swap(self, current: $word, new: $word, order: Ordering) -> $word {
                let (Ok(old) | Err(old)) =
                    atomic_at!($atomic, self).compare_exchange(current, new, order, of_read(order));
                old
            }

            #[cfg(all(test, loom))]
            fn add(self, value: $word) {
                atomic_at!($atomic, self).unread().fetch_add(value, Relaxed);
            }
        }
    };
}

macro_rules! space {
    ($place:ident) => {
        cell!($place, u8, AtomicU8);
        cell!($place, u16, AtomicU16);
        atom!($place, u32, AtomicU32);
        atom!($place, u64, AtomicU64);
    };
}

space!(InGlobal);
space!(InShared);

#[inline]
pub fn fence(order: Ordering) {
    if order != Relaxed {
        atomic::fence(order);
    }
}

pub use fence as fence_block;

#[inline]
pub fn load_cached(word: InGlobal<u64>) -> u64 {
    word.load(Relaxed)
}

#[inline]
pub fn load_address(word: InGlobal<u64>) -> u64 {
    word.load(Ordering::Acquire)
}

/// # Safety
/// There is no condition here, where atomics that race must have the same width.
#[inline]
pub unsafe fn store_whole<T>(_address: u64, _value: &T, by_parts: impl FnOnce()) {
    by_parts();
}
