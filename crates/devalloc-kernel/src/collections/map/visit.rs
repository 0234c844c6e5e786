//! What a call does inside the gates: it searches for its key, and acts on what it finds.
//!
//! All threads with one key look at the same buckets in the same order, and a slot never loses its key. A thread takes
//! an empty slot by a compare-and-swap on the control in which it has found no such key. So no key gets two slots.
//!
//! A call that has found a slot live may reach the value after another has removed the key. It then counts as having
//! come just before that removal, or, if the key is back by then, as coming now.

use core::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release};

use bytemuck::Pod;

use super::bucket::{Control, Slots, State};
use super::key::{self, Hash};
use super::table::Table;
use crate::abi::SlotShape;
use crate::hardware::{self, Atom, Cell, InGlobal, Lanes, Op};

/// What a call does to a key that is there. The last two add one that is not.
#[derive(Clone, Copy)]
pub enum Action {
    Get,
    Remove,
    /// Stores the value if the old one has these bits.
    Exchange(u64),
    Keep,
    Update(Op),
}

impl Action {
    /// It is below 16.
    #[inline(always)]
    pub fn number(self) -> u8 {
        match self {
            Self::Get => 0,
            Self::Remove => 1,
            Self::Exchange(_) => 2,
            Self::Keep => 3,
            Self::Update(op) => 4 + op as u8,
        }
    }

    #[inline(always)]
    pub fn inserts(self) -> bool {
        matches!(self, Self::Keep | Self::Update(_))
    }
}

/// One thread's call. Values are their bits.
#[derive(Clone, Copy)]
pub struct Request<K> {
    pub shape: SlotShape,
    pub key: K,
    pub hash: Hash,
    pub action: Action,
    pub value: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Absent,
    Present,
    Removed,
    /// The key has its old slot again.
    Revived,
    /// The key has a new slot.
    Inserted,
    /// The key needs a new slot, and can have none in this table.
    NoRoom,
}

/// What a search has found in the bucket at which it has stopped.
#[derive(Clone, Copy, PartialEq)]
enum Sight {
    /// The key, in a slot that is live or removed.
    Key,
    Empty,
    /// A slot is being written, which may be the key's.
    Busy,
    /// The key can lie in no further bucket.
    End,
}

/// One lane's way through a table. The enums above have no fields, since one that is only sometimes set would keep its
/// register for the whole call.
pub struct Visit {
    table: Table,
    probe: u32,
    pub bucket: u32,
    control: Control,
    /// The slots of that bucket whose keys are still to be compared.
    candidates: Slots,
    /// The one with the key, or the empty one.
    slot: u32,
    /// The value of a key that was present.
    pub old: u64,
}

/// Collective: carries out the request of each lane that `takes_part`. Any other's outcome is `Absent`.
///
/// The lanes go through each step together, so that their trips to memory overlap.
///
/// # Safety
/// They are inside the gates of this table, whose slots have the request's shape.
#[inline(always)]
pub unsafe fn visit<K: Pod>(
    lanes: Lanes,
    table: Table,
    is_shut: bool,
    request: &Request<K>,
    takes_part: bool,
) -> (Outcome, Visit) {
    let mut visit = Visit { table, probe: 0, bucket: 0, control: Control(0), candidates: Slots::NONE, slot: 0, old: 0 };
    let mut outcome = (!takes_part).then_some(Outcome::Absent);
    loop {
        let mut sight = outcome.map(|_| Sight::End);
        loop {
            // SAFETY: by the contract.
            sight = sight.or_else(|| unsafe { visit.step(request) });
            lanes.sync();
            if lanes.ballot(sight.is_none()).count() == 0 {
                break;
            }
        }
        if let (None, Some(sight)) = (outcome, sight) {
            // SAFETY: by the contract, and that is what the search has found.
            outcome = unsafe { visit.act(sight, is_shut, request) };
        }
        lanes.sync();
        if lanes.ballot(outcome.is_none()).count() == 0 {
            return (outcome.unwrap_or(Outcome::Absent), visit);
        }
    }
}

/// Word `index` of the key in a slot, as [`key::word`] gives it.
///
/// # Safety
/// The slot has a key, whose writing is ordered before this.
#[inline(always)]
unsafe fn stored_word(shape: SlotShape, slot: u64, index: u32) -> u64 {
    let address = slot + 8 * u64::from(index);
    // SAFETY: by the contract. The load leaves out the value, which others may change.
    unsafe {
        if shape.key_bits(index) != u64::MAX {
            InGlobal::<u32>::at(address).load(Relaxed).into()
        } else {
            InGlobal::<u64>::at(address).load(Relaxed)
        }
    }
}

/// Evaluates `$access` with `$word` as the value in a slot, whose bits are a `$bits`.
macro_rules! with_value {
    ($shape:expr, $slot:expr, |$word:ident: $bits:ident| $access:expr) => {{
        let address = $slot + u64::from($shape.value_offset());
        if $shape.value_bytes == 4 {
            type $bits = u32;
            let $word = InGlobal::<$bits>::at(address);
            let bits: $bits = $access;
            u64::from(bits)
        } else {
            type $bits = u64;
            let $word = InGlobal::<$bits>::at(address);
            $access
        }
    }};
}

