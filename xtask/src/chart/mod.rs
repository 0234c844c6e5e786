//! `cargo xtask chart` and `grid`: pictures of the benchmark's CSV.

pub mod bars;
pub mod grid;

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use crate::Result;

/// Each value, by its `workload,allocator,measure`.
type Values<'a> = HashMap<&'a str, f64>;

const NO_ROWS: &str = "it has no workload to draw. Make it with `cargo xtask bench --csv FILE`";

pub fn draw(csv: &Path, svg: &Path, picture: fn(&Values) -> Result<String>) -> Result {
    let text = fs::read_to_string(csv).map_err(|error| format!("cannot read {}: {error}", csv.display()))?;
    let picture = picture(&values(&text)).map_err(|error| format!("{}: {error}", csv.display()))?;
    Ok(fs::write(svg, picture).map_err(|error| format!("cannot write {}: {error}", svg.display()))?)
}

fn values(csv: &str) -> Values<'_> {
    let rows = csv.lines().filter_map(|line| line.rsplit_once(','));
    rows.filter_map(|(key, value)| Some((key, value.parse().ok()?))).collect()
}

fn svg(width: f64, height: u32, title: &str, body: &str) -> String {
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{height}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
<text x="12" y="24" font-size="15" font-weight="bold">{title}</text>
{body}</svg>
"#
    )
}
