//! How a kernel's parameters cross from the host.

use core::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

use super::{hash, signature_of};
use crate::hardware::{global, read_only};

/// A type that a kernel can take.
///
/// # Safety
/// Only this crate implements it: `devalloc-host` builds each `Raw` to fit.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a kernel parameter",
    label = "this type, or the type of its elements, is not `Pod`",
    note = "a kernel takes `Pod` values, `&[T]`, `&[Atomic<T>]`, `&[List<T>]`, `Own<T>`, `Scatter<T>`, \
            `OwnList<T>`, `WarpList<T>`, `BlockList<T>`, `Append<T>`, `Pool<T>`, `PoolView<T>`, `Map<K, V>`, \
            `MapView<K, V>`, `Heap`, `Shared<T>`, `Arena` and `SharedHeap`",
    note = "a struct without padding becomes `Pod` with `#[repr(C)]` and `#[derive(Clone, Copy, Pod, Zeroable)]`"
)]
pub unsafe trait Param {
    /// What the host passes to the PTX entry.
    type Raw: Copy;
    /// What the kernel gets, for as long as the launch runs.
    type Bound<'launch>;
    /// Tells this type from any other whose `Raw` means something else.
    const SIGNATURE: u64;
    /// Whether a barrier must follow `enter`.
    const SHARED: bool = false;

    /// # Safety
    /// `raw` is what a launch made for this type, and every thread calls this once, at the entry.
    unsafe fn enter(raw: &Self::Raw) -> Self::Bound<'_>;
}

/// Ties a parameter to its launch, and to the thread that got it.
pub type InLaunch<'launch, T = ()> = PhantomData<(&'launch (), *mut T)>;

/// Elements in device memory.
#[derive(Clone, Copy, Pod, Zeroable, Debug)]
#[repr(C)]
pub struct Span {
    /// The address of the first.
    pub address: u64,
    /// How many there are.
    pub len: u64,
}

impl Span {
    /// The address of element `index`, if there is one.
    #[inline(always)]
    pub fn get<T>(self, index: usize) -> Option<*mut T> {
        (index < self.len as usize).then(|| global::<T>(self.address).wrapping_add(index))
    }
}

/// A value among an entry's parameters, which cannot be aligned to more than 16 bytes.
#[derive(Clone, Copy)]
#[repr(C, packed(8))]
pub struct Value<T>(T);

// SAFETY: the host passes the value's bytes, and any bytes make a `Pod`.
#[diagnostic::do_not_recommend]
unsafe impl<T: Pod> Param for T {
    type Raw = Value<T>;
    type Bound<'launch> = T;
    const SIGNATURE: u64 = signature_of::<T>("value");

    #[inline(always)]
    unsafe fn enter(raw: &Value<T>) -> T {
        raw.0
    }
}

/// What a slice parameter can hold.
///
/// # Safety
/// Only this crate implements it.
pub unsafe trait Element: 'static {
    /// The [`Param::SIGNATURE`] of the slice.
    const SIGNATURE: u64;
    /// Whether nothing writes to the elements during the launch.
    const READ_ONLY: bool;
}

// SAFETY: the host passes a buffer that nothing writes to during the launch.
unsafe impl<T: Pod> Element for T {
    const SIGNATURE: u64 = signature_of::<T>("slice");
    const READ_ONLY: bool = true;
}

/// Stands for `&[T]`, for which coherence allows no implementation beside that for `Pod`.
pub struct SliceOf<T>(PhantomData<T>);

// SAFETY: see each `Element`.
#[diagnostic::do_not_recommend]
unsafe impl<T: Element> Param for SliceOf<T> {
    type Raw = Span;
    type Bound<'launch> = &'launch [T];
    const SIGNATURE: u64 = T::SIGNATURE;

    #[inline(always)]
    unsafe fn enter(raw: &Span) -> &[T] {
        let start = if T::READ_ONLY { read_only(raw.address) } else { global(raw.address) };
        // SAFETY: the host passes aligned elements, never at null, that outlive the launch.
        unsafe { core::slice::from_raw_parts(start, raw.len as usize) }
    }
}

/// Stands for `*mut T` and `*const T`.
pub struct PointerTo<T>(PhantomData<T>);

// SAFETY: any address makes a raw pointer.
#[diagnostic::do_not_recommend]
unsafe impl<T> Param for PointerTo<T> {
    type Raw = u64;
    type Bound<'launch> = *mut T;
    const SIGNATURE: u64 = hash("pointer");

    #[inline(always)]
    unsafe fn enter(raw: &u64) -> *mut T {
        global(*raw)
    }
}

/// Makes `$type<'launch, T>(Span, InLaunch)` a parameter that has its elements to itself.
macro_rules! span_param {
    ($type:ident) => {
        // SAFETY: the host passes elements that only this parameter reaches during the launch.
        #[diagnostic::do_not_recommend]
        unsafe impl<T: Pod> $crate::abi::Param for $type<'_, T> {
            type Raw = Span;
            type Bound<'launch> = $type<'launch, T>;
            const SIGNATURE: u64 = $crate::abi::signature_of::<T>(stringify!($type));

            #[inline(always)]
            unsafe fn enter(raw: &Span) -> $type<'_, T> {
                $type(*raw, core::marker::PhantomData)
            }
        }

        impl<T> core::fmt::Debug for $type<'_, T> {
            fn fmt(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
                f.debug_struct(stringify!($type)).field("len", &self.len()).finish_non_exhaustive()
            }
        }

        impl<T> $type<'_, T> {
            /// How many the host passed.
            #[inline(always)]
            pub fn len(&self) -> usize {
                self.0.len as usize
            }

            /// Whether the host passed none.
            #[inline(always)]
            pub fn is_empty(&self) -> bool {
                self.0.len == 0
            }
        }
    };
}
pub(crate) use span_param;
