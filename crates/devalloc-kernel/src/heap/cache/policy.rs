//! Which cursor to use, and how much it may hold: speed against space, from relaxed readings.
//!
//! The heap's promises of correctness rely only on this: a cursor keeps its class and stays within
//! its shards, a [`common`] cursor may always open, holes are not preferred where there are none, and
//! a stock has at least one span, or exactly one while somebody reclaims.

use core::sync::atomic::Ordering::Relaxed;

use crate::abi::{Bitmap, Class, ClassInfo, Cursor, CursorId, Geometry, Hint, SURPLUS_PARTS, Transit};
use crate::hardware::{self, Cell};
use crate::heap::metadata::{self, geometry, hint, random, word};
use crate::heap::slabs::usage;

/// The most slabs and slots in a stock.
const MOST_SLABS: u32 = if cfg!(loom) { 2 } else { 32 };
const MOST_SLOTS: u32 = 1 << 15;
/// Beyond what waiting threads need, a stock is at most so many times what was drawn from the last.
const GROWTH: u32 = 16;
/// Beyond so many open cursors, only common ones open. A reclaimer may have to drain them all.
const MOST_OPEN: u32 = 6144;
/// The slabs that stocks share among them beyond half of the most that were ever in use.
const HEAD_START: u32 = 8192;

/// Where a group of `count` lanes of the calling block draws first.
///
/// A refill holds up all who share the cursor, and each cursor keeps a span partly used. So the more
/// bytes a group asks for, the more cursors such groups spread over.
#[inline(always)]
pub fn home(class: Class, info: ClassInfo, count: u32) -> CursorId {
    home_of(hardware::block_key(), class, info, count)
}

/// The home of some other block's group like that.
#[inline(always)]
pub fn any_home(class: Class, count: u32) -> CursorId {
    home_of(random(1 << 16), class, metadata::class(class), count)
}

/// One of the homes that lie next to `home`, by a number below eight.
#[inline(always)]
pub fn neighbour(home: CursorId, number: u32) -> CursorId {
    CursorId::new(home.class(), home.shard() ^ (number & geometry().shard_mask))
}

#[inline(always)]
fn home_of(block: u32, class: Class, info: ClassInfo, count: u32) -> CursorId {
    let shards = info.shards_a_lane << hardware::highest_bit(count);
    CursorId::new(class, block & (shards - 1) & geometry().shard_mask)
}

/// One of the few cursors of the class that may always open. If `cursor` is one, it is that.
#[inline(always)]
pub fn common(cursor: CursorId) -> CursorId {
    CursorId::new(cursor.class(), cursor.shard() & (geometry().shard_mask / 32))
}

/// Each open cursor keeps a span partly used, so with many classes in use, not all may open.
#[inline(always)]
pub fn may_open(cursor: CursorId, open: u32) -> bool {
    open < (geometry().slabs / 8).min(MOST_OPEN) || cursor == common(cursor)
}

/// Whether to fill the holes in a class's spans before taking vacant slabs, which is faster.
///
/// That is so if it has more sparse spans than the one that each of its open cursors accounts for,
/// and for any hole once the heap is nearly full.
#[inline(always)]
pub fn prefers_holes(class: Class) -> bool {
    // All loads come before any branch, so that they travel together.
    let parts = core::array::from_fn::<_, { SURPLUS_PARTS as usize }, _>(|part| {
        word(Geometry::surplus(class, part as u32)).load(Relaxed)
    });
    let (is_crowded, has_holes) = (usage::is_crowded(), Bitmap::partial(class).any(Relaxed));
    has_holes & ((parts.into_iter().fold(0, u32::wrapping_add) as i32 > 0) | is_crowded)
}

/// Whether a group that has drawn `ticket` from a closed cursor asks [`prefers_holes`]. The others go
/// on as it was last answered, since all of them reading the same few words would be slow.
#[inline(always)]
pub fn reconsiders(ticket: Cursor, count: u32) -> bool {
    ticket.drawn() % 1024 < count
}

/// The spans for the stock that follows `old`, whose void tickets are those of threads that wait.
/// With none, the cursor closes.
///
/// It serves those threads. Beyond that it grows with the demand, so that a class in little use holds
/// little, but only to an even share of what all stocks may hold.
#[inline(always)]
pub(super) fn stock(class: Class, old: Cursor, all: Transit) -> u32 {
    let (in_use, peak) = (usage::in_use(), hint(Hint::Peak).load(Relaxed));
    if prefers_holes(class) {
        return 0;
    }
    let vacant = geometry().slabs.saturating_sub(in_use);
    let budget = (peak.max(in_use) / 2 + HEAD_START).min(vacant.div_ceil(2));
    if in_use > peak {
        hint(Hint::Peak).store(in_use, Relaxed);
    }
    let (info, share) = (metadata::class(class), budget.wrapping_shr(hardware::highest_bit(all.open())));
    let waiting = info.whole_spans(old.drawn().wrapping_sub(old.limit()).min(MOST_SLOTS));
    let grown = GROWTH * info.whole_spans(old.drawn().min(MOST_SLOTS));
    let slabs = (grown * info.slabs).min(share).max(waiting * info.slabs).min(MOST_SLABS);
    let spans = if info.slabs == 1 { slabs } else { slabs / info.slabs.max(1) };
    if all.has_reclaimers() { 1 } else { spans.min(info.whole_spans(MOST_SLOTS)).max(1) }
}
