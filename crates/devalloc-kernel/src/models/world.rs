//! What every model has: threads, and a shadow of the allocator's memory that checks each answer.

use core::cell::{Cell, RefCell};
use core::ops::Range;
use core::panic::Location;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use loom::cell::UnsafeCell;

use super::std;
use super::std::boxed::Box;
use super::std::collections::BTreeMap;
use super::std::rc::Rc;
use super::std::sync::Arc;
use super::std::vec::Vec;
use crate::abi::{Descriptor, GRANULE};
use crate::hardware::cpu::model::{self, Roles};

#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub address: u64,
    pub size: u64,
}

/// What a granule holds: the size of the live block that it is part of.
pub type Granule = Option<u64>;

/// The allocator under test.
pub struct Subject {
    /// The heap that its threads are bound to.
    pub descriptor: Descriptor,
    /// The addresses that it hands out. Nothing lies there.
    pub blocks: Range<u64>,
    pub roles: Roles,
    /// Whether it must serve a size, with no free in flight.
    pub has_room: fn(&[Granule], u64) -> bool,
}

struct World {
    subject: Arc<Subject>,
    /// Loom fails the model unless each owner's accesses are ordered after those of the last.
    granules: Vec<UnsafeCell<Granule>>,
    /// The sizes that got null in this race.
    refused: RefCell<Vec<u64>>,
    /// Whether this race has had a free.
    freed: Cell<bool>,
}

std::thread_local! {
    static WORLD: RefCell<Option<Rc<World>>> = const { RefCell::new(None) };
    /// Each call of [`sometimes`], and whether its condition has held yet.
    static REACHED: RefCell<BTreeMap<&'static Location<'static>, bool>> = RefCell::default();
}

fn world() -> Rc<World> {
    WORLD.with_borrow(Option::clone).expect("this is no model")
}

/// Runs `model` under the schedules that have up to `preemptions`. Once those are spent, loom runs the
/// threads that are left in the order in which the race lists them.
pub fn explore(subject: Subject, preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches = builder.max_branches.max(20_000);
    let (subject, executions) = (Arc::new(subject), Arc::new(AtomicU64::new(0)));
    let counted = executions.clone();
    builder.check(move || {
        counted.fetch_add(1, Relaxed);
        model::reset();
        WORLD.set(Some(Rc::new(World {
            subject: subject.clone(),
            granules: subject.blocks.clone().step_by(GRANULE as usize).map(|_| UnsafeCell::new(None)).collect(),
            refused: RefCell::default(),
            freed: Cell::new(false),
        })));
        in_block(0, &model);
    });
    std::println!("{executions:?} executions");
    for (place, has_held) in REACHED.take() {
        assert!(has_held, "no schedule meets the condition at {place}");
    }
}

/// Fails the model unless `condition` holds in some schedule. It shows that a model still reaches its race.
#[track_caller]
pub fn sometimes(condition: bool) {
    let place = Location::caller();
    REACHED.with_borrow_mut(|reached| *reached.entry(place).or_default() |= condition);
}

pub fn descriptor() -> Descriptor {
    world().subject.descriptor
}

/// Runs `work` as a thread of another block would.
pub fn in_block<R>(block: u32, work: impl FnOnce() -> R) -> R {
    model::run_in(block, bytemuck::bytes_of(&descriptor()), work)
}

/// See `race!`. Unless a thread frees, there must be no room afterwards for any size that got null.
pub fn race<R: 'static, const N: usize>(threads: [(u32, Box<dyn FnOnce() -> R>); N]) -> [R; N] {
    let before = world();
    before.refused.take();
    before.freed.set(false);
    let spawn = |(block, work)| loom::thread::spawn(move || in_block(block, work));
    let results = model::race(&before.subject.roles, || threads.map(spawn).map(|thread| thread.join().unwrap()));
    for size in before.refused.take() {
        let is_fair = before.freed.get() || !(before.subject.has_room)(&granules(), size);
        assert!(is_fair, "{size} bytes were refused though there was room");
    }
    results
}

pub fn granules() -> Vec<Granule> {
    // SAFETY: loom's threads never run at the same time.
    world().granules.iter().map(|granule| granule.with(|size| unsafe { *size })).collect()
}

/// Writes to all of a block.
fn write(block: Block, contents: Granule) {
    let world = world();
    let first = ((block.address - world.subject.blocks.start) / u64::from(GRANULE)) as usize;
    for granule in &world.granules[first..][..block.size as usize / GRANULE as usize] {
        // SAFETY: loom's threads never run at the same time.
        let old = granule.with_mut(|size| unsafe { size.replace(contents) });
        assert_ne!(old.is_some(), contents.is_some(), "{block:x?} has two owners");
    }
}

/// Takes the allocator's answer to a request for `size` bytes, and writes to the block.
pub fn receive(address: Option<u64>, size: u64) -> Option<Block> {
    let block = address.map(|address| Block { address, size });
    match block {
        Some(block) => write(block, Some(size)),
        None => world().refused.borrow_mut().push(size),
    }
    block
}

/// Gives a block another size, and writes to all that it has had or gets.
pub fn resize(block: Block, size: u64) -> Block {
    write(block, None);
    write(Block { size, ..block }, Some(size));
    world().freed.update(|freed| freed || size < block.size);
    Block { size, ..block }
}

/// Writes to a block for the last time. Returns its address, to be freed.
pub fn abandon(block: Block) -> u64 {
    write(block, None);
    world().freed.set(true);
    block.address
}
