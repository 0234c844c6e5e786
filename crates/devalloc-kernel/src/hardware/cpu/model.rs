//! The CPU twin under the model checker: loom's atomics and threads, each thread a warp of one lane.
//!
//! Memory is an array of bytes that holds each word's latest value. That is all while one thread runs.
//! In a [`race`], a word also has one of loom's atomics, which decides when other threads run, what
//! is ordered after what, and which of the word's values a load returns.

extern crate std;

use core::cell::{Cell, RefCell};
use core::marker::PhantomData;
use core::ops::{BitAnd, BitOr, BitXor};
use core::panic::Location;
use core::ptr;
use core::sync::atomic::Ordering::{self, Acquire, Relaxed, Release};
use std::rc::Rc;
use std::vec::Vec;

use loom::sync::atomic::{self, AtomicUsize};

use super::{CURRENT, Collective, Scheduler, Thread};
use crate::hardware::WARP;

/// Every address that is accessed lies below this.
pub const BYTES: usize = 16 << 10;
/// The most atomics that one race needs. Each costs time.
const ATOMICS: usize = 80;
/// An execution with more accesses than this has a thread that never ends.
const MOST_ACCESSES: u32 = 4000;
/// After this many pauses, an execution runs to its end under a fair scheduler. Otherwise loom would
/// let two waiting threads take turns for ever, and starve the one that they wait for.
const UNFAIR_PAUSES: u32 = 3;

type ThreadId = *const Thread<'static>;

std::thread_local! {
    // Loom runs all threads of a model on one thread of the OS, so they share these.
    static MEMORY: RefCell<[u8; BYTES]> = const { RefCell::new([0; BYTES]) };
    static ACCESSES: Cell<u32> = const { Cell::new(0) };
    static RACE: RefCell<Option<Rc<Race>>> = const { RefCell::new(None) };
}

/// Starts an execution, with zeros at every address.
pub fn reset() {
    MEMORY.with_borrow_mut(|memory| memory.fill(0));
    ACCESSES.set(0);
}

/// Copies the latest values from `address` on.
pub fn read(address: u64, bytes: &mut [u8]) {
    MEMORY.with_borrow(|memory| bytes.copy_from_slice(&memory[address as usize..][..bytes.len()]));
}

/// Replaces them.
pub fn write(address: u64, bytes: &[u8]) {
    MEMORY.with_borrow_mut(|memory| memory[address as usize..][..bytes.len()].copy_from_slice(bytes));
}

/// Runs `threads`, which spawns and joins some. The words at `hints` get no atomics: they always
/// show their latest value, order nothing, and let no other thread run.
pub fn race<R>(hints: &[u64], threads: impl FnOnce() -> R) -> R {
    let spare = RefCell::new((0..ATOMICS).map(|_| AtomicUsize::new(0)).collect());
    RACE.set(Some(Rc::new(Race { hints: hints.into(), spare, ..Race::default() })));
    let _resume = Resume::later();
    let result = threads();
    RACE.set(None);
    result
}

#[derive(Default)]
struct Race {
    hints: Vec<u64>,
    /// Loom's atomics must be made before the threads that share them.
    spare: RefCell<Vec<AtomicUsize>>,
    words: RefCell<Vec<Rc<History>>>,
    /// Each thread with each word that it has read since its last acquiring fence.
    unfenced: RefCell<Vec<(ThreadId, Rc<History>)>>,
    /// Each thread with each address that it has changed since its last pause, and the values before and after.
    changes: RefCell<Vec<(ThreadId, [u64; 3])>>,
    pauses: Cell<u32>,
}

impl Race {
    fn atomic(&self) -> AtomicUsize {
        self.spare.borrow_mut().pop().expect("too few atomics: raise `ATOMICS`")
    }

    /// That of the word at `address`, which has so many `bytes`, and which holds `value` if this is its first access.
    fn history(&self, address: u64, bytes: usize, value: u64) -> Rc<History> {
        let mut words = self.words.borrow_mut();
        let index = words.iter().position(|word| word.address == address).unwrap_or_else(|| {
            let (values, readers) = (RefCell::new([value].into()), RefCell::default());
            words.push(Rc::new(History { address, bytes, values, atomic: self.atomic(), readers }));
            words.len() - 1
        });
        assert_eq!(words[index].bytes, bytes, "one address is used with two widths");
        words[index].clone()
    }

