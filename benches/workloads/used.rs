//! U1 to U8: heaps that are used, fragmented or full, and large blocks.

use std::time::Duration;

use bench_kernels::Sizes;
use bench_kernels::allocators::{alloc_each, free_each};
use bench_kernels::check::stamp;
use bench_kernels::used::{Mix, empty_mailboxes, pass_around, resize};
use devalloc_host::{Device, Grid, Heap, Module};

use crate::harness::{Bench, Result, no_faults, no_leak};
use crate::population::{Population, mean};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const GIB: usize = 1 << 30;
const SMALL: Mix = Mix::new(16, 4 * KIB);
const WIDE: Mix = Mix::new(16, 256 * KIB);

type Workload = fn(&mut Bench, &Heap, &Module, &str) -> Result;

pub fn run(bench: &mut Bench) -> Result {
    let workloads: [(&str, usize, Workload); 10] = [
        ("U1", 8 * GIB, replace_in_a_used_heap),
        ("U2", 64 * GIB, run_out),
        ("U3/fit", 8 * GIB, |bench, heap, module, name| fragmented(bench, heap, module, name, 20_000, 128 * KIB)),
        ("U3/null", 8 * GIB, |bench, heap, module, name| fragmented(bench, heap, module, name, MIB, 2 * MIB)),
        ("U4", 8 * MIB, crowd_in_a_small_heap),
        ("U5", 8 * GIB, footprint_after_churn),
        ("U6", 8 * GIB, footprint_of_survivors),
        ("U7/4K", 2 * GIB, |bench, heap, module, name| live_at_first_null(bench, heap, module, name, SMALL)),
        ("U7/256K", 2 * GIB, |bench, heap, module, name| live_at_first_null(bench, heap, module, name, WIDE)),
        ("U8", 8 * GIB, copy_and_zero),
    ];
    for (name, bytes, workload) in workloads {
        if bench.wants(name) {
            match bench.heap(bytes) {
                Ok((heap, module)) => {
                    let _limit = bench.limit(name);
                    workload(bench, &heap, &module, name).map_err(|error| format!("{name}: {error}"))?;
                    heap.verify()?;
                }
                Err(error) => eprintln!("{name} is left out: {error}"),
            }
        }
    }
    Ok(())
}

fn percent(bench: &mut Bench, heap: &Heap, name: &str, bytes: u64) {
    bench.table.add(name, "devalloc", "percent", 100.0 * bytes as f64 / heap.capacity() as f64, None);
}

/// Times rounds that also count nulls, and records the most in one round.
fn with_nulls(bench: &mut Bench, name: &str, mut round: impl FnMut() -> Result<(Duration, u32)>) -> Result {
    let mut most = 0;
    bench.rounds(name, "devalloc", ["total_us"], || round().map(|(time, nulls)| (most = most.max(nulls), [time]).1))?;
    bench.table.add(name, "devalloc", "nulls", most.into(), None);
    Ok(())
}

fn replace_in_a_used_heap(bench: &mut Bench, heap: &Heap, module: &Module, name: &str) -> Result {
    let goal = heap.capacity() / 4 * 3;
    let mut blocks = Population::new(&bench.device, module, 2 * goal / mean(WIDE))?;
    while let missing @ 1.. = goal.saturating_sub(heap.stats()?.live_bytes as usize) {
        blocks.add(WIDE, missing / mean(WIDE) * 7 / 8 + 10)?;
    }
    // By then nearly every block has been replaced.
    (0..bench.scaled(24)).try_for_each(|_| blocks.replace(WIDE, 8).map(drop))?;
    with_nulls(bench, name, || (blocks.replace(WIDE, 8), blocks.check(&[])?).0)
}

fn run_out(bench: &mut Bench, heap: &Heap, module: &Module, name: &str) -> Result {
    let threads = bench.scaled(MIB);
    let (mut blocks, mut bytes) = (Population::new(&bench.device, module, threads)?, 0);
    with_nulls(bench, name, || {
        let result = blocks.add(Mix::new(32 * KIB, 256 * KIB), threads)?;
        bytes = blocks.check(&[])?.iter().map(|block| block.size).sum();
        blocks.thin_out(0).map(|_| result)
    })?;
    percent(bench, heap, name, bytes);
    Ok(())
}

fn fragmented(bench: &mut Bench, heap: &Heap, module: &Module, name: &str, threads: usize, size: usize) -> Result {
    let (count, threads) = (heap.capacity_for(64 * KIB), bench.scaled(threads));
    let mut others = Population::new(&bench.device, module, count)?;
    others.add(Mix::new(64 * KIB, 64 * KIB), count)?;
    others.thin_out(2)?;
    let (others, mut blocks) = (others.check(&[])?, Population::new(&bench.device, module, threads)?);
    with_nulls(bench, name, || {
        let result = blocks.add(Mix::new(size, size), threads)?;
        blocks.check(&others)?;
        blocks.thin_out(0).map(|_| result)
    })
}

