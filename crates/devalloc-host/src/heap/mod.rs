//! Heaps: their memory, and the modules that are bound to them.

mod create;
mod damage;
mod map;
mod notes;
mod resize;
mod snapshot;
mod stats;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use devalloc::__internal::{CHECKED, Class, Descriptor, Tree, footprint};
use devalloc::UnsafeKernel;

pub use self::damage::Damage;
use self::map::Map;
pub use self::notes::Leak;
use self::resize::Growth;
pub(crate) use self::snapshot::Snapshot;
pub use self::stats::{ClassStats, Stats};
use crate::backend::{Backend, Memory, Program};
use crate::queue::{Turn, lock};
use crate::{Arguments, Device, Error, Grid, Result, module};

/// The memory that kernels allocate from. Clones are the same heap.
#[derive(Clone)]
pub struct Heap(Arc<Inner>);

struct Inner {
    device: Device,
    /// The address of the first slab. The queue has the descriptor under this key.
    blocks: u64,
    users: Mutex<Users>,
    /// Lock it after the queue, and before the users.
    storage: Mutex<Storage>,
}

enum Storage {
    /// One allocation, or none if the memory is the user's.
    Fixed {
        _memory: Option<Box<dyn Memory>>,
    },
    Growable(Growth),
}

/// What refers to a heap's blocks. Lock it after the queue, if both are needed.
#[derive(Default)]
pub(crate) struct Users {
    pub lists: usize,
    /// How many of the programs are other people's modules.
    bindings: usize,
    /// Every program that is bound to the heap.
    programs: Vec<Weak<dyn Program>>,
    /// The first that is ours, for its service kernels. In checked mode all that are ours, since
    /// blocks' notes point at file names in their memory.
    kept: Vec<Arc<dyn Program>>,
}

impl Users {
    fn programs(&self) -> impl Iterator<Item = Arc<dyn Program>> {
        self.programs.iter().filter_map(Weak::upgrade)
    }

    pub fn forget_binding(&mut self, program: &Arc<dyn Program>) {
        self.programs.retain(|other| !other.ptr_eq(&Arc::downgrade(program)));
        self.bindings -= 1;
    }
}

/// Writes the metadata of an empty heap.
///
/// # Safety
/// The descriptor's metadata is valid, and nothing uses the heap's blocks.
unsafe fn format(backend: &dyn Backend, descriptor: &Descriptor) -> Result<()> {
    let geometry = &descriptor.geometry;
    // SAFETY: by the contract.
    unsafe {
        backend.zero(geometry.metadata, geometry.metadata_bytes(geometry.slabs))?;
        write_vacant(backend, descriptor, 0..geometry.slabs)
    }
}

/// # Safety
/// The descriptor's metadata is valid, and nobody owns these slabs.
unsafe fn write_vacant(backend: &dyn Backend, descriptor: &Descriptor, slabs: impl Iterator<Item = u32>) -> Result<()> {
    let geometry = &descriptor.geometry;
    let mut tree = vec![0; geometry.tree_words as usize];
    descriptor.build_tree(&mut tree, slabs);
    // SAFETY: by the contract.
    unsafe {
        backend.write(geometry.metadata + 4 * u64::from(geometry.root(Tree::VACANT)), bytemuck::cast_slice(&tree))
    }
}

impl Heap {
    /// # Safety
    /// That many slabs and their metadata are the heap's alone for as long as `storage` lives.
    unsafe fn new(device: &Device, mut descriptor: Descriptor, slabs: u32, storage: Storage) -> Result<Self> {
        descriptor.resize(slabs);
        descriptor.geometry.report = device.queue.report.address();
        // SAFETY: by the contract.
        unsafe { format(device.backend(), &descriptor)? };
        let blocks = descriptor.geometry.blocks;
        device.queue.turn().heaps().insert(blocks, descriptor);
        Ok(Self(Arc::new(Inner { device: device.clone(), blocks, users: Mutex::default(), storage: storage.into() })))
    }

