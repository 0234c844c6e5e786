//! The workspace that cargo is building, whose versions of dependencies the kernels must share.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use cargo_metadata::{Metadata, Package};

use crate::command::{cargo, metadata, output, parent_dir};
use crate::{Result, toml_string};

/// What every kernel crate depends on.
pub const DEVALLOC: &str = "devalloc-kernel";

/// The root of a workspace.
#[derive(Debug)]
pub struct Project {
    pub root: PathBuf,
    lock_file: String,
}

impl Project {
    /// The workspaces that it can be, the likeliest first: each has the build script's package in its lock file. Cargo
    /// does not name it to a build script, whose package may be a mere dependency.
    pub fn candidates(out_dir: &Path) -> impl Iterator<Item = Self> {
        parent_dir().into_iter().chain([out_dir.into(), ".".into()]).filter_map(|dir| {
            let (name, version) = (env::var("CARGO_PKG_NAME").ok()?, env::var("CARGO_PKG_VERSION").ok()?);
            let mut locate = cargo();
            locate.current_dir(dir).args(["locate-project", "--workspace", "--message-format=plain"]);
            let root = Path::new(&output(&mut locate).ok()?).parent()?.to_owned();
            let lock_file = fs::read_to_string(root.join("Cargo.lock")).ok()?;
            Some(Self { root, lock_file }).filter(|project| project.locks(&name, &version))
        })
    }

    /// Whether this package is among those that it builds.
    pub fn locks(&self, name: &str, version: &str) -> bool {
        self.lock_file.replace('\r', "").contains(&format!("\nname = \"{name}\"\nversion = \"{version}\"\n"))
    }

    /// The project that builds this published package, and the dependency that was in the package's folder `dir`.
    pub fn with_published_kernels(out_dir: &Path, dir: &str) -> Result<(Self, Package)> {
        let here = fs::canonicalize("Cargo.toml").ok();
        for project in Self::candidates(out_dir) {
            let graph = project.graph()?;
            let mut nodes = graph.resolve.iter().flat_map(|resolve| &resolve.nodes);
            let Some(this) = nodes.find(|node| fs::canonicalize(&graph[&node.id].manifest_path).ok() == here) else {
                continue;
            };
            let mut kernels: Vec<_> = this.dependencies.iter().map(|id| &graph[id]).collect();
            kernels.retain(|package| package.name != "devalloc-host");
            kernels.retain(|package| package.dependencies.iter().any(|dependency| dependency.name == DEVALLOC));
            let found = kernels.iter().find(|package| kernels.len() == 1 || Path::new(dir).ends_with(&*package.name));
            return found.map(|&package| (project, package.clone())).ok_or(
                "a published package has no such folder, and no one dependency takes its place. Put the kernel crate \
                 under [dependencies]. If there are several, give each one's folder the crate's name."
                    .into(),
            );
        }
        Err("a published package finds its kernel crate through the workspace that is being built, and that was not \
             found. Run cargo in that workspace, with the target folder inside it."
            .into())
    }

    /// Its `[patch]` tables, as settings for `cargo --config`.
    pub fn patches(&self) -> Result<BTreeSet<String>> {
        let (graph, mut patches) = (self.graph()?, BTreeSet::new());
        for node in graph.resolve.iter().flat_map(|resolve| &resolve.nodes) {
            for found in node.dependencies.iter().map(|id| &graph[id]) {
                let wanted = graph[&node.id].dependencies.iter().filter(|wanted| found.name == wanted.name);
                for source in wanted.filter_map(|wanted| wanted.source.as_ref()) {
                    if !found.source.as_ref().is_some_and(|found| found.repr.starts_with(&source.repr)) {
                        let url = source.repr.trim_start_matches("registry+").trim_start_matches("git+");
                        let url = url.split_once('?').map_or(url, |(url, _)| url);
                        let dir = toml_string(found.manifest_path.with_file_name("").as_ref());
                        patches.insert(format!("patch.{url:?}.{}.path = {dir}", found.name));
                    }
                }
            }
        }
        Ok(patches)
    }

    fn graph(&self) -> Result<Metadata> {
        let platform = env::var("TARGET").map_err(|_| "TARGET is not set. Call devalloc-build from a build script.")?;
        metadata(&self.root, &["--all-features", "--filter-platform", &platform])
            .map_err(|error| format!("{error}\nTo build offline, run `cargo fetch` in {} first.", self.root.display()))
    }
}
