//! The promises on work and footprint, in counts of atomic accesses and of slabs, and races that are one access wide.

use crate::stepped::{Heap, SLAB, alloc, free, slab};

/// A size whose spans have two slabs.
const IN_TWO_SLABS: usize = 6656;

/// Half of the slabs are vacant, in extents of two that start at odd numbers.
fn is_in_an_odd_pair(slab: usize) -> bool {
    matches!(slab % 4, 1 | 2)
}

#[test]
fn the_work_of_a_request_grows_with_the_logarithm_of_the_heap() {
    let requests = [
        ("a run that fits", (|| alloc(2 * SLAB) != 0) as fn() -> bool),
        ("a run that does not", || alloc(3 * SLAB) == 0),
        ("an aligned run that does not", || devalloc::alloc_aligned(2 * SLAB, 2 * SLAB).is_null()),
        ("a slot in a long span", || alloc(IN_TWO_SLABS) != 0),
        ("a run that does not, after a free", || {
            free(alloc(SLAB));
            alloc(3 * SLAB) == 0
        }),
    ];
    let [small, large] = [1 << 9, 1 << 18].map(|slabs| {
        let heap = Heap::growable(slabs, 1 << 18);
        heap.fill_but(is_in_an_odd_pair);
        // The first search pays for the changes that came before it.
        assert_eq!(heap.run(|| alloc(3 * SLAB)), 0);
        requests.map(|(_, request)| heap.thread(0, move || (0..64).for_each(|_| assert!(request()))).finish().1 / 64)
    });
    for ((name, _), (small, large)) in requests.iter().zip(small.into_iter().zip(large)) {
        assert!(large <= 3 * small, "{name} takes {small} accesses, and {large} in a heap 512 times larger");
    }
}

#[test]
fn the_work_of_a_request_does_not_grow_with_the_threads() {
    for size in [64, 4096, IN_TWO_SLABS, 40_000, SLAB, 2 * SLAB, 3 * SLAB] {
        for is_vacant in [|_| true, is_in_an_odd_pair, |_| false] {
            let [few, many] = [64, 2048].map(|threads| {
                let heap = Heap::empty(1 << 14);
                heap.fill_but(is_vacant);
                heap.run(|| free(alloc(3 * SLAB)));
                heap.race(threads, move |_| alloc(size)).1
            });
            assert!(many <= 2 * few + 10, "{size} bytes take {few} accesses, and {many} with 32 times the threads");
        }
    }
}

#[test]
fn the_slabs_in_use_follow_the_live_bytes_and_not_the_heap() {
    const SIZES: [usize; 8] = [4096, 5000, IN_TWO_SLABS, 10_000, 20_000, 40_000, 100_000, 300_000];
    let (threads, each) = (512, 32);
    let live = threads * each * SIZES.iter().sum::<usize>() / SIZES.len() / SLAB;
    for slabs in [1 << 16, 1 << 20] {
        let heap = Heap::empty(slabs);
        heap.race(threads, move |_| {
            let mut blocks = vec![0; each];
            for step in 0..6 * each {
                let index = if step < each { step } else { fastrand::usize(..each) };
                free(blocks[index]);
                blocks[index] = alloc(SIZES[index % SIZES.len()]);
            }
        });
        let in_use = heap.slabs_in_use();
        assert!(
            live <= in_use && in_use <= live * 5 / 3 + 8192,
            "{live} of {slabs} slabs are live, and {in_use} in use"
        );
    }
}

#[test]
fn a_span_is_placed_between_runs_in_a_heap_that_was_once_emptied() {
    let heap = Heap::empty(1024);
    heap.run(|| free(alloc(SLAB)));
    heap.fill_but(|slab| slab == 5 || slab == 6);
    assert_eq!(heap.run(|| alloc(IN_TWO_SLABS)), slab(5));
}

#[test]
fn the_slots_of_a_span_that_cannot_stay_in_stock_are_never_hidden() {
    for accesses in 0..200 {
        let heap = Heap::empty(1024);
        heap.fill_but(|slab| slab == 5 || slab == 6);
        let [mut first, mut second] = [(); 2].map(|()| heap.thread(0, || alloc(IN_TWO_SLABS)));
        first.advance(accesses);
        second.advance(1000);
        assert!(first.finish().0 != 0 && second.finish().0 != 0, "after {accesses} accesses");
    }
}

