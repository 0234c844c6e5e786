//! The host's side of the containers that kernels grow in a heap.

mod flat;
mod lists;
mod map;
mod pool;
mod sums;

pub use self::flat::{Flat, Gathered};
pub use self::lists::Lists;
pub use self::map::{Entries, Map};
pub use self::pool::Pool;
