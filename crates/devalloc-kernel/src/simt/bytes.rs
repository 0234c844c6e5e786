//! Copying and filling in wide steps. On the GPU, `core`'s own forms move single bytes.

use core::mem::MaybeUninit;

use crate::hardware::{self, Granule};

/// Runs `$body` with `$piece` as the widest word into which a `$type` splits.
macro_rules! with_piece {
    ($type:ty, $piece:ident => $body:block) => {
        with_piece!($type, $piece => $body, 1 => u8, 2 => u16, 4 => u32, _ => u64)
    };
    ($type:ty, $piece:ident => $body:block, $($align:pat => $word:ty),+) => {
        match align_of::<$type>() {
            $($align => {
                type $piece = $word;
                $body
            })+
        }
    };
}
pub(crate) use with_piece;

/// The granules that a thread has on their way at once. One alone is slow: each takes a trip to memory.
const BATCH: usize = 4;
/// How many bytes ahead of a long copy its source is fetched into the cache.
const AHEAD: usize = 1024;

/// Copies every `step`th granule of `count`, from granule `first` on.
///
/// # Safety
/// Both ranges are valid, aligned and disjoint.
#[inline(always)]
unsafe fn copy_granules(from: *const u8, to: *mut u8, count: usize, first: usize, step: usize) {
    let (mut offset, stride, end) = (16 * first, 16 * step, 16 * count);
    // SAFETY: by the contract. Every offset is below the end.
    unsafe {
        while offset + (BATCH - 1) * stride < end {
            if offset + AHEAD < end {
                hardware::prefetch(from.add(offset + AHEAD));
            }
            let batch: [_; BATCH] = core::array::from_fn(|n| hardware::load_granule(from.add(offset + n * stride)));
            (0..BATCH).for_each(|n| hardware::store_granule(to.add(offset + n * stride), batch[n]));
            offset += BATCH * stride;
        }
        while offset < end {
            hardware::store_granule(to.add(offset), hardware::load_granule(from.add(offset)));
            offset += stride;
        }
    }
}

/// Copies every `step`th unit of `count`, from unit `first` on.
///
/// # Safety
/// Both ranges are valid, aligned for `U` and disjoint.
#[inline(always)]
unsafe fn copy_units<U: Copy>(from: *const u8, to: *mut u8, count: usize, first: usize, step: usize) {
    let mut index = first;
    while index < count {
        // SAFETY: by the contract. The volatile write keeps LLVM from making this a `memcpy`.
        unsafe {
            let unit = from.cast::<MaybeUninit<U>>().add(index).read();
            to.cast::<MaybeUninit<U>>().add(index).write_volatile(unit);
        }
        index += step;
    }
}

/// Does part `part` of `parts` of a copy, in the widest unit that the addresses allow.
///
/// # Safety
/// Both ranges are valid and disjoint, and nobody else touches this part.
#[inline]
pub unsafe fn copy_part(from: *const u8, to: *mut u8, bytes: usize, part: usize, parts: usize) {
    let alignment = from as usize | to as usize;
    // SAFETY: each call stays in the ranges, and its unit divides both addresses.
    unsafe {
        let done = if alignment.is_multiple_of(16) {
            copy_granules(from, to, bytes / 16, part, parts);
            bytes & !15
        } else if alignment.is_multiple_of(4) {
            copy_units::<u32>(from, to, bytes / 4, part, parts);
            bytes & !3
        } else {
            0
        };
        copy_units::<u8>(from, to, bytes, done + part, parts);
    }
}

/// # Safety
/// Both ranges are valid and disjoint.
#[inline]
pub unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize) {
    // SAFETY: by the contract.
    unsafe { copy_part(from, to, bytes, 0, 1) }
}

/// # Safety
/// The range is valid for writes, and `to` is aligned to 16 bytes.
#[inline]
pub unsafe fn fill(to: *mut u8, byte: u8, bytes: usize) {
    // SAFETY: by the contract. Volatile writes keep LLVM from making this a `memset`.
    unsafe {
        let store = |index: usize| hardware::store_granule(to.add(16 * index), Granule::splat(byte));
        (0..bytes / 16 / BATCH).for_each(|batch| (0..BATCH).for_each(|n| store(batch * BATCH + n)));
        (bytes / 16 / BATCH * BATCH..bytes / 16).for_each(store);
        (bytes & !15..bytes).for_each(|index| to.add(index).write_volatile(byte));
    }
}
