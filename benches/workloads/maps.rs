//! P2: counting keys in a map that starts empty, from keys on the device to keys and counts on the device. M1 to M4: the
//! other uses of a map.

use bench_kernels::maps::{Code, check_counts, come_and_go, count_keys, find_keys, try_count_keys};
use devalloc_host::{Buffer, Device, Grid, Map, Module};

use crate::harness::{Bench, Result, no_faults, no_leak, require, timed};

/// Keys that are drawn at random from so many `numbers`, except that a `hot` share of them are one key.
#[derive(Clone, Copy)]
struct Input {
    keys: usize,
    numbers: usize,
    hot: f64,
    code: Code,
    heap: usize,
    hint: usize,
}

/// 4.2 million of these numbers are drawn.
const EVEN: Input = Input { keys: 1 << 24, numbers: 4_285_000, hot: 0.0, code: Code::ALL_BITS, heap: 8 << 30, hint: 0 };

/// An input on the device, with the count of each number.
struct Drawn {
    device: Device,
    code: Code,
    keys: Buffer<u64>,
    expected: Buffer<u32>,
    distinct: usize,
}

impl Drawn {
    fn new(bench: &Bench, input: Input) -> Result<Self> {
        let (device, mut rng) = (bench.device.clone(), fastrand::Rng::with_seed(1));
        let mut expected = vec![0u32; bench.scaled(input.numbers)];
        let draw = |_| {
            let number = if rng.f64() < input.hot { 0 } else { rng.usize(..expected.len()) };
            expected[number] += 1;
            input.code.key(number)
        };
        let keys = device.upload(&Vec::from_iter((0..bench.scaled(input.keys)).map(draw)))?;
        let distinct = expected.iter().filter(|&&count| count != 0).count();
        Ok(Self { code: input.code, keys, expected: device.upload(&expected)?, distinct, device })
    }

    fn grid(&self) -> Grid {
        Grid::covering(self.keys.len())
    }

    /// Fails unless these are `len` keys, among which is each that was drawn, and all have their counts.
    fn check(&self, module: &Module, keys: &Buffer<u64>, counts: &Buffer<u32>, len: usize) -> Result {
        let (mut seen, mut totals) = (self.device.zeros::<u32>(self.expected.len())?, self.device.zeros::<u32>(2)?);
        let arguments = (self.code, keys, counts, &self.expected, &mut seen, &mut totals);
        module.launch(check_counts, Grid::covering(keys.len()), arguments)?;
        require(keys.len() == len && totals.read()? == [0, self.distinct as u32])
    }
}

fn total(map: &Map<u64, u32>) -> Result<usize> {
    Ok(map.gather()?.values.read()?.iter().map(|&count| count as usize).sum())
}

pub fn run(bench: &mut Bench) -> Result {
    for (workload, input) in [
        ("P2", EVEN),
        ("P2/hot", Input { hot: 0.01, ..EVEN }),
        ("P2/one", Input { hot: 1.0, ..EVEN }),
        ("P2/few", Input { numbers: 1000, ..EVEN }),
        ("P2/high", Input { code: Code::HIGH_BITS, ..EVEN }),
        ("P2/hinted", Input { hint: EVEN.numbers, ..EVEN }),
        ("P2/tight", Input { heap: 384 << 20, ..EVEN }),
        ("P2/tiny", Input { keys: 1 << 12, numbers: 1 << 10, ..EVEN }),
        ("P2/large", Input { keys: 10 * EVEN.keys, numbers: 10 * EVEN.numbers, ..EVEN }),
    ] {
        count(bench, workload, input)?;
    }
    [find, churn, refusals, few_more].into_iter().try_for_each(|workload| workload(bench))
}

