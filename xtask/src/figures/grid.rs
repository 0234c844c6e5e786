//! The benchmark's `grid` as a heat map.

use std::fmt::Write;

use super::results::Results;
use super::{NO_ROWS, svg};
use crate::Result;

const MEASURES: [(&str, &str); 3] =
    [("alloc_us", "allocate"), ("free_us", "free"), ("pass_us", "4 × allocate, pass on and free")];
const HEAPS: [&str; 6] = ["1M", "8M", "64M", "512M", "8G", "64G"];
const STATES: [&str; 3] = ["empty", "half", "full"];
const MIXES: [(&str, &str); 6] = [
    ("64B", "64 B"),
    ("small", "16 B to 4 KiB"),
    ("middle", "4 to 256 KiB"),
    ("large", "up to ¼ of the heap"),
    ("align-4K", "aligned to 4 KiB"),
    ("align-256K", "aligned to 256 KiB"),
];
const THREADS: [(u32, &str); 4] = [(1, "1"), (1 << 10, "2¹⁰"), (1 << 15, "2¹⁵"), (1 << 20, "2²⁰")];
/// One for each power of ten, from under 100 µs.
const SHADES: [(&str, &str); 5] = [
    ("#e8f1f8", "under 0.1 ms"),
    ("#a9cce8", "under 1 ms"),
    ("#4f97cf", "under 10 ms"),
    ("#f0a63c", "under 100 ms"),
    ("#b3261e", "100 ms or more"),
];
const CELL: u32 = 13;
const LEFT: u32 = 170;
const TOP: u32 = 92;
/// The width of a heap's states and of a measure's heaps, and the height of a mix's threads, with their gaps.
const HEAP: u32 = 3 * CELL + 4;
const PANEL: u32 = 6 * HEAP + 16;
const MIX: u32 = 4 * CELL + 6;

pub fn picture(results: &Results) -> Result<String> {
    let (mut cells, mut labels) = (String::new(), String::new());
    let mut label = |x: u32, y: u32, text: &str| writeln!(labels, r#"<text x="{x}" y="{y}">{text}</text>"#);
    let mut rows = Vec::new();
    for (top, (mix, name)) in (TOP..).step_by(MIX as usize).zip(MIXES) {
        label(12, top + 30, name)?;
        for (y, (threads, name)) in (top..).step_by(CELL as usize).zip(THREADS) {
            label(LEFT - 26, y + 11, name)?;
            rows.push((y, format!("{mix}/{threads}")));
        }
    }
    for (panel, (measure, name)) in (LEFT..).step_by(PANEL as usize).zip(MEASURES) {
        label(panel, TOP - 26, name)?;
        for (left, heap) in (panel..).step_by(HEAP as usize).zip(HEAPS) {
            label(left, TOP - 6, heap)?;
            for (x, state) in (left..).step_by(CELL as usize).zip(STATES) {
                for (y, row) in &rows {
                    let cell = results.entry(&format!("grid/{heap}/{state}/{row}"), "cell");
                    let Some(time) = cell.and_then(|cell| cell.get(measure)) else { continue };
                    cells += &square(x, *y, SHADES[((time.log10() - 1.0) as usize).min(4)].0);
                }
            }
        }
    }
    if cells.is_empty() {
        return Err(NO_ROWS.into());
    }
    label(12, 44, "Rows: sizes and threads. Columns: the heap's size, and in each, empty, half freed and full.")?;
    for (x, (colour, name)) in (LEFT..).step_by(130).zip(SHADES) {
        cells += &square(x, TOP + 6 * MIX + 6, colour);
        label(x + 18, TOP + 6 * MIX + 16, name)?;
    }
    Ok(svg((LEFT + 3 * PANEL).into(), TOP + 6 * MIX + 30, "The time of one launch", &(cells + &labels)))
}

fn square(x: u32, y: u32, colour: &str) -> String {
    format!("<path d=\"M{x} {y}h12v12h-12z\" fill=\"{colour}\"/>\n")
}

#[test]
fn a_cell_has_the_shade_of_its_power_of_ten() {
    let picture = |csv| picture(&Results::parse(csv));
    let svg = picture("grid/1M/empty/64B/1,cell,alloc_us,9\ngrid/1M/half/64B/1,cell,alloc_us,12000").unwrap();
    assert!(svg.contains(&square(LEFT, TOP, SHADES[0].0)) && svg.contains(&square(LEFT + CELL, TOP, SHADES[3].0)));
    assert!(picture("W0,devalloc,total_us,9").is_err());
}
