//! Looking after a map between launches.

use core::sync::atomic::Ordering::Relaxed;

use devalloc_macros::service;

use super::warp_in_grid;
use crate::abi::{MapHeader, SlotShape};
use crate::allocator::raw;
use crate::collections::copy::copy_unit;
use crate::collections::map::bucket::Control;
use crate::collections::map::gate::{Gates, Pass, Phase};
use crate::collections::map::rebuild::{Reason, attend};
use crate::collections::map::table::Table;
use crate::hardware::{Atom, InGlobal, Lanes, Op, WARP, global, read_only};
use crate::simt::failure::Site;
use crate::simt::thread;
use crate::simt::warp::Warp;

/// Rebuilds the table, if the launch has left it full, nearly empty, or littered with removed keys. Any number of warps.
#[service]
pub unsafe fn devalloc_tidy_map(header: MapHeader, shape: SlotShape) {
    // SAFETY: the map has that shape, and nobody enters its gates.
    unsafe {
        let (gates, lanes) = (Gates::of(header), Lanes(u32::MAX));
        let seen = Pass(lanes.shuffle_wide(gates.peek().0, 0)).table();
        attend(lanes, gates, shape, seen, Reason::Tidying, Site::UNKNOWN);
    }
}

/// Lets a map that was shut take new keys again. The first thread does it.
#[service]
pub unsafe fn devalloc_open_map(header: MapHeader) {
    // SAFETY: nobody else uses the map.
    let gates = unsafe { Gates::of(header) };
    if thread::index() == 0 && gates.peek().phase() == Phase::Shut {
        gates.change(gates.peek(), Pass::new(gates.peek().table(), Phase::Open));
    }
}

/// Empties the map, and frees its table. The first thread does it.
#[service]
pub unsafe fn devalloc_clear_map(header: MapHeader) {
    if thread::index() == 0 {
        // SAFETY: nobody else uses the map.
        unsafe {
            let table = Gates::of(header).peek().table();
            for gate in 0..MapHeader::GATES {
                (*global::<u64>(header.gate(gate)), *global::<u64>(header.census(gate))) = (0, 0);
            }
            if table != Table::NONE {
                raw::free(table.block() as *mut u8);
            }
        }
    }
}

/// Copies the entries to `keys` and `values`, which have room for all and are aligned to 16. `cursor` is the address of
/// a `u64` that starts as zero. Any number of warps.
#[service]
pub unsafe fn devalloc_gather_map(header: MapHeader, shape: SlotShape, cursor: u64, keys: u64, values: u64) {
    let ((warp, warps), lanes, lane) = (warp_in_grid(), Lanes(u32::MAX), thread::lane());
    // SAFETY: nothing changes the map, and the cursor gives each place to one warp.
    unsafe {
        let table = Pass(*read_only(header.gate(0))).table();
        let mut first = warp as u32 * WARP;
        while first < table.buckets() {
            let control = if first + lane < table.buckets() { *read_only(table.control(first + lane)) } else { 0 };
            let live = Control(control).live().0;
            let (before, count) = Warp::all().exclusive_sum(live.count_ones());
            // Relaxed: it only shares out the places.
            let start = if lane == 0 { InGlobal::<u64>::at(cursor).fetch(Op::Add, count.into(), Relaxed) } else { 0 };
            let start = lanes.shuffle(start as u32, 0) + before;
            // A lane a slot, so that the warp reads and writes neighbouring bytes.
            for round in 0..Control::SLOTS {
                let (owner, slot) = ((round * WARP + lane) / Control::SLOTS, lane % Control::SLOTS);
                let (live, start) = (lanes.shuffle(live, owner), lanes.shuffle(start, owner));
                if live >> slot & 1 != 0 {
                    let place = start + (live % (1 << slot)).count_ones();
                    let from = table.slot(shape, first + owner, slot);
                    copy_element(from, keys, place, shape.key_bytes);
                    copy_element(from + u64::from(shape.value_offset()), values, place, shape.value_bytes);
                }
            }
            first += warps as u32 * WARP;
        }
    }
}

/// Copies so many `bytes` to element `index` of an array.
///
/// # Safety
/// Both are valid. They are aligned to 8 or to 4 if `bytes` is a multiple of that.
#[inline(always)]
unsafe fn copy_element(from: u64, array: u64, index: u32, bytes: u32) {
    let (to, mut offset) = (array + u64::from(index) * u64::from(bytes), 0);
    let unit = if bytes.is_multiple_of(8) {
        8
    } else if bytes.is_multiple_of(4) {
        4
    } else {
        1
    };
    while offset < u64::from(bytes) {
        // SAFETY: by the contract.
        unsafe {
            match unit {
                8 => copy_unit::<u64>(from + offset, to + offset),
                4 => copy_unit::<u32>(from + offset, to + offset),
                _ => copy_unit::<u8>(from + offset, to + offset),
            }
        }
        offset += unit;
    }
}
