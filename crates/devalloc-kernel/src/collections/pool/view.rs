//! A pool in a launch that only reads it.

use core::fmt;
use core::marker::PhantomData;
use core::ops::Index;
use core::panic::Location;

use super::chunks::{bit_length, entry_offset};
use super::fields::AtomicFields;
use super::reference::Ref;
use crate::abi::{Base, CHECKED, InLaunch, Param, PoolHeader, PoolShape, Tag, signature_of};
use crate::hardware::read_only;
use crate::simt::failure::no_node;

/// The nodes of a [`Pool`](crate::Pool) that nobody changes: `nodes[node]` is a plain `T`. The host passes `&pool`.
///
/// Indexing fails the launch as that of a `Pool` does.
#[derive(Clone, Copy)]
pub struct PoolView<'launch, T>(PoolHeader, InLaunch<'launch, T>);

// SAFETY: the host passes a pool of `T` that nothing writes during the launch.
#[diagnostic::do_not_recommend]
unsafe impl<T: AtomicFields> Param for PoolView<'_, T> {
    type Raw = PoolHeader;
    type Bound<'launch> = PoolView<'launch, T>;
    const SIGNATURE: u64 = signature_of::<T>("PoolView");

    #[inline(always)]
    unsafe fn enter(raw: &PoolHeader) -> PoolView<'_, T> {
        PoolView(*raw, PhantomData)
    }
}

impl<'launch, T: AtomicFields> PoolView<'launch, T> {
    /// The node, unless it is null, freed, or has never been made.
    #[inline(always)]
    pub fn get(&self, node: Ref<T>) -> Option<&'launch T> {
        // SAFETY: that is the node's chunk.
        self.find(node, true).map(|base| unsafe { Self::value(base, node) })
    }

    /// The base of the node's chunk.
    #[inline(always)]
    fn find(&self, node: Ref<T>, only_live: bool) -> Option<Base> {
        let (shape, index) = (const { PoolShape::of::<T>() }, node.index() as u32);
        // SAFETY: the table has every bit length, and a base in it leads to a chunk with all indices of that length.
        // Nothing writes to either.
        unsafe {
            let base = *read_only::<Base>(self.0.table(0)).byte_offset(entry_offset(index));
            let is_live = || (*read_only::<Tag>(shape.chunk(bit_length(index)).tag(base, index))).is_live();
            (base.is_known() && (!only_live || is_live())).then_some(base)
        }
    }

    /// # Safety
    /// The base is that of the node's chunk.
    #[inline(always)]
    unsafe fn value(base: Base, node: Ref<T>) -> &'launch T {
        // SAFETY: the chunk is initialised, outlives the launch, and does not change. Any bits make a `T`.
        unsafe { &*read_only(const { PoolShape::of::<T>() }.node(base, node.index() as u32)) }
    }
}

impl<T: AtomicFields> Index<Ref<T>> for PoolView<'_, T> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, node: Ref<T>) -> &T {
        let Some(base) = self.find(node, CHECKED) else { no_node(node.index() as u32, Location::caller()) };
        // SAFETY: that is the node's chunk.
        unsafe { Self::value(base, node) }
    }
}

impl<T> fmt::Debug for PoolView<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("PoolView").finish_non_exhaustive()
    }
}
