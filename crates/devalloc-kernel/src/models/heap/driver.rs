//! A global heap of a few tiny slabs, reached through its interface alone.
//!
//! A leaf has two slabs, and a summary two children. The rover starts at slab 0, so that a set-up's
//! blocks lie in the order in which it allocates them, as long as it frees none.

use alloc::vec::Vec;
use core::convert::Infallible;

use crate::abi::{Class, CursorId, Descriptor, GRANULE, Geometry, Hint, Image, Patch, Slab};
use crate::hardware::cpu::model::{self, Roles};
use crate::heap::{self, Order};
use crate::models::world::{self, Block, Granule, Subject};

/// A slab holds four blocks of 16 bytes, or two of 32. In a heap of three or more, four blocks of 48
/// share a span of three.
pub const SLAB: u64 = 64;
const METADATA: u64 = 128;
const BLOCKS: u64 = 2 << 20;
/// The hints that most models keep from loom.
pub const HINTS: &[Hint] = &[Hint::Rover, Hint::Usage, Hint::Peak, Hint::Frees, Hint::Refusal];

/// Checks `model` on an empty heap, and the heap after it.
///
/// From four slabs on, blocks 0 and 1 have different cursors. That of block 1 opens only in a heap of
/// eight, and only while no other is open.
pub fn check(slabs: u32, preemptions: usize, model: fn()) {
    check_hiding(HINTS, slabs, preemptions, model);
}

/// As [`check`], which keeps more of the heap's `hints` from loom.
pub fn check_hiding(hints: &[Hint], slabs: u32, preemptions: usize, model: fn()) {
    explore(BLOCKS, SLAB, hints, slabs, preemptions, model, counts_what_is_held);
}

/// Runs `model` on an empty heap whose slabs have `slab` bytes each, from the address `blocks` on.
/// The invariants must hold afterwards, and `then` can check more.
pub fn explore(blocks: u64, slab: u64, hints: &[Hint], slabs: u32, preemptions: usize, model: fn(), then: fn(&Image)) {
    let mut descriptor = Descriptor::new(slab.ilog2(), slabs);
    descriptor.resize(slabs);
    (descriptor.geometry.metadata, descriptor.geometry.blocks) = (METADATA, blocks);
    let (geometry, format) = (descriptor.geometry, descriptor.format());
    let roles = Roles { hints: hint_words(&geometry, hints), owned: owned_words(&geometry) };
    let subject = Subject { descriptor, blocks: blocks..geometry.address(slabs), roles, has_room };
    world::explore(subject, preemptions, move || {
        for patch in &format {
            if let Patch::Write(address, words) = patch {
                model::write(*address, bytemuck::cast_slice(words));
            }
        }
        model();
        let image = image();
        assert_eq!(image.verify(), Ok(()));
        then(&image);
    });
}

fn address(position: u32) -> u64 {
    METADATA + 4 * u64::from(position)
}

fn hint_words(geometry: &Geometry, hints: &[Hint]) -> Vec<u64> {
    let of_heap = hints.iter().map(|hint| hint.position());
    let last_holes = |class| (0..8).map(move |block| geometry.last_holes(class, block));
    let of_class = |class| last_holes(class).chain([Geometry::surplus(class, 0)]);
    of_heap.chain(geometry.all_classes().flat_map(of_class)).map(address).collect()
}

/// A slab's owner alone sets its use, and a cursor's refiller its bit, which may be alone in its word.
fn owned_words(geometry: &Geometry) -> Vec<u64> {
    let states = (0..geometry.slabs).map(|slab| address(geometry.state(slab)));
    let bits = geometry.all_classes().map(|class| address(Geometry::open(CursorId::new(class, 0))));
    states.chain(bits.filter(|_| geometry.shards == 1)).collect()
}

fn image() -> Image {
    let read = |address, words: &mut [u32]| {
        model::read(address, bytemuck::cast_slice_mut(words));
        Ok::<_, Infallible>(())
    };
    let Ok(image) = Image::read(&world::descriptor(), read);
    image
}

