//! The GPU's twin on the CPU. A scheduler, which the host crate supplies, stands for the SM.

extern crate std;

mod atomics;
pub mod floats;
#[cfg(all(test, loom))]
pub mod model;

use core::panic::Location;
use core::ptr;
use std::boxed::Box;

use bytemuck::Pod;

pub use self::atomics::{fence, fence_block, load_address, load_cached, store_whole};
use super::{Granule, Lanes, Space, WARP};

/// A kind of call among lanes. As on a GPU, calls of different kinds do not meet.
#[derive(Clone, Copy, PartialEq)]
pub enum Collective {
    /// A shuffle, a vote or a sync.
    Plain,
    Match,
}

/// What a thread needs of the SM that it runs on. Each call may run other threads first.
pub trait Scheduler {
    /// Comes before every atomic access.
    fn step(&self);
    /// The thread waits for another.
    fn pause(&self);
    /// The lanes that have reached the same `site`.
    fn converge(&self, site: &'static Location<'static>) -> u32;
    /// Waits for the lanes in `mask`. Returns those that had not ended, and each one's value.
    fn exchange(&self, kind: Collective, mask: u32, value: u32) -> (u32, [u32; WARP as usize]);
    /// Waits for the threads of the block that have not ended, and returns their number, and that of the yes votes.
    fn barrier(&self, vote: bool) -> (u32, u32);
    /// Whether the schedule is there to find faults, and may be slow.
    fn is_seeded(&self) -> bool;
    /// A number that a replay of the same schedule repeats.
    fn noise(&self) -> u32;
}

/// A GPU thread's view of its launch.
pub struct Thread<'a> {
    pub index: [u32; 3],
    pub lane: u32,
    pub block_index: [u32; 3],
    pub block_size: [u32; 3],
    pub grid_size: [u32; 3],
    pub launch_id: u64,
    /// The module's constant memory.
    pub constants: &'a [u8],
    /// The launch's `shared_bytes`, and behind them the block's scratch.
    pub shared: *mut u8,
    pub shared_bytes: u32,
    pub scheduler: &'a dyn Scheduler,
}

/// What a thread unwinds with when it ends early, its report already written.
pub struct Exit;

std::thread_local! {
    static CURRENT: core::cell::Cell<*const Thread<'static>> = const { core::cell::Cell::new(ptr::null()) };
}

/// Sets the thread that this OS thread runs from now on; null for none.
///
/// # Safety
/// `thread` stays valid until the next call, and so does the memory that it names.
#[inline]
pub unsafe fn set_current(thread: *const Thread<'_>) {
    CURRENT.set(thread.cast());
}

/// Whether the caller runs in a kernel.
pub fn in_kernel() -> bool {
    !CURRENT.get().is_null()
}

/// Asks the current thread. Outside a launch there is none.
#[inline]
fn current<R>(ask: impl FnOnce(&Thread) -> R) -> Option<R> {
    // SAFETY: by the contract of `set_current`.
    unsafe { CURRENT.get().as_ref() }.map(ask)
}

#[inline]
pub fn thread_index() -> [u32; 3] {
    current(|thread| thread.index).unwrap_or([0; 3])
}

#[inline]
pub fn block_index() -> [u32; 3] {
    current(|thread| thread.block_index).unwrap_or([0; 3])
}

#[inline]
pub fn block_size() -> [u32; 3] {
    current(|thread| thread.block_size).unwrap_or([1; 3])
}

#[inline]
pub fn grid_size() -> [u32; 3] {
    current(|thread| thread.grid_size).unwrap_or([1; 3])
}

#[inline]
pub fn lane() -> u32 {
    current(|thread| thread.lane).unwrap_or(0)
}

#[inline]
pub fn lanes_before() -> u32 {
    (1 << lane()) - 1
}

pub use core::convert::identity as afresh;

#[inline]
pub fn on_stack<T>(_: &mut T) {}

#[inline]
pub fn block_key() -> u32 {
    let [x, y, z] = block_index();
    x.wrapping_add(y.wrapping_mul(37)).wrapping_add(z.wrapping_mul(101))
}

#[inline]
pub fn highest_bit(bits: u32) -> u32 {
    31u32.wrapping_sub(bits.leading_zeros())
}

#[inline]
pub fn divide_exactly(dividend: u32, divisor: u32) -> u32 {
    dividend / divisor
}

#[inline]
pub fn launch_id() -> u64 {
    current(|thread| thread.launch_id).unwrap_or(0)
}

#[inline]
pub fn noise() -> u32 {
    current(|thread| thread.scheduler.noise()).unwrap_or(0)
}

impl Lanes {
    #[track_caller]
    pub fn active() -> Self {
        let site = Location::caller();
        Self(current(|thread| thread.scheduler.converge(site)).unwrap_or(1))
    }

    /// Here each collective is a switch of coroutines, so a thread stays alone unless the schedule is seeded.
    #[track_caller]
    pub fn batch() -> Self {
        if current(|thread| thread.scheduler.is_seeded()) == Some(true) { Self::active() } else { Self(1 << lane()) }
    }

