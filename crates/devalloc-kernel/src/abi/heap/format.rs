//! What the host writes to make, empty or resize a heap.

use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

use super::FAN;
use super::class::Class;
use super::geometry::{Bitmap, Descriptor, Hint};
use super::notes::footprint;
use super::words::Leaf;

/// A change to a heap's metadata.
#[derive(Debug)]
pub enum Patch {
    /// Zero these addresses.
    Zero(Range<u64>),
    /// Write these words, from this address on.
    Write(u64, Vec<u32>),
}

impl Descriptor {
    /// What turns metadata with any contents into that of an empty heap.
    pub fn format(&self) -> Vec<Patch> {
        self.with_vacant(0..self.geometry.state(self.geometry.slabs), |_| u32::MAX)
    }

    /// How many blocks of `size` bytes the heap holds when it is empty.
    pub fn capacity_for(&self, size: u64) -> u64 {
        let (geometry, size) = (&self.geometry, footprint(size).max(1));
        let runs = |slabs: u32| u64::from(slabs) / size.div_ceil(geometry.slab_size().into());
        let class =
            (size <= geometry.largest_class.into()).then(|| self.classes[Class::of(size as u32).index() as usize]);
        match class.filter(|class| class.has_spans()) {
            Some(class) => {
                u64::from(geometry.slabs / class.slabs) * u64::from(class.slots) + runs(geometry.slabs % class.slabs)
            }
            None => runs(geometry.slabs),
        }
    }

    /// Zeroes the words at `new`, gives each leaf its `vacant` slabs, and forgets all summaries and refusals.
    pub(super) fn with_vacant(&self, new: Range<u32>, vacant: impl Fn(u32) -> u32) -> Vec<Patch> {
        let geometry = &self.geometry;
        let address = |position: u32| geometry.metadata + 4 * u64::from(position);
        let existing = |leaf: u32| u32::MAX >> (32 - FAN.min(geometry.slabs - leaf * FAN));
        let leaves: Vec<_> = (0..geometry.slabs.div_ceil(FAN)).map(|leaf| vacant(leaf) & existing(leaf)).collect();
        let bitmap = self.bitmap_of((0..).zip(&leaves).filter(|(_, vacant)| **vacant != 0).map(|(leaf, _)| leaf));
        let leaves = leaves.into_iter().flat_map(|vacant| bytemuck::cast::<u64, [u32; 2]>(Leaf::new(vacant).into()));
        vec![
            Patch::Zero(address(new.start)..address(new.end)),
            Patch::Zero(address(geometry.leaf(0))..address(geometry.state(0))),
            Patch::Zero(address(Hint::Refusal.position())..address(Hint::Refusal.position() + 2)),
            Patch::Write(address(geometry.leaf(0)), leaves.collect()),
            Patch::Write(address(geometry.root(Bitmap::VACANT)), bitmap),
        ]
    }

    /// The words of a bitmap that holds exactly `members`.
    pub(super) fn bitmap_of(&self, members: impl Iterator<Item = u32>) -> Vec<u32> {
        let mut words = vec![0; self.geometry.bitmap_words as usize];
        for mut index in members {
            for &start in &self.levels[..self.geometry.depth as usize] {
                words[(start + index / FAN) as usize] |= 1 << (index % FAN);
                index /= FAN;
            }
        }
        words
    }
}
