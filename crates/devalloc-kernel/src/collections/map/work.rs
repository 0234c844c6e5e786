//! The work of a rebuild, which any threads share by drawing tickets: they zero the new table's controls, and then copy
//! the old table's live entries.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::bucket::{Control, State};
use super::gate::Gates;
use super::key::Hash;
use super::table::Table;
use crate::abi::SlotShape;
use crate::hardware::{self, Atom, Cell, InGlobal, Lanes, Op};

/// The words of a map's header that serve its rebuilds.
#[derive(Clone, Copy)]
pub enum Word {
    /// One while there is a builder.
    Lock,
    /// The bytes that the heap lacked when the gates were shut.
    Refused,
    Old,
    New,
    /// The tickets that are left, or else zero or less.
    Tickets,
    /// The tickets whose work is done.
    Done,
}

impl Word {
    #[inline(always)]
    pub fn of(self, gates: Gates) -> InGlobal<u64> {
        // SAFETY: by the contract of `Gates::of`.
        unsafe { InGlobal::at(gates.header().job(self as u32)) }
    }
}

/// It has a ticket for each old bucket, and above those, to be drawn first, one for each few new controls.
#[derive(Clone, Copy)]
pub struct Job {
    pub old: Table,
    pub new: Table,
}

impl Job {
    const CONTROLS_A_TICKET: u32 = if cfg!(loom) { 1 } else { 16 };

    /// Relaxed: the caller has posted the job, or has acquired one of its tickets.
    #[inline(always)]
    fn current(gates: Gates) -> Self {
        Self { old: Table(Word::Old.of(gates).load(Relaxed)), new: Table(Word::New.of(gates).load(Relaxed)) }
    }

    #[inline(always)]
    fn zeroing_tickets(self) -> u32 {
        self.new.buckets().div_ceil(Self::CONTROLS_A_TICKET)
    }

    #[inline(always)]
    fn tickets(self) -> u32 {
        self.old.buckets() + self.zeroing_tickets()
    }
}

/// For the builder, once nobody uses either table.
#[inline(always)]
pub fn post(gates: Gates, job: Job) {
    Word::Old.of(gates).store(job.old.0, Relaxed);
    Word::New.of(gates).store(job.new.0, Relaxed);
    Word::Done.of(gates).store(0, Relaxed);
    // Release pairs with the draw in `help`.
    Word::Tickets.of(gates).store(job.tickets().into(), Release);
}

/// For the builder: waits until all the work is done.
#[inline(always)]
pub fn wait(gates: Gates) -> Job {
    wait_for(gates, Job::current(gates).tickets());
    Job::current(gates)
}

#[inline(always)]
fn wait_for(gates: Gates, tickets: u32) {
    // Acquire pairs with `report`.
    while Word::Done.of(gates).load(Acquire) < tickets.into() {
        hardware::pause_for(512);
    }
}

/// Collective: the `workers` among the lanes have done their tickets.
#[inline(always)]
fn report(lanes: Lanes, gates: Gates, workers: Lanes) {
    // This lets the first release for all.
    lanes.sync();
    if lanes.before_me().count() == 0 {
        // Release pairs with `wait_for`.
        Word::Done.of(gates).fetch(Op::Add, workers.count().into(), Release);
    }
}

