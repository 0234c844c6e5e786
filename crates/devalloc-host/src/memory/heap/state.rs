//! What all handles to one heap share.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use devalloc::__internal::{CHECKED, Descriptor, Patch};

use super::storage::Storage;
use crate::backend::{Program, lock};
use crate::inspect::Snapshot;
use crate::report::Result;
use crate::runtime::{Queue, Turn};

pub struct HeapMemory {
    pub queue: Arc<Queue>,
    /// The address of the first slab. The queue has the descriptor under this key.
    pub(super) blocks: u64,
    users: Mutex<Users>,
    /// Lock it after the queue, and before the users.
    pub(super) storage: Mutex<Storage>,
}

/// What refers to a heap's blocks. Lock it after the queue, if both are needed.
#[derive(Default)]
pub struct Users {
    /// How many collections of each type, such as `Lists`, own blocks.
    pub(super) collections: BTreeMap<&'static str, usize>,
    /// How many of the programs are other people's modules.
    pub(super) bindings: usize,
    /// Every program that is bound to the heap.
    programs: Vec<Weak<dyn Program>>,
    /// The first that is ours, for its service kernels. In checked mode all that are ours, since
    /// blocks' notes point at file names in their memory.
    kept: Vec<Arc<dyn Program>>,
}

impl Users {
    /// The number of collections of the type that has this `name`. The heap cannot be reset while there are any.
    pub fn count_of(&mut self, name: &'static str) -> &mut usize {
        self.collections.entry(name).or_default()
    }

    pub fn programs(&self) -> impl Iterator<Item = Arc<dyn Program>> {
        self.programs.iter().filter_map(Weak::upgrade)
    }

    pub fn forget_binding(&mut self, program: &Arc<dyn Program>) {
        self.programs.retain(|other| !other.ptr_eq(&Arc::downgrade(program)));
        self.bindings -= 1;
    }
}

/// # Safety
/// The patches are for metadata that is valid, and that no launch uses meanwhile.
pub(super) unsafe fn apply(queue: &Queue, patches: Vec<Patch>) -> Result<()> {
    // SAFETY: by the contract.
    patches.into_iter().try_for_each(|patch| unsafe {
        match patch {
            Patch::Zero(range) => queue.backend.zero(range.start, range.end - range.start),
            Patch::Write(address, words) => queue.backend.write(address, bytemuck::cast_slice(&words)),
        }
    })
}

impl HeapMemory {
    /// # Safety
    /// That many slabs and their metadata are the heap's alone for as long as `storage` lives.
    pub(super) unsafe fn new(
        queue: &Arc<Queue>,
        mut descriptor: Descriptor,
        slabs: u32,
        storage: Storage,
    ) -> Result<Self> {
        descriptor.resize(slabs);
        descriptor.geometry.report = queue.report.address();
        // SAFETY: by the contract.
        unsafe { apply(queue, descriptor.format())? };
        let blocks = descriptor.geometry.blocks;
        queue.turn().heaps().insert(blocks, descriptor);
        Ok(Self { queue: queue.clone(), blocks, users: Mutex::default(), storage: storage.into() })
    }

    pub fn descriptor(&self, turn: &mut Turn) -> Descriptor {
        turn.heaps()[&self.blocks]
    }

    pub fn snapshot(&self, turn: &Turn) -> Result<Snapshot> {
        turn.snapshot(self.blocks)
    }

    pub fn users(&self) -> MutexGuard<'_, Users> {
        lock(&self.users)
    }

    /// Whether there is a program to run service kernels from.
    pub fn has_program(&self) -> bool {
        self.users().programs().next().is_some()
    }

    /// Makes this the heap of a program that has none yet. Only one that is `ours` can be kept.
    pub fn bind(&self, program: &Arc<dyn Program>, ours: bool) -> Result<()> {
        let mut turn = self.queue.turn();
        program.bind(&self.descriptor(&mut turn))?;
        let mut users = self.users();
        users.programs.retain(|program| program.strong_count() > 0);
        users.programs.push(Arc::downgrade(program));
        if !ours {
            users.bindings += 1;
        } else if CHECKED || users.kept.is_empty() {
            users.kept.push(program.clone());
        }
        Ok(())
    }
}

impl Drop for HeapMemory {
    fn drop(&mut self) {
        let mut turn = self.queue.turn();
        // A report may need this heap. If the device fails here, the next wait says so.
        let _ = turn.settle();
        turn.heaps().remove(&self.blocks);
    }
}

impl fmt::Debug for HeapMemory {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Heap").field("device", &self.queue).finish_non_exhaustive()
    }
}
