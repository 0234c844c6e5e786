//! What the driver gets for each kernel, and what `ptxas` makes of it.

use std::fs;
use std::process::Command;

use crate::units::{Outline, Unit};
use crate::{path, read, symbols, variable};

fn outline(module: &str) -> Outline {
    Outline::parse(&read(module)).unwrap_or_else(|| panic!("`{module}` cannot be split"))
}

/// What `ptxas` says about `ptx`, which it must accept.
fn assemble(name: &str, ptx: &str, flags: &[&str]) -> String {
    let file = path(&format!("unit-{name}"));
    fs::write(&file, ptx).unwrap();
    let mut ptxas = Command::new(variable("PTXAS"));
    let output = ptxas.args(["-v", "-arch=sm_90"]).args(flags).arg(&file).arg("-o").arg(file.with_extension("cubin"));
    let output = output.output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{log}");
    log
}

fn compile(name: &str, unit: &Unit) -> String {
    assemble(name, &unit.ptx, if unit.link { &["-c"] } else { &[] })
}

/// The number before each mention of `what`, for the kernel and for the functions it calls.
fn figures(log: &str, what: &str) -> Vec<usize> {
    log.match_indices(what).map(|(at, _)| log[..at].rsplit(' ').next().unwrap().parse().unwrap()).collect()
}

#[test]
#[ignore = "needs PTX"]
fn allocating_takes_40_registers_and_freeing_32_with_no_spills() {
    let outline = outline("bench-kernels");
    for (kernel, most) in [("alloc_each", 40), ("free_each", 32)] {
        let log = compile(kernel, &outline.unit(kernel).unwrap());
        assert!(figures(&log, " registers")[0] <= most, "`{kernel}` takes too many registers:\n{log}");
        assert_eq!(figures(&log, " bytes spill").iter().max(), Some(&0), "`{kernel}` spills:\n{log}");
    }
}

/// One more would leave an SM a block fewer.
#[test]
#[ignore = "needs PTX"]
fn counting_in_a_map_takes_64_registers() {
    let log = compile("count_keys", &outline("bench-kernels").unit("count_keys").unwrap());
    assert!(figures(&log, " registers")[0] <= 64, "{log}");
}

/// See `Lanes::sync`.
#[test]
#[ignore = "needs PTX"]
fn a_module_has_one_warp_barrier() {
    for module in ["bench-kernels", "example-kernels"] {
        assert_eq!(read(module).matches("bar.warp.sync").count(), 1, "in `{module}`");
    }
}

#[test]
#[ignore = "needs PTX"]
fn only_recursion_and_pointer_calls_ask_for_stack() {
    for (module, expected) in [("bench-kernels", &["format_mean"][..]), ("example-kernels", &[])] {
        let (ptx, outline) = (read(module), outline(module));
        let kernels = symbols(&ptx, ".visible .entry");
        assert_eq!(Vec::from_iter(kernels.filter(|kernel| outline.unit(kernel).unwrap().stack.is_some())), expected);
    }
}

#[test]
#[ignore = "needs PTX"]
fn a_kernel_that_formats_floats_does_not_tax_its_neighbours() {
    let outline = outline("rust-kernels");
    let formats_floats = |kernel| outline.unit(kernel).unwrap().ptx.contains("7flt2dec");
    assert!(formats_floats("reformat") && outline.unit("reformat").unwrap().link);
    assert!(!["formatted_integers", "derived_debug", "trait_objects", "closures"].into_iter().any(formats_floats));
}

#[test]
#[ignore = "needs PTX"]
fn no_frame_is_larger_than_its_estimate() {
    let outline = outline("rust-kernels");
    assemble("data", &outline.data(), &[]);
    for kernel in ["reformat", "sort_vector", "closures"] {
        let log = compile(kernel, &outline.unit(kernel).unwrap());
        let functions: Vec<_> = log.split("Function properties for ").skip(1).collect();
        assert!(functions.len() > 10, "{log}");
        for properties in functions {
            let name = properties.split_whitespace().next().unwrap();
            // The host asks the driver for the entry's.
            let estimate = outline.frame_of(name).filter(|_| name != kernel).unwrap_or(usize::MAX);
            assert!(figures(properties, " bytes stack frame")[0] <= estimate, "more than {estimate} in {properties}");
        }
    }
}
