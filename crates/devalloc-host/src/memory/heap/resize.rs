//! Changes to a whole heap between launches: growing, trimming and emptying it.

use devalloc::__internal::{Descriptor, devalloc_settle};

use super::state::{HeapMemory, apply};
use super::storage::LEAST_BYTES;
use crate::backend::{Launch, Parameters, Program, Shape, lock};
use crate::inspect::Snapshot;
use crate::report::{Digits, Result, require};
use crate::runtime::Turn;

impl HeapMemory {
    pub fn max_capacity(&self) -> usize {
        let geometry = self.descriptor(&mut self.queue.turn()).geometry;
        geometry.bytes(lock(&self.storage).growth().map_or(geometry.slabs, |growth| growth.max_slabs)) as usize
    }

    pub fn grow_to(&self, bytes: usize) -> Result<()> {
        let mut turn = self.queue.turn();
        // A failure that is still to be reported describes the heap that it met.
        turn.settle()?;
        let geometry = self.descriptor(&mut turn).geometry;
        let slabs = u32::try_from(bytes >> geometry.slab_shift).unwrap_or(u32::MAX);
        if slabs <= geometry.slabs {
            return Ok(());
        }
        let mut storage = lock(&self.storage);
        let growth = storage.growth()?;
        require!(
            slabs <= growth.max_slabs,
            "the heap cannot grow to {} bytes: its maximum is {}. State a higher one when you make it",
            Digits(bytes as u64),
            Digits(geometry.bytes(growth.max_slabs))
        );
        let snapshot = self.snapshot(&turn)?;
        growth.grow(&geometry, slabs).map_err(|error| error.asking_for(bytes))?;
        // SAFETY: the new slabs and their records have memory now, and no launch runs.
        unsafe { self.set_slabs(&mut turn, &snapshot, slabs).map(drop) }
    }

    pub fn trim(&self) -> Result<()> {
        let mut turn = self.queue.turn();
        let mut storage = lock(&self.storage);
        let growth = storage.growth()?;
        // Without a program, no cursor is open.
        let program = self.users().programs().next();
        program.map_or(Ok(()), |program| self.settle(&mut turn, &*program))?;
        // As in `grow_to`.
        turn.settle()?;
        let snapshot = self.snapshot(&turn)?;
        let slabs = snapshot.recorded.max((LEAST_BYTES >> snapshot.geometry().slab_shift) as u32);
        // SAFETY: the slabs that go are vacant, every cursor is closed, and no launch runs. Once all
        // programs have the new descriptor, none reaches them.
        unsafe { growth.shrink(&self.set_slabs(&mut turn, &snapshot, slabs)?.geometry) };
        Ok(())
    }

    pub fn reset(&self) -> Result<()> {
        let mut turn = self.queue.turn();
        let users = self.users();
        for (name, &count) in &users.collections {
            require!(count == 0, "cannot reset a heap that has `{name}` ({count}). Drop them first");
        }
        require!(users.bindings == 0, "cannot reset a heap that has a `Binding` ({}). Drop it first", users.bindings);
        // A report points at file names in the modules, and describes the heap that it met.
        turn.settle()?;
        let descriptor = self.descriptor(&mut turn);
        users.programs().try_for_each(|program| program.reload(&descriptor))?;
        // SAFETY: safe code keeps blocks between launches only in collections and statics.
        unsafe { apply(&self.queue, descriptor.format()) }
    }

    /// Has one of the heap's programs make every slab vacant that holds no live block.
    pub fn settle(&self, turn: &mut Turn, program: &dyn Program) -> Result<()> {
        let (entry, shape) = (devalloc_settle.__entry(), Shape { grid: [1; 3], block: [256, 1, 1] });
        // SAFETY: it asks nothing of its caller.
        unsafe { turn.launch(program, Launch { entry, shape, shared_bytes: 0, parameters: Parameters::default() }) }
    }

    /// Gives the heap of `snapshot` another number of slabs, and tells every program.
    ///
    /// # Safety
    /// The snapshot is current. Slabs that go are vacant; those that come have memory, and so do their records.
    unsafe fn set_slabs(&self, turn: &mut Turn, snapshot: &Snapshot, slabs: u32) -> Result<Descriptor> {
        let (descriptor, patches) = snapshot.resized(slabs);
        // From here only a device that has stopped for good fails.
        // SAFETY: by the contract.
        unsafe { apply(&self.queue, patches)? };
        turn.heaps().insert(self.blocks, descriptor);
        self.users().programs().try_for_each(|program| program.bind(&descriptor))?;
        Ok(descriptor)
    }
}
