//! Each atomic word of the heap as a value. Its bits are private: it decodes into an enum, and says
//! which operand makes each of its transitions.

mod cursor;
mod leaf;
mod slab;
mod summary;
mod transit;
mod usage;

pub use self::cursor::{Cursor, CursorId, Draw};
pub use self::leaf::Leaf;
pub use self::slab::{SlabState, Slots, Use};
pub use self::summary::{Extents, Summary};
pub use self::transit::Transit;
pub use self::usage::Usage;

/// Makes `$name(bits)` a word that can be read from memory and written to it.
macro_rules! word {
    ($name:ident($bits:ty)) => {
        impl From<$bits> for $name {
            #[inline(always)]
            fn from(bits: $bits) -> Self {
                Self(bits)
            }
        }

        impl From<$name> for $bits {
            #[inline(always)]
            fn from(word: $name) -> Self {
                word.0
            }
        }
    };
}
use word;
