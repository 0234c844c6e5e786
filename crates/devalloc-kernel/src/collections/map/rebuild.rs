//! Replacing a map's table with one of another size, without the removed keys.
//!
//! The thread that gets the lock is the *builder*. It closes the gates, waits for those inside, allocates, and posts the
//! [work](super::work). Every thread that comes meanwhile helps. The builder then frees the old table, and opens the
//! gates to the new. It would do all the work alone, so nobody waits for a thread that has not started.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::gate::{Gates, Pass, Phase};
use super::policy;
use super::table::Table;
use super::work::{self, Job, Word};
use crate::abi::{Census, GRANULE, SlotShape};
use crate::allocator::raw;
use crate::hardware::{self, Atom, Cell, Lanes, parking};
use crate::simt::failure::Site;

/// Where tables come from. The models have their own.
pub trait Memory: Copy {
    /// A block, or zero.
    fn allocate(self, bytes: u64) -> u64;
    /// # Safety
    /// The block is from `allocate`, and nobody uses it afterwards.
    unsafe fn free(self, block: u64);
}

impl Memory for Site {
    #[inline(always)]
    fn allocate(self, bytes: u64) -> u64 {
        raw::allocate(bytes as usize, GRANULE as usize, self) as u64
    }

    #[inline(always)]
    unsafe fn free(self, block: u64) {
        // SAFETY: by the contract.
        unsafe { raw::release(block as *mut u8, self) }
    }
}

/// Why threads attend to a table.
#[derive(Clone, Copy, PartialEq)]
pub enum Reason {
    /// The gates did not admit them.
    Waiting,
    /// One has put a key where the census is watched.
    Watching,
    /// One has found no slot.
    NoRoom,
    /// A launch has ended.
    Tidying,
}

/// Collective: rebuilds the table that the lanes have `seen` if there is reason to, or helps whoever does. They may
/// come back before that has ended.
///
/// # Safety
/// The map's slots have this shape, and its tables are from that memory. The lanes are not inside its gates.
#[inline(always)]
pub unsafe fn attend(lanes: Lanes, gates: Gates, shape: SlotShape, seen: Table, reason: Reason, memory: impl Memory) {
    let is_wanted = || match reason {
        Reason::Waiting => false,
        Reason::Watching => policy::is_due(seen, gates.census(), || gates.crowd()),
        Reason::NoRoom => true,
        Reason::Tidying => policy::is_untidy(seen, gates.census(), gates.header().hint),
    };
    let mut state = (gates, seen);
    let is_builder = lanes.before_me().count() == 0
        && is_wanted()
        && lock(gates, seen)
        && parking(&mut state, || begin(gates, shape, seen, reason, memory));
    let (gates, seen) = state;
    let is_first = lanes.before_me().count() == 0;
    if is_first {
        wait_while(gates, seen, Phase::Closed);
    }
    lanes.sync();
    if lanes.ballot(is_first && gates.peek().phase() == Phase::Moving).count() != 0 {
        // SAFETY: by the contract.
        unsafe { work::help(lanes, gates, shape) };
    }
    if is_builder {
        // SAFETY: by the contract.
        unsafe { finish(gates, memory) };
    } else if is_first {
        wait_while(gates, seen, Phase::Moving);
    }
    lanes.sync();
}

#[inline(always)]
fn says(gates: Gates, table: Table, phase: Phase) -> bool {
    let pass = gates.peek();
    pass.table() == table && pass.phase() == phase
}

#[inline(always)]
fn wait_while(gates: Gates, table: Table, phase: Phase) {
    while says(gates, table, phase) {
        hardware::pause_for(1024);
    }
}

/// Gets the lock while the gates are open to the table that the caller has `seen`, or finds that they are not.
#[inline(always)]
pub fn lock(gates: Gates, seen: Table) -> bool {
    let lock = Word::Lock.of(gates);
    while says(gates, seen, Phase::Open) {
        // Acquire pairs with the releases of the lock. The load spares a crowd the swap.
        if lock.load(Relaxed) == 0 && lock.compare_swap(0, 1, Acquire) == 0 {
            if says(gates, seen, Phase::Open) {
                return true;
            }
            lock.store(0, Release);
        }
        hardware::pause_for(1024);
    }
    false
}

/// Changes the gates for the last time, and gives up the lock.
#[inline(always)]
pub fn unlock(gates: Gates, from: Pass, to: Pass) {
    gates.change(from, to);
    // Release pairs with `lock`.
    Word::Lock.of(gates).store(0, Release);
}

/// With the lock: posts the work and returns `true`, or else does without a new table, and unlocks.
#[inline(always)]
fn begin(gates: Gates, shape: SlotShape, old: Table, reason: Reason, memory: impl Memory) -> bool {
    let closed = Pass::new(old, Phase::Closed);
    gates.change(Pass::new(old, Phase::Open), closed);
    gates.drain();
    let census = gates.census();
    if reason == Reason::NoRoom && policy::least_buckets(census.used) <= old.buckets() {
        // The table has room, but not where this key may lie. A larger one need not have any there either.
        unlock(gates, closed, Pass::new(old.far(), Phase::Open));
        return false;
    }
    let (least, fitting) =
        (policy::least_buckets(census.live()), policy::fitting_buckets(census.live(), gates.header().hint));
    let buckets = if reason == Reason::Tidying { fitting } else { policy::ample_buckets(shape, old, fitting) };
    let mut state = (gates, old, least, buckets);
    loop {
        let (.., buckets) = state;
        let block = parking(&mut state, || {
            if buckets <= Table::MOST_BUCKETS { memory.allocate(Table::bytes(shape, buckets)) } else { 0 }
        });
        let (gates, old, least, buckets) = state;
        if block != 0 {
            work::post(gates, Job { old, new: Table::new(block, buckets) });
            gates.change(Pass::new(old, Phase::Closed), Pass::new(old, Phase::Moving));
            return true;
        } else if buckets == least {
            // Relaxed: `change` releases it.
            Word::Refused.of(gates).store(Table::bytes(shape, buckets), Relaxed);
            unlock(gates, Pass::new(old, Phase::Closed), Pass::new(old, Phase::Shut));
            return false;
        }
        state.3 /= 2;
    }
}

/// # Safety
/// The caller is the builder, and has found no work left to draw. The old table is from that memory.
#[inline(always)]
unsafe fn finish(gates: Gates, memory: impl Memory) {
    let (Job { old, new }, Census { removed, .. }) = (work::wait(gates), gates.census());
    gates.count(bytemuck::cast::<_, u64>(Census { used: removed, removed }).wrapping_neg());
    unlock(gates, Pass::new(old, Phase::Moving), Pass::new(new, Phase::Open));
    if old != Table::NONE {
        // SAFETY: all who have used it are ordered before this, and no gate leads to it.
        unsafe { memory.free(old.block()) };
    }
}
