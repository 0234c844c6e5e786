//! What cargo knows about a kernel crate.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use cargo_metadata::{DependencyKind, Package};

use crate::command::metadata;
use crate::project::{DEVALLOC, Project};
use crate::{Result, cannot, toml_string};

/// A package of kernels.
#[derive(Debug)]
pub struct KernelCrate {
    pub(crate) manifest: PathBuf,
    /// The files that decide its dependencies, beside its manifest.
    pub(crate) settings: Vec<PathBuf>,
    package: Package,
    /// Where cargo runs.
    workspace: PathBuf,
    cargo_args: Vec<String>,
}

impl KernelCrate {
    /// Reads the package in `dir`.
    pub fn open(dir: &Path) -> Result<Self> {
        let manifest = dir.join("Cargo.toml");
        let real = fs::canonicalize(&manifest).map_err(|error| {
            format!(
                "cannot open {}: {error}. Name the kernel crate's folder, relative to the package \
                 that has the build script.",
                manifest.display()
            )
        })?;
        let metadata = metadata(dir, &["--no-deps"])?;
        let package = (metadata.packages.into_iter())
            .find(|package| fs::canonicalize(&package.manifest_path).is_ok_and(|path| path == real))
            .ok_or("that is a workspace, not a package. Name the kernel crate's own folder.")?;
        let workspace = PathBuf::from(metadata.workspace_root);
        Ok(Self {
            manifest: package.manifest_path.clone().into(),
            settings: vec![workspace.join("Cargo.toml"), workspace.join("Cargo.lock")],
            package,
            workspace,
            cargo_args: Vec::new(),
        })
    }

    /// A copy of `package` in `out_dir`. Where cargo keeps it, as in `vendor`, it may lie inside a workspace that does
    /// not have it as a member, and there it cannot be built by itself.
    pub(crate) fn copy_of(package: &Package, out_dir: &Path) -> Result<Self> {
        let dir = out_dir.join(format!("{}-{}", package.name, package.version));
        let write = || {
            copy(package.manifest_path.with_file_name("").as_ref(), &dir)?;
            fs::write(dir.join("Cargo.toml"), fs::read_to_string(&package.manifest_path)? + "\n[workspace]\n")
        };
        write().map_err(cannot("copy the kernel crate to", &dir))?;
        Self::open(&dir)
    }

    /// Gives it the dependencies that it has in `project`, on the host, in place of those in a lock file of its own.
    pub(crate) fn follow(&mut self, project: &Project, out_dir: &Path) -> Result<()> {
        if self.workspace == project.root || !project.locks(&self.package.name, &self.package.version.to_string()) {
            return Ok(());
        }
        let (lock_file, copy) = (project.root.join("Cargo.lock"), out_dir.join("Cargo.lock"));
        fs::copy(&lock_file, &copy).map_err(cannot("copy", &lock_file))?;
        self.settings = vec![self.workspace.join("Cargo.toml"), project.root.join("Cargo.toml"), lock_file];
        self.workspace = project.root.clone();
        // The project locks no dev-dependency of a crate that is not its member.
        self.cargo_args = vec!["-Zavoid-dev-deps".into(), "-Zlockfile-path".into()];
        let settings =
            project.patches()?.into_iter().chain([format!("resolver.lockfile-path = {}", toml_string(&copy))]);
        self.cargo_args.extend(settings.map(|setting| format!("--config={setting}")));
        Ok(())
    }

    /// Makes it the package that `cargo` builds.
    pub(crate) fn select(&self, cargo: &mut Command) {
        cargo.current_dir(&self.workspace).args(&self.cargo_args).arg("--manifest-path").arg(&self.manifest);
    }

    /// The name of its PTX file.
    pub fn ptx_name(&self) -> String {
        format!("{}.ptx", self.package.name)
    }

    /// The feature that puts its devalloc into checked mode.
    pub fn checked_feature(&self) -> Result<String> {
        let devalloc = (self.package.dependencies.iter())
            .find(|dependency| dependency.name == DEVALLOC && dependency.kind == DependencyKind::Normal)
            .ok_or(format!(
                "`checked` is on, but `{}` does not depend on {DEVALLOC} itself. Add that to its \
                 [dependencies].",
                self.package.name
            ))?;
        Ok(format!("{}/checked", devalloc.rename.as_deref().unwrap_or(DEVALLOC)))
    }
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_file() {
        return fs::write(to, fs::read(from)?);
    }
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| entry.and_then(|entry| copy(&entry.path(), &to.join(entry.file_name()))))
}