/// All methods are unsafe as [`visit`] is.
impl Visit {
    #[inline(always)]
    unsafe fn word(&self) -> InGlobal<u64> {
        // SAFETY: the table has the bucket, and controls are only accessed atomically.
        unsafe { InGlobal::at(self.table.control(self.bucket)) }
    }

    /// Reads at most one control and one key. After a sight, the next step reads that bucket again.
    #[inline(always)]
    unsafe fn step<K: Pod>(&mut self, request: &Request<K>) -> Option<Sight> {
        let Request { shape, hash, .. } = *request;
        if self.candidates.is_empty() {
            let Some(bucket) = self.table.bucket(hash, self.probe) else { return Some(Sight::End) };
            self.bucket = bucket;
            // SAFETY: by the contract. Acquire pairs with the release in `insert`.
            self.control = Control(unsafe { self.word() }.load(Acquire));
            self.candidates = self.control.slots(State::Live(hash));
            if request.action.inserts() {
                self.candidates.0 |= self.control.slots(State::Removed(hash)).0;
            }
        }
        if let Some(slot) = self.candidates.next() {
            let address = self.table.slot(shape, self.bucket, slot);
            // SAFETY: the slot has been live, so the load of its control has acquired its key.
            let difference = |index| key::word(&request.key, index) ^ unsafe { stored_word(shape, address, index) };
            if (0..shape.key_words()).fold(0, |all, index| all | difference(index)) == 0 {
                (self.candidates, self.slot) = (Slots::NONE, slot);
                return Some(Sight::Key);
            }
        }
        if !self.candidates.is_empty() {
            return None;
        }
        if !self.control.slots(State::Busy(hash)).is_empty() {
            return Some(Sight::Busy);
        }
        let empty = self.control.slots(State::Empty);
        self.probe += u32::from(empty.is_empty());
        self.slot = empty.0.trailing_zeros();
        (!empty.is_empty()).then_some(Sight::Empty)
    }

    /// Returns `None` if the search must go on.
    #[inline(always)]
    unsafe fn act<K: Pod>(&mut self, sight: Sight, is_shut: bool, request: &Request<K>) -> Option<Outcome> {
        // SAFETY: by the contract.
        unsafe {
            match sight {
                Sight::Busy => {
                    hardware::pause();
                    None
                }
                Sight::Key if self.control.live().has(self.slot) => self.apply(request),
                _ if !request.action.inserts() => Some(Outcome::Absent),
                Sight::End => Some(Outcome::NoRoom),
                Sight::Empty if is_shut => Some(Outcome::NoRoom),
                Sight::Key | Sight::Empty => self.insert(sight == Sight::Empty, request),
            }
        }
    }

    /// Gives the slot a new state, unless the bucket has changed since the search read it.
    #[inline(always)]
    unsafe fn set(&self, state: State, order: Ordering) -> bool {
        // SAFETY: by the contract.
        unsafe { self.word() }.compare_swap(self.control.0, self.control.with(self.slot, state).0, order)
            == self.control.0
    }

    #[inline(always)]
    #[allow(clippy::unnecessary_cast, reason = "the macro serves both widths")]
    unsafe fn apply<K>(&mut self, &Request { shape, hash, action, value, .. }: &Request<K>) -> Option<Outcome> {
        // SAFETY: the slot has been live, and values are only accessed atomically. The orderings here are for what the
        // user's values refer to. They pair with each other, and with the stores in `insert`.
        self.old = unsafe {
            with_value!(shape, self.table.slot(shape, self.bucket, self.slot), |word: Bits| match action {
                Action::Remove => return self.set(State::Removed(hash), Relaxed).then_some(Outcome::Removed),
                Action::Get | Action::Keep => word.load(Acquire),
                Action::Exchange(current) => word.compare_swap(current as Bits, value as Bits, AcqRel),
                Action::Update(Op::Swap) => word.fetch(Op::Swap, value as Bits, AcqRel),
                Action::Update(op) => word.fetch(op, value as Bits, Relaxed),
            })
        };
        Some(Outcome::Present)
    }

    /// Takes a slot that `is_new`, or else the one from which the key was removed.
    #[inline(always)]
    #[allow(clippy::unnecessary_cast, reason = "the macro serves both widths")]
    unsafe fn insert<K: Pod>(&self, is_new: bool, request: &Request<K>) -> Option<Outcome> {
        let Request { shape, hash, value, .. } = *request;
        let address = self.table.slot(shape, self.bucket, self.slot);
        // SAFETY: nobody else touches a new slot while it is busy. An old one's value is only accessed atomically.
        unsafe {
            // Acquire pairs with the release below: the key may have come and gone since the search read the control.
            if !self.set(State::Busy(hash), Acquire) {
                return None;
            }
            if is_new {
                for index in 0..shape.words() {
                    let value = if index + 1 == shape.words() { value << (shape.value_offset() % 8 * 8) } else { 0 };
                    let word = InGlobal::<u64>::at(address + 8 * u64::from(index));
                    word.store(key::word(&request.key, index) | value, Relaxed);
                }
            } else {
                // Release pairs with a call in `apply` that found the slot before the removal.
                with_value!(shape, address, |word: Bits| word.fetch(Op::Swap, value as Bits, Release));
            }
            // Release pairs with the load in `step`.
            self.word().fetch(Op::Xor, Control::publication(self.slot, hash), Release);
        }
        Some(if is_new { Outcome::Inserted } else { Outcome::Revived })
    }
}
