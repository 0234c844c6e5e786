//! Pools of linked nodes in a heap.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::{Zeroable, cast_slice_mut};
use devalloc::__internal::{Freed, PoolHeader, PoolShape, Tag, devalloc_clear_pool, devalloc_finish_pool};
use devalloc::{AtomicFields, PoolView};

use crate::launch::{SERVICE_BLOCK, argument, serve};
use crate::memory::{Buffer, HeapMemory};
use crate::report::Result;

/// Nodes that kernels make and link in a heap, and that outlive launches. Dropping it frees them all.
///
/// A kernel takes `&mut pool` as a [`devalloc::Pool`], and `&pool` as [`PoolView`].
pub struct Pool<T> {
    /// The words of a [`PoolHeader`].
    header: Buffer<u64>,
    heap: Arc<HeapMemory>,
    nodes: PhantomData<T>,
}

argument! {
    [T: AtomicFields] &Pool<T> => PoolView<'_, T>, |pool, packer| {
        packer.check_heap(&pool.heap)?;
        packer.reads(pool.header.slice(..)).and_then(|span| packer.value(span.address))
    };
    [T: AtomicFields] &mut Pool<T> => devalloc::Pool<'_, T>, |pool, packer| {
        packer.check_heap(&pool.heap)?;
        let header = PoolHeader(packer.writes(pool.header.slice_mut(..))?.address);
        // SAFETY: the pool is this heap's, and nothing comes between the launch and this.
        packer.afterwards("a `Pool`", move |turn, heap| unsafe {
            serve(turn, heap, devalloc_finish_pool, SERVICE_BLOCK, (header, const { PoolShape::of::<T>() }))
        });
        packer.value(header)
    };
}

/// A copy of a pool's header.
struct Words(Vec<u64>);

impl Words {
    fn get(&self, locate: impl FnOnce(PoolHeader) -> u64) -> u64 {
        self.0[locate(PoolHeader(0)) as usize / size_of::<u64>()]
    }
}

impl<T> Pool<T> {
    pub(crate) fn new(heap: &Arc<HeapMemory>) -> Result<Self> {
        let header = Buffer::in_order(&heap.queue, PoolHeader::WORDS, true)?;
        *heap.users().count_of("Pool") += 1;
        Ok(Self { header, heap: heap.clone(), nodes: PhantomData })
    }

    /// Waits for the queue, and returns the number of live nodes.
    pub fn len(&self) -> Result<usize> {
        let words = Words(self.header.read()?);
        Ok(words.get(PoolHeader::drawn) as usize - Freed(words.get(PoolHeader::freed)).height() as usize)
    }

    /// Waits for the queue, and returns whether no node is live.
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.len()? == 0)
    }

    /// Waits for the queue, and returns the number of live and freed nodes. Every node's index is below it, so that
    /// many threads can visit one each.
    pub fn index_bound(&self) -> Result<usize> {
        Ok(Words(self.header.read()?).get(PoolHeader::drawn) as usize)
    }

    /// Frees every node and gives the memory back to the heap, behind the launches that are queued.
    pub fn clear(&mut self) -> Result<()> {
        let header = PoolHeader(self.header.address());
        // SAFETY: the pool is this heap's, and ours alone.
        unsafe { serve(&mut self.heap.queue.turn(), &self.heap, devalloc_clear_pool, SERVICE_BLOCK, (header,)) }
    }
}

impl<T: AtomicFields> Pool<T> {
    /// Waits for the queue, and copies the nodes to the host, each at its [`index`](devalloc::Ref::index). A freed one
    /// is `None`.
    pub fn read(&self) -> Result<Vec<Option<T>>> {
        let (shape, words) = (const { PoolShape::of::<T>() }, Words(self.header.read()?));
        let (drawn, backend) = (words.get(PoolHeader::drawn), &self.heap.queue.backend);
        let mut nodes = Vec::with_capacity(drawn as usize);
        let chunks = (shape.first..PoolHeader::LENGTHS).map(|length| shape.chunk(length));
        for chunk in chunks.take_while(|chunk| chunk.start < drawn) {
            let (block, count) = (words.get(|header| header.block(chunk.number)), chunk.end.min(drawn) - chunk.start);
            let (mut values, mut tags) = (vec![T::zeroed(); count as usize], vec![Tag::zeroed(); count as usize]);
            // SAFETY: every drawn index has a chunk, and the borrow keeps writers off.
            unsafe {
                backend.read(block, cast_slice_mut(&mut values))?;
                backend.read(chunk.tag(chunk.base(block), chunk.start as u32), cast_slice_mut(&mut tags))?;
            }
            nodes.extend(values.into_iter().zip(tags).map(|(value, tag)| tag.is_live().then_some(value)));
        }
        Ok(nodes)
    }
}

impl<T> Drop for Pool<T> {
    fn drop(&mut self) {
        // Only a device that has stopped working fails here, and the next wait says so.
        let _ = self.clear();
        *self.heap.users().count_of("Pool") -= 1;
    }
}

impl<T> fmt::Debug for Pool<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Pool").field("heap", &self.heap).finish_non_exhaustive()
    }
}
