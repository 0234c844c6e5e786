//! Kernels that use maps.

use devalloc::{Map, MapView, Own, Pod, Scatter, Zeroable, kernel, thread};

/// One call on a map, of a `kind` below [`Call::KINDS`].
#[derive(Clone, Copy, Pod, Zeroable, Debug)]
#[repr(C)]
pub struct Call {
    pub kind: u64,
    pub key: u64,
    pub value: i64,
}

impl Call {
    pub const ADD: u64 = 0;
    pub const INSERT: u64 = 1;
    pub const INSERT_IF_ABSENT: u64 = 2;
    pub const MIN: u64 = 3;
    pub const MAX: u64 = 4;
    pub const REMOVE: u64 = 5;
    pub const GET: u64 = 6;
    /// Expects zero.
    pub const EXCHANGE: u64 = 7;
    pub const KINDS: u64 = 8;
}

/// The answer of a call whose key was not there. A removal answers zero otherwise, and any other call the old value.
pub const ABSENT: i64 = i64::MIN;
pub const NO_ROOM: i64 = i64::MIN + 1;

/// Every so many of `count` numbers, so that the grid has them all.
fn mine(count: usize) -> impl Iterator<Item = usize> {
    (thread::index()..count).step_by(thread::count())
}

#[kernel]
pub fn make_calls(calls: &[Call], map: Map<u64, i64>, answers: Scatter<i64>) {
    for i in mine(calls.len()) {
        let Call { kind, key, value } = calls[i];
        let answer = match kind {
            Call::ADD => map.try_add(key, value).unwrap_or(Some(NO_ROOM)),
            Call::INSERT => map.insert(key, value),
            Call::INSERT_IF_ABSENT => map.insert_if_absent(key, value),
            Call::MIN => map.min(key, value),
            Call::MAX => map.max(key, value),
            Call::REMOVE => map.remove(key).then_some(0),
            Call::GET => map.get(key),
            Call::EXCHANGE => map.compare_exchange(key, 0, value).map_or_else(|old| old, Some),
            _ => panic!("there is no such call"),
        };
        answers.set(i, answer.unwrap_or(ABSENT));
    }
}

#[kernel]
pub fn look_up(keys: &[u64], map: MapView<u64, i64>, answers: Own<i64>) {
    let Some((i, answer)) = answers.mine() else { return };
    *answer = map.get(keys[i]).copied().unwrap_or(ABSENT);
}

/// Neighbouring threads take different maps, at one call.
#[kernel]
pub fn add_to_either(keys: &[u64], even: Map<u64, i64>, odd: Map<u64, i64>) {
    mine(keys.len()).for_each(|i| _ = [even, odd][i % 2].add(keys[i], 1));
}

/// Defines a kernel that adds values to their keys, and one that looks the keys up.
macro_rules! shapes {
    ($($add:ident, $find:ident: $key:ty => $value:ty;)*) => {$(
        #[kernel]
        pub fn $add(keys: &[$key], values: &[$value], map: Map<$key, $value>) {
            mine(keys.len()).for_each(|i| _ = map.add(keys[i], values[i]));
        }

        #[kernel]
        pub fn $find(keys: &[$key], map: MapView<$key, $value>, values: Own<$value>) {
            let Some((i, value)) = values.mine() else { return };
            *value = map.get(keys[i]).copied().unwrap_or_default();
        }
    )*};
}

shapes! {
    add_by_bytes, find_by_bytes: [u8; 3] => f32;
    add_by_words, find_by_words: [u32; 3] => i32;
    add_by_pairs, find_by_pairs: [u64; 2] => u32;
    add_by_names, find_by_names: [u16; 21] => f64;
}
