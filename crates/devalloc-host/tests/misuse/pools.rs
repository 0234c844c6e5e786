use devalloc::{AtomicFields, PoolView, Pod, Pool, Ref, Zeroable};
use devalloc_host::{Grid, Module};

#[derive(Clone, Copy, Pod, Zeroable, AtomicFields)]
#[repr(C)]
struct Link {
    value: u32,
    next: Ref<Link>,
}

fn keep<T: 'static>(_for_ever: T) {}

#[devalloc::kernel]
fn plain_write(pool: Pool<Link>, link: Ref<Link>) {
    pool[link].value = 1;
}

#[devalloc::kernel]
fn write_in_a_launch_that_reads(nodes: PoolView<Link>, link: Ref<Link>) {
    nodes[link].value = 1;
}

#[devalloc::kernel]
fn ref_of_another_type(pool: Pool<Link>, other: Ref<u64>) {
    pool.free(other);
}

#[devalloc::kernel]
fn fields_that_outlive_the_launch(pool: Pool<Link>) {
    keep(pool.get(Ref::NULL));
}

#[devalloc::kernel]
fn node_that_outlives_the_launch(nodes: PoolView<Link>) {
    keep(nodes.get(Ref::NULL));
}

#[devalloc::kernel]
fn both(_nodes: PoolView<Link>, _pool: Pool<Link>) {}

fn one_pool_read_and_changed(module: &Module, mut pool: devalloc_host::Pool<Link>) {
    let _ = module.launch(both, Grid::covering(1), (&pool, &mut pool));
}

fn changed_through_a_shared_reference(module: &Module, pool: devalloc_host::Pool<Link>) {
    let _ = module.launch(both, Grid::covering(1), (&pool, &pool));
}

#[derive(Clone, Copy, AtomicFields)]
enum Kind {
    Leaf,
}

fn field_without_an_atomic(heap: &devalloc_host::Heap) {
    let _ = heap.pool::<[u8; 4]>();
}

fn main() {}
