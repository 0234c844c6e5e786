//! Pools, against a shadow of what each thread holds.

use std::fmt::Debug;

use bytemuck::Zeroable;
use devalloc::{AtomicFields, Kernel, Own, PoolView, Ref};
use devalloc_host::{Buffer, Cause, Device, Grid, Heap, Module, Pool, Result, include_ptx};
use fastrand::Rng;
use test_kernels::lists::element;
use test_kernels::pools::*;

use crate::common::{assert_empty, on_both, setup};
use crate::rig::{MIB, Rig, alloc, scaled};

type Step<T> = Kernel<(devalloc::__internal::SliceOf<u32>, u32, Own<'static, Ref<T>>, devalloc::Pool<'static, T>)>;
type Kernels<T> = (Step<T>, Kernel<(PoolView<'static, T>, Own<'static, T>)>);

pub const NARROW: Kernels<Narrow> = (step_narrow, copy_narrow);
pub const BROAD: Kernels<Broad> = (step_broad, copy_broad);

/// A pool with a place for one node for each thread, which is checked after every step.
struct Shadow<'a, T: 'static> {
    device: &'a Device,
    module: &'a Module,
    kernels: Kernels<T>,
    pool: Pool<T>,
    places: Buffer<Ref<T>>,
    values: Vec<Option<T>>,
    steps: u32,
}

impl<'a, T: AtomicFields + PartialEq + Debug> Shadow<'a, T> {
    fn new(heap: &'a Heap, module: &'a Module, kernels: Kernels<T>, threads: usize) -> Result<Self> {
        let (device, pool, values) = (heap.device(), heap.pool()?, vec![None; threads]);
        Ok(Self { device, module, kernels, pool, places: device.zeros(threads)?, values, steps: 0 })
    }

    /// Each thread makes the call for its number and for whether it has a node. Returns how many got none.
    fn step(&mut self, mut call: impl FnMut(usize, bool) -> u32) -> Result<usize> {
        let calls: Vec<_> = self.values.iter().enumerate().map(|(i, value)| call(i, value.is_some())).collect();
        let (first, grid) =
            (self.steps * 77_777, Grid::covering(calls.len()).block([64, 33, 7][self.steps as usize % 3]));
        self.module.launch(
            self.kernels.0,
            grid,
            (&self.device.upload(&calls)?, first, &mut self.places, &mut self.pool),
        )?;
        self.steps += 1;

        let (mut expected, mut refused) = (vec![None; self.pool.index_bound()?], 0);
        for (i, place) in self.places.read()?.into_iter().enumerate() {
            let value = &mut self.values[i];
            value.take_if(|_| calls[i] & FREE != 0);
            if calls[i] & MAKE != 0 && value.is_none() {
                *value = (!place.is_null()).then(|| element(first + i as u32));
                refused += usize::from(place.is_null());
            }
            if let Some(value) = *value {
                assert_eq!(expected[place.index()].replace(value), None, "{place:?} has two owners");
            }
        }
        assert!(self.pool.read()? == expected);
        assert_eq!(self.pool.len()?, expected.iter().flatten().count());

        let mut copies = self.device.zeros(expected.len() + 100)?;
        self.module.launch(self.kernels.1, Grid::covering(copies.len()), (&self.pool, &mut copies))?;
        expected.resize(copies.len(), None);
        assert!(copies.read()?.into_iter().eq(expected.into_iter().map(|value| value.unwrap_or(T::zeroed()))));
        Ok(refused)
    }
}

