//! The benchmark's figures in Markdown tables.
//!
//! A row whose first cell names a workload in the results gets new figures. The heading of a column says which:
//! `Baseline`, `Best peer`, the ratio to one of those, or an allocator's name. Other cells stay as they are.

use super::results::{Entry, Results};
use super::{NO_ROWS, rounded};
use crate::Result;

pub fn filled(page: &str, results: &Results) -> Result<String> {
    let (mut text, mut headings, mut has_rows) = (String::new(), Vec::new(), false);
    for line in page.lines() {
        let cells: Vec<_> = line.strip_prefix('|').into_iter().flat_map(|row| row.split_terminator('|')).collect();
        let cells: Vec<_> = cells.into_iter().map(str::trim).collect();
        if cells.is_empty() || headings.is_empty() {
            headings = cells;
        } else if let Some(ours) = results.entry(cells[0], "devalloc").filter(|_| headings[0] == "Workload") {
            for (heading, old) in headings.iter().zip(&cells) {
                text += &format!("| {} ", cell(heading, cells[0], &ours, results).as_deref().unwrap_or(old));
            }
            (text, has_rows) = (text + "|\n", true);
            continue;
        }
        text += &format!("{line}\n");
    }
    if has_rows { Ok(text) } else { Err(NO_ROWS.into()) }
}

/// `None` for a column of prose.
fn cell<'a>(heading: &'a str, workload: &str, ours: &Entry<'a>, results: &Results<'a>) -> Option<String> {
    let named = |entry: Entry| format!("{} {}", figures(&entry), entry.allocator);
    let text = match heading {
        "Workload" | "What it does" => return None,
        "Baseline" => results.baseline(workload).map(named),
        "Best peer" => results.best_peer(workload).map(named),
        "÷ baseline" => results.baseline(workload).map(|baseline| {
            ours.ratios(&baseline).into_iter().map(|(_, value)| ratio(value)).collect::<Vec<_>>().join(" / ")
        }),
        "÷ peer" => results.best_peer(workload).map(|peer| ratio(ours.total() / peer.total())),
        allocator => results.entry(workload, allocator).map(|entry| figures(&entry)),
    };
    Some(text.unwrap_or("–".into()))
}

/// A loss is bold.
fn ratio(value: f64) -> String {
    if value > 1.005 { format!("**{}**", rounded(value)) } else { rounded(value) }
}

fn figures(entry: &Entry) -> String {
    let figure = |&(measure, value): &(&str, f64)| match measure {
        "percent" => format!("{value:.1}%"),
        "cold-ms" => format!("{} ms", number(value)),
        "span_mb" => format!("{} MB", number(value)),
        "nulls" | "MiB" => format!("{} {measure}", number(value).trim_end_matches(".0")),
        _ => number(value),
    };
    entry.values.iter().map(figure).collect::<Vec<_>>().join(" / ")
}

fn number(value: f64) -> String {
    let mut digits = format!("{value:.*}", usize::from(value < 99.95));
    if value >= 99.95 {
        (1..digits.len()).rev().skip(2).step_by(3).for_each(|at| digits.insert(at, ','));
    }
    digits
}

#[test]
fn rows_get_their_figures_and_keep_their_prose() {
    let csv = "workload,allocator,measure,value\nW2,devalloc,alloc_us,16\nW2,devalloc,free_us,48\nW2,bump,alloc_us,32\n\
        W2,gallatin,alloc_us,1234567\nW2,gallatin,free_us,9\nW2,scatter,alloc_us,100\nW2,scatter,free_us,28\n\
        W2,ouroboros,alloc_us,1\nU5,devalloc,percent,75.94\nU5,devalloc,nulls,0\n";
    let head = "Text\n\n| Workload | What it does | devalloc | Baseline | ÷ baseline | Best peer | ÷ peer | Gallatin |\n|---|\n";
    let page = format!(
        "{head}| W2 | Mixed | 1 | | | | | |\n| U5 | | | 2 | | | | |\n| W3 | | 3 |\n\n| Row | Why |\n| W2 | So |\n"
    );
    let expected = format!(
        "{head}| W2 | Mixed | 16.0 / 48.0 | 32.0 bump | 0.50 / **1.50** | 100 / 28.0 Scatter | 0.50 | 1,234,567 / 9.0 |\n\
        | U5 |  | 75.9% / 0 nulls | – | – | – | – | – |\n| W3 | | 3 |\n\n| Row | Why |\n| W2 | So |\n"
    );
    assert_eq!(filled(&page, &Results::parse(csv)).unwrap(), expected);
    assert!(filled(&page, &Results::parse("W0,devalloc,total_us,9")).is_err());
}
