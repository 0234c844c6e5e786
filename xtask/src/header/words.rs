//! The words in a line of PTX: its names, numbers and directives.

fn is_separator(c: char) -> bool {
    !c.is_ascii_alphanumeric() && !"_$%.".contains(c)
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_separator).filter(|word| !word.is_empty())
}

pub fn replace_words(line: &str, replace: impl Fn(&str) -> Option<String>) -> String {
    let pieces = line.split_inclusive(is_separator).map(|piece| {
        let word = piece.trim_end_matches(is_separator);
        replace(word).map_or(piece.into(), |new| new + &piece[word.len()..])
    });
    pieces.collect()
}
