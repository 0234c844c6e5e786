//! The workloads in which each thread allocates one block: W0 to W3, W5, W6, W8, W9, and scaling.

use std::time::Duration;

use bench_kernels::Sizes;
use bench_kernels::allocators::{
    alloc_each, block_bump_alloc_each, built_in_alloc_each, built_in_free_each, bump_alloc_each, empty, free_each,
};
use bench_kernels::check::{expect_null, stamp};
use bench_kernels::fill::free_a_tenth;
use devalloc_host::{Buffer, Device, Grid, Module};

use crate::harness::{Bench, Result, no_faults, no_leak};
use crate::table::FEW;

const MILLION: usize = 1 << 20;

#[derive(Clone, Copy)]
struct Load {
    threads: usize,
    sizes: Sizes,
    /// Thread `i` frees the block of thread `i * stride`.
    stride: u32,
}

impl Load {
    fn new(threads: usize, sizes: Sizes) -> Self {
        Self { threads, sizes, stride: 1 }
    }

    fn grid(self) -> Grid {
        Grid::covering(self.threads).block(256)
    }

    /// Fills every block with its owner's number, and then checks them all.
    fn check(self, device: &Device, module: &Module, blocks: &Buffer<u64>) -> Result {
        let (parts, mut faults) = ((self.sizes.of(0) / 256).max(1), device.zeros(1)?);
        for compare in [0, 1] {
            let arguments = (blocks, self.sizes, parts, compare, &mut faults);
            // SAFETY: the blocks were just allocated, with these sizes.
            unsafe { module.enqueue_unsafe(stamp, Grid::covering(self.threads * parts), arguments)? };
        }
        no_faults(&faults)
    }

    /// Times devalloc, or CUDA's own `malloc`.
    fn run(self, bench: &mut Bench, module: &Module, workload: &str, allocator: &str) -> Result {
        let (alloc, free) = match allocator {
            "built-in" => (built_in_alloc_each, built_in_free_each),
            _ => (alloc_each, free_each),
        };
        let (device, mut blocks) = (bench.device.clone(), bench.device.zeros(self.threads)?);
        let mut round = |grid| -> Result<[Duration; 2]> {
            let alloc = device.time(|| module.enqueue(alloc, grid, (self.sizes, &mut blocks)))?;
            if grid == self.grid() {
                self.check(&device, module, &blocks)?;
            }
            // SAFETY: the blocks were just allocated, or the grid is empty.
            Ok([alloc, device.time(|| unsafe { module.enqueue_unsafe(free, grid, (&blocks, self.stride)) })?])
        };
        // An empty grid runs nothing, but has the driver load the kernels.
        round(Grid::covering(0))?;
        bench.rounds(workload, allocator, ["alloc_us", "free_us"], || round(self.grid()))
    }

    /// Times the warp's bump pointer, and for W1 the thread block's too.
    fn run_bump(self, bench: &mut Bench, module: &Module, workload: &str) -> Result {
        let device = bench.device.clone();
        let pool = device.zeros::<u128>((0..self.threads).map(|thread| self.sizes.of(thread) / 16).sum())?;
        let (mut blocks, mut next) = (device.zeros(self.threads)?, device.zeros(1)?);
        for allocator in ["bump"].into_iter().chain(workload.starts_with("W1/").then_some("block-bump")) {
            let enqueue = |grid, blocks: &mut Buffer<u64>, next: &mut Buffer<u64>| match allocator {
                "bump" => module.enqueue(bump_alloc_each, grid, (self.sizes, blocks, next)),
                _ => module.enqueue(block_bump_alloc_each, grid, (self.sizes, blocks, next, 1, 1)),
            };
            enqueue(Grid::covering(0), &mut blocks, &mut next)?;
            bench.rounds(workload, allocator, ["alloc_us"], || {
                next.write(&[pool.address()])?;
                let time = device.time(|| enqueue(self.grid(), &mut blocks, &mut next))?;
                self.check(&device, module, &blocks)?;
                Ok([time])
            })?;
        }
        Ok(())
    }

    /// Times devalloc and the bump pointer, if the workload is wanted.
    fn compare(self, bench: &mut Bench, module: &Module, workload: &str) -> Result {
        if bench.wants(workload) {
            self.run(bench, module, workload, "devalloc")?;
            self.run_bump(bench, module, workload)?;
        }
        Ok(())
    }
}

