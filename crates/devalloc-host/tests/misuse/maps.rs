use devalloc::{Map, MapView};
use devalloc_host::{Grid, Module};

fn keep<T: 'static>(_for_ever: T) {}

#[devalloc::kernel]
fn keep_the_map(map: Map<u32, u32>) {
    keep(map);
}

#[devalloc::kernel]
fn keep_a_value(map: MapView<u32, u32>) {
    keep(map.get(1));
}

#[devalloc::kernel]
fn read_and_change(_view: MapView<u32, u32>, _map: Map<u32, u32>) {}

fn one_map_as_both(module: &Module, mut map: devalloc_host::Map<u32, u32>) {
    let _ = module.launch(read_and_change, Grid::covering(1), (&map, &mut map));
}

fn change_a_shared_map(module: &Module, map: devalloc_host::Map<u32, u32>) {
    let _ = module.launch(keep_the_map, Grid::covering(1), (&map,));
}

fn other_values(module: &Module, map: devalloc_host::Map<u32, f32>) {
    let _ = module.launch(keep_a_value, Grid::covering(1), (&map,));
}

fn change_a_view(map: MapView<u32, u32>) {
    map.insert(1, 2);
}

fn main() {}
