//! Looking after a pool between launches. Each kernel takes one block, of a warp or more.

use core::sync::atomic::Ordering::Relaxed;

use devalloc_macros::service;

use crate::abi::{PoolHeader, PoolShape};
use crate::allocator::raw;
use crate::hardware::{self, Atom, Cell, InGlobal, Op, global};
use crate::simt::thread;

/// Follows a launch that could change the pool. It takes back the indices that got no chunk, so that a later launch
/// asks the heap again, and completes the first table.
#[service]
pub unsafe fn devalloc_finish_pool(header: PoolHeader, shape: PoolShape) {
    let length = thread::index() as u32;
    if length < PoolHeader::LENGTHS - 1 {
        // SAFETY: the words are the pool's, and only accessed atomically. Relaxed: none guards data in this launch.
        let word = |address| unsafe { InGlobal::<u64>::at(address) };
        let chunk = shape.chunk(length);
        let block = word(header.block(chunk.number)).load(Relaxed);
        if block % 2 == 1 {
            word(header.block(chunk.number)).store(0, Relaxed);
            word(header.drawn()).fetch(Op::Min, chunk.start, Relaxed);
        } else if block != 0 {
            word(header.table(0) + 8 * u64::from(length)).store(chunk.base(block).0, Relaxed);
        }
        if length == 0 {
            word(header.drawn()).fetch(Op::Min, PoolHeader::MOST.into(), Relaxed);
        }
    }
}

/// Empties the pool, and frees its chunks.
#[service]
pub unsafe fn devalloc_clear_pool(header: PoolHeader) {
    // SAFETY: each block is one thread's, and behind the barrier, each word.
    unsafe {
        if thread::index() < PoolHeader::LENGTHS as usize {
            raw::free(*global::<u64>(header.block(thread::index() as u32)) as *mut u8);
        }
        hardware::barrier();
        let mut word = thread::index();
        while word < PoolHeader::WORDS {
            *global::<u64>(header.0).add(word) = 0;
            word += thread::count();
        }
    }
}
