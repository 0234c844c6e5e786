//! Safe programs that try for undefined behaviour, and the traits that decide what safe code can do.

use std::cell::Cell;
use std::fmt::Debug;
use std::ops::{Bound, RangeBounds};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use devalloc::{
    Append, Arena, Atomic, BlockList, List, ListMut, Own, OwnList, Scatter, Shared, SharedAtomic, SharedHeap, TeamList,
    ThreadBlock, Warp, WarpList, thread,
};
use devalloc_host::{
    Binding, Buffer, Cause, Device, Error, Failure, Gathered, Grid, Heap, Lists, Module, Ptx, Result, Slice, SliceMut,
    Stats,
};

fn setup(device: &Device) -> Result<(Heap, Module)> {
    let heap = device.heap(1 << 20)?;
    // SAFETY: the CPU device runs no PTX.
    let module = device.load(unsafe { Ptx::from_static("") }, &heap)?;
    Ok((heap, module))
}

#[test]
fn parameters_stay_with_their_thread() {
    /// The call is ambiguous, and does not compile, for a type that is `Send` or `Sync`.
    trait Stays<Because> {
        fn check() {}
    }
    impl<T> Stays<()> for T {}
    impl<T: Send> Stays<u8> for T {}
    impl<T: Sync> Stays<u16> for T {}
    fn debug<T: Debug>() {}

    macro_rules! check {
        ($($type:ty),*) => { $(<$type as Stays<_>>::check(); debug::<$type>();)* };
    }
    check!(Own<u32>, Scatter<u32>, OwnList<u32>, ListMut<u32>, List<u32>, Append<u32>, devalloc::Heap, Warp);
    check!(Shared<u32>, SharedAtomic<u32>, Arena, SharedHeap);
    check!(WarpList<u32>, BlockList<u32>, TeamList<u32>, ThreadBlock);
    check!(devalloc::Pool<u32>, devalloc::PoolView<u32>, devalloc::Map<u32, u32>, devalloc::MapView<u32, u32>);
}

#[test]
fn handles_go_to_any_thread() {
    fn check<T: Send + Sync + Debug>() {}
    check::<(Device, Heap, Module, Ptx, Binding, Grid, Error, Failure, Stats)>();
    check::<(Buffer<u32>, Slice<u32>, SliceMut<u32>, Lists<u32>, Gathered<u32>, devalloc::Kernel<(Own<u32>,)>)>();
    check::<(devalloc_host::Pool<u32>, devalloc_host::Map<u32, u32>, devalloc_host::Entries<u32, u32>)>();
}

#[test]
fn a_range_that_changes_its_answer_stays_inside_the_buffer() -> Result<()> {
    /// Starts at 3 for the first who asks, and at 0 from then on.
    struct Shifty(Cell<bool>);

    impl RangeBounds<usize> for Shifty {
        fn start_bound(&self) -> Bound<&usize> {
            Bound::Included(if self.0.replace(true) { &0 } else { &3 })
        }

        fn end_bound(&self) -> Bound<&usize> {
            Bound::Unbounded
        }
    }

    let buffer = Device::cpu()?.upload(&[1u32, 2, 3, 4])?;
    assert_eq!(buffer.slice(Shifty(false.into())).read()?, [4]);
    Ok(())
}

#[test]
fn threads_in_a_deadlock_unwind_before_the_launch_ends() -> Result<()> {
    static DROPPED: AtomicUsize = AtomicUsize::new(0);

    /// Stands for `std::thread::scope`, whose threads may borrow a parameter until it is left.
    struct Guard;

    impl Drop for Guard {
        fn drop(&mut self) {
            Warp::all().sync();
            DROPPED.fetch_add(1, Relaxed);
        }
    }

    #[devalloc::kernel]
    fn wait_apart(heap: devalloc::Heap) {
        let _guard = devalloc::allocator_api2::boxed::Box::new_in(Guard, heap);
        if thread::lane().is_multiple_of(3) {
            thread::barrier()
        } else {
            Warp::all().sync()
        }
        thread::barrier();
    }

    for device in [Device::cpu()?, Device::cpu_seeded(1)?] {
        let (heap, module) = setup(&device)?;
        let error = module.launch(wait_apart, Grid::blocks(9).block(40), (&heap,)).unwrap_err();
        assert!(matches!(error.failure().unwrap().cause, Cause::Deadlock), "{error}");
        assert_eq!((DROPPED.swap(0, Relaxed), heap.stats()?.live_blocks), (9 * 40, 0));
        heap.verify()?;
    }
    Ok(())
}

