//! A heap that is only metadata, with threads that a test runs one atomic access at a time.
//!
//! So a test can count a call's accesses in a heap of any size, or stop a thread at each in turn.

use std::cell::Cell;
use std::panic::Location;
use std::ptr;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use devalloc::__internal::cpu::{self, Collective, Scheduler};
use devalloc::__internal::{Descriptor, Image, Patch};

pub const SLAB: usize = 1 << 16;
const BLOCKS: usize = 1 << 40;
/// A thread that makes more accesses than this hangs.
const PATIENCE: usize = 100_000_000;

/// Allocates, in a thread of a [`Heap`]. Returns the address, or zero. Nothing lies there.
pub fn alloc(size: usize) -> usize {
    devalloc::alloc(size) as usize
}

pub fn free(address: usize) {
    // SAFETY: nobody uses the blocks of this heap.
    unsafe { devalloc::free(address as *mut u8) };
}

/// The address of a slab.
pub fn slab(number: usize) -> usize {
    BLOCKS + number * SLAB
}

pub struct Heap {
    descriptor: Descriptor,
    /// It is leaked, so that no thread can outlive it.
    metadata: *const u64,
}

impl Heap {
    /// An empty heap, which can grow to `most` slabs.
    pub fn growable(slabs: usize, most: usize) -> Self {
        fastrand::seed(1);
        let mut descriptor = Descriptor::new(SLAB.ilog2(), most as u32);
        descriptor.resize(slabs as u32);
        let metadata = vec![0u64; descriptor.geometry.metadata_bytes(most as u32) as usize / 8].leak().as_ptr();
        (descriptor.geometry.metadata, descriptor.geometry.blocks) = (metadata as u64, BLOCKS as u64);
        Self::patched(descriptor, metadata, descriptor.format())
    }

    pub fn empty(slabs: usize) -> Self {
        Self::growable(slabs, slabs)
    }

    /// Puts a run into each slab of an empty heap, except where `is_vacant`.
    pub fn fill_but(&self, is_vacant: impl Fn(usize) -> bool + 'static) {
        let slabs = self.descriptor.geometry.slabs as usize;
        self.run(move || {
            (0..slabs).for_each(|_| assert_ne!(alloc(SLAB), 0));
            (0..slabs).filter(|&number| is_vacant(number)).map(slab).for_each(free);
        });
    }

    pub fn grown(self, slabs: usize) -> Self {
        let (descriptor, patches) = self.image().resized(slabs as u32);
        Self::patched(descriptor, self.metadata, patches)
    }

    fn patched(descriptor: Descriptor, metadata: *const u64, patches: Vec<Patch>) -> Self {
        for patch in patches {
            // SAFETY: patches lie within the metadata, and no thread runs.
            unsafe {
                match patch {
                    Patch::Zero(bytes) => (bytes.start as *mut u8).write_bytes(0, (bytes.end - bytes.start) as usize),
                    Patch::Write(at, words) => (at as *mut u32).copy_from(words.as_ptr(), words.len()),
                }
            }
        }
        Self { descriptor, metadata }
    }

    fn image(&self) -> Image {
        let read = |at, words: &mut [u32]| {
            // SAFETY: as for the patches.
            unsafe { words.as_mut_ptr().copy_from(at as *const u32, words.len()) };
            Ok::<_, ()>(())
        };
        Image::read(&self.descriptor, read).unwrap()
    }

    pub fn verify(&self) {
        assert_eq!(self.image().verify(), Ok(()));
    }

    /// The slabs that are not vacant, those of stocks included.
    pub fn slabs_in_use(&self) -> usize {
        let image = self.image();
        (0..image.recorded).filter(|&slab| !image.is_vacant(slab)).count()
    }

    /// A thread of `block`, which has not begun.
    pub fn thread<R: 'static>(&self, block: usize, work: impl FnOnce() -> R + 'static) -> Thread<R> {
        let descriptor = Box::new(self.descriptor);
        let coroutine = Coroutine::with_stack(DefaultStack::new(1 << 17).unwrap(), move |yielder, ()| {
            let scheduler = OneLane { yielder, thread: Cell::new(ptr::null()) };
            let thread = cpu::Thread {
                index: [0; 3],
                lane: 0,
                block_index: [block as u32, 0, 0],
                block_size: [1; 3],
                grid_size: [block as u32 + 1, 1, 1],
                launch_id: 1,
                constants: bytemuck::bytes_of(&*descriptor),
                shared: ptr::null_mut(),
                shared_bytes: 0,
                scheduler: &scheduler,
            };
            scheduler.thread.set(ptr::from_ref(&thread).cast());
            scheduler.step();
            work()
        });
        Thread { coroutine, result: None, accesses: 0 }
    }

    /// Runs one thread alone.
    pub fn run<R: 'static>(&self, work: impl FnOnce() -> R + 'static) -> R {
        self.thread(0, work).finish().0
    }

    /// Runs `count` threads in turn, 32 to a block. Returns their results, and their mean number of accesses.
    pub fn race<R: 'static>(&self, count: usize, work: impl Fn(usize) -> R + Copy + 'static) -> (Vec<R>, usize) {
        let mut threads: Vec<_> = (0..count).map(|index| self.thread(index / 32, move || work(index))).collect();
        while threads.iter().any(|thread| thread.result.is_none()) {
            threads.iter_mut().for_each(|thread| thread.advance(fastrand::usize(1..4)));
        }
        let (results, accesses): (Vec<_>, Vec<_>) = threads.into_iter().map(Thread::finish).unzip();
        (results, accesses.iter().sum::<usize>() / count)
    }
}

pub struct Thread<R> {
    coroutine: Coroutine<(), (), R>,
    result: Option<R>,
    accesses: usize,
}

impl<R> Thread<R> {
    /// Lets it make so many accesses or pauses, unless it ends before.
    pub fn advance(&mut self, accesses: usize) {
        for _ in 0..accesses {
            if self.result.is_some() {
                return;
            }
            let outcome = self.coroutine.resume(());
            // SAFETY: no thread runs now.
            unsafe { cpu::set_current(ptr::null()) };
            match outcome {
                CoroutineResult::Return(result) => self.result = Some(result),
                CoroutineResult::Yield(()) => self.accesses += 1,
            }
            assert!(self.accesses < PATIENCE, "a thread hangs");
        }
    }

    /// Runs it to its end. Returns its result, and all its accesses.
    pub fn finish(mut self) -> (R, usize) {
        self.advance(usize::MAX);
        (self.result.unwrap(), self.accesses)
    }
}

/// A warp of one lane, which hands control to the test before each access.
struct OneLane<'a> {
    yielder: &'a Yielder<(), ()>,
    thread: Cell<*const cpu::Thread<'static>>,
}

impl Scheduler for OneLane<'_> {
    fn step(&self) {
        self.yielder.suspend(());
        // SAFETY: the thread lives on this stack, and `advance` unsets it whenever that is left.
        unsafe { cpu::set_current(self.thread.get()) };
    }

    fn pause(&self) {
        self.step();
    }

    fn converge(&self, _: &'static Location<'static>) -> u32 {
        1
    }

    fn exchange(&self, _: Collective, _: u32, value: u32) -> (u32, [u32; 32]) {
        (1, [value; _])
    }

    fn barrier(&self, vote: bool) -> (u32, u32) {
        (1, vote.into())
    }

    fn is_seeded(&self) -> bool {
        false
    }

    fn noise(&self) -> u32 {
        fastrand::u32(..)
    }
}
