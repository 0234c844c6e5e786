//! What loom sees of memory while threads race.

use core::cell::{Cell, OnceCell, RefCell};
use core::sync::atomic::Ordering::{self, Acquire, Relaxed, Release};

use loom::cell::UnsafeCell;
use loom::sync::atomic::{self, AtomicUsize};

use super::std::collections::BTreeSet;
use super::std::rc::Rc;
use super::std::vec::Vec;
use super::{CURRENT, Resume, ThreadId, std};

/// The most atomics that one race needs. Each costs time.
const ATOMICS: usize = 104;
/// After this many pauses, an execution runs to its end under a fair scheduler. Otherwise loom would
/// let two waiting threads take turns for ever, and starve the one that they wait for.
const UNFAIR_PAUSES: u32 = 3;

std::thread_local! {
    static MOST_STALE: Cell<usize> = const { Cell::new(usize::MAX) };
    static RACE: RefCell<Option<Rc<Race>>> = const { RefCell::new(None) };
}

/// Explores this execution's races only as long as loads have returned stale values of at most so many `words`.
pub fn limit_staleness(words: usize) {
    MOST_STALE.set(words);
}

/// The addresses of the words that a race treats differently.
#[derive(Clone, Default)]
pub struct Roles {
    /// These get no atomics. They always show their latest value, order nothing, and let no other thread run.
    pub hints: Vec<u64>,
    /// Each store or `add` to one of these must be ordered after the last. Loom applies writes in the
    /// order in which it runs them, so it could not show otherwise that one may overtake another.
    pub owned: Vec<u64>,
}

/// Runs `threads`, which spawns and joins some.
pub fn race<R>(roles: &Roles, threads: impl FnOnce() -> R) -> R {
    let spare = RefCell::new((0..ATOMICS).map(|_| AtomicUsize::new(0)).collect());
    RACE.set(Some(Rc::new(Race { roles: roles.clone(), spare, ..Race::default() })));
    let _resume = Resume::later();
    let result = threads();
    RACE.set(None);
    result
}

#[derive(Default)]
pub(super) struct Race {
    pub roles: Roles,
    /// Loom's atomics must be made before the threads that share them.
    spare: RefCell<Vec<AtomicUsize>>,
    words: RefCell<Vec<Rc<History>>>,
    /// Each thread with each word that it has read since its last acquiring fence.
    unfenced: RefCell<Vec<(ThreadId, Rc<History>)>>,
    /// Each thread with each address that it has changed since its last pause, and the values before and after.
    changes: RefCell<Vec<(ThreadId, [u64; 3])>>,
    pauses: Cell<u32>,
    /// The addresses of the words of which a load has returned a stale value.
    stale: RefCell<BTreeSet<u64>>,
}

impl Race {
    pub fn current() -> Option<Rc<Self>> {
        RACE.with_borrow(Option::clone)
    }

    fn atomic(&self) -> AtomicUsize {
        self.spare.borrow_mut().pop().expect("too few atomics: raise `ATOMICS`")
    }

    /// That of the word at `address`, which has so many `bytes`, and which holds `value` if this is its first access.
    pub fn history(&self, address: u64, bytes: usize, value: u64) -> Rc<History> {
        let mut words = self.words.borrow_mut();
        let index = words.iter().position(|word| word.address == address).unwrap_or_else(|| {
            let (values, readers, owner) = (RefCell::new([value].into()), RefCell::default(), OnceCell::new());
            words.push(Rc::new(History { address, bytes, values, atomic: self.atomic(), readers, owner }));
            words.len() - 1
        });
        assert_eq!(words[index].bytes, bytes, "one address is used with two widths");
        words[index].clone()
    }

    pub fn note_read(&self, word: &Rc<History>) {
        let mut unfenced = self.unfenced.borrow_mut();
        if !unfenced.iter().any(|(thread, other)| *thread == CURRENT.get() && Rc::ptr_eq(word, other)) {
            unfenced.push((CURRENT.get(), word.clone()));
        }
    }

    pub fn note_stale(&self, address: u64) {
        self.stale.borrow_mut().insert(address);
        if self.stale.borrow().len() > MOST_STALE.get() {
            loom::skip_branch();
        }
    }

    /// A thread that repeats a change is in a loop. Loom lets it see what it waits for only if it pauses.
    pub fn note_change(&self, change: [u64; 3]) {
        if self.changes.borrow().contains(&(CURRENT.get(), change)) {
            self.pause();
        }
        self.changes.borrow_mut().push((CURRENT.get(), change));
    }

    pub fn pause(&self) {
        self.changes.borrow_mut().retain(|(thread, _)| *thread != CURRENT.get());
        if self.pauses.replace(self.pauses.get() + 1) == UNFAIR_PAUSES {
            loom::skip_branch();
        }
        switching(loom::thread::yield_now);
    }
}

/// The values that a word has had in a race.
pub(super) struct History {
    address: u64,
    bytes: usize,
    values: RefCell<Vec<u64>>,
    /// It holds indices into `values`.
    pub atomic: AtomicUsize,
    /// Loom tries a write before the last load of its word, but not before another thread's earlier
    /// one. So each thread's loads also change an atomic of its own, which writers read.
    readers: RefCell<Vec<(ThreadId, AtomicUsize)>>,
    /// See [`Roles::owned`].
    owner: OnceCell<UnsafeCell<()>>,
}

impl History {
    pub fn load(&self, race: &Race, order: Ordering) -> u64 {
        let index = switching(|| self.atomic.load(order));
        let mut readers = self.readers.borrow_mut();
        let mine = readers.iter().position(|(thread, _)| *thread == CURRENT.get()).unwrap_or_else(|| {
            readers.push((CURRENT.get(), race.atomic()));
            readers.len() - 1
        });
        at_once(|| readers[mine].1.swap(0, Relaxed));
        self.values.borrow()[index]
    }

    /// Call this after a write that has not read the word.
    pub fn note_blind_write(&self, race: &Race) {
        if race.roles.owned.contains(&self.address) {
            self.owner.get_or_init(UnsafeCell::default).with_mut(|_| ());
        }
    }

    /// Reads the latest value and writes nothing, by a compare-and-swap that fails.
    pub fn look(&self, order: Ordering) {
        switching(|| self.atomic.compare_exchange(usize::MAX, 0, order, order)).unwrap_err();
    }

    /// Has `write` put a new index into the atomic, and then asks for its `value`.
    pub fn append(&self, write: impl FnOnce(usize), value: impl FnOnce() -> u64) {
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
pub(super) fn switching<R>(access: impl FnOnce() -> R) -> R {
    let _resume = Resume::later();
    access()
}

/// Makes an access as a part of the last one. Loom neither switches threads nor tries more than one
/// value, usually the oldest that coherence allows.
pub(super) fn at_once<R>(access: impl FnOnce() -> R) {
    loom::stop_exploring();
    access();
    loom::explore();
}

/// Loom's own fence also acquires what other threads have read, and so hides their missing acquires.
/// This one loads the caller's words again.
pub fn fence(order: Ordering) {
    let Some(race) = Race::current() else { return };
    if order != Release {
        for (_, word) in race.unfenced.borrow_mut().extract_if(.., |(thread, _)| *thread == CURRENT.get()) {
            at_once(|| word.atomic.load(Acquire));
        }
    }
    if order != Acquire {
        atomic::fence(Release);
    }
}
