//! The life of a cursor: draw, refill and drain.
//!
//! Everything here runs in one lane. Between becoming a cursor's refiller and publishing what comes
//! next, a thread waits for no cursor, so those who wait for it get on.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{policy, transit};
use crate::abi::{Class, Cursor, CursorId, Draw, Geometry};
use crate::hardware::{self, Lanes, Op, on_stack};
use crate::heap::metadata::{self, Typed, geometry, random};
use crate::heap::slabs::{Extent, leftovers, usage};
use crate::heap::spans;

/// The other cursors that a leader draws from unseen, when its own has a refiller.
const DETOURS: u32 = if cfg!(loom) { 1 } else { 3 };

#[inline(always)]
fn word(cursor: CursorId) -> Typed<Cursor> {
    Typed::at(Geometry::cursor(cursor))
}

/// Draws `count` tickets. Returns the first.
#[inline(always)]
pub fn draw(cursor: CursorId, count: u32) -> Cursor {
    // Acquire pairs with the release in `publish`: the spans are installed, and their past is over.
    word(cursor).fetch(Op::Add, Cursor::drawing(count), Acquire)
}

/// As [`draw`], but moves on from a `cursor` that has a refiller to others that are open. Most of those have stock.
#[inline(always)]
pub fn draw_here_or_elsewhere(cursor: &mut CursorId, count: u32) -> Cursor {
    let mut ticket = draw(*cursor, count);
    // This must be unrolled. A loop with an atomic access lets the other lanes go, and the warp stays split.
    for _ in 0..DETOURS {
        if ticket.decode() != Draw::Refilling || !ticket.may_be_left() {
            break;
        }
        let other = policy::any_home(cursor.class(), count);
        let found = draw(other, count);
        if found.decode() != Draw::Closed {
            (*cursor, ticket) = (other, found);
        }
    }
    ticket
}

/// Whether a cursor has good tickets. Relaxed: a draw decides.
#[inline(always)]
pub fn has_stock(cursor: CursorId) -> bool {
    word(cursor).load(Relaxed).decode() == Draw::Granted
}

/// Waits until a cursor has no refiller.
#[inline(always)]
pub fn wait_for_refill(cursor: CursorId) {
    let mut delay = 128;
    // Relaxed: the caller's next access to it acquires.
    while word(cursor).load(Relaxed).decode() == Draw::Refilling {
        // Thousands may wait, and their loads hold up the refiller.
        hardware::pause_for(delay);
        delay = (delay + delay / 4).min(1 << 15);
    }
}

/// Becomes the refiller of a closed cursor, unless somebody else has.
#[inline(always)]
pub fn open(cursor: CursorId) -> bool {
    // Acquire pairs with `close`: its last opening is no longer counted.
    word(cursor).fetch(Op::Or, Cursor::OPENING, Acquire).decode() == Draw::Closed
}

/// As the refiller that has opened a cursor, the most spans to take.
#[inline(always)]
pub fn first_stock(cursor: CursorId) -> u32 {
    // At the start of a launch all cursors open at once, and only this count tells them apart.
    policy::may_open(cursor, transit::note_opened(cursor).open()).into()
}

/// The slabs with which a cursor was stocked.
#[inline(always)]
fn slabs_of(cursor: Cursor, class: Class) -> Extent {
    Extent { first: cursor.first(), end: cursor.end(metadata::class(class)) }
}

/// As the refiller of a cursor that has run out, the most spans to take.
#[inline(always)]
pub fn next_stock(cursor: CursorId) -> u32 {
    // Relaxed: only its refiller changes more than the count of tickets, which is a hint here.
    let old = word(cursor).load(Relaxed);
    let spans = policy::stock(cursor.class(), old, transit::all());
    usage::note_stock_ended(slabs_of(old, cursor.class()));
    spans
}

/// As a cursor's refiller, gives it the `slots` of the spans that have been installed from the slab `first` on.
///
/// It draws `count` of them first, so that it gets on even if the cursor is drained at once.
#[inline(always)]
pub fn publish(cursor: CursorId, first: u32, slots: u32, count: u32) {
    // Release pairs with `draw` and `drain`.
    word(cursor).store(Cursor::stocked(first, slots).skip(count.min(slots)), Release);
    usage::note_stock_begun(slabs_of(Cursor::stocked(first, slots), cursor.class()));
    if !leftovers::may_be_stock(first, metadata::class(cursor.class()).slabs) {
        trim(cursor, first);
    }
}

