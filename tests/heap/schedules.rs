//! Seeded schedules with split warps, on heaps so small that slabs change class all the time.
//!
//! `DEVALLOC_SEEDS=17` replays one seed, and `DEVALLOC_SEEDS=0..10000` tries more.

use std::ops::Range;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use devalloc_host::{Device, Grid, Result};
use test_kernels::blocks::Block;

use crate::lists::{append_until_full, check_merges};
use crate::maps::{check_calls, check_one_key, count_until_full};
use crate::pools::{BROAD, check_forgery, check_full_heap, check_random_calls};
use crate::random::check_model;
use crate::rig::{FREE, KEEP, MIB, Rig, alloc, pages_that_changed_size};
use crate::teams::{FAULTS, check_blocks, check_faults, check_warps};

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("DEVALLOC_SEEDS") else { return 0..24 };
    let number = |text: &str| text.parse::<u64>().expect("DEVALLOC_SEEDS is a seed, or a range such as 0..1000");
    text.split_once("..").map_or_else(|| number(&text)..number(&text) + 1, |(start, end)| number(start)..number(end))
}

/// Runs `test` on a device for each seed. An error, a panic or a hang names the seed.
fn for_each_seed(test: fn(&Device, u64) -> Result<()>) {
    for seed in seeds() {
        let (sender, outcome) = mpsc::channel();
        std::thread::spawn(move || sender.send(Device::cpu_seeded(seed).and_then(|device| test(&device, seed))));
        let what = match outcome.recv_timeout(Duration::from_secs(120)) {
            Ok(Ok(())) => continue,
            Ok(Err(error)) => error.to_string(),
            Err(RecvTimeoutError::Disconnected) => "it panicked".into(),
            Err(RecvTimeoutError::Timeout) => "it hangs".into(),
        };
        panic!("seed {seed} failed: {what}. Replay it with DEVALLOC_SEEDS={seed}");
    }
}

/// Four blocks, whose size varies with the seed.
fn grid(seed: u64) -> Grid {
    Grid::blocks(4).block([3, 16, 33, 64][seed as usize % 4])
}

/// Churns, and then checks that no slab was lost.
fn churn(device: &Device, seed: u64, sizes: &[u32], mailboxes: usize) -> Result<Vec<Block>> {
    let mut rig = Rig::new(device, MIB, 0)?;
    // A span of a full heap seldom empties. With fewer calls, some seeds see none that does.
    let log = rig.churn(seed as u32, grid(seed), 4000, sizes, mailboxes)?;
    assert!(pages_that_changed_size(&log) > 0, "no slab changed its class among {sizes:?}");
    rig.refill(8192)?;
    rig.finish().map(|()| log)
}

#[test]
fn slabs_change_class() {
    for_each_seed(|device, seed| {
        churn(device, seed, &[2048, 4096, 5000, 8192], [2, 200][seed as usize / 4 % 2]).map(drop)
    });
}

#[test]
fn runs_compete_with_each_other_and_with_slabs() {
    for_each_seed(|device, seed| churn(device, seed, &[16, 400, 8192, 9000, 30_000, 100_000], 16).map(drop));
}

/// This heap has four cursors a class, of which half may open. The runs close them again.
#[test]
fn warps_move_between_cursors() {
    for_each_seed(|device, seed| {
        let mut rig = Rig::new(device, 8 * MIB, 0)?;
        let sizes = (1..32).map(|n| n * n * 8).chain([8192; 24]).chain([700_000]);
        rig.churn(seed as u32, grid(seed), 1500, &sizes.collect::<Vec<_>>(), 200)?;
        rig.refill(8192)?;
        rig.finish()
    });
}

#[test]
fn exactly_capacity_for_calls_succeed() {
    for_each_seed(|device, seed| {
        let mut rig = Rig::new(device, MIB, 0)?;
        for size in [40_000, 3000, 16_384, 8192, 100_000] {
            let fit = rig.heap.capacity_for(size);
            let grid = Grid::covering(fit + 40).block([3, 16, 33, 64][seed as usize % 4]);
            rig.places = device.zeros(fit + 40)?;
            assert_eq!(rig.step_in(grid, &[alloc(size)])?, fit, "blocks of {size} bytes");

            rig.places = device.upload(&rig.live()?)?;
            rig.step_in(grid, &[FREE, KEEP])?;
            assert_eq!(rig.step_in(grid, &[alloc(size), KEEP])?, fit, "every other block of {size} bytes");
            rig.step_in(grid, &[FREE])?;
        }
        rig.finish()
    });
}

