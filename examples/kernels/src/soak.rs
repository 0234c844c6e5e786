//! Threads allocate and stamp blocks, and trade them through mailboxes for others to check and free.

use devalloc::Ordering::{AcqRel, Relaxed};
use devalloc::bytemuck::cast;
use devalloc::{Atomic, AtomicFields, Map, Own, Pool, Ref, thread};

/// The places of the counts that the kernels keep.
pub mod count {
    /// Calls of `alloc` and `free`.
    pub const OPERATIONS: usize = 0;
    /// Requests that got null.
    pub const NULLS: usize = 1;
    /// Blocks whose stamp was overwritten.
    pub const OVERLAPS: usize = 2;
    pub const ALL: usize = 3;
}

/// A block's address and its tag, or zero. The tag travels outside the block, so that a second
/// owner's stamp cannot pass for the first's.
#[derive(Clone, Copy)]
struct Parcel(u64);

impl Parcel {
    const TAG_BITS: u32 = 20;

    /// A tag with `random` bits, for a size of at least `4 << magnitude` and less than twice that.
    fn tag(random: u32, magnitude: u32) -> u32 {
        (random << 4 | magnitude) % (1 << Self::TAG_BITS)
    }

    fn new(block: *mut u8, tag: u32) -> Self {
        Self((block as u64 / 16) << Self::TAG_BITS | u64::from(tag))
    }

    fn block(self) -> *mut u8 {
        ((self.0 >> Self::TAG_BITS) * 16) as *mut u8
    }

    fn stamp(self) -> u32 {
        self.0 as u32 % (1 << Self::TAG_BITS)
    }

    /// Visits the stamped words: one in the first 16 bytes, one in the last, and up to 16 between.
    /// Those lie at round addresses, where the stamps of a block that overlaps this one lie too.
    fn marks(self, mut visit: impl FnMut(*mut u32)) {
        let (start, size) = (self.block() as usize, size_for(self.stamp()));
        let stride = ((4usize << (self.stamp() % 16)) / 8).max(16);
        let (mut at, last) = (start, (start + size - 1) & !15);
        while at < last {
            visit(at as *mut u32);
            at = (at + stride) & !(stride - 1);
        }
        visit(last as *mut u32);
    }

    /// Checks the stamp and frees the block. One that has another owner is left to that.
    ///
    /// # Safety
    /// The parcel is the caller's.
    unsafe fn open(self, counts: &mut [u64; count::ALL]) {
        if self.0 != 0 {
            let mut wrong = 0;
            // SAFETY: the marks are inside the block.
            self.marks(|word| wrong |= unsafe { word.read() } ^ self.stamp());
            if wrong == 0 {
                // SAFETY: by the contract.
                unsafe { devalloc::free(self.block()) };
                counts[count::OPERATIONS] += 1;
            } else {
                counts[count::OVERLAPS] += 1;
            }
        }
    }
}

/// From 4 bytes to 256 KiB, in whole words.
fn size_for(tag: u32) -> usize {
    let words = 1 << (tag % 16);
    4 * (words + (tag >> 4 & (words - 1))) as usize
}

