//! Copies that several threads share.

use core::mem::MaybeUninit;
use core::ops::Range;

use crate::hardware::global;

/// Sixteen bytes that move in one instruction.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Granule([u64; 2]);

impl Granule {
    pub const ZERO: Self = Self([0; 2]);
}

/// # Safety
/// A `U` can be read at `from` and written at `to`, in global memory.
#[inline(always)]
pub unsafe fn copy_unit<U>(from: u64, to: u64) {
    // SAFETY: by the contract.
    unsafe { global::<MaybeUninit<U>>(to).write(global::<MaybeUninit<U>>(from).read()) }
}

/// Does share `rank` of `threads` in copying these `bytes` of one block to the same offsets in another.
///
/// # Safety
/// Both blocks have those bytes, and nobody else touches this share.
#[inline(always)]
pub unsafe fn copy_share(from: u64, to: u64, bytes: Range<u64>, rank: u32, threads: u32) {
    if bytes.is_empty() {
        return;
    }
    let start = bytes.start.next_multiple_of(16).min(bytes.end);
    let end = (bytes.end & !15).max(start);
    let (head, edges) = ((start - bytes.start) as u32, (start - bytes.start + bytes.end - end) as u32);
    let (mut offset, mut edge) = (start + 16 * u64::from(rank), rank);
    // SAFETY: by the contract. Blocks are aligned to 16.
    unsafe {
        while offset < end {
            copy_unit::<Granule>(from + offset, to + offset);
            offset += 16 * u64::from(threads);
        }
        while edge < edges {
            let offset = if edge < head { bytes.start + u64::from(edge) } else { end + u64::from(edge - head) };
            copy_unit::<u8>(from + offset, to + offset);
            edge += threads;
        }
    }
}
