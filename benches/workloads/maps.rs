//! P2: counting keys in a map that starts empty, from keys on the device to keys and counts on the device.

use std::time::Instant;

use bench_kernels::maps::{Code, check_counts, count_keys, find_keys};
use devalloc_host::{Buffer, Grid};

use crate::harness::{Bench, Result, no_leak};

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

pub fn run(bench: &mut Bench) -> Result {
    // 4.2 million of these numbers are drawn.
    let even = Input { keys: 1 << 24, numbers: 4_285_000, hot: 0.0, code: Code::ALL_BITS, heap: 8 << 30, hint: 0 };
    for (name, input) in [
        ("even", even),
        ("hot", Input { hot: 0.01, ..even }),
        ("one", Input { hot: 1.0, ..even }),
        ("few", Input { numbers: 1000, ..even }),
        ("high", Input { code: Code::HIGH_BITS, ..even }),
        ("hinted", Input { hint: even.numbers, ..even }),
        ("tight", Input { heap: 384 << 20, ..even }),
        ("tiny", Input { keys: 1 << 12, numbers: 1 << 10, ..even }),
        ("large", Input { keys: 10 * even.keys, numbers: 10 * even.numbers, ..even }),
    ] {
        let workload = format!("P2/{name}");
        if bench.wants(&workload) {
            count(bench, &workload, input)?;
        }
    }
    Ok(())
}

fn count(bench: &mut Bench, workload: &str, input: Input) -> Result {
    let (device, (heap, module), mut rng) =
        (bench.device.clone(), bench.heap(input.heap)?, fastrand::Rng::with_seed(1));
    let mut expected = vec![0u32; bench.scaled(input.numbers)];
    let mut draw = |_| {
        let number = if rng.f64() < input.hot { 0 } else { rng.usize(..expected.len()) };
        expected[number] += 1;
        input.code.key(number)
    };
    let keys = device.upload(&(0..bench.scaled(input.keys)).map(&mut draw).collect::<Vec<_>>())?;
    let (distinct, expected) = (expected.iter().filter(|&&count| count != 0).count(), device.upload(&expected)?);
    let check = |keys: &Buffer<u64>, counts: &Buffer<u32>| -> Result {
        let (mut seen, mut totals) = (device.zeros::<u32>(expected.len())?, device.zeros::<u32>(2)?);
        let arguments = (input.code, keys, counts, &expected, &mut seen, &mut totals);
        module.launch(check_counts, Grid::covering(keys.len()), arguments)?;
        if totals.read()? == [0, distinct as u32] { Ok(()) } else { Err("a count is wrong".into()) }
    };

    let (grid, hint, mut found) = (Grid::covering(keys.len()), bench.scaled(input.hint), device.zeros(keys.len())?);
    bench.rounds(workload, "devalloc", ["host_us", "gather_us", "find_us"], || {
        let start = Instant::now();
        let mut counts = heap.hash_map_with_capacity(hint)?;
        module.launch(count_keys, grid, (&keys, &mut counts))?;
        let counted = Instant::now();
        let entries = counts.gather()?;
        device.wait()?;
        let [whole, gather] = [start, counted].map(|since| since.elapsed());
        let find = device.time(|| module.enqueue(find_keys, grid, (&keys, &counts, &mut found)))?;
        if entries.keys.len() != distinct {
            return Err("a key is missing, or there twice".into());
        }
        check(&entries.keys, &entries.values).and_then(|()| check(&keys, &found)).map(|()| [whole, gather, find])
    })?;
    no_leak(&heap)
}
