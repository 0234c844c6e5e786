//! Ending an `Append`: each list gets its length, and all of its elements in its newest block.
//!
//! One thread merges a short list. A long one goes into the table's backlog, whose copies a second kernel cuts into
//! tiles, and shares evenly among its warps.

use core::sync::atomic::Ordering::Relaxed;

use bytemuck::{Pod, Zeroable};
use devalloc_macros::service;

use super::marks::{Mark, for_each_marked};
use super::{last_where, warp_in_grid};
use crate::abi::{Header, ListTable};
use crate::collections::chain::Chain;
use crate::collections::progress;
use crate::collections::tail::Tail;
use crate::hardware::{Atom, Cell, InGlobal, Op, WARP, global};
use crate::simt::thread;
use crate::simt::warp::Warp;

/// The bytes that a warp copies in one step, and the most that one thread does.
const TILE: u64 = 512;

/// An entry of the backlog: a list, and the tiles of all entries before it. As a total: how many entries, and tiles.
///
/// Tiles fit 32 bits, since a heap is below 512 GiB, and an entry's last tile is not its only one.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(8))]
struct Entry {
    list: u32,
    tiles: u32,
}

/// The backlog's total, the number of its tiles that are done, and its entries.
///
/// # Safety
/// The table is valid, and the kernel accesses both counters only atomically.
#[inline(always)]
unsafe fn backlog(table: ListTable) -> (InGlobal<u64>, InGlobal<u64>, *mut Entry) {
    // SAFETY: by the contract.
    unsafe { (InGlobal::at(table.backlog(0)), InGlobal::at(table.backlog(1)), global(table.backlog(2))) }
}

/// Merges the lists of elements of `size` bytes, but for the long copies. A thread or more for each group.
#[service]
pub unsafe fn devalloc_merge(table: ListTable, size: u64) {
    // SAFETY: each list, with its tail and its blocks, is one thread's, and so is each entry that the add gives out.
    unsafe {
        let (total, _, entries) = backlog(table);
        for_each_marked(table, Mark::Pushed, Mark::Merged, |list| {
            let (list, tiles) = list.map_or((0, 0), |list| (list as u32, merge_if_short(table, list, size)));
            let warp = Warp::all();
            if warp.ballot(tiles != 0) != 0 {
                let (before, sum) = warp.exclusive_sum(bytemuck::cast::<_, u64>(Entry { list: tiles.min(1), tiles }));
                // Relaxed: the next kernel reads the entries.
                let first = if thread::lane() == 0 { total.fetch(Op::Add, sum, Relaxed) } else { 0 };
                let place: Entry = bytemuck::cast(warp.shuffle(first, 0) + before);
                if tiles != 0 {
                    entries.add(place.list as usize).write(Entry { list, tiles: place.tiles });
                }
            }
        });
    }
}

/// Returns the tiles that are left to copy. The list's tail then counts them.
///
/// # Safety
/// The list is the caller's, and nothing is pushed to it any more.
#[inline(always)]
unsafe fn merge_if_short(table: ListTable, list: usize, size: u64) -> u32 {
    let (header, word) = (global::<Header>(table.header(list)), global::<u64>(table.tail(list)));
    // SAFETY: by the contract.
    unsafe {
        let tail: Tail = bytemuck::cast(*word);
        if tail.is_untouched() {
            return 0;
        }
        let mut chain = Chain { list: *header, size };
        chain.list.len -= tail.unused();
        let bytes = chain.outgrown_bytes();
        let tiles = if bytes > TILE { bytes.div_ceil(TILE) } else { 0 };
        (*word, *header) = (tiles, Header { outgrown: if tiles == 0 { 0 } else { chain.list.outgrown }, ..chain.list });
        if tiles == 0 && bytes != 0 {
            chain.copy(0..bytes, 0, 1);
            chain.release();
        }
        tiles as u32
    }
}

/// Makes the copies that [`devalloc_merge`] has left, and empties the backlog. Any number of warps.
#[service]
pub unsafe fn devalloc_merge_long(table: ListTable, size: u64) {
    // SAFETY: each tile is one warp's. A list is the thread's that counts its last tile as done.
    unsafe {
        let (total, done, entries) = backlog(table);
        // Relaxed: it changes only once every warp that has tiles has read it, and then no other warp has any either.
        let all: Entry = bytemuck::cast(Warp::all().shuffle(total.load(Relaxed), 0));
        let (warp, warps) = warp_in_grid();
        let share = u64::from(all.tiles).div_ceil(warps);
        let mine = warp * share..((warp + 1) * share).min(all.tiles.into());
        if mine.is_empty() {
            return;
        }
        let entry = |index: u32| *entries.add(index as usize);
        let mut index = last_where(0, all.list - 1, |index| u64::from(entry(index).tiles) <= mine.start);
        let mut start = mine.start;
        while start < mine.end {
            let Entry { list, tiles: first } = entry(index);
            index += 1;
            let end = mine.end.min((if index < all.list { entry(index) } else { all }).tiles.into());
            let header = global::<Header>(table.header(list as usize));
            let mut chain = Chain { list: *header, size };
            chain.copy((start - u64::from(first)) * TILE..(end - u64::from(first)) * TILE, thread::lane(), WARP);
            Warp::all().sync();
            // Every warp's reads of the list come before its blocks are freed.
            let left = InGlobal::<u64>::at(table.tail(list as usize));
            if thread::lane() == 0 && progress::report(left, start.wrapping_sub(end)) == end - start {
                chain.release();
                (*header).outgrown = 0;
            }
            start = end;
        }
        // Every read of the total comes before it is emptied.
        let count = mine.end - mine.start;
        if thread::lane() == 0 && progress::report(done, count) + count == all.tiles.into() {
            total.store(0, Relaxed);
            done.store(0, Relaxed);
        }
    }
}
