//! Hash maps that all threads use at once. `docs/structures.md` explains how they work. From the bottom:
//!
//! | Module | Its job |
//! |---|---|
//! | `key`, `bucket`, `table` | hashes, and the layout of the one block that holds a map |
//! | `gate` | lets threads at the table, or keeps them out |
//! | `visit` | searches the table, and changes one entry |
//! | `policy`, `work`, `rebuild` | replace the table with a larger or a cleaner one |
//! | `call` | takes a warp's requests through all of that |
//! | `shared`, `view` | the two parameters |

pub mod bucket;
pub mod call;
pub mod gate;
pub mod key;
mod policy;
pub mod rebuild;
mod shared;
pub mod table;
mod view;
pub mod visit;
mod work;

pub use self::shared::Map;
pub use self::view::MapView;

/// Makes `$type<'launch, K, V>(MapHeader, InLaunch)` a parameter.
macro_rules! map_param {
    ($type:ident) => {
        // SAFETY: the host passes a map of such slots. During the launch nothing else reaches it, or else only views do.
        #[diagnostic::do_not_recommend]
        unsafe impl<K: Pod, V: Pod + AtomicValue> $crate::abi::Param for $type<'_, K, V> {
            type Raw = MapHeader;
            type Bound<'launch> = $type<'launch, K, V>;
            const SIGNATURE: u64 = $crate::abi::signature(
                stringify!($type),
                &[$crate::abi::signature_of::<K>("key"), $crate::abi::signature_of::<V>("value")],
            );

            #[inline(always)]
            unsafe fn enter(raw: &MapHeader) -> $type<'_, K, V> {
                $type(*raw, core::marker::PhantomData)
            }
        }

        impl<K, V> core::fmt::Debug for $type<'_, K, V> {
            fn fmt(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
                f.debug_struct(stringify!($type)).finish_non_exhaustive()
            }
        }
    };
}
use map_param;
