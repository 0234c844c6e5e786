//! The benchmark's times as bars, beside the bump pointer's.

use std::fmt::Write;

use super::{NO_ROWS, Values, svg};
use crate::Result;

/// The workloads that are drawn, and what each is.
const ROWS: [(&str, &str); 13] = [
    ("W1/16", "2²⁰ × 16 B"),
    ("W1/64", "2²⁰ × 64 B"),
    ("W1/256", "2²⁰ × 256 B"),
    ("W1/1024", "2²⁰ × 1 KiB"),
    ("W1/4096", "2²⁰ × 4 KiB"),
    ("W6/16777216", "2²⁴ × 64 B"),
    ("W2", "mixed sizes"),
    ("W3", "scattered frees"),
    ("W4", "churn"),
    ("W4/tight", "churn, 47% live"),
    ("W4/90", "churn, 90% live"),
    ("W8", "holes in a used heap"),
    ("W9", "a full heap"),
];
const BARS: [(&str, &str, &str); 3] =
    [("alloc_us", "alloc", "#1f6fb2"), ("free_us", "free", "#e08a1e"), ("total_us", "both", "#6b4c9a")];

const LEFT: f64 = 240.0;
/// The pixels of a bar as long as the bump pointer's time.
const UNIT: f64 = 120.0;

pub fn picture(values: &Values) -> Result<String> {
    let (mut body, mut y, mut longest) = (String::new(), 62, 1f64);
    for (workload, label) in ROWS {
        let value = |allocator, measure| values.get(format!("{workload},{allocator},{measure}").as_str());
        let Some(bump) = value("bump", "alloc_us").or(value("bump", "total_us")) else { continue };
        write!(
            body,
            r#"<text x="{}" y="{}" text-anchor="end">{label} <tspan fill="gray">{workload}</tspan></text>"#,
            LEFT - 8.0,
            y + 11
        )?;
        for (measure, name, colour) in BARS {
            let Some(ratio) = value("devalloc", measure).map(|time| time / bump) else { continue };
            write!(body, r#"<rect x="{LEFT}" y="{y}" width="{:.1}" height="13" fill="{colour}"/>"#, ratio * UNIT)?;
            let x = LEFT + ratio.max(1.0) * UNIT + 6.0;
            writeln!(body, r#"<text x="{x:.1}" y="{}" fill="{colour}">{ratio:.2} {name}</text>"#, y + 11)?;
            (y, longest) = (y + 15, longest.max(ratio));
        }
        y += 8;
    }
    if body.is_empty() {
        return Err(NO_ROWS.into());
    }
    let (width, line) = ((LEFT + longest * UNIT + 90.0).max(640.0), LEFT + UNIT);
    writeln!(body, r#"<path d="M{line} 54V{}" stroke="black" stroke-dasharray="4 3"/>"#, y - 6)?;
    writeln!(body, r#"<text x="{line}" y="49" text-anchor="middle">a warp's bump pointer, which cannot free</text>"#)?;
    Ok(svg(width, y, "devalloc's time, as a multiple of a bump pointer's (shorter is faster)", &body))
}

#[test]
fn bars_are_multiples_of_the_bump_pointers_time() {
    let chart = |csv| picture(&super::values(csv));
    let svg = chart("workload,allocator,measure,value\nW2,bump,alloc_us,32\nW2,devalloc,free_us,48\n").unwrap();
    assert!(svg.contains(r#"width="180.0""#) && svg.contains("1.50 free"), "{svg}");
    assert!(chart("W0,devalloc,total_us,9").is_err());
}
