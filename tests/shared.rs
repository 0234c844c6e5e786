//! Shared memory: slices, arenas and heaps. Many of the kernels assert for themselves.

mod common;

use common::{assert_empty, on_both, setup};
use devalloc_host::{Cause, Device, Error, Grid, Module, Result, SharedHeapSize};
use test_kernels::shared::*;

const HEAP: usize = 16 << 20;

fn one_block(threads: usize) -> Grid {
    Grid::blocks(1).block(threads)
}

#[track_caller]
fn cause(result: Result<()>) -> Cause {
    result.expect_err("the launch must fail").failure().expect("the kernel must fail").cause.clone()
}

/// The bytes needed and the limit, of a launch that was refused.
#[track_caller]
fn refused(result: Result<()>) -> (usize, usize) {
    match result {
        Err(Error::SharedMemory { needed, limit, .. }) => (needed as usize, limit as usize),
        other => panic!("the launch must be refused, but gave {other:?}"),
    }
}

/// Returns how many of the requests got a block.
fn trade(
    device: &Device,
    module: &Module,
    [blocks, threads]: [usize; 2],
    most: u32,
    size: SharedHeapSize,
) -> Result<usize> {
    let mut served = device.zeros(blocks * threads)?;
    module.launch(trade_shared, Grid::blocks(blocks).block(threads), (STEPS as u32, most, &mut served, 16, size))?;
    Ok(served.read()?.iter().sum::<u32>() as usize)
}
const STEPS: usize = 12;

/// Checks that threads which only allocate get all that fits.
fn exhaust(device: &Device, module: &Module, threads: usize) -> Result<()> {
    // This size has room for 8,192 bytes of blocks.
    for size in [0, 16, 64, 256, 2048, 8192, 8193] {
        let mut counts = device.zeros(threads)?;
        module.launch(exhaust_shared, one_block(threads), (size, &mut counts, SharedHeapSize::new(8328)))?;
        assert_eq!(counts.read()?.iter().sum::<usize>(), 8192 / size.max(16), "blocks of {size} bytes");
    }
    Ok(())
}

/// Frees one block from two threads at once.
fn free_twice_at_once(device: &Device, module: &Module) -> Result<()> {
    for size in [48, 1000] {
        let mut whole = device.zeros(1)?;
        let result = module.launch(free_shared, one_block(2), (size, 0, 0, &mut whole, 2, SharedHeapSize::new(4096)));
        assert!(matches!(cause(result), Cause::DoubleFree { .. }));
        assert_eq!(whole.read()?, [1]);
    }
    Ok(())
}

