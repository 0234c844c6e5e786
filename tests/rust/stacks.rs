//! Kernels get the stack that they need, and an overflow only fails its launch.

use devalloc::{Kernel, Own};
use devalloc_host::{Cause, Device, Error, Grid, Result};
use rust_kernels::stacks::{recurse_and_allocate, recurse_by_pointer, recurse_directly, sort_list_by_key, sort_vector};

use crate::common::on_both;
use crate::setup;

on_both! {
    fn a_vector_of_any_length_sorts_with_no_setting(device: Device) -> Result<()> {
        let (heap, module) = setup(&device)?;
        let mut rng = fastrand::Rng::with_seed(1);
        for len in [21, 1000, 5000, 200_000] {
            let mut values: Vec<_> = (0..len).map(|_| rng.u32(..)).collect();
            let mut sorted = heap.lists::<u32>(1)?;
            module.launch(sort_vector, Grid::covering(1), (&device.upload(&values)?, &mut sorted))?;
            values.sort();
            assert!(sorted.read()? == [values], "{len} values");
        }
        Ok(())
    }

    fn a_list_sorts_by_key_with_no_setting(device: Device) -> Result<()> {
        let (heap, module) = setup(&device)?;
        let mut values: Vec<_> = (0..100u64).map(|i| i * i * 7919).collect();
        let mut sorted = heap.lists::<u64>(1)?;
        module.launch(sort_list_by_key, Grid::covering(1), (&device.upload(&values)?, &mut sorted))?;
        values.sort_by_key(|&value| value as u8);
        assert_eq!(sorted.read()?, [values]);
        Ok(())
    }
}

/// Goes ever deeper, and at last without end. Each launch gives the right sums or says that it overflowed.
fn overflows_cleanly(kernel: Kernel<(u64, Own<u64>)>, fits: u64) -> Result<()> {
    let device = Device::gpu(0)?;
    let (heap, module) = setup(&device)?;
    let mut sums = device.zeros::<u64>(2000)?;
    for depth in (0..20).map(|power| 1 << power).chain([u64::MAX, fits]) {
        match module.launch(kernel, Grid::covering(sums.len()), (depth, &mut sums)) {
            Ok(()) => assert_eq!(sums.read()?, [depth * (depth + 1) / 2; 2000]),
            Err(Error::Kernel(failure)) if depth > fits => {
                assert!(matches!(failure.cause, Cause::StackOverflow), "{failure}");
                assert!(failure.to_string().contains("set_stack_size"), "{failure}");
                // The threads have leaked their blocks.
                heap.reset()?;
            }
            Err(error) => return Err(error),
        }
    }
    heap.verify()
}

#[test]
#[ignore = "needs a GPU"]
fn endless_recursion_fails_its_launch_and_leaves_the_device_usable_gpu() -> Result<()> {
    overflows_cleanly(recurse_directly, 128)
}

#[test]
#[ignore = "needs a GPU"]
fn so_does_recursion_through_a_pointer_with_large_frames_gpu() -> Result<()> {
    overflows_cleanly(recurse_by_pointer, 1)
}

#[test]
#[ignore = "needs a GPU"]
fn so_does_recursion_that_allocates_gpu() -> Result<()> {
    overflows_cleanly(recurse_and_allocate, 32)
}