pub fn check_random_calls<T>(device: &Device, kernels: Kernels<T>, threads: usize, seed: u64) -> Result<()>
where
    T: AtomicFields + PartialEq + Debug,
{
    let ((heap, module), mut rng) = (setup(device, 4 * MIB + 8 * threads * size_of::<T>())?, Rng::with_seed(seed));
    let mut shadow = Shadow::new(&heap, &module, kernels, threads)?;
    for _ in 0..3 {
        assert_eq!(shadow.step(|_, _| rng.u32(..4))?, 0);
    }
    shadow.step(|_, _| MAKE)?;
    let (bound, bytes) = (shadow.pool.index_bound()?, heap.stats()?.live_bytes);
    assert!(bytes >= (threads * size_of::<T>()) as u64);
    shadow.step(|_, _| FREE)?;
    assert!(shadow.pool.is_empty()?);
    shadow.step(|_, _| MAKE)?;
    assert_eq!((shadow.pool.index_bound()?, heap.stats()?.live_bytes), (bound, bytes), "freed nodes are reused");
    drop(shadow);
    assert_empty(&heap)
}

/// More `threads` ask than a heap with so much `room` can serve. Every node that is freed then serves again.
pub fn check_full_heap(device: &Device, room: usize, threads: usize) -> Result<()> {
    let mut rig = Rig::new(device, room + MIB, 1)?;
    assert_eq!(rig.step(&[alloc(MIB)])?, 1);
    let mut shadow = Shadow::new(&rig.heap, &rig.module, BROAD, threads)?;
    let refused = shadow.step(|_, _| MAKE)?;
    assert!(refused > 0 && (threads - refused) * size_of::<Broad>() > room / 8, "{refused}");
    assert_eq!(shadow.step(|_, has_node| if has_node { FREE | MAKE } else { 0 })?, 0);
    assert_eq!(shadow.step(|_, has_node| if has_node { FREE | MAKE } else { MAKE })?, refused);
    shadow.step(|i, _| if i % 3 == 0 { FREE } else { 0 })?;
    assert_eq!(shadow.step(|_, _| MAKE)?, refused);
    drop(shadow);
    rig.finish()
}

/// Whatever `Ref`s a launch forges, the pool's neighbours stay whole, and it hands out no live node.
pub fn check_forgery(device: &Device, threads: usize, seed: u32) -> Result<()> {
    let mut rig = Rig::new(device, 2 * MIB + 512 * threads, 8)?;
    rig.step(&[alloc(8192), alloc(16_384)])?;
    let mut pool = rig.heap.pool()?;
    for bound in [4, threads as u32, 8 * threads as u32, u32::MAX] {
        let result = rig.module.launch(forge, Grid::covering(threads).block(48), (seed, bound, &mut pool));
        assert!(matches!(cause(result), Cause::NoNode { .. }));
        assert_eq!(pool.read()?.iter().flatten().count(), pool.len()?);
    }
    let (before, count) = (pool.read()?, pool.index_bound()? - pool.len()? + 50);
    let (calls, mut places) = (device.upload(&vec![MAKE; count])?, device.zeros(count)?);
    rig.module.launch(step_narrow, Grid::covering(count), (&calls, 0u32, &mut places, &mut pool))?;
    let mut indices: Vec<_> = places.read()?.into_iter().map(Ref::index).collect();
    indices.sort_unstable();
    assert!(indices.into_iter().eq((0..before.len() + 50).filter(|&i| before.get(i).is_none_or(Option::is_none))));
    drop(pool);
    rig.finish()
}

#[track_caller]
fn cause(result: Result<()>) -> Cause {
    let error = result.unwrap_err();
    let failure = error.failure().expect("a kernel's failure");
    assert!(failure.site.as_ref().is_some_and(|site| site.file.ends_with("pools.rs")), "{error}");
    failure.cause.clone()
}

