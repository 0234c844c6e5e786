//! Atomics that keep their orderings on the GPU, where those of `core` do not.

use core::cell::UnsafeCell;
pub use core::sync::atomic::Ordering;

use crate::abi::{Element, signature_of};
use crate::hardware::{self, Anywhere, Atom, Cell, InShared, Op};

mod sealed {
    use super::{Anywhere, Atom, InShared, Op};

    pub trait Bits: Copy {
        type Word: Copy + PartialEq + Default;
        type Anywhere: Atom<Word = Self::Word>;
        type InShared: Atom<Word = Self::Word>;
        const ADD: Op;
        const MIN: Op;
        const MAX: Op;
        fn to_word(self) -> Self::Word;
        fn from_word(word: Self::Word) -> Self;
        fn anywhere(word: Anywhere<Self::Word>) -> Self::Anywhere;
        fn in_shared(word: InShared<Self::Word>) -> Self::InShared;
    }

    pub trait Number: Bits {
        fn negated(self) -> Self;
    }
}

pub(crate) use self::sealed::{Bits, Number};

/// What an atomic can hold: an integer of 32 or 64 bits, `f32`, `f64`, a pointer or a [`Ref`](crate::Ref).
pub trait AtomicValue: Bits {}

/// The integers among the [`AtomicValue`]s.
pub trait AtomicInteger: AtomicValue + Number {}

macro_rules! value {
    ([$($generic:ident)?] $type:ty: $word:ty, $add:ident, $min:ident, $max:ident, $to:expr, $from:expr) => {
        impl$(<$generic>)? AtomicValue for $type {}

        impl$(<$generic>)? Bits for $type {
            type Word = $word;
            type Anywhere = Anywhere<$word>;
            type InShared = InShared<$word>;
            const ADD: Op = Op::$add;
            const MIN: Op = Op::$min;
            const MAX: Op = Op::$max;

            #[inline(always)]
            fn to_word(self) -> $word {
                $to(self)
            }

            #[inline(always)]
            fn from_word(word: $word) -> Self {
                $from(word)
            }

            #[inline(always)]
            fn anywhere(word: Anywhere<$word>) -> Self::Anywhere {
                word
            }

            #[inline(always)]
            fn in_shared(word: InShared<$word>) -> Self::InShared {
                word
            }
        }
    };
}

macro_rules! numbers {
    ($($type:ty: $word:ty, $add:ident, $min:ident, $max:ident, $negate:expr;)*) => {$(
        value!([] $type: $word, $add, $min, $max, bytemuck::cast, bytemuck::cast);

        impl Number for $type {
            #[inline(always)]
            fn negated(self) -> Self {
                $negate(self)
            }
        }
    )*};
}

numbers! {
    u32: u32, Add, Min, Max, u32::wrapping_neg;
    u64: u64, Add, Min, Max, u64::wrapping_neg;
    usize: u64, Add, Min, Max, usize::wrapping_neg;
    i32: u32, Add, SignedMin, SignedMax, i32::wrapping_neg;
    i64: u64, Add, SignedMin, SignedMax, i64::wrapping_neg;
    f32: u32, FloatAdd, Min, Max, core::ops::Neg::neg;
    f64: u64, FloatAdd, Min, Max, core::ops::Neg::neg;
}
value!([T] *mut T: u64, Add, Min, Max, |pointer| pointer as u64, |word| word as *mut T);

impl AtomicInteger for u32 {}
impl AtomicInteger for u64 {}
impl AtomicInteger for usize {}
impl AtomicInteger for i32 {}
impl AtomicInteger for i64 {}

