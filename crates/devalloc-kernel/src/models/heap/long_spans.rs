//! Spans of several slabs: the marks of their later slabs, the search for their room, and the trimming of their stocks.
//!
//! The first two blocks of 48 bytes start in a span's first slab, and the others in one each.

use super::driver::{SLAB, aim, allocate, block, blocks, check, churn, free, lay_out, successes, survey, try_allocate};
use crate::hardware::cpu::model::limit_staleness;
use crate::heap::drain_all;
use crate::models::world::sometimes;

/// The third block starts in the second slab.
#[test]
fn whoever_draws_sees_the_later_slabs_of_a_new_span() {
    check(3, 1, || {
        race!(0 => _ = successes([48; 2]), 0 => churn(48));
    });
}

#[test]
fn a_span_that_retires_passes_its_later_slabs_on() {
    check(3, 3, || {
        let [a, b, c, last] = blocks(48);
        [a, b, c].into_iter().for_each(free);
        drain_all();
        race!(0 => free(last), 1 => { aim(2); sometimes(allocate(SLAB).map(free).is_some()) });
    });
}

#[test]
fn freed_runs_pass_to_a_span() {
    check(3, 3, || {
        let [a, b] = lay_out("a.b");
        race!(0 => { free(a); free(b) }, 1 => churn(48));
    });
}

/// The slab that no span has room for serves as a run.
#[test]
fn exactly_the_capacity_succeeds_from_a_span_and_a_run() {
    check(4, 1, || {
        blocks::<3>(48);
        assert_eq!(race!(0 => successes([48]), 0 => successes([48; 2])).iter().sum::<usize>(), 2);
    });
}

/// Block 1 finds its own cursor closed, and then the slabs taken by the other, who has come and gone.
#[test]
fn a_search_for_a_span_misses_no_stock() {
    check(6, 1, || {
        limit_staleness(2);
        let [] = lay_out("...###");
        race!(0 => { block(48); drain_all() }, 1 => _ = block(48));
    });
}

/// A span at slab 1 may not stay in a stock, so its refiller trims that.
fn leave_room_off_the_grid() {
    let [] = lay_out("#...");
    survey(4 * SLAB);
}

/// Block 1 has another cursor, so that it may find the offer without a draw.
#[test]
fn an_offer_passes_a_new_span_on_to_those_who_reserve() {
    check(4, 1, || {
        leave_room_off_the_grid();
        race!(0 => try_allocate(48), 1 => churn(48));
    });
}

#[test]
fn an_offer_adds_to_the_slots_that_were_freed_before_it() {
    check(4, 1, || {
        leave_room_off_the_grid();
        race!(0 => try_allocate(48), 0 => churn(48));
    });
}

#[test]
fn a_stock_that_is_being_trimmed_hides_nothing() {
    check(4, 1, || {
        leave_room_off_the_grid();
        race!(0 => block(48), 0 => block(48));
    });
}

#[test]
fn a_stock_goes_back_once_if_it_is_both_trimmed_and_drained() {
    check(4, 2, || {
        leave_room_off_the_grid();
        race!(0 => try_allocate(48), 1 => drain_all());
        blocks::<3>(48);
    });
}
