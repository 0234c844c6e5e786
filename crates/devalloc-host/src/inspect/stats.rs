//! Counting what a heap holds.

use std::collections::BTreeMap;

use devalloc::__internal::Slab;

use super::snapshot::Snapshot;
use crate::report::{ClassStats, Stats};

impl Snapshot {
    pub fn stats(&self) -> Stats {
        let geometry = self.geometry();
        let mut blocks = BTreeMap::<u64, u64>::new();
        let (mut run, mut longest) = (0, 0);
        for slab in self.slabs() {
            run = if slab == Slab::Vacant { run + 1 } else { 0 };
            longest = longest.max(run);
            if let Slab::Used { size, blocks: live, .. } = slab {
                *blocks.entry(size).or_default() += u64::from(live);
            }
        }
        let classes: Vec<_> = blocks
            .into_iter()
            .map(|(size, live_blocks)| ClassStats { size, live_blocks, live_bytes: size * live_blocks })
            .collect();
        let (failed_requests, failed_size) = self.failures();
        Stats {
            capacity: geometry.bytes(geometry.slabs),
            metadata_bytes: geometry.metadata_bytes(geometry.slabs),
            live_blocks: classes.iter().map(|class| class.live_blocks).sum(),
            live_bytes: classes.iter().map(|class| class.live_bytes).sum(),
            classes,
            largest_free_run: geometry.bytes(longest),
            failed_requests,
            failed_size,
        }
    }
}
