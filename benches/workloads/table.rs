//! The results, as a table and as CSV.

use std::fmt;

/// The threads that CUDA's own `malloc` gets. With all of them it takes seconds.
pub const FEW: usize = 16_384;

struct Row {
    workload: String,
    allocator: String,
    measure: &'static str,
    value: f64,
    first: Option<f64>,
}

#[derive(Default)]
pub struct Table(Vec<Row>);

/// The allocators that devalloc's time is divided by.
const BASELINES: [&str; 5] = ["bump", "count-scan-fill", "hand-written", "global", "driver"];

impl Table {
    pub fn add(&mut self, workload: &str, allocator: &str, measure: &'static str, value: f64, first: Option<f64>) {
        self.0.push(Row { workload: workload.into(), allocator: allocator.into(), measure, value, first });
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A first round has the workload's name with `:first` added.
    pub fn csv(&self) -> String {
        let mut text = String::from("workload,allocator,measure,value\n");
        for Row { workload, allocator, measure, value, first } in &self.0 {
            text += &format!("{workload},{allocator},{measure},{value:.1}\n");
            text.extend(first.map(|first| format!("{workload}:first,{allocator},{measure},{first:.1}\n")));
        }
        text
    }

    fn find(&self, workload: &str, test: impl Fn(&Row) -> bool) -> Option<&Row> {
        self.0.iter().find(|row| row.workload == workload && test(row))
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let line = |f: &mut fmt::Formatter, [a, b, c, d, e, g, h, i, j]: [&str; 9]| {
            writeln!(f, "{}", format!("{a:<22}{b:<9}{c:>10}{d:>10}{e:>10}{g:>7}  {h:<16}{i:>12}{j:>10}").trim_end())
        };
        let number = |value: Option<f64>| value.map(|value| format!("{value:.1}")).unwrap_or_default();
        line(f, ["workload", "measure", "devalloc", "1st round", "baseline", "ratio", "", "built-in*", "devalloc*"])?;
        for row in self.0.iter().filter(|row| row.allocator == "devalloc") {
            // The bump pointer cannot free, so its one time stands against both.
            let baseline = self.find(&row.workload, |other| BASELINES.contains(&other.allocator.as_str()));
            let [built_in, few] = ["built-in", "devalloc-few"].map(|allocator| {
                let other =
                    self.find(&row.workload, |other| other.allocator == allocator && other.measure == row.measure);
                number(other.map(|other| other.value))
            });
            let ratio = baseline.map(|baseline| format!("{:.2}", row.value / baseline.value)).unwrap_or_default();
            let [value, first, base] =
                [Some(row.value), row.first, baseline.map(|baseline| baseline.value)].map(number);
            let name = baseline.map_or("", |baseline| &baseline.allocator);
            line(f, [&row.workload, row.measure, &value, &first, &base, &ratio, name, &built_in, &few])?;
            if let Some(other) =
                self.find(&row.workload, |other| other.allocator == "block-bump" && other.measure == row.measure)
            {
                let ratio = format!("{:.2}", row.value / other.value);
                line(f, ["", "", "", "", &number(Some(other.value)), &ratio, &other.allocator, "", ""])?;
            }
        }
        writeln!(f, "* with at most {FEW} threads, since CUDA's own malloc takes seconds with more")
    }
}
