//! `cargo xtask bundle`: a folder of programs for a GPU machine that has no Rust.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use crate::workspace::{GPU_BUILDS, Target, Workspace, artifacts};
use crate::{Result, plugin, run, tools};

const LIMIT_MIB: f64 = 48.0;
const SCRIPT: &str = "run";
/// Holds the programs until the script first runs. Each has its own copy of the PTX, which packs well.
const ARCHIVE: &str = "programs.tar.gz";
/// Lists the bundle's files: those that its script runs, and that the next bundle may replace.
const INDEX: &str = "devalloc-bundle.txt";
/// Unoptimised programs would not fit.
const DEBUG: &[&str] =
    &["--config=profile.dev.opt-level='s'", "--config=profile.dev.package.clap_builder.debug-assertions=false"];

pub fn build(dir: &Path, debug: bool) -> Result {
    let programs = compile(debug)?;
    let files: Vec<&str> = programs.iter().map(|(name, _)| &**name).chain([SCRIPT, ARCHIVE]).collect();
    let write = || -> Result {
        make_room(dir, &files)?;
        for (name, executable) in &programs {
            let copy = dir.join(name);
            fs::create_dir_all(copy.parent().unwrap_or(dir))?;
            run(Command::new("strip").arg("-o").arg(copy).arg(executable))?;
        }
        let names = programs.iter().map(|(name, _)| name);
        run(Command::new("tar").current_dir(dir).args(["--remove-files", "-czf", ARCHIVE]).args(names))?;
        write_script(&dir.join(SCRIPT))
    };
    write().map_err(|error| format!("cannot write the bundle to {}: {error}", dir.display()))?;

    let mib = fs::metadata(dir.join(ARCHIVE))?.len() as f64 / f64::from(1 << 20);
    if mib >= LIMIT_MIB {
        return Err(format!(
            "the bundle takes {mib:.1} MiB, and must stay under {LIMIT_MIB}. Merge test programs, \
             since each carries its own copy of the PTX, or leave out `--debug`."
        )
        .into());
    }
    println!("{}: {} programs, {mib:.1} MiB", dir.join(SCRIPT).display(), programs.len());
    Ok(())
}

/// Builds the programs. Each has its name in the bundle, `KIND/NAME`, and the path of its file.
fn compile(debug: bool) -> Result<Vec<(String, PathBuf)>> {
    let workspace = Workspace::open()?;
    let profile = if debug { DEBUG } else { &["--release"] };
    let mut programs = Vec::new();
    for (checked, features) in GPU_BUILDS {
        let targets: Vec<_> = workspace.device_targets(checked).map(Target::flag).collect();
        if targets.is_empty() {
            continue;
        }
        let mut cargo = tools::cargo_with_cuda("build")?;
        cargo.arg(features).args(profile).args(targets);
        programs.extend(artifacts(&mut cargo)?.into_iter().filter_map(|built| {
            Some((format!("{}/{}", built.target.kind[0], built.target.name), built.executable?.into()))
        }));
    }
    let mut cargo = tools::cargo_with_cuda("build --features=cuda")?;
    cargo.args(profile);
    programs.push(("plugin/libplugin.so".into(), plugin::library(cargo)?));
    programs.push(("plugin/unload".into(), plugin::loader(&workspace)?));
    programs.sort();
    Ok(programs)
}

/// Removes the files of an earlier bundle from `dir`, and lists `files` as the new one's.
fn make_room(dir: &Path, files: &[&str]) -> Result {
    let index = fs::read_to_string(dir.join(INDEX)).unwrap_or_default();
    let inside = |file: &&str| Path::new(file).components().all(|part| matches!(part, Component::Normal(_)));
    let earlier: Vec<&str> = index.lines().filter(inside).collect();
    let exists = |file: &str| dir.join(file).symlink_metadata().is_ok();
    if let Some(file) = files.iter().find(|file| exists(file) && !earlier.contains(file)) {
        return Err(format!("`{file}` is in the way, and no bundle made it. Move it, or choose another folder.").into());
    }
    for file in earlier.into_iter().filter(|file| exists(file)) {
        fs::remove_file(dir.join(file))?;
    }
    fs::create_dir_all(dir)?;
    Ok(fs::write(dir.join(INDEX), files.join("\n") + "\n")?)
}

fn write_script(path: &Path) -> Result {
    fs::write(path, include_str!("run.sh"))?;
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bundle_replaces_only_its_own_files() -> Result {
        let dir = crate::scratch::folder("bundle")?;
        make_room(&dir, &["old"])?;
        fs::write(dir.join("old"), "")?;
        fs::write(dir.join("notes"), "")?;

        let refusal = make_room(&dir, &["notes"]).unwrap_err().to_string();
        assert!(refusal.contains("`notes` is in the way"), "{refusal}");
        assert!(dir.join("old").exists());

        make_room(&dir, &["new"])?;
        assert!(!dir.join("old").exists());
        assert!(dir.join("notes").exists());
        Ok(fs::remove_dir_all(dir)?)
    }
}
