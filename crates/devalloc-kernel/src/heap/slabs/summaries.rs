//! A tree over the leaves that tells a search where the long extents are.
//!
//! It is kept lazily, so that a program with no large blocks pays nothing for it. A change to a leaf
//! only takes marks off the summaries above it. A search goes down wherever the bound allows what it
//! wants, and *surveys* each summary that it leaves in vain, so that the next search passes it by.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::Extent;
use super::shortage::Patience;
use crate::abi::{Extents, FAN, Geometry, Leaf, Summary};
use crate::hardware::{self, Op, afresh, on_stack, parking};
use crate::heap::metadata::{geometry, leaf, summary};

/// The slabs under a summary of `level`, or under a leaf.
#[inline(always)]
fn width(level: u32) -> u32 {
    1 << Geometry::summary_shift(afresh(level))
}

/// A length that no extent exceeds, from one word.
#[inline(always)]
pub fn longest() -> u32 {
    // Relaxed, as in `find`.
    let top = summary(geometry().height, 0).load(Relaxed).bound(geometry().slabs).longest;
    if geometry().slabs <= Summary::MOST_SLABS { top } else { geometry().slabs }
}

/// The first slab from `at` on at which `count` slabs are vacant, or a number past the heap's end.
///
/// Frees can spoil the summaries faster than searches mend them. So it also ends once its `patience` has run out.
#[inline(always)]
pub fn find(mut at: u32, mut count: u32, patience: &mut Patience) -> u32 {
    // A short extent is most often in the first leaf. `before` counts the vacant slabs just before `at`.
    let (mut level, mut before) = (if count <= FAN { 0 } else { geometry().height }, 0);
    while at < geometry().slabs {
        // Relaxed: a change that came before this call is seen, and a claim decides.
        let last = if level == 0 {
            let vacant = leaf(at / FAN).load(Relaxed).vacant();
            let ahead = vacant >> (at % FAN);
            if before + ahead.trailing_ones() >= count {
                return at - before;
            }
            let starts = starts(ahead, count);
            if starts != 0 {
                return at + starts.trailing_zeros();
            }
            (vacant << (32 - FAN)).leading_ones()
        } else {
            let seen = summary(level, at).load(Relaxed);
            let Extents { first, longest, last } = seen.bound(width(level));
            // The extent at the end counts toward the next part, so it must be exact.
            if longest.max(before + first) >= count || (last != 0 && !seen.is_exact()) {
                level -= 1;
                continue;
            }
            last
        };
        let rest = width(level) - (at & (width(level) - 1));
        (at, before) = (at + rest, if last >= rest { before + rest } else { last });
        while level < geometry().height && (at & (width(level + 1) - 1) == 0 || at >= geometry().slabs) {
            level += 1;
            let mut state = (at, count, level, before);
            parking(
                &mut state,
                #[inline(always)]
                || survey(level, at - 1),
            );
            (at, count, level, before) = state;
            if level == 1 && patience.has_run_out() {
                return geometry().slabs;
            }
        }
    }
    at
}

/// The bits of `vacant` at which `count` set bits start.
#[inline(always)]
fn starts(mut vacant: u32, count: u32) -> u32 {
    let mut length = 1;
    while length < count && vacant != 0 {
        let more = length.min(count - length);
        (vacant, length) = (vacant & vacant.unbounded_shr(more), length + more);
    }
    vacant
}

/// Works out the summary of `level` that covers `slab` from its children, unless somebody else is at it.
#[inline(always)]
fn survey(level: u32, slab: u32) {
    let mut at = slab & !(width(level) - 1);
    let seen = summary(level, at).load(Relaxed);
    // Acquire pairs with the fences in `forget`: each change below is either seen, or takes the marks off again.
    if !seen.wants_survey() || summary(level, at).compare_swap(seen, seen.surveyed(width(level)), Acquire) != seen {
        return;
    }
    let mut all = Extents::default();
    on_stack(&mut all);
    loop {
        // Relaxed, as below: the swap has acquired every change that came up to here.
        let child = if at >= geometry().slabs {
            Extents::default()
        } else if level == 1 {
            Extents::of_leaf(watch(at / FAN).vacant())
        } else {
            let child = summary(level - 1, at).load(Relaxed);
            if !child.is_exact() {
                summary(level, at).fetch(Op::And, !Summary::EXACT, Relaxed);
            }
            child.bound(width(level - 1))
        };
        all = all.then(at & (width(level) - 1), child, width(level - 1));
        if (at + width(level - 1)) & (width(level) - 1) == 0 {
            // Passes the `note_opened` of the claims that it has seen on to whoever reads the summary.
            hardware::fence(AcqRel);
            summary(level, at).fetch(Op::Xor, summary(level, at).load(Relaxed).finding(all), Relaxed);
            return;
        }
        at += width(level - 1);
    }
}

/// Reads a leaf, such that any later change to it comes up to its summary.
#[inline(always)]
fn watch(index: u32) -> Leaf {
    // Relaxed: see `survey`.
    let seen = leaf(index).load(Relaxed);
    if seen.is_watched() { seen } else { leaf(index).fetch(Op::Or, Leaf::WATCHED, Relaxed) }
}

/// Whether the owner of `extent` writes the lowest summaries in it, so that no search has to walk through its leaves.
#[inline(always)]
pub fn is_long(extent: Extent) -> bool {
    extent.end - extent.first >= width(if cfg!(loom) { 1 } else { 2 })
}

/// Writes the lowest summaries inside a long `extent` of the caller's, before it becomes `vacant` or is taken for good.
///
/// The caller is their surveyor until [`forget`], so that nobody else works them out from half-written leaves.
#[inline(always)]
pub fn overwrite(extent: Extent, vacant: bool) {
    let mut at = extent.first.next_multiple_of(width(1));
    while at + width(1) <= extent.end {
        // Relaxed: those who read it check what it tells them. The leaves change only once the swap has
        // answered, so whoever takes these slabs takes the marks off afterwards.
        let (seen, new) = (summary(1, at).load(Relaxed), Summary::uniform(if vacant { width(1) } else { 0 }));
        if seen.has_surveyor() {
            hardware::pause();
        } else if summary(1, at).compare_swap(seen, new, Relaxed) == seen {
            at += width(1);
        }
    }
}

/// Takes the marks off the summaries above `extent`, after it has become `vacant` or been taken. It
/// ends the surveys of those that are `overwritten`, which keep their marks.
///
/// It stops where somebody else has gone up before it. A release only leaves that to another release,
/// so that no bound is too low unless a free is in flight.
#[inline(always)]
pub fn forget(Extent { first: mut at, end }: Extent, vacant: bool, overwritten: bool) {
    let (mark, mut level) = (if vacant { Summary::BOUND } else { Summary::EXACT }, 0);
    // Pairs with the swap that begins a survey, as below.
    hardware::fence(Release);
    while at < end {
        level += 1;
        let is_written = overwritten && level == 1 && at.is_multiple_of(width(1)) && at + width(1) <= end;
        let off = if is_written { Summary::SURVEYOR } else { mark | Summary::EXACT };
        let goes_on = summary(level, at).fetch(Op::And, !off, Relaxed).has(mark) || is_written;
        if !goes_on || level == geometry().height {
            (at, level) = ((at | (width(1) - 1)) + 1, 0);
        } else if !is_written {
            hardware::fence(Release);
        }
    }
}
