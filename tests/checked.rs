//! Checked mode: it finds each kind of mistake, names the block's size and line, and invents none.

mod common;

use common::{assert_empty, on_both, setup};
use devalloc_host::{Cause, Damage, Device, Error, Grid, Heap, Module, Result, Site, include_ptx};
use test_kernels::checked::*;

/// A heap, and the raw calls as seen from the host.
struct Lab {
    heap: Heap,
    module: Module,
}

impl Lab {
    fn new(device: &Device, bytes: usize) -> Result<Self> {
        setup(device, bytes).map(|(heap, module)| Self { heap, module })
    }

    /// Asks for `count` blocks at once, and returns those that it got, by address.
    fn allocate(&self, count: usize, size: usize) -> Result<Vec<u64>> {
        self.allocate_aligned(count, size, 16)
    }

    fn allocate_aligned(&self, count: usize, size: usize, align: usize) -> Result<Vec<u64>> {
        let mut blocks = self.heap.device().zeros(count)?;
        self.module.launch(checked_allocate, Grid::covering(count), (&mut blocks, size, align))?;
        let mut blocks = blocks.read()?;
        blocks.retain(|&block| block != 0);
        blocks.sort();
        Ok(blocks)
    }

    fn reallocate(&self, block: u64, size: usize) -> Result<u64> {
        let mut blocks = self.heap.device().upload(&[block])?;
        // SAFETY: the block is live.
        unsafe { self.module.launch_unsafe(checked_reallocate, Grid::covering(1), (&mut blocks, size))? };
        Ok(blocks.read()?[0])
    }

    fn free(&self, blocks: &[u64]) -> Result<()> {
        let buffer = self.heap.device().upload(blocks)?;
        // SAFETY: nothing else uses this heap.
        unsafe { self.module.launch_unsafe(checked_free, Grid::covering(blocks.len()), (&buffer,)) }
    }

    fn write(&self, address: u64, count: usize) -> Result<()> {
        // SAFETY: the tests stay inside the heap.
        unsafe { self.module.launch_unsafe(checked_write, Grid::blocks(1).block(1), (address, count)) }
    }

    fn read(&self, address: u64, count: usize) -> Result<Vec<u8>> {
        let mut bytes = self.heap.device().zeros(count)?;
        // SAFETY: the tests stay inside the heap.
        unsafe { self.module.launch_unsafe(checked_read, Grid::covering(count), (address, &mut bytes))? };
        bytes.read()
    }

    /// The line, blocks and bytes of each leak.
    fn leaks(&self) -> Result<Vec<(Option<u32>, u64, u64)>> {
        Ok(self.heap.leaks()?.iter().map(|leak| (line(&leak.site), leak.blocks, leak.bytes)).collect())
    }
}

fn line(site: &Option<Site>) -> Option<u32> {
    site.as_ref().inspect(|site| assert!(site.file.ends_with("checked.rs"), "{site}")).map(|site| site.line)
}

#[track_caller]
fn cause(result: Result<impl std::fmt::Debug>) -> Cause {
    result.unwrap_err().failure().expect("a kernel's failure").cause.clone()
}

/// The address, size, offset and line of the damage that a launch or `verify` found.
#[track_caller]
fn damage(result: Result<impl std::fmt::Debug>) -> (u64, usize, usize, Option<u32>) {
    let Damage { address, size, offset, site, .. } = match result.unwrap_err() {
        Error::Damage(damage) => damage,
        error => match cause(Err::<(), _>(error)) {
            Cause::Damage(damage) => damage,
            cause => panic!("{cause}"),
        },
    };
    (address, size as usize, offset as usize, line(&site))
}