/// Gives an atomic type its methods, from a private `word(&self) -> impl Atom`.
macro_rules! atomic_methods {
    ($type:ty) => {
        impl<T: AtomicValue> $type {
            /// Reads the value.
            #[inline(always)]
            pub fn load(&self, order: Ordering) -> T {
                T::from_word(self.word().load(order))
            }

            /// Writes the value.
            #[inline(always)]
            pub fn store(&self, value: T, order: Ordering) {
                self.word().store(value.to_word(), order);
            }

            /// Writes the value, and returns the old one.
            #[inline(always)]
            pub fn swap(&self, value: T, order: Ordering) -> T {
                self.fetch(Op::Swap, value, order)
            }

            /// Writes `new` if the bits are those of `current`. Returns the old value, as `Ok` if
            /// it was replaced. A failure keeps the acquiring part of `order`.
            #[inline(always)]
            pub fn compare_exchange(&self, current: T, new: T, order: Ordering) -> Result<T, T> {
                let old = self.word().compare_swap(current.to_word(), new.to_word(), order);
                if old == current.to_word() { Ok(current) } else { Err(T::from_word(old)) }
            }

            /// Replaces the value by what `update` makes of it, unless that is `None`. Returns the old
            /// value, as `Ok` if it was replaced. `update` runs again whenever another thread has come
            /// between. The reads keep the acquiring part of `order`.
            #[inline(always)]
            pub fn fetch_update(&self, order: Ordering, mut update: impl FnMut(T) -> Option<T>) -> Result<T, T> {
                let mut old = self.load($crate::hardware::of_read(order));
                while let Some(new) = update(old) {
                    match self.compare_exchange(old, new, order) {
                        Ok(old) => return Ok(old),
                        Err(now) => old = now,
                    }
                }
                Err(old)
            }

            #[inline(always)]
            fn fetch(&self, op: Op, value: T, order: Ordering) -> T {
                T::from_word(self.word().fetch(op, value.to_word(), order))
            }
        }

        impl<T: AtomicValue + core::fmt::Debug> core::fmt::Debug for $type {
            fn fmt(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
                // Relaxed: as for the atomics of `core`.
                self.load(Ordering::Relaxed).fmt(f)
            }
        }

        impl<T: AtomicValue + Number> $type {
            /// Adds to an integer, wrapping, or to a float. Returns the old value.
            #[inline(always)]
            pub fn fetch_add(&self, value: T, order: Ordering) -> T {
                self.fetch(T::ADD, value, order)
            }

            /// Subtracts from an integer, wrapping, or from a float. Returns the old value.
            #[inline(always)]
            pub fn fetch_sub(&self, value: T, order: Ordering) -> T {
                self.fetch(T::ADD, value.negated(), order)
            }
        }

        impl<T: AtomicInteger> $type {
            $crate::simt::atomic::atomic_methods! { @integer
                fetch_and, Op::And, "the bitwise and";
                fetch_or, Op::Or, "the bitwise or";
                fetch_xor, Op::Xor, "the bitwise exclusive or";
                fetch_min, T::MIN, "the smaller";
                fetch_max, T::MAX, "the larger";
            }
        }
    };
    (@integer $($name:ident, $op:expr, $what:literal;)*) => {$(
        #[doc = concat!("Stores ", $what, " of the old value and `value`. Returns the old value.")]
        #[inline(always)]
        pub fn $name(&self, value: T, order: Ordering) -> T {
            self.fetch($op, value, order)
        }
    )*};
}
pub(crate) use atomic_methods;

/// A value that threads may access at once. Its orderings hold among all threads of the device.
///
/// As a kernel parameter, `&[Atomic<T>]`, the host passes `&mut buffer`: a buffer of `T`, or of
/// `u64` where `T` is a pointer.
///
/// On the GPU, a call first tests which kind of memory the value is in, which takes a few instructions. For a
/// parameter there is no test, unless it is passed to a function that is not inlined.
///
/// On the GPU, adding to or subtracting from an `f32` in global memory flushes subnormal numbers to zero.
#[repr(transparent)]
pub struct Atomic<T>(UnsafeCell<T>);

// SAFETY: every access is atomic.
unsafe impl<T: AtomicValue> Sync for Atomic<T> {}

// SAFETY: the host passes a buffer that only this parameter reaches during the launch.
unsafe impl<T: AtomicValue + 'static> Element for Atomic<T> {
    const SIGNATURE: u64 = signature_of::<T>("atomics");
    const READ_ONLY: bool = false;
}

impl<T: AtomicValue> Atomic<T> {
    /// An atomic for a `static`, a block of either heap, or the stack.
    ///
    /// ```
    /// use devalloc::{Atomic, Ordering::Relaxed, Own};
    ///
    /// static NEXT: Atomic<u32> = Atomic::new(1);
    ///
    /// #[devalloc::kernel]
    /// pub fn draw(tickets: Own<u32>) {
    ///     let Some((_, ticket)) = tickets.mine() else { return };
    ///     *ticket = NEXT.fetch_add(1, Relaxed);
    /// }
    /// ```
    ///
    /// On a GPU each loaded module has its own statics. On the CPU device they are the process's.
    #[inline(always)]
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    /// Views a value, such as a field of a heap block, as an atomic.
    ///
    /// # Safety
    /// `pointer` is aligned, and points to a `T` that stays valid for `'a`. Every access that races with
    /// these is atomic too. Only its own thread uses one on a stack, and only its own block one in
    /// shared memory.
    #[inline(always)]
    pub unsafe fn from_ptr<'a>(pointer: *mut T) -> &'a Self {
        // SAFETY: `Self` is a transparent wrapper, and the caller vouches for the rest.
        unsafe { &*pointer.cast() }
    }

    #[inline(always)]
    fn word(&self) -> T::Anywhere {
        // SAFETY: a `T` is laid out as its word, and all accesses are atomic. On a GPU, safe code has no way to
        // lend another thread what is on its stack.
        T::anywhere(unsafe { Anywhere::at(self.0.get().cast()) })
    }
}

atomic_methods!(Atomic<T>);

/// A memory fence among all threads of the device.
#[inline(always)]
pub fn fence(order: Ordering) {
    hardware::fence(order);
}

/// A memory fence among the threads of the block.
#[inline(always)]
pub fn fence_block(order: Ordering) {
    hardware::fence_block(order);
}
