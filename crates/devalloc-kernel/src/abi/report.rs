//! How a failed launch tells the host what went wrong.

use bytemuck::{Contiguous, Pod, Zeroable};

/// The kinds of failure.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Contiguous)]
#[repr(u32)]
pub enum Fault {
    Panic,
    /// `value` is the size asked for.
    OutOfMemory,
    /// `value` is the size asked for.
    OutOfSharedMemory,
    /// A free of the address `value`, where no block is live.
    NotLive,
    /// A free of the address `value`, which is inside a block.
    Inner,
    /// A free of the address `value`, which is outside the heap.
    Foreign,
    /// Threads wait for each other at different barriers. Only the CPU device can tell.
    Deadlock,
    /// The red zone or the poison of the block at the address `value` has changed.
    Damage,
    /// The thread's stack is used up. Only a GPU can tell.
    StackOverflow,
    /// A call through a pointer to a `fmt` method that only another kernel has.
    ForeignFormatter,
    /// The threads of a team have not all made the same call on their list.
    OutOfStep,
    /// A use or a free of the `Ref` whose index is `value`, where the pool has no live node.
    NoNode,
}

/// The first failure since the host last looked. A device has one, in its own memory.
#[derive(Clone, Copy, Pod, Zeroable, Debug)]
#[repr(C)]
pub struct Report {
    /// Zero, or one more than the failed launch's id. Whoever sets it writes the rest.
    pub launch: u64,
    pub value: u64,
    /// The [`Geometry::blocks`](super::Geometry::blocks) of the launch's heap.
    pub heap: u64,
    /// The address of the source file's name, or zero.
    pub file: u64,
    pub file_len: u32,
    pub line: u32,
    /// A [`Fault`].
    pub fault: u32,
    pub message_len: u32,
    pub block: [u32; 3],
    pub thread: [u32; 3],
    pub message: [u8; 1024],
    /// The address of a `u64` in the host's memory, which whoever sets `launch` sets to 1. So the host need
    /// not copy the report after a launch that went well.
    pub alarm: u64,
}
