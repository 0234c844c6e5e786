//! What has gone wrong in other GPU allocators.

use devalloc_host::{Device, Grid, Result, include_ptx};
use test_kernels::blocks::{LOOP, Op, allocate_in_loops, by_layout, replace};

use crate::common::{assert_empty, on_both, setup};
use crate::rig::{FREE, KEEP, MIB, Rig, alloc, op, pages_that_changed_size, scaled};

/// Every multiple of 16 up to 256, and then eight sizes to each doubling, up to half of a large slab.
fn class_sizes() -> impl Iterator<Item = usize> {
    (1..=8).map(|n| 16 * n).chain((4..12).flat_map(|shift| (9..=16).map(move |n| n << shift)))
}

on_both! {
    fn slabs_change_class_while_others_allocate_the_old_size(device: Device) -> Result<()> {
        let threads = scaled(&device, 1024, 1 << 16);
        for (bytes, sizes, mailboxes) in [
            (MIB, &[1024, 4096][..], 64),
            (MIB, &[16, 48, 2000, 8192, 20_000], 512),
            (32 * MIB, &[64, 4096, 32_768, 70_000], 1024),
        ] {
            let rig = Rig::new(&device, bytes, 0)?;
            // Whether a span of a full heap empties is up to the schedule, so churn until one has.
            let mut changed = 0;
            for seed in 1..=32 {
                let log = rig.churn(seed, Grid::covering(threads), 16 * threads, sizes, mailboxes)?;
                changed = pages_that_changed_size(&log);
                if changed > 0 {
                    break;
                }
            }
            assert!(changed > 0, "no slab changed its class among {sizes:?}");
            rig.finish()?;
        }
        Ok(())
    }

    fn far_more_threads_than_slots_get_exactly_what_fits(device: Device) -> Result<()> {
        let mut rig = Rig::new(&device, scaled(&device, MIB, 32 * MIB), scaled(&device, 50_000, 1 << 22))?;
        let fit = rig.heap.capacity_for(128);
        assert_eq!(rig.step(&[alloc(128)])?, fit);
        assert_eq!(rig.heap.stats()?.failed_requests, (rig.places.len() - fit) as u64);
        rig.finish()
    }

    fn exactly_capacity_for_calls_succeed(device: Device) -> Result<()> {
        // Each size gets the heap that the one before has used.
        let small = [16, 48, 1050, 4096, 8192, 8193, 16_384, 16_385, 50_000, 300_000, MIB];
        let large = [scaled(&device, 2000, 80), 4096, 32_768, 32_769, 65_537, 200_000, MIB, 11 * MIB];
        for (bytes, sizes) in [(MIB, &small[..]), (scaled(&device, 33, 65) * MIB + 70_000, &large)] {
            let mut rig = Rig::new(&device, bytes, 0)?;
            sizes.iter().try_for_each(|&size| rig.refill(size))?;
            rig.finish()?;
        }
        Ok(())
    }

    fn blocks_have_the_alignment_of_their_layouts(device: Device) -> Result<()> {
        let (heap, module) = setup(&device, 64 * MIB)?;
        let layouts: Vec<_> =
            [0, 1, 48, 1000, 40_000].iter().flat_map(|&size| [1, 32, 256, 8192].map(|align| [size, align])).collect();
        module.launch(by_layout, Grid::covering(layouts.len()), (&device.upload(&layouts)?,))?;
        assert_empty(&heap)
    }

    fn only_some_lanes_allocate(device: Device) -> Result<()> {
        let threads = 3 * scaled(&device, 1000, 100_000);
        let mut rig = Rig::new(&device, 64 * MIB, threads)?;
        assert_eq!(rig.step(&[KEEP, alloc(64), KEEP])?, threads / 3);
        assert_eq!(rig.step(&[alloc(64), FREE, alloc(64)])?, threads / 3 * 2);
        rig.finish()
    }

    fn lanes_allocate_in_loops_of_different_lengths(device: Device) -> Result<()> {
        let threads = scaled(&device, 1 << 10, 1 << 17);
        let mut rig = Rig::new(&device, 64 * MIB, threads * LOOP)?;
        rig.module.launch(allocate_in_loops, Grid::covering(threads).block(128), (&mut rig.places,))?;
        assert_eq!(rig.live()?.len(), (0..threads).map(|i| i % LOOP).sum());
        rig.finish()
    }

    fn a_warp_asks_for_32_sizes(device: Device) -> Result<()> {
        let threads = scaled(&device, 1 << 10, 1 << 14);
        let mut rig = Rig::new(&device, threads * (16 << 10) + 64 * MIB, threads)?;
        let sizes = std::iter::successors(Some(16), |size| Some(size + size / 4 + 16));
        assert_eq!(rig.step(&sizes.take(32).map(alloc).collect::<Vec<_>>())?, threads);
        rig.finish()
    }

    fn every_shape_of_block_and_grid_behaves_alike(device: Device) -> Result<()> {
        let (threads, fit) = (6 * 1024, 4096);
        let mut rig = Rig::new(&device, MIB, threads)?;
        for grid in [
            Grid::covering(threads).block(256),
            Grid::covering(threads).block(1),
            Grid::covering(threads).block(33),
            Grid::covering(threads).block(1024),
            Grid::blocks([16, 12]).block([5, 7]),
            Grid::blocks([4, 5, 3]).block([3, 5, 7]),
        ] {
            let steps = [(&[256usize][..], fit), (&[0], 0), (&[16, 100, 0], threads / 3 * 2), (&[0], 0)];
            for (sizes, live) in steps {
                // SAFETY: the places hold what the last launch left.
                unsafe { rig.module.launch_unsafe(replace, grid, (&device.upload(sizes)?, &mut rig.places))? };
                assert_eq!(rig.live()?.len(), live, "{grid:?}");
            }
        }
        rig.finish()
    }

    fn every_other_block_of_a_full_heap_is_found_again(device: Device) -> Result<()> {
        let mut rig = Rig::new(&device, scaled(&device, MIB, 64 * MIB), 0)?;
        for size in [64, 1050, 4096, 100_000] {
            rig.refill(size)?;
            let blocks = rig.live()?;
            rig.places = device.upload(&blocks)?;
            for ops in [[FREE, KEEP], [KEEP, FREE]] {
                assert!(rig.step(&ops)? <= blocks.len().div_ceil(2));
                let again = ops.map(|op| if op == FREE { alloc(size) } else { KEEP });
                assert_eq!(rig.step(&again)?, blocks.len(), "blocks of {size} bytes");
            }
        }
        rig.finish()
    }

    fn memory_freed_as_one_size_serves_any_other(device: Device) -> Result<()> {
        let mut rig = Rig::new(&device, scaled(&device, 2 * MIB, 64 * MIB), 0)?;
        rig.refill(64)?;
        rig.refill(4096)?;
        rig.step(&[FREE])?;
        rig.places = device.zeros(1)?;
        assert_eq!(rig.step(&[alloc(rig.heap.capacity() / 10 * 9)])?, 1);
        rig.finish()
    }

    fn a_few_blocks_of_every_size_from_everywhere_leave_room_for_a_run(device: Device) -> Result<()> {
        // With a slab for each class in each thread block, these would take half of the heap.
        let (blocks, ops) = (scaled(&device, 32, 256), class_sizes().take(64).map(alloc).collect::<Vec<_>>());
        let mut rig = Rig::new(&device, blocks * 8 * MIB, blocks * 64)?;
        assert_eq!(rig.step_in(Grid::blocks(blocks).block(64), &ops)?, blocks * 64);
        assert!(rig.heap.stats()?.largest_free_run > rig.heap.capacity() as u64 / 10 * 6);
        rig.finish()
    }

    fn every_slot_of_every_class_is_freed(device: Device) -> Result<()> {
        let mut rig = Rig::new(&device, 32 * MIB, 0)?;
        for size in class_sizes() {
            rig.places = device.zeros(65_536 / size)?;
            assert_eq!(rig.step(&[alloc(size)])?, 65_536 / size);
            assert_eq!(rig.step(&[FREE])?, 0);
        }
        rig.finish()
    }

    fn blocks_of_middle_sizes_fill_most_of_the_heap(device: Device) -> Result<()> {
        let mut rig = Rig::new(&device, 64 * MIB, 0)?;
        for size in [13_000, 22_000, 33_000, 45_000, 66_000, 100_000, 132_000, 197_000, 263_000] {
            rig.refill(size)?;
            assert!(rig.live()?.len() * size > rig.heap.capacity() / 100 * 78, "blocks of {size} bytes");
        }
        rig.finish()
    }

    fn the_only_run_of_a_heap_grows_and_shrinks_in_place(device: Device) -> Result<()> {
        let mut rig = Rig::new(&device, scaled(&device, MIB, 64 * MIB), 1)?;
        let percent = rig.heap.capacity() / 100;
        rig.step(&[alloc(60 * percent)])?;
        let address = rig.live()?[0].address;
        for size in [45, 60, 61, 99, 20].map(|share| share * percent) {
            rig.step(&[op(Op::REALLOC, size)])?;
            assert_eq!(rig.live()?.iter().map(|block| (block.address, block.size)).next(), Some((address, size)));
            assert!(rig.heap.stats()?.live_bytes < (size + 65_536) as u64);
        }
        rig.finish()
    }

    fn a_hundred_sizes_fit_the_smallest_heap(device: Device) -> Result<()> {
        let even = (1..=100).map(|n| alloc(n * 4096 / 100));
        let every_class = (1..=100).map(|n| alloc(n + n * n * 3996 / 10_000));
        for ops in [even.collect::<Vec<_>>(), every_class.collect()] {
            for block in [1, 100] {
                let mut rig = Rig::new(&device, MIB, 100)?;
                assert_eq!(rig.step_in(Grid::covering(100).block(block), &ops)?, 100);
                rig.finish()?;
            }
        }
        Ok(())
    }

    fn a_full_heap_answers_null_and_counts_it(device: Device) -> Result<()> {
        let threads = scaled(&device, 20_000, 1 << 20);
        let mut rig = Rig::new(&device, 4 * MIB, 0)?;
        rig.refill(4096)?;
        let (mut places, failed) = (rig.live()?, rig.heap.stats()?.failed_requests);
        let (full, sizes) = (places.len(), [4096, 16, 1000, 100_000]);
        let mut ops = vec![KEEP; full];
        ops.extend(sizes.map(alloc).iter().cycle().take(threads));
        places.resize(ops.len(), Default::default());
        rig.places = device.upload(&places)?;

        assert_eq!(rig.step(&ops)?, full);
        let stats = rig.heap.stats()?;
        assert_eq!(stats.failed_requests - failed, threads as u64);
        assert!(sizes.contains(&(stats.failed_size.unwrap() as usize)), "{stats:?}");
        assert_eq!((stats.live_bytes, stats.largest_free_run), (stats.capacity, 0));
        rig.finish()
    }

    fn zero_bytes_give_a_block_and_absurd_sizes_give_null(device: Device) -> Result<()> {
        let mut rig = Rig::new(&device, MIB, 64)?;
        assert_eq!(rig.step(&[FREE])?, 0);
        let calls = [Op::ALLOC, Op::ALIGNED, Op::ZEROED, Op::REALLOC, Op::ARRAY];
        for size in [usize::MAX, usize::MAX - 15, 1 << 63, (1 << 61) + 2, (1 << 32) + 16, MIB + 1] {
            assert_eq!(rig.step(&calls.map(|call| Op { call, size, align: 4096 }))?, 0, "{size}");
        }
        assert_eq!(rig.step(&calls.map(|call| Op { call, size: 0, align: 4096 }))?, 64);

        let before = rig.live()?;
        rig.step(&[op(Op::REALLOC, usize::MAX)])?;
        assert_eq!(rig.live()?, before);
        rig.finish()
    }

    fn alignments_up_to_a_mebibyte_are_honoured(device: Device) -> Result<()> {
        let mut rig = Rig::new(&device, 16 * MIB, 4)?;
        for align in (0..=20).map(|shift| 1 << shift) {
            let ops = [0, 1, align, align + 1].map(|size| Op { call: Op::ALIGNED, size, align });
            assert_eq!(rig.step(&ops)?, 4, "aligned to {align}");
            assert!(rig.live()?.iter().all(|block| block.address % align == 0), "aligned to {align}");
        }
        assert_eq!(rig.step(&[0, 3, 48, usize::MAX].map(|align| Op { call: Op::ALIGNED, size: 16, align }))?, 0);
        assert_eq!(rig.step(&[40, 48, 56, 63].map(|shift| Op { call: Op::ALIGNED, size: 16, align: 1 << shift }))?, 0);
        rig.finish()
    }

    fn another_launch_of_another_module_frees(device: Device) -> Result<()> {
        let mut rig = Rig::new(&device, 64 * MIB, 999)?;
        assert_eq!(rig.step(&[alloc(24), alloc(3000), alloc(40_000)])?, 999);
        rig.module = device.load(include_ptx!("tests/kernels"), &rig.heap)?;
        let mut places = rig.places.read()?;
        places.reverse();
        rig.places.write(&places)?;
        rig.finish()
    }
}

#[test]
#[ignore = "needs a GPU"]
fn all_of_a_heap_above_4_gib_is_reached_on_the_gpu() -> Result<()> {
    let mut rig = Rig::new(&Device::gpu(0)?, 4608 * MIB, 0)?;
    for size in [8192, MIB] {
        rig.refill(size)?;
        assert_eq!(rig.heap.stats()?.live_bytes, 4608 * MIB as u64);
    }
    rig.finish()
}

#[test]
fn outside_a_launch_there_is_no_heap() {
    for size in [0, 16, 4096, MIB, usize::MAX] {
        assert!(devalloc::alloc(size).is_null());
        assert!(devalloc::alloc_zeroed(size).is_null());
        assert!(devalloc::alloc_aligned(size, 256).is_null());
        // SAFETY: null is no block.
        assert!(unsafe { devalloc::realloc(std::ptr::null_mut(), size) }.is_null());
    }
}
