//! The most frequent words of a text, counted in a map that starts empty.
#![forbid(unsafe_code)]

#[path = "../common/mod.rs"]
mod common;
mod text;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;

use devalloc_host::{Device, Grid, include_ptx};
use example_kernels::word_count::{Piece, count_words, is_in_word};

/// Prints the most frequent words of a text. A word is a run of letters and digits, in lower case.
#[derive(clap::Parser)]
struct Options {
    /// A text file [default: generated text]
    file: Option<PathBuf>,
    /// How many words to generate
    #[arg(long, value_name = "N", default_value_t = 100_000, conflicts_with = "file")]
    words: u32,
    /// How many words to print
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    #[command(flatten)]
    device: common::DeviceOption,
}

/// Each word with its count, the most frequent first.
fn count(device: &Device, text: &str) -> common::Result<Vec<(String, u32)>> {
    if u32::try_from(text.len()).is_err() {
        return Err("the text has 4 GiB or more. Split it".into());
    }
    let (heap, bytes) = (common::heap_of_up_to(device, 32 * text.len())?, text.as_bytes());
    let module = device.load(include_ptx!("examples/kernels"), &heap)?;
    let (mut names, mut counts) = (heap.hash_map()?, heap.hash_map()?);
    module.launch(count_words, Grid::covering(bytes.len()), (&device.upload(bytes)?, &mut names, &mut counts))?;

    let spell = |piece: Piece| {
        let end = piece.before as usize;
        let start = end - (0..end).rev().take_while(|&at| is_in_word(bytes, at)).count();
        String::from_utf8(bytes[start..end].iter().copied().chain(piece.bytes).filter(|&byte| byte != 0).collect())
    };
    let words = counts.read()?.into_iter().map(|(piece, count)| Ok((spell(piece)?, count)));
    let mut words = words.collect::<common::Result<Vec<_>>>()?;
    words.sort_by(|(a, of_a), (b, of_b)| (Reverse(of_a), a).cmp(&(Reverse(of_b), b)));
    Ok(words)
}

fn count_on_host(text: &str) -> HashMap<&str, u32> {
    let mut counts = HashMap::new();
    for word in text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        *counts.entry(word).or_default() += 1;
    }
    counts
}

fn main() -> std::process::ExitCode {
    common::main(|options: Options| {
        let text = options.file.map_or_else(|| Ok(text::generate(options.words)), |file| text::read(&file))?;
        let (words, expected) = (count(&options.device.open()?, &text)?, count_on_host(&text));
        if words.len() != expected.len() || words.iter().any(|(word, count)| expected.get(&**word) != Some(count)) {
            return Err("the counts are not those of host code".into());
        }
        let mut out = std::io::stdout();
        writeln!(out, "{} words, {} different", words.iter().map(|(_, count)| count).sum::<u32>(), words.len())?;
        Ok(words.iter().take(options.top).try_for_each(|(word, count)| writeln!(out, "{count:>10} {word}"))?)
    })
}

#[cfg(test)]
mod tests;
