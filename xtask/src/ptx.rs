//! Builds the workspace's kernel crates for the GPU, and checks their PTX without one.

use std::fs;
use std::path::Path;
use std::process::Command;

use devalloc_build::internal::{Arch, KernelCrate, Nvptx};

use crate::workspace::{Workspace, cargo, root};
use crate::{Result, output, run, tools};

pub const KERNEL_CRATES: [&str; 3] = ["examples/kernels", "benches/kernels", "tests/kernels"];
/// PTX is built for the first, and assembled for all.
const ARCHITECTURES: [&str; 3] = ["sm_75", "sm_80", "sm_90"];

/// The same inner build as the root package's build script has, so that they share its work.
pub fn nvptx(workspace: &Workspace) -> Result<Nvptx> {
    tools::std_source()?;
    Ok(Nvptx::new(&workspace.target_dir, Arch::parse(ARCHITECTURES[0])?)?)
}

pub fn check(workspace: &Workspace) -> Result {
    let (nvptx, ptxas) = (nvptx(workspace)?, tools::ptxas()?);
    let [plain_dir, checked_dir] = ["ptx", "ptx/checked"].map(|dir| workspace.target_dir.join(dir));
    fs::create_dir_all(&checked_dir)?;
    for dir in KERNEL_CRATES {
        let kernels = KernelCrate::open(&root().join(dir))?;
        let mut checked = vec![kernels.checked_feature()?];
        checked.extend((dir == "tests/kernels").then(|| "only-checked".into()));
        for (dir, features) in [(&plain_dir, vec![]), (&checked_dir, checked)] {
            let ptx = dir.join(kernels.ptx_name());
            nvptx.compile(&kernels, &features, &ptx)?;
            assemble(&ptxas, &ptx)?;
        }
    }
    // Its tests assemble some of its kernels, one by one.
    let ordinary = KernelCrate::open(&root().join("tests/rust/kernels"))?;
    nvptx.compile(&ordinary, &[], &plain_dir.join(ordinary.ptx_name()))?;
    // One module goes through the optimiser too, as the driver would take it.
    run(&mut assembler(&ptxas, &plain_dir.join("example-kernels.ptx"), "sm_90"))?;
    let mut test = cargo("test --workspace --features=differential --test=ptx -- --include-ignored");
    run(test.env("DEVALLOC_PTX_DIR", plain_dir).env("PTXAS", ptxas))
}

/// Assembles `ptx` for every architecture.
///
/// Without optimising, `ptxas` is thirty times as fast. It still refuses a missing function, an instruction that the
/// architecture lacks, or too much shared memory.
fn assemble(ptxas: &Path, ptx: &Path) -> Result {
    // It came with CUDA 12.9.
    let has_fast_mode = output(Command::new(ptxas).arg("--help"))?.contains("--Ofast-compile");
    let quickly = ["--suppress-stack-size-warning", if has_fast_mode { "--Ofast-compile=max" } else { "-O0" }];
    ARCHITECTURES.iter().try_for_each(|arch| run(assembler(ptxas, ptx, arch).args(quickly)))
}

fn assembler(ptxas: &Path, ptx: &Path, arch: &str) -> Command {
    let mut ptxas = Command::new(ptxas);
    ptxas.args(["-arch", arch]).arg(ptx).arg("-o").arg(ptx.with_extension(format!("{arch}.cubin")));
    ptxas
}
