//! A heap, as a program holds it.

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;
use devalloc::__internal::Descriptor;
use devalloc::{AtomicFields, AtomicValue};

use super::device::Device;
use crate::backend::RawModule;
use crate::collections::{self, Lists, Pool};
use crate::inspect::{Map, Snapshot};
use crate::launch::{Binding, argument};
use crate::memory::HeapMemory;
use crate::report::{Error, Leak, Result, Stats};

/// The memory that kernels allocate from. Clones are the same heap.
#[derive(Clone)]
pub struct Heap {
    device: Device,
    pub(super) memory: Arc<HeapMemory>,
}

argument! {
    [] &Heap => devalloc::Heap<'_>, |heap, packer| packer.check_heap(&heap.memory).and_then(|()| packer.value(0u32));
}

impl Heap {
    pub(super) fn new(device: &Device, memory: HeapMemory) -> Self {
        Self { device: device.clone(), memory: Arc::new(memory) }
    }

    /// The device whose memory it is.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The bytes that blocks can take up.
    pub fn capacity(&self) -> usize {
        let geometry = self.descriptor().geometry;
        geometry.bytes(geometry.slabs) as usize
    }

    /// How many blocks of `size` bytes the heap holds when it is empty.
    pub fn capacity_for(&self, size: usize) -> usize {
        self.descriptor().capacity_for(size as u64) as usize
    }

    /// The capacity that the heap can grow to.
    pub fn max_capacity(&self) -> usize {
        self.memory.max_capacity()
    }

    /// `count` empty lists. They take nothing from the heap until a kernel adds to them.
    pub fn lists<T: Pod>(&self, count: usize) -> Result<Lists<T>> {
        Lists::new(&self.memory, count)
    }

    /// Waits for the queue, and makes a list of each of `lists`, such as vectors, or strings for lists of bytes.
    ///
    /// A kernel fills them, so a module must have been loaded for the heap. If there is no room, the error is that
    /// kernel's, and the heap keeps nothing.
    pub fn lists_from<T: Pod>(&self, lists: impl IntoIterator<Item = impl AsRef<[T]>>) -> Result<Lists<T>> {
        let (mut offsets, mut values) = (vec![0], Vec::new());
        for list in lists {
            values.extend_from_slice(list.as_ref());
            offsets.push(values.len() as u64);
        }
        self.lists_from_flat(&offsets, &values)
    }

    /// As [`lists_from`](Self::lists_from), where list `i` is `values[offsets[i]..offsets[i + 1]]`. The offsets go
    /// from zero to the number of values.
    pub fn lists_from_flat<T: Pod>(&self, offsets: &[u64], values: &[T]) -> Result<Lists<T>> {
        Lists::from_flat(&self.memory, offsets, values)
    }

    /// An empty hash map. It takes nothing from the heap until a kernel adds a key.
    pub fn hash_map<K: Pod, V: Pod + AtomicValue>(&self) -> Result<collections::Map<K, V>> {
        self.hash_map_with_capacity(0)
    }

    /// As [`hash_map`](Self::hash_map), with a hint: at its first key the map takes room for so many `keys`, or for as
    /// many as it can get. It still grows beyond that.
    pub fn hash_map_with_capacity<K: Pod, V: Pod + AtomicValue>(&self, keys: usize) -> Result<collections::Map<K, V>> {
        collections::Map::new(&self.memory, keys)
    }

    /// An empty pool. It takes nothing from the heap until a kernel makes a node.
    pub fn pool<T: AtomicFields>(&self) -> Result<Pool<T>> {
        Pool::new(&self.memory)
    }

    /// Makes this the heap of a module that you loaded yourself, with `cust`, `cudarc` or the driver
    /// API. Its kernels may then run on any streams, at the same time.
    ///
    /// # Safety
    /// - The module is in the primary context of this heap's GPU, and stays loaded until the binding
    ///   has been dropped. None of its kernels is queued or running now.
    /// - From one of your launches until it has finished, or until [`Binding::wait`] has returned,
    ///   nothing else is done with this heap's [`Device`] or with what that made.
    /// - The module uses none of the heap's blocks once the binding is gone.
    pub unsafe fn bind_raw(&self, module: RawModule) -> Result<Binding> {
        // SAFETY: by the contract.
        Binding::new(unsafe { self.memory.queue.backend.adopt(module)? }, &self.memory)
    }

    /// Waits for the queue, and raises the capacity to `bytes`, rounded down to whole slabs. A heap
    /// that has as much is left alone. No block moves, and on an error nothing changes.
    pub fn grow_to(&self, bytes: usize) -> Result<()> {
        self.memory.grow_to(bytes)
    }

    /// Waits for the queue, and gives the memory behind the last live block back to the driver. The
    /// capacity falls to what is left, or to 1 MiB, until the heap [grows](Self::grow_to) again.
    pub fn trim(&self) -> Result<()> {
        self.memory.trim()
    }

    /// Waits for the queue, and frees every block, such as those that a failed launch leaked. The
    /// capacity stays.
    ///
    /// It fails while the heap has [`Lists`], a [`Pool`], a [`Map`](collections::Map) or a raw binding. On a GPU it
    /// loads the bound modules afresh, since their statics may point into the heap.
    pub fn reset(&self) -> Result<()> {
        self.memory.reset()
    }

    /// Waits for the queue, and counts what the heap holds. Kernels do no work for this.
    pub fn stats(&self) -> Result<Stats> {
        Ok(self.snapshot()?.stats())
    }

    /// Waits for the queue, and checks the heap's invariants, its hints included. With the `checked`
    /// feature it also checks the red zones and the poison of all live and quarantined blocks.
    pub fn verify(&self) -> Result<()> {
        let turn = self.memory.queue.turn();
        let snapshot = self.memory.snapshot(&turn)?;
        snapshot.verify().map_err(Error::Corrupt)?;
        // SAFETY: the turn keeps launches out.
        unsafe { snapshot.damage(&*turn.queue.backend, 0) }?.map_or(Ok(()), |damage| Err(Error::Damage(damage)))
    }

    /// Waits for the queue, and groups the live blocks by the line that allocated them, the most
    /// bytes first. Without the `checked` feature no line is known, and they make one group.
    pub fn leaks(&self) -> Result<Vec<Leak>> {
        // The turn keeps `reset` from unloading the names of the files.
        let turn = self.memory.queue.turn();
        Ok(self.memory.snapshot(&turn)?.leaks(&*turn.queue.backend))
    }

    /// Waits for the queue, and draws the heap's slabs by block size and fullness, as an SVG document.
    pub fn map(&self) -> Result<String> {
        let snapshot = self.snapshot()?;
        Ok(Map { slab_size: snapshot.geometry().slab_size().into(), slabs: snapshot.slabs().collect() }.to_string())
    }

    fn snapshot(&self) -> Result<Snapshot> {
        self.memory.snapshot(&self.memory.queue.turn())
    }

    fn descriptor(&self) -> Descriptor {
        self.memory.descriptor(&mut self.memory.queue.turn())
    }
}

impl fmt::Debug for Heap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.memory.fmt(f)
    }
}
