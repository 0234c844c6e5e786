//! The steps that check C++, CMake and Python.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::workspace::{UNOPTIMISED, Workspace, root};
use crate::{Result, dist, run, tools};

const FOLDERS: [&str; 4] = ["crates/devalloc-c", "examples/cpp", "python", "tests/dist"];

pub fn lint(workspace: &Workspace) -> Result {
    let bin = tools::python_tools(&workspace.target_dir)?;
    let tool = |name: &str, args: &str, endings: &[&str]| {
        let mut found = Vec::new();
        FOLDERS.iter().try_for_each(|folder| files(&root().join(folder), endings, &mut found))?;
        run(Command::new(bin.join(name)).current_dir(root()).args(args.split(' ')).args(found))
    };
    tool("clang-format", "--dry-run --Werror", &[".c", ".h", ".cu", ".cuh"])?;
    tool("gersemi", "--check --no-cache --line-length=120", &[".cmake", "CMakeLists.txt"])?;
    tool("ruff", "format --check --no-cache --config=python/pyproject.toml", &[".py"])?;
    tool("ruff", "check --no-cache --config=python/pyproject.toml", &[".py"])?;
    tool("mypy", "--cache-dir=/dev/null --config-file=python/pyproject.toml", &[".py"])
}

/// Runs `tests/dist` on what `dist` writes, but with a library that is quicker to build.
pub fn dist(workspace: &Workspace) -> Result {
    let (bin, nvcc) = (tools::python_tools(&workspace.target_dir)?, tools::nvcc()?);
    let (dir, python) = (workspace.target_dir.join("dist"), bin.join("python"));
    dist::native(workspace, &dir, &[UNOPTIMISED])?;
    dist::wheel(&python, &dir)?;

    let path = env::var_os("PATH").unwrap_or_default();
    let fetched = nvcc.parent().filter(|folder| folder.is_absolute()).map(PathBuf::from);
    let path = env::join_paths([bin].into_iter().chain(fetched).chain(env::split_paths(&path)))?;
    let mut pytest = Command::new(python);
    pytest.current_dir(root()).env("PATH", path).env("DEVALLOC_DIST", dir).env("PYTHONDONTWRITEBYTECODE", "1");
    run(pytest.args("-m pytest tests/dist -q -rsf -p no:cacheprovider --numprocesses=auto --maxprocesses=4".split(' ')))
}

/// Adds the files below `path` whose names have one of the `endings`, but for what a build has left there.
fn files(path: &Path, endings: &[&str], found: &mut Vec<PathBuf>) -> Result {
    for entry in fs::read_dir(path)? {
        let (path, name) = entry.map(|entry| (entry.path(), entry.file_name().to_string_lossy().into_owned()))?;
        if path.is_dir() && name != "build" && !name.starts_with('.') {
            files(&path, endings, found)?;
        } else if endings.iter().any(|ending| name.ends_with(ending)) {
            found.push(path);
        }
    }
    Ok(())
}
