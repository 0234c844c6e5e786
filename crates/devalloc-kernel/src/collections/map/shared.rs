//! A map that the launch changes.

use bytemuck::Pod;

use super::call::call;
use super::visit::Action;
use super::{key, map_param};
use crate::abi::{InLaunch, MapHeader};
use crate::hardware::Op;
use crate::simt::atomic::{AtomicInteger, AtomicValue, Number};
use crate::simt::failure::{OutOfMemory, Site};

/// A hash map that all threads read and change at once, and that grows as they do. The host passes `&mut map`.
///
/// Keys are equal if their bytes are. Each call is atomic, and those that can add a key return the value that it had,
/// or `None` if it is new. If there is no room for a new key, they fail the launch and end the thread.
///
/// ```
/// use devalloc::{Map, thread};
///
/// #[devalloc::kernel]
/// pub fn count(keys: &[u64], counts: Map<u64, u32>) {
///     if let Some(&key) = keys.get(thread::index()) {
///         counts.add(key, 1);
///     }
/// }
/// ```
///
/// A thread that gets a value from [`insert`](Self::insert), [`insert_if_absent`](Self::insert_if_absent),
/// [`compare_exchange`](Self::compare_exchange) or [`get`](Self::get) also sees what the thread that stored it with one
/// of these had written before. The other calls order no memory.
#[derive(Clone, Copy)]
pub struct Map<'launch, K, V>(MapHeader, InLaunch<'launch, (K, V)>);
map_param!(Map);

/// Defines calls that can add a key, each with its `try_` twin.
macro_rules! inserting {
    ($($(#[$doc:meta])* $name:ident, $twin:ident => $action:expr;)*) => {$(
        $(#[$doc])*
        #[inline]
        #[track_caller]
        pub fn $name(&self, key: K, value: V) -> Option<V> {
            match self.$twin(key, value) {
                Ok(old) => old,
                Err(error) => error.end_thread(),
            }
        }

        #[doc = concat!("As [`", stringify!($name), "`](Self::", stringify!($name), "), but returns an error if there")]
        /// is no room. The map then takes no new keys in this launch, and keeps all that it has.
        #[inline]
        #[track_caller]
        pub fn $twin(&self, key: K, value: V) -> Result<Option<V>, OutOfMemory> {
            self.call(key, $action, value)
        }
    )*};
}

impl<K: Pod, V: Pod + AtomicValue> Map<'_, K, V> {
    /// The key's value.
    #[inline]
    pub fn get(&self, key: K) -> Option<V> {
        self.call(key, Action::Get, V::zeroed()).unwrap_or(None)
    }

    inserting! {
        /// Gives the key this value.
        insert, try_insert => Action::Update(Op::Swap);
        /// Gives the key this value, unless it has one.
        insert_if_absent, try_insert_if_absent => Action::Keep;
    }

    /// Gives the key the value `new` if it has one with the bits of `current`. Returns the old value, as `Ok` if it was
    /// replaced. `Err(None)` means that there is no such key.
    #[inline]
    pub fn compare_exchange(&self, key: K, current: V, new: V) -> Result<V, Option<V>> {
        match self.call(key, Action::Exchange(key::word(&current, 0)), new).unwrap_or(None) {
            Some(old) if old.to_word() == current.to_word() => Ok(old),
            old => Err(old),
        }
    }

    /// Removes the key, and returns whether it was there. Of threads that do so at once, one gets `true`.
    ///
    /// It does not return the value, to which other threads may be adding up to the last moment.
    #[inline]
    pub fn remove(&self, key: K) -> bool {
        matches!(self.call(key, Action::Remove, V::zeroed()), Ok(Some(_)))
    }

    #[inline(always)]
    #[cfg_attr(feature = "checked", track_caller)]
    fn call(&self, key: K, action: Action, value: V) -> Result<Option<V>, OutOfMemory> {
        // SAFETY: the host has passed a map of `K` and `V`, whose tables are in this module's heap.
        let old = unsafe { call::<K, V>(self.0, key, action, key::word(&value, 0), Site::caller()) }?;
        Ok(old.map(|bits| bytemuck::pod_read_unaligned(&bits.to_le_bytes()[..size_of::<V>()])))
    }
}

impl<K: Pod, V: Pod + AtomicValue + Number> Map<'_, K, V> {
    inserting! {
        /// Adds to the key's value: to an integer, wrapping, or to a float. A new key gets `value`.
        add, try_add => Action::Update(V::ADD);
    }
}

impl<K: Pod, V: Pod + AtomicInteger> Map<'_, K, V> {
    inserting! {
        /// Gives the key this value, unless it has a smaller one.
        min, try_min => Action::Update(V::MIN);
        /// Gives the key this value, unless it has a larger one.
        max, try_max => Action::Update(V::MAX);
    }
}
