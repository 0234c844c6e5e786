//! The programs and libraries that the checks need, found or fetched.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt, fs};

use devalloc_build::internal::{conda_install, rust_src};

use crate::workspace::{cargo, root};
use crate::{driver, run};

const CUDA: &str = "cuda-version=13.0";
const TOOLKIT: &str = "Install the CUDA toolkit";

/// What this machine lacks, and how to install it. A step that meets this is skipped.
#[derive(Debug)]
pub struct Missing(String);

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for Missing {}

/// Why a step cannot run here. Unlike a missing tool, this is nothing that CI could install.
#[derive(Debug)]
pub struct NotHere(pub String);

impl fmt::Display for NotHere {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for NotHere {}

/// Checks for the toolchain's `component`, which provides `cargo SUBCOMMAND`.
pub fn component(component: &str, subcommand: &str) -> Result<(), Missing> {
    if answers(&mut cargo(subcommand)) {
        return Ok(());
    }
    Err(Missing(format!("{component} is missing. Install it with `rustup component add {component}`.")))
}

/// Checks for what compiling kernels needs.
pub fn std_source() -> Result<(), Missing> {
    rust_src().map(drop).map_err(Missing)
}

pub fn ptxas() -> Result<PathBuf, Missing> {
    match env::var_os("PTXAS") {
        Some(path) => Ok(path.into()),
        None => program("ptxas", &["cuda-nvcc-tools", CUDA], &format!("{TOOLKIT} and put it on PATH")),
    }
}

/// It compiles the host's code with the system's `g++`.
pub fn nvcc() -> Result<PathBuf, Missing> {
    linux_program("g++")?;
    let packages = ["cuda-nvcc-impl", "cuda-nvrtc", "cuda-driver-dev", CUDA];
    program("nvcc", &packages, &format!("{TOOLKIT} and put it on PATH"))
}

pub fn python_with_pip() -> Result<&'static Path, Missing> {
    let check = "import sys, pip; sys.exit(sys.version_info < (3, 10))";
    if answers(Command::new("python3").args(["-c", check])) {
        return Ok(Path::new("python3"));
    }
    Err(Missing("Python 3.10 or later is missing, or its pip. Install them with your package manager.".into()))
}

/// The folder of the programs in `tests/dist/requirements.txt`, which pip installs in an environment of their own.
pub fn python_tools(target_dir: &Path) -> Result<PathBuf, Missing> {
    if !cfg!(target_os = "linux") {
        return Err(Missing("this check needs Linux.".into()));
    }
    let (home, wanted) = (target_dir.join("python-tools"), root().join("tests/dist/requirements.txt"));
    let installed = home.join("requirements.txt");
    if fs::read(&installed).ok() != fs::read(&wanted).ok() {
        let python = python_with_pip()?;
        let install = || -> crate::Result {
            run(Command::new(python).args(["-m", "venv", "--clear"]).arg(&home))?;
            let flags = ["install", "--quiet", "--disable-pip-version-check", "--no-compile", "--requirement"];
            run(Command::new(home.join("bin/pip")).args(flags).arg(&wanted))?;
            Ok(fs::copy(&wanted, installed).map(drop)?)
        };
        install().map_err(|cause| Missing(format!("Python's tools need its `venv`, and PyPI: {cause}")))?;
    }
    Ok(home.join("bin"))
}

pub fn shellcheck() -> Result<PathBuf, Missing> {
    program("shellcheck", &["shellcheck"], "Install it with your package manager")
}

/// A program that comes with the system's C compiler, for a check that works only on Linux.
pub fn linux_program(name: &str) -> Result<&str, Missing> {
    if cfg!(target_os = "linux") && answers(&mut Command::new(name)) {
        return Ok(name);
    }
    Err(Missing(format!("this check needs Linux and `{name}`. Install a C compiler with your package manager.")))
}

/// Cargo, set up to build and link the `cuda` feature even where there is no driver.
pub fn cargo_with_cuda(args: &str) -> Result<Command, Missing> {
    std_source()?;
    let mut cargo = cargo(args);
    let has_toolkit = Path::new("/usr/local/cuda/lib64/stubs/libcuda.so").exists()
        || env::var_os("CUDA_PATH").is_some_and(|_| cfg!(windows));
    if !has_toolkit && !driver::is_installed() {
        let prefix = fetch("libcuda", &["cuda-driver-dev", CUDA], TOOLKIT)?;
        cargo.env("LIBRARY_PATH", prefix.join("lib/stubs"));
    }
    Ok(cargo)
}

fn program(name: &str, packages: &[&str], cure: &str) -> Result<PathBuf, Missing> {
    if answers(&mut Command::new(name)) {
        return Ok(name.into());
    }
    let bin = if cfg!(windows) { "Library/bin" } else { "bin" };
    Ok(fetch(name, packages, cure)?.join(bin).join(name))
}

fn fetch(name: &str, packages: &[&str], cure: &str) -> Result<PathBuf, Missing> {
    conda_install(&packages.join("-").replace('=', "-"), packages).map_err(|causes| {
        Missing(format!(
            "{name} is missing. {cure}, or install micromamba, so that `{}` can be fetched from \
             conda-forge. It could not be now:\n{causes}",
            packages[0]
        ))
    })
}

fn answers(program: &mut Command) -> bool {
    program.arg("--version").output().is_ok_and(|output| output.status.success())
}
