//! Runs the steps of `cargo xtask test`, and reports on each.

use std::time::Instant;

use crate::Result;
use crate::steps::Step;
use crate::tools::{Missing, NotHere};
use crate::workspace::Workspace;

/// Runs all of `steps`, whichever fail. With `no_skips`, a missing tool is a failure too.
pub fn run(steps: &[Step], no_skips: bool) -> Result {
    let workspace = Workspace::open()?;
    let mut summary = String::new();
    let mut unmet = Vec::new();
    for &(name, step) in steps {
        eprintln!("\n== {name}");
        let start = Instant::now();
        let result = step(&workspace);
        let (verdict, acceptable) = match &result {
            Ok(()) => ("passed", true),
            Err(error) if error.is::<NotHere>() => ("not run", true),
            Err(error) if error.is::<Missing>() => ("skipped", !no_skips),
            Err(_) => ("FAILED", false),
        };
        summary += &format!("\n{verdict:<8} {name:<12} {:>4} s", start.elapsed().as_secs());
        if let Err(error) = result {
            summary += &format!("\n{error}").replace('\n', "\n         ");
        }
        if !acceptable {
            unmet.push(name);
        }
    }
    println!("{summary}");
    if unmet.is_empty() {
        return Ok(());
    }
    Err(format!("some steps did not pass. Repeat them with `cargo xtask test {}`.", unmet.join(" ")).into())
}