on_both! {
    fn leaks_are_grouped_by_line_and_outlive_their_module(device: Device) -> Result<()> {
        let mut lab = Lab::new(&device, 4 << 20)?;
        let mut blocks = lab.allocate(100, 24)?;
        let first = std::mem::replace(&mut lab.module, device.load(include_ptx!("tests/kernels"), &lab.heap)?);
        blocks.extend(lab.allocate(1, 100_000)?);
        blocks[0] = lab.reallocate(blocks[0], 1000)?;
        lab.module = first;
        lab.free(&blocks[1..10])?;
        assert_eq!(lab.leaks()?, [(Some(ALLOCATE_LINE), 91, 90 * 24 + 100_000), (Some(REALLOCATE_LINE), 1, 1000)]);
        assert_eq!(lab.heap.stats()?.live_blocks, 92);

        blocks.drain(1..10);
        lab.free(&blocks)?;
        assert_eq!(lab.leaks()?, []);
        assert_empty(&lab.heap)
    }

    fn lists_name_the_line_that_grew_them_and_a_vec_names_none(device: Device) -> Result<()> {
        let lab = Lab::new(&device, 4 << 20)?;
        let (mut own, mut shared) = (lab.heap.lists::<u32>(40)?, lab.heap.lists::<u32>(1)?);
        lab.module.launch(checked_lists, Grid::covering(40), (&mut own, &mut shared, 100))?;
        lab.module.launch(checked_forget_a_vec, Grid::blocks(1).block(3), (&lab.heap,))?;
        assert_eq!(lab.leaks()?, [(Some(PUSH_LINE), 40, 40 * 512), (Some(PUSH_LINE + 1), 1, 16384), (None, 3, 60)]);
        assert_eq!(own.read()?, vec![Vec::from_iter(0..100); 40]);
        assert_eq!(shared.read()?[0].iter().sum::<u32>(), 40 * 4950);

        drop((own, shared));
        assert_eq!(lab.leaks()?, [(None, 3, 60)]);
        lab.heap.verify()
    }

    fn one_byte_past_a_block_is_reported_with_its_size_and_line(device: Device) -> Result<()> {
        for (size, align) in [(0, 16), (1, 1), (32, 16), (64, 64), (1000, 16), (8192, 16), (16384, 4096), (100_001, 16)] {
            let lab = Lab::new(&device, 1 << 20)?;
            let blocks = lab.allocate_aligned(3, size, align)?;
            assert!(blocks.iter().all(|block| block.is_multiple_of(align as u64)));
            blocks.iter().try_for_each(|&block| lab.write(block, size))?;
            lab.heap.verify()?;

            lab.write(blocks[1] + size as u64, 1)?;
            let expected = (blocks[1], size, size, Some(ALLOCATE_LINE));
            assert_eq!(damage(lab.heap.verify()), expected);
            let error = lab.free(&blocks).unwrap_err();
            assert_eq!(line(&error.failure().unwrap().site), Some(FREE_LINE));
            assert!(error.to_string().contains(&format!("checked.rs:{ALLOCATE_LINE}, was overrun")), "{error}");
            assert_eq!(damage(Err::<(), _>(error)), expected);

            // The damaged block stays as evidence, and the rest of the heap goes on working.
            lab.free(&lab.allocate(2, size)?)?;
            assert_eq!((lab.heap.stats()?.live_blocks, lab.leaks()?), (1, vec![]));
            assert_eq!(damage(lab.heap.verify()), expected);
        }
        Ok(())
    }

    fn an_overrun_through_other_blocks_is_blamed_on_the_block_that_it_left(device: Device) -> Result<()> {
        let lab = Lab::new(&device, 1 << 20)?;
        let mut sizes = [(lab.allocate(64, 100)?, 100), (lab.allocate(64, 500)?, 500)];
        sizes.sort();
        let [(low, size), (high, other_size)] = sizes;
        lab.free(&low[20..30])?;
        lab.write(low[5], (high[63] - low[5]) as usize + other_size + 1)?;
        let expected = (low[5], size, size, Some(ALLOCATE_LINE));
        for freed in [high[63], low[5], low[6]] {
            assert_eq!(damage(lab.free(&[freed])), expected);
        }
        assert_eq!(damage(lab.heap.verify()), expected);
        Ok(())
    }

    fn two_short_overruns_are_told_apart(device: Device) -> Result<()> {
        let lab = Lab::new(&device, 1 << 20)?;
        let blocks = lab.allocate(2, 32)?;
        blocks.iter().try_for_each(|&block| lab.write(block, 36))?;
        assert_eq!(damage(lab.free(&blocks[1..])).0, blocks[1]);
        assert_eq!(damage(lab.heap.verify()).0, blocks[0]);
        Ok(())
    }

    fn a_write_after_free_is_reported_by_verify_and_when_the_block_leaves_quarantine(device: Device) -> Result<()> {
        // Either later frees push the block out, or a full heap does.
        for (size, offset, count, other_size) in [(100, 99, 3000, 1), (200_000, 20_000, 1, 1 << 20)] {
            let lab = Lab::new(&device, 1 << 20)?;
            let block = lab.allocate(1, size)?[0];
            lab.free(&[block])?;
            assert_eq!(lab.read(block, 100)?, [0xdd; 100]);
            assert_empty(&lab.heap)?;

            lab.write(block + offset as u64, 1)?;
            let expected = (block, size, offset, Some(ALLOCATE_LINE));
            assert!(lab.heap.verify().unwrap_err().to_string().contains("after it was freed"));
            assert_eq!(damage(lab.allocate(count, other_size).and_then(|blocks| lab.free(&blocks))), expected);
            assert_eq!(damage(lab.heap.verify()), expected);
        }
        Ok(())
    }

    fn a_second_free_is_reported_although_that_size_was_allocated_again(device: Device) -> Result<()> {
        let lab = Lab::new(&device, 1 << 20)?;
        let kept = lab.allocate(1, 48)?;
        let old = lab.allocate(500, 48)?;
        lab.free(&old)?;
        let new = lab.allocate(5000, 48)?;
        assert!(new.iter().all(|block| old.binary_search(block).is_err()));
        assert!(matches!(cause(lab.free(&old[7..8])), Cause::DoubleFree { address, .. } if address == old[7]));
        assert!(matches!(cause(lab.free(&[new[0] + 16])), Cause::InnerFree { .. }));
        assert!(matches!(cause(lab.free(&[4096])), Cause::ForeignFree { .. }));
        assert!(matches!(cause(lab.free(&[kept[0]; 2])), Cause::DoubleFree { .. }));
        lab.free(&new)?;
        assert_empty(&lab.heap)
    }

    fn realloc_keeps_the_contents_and_moves_the_red_zone(device: Device) -> Result<()> {
        let lab = Lab::new(&device, 1 << 20)?;
        let mut block = lab.allocate(1, 100)?[0];
        lab.write(block, 100)?;
        for size in [101, 50_000, 100, 97] {
            block = lab.reallocate(block, size)?;
            assert_eq!(lab.read(block, 97)?, Vec::from_iter(0..97));
            lab.write(block, size)?;
            lab.heap.verify()?;
        }
        lab.write(block, 98)?;
        assert_eq!(damage(lab.reallocate(block, 200)), (block, 97, 97, Some(REALLOCATE_LINE)));
        Ok(())
    }

    fn quarantine_takes_nothing_from_the_capacity(device: Device) -> Result<()> {
        let lab = Lab::new(&device, 1 << 20)?;
        for size in [1, 4096, 200, 16384, 100_000, 900_000, 32] {
            let fit = lab.heap.capacity_for(size);
            let blocks = lab.allocate(fit + 100, size)?;
            assert_eq!(blocks.len(), fit, "blocks of {size} bytes");
            lab.free(&blocks)?;
            assert_eq!(lab.heap.stats()?.largest_free_run, 1 << 20);
            assert_empty(&lab.heap)?;
        }
        Ok(())
    }

    fn a_map_names_the_line_that_grew_it_and_damages_nothing(device: Device) -> Result<()> {
        let lab = Lab::new(&device, 1 << 20)?;
        let mut counts = lab.heap.hash_map()?;
        lab.module.launch(checked_count, Grid::blocks(16).block(256), (2048usize, &mut counts))?;
        let mut entries = counts.read()?;
        entries.sort_unstable();
        assert!(entries.into_iter().eq((0..2048).map(|key| (key, 2))));
        assert_eq!(lab.leaks()?, [(Some(COUNT_LINE), 1, 4096 * 17)]);
        lab.heap.verify()?;
        drop(counts);
        assert_empty(&lab.heap)
    }

    fn quarantine_survives_growth_and_does_not_hold_up_a_trim_or_a_reset(device: Device) -> Result<()> {
        let heap = device.growable_heap(1 << 20, 64 << 30)?;
        let lab = Lab { module: device.load(include_ptx!("tests/kernels"), &heap)?, heap };
        lab.free(&lab.allocate(1000, 100)?)?;
        lab.heap.grow_to(8 << 20)?;
        lab.free(&lab.allocate(3000, 2000)?)?;
        lab.heap.trim()?;
        assert_eq!(lab.heap.capacity(), 1 << 20);

        let block = lab.allocate(1, 10)?[0];
        lab.write(block, 11)?;
        assert_eq!(damage(lab.free(&[block])).0, block);
        lab.heap.reset()?;
        lab.free(&lab.allocate(1, 10)?)?;
        assert_eq!(lab.allocate(2, 1_000_000)?.len(), 1);
        lab.heap.verify()
    }

    fn a_correct_kernel_gets_no_report_from_a_heap_that_keeps_running_out(device: Device) -> Result<()> {
        let (heap, module) = setup(&device, 1 << 20)?;
        let threads = if device.is_gpu() { 1 << 14 } else { 1 << 10 };
        for largest in [100, 3000, 20_000] {
            module.launch(checked_churn, Grid::covering(threads), (6, largest))?;
            assert_empty(&heap)?;
        }
        Ok(())
    }

    fn pools_name_the_line_that_grew_them_and_find_the_use_of_a_freed_node(device: Device) -> Result<()> {
        let (lab, one) = (Lab::new(&device, 4 << 20)?, Grid::blocks(1).block(1));
        let (mut pool, [freed, live]) = (lab.heap.pool()?, [5, 6].map(devalloc::Ref::from_index));
        lab.module.launch(checked_make_nodes, Grid::blocks(16).block(128), (&mut pool,))?;
        assert_eq!(lab.leaks()?, [(Some(NODE_LINE), 2, 2048 * 8)]);
        let written = lab.module.launch(checked_use_after_free, one, (freed, &mut pool));
        for result in [written, lab.module.launch(checked_read_node, one, (freed, &pool))] {
            assert!(matches!(cause(result), Cause::NoNode { index: Some(5), .. }));
        }
        lab.module.launch(checked_read_node, one, (live, &pool))?;
        drop(pool);
        assert_empty(&lab.heap)
    }

    fn a_panic_comes_with_its_message(device: Device) -> Result<()> {
        let (heap, module) = setup(&device, 1 << 20)?;
        let cause = cause(module.launch(checked_panic, Grid::blocks(1).block(1), (42,)));
        assert_eq!(cause.to_string(), "it panicked: 42 is not a digit");
        assert_empty(&heap)
    }
}

#[test]
fn a_correct_kernel_gets_no_report_under_any_seeded_schedule() -> Result<()> {
    for seed in 0..8 {
        println!("seed {seed}");
        let (heap, module) = setup(&Device::cpu_seeded(seed)?, 1 << 20)?;
        module.launch(checked_churn, Grid::blocks(3).block(64), (5, 12_000))?;
        assert_empty(&heap)?;
    }
    Ok(())
}

#[test]
fn a_heap_too_large_for_its_notes_is_refused() -> Result<()> {
    let error = Device::cpu()?.heap(64 << 30).unwrap_err();
    assert!(error.to_string().contains("48 GiB"), "{error}");
    Ok(())
}