    fn note_read(&self, word: &Rc<History>) {
        let mut unfenced = self.unfenced.borrow_mut();
        if !unfenced.iter().any(|(thread, other)| *thread == CURRENT.get() && Rc::ptr_eq(word, other)) {
            unfenced.push((CURRENT.get(), word.clone()));
        }
    }

    /// A thread that repeats a change is in a loop. Loom lets it see what it waits for only if it pauses.
    fn note_change(&self, change: [u64; 3]) {
        if self.changes.borrow().contains(&(CURRENT.get(), change)) {
            self.pause();
        }
        self.changes.borrow_mut().push((CURRENT.get(), change));
    }

    fn pause(&self) {
        self.changes.borrow_mut().retain(|(thread, _)| *thread != CURRENT.get());
        if self.pauses.replace(self.pauses.get() + 1) == UNFAIR_PAUSES {
            loom::skip_branch();
        }
        switching(loom::thread::yield_now);
    }
}

/// The values that a word has had in a race.
struct History {
    address: u64,
    bytes: usize,
    values: RefCell<Vec<u64>>,
    /// It holds indices into `values`.
    atomic: AtomicUsize,
    /// Loom tries a write before the last load of its word, but not before another thread's earlier
    /// one. So each thread's loads also change an atomic of its own, which writers read.
    readers: RefCell<Vec<(ThreadId, AtomicUsize)>>,
}

impl History {
    fn load(&self, race: &Race, order: Ordering) -> u64 {
        let index = switching(|| self.atomic.load(order));
        let mut readers = self.readers.borrow_mut();
        let mine = readers.iter().position(|(thread, _)| *thread == CURRENT.get()).unwrap_or_else(|| {
            readers.push((CURRENT.get(), race.atomic()));
            readers.len() - 1
        });
        at_once(|| readers[mine].1.swap(0, Relaxed));
        self.values.borrow()[index]
    }

    /// Reads the latest value and writes nothing, by a compare-and-swap that fails.
    fn look(&self, order: Ordering) {
        switching(|| self.atomic.compare_exchange(usize::MAX, 0, order, order)).unwrap_err();
    }

    /// Has `write` put a new index into the atomic, and then asks for its `value`.
    fn append(&self, write: impl FnOnce(usize), value: impl FnOnce() -> u64) {
        let index = self.values.borrow().len();
        self.values.borrow_mut().push(0);
        write(index);
        self.values.borrow_mut()[index] = value();
        for (_, reader) in self.readers.borrow().iter().filter(|(thread, _)| *thread != CURRENT.get()) {
            at_once(|| reader.load(Relaxed));
        }
    }
}

/// Makes an access before which loom may run other threads.
fn switching<R>(access: impl FnOnce() -> R) -> R {
    let _resume = Resume::later();
    access()
}