/// By the host's clock.
fn count(bench: &mut Bench, workload: &str, input: Input) -> Result {
    if !bench.wants(workload) {
        return Ok(());
    }
    let (drawn, (heap, module), hint) = (Drawn::new(bench, input)?, bench.heap(input.heap)?, bench.scaled(input.hint));
    bench.rounds(workload, "devalloc", ["host_us"], || {
        // The map is dropped outside the timing.
        let ((entries, counts), time) = timed(&drawn.device, || {
            let mut counts = heap.hash_map_with_capacity(hint)?;
            module.enqueue(count_keys, drawn.grid(), (&drawn.keys, &mut counts))?;
            Ok((counts.gather()?, counts))
        })?;
        drop(counts);
        drawn.check(&module, &entries.keys, &entries.values, drawn.distinct).map(|()| [time])
    })?;
    no_leak(&heap)
}

/// Looks up P2's keys through a view.
fn find(bench: &mut Bench) -> Result {
    if !bench.wants("M1") {
        return Ok(());
    }
    let (drawn, (heap, module)) = (Drawn::new(bench, EVEN)?, bench.heap(EVEN.heap)?);
    let mut counts = heap.hash_map()?;
    module.launch(count_keys, drawn.grid(), (&drawn.keys, &mut counts))?;
    bench.rounds("M1", "devalloc", ["total_us"], || {
        let mut found = drawn.device.zeros(drawn.keys.len())?;
        let time = drawn.device.time(|| module.enqueue(find_keys, drawn.grid(), (&drawn.keys, &counts, &mut found)))?;
        drawn.check(&module, &drawn.keys, &found, found.len()).map(|()| [time])
    })
}

fn churn(bench: &mut Bench) -> Result {
    if !bench.wants("M2") {
        return Ok(());
    }
    let (device, (heap, module)) = (bench.device.clone(), bench.heap(EVEN.heap)?);
    let (mut map, mut faults, grid) = (heap.hash_map()?, device.zeros(1)?, Grid::covering(bench.scaled(EVEN.keys)));
    bench.rounds("M2", "devalloc", ["total_us"], || {
        let time = device.time(|| module.enqueue(come_and_go, grid, (&mut map, &mut faults)))?;
        require(map.is_empty()?).and(no_faults(&faults)).map(|()| [time])
    })
}

/// P2's keys in a heap that has room for few of them.
fn refusals(bench: &mut Bench) -> Result {
    if !bench.wants("M3") {
        return Ok(());
    }
    let (drawn, (heap, module)) = (Drawn::new(bench, EVEN)?, bench.heap(8 << 20)?);
    bench.rounds("M3", "devalloc", ["total_us"], || {
        let (mut counts, mut refused) = (heap.hash_map()?, drawn.device.zeros::<u32>(1)?);
        let arguments = (&drawn.keys, &mut counts, &mut refused);
        let time = drawn.device.time(|| module.enqueue(try_count_keys, drawn.grid(), arguments))?;
        require(total(&counts)? + refused.read()?[0] as usize == drawn.keys.len()).map(|()| [time])
    })?;
    no_leak(&heap)
}

/// The longest of the small launches that take a map of three million keys across a rebuild.
fn few_more(bench: &mut Bench) -> Result {
    if !bench.wants("M4") {
        return Ok(());
    }
    let (device, (heap, module)) = (bench.device.clone(), bench.heap(EVEN.heap)?);
    let (first, batch) = (bench.scaled(3_100_000), bench.scaled(1024));
    let keys = device.upload(&Vec::from_iter(0..(first + 64 * batch) as u64))?;
    bench.rounds("M4", "devalloc", ["usual_us", "longest_us"], || {
        let mut counts = heap.hash_map()?;
        module.launch(count_keys, Grid::covering(first), (keys.slice(..first), &mut counts))?;
        let add = |start| {
            let arguments = (keys.slice(start..start + batch), &mut counts);
            device.time(|| module.enqueue(count_keys, Grid::covering(batch), arguments))
        };
        let mut times = (first..keys.len()).step_by(batch).map(add).collect::<devalloc_host::Result<Vec<_>>>()?;
        times.sort();
        require(counts.len()? == keys.len() && total(&counts)? == keys.len()).map(|()| [times[32], times[63]])
    })?;
    no_leak(&heap)
}
