//! The benchmark's times as bars, beside each workload's baseline and its best peer.

use std::fmt::Write;

use super::results::Results;
use super::{NO_ROWS, rounded, svg};
use crate::Result;

/// The workloads that are drawn, and what each is. They include the worst against both.
const ROWS: &[(&str, &str)] = &[
    ("G1", "adjacency lists of a graph"),
    ("P1", "sparse matrix product"),
    ("P2", "counting keys"),
    ("P2/large", "counting ten times as many"),
    ("P3", "forces through an octree"),
    ("P4/search", "breadth-first search"),
    ("W4", "churn"),
    ("W4/tight", "churn, 47% live"),
    ("W4/90", "churn, 90% live"),
    ("W8", "holes in a used heap"),
    ("W9", "a full heap"),
    ("used/W5/1048576", "1,024 × 1 MiB in a used heap"),
    ("used/W5/33554432", "64 × 32 MiB in a used heap"),
    ("W1/16", "2²⁰ × 16 B"),
    ("W1/64", "2²⁰ × 64 B"),
    ("W1/1024", "2²⁰ × 1 KiB"),
    ("W1/4096", "2²⁰ × 4 KiB"),
    ("W2", "mixed sizes"),
    ("survey/100000x4-8192", "mixed sizes, fewer"),
    ("W3", "scattered frees"),
    ("W5/33554432", "64 × 32 MiB"),
    ("W6/1024", "1,024 × 64 B"),
    ("W6/1", "1 × 64 B"),
];
/// Where each panel's ratio is one, and the pixels for a factor of two.
const BASELINE: (f64, f64) = (420.0, 48.0);
const PEER: (f64, f64) = (830.0, 20.0);

pub fn picture(results: &Results) -> Result<String> {
    let (mut body, mut y) = (String::new(), 62);
    for (workload, label) in ROWS {
        let Some(ours) = results.entry(workload, "devalloc") else { continue };
        writeln!(body, r#"<text x="12" y="{}">{label} <tspan fill="gray">{workload}</tspan></text>"#, y + 11)?;
        if let Some(peer) = results.best_peer(workload) {
            body += &bar(PEER, y, ours.total() / peer.total(), peer.allocator);
        }
        let Some(baseline) = results.baseline(workload) else {
            y += 21;
            continue;
        };
        for (measure, ratio) in ours.ratios(&baseline) {
            let step = if measure == "free_us" { " (our free)" } else { "" };
            body += &bar(BASELINE, y, ratio, &format!("{}{step}", baseline.allocator));
            y += 15;
        }
        y += 6;
    }
    if body.is_empty() {
        return Err(NO_ROWS.into());
    }
    for ((x, _), title) in [(BASELINE, "÷ doing without an allocator"), (PEER, "÷ the best other allocator, all steps")]
    {
        writeln!(body, r#"<path d="M{x} 56V{}" stroke="black"/>"#, y - 4)?;
        writeln!(body, r#"<text x="{x}" y="49" text-anchor="middle">{title}</text>"#)?;
    }
    Ok(svg(1020.0, y + 4, "devalloc's time as a multiple of another's: blue is faster, orange slower", &body))
}

/// A bar on a logarithmic scale, from a ratio of one.
fn bar((one, doubling): (f64, f64), y: u32, ratio: f64, beside: &str) -> String {
    let (length, colour) = (ratio.log2() * doubling, if ratio > 1.0 { "#e08a1e" } else { "#1f6fb2" });
    let (text, ratio) = (one + length.max(0.0) + 6.0, rounded(ratio));
    format!(
        r#"<path d="M{one} {y}h{length:.1}v13H{one}z" fill="{colour}"/><text x="{text:.1}" y="{}">{ratio} × {beside}</text>
"#,
        y + 11
    )
}

#[test]
fn losses_go_right_and_wins_left() {
    let chart = |csv| picture(&Results::parse(csv));
    let svg = chart("W4,bump,total_us,32\nW4,devalloc,total_us,64\nW4,gallatin,total_us,256\n").unwrap();
    assert!(svg.contains("h48.0") && svg.contains("2.00 × bump"), "{svg}");
    assert!(svg.contains("h-40.0") && svg.contains("0.25 × Gallatin"), "{svg}");
    assert!(chart("W0,devalloc,total_us,9").is_err());
}
