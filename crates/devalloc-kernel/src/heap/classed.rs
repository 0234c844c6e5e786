//! Allocating a block of a size class, a warp at a time.
//!
//! The lanes that come together stay together, and take each step at the same time. They group by
//! class. The first lane of a group that still waits is its *leader*, and gets reservations for the
//! others too: from a cursor if it can, and otherwise from the core.

use super::answer::{Answer, Verdict};
use super::metadata::{self, geometry};
use super::order::{Order, Outcome};
use super::slabs::{self, Extent, Request};
use super::{cache, leader, slots, spans};
use crate::abi::{Class, ClassInfo, Cursor, CursorId, Draw};
use crate::hardware::{self, Lanes, afresh, parking};

/// So many lanes get in each other's way when they look for holes, and soon use up those of one place.
const CROWD: u32 = 16;

/// What a lane keeps from step to step.
#[derive(Clone, Copy)]
struct Lane {
    order: Order,
    together: Lanes,
    /// Those of its group that wait for a reservation. None, once it has its own.
    group: Lanes,
    cursor: u32,
}

impl Lane {
    #[inline(always)]
    fn cursor(&self) -> CursorId {
        afresh(self.cursor).into()
    }

    #[inline(always)]
    fn class(&self) -> Class {
        self.cursor().class()
    }

    #[inline(always)]
    fn count(&self) -> u32 {
        Lanes(afresh(self.group.0)).count()
    }

    #[inline(always)]
    fn rank(&self) -> u32 {
        self.group.before_me().count()
    }

    #[inline(always)]
    fn waits(&self) -> bool {
        self.group.0 != 0
    }

    #[inline(always)]
    fn leads(&self) -> bool {
        self.waits() && self.rank() == 0
    }

    /// Collective: keeps in its group those for whom `waits` holds. Returns whether that is any lane at all.
    #[inline(always)]
    fn regroup(&mut self, waits: bool) -> bool {
        let waiting = self.together.ballot(waits);
        self.group = if waits { self.group & waiting } else { Lanes(0) };
        waiting.0 != 0
    }
}

/// Gets `order` a slot of `class`. The order does not change, but may be on the stack meanwhile.
#[inline(always)]
pub fn allocate(order: &mut Order, class: Class, info: ClassInfo) -> Outcome {
    // Most calls end with this draw. It stands before the loop, so that they pay nothing for the other cases.
    let (mut lane, mut ticket, mut answer, all_have_slots) = Lanes::with_active(
        #[inline(always)]
        |together| {
            let group = together.matching(class.index());
            let (mut cursor, mut first) = (cache::home(class, info, group.count()), Cursor::CLOSED);
            if group.before_me().0 == 0 {
                first = cache::draw_here_or_elsewhere(&mut cursor, group.count());
            }
            let (cursor, ticket) = (together.shuffle(cursor.into(), group.first()), deal(together, group, first));
            let (answer, all_have_slots) = redeem(together, group, ticket, info);
            (Lane { order: *order, together, group, cursor }, ticket, answer, all_have_slots)
        },
    );
    let mut any_waits = !all_have_slots && lane.regroup(answer.is(Verdict::Draw));
    while any_waits {
        // A leader has the lowest of its group's void tickets.
        if lane.leads() {
            answer = lead(&mut lane, ticket);
        }
        lane.together.sync();
        answer = answer.shuffle(lane.together, if lane.waits() { lane.group.first() } else { hardware::lane() });
        if lane.together.ballot(answer.is(Verdict::Stock) || answer.is(Verdict::Wait)).0 != 0 {
            refill_or_wait(lane.together, lane.group, lane.cursor(), answer);
        }
        if lane.waits() {
            answer = share(&lane, answer);
        }
        if !lane.regroup(answer.is(Verdict::Draw)) {
            break;
        }
        if lane.waits() {
            lane.cursor = answer.cursor().into();
        }
        let first = if lane.leads() { cache::draw(lane.cursor(), lane.count()) } else { Cursor::CLOSED };
        ticket = deal(lane.together, lane.group, first);
        let (redeemed, _) = redeem(lane.together, lane.group, ticket, metadata::class(lane.class()));
        answer = if lane.waits() { redeemed } else { answer };
        any_waits = lane.regroup(answer.is(Verdict::Draw));
    }
    *order = lane.order;
    // Passes the acquires of leaders and of segments' first lanes on to the others.
    lane.together.sync();
    let mut slot = answer.slot();
    // Lanes are still in their groups only if all got slots at once. A flag would take a register throughout.
    if afresh(lane.group.0) == 0 {
        let is_crowd = answer.is(Verdict::Reserved) && answer.count() >= CROWD;
        let lanes = lane.together.ballot(is_crowd);
        if is_crowd {
            slot = slots::suggest(lanes, lane.class(), answer.slab(), slot);
        }
        if answer.is(Verdict::Reserved) || answer.is(Verdict::Suggested) {
            slot = slots::take_any(lane.class(), answer.slab(), slot);
        }
        lane.together.sync();
        if let Some(failure) = answer.failure() {
            return failure;
        }
    }
    Outcome::block(geometry().address(answer.slab()) + u64::from(slot * lane.class().size()))
}

/// Collective: the caller's ticket, from the `first` that the leader of its `group` has drawn.
#[inline(always)]
fn deal(together: Lanes, group: Lanes, first: Cursor) -> Cursor {
    Cursor::from(together.shuffle_wide(first.into(), group.first())).skip(group.before_me().count())
}