    /// The device whose memory it is.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The bytes that blocks can take up.
    pub fn capacity(&self) -> usize {
        let geometry = self.descriptor(&mut self.device().queue.turn()).geometry;
        geometry.bytes(geometry.slabs) as usize
    }

    /// How many blocks of `size` bytes the heap holds when it is empty.
    pub fn capacity_for(&self, size: usize) -> usize {
        let Descriptor { geometry, classes, .. } = self.descriptor(&mut self.device().queue.turn());
        let size = footprint(size as u64) as usize;
        if size <= geometry.largest_small as usize {
            geometry.slabs as usize * classes[Class::of(size.max(1) as u32).0 as usize].slots as usize
        } else {
            geometry.slabs as usize / size.div_ceil(geometry.slab_size() as usize)
        }
    }

    /// Waits for the queue, and counts what the heap holds. Kernels do no work for this.
    pub fn stats(&self) -> Result<Stats> {
        Ok(self.snapshot()?.stats())
    }

    /// Waits for the queue, and checks the heap's invariants, its hints included. With the `checked`
    /// feature it also checks the red zones and the poison of all live and quarantined blocks.
    pub fn verify(&self) -> Result<()> {
        let turn = self.device().queue.turn();
        let snapshot = turn.snapshot(self.0.blocks)?;
        snapshot.verify()?;
        // SAFETY: the turn keeps launches out.
        unsafe { snapshot.damage(self.device().backend(), 0) }?.map_or(Ok(()), |damage| Err(Error::Damage(damage)))
    }

    /// Waits for the queue, and groups the live blocks by the line that allocated them, the most
    /// bytes first. Without the `checked` feature no line is known, and they make one group.
    pub fn leaks(&self) -> Result<Vec<Leak>> {
        // The turn keeps `reset` from unloading the names of the files.
        let turn = self.device().queue.turn();
        Ok(turn.snapshot(self.0.blocks)?.leaks(self.device().backend()))
    }

    /// Waits for the queue, and draws the heap's slabs by block size and fullness, as an SVG document.
    pub fn map(&self) -> Result<String> {
        let snapshot = self.snapshot()?;
        Ok(Map { slab_size: snapshot.geometry().slab_size().into(), slabs: snapshot.slabs().collect() }.to_string())
    }

    fn snapshot(&self) -> Result<Snapshot> {
        self.device().queue.turn().snapshot(self.0.blocks)
    }

    fn descriptor(&self, turn: &mut Turn) -> Descriptor {
        turn.heaps()[&self.0.blocks]
    }

    pub(crate) fn users(&self) -> MutexGuard<'_, Users> {
        lock(&self.0.users)
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Makes this the heap of a program that has none yet. Only one that is `ours` can be kept.
    pub(crate) fn bind(&self, program: &Arc<dyn Program>, ours: bool) -> Result<()> {
        let mut turn = self.device().queue.turn();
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

    /// Queues a service kernel. Without a program, the heap has no stock and its lists are empty.
    ///
    /// # Safety
    /// The kernel's contract holds.
    pub(crate) unsafe fn serve<P>(
        &self,
        turn: &mut Turn,
        kernel: UnsafeKernel<P>,
        threads: usize,
        arguments: impl Arguments<P>,
    ) -> Result<()> {
        let Some(program) = self.users().programs().next() else { return Ok(()) };
        // SAFETY: by the contract. The default block is made of full warps.
        unsafe { module::submit(turn, &*program, self, kernel.__entry(), Grid::covering(threads), arguments) }
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        let mut turn = self.device.queue.turn();
        // A report may need this heap. If the device fails here, the next wait says so.
        let _ = turn.settle();
        turn.heaps().remove(&self.blocks);
    }
}

impl fmt::Debug for Heap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Heap").field("device", self.device()).finish_non_exhaustive()
    }
}
