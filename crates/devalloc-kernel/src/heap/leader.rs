//! The choices of a group's leader, when its cursor has no tickets: holes, a new stock, or null.

use core::sync::atomic::Ordering::{Acquire, Relaxed};

use super::answer::{Answer, Verdict};
use super::cache::{self, Watch};
use super::metadata::{self, geometry, random};
use super::order::Order;
use super::slabs::{self, Request, shortage};
use super::spans;
use crate::abi::{Bitmap, Class, CursorId};
use crate::hardware::{self, Cell, InGlobal, on_stack};

/// In a shortage, a leader gives up once it has lost so many races for holes in a row.
const MOST_LOSSES: u32 = 6;

/// How much to take, as a cursor's refiller.
#[inline(never)]
pub fn plan_refill(cursor: CursorId) -> Answer {
    Answer::new(Verdict::Refill, 0, 0, cache::next_stock(cursor))
}

/// What a group of `count` does while its cursor is refilled: draw from another, if it finds one with stock.
#[inline(never)]
pub fn look_around(cursor: CursorId, count: u32) -> Answer {
    let home = cache::any_home(cursor.class(), count);
    let mut found = cursor;
    // There is no branch, so that the loads travel together.
    for other in [0, 1, 2, 3].map(|n| cache::neighbour(home, n)) {
        found = if cache::has_stock(other) { other } else { found };
    }
    if found != cursor { Answer::draw_at(found) } else { wait(cursor) }
}

/// Waiting for the cursor's refiller, unless that is hopeless.
#[inline(always)]
fn wait(cursor: CursorId) -> Answer {
    // Relaxed: it is a hint.
    let has_holes = Bitmap::partial(cursor.class()).any(Relaxed);
    let is_hopeless = !has_holes && shortage::is_hopeless(metadata::class(cursor.class()).slabs);
    Answer::just(if is_hopeless { Verdict::Exhausted } else { Verdict::Wait })
}

/// What to do about a closed cursor.
#[inline(never)]
pub fn decide(cursor: CursorId) -> Answer {
    if cache::prefers_holes(cursor.class()) {
        Answer::just(Verdict::Holes)
    } else if metadata::class(cursor.class()).slabs == 1 {
        // Acquire pairs with `note_opened`.
        decide_by(&cursor, || Bitmap::VACANT.any(Acquire))
    } else {
        Answer::just(Verdict::Search)
    }
}

/// The same for a closed cursor whose spans have several slabs, for which it takes a search to tell whether there is room.
#[cold]
#[inline(never)]
pub fn decide_by_search(mut cursor: CursorId, order: Order) -> Answer {
    on_stack(&mut cursor);
    let mut request = order.searching(Request::stock(metadata::class(cursor.class()).slabs, 1));
    on_stack(&mut request);
    let answer = decide_by(&cursor, || slabs::has_room(request));
    // A run could take the very place that the span was denied, as soon as that has been drained.
    if request.has_slack() && answer.failure().is_some() { Answer::just(Verdict::Deferred) } else { answer }
}

/// What to do about a closed cursor, if holes are not preferred.
#[inline(always)]
fn decide_by(cursor: &CursorId, has_room: impl FnOnce() -> bool) -> Answer {
    // With no cursor open at all, the answer holds for good. Otherwise those of this class count.
    let mut watch = Watch::begin(None);
    if watch.has_open() {
        watch = Watch::begin(Some(cursor.class()));
    }
    if has_room() {
        let may_open = cache::may_open(*cursor, cache::all().open());
        return if may_open { Answer::just(Verdict::Open) } else { Answer::draw_at(cache::common(*cursor)) };
    }
    // Relaxed: a stock takes only vacant slabs, and `has_room` has acquired from whoever took those.
    if Bitmap::partial(cursor.class()).any(Relaxed) {
        Answer::just(Verdict::Holes)
    } else if watch.saw_all(cursor.class()) {
        Answer::just(if watch.is_of_all() { Verdict::Exhausted } else { Verdict::Refused })
    } else if shortage::is_hopeless(metadata::class(cursor.class()).slabs) {
        Answer::just(Verdict::Exhausted)
    } else {
        hardware::pause();
        Answer::draw_at(cache::any_open(*cursor))
    }
}

#[cold]
#[inline(never)]
pub fn open(cursor: CursorId) -> Answer {
    if cache::open(cursor) { Answer::new(Verdict::Refill, 0, 0, cache::first_stock(cursor)) } else { wait(cursor) }
}

/// One more than the span in which the calling block has last looked for holes. Relaxed: it is a hint.
#[inline(always)]
fn last_holes(class: Class) -> InGlobal<u32> {
    metadata::word(geometry().last_holes(class, hardware::block_key()))
}

/// Reserves up to `count` slots near where the calling block has last found holes.
#[inline(never)]
pub fn fill_last_holes(cursor: CursorId, count: u32) -> Answer {
    let (partial, last) = (Bitmap::partial(cursor.class()), last_holes(cursor.class()).load(Relaxed));
    if last == 0 {
        return Answer::just(Verdict::Holes);
    }
    let slab = partial.pick_near(last - 1);
    slab.map_or(Answer::just(Verdict::Holes), |slab| reserve(slab, cursor.class(), count))
}

/// Reserves up to `count` slots in a span that has holes, for as long as the class has any.
#[inline(never)]
pub fn fill_holes(cursor: CursorId, count: u32) -> Answer {
    let mut losses = 0;
    loop {
        if let Some(slab) = Bitmap::partial(cursor.class()).pick() {
            let answer = reserve(slab, cursor.class(), count);
            if answer.is(Verdict::Reserved) {
                last_holes(cursor.class()).store(slab + 1, Relaxed);
                return answer;
            }
        }
        // With more takers than holes, those who come back less often leave the words to those who win.
        hardware::pause_for(64 << losses.min(6));
        losses += 1;
        if losses >= MOST_LOSSES && shortage::is_hopeless(metadata::class(cursor.class()).slabs) {
            return Answer::just(Verdict::Exhausted);
        }
        // Relaxed: the caller decides anew.
        if !Bitmap::partial(cursor.class()).any(Relaxed) {
            return Answer::draw_at(cursor);
        }
    }
}

#[inline(always)]
fn reserve(slab: u32, class: Class, count: u32) -> Answer {
    let count = spans::reserve(slab, class, count);
    let verdict = if count == 0 { Verdict::Holes } else { Verdict::Reserved };
    Answer::new(verdict, slab, random(metadata::class(class).slots), count)
}