/// SplitMix64.
fn next(state: &mut u64) -> u64 {
    *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let mixed = (*state ^ (*state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ (mixed >> 31)
}

fn add_up(totals: &[Atomic<u64>], counts: [u64; count::ALL]) {
    for (total, count) in totals.iter().zip(counts).filter(|&(_, count)| count != 0) {
        total.fetch_add(count, Relaxed);
    }
}

/// Each round, a thread posts a new block, and frees the one that the mailbox held.
///
/// # Safety
/// The mailboxes hold zero, or what this kernel left there with the same heap.
#[devalloc::kernel]
pub unsafe fn trade(launch: u32, rounds: u32, mail: &[Atomic<u64>], totals: &[Atomic<u64>]) {
    let mut state = next(&mut (u64::from(launch) << 32 | thread::index() as u64));
    let mut counts = [0; count::ALL];
    for _ in 0..rounds {
        let (random, place) = (next(&mut state), next(&mut state) >> 32);
        let (kind, any) = (random as u32 % 512, (random >> 48) as u32);
        let magnitude = match kind {
            0 => 13 + any % 3,      // runs
            1..16 => 10 + any % 3,  // a few to a slab
            16..256 => launch % 10, // the launch's favourite, so that slabs keep changing class
            _ => any % 10,
        };
        let tag = Parcel::tag((random >> 16) as u32, magnitude);
        let block = devalloc::alloc(size_for(tag));
        counts[count::OPERATIONS] += 1;
        let parcel = if block.is_null() {
            counts[count::NULLS] += 1;
            Parcel(0)
        } else {
            let parcel = Parcel::new(block, tag);
            // SAFETY: the marks are inside the block, which is new.
            parcel.marks(|word| unsafe { word.write(tag) });
            parcel
        };
        // The release publishes the stamp to the acquire of whoever takes the parcel.
        let taken = mail[((place * mail.len() as u64) >> 32) as usize].swap(parcel.0, AcqRel);
        // SAFETY: the swap made it ours.
        unsafe { Parcel(taken).open(&mut counts) };
    }
    add_up(totals, counts);
}

/// As [`trade`], with the nodes of a pool. A mailbox has a node's `Ref` and its stamp.
#[devalloc::kernel]
pub fn trade_nodes(launch: u32, rounds: u32, mail: &[Atomic<u64>], pool: Pool<[u32; 8]>, totals: &[Atomic<u64>]) {
    let mut state = next(&mut (u64::from(launch) << 32 | thread::index() as u64));
    let mut counts = [0; count::ALL];
    for _ in 0..rounds {
        let (stamp, place) = (next(&mut state) as u32, next(&mut state) >> 32);
        // Threads that sit a round out split their warps.
        let made = (!stamp.is_multiple_of(4)).then(|| pool.try_alloc([stamp; 8]));
        counts[count::OPERATIONS] += u64::from(made.is_some());
        counts[count::NULLS] += u64::from(matches!(made, Some(Err(_))));
        let parcel = made.and_then(Result::ok).map_or(0, |node| cast([cast(node), stamp]));
        // As in `trade`.
        let [node, stamp]: [u32; 2] = cast(mail[((place * mail.len() as u64) >> 32) as usize].swap(parcel, AcqRel));
        let node: Ref<_> = cast(node);
        if !node.is_null() && <[u32; 8]>::load_from(&pool[node]) == [stamp; 8] {
            pool.free(node);
            counts[count::OPERATIONS] += 1;
        } else if !node.is_null() {
            counts[count::OVERLAPS] += 1;
        }
    }
    add_up(totals, counts);
}

/// Each round, a thread adds a stamped key of its own, counts a key that it shares, and checks and removes its own.
#[devalloc::kernel]
pub fn trade_keys(launch: u32, rounds: u32, map: Map<u64, u64>, counted: &[Atomic<u64>], totals: &[Atomic<u64>]) {
    let mut state = next(&mut (u64::from(launch) << 32 | thread::index() as u64));
    let (mut counts, mut sum) = ([0; count::ALL], 0);
    for _ in 0..rounds {
        let random = next(&mut state);
        // Some own keys come back. The shared ones are below a million, and the smaller the hotter.
        let (own, shared) = (!(thread::index() as u64) << 8 | random & 0xff, random >> 44 >> ((random >> 8) % 20));
        let (inserted, added) = (map.try_insert(own, random), map.try_add(shared, 1));
        let is_right = inserted.is_err() || inserted == Ok(None) && map.get(own) == Some(random) && map.remove(own);
        sum += u64::from(added.is_ok());
        counts[count::OPERATIONS] += if inserted.is_ok() { 4 } else { 2 };
        counts[count::NULLS] += u64::from(inserted.is_err()) + u64::from(added.is_err());
        counts[count::OVERLAPS] += u64::from(!is_right);
    }
    counted[0].fetch_add(sum, Relaxed);
    add_up(totals, counts);
}

/// Empties the mailboxes. A thread a mailbox.
///
/// # Safety
/// As for [`trade`].
#[devalloc::kernel]
pub unsafe fn drain(mail: Own<u64>, totals: &[Atomic<u64>]) {
    let Some((_, mailbox)) = mail.mine() else { return };
    let mut counts = [0; count::ALL];
    // SAFETY: the mailbox is this thread's.
    unsafe { Parcel(core::mem::take(mailbox)).open(&mut counts) };
    add_up(totals, counts);
}
