//! `cargo xtask dist`: the header, the library, their CMake package and the wheel.

use std::fs;
use std::path::Path;

use crate::workspace::{Workspace, artifacts, root};
use crate::{Result, header, tools};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const RELEASE: &[&str] = &["--release", "--config=profile.release.package.devalloc-c.strip=true"];

pub fn build(dir: &Path, _wheel: bool) -> Result {
    native(&Workspace::open()?, dir, RELEASE)?;
    println!("{}: include and lib", dir.display());
    Ok(())
}

/// Writes `include` and `lib`. The library is built with cargo's `flags`.
pub fn native(workspace: &Workspace, dir: &Path, flags: &[&str]) -> Result {
    if !cfg!(target_os = "linux") {
        return Err("the C library is built only for Linux. Run this there, or in WSL".into());
    }
    let built = artifacts(tools::cargo_with_cuda("build --package=devalloc-c --features=cuda")?.args(flags))?;
    let library =
        built.iter().find(|built| built.target.name == "devalloc_c").and_then(|built| built.filenames.first());
    write(&dir.join("lib/libdevalloc.so"), fs::read(library.ok_or("cargo built no library")?)?)?;

    let text = |file: &str, text: String| write(&dir.join(file), text.replace("@VERSION@", VERSION));
    let source = |file: &str| fs::read_to_string(root().join("crates/devalloc-c").join(file));
    text("include/devalloc.cuh", header::generate(workspace)?)?;
    text("include/devalloc.h", source("header/devalloc.h")?)?;
    for file in ["devalloc-config.cmake", "devalloc-config-version.cmake"] {
        text(&format!("lib/cmake/devalloc/{file}"), source(&format!("cmake/{file}"))?)?;
    }
    Ok(())
}

/// Replaces a file at once, since a program may have the old one mapped.
fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result {
    let partial = path.with_extension("partial");
    let folder = fs::create_dir_all(path.parent().unwrap_or(path));
    let written = folder.and_then(|()| fs::write(&partial, contents)).and_then(|()| fs::rename(&partial, path));
    Ok(written.map_err(|error| format!("cannot write {}: {error}. Choose another folder", path.display()))?)
}
