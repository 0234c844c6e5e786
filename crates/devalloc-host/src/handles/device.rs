//! A GPU, or the CPU in its place.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytemuck::Pod;

use super::heap::Heap;
use crate::backend::{self, Backend};
use crate::launch::{Module, Ptx};
use crate::memory::{Buffer, HeapMemory};
use crate::report::{Result, require};
use crate::runtime::Queue;

/// Where kernels run. Clones share one queue; devices that were opened apart have one each, and
/// cannot use each other's memory. Those of one GPU share its primary context, and so its stack size.
#[derive(Clone)]
pub struct Device {
    queue: Arc<Queue>,
}

impl Device {
    fn new(backend: Box<dyn Backend>) -> Result<Self> {
        Ok(Self { queue: Arc::new(Queue::new(backend)?) })
    }

    /// The first GPU if there is one and the `cuda` feature is on, and otherwise the CPU device.
    ///
    /// A GPU below sm_70 is passed over, with a line on standard error. A driver that is installed but
    /// does not start is an error.
    pub fn best() -> Result<Self> {
        Self::new(backend::best()?)
    }

    /// The GPU with this CUDA ordinal, in its primary context.
    pub fn gpu(ordinal: u32) -> Result<Self> {
        Self::new(backend::gpu(ordinal)?)
    }

    /// The CPU device. It runs the same kernels and the same allocator, in warps of coroutines.
    pub fn cpu() -> Result<Self> {
        Self::new(backend::cpu(None)?)
    }

    /// The CPU device on one OS thread. It switches threads at every atomic access and splits
    /// warps, at random: the same seed and the same launches give the same schedule.
    pub fn cpu_seeded(seed: u64) -> Result<Self> {
        Self::new(backend::cpu(Some(seed))?)
    }

    /// A name such as `NVIDIA H100 80GB HBM3`.
    pub fn name(&self) -> &str {
        &self.backend().properties().name
    }

    /// Whether this is a GPU.
    pub fn is_gpu(&self) -> bool {
        self.backend().properties().is_gpu
    }

    /// The most bytes of shared memory that a block can have.
    pub fn shared_memory_limit(&self) -> usize {
        self.backend().properties().shared_memory as usize
    }

    /// Sets the bytes of each thread's stack, for kernels that recurse deeply.
    ///
    /// Without this, a GPU gives each kernel what its calls need, and some KiB for recursion. It reserves
    /// that for every thread that it can run at a time: about 270 MB for each KiB on an H100. The CPU device
    /// gives its threads 256 KiB more than this.
    pub fn set_stack_size(&self, bytes: usize) -> Result<()> {
        require!(bytes <= 512 << 10, "a thread's stack can have at most 524,288 bytes, not {bytes}. Ask for less");
        let _turn = self.queue.turn();
        self.backend().set_stack_size(bytes)
    }

    /// Waits for all queued launches, and returns the first failure among them. Every other host
    /// thread that queued one of them gets that failure too, from its next wait, read or launch.
    pub fn wait(&self) -> Result<()> {
        self.queue.turn().wait()
    }

    /// Times the launches that `enqueue` queues, by device events, and waits for them.
    pub fn time(&self, enqueue: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let stopwatch = self.backend().stopwatch()?;
        enqueue()?;
        let elapsed = stopwatch()?;
        self.wait().map(|()| elapsed)
    }

    /// A buffer of `len` zeroed elements.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::zeros(&self.queue, len)
    }

    /// A buffer that holds a copy of `values`.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>> {
        Buffer::upload(&self.queue, values)
    }

    /// A heap with room for `bytes` of blocks: at least 1 MiB, and rounded down to whole slabs.
    /// Its metadata takes about one per cent more, or a quarter with the `checked` feature.
    pub fn heap(&self, bytes: usize) -> Result<Heap> {
        Ok(Heap::new(self, HeapMemory::fixed(&self.queue, bytes)?))
    }

    /// As [`heap`](Self::heap), for one that can [grow](Heap::grow_to) to `max_bytes`, which is
    /// less than 512 GiB, and be [trimmed](Heap::trim). No block ever moves.
    ///
    /// The maximum costs addresses, and metadata: up to 5 MiB, and 200 KiB for each GiB. The `checked`
    /// feature lowers it to 48 GiB, if it is more.
    pub fn growable_heap(&self, bytes: usize, max_bytes: usize) -> Result<Heap> {
        Ok(Heap::new(self, HeapMemory::growable(&self.queue, bytes, max_bytes)?))
    }

    /// A heap in `bytes` of your own memory, at least 1 MiB, at any `address`. The metadata and some
    /// padding come out of that, so its [capacity](Heap::capacity) is less.
    ///
    /// # Safety
    /// The range is memory that this device's kernels can read and write: of the GPU's primary
    /// context, or of this process for the CPU device. It stays so, and nothing else uses it, until
    /// the heap has been dropped, with its clones and every module, list and binding made with it.
    pub unsafe fn heap_in(&self, address: u64, bytes: usize) -> Result<Heap> {
        // SAFETY: by the contract.
        Ok(Heap::new(self, unsafe { HeapMemory::within(&self.queue, address, bytes)? }))
    }

    /// Loads a kernel crate, and binds it to `heap`. A GPU compiles each kernel at its first launch, or in
    /// [`Module::prepare`].
    pub fn load(&self, ptx: Ptx, heap: &Heap) -> Result<Module> {
        require!(
            Arc::ptr_eq(&self.queue, &heap.memory.queue),
            "that heap is another device's. Load the PTX on the `Device` that made it"
        );
        Module::new(self.backend().load(ptx.0)?, &heap.memory)
    }

    fn backend(&self) -> &dyn Backend {
        &*self.queue.backend
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.queue.fmt(f)
    }
}