#[test]
fn a_panic_whose_payload_panics_ends_only_its_thread() -> Result<()> {
    struct Bomb;

    impl Drop for Bomb {
        fn drop(&mut self) {
            std::panic::panic_any(Bomb);
        }
    }

    #[devalloc::kernel]
    fn throw(passed: &[Atomic<u32>]) {
        if thread::index() == 0 {
            std::panic::panic_any(Bomb);
        }
        passed[0].fetch_add(1, Relaxed);
    }

    let device = Device::cpu()?;
    let ((heap, module), mut passed) = (setup(&device)?, device.zeros::<u32>(1)?);
    let error = module.launch(throw, Grid::covering(256), (&mut passed,)).unwrap_err();
    assert!(matches!(error.failure().unwrap().cause, Cause::Panic { .. }), "{error}");
    assert_eq!(passed.read()?, [255]);
    heap.verify()
}

#[test]
fn a_warp_that_another_thread_left_behind_does_not_disturb_the_allocator() -> Result<()> {
    static ALLOCATED: AtomicU32 = AtomicU32::new(0);
    thread_local!(static LEFT: Cell<Option<Warp>> = const { Cell::new(None) });

    #[devalloc::kernel]
    fn meddle(lists: Append<u32>) {
        if thread::lane() < 16 {
            LEFT.set(Some(Warp::active()));
            lists.push(thread::index(), 7);
            ALLOCATED.fetch_add(1, Relaxed);
        } else if let Some(warp) = LEFT.get() {
            warp.shuffle(u32::MAX, 0);
        }
    }

    for seed in 0..20 {
        let (heap, module) = setup(&Device::cpu_seeded(seed)?)?;
        let mut lists = heap.lists(16)?;
        // The meddlers may wait for ever, which fails the launch.
        let result = module.launch(meddle, Grid::blocks(1).block(32), (&mut lists,));
        assert!(result.err().is_none_or(|error| matches!(error.failure().unwrap().cause, Cause::Deadlock)));
        assert_eq!((ALLOCATED.swap(0, Relaxed), lists.read()?), (16, vec![vec![7]; 16]));
        heap.verify()?;
    }
    Ok(())
}

#[test]
fn sizes_that_overflow_are_refused() -> Result<()> {
    #[devalloc::kernel]
    fn ask(lists: OwnList<u64>, _tile: Shared<u64>, mut arena: Arena) {
        let Some((_, mut list)) = lists.mine() else { return };
        list.push(1);
        for count in [usize::MAX, usize::MAX / 8 + 1, (1 << 32) + 1] {
            assert!(list.try_reserve(count).is_err() && list.try_resize(count, 0).is_err());
            assert!(arena.try_slice::<u64>(count).is_err() && devalloc::alloc_array::<u64>(count).is_null());
            assert!(devalloc::alloc_aligned(count, 1 << 63).is_null());
        }
    }

    let device = Device::cpu()?;
    let (heap, module) = setup(&device)?;
    let mut lists = heap.lists(1)?;
    for count in [usize::MAX, usize::MAX / 8 + 1] {
        assert!(device.zeros::<u64>(count).is_err() && heap.lists::<u64>(count).is_err());
    }
    for (elements, bytes) in [(usize::MAX / 8 + 1, 0), (1 << 32, 0), (1, usize::MAX), (1, 1 << 32)] {
        let refused = module.launch(ask, Grid::covering(1), (&mut lists, elements, bytes));
        assert!(matches!(refused, Err(Error::SharedMemory { .. })), "{refused:?}");
    }
    module.launch(ask, Grid::covering(1), (&mut lists, 1, 64))?;
    assert_eq!(lists.read()?, [[1]]);
    heap.verify()
}

