//! `cargo xtask`: the workspace's commands, each a thin layer over cargo.

mod api;
mod builds;
mod bundle;
mod dist;
mod driver;
mod figures;
mod foreign;
mod header;
mod packages;
mod plugin;
mod ptx;
mod released;
mod report;
mod scratch;
mod steps;
mod tools;
mod workspace;

use std::env;
use std::error::Error;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{self, Command, Stdio};

use clap::Parser;
use clap::builder::PossibleValuesParser;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// The workspace's commands.
#[derive(Parser, Debug)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Runs the graph example, on the GPU if there is one
    Demo(Program),
    /// Runs the benchmark, likewise
    Bench(Program),
    /// Runs the soak test, likewise
    Soak(Program),
    /// Draws the benchmark's CSV
    Chart { csv: PathBuf, svg: PathBuf },
    /// Draws the benchmark's grid of heaps, sizes and threads as a heat map
    Grid { csv: PathBuf, svg: PathBuf },
    /// Writes the figures of the benchmark's CSV into the tables of a Markdown page
    Tables { csv: PathBuf, page: PathBuf },
    /// Runs every check that this machine can, or only those named
    Test {
        /// Fails if a step's tool is missing
        #[arg(long, overrides_with = "no_skips")]
        no_skips: bool,
        #[arg(value_name = "STEP", value_parser = PossibleValuesParser::new(steps::STEPS.iter().map(|step| step.0)))]
        names: Vec<String>,
    },
    /// Builds the examples, tests and benchmark for a GPU machine without Rust
    Bundle {
        /// Builds with the dev profile
        #[arg(long, overrides_with = "debug")]
        debug: bool,
        dir: PathBuf,
    },
    /// Builds the header, the library and the wheel for C++ and Python
    Dist {
        /// Leaves out the wheel, which needs Python and pip
        #[arg(long, overrides_with = "no_wheel")]
        no_wheel: bool,
        dir: PathBuf,
    },
    /// Stands in for the build scripts of the step `builds`
    #[command(hide = true)]
    BuildScript { kernels: String },
}

#[derive(clap::Args, Debug)]
#[command(disable_help_flag = true)]
struct Program {
    /// Passed on to the program, `--help` too
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<OsString>,
}

fn main() {
    let result = match Task::parse() {
        Task::Demo(program) => launch("run --release --example graph", &program.args),
        Task::Soak(program) => launch("run --release --example soak", &program.args),
        Task::Bench(program) => launch("bench --bench workloads", &program.args),
        Task::Chart { csv, svg } => figures::draw(&csv, &svg, figures::bars::picture),
        Task::Grid { csv, svg } => figures::draw(&csv, &svg, figures::grid::picture),
        Task::Tables { csv, page } => figures::rewrite(&csv, &page),
        Task::Test { no_skips, names } => report::run(&steps::named(&names), no_skips),
        Task::Bundle { debug, dir } => bundle::build(&dir, debug),
        Task::Dist { no_wheel, dir } => dist::build(&dir, !no_wheel),
        Task::BuildScript { kernels } => return devalloc_build::kernels(&kernels),
    };
    if let Err(error) = result {
        eprintln!("error: {error}");
        process::exit(1);
    }
}

/// Runs a program of the root package in the user's folder, and exits as it does.
fn launch(cargo_args: &str, args: &[OsString]) -> Result {
    let mut cargo = workspace::cargo(cargo_args);
    cargo.current_dir(env::current_dir()?).args(["--package", workspace::PACKAGE]);
    if !asks_for_cpu(args) && driver::is_installed() {
        cargo.arg("--features=cuda");
    }
    process::exit(cargo.arg("--").args(args).status()?.code().unwrap_or(1))
}

fn asks_for_cpu(args: &[OsString]) -> bool {
    args.windows(2).any(|pair| pair == ["--device", "cpu"]) || args.iter().any(|arg| arg == "--device=cpu")
}

/// Runs `command` to its end, which must be a success.
fn run(command: &mut Command) -> Result {
    output(command.stdout(Stdio::inherit())).map(drop)
}

/// Runs `command` likewise, and returns its standard output.
fn output(command: &mut Command) -> Result<String> {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    eprintln!("$ {line}");
    match command.stderr(Stdio::inherit()).output() {
        Ok(output) if output.status.success() => Ok(String::from_utf8(output.stdout)?),
        Ok(output) => Err(format!("`{line}` ended with {}", output.status).into()),
        Err(error) => Err(format!("cannot run `{line}`: {error}").into()),
    }
}

#[test]
fn a_program_gets_all_its_arguments() {
    for args in [&["--device", "cpu", "a.txt"][..], &["--help"], &["-h"], &["a.txt", "--", "--grow"], &[]] {
        let task = Task::parse_from(["xtask", "demo"].iter().chain(args));
        assert!(matches!(&task, Task::Demo(program) if program.args == args), "{task:?}");
    }
}
