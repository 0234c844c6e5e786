//! `cargo xtask dist`: the header, the library, their CMake package and the wheel.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::workspace::{Workspace, artifacts, root};
use crate::{Result, header, run, tools};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const RELEASE: &[&str] = &["--release", "--config=profile.release.package.devalloc-c.strip=true"];

pub fn build(dir: &Path, with_wheel: bool) -> Result {
    native(&Workspace::open()?, dir, RELEASE)?;
    println!("{}: include and lib", dir.display());
    match with_wheel.then(tools::python_with_pip) {
        Some(Ok(python)) => println!("{}", wheel(python, dir)?.display()),
        Some(Err(missing)) => eprintln!("The wheel is left out: {missing}"),
        None => {}
    }
    Ok(())
}

/// Packs what [`native`] has written to `dir` into a wheel there, in place of any earlier one.
pub fn wheel(python: &Path, dir: &Path) -> Result<PathBuf> {
    let wheels = || -> Result<Vec<PathBuf>> {
        let is_ours = |name: &str| name.starts_with("devalloc-") && name.ends_with(".whl");
        let entries = fs::read_dir(dir)?.flatten().filter(|entry| is_ours(&entry.file_name().to_string_lossy()));
        Ok(entries.map(|entry| entry.path()).collect())
    };
    wheels()?.iter().try_for_each(fs::remove_file)?;
    let mut pip = Command::new(python);
    pip.args(["-m", "pip", "wheel", "--quiet", "--disable-pip-version-check", "--no-deps", "--wheel-dir"]).arg(dir);
    run(pip.arg(root().join("python")).env("DEVALLOC_DIST", fs::canonicalize(dir)?))?;
    Ok(wheels()?.pop().ok_or("pip wrote no wheel")?)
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
