//! `Append`'s protocol: threads that draw from one tail, refill it, wait for each other, and shut it.
//!
//! The list's header and its places are loom's cells, so the model fails unless each refill is ordered after the last,
//! and each value's write after the refill that made its place.

use core::num::NonZero;
use core::sync::atomic::Ordering::Relaxed;

use bytemuck::Zeroable;
use loom::cell::UnsafeCell;

use super::std::rc::Rc;
use super::std::vec::Vec;
use super::world::{self, Subject};
use crate::abi::Descriptor;
use crate::collections::tail::{Room, Tail};
use crate::hardware::cpu::model::Roles;
use crate::hardware::{Cell, InGlobal, Lanes};

const FIRST_PLACE: u64 = 64;
const SIZE: u64 = 4;

struct List {
    /// The places that each refill finds room for. After the last, the heap is full.
    refills: &'static [u64],
    /// The refills so far, and the places that they have published.
    header: UnsafeCell<(usize, u64)>,
    places: Vec<UnsafeCell<Option<u32>>>,
}

fn tail() -> InGlobal<u64> {
    // SAFETY: under the model checker, any address will do.
    unsafe { InGlobal::at(8) }
}

/// Returns `value` if it found room.
fn push(list: &List, value: u32) -> Option<u32> {
    // SAFETY: loom's threads never run at the same time.
    let write = |place: u64, value| list.places[place as usize].with_mut(|old| unsafe { old.replace(value) });
    let refill = |is_first, waiting| {
        // SAFETY: as above.
        let (number, len) = list.header.with_mut(|header| unsafe { *header });
        assert!(is_first == (number == 0) && (1..=3).contains(&waiting));
        let places = list.refills.get(number).copied();
        // SAFETY: as above.
        list.header.with_mut(|header| unsafe { *header = (number + 1, len + places.unwrap_or(0)) });
        // This stands for the memory's last owner, whom the refiller has acquired from.
        (len..len + places?).for_each(|place| _ = write(place, None));
        Some(Room { first: NonZero::new(FIRST_PLACE + len * SIZE)?, places: places? })
    };
    let place = Tail::draw(Lanes::batch(), tail()).settle(tail(), SIZE, refill)?;
    assert_eq!(write((place.get() - FIRST_PLACE) / SIZE, Some(value)), None, "two values have one place");
    Some(value)
}

/// One thread pushes twice, and two others once. The list then has just the values that found room, without a gap.
fn check(refills: &'static [u64], preemptions: usize) {
    let subject =
        Subject { descriptor: Descriptor::zeroed(), blocks: 0..0, roles: Roles::default(), has_room: |_, _| false };
    world::explore(subject, preemptions, move || {
        let room = refills.iter().sum::<u64>();
        let places = (0..room).map(|_| UnsafeCell::new(None)).collect();
        let list = Rc::new(List { refills, header: UnsafeCell::new((0, 0)), places });
        let [a, b, c] = [(); 3].map(|()| list.clone());
        let pushed = race!(0 => [push(&a, 1), push(&a, 2)], 1 => [push(&b, 3), None], 2 => [push(&c, 4), None]);

        // SAFETY: the threads have ended.
        let (number, published) = list.header.with(|header| unsafe { *header });
        let len = published - bytemuck::cast::<_, Tail>(tail().load(Relaxed)).unused();
        // SAFETY: as above.
        let mut kept: Vec<_> =
            list.places[..len as usize].iter().map(|place| place.with(|at| unsafe { *at })).collect();
        kept.sort();
        assert!(kept.into_iter().eq(pushed.into_iter().flatten().filter(Option::is_some)));
        assert_eq!(len, room.min(4));
        assert!(number <= refills.len() + 1, "a shut tail was refilled");
    });
}

#[test]
fn waiting_threads_share_what_a_refill_brings() {
    check(&[8], 2);
}

#[test]
fn a_waiting_thread_may_have_to_refill_or_wait_again() {
    check(&[1, 2, 4], 2);
}

#[test]
fn a_shut_tail_refuses_all_that_come_later_and_loses_nothing() {
    check(&[2], 2);
}
