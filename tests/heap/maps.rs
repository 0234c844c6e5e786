//! Maps, against `HashMap`.

use std::collections::{HashMap, HashSet};
use std::fmt::Debug;
use std::hash::Hash;
use std::ops::AddAssign;

use bytemuck::Pod;
use devalloc::AtomicValue;
use devalloc_host::{Cause, Device, Grid, Heap, Map, Module, Result, include_ptx};
use fastrand::Rng;
use test_kernels::maps::*;

use crate::common::{assert_empty, on_both, setup};
use crate::rig::{MIB, scaled};

type Numbers = Map<u64, i64>;

fn contents<K: Pod + Hash + Eq, V: Pod + AtomicValue>(map: &Map<K, V>) -> Result<HashMap<K, V>> {
    let entries = map.read()?;
    let contents: HashMap<_, _> = entries.iter().copied().collect();
    assert_eq!((entries.len(), map.len()?), (contents.len(), contents.len()), "a key is there twice");
    Ok(contents)
}

fn run(heap: &Heap, module: &Module, grid: Grid, map: &mut Numbers, calls: &[Call]) -> Result<Vec<i64>> {
    let mut answers = heap.device().zeros(calls.len())?;
    module.launch(make_calls, grid, (&heap.device().upload(calls)?, map, &mut answers))?;
    answers.read()
}

fn calls(kind: u64, keys: impl IntoIterator<Item = u64>) -> Vec<Call> {
    keys.into_iter().map(|key| Call { kind, key, value: 1 }).collect()
}

/// What a call answers, and what value it leaves, if its key has the value `old`.
fn apply(Call { kind, value, .. }: Call, old: Option<i64>) -> (i64, Option<i64>) {
    let new = match (kind, old) {
        (Call::REMOVE, _) => return (old.map_or(ABSENT, |_| 0), None),
        (Call::EXCHANGE, Some(0)) | (Call::INSERT, _) => Some(value),
        (Call::GET | Call::EXCHANGE, _) | (Call::INSERT_IF_ABSENT, Some(_)) => old,
        (_, None) => Some(value),
        (Call::ADD, Some(old)) => Some(old + value),
        (Call::MIN, Some(old)) => Some(old.min(value)),
        (_, Some(old)) => Some(old.max(value)),
    };
    (old.unwrap_or(ABSENT), new)
}

/// Whether some order of the calls gives their answers, and takes their key from the value `old` to `new`.
fn has_an_order(answered: &[(Call, i64)], old: Option<i64>, new: Option<i64>) -> bool {
    let may_be_first = |first: usize| {
        let (answer, value) = apply(answered[first].0, old);
        answer == answered[first].1 && has_an_order(&[&answered[..first], &answered[first + 1..]].concat(), value, new)
    };
    if answered.is_empty() { old == new } else { (0..answered.len()).any(may_be_first) }
}

/// Launches random calls, five for each of so many `keys`. Half of those are new in each launch.
pub fn check_calls(device: &Device, seed: u64, grid: Grid, keys: u64) -> Result<()> {
    let ((heap, module), mut rng) = (setup(device, scaled(device, 4, 64) * MIB)?, Rng::with_seed(seed));
    let (mut map, mut before) = (heap.hash_map()?, HashMap::new());
    for round in 0..3 {
        // Zero and all ones are among them, and the rest differ only in their high bits.
        let key = |number: u64| if number == 1 { u64::MAX } else { number.reverse_bits() };
        let keys: Vec<_> = (round * keys / 2..).take(keys as usize).map(key).collect();
        let mut calls: Vec<_> = (0..5 * keys.len())
            .map(|i| Call { kind: rng.u64(..Call::KINDS), key: keys[i / 5], value: rng.i64(-2..3) })
            .collect();
        // Without that, a key's calls are in one warp.
        if round != 1 {
            rng.shuffle(&mut calls);
        }
        let mut answered = HashMap::<_, Vec<_>>::new();
        for (&call, answer) in calls.iter().zip(run(&heap, &module, grid, &mut map, &calls)?) {
            answered.entry(call.key).or_default().push((call, answer));
        }
        let after = contents(&map)?;
        for key in answered.keys().chain(before.keys()).chain(after.keys()) {
            let answered = answered.get(key).map_or(&[][..], Vec::as_slice);
            let (old, new) = (before.get(key).copied(), after.get(key).copied());
            assert!(has_an_order(answered, old, new), "{old:?} cannot become {new:?} by {answered:?}");
        }
        let mut found = device.zeros(keys.len())?;
        module.launch(look_up, Grid::covering(keys.len()), (&device.upload(&keys)?, &map, &mut found))?;
        assert!(found.read()?.iter().eq(keys.iter().map(|key| after.get(key).unwrap_or(&ABSENT))));
        assert_eq!(heap.stats()?.live_blocks, 1);
        before = after;
    }
    drop(map);
    assert_empty(&heap)
}

