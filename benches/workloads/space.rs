//! How much of a heap's memory reaches the user, and what a heap costs to make: W7, the sweep, start-up.

use std::time::Instant;

use bench_kernels::fill::{fill_heap, free_chains};
use devalloc_host::{Grid, Heap, Module};

use crate::driver;
use crate::harness::{Bench, Result, no_leak};

/// Fills the heap with one size and empties it. Returns the bytes got, in per cent of all it holds.
fn fill(bench: &Bench, heap: &Heap, module: &Module, size: usize) -> Result<f64> {
    let threads = bench.scaled(1 << 16);
    let (mut chains, mut counts) = (bench.device.zeros(threads)?, bench.device.zeros(threads)?);
    module.launch(fill_heap, Grid::covering(threads), (size, &mut chains))?;
    let stats = heap.stats()?;
    // SAFETY: the chains were just made.
    unsafe { module.launch_unsafe(free_chains, Grid::covering(threads), (&mut chains, &mut counts))? };
    // A block that was handed out twice would be counted twice here, and once in the heap.
    let blocks: u64 = counts.read()?.iter().sum();
    if blocks != stats.live_blocks {
        return Err(format!("{blocks} blocks of {size} bytes were got, but {} were live", stats.live_blocks).into());
    }
    no_leak(heap)?;
    Ok(100.0 * (blocks * size as u64) as f64 / (stats.capacity + stats.metadata_bytes) as f64)
}

pub fn run(bench: &mut Bench) -> Result {
    if bench.wants("W7") || bench.wants("sweep") {
        let (heap, module) = bench.heap(2 << 30)?;
        let fills = [("16", &[16][..]), ("48", &[48]), ("1050", &[1050]), ("4096", &[4096]), ("migrate", &[64, 4096])];
        for (workload, sizes) in fills.map(|(name, sizes)| (format!("W7/{name}"), sizes)) {
            if bench.wants(&workload) {
                let percent = sizes.iter().try_fold(0.0, |_, &size| fill(bench, &heap, &module, size))?;
                bench.table.add(&workload, "devalloc", "percent", percent, None);
            }
        }

        // The worst sizes are one byte more than a class, or than whole slabs: eight to a doubling.
        for (workload, doublings) in [("sweep/128-8K", 7..13), ("sweep/8K-256K", 13..18), ("sweep/256K-64M", 18..26)] {
            if bench.wants(workload) {
                let step = if bench.device.is_gpu() { 1 } else { 8 };
                let sizes =
                    doublings.flat_map(|log| (8..16).step_by(step).map(move |eighths| (eighths << (log - 3)) + 1));
                let mut worst = 100f64;
                for size in sizes.filter(|&size| size <= heap.capacity() / 8) {
                    worst = worst.min(fill(bench, &heap, &module, size)?);
                }
                bench.table.add(workload, "devalloc", "percent", worst, None);
            }
        }
    }

    if bench.wants("start-up") {
        let (device, bytes) = (bench.device.clone(), bench.scaled(8 << 30));
        let mut held = 0;
        bench.rounds("start-up", "devalloc", ["total_us"], || {
            let start = Instant::now();
            let (heap, time) = (device.heap(bytes)?, start.elapsed());
            held = bytes + heap.stats()?.metadata_bytes as usize;
            no_leak(&heap).map(|()| [time])
        })?;
        if device.is_gpu() {
            bench.rounds("start-up", "driver", ["total_us"], || Ok([driver::allocation_time(&device, held)?]))?;
        }
    }
    Ok(())
}
