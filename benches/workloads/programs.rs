//! P1 and P4: the `spgemm` and `dynamic_graph` examples' own code, by the host's clock.

#[path = "../../examples/dynamic_graph/graph.rs"]
mod dynamic_graph;
#[path = "../../examples/graph/input/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the examples use the rest")]
mod input;
#[path = "../../examples/spgemm/matrix.rs"]
#[allow(dead_code, reason = "the example uses the rest")]
mod matrix;

use bench_kernels::search::{advance_in_buffer, start_in_buffer};
use devalloc_host::{Grid, Heap, Module, include_ptx};

use self::dynamic_graph::{DeviceGraph, HostGraph, warps};
use self::matrix::Matrix;
use crate::harness::{Bench, Result, no_leak, require, timed};

/// An edge list or a Matrix Market file, for P1 to square in place of a generated graph.
const MATRIX_VARIABLE: &str = "DEVALLOC_MATRIX";

/// A heap, with the examples' kernels and the benchmark's.
pub fn load(bench: &Bench) -> Result<(Heap, Module, Module)> {
    let (heap, ours) = bench.heap(8 << 30)?;
    let examples = bench.device.load(include_ptx!("examples/kernels"), &heap)?;
    Ok((heap, examples, ours))
}

pub fn spgemm(bench: &mut Bench) -> Result {
    if !bench.wants("P1") {
        return Ok(());
    }
    let (workload, graph) = match std::env::var_os(MATRIX_VARIABLE) {
        Some(file) => ("P1", input::read_directed(file.as_ref())?),
        // As many vertices and edges as wiki-Vote has.
        None => ("P1/generated", input::generate(7115, bench.scaled(103_689), 1)),
    };
    let matrix = Matrix::adjacency(graph.vertices, graph.edges);
    let (device, (heap, module, _), expected) = (bench.device.clone(), load(bench)?, matrix.squared());
    let (offsets, entries) = (device.upload(&matrix.offsets)?, device.upload(&matrix.entries)?);
    bench.rounds(workload, "devalloc", ["host_us"], || {
        let (squared, time) = timed(&device, || matrix::square(&module, &heap, &offsets, &entries))?;
        require(Matrix::read(&squared)? == expected).map(|()| [time])
    })?;
    no_leak(&heap)
}

/// Draws four edges a vertex by R-MAT, with Graph 500's shares of the quadrants, and merges those that repeat.
fn r_mat(vertices: usize) -> Vec<[u32; 2]> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut halve = |[a, b]: [u32; 2], _| {
        let draw = rng.u32(..100);
        [2 * a + u32::from(draw >= 76), 2 * b + u32::from((57..76).contains(&draw) || draw >= 95)]
    };
    let edges = (0..4 * vertices).map(|_| (0..vertices.ilog2()).fold([0; 2], &mut halve));
    let mut edges: Vec<_> = edges.filter(|[a, b]| a != b).map(|[a, b]| [a.min(b), a.max(b)]).collect();
    edges.sort_unstable();
    edges.dedup();
    rng.shuffle(&mut edges);
    edges
}

pub fn dynamic_graph(bench: &mut Bench) -> Result {
    if !bench.wants("P4") {
        return Ok(());
    }
    let (device, (heap, module, ours), vertices) = (bench.device.clone(), load(bench)?, bench.scaled(1 << 20));
    let edges = r_mat(vertices);
    let batch = &edges[..bench.scaled(94_000)];
    let [mut whole, mut rest] = [(); 2].map(|()| HostGraph(vec![vec![]; vertices]));
    whole.insert(&edges);
    rest.0.clone_from(&whole.0);
    rest.delete(batch);
    let (distances, batch) = (whole.search(0), device.upload(batch)?);

    let mut graph = DeviceGraph::new(&module, &heap, vertices)?;
    graph.insert(&device.upload(&edges)?)?;
    bench.rounds("P4/batch", "devalloc", ["delete_us", "insert_us"], || {
        let ((), delete) = timed(&device, || graph.delete(&batch))?;
        require(graph.neighbours.read_flat()?.iter().eq(&rest.0))?;
        let ((), insert) = timed(&device, || graph.insert(&batch))?;
        require(graph.neighbours.read_flat()?.iter().eq(&whole.0)).map(|()| [delete, insert])
    })?;

    let mut levels = device.zeros(vertices)?;
    bench.rounds("P4/search", "devalloc", ["host_us"], || {
        levels = device.zeros(vertices)?;
        let ((), time) = timed(&device, || graph.search(0, &mut levels))?;
        require(levels.read()? == distances).map(|()| [time])
    })?;
    let (mut frontier, mut next) = (device.zeros::<u32>(vertices)?, device.zeros::<u32>(vertices)?);
    bench.rounds("P4/search", "hand-written", ["host_us"], || {
        // A count for each level spares it a reset between them.
        let (mut levels, mut lens) = (device.zeros(vertices)?, device.zeros::<u32>(vertices + 1)?);
        let ((), time) = timed(&device, || {
            ours.enqueue(start_in_buffer, Grid::covering(vertices), (0u32, &mut levels, &mut frontier))?;
            let (mut level, mut len) = (0, 1);
            while len != 0 {
                level += 1;
                let (from, count) = (frontier.slice(..len), lens.slice_mut(level..=level));
                let arguments = (&graph.neighbours, from, level as u32, &mut levels, &mut next, count);
                ours.enqueue(advance_in_buffer, warps(len), arguments)?;
                std::mem::swap(&mut frontier, &mut next);
                len = lens.slice(level..=level).read()?[0] as usize;
            }
            Ok(())
        })?;
        require(levels.read()? == distances).map(|()| [time])
    })?;
    drop(graph);
    no_leak(&heap)
}
