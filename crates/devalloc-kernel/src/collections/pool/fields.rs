//! A node as threads share it: with an atomic for each field.

use core::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;

use super::reference::Ref;
use crate::simt::atomic::Atomic;

/// What a [`Pool`](crate::Pool) can hold: numbers of 32 or 64 bits, [`Ref`]s, and arrays and structs of these. A struct
/// derives it, beside `Pod`.
///
/// Atomics must be aligned, so a kernel with a pool of `packed` nodes does not build:
///
/// ```compile_fail,E0080
/// use devalloc::{AtomicFields, Pod, Pool, Zeroable};
///
/// #[derive(Clone, Copy, Pod, Zeroable, AtomicFields)]
/// #[repr(C, packed)]
/// struct Packed(u32, u64);
///
/// #[devalloc::kernel]
/// fn make(pool: Pool<Packed>) {
///     pool.free(pool.alloc(Packed(1, 2)));
/// }
/// # std::hint::black_box(make);
/// ```
///
/// # Safety
/// Only this crate and its derive implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a pool's node, or a field of one",
    label = "this type has no atomic twin",
    note = "a node consists of integers and floats of 32 or 64 bits, `Ref`s, and arrays and structs of these",
    note = "a struct needs `#[derive(AtomicFields)]`. Pack smaller numbers into a `u32`"
)]
pub unsafe trait AtomicFields: Pod {
    /// The same, with an [`Atomic`] in the place of each number and each `Ref`. A struct's fields keep their names.
    type Atomic;

    /// Copies a node or a part of one, with a relaxed load of each field.
    fn load_from(fields: &Self::Atomic) -> Self;

    /// Replaces a node or a part of one, with a relaxed store to each field.
    fn store_in(self, fields: &Self::Atomic);
}

macro_rules! words {
    ($($type:ty $(where $generic:ident)?),*) => {$(
        // SAFETY: an atomic is laid out as its value, and any bits make one.
        #[diagnostic::do_not_recommend]
        unsafe impl$(<$generic: 'static>)? AtomicFields for $type {
            type Atomic = Atomic<Self>;

            // Relaxed, both: the user orders accesses to a node, through its links.
            #[inline(always)]
            fn load_from(field: &Atomic<Self>) -> Self {
                field.load(Relaxed)
            }

            #[inline(always)]
            fn store_in(self, field: &Atomic<Self>) {
                field.store(self, Relaxed);
            }
        }
    )*};
}

words!(u32, u64, usize, i32, i64, f32, f64, Ref<T> where T);

// SAFETY: it holds for each element.
#[diagnostic::do_not_recommend]
unsafe impl<T: AtomicFields, const N: usize> AtomicFields for [T; N] {
    type Atomic = [T::Atomic; N];

    #[inline(always)]
    fn load_from(fields: &Self::Atomic) -> Self {
        core::array::from_fn(|index| T::load_from(&fields[index]))
    }

    #[inline(always)]
    fn store_in(self, fields: &Self::Atomic) {
        for (value, field) in self.iter().zip(fields) {
            value.store_in(field);
        }
    }
}