on_both! {
    fn narrow_nodes_follow_their_shadow(device: Device) -> Result<()> {
        check_random_calls(&device, NARROW, scaled(&device, 5000, 400_000), 1)
    }

    fn broad_nodes_follow_their_shadow(device: Device) -> Result<()> {
        check_random_calls(&device, BROAD, scaled(&device, 1000, 20_000), 2)
    }

    fn a_pool_in_a_full_heap_loses_nothing_and_reuses_every_freed_node(device: Device) -> Result<()> {
        check_full_heap(&device, scaled(&device, MIB / 4, 8 * MIB), scaled(&device, 3000, 100_000))
    }

    fn forged_refs_harm_neither_the_pool_nor_the_heap(device: Device) -> Result<()> {
        check_forgery(&device, scaled(&device, 500, 100_000), 1)
    }

    fn a_ref_that_names_no_node_fails_the_launch_and_changes_nothing(device: Device) -> Result<()> {
        let ((heap, module), one) = (setup(&device, MIB)?, Grid::blocks(1).block(1));
        let (mut shadow, mut count) = (Shadow::new(&heap, &module, NARROW, 3)?, device.zeros(1)?);
        for _ in 0..2 {
            for index in [None, Some(5000), Some(1 << 31), Some(u32::MAX as usize - 1)] {
                let (node, pool) = (index.map_or(Ref::NULL, Ref::from_index), &mut shadow.pool);
                let is_named = |result| matches!(cause(result), Cause::NoNode { index: found, .. } if found == index);
                assert!(is_named(module.launch(count_in_node, one, (node, &mut *pool))));
                assert!(is_named(module.launch(read_node, one, (node, &*pool, &mut count))));
                let freed = module.launch(free_node, one, (node, pool));
                assert!(if node.is_null() { freed.is_ok() } else { is_named(freed) });
            }
            shadow.step(|_, _| MAKE)?;
        }
        let never_made = module.launch(free_node, one, (Ref::from_index(3), &mut shadow.pool));
        assert!(cause(never_made).to_string().contains("node 3, which is not live"));

        let node = shadow.places.read()?[0];
        module.launch(count_in_node, Grid::blocks(4).block(25), (node, &mut shadow.pool))?;
        module.launch(read_node, one, (node, &shadow.pool, &mut count))?;
        assert_eq!(count.read()?, [shadow.values[0].unwrap().count + 100]);
        let twice = module.launch(free_node, Grid::blocks(4).block(25), (node, &mut shadow.pool));
        assert!(matches!(cause(twice), Cause::NoNode { .. }));
        assert_eq!(shadow.pool.len()?, 2);
        Ok(())
    }

    fn pools_go_on_after_the_heap_has_grown_and_give_it_back(device: Device) -> Result<()> {
        let heap = device.growable_heap(MIB, 64 * MIB)?;
        let (module, threads) = (device.load(include_ptx!("tests/kernels"), &heap)?, 70_000);
        let (mut odd, mut even, mut places) = (heap.pool()?, heap.pool()?, device.zeros(threads)?);
        let grid = Grid::covering(threads);
        while let error @ Err(_) = module.launch(make_in_either, grid, (&mut places, &mut odd, &mut even)) {
            assert!(matches!(cause(error), Cause::OutOfMemory { .. }));
            heap.grow_to(4 * heap.capacity())?;
        }
        assert!(heap.capacity() > MIB);
        heap.trim()?;
        let nodes = [even.read()?, odd.read()?];
        for (i, place) in places.read()?.into_iter().enumerate() {
            assert_eq!(nodes[i % 2][place.index()], Some(Narrow { count: i as u32, ..Narrow::zeroed() }));
        }
        assert_eq!([odd.len()?, even.len()?], [threads / 2; 2]);

        assert!(heap.reset().unwrap_err().to_string().contains("`Pool` (2)"));
        odd.clear()?;
        assert_eq!((odd.read()?, odd.index_bound()?), (vec![], 0));
        drop(even);
        assert_empty(&heap)?;
        heap.trim()?;
        assert_eq!(heap.capacity(), MIB);
        drop(odd);
        heap.reset()
    }

    fn a_pool_needs_no_module_and_is_refused_by_another_heaps(device: Device) -> Result<()> {
        let (mut pool, (_heap, module)) = (device.heap(MIB)?.pool()?, setup(&device, MIB)?);
        let written = module.launch(free_node, Grid::covering(1), (Ref::NULL, &mut pool));
        let read = module.launch(copy_narrow, Grid::covering(1), (&pool, &mut device.zeros(1)?));
        assert!([written, read].iter().all(|result| result.as_ref().unwrap_err().to_string().contains("another heap")));
        assert_eq!(pool.read()?, []);
        Ok(())
    }
}