on_both! {
    fn slices_are_zeroed_disjoint_and_aligned(device: Device) -> Result<()> {
        let (heap, module) = setup(&device, HEAP)?;
        let blocks = if device.is_gpu() { 2000 } else { 3 };
        for block in [[1, 1, 1], [33, 1, 1], [8, 4, 3], [256, 1, 1]] {
            for lens in [(3, 5, 7, 2), (0, 1, 0, 1), (1001, 300, 129, 40)] {
                module.launch(four_slices, Grid::blocks(blocks).block(block), lens)?;
            }
        }
        assert_empty(&heap)
    }

    fn carved_slices_are_zeroed_disjoint_and_aligned(device: Device) -> Result<()> {
        let (heap, module) = setup(&device, HEAP)?;
        // The slices end at 3, 8 + 40, 48 + 42 and 128 + 256.
        let mut left = device.zeros(1)?;
        module.launch(four_carved_slices, Grid::blocks(3).block(33), ([3, 5, 7, 2], &mut left, 389))?;
        assert_eq!(left.read()?, [5]);
        assert_empty(&heap)
    }

    fn an_index_past_the_end_panics(device: Device) -> Result<()> {
        let (heap, module) = setup(&device, HEAP)?;
        module.launch(read_shared, one_block(1), (9, 10))?;
        for index in [10, 1 << 32] {
            assert!(matches!(cause(module.launch(read_shared, one_block(1), (index, 10))), Cause::Panic { .. }));
        }
        assert_empty(&heap)
    }

    fn try_get_gives_nothing_past_the_end(device: Device) -> Result<()> {
        let (_, module) = setup(&device, HEAP)?;
        let mut indices = device.upload(&[0, 9, 10, 1 << 32, usize::MAX])?;
        module.launch(try_shared, one_block(5), (&mut indices, 10))?;
        assert_eq!(indices.read()?, [100, 109, 0, 0, 0]);
        Ok(())
    }

    fn a_kernel_gets_all_that_the_device_has_and_no_more(device: Device) -> Result<()> {
        let (heap, module) = setup(&device, HEAP)?;
        let limit = device.shared_memory_limit();
        assert!(limit > 48 << 10);
        module.launch(one_slice, Grid::blocks(2), (limit / 4,))?;
        let result = module.launch(one_slice, Grid::blocks(2), (limit / 4 + 1,));
        let text = format!("{result:?}").replace(',', "");
        assert!([limit + 4, limit, limit / 4].iter().all(|figure| text.contains(&figure.to_string())), "{text}");
        assert_eq!(refused(result), (limit + 4, limit));
        assert_empty(&heap)
    }

    fn absurd_sizes_are_refused(device: Device) -> Result<()> {
        let (heap, module) = setup(&device, HEAP)?;
        for size in [1 << 32, (1 << 62) + 1, usize::MAX] {
            refused(module.launch(one_slice, one_block(1), (size,)));
            refused(module.launch(four_slices, one_block(1), (size, 1, size, 1)));
            refused(module.launch(phases, one_block(1), (1, [0; 3], size)));
            refused(module.launch(exhaust_shared, one_block(1), (1, &mut device.zeros(1)?, SharedHeapSize::new(size))));
        }
        assert_empty(&heap)
    }

    fn atomics_count_every_thread(device: Device) -> Result<()> {
        let (heap, module) = setup(&device, HEAP)?;
        let mut results = device.zeros(6)?;
        module.launch(shared_atomics, Grid::blocks(2).block(100), (&mut results, 2, 3, 1))?;
        assert_eq!(results.read()?, [-4950.0, -94.0, (100u64 << 33) as f64, ((1u64 << 40) - 1) as f64, 300.0, 50.0]);
        assert_empty(&heap)
    }

    fn carving_past_the_end_fails_and_touches_nothing(device: Device) -> Result<()> {
        let (heap, module) = setup(&device, HEAP)?;
        module.launch(carve, one_block(8), (64, &mut device.zeros(8)?, 256, 8))?;
        for (len, bytes) in [(65, 260), (1 << 30, 1 << 32), (usize::MAX, u64::MAX)] {
            let mut intact = device.zeros(8)?;
            let result = module.launch(carve, one_block(8), (len, &mut intact, 256, 8));
            assert!(format!("{result:?}").contains("shared.rs:"), "{result:?}");
            assert!(matches!(cause(result), Cause::OutOfSharedMemory { size, .. } if size == bytes));
            assert_eq!(intact.read()?, [0, 1, 1, 1, 1, 1, 1, 1]);
        }
        assert_empty(&heap)
    }

    fn phases_need_the_largest_scratch_not_the_sum(device: Device) -> Result<()> {
        let (heap, module) = setup(&device, HEAP)?;
        // In the last two, threads have ended before the scopes.
        for (threads, workers) in [(1, 1), (256, 256), (256, 70), (64, 1)] {
            module.launch(phases, Grid::blocks(3).block(threads), (workers, [5000, 5, 4999], 5003))?;
        }
        let result = module.launch(phases, one_block(4), (4, [5000, 5, 4999], 5002));
        assert!(matches!(cause(result), Cause::OutOfSharedMemory { size: 5000, .. }));
        assert_empty(&heap)
    }

    fn a_scope_can_be_entered_from_both_arms_of_a_branch(device: Device) -> Result<()> {
        let (_, module) = setup(&device, HEAP)?;
        for threads in [2, 70, 256] {
            let mut seen = device.zeros(3 * threads)?;
            module.launch(scopes_in_branches, Grid::blocks(3).block(threads), (&mut seen, 4 * threads))?;
            assert_eq!(seen.read()?, [600, 123].repeat(3 * threads / 2));
        }
        Ok(())
    }

    fn a_foreign_kernel_can_take_an_arena_and_a_heap(device: Device) -> Result<()> {
        let (heap, module) = setup(&device, HEAP)?;
        module.launch(without_parameters, Grid::blocks(3).block(64), (2048, 2048))?;
        assert_empty(&heap)
    }

    fn a_shared_heap_agrees_with_a_shadow_model(device: Device) -> Result<()> {
        let (heap, module) = setup(&device, HEAP)?;
        for (seed, bytes) in [0, 40, 300, 1000, 4168, 20_000, 60_000].into_iter().enumerate() {
            let mut rng = fastrand::Rng::with_seed(seed as u64);
            let mut step = || {
                let most = [bytes, bytes / 8, 130, 130][rng.usize(..4)];
                [rng.usize(..32), rng.usize(..=most), [0, 1, 16, 16, 32, 64, 128][rng.usize(..7)]]
            };
            let steps: Vec<_> = (0..1500).map(|_| step()).collect();
            let mut results = device.zeros(steps.len() + 1)?;
            let arguments = (&device.upload(&steps)?, &mut results, 1, SharedHeapSize::new(bytes));
            module.launch(replay_shared, one_block(1), arguments)?;
            let results = results.read()?;
            assert!((results[0]..=results[0] + bytes / 65 + 24).contains(&bytes), "{} of {bytes}", results[0]);

            let (mut used, mut slots) = (vec![false; results[0] / 16], [const { 0..0 }; 32]);
            for (&[slot, size, align], &offset) in steps.iter().zip(&results[1..]) {
                used[std::mem::take(&mut slots[slot])].fill(false);
                let len = size.div_ceil(16).max(1);
                let fits = |start: usize| used.get(start..start + len).is_some_and(|gap| !gap.contains(&true));
                if offset != usize::MAX {
                    assert!(offset % 16 == 0 && fits(offset / 16), "seed {seed}: {size} bytes at {offset} overlap");
                    slots[slot] = offset / 16..offset / 16 + len;
                    used[slots[slot].clone()].fill(true);
                } else if align != 0 {
                    let room = (0..used.len()).step_by(align.div_ceil(16)).any(fits);
                    assert!(!room, "seed {seed}: null for {size} bytes, which fit");
                }
            }
        }
        assert_empty(&heap)
    }

    fn a_shared_heap_gives_out_all_that_fits(device: Device) -> Result<()> {
        let (heap, module) = setup(&device, HEAP)?;
        [1, 33, 256].into_iter().try_for_each(|threads| exhaust(&device, &module, threads))?;
        assert_empty(&heap)
    }

    fn threads_trade_shared_blocks_without_overlap(device: Device) -> Result<()> {
        // It has room for all threads' spilled blocks at once.
        let (heap, module) = setup(&device, 8 * HEAP)?;
        let shape @ [blocks, threads] = [if device.is_gpu() { 500 } else { 2 }, 128];
        let (roomy, tight, all) = (SharedHeapSize::new(60_000), SharedHeapSize::new(3000), blocks * threads * STEPS);
        assert_eq!(trade(&device, &module, shape, 30, roomy)?, all);
        assert!((1..all).contains(&trade(&device, &module, shape, 200, tight)?));
        assert_eq!(trade(&device, &module, shape, 200, tight.spilling())?, all);
        assert_empty(&heap)
    }

    fn bad_shared_frees_are_reported_and_harmless(device: Device) -> Result<()> {
        let (heap, module) = setup(&device, HEAP)?;
        free_twice_at_once(&device, &module)?;
        for size in [SharedHeapSize::new(4096), SharedHeapSize::new(4096).spilling()] {
            let free = |offset, global| -> Result<Cause> {
                let mut whole = device.zeros(1)?;
                let cause = cause(module.launch(free_shared, one_block(1), (500, offset, global, &mut whole, 2, size)));
                assert_eq!(whole.read()?, [1]);
                Ok(cause)
            };
            assert!(matches!(free(1, 0)?, Cause::InnerFree { .. }));
            assert!(matches!(free(256, 0)?, Cause::InnerFree { .. }));
            assert!(matches!(free(2048, 0)?, Cause::DoubleFree { .. }));
            assert!(matches!(free(-16, 0)?, Cause::ForeignFree { .. }));
            // `devalloc::free` knows only the global heap.
            assert!(matches!(free(0, 1)?, Cause::ForeignFree { .. }));
        }
        assert_empty(&heap)
    }

    fn vectors_grow_in_a_shared_heap_and_spill_if_allowed(device: Device) -> Result<()> {
        let (heap, module) = setup(&device, HEAP)?;
        let size = SharedHeapSize::new(8192);
        for (step, size, last_is_shared) in [(1, size, 1), (100, size.spilling(), 0)] {
            let mut lists = heap.lists(24)?;
            module.launch(shared_vectors, one_block(24), (step, &mut lists, size))?;
            let lists = lists.read()?;
            assert!(lists.iter().enumerate().all(|(i, list)| list[1..].iter().copied().eq(0..(i * step) as u32)));
            assert_eq!([lists[0][0], lists[23][0]], [1, last_is_shared]);
        }
        let result = module.launch(shared_vectors, one_block(24), (100, &mut heap.lists(24)?, size));
        assert!(matches!(cause(result), Cause::OutOfSharedMemory { .. }));
        assert_empty(&heap)
    }
}

