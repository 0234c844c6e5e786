//! A copy of the metadata of a heap at rest, for the host and the model checks to read.

use alloc::vec::Vec;

use super::{Class, ClassInfo, Cursor, Descriptor, FAN, Geometry, Post, SlabState, Tree, Use};

pub struct Image {
    pub descriptor: Descriptor,
    /// The metadata, at least up to the record of the last slab that is not vacant.
    pub words: Vec<u32>,
    /// The slabs whose records are in `words`.
    pub recorded: u32,
}

impl Image {
    pub fn geometry(&self) -> &Geometry {
        &self.descriptor.geometry
    }

    pub fn class(&self, class: Class) -> &ClassInfo {
        &self.descriptor.classes[class.0 as usize]
    }

    pub fn words(&self, position: u32, len: u32) -> &[u32] {
        &self.words[position as usize..][..len as usize]
    }

    pub fn wide(&self, position: u32) -> u64 {
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(self.words(position, 2)))
    }

    pub fn is_set(&self, tree: Tree, leaf: u32) -> bool {
        self.words[(self.geometry().root(tree) + self.descriptor.levels[0] + leaf / FAN) as usize] >> (leaf % FAN) & 1
            != 0
    }

    pub fn cursor(&self, post: Post) -> Cursor {
        Cursor(self.wide(Geometry::cursor(post)))
    }

    pub fn usage(&self, slab: u32) -> Use {
        if slab < self.recorded {
            SlabState(self.words[self.geometry().state(slab) as usize]).usage()
        } else {
            Use::None
        }
    }

    /// The bitmap of a recorded slab's slots.
    pub fn bits(&self, slab: u32) -> &[u32] {
        self.words(self.geometry().bits(slab, 0), self.geometry().slot_words())
    }

    /// The number of bits set in a recorded slab.
    pub fn live(&self, slab: u32) -> u32 {
        self.bits(slab).iter().map(|word| word.count_ones()).sum()
    }
}
