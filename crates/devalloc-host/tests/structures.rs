//! Safe programs that try to break pools and maps.

use std::fmt::Debug;
use std::thread::scope;

use devalloc::Ordering::Relaxed;
use devalloc::{AtomicFields, Map, MapView, Pod, Pool, PoolView, Ref, Warp, Zeroable, thread};
use devalloc_host::{Cause, Device, Grid, Heap, Module, Ptx, Result};

fn setup(device: &Device) -> Result<(Heap, Module)> {
    let heap = device.growable_heap(4 << 20, 16 << 20)?;
    // SAFETY: the CPU device runs no PTX.
    let module = device.load(unsafe { Ptx::from_static("") }, &heap)?;
    Ok((heap, module))
}

/// The plain device, and some seeded ones.
fn devices() -> impl Iterator<Item = Result<Device>> {
    [Device::cpu()].into_iter().chain((0..3).map(Device::cpu_seeded))
}

fn assert_empty(heap: &Heap) -> Result<()> {
    assert_eq!(heap.stats()?.live_blocks, 0);
    heap.verify()
}

/// A value whose every byte is `byte`.
fn filled<T: Pod>(byte: usize) -> T {
    bytemuck::pod_read_unaligned(&vec![byte as u8; size_of::<T>()])
}

#[derive(Clone, Copy, Pod, Zeroable, AtomicFields, PartialEq, Debug)]
#[repr(C, align(8192))]
struct Page([u64; 1024]);

#[derive(Clone, Copy, Pod, Zeroable, PartialEq, Debug)]
#[repr(C, align(256))]
struct Line([u8; 256]);

#[test]
fn nodes_of_odd_types_are_aligned_and_whole() -> Result<()> {
    #[derive(Clone, Copy, Pod, Zeroable, AtomicFields, PartialEq, Debug)]
    #[repr(C)]
    struct Nothing;

    #[derive(Clone, Copy, Pod, Zeroable, AtomicFields, PartialEq, Debug)]
    #[repr(C, packed(4))]
    struct Gaps([u32; 0], u32, Nothing, [f32; 2]);

    fn make<T: AtomicFields + PartialEq>(pool: Pool<T>) {
        let node = pool.alloc(filled(thread::index()));
        assert!(T::load_from(&pool[node]) == filled(thread::index()));
    }

    fn check<T: AtomicFields + PartialEq>(nodes: PoolView<T>) {
        let node = std::ptr::from_ref(&nodes[Ref::from_index(thread::index())]);
        assert!(std::hint::black_box(node).is_aligned());
    }

    let device = Device::cpu()?;
    device.set_stack_size(512 << 10)?;
    let (heap, module) = setup(&device)?;
    macro_rules! check {
        ($($type:ty),*) => {$({
            #[devalloc::kernel]
            fn make_one(pool: Pool<$type>) {
                make(pool);
            }
            #[devalloc::kernel]
            fn check_one(nodes: PoolView<$type>) {
                check(nodes);
            }
            let (mut pool, grid) = (heap.pool()?, Grid::blocks(3).block(3));
            module.launch(make_one, grid, (&mut pool,))?;
            module.launch(check_one, grid, (&pool,))?;
            let nodes = pool.read()?;
            assert!(nodes.len() == 9 && (0..9).all(|i| nodes.contains(&Some(filled(i)))));
        })*};
    }
    check!(Page, Gaps, u32);
    assert_eq!((heap.pool::<Nothing>()?.read()?, heap.hash_map::<(), u32>()?.read()?), (vec![], vec![]));
    assert_empty(&heap)
}

