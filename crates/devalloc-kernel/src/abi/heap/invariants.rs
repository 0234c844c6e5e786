//! The heap's invariants. Between launches, for every slab `s`, span `p`, class `c` and cursor `k`:
//!
//! ```text
//! owner      vacant(s) + |spans and runs that cover s| = 1;  nothing is held, and there is no bid
//! count      free(p) + |bits(p)| + Σ stock(k, p) = slots(p);  free(p) < slots(p)
//! bits       bits(p) ⊆ 0..slots(p), and no other slab has any
//! later      a slab leads back to the first of a span ⇔ it is a later one of that span
//! partial    p ∈ partial(c) ⇔ class(p) = c ∧ free(p) > 0
//! vacant     a leaf is in the bitmap ⇔ it has a vacant slab
//! levels     in each bitmap, a bit above is set ⇔ the word below ≠ 0
//! summary    each bounds those of its children, and of its leaves if they are watched;  an exact one is exact
//! stock      stock(k, p) > 0 ⇒ class(p) = class(k);  no cursor has a refiller
//! transit    k's bit is set ⇔ k is open;  the counts are those of the bits;  nobody reclaims
//! hints      surplus(c) = |sparse spans of c| − |open cursors of c|;  the usage is right;  nobody claims
//! ```
//!
//! `stock(k, p)` counts the tickets from `drawn(k)` to `limit(k)` that fall into `p`.

use alloc::string::String;
use alloc::vec::Vec;
use alloc::{format, vec};

use super::geometry::{Bitmap, Geometry, Hint, SURPLUS_PARTS};
use super::image::Image;
use super::words::{Cursor, CursorId, Draw, Extents, Leaf, SlabState, Summary, Transit, Usage, Use};
use super::{FAN, SUMMARY_FAN};

type Result<T = ()> = core::result::Result<T, String>;

macro_rules! invariant {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}

/// What the slabs and cursors say of a class.
#[derive(Clone, Default)]
struct Tally {
    partial: Vec<u32>,
    sparse: u32,
    open: u32,
}

impl Image {
    /// Says which invariant does not hold, if any.
    pub fn verify(&self) -> Result {
        let geometry = self.geometry();
        let mut tallies = vec![Tally::default(); geometry.classes as usize];
        let stock = self.verify_cursors(&mut tallies)?;
        self.verify_slabs(&stock, &mut tallies)?;
        self.verify_transit(Geometry::TRANSIT, tallies.iter().map(|tally| tally.open).sum())?;
        for (class, Tally { partial, sparse, open }) in geometry.all_classes().zip(tallies) {
            self.verify_transit(Geometry::transit(class), open)?;
            let surplus = (0..SURPLUS_PARTS)
                .map(|part| self.words[Geometry::surplus(class, part) as usize])
                .fold(0, u32::wrapping_add);
            invariant!(surplus == sparse.wrapping_sub(open), "{class:?} has {sparse} sparse spans, and counts others");
            self.verify_bitmap(Bitmap::partial(class), partial.into_iter())?;
        }
        self.verify_vacancies()
    }

    /// Returns the stock in the span at each slab.
    fn verify_cursors(&self, tallies: &mut [Tally]) -> Result<Vec<u32>> {
        let (geometry, mut stock) = (self.geometry(), vec![0; self.recorded as usize]);
        let taken = (0..self.recorded).filter(|&slab| !self.is_vacant(slab));
        let mut usage: u64 = taken.map(|slab| Usage::taking(slab, slab + 1)).sum();
        for id in geometry.all_classes().flat_map(|class| (0..geometry.shards).map(move |n| CursorId::new(class, n))) {
            let (cursor, info) = (Cursor::from(self.wide(Geometry::cursor(id))), self.class(id.class()));
            let is_listed = self.words[Geometry::open(id) as usize] >> (id.shard() % 32) & 1 != 0;
            invariant!(cursor.decode() != Draw::Refilling, "{id:?} still waits for its refiller");
            invariant!(is_listed != (cursor.decode() == Draw::Closed), "{id:?} disagrees with its bit");
            if !is_listed {
                continue;
            }
            invariant!(info.has_spans(), "{id:?} is open, though its class has no spans");
            tallies[id.class().index() as usize].open += 1;
            let left = cursor.stock(info);
            usage = usage.wrapping_sub(Usage::unstocking(cursor.first(), left.end));
            let untouched = (left.first..left.end).step_by(info.slabs as usize).map(|slab| (slab, info.slots));
            for (slab, tickets) in untouched.chain((left.begun != 0).then(|| (left.first - info.slabs, left.begun))) {
                let fits = matches!(self.state(slab).decode(), Use::Span(span) if span.class == id.class());
                invariant!(fits, "{id:?} has stock in slab {slab}, which is not of its class");
                stock[slab as usize] += tickets;
            }
        }
        let counted = self.wide(Hint::Usage.position());
        invariant!(
            counted == usage && self.words[Hint::Claiming.position() as usize] == 0,
            "the usage is {usage:x}, not {counted:x}"
        );
        Ok(stock)
    }

