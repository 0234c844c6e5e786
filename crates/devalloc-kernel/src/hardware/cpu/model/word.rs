//! The stand-ins for `core`'s atomics.

use core::marker::PhantomData;
use core::ops::{BitAnd, BitOr, BitXor};
use core::sync::atomic::Ordering::{self, Relaxed};

use super::race::{History, Race, at_once, switching};
use super::std::rc::Rc;
use super::{ACCESSES, read, write};

/// An execution with more accesses than this has a thread that never ends.
const MOST_ACCESSES: u32 = 4000;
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
        if let Some(race) = Race::current().filter(|race| !race.roles.hints.contains(&this.address)) {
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
        let value = history.load(race, order);
        if value != self.latest() {
            race.note_stale(self.address);
        }
        value
    }

    fn set(&self, value: u64, order: Ordering) {
        let Some((race, history)) = &self.raced else {
            self.set_latest(value);
            return;
        };
        // Otherwise loom could lose the store to a read-modify-write that never saw it, as no memory model allows.
        history.look(Relaxed);
        history.append(|index| at_once(|| history.atomic.store(index, order)), || self.set_latest(value));
        history.note_blind_write(race);
    }

    /// Returns the old value.
    fn change(&self, order: Ordering, new: impl FnOnce(u64) -> u64) -> u64 {
        let mut old = 0;
        let change = || {
            old = self.latest();
            self.set_latest(new(old))
        };
        let Some((race, history)) = &self.raced else { return (change(), old).1 };
        history.append(|index| _ = switching(|| history.atomic.swap(index, order)), change);
        if self.is_read {
            race.note_read(history)
        } else {
            history.note_blind_write(race)
        }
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
