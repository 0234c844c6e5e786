//! Kernels that make mistakes, for checked mode to find. Blocks pass between launches as addresses.
#![allow(clippy::missing_safety_doc, reason = "the tests break the contracts on purpose")]

use devalloc::allocator_api2::vec::Vec;
use devalloc::{Append, Heap, Map, Own, OwnList, Pool, PoolView, Ref, kernel, thread};

pub const COUNT_LINE: u32 = line!() + 3;
#[kernel]
pub fn checked_count(keys: usize, counts: Map<usize, u32>) {
    counts.add(thread::index() % keys, 1);
}

pub const ALLOCATE_LINE: u32 = line!() + 4;
#[kernel]
pub fn checked_allocate(blocks: Own<u64>, size: usize, align: usize) {
    let Some((_, block)) = blocks.mine() else { return };
    *block = devalloc::alloc_aligned(size, align) as u64;
}

pub const REALLOCATE_LINE: u32 = line!() + 5;
#[kernel]
pub unsafe fn checked_reallocate(blocks: Own<u64>, size: usize) {
    let Some((_, block)) = blocks.mine() else { return };
    // SAFETY: the block is live, and this thread's.
    *block = unsafe { devalloc::realloc(*block as *mut u8, size) } as u64;
}

pub const FREE_LINE: u32 = line!() + 5;
#[kernel]
pub unsafe fn checked_free(blocks: &[u64]) {
    if let Some(&block) = blocks.get(thread::index()) {
        // SAFETY: the test owns the heap.
        unsafe { devalloc::free(block as *mut u8) };
    }
}

/// Writes each byte's offset into `count` bytes from `address`.
#[kernel]
pub unsafe fn checked_write(address: u64, count: usize) {
    // SAFETY: the test stays inside the heap.
    (0..count).for_each(|offset| unsafe { (address as *mut u8).add(offset).write_volatile(offset as u8 & 127) });
}

#[kernel]
pub unsafe fn checked_read(address: u64, bytes: Own<u8>) {
    let Some((offset, byte)) = bytes.mine() else { return };
    // SAFETY: the test stays inside the heap.
    *byte = unsafe { (address as *const u8).add(offset).read_volatile() };
}

/// Allocates, fills and frees blocks of many sizes, and makes no mistake.
#[kernel]
pub fn checked_churn(rounds: usize, largest: usize) {
    for round in 0..rounds {
        let size = (thread::index() * 7919 + round * 104_729) % (largest + 1);
        let block = devalloc::alloc(size);
        if !block.is_null() {
            // SAFETY: the block is ours, and that large.
            unsafe {
                block.write_bytes(round as u8, size);
                devalloc::free(block);
            }
        }
    }
}

pub const PUSH_LINE: u32 = line!() + 5;
#[kernel]
pub fn checked_lists(own: OwnList<u32>, shared: Append<u32>, count: u32) {
    let Some((_, mut own)) = own.mine() else { return };
    for value in 0..count {
        own.push(value);
        shared.push(0, value);
    }
}

#[kernel]
pub fn checked_forget_a_vec(heap: Heap) {
    core::mem::forget(Vec::<u32, _>::with_capacity_in(5, heap));
}

#[kernel]
pub fn checked_panic(value: u32) {
    assert!(value < 10, "{value} is not a digit");
}

pub const NODE_LINE: u32 = line!() + 3;
#[kernel]
pub fn checked_make_nodes(pool: Pool<u32>) {
    let node = pool.alloc(7);
    assert!(pool[node].load(devalloc::Ordering::Relaxed) == 7);
}

#[kernel]
pub fn checked_use_after_free(node: Ref<u32>, pool: Pool<u32>) {
    pool.free(node);
    pool[node].store(8, devalloc::Ordering::Relaxed);
}

#[kernel]
pub fn checked_read_node(node: Ref<u32>, nodes: PoolView<u32>) {
    assert!(nodes[node] == 7);
}
