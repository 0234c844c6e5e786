//! Checked mode, between the raw calls and the heap.
//!
//! Each block has a red zone behind it, and a note of its size and site in the metadata. A freed
//! block is poisoned and waits in a ring, the quarantine, until a later one takes its place or the
//! heap runs out. A damaged block never goes back to the heap: the host reads from it what happened.

use core::ops::Range;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::Order;
use super::metadata::{geometry, wide};
use crate::abi::{Fault, FileName, Life, Note, POISON, Quarantine, RED, footprint};
use crate::hardware::{self, Atom, Cell, InGlobal, Op};
use crate::simt::bytes;
use crate::simt::failure::{self, Site};

/// A slot or run of the heap, which may hold a block.
#[derive(Clone, Copy)]
struct Place {
    address: u64,
    room: u64,
    /// The position of its note.
    note: u32,
}

impl Place {
    #[inline]
    fn at(address: u64) -> Option<Self> {
        let ((slab, offset), room) = (geometry().locate(address)?, super::usable_size(address));
        (room != 0).then(|| Self { address, room, note: geometry().note(slab, offset) })
    }

    /// Relaxed, like every access to a note: whatever passes a block on orders its note too.
    #[inline]
    fn note(self) -> Note {
        Note(wide(self.note).load(Relaxed))
    }

    /// # Safety
    /// The place is the caller's, and the range lies in it.
    #[inline]
    unsafe fn paint(self, Range { start, end }: Range<u64>, byte: u8) {
        let (base, aligned) = (self.address as *mut u8, end.min((start + 15) & !15));
        // SAFETY: by the contract. A place is aligned to 16, and so is `aligned` unless it is the end.
        unsafe {
            (start..aligned).for_each(|offset| base.add(offset as usize).write_volatile(byte));
            if aligned < end {
                bytes::fill(base.add(aligned as usize), byte, (end - aligned) as usize);
            }
        }
    }

    /// Whether the range holds nothing but `byte`.
    ///
    /// # Safety
    /// The place is the caller's, and the range was painted.
    #[inline]
    unsafe fn holds(self, Range { mut start, end }: Range<u64>, byte: u8) -> bool {
        let mut difference = 0;
        while start < end {
            let (at, whole) = (self.address + start, start.is_multiple_of(8) && end - start >= 8);
            // SAFETY: by the contract. A whole word is aligned, and in the range.
            difference |= unsafe {
                if whole {
                    *(at as *const u64) ^ u64::from_ne_bytes([byte; 8])
                } else {
                    (*(at as *const u8) ^ byte).into()
                }
            };
            start += if whole { 8 } else { 1 };
        }
        difference == 0
    }
}

#[inline]
fn counter(counter: Quarantine) -> InGlobal<u64> {
    wide(geometry().quarantine(counter))
}

/// As [`super::allocate`], for a block of `size` bytes.
#[inline(never)]
pub fn allocate(size: u64, align: u64, site: Site) -> u64 {
    let order = Order::new(footprint(size), align);
    // Runs that had to go round quarantined blocks would leave gaps, and an empty heap would then
    // hold fewer than a fresh one. Acquire pairs with the release below, which follows such a flush.
    if order.padded() > geometry().slab_size().into()
        && geometry().slabs != 0
        && counter(Quarantine::Allocated).load(Acquire) == counter(Quarantine::Entered).load(Relaxed)
    {
        flush();
    }
    let mut flushed = false;
    let address = loop {
        let address = super::allocate(order);
        if address != 0 || flushed {
            break address;
        }
        flush();
        flushed = true;
    };
    if let Some(place) = Place::at(address) {
        let note = Note::live(size, site.location().map_or(0, |site| site.line()));
        // SAFETY: the place is ours, and a red zone ends within its room.
        unsafe { place.paint(note.red_zone(place.room), RED) };
        wide(place.note).store(note.0, Relaxed);
        wide(place.note + 2).store(site.location().map_or(FileName::NONE, |site| FileName::of(site.file())).0, Relaxed);
        counter(Quarantine::Allocated).fetch(Op::Add, 1, Release);
    }
    address
}

/// The size that the block at `address` was allocated with; zero if none is live there.
#[inline]
pub fn size(address: u64) -> u64 {
    Place::at(address).map(Place::note).filter(|note| note.life() == Life::Live).map_or(0, Note::size)
}

/// As [`super::free`], but the block goes into quarantine.
///
/// # Safety
/// As for [`super::free`].
#[inline]
pub unsafe fn free(address: u64) -> Result<(), Fault> {
    // SAFETY: no block starts there, so the heap only says why.
    let Some(place) = Place::at(address) else { return unsafe { super::free(address) } };
    let note = place.note();
    // Of two frees, one wins the swap.
    if note.life() != Life::Live
        || wide(place.note).compare_swap(note.0, note.with(Life::Quarantined).0, Relaxed) != note.0
    {
        return Err(Fault::NotLive);
    }
    // SAFETY: the block is ours, and `allocate` painted its red zone.
    let intact = unsafe {
        place.paint(note.poisoned(), POISON);
        place.holds(note.red_zone(place.room), RED)
    };
    if !intact {
        wide(place.note).store(note.with(Life::Damaged).0, Relaxed);
        return Err(Fault::Damage);
    }
    // Relaxed: the counters only pick an entry, and `replace` orders the block.
    counter(Quarantine::Swept).store(0, Relaxed);
    replace(counter(Quarantine::Entered).fetch(Op::Add, 1, Relaxed), address);
    Ok(())
}

/// Puts `address`, which may be zero, into the ring. Checks the block that was there, and frees it.
#[inline(never)]
fn replace(ticket: u64, address: u64) {
    // Pairs with itself: it releases the block that enters, and acquires the one that leaves.
    let leaving = wide(geometry().ring_entry(ticket)).fetch(Op::Swap, address, AcqRel);
    let Some(place) = Place::at(leaving) else { return };
    let note = place.note();
    // SAFETY: the swap made the block ours. `allocate` and `free` painted it.
    let outcome = unsafe {
        if place.holds(note.poisoned(), POISON) && place.holds(note.red_zone(place.room), RED) {
            wide(place.note).store(Note::NONE.0, Relaxed);
            super::free(leaving)
        } else {
            wide(place.note).store(note.with(Life::Damaged).0, Relaxed);
            Err(Fault::Damage)
        }
    };
    if let Err(fault) = outcome {
        // The calling line has nothing to do with this block.
        failure::report(fault, leaving, None);
    }
    // Release pairs with `flush`. A lane that frees for its warp counts its own block afterwards.
    counter(Quarantine::Left).fetch(Op::Add, 1, Release);
}

/// Waits until as many blocks have left quarantine as had entered it, and helps with that. With no
/// free in flight, it is then empty.
///
/// Callers share one sweep, from the newest entry backward and round the ring. A block that the
/// sweep cannot find is in the hands of a thread in `free` or `replace`, which waits for nothing.
#[cold]
#[inline(never)]
pub fn flush() {
    if geometry().slabs == 0 {
        return;
    }
    // Relaxed: a free that came before this call is seen, and others need not be.
    let entered = || counter(Quarantine::Entered).load(Relaxed);
    let goal = entered();
    // Acquire pairs with `replace`: the blocks that left are back in the heap.
    while counter(Quarantine::Left).load(Acquire) < goal {
        let back = counter(Quarantine::Swept).fetch(Op::Add, 1, Relaxed) + 1;
        replace(entered().wrapping_sub(back), 0);
        hardware::pause();
    }
}
