//! Atomics on a word whose kind of memory is only known at run time.
//!
//! A GPU has other atomic instructions for shared memory than for global, and none for a thread's stack.
//! The wrong one ends the context.

use core::sync::atomic::Ordering::{self, SeqCst};

use super::{Atom, Cell, InGlobal, InShared, Op, Space, fence, space_of};

/// A word of global memory, of shared memory, or on the calling thread's stack.
#[derive(Clone, Copy)]
pub struct Anywhere<W>(*mut W);

impl<W> Anywhere<W> {
    /// # Safety
    /// While the result is in use, `word` is valid and aligned, and every access that races with it is
    /// atomic and of the same width. If it is on a stack of the GPU, that is the calling thread's.
    #[inline(always)]
    pub unsafe fn at(word: *mut W) -> Self {
        Self(word)
    }
}

/// Makes a call on the word where it lies. On the stack, which no other thread reaches, `$plain` does instead.
macro_rules! route {
    ($this:ident: $word:ty, $order:ident, $method:ident($($argument:ident),*), |$place:ident| $plain:expr) => {
        // SAFETY: by the contract of `at`.
        unsafe {
            match space_of($this.0 as u64) {
                Space::Global => InGlobal::<$word>::at($this.0 as u64).$method($($argument,)* $order),
                Space::Shared(address) => {
                    // Only the block sees the word, but the order of sequentially consistent calls is the device's.
                    if $order == SeqCst {
                        fence(SeqCst);
                    }
                    InShared::<$word>::at(address).$method($($argument,)* $order)
                }
                Space::Stack => {
                    let $place = $this.0;
                    $plain
                }
            }
        }
    };
}

macro_rules! word {
    ($word:ty, $signed:ty, $float:ty) => {
        impl Cell for Anywhere<$word> {
            type Word = $word;

            #[inline(always)]
            fn load(self, order: Ordering) -> $word {
                route!(self: $word, order, load(), |word| *word)
            }

            #[inline(always)]
            fn store(self, value: $word, order: Ordering) {
                route!(self: $word, order, store(value), |word| *word = value)
            }
        }

        impl Atom for Anywhere<$word> {
            #[inline(always)]
            fn fetch(self, op: Op, value: $word, order: Ordering) -> $word {
                route!(self: $word, order, fetch(op, value), |word| word.replace((*word).combine(op, value)))
            }

            #[inline(always)]
            fn compare_swap(self, current: $word, new: $word, order: Ordering) -> $word {
                route!(self: $word, order, compare_swap(current, new), |word| {
                    word.replace(if *word == current { new } else { *word })
                })
            }
        }

        impl Combine for $word {
            #[inline(always)]
            fn combine(self, op: Op, value: Self) -> Self {
                match op {
                    Op::Swap => value,
                    Op::Add => self.wrapping_add(value),
                    Op::And => self & value,
                    Op::Or => self | value,
                    Op::Xor => self ^ value,
                    Op::Min => self.min(value),
                    Op::Max => self.max(value),
                    Op::SignedMin => (self as $signed).min(value as $signed) as $word,
                    Op::SignedMax => (self as $signed).max(value as $signed) as $word,
                    Op::FloatAdd => (<$float>::from_bits(self) + <$float>::from_bits(value)).to_bits(),
                }
            }
        }
    };
}

/// A word to which an [`Op`] can be applied by plain arithmetic.
pub trait Combine {
    fn combine(self, op: Op, value: Self) -> Self;
}

word!(u32, i32, f32);
word!(u64, i64, f64);