/// Each of `count` calls on one key must get what exactly one other has left.
pub fn check_one_key(device: &Device, grid: Grid, count: usize) -> Result<()> {
    let (heap, module) = setup(device, MIB)?;
    let mut map = heap.hash_map()?;
    for kind in [Call::ADD, Call::INSERT] {
        let value = |number| if kind == Call::ADD { 1 } else { number };
        let calls: Vec<_> = (1..=count as i64).map(|number| Call { kind, key: kind, value: value(number) }).collect();
        let mut values = run(&heap, &module, grid, &mut map, &calls)?;
        values.push(contents(&map)?[&kind]);
        values.sort_unstable();
        assert!(values.into_iter().eq([ABSENT].into_iter().chain(1..=count as i64)));
    }

    // The key comes as often as it goes, and keeps its slot.
    let calls: Vec<_> =
        (0..count).map(|i| Call { kind: [Call::ADD, Call::REMOVE][i / 3 % 2], key: 7, value: 1 }).collect();
    let answers = run(&heap, &module, grid, &mut map, &calls)?;
    let times =
        |kind, answer| calls.iter().zip(&answers).filter(|(call, got)| (call.kind, **got) == (kind, answer)).count();
    assert_eq!(times(Call::ADD, ABSENT), times(Call::REMOVE, 0) + usize::from(contents(&map)?.contains_key(&7)));
    drop(map);
    assert_empty(&heap)
}

/// Tries twice to count more `keys` than fit, each twice. All that found room must be kept. Returns how many those are.
pub fn count_until_full(heap: &Heap, module: &Module, grid: Grid, keys: u64) -> Result<usize> {
    let (mut map, mut expected) = (heap.hash_map()?, HashMap::new());
    for _ in 0..2 {
        let (calls, known) = (calls(Call::ADD, (0..2 * keys).map(|i| i / 2)), expected.clone());
        let answers = run(heap, module, grid, &mut map, &calls)?;
        assert!(answers.contains(&NO_ROOM));
        for (call, answer) in calls.iter().zip(answers) {
            if answer == NO_ROOM {
                assert!(!known.contains_key(&call.key), "a key that is there needs no room");
            } else {
                *expected.entry(call.key).or_default() += 1;
            }
        }
        assert!(contents(&map)? == expected);
    }
    heap.verify().map(|()| expected.len())
}

/// Sums small values by `keys`, and looks up those and the `absent` ones.
macro_rules! check_shape {
    ($heap:ident, $module:ident, $add:ident, $find:ident, $keys:expr, $absent:expr) => {{
        let (device, keys, mut map) = ($heap.device(), $keys, $heap.hash_map()?);
        let (values, expected) = values_and_sums(&keys);
        $module.launch(
            $add,
            Grid::covering(keys.len()),
            (&device.upload(&keys)?, &device.upload(&values)?, &mut map),
        )?;
        assert!(contents(&map)? == expected);
        let keys = [keys, $absent].concat();
        let mut found = device.zeros(keys.len())?;
        $module.launch($find, Grid::covering(keys.len()), (&device.upload(&keys)?, &map, &mut found))?;
        assert!(found.read()?.into_iter().eq(keys.iter().map(|key| expected.get(key).copied().unwrap_or_default())));
        map
    }};
}

fn values_and_sums<K: Copy + Hash + Eq, V: Copy + From<u8> + AddAssign + Default + Debug>(
    keys: &[K],
) -> (Vec<V>, HashMap<K, V>) {
    let (values, mut sums) = (Vec::from_iter((0..keys.len()).map(|i| V::from(1 + i as u8 % 7))), HashMap::new());
    keys.iter().zip(&values).for_each(|(&key, &value)| *sums.entry(key).or_default() += value);
    (values, sums)
}