/// Makes an access as a part of the last one. Loom neither switches threads nor tries more than one
/// value, usually the oldest that coherence allows.
fn at_once<R>(access: impl FnOnce() -> R) {
    loom::stop_exploring();
    access();
    loom::explore();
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

/// A word of memory, for one access. It has the methods of `core`'s atomics.
pub struct Word<W> {
    address: u64,
    raced: Option<(Rc<Race>, Rc<History>)>,
    is_read: bool,
    width: PhantomData<W>,
}

impl<W> Word<W> {
    /// # Safety
    /// There is no condition. This has the signature of the function that it stands for.
    pub unsafe fn from_ptr(pointer: *mut u8) -> Self {
        assert!(ACCESSES.replace(ACCESSES.get() + 1) < MOST_ACCESSES, "a thread never ends");
        let mut this = Self { address: pointer.addr() as u64, raced: None, is_read: true, width: PhantomData };
        if let Some(race) = RACE.with_borrow(Option::clone).filter(|race| !race.hints.contains(&this.address)) {
            let history = race.history(this.address, size_of::<W>(), this.latest());
            this.raced = Some((race, history));
        }
        this
    }

    /// The word, for an access that is no read, so that no fence acquires through it.
    pub fn unread(self) -> Self {
        Self { is_read: false, ..self }
    }

    fn latest(&self) -> u64 {
        let mut bytes = [0; 8];
        read(self.address, &mut bytes[..size_of::<W>()]);
        u64::from_le_bytes(bytes)
    }

    fn set_latest(&self, value: u64) -> u64 {
        write(self.address, &value.to_le_bytes()[..size_of::<W>()]);
        value
    }

    fn get(&self, order: Ordering) -> u64 {
        let Some((race, history)) = &self.raced else { return self.latest() };
        race.note_read(history);
        history.load(race, order)
    }

    fn set(&self, value: u64, order: Ordering) {
        let Some((_, history)) = &self.raced else {
            self.set_latest(value);
            return;
        };
        // Without this, loom could lose the store to a read-modify-write that never saw it, which no memory model allows.
        history.look(Relaxed);
        history.append(|index| at_once(|| history.atomic.store(index, order)), || self.set_latest(value));
    }

    /// Returns the old value.
    fn change(&self, order: Ordering, new: impl FnOnce(u64) -> u64) -> u64 {
        let mut old = 0;
        let change = || {
            old = self.latest();
            self.set_latest(new(old))
        };
        let Some((race, history)) = &self.raced else { return (change(), old).1 };
        if self.is_read {
            race.note_read(history);
        }
        history.append(|index| _ = switching(|| history.atomic.swap(index, order)), change);
        if self.latest() != old {
            race.note_change([self.address, old, self.latest()]);
        }
        old
    }

    fn change_if(&self, order: Ordering, failure: Ordering, new: impl FnOnce(u64) -> Option<u64>) -> Result<u64, u64> {
        if let Some((race, history)) = &self.raced {
            race.note_read(history);
            history.look(failure);
        }
        let old = self.latest();
        let new = self.set_latest(new(old).ok_or(old)?);
        if let Some((_, history)) = &self.raced {
            history.append(|index| at_once(|| history.atomic.swap(index, order)), || new);
        }
        Ok(old)
    }
}

macro_rules! cells {
    ($($atomic:ident: $word:ty),*) => {$(
        pub type $atomic = Word<$word>;

        impl $atomic {
            pub fn load(&self, order: Ordering) -> $word {
                self.get(order) as $word
            }

            pub fn store(&self, value: $word, order: Ordering) {
                self.set(value.into(), order);
            }
        }
    )*};
}

macro_rules! atoms {
    ($($word:ty),*) => {$(
        impl Word<$word> {
            atoms!(@change $word: swap |_, value| value, fetch_add <$word>::wrapping_add, fetch_min <$word>::min,
                fetch_max <$word>::max, fetch_and BitAnd::bitand, fetch_or BitOr::bitor, fetch_xor BitXor::bitxor);

            pub fn fetch_update(
                &self,
                order: Ordering,
                failure: Ordering,
                new: impl FnOnce($word) -> Option<$word>,
            ) -> Result<$word, $word> {
                let old = self.change_if(order, failure, |old| new(old as $word).map(u64::from));
                old.map(|old| old as $word).map_err(|old| old as $word)
            }

            pub fn compare_exchange(
                &self,
                current: $word,
                new: $word,
                order: Ordering,
                failure: Ordering,
            ) -> Result<$word, $word> {
                self.fetch_update(order, failure, |old| (old == current).then_some(new))
            }
        }
    )*};
    (@change $word:ty: $($method:ident $combine:expr),*) => {$(
        pub fn $method(&self, value: $word, order: Ordering) -> $word {
            self.change(order, |old| u64::from($combine(old as $word, value))) as $word
        }
    )*};
}

cells!(AtomicU8: u8, AtomicU16: u16, AtomicU32: u32, AtomicU64: u64);
atoms!(u32, u64);

/// Loom's own fence also acquires what other threads have read, and so hides their missing acquires.
/// This one loads the caller's words again.
pub fn fence(order: Ordering) {
    let Some(race) = RACE.with_borrow(Option::clone) else { return };
    if order != Release {
        for (_, word) in race.unfenced.borrow_mut().extract_if(.., |(thread, _)| *thread == CURRENT.get()) {
            at_once(|| word.atomic.load(Acquire));
        }
    }
    if order != Acquire {
        atomic::fence(Release);
    }
}

struct OneLane {
    noise: u32,
}

impl Scheduler for OneLane {
    /// Loom's atomics switch threads by themselves.
    fn step(&self) {}

    fn pause(&self) {
        if let Some(race) = RACE.with_borrow(Option::clone) {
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
