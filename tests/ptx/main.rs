//! What the PTX must look like. `cargo xtask test ptx` builds it, and runs these.

mod faults;
mod kernels;
#[allow(dead_code, unused_imports, reason = "the host uses the rest")]
#[path = "../../crates/devalloc-host/src/backend/units/mod.rs"]
mod units;

use std::path::PathBuf;
use std::{env, fs};

const MODULES: [&str; 3] = ["example-kernels", "bench-kernels", "test-kernels"];

fn variable(name: &str) -> PathBuf {
    env::var_os(name).unwrap_or_else(|| panic!("{name} is not set. Run `cargo xtask test ptx`")).into()
}

fn path(module: &str) -> PathBuf {
    variable("DEVALLOC_PTX_DIR").join(module).with_extension("ptx")
}

fn read(module: &str) -> String {
    fs::read_to_string(path(module)).unwrap()
}

/// The body of a kernel.
fn entry<'a>(ptx: &'a str, name: &str) -> &'a str {
    let (_, rest) = ptx.split_once(&format!(".visible .entry {name}(")).unwrap_or_else(|| panic!("no `{name}`"));
    rest.split_once("\n}").unwrap().0
}

/// The name that each line which starts with `directive` declares.
fn symbols<'a>(ptx: &'a str, directive: &'a str) -> impl Iterator<Item = &'a str> {
    ptx.lines().filter(move |line| line.starts_with(directive)).filter_map(|line| {
        let after_result = line.split_once("func_retval0").map_or(line, |(_, rest)| rest);
        let mut words = after_result.split([' ', '\t', '(', ')', '[', ';']);
        words.find(|word| word.starts_with(|first: char| first.is_alphabetic() || first == '_'))
    })
}

#[test]
#[ignore = "needs PTX"]
fn slices_and_arenas_are_reached_by_shared_loads_and_stores() {
    for (module, kernel) in
        [("bench-kernels", "shared_scan"), ("test-kernels", "phases"), ("example-kernels", "histogram")]
    {
        let ptx = read(module);
        let body = entry(&ptx, kernel);
        let uses = |operation: &str| {
            body.split_whitespace().any(|word| word.starts_with(operation) && word.contains(".shared."))
        };
        assert!(uses("ld.") && (uses("st.relaxed.") || uses("atom.")), "`{kernel}` has no shared accesses");
        // Any other access would need a generic address.
        assert!(!body.contains("cvta.shared"), "`{kernel}` makes a pointer to shared memory");
    }
}

#[test]
#[ignore = "needs PTX"]
fn atomics_in_buffers_do_not_ask_where_they_are() {
    let ptx = read("test-kernels");
    for kernel in ["combine_u32", "combine_f64", "push_nodes", "draw_tickets", "append_words", "count_in_node"] {
        assert!(!entry(&ptx, kernel).contains("isspacep.global"), "`{kernel}` asks");
    }
    assert!(ptx.contains("isspacep.global"));
}

/// An aligned barrier is undefined in a branch that divides a warp, and safe code can put any call there.
#[test]
#[ignore = "needs PTX"]
fn no_barrier_is_aligned() {
    for ptx in MODULES.map(read) {
        assert!(ptx.contains("barrier.sync"));
        assert!(!ptx.contains(".aligned") && !ptx.contains("bar.sync") && !ptx.contains("bar.red"));
    }
}

#[test]
#[ignore = "needs PTX"]
fn buffers_lists_and_pools_are_reached_by_global_accesses() {
    for (module, kernel, accesses) in [
        ("test-kernels", "accumulate", &["ld.global.nc.b32", "ld.global.b32", "st.global.b32"][..]),
        ("test-kernels", "copy_mirrored", &["ld.global.nc.v2.b64"]),
        ("test-kernels", "append_words", &["ld.global.nc.b32", "st.global.b32"]),
        ("example-kernels", "collatz", &["ld.global.nc.b64", "st.global.b64"]),
        ("example-kernels", "pull_bodies", &["ld.global.nc.v4.b32"]),
        ("example-kernels", "insert_bodies", &["st.relaxed.gpu.global.v2.b64"]),
    ] {
        let ptx = read(module);
        let opcodes: Vec<_> = entry(&ptx, kernel).split_whitespace().collect();
        assert!(accesses.iter().all(|access| opcodes.contains(access)), "`{kernel}` lacks one of {accesses:?}");
    }
}

#[test]
#[ignore = "needs PTX"]
fn no_module_defines_malloc_or_free() {
    for ptx in MODULES.map(read) {
        let defined: Vec<_> = [".func", ".visible", ".weak"].iter().flat_map(|kind| symbols(&ptx, kind)).collect();
        assert!(defined.contains(&"devalloc_heap") && defined.iter().any(|name| name.ends_with("report")));
        assert!(!defined.contains(&"malloc") && !defined.contains(&"free"));
    }
}

/// Rust-CUDA miscompiles these. Unlike clippy, this also finds those that come from other crates.
#[test]
#[ignore = "needs PTX"]
fn no_bits_are_counted_on_64() {
    // The test kernels have some, in `hashbrown` and `core::fmt`, and so has one of the benchmark's.
    for module in ["example-kernels", "bench-kernels"] {
        let (ptx, outline) = (read(module), units::Outline::parse(&read(module)).unwrap());
        let kernels = symbols(&ptx, ".visible .entry").filter(|&kernel| kernel != "format_mean");
        let ptx: String = kernels.map(|kernel| outline.unit(kernel).unwrap().ptx).collect();
        assert!(ptx.contains("popc.b32"));
        assert!(!ptx.contains("popc.b64") && !ptx.contains("clz.b64"), "`{module}` counts bits on 64");
    }
}

#[test]
#[ignore = "needs PTX"]
fn only_kernels_are_visible_outside_the_prefix() {
    for ptx in MODULES.map(read) {
        let kernels: Vec<_> = symbols(&ptx, ".visible .entry").collect();
        for name in symbols(&ptx, ".visible").chain(symbols(&ptx, ".weak")) {
            assert!(name.starts_with("devalloc_") || kernels.contains(&name), "`{name}` is visible");
        }
    }
}

#[test]
#[ignore = "needs PTX"]
fn every_kernel_has_its_plain_name() {
    for (ptx, known) in MODULES.map(read).iter().zip(["collatz", "alloc_each", "phases"]) {
        // `#[kernel]` names a signature after the function, as it is written.
        let mut written: Vec<_> =
            symbols(ptx, ".visible .global").filter_map(|name| name.strip_prefix("devalloc_signature_")).collect();
        let mut entries: Vec<_> = symbols(ptx, ".visible .entry").collect();
        written.sort_unstable();
        entries.sort_unstable();
        assert_eq!(entries, written);
        assert!(entries.contains(&known));
    }
}
