//! Hash maps in a heap.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;
use devalloc::__internal::{
    MapHeader, SlotShape, devalloc_clear_map, devalloc_gather_map, devalloc_open_map, devalloc_tidy_map,
};
use devalloc::{AtomicValue, MapView};

use crate::launch::{argument, serve};
use crate::memory::{Buffer, HeapMemory};
use crate::report::Result;

/// A hash map that kernels grow in a heap, and that outlives launches. Dropping it frees it.
///
/// A kernel takes `&mut map` as a [`devalloc::Map`], and `&map` as a [`MapView`].
pub struct Map<K, V> {
    /// The memory of a [`MapHeader`].
    words: Buffer<u64>,
    hint: usize,
    heap: Arc<HeapMemory>,
    entries: PhantomData<(K, V)>,
}

/// The entries of a [`Map`], in no set order, still on the device.
#[derive(Debug)]
#[non_exhaustive]
pub struct Entries<K, V> {
    /// Each key, once.
    pub keys: Buffer<K>,
    /// The value of each.
    pub values: Buffer<V>,
}

argument! {
    [K: Pod, V: Pod + AtomicValue] &Map<K, V> => MapView<'_, K, V>, |map, packer| {
        packer.check_heap(&map.heap)?;
        packer.reads(map.words.slice(..)).and_then(|_| packer.value(map.header()))
    };
    [K: Pod, V: Pod + AtomicValue] &mut Map<K, V> => devalloc::Map<'_, K, V>, |map, packer| {
        let (header, shape) = (map.header(), SlotShape::of::<K, V>());
        // SAFETY: the map is this heap's and has that shape, and nothing comes between the launch and these.
        packer.afterwards("a launch with a `Map`", move |turn, heap| unsafe {
            serve(turn, heap, devalloc_tidy_map, heap.queue.backend.properties().busy_threads / 2, (header, shape))?;
            serve(turn, heap, devalloc_open_map, 1, (header,))
        });
        packer.check_heap(&map.heap)?;
        packer.writes(map.words.slice_mut(..)).and_then(|_| packer.value(header))
    };
}

impl<K, V> Map<K, V> {
    pub(crate) fn new(heap: &Arc<HeapMemory>, hint: usize) -> Result<Self> {
        let words = Buffer::in_order(&heap.queue, MapHeader::WORDS, true)?;
        *heap.users().count_of("Map") += 1;
        Ok(Self { words, hint, heap: heap.clone(), entries: PhantomData })
    }

    /// Waits for the queue, and returns the number of keys.
    pub fn len(&self) -> Result<usize> {
        Ok(MapHeader::keys(&self.words.read()?))
    }

    /// Waits for the queue, and returns whether there are no keys.
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.len()? == 0)
    }

    /// Removes every key and frees the map's memory, behind the launches that are queued.
    pub fn clear(&mut self) -> Result<()> {
        // SAFETY: the map is this heap's, and ours alone.
        unsafe { serve(&mut self.heap.queue.turn(), &self.heap, devalloc_clear_map, 1, (self.header(),)) }
    }

    fn header(&self) -> MapHeader {
        MapHeader { address: self.words.address(), hint: self.hint as u64 }
    }
}

impl<K: Pod, V: Pod + AtomicValue> Map<K, V> {
    /// Waits for the queue, and copies the entries to the host, in no set order.
    pub fn read(&self) -> Result<Vec<(K, V)>> {
        let Entries { keys, values } = self.gather()?;
        Ok(keys.read()?.into_iter().zip(values.read()?).collect())
    }

    /// Waits for the queue, and copies the entries into two buffers on the device.
    pub fn gather(&self) -> Result<Entries<K, V>> {
        let (queue, len) = (&self.heap.queue, self.len()?);
        let entries =
            Entries { keys: Buffer::in_order(queue, len, false)?, values: Buffer::in_order(queue, len, false)? };
        let cursor = Buffer::<u64>::in_order(queue, 1, true)?;
        let (keys, values) = (entries.keys.address(), entries.values.address());
        let arguments = (self.header(), SlotShape::of::<K, V>(), cursor.address(), keys, values);
        let threads = len.min(4 * queue.backend.properties().busy_threads);
        // SAFETY: the borrow has kept the map as it was, so the kernel writes just so many. A back end's memory is aligned.
        unsafe { serve(&mut queue.turn(), &self.heap, devalloc_gather_map, threads, arguments) }.map(|()| entries)
    }
}

impl<K, V> Drop for Map<K, V> {
    fn drop(&mut self) {
        // Only a device that has stopped working fails here, and the next wait says so.
        let _ = self.clear();
        *self.heap.users().count_of("Map") -= 1;
    }
}

impl<K, V> fmt::Debug for Map<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Map").field("heap", &self.heap).finish_non_exhaustive()
    }
}
