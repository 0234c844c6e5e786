//! A copy of the metadata of a heap at rest, for the host and the model checks to read.

use alloc::vec::Vec;

use super::FAN;
use super::class::{Class, ClassInfo};
use super::format::Patch;
use super::geometry::{Descriptor, FAILURE_SHARDS, Geometry};
use super::notes::{FileName, Life, Note};
use super::words::{Leaf, SlabState, Use};
use crate::abi::CHECKED;

/// What a slab holds.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Slab {
    /// No live block, and neither does the rest of its span.
    Vacant,
    /// A part of a span or run.
    Used {
        /// The bytes that each of its blocks takes up.
        size: u64,
        /// The live blocks of the whole span or run if this is its first slab, and otherwise zero.
        blocks: u32,
        /// This slab's even share of their bytes.
        bytes: u32,
    },
}

/// A block that has a note.
#[derive(Clone, Copy)]
pub struct Noted {
    pub address: u64,
    /// The bytes of its slot or run.
    pub room: u64,
    pub note: Note,
    pub file: FileName,
}

pub struct Image {
    pub descriptor: Descriptor,
    /// The metadata, at least up to the record of the last slab that is not vacant.
    pub(crate) words: Vec<u32>,
    /// The slabs whose records are in `words`.
    pub recorded: u32,
}

impl Image {
    /// Copies a heap's metadata. `read` fills its words from an address of the device.
    pub fn read<E>(descriptor: &Descriptor, mut read: impl FnMut(u64, &mut [u32]) -> Result<(), E>) -> Result<Self, E> {
        let geometry = &descriptor.geometry;
        let mut this = Self { descriptor: *descriptor, words: Vec::new(), recorded: 0 };
        let mut read_on = |this: &mut Self| {
            let start = this.words.len();
            this.words.resize(geometry.state(this.recorded) as usize, 0);
            read(geometry.metadata + 4 * start as u64, &mut this.words[start..])
        };
        read_on(&mut this)?;
        this.recorded = (0..geometry.slabs).rfind(|&slab| !this.is_vacant(slab)).map_or(0, |last| last + 1);
        read_on(&mut this).map(|()| this)
    }

    pub fn geometry(&self) -> &Geometry {
        &self.descriptor.geometry
    }

    /// This heap with another number of slabs, and what makes it so. Slabs that go must be vacant.
    pub fn resized(&self, slabs: u32) -> (Descriptor, Vec<Patch>) {
        let (old, mut descriptor) = (self.geometry(), self.descriptor);
        descriptor.resize(slabs);
        let is_vacant = |slab| slab >= self.recorded || self.is_vacant(slab);
        let vacant = |leaf| (0..FAN).map(|bit| u32::from(is_vacant(leaf * FAN + bit)) << bit).sum();
        (descriptor, descriptor.with_vacant(old.state(old.slabs.min(slabs))..old.state(slabs), vacant))
    }

    /// The number of requests that got null, and the size of one.
    pub fn failures(&self) -> (u64, Option<u64>) {
        let shards = (0..FAILURE_SHARDS).map(Geometry::failures).filter(|&at| self.wide(at) != 0);
        (shards.clone().map(|at| self.wide(at)).sum(), shards.map(|at| self.wide(at + 2)).max())
    }

    /// The blocks that have a note, by address. There are none without the `checked` feature.
    pub fn notes(&self) -> impl Iterator<Item = Noted> {
        (0..self.recorded).flat_map(|slab| self.noted(slab))
    }

    /// Every slab, in order. One that only a cursor's stock or the quarantine holds is as good as vacant.
    pub fn slabs(&self) -> impl Iterator<Item = Slab> {
        let (mut end, mut later) = (0, Slab::Vacant);
        (0..self.geometry().slabs).map(move |slab| {
            if slab < end {
                return later;
            }
            let (slabs, size, places) = self.shape(slab);
            let live = if places > 1 { self.live(slab) } else { places };
            let quarantined = self.noted(slab).filter(|block| block.note.life() == Life::Quarantined).count();
            let blocks = live.saturating_sub(quarantined as u32);
            let used = |first| {
                let bytes = (u64::from(blocks) * size).checked_div(slabs.into()).unwrap_or(0) as u32;
                if blocks == 0 { Slab::Vacant } else { Slab::Used { size, blocks: first, bytes } }
            };
            (end, later) = (slab + slabs, used(0));
            used(blocks)
        })
    }

    /// What starts at a slab: its slabs, the bytes of each of its blocks, and how many fit.
    pub(super) fn shape(&self, slab: u32) -> (u32, u64, u32) {
        match self.state(slab).decode() {
            Use::Span(span) if span.class.index() < self.geometry().classes => {
                (self.class(span.class).slabs, span.class.size().into(), self.class(span.class).slots)
            }
            Use::Run { slabs } => (slabs, self.geometry().bytes(slabs), 1),
            _ => (0, 0, 0),
        }
    }

    /// The blocks with a note in the span or run that starts at a slab.
    fn noted(&self, slab: u32) -> impl Iterator<Item = Noted> {
        let (geometry, (_, room, places)) = (self.geometry(), self.shape(slab));
        (0..if CHECKED { u64::from(places) } else { 0 }).filter_map(move |place| {
            let address = geometry.address(slab) + place * room;
            let (slab, offset) = geometry.locate(address).filter(|&(slab, _)| slab < self.recorded)?;
            let position = geometry.note(slab, offset);
            let (note, file) = (Note(self.wide(position)), FileName(self.wide(position + 2)));
            (note.life() != Life::None).then_some(Noted { address, room, note, file })
        })
    }

    pub(super) fn class(&self, class: Class) -> ClassInfo {
        self.descriptor.classes[class.index() as usize]
    }

    pub(super) fn words(&self, position: u32, len: u32) -> &[u32] {
        &self.words[position as usize..][..len as usize]
    }

    pub(super) fn wide(&self, position: u32) -> u64 {
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(self.words(position, 2)))
    }

    pub(super) fn leaf(&self, index: u32) -> Leaf {
        self.wide(self.geometry().leaf(index)).into()
    }

    pub fn is_vacant(&self, slab: u32) -> bool {
        self.leaf(slab / FAN).available() >> (slab % FAN) & 1 != 0
    }

    pub(super) fn state(&self, slab: u32) -> SlabState {
        if slab < self.recorded { self.wide(self.geometry().state(slab)) } else { 0 }.into()
    }

    /// The slot bits in a slab's record.
    pub(super) fn bits(&self, slab: u32) -> &[u32] {
        self.words(self.geometry().bits(slab, 0), self.geometry().slot_words())
    }

    /// How many of them are set.
    pub(super) fn live(&self, slab: u32) -> u32 {
        self.bits(slab).iter().map(|word| word.count_ones()).sum()
    }
}
