//! The cache over the core: cursors, from whose stocks one atomic add serves a whole warp.

mod cursors;
mod policy;
mod transit;

pub use self::cursors::{
    close, draw, draw_here_or_elsewhere, first_stock, has_stock, next_stock, open, publish, reclaim, wait_for_refill,
};
pub use self::policy::{any_home, common, home, may_open, neighbour, prefers_holes, reconsiders};
pub use self::transit::{Watch, all, any_open, end_reclaiming};