#[test]
fn a_search_during_the_free_of_a_long_run_hides_none_of_it() {
    for accesses in 0..100 {
        let heap = Heap::empty(2112);
        let run = heap.run(|| alloc(2048 * SLAB));
        heap.run(|| while alloc(SLAB) != 0 {});
        let mut freeing = heap.thread(0, move || free(run));
        let mut others = [SLAB, 250 * SLAB].map(|size| heap.thread(1, move || alloc(size)));
        freeing.advance(accesses);
        others.iter_mut().for_each(|thread| thread.advance(3000));
        freeing.finish();
        others.into_iter().for_each(|thread| _ = thread.finish());
        heap.verify();
    }
}

/// The nulls of threads that allocate and free slots.
fn nulls_in_churn(heap: &Heap) -> usize {
    let churn = |_| (0..40).map(|_| alloc(SLAB / 4)).inspect(|&block| free(block)).filter(|&block| block == 0).count();
    heap.race(256, churn).0.into_iter().sum()
}

#[test]
fn a_heap_that_has_room_again_forgets_that_it_was_full() {
    let full = || {
        let heap = Heap::growable(1024, 8192);
        heap.run(|| while alloc(SLAB) != 0 {});
        heap
    };
    assert_eq!(nulls_in_churn(&full().grown(8192)), 0);
    let heap = full();
    heap.run(|| (0..512).map(slab).for_each(free));
    assert_eq!(nulls_in_churn(&heap), 0);
}

#[test]
fn huge_runs_that_race_in_a_roomy_heap_all_succeed() {
    let heap = Heap::empty(1 << 14);
    for _ in 0..10 {
        let work = |index| {
            if index < 3 {
                alloc(2100 * SLAB)
            } else {
                (0..200).for_each(|_| free(alloc(SLAB)));
                0
            }
        };
        let blocks = heap.race(19, work).0;
        assert!(!blocks[..3].contains(&0));
        heap.run(|| blocks.into_iter().for_each(free));
    }
}

#[test]
fn a_search_that_frees_keep_spoiling_gives_up_in_a_full_heap() {
    for (size, align) in [(3 * SLAB, 16), (4 * SLAB, 16), (4 * SLAB, 4 * SLAB)] {
        let request = move || devalloc::alloc_aligned(size, align).is_null();
        let [small, large] = [1 << 13, 1 << 17].map(|slabs| {
            let heap = Heap::growable(slabs, 1 << 17);
            heap.fill_but(|_| false);
            assert!(heap.run(request));
            // No summary is left that the search could trust, and a free is always in flight.
            heap.run(move || (1..slabs).step_by(256).map(slab).for_each(free));
            let mut freeing = heap.thread(1, || (1..1024).step_by(2).filter(|n| n % 256 != 1).map(slab).for_each(free));
            let mut searching = heap.thread(0, request);
            for _ in 0..100 {
                searching.advance(20);
                freeing.advance(20);
            }
            let (is_null, accesses) = searching.finish();
            assert!(is_null);
            freeing.finish();
            accesses
        });
        assert!(large <= 2 * small, "{size} B at {align} take {small} accesses, and {large} in 16 times the heap");
    }
}

#[test]
fn a_search_passes_what_is_full_without_surveying_it() {
    let [small, large] = [1 << 10, 1 << 17].map(|slabs| {
        let heap = Heap::growable(slabs, 1 << 17);
        heap.fill_but(move |slab| slab >= slabs - 4);
        let (block, accesses) = heap.thread(0, || alloc(4 * SLAB)).finish();
        assert_eq!(block, slab(slabs - 4));
        accesses
    });
    assert!(large <= 2 * small, "it takes {small} accesses, and {large} in a heap 128 times larger");
}

#[test]
fn runs_that_race_in_a_roomy_heap_soon_pass_what_lies_scattered_in_it() {
    for (threads, slabs) in [(1024, 16), (32, 512)] {
        let [clear, littered] =
            [|_| true, |slab| slab > 100_000 || (slab / 8 * 2_654_435_761) % 1009 > 350].map(|is_vacant| {
                let heap = Heap::empty(1 << 17);
                heap.fill_but(is_vacant);
                let (blocks, accesses) = heap.race(threads, move |_| alloc(slabs * SLAB));
                assert!(!blocks.contains(&0));
                accesses
            });
        assert!(littered <= 3 * clear, "{slabs} slabs take {clear} accesses, and {littered} among other blocks");
    }
}
