//! A cloud of particles moves between its cells' lists, for many queued steps, in a heap that stays small.

mod common;

use devalloc_host::{Grid, include_ptx};
use example_kernels::particles::{Particle, SIDE, move_particles, place_particles};

fn main() -> std::process::ExitCode {
    common::main(|options: common::DeviceOption| {
        let device = options.open()?;
        let (count, steps) = if device.is_gpu() { (20_000, 10_000) } else { (5000, 200) };
        let mut rng = fastrand::Rng::with_seed(1);
        let start: Vec<_> = (0..count)
            .map(|id| Particle { id, x: 0.1 + 0.7 * rng.f32(), y: rng.f32() - 0.5, spin: 0.02 + 0.01 * rng.f32() })
            .collect();

        // The steps allocate this many times over, so it only lasts if what they free is used again.
        let heap = device.heap(4 << 20)?;
        let module = device.load(include_ptx!("examples/kernels"), &heap)?;
        let (mut now, mut next) = (heap.lists(SIDE * SIDE)?, heap.lists(SIDE * SIDE)?);
        module.launch(place_particles, Grid::covering(start.len()), (&device.upload(&start)?, &mut now))?;
        let time = device.time(|| {
            for _ in 0..steps {
                module.enqueue(move_particles, Grid::covering(SIDE * SIDE), (&mut now, &mut next))?;
                std::mem::swap(&mut now, &mut next);
            }
            Ok(())
        })?;

        let mut ids = Vec::new();
        for (cell, particles) in now.read()?.iter().enumerate() {
            for particle in particles {
                let Particle { x, y, spin, .. } = start[particle.id as usize];
                let (sin, cos) = (spin * steps as f32).sin_cos();
                let miss = (particle.x - (x * cos - y * sin)).hypot(particle.y - (x * sin + y * cos));
                if particle.cell() != cell || !(0.0..0.005).contains(&miss) {
                    return Err(format!("{particle:?} has gone astray").into());
                }
                ids.push(particle.id);
            }
        }
        ids.sort_unstable();
        if !ids.into_iter().eq(0..count) {
            return Err("particles were lost or doubled".into());
        }
        // A list has room for less than twice its particles, or has the smallest block.
        let (live, bound) = (heap.stats()?.live_bytes, 2 * size_of_val(&*start) + 64 * SIDE * SIDE);
        if live > bound as u64 {
            return Err(format!("the lists take {live} bytes, and should take at most {bound}").into());
        }
        println!("{count} particles made {steps} steps in {time:.2?}, and their lists take {} KiB", live >> 10);
        Ok(())
    })
}
