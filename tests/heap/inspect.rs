//! What a heap says of itself: why it ran out, its figures, its leaks and its map.

use devalloc_host::{Device, Grid, Lists, Module, Result};
use test_kernels::inspect::make_room;

use crate::common::{assert_empty, on_both, setup};

fn enqueue(device: &Device, module: &Module, lists: &mut Lists<u8>, sizes: &[usize]) -> Result<()> {
    module.enqueue(make_room, Grid::covering(lists.len()), (lists, &device.upload(sizes)?))
}

#[track_caller]
fn assert_fails_with(device: &Device, words: &str) {
    let error = device.wait().unwrap_err().to_string();
    assert!(error.contains(words), "{error}");
}

on_both! {
    fn running_out_says_whether_the_heap_was_full_or_fragmented(device: Device) -> Result<()> {
        let (heap, module) = setup(&device, 1 << 20)?;
        let (mut many, mut one) = (heap.lists(heap.capacity_for(256))?, heap.lists(1)?);
        enqueue(&device, &module, &mut one, &[2 << 20])?;
        assert_fails_with(&device, "It has only 1,048,576 bytes in all");

        enqueue(&device, &module, &mut many, &[256])?;
        device.wait()?;
        enqueue(&device, &module, &mut one, &[100_000])?;
        assert_fails_with(&device, "It is full");

        enqueue(&device, &module, &mut many, &[256, 0, 0, 0, 0, 0, 0, 0])?;
        enqueue(&device, &module, &mut one, &[100_000])?;
        assert_fails_with(&device, "It is fragmented");
        let stats = heap.stats()?;
        assert_eq!((stats.live_blocks, stats.failed_requests), (many.len() as u64 / 8, 3));
        assert!(stats.largest_free_run < 100_000);

        // The lists are emptied before the host looks.
        let sizes = device.upload(&[100_000])?;
        module.enqueue(make_room, Grid::covering(1), (&mut one, &sizes))?;
        many.clear()?;
        assert_fails_with(&device, "for a time");
        assert_empty(&heap)
    }

    fn stats_leaks_and_the_map_agree(device: Device) -> Result<()> {
        let (heap, module) = setup(&device, 16 << 20)?;
        let mut lists = heap.lists(30)?;
        enqueue(&device, &module, &mut lists, &[70, 3000, 200_000])?;
        let stats = heap.stats()?;
        assert_eq!(Vec::from_iter(stats.classes.iter().map(|class| class.live_blocks)), [10, 10, 10]);
        assert_eq!(Vec::from_iter(heap.leaks()?.iter().map(|leak| leak.blocks)), [30]);
        let map = heap.map()?;
        for words in ["A heap of 16 MiB, with 2.1 MiB live in 30 blocks", "up to 128 B", "up to 4 KiB", "larger"] {
            assert!(map.contains(words), "{map}");
        }

        drop(lists);
        assert_eq!(heap.leaks()?, []);
        assert_empty(&heap)
    }
}