/// The heap counts as live just what the threads hold.
fn counts_what_is_held(image: &Image) {
    let (granules, mut held, mut at) = (world::granules(), 0, 0);
    while at < granules.len() {
        let size = granules[at].unwrap_or(0);
        if size != 0 {
            let room = heap::usable_size(BLOCKS + at as u64 * u64::from(GRANULE));
            assert!(room == size || room == size.next_multiple_of(SLAB), "a block of {size} bytes has {room}");
            held += 1;
        }
        at += (size as usize / GRANULE as usize).max(1);
    }
    let live = image.slabs().map(|slab| if let Slab::Used { blocks, .. } = slab { blocks } else { 0 });
    assert_eq!(live.sum::<u32>(), held, "the heap miscounts its live blocks");
}

/// Whether there is a free slot for `size` bytes, or enough slabs in a row that no live block keeps.
fn has_room(_: &[Granule], size: u64) -> bool {
    let image = image();
    let slabs: Vec<_> = image.slabs().collect();
    let slots = || image.descriptor.classes[Class::of(size as u32).index() as usize].slots;
    let has_hole =
        |slab| matches!(slab, Slab::Used { size: each, blocks: live @ 1.., .. } if each == size && live < slots());
    size < SLAB && slabs.iter().copied().any(has_hole)
        || slabs.windows(size.div_ceil(SLAB) as usize).any(|run| run.iter().all(|&slab| slab == Slab::Vacant))
}

/// Puts the rover at `slab`.
pub fn aim(slab: u32) {
    model::write(address(Hint::Rover.position()), bytemuck::bytes_of(&slab));
}

impl Block {
    /// The slab in which it starts.
    pub fn slab(self) -> u64 {
        (self.address - BLOCKS) / SLAB
    }
}

/// `size` is that of a class, or of whole slabs.
pub fn allocate(size: u64) -> Option<Block> {
    world::receive(Some(heap::allocate(Order::new(size, GRANULE.into()))).filter(|&address| address != 0), size)
}

/// Allocates a block for which there must be room.
pub fn block(size: u64) -> Block {
    allocate(size).expect("there is room")
}

pub fn blocks<const N: usize>(size: u64) -> [Block; N] {
    [size; N].map(block)
}

pub fn try_allocate(size: u64) {
    allocate(size);
}

/// Tries each size in turn, and counts the blocks.
pub fn successes<const N: usize>(sizes: [u64; N]) -> usize {
    sizes.into_iter().filter_map(allocate).count()
}

pub fn free(block: Block) {
    // SAFETY: the block is the caller's.
    assert_eq!(unsafe { heap::free(world::abandon(block)) }, Ok(()));
}

/// Allocates a block if there is room, and frees it.
pub fn churn(size: u64) {
    allocate(size).into_iter().for_each(free);
}

/// Grows a run where it lies, if it can.
pub fn grow(run: Block, size: u64) -> Option<Block> {
    // SAFETY: the run is the caller's.
    unsafe { heap::resize_run(run.address, size) }.then(|| world::resize(run, size))
}

pub fn shrink(run: Block, size: u64) -> Block {
    let run = world::resize(run, size);
    // SAFETY: the run is the caller's, and its end is used no more.
    assert!(unsafe { heap::resize_run(run.address, size) });
    run
}

/// Gives an empty heap a run of one slab for each `#` or letter of `map`. Returns those of the letters.
pub fn lay_out<const N: usize>(map: &str) -> [Block; N] {
    let runs: Vec<_> = map.chars().map(|sign| (sign, block(SLAB))).collect();
    assert!((0..).zip(&runs).all(|(slab, (_, run))| run.slab() == slab));
    runs.iter().filter(|(sign, _)| *sign == '.').for_each(|&(_, run)| free(run));
    aim(0);
    let named = runs.into_iter().filter(|(sign, _)| sign.is_alphabetic()).map(|(_, run)| run);
    named.collect::<Vec<_>>().try_into().unwrap()
}

/// Searches in vain for a run of `size` bytes, which surveys the summaries and watches their leaves.
pub fn survey(size: u64) {
    assert!(allocate(size).is_none());
    model::write(address(Hint::Refusal.position()), &[0; 8]);
    aim(0);
}

/// In an empty heap of four or more, fills the span at slab 1, so that the next stock of 32 bytes is
/// slabs 2 and 3 if they are vacant. Slab 0 stays vacant, and is next after those.
pub fn before_a_long_stock() {
    aim(1);
    assert_eq!(blocks(32).map(Block::slab), [1, 1]);
}