/// W0 to W3, W5 and W6, each on an empty heap. Then some again, on a heap that those before have used.
pub fn fresh_heap(bench: &mut Bench) -> Result {
    let (heap, module) = bench.heap(8 << 30)?;
    let million = bench.scaled(MILLION);
    if bench.wants("W0") {
        let device = bench.device.clone();
        module.launch(empty, Grid::covering(0), ())?;
        bench.rounds("W0", "devalloc", ["total_us"], || {
            Ok([device.time(|| module.enqueue(empty, Grid::covering(million), ()))?])
        })?;
    }

    let mut loads =
        Vec::from([64, 16, 256, 1024, 4096].map(|size| (format!("W1/{size}"), Load::new(million, Sizes::all(size)))));
    loads.push(("W2".into(), Load::new(million, Sizes::MIXED)));
    loads.push(("W3".into(), Load { stride: 2_654_435_761, ..Load::new(million, Sizes::all(64)) }));
    for (threads, size) in [(4096, 65536), (1024, 1 << 20), (64, 32 << 20)] {
        let scaled = bench.scaled(threads);
        let load = Load::new(scaled, Sizes::all((bench.scaled(threads * size) / scaled) as u32));
        loads.push((format!("W5/{size}"), load));
    }
    loads.extend(
        [1, 1024, 1 << 24].map(|threads| (format!("W6/{threads}"), Load::new(bench.scaled(threads), Sizes::all(64)))),
    );

    for (workload, load) in &loads {
        if bench.wants(workload) {
            load.compare(bench, &module, workload)?;
            if bench.built_in {
                let few = Load { threads: load.threads.min(FEW), ..*load };
                few.run(bench, &module, workload, "built-in")?;
                few.run(bench, &module, workload, "devalloc-few")?;
            }
            no_leak(&heap)?;
            heap.reset()?;
        }
    }
    for (workload, load) in loads.iter().filter(|(name, _)| !name.starts_with("W3") && !name.starts_with("W6")) {
        load.compare(bench, &module, &format!("used/{workload}"))?;
    }
    no_leak(&heap)
}

/// W9 on a full heap, and W8 once a tenth of that has been freed.
pub fn used_heap(bench: &mut Bench) -> Result {
    if !bench.wants("W8") && !bench.wants("W9") {
        return Ok(());
    }
    let (device, (heap, module)) = (bench.device.clone(), bench.heap(1 << 30)?);
    let (all, load) =
        (Load::new(heap.capacity_for(64), Sizes::all(64)), Load::new(bench.scaled(MILLION), Sizes::all(64)));
    let mut kept = device.zeros(all.threads)?;
    module.launch(alloc_each, all.grid(), (all.sizes, &mut kept))?;
    all.check(&device, &module, &kept)?;

    if bench.wants("W9") {
        let (mut blocks, mut faults) = (device.upload(&vec![1; load.threads])?, device.zeros(1)?);
        bench.rounds("W9", "devalloc", ["alloc_us"], || {
            let time = device.time(|| module.enqueue(alloc_each, load.grid(), (load.sizes, &mut blocks)))?;
            module.enqueue(expect_null, load.grid(), (&mut blocks, &mut faults))?;
            if faults.read()? == [0] { Ok([time]) } else { Err("a full heap gave a block".into()) }
        })?;
        load.run_bump(bench, &module, "W9")?;
    }

    // SAFETY: the blocks are live, and not used again.
    unsafe { module.launch_unsafe(free_a_tenth, all.grid(), (&mut kept,))? };
    let live = heap.stats()?.live_blocks;
    load.compare(bench, &module, "W8")?;
    // A block that was handed out though it was live would now be missing.
    if heap.stats()?.live_blocks == live { Ok(heap.verify()?) } else { Err("W8 changed the live blocks".into()) }
}

/// W1/64 with more threads, and on other heaps.
pub fn scaling(bench: &mut Bench) -> Result {
    let threads = [20, 22, 24].map(|log| (format!("threads/2^{log}"), 1 << log, 8 << 30));
    let heaps = [256, 2048, 65536].map(|mebibytes| (format!("heap/{mebibytes}M"), MILLION, mebibytes << 20));
    for (workload, threads, bytes) in threads.into_iter().chain(heaps) {
        if bench.wants(&workload) {
            match bench.heap(bytes) {
                Ok((heap, module)) => {
                    Load::new(bench.scaled(threads), Sizes::all(64)).compare(bench, &module, &workload)?;
                    no_leak(&heap)?;
                }
                Err(error) => eprintln!("{workload} is left out: {error}"),
            }
        }
    }
    Ok(())
}
