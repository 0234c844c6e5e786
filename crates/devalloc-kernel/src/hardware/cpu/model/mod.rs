//! The CPU twin under the model checker: loom's atomics and threads, each thread a warp of one lane.
//!
//! Memory is an array of bytes that holds each word's latest value. That is all while one thread runs.
//! In a [`race()`], a word also has one of loom's atomics, which decides when other threads run, what
//! is ordered after what, and which of the word's values a load returns.

extern crate std;

mod race;
mod word;

use core::cell::{Cell, RefCell};
use core::panic::Location;
use core::ptr;

use self::race::Race;
pub use self::race::{Roles, fence, limit_staleness, race};
pub use self::word::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};
use super::{CURRENT, Collective, Scheduler, Thread};
use crate::hardware::WARP;

/// Every address that is accessed lies below this.
const BYTES: usize = 16 << 10;

type ThreadId = *const Thread<'static>;

std::thread_local! {
    // Loom runs all threads of a model on one thread of the OS, so they share these.
    static MEMORY: RefCell<[u8; BYTES]> = const { RefCell::new([0; BYTES]) };
    static ACCESSES: Cell<u32> = const { Cell::new(0) };
}

/// Starts an execution, with zeros at every address.
pub fn reset() {
    MEMORY.with_borrow_mut(|memory| memory.fill(0));
    ACCESSES.set(0);
    limit_staleness(usize::MAX);
}

/// Copies the latest values from `address` on.
pub fn read(address: u64, bytes: &mut [u8]) {
    MEMORY.with_borrow(|memory| bytes.copy_from_slice(&memory[address as usize..][..bytes.len()]));
}

/// Replaces them.
pub fn write(address: u64, bytes: &[u8]) {
    MEMORY.with_borrow_mut(|memory| memory[address as usize..][..bytes.len()].copy_from_slice(bytes));
}

/// Makes its maker the current thread again when it is dropped.
struct Resume(ThreadId);

impl Resume {
    fn later() -> Self {
        Self(CURRENT.get())
    }
}

impl Drop for Resume {
    fn drop(&mut self) {
        CURRENT.set(self.0);
    }
}

struct OneLane {
    noise: u32,
}

impl Scheduler for OneLane {
    /// Loom's atomics switch threads by themselves.
    fn step(&self) {}

    fn pause(&self) {
        if let Some(race) = Race::current() {
            race.pause();
        }
    }

    fn converge(&self, _: &'static Location<'static>) -> u32 {
        1
    }

    fn exchange(&self, _: Collective, _: u32, value: u32) -> (u32, [u32; WARP as usize]) {
        (1, [value; _])
    }

    /// A model's barriers are the start and the end of its threads.
    fn barrier(&self, vote: bool) -> (u32, u32) {
        (1, vote.into())
    }

    fn is_seeded(&self) -> bool {
        false
    }

    fn noise(&self) -> u32 {
        self.noise
    }
}

/// Runs `work` as a thread of `block`, in a module with these `constants`.
pub fn run_in<R>(block: u32, constants: &[u8], work: impl FnOnce() -> R) -> R {
    let thread = Thread {
        index: [0; 3],
        lane: 0,
        block_index: [block, 0, 0],
        block_size: [1; 3],
        grid_size: [block + 1, 1, 1],
        launch_id: 0,
        constants,
        shared: ptr::null_mut(),
        shared_bytes: 0,
        scheduler: &OneLane { noise: block },
    };
    let _leave = Resume::later();
    // SAFETY: the thread is current only within `work`.
    unsafe { super::set_current(&thread) };
    work()
}
