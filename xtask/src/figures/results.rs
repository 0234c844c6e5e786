//! The benchmark's CSV, and what stands beside devalloc in it.

/// What people do without an allocator. The first that a workload has is its baseline.
const BASELINES: [&str; 7] = ["bump", "count-scan-fill", "CuPy", "C++", "hand-written", "global", "driver"];
/// Other allocators.
const PEERS: [&str; 4] = ["Gallatin", "Ouroboros", "Scatter", "FlatterScatter"];

/// Rows of workload, allocator and measure, each with its value.
pub struct Results<'a>(Vec<([&'a str; 3], f64)>);

/// One allocator's figures for a workload.
pub struct Entry<'a> {
    pub allocator: &'a str,
    /// Each measure, with its value.
    pub values: Vec<(&'a str, f64)>,
}

impl<'a> Results<'a> {
    /// Several files can be joined: lines that are no results, such as headers, are left out, and a later figure
    /// replaces an earlier one.
    pub fn parse(csv: &'a str) -> Self {
        let row = |line: &'a str| match line.split(',').collect::<Vec<_>>()[..] {
            [workload, allocator, measure, value] => Some(([workload, allocator, measure], value.parse().ok()?)),
            _ => None,
        };
        let mut rows: Vec<([&str; 3], f64)> = Vec::new();
        for (key, value) in csv.lines().filter_map(row) {
            match rows.iter_mut().find(|row| row.0 == key) {
                Some(earlier) => earlier.1 = value,
                None => rows.push((key, value)),
            }
        }
        Self(rows)
    }

    pub fn entry(&self, workload: &str, allocator: &'a str) -> Option<Entry<'a>> {
        let rows = self.0.iter().filter(|([w, a, _], _)| *w == workload && a.eq_ignore_ascii_case(allocator));
        let values: Vec<_> = rows.map(|&([.., measure], value)| (measure, value)).collect();
        (!values.is_empty()).then_some(Entry { allocator, values })
    }

    pub fn baseline(&self, workload: &str) -> Option<Entry<'a>> {
        BASELINES.iter().find_map(|name| self.entry(workload, name))
    }

    /// The peer that takes the least time for all steps together.
    pub fn best_peer(&self, workload: &str) -> Option<Entry<'a>> {
        let steps = self.entry(workload, "devalloc")?.times().count().max(1);
        let peers = PEERS.iter().filter_map(|name| self.entry(workload, name));
        peers.filter(|peer| peer.times().count() == steps).min_by(|a, b| a.total().total_cmp(&b.total()))
    }
}

impl<'a> Entry<'a> {
    pub fn get(&self, measure: &str) -> Option<f64> {
        self.values.iter().find(|value| value.0 == measure).map(|value| value.1)
    }

    /// The values that are microseconds.
    pub fn times(&self) -> impl Iterator<Item = (&'a str, f64)> {
        self.values.iter().copied().filter(|(measure, _)| measure.ends_with("_us"))
    }

    pub fn total(&self) -> f64 {
        self.times().map(|(_, time)| time).sum()
    }

    /// Its times as multiples of a baseline's. A bump pointer cannot free, so its one time stands against both.
    pub fn ratios(&self, baseline: &Self) -> Vec<(&'a str, f64)> {
        let beside = |measure| baseline.get(measure).or(baseline.get("alloc_us"));
        self.times().filter_map(|(measure, time)| Some((measure, time / beside(measure)?))).collect()
    }
}

#[test]
fn a_workload_that_was_run_again_counts_once() {
    let results = Results::parse(
        "W1,devalloc,alloc_us,9\nW1,devalloc,free_us,4\nworkload,allocator,measure,value\nW1,devalloc,alloc_us,2",
    );
    assert_eq!(results.entry("W1", "devalloc").unwrap().values, [("alloc_us", 2.0), ("free_us", 4.0)]);
}
