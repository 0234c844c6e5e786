//! What can start at an address, from the state of its slab. Whether a slot is live is up to its bit.

use core::sync::atomic::Ordering::Relaxed;

use super::metadata::{self, geometry};
use crate::abi::{Class, Fault, GRANULE, SlabState, Use};
use crate::hardware;

/// An address in the heap.
#[derive(Clone, Copy)]
pub struct Location {
    pub slab: u32,
    offset: u32,
    state: SlabState,
}

/// A slot of the span at `slab`.
pub struct Slot {
    pub class: Class,
    pub slab: u32,
    pub slot: u32,
}

impl Location {
    #[inline(always)]
    pub fn of(address: u64) -> Option<Self> {
        let (slab, offset) = geometry().locate(address)?;
        // Relaxed: a live block keeps its slab's use from changing, and its allocation came before.
        Some(Self { slab, offset, state: metadata::state(slab).load(Relaxed) })
    }

    /// The slot that starts here, if the span is long enough. Every free asks this, so it has no branch.
    ///
    /// Lanes of different classes read the table of classes one after another, so it does without that too.
    #[inline(always)]
    pub fn slot(self) -> Option<Slot> {
        let (class, before, is_in_span) = self.state.place_in_span();
        let offset = self.offset + (before << geometry().slab_shift);
        let slot = hardware::divide_exactly(offset / GRANULE, class.granules());
        (is_in_span & (slot * class.size() == offset)).then_some(Slot { class, slab: self.slab - before, slot })
    }

    /// The slabs of the run that starts here. Where no slot starts either, the error says why no block does.
    #[inline(always)]
    pub fn run(self) -> Result<u32, Fault> {
        match self.state.decode() {
            Use::Run { slabs } if self.offset == 0 => Ok(slabs),
            Use::None => Err(Fault::NotLive),
            _ => Err(Fault::Inner),
        }
    }
}