#[test]
#[ignore = "needs a GPU"]
fn static_shared_memory_is_counted_on_the_gpu() -> Result<()> {
    let device = Device::gpu(0)?;
    let (heap, module) = setup(&device, HEAP)?;
    let limit = device.shared_memory_limit();
    module.launch(beside_static, Grid::blocks(2), ((48 << 10) / 4,))?;
    module.launch(beside_static, Grid::blocks(2), ((limit - 1024) / 4,))?;
    assert_eq!(refused(module.launch(beside_static, Grid::blocks(2), (limit / 4,))), (limit + 1024, limit));
    assert_empty(&heap)
}

#[test]
fn a_shared_heap_holds_under_seeded_schedules() -> Result<()> {
    for seed in 0..30 {
        // A failing test shows what it printed.
        println!("seed {seed}");
        let device = Device::cpu_seeded(seed)?;
        let (heap, module) = setup(&device, 1 << 20)?;
        for (most, bytes) in [(16, 700), (150, 3000), (400, 9000)] {
            assert_ne!(trade(&device, &module, [1, 40], most, SharedHeapSize::new(bytes))?, 0);
        }
        exhaust(&device, &module, 6)?;
        free_twice_at_once(&device, &module)?;
        assert_empty(&heap)?;
    }
    Ok(())
}
