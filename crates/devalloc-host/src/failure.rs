//! A kernel's failure, decoded from the device's report.

use std::fmt;

use bytemuck::Contiguous;
use devalloc::__internal::{Fault, Report};

use crate::backend::Backend;
use crate::error::Digits;
use crate::heap::Snapshot;
use crate::{Damage, Stats};

/// The first thing that went wrong in a launch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// The kernel, or all the kernels that were queued since the last wait.
    pub kernels: Vec<&'static str>,
    /// What happened.
    pub cause: Cause,
    /// Where in the source, if that is known.
    pub site: Option<Site>,
    /// The failing thread's `blockIdx`.
    pub block: [u32; 3],
    /// The failing thread's `threadIdx`.
    pub thread: [u32; 3],
}

/// A line of a kernel's source.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
#[non_exhaustive]
pub struct Site {
    /// The file, as the compiler named it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
}

/// Why a kernel failed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Cause {
    /// A panic.
    #[non_exhaustive]
    Panic {
        /// Its text: on the CPU device, and on a GPU with the `checked` feature.
        message: Option<String>,
    },
    /// A call that cannot return an error found no room in the heap.
    #[non_exhaustive]
    OutOfMemory {
        /// The bytes that it asked for.
        size: u64,
        /// The heap when the launch was over.
        stats: Stats,
    },
    /// An arena or a shared heap had no room.
    #[non_exhaustive]
    OutOfSharedMemory {
        /// The bytes asked for.
        size: u64,
    },
    /// A free of an address in the heap at which no block is live: most often a second free.
    #[non_exhaustive]
    DoubleFree {
        /// The address.
        address: u64,
    },
    /// A free of an address inside a block.
    #[non_exhaustive]
    InnerFree {
        /// The address.
        address: u64,
    },
    /// A free of an address outside the heap.
    #[non_exhaustive]
    ForeignFree {
        /// The address.
        address: u64,
    },
    /// The `checked` feature found a stray write, as a block was freed or left quarantine.
    Damage(Damage),
    /// Threads wait for each other at different barriers. The CPU device tells; a GPU hangs.
    Deadlock,
}

impl Site {
    /// Reads a file's name from the device. `None` if there is none, or its module is gone.
    pub(crate) fn read(backend: &dyn Backend, address: u64, len: u32, line: u32) -> Option<Self> {
        if address == 0 {
            return None;
        }
        let mut file = vec![0; len as usize];
        // SAFETY: kernels record only the names in their `Location`s, which are static.
        unsafe { backend.read(address, &mut file) }.ok()?;
        Some(Self { file: String::from_utf8_lossy(&file).into_owned(), line })
    }

    /// Whether its file's path ends so, with either kind of slash.
    pub(crate) fn is_in(&self, path: &str) -> bool {
        self.file.replace('\\', "/").ends_with(path)
    }
}

impl Failure {
    /// `snapshot` copies the heap that the report names, while the caller has its turn at the queue.
    pub(crate) fn decode(
        backend: &dyn Backend,
        report: &Report,
        kernels: Vec<&'static str>,
        snapshot: impl FnOnce() -> crate::Result<Snapshot>,
    ) -> crate::Result<Self> {
        let mut site = Site::read(backend, report.file, report.file_len, report.line);
        let text = &report.message[..report.message.len().min(report.message_len as usize)];
        let message = (!text.is_empty()).then(|| String::from_utf8_lossy(text).into_owned());
        let (size, address) = (report.value, report.value);
        let cause = match Fault::from_integer(report.fault).unwrap_or(Fault::Panic) {
            // This is how a collection reports null from the global allocator.
            Fault::Panic if site.take_if(|site| site.is_in("/alloc/src/alloc.rs")).is_some() => {
                let stats = snapshot()?.stats();
                Cause::OutOfMemory { size: stats.failed_size.unwrap_or(0), stats }
            }
            Fault::Panic => Cause::Panic { message },
            Fault::OutOfMemory => Cause::OutOfMemory { size, stats: snapshot()?.stats() },
            Fault::OutOfSharedMemory => Cause::OutOfSharedMemory { size },
            Fault::NotLive => Cause::DoubleFree { address },
            Fault::Inner => Cause::InnerFree { address },
            Fault::Foreign => Cause::ForeignFree { address },
            Fault::Deadlock => Cause::Deadlock,
            Fault::Damage => {
                // SAFETY: the turn keeps launches out, and the heap in place.
                let damage = unsafe { snapshot()?.damage(backend, address)? };
                // Only more stray writes can have wiped out the evidence.
                Cause::Damage(damage.unwrap_or(Damage { address, size: 0, offset: 0, site: None }))
            }
        };
        Ok(Self { kernels, cause, site, block: report.block, thread: report.thread })
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kernels.as_slice() {
            [] => write!(f, "a kernel failed")?,
            kernels => write!(f, "kernel `{}` failed", kernels.join("` or `"))?,
        }
        if let Some(site) = &self.site {
            write!(f, " at {site}")?;
        }
        write!(f, ", in thread {:?} of block {:?}: {}", self.thread, self.block, self.cause)
    }
}

impl std::error::Error for Failure {}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Panic { message: Some(message) } => write!(f, "it panicked: {message}"),
            Self::Panic { message: None } => {
                write!(f, "it panicked. For the message, turn on the `checked` feature or use the CPU device")
            }
            Self::OutOfMemory { size, stats } => {
                write!(f, "the heap is too small for {} more bytes. ", Digits(*size))?;
                stats.explain_failure(*size, f)
            }
            Self::OutOfSharedMemory { size } => {
                write!(f, "its shared memory has no room for {} more bytes. Pass a larger size", Digits(*size))
            }
            Self::DoubleFree { address } => {
                write!(f, "it freed {address:#x}, where no block is live. Free each block once, by its first byte")
            }
            Self::InnerFree { address } => {
                write!(f, "it freed {address:#x}, which is inside a block. Free the pointer that `alloc` returned")
            }
            Self::ForeignFree { address } => write!(
                f,
                "it freed {address:#x}, which is outside its heap. Free only what `alloc` returned from the same heap"
            ),
            Self::Damage(damage) => damage.fmt(f),
            Self::Deadlock => write!(
                f,
                "threads wait for each other at different barriers or warp calls. Let all of them reach the same ones"
            ),
        }
    }
}
