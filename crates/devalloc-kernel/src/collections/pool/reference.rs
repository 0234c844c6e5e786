//! The name of a node.

use core::hash::{Hash, Hasher};
use core::marker::PhantomData;
use core::{cmp, fmt};

use bytemuck::{Pod, Zeroable};

use crate::hardware::{Anywhere, InShared, Op};
use crate::simt::atomic::{AtomicValue, Bits};

/// A node's index in its [`Pool`](crate::Pool), or null. It has 32 bits, which are zeros for null.
///
/// It can lie in nodes, buffers and lists, and in an [`Atomic`](crate::Atomic). One that is stale, or meant for another
/// pool, gives some other node of the pool or fails the launch.
#[repr(transparent)]
pub struct Ref<T>(u32, PhantomData<fn() -> T>);

impl<T> Ref<T> {
    /// No node.
    pub const NULL: Self = Self(0, PhantomData);

    /// The node that has this [`index`](Self::index). An empty pool's first is zero.
    #[inline(always)]
    pub const fn from_index(index: usize) -> Self {
        Self(if index < u32::MAX as usize { index as u32 + 1 } else { u32::MAX }, PhantomData)
    }

    /// The node's place in what the host reads. For null it is beyond every pool's end.
    #[inline(always)]
    pub const fn index(self) -> usize {
        self.0.wrapping_sub(1) as usize
    }

    /// Whether it is [`NULL`](Self::NULL).
    #[inline(always)]
    pub const fn is_null(self) -> bool {
        self.0 == 0
    }
}

// Derives would ask the same of `T`.
impl<T> Clone for Ref<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ref<T> {}

impl<T> Default for Ref<T> {
    #[inline(always)]
    fn default() -> Self {
        Self::NULL
    }
}

impl<T> PartialEq for Ref<T> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Ref<T> {}

impl<T> PartialOrd for Ref<T> {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Ord for Ref<T> {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> cmp::Ordering {
        self.0.cmp(&other.0)
    }
}

impl<T> Hash for Ref<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<T> fmt::Debug for Ref<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_null() { f.write_str("Ref::NULL") } else { write!(f, "Ref({})", self.index()) }
    }
}

// SAFETY: it is a `u32`, and every use checks its value.
unsafe impl<T> Zeroable for Ref<T> {}

// SAFETY: as above.
unsafe impl<T: 'static> Pod for Ref<T> {}

impl<T> AtomicValue for Ref<T> {}

impl<T> Bits for Ref<T> {
    type Word = u32;
    type Anywhere = Anywhere<u32>;
    type InShared = InShared<u32>;
    const ADD: Op = Op::Add;
    const MIN: Op = Op::Min;
    const MAX: Op = Op::Max;

    #[inline(always)]
    fn to_word(self) -> u32 {
        self.0
    }

    #[inline(always)]
    fn from_word(word: u32) -> Self {
        Self(word, PhantomData)
    }

    #[inline(always)]
    fn anywhere(word: Anywhere<u32>) -> Anywhere<u32> {
        word
    }

    #[inline(always)]
    fn in_shared(word: InShared<u32>) -> InShared<u32> {
        word
    }
}
