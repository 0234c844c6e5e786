//! A map's protocols: taking a slot, removing and reviving a key, the gates, and the shared work of a rebuild.
//!
//! Buckets have two slots. A table's memory starts as junk, and becomes junk when it is freed, so a thread that reads
//! what is not ordered before it, or uses a table too long, gets a wrong answer.

use core::cell::RefCell;
use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;

use bytemuck::Zeroable;
use loom::cell::UnsafeCell;
use loom::sync::atomic::AtomicBool;

use super::std;
use super::std::rc::Rc;
use super::std::vec::Vec;
use super::world::{self, Subject, sometimes};
use crate::abi::{Descriptor, MapHeader};
use crate::collections::map::call::call;
use crate::collections::map::gate::{Gates, Pass, Phase};
use crate::collections::map::rebuild::{Memory, lock, unlock};
use crate::collections::map::visit::Action;
use crate::hardware::cpu::model::{self, Roles};
use crate::hardware::{Cell, InGlobal, Op};

const JUNK: u64 = 0x8787_8787_8787_8787;

/// The tables that have been allocated, and how many more may be. A freed one is empty.
#[derive(Default)]
struct Tables {
    blocks: Vec<Range<u64>>,
    left: u32,
    hint: u64,
}

std::thread_local! {
    static TABLES: RefCell<Tables> = RefCell::default();
}

#[derive(Clone, Copy)]
struct Junkyard;

impl Memory for Junkyard {
    fn allocate(self, bytes: u64) -> u64 {
        TABLES.with_borrow_mut(|tables| {
            let Some(left) = tables.left.checked_sub(1) else { return 0 };
            let start = 1024 * (2 + tables.blocks.len() as u64);
            (start..start + bytes).step_by(8).for_each(|word| model::write(word, &JUNK.to_le_bytes()));
            tables.blocks.push(start..start + bytes);
            tables.left = left;
            start
        })
    }

    unsafe fn free(self, block: u64) {
        let block = TABLES.with_borrow_mut(|tables| core::mem::take(&mut tables.blocks[block as usize / 1024 - 2]));
        assert!(!block.is_empty(), "a table is freed twice");
        // SAFETY: under the model checker, any address will do.
        block.step_by(8).for_each(|word| unsafe { InGlobal::<u64>::at(word) }.store(JUNK, Relaxed));
    }
}

fn header() -> MapHeader {
    MapHeader { address: 0, hint: TABLES.with_borrow(|tables| tables.hint) }
}

fn gates() -> Gates {
    // SAFETY: the memory starts as zeros.
    unsafe { Gates::of(header()) }
}

fn try_to(action: Action, key: u64, value: u64) -> Option<Option<u64>> {
    // SAFETY: every call has these types.
    unsafe { call::<u64, u64>(header(), key, action, value, Junkyard) }.ok()
}

fn add(key: u64, value: u64) -> Option<u64> {
    try_to(Action::Update(Op::Add), key, value).unwrap()
}

fn get(key: u64) -> Option<u64> {
    try_to(Action::Get, key, 0).unwrap()
}

fn remove(key: u64) -> Option<u64> {
    try_to(Action::Remove, key, 0).unwrap()
}

/// Explores a map with this `hint`, that can get so many `tables`. The model returns how many keys it must have.
fn check(hint: u64, tables: u32, preemptions: usize, model: fn() -> usize) {
    let subject =
        Subject { descriptor: Descriptor::zeroed(), blocks: 0..0, roles: Roles::default(), has_room: |_, _| false };
    world::explore(subject, preemptions, move || {
        model::limit_staleness(1);
        TABLES.set(Tables { blocks: Vec::new(), left: tables, hint });
        let keys = model();
        assert_eq!((gates().census().live() as usize, gates().crowd()), (keys, 0));
        assert_eq!(TABLES.with_borrow(|tables| tables.blocks.iter().filter(|block| !block.is_empty()).count()), 1);
    });
}

#[test]
fn a_key_gets_one_slot_and_is_seen_whole() {
    check(8, 1, 2, || {
        add(9, 1);
        let answers: [Option<u64>; 3] = race!(0 => add(1, 1), 1 => add(1, 2), 2 => get(1));
        assert!(matches!(answers, [None, Some(1), None | Some(1 | 3)] | [Some(2), None, None | Some(2 | 3)]));
        assert_eq!(get(1), Some(3));
        2
    });
}

#[test]
fn a_removed_key_comes_back_once() {
    check(8, 1, 2, || {
        add(1, 4);
        let [[removed, first], [second, _]]: [[Option<u64>; 2]; 2] =
            race!(0 => [remove(1), add(1, 1)], 1 => [add(1, 2), None]);
        assert!(removed.is_some());
        let orders = [(None, Some(4), Some(1)), (Some(2), None, Some(3)), (None, Some(1), Some(3))];
        assert!(orders.contains(&(first, second, get(1))));
        assert_eq!(gates().census().used, 1);
        1
    });
}

#[test]
fn one_of_two_removals_wins() {
    check(8, 1, 2, || {
        add(1, 4);
        let [a, b]: [Option<u64>; 2] = race!(0 => remove(1), 1 => remove(1));
        assert!(a.is_some() != b.is_some() && get(1).is_none());
        0
    });
}