#[test]
fn keys_of_odd_types_stay_apart_from_their_values() -> Result<()> {
    let (heap, module) = setup(&Device::cpu_seeded(1)?)?;
    macro_rules! check {
        ($($key:ty => $value:ty),*) => {$({
            #[devalloc::kernel]
            fn add(map: Map<$key, $value>) {
                assert_eq!(map.insert(filled(255 - thread::index()), filled(thread::index())), None);
            }
            #[devalloc::kernel]
            fn find(map: MapView<$key, $value>) {
                assert_eq!(map.get(filled(255 - thread::index())), Some(&filled(thread::index())));
            }
            let (mut map, grid) = (heap.hash_map()?, Grid::blocks(2).block(35));
            module.launch(add, grid, (&mut map,))?;
            module.launch(find, grid, (&map,))?;
            let entries = map.read()?;
            assert!(entries.len() == 70 && (0..70).all(|i| entries.contains(&(filled(255 - i), filled(i)))));
        })*};
    }
    check!(u8 => u64, [u8; 5] => u32, [u8; 9] => Ref<Page>, u32 => u64, u128 => u32, Line => u64);
    assert_empty(&heap)
}

#[test]
fn a_node_may_call_itself_self_and_have_any_name() -> Result<()> {
    #[derive(Clone, Copy, Pod, Zeroable, AtomicFields, PartialEq, Debug)]
    #[repr(C)]
    #[allow(non_camel_case_types)]
    struct r#struct {
        r#type: [u32; Self::WORDS],
        _fields: [Ref<Self>; 2],
    }

    impl r#struct {
        const WORDS: usize = 3;
    }

    #[derive(Clone, Copy, Pod, Zeroable, AtomicFields)]
    #[repr(transparent)]
    struct Links<const N: usize>([Ref<Self>; N]);

    #[devalloc::kernel]
    fn link(pool: Pool<r#struct>, links: Pool<Links<2>>) {
        let node = pool.alloc(r#struct { r#type: [1, 2, 3], _fields: [Ref::NULL; 2] });
        pool[node]._fields[1].store(node, Relaxed);
        links[links.alloc(Links::zeroed())].0[0].store(Ref::<Links<2>>::NULL, Relaxed);
    }

    let (heap, module) = setup(&Device::cpu()?)?;
    let mut pool = heap.pool()?;
    module.launch(link, Grid::blocks(1).block(1), (&mut pool, &mut heap.pool()?))?;
    assert_eq!(pool.read()?, [Some(r#struct { r#type: [1, 2, 3], _fields: [Ref::NULL, Ref::from_index(0)] })]);
    Ok(())
}

#[test]
fn the_message_of_a_panic_may_read_a_pool_or_a_map() -> Result<()> {
    #[devalloc::kernel]
    fn complain(pool: Pool<u32>, map: Map<u32, u32>) {
        let (node, value) = (pool.alloc(7), std::fmt::from_fn(|f| map.get(1).fmt(f)));
        map.insert(1, 2);
        thread::barrier();
        // Whenever the plain device would switch threads, one of them is at its message.
        (0..16 * thread::index()).for_each(|_| _ = pool[node].load(Relaxed));
        panic!("{:?} {value}", [&pool[node]; 8]);
    }

    for device in devices() {
        let (heap, module) = setup(&device?)?;
        let (mut pool, mut map) = (heap.pool()?, heap.hash_map()?);
        let error = module.launch(complain, Grid::blocks(1).block(70), (&mut pool, &mut map)).unwrap_err();
        assert!(error.to_string().contains("7, 7] Some(2)"), "{error}");
        assert_eq!((pool.len()?, map.read()?), (70, vec![(1, 2)]));
    }
    Ok(())
}

#[test]
fn threads_that_panic_or_are_in_a_deadlock_may_still_call_while_they_unwind() -> Result<()> {
    struct Guard<'a>(Pool<'a, u64>, Map<'a, u64, Ref<u64>>);

    impl Drop for Guard<'_> {
        fn drop(&mut self) {
            let key = thread::index() as u64;
            self.0.free(self.0.alloc(0));
            self.1.insert(key, self.0.alloc(key));
        }
    }

    #[devalloc::kernel]
    fn fail(pool: Pool<u64>, map: Map<u64, Ref<u64>>) {
        let _guard = Guard(pool, map);
        match thread::index() % 4 {
            0 => panic!(),
            1 => thread::barrier(),
            2 => Warp::all().sync(),
            _ => {}
        }
    }

    for device in devices() {
        let (heap, module) = setup(&device?)?;
        let (mut pool, mut map) = (heap.pool()?, heap.hash_map()?);
        assert!(module.launch(fail, Grid::blocks(5).block(40), (&mut pool, &mut map)).is_err());
        let (nodes, entries) = (pool.read()?, map.read()?);
        assert_eq!((pool.len()?, entries.len()), (200, 200));
        assert!(entries.iter().all(|&(key, node)| nodes[node.index()] == Some(key)));
    }
    Ok(())
}

/// Each thread makes nodes and keys, and does not mind if there is no room.
#[devalloc::kernel]
fn fill(count: usize, pool: Pool<[u32; 64]>, map: Map<u64, Ref<[u32; 64]>>) {
    for key in (thread::index()..count).step_by(thread::count()) {
        if let Ok(node) = pool.try_alloc([key as u32; 64])
            && map.try_insert_if_absent(key as u64, node) != Ok(None)
        {
            pool.free(node);
        }
    }
}

/// Returns the number of keys, each of which must have its node from [`fill`].
fn count(pool: &devalloc_host::Pool<[u32; 64]>, map: &devalloc_host::Map<u64, Ref<[u32; 64]>>) -> Result<usize> {
    let (nodes, entries) = (pool.read()?, map.read()?);
    assert!(entries.iter().all(|&(key, node)| nodes[node.index()] == Some([key as u32; 64])));
    assert_eq!(pool.len()?, entries.len());
    Ok(entries.len())
}

#[test]
fn a_failure_voids_the_launches_behind_it_but_no_upkeep() -> Result<()> {
    #[devalloc::kernel]
    fn exhaust(pool: Pool<[u32; 64]>, map: Map<u64, Ref<[u32; 64]>>) {
        while pool.try_alloc([0; 64]).is_ok() {}
        (0..1 << 20).for_each(|key| _ = map.insert(key, Ref::NULL));
    }

    let (heap, module) = setup(&Device::cpu()?)?;
    let ((mut pool, mut map), grid) = ((heap.pool()?, heap.hash_map()?), Grid::blocks(2).block(33));
    let (mut dropped, mut forgotten) = (heap.pool()?, heap.hash_map()?);
    module.enqueue(fill, grid, (100usize, &mut dropped, &mut forgotten))?;
    module.enqueue(exhaust, Grid::blocks(1).block(1), (&mut pool, &mut map))?;
    module.enqueue(fill, grid, (200usize, &mut dropped, &mut forgotten))?;
    pool.clear().and_then(|()| map.clear())?;
    drop(dropped);
    assert!(matches!(map.read().unwrap_err().failure().unwrap().cause, Cause::OutOfMemory { .. }));
    assert_eq!((count(&pool, &map)?, forgotten.len()?, heap.stats()?.live_blocks), (0, 100, 1));

    std::mem::forget(forgotten);
    module.launch(fill, grid, (300usize, &mut pool, &mut map))?;
    assert_eq!(count(&pool, &map)?, 300);
    drop((pool, map));
    assert!(heap.reset().is_err());
    heap.verify()
}

#[test]
fn host_threads_may_grow_trim_and_reset_the_heap_under_each_others_structures() -> Result<()> {
    let (heap, module) = setup(&Device::cpu()?)?;
    let work = || -> Result<usize> {
        let mut keys = 0;
        for round in 0..6 {
            let (mut pool, mut map) = (heap.pool()?, heap.hash_map_with_capacity([0, usize::MAX][round % 2])?);
            for step in 1..3 {
                module.enqueue(fill, Grid::blocks(3).block(20), (step * 600usize, &mut pool, &mut map))?;
                assert!(heap.reset().is_err());
                if (round + step) % 2 == 0 { heap.trim() } else { heap.grow_to(8 << 20) }?;
                keys += count(&pool, &map)?;
            }
            module.enqueue(fill, Grid::blocks(3).block(20), (1500usize, &mut pool, &mut map))?;
            drop((pool, map));
            _ = heap.reset();
        }
        Ok(keys)
    };
    let keys = scope(|scope| [(); 3].map(|()| scope.spawn(work)).map(|thread| thread.join().unwrap()));
    assert!(keys.into_iter().sum::<Result<usize>>()? > 0);
    assert_empty(&heap)
}
