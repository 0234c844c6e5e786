//! The one interface behind which CUDA and the CPU device stand.
//!
//! A back end runs its launches, writes and zeroings in order. Reads and writes are done when they
//! return, and memory and programs wait for the launches before they go.

use std::borrow::Cow;
use std::ffi::c_void;
use std::sync::Arc;
use std::time::Duration;

use devalloc::__internal::{Descriptor, Entry};

use crate::report::Result;

/// A driver's handle that leads to a module in a GPU's primary context.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum RawModule {
    /// A `CUmodule`.
    Module(*mut c_void),
    /// The `CUfunction` of any of its kernels, for libraries that keep their `CUmodule` private.
    OfFunction(*mut c_void),
    /// The addresses of its `devalloc_heap` and its `devalloc_layout`, for the C library. It may change in any release.
    #[doc(hidden)]
    Variables { heap: u64, layout: u64 },
}

/// The fewest bytes of stack for a thread that may recurse, unless the user sets another size.
pub const STACK_SIZE: usize = 4096;

pub struct Properties {
    pub name: String,
    pub is_gpu: bool,
    /// The most bytes of shared memory for a block.
    pub shared_memory: u32,
    /// Enough threads to keep the device busy, in whole warps.
    pub busy_threads: usize,
}

/// Stops at the end of the queue, and gives the time since it was started there.
pub type Stopwatch = Box<dyn FnOnce() -> Result<Duration>>;

pub trait Backend: Send + Sync {
    fn properties(&self) -> &Properties;
    fn set_stack_size(&self, bytes: usize) -> Result<()>;
    fn stopwatch(&self) -> Result<Stopwatch>;
    fn load(&self, ptx: Cow<'static, str>) -> Result<Arc<dyn Program>>;

    /// A program for a module that somebody else has loaded, and that has no heap yet.
    ///
    /// # Safety
    /// The module is this device's, and stays loaded for as long as the program is used.
    unsafe fn adopt(&self, module: RawModule) -> Result<Arc<dyn Program>>;

    /// Waits for the launches.
    fn finish(&self) -> Result<()>;

    /// Waits for other people's launches on this device too.
    fn finish_all(&self) -> Result<()>;

    /// Addresses for `bytes`, aligned to a page, with no memory yet.
    fn reserve(&self, bytes: u64) -> Result<Box<dyn Region>>;

    /// Memory with any contents, of at least one byte.
    fn allocate(&self, bytes: u64) -> Result<Box<dyn Memory>>;

    /// As `allocate`, for memory that the host can access directly too. Kernels reach it slowly.
    fn allocate_on_host(&self, bytes: u64) -> Result<Box<dyn Memory>>;

    /// As `allocate`, for memory that comes and goes often: a back end that can neither waits for it nor asks the
    /// system each time. It is there for what is queued from now on, and until it drops.
    fn allocate_in_order(&self, bytes: u64, zeroed: bool) -> Result<Box<dyn Memory>> {
        if zeroed { self.allocate_zeroed(bytes) } else { self.allocate(bytes) }
    }

    /// # Safety
    /// The range is this device's memory, which nobody writes meanwhile.
    unsafe fn read(&self, address: u64, into: &mut [u8]) -> Result<()>;

    /// # Safety
    /// The range is this device's memory, which nobody else uses meanwhile.
    unsafe fn write(&self, address: u64, bytes: &[u8]) -> Result<()>;

    /// # Safety
    /// As for `write`.
    unsafe fn zero(&self, address: u64, bytes: u64) -> Result<()>;

    fn allocate_zeroed(&self, bytes: u64) -> Result<Box<dyn Memory>> {
        let memory = self.allocate(bytes)?;
        // SAFETY: the memory is new.
        unsafe { self.zero(memory.address(), bytes)? };
        Ok(memory)
    }
}

/// Device memory, which is freed on drop.
pub trait Memory: Send + Sync {
    fn address(&self) -> u64;
}

/// Reserved addresses, of which a leading part has memory. No launch may use it when it drops.
pub trait Region: Send {
    fn address(&self) -> u64;

    /// Gives memory, with any contents, to the first `bytes` of the reservation, or changes nothing.
    fn grow(&mut self, bytes: u64) -> Result<()>;

    /// Gives back what it can of the memory behind the first `bytes`.
    ///
    /// # Safety
    /// Nobody uses that any more.
    unsafe fn shrink(&mut self, bytes: u64);
}

/// A loaded kernel crate.
pub trait Program: Send + Sync {
    /// Sets the heap for the launches that are queued from now on.
    fn bind(&self, descriptor: &Descriptor) -> Result<()>;

    /// Gives the statics in device memory their first values again, and binds the heap anew.
    fn reload(&self, descriptor: &Descriptor) -> Result<()>;

    /// Finds a kernel, checks its signature, and compiles it if that is still to do.
    fn limits(&self, entry: Entry) -> Result<Limits>;

    /// # Safety
    /// The launch is within the kernel's limits, and sound for its arguments.
    unsafe fn launch(&self, launch: Launch) -> Result<()>;
}

#[derive(Clone, Copy)]
pub struct Limits {
    /// The most threads in a block.
    pub threads: u32,
    pub static_shared: u32,
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
}

pub struct Launch {
    pub entry: Entry,
    pub shape: Shape,
    pub shared_bytes: u32,
    pub parameters: Parameters,
}

/// The bytes of each of a launch's arguments.
#[derive(Default)]
pub struct Parameters {
    bytes: Vec<u8>,
    starts: Vec<usize>,
}

impl Parameters {
    pub fn len(&self) -> usize {
        self.starts.len()
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.starts.push(self.bytes.len());
        self.bytes.extend(bytes);
    }

    pub(super) fn pointers(&self) -> Vec<*const u8> {
        self.starts.iter().map(|&start| self.bytes[start..].as_ptr()).collect()
    }
}
