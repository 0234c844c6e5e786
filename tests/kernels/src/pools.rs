//! Kernels over pools.

use devalloc::Ordering::Relaxed;
use devalloc::{AtomicFields, Own, Pod, Pool, PoolView, Ref, Zeroable, thread};

use crate::blocks::scramble;
use crate::lists::element;

/// A node that is stored field by field.
#[derive(Clone, Copy, Pod, Zeroable, AtomicFields, PartialEq, Debug)]
#[repr(C)]
pub struct Narrow {
    pub count: u32,
    pub links: [Ref<Narrow>; 2],
}

/// A node that is aligned more strictly than a block is.
#[derive(Clone, Copy, Pod, Zeroable, AtomicFields, PartialEq, Debug)]
#[repr(C, align(64))]
pub struct Broad(pub Pair<Narrow>, pub [[u64; 7]; 3]);

#[derive(Clone, Copy, Pod, Zeroable, AtomicFields, PartialEq, Debug)]
#[repr(transparent)]
pub struct Pair<T>(pub [T; 2])
where
    T: AtomicFields;

/// The bits of a call. With both, a thread replaces its node.
pub const FREE: u32 = 1;
pub const MAKE: u32 = 2;

/// A thread that gets no node has null.
fn step<T: AtomicFields + PartialEq>(calls: &[u32], first: u32, places: Own<Ref<T>>, pool: Pool<T>) {
    let Some((i, place)) = places.mine() else { return };
    if calls[i] & FREE != 0 {
        pool.free(core::mem::take(place));
    }
    if calls[i] & MAKE != 0 && place.is_null() {
        let value = element(first + i as u32);
        *place = pool.try_alloc(value).unwrap_or_default();
        assert!(place.is_null() || T::load_from(&pool[*place]) == value);
    }
}

#[devalloc::kernel]
pub fn step_narrow(calls: &[u32], first: u32, places: Own<Ref<Narrow>>, pool: Pool<Narrow>) {
    step(calls, first, places, pool);
}

#[devalloc::kernel]
pub fn step_broad(calls: &[u32], first: u32, places: Own<Ref<Broad>>, pool: Pool<Broad>) {
    step(calls, first, places, pool);
}

/// A thread an index. One without a node writes zeros.
#[devalloc::kernel]
pub fn copy_narrow(nodes: PoolView<Narrow>, copies: Own<Narrow>) {
    let Some((i, copy)) = copies.mine() else { return };
    *copy = nodes.get(Ref::from_index(i)).copied().unwrap_or(Narrow::zeroed());
}

#[devalloc::kernel]
pub fn copy_broad(nodes: PoolView<Broad>, copies: Own<Broad>) {
    let Some((i, copy)) = copies.mine() else { return };
    *copy = nodes.get(Ref::from_index(i)).copied().unwrap_or(Broad::zeroed());
}

/// Each thread without a node makes one that has its number. The odd lanes use one pool, and the even the other.
#[devalloc::kernel]
pub fn make_in_either(places: Own<Ref<Narrow>>, odd: Pool<Narrow>, even: Pool<Narrow>) {
    let Some((i, place)) = places.mine().filter(|(_, place)| place.is_null()) else { return };
    let pool = if i % 2 == 1 { odd } else { even };
    pool.free(pool.alloc(Narrow::zeroed()));
    *place = pool.alloc(Narrow { count: i as u32, links: [Ref::NULL; 2] });
}

#[devalloc::kernel]
pub fn free_node(node: Ref<Narrow>, pool: Pool<Narrow>) {
    pool.free(node);
}

#[devalloc::kernel]
pub fn count_in_node(node: Ref<Narrow>, pool: Pool<Narrow>) {
    pool[node].count.fetch_add(1, Relaxed);
}

#[devalloc::kernel]
pub fn read_node(node: Ref<Narrow>, nodes: PoolView<Narrow>, count: Own<u32>) {
    let Some((_, count)) = count.mine() else { return };
    *count = nodes[node].count;
}

/// Makes nodes, and writes to and frees any indices below `bound`, until a call ends the thread.
#[devalloc::kernel]
pub fn forge(seed: u32, bound: u32, pool: Pool<Narrow>) {
    let mut random = scramble(seed) ^ thread::index() as u32;
    for _ in 0..12 {
        random = scramble(random.wrapping_add(1));
        let node = Ref::from_index(((random >> 8) % bound) as usize);
        match random % 8 {
            0..4 => _ = pool.try_alloc(element(random)),
            4 => pool[node].links[1].store(Ref::from_index(usize::MAX), Relaxed),
            5 | 6 if pool.get(node).is_none() => {}
            _ => pool.free(node),
        }
    }
}
