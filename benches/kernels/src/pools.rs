//! Nodes of 32 bytes in a pool.

use devalloc::Ordering::Relaxed;
use devalloc::{Atomic, Own, Pool, PoolView, Ref, thread};

use crate::hash;

pub type Node = [u32; 8];

/// A thread a place. It gets null if there is no room.
#[devalloc::kernel]
pub fn make_nodes(places: Own<Ref<Node>>, pool: Pool<Node>) {
    let Some((i, place)) = places.mine() else { return };
    *place = pool.try_alloc([i as u32; 8]).unwrap_or_default();
}

/// Frees in a scattered order. The places are a power of two.
#[devalloc::kernel]
pub fn free_nodes(places: &[Ref<Node>], pool: Pool<Node>) {
    if thread::index() < places.len() {
        pool.free(places[thread::index().wrapping_mul(0x9e37_79b1) & (places.len() - 1)]);
    }
}

/// A thread replaces its node in a random half of the rounds.
#[devalloc::kernel]
pub fn churn_nodes(rounds: u32, places: Own<Ref<Node>>, pool: Pool<Node>) {
    let Some((i, place)) = places.mine() else { return };
    for _ in (0..rounds).filter(|round| hash(i as u32 * rounds + round).is_multiple_of(2)) {
        pool.free(*place);
        *place = pool.alloc([i as u32; 8]);
    }
}

/// Counts the places that have no node with their number.
#[devalloc::kernel]
pub fn check_nodes(places: &[Ref<Node>], nodes: PoolView<Node>, faults: &[Atomic<u32>]) {
    let i = thread::index();
    if places.get(i).is_some_and(|&place| nodes.get(place) != Some(&[i as u32; 8])) {
        faults[0].fetch_add(1, Relaxed);
    }
}
