//! A table of blocks, one a thread, with which workloads age a heap.

use std::time::Duration;

use bench_kernels::used::{Block, Mix, replace, thin_out};
use devalloc_host::{Buffer, Device, Grid, Module};

use crate::harness::Result;

pub struct Population<'a> {
    device: Device,
    module: &'a Module,
    /// Zeros, or live blocks.
    table: Buffer<Block>,
    nulls: Buffer<u32>,
    /// The entries that are in use.
    len: usize,
    seed: u32,
}

/// The mean size in a mix.
pub fn mean(mix: Mix) -> usize {
    (0..1 << 16).map(|step| mix.size(step << 16) as usize).sum::<usize>() >> 16
}

impl<'a> Population<'a> {
    /// Room for `most` blocks.
    pub fn new(device: &Device, module: &'a Module, most: usize) -> Result<Self> {
        let (table, nulls) = (device.zeros(most)?, device.zeros(1)?);
        let mut this = Self { device: device.clone(), module, table, nulls, len: 0, seed: 0 };
        // An empty grid runs nothing, but has the driver load the kernels.
        this.replace(Mix::new(16, 16), 1)?;
        this.thin_out(0).map(|_| this)
    }

    /// Has `count` more threads ask for a block. Returns the time, and how many got null.
    pub fn add(&mut self, mix: Mix, count: usize) -> Result<(Duration, u32)> {
        self.len += count;
        self.replace_from(self.len - count, mix, 1)
    }

    /// Replaces a random one in `share` of the blocks, and returns the same.
    pub fn replace(&mut self, mix: Mix, share: u32) -> Result<(Duration, u32)> {
        self.replace_from(0, mix, share)
    }

    fn replace_from(&mut self, first: usize, mix: Mix, share: u32) -> Result<(Duration, u32)> {
        self.seed += 1;
        self.nulls.write(&[0])?;
        let grid = Grid::covering(self.len - first).block(256);
        let arguments = (self.table.slice_mut(first..self.len), mix, share, self.seed, &mut self.nulls);
        // SAFETY: only these kernels change the table.
        let time = self.device.time(|| unsafe { self.module.enqueue_unsafe(replace, grid, arguments) })?;
        Ok((time, self.nulls.read()?[0]))
    }

    /// Frees all but a random one in `share` of the blocks, or with zero all.
    pub fn thin_out(&mut self, share: u32) -> Result<Duration> {
        self.seed += 1;
        let (grid, arguments) =
            (Grid::covering(self.len).block(256), (self.table.slice_mut(..self.len), share, self.seed));
        if share == 0 {
            self.len = 0;
        }
        // SAFETY: as in `replace_from`.
        Ok(self.device.time(|| unsafe { self.module.enqueue_unsafe(thin_out, grid, arguments) })?)
    }

    /// Empties the table, and leaves its blocks live.
    pub fn forget(&mut self) -> Result {
        (self.table, self.len) = (self.device.zeros(self.table.len())?, 0);
        Ok(())
    }

    /// The live blocks, by address. It fails if any overlap each other, or one of `others`, which are in order too.
    pub fn check(&self, others: &[Block]) -> Result<Vec<Block>> {
        let mut blocks = self.table.slice(..self.len).read()?;
        blocks.retain(|block| block.address != 0);
        blocks.sort_unstable_by_key(|block| block.address);
        let (end, mut others) = (|block: &Block| block.address + block.size, others.iter().peekable());
        let meets_other = blocks.iter().any(|block| {
            while others.next_if(|other| end(other) <= block.address).is_some() {}
            others.peek().is_some_and(|other| other.address < end(block))
        });
        if meets_other || blocks.windows(2).any(|pair| end(&pair[0]) > pair[1].address) {
            return Err("blocks overlap".into());
        }
        Ok(blocks)
    }
}
