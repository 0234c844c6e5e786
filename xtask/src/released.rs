//! Checks that the last release's examples, with their source unchanged, work with today's crates.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::scratch::{self, Project, STANDALONE};
use crate::tools::NotHere;
use crate::workspace::{UNOPTIMISED, Workspace, cargo, root};
use crate::{Result, ptx, run};

const COMMIT: &str = "3c9454d02f4559bb5d08fe850662c4e0c07cfb99";

/// Each example checks its own results.
const RUNS: [&str; 9] = [
    "--example=beside_malloc --",
    "--example=block_heap --",
    "--example=collatz --",
    "--example=compact --",
    "--example=graph -- --vertices=2000",
    "--example=graph -- --vertices=2000 --grow",
    "--example=histogram --",
    "--example=particles --",
    "--example=soak -- --seconds=1",
];

pub fn check(workspace: &Workspace) -> Result {
    let dir = scratch::folder("released")?;
    extract(&dir)?;
    let today = |name: &str| format!("path = {:?}", root().join("crates").join(name));

    let examples = Project::new(workspace, dir.clone(), &["Cargo.toml"], today)?;
    run(&mut examples.enter(cargo("build --examples")))?;
    for example in RUNS {
        run(&mut examples.enter(cargo(&format!("run --quiet {example} --device=cpu"))))?;
    }
    run(examples.enter(cargo("run --features=checked --example=find_bugs")).arg(UNOPTIMISED))?;
    // The macros expand to other code for a GPU.
    run(ptx::nvptx(workspace)?.cargo("check").current_dir(dir.join("examples/kernels")))?;

    Project::new(workspace, dir.join("examples/standalone"), &STANDALONE, today)?.run_standalone()?;
    Ok(fs::remove_dir_all(dir)?)
}

/// Writes the release's examples to `dir`, as a workspace.
fn extract(dir: &Path) -> Result {
    let git = |args: &[&str]| {
        let mut git = Command::new("git");
        git.current_dir(root()).args(args);
        git
    };
    if !git(&["cat-file", "-e", COMMIT]).output().is_ok_and(|output| output.status.success()) {
        let cure = "Fetch its history with `git fetch --unshallow`, or clone the repository.";
        return Err(NotHere(format!("this checkout lacks the released commit, {COMMIT:.7}. {cure}")).into());
    }
    let archive = dir.join("released.tar");
    let files = ["Cargo.toml", "build.rs", "examples", "benches", "tests"];
    run(git(&["archive", COMMIT, "--output"]).arg(&archive).args(files))?;
    // Without `-m` the files would have the commit's date, and cargo could take other files' builds for theirs.
    run(Command::new("tar").current_dir(dir).arg("-xmf").arg(archive))?;

    // With today's profile, the dependencies are built already.
    let manifest = dir.join("Cargo.toml");
    let [old, new] = [fs::read_to_string(&manifest)?, fs::read_to_string(root().join("Cargo.toml"))?];
    let table = |text: &str, name| text.find(name).unwrap_or(text.len());
    let dev = &new[table(&new, "[profile.dev]")..table(&new, "[profile.release")];
    fs::write(&manifest, [&old[..table(&old, "[profile.dev]")], dev].concat())?;

    scratch::edit(&manifest, |line| match line.split_once(" = ") {
        Some(("members", _)) => r#"members = ["*/kernels"]"#.into(),
        // This keeps its builds apart from today's, in the target folder that they share.
        Some(("version", _)) => r#"version = "0.0.0""#.into(),
        // No example uses these.
        Some(("bench-kernels" | "test-kernels", _)) => String::new(),
        _ => line.into(),
    })
}