/// Keys that are zeros but for two random bytes, which are `least` or more. Neighbours are often equal.
fn sparse_keys<K: Pod>(count: usize, least: u8) -> Vec<K> {
    let (mut rng, mut keys) = (Rng::with_seed(1), vec![K::zeroed(); count]);
    for run in keys.chunks_mut(3) {
        for _ in 0..2 {
            bytemuck::bytes_of_mut(&mut run[0])[rng.usize(..size_of::<K>())] = least + rng.u8(..128);
        }
        run.fill(run[0]);
    }
    keys
}

on_both! {
    fn calls_have_an_order_in_which_a_hash_map_answers_the_same(device: Device) -> Result<()> {
        let keys = scaled(&device, 2000, 60_000);
        check_calls(&device, 1, Grid::covering(5 * keys), keys as u64)?;
        check_calls(&device, 2, Grid::blocks(3).block(45), 2000)?;
        check_calls(&device, 3, Grid::blocks(1).block(1), 500)
    }

    fn calls_on_one_key_take_turns(device: Device) -> Result<()> {
        let count = scaled(&device, 5000, 100_000);
        check_one_key(&device, Grid::covering(count), count)
    }

    fn keys_and_values_of_any_size_work(device: Device) -> Result<()> {
        let ((heap, module), count) = (setup(&device, 64 * MIB)?, scaled(&device, 3000, 100_000));
        check_shape!(heap, module, add_by_bytes, find_by_bytes, sparse_keys(count, 0), sparse_keys(99, 128));
        check_shape!(heap, module, add_by_words, find_by_words, sparse_keys(count, 0), sparse_keys(99, 128));
        check_shape!(heap, module, add_by_pairs, find_by_pairs, sparse_keys(count, 0), sparse_keys(99, 128));
        check_shape!(heap, module, add_by_names, find_by_names, sparse_keys(count, 0), sparse_keys(99, 128));
        assert_empty(&heap)
    }

    fn keys_with_one_hash_are_all_kept_and_take_no_more_memory(device: Device) -> Result<()> {
        // The second word undoes what `Hash::of` has made of the first.
        let key = |first: u64| {
            let hash = first ^ 0x9e37_79b9_7f4a_7c15;
            let hash = (hash ^ hash >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            let hash = (hash ^ hash >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
            [first, (hash ^ hash >> 31).wrapping_add(0x9e37_79b9_7f4a_7c15)]
        };
        let (heap, module) = setup(&device, MIB)?;
        let keys = Vec::from_iter((0..900).map(key));
        let _map = check_shape!(heap, module, add_by_pairs, find_by_pairs, keys, vec![key(900)]);
        assert!(heap.stats()?.live_bytes <= 900 * 80);
        Ok(())
    }

    fn lanes_may_use_different_maps_at_one_call(device: Device) -> Result<()> {
        let (heap, module) = setup(&device, 4 * MIB)?;
        let (mut even, mut odd, keys) = (heap.hash_map()?, heap.hash_map()?, Vec::from_iter((0..6000).map(|i| i / 6)));
        module.launch(add_to_either, Grid::covering(6000), (&device.upload(&keys)?, &mut even, &mut odd))?;
        let expected = HashMap::from_iter((0..1000).map(|key| (key, 3)));
        assert!(contents(&even)? == expected && contents(&odd)? == expected);
        Ok(())
    }

    fn keys_that_come_and_go_take_no_more_and_more_memory(device: Device) -> Result<()> {
        let (heap, module) = setup(&device, MIB)?;
        let (mut map, grid) = (heap.hash_map()?, Grid::covering(512));
        for launch in 0..4 {
            // Each thread removes the key that it has just added. A launch's keys would not fit the heap together.
            let call = |i: u64| Call { kind: [Call::INSERT, Call::REMOVE][i as usize / 512 % 2], key: launch << 32 | i & !512, value: 1 };
            let answers = run(&heap, &module, grid, &mut map, &Vec::from_iter((0..1 << 17).map(call)))?;
            assert!(answers.chunks(512).zip([ABSENT, 0].iter().cycle()).all(|(got, &answer)| got == [answer; 512]));
            assert!(map.is_empty()? && heap.stats()?.live_bytes < 64 << 10);
        }
        Ok(())
    }

    fn a_map_shrinks_after_most_keys_have_gone_but_not_below_its_hint(device: Device) -> Result<()> {
        let (heap, module) = setup(&device, 16 * MIB)?;
        for (hint, bytes) in [(0, 1..1000), (30_000, 30_000 * 16..2 * MIB as u64)] {
            let mut map = heap.hash_map_with_capacity(hint)?;
            assert_eq!((map.read()?, heap.stats()?.live_blocks), (vec![], 0));
            run(&heap, &module, Grid::covering(999), &mut map, &calls(Call::ADD, 0..10_000))?;
            run(&heap, &module, Grid::covering(999), &mut map, &calls(Call::REMOVE, 2..10_000))?;
            assert!(contents(&map)? == HashMap::from([(0, 1), (1, 1)]));
            assert!(bytes.contains(&heap.stats()?.live_bytes), "{:?}", heap.stats()?);
            map.clear()?;
            assert!(map.is_empty()?);
            assert_empty(&heap)?;
        }
        let mut map = heap.hash_map_with_capacity(usize::MAX)?;
        assert_eq!(run(&heap, &module, Grid::covering(1), &mut map, &calls(Call::ADD, [5, 5]))?, [ABSENT, 1]);
        Ok(())
    }

    fn try_calls_that_find_no_room_fail_nothing_and_lose_nothing(device: Device) -> Result<()> {
        let (heap, module) = setup(&device, MIB)?;
        assert!(count_until_full(&heap, &module, Grid::covering(scaled(&device, 999, 80_000)), 40_000)? >= 12_000);
        assert_empty(&heap)
    }

    fn a_map_that_has_run_out_goes_on_once_the_heap_has_grown(device: Device) -> Result<()> {
        let heap = device.growable_heap(2 * MIB, 64 * MIB)?;
        let module = device.load(include_ptx!("tests/kernels"), &heap)?;
        let (mut map, calls) = (heap.hash_map()?, calls(Call::INSERT, 0..70_000));
        let error = run(&heap, &module, Grid::covering(999), &mut map, &calls).unwrap_err();
        let failure = error.failure().unwrap();
        assert!(matches!(failure.cause, Cause::OutOfMemory { size, .. } if size >= MIB as _), "{error}");
        assert!(failure.site.as_ref().unwrap().file.ends_with("maps.rs"), "{error}");
        let kept = contents(&map)?;

        heap.grow_to(32 * MIB)?;
        let answers = run(&heap, &module, Grid::covering(999), &mut map, &calls)?;
        assert!((0..).zip(answers).all(|(key, answer)| answer == *kept.get(&key).unwrap_or(&ABSENT)));
        heap.trim()?;
        assert!(heap.capacity() < 32 * MIB && contents(&map)? == HashMap::from_iter((0..70_000).map(|key| (key, 1))));

        assert!(heap.reset().unwrap_err().to_string().contains("`Map`"));
        drop(map);
        assert_empty(&heap).and_then(|()| heap.reset())
    }

    fn threads_that_panic_between_calls_hang_nobody(device: Device) -> Result<()> {
        let (heap, module) = setup(&device, MIB)?;
        let (mut map, mut calls) = (heap.hash_map()?, calls(Call::ADD, 0..6000));
        calls[3000..].iter_mut().step_by(7).for_each(|call| call.kind = Call::KINDS);
        let error = run(&heap, &module, Grid::blocks(30).block(100), &mut map, &calls).unwrap_err();
        assert!(matches!(error.failure().unwrap().cause, Cause::Panic { .. }), "{error}");
        let added = HashSet::<_>::from_iter(calls.iter().filter(|call| call.kind == Call::ADD).map(|call| call.key));
        assert!(HashSet::from_iter(contents(&map)?.into_keys()) == added);
        Ok(())
    }

    fn a_map_of_another_heap_is_refused(device: Device) -> Result<()> {
        let (heap, module) = setup(&device, MIB)?;
        let mut map = device.heap(MIB)?.hash_map()?;
        let error = run(&heap, &module, Grid::covering(1), &mut map, &calls(Call::ADD, [1])).unwrap_err();
        assert!(error.to_string().contains("belongs to another heap"), "{error}");
        assert_eq!(map.read()?, []);
        Ok(())
    }
}