/// Lets those who wait draw from the one span at `first`, and then gives the rest of it to the core.
///
/// The caller has a reservation there, so no later stock can start at the same slab.
#[inline(always)]
fn trim(cursor: CursorId, first: u32) {
    hardware::pause_for(2048);
    // Relaxed: the stock is the caller's own.
    let mut seen = word(cursor).load(Relaxed);
    while seen.first() == first && seen.decode() == Draw::Granted {
        let found = word(cursor).compare_swap(seen, (u64::from(seen) | Cursor::SEIZING).into(), Relaxed);
        if found == seen {
            let rest = seen.limit() - seen.drawn();
            let mut state = (cursor, seen.skip(rest));
            on_stack(&mut state);
            spans::offer(first, cursor.class(), rest);
            // Release pairs with `draw` and `drain`: whoever closes the cursor does so after the offer.
            return word(state.0).store(state.1, Release);
        }
        seen = found;
    }
}

/// As a cursor's refiller, closes it. It holds no reservation any more.
#[inline(always)]
pub fn close(cursor: CursorId) {
    transit::note_closed(cursor);
    // Release pairs with `open` and `drain`.
    word(cursor).store(Cursor::CLOSED, Release);
}

/// Closes a cursor, and gives its stock back to the core.
#[inline(always)]
fn drain(cursor: &CursorId) {
    let seen = loop {
        wait_for_refill(*cursor);
        // Acquire pairs with the releases in `publish` and `close`.
        let seen = word(*cursor).fetch(Op::Or, Cursor::SEIZING, Acquire);
        match seen.decode() {
            Draw::Closed => return,
            Draw::Refilling => {}
            Draw::Granted | Draw::MustRefill => break seen,
        }
    };
    usage::note_stock_ended(slabs_of(seen, cursor.class()));
    // Pairs with the acquires in `spans`, to pass on the refill's release.
    hardware::fence(Release);
    let mut stock = seen.stock(metadata::class(cursor.class()));
    on_stack(&mut stock);
    if stock.first != stock.end {
        spans::uninstall(Extent { first: stock.first, end: stock.end }, cursor.class());
    }
    if stock.begun != 0 {
        spans::give_back(stock.first - metadata::class(cursor.class()).slabs, stock.begun, false);
    }
    close(*cursor);
}

/// Drains the open cursors, and keeps new stocks from hiding whole spans until `end_reclaiming`.
#[cold]
#[inline(never)]
pub fn reclaim() {
    let mut lanes = Lanes::active();
    if lanes.before_me().count() == 0 {
        transit::begin_reclaiming(lanes.count());
        leftovers::draining();
    }
    // These pass on the first lane's acquire, and then each lane's.
    lanes.sync();
    on_stack(&mut lanes);
    // The lanes share out the classes. Each starts at a random cursor, so that warps share those.
    let mut at = CursorId::new(Class::at(lanes.before_me().count()), 0);
    on_stack(&mut at);
    while at.class().index() < geometry().classes {
        if transit::has_open(at.class()) {
            drain_class(&mut at);
        }
        at = CursorId::new(Class::at((at.class().index() + lanes.count()).min(geometry().classes)), 0);
    }
    // Pairs with `note_closed`: the caller finds the stocks that others have just drained.
    hardware::fence(Acquire);
    lanes.sync();
    if lanes.before_me().count() == 0 {
        leftovers::drained();
    }
}

#[inline(always)]
fn drain_class(at: &mut CursorId) {
    *at = CursorId::new(at.class(), random(geometry().shards));
    let mut is_last_pass = at.shard() == 0;
    loop {
        if transit::move_to_open(at) {
            drain(at);
            *at = CursorId::new(at.class(), at.shard() + 1);
        } else if core::mem::replace(&mut is_last_pass, true) {
            return;
        } else {
            *at = CursorId::new(at.class(), 0);
        }
    }
}
