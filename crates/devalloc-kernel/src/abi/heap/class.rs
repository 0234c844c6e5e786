//! Size classes: every multiple of 16 up to 256 bytes, then eight to each doubling.

use bytemuck::{Pod, Zeroable};

/// The smallest block, and the alignment of every block.
pub const GRANULE: u32 = 16;

/// A size class. A size that is a multiple of a power of two has a class that is one too, so
/// rounding a request up to its alignment is enough to honour that.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct Class(u32);

impl Class {
    /// The number of classes that fit into four of the largest slabs.
    pub const COUNT: usize = if cfg!(loom) { 4 } else { 96 };
    /// The most slabs in a span.
    pub const LONGEST_SPAN: u32 = 7;

    #[inline(always)]
    pub const fn at(index: u32) -> Self {
        Self(index)
    }

    #[inline(always)]
    pub const fn index(self) -> u32 {
        self.0
    }

    /// The smallest class that holds `size` bytes, from 1 up.
    #[inline(always)]
    pub const fn of(size: u32) -> Self {
        let last = (size - 1) / GRANULE;
        let shift = 28 - (last | 8).leading_zeros();
        Self(8 * shift + (last >> shift))
    }

    #[inline(always)]
    pub const fn granules(self) -> u32 {
        let shift = (self.0 / 8).saturating_sub(1);
        (self.0 - 8 * shift + 1) << shift
    }

    #[inline(always)]
    pub const fn size(self) -> u32 {
        self.granules() * GRANULE
    }
}

/// What a heap knows of a class, worked out by the host to spare kernels the divisions.
#[derive(Clone, Copy, Pod, Zeroable, Debug)]
#[repr(C)]
pub struct ClassInfo {
    /// The slabs in a span.
    pub slabs: u32,
    /// The slots in a span. If that is less than two, the class has no spans, and its sizes get runs.
    pub slots: u32,
    slots_inverse: u32,
    /// The cursors that a thread block spreads over for each lane that asks: a power of two.
    pub shards_a_lane: u32,
}

impl ClassInfo {
    /// A class in a heap that allows spans of up to `longest` slabs.
    pub fn new(class: Class, slab_size: u32, longest: u32) -> Self {
        let size = class.size();
        // The shortest span that loses no more than a twelfth at its end.
        let slabs = (1..=longest).find(|slabs| 12 * (slabs * slab_size % size) <= slabs * slab_size).unwrap_or(1);
        let slots = slabs * slab_size / size;
        Self {
            slabs,
            slots,
            slots_inverse: u32::MAX / slots.max(2) + 1,
            shards_a_lane: 1 << class.granules().ilog2().clamp(3, 6),
        }
    }

    #[inline(always)]
    pub fn has_spans(&self) -> bool {
        self.slots > 1
    }

    /// The number of spans that `slots` slots fill entirely. It is exact below 2^16.
    #[inline(always)]
    pub fn whole_spans(&self, slots: u32) -> u32 {
        ((u64::from(slots) * u64::from(self.slots_inverse)) >> 32) as u32
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn every_size_gets_the_smallest_class_that_holds_it_and_keeps_its_alignment() {
        for size in 1..=1 << 18 {
            let class = Class::of(size);
            assert!(class.size() >= size && (class.0 == 0 || Class(class.0 - 1).size() < size));
            assert!(class.size().trailing_zeros() >= size.trailing_zeros());
        }
        assert_eq!(Class::of(1 << 18).0 as usize, Class::COUNT - 1);
    }

    #[test]
    fn inverses_divide_exactly() {
        for class in 0..Class::COUNT as u32 {
            let info = ClassInfo::new(Class(class), 65536, Class::LONGEST_SPAN);
            assert!(!info.has_spans() || (0..65536).all(|n| info.whole_spans(n) == n / info.slots));
        }
    }
}