    #[track_caller]
    pub fn with_active<R>(work: impl FnOnce(Self) -> R) -> R {
        work(Self::active())
    }

    fn exchange(self, kind: Collective, value: u32) -> (u32, [u32; WARP as usize]) {
        if self.0 == 1 << lane() {
            return (self.0, [value; _]);
        }
        current(|thread| thread.scheduler.exchange(kind, self.0, value)).unwrap_or((1, [value; _]))
    }

    pub fn matching(self, key: u32) -> Self {
        let (present, keys) = self.exchange(Collective::Match, key);
        Self(present & (0..WARP).fold(0, |mask, lane| mask | u32::from(keys[lane as usize] == key) << lane))
    }

    pub fn matching_wide(self, key: u64) -> Self {
        if self.0 == 1 << lane() {
            return self;
        }
        self.matching(key as u32) & self.matching((key >> 32) as u32)
    }

    pub fn ballot(self, vote: bool) -> Self {
        let (present, votes) = self.exchange(Collective::Plain, vote.into());
        Self(present & (0..WARP).fold(0, |mask, lane| mask | (votes[lane as usize] & 1) << lane))
    }

    pub fn shuffle(self, value: u32, source: u32) -> u32 {
        self.exchange(Collective::Plain, value).1[(source % WARP) as usize]
    }

    pub fn sync(self) {
        self.exchange(Collective::Plain, 0);
    }
}

pub fn barrier() {
    counting_barrier();
}

pub fn counting_barrier() -> u32 {
    current(|thread| thread.scheduler.barrier(false).0).unwrap_or(1)
}

pub fn voting_barrier(vote: bool) -> u32 {
    current(|thread| thread.scheduler.barrier(vote).1).unwrap_or(vote.into())
}

pub fn pause() {
    current(|thread| thread.scheduler.pause());
}

/// Whether [`exit`] ends only the calling thread. If not, it ends the process without a word.
pub const CAN_EXIT: bool = cfg!(panic = "unwind");

pub fn pause_for(_: u32) {
    pause();
}

pub fn exit() -> ! {
    std::panic::resume_unwind(Box::new(Exit))
}

pub fn abort() -> ! {
    panic!("devalloc failed outside a launch");
}

/// # Safety
/// The constant memory has an array of `T` at `offset`, with an element `index`.
#[inline]
pub unsafe fn constant<T: Pod>(offset: u32, index: u32) -> T {
    // SAFETY: the caller names a field.
    current(|thread| unsafe {
        thread.constants.as_ptr().add(offset as usize).cast::<T>().add(index as usize).read_unaligned()
    })
    .unwrap_or(T::zeroed())
}

#[inline]
pub fn global<T>(address: u64) -> *mut T {
    address as *mut T
}

#[inline]
pub fn read_only<T>(address: u64) -> *const T {
    address as *const T
}

#[inline]
pub fn space_of(_: u64) -> Space {
    Space::Global
}

#[inline]
pub fn shared_base() -> u32 {
    0
}

/// # Panics
/// Outside a launch, where there is no block.
#[inline]
pub fn scratch_base() -> u32 {
    current(|thread| thread.shared_bytes).expect("only a kernel's threads have a block")
}

#[inline]
pub fn shared_bytes() -> u32 {
    current(|thread| thread.shared_bytes).unwrap_or(0)
}

/// # Safety
/// The 16 bytes at `address` are in the launch's shared memory.
#[inline]
pub unsafe fn zero_shared(address: u32) {
    // SAFETY: by the contract. All threads of a block run on one OS thread, so nothing races.
    unsafe { shared_pointer(address).write_bytes(0, 16) };
}

#[inline]
pub fn shared_pointer(address: u32) -> *mut u8 {
    current(|thread| thread.shared.wrapping_add(address as usize)).unwrap_or(ptr::null_mut())
}

/// # Safety
/// The 16 bytes are aligned, and valid for reads.
#[inline]
pub unsafe fn load_granule(from: *const u8) -> Granule {
    // SAFETY: by the contract.
    unsafe { from.cast::<Granule>().read() }
}

/// # Safety
/// The 16 bytes are aligned, and valid for writes.
#[inline]
pub unsafe fn store_granule(to: *mut u8, granule: Granule) {
    // SAFETY: by the contract.
    unsafe { to.cast::<Granule>().write(granule) }
}

#[inline]
pub fn prefetch(_: *const u8) {}

pub fn print(text: core::fmt::Arguments) {
    // Formatting may switch threads, so it must be over before standard output is locked.
    let text = std::fmt::format(text);
    std::print!("{text}");
}

/// On the CPU device, the host passes each thread its constant memory.
macro_rules! declare_module {
    ($bytes:expr, $stamp:expr) => {};
}
pub(crate) use declare_module;

/// Drops its items, which belong on the GPU alone.
#[doc(hidden)]
#[macro_export]
macro_rules! __on_gpu {
    ($($token:tt)*) => {};
}
