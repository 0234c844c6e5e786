//! Keys, as the words that are hashed, compared and stored. No code of the user's has a part in that.

use bytemuck::Pod;

use crate::abi::SlotShape;

/// Word `index` of a key's bytes, with zeros behind their end.
#[inline(always)]
pub fn word<K: Pod>(key: &K, index: u32) -> u64 {
    let (start, whole) = (core::ptr::from_ref(key).cast::<u8>(), size_of::<K>() / 8);
    let mut word = [0u8; 8];
    // SAFETY: both copies stay inside the key, all of whose bytes are initialised, and inside the word.
    unsafe {
        if (index as usize) < whole {
            word = start.add(8 * index as usize).cast::<[u8; 8]>().read();
        } else if index as usize == whole {
            start.add(8 * whole).copy_to_nonoverlapping(word.as_mut_ptr(), size_of::<K>() % 8);
        }
    }
    u64::from_le_bytes(word)
}

/// A key's hash. Each of its bits depends on every bit of the key.
#[derive(Clone, Copy)]
pub struct Hash(u64);

impl Hash {
    /// SplitMix64's step, for each `word` of the key.
    #[inline(always)]
    pub fn of(shape: SlotShape, word: impl Fn(u32) -> u64) -> Self {
        Self((0..shape.key_words()).fold(0, |hash: u64, index| {
            let hash = hash.wrapping_add(0x9e37_79b9_7f4a_7c15) ^ word(index);
            let hash = (hash ^ hash >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            let hash = (hash ^ hash >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
            hash ^ hash >> 31
        }))
    }

    /// The bits that choose the key's first bucket.
    #[inline(always)]
    pub fn home(self) -> u32 {
        self.0 as u32
    }

    /// The distance to each next bucket. It is odd, so it leads to all.
    #[inline(always)]
    pub fn step(self) -> u32 {
        (self.0 >> 32) as u32 | 1
    }

    /// From 2 to 127.
    #[inline(always)]
    pub fn tag(self) -> u32 {
        ((self.0 >> 57) as u32).max(2)
    }
}
