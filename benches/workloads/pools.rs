//! N1 to N3: making and freeing a pool's nodes. P3: the `octree` example's own code.

#[path = "../../examples/octree/reference.rs"]
mod reference;
#[path = "../../examples/octree/tree.rs"]
mod tree;

use bench_kernels::pools::{check_nodes, churn_nodes, free_nodes, make_nodes};
use devalloc_host::Grid;

use self::reference::{Reference, clusters};
use self::tree::Tree;
use crate::harness::{Bench, Result, no_faults, no_leak, require, timed};
use crate::programs::load;

pub fn run(bench: &mut Bench) -> Result {
    [1 << 10, 1 << 20, 1 << 24].into_iter().try_for_each(|count| make_and_free(bench, count))?;
    churn(bench)?;
    refusals(bench)?;
    octree(bench)
}

fn make_and_free(bench: &mut Bench, count: usize) -> Result {
    let workload = format!("N1/{count}");
    if !bench.wants(&workload) {
        return Ok(());
    }
    let (device, (heap, module), count) = (bench.device.clone(), bench.heap(8 << 30)?, bench.scaled(count));
    let (grid, mut places, mut faults) = (Grid::covering(count), device.zeros(count)?, device.zeros(1)?);
    bench.rounds(&workload, "devalloc", ["grow_us", "free_us", "reuse_us"], || {
        let mut pool = heap.pool()?;
        let grow = device.time(|| module.enqueue(make_nodes, grid, (&mut places, &mut pool)))?;
        module.enqueue(check_nodes, grid, (&places, &pool, &mut faults))?;
        let free = device.time(|| module.enqueue(free_nodes, grid, (&places, &mut pool)))?;
        let reuse = device.time(|| module.enqueue(make_nodes, grid, (&mut places, &mut pool)))?;
        module.enqueue(check_nodes, grid, (&places, &pool, &mut faults))?;
        require(pool.index_bound()? == count).and(no_faults(&faults)).map(|()| [grow, free, reuse])
    })?;
    no_leak(&heap)
}

fn churn(bench: &mut Bench) -> Result {
    if !bench.wants("N2") {
        return Ok(());
    }
    let (device, (heap, module), count) = (bench.device.clone(), bench.heap(8 << 30)?, bench.scaled(1 << 18));
    let (grid, mut places, mut faults) = (Grid::covering(count), device.zeros(count)?, device.zeros(1)?);
    bench.rounds("N2", "devalloc", ["total_us"], || {
        let mut pool = heap.pool()?;
        module.enqueue(make_nodes, grid, (&mut places, &mut pool))?;
        let time = device.time(|| module.enqueue(churn_nodes, grid, (128u32, &mut places, &mut pool)))?;
        module.enqueue(check_nodes, grid, (&places, &pool, &mut faults))?;
        require(pool.len()? == count).and(no_faults(&faults)).map(|()| [time])
    })?;
    no_leak(&heap)
}

/// Four times as many threads ask as the heap has room for, and then again for the nodes that are freed.
fn refusals(bench: &mut Bench) -> Result {
    if !bench.wants("N3") {
        return Ok(());
    }
    let (device, (heap, module)) = (bench.device.clone(), bench.heap_of(bench.scaled(8 << 20).max(1 << 20))?);
    let count = heap.capacity().next_power_of_two() / 8;
    let (grid, mut places) = (Grid::covering(count), device.zeros(count)?);
    bench.rounds("N3", "devalloc", ["grow_us", "reuse_us"], || {
        let (mut pool, mut faults) = (heap.pool()?, device.zeros::<u32>(1)?);
        let grow = device.time(|| module.enqueue(make_nodes, grid, (&mut places, &mut pool)))?;
        let made = pool.len()?;
        module.enqueue(free_nodes, grid, (&places, &mut pool))?;
        let reuse = device.time(|| module.enqueue(make_nodes, grid, (&mut places, &mut pool)))?;
        module.enqueue(check_nodes, grid, (&places, &pool, &mut faults))?;
        require(made > 0 && faults.read()?[0] as usize == count - made).map(|()| [grow, reuse])
    })?;
    no_leak(&heap)
}

/// By the host's clock. The tree starts from nothing in every round.
fn octree(bench: &mut Bench) -> Result {
    if !bench.wants("P3") {
        return Ok(());
    }
    let (device, (heap, module, _), bodies) = (bench.device.clone(), load(bench)?, clusters(bench.scaled(1 << 20)));
    let (reference, bodies, mut pulls) =
        (Reference::new(&bodies), device.upload(&bodies)?, device.zeros(bodies.len())?);
    bench.rounds("P3", "devalloc", ["build_us", "sum_us", "pull_us"], || {
        let extra = device.zeros(bodies.len())?;
        let (mut tree, build) = timed(&device, || Tree::build(&module, &heap, &bodies, extra))?;
        let ((), sum) = timed(&device, || tree.sum(&module, &bodies))?;
        let ((), pull) = timed(&device, || tree.pull(&module, &bodies, &mut pulls))?;
        require(reference.has_tree(&tree.cells.read()?))?;
        require(reference.error_of(&pulls.read()?).is_some()).map(|()| [build, sum, pull])
    })?;
    no_leak(&heap)
}
