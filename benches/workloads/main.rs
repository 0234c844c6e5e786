//! The benchmark. `docs/performance.md` describes its workloads and its method.

mod blocks;
mod churn;
mod driver;
mod graph;
mod grid;
mod harness;
mod lists;
mod loading;
mod maps;
mod pools;
mod population;
mod programs;
mod shared;
mod space;
mod table;
mod used;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use devalloc_host::Device;

use self::harness::{Bench, Result};

/// Times devalloc beside CUDA's own `malloc` and a bump pointer
#[derive(Parser)]
struct Options {
    /// Run only these workloads, such as W1, W1/64 or G1
    workloads: Vec<String>,
    /// Write rows of `workload,allocator,measure,value` to this file
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Leave out CUDA's own `malloc`, which takes most of the time
    #[arg(long)]
    no_built_in: bool,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn run(options: Options) -> Result {
    loading::serve_parent()?;
    let device = Device::best()?;
    println!("devalloc on {}", device.name());
    if !device.is_gpu() {
        println!("This is a small version that checks the workloads. Its times are no GPU figures.");
    }
    driver::set_built_in_heap(&device, 8 << 30)?;
    let mut bench = Bench::new(device, options.workloads, !options.no_built_in);
    for group in [
        blocks::fresh_heap,
        churn::run,
        blocks::used_heap,
        blocks::scaling,
        used::run,
        grid::run,
        space::run,
        lists::run,
        pools::run,
        graph::run,
        programs::spgemm,
        maps::run,
        programs::dynamic_graph,
        shared::scan,
        shared::churn,
        loading::run,
    ] {
        group(&mut bench)?;
    }
    if bench.table.is_empty() {
        return Err("no workload has such a name. Try W1, W1/64 or G1".into());
    }
    print!("{}", bench.table);
    if let Some(path) = options.csv {
        std::fs::write(&path, bench.table.csv())
            .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    }
    Ok(())
}

fn main() -> ExitCode {
    run(Options::parse()).map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
