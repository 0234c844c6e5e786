//! Summaries against changes of their leaves. The invariants show a bound that is left too low, and a
//! search that misses an extent with no free in flight fails its race.
//!
//! Four slabs have one summary. Eight have two of those, under a third.

use super::driver::{SLAB, aim, allocate, block, check, free, lay_out, successes, survey, try_allocate};
use crate::hardware::cpu::model::limit_staleness;
use crate::models::world::sometimes;

#[test]
fn a_survey_loses_no_release() {
    check(4, 3, || {
        let [a] = lay_out("#.a#");
        race!(0 => free(a), 1 => sometimes(allocate(2 * SLAB).is_some()));
    });
}

/// The first free takes the marks off. The second may find its leaf still watched, or watched again.
#[test]
fn a_survey_loses_no_release_in_a_watched_leaf() {
    check(4, 3, || {
        let [a, b] = lay_out(".#ab");
        survey(2 * SLAB);
        race!(0 => { free(a); free(b) }, 1 => sometimes(allocate(2 * SLAB).is_some()));
    });
}

/// Only one of the frees may tell the summary.
#[test]
fn a_survey_loses_neither_of_two_releases_in_one_leaf() {
    check(4, 2, || {
        let [a, b] = lay_out(".#ab");
        survey(2 * SLAB);
        race!(0 => free(a), 0 => free(b), 1 => try_allocate(3 * SLAB));
    });
}

/// The claim has left the upper summary a mere bound, and the lower one of the free exact.
#[test]
fn a_survey_of_summaries_loses_no_release() {
    check(8, 2, || {
        let [a] = lay_out("..#.a###");
        survey(3 * SLAB);
        block(SLAB);
        race!(0 => free(a), 1 => try_allocate(2 * SLAB));
    });
}

#[test]
fn a_survey_that_misses_a_claim_is_not_exact() {
    check(4, 3, || {
        let [] = lay_out(".#..");
        aim(3);
        race!(0 => _ = block(SLAB), 1 => try_allocate(3 * SLAB));
    });
}

/// The extent that is left lies under two summaries, and the claim comes up through both levels.
#[test]
fn a_search_finds_the_extent_that_a_claim_leaves() {
    check(8, 2, || {
        let [] = lay_out("##...###");
        survey(4 * SLAB);
        race!(0 => { aim(2); block(SLAB) }, 1 => { aim(0); block(2 * SLAB) });
    });
}

#[test]
fn a_search_finds_an_extent_under_a_summary_that_another_surveys() {
    check(4, 2, || {
        let [] = lay_out("#..#");
        race!(0 => try_allocate(3 * SLAB), 1 => _ = block(2 * SLAB));
    });
}

/// The free of a long run writes the summary itself, but not while it has a surveyor.
#[test]
fn a_long_release_waits_for_a_survey() {
    check(6, 2, || {
        let run = block(4 * SLAB);
        let [a, _] = [SLAB; 2].map(block);
        free(a);
        race!(0 => free(run), 1 => sometimes(allocate(2 * SLAB).is_some()));
    });
}

/// The claim takes a mark off the written summary, which is then surveyed before all its leaves are vacant.
#[test]
fn a_long_release_is_not_lost_to_a_survey_of_its_first_leaves() {
    check(6, 2, || {
        let run = block(4 * SLAB);
        let [a, _] = [SLAB; 2].map(block);
        free(a);
        race!(0 => free(run), 1 => { aim(0); _ = successes([SLAB, 2 * SLAB]) });
    });
}

/// The free takes the marks off so late that the summary is surveyed while the claim's slabs are still held.
#[test]
fn a_long_claim_is_not_lost_to_a_survey_of_its_held_leaves() {
    check(5, 2, || {
        limit_staleness(0);
        let run = block(2 * SLAB);
        race!(0 => { free(run); try_allocate(5 * SLAB) }, 1 => try_allocate(5 * SLAB));
    });
}
