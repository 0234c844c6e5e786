//! All that the host and a kernel must agree on. A change here needs a new [`VERSION`].
//!
//! Nothing here touches a device's memory.

mod heap;
mod kernel;
mod list;
mod map;
mod param;
mod pool;
mod report;
mod shared;
mod version;

pub use self::heap::*;
pub use self::kernel::{Entry, Run, hash, signature, signature_of};
pub use self::list::{Header, ListTable};
pub use self::map::{Census, MapHeader, SlotShape};
pub(crate) use self::param::span_param;
pub use self::param::{Element, InLaunch, Param, PointerTo, SliceOf, Span, Value};
pub use self::pool::{Base, Chunk, Freed, PoolHeader, PoolShape, Tag};
pub use self::report::{Fault, Report};
pub use self::shared::{HeapRegion, Region, SHARED_ALIGN};
pub use self::version::{CHECKED, STAMP, VERSION};
