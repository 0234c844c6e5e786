//! Arrays of growable lists in a heap.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;
use devalloc::__internal::{Header, ListTable, SliceOf, WARP, devalloc_clear, devalloc_merge, devalloc_merge_long};
use devalloc::{Append, BlockList, List, OwnList, WarpList};

use crate::launch::{Packer, argument, serve};
use crate::memory::{Buffer, HeapMemory, Slice};
use crate::report::{Digits, Result, require};

/// Lists that kernels grow in a heap, and that outlive launches. Dropping them frees them.
pub struct Lists<T> {
    /// The memory of a [`ListTable`].
    table: Buffer<Header>,
    count: usize,
    /// Whether lists may have blocks that the table's marks do not show.
    pub(super) unmarked: bool,
    pub(super) heap: Arc<HeapMemory>,
    elements: PhantomData<T>,
}

argument! {
    [T: Pod] &Lists<T> => SliceOf<List<T>>, |lists, packer| {
        packer.check_heap(&lists.heap)?;
        packer.reads(lists.headers()).and_then(|span| packer.value(span))
    };
    [T: Pod] &mut Lists<T> => OwnList<'_, T>, |lists, packer| lists.pass_to_owners(packer);
    [T: Pod] &mut Lists<T> => WarpList<'_, T>, |lists, packer| lists.pass_to_owners(packer);
    [T: Pod] &mut Lists<T> => BlockList<'_, T>, |lists, packer| lists.pass_to_owners(packer);
    [T: Pod] &mut Lists<T> => Append<'_, T>, |lists, packer| {
        let (arguments, threads) = ((lists.table(), size_of::<T>() as u64), lists.threads_for_marks());
        // SAFETY: the lists are this heap's, and nothing comes between the launch and their merge.
        packer.afterwards("an `Append`", move |turn, heap| unsafe {
            serve(turn, heap, devalloc_merge, threads, arguments)?;
            serve(turn, heap, devalloc_merge_long, heap.queue.backend.properties().busy_threads, arguments)
        });
        lists.pass_to_write(packer)
    };
}

impl<T> Lists<T> {
    pub(crate) fn new(heap: &Arc<HeapMemory>, count: usize) -> Result<Self> {
        require!(
            count <= ListTable::MOST,
            "cannot make {} lists at once: the most is {}. Ask for fewer",
            Digits(count as u64),
            Digits(ListTable::MOST as u64)
        );
        let table = Buffer::in_order(&heap.queue, ListTable::bytes(count).div_ceil(size_of::<Header>()), true)?;
        *heap.users().count_of("Lists") += 1;
        Ok(Self { table, count, unmarked: false, heap: heap.clone(), elements: PhantomData })
    }

    /// The number of lists.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether there are no lists.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Waits for the queue, and returns each list's length.
    pub fn lengths(&self) -> Result<Vec<usize>> {
        Ok(self.headers().read()?.iter().map(|header| header.len as usize).collect())
    }

    /// Empties every list and frees its block, behind the launches that are queued.
    pub fn clear(&mut self) -> Result<()> {
        let arguments = (self.table(), u32::from(!self.unmarked));
        // SAFETY: the lists are this heap's, and ours alone.
        unsafe { serve(&mut self.heap.queue.turn(), &self.heap, devalloc_clear, self.threads_for_marks(), arguments)? };
        self.unmarked = false;
        Ok(())
    }

    pub(super) fn headers(&self) -> Slice<'_, Header> {
        self.table.slice(..self.count)
    }

    pub(super) fn header(&self, list: usize) -> Result<Header> {
        Ok(self.table.slice(list..=list).read()?[0])
    }

    pub(super) fn table(&self) -> ListTable {
        ListTable(self.headers().span)
    }

    /// A thread for each mark at least, and a warp for each as far as the device gains from that.
    fn threads_for_marks(&self) -> usize {
        let (groups, busy) = (self.table().groups(), self.heap.queue.backend.properties().busy_threads);
        (groups * WARP as usize).min(4 * busy).max(groups)
    }

    fn pass_to_owners(&mut self, packer: &mut Packer) -> Result<()> {
        self.unmarked = true;
        self.pass_to_write(packer)
    }

    fn pass_to_write(&mut self, packer: &mut Packer) -> Result<()> {
        packer.check_heap(&self.heap)?;
        packer.writes(self.table.slice_mut(..self.count)).and_then(|span| packer.value(span))
    }
}

impl<T> Drop for Lists<T> {
    fn drop(&mut self) {
        // Only a device that has stopped working fails here, and the next wait says so.
        let _ = self.clear();
        *self.heap.users().count_of("Lists") -= 1;
    }
}

impl<T> fmt::Debug for Lists<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Lists").field("heap", &self.heap).field("len", &self.len()).finish()
    }
}

#[cfg(test)]
mod tests {
    use devalloc::__internal::{Descriptor, Entry};

    use super::*;
    use crate::backend::{self, Launch, Limits, Program};
    use crate::launch::{Grid, Module};
    use crate::report::Error;
    use crate::runtime::Queue;

    /// Stands for a driver that has no memory left to load the merge.
    struct NoMerge(Arc<dyn Program>);

    impl Program for NoMerge {
        fn bind(&self, descriptor: &Descriptor) -> Result<()> {
            self.0.bind(descriptor)
        }

        fn reload(&self, descriptor: &Descriptor) -> Result<()> {
            self.0.reload(descriptor)
        }

        fn limits(&self, entry: Entry) -> Result<Limits> {
            let is_merge = entry.name == devalloc_merge.name();
            if is_merge { Err(Error::System("out of memory".into())) } else { self.0.limits(entry) }
        }

        unsafe fn launch(&self, launch: Launch) -> Result<()> {
            // SAFETY: by the contract.
            unsafe { self.0.launch(launch) }
        }
    }

    #[devalloc::kernel]
    fn push(lists: devalloc::Append<u32>) {
        lists.push(0, 1);
    }

    #[devalloc::kernel]
    fn look(_lists: &[devalloc::List<u32>]) {}

    #[test]
    fn lists_that_could_not_be_merged_are_never_seen() -> Result<()> {
        let queue = Arc::new(Queue::new(backend::cpu(None)?)?);
        let heap = Arc::new(HeapMemory::fixed(&queue, 1 << 20)?);
        let module = Module::new(Arc::new(NoMerge(queue.backend.load("".into())?)), &heap)?;
        let mut lists = Lists::new(&heap, 1)?;
        assert!(module.launch(push, Grid::covering(100), (&mut lists,)).is_err());
        for error in [module.enqueue(look, Grid::covering(1), (&lists,)).unwrap_err(), lists.read().unwrap_err()] {
            assert!(error.to_string().contains("`Append`: out of memory"), "{error}");
        }
        heap.snapshot(&queue.turn())?.verify().map_err(Error::Corrupt)
    }
}
