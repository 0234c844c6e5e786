//! A bad free is reported, and leaves the heap whole.

use devalloc_host::{Cause, Device, Grid, Result};
use test_kernels::blocks::free_each;

use crate::common::on_both;
use crate::rig::{KEEP, MIB, Rig, alloc};

/// A small block whose slab has others, one that is alone in its slab, and a run.
const SIZES: [usize; 4] = [48, 48, 4096, 50_000];

fn rig(device: &Device) -> Result<(Rig, Vec<u64>)> {
    let mut rig = Rig::new(device, MIB, SIZES.len())?;
    assert_eq!(rig.step(&SIZES.map(alloc))?, SIZES.len());
    let addresses = rig.places.read()?.iter().map(|block| block.address as u64).collect();
    Ok((rig, addresses))
}

/// Has neighbouring lanes free `addresses`, which must fail the launch.
fn refusal(rig: &Rig, addresses: &[u64]) -> Result<Cause> {
    let addresses = rig.heap.device().upload(addresses)?;
    // SAFETY: the callers forget the live blocks among them, and nothing allocates meanwhile.
    let result = unsafe { rig.module.launch_unsafe(free_each, Grid::covering(addresses.len()), (&addresses,)) };
    Ok(result.expect_err("a bad free went unreported").failure().expect("the kernel did not fail").cause.clone())
}

/// The blocks that remain are intact, and all of the heap can be used afterwards.
fn assert_whole(mut rig: Rig) -> Result<()> {
    rig.step(&[KEEP])?;
    rig.refill(512)?;
    rig.finish()
}

on_both! {
    fn a_second_free_is_reported(device: Device) -> Result<()> {
        let (mut rig, addresses) = rig(&device)?;
        for (place, &block) in addresses.iter().enumerate() {
            rig.places.slice_mut(place..=place).write(&[Default::default()])?;
            // First from lanes of one warp at once, of which one frees it, and then from a later launch.
            for lanes in [2 + 10 * place, 1] {
                let cause = refusal(&rig, &vec![block; lanes])?;
                assert!(matches!(cause, Cause::DoubleFree { address, .. } if address == block), "{cause}");
                assert_eq!(rig.live()?.len(), SIZES.len() - 1 - place);
            }
        }
        assert_whole(rig)
    }

    fn an_inner_pointer_is_reported(device: Device) -> Result<()> {
        let (rig, addresses) = rig(&device)?;
        for inner in addresses.iter().flat_map(|block| [block + 1, block + 16, block + 47]) {
            let cause = refusal(&rig, &[inner])?;
            assert!(matches!(cause, Cause::InnerFree { address, .. } if address == inner), "{cause}");
        }
        // The later slabs of a run do not know that they are in one.
        let cause = refusal(&rig, &[addresses[3] + 32_768])?;
        assert!(matches!(cause, Cause::InnerFree { .. } | Cause::DoubleFree { .. }), "{cause}");
        assert_whole(rig)
    }

    fn a_bad_free_in_a_later_slab_of_a_span_is_reported(device: Device) -> Result<()> {
        // Three of these share two slabs.
        let mut rig = Rig::new(&device, 64 * MIB, 3)?;
        assert_eq!(rig.step(&[alloc(40_000)])?, 3);
        let mut blocks = rig.live()?;
        let last = blocks.pop().unwrap().address as u64;
        assert!(matches!(refusal(&rig, &[last + 16])?, Cause::InnerFree { .. }));
        assert!(matches!(refusal(&rig, &[last + 40_960])?, Cause::DoubleFree { .. }));
        assert!(matches!(refusal(&rig, &[last, last])?, Cause::DoubleFree { .. }));
        rig.places = device.upload(&blocks)?;
        assert_eq!(rig.step(&[KEEP])?, 2);
        rig.finish()
    }

    fn a_pointer_from_elsewhere_is_reported(device: Device) -> Result<()> {
        let ((rig, _), (other, others)) = (rig(&device)?, rig(&device)?);
        let host = Box::new([0u128; 4]);
        for foreign in [host.as_ptr() as u64, rig.places.address(), others[0], others[3], 16, u64::MAX] {
            let cause = refusal(&rig, &[foreign])?;
            assert!(matches!(cause, Cause::ForeignFree { address, .. } if address == foreign), "{cause}");
        }
        assert_whole(rig).and(assert_whole(other))
    }

    fn good_frees_beside_a_bad_one_take_effect(device: Device) -> Result<()> {
        let (mut rig, mut addresses) = rig(&device)?;
        addresses.insert(1, addresses[0] + 16);
        assert!(matches!(refusal(&rig, &addresses)?, Cause::InnerFree { .. }));
        rig.places = device.zeros(0)?;
        assert_eq!(rig.live()?, []);
        assert_whole(rig)
    }
}
