//! A kernel's failure, decoded from the device's report.

use std::fmt;

use super::blocks::{Damage, Site};
use super::digits::Digits;
use super::stats::Stats;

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
    /// A thread used up its stack on a GPU. The CPU device aborts the program, as Rust does.
    StackOverflow,
    /// The threads that share a [`TeamList`](devalloc::TeamList) did not all make the same call on it.
    OutOfStep,
    /// A use or a free of a [`Ref`](devalloc::Ref) that names no live node of its pool.
    #[non_exhaustive]
    NoNode {
        /// Its index, or `None` if it is null.
        index: Option<usize>,
    },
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
            Self::NoNode { index: None } => write!(f, "it followed a null `Ref`. Ask `is_null` first, or use `get`"),
            Self::NoNode { index: Some(index) } => write!(
                f,
                "it used or freed node {index}, which is not live. Use a `Ref` only with the pool that made it, and \
                 only until it is freed"
            ),
            Self::Damage(damage) => damage.fmt(f),
            Self::StackOverflow => {
                write!(f, "it overflowed its stack. Recurse less deeply, or ask for more with `Device::set_stack_size`")
            }
            Self::Deadlock => write!(
                f,
                "threads wait for each other at different barriers or warp calls. Let all of them reach the same ones"
            ),
            Self::OutOfStep => write!(
                f,
                "the threads of a warp or block did not all make the same call on their list. Let each of them make \
                 every call, in the same order, and let none end before"
            ),
        }
    }
}
