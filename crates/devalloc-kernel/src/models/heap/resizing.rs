//! Runs that grow and shrink where they lie.

use super::driver::{SLAB, aim, allocate, block, check, free, grow, lay_out, shrink, successes};
use crate::models::world::sometimes;

#[test]
fn a_run_that_shrinks_passes_its_end_on() {
    check(3, 3, || {
        let run = block(3 * SLAB);
        race!(0 => _ = shrink(run, SLAB), 1 => sometimes(allocate(SLAB).is_some()));
    });
}

#[test]
fn a_run_grows_into_slabs_that_are_being_freed() {
    check(3, 3, || {
        let [run, a, b] = lay_out("rab");
        race!(0 => { free(b); free(a) }, 1 => sometimes(grow(run, 3 * SLAB).is_some()));
    });
}

/// It holds slab 1, and may lose slab 2.
#[test]
fn a_run_that_fails_to_grow_hides_nothing() {
    check(3, 2, || {
        let [run] = lay_out("r..");
        aim(2);
        let [grown, others]: [usize; 2] = race!(0 => grow(run, 3 * SLAB).iter().count(), 1 => successes([SLAB, SLAB]));
        assert!(matches!((grown, others), (1, 0) | (0, 2)));
    });
}

/// Both want slab 3, the one as its last and the other as its first.
#[test]
fn of_a_growing_run_and_a_new_one_with_room_for_one_exactly_one_succeeds() {
    check(6, 2, || {
        let [run] = lay_out("r.....");
        aim(3);
        assert_eq!(race!(0 => grow(run, 4 * SLAB), 1 => allocate(3 * SLAB)).iter().flatten().count(), 1);
    });
}