/// Collective: takes the slots that good tickets suggest. Returns what has come of the caller's, and
/// whether all lanes have got a slot.
#[inline(always)]
fn redeem(together: Lanes, group: Lanes, ticket: Cursor, info: ClassInfo) -> (Answer, bool) {
    let (rank, (slab, slot)) = (group.before_me().count(), ticket.place(info));
    let is_good = (group.0 != 0) & (ticket.decode() == Draw::Granted);
    let length = (group.count() - rank).min(info.slots.wrapping_sub(slot));
    let is_first = is_good & ((rank == 0) | slot.is_multiple_of(32));
    let clashes = if is_first { slots::take_segment(slab, slot, length) } else { 0 };
    let all_have_slots = together.ballot(!is_good | (clashes != 0)).0 == 0;
    let mut verdict = Verdict::Taken;
    if !all_have_slots {
        let clashes = together.shuffle(clashes, (together.ballot(is_first) & group).through_me().last());
        verdict = if clashes >> (slot % 32) & 1 == 0 { Verdict::Taken } else { Verdict::Reserved };
        verdict = if is_good { verdict } else { Verdict::Draw };
    }
    // A void ticket's slot can be any number.
    (Answer::new(verdict, slab, slot & 0xffff, 0), all_have_slots)
}

/// What a leader does about a void ticket. It waits for no other leader.
///
/// The steps follow each other and do not nest, so that their registers do not add up.
#[inline(always)]
fn lead(lane: &mut Lane, ticket: Cursor) -> Answer {
    let draw = ticket.decode();
    let mut answer = Answer::just(Verdict::Holes);
    if draw == Draw::Refilling {
        return if ticket.may_be_left() {
            leader::look_around(lane.cursor(), lane.count())
        } else {
            Answer::just(Verdict::Wait)
        };
    } else if draw == Draw::MustRefill {
        answer = leader::plan_refill(lane.cursor());
    } else if lane.count() < CROWD && !cache::reconsiders(ticket, lane.count()) {
        answer = leader::fill_last_holes(lane.cursor(), lane.count());
    }
    if answer.is(Verdict::Holes) {
        answer = leader::decide(lane.cursor());
    }
    if answer.is(Verdict::Search) {
        let (cursor, order) = (lane.cursor(), lane.order);
        answer = parking(lane, || leader::decide_by_search(cursor, order));
    }
    if answer.is(Verdict::Holes) {
        answer = leader::fill_holes(lane.cursor(), lane.count());
    }
    if answer.is(Verdict::Open) {
        answer = leader::open(lane.cursor());
    }
    if answer.is(Verdict::Refill) {
        let request = Request::stock(metadata::class(lane.class()).slabs, answer.count());
        let mut stock = Extent::EMPTY;
        if request.most() != 0 {
            stock = slabs::take_next(request);
            if stock.is_empty() {
                stock = slabs::take_next(request);
            }
            if stock.is_empty() {
                let request = lane.order.searching(request);
                stock = parking(lane, || slabs::take(request));
            }
        }
        answer = Answer::new(Verdict::Stock, stock.first, stock.end - stock.first, 0);
    }
    answer
}

/// Collective: each group whose leader has taken slabs installs them, and the leader publishes them.
/// Only then do the others wait for their refillers, who may be in warps that wait for these.
#[inline(never)]
fn refill_or_wait(together: Lanes, group: Lanes, cursor: CursorId, answer: Answer) {
    if answer.is(Verdict::Stock) {
        let slabs = metadata::class(cursor.class()).slabs;
        let mut offset = group.before_me().count() * slabs;
        while offset < afresh(answer.slot()) {
            spans::install(answer.slab() + offset, cursor.class());
            offset += group.count() * slabs;
        }
    }
    // Brings the spans before the leader's release.
    together.sync();
    if answer.is(Verdict::Stock) && group.before_me().count() == 0 {
        match slots_in(cursor.class(), answer.slot()) {
            0 => cache::close(cursor),
            slots => cache::publish(cursor, answer.slab(), slots, group.count()),
        }
    }
    together.sync();
    if answer.is(Verdict::Wait) {
        cache::wait_for_refill(cursor);
    }
    together.sync();
}

/// The slots in the spans that fill so many `slabs`.
#[inline(always)]
fn slots_in(class: Class, slabs: u32) -> u32 {
    let info = metadata::class(class);
    hardware::divide_exactly(slabs, info.slabs) * info.slots
}

/// What its leader's answer means for a lane that waits.
#[inline(always)]
fn share(lane: &Lane, answer: Answer) -> Answer {
    let (info, rank) = (metadata::class(lane.class()), lane.rank());
    let place = |ticket| Cursor::stocked(answer.slab(), 0).skip(ticket).place(info);
    if answer.is(Verdict::Reserved) && rank < answer.count() {
        // Neighbouring lanes look in neighbouring words, which travel together.
        Answer::new(Verdict::Reserved, answer.slab(), place(answer.slot() + rank * 33).1, answer.count())
    } else if answer.is(Verdict::Stock) && rank < slots_in(lane.class(), answer.slot()) {
        Answer::new(Verdict::Suggested, place(rank).0, place(rank).1, 0)
    } else if answer.is(Verdict::Reserved) || answer.is(Verdict::Stock) || answer.is(Verdict::Wait) {
        Answer::draw_at(lane.cursor())
    } else {
        answer
    }
}
