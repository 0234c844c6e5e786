//! Counting keys in a map, looking them up, and the check of the counts.

use devalloc::Ordering::Relaxed;
use devalloc::{Atomic, Map, MapView, Own, Pod, ThreadBlock, Zeroable, thread};

/// Makes a key of each number, and the number of each key.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Code {
    factor: u64,
    inverse: u64,
    rotation: u64,
}

impl Code {
    pub const ALL_BITS: Self = Self { factor: 0x9e37_79b9_7f4a_7c15, inverse: 0xf1de_83e1_9937_733d, rotation: 0 };
    pub const HIGH_BITS: Self = Self { factor: 1, inverse: 1, rotation: 40 };

    pub fn key(self, number: usize) -> u64 {
        (number as u64).wrapping_mul(self.factor).rotate_left(self.rotation as u32)
    }

    fn number(self, key: u64) -> usize {
        key.rotate_right(self.rotation as u32).wrapping_mul(self.inverse) as usize
    }
}

#[devalloc::kernel]
pub fn count_keys(keys: &[u64], counts: Map<u64, u32>) {
    if let Some(&key) = keys.get(thread::index()) {
        counts.add(key, 1);
    }
}

/// As [`count_keys`], and counts the `refused` too.
#[devalloc::kernel]
pub fn try_count_keys(keys: &[u64], counts: Map<u64, u32>, refused: &[Atomic<u32>]) {
    let is_refused = keys.get(thread::index()).is_some_and(|&key| counts.try_add(key, 1).is_err());
    let sum = ThreadBlock::all().sum(u32::from(is_refused));
    if thread::in_block() == 0 {
        refused[0].fetch_add(sum, Relaxed);
    }
}

/// Each thread adds a key of its own, and removes it.
#[devalloc::kernel]
pub fn come_and_go(map: Map<u64, u32>, faults: &[Atomic<u32>]) {
    let key = thread::index() as u64;
    if map.insert(key, 1).is_some() || !map.remove(key) {
        faults[0].fetch_add(1, Relaxed);
    }
}

#[devalloc::kernel]
pub fn find_keys(keys: &[u64], counts: MapView<u64, u32>, found: Own<u32>) {
    let Some((i, found)) = found.mine() else { return };
    *found = counts.get(keys[i]).copied().unwrap_or(0);
}

/// Counts the keys whose count is not the `expected` one of their number, and then the numbers that have been `seen`
/// for the first time. A thread a key.
#[devalloc::kernel]
pub fn check_counts(
    code: Code,
    keys: &[u64],
    counts: &[u32],
    expected: &[u32],
    seen: &[Atomic<u32>],
    totals: &[Atomic<u32>],
) {
    let Some(number) = keys.get(thread::index()).map(|&key| code.number(key)) else { return };
    if expected.get(number).is_none_or(|&count| count == 0 || count != counts[thread::index()]) {
        totals[0].fetch_add(1, Relaxed);
    } else if seen[number].swap(1, Relaxed) == 0 {
        totals[1].fetch_add(1, Relaxed);
    }
}
