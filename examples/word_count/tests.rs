use devalloc_host::Device;

use super::{count, text};

fn words(bytes: &[u8]) -> Vec<String> {
    let words = count(&Device::cpu().unwrap(), &text::decode(bytes).unwrap()).unwrap();
    words.iter().map(|(word, count)| format!("{count} {word}")).collect()
}

#[test]
fn a_file_counts_the_same_however_it_was_saved() {
    let clean = "The café—“the CAFÉ”\nthe end\n";
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [clean.as_bytes(), format!("\u{feff}{}", clean.replace('\n', "\r\n")).as_bytes(), &utf16] {
        assert_eq!(words(bytes), ["3 the", "2 café", "1 end"]);
    }
    assert_eq!(words("café cafe\u{301}".as_bytes()), ["2 café"]);
    assert_eq!(text::decode(b"caf\xe9"), None);
    assert!(words(b"").is_empty());
}

#[test]
fn long_words_that_share_a_start_or_an_end_stay_apart() {
    let [a, b] = ["abcdefghijkl", "mnopqrstuvwé"];
    let text = format!("{a}{b}x {a} {a}{a}x {b}{a}x {a}x {a}{b}x");
    let expected =
        [format!("2 {a}{b}x"), format!("1 {a}"), format!("1 {a}{a}x"), format!("1 {a}x"), format!("1 {b}{a}x")];
    assert_eq!(words(text.as_bytes()), expected);
}
