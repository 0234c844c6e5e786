//! When a table is rebuilt, and how large the new one is. Correctness rests only on [`least_buckets`].

use super::bucket::Control;
use super::table::Table;
use crate::abi::{Census, SlotShape};
use crate::simt::module::heap_capacity;
use crate::simt::thread;

/// Whether `used` slots are so many `sixteenths` of those in `buckets`, or more.
#[inline(always)]
fn fills(used: u32, buckets: u32, sixteenths: u64) -> bool {
    16 * u64::from(used) >= sixteenths * u64::from(buckets) * u64::from(Control::SLOTS)
}

/// The fewest buckets, a power of two, of which `keys` fill less than nine sixteenths. They may be too many for a table.
#[inline(always)]
pub fn least_buckets(keys: u32) -> u32 {
    let mut buckets = 1;
    while fills(keys, buckets, 9) {
        buckets *= 2;
    }
    buckets
}

/// Whether a thread that puts a key into this `bucket` looks at the census. About 256 do in a table's life.
#[inline(always)]
pub fn is_watched(bucket: u32) -> bool {
    bucket < 32
}

/// Whether a table is to be rebuilt in the launch. A `crowd` too small for that leaves it to the service kernel after
/// the launch, for as long as it can.
#[inline(always)]
pub fn is_due(table: Table, census: Census, crowd: impl FnOnce() -> u32) -> bool {
    let buckets = table.buckets();
    fills(census.used, buckets, 14) || fills(census.used, buckets, 12) && crowd() >= (buckets / 64).min(8192)
}

/// Whether a table is to be rebuilt after a launch: it is full, or far too large, or most of its keys are removed.
#[inline(always)]
pub fn is_untidy(table: Table, census: Census, hint: u64) -> bool {
    let is_littered = census.removed > census.live() && fills(census.removed, table.buckets(), 1);
    let is_sparse = fitting_buckets(census.live(), hint) <= table.buckets() / 32;
    table != Table::NONE && (fills(census.used, table.buckets(), 12) || is_littered || is_sparse)
}

/// The buckets that a map should have between launches.
#[inline(always)]
pub fn fitting_buckets(live: u32, hint: u64) -> u32 {
    least_buckets(live.max(hint.min(1 << 30) as u32))
}

/// The buckets to ask for first within a launch, where a table never shrinks.
///
/// Each step that a map skips saves a rebuild, and a crowd would queue at the controls of a small table. So it grows
/// eightfold, or to two slots for each thread that may be running, as far as that takes at most a 64th of the heap.
#[inline(always)]
pub fn ample_buckets(shape: SlotShape, old: Table, fitting: u32) -> u32 {
    let for_threads = thread::count().min(1 << 18) as u32 / 4;
    let most = if fitting > old.buckets() { for_threads.max(8 * old.buckets()) } else { 0 };
    let mut buckets = fitting.max(old.buckets());
    while buckets < most && 64 * Table::bytes(shape, 2 * buckets) <= heap_capacity() {
        buckets *= 2;
    }
    buckets
}