/// Times `threads` that each allocate and free four blocks, and pass them through as many `mailboxes`.
pub fn pass(device: &Device, module: &Module, mix: Mix, threads: usize, mailboxes: usize) -> Result<(Duration, u32)> {
    let (mut mail, mut counts) = (device.zeros(mailboxes)?, device.zeros(2)?);
    // SAFETY: the mailboxes start empty, and are emptied once. An empty grid only loads the kernel.
    unsafe {
        module.launch_unsafe(pass_around, Grid::covering(0), (mix, &mut mail, &mut counts))?;
        let grid = Grid::covering(threads).block(threads.min(256));
        let time = device.time(|| module.enqueue_unsafe(pass_around, grid, (mix, &mut mail, &mut counts)))?;
        module.launch_unsafe(empty_mailboxes, Grid::covering(mailboxes), (&mut mail,))?;
        let [nulls, 0] = counts.read()?[..] else { return Err("a block lost its mark".into()) };
        Ok((time, nulls))
    }
}

fn crowd_in_a_small_heap(bench: &mut Bench, heap: &Heap, module: &Module, name: &str) -> Result {
    let (device, threads) = (bench.device.clone(), bench.scaled(MIB));
    with_nulls(bench, name, || pass(&device, module, SMALL, threads, 0))?;
    no_leak(heap)
}

fn footprint_after_churn(bench: &mut Bench, heap: &Heap, module: &Module, name: &str) -> Result {
    let count = heap.capacity() / 10 / mean(SMALL);
    let mut blocks = Population::new(&bench.device, module, count)?;
    blocks.add(SMALL, count)?;
    let times = (0..200).map(|_| Ok(blocks.replace(SMALL, 8)?.0)).collect::<Result<Vec<_>>>()?;
    if blocks.check(&[])?.len() != count {
        return Err("a roomy heap gave null".into());
    }
    percent(bench, heap, name, heap.stats()?.largest_free_run);
    bench.table.add(name, "devalloc", "total_us", times.iter().sum::<Duration>().as_secs_f64() * 1e6 / 200.0, None);
    Ok(())
}

fn footprint_of_survivors(bench: &mut Bench, heap: &Heap, module: &Module, name: &str) -> Result {
    let (threads, large) = (bench.scaled(MIB), heap.capacity() / MIB);
    let (mut blocks, mut time) = (Population::new(&bench.device, module, threads.max(large))?, Duration::ZERO);
    let mut survivors = Vec::new();
    for _ in 0..100 {
        time += blocks.add(SMALL, threads)?.0;
        blocks.thin_out(1000)?;
        survivors.extend(blocks.check(&survivors)?);
        survivors.sort();
        blocks.forget()?;
    }
    blocks.add(Mix::new(MIB, MIB), large)?;
    percent(bench, heap, name, (blocks.check(&survivors)?.len() * MIB) as u64);
    bench.table.add(name, "devalloc", "total_us", time.as_secs_f64() * 1e6 / 100.0, None);
    Ok(())
}

fn live_at_first_null(bench: &mut Bench, heap: &Heap, module: &Module, name: &str, mix: Mix) -> Result {
    let step = (heap.capacity() / 100).div_ceil(mean(mix));
    let mut blocks = Population::new(&bench.device, module, 400 * step)?;
    'fill: while blocks.add(mix, step)?.1 == 0 {
        for _ in 0..8 {
            if blocks.replace(mix, 8)?.1 != 0 {
                break 'fill;
            }
        }
    }
    percent(bench, heap, name, blocks.check(&[])?.iter().map(|block| block.size).sum());
    Ok(())
}

fn copy_and_zero(bench: &mut Bench, heap: &Heap, module: &Module, _: &str) -> Result {
    let (device, mut faults) = (bench.device.clone(), bench.device.zeros(1)?);
    for (name, bytes) in [("U8/realloc", MIB), ("U8/zeroed", bench.scaled(32 * MIB))] {
        let (sizes, parts) = (Sizes::all(bytes as u32), bytes / 256);
        // SAFETY: each block is live while it is used, and is freed once. An empty grid only loads the kernel.
        bench.rounds(name, "devalloc", ["total_us"], || unsafe {
            // Two neighbours, which get the numbers 0 and 1.
            let mut blocks = device.zeros(2)?;
            module.launch(alloc_each, Grid::covering(2), (sizes, &mut blocks))?;
            module.launch_unsafe(resize, Grid::covering(0), (&mut blocks, 0))?;
            let mut old = blocks.read()?;
            old.sort_unstable();
            blocks.write(&old)?;
            module.launch_unsafe(stamp, Grid::covering(2 * parts), (&blocks, sizes, parts, 0, &mut faults))?;
            let mut size = 2 * bytes;
            if name == "U8/zeroed" {
                module.launch_unsafe(free_each, Grid::covering(2), (&blocks, 1))?;
                (blocks, size) = (device.zeros(1)?, bytes);
            }
            let time =
                device.time(|| module.enqueue_unsafe(resize, Grid::covering(1), (blocks.slice_mut(..1), size)))?;
            if size != bytes && blocks.read()? == old {
                return Err("the block did not move".into());
            }
            module.launch_unsafe(stamp, Grid::covering(2 * parts), (&blocks, sizes, parts, 1, &mut faults))?;
            module.launch_unsafe(free_each, Grid::covering(2), (&blocks, 1))?;
            no_faults(&faults).map(|()| [time])
        })?;
    }
    no_leak(heap)
}