    fn verify_slabs(&self, stock: &[u32], tallies: &mut [Tally]) -> Result {
        let (mut end, mut later) = (0, 0u32);
        for slab in 0..self.recorded {
            let (state, live, (slabs, _, slots)) = (self.state(slab), self.live(slab), self.shape(slab));
            let owners = u32::from(self.is_vacant(slab)) + u32::from(slabs != 0) + u32::from(slab < end);
            invariant!(owners == 1 && state.bids() == 0, "slab {slab} has {owners} owners, and {} bids", state.bids());
            end = end.max(slab.saturating_add(slabs));
            invariant!(end <= self.recorded, "what starts at slab {slab} reaches into vacant slabs");
            let Use::Span(span) = state.decode() else {
                invariant!(live == 0, "slab {slab} has {live} live blocks but no class");
                later = later.wrapping_sub(matches!(state.decode(), Use::Later { .. }).into());
                continue;
            };
            let (free, stock) = (span.free, stock[slab as usize]);
            invariant!(
                span.slots == slots && free + live + stock == slots && free < slots,
                "slab {slab} has {free} of {slots} slots free, but {live} live and {stock} in stock"
            );
            let last = (0..).zip(self.bits(slab)).filter(|(_, word)| **word != 0).last();
            let is_inside = last.is_none_or(|(index, word)| 32 * index + word.ilog2() < slots);
            invariant!(is_inside, "slab {slab} has a block past its last slot");
            let is_marked = (1..slabs).all(|n| self.state(slab + n) == SlabState::later(span.class, n));
            invariant!(is_marked, "a later slab of the span at slab {slab} does not lead back to it");
            later = later.wrapping_add(slabs - 1);
            let tally = &mut tallies[span.class.index() as usize];
            tally.partial.extend((free > 0).then_some(slab));
            tally.sparse += u32::from(span.is_sparse_with(free));
        }
        invariant!(later == 0, "a slab leads back to a span that it is no part of");
        Ok(())
    }

    fn verify_vacancies(&self) -> Result {
        let geometry = self.geometry();
        let leaves: Vec<_> = (0..geometry.slabs.div_ceil(FAN)).map(|index| self.leaf(index)).collect();
        invariant!(leaves.iter().all(|leaf| leaf.vacant() == leaf.available()), "a claim still holds slabs");
        self.verify_bitmap(Bitmap::VACANT, (0..).zip(&leaves).filter(|(_, leaf)| leaf.vacant() != 0).map(|(n, _)| n))?;

        // For each leaf or summary: its true extents, and the bound that a summary above may rest on.
        let watched = |leaf: &Leaf| if leaf.is_watched() { leaf.vacant() } else { u32::MAX >> (32 - FAN) };
        let mut below: Vec<_> =
            leaves.iter().map(|leaf| [leaf.vacant(), watched(leaf)].map(Extents::of_leaf)).collect();
        for level in 1..=geometry.height {
            let (each, mut above) = (1 << Geometry::summary_shift(level - 1), Vec::new());
            for (index, children) in (0..).zip(below.chunks(SUMMARY_FAN as usize)) {
                let summary = Summary::from(self.wide(self.descriptor.summaries[level as usize] + 2 * index));
                let child = |n: u32| children.get(n as usize).copied().unwrap_or_default();
                let join = |kind: usize| {
                    (0..SUMMARY_FAN).fold(Extents::default(), |all, n| all.then(n * each, child(n)[kind], each))
                };
                let (truth, least, bound) = (join(0), join(1), summary.bound(SUMMARY_FAN * each));
                let is_bound = bound.first >= least.first && bound.longest >= least.longest && bound.last >= least.last;
                let is_true = if summary.is_exact() { bound == truth } else { summary.wants_survey() };
                invariant!(is_bound && is_true, "summary {index} of level {level} disagrees with its children");
                above.push([truth, bound]);
            }
            below = above;
        }
        Ok(())
    }

    fn verify_transit(&self, position: u32, open: u32) -> Result {
        let transit = Transit::from(self.wide(position));
        invariant!(transit.open() == open && !transit.has_reclaimers(), "{open} cursors are open, but {transit:x?}");
        Ok(())
    }

    fn verify_bitmap(&self, bitmap: Bitmap, members: impl Iterator<Item = u32>) -> Result {
        let found = self.words(self.geometry().root(bitmap), self.geometry().bitmap_words);
        let wrong =
            found.iter().zip(self.descriptor.bitmap_of(members)).position(|(found, expected)| *found != expected);
        invariant!(wrong.is_none(), "word {} of {bitmap:?} disagrees with what it stands for", wrong.unwrap_or(0));
        Ok(())
    }
}
