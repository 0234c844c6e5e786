//! Counts words of any length exactly, with keys of one size.
#![forbid(unsafe_code)]

use devalloc::{Map, Pod, Zeroable, thread};

/// The last bytes of a word, or of the start of a word.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Piece {
    /// Names the bytes before these, by a place in the text where they end. Zero if there are none.
    pub before: u32,
    /// Zeros fill what is left.
    pub bytes: [u8; 12],
}

/// Whether this byte of UTF-8 is a part of a letter or a digit.
pub fn is_in_word(text: &[u8], mut at: usize) -> bool {
    match text.get(at) {
        None => false,
        Some(byte) if byte.is_ascii() => byte.is_ascii_alphanumeric(),
        Some(_) => {
            while text[at] & 0xc0 == 0x80 {
                at -= 1;
            }
            let chunk = text[at..text.len().min(at + 4)].utf8_chunks().next();
            chunk.is_some_and(|chunk| chunk.valid().starts_with(char::is_alphanumeric))
        }
    }
}

/// A thread a byte, of fewer than 2^32. The one at the start of a word counts it by its last piece.
#[devalloc::kernel]
pub fn count_words(text: &[u8], names: Map<Piece, u32>, counts: Map<Piece, u32>) {
    let (mut at, mut before) = (thread::index(), 0);
    if !is_in_word(text, at) || is_in_word(text, at.wrapping_sub(1)) {
        return;
    }
    let last = loop {
        let mut piece = Piece { before, bytes: [0; 12] };
        for byte in &mut piece.bytes {
            if is_in_word(text, at) {
                *byte = text[at];
                at += 1;
            }
        }
        if !is_in_word(text, at) {
            break piece;
        }
        // All words that start like this get the name that the first of them has given.
        before = names.insert_if_absent(piece, at as u32).unwrap_or(at as u32);
    };
    counts.add(last, 1);
}
