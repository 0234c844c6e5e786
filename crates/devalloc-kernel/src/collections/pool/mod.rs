//! Nodes that any thread makes, links, updates and frees. `abi/pool.rs` has their layout.
//!
//! No `Ref` can cause undefined behaviour. A chunk starts as zeros, only ever holds nodes of one type, and stays until
//! the host clears the pool. Every access finds its chunk first, and while the pool can change, is atomic.

pub mod chunks;
mod fields;
mod indices;
mod reference;
mod view;

use core::fmt;
use core::marker::PhantomData;
use core::ops::Index;
use core::panic::Location;

use self::chunks::{Chunks, InHeap, Supply};
pub use self::fields::AtomicFields;
pub use self::reference::Ref;
pub use self::view::PoolView;
use crate::abi::{Base, CHECKED, InLaunch, Param, PoolHeader, signature_of};
use crate::hardware::{self, global};
use crate::simt::failure::{OutOfMemory, Site, no_node};

/// Nodes for trees, tries and meshes, which all threads share. The host passes `&mut pool`.
///
/// `pool[node]` has the fields of `T`, each as an [`Atomic`](crate::Atomic). A node's first value is stored with
/// relaxed ordering. So link it with `Release`, and follow links with `Acquire`.
///
/// ```
/// use devalloc::Ordering::{AcqRel, Relaxed};
/// use devalloc::{Atomic, AtomicFields, Pod, Pool, Ref, Zeroable, thread};
///
/// #[derive(Clone, Copy, Pod, Zeroable, AtomicFields)]
/// #[repr(C)]
/// pub struct Link {
///     value: u32,
///     next: Ref<Link>,
/// }
///
/// #[devalloc::kernel]
/// pub fn chain(head: &[Atomic<Ref<Link>>], links: Pool<Link>) {
///     let link = links.alloc(Link { value: thread::index() as u32, next: Ref::NULL });
///     links[link].next.store(head[0].swap(link, AcqRel), Relaxed);
/// }
/// ```
///
/// Indexing with null fails the launch and ends the thread. For any other node that is not live it does the same, or
/// gives zeros or the node's last value. With the `checked` feature it always fails.
#[derive(Clone, Copy)]
pub struct Pool<'launch, T>(Chunks<InHeap<T>>, InLaunch<'launch, T>);

// SAFETY: the host passes a pool of `T` that only this parameter reaches during the launch.
#[diagnostic::do_not_recommend]
unsafe impl<T: AtomicFields> Param for Pool<'_, T> {
    type Raw = PoolHeader;
    type Bound<'launch> = Pool<'launch, T>;
    const SIGNATURE: u64 = signature_of::<T>("Pool");

    #[inline(always)]
    unsafe fn enter(raw: &PoolHeader) -> Pool<'_, T> {
        // SAFETY: as above.
        Pool(unsafe { Chunks::new(*raw) }, PhantomData)
    }
}

impl<'launch, T: AtomicFields> Pool<'launch, T> {
    /// Makes a node. If there is no room, it fails the launch and ends the thread.
    #[inline(always)]
    #[must_use]
    #[track_caller]
    pub fn alloc(&self, value: T) -> Ref<T> {
        match self.try_alloc(value) {
            Ok(node) => node,
            Err(error) => error.end_thread(),
        }
    }

    /// As [`alloc`](Self::alloc), but returns an error if there is no room. The pool then grows no more in this launch.
    /// It keeps every node, and still reuses those that are freed.
    #[inline(always)]
    #[track_caller]
    pub fn try_alloc(&self, value: T) -> Result<Ref<T>, OutOfMemory> {
        // SAFETY: a node lies there, in a chunk that is aligned to 16, and whose accesses are all atomic.
        let store = |address, value: &T| unsafe {
            hardware::store_whole(address, value, || value.store_in(Self::fields_at(address)));
        };
        let index = self.0.take(value, store, Site::caller()).map_err(|size| OutOfMemory { size })?;
        Ok(Ref::from_index(index as usize))
    }

    /// Frees a node, for a later [`alloc`](Self::alloc) to reuse. Null is ignored.
    ///
    /// If the node is not live, it fails the launch, ends the thread, and changes nothing. So a second free is found,
    /// unless the node has been reused.
    #[inline(always)]
    #[track_caller]
    pub fn free(&self, node: Ref<T>) {
        if !node.is_null() && !self.0.give_back(node.index() as u32) {
            no_node(node.index() as u32, Location::caller());
        }
    }

    /// The node's fields, unless it is null, freed, or has never been made.
    #[inline(always)]
    pub fn get(&self, node: Ref<T>) -> Option<&'launch T::Atomic> {
        // SAFETY: that is the node's chunk.
        self.0.find_live(node.index() as u32).map(|base| unsafe { Self::fields(base, node) })
    }

    /// # Safety
    /// The base is that of the node's chunk.
    #[inline(always)]
    unsafe fn fields(base: Base, node: Ref<T>) -> &'launch T::Atomic {
        // SAFETY: by the contract.
        unsafe { Self::fields_at(InHeap::<T>::SHAPE.node(base, node.index() as u32)) }
    }

    /// # Safety
    /// One of the pool's nodes lies at `address`.
    #[inline(always)]
    unsafe fn fields_at(address: u64) -> &'launch T::Atomic {
        const {
            let fits = size_of::<T::Atomic>() == size_of::<T>() && align_of::<T::Atomic>() <= align_of::<T>();
            assert!(fits, "atomics must be aligned, so a pool's node cannot be `packed`");
        }
        // SAFETY: the chunk is initialised and outlives the launch. It has only atomics, for which any bits will do.
        unsafe { &*global(address) }
    }
}

impl<T: AtomicFields> Index<Ref<T>> for Pool<'_, T> {
    type Output = T::Atomic;

    #[inline(always)]
    #[track_caller]
    fn index(&self, node: Ref<T>) -> &T::Atomic {
        let index = node.index() as u32;
        let Some(base) = (if CHECKED { self.0.find_live(index) } else { self.0.find(index) }) else {
            no_node(index, Location::caller())
        };
        // SAFETY: that is the node's chunk.
        unsafe { Self::fields(base, node) }
    }
}

impl<T> fmt::Debug for Pool<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Pool").finish_non_exhaustive()
    }
}
