//! A map that the launch only reads.

use bytemuck::Pod;

use super::bucket::{Control, State};
use super::gate::Pass;
use super::key::{self, Hash};
use super::map_param;
use crate::abi::{InLaunch, MapHeader, SlotShape};
use crate::hardware::read_only;
use crate::simt::atomic::AtomicValue;

/// A [`Map`](super::Map) that nothing changes during the launch, so that it takes no atomics to read. The host passes
/// `&map`.
#[derive(Clone, Copy)]
pub struct MapView<'launch, K, V>(MapHeader, InLaunch<'launch, (K, V)>);
map_param!(MapView);

impl<'launch, K: Pod, V: Pod + AtomicValue> MapView<'launch, K, V> {
    /// The key's value.
    #[inline]
    pub fn get(&self, key: K) -> Option<&'launch V> {
        // SAFETY: each address below is that of the header's gate, of a control, or in a live slot. Nothing writes them.
        let load = |address| unsafe { *read_only::<u64>(address) };
        let (shape, table) = (SlotShape::of::<K, V>(), Pass(load(self.0.gate(0))).table());
        let (hash, mut probe) = (Hash::of(shape, |index| key::word(&key, index)), 0);
        loop {
            let bucket = table.bucket(hash, probe)?;
            let control = Control(load(table.control(bucket)));
            for slot in control.slots(State::Live(hash)).map(|slot| table.slot(shape, bucket, slot)) {
                let difference =
                    |index| (load(slot + 8 * u64::from(index)) ^ key::word(&key, index)) & shape.key_bits(index);
                if (0..shape.key_words()).fold(0, |all, index| all | difference(index)) == 0 {
                    // SAFETY: the slot has an aligned `V` there, which stays as it is for the whole launch.
                    return Some(unsafe { &*read_only(slot + u64::from(shape.value_offset())) });
                }
            }
            if !control.slots(State::Empty).is_empty() {
                return None;
            }
            probe += 1;
        }
    }
}
