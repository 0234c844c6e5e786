//! Text in lower case, from a file or made up.

use std::path::Path;

use unicode_normalization::UnicodeNormalization;

pub fn read(path: &Path) -> Result<String, String> {
    let name = path.display();
    let bytes = std::fs::read(path)
        .map_err(|error| format!("cannot read {name}: {error}. Give the path of a readable text file"))?;
    decode(&bytes).ok_or_else(|| format!("{name} is not text in UTF-8. Save it in that encoding"))
}

/// An accent that was saved apart from its letter joins it.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(bytes);
    (!has_errors).then(|| text.to_lowercase().nfc().collect())
}

/// Words of up to seven syllables. The shorter one is, the more frequent.
pub fn generate(words: u32) -> String {
    const SYLLABLES: [&str; 8] = ["ka", "lo", "min", "ré", "stu", "an", "groß", "ti"];
    let (mut rng, mut text) = (fastrand::Rng::with_seed(1), String::new());
    for _ in 0..words {
        text.extend((0..rng.u32(1..8)).map(|_| SYLLABLES[rng.usize(..SYLLABLES.len())]));
        text += [" ", " ", ", ", ".\n"][rng.usize(..4)];
    }
    text
}
