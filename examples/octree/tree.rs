//! The octree on the device.

use devalloc_host::{Buffer, Grid, Heap, Module, Pool, Result};
use example_kernels::octree::{Body, Cell, insert_bodies, plant, pull_bodies, sum_masses};

pub struct Tree {
    /// Nobody knows beforehand how many the bodies need.
    pub cells: Pool<Cell>,
    /// For each body, the mass of later ones at its point.
    extra: Buffer<f32>,
}

impl Tree {
    /// `extra` has a zero for each body.
    pub fn build(module: &Module, heap: &Heap, bodies: &Buffer<Body>, mut extra: Buffer<f32>) -> Result<Self> {
        let mut cells = heap.pool()?;
        module.enqueue(plant, Grid::blocks(1).block(1), (&mut cells,))?;
        module.enqueue(insert_bodies, Grid::covering(bodies.len()), (bodies, &mut cells, &mut extra))?;
        Ok(Self { cells, extra })
    }

    pub fn sum(&mut self, module: &Module, bodies: &Buffer<Body>) -> Result<()> {
        module.enqueue(sum_masses, Grid::covering(self.cells.index_bound()?), (bodies, &self.extra, &mut self.cells))
    }

    pub fn pull(&self, module: &Module, bodies: &Buffer<Body>, pulls: &mut Buffer<[f32; 3]>) -> Result<()> {
        module.enqueue(pull_bodies, Grid::covering(bodies.len()), (bodies, &self.cells, pulls))
    }
}