/// One thread writes a note, and has `publish` change key 1 from 0 to 1. Another that sees that by `look` reads it.
fn pass_a_note(publish: fn(), look: fn() -> Option<u64>) -> usize {
    add(1, 0);
    let note = Rc::new(UnsafeCell::new(0));
    let [a, b] = [(); 2].map(|()| note.clone());
    let write = move || {
        // SAFETY: loom's threads never run at the same time.
        a.with_mut(|note| unsafe { *note = 7 });
        publish();
    };
    // SAFETY: as above.
    let read = move || assert!(look() != Some(1) || b.with(|note| unsafe { *note }) == 7);
    race!(0 => write(), 1 => read());
    1
}

#[test]
fn a_value_brings_along_what_it_refers_to() {
    const SWAP: Action = Action::Update(Op::Swap);
    check(8, 1, 2, || pass_a_note(|| _ = (remove(1), try_to(Action::Keep, 1, 1)), || get(1)));
    check(8, 1, 2, || pass_a_note(|| _ = try_to(SWAP, 1, 1), || try_to(Action::Exchange(1), 1, 2)?));
    check(8, 1, 2, || pass_a_note(|| _ = try_to(Action::Exchange(0), 1, 1), || try_to(SWAP, 1, 2)?));
}

#[test]
fn a_revival_follows_one_that_its_search_has_missed() {
    check(8, 1, 2, || {
        add(1, 0);
        remove(1);
        let shared = Rc::new((UnsafeCell::new(0), AtomicBool::new(false)));
        let [a, b] = [(); 2].map(|()| shared.clone());
        let come_and_go = move || {
            let (note, has_gone) = &*a;
            // SAFETY: loom's threads never run at the same time.
            note.with_mut(|note| unsafe { *note = 7 });
            // Relaxed, so that only the map orders the note.
            has_gone.store(add(1, 1).is_none() && remove(1).is_some(), Relaxed);
        };
        let revive = move || {
            let (note, has_gone) = &*b;
            // SAFETY: as above.
            assert!(add(1, 2).is_some() || !has_gone.load(Relaxed) || note.with(|note| unsafe { *note }) == 7);
        };
        race!(0 => come_and_go(), 1 => revive());
        usize::from(get(1).is_some())
    });
}

/// The third may get the lock from the second, who has only looked at the gates.
#[test]
fn of_three_who_want_the_lock_one_changes_the_gates() {
    check(8, 1, 2, || {
        add(1, 1);
        let table = gates().peek().table();
        let shut = move || {
            lock(gates(), table).then(|| unlock(gates(), Pass::new(table, Phase::Open), Pass::new(table, Phase::Shut)))
        };
        let answers: [Option<()>; 3] = race!(0 => shut(), 1 => shut(), 2 => shut());
        assert_eq!(answers.iter().flatten().count(), 1);
        1
    });
}

#[test]
fn two_threads_make_one_first_table() {
    check(8, 2, 2, || {
        let answers: [Option<u64>; 2] = race!(0 => add(1, 1), 1 => add(2, 2));
        assert_eq!(answers, [None; 2]);
        assert_eq!([get(1), get(2)], [Some(1), Some(2)]);
        2
    });
}

#[test]
fn a_rebuild_loses_no_change() {
    check(0, 3, 2, || {
        add(1, 1);
        let answers: [Option<u64>; 2] = race!(0 => add(2, 2), 1 => add(1, 4));
        assert_eq!(answers, [None, Some(1)]);
        assert_eq!([get(1), get(2)], [Some(5), Some(2)]);
        assert_eq!(gates().peek().table().buckets(), 2);
        2
    });
}

#[test]
fn a_second_rebuild_follows_the_first() {
    check(0, 4, 1, || {
        add(1, 1);
        let answers: [Option<u64>; 2] = race!(0 => add(2, 2), 1 => add(3, 3));
        assert_eq!((answers, [1, 2, 3].map(get)), ([None; 2], [1, 2, 3].map(Some)));
        sometimes(gates().peek().table().buckets() == 4);
        3
    });
}

#[test]
fn a_rebuild_drops_removed_keys_and_brings_none_back() {
    check(0, 3, 2, || {
        add(1, 1);
        let answers: [Option<u64>; 2] = race!(0 => add(2, 2), 1 => remove(1));
        assert_eq!(answers, [None, Some(0)]);
        sometimes(gates().census().used == 1);
        assert_eq!([get(1), get(2)], [None, Some(2)]);
        1
    });
}

#[test]
fn a_map_that_cannot_grow_keeps_all_that_found_room() {
    check(0, 1, 2, || {
        add(1, 1);
        let answers: [Option<Option<u64>>; 2] = race!(0 => try_to(Action::Keep, 2, 2), 1 => try_to(Action::Keep, 3, 3));
        assert!(matches!(answers, [Some(None), None] | [None, Some(None)]));
        assert_eq!([get(2), get(3)], [answers[0].map(|_| 2), answers[1].map(|_| 3)]);
        assert!(gates().peek().phase() == Phase::Shut && add(1, 1) == Some(1));
        2
    });
}
