//! The bound heap's descriptor and the words of its metadata.
//!
//! The rest of the heap takes every position from [`Geometry`], for a slab, class or cursor that
//! exists. Without a bound heap there is none, so nothing is accessed.

use core::marker::PhantomData;
use core::mem::offset_of;
use core::sync::atomic::Ordering;

use crate::abi::{Class, ClassInfo, Descriptor, Geometry, Hint, Leaf, SlabState, Summary, Transit};
use crate::hardware::{self, Atom, Cell, InGlobal, Op};

#[inline(always)]
pub fn geometry() -> Geometry {
    // SAFETY: the offset is that field's.
    unsafe { hardware::constant(offset_of!(Descriptor, geometry) as u32, 0) }
}

#[inline(always)]
pub fn class(class: Class) -> ClassInfo {
    // SAFETY: a class comes from a size no larger than the heap's largest, so it is in the table.
    unsafe { hardware::constant(offset_of!(Descriptor, classes) as u32, class.index()) }
}

/// Where a level starts in a bitmap.
#[inline(always)]
pub fn level_start(level: u32) -> u32 {
    // SAFETY: levels stay below the geometry's depth, so they are in the table.
    unsafe { hardware::constant(offset_of!(Descriptor, levels) as u32, level) }
}

#[inline(always)]
fn address(position: u32) -> u64 {
    geometry().metadata + 4 * u64::from(position)
}

#[inline(always)]
pub fn word(position: u32) -> InGlobal<u32> {
    // SAFETY: see the module's comment. Each position is used with one width, and only atomically.
    unsafe { InGlobal::at(address(position)) }
}

#[inline(always)]
pub fn wide(position: u32) -> InGlobal<u64> {
    // SAFETY: as in `word`; the geometry puts 64-bit words at even positions.
    unsafe { InGlobal::at(address(position)) }
}

#[inline(always)]
pub fn hint(hint: Hint) -> InGlobal<u32> {
    word(hint.position())
}

#[inline(always)]
pub fn state(slab: u32) -> Typed<SlabState> {
    Typed::at(geometry().state(slab))
}

/// The count of one class's cursors, or of all.
#[inline(always)]
pub fn transit(class: Option<Class>) -> Typed<Transit> {
    Typed::at(class.map_or(Geometry::TRANSIT, Geometry::transit))
}

#[inline(always)]
pub fn leaf(index: u32) -> Typed<Leaf> {
    Typed::at(geometry().leaf(index))
}

/// The summary of `level` that covers `slab`.
#[inline(always)]
pub fn summary(level: u32, slab: u32) -> Typed<Summary> {
    // SAFETY: levels stay within the geometry's height, so they are in the table.
    let start: u32 = unsafe { hardware::constant(offset_of!(Descriptor, summaries) as u32, level) };
    Typed::at(start + 2 * (slab >> Geometry::summary_shift(level)))
}

/// A 64-bit word that holds a `T`. Calls with a result return the old value.
#[derive(Clone, Copy)]
pub struct Typed<T>(InGlobal<u64>, PhantomData<T>);

impl<T: From<u64> + Into<u64>> Typed<T> {
    #[inline(always)]
    pub fn at(position: u32) -> Self {
        Self(wide(position), PhantomData)
    }

    #[inline(always)]
    pub fn load(self, order: Ordering) -> T {
        self.0.load(order).into()
    }

    #[inline(always)]
    pub fn store(self, value: T, order: Ordering) {
        self.0.store(value.into(), order);
    }

    #[inline(always)]
    pub fn fetch(self, op: Op, operand: u64, order: Ordering) -> T {
        self.0.fetch(op, operand, order).into()
    }

    #[inline(always)]
    pub fn compare_swap(self, current: T, new: T, order: Ordering) -> T {
        self.0.compare_swap(current.into(), new.into(), order).into()
    }

    /// A relaxed add whose result nobody waits for.
    #[inline(always)]
    pub fn add(self, addend: u64) {
        self.0.add(addend);
    }
}

/// A number below `bound`, which differs between threads and between calls, so that searchers part ways.
#[inline(always)]
pub fn random(bound: u32) -> u32 {
    ((u64::from(hardware::noise().wrapping_mul(0x9e37_79b1)) * u64::from(bound)) >> 32) as u32
}
