//! The steps of `cargo xtask test`.

use std::process::Command;

use cargo_metadata::TargetKind;
use devalloc_build::internal::KernelCrate;

use crate::ptx::{KERNEL_CRATES, nvptx};
use crate::tools::NotHere;
use crate::workspace::{GPU_BUILDS, Target, UNOPTIMISED, Workspace, cargo, root};
use crate::{Result, api, builds, driver, foreign, header, packages, plugin, ptx, released, run, tools};

pub type Step = (&'static str, fn(&Workspace) -> Result);

pub const STEPS: &[Step] = &[
    ("format", format),
    ("shell", shell),
    ("clippy", clippy),
    ("clippy-cuda", clippy_cuda),
    ("clippy-ptx", clippy_ptx),
    ("rust-cuda", rust_cuda),
    ("docs", api::document),
    ("api", api::check),
    ("tests", tests),
    ("checked", checked),
    ("loom", loom),
    ("examples", examples),
    ("bench", bench),
    ("cuda", cuda),
    ("ptx", ptx::check),
    ("plugin", unloading),
    ("builds", builds::check),
    ("packages", packages::check),
    ("lint-dist", foreign::lint),
    ("dist", foreign::dist),
    ("released", released::check),
    ("gpu", gpu),
];

const SHELL_SCRIPTS: [&str; 2] = [".ci/run", "xtask/src/run.sh"];

/// The steps that have these names, or all of them if there are no names.
pub fn named(names: &[String]) -> Vec<Step> {
    if names.is_empty() {
        return STEPS.to_vec();
    }
    names.iter().flat_map(|name| STEPS.iter().find(|step| step.0 == name)).copied().collect()
}

fn format(_: &Workspace) -> Result {
    tools::component("rustfmt", "fmt")?;
    run(&mut cargo("fmt --all --check"))?;
    run(&mut cargo("fmt --all --check --manifest-path=examples/standalone/Cargo.toml"))
}

fn shell(_: &Workspace) -> Result {
    run(Command::new(tools::shellcheck()?).current_dir(root()).args(SHELL_SCRIPTS))
}

fn clippy(_: &Workspace) -> Result {
    tools::component("clippy", "clippy")?;
    run(&mut cargo("clippy --workspace --all-targets --features=differential -- -Dwarnings"))
}

fn clippy_cuda(_: &Workspace) -> Result {
    tools::component("clippy", "clippy")?;
    tools::std_source()?;
    run(&mut cargo("clippy --workspace --all-targets --features=cuda,checked -- -Dwarnings"))
}

fn clippy_ptx(workspace: &Workspace) -> Result {
    tools::component("clippy", "clippy")?;
    let nvptx = nvptx(workspace)?;
    for dir in KERNEL_CRATES.iter().chain([&header::KERNELS]).map(|dir| root().join(dir)) {
        for features in [String::new(), KernelCrate::open(&dir)?.checked_feature()?] {
            let mut clippy = nvptx.cargo("clippy");
            run(clippy.current_dir(&dir).args(["--features", &features, "--", "-Dwarnings"]))?;
        }
    }
    Ok(())
}

/// Type-checks what only Rust-CUDA's back end sees, by setting its `cfg`s on rustc's own.
fn rust_cuda(workspace: &Workspace) -> Result {
    let nvptx = nvptx(workspace)?;
    let check = |capabilities: &[u32]| {
        let mut check = nvptx.cargo("rustc");
        check.current_dir(root()).args(["--package=devalloc-kernel", "--", "--emit=metadata"]);
        check.args(["-Zcrate-attr=feature(register_tool)", "-Zcrate-attr=register_tool(nvvm_internal)"]);
        check.args(capabilities.iter().map(|number| format!("--cfg=target_feature=\"compute_{number}\"")));
        check.arg("-Aexplicit-builtin-cfgs-in-flags");
        check
    };
    run(&mut check(&[50, 70]))?;
    let log = check(&[50]).output()?.stderr;
    let log = String::from_utf8_lossy(&log);
    if !log.contains("devalloc needs sm_70 or later") {
        return Err(format!("a build for compute_50 must fail, and say why. It said:\n{log}").into());
    }
    Ok(())
}

fn tests(_: &Workspace) -> Result {
    run(&mut cargo("test --workspace --no-fail-fast --features=differential"))
}

fn checked(_: &Workspace) -> Result {
    run(&mut cargo("test --features=checked --test=checked"))?;
    run(&mut cargo("run --features=checked --example=find_bugs"))
}

fn loom(workspace: &Workspace) -> Result {
    ["", "--features=checked quarantine"].into_iter().try_for_each(|which| {
        let mut test = cargo(&format!("test --package=devalloc-kernel --release --lib {which} --target-dir"));
        run(test.arg(workspace.target_dir.join("loom")).env("CARGO_ENCODED_RUSTFLAGS", "--cfg=loom"))
    })
}

/// The examples that end by themselves, and have no need of `checked`.
fn short_examples(workspace: &Workspace) -> impl Iterator<Item = &Target> {
    workspace.device_targets(false).filter(|target| target.kind == TargetKind::Example && target.name != "soak")
}

fn examples(workspace: &Workspace) -> Result {
    let examples: Vec<_> =
        short_examples(workspace).filter(|example| !example.needs("cuda")).map(Target::flag).collect();
    run(cargo("build --release").args(&examples))?;
    examples
        .iter()
        .try_for_each(|example| run(&mut cargo(&format!("run --quiet --release {example} -- --device cpu"))))?;
    run(&mut cargo("run --quiet --release --example=graph -- --device cpu --heap 1M --grow"))
}

fn bench(_: &Workspace) -> Result {
    run(&mut cargo("bench --bench=workloads"))
}

fn cuda(_: &Workspace) -> Result {
    run(tools::cargo_with_cuda("build --workspace --all-targets --features=cuda")?.arg(UNOPTIMISED))
}

fn unloading(workspace: &Workspace) -> Result {
    plugin::check_unloading(workspace, cargo("build"), "cpu")?;
    plugin::check_needs()
}

fn gpu(workspace: &Workspace) -> Result {
    if !driver::has_gpu() {
        let cure = "`cargo xtask bundle DIR` packs these tests for a machine with one.";
        return Err(NotHere(format!("there is no NVIDIA GPU here. {cure}")).into());
    }
    for (checked, features) in GPU_BUILDS {
        let mut test = tools::cargo_with_cuda(&format!("test --workspace --no-fail-fast {features}"))?;
        let tests = workspace.device_targets(checked).filter(|target| target.kind == TargetKind::Test);
        test.args(tests.map(Target::flag)).args((!checked).then_some("--lib"));
        run(test.args(["--", "--include-ignored"]))?;
    }
    for example in short_examples(workspace).map(Target::flag) {
        run(&mut cargo(&format!("run --release --features=cuda {example} -- --device gpu")))?;
    }
    run(&mut cargo("run --features=cuda,checked --example=find_bugs"))?;
    plugin::check_unloading(workspace, cargo("build --features=cuda"), "gpu")
}