/// Collective: works until no ticket is left. A ticket keeps its job from ending, so lanes that come late do no harm:
/// they get none, or those of a later job.
///
/// # Safety
/// The map's slots have this shape.
#[inline(always)]
pub unsafe fn help(lanes: Lanes, gates: Gates, shape: SlotShape) {
    loop {
        let (rank, count) = (lanes.before_me().count(), u64::from(lanes.count()));
        // Acquire pairs with `post`, and the sync passes that on.
        let left = if rank == 0 { Word::Tickets.of(gates).fetch(Op::Add, count.wrapping_neg(), Acquire) } else { 0 };
        lanes.sync();
        let left = lanes.shuffle((left as i64).max(0) as u32, lanes.first());
        if left == 0 {
            return;
        }
        let (job, ticket) = (Job::current(gates), left.wrapping_sub(rank + 1));
        let is_mover = ticket < job.old.buckets();
        let is_zeroer = rank < left && !is_mover;
        let (zeroers, movers) = (lanes.ballot(is_zeroer), lanes.ballot(is_mover));
        if zeroers.count() != 0 {
            let first =
                if is_zeroer { (ticket - job.old.buckets()) * Job::CONTROLS_A_TICKET } else { job.new.buckets() };
            for bucket in first..job.new.buckets().min(first + Job::CONTROLS_A_TICKET) {
                // SAFETY: the ticket makes these controls ours. Relaxed: `report` releases them.
                unsafe { InGlobal::<u64>::at(job.new.control(bucket)) }.store(0, Relaxed);
            }
            report(lanes, gates, zeroers);
        }
        if movers.count() != 0 {
            // The zeroing tickets went first, and so are with threads that are running.
            if rank == 0 {
                wait_for(gates, job.zeroing_tickets());
            }
            lanes.sync();
            // SAFETY: by the contract. The ticket keeps both tables alive.
            unsafe { move_bucket(lanes, gates, shape, job, ticket) };
            report(lanes, gates, movers);
        }
    }
}

/// Collective: each lane copies the live entries of an old `bucket`, if there is such a one. All accesses are relaxed: nobody
/// changes the old table, and nobody reads the new one's slots before the gates open.
///
/// # Safety
/// Both tables are alive and have this shape, and the new one's controls have been zeroed.
#[inline(always)]
unsafe fn move_bucket(lanes: Lanes, gates: Gates, shape: SlotShape, Job { old, new }: Job, bucket: u32) {
    // SAFETY: by the contract. A new slot is the thread's whose swap has made it live.
    unsafe {
        let at = InGlobal::<u64>::at;
        let mut live = Control(if bucket < old.buckets() { at(old.control(bucket)).load(Relaxed) } else { 0 }).live();
        while lanes.ballot(!live.is_empty()).count() != 0 {
            if let Some(slot) = live.next() {
                let from = old.slot(shape, bucket, slot);
                let load = |index: u32| at(from + 8 * u64::from(index)).load(Relaxed);
                // Most slots have no more than these two words, which so take one trip to memory.
                let head = [load(0), if shape.words() > 1 { load(1) } else { 0 }];
                let word = |index| match index {
                    0 => head[0],
                    1 => head[1],
                    _ => load(index),
                };
                let to = place(gates, shape, new, Hash::of(shape, |index| word(index) & shape.key_bits(index)));
                (0..shape.words()).for_each(|index| at(to + 8 * u64::from(index)).store(word(index), Relaxed));
            }
            lanes.sync();
        }
    }
}

/// Takes a slot for a key that the new table does not have yet.
///
/// # Safety
/// As for [`move_bucket`].
#[inline(always)]
unsafe fn place(gates: Gates, shape: SlotShape, mut new: Table, hash: Hash) -> u64 {
    let mut probe = 0;
    loop {
        // The table has more slots than there are keys, so a far search ends.
        let Some(bucket) = new.bucket(hash, probe) else {
            new = new.far();
            // Relaxed: `report` releases it. To the other workers it makes no difference.
            Word::New.of(gates).store(new.0, Relaxed);
            continue;
        };
        // SAFETY: by the contract.
        let word = unsafe { InGlobal::<u64>::at(new.control(bucket)) };
        let seen = Control(word.load(Relaxed));
        match seen.slots(State::Empty).next() {
            Some(slot) if word.compare_swap(seen.0, seen.with(slot, State::Live(hash)).0, Relaxed) == seen.0 => {
                return new.slot(shape, bucket, slot);
            }
            Some(_) => {}
            None => probe += 1,
        }
    }
}