#[test]
fn empty_and_over_aligned_elements_get_their_due() -> Result<()> {
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C, align(131072))]
    struct Page([u8; 1 << 17]);

    #[devalloc::kernel]
    fn check(pages: &[Page], lists: OwnList<Page>) {
        let Some((_, mut list)) = lists.mine() else { return };
        let empty = list.as_ptr();
        list.extend_from_slice(pages);
        assert!([pages.as_ptr(), empty, list.as_ptr()].iter().all(|start| start.is_aligned()));
    }

    let device = Device::cpu()?;
    let (heap, module) = setup(&device)?;
    let mut lists = heap.lists(2)?;
    module.launch(check, Grid::covering(2), (&device.zeros(1)?, &mut lists))?;
    assert_eq!(lists.lengths()?, [1, 1]);
    assert_eq!(device.upload(&[(); 3])?.slice(1..).read()?, [(); 2]);
    assert_eq!(heap.lists::<()>(2)?.read()?, [[], []]);
    heap.verify()
}

#[test]
fn the_cpu_device_takes_parameters_that_no_gpu_would() -> Result<()> {
    #[devalloc::kernel]
    fn last(table: [u32; 10_000], found: Own<u32>) {
        *found.mine().unwrap().1 = table[9_999];
    }

    let device = Device::cpu()?;
    let (mut found, table) = (device.zeros(1)?, std::array::from_fn(|i| i as u32));
    setup(&device)?.1.launch(last, Grid::blocks(1).block(1), (table, &mut found))?;
    assert_eq!(found.read()?, [9_999]);
    Ok(())
}

#[test]
fn a_thread_that_unwinds_out_of_a_teams_call_has_lost_the_list() -> Result<()> {
    static LOST: AtomicU32 = AtomicU32::new(0);

    #[devalloc::kernel]
    fn escape(lists: BlockList<u32>) {
        let Some((_, mut list)) = lists.mine() else { return };
        let mut fails = |work: &dyn Fn(&mut TeamList<u32>)| catch_unwind(AssertUnwindSafe(|| work(&mut list))).is_err();
        let failed = fails(&|list| list.retain(|_| thread::in_block() != 1 || panic!())) && fails(&|list| list.sort());
        LOST.fetch_add((failed && list.is_empty()).into(), Relaxed);
    }

    for seed in 0..5 {
        let (heap, module) = setup(&Device::cpu_seeded(seed)?)?;
        let mut lists = heap.lists_from([[3, 1, 2, 0]])?;
        assert!(module.launch(escape, Grid::blocks(1).block(4), (&mut lists,)).is_err());
        assert_eq!((LOST.swap(0, Relaxed), lists.read()?), (4, vec![vec![3, 1, 2, 0]]));
    }
    Ok(())
}

#[test]
fn no_other_call_passes_for_a_teams() -> Result<()> {
    /// The first thread holds on to its slice, and answers whatever the second waits in with what that has passed.
    #[devalloc::kernel]
    fn pretend(of_warps: WarpList<u32>, of_blocks: BlockList<u32>) {
        let in_warp = !of_warps.is_empty();
        let Some((_, mut list)) = of_warps.mine().or(of_blocks.mine()) else { return };
        if thread::in_block() == 1 {
            return list.extend(0..1000);
        }
        let (held, mut last) = (&list[..], [0; 2]);
        for _ in 0..100 {
            if in_warp {
                last = last.map(|word: u32| Warp::all().shuffle(word, 1));
            } else {
                thread::barrier();
            }
            assert_eq!(held, [7]);
        }
    }

    let (heap, module) = setup(&Device::cpu()?)?;
    let (mut lists, mut none, grid) = (heap.lists_from([[7]])?, heap.lists(0)?, Grid::blocks(1).block(2));
    let in_warp = module.launch(pretend, grid, (&mut lists, &mut none)).unwrap_err();
    assert!(matches!(in_warp.failure().unwrap().cause, Cause::Deadlock), "{in_warp}");
    let in_block = module.launch(pretend, grid, (&mut none, &mut lists)).unwrap_err();
    assert!(matches!(in_block.failure().unwrap().cause, Cause::OutOfStep), "{in_block}");
    assert_eq!(lists.read()?, [[7]]);
    Ok(())
}
