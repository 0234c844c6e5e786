//! Barnes-Hut in safe Rust: all threads build one tree in a pool, and a later launch reads it through plain references.
#![forbid(unsafe_code)]

#[path = "../common/mod.rs"]
mod common;
mod reference;
mod tree;

use std::io::Write;
use std::num::NonZero;

use devalloc_host::include_ptx;
use reference::{Reference, clusters};
use tree::Tree;

/// Works out the gravity among clustered bodies with an octree, and checks the tree and the forces against host code.
#[derive(clap::Parser)]
struct Options {
    /// How many bodies there are [default: 1048576 on a GPU, and 20000 on the CPU device]
    #[arg(long, value_name = "N")]
    bodies: Option<NonZero<u32>>,
    #[command(flatten)]
    device: common::DeviceOption,
}

fn main() -> std::process::ExitCode {
    common::main(|options: Options| {
        let device = options.device.open()?;
        let count = options.bodies.map_or(if device.is_gpu() { 1 << 20 } else { 20_000 }, |count| count.get() as usize);
        let heap = common::heap_of_up_to(&device, 512 * count)?;
        let module = device.load(include_ptx!("examples/kernels"), &heap)?;
        let bodies = clusters(count);
        let (on_device, mut pulls) = (device.upload(&bodies)?, device.zeros(count)?);

        let mut tree = Tree::build(&module, &heap, &on_device, device.zeros(count)?)?;
        tree.sum(&module, &on_device)?;
        tree.pull(&module, &on_device, &mut pulls)?;

        let reference = Reference::new(&bodies);
        if !reference.has_tree(&tree.cells.read()?) {
            return Err("the kernels' tree is not that of host code".into());
        }
        let error = reference.error_of(&pulls.read()?).ok_or("the kernel's forces are not those of host code")?;
        Ok(writeln!(std::io::stdout(), "cells {}\nerror {:.2}%", tree.cells.len()?, 100.0 * error)?)
    })
}
