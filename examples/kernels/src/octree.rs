//! Barnes-Hut: all threads build an octree over the unit cube, sum its masses from the leaves up, and walk it.
#![forbid(unsafe_code)]

use devalloc::Ordering::{AcqRel, Acquire, Relaxed, Release};
use devalloc::math::Float;
use devalloc::{Atomic, AtomicFields, Own, Pod, Pool, PoolView, Ref, Warp, Zeroable, thread};

/// The levels of cells. Bodies that the last cannot tell apart pull as one.
pub const LEVELS: u32 = 21;
/// A cell pulls as one body if its side is less than this share of its distance.
pub const THETA: f32 = 0.5;
/// This is added to the square of every distance. So bodies at one point do not pull each other.
pub const SOFTENING: f32 = 1e-8;
pub const ROOT: Ref<Cell> = Ref::from_index(0);

#[derive(Clone, Copy, Pod, Zeroable, AtomicFields, Debug)]
#[repr(C, align(16))]
pub struct Body {
    pub at: [f32; 3],
    pub mass: f32,
}

#[derive(Clone, Copy, Pod, Zeroable, AtomicFields)]
#[repr(C, align(16))]
pub struct Cell {
    pub children: [Ref<Cell>; 8],
    /// All bodies of each octant as one, once the masses are summed.
    pub parts: [Body; 8],
    pub side: f32,
    pub parent: Ref<Cell>,
    /// Its octant in its parent.
    pub octant: u32,
    /// The children that are not summed yet.
    pub waiting: u32,
    /// One more than the number of each octant's first body, or zero. It counts only while the octant has no child.
    pub firsts: [u32; 8],
}

impl Body {
    /// Its place on the finest grid.
    pub fn place(self) -> [u32; 3] {
        self.at.map(|x| ((x * (1 << LEVELS) as f32) as u32).min((1 << LEVELS) - 1))
    }
}

/// The octant of a place in its cell at `level`.
pub fn octant([x, y, z]: [u32; 3], level: u32) -> usize {
    let bit = |x: u32| x >> (LEVELS - 1 - level) & 1;
    (bit(x) | bit(y) << 1 | bit(z) << 2) as usize
}

/// Makes the root, in an empty pool. One thread.
#[devalloc::kernel]
pub fn plant(cells: Pool<Cell>) {
    assert!(cells.alloc(Cell { side: 1.0, ..Cell::zeroed() }) == ROOT);
}

/// A thread a body. One that meets another at its own point adds its mass to that one's `extra`.
#[devalloc::kernel]
pub fn insert_bodies(bodies: &[Body], cells: Pool<Cell>, extra: &[Atomic<f32>]) {
    if thread::index() >= bodies.len() {
        return;
    }
    // Neighbours in the input are often neighbours in space, and would all race for one cell. A prime scatters them.
    let body = thread::index() * 2_654_435_761 % bodies.len();
    let (place, mut at, mut level) = (bodies[body].place(), ROOT, 0);
    loop {
        let (cell, here) = loop {
            let (cell, here) = (&cells[at], octant(place, level));
            let child = cell.children[here].load(Acquire);
            if child.is_null() {
                break (cell, here);
            }
            (at, level) = (child, level + 1);
        };
        // Without this, the lanes would do the rest one after another.
        Warp::all().sync();
        let Err(first) = cell.firsts[here].compare_exchange(0, body as u32 + 1, Relaxed) else { return };
        let other = bodies[first as usize - 1].place();
        if other == place {
            extra[first as usize - 1].fetch_add(bodies[body].mass, Relaxed);
            return;
        }
        // The octant is taken, so it gets a cell. Several threads may offer one.
        let firsts = core::array::from_fn(|i| if i == octant(other, level + 1) { first } else { 0 });
        let side = (1 << (LEVELS - 1 - level)) as f32 / (1 << LEVELS) as f32;
        let child = cells.alloc(Cell { firsts, side, parent: at, octant: here as u32, ..Cell::zeroed() });
        match cell.children[here].compare_exchange(Ref::NULL, child, Release) {
            Ok(_) => _ = cell.waiting.fetch_add(1, Relaxed),
            Err(_) => cells.free(child),
        }
    }
}

/// A thread a cell. Those without children start, and the last child to be summed goes on to its parent.
#[devalloc::kernel]
pub fn sum_masses(bodies: &[Body], extra: &[f32], cells: Pool<Cell>) {
    let Some(mut cell) = cells.get(Ref::from_index(thread::index())) else { return };
    let mut children = <[Ref<Cell>; 8]>::load_from(&cell.children);
    if children.iter().any(|child| !child.is_null()) {
        return;
    }
    loop {
        let (firsts, parent, octant) =
            (<[u32; 8]>::load_from(&cell.firsts), cell.parent.load(Relaxed), cell.octant.load(Relaxed));
        let (mut moment, mut mass) = ([0.0; 3], 0.0);
        for i in 0..8 {
            let (mut part, first) = (Body::zeroed(), firsts[i] as usize);
            if !children[i].is_null() {
                part = Body::load_from(&cell.parts[i]);
            } else if first != 0 {
                part = Body { mass: bodies[first - 1].mass + extra[first - 1], ..bodies[first - 1] };
                part.store_in(&cell.parts[i]);
            }
            (0..3).for_each(|axis| moment[axis] += part.mass * part.at[axis]);
            mass += part.mass;
        }
        let Some(parent) = cells.get(parent) else { return };
        Body { at: moment.map(|x| x / mass), mass }.store_in(&parent.parts[octant as usize]);
        if parent.waiting.fetch_sub(1, AcqRel) != 1 {
            return;
        }
        (cell, children) = (parent, AtomicFields::load_from(&parent.children));
    }
}

/// A thread a body. It gets the pull of all others, for a unit of its own mass.
#[devalloc::kernel]
pub fn pull_bodies(bodies: &[Body], cells: PoolView<Cell>, pulls: Own<[f32; 3]>) {
    let Some((i, result)) = pulls.mine() else { return };
    let (at, mut pull) = (bodies[i].at, [0f32; 3]);
    // The cells that are too near to pull as one. Each level leaves at most seven behind.
    let (mut near, mut len) = ([ROOT; 7 * LEVELS as usize + 1], 1);
    while len > 0 {
        len -= 1;
        let cell = cells[near[len]];
        let reach = cell.side * (0.5 / THETA);
        for octant in 0..8 {
            let (child, part) = (cell.children[octant], cell.parts[octant]);
            let [x, y, z] = [0, 1, 2].map(|axis| part.at[axis] - at[axis]);
            let square = x.mul_add(x, y.mul_add(y, z.mul_add(z, SOFTENING)));
            let is_near = !child.is_null() && square < reach * reach;
            if is_near {
                near[len] = child;
                len += 1;
            }
            let inverse = square.rsqrt();
            let scale = if is_near { 0.0 } else { part.mass } * inverse * inverse * inverse;
            pull = [x.mul_add(scale, pull[0]), y.mul_add(scale, pull[1]), z.mul_add(scale, pull[2])];
        }
    }
    *result = pull;
}
