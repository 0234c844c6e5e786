//! The number by which a host refuses PTX that it would misread.

use super::hash;

/// The version of everything in this folder. Raise it with every change, also when only the way in
/// which kernels use a word changes: modules from two builds can share one heap.
pub const VERSION: u32 = 9;

/// Whether the `checked` feature is on.
pub const CHECKED: bool = cfg!(feature = "checked");

/// What every module carries, and the host compares with its own: the version, the release, and the mode.
pub const STAMP: u64 = (VERSION as u64) << 32 | hash(env!("CARGO_PKG_VERSION")) >> 33 << 1 | CHECKED as u64;

#[cfg(all(test, not(loom)))]
mod tests {
    extern crate std;

    use std::fs;
    use std::path::Path;
    use std::string::String;
    use std::vec::Vec;

    use super::*;

    /// The last version, and the hash of its code.
    const RECORDED: (u32, u64) = (9, 0x25210395de48070a);

    /// The code in a file or below a folder, without comments, blanks and tests.
    fn code(path: &Path) -> String {
        if let Ok(entries) = fs::read_dir(path) {
            let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
            paths.sort();
            return paths.iter().map(|path| code(path)).collect();
        }
        let text = fs::read_to_string(path).unwrap();
        let lines = text.lines().map(str::trim).take_while(|line| !line.starts_with("#[cfg(all(test"));
        lines.filter(|line| !line.starts_with("//")).flat_map(str::split_whitespace).collect()
    }

    #[test]
    fn the_version_changes_with_the_format() {
        let found = hash(&code(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/abi")));
        assert!(found == RECORDED.1 || VERSION > RECORDED.0, "the format has changed. Raise `VERSION`");
        assert!((VERSION, found) == RECORDED, "the version is new. Set `RECORDED` to ({VERSION}, {found:#x})");
    }
}
