//! The hunt for cliffs: every heap size, fullness, mix of sizes and number of threads, each launched once.

use std::time::Duration;

use bench_kernels::used::Mix;

use crate::harness::{Bench, Result};
use crate::population::{Population, mean};
use crate::used::pass;

const KIB: usize = 1 << 10;
const HEAPS: [(&str, usize); 6] =
    [("1M", 1 << 20), ("8M", 8 << 20), ("64M", 64 << 20), ("512M", 512 << 20), ("8G", 8 << 30), ("64G", 64 << 30)];
const THREADS: [usize; 4] = [1, 1 << 10, 1 << 15, 1 << 20];

fn mixes(heap: usize) -> [(&'static str, Mix); 6] {
    let aligned = |mut mix: Mix, align: usize| (mix.align = align as u32, mix).1;
    [
        ("64B", Mix::new(64, 64)),
        ("small", Mix::new(16, 4 * KIB)),
        ("middle", Mix::new(4 * KIB, 256 * KIB)),
        ("large", Mix::new((heap / 1024).max(32 * KIB), heap / 4)),
        ("align-4K", aligned(Mix::new(16, 16 * KIB), 4 * KIB)),
        ("align-256K", aligned(Mix::new(64 * KIB, 256 * KIB), 256 * KIB)),
    ]
}

pub fn run(bench: &mut Bench) -> Result {
    let is_gpu = bench.device.is_gpu();
    for (heap_name, bytes) in &HEAPS[..if is_gpu { HEAPS.len() } else { 1 }] {
        if !bench.wants(&format!("grid/{heap_name}")) {
            continue;
        }
        let Ok((heap, module)) =
            bench.heap_of(*bytes).inspect_err(|error| eprintln!("grid/{heap_name} is left out: {error}"))
        else {
            continue;
        };
        let (device, background) = (bench.device.clone(), Mix::new(16, (bytes / 64).min(256 * KIB)));
        let most = bytes / mean(background) * 5 / 4;
        let mut others = Population::new(&device, &module, most)?;
        let mut blocks = Population::new(&device, &module, bench.scaled(1 << 20))?;
        let mut slowest = Duration::ZERO;
        // A full heap has refused some of a mix of sizes. A random half of those is then freed.
        for state in ["empty", "full", "half"] {
            let name = format!("grid/{heap_name}/{state}");
            let _limit = bench.limit(&name);
            let time = match state {
                "full" => others.add(background, most)?.0,
                "half" => others.thin_out(2)?,
                _ => Duration::ZERO,
            };
            slowest = slowest.max(time);
            let others = others.check(&[])?;
            for ((mix_name, mix), threads) in
                mixes(*bytes).into_iter().flat_map(|mix| THREADS.map(|threads| (mix, threads)))
            {
                let (name, threads) = (format!("{name}/{mix_name}/{threads}"), bench.scaled(threads));
                let alloc = blocks.add(mix, threads)?.0;
                if blocks.check(&others)?.iter().any(|block| block.address % u64::from(mix.align) != 0) {
                    return Err(format!("{name}: a block is not aligned").into());
                }
                let (free, passing) =
                    (blocks.thin_out(0)?, pass(&device, &module, mix, threads, threads.div_ceil(4))?.0);
                for (measure, time) in [("alloc_us", alloc), ("free_us", free), ("pass_us", passing)] {
                    // Only the CSV has these.
                    bench.table.add(&name, "cell", measure, time.as_secs_f64() * 1e6, None);
                    slowest = slowest.max(time);
                }
            }
        }
        let stats = heap.stats()?;
        if stats.live_blocks != others.check(&[])?.len() as u64 {
            return Err(format!("grid/{heap_name}: blocks have leaked").into());
        }
        heap.verify()?;
        bench.table.add(&format!("grid/{heap_name}"), "devalloc", "worst_us", slowest.as_secs_f64() * 1e6, None);
    }
    Ok(())
}