/// Its stocks are still open, anywhere in the heap. It is large enough for spans of several slabs.
#[test]
fn exactly_capacity_for_calls_succeed_in_a_heap_that_has_been_emptied() {
    for_each_seed(|device, seed| {
        let mut rig = Rig::new(device, 16 * MIB + 16_384 * seed as usize, 0)?;
        let size = [18_000, 26_000, 45_000, 100_000, 700_000, 3 * MIB][seed as usize % 6];
        rig.churn(seed as u32, grid(seed), 200, &[16, 400, 3000, 9000, 20_000, 900_000, size as u32], 16)?;
        rig.refill(size)?;
        rig.finish()
    });
}

#[test]
fn runs_of_one_length_leave_no_gap_where_they_span_bitmap_words() {
    for_each_seed(|device, seed| {
        // Each length divides the heap's 315 slabs, so that any gap costs a run.
        let mut rig = Rig::new(device, 315 * 16_384, 150)?;
        for slabs in [3, 5, 7, 9, 15, 21, 35, 45] {
            let grid = Grid::covering(150).block([1, 3, 16, 64][seed as usize % 4]);
            assert_eq!(rig.step_in(grid, &[alloc(slabs * 16_384)])?, 315 / slabs, "runs of {slabs} slabs");
            rig.step(&[FREE])?;
        }
        rig.finish()
    });
}

#[test]
fn random_operations_follow_the_model() {
    for_each_seed(|device, seed| {
        check_model(device, seed, 100, 5, |_| MIB);
        Ok(())
    });
}

#[test]
fn appending_keeps_every_value_that_found_room() {
    for_each_seed(|device, seed| {
        // The lists have one or two slabs, and their blocks mostly have more classes than that.
        let mut rig = Rig::new(device, MIB, 1)?;
        assert_eq!(rig.step(&[alloc(MIB - 16_384 * (1 + seed as usize % 2))])?, 1);
        append_until_full(&rig.heap, &rig.module, 3, 400)?;
        rig.finish()
    });
}

#[test]
fn merges_keep_every_value() {
    for_each_seed(|device, seed| check_merges(device, [1, 3, 300][seed as usize % 3], 600));
}

#[test]
fn pools_follow_their_shadow_when_they_grow_are_full_or_get_forged_refs() {
    for_each_seed(|device, seed| match seed % 3 {
        0 => check_random_calls(device, BROAD, 200, seed),
        1 => check_full_heap(device, 65_536, 300),
        _ => check_forgery(device, 150, seed as u32),
    });
}

#[test]
fn teams_do_as_vec_does_or_notice_a_thread_that_is_out_of_step() {
    for_each_seed(|device, seed| {
        let threads = [3, 16, 33][seed as usize % 3];
        check_warps(device, &[threads], seed).and(check_blocks(device, &[threads], seed))?;
        check_faults(device, seed % 2 == 0, &[FAULTS[seed as usize % FAULTS.len()]])
    });
}

#[test]
fn calls_on_a_map_have_an_order_in_which_a_hash_map_answers_the_same() {
    for_each_seed(|device, seed| check_calls(device, seed, grid(seed), [12, 400][seed as usize / 4 % 2]));
}

#[test]
fn calls_on_one_key_take_turns() {
    for_each_seed(|device, seed| check_one_key(device, grid(seed), 300));
}

#[test]
fn a_map_keeps_every_key_that_found_room() {
    for_each_seed(|device, seed| {
        let mut rig = Rig::new(device, MIB, 1)?;
        assert_eq!(rig.step(&[alloc(MIB - 16_384 * (1 + seed as usize % 2))])?, 1);
        count_until_full(&rig.heap, &rig.module, grid(seed), 600)?;
        rig.finish()
    });
}

#[test]
fn a_seed_replays_exactly() -> Result<()> {
    let offsets = |schedule| -> Result<Vec<_>> {
        let log = churn(&Device::cpu_seeded(schedule)?, 2, &[48, 4096, 8192, 30_000], 16)?;
        let base = log.iter().map(|block| block.address).filter(|&address| address != 0).min().unwrap();
        Ok(log.iter().map(|block| block.address.checked_sub(base)).collect())
    };
    assert!(offsets(1)? == offsets(1)?);
    assert!(offsets(1)? != offsets(2)?);
    Ok(())
}
