//! W4: allocating and freeing in one kernel.

use bench_kernels::allocators::{built_in_churn, bump_churn, churn};
use devalloc_host::{Buffer, Grid};

use crate::harness::{Bench, Result, no_faults, no_leak};
use crate::table::FEW;

/// Times the kernel that `enqueue` queues. Each timed run counts nulls, and is followed by one that
/// also reads its words back.
pub fn time(
    bench: &mut Bench,
    workload: &str,
    allocator: &str,
    mut enqueue: impl FnMut(u32, &mut Buffer<u32>) -> devalloc_host::Result<()>,
) -> Result {
    let (device, mut faults) = (bench.device.clone(), bench.device.zeros(1)?);
    bench.rounds(workload, allocator, ["total_us"], || {
        let time = device.time(|| enqueue(0, &mut faults))?;
        enqueue(1, &mut faults)?;
        no_faults(&faults).map(|()| [time])
    })
}

pub fn run(bench: &mut Bench) -> Result {
    let threads = bench.scaled(262_144);
    let grid = |threads| Grid::covering(threads).block(256);
    // About 180 MB are live at a time.
    for (workload, bytes) in [("W4", 8 << 30), ("W4/tight", 384 << 20), ("W4/75", 224 << 20), ("W4/90", 187 << 20)] {
        if !bench.wants(workload) {
            continue;
        }
        let (heap, module) = bench.heap(bytes)?;
        module.launch(churn, grid(0), (0, &mut bench.device.zeros(1)?))?;
        time(bench, workload, "devalloc", |read_back, faults| {
            module.enqueue(churn, grid(threads), (read_back, faults))
        })?;

        // Each run has a counter of its own, so that none is reset while the clock runs.
        let pool = bench.device.zeros::<u128>(threads * 64 * 512 / 16)?;
        let mut starts = bench.device.upload(&[pool.address(); 32])?;
        let mut run = 0;
        time(bench, workload, "bump", |read_back, faults| {
            run += 1;
            // SAFETY: the pool has room for every step's largest size.
            unsafe {
                module.enqueue_unsafe(bump_churn, grid(threads), (read_back, faults, starts.slice_mut(run..=run)))
            }
        })?;

        if bench.built_in && workload == "W4" {
            for (allocator, kernel) in [("built-in", built_in_churn), ("devalloc-few", churn)] {
                time(bench, workload, allocator, |read_back, faults| {
                    module.enqueue(kernel, grid(threads.min(FEW)), (read_back, faults))
                })?;
            }
        }
        no_leak(&heap)?;
    }
    Ok(())
}
