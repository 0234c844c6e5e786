//! The bodies, and what host code makes of them.

use devalloc::Ref;
use example_kernels::octree::{Body, Cell, ROOT, SOFTENING, octant};

/// The bodies whose pull is summed over all others.
const SAMPLES: usize = 128;

/// Sixteen Plummer spheres of different sizes, one after another, each in no order. One body in 64 lies at the point of
/// an earlier one, and a tenth of those at the very first's.
pub fn clusters(count: usize) -> Vec<Body> {
    let (mut rng, mut bodies) = (fastrand::Rng::with_seed(1), Vec::<Body>::new());
    let spheres = [(); 16].map(|()| ([(); 3].map(|()| 0.2 + 0.6 * rng.f32()), 0.002 + 0.018 * rng.f32()));
    for i in 0..count {
        let (centre, scale) = spheres[i * spheres.len() / count];
        let radius = scale / ((0.98 * rng.f32()).powf(-2.0 / 3.0) - 1.0).sqrt();
        let (z, (sin, cos)) = (2.0 * rng.f32() - 1.0, (std::f32::consts::TAU * rng.f32()).sin_cos());
        let direction = [cos * (1.0 - z * z).sqrt(), sin * (1.0 - z * z).sqrt(), z];
        let at = match i % 640 {
            63 => bodies[0].at,
            _ if i % 64 == 63 => bodies[rng.usize(..i)].at,
            _ => [0, 1, 2].map(|axis| centre[axis] + radius * direction[axis]),
        };
        bodies.push(Body { at, mass: (0.5 + rng.f32()) / count as f32 });
    }
    bodies
}

pub struct Reference {
    /// Depth first: each cell's level, or `None` for a leaf, with its centre and its mass.
    nodes: Vec<(Option<u32>, [f64; 4])>,
    /// Some bodies' numbers, and their exact pulls.
    pulls: Vec<(usize, [f64; 3])>,
}

impl Reference {
    pub fn new(bodies: &[Body]) -> Self {
        let exact = |at: [f32; 3]| {
            bodies.iter().fold([0.0; 3], |pull, other| {
                let way = [0, 1, 2].map(|axis| f64::from(other.at[axis] - at[axis]));
                let square = way.iter().map(|x| x * x).sum::<f64>() + f64::from(SOFTENING);
                [0, 1, 2].map(|axis| pull[axis] + way[axis] * f64::from(other.mass) / (square * square.sqrt()))
            })
        };
        let samples = (0..bodies.len()).step_by(bodies.len() / SAMPLES + 1);
        let mut this = Self { nodes: Vec::new(), pulls: samples.map(|i| (i, exact(bodies[i].at))).collect() };
        this.divide(&mut bodies.to_vec(), 0);
        this
    }

    fn divide(&mut self, bodies: &mut [Body], level: u32) {
        let sum = |weigh: &dyn Fn(&Body) -> f32| bodies.iter().map(|body| f64::from(weigh(body))).sum::<f64>();
        let mass = sum(&|body| body.mass);
        let [x, y, z] = [0, 1, 2].map(|axis| sum(&|body| body.mass * body.at[axis]) / mass);
        let is_cell = level == 0 || bodies.iter().any(|body| body.place() != bodies[0].place());
        self.nodes.push((is_cell.then_some(level), [x, y, z, mass]));
        if is_cell {
            let key = |body: &Body| octant(body.place(), level);
            bodies.sort_unstable_by_key(key);
            bodies.chunk_by_mut(|a, b| key(a) == key(b)).for_each(|part| self.divide(part, level + 1));
        }
    }

    /// Whether the device's tree has the same cells and parts, and no others.
    pub fn has_tree(&self, cells: &[Option<Cell>]) -> bool {
        let octants =
            |cell: &Cell| cell.children.into_iter().zip(cell.parts).filter(|(_, part)| part.mass != 0.0).rev();
        let find = |cell: Ref<Cell>| cells.get(cell.index()).and_then(Option::as_ref);
        let mut to_visit: Vec<_> = find(ROOT).into_iter().flat_map(octants).collect();
        for &(level, [x, y, z, mass]) in &self.nodes[1..] {
            let Some((child, part)) = to_visit.pop() else { return false };
            to_visit.extend(find(child).into_iter().flat_map(octants));
            let is_there = part.at.iter().zip([x, y, z]).all(|(&found, x)| (f64::from(found) - x).abs() < 1e-5);
            let weighs_as_much = (f64::from(part.mass) / mass - 1.0).abs() < 1e-3;
            let is_as_large = find(child).map(|cell| cell.side) == level.map(|level| 0.5f32.powi(level as i32));
            if !(is_there && weighs_as_much && is_as_large) {
                return false;
            }
        }
        to_visit.is_empty() && cells.iter().flatten().count() == self.nodes.iter().flat_map(|node| node.0).count()
    }

    /// The mean error of the sampled pulls, each over its exact size, if all pulls are finite and that is below 1%.
    pub fn error_of(&self, pulls: &[[f32; 3]]) -> Option<f64> {
        let size = |[x, y, z]: [f64; 3]| x.hypot(y).hypot(z);
        let error = |&(i, exact): &(usize, [f64; 3])| {
            size([0, 1, 2].map(|axis| f64::from(pulls[i][axis]) - exact[axis])) / size(exact).max(1.0)
        };
        let mean = self.pulls.iter().map(error).sum::<f64>() / self.pulls.len() as f64;
        (mean < 0.01 && pulls.as_flattened().iter().all(|x| x.is_finite())).then_some(mean)
    }
}
