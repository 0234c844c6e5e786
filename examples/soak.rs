//! The soak test: random sizes are stamped, passed to other blocks and launches, checked and freed,
//! on a roomy heap and on one that keeps running out. So are the nodes of a pool, in what room is left,
//! and keys come and go in a map.

mod common;

use std::time::{Duration, Instant};

use devalloc_host::{Buffer, Device, Grid, Heap, Module, Result, include_ptx};
use example_kernels::soak::{count, drain, trade, trade_keys, trade_nodes};

/// Allocates and frees for a long time, and fails if blocks overlap or leak.
#[derive(clap::Parser)]
struct Options {
    /// How long to run
    #[arg(long, value_name = "N", default_value_t = 60)]
    seconds: u32,
    /// Leave out the pool and the map, which take most of the time
    #[arg(long)]
    blocks_only: bool,
    #[command(flatten)]
    device: common::DeviceOption,
}

/// Launches grow until they take about this long.
const LAUNCH: Duration = Duration::from_millis(50);
const PROGRESS: Duration = Duration::from_secs(2);

/// What is counted apart.
const KINDS: [&str; 3] = ["blocks", "nodes", "keys"];

/// A heap, with as many mailboxes as threads.
struct Soak {
    name: &'static str,
    heap: Heap,
    module: Module,
    mail: Buffer<u64>,
    /// One for each of [`KINDS`].
    totals: [Buffer<u64>; 3],
    launches: u32,
    rounds: u32,
    /// Nodes that were live and in no mailbox, and the error in what maps have counted.
    lost: u64,
    time: Duration,
}

impl Soak {
    fn new(device: &Device, name: &'static str, mebibytes: usize, threads: usize) -> Result<Self> {
        let heap = device.heap(mebibytes << 20)?;
        let module = device.load(include_ptx!("examples/kernels"), &heap)?;
        let mail = device.zeros(threads)?;
        let totals = [device.zeros(count::ALL)?, device.zeros(count::ALL)?, device.zeros(count::ALL)?];
        Ok(Self { name, heap, module, mail, totals, launches: 0, rounds: 1, lost: 0, time: Duration::ZERO })
    }

    fn launch(&mut self, blocks_only: bool) -> Result<()> {
        let (start, grid) = (Instant::now(), Grid::covering(self.mail.len()));
        // SAFETY: only `trade` and `drain` write to the mailboxes.
        unsafe {
            self.module.launch_unsafe(trade, grid, (self.launches, self.rounds, &mut self.mail, &mut self.totals[0]))
        }?;
        let time = start.elapsed();
        self.rounds = if time < LAUNCH { 2 * self.rounds } else { self.rounds.div_ceil(2) };
        if !blocks_only {
            self.grow_a_pool()?;
            self.grow_a_map()?;
        }
        // The first launch waits for the driver's compiler.
        self.time += if self.launches == 0 { Duration::ZERO } else { start.elapsed() };
        self.launches += 1;
        Ok(())
    }

    /// Trades the nodes of a new pool for two launches, and drops it.
    fn grow_a_pool(&mut self) -> Result<()> {
        let (mut pool, mut mail) = (self.heap.pool()?, self.heap.device().zeros::<u64>(self.mail.len())?);
        for launch in [2 * self.launches, 2 * self.launches + 1] {
            let arguments = (launch, self.rounds.div_ceil(4), &mut mail, &mut pool, &mut self.totals[1]);
            self.module.enqueue(trade_nodes, Grid::covering(self.mail.len()), arguments)?;
        }
        let posted = mail.read()?.iter().filter(|&&parcel| parcel != 0).count();
        self.lost += pool.len()?.abs_diff(posted) as u64;
        Ok(())
    }

    /// Lets keys come and go in a new map for two launches, and drops it.
    fn grow_a_map(&mut self) -> Result<()> {
        let (mut map, mut counted) = (self.heap.hash_map()?, self.heap.device().zeros::<u64>(1)?);
        for launch in [2 * self.launches, 2 * self.launches + 1] {
            let arguments = (launch, self.rounds.div_ceil(16), &mut map, &mut counted, &mut self.totals[2]);
            self.module.enqueue(trade_keys, Grid::covering(self.mail.len()), arguments)?;
        }
        self.lost += map.gather()?.values.read()?.iter().sum::<u64>().abs_diff(counted.read()?[0]);
        Ok(())
    }

    /// Frees what the mailboxes hold, and returns the number of blocks, nodes and counts that have leaked.
    fn finish(&mut self) -> Result<u64> {
        let grid = Grid::covering(self.mail.len());
        // SAFETY: as in `launch`.
        unsafe { self.module.launch_unsafe(drain, grid, (&mut self.mail, &mut self.totals[0])) }?;
        Ok(self.heap.stats()?.live_blocks + self.lost)
    }
}

/// The sum of one of the counts.
fn total(soaks: &[Soak], count: usize) -> Result<u64> {
    soaks.iter().flat_map(|soak| &soak.totals).map(|totals| Ok(totals.read()?[count])).sum()
}

fn main() -> std::process::ExitCode {
    common::main(|options: Options| {
        let device = options.device.open()?;
        // A thread and a mailbox hold a block each, of 0.7 to 2.5 KB on average.
        let [roomy, tight] = if device.is_gpu() { [(3072, 1 << 18), (32, 1 << 15)] } else { [(128, 4096), (2, 2048)] };
        let mut soaks =
            [Soak::new(&device, "roomy", roomy.0, roomy.1)?, Soak::new(&device, "tight", tight.0, tight.1)?];

        let (start, mut next_progress) = (Instant::now(), PROGRESS);
        while start.elapsed().as_secs() < options.seconds.into() && total(&soaks, count::OVERLAPS)? == 0 {
            let behind = usize::from(soaks[1].time < soaks[0].time);
            soaks[behind].launch(options.blocks_only)?;
            if start.elapsed() >= next_progress {
                next_progress = start.elapsed() + PROGRESS;
                let (operations, nulls) = (total(&soaks, count::OPERATIONS)?, total(&soaks, count::NULLS)?);
                eprintln!("{:>5} s: {operations} operations, {nulls} nulls", start.elapsed().as_secs());
                soaks[1].heap.verify()?;
            }
        }

        let leaks = soaks.iter_mut().map(Soak::finish).sum::<Result<u64>>()?;
        for soak in &soaks {
            eprintln!("the {} heap: {} launches", soak.name, soak.launches);
            for (kind, totals) in KINDS.iter().zip(&soak.totals) {
                let totals = totals.read()?;
                eprintln!("  {kind}: {} operations, {} nulls", totals[count::OPERATIONS], totals[count::NULLS]);
            }
        }
        let overlaps = total(&soaks, count::OVERLAPS)?;
        println!("operations {}\noverlaps {overlaps}\nleaks {leaks}", total(&soaks, count::OPERATIONS)?);
        if overlaps != 0 || leaks != 0 {
            return Err("blocks overlapped or leaked, which is a fault in devalloc".into());
        }
        Ok(soaks.iter().try_for_each(|soak| soak.heap.verify())?)
    })
}
