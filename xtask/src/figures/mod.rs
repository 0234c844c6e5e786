//! `cargo xtask chart`, `grid` and `tables`: the manual's figures, from the benchmark's CSV.

pub mod bars;
pub mod grid;
mod results;
mod tables;

use std::fs;
use std::path::Path;

use self::results::Results;
use crate::Result;

const NO_ROWS: &str = "it has no workload to show. Make it with `cargo xtask bench --csv FILE`";

/// Writes to `path` what `figure` makes of the results in `csv`.
pub fn draw(csv: &Path, path: &Path, figure: impl FnOnce(&Results) -> Result<String>) -> Result {
    let text = figure(&Results::parse(&read(csv)?)).map_err(|error| format!("{}: {error}", csv.display()))?;
    Ok(fs::write(path, text).map_err(|error| format!("cannot write {}: {error}", path.display()))?)
}

pub fn rewrite(csv: &Path, page: &Path) -> Result {
    let text = read(page)?;
    draw(csv, page, |results| tables::filled(&text, results))
}

fn read(path: &Path) -> Result<String> {
    Ok(fs::read_to_string(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?)
}

/// A ratio, with two decimals, or as many more as give it two digits.
fn rounded(ratio: f64) -> String {
    format!("{ratio:.*}", (1.0 - ratio.log10().floor()).clamp(2.0, 9.0) as usize)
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
