//! Modules that plain `cust` or `cudarc` loads and launches, and PTX that does not fit.

mod common;

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use common::{assert_empty, setup};
use cudarc::driver::{CudaContext, CudaModule, CudaStream, LaunchConfig, PushKernelArg};
use cust::memory::DeviceBuffer;
use cust::stream::{Stream, StreamFlags};
use cust::sys;
use devalloc_host::{Cause, Device, Error, Grid, Heap, Ptx, RawModule, include_ptx};
use example_kernels::collatz::collatz;
use test_kernels::launch::count_run;
use test_kernels::resize::{free_stamped, leak_and_panic, take_stamped};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Few enough that the launches of two streams fit a GPU side by side.
const BLOCKS: u32 = 32;
const BLOCK: u32 = 128;
const THREADS: u64 = (BLOCKS * BLOCK) as u64;

/// The text of `ptx`, without the kernels that no test here launches. Each would take the driver a second.
fn trimmed(ptx: &Ptx) -> String {
    const ENTRY: &str = "\n.visible .entry ";
    let kept = ["devalloc_settle", take_stamped.name(), free_stamped.name(), leak_and_panic.name(), count_run.name()];
    let mut parts = ptx.as_str().split(ENTRY);
    parts.next().unwrap_or_default().to_owned()
        + &String::from_iter(parts.map(|part| match part.split_once('(') {
            Some((name, _)) if kept.contains(&name) => format!("{ENTRY}{part}"),
            _ => part.split_once("\n}").expect("the kernel ends").1.to_owned(),
        }))
}

fn ptx() -> String {
    trimmed(&include_ptx!("tests/kernels"))
}

/// The test kernels and two streams, in another library's hands.
trait Library {
    fn handle(&self) -> Result<RawModule>;

    /// # Safety
    /// The kernel takes these words, and its contract holds.
    unsafe fn launch(&self, stream: usize, kernel: &str, words: &[u64]) -> Result;
}

struct Cust {
    streams: [Stream; 2],
    module: cust::module::Module,
    _context: cust::context::Context,
}

impl Cust {
    fn load(ptx: &str) -> Result<Self> {
        cust::init(cust::CudaFlags::empty())?;
        let _context = cust::context::Context::new(cust::device::Device::get_device(0)?)?;
        let stream = || Stream::new(StreamFlags::NON_BLOCKING, None);
        Ok(Self { streams: [stream()?, stream()?], module: cust::module::Module::from_ptx(ptx, &[])?, _context })
    }
}

impl Library for Cust {
    fn handle(&self) -> Result<RawModule> {
        Ok(RawModule::OfFunction(self.module.get_function("devalloc_settle")?.to_raw().cast()))
    }

    unsafe fn launch(&self, stream: usize, kernel: &str, words: &[u64]) -> Result {
        let words: Vec<*mut c_void> = words.iter().map(|word| std::ptr::from_ref(word).cast_mut().cast()).collect();
        // SAFETY: by the contract.
        Ok(unsafe { self.streams[stream].launch(&self.module.get_function(kernel)?, BLOCKS, BLOCK, 0, &words) }?)
    }
}

struct Cudarc {
    streams: [Arc<CudaStream>; 2],
    module: Arc<CudaModule>,
}

impl Library for Cudarc {
    fn handle(&self) -> Result<RawModule> {
        Ok(RawModule::OfFunction(self.module.load_function(take_stamped.name())?.cu_function().cast()))
    }

    unsafe fn launch(&self, stream: usize, kernel: &str, words: &[u64]) -> Result {
        let function = self.module.load_function(kernel)?;
        let mut launch = self.streams[stream].launch_builder(&function);
        for word in words {
            launch.arg(word);
        }
        let config = LaunchConfig { grid_dim: (BLOCKS, 1, 1), block_dim: (BLOCK, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: by the contract.
        unsafe { launch.launch(config) }?;
        Ok(())
    }
}

/// Two streams allocate and free at once, each frees the other's blocks, and failures come back.
fn shares_a_heap(library: &impl Library, heap: &Heap) -> Result {
    const SIZES: [u64; 2] = [48, 1024];
    let buffers = [heap.device().zeros::<u64>(THREADS as usize)?, heap.device().zeros(THREADS as usize)?];
    // SAFETY: the module outlives the binding, and a wait follows each batch of launches.
    let binding = unsafe { heap.bind_raw(library.handle()?)? };
    // SAFETY: each buffer has an element a thread, and one stream uses it at a time.
    let take = |on, i: usize| unsafe {
        library.launch(on, take_stamped.name(), &[buffers[i].address(), THREADS, SIZES[i], 16])
    };
    // SAFETY: as above, and nothing is allocated between two frees of one block.
    let free =
        |on, i: usize| unsafe { library.launch(on, free_stamped.name(), &[buffers[i].address(), THREADS, SIZES[i]]) };

    // The first launch of a kernel may wait for the device, so there are many.
    for _ in 0..200 {
        (0..2).try_for_each(|i| take(i, i))?;
        (0..2).try_for_each(|i| free(i, i))?;
    }
    (0..2).try_for_each(|i| take(i, i))?;
    binding.wait()?;
    let mut blocks = Vec::new();
    for (buffer, size) in buffers.iter().zip(SIZES) {
        blocks.extend(buffer.read()?.into_iter().map(|start| (start, start + size)));
    }
    blocks.sort();
    assert!(blocks[0].0 != 0 && blocks.is_sorted_by(|a, b| a.1 <= b.0), "blocks are missing, or overlap");
    assert_eq!(heap.stats()?.live_blocks, 2 * THREADS);
    (0..2).try_for_each(|i| free(1 - i, i))?;
    binding.wait()?;
    assert_empty(heap)?;

    free(0, 0)?;
    let error = binding.wait().unwrap_err();
    assert!(matches!(error.failure().map(|failure| &failure.cause), Some(Cause::DoubleFree { .. })), "{error}");
    // SAFETY: the kernel is safe, and takes a size.
    unsafe { library.launch(1, leak_and_panic.name(), &[64])? };
    assert_says(binding.wait(), &["resize.rs:", "panicked"]);

    assert_says(heap.reset(), &["Binding"]);
    drop(binding);
    assert_eq!(heap.stats()?.live_blocks, 1);
    heap.reset()?;
    Ok(assert_empty(heap)?)
}

#[track_caller]
fn assert_says<T: std::fmt::Debug>(result: devalloc_host::Result<T>, words: &[&str]) {
    let error = result.unwrap_err().to_string();
    assert!(words.iter().all(|word| error.contains(word)), "{error}");
}

#[test]
#[ignore = "needs a GPU"]
fn two_cust_streams_share_a_heap_in_custs_memory_gpu() -> Result {
    let library = Cust::load(&ptx())?;
    // SAFETY: the heap needs no contents.
    let memory = unsafe { DeviceBuffer::<u8>::uninitialized(64 << 20)? };
    // SAFETY: the memory is the primary context's, and outlives the heap.
    let heap = unsafe { Device::gpu(0)?.heap_in(memory.as_device_ptr().as_raw(), memory.len())? };
    shares_a_heap(&library, &heap)
}

#[test]
#[ignore = "needs a GPU"]
fn two_cudarc_streams_share_a_heap_gpu() -> Result {
    let context = CudaContext::new(0)?;
    let module = context.load_module(cudarc::nvrtc::Ptx::from_src(ptx()))?;
    let library = Cudarc { streams: [context.new_stream()?, context.new_stream()?], module };
    shares_a_heap(&library, &Device::gpu(0)?.heap(64 << 20)?)
}

#[test]
#[ignore = "needs a GPU"]
fn a_foreign_module_gets_null_without_a_heap_and_follows_one_that_grows_gpu() -> Result {
    let (library, device) = (Cust::load(&ptx())?, Device::gpu(0)?);
    let granted = |size| -> Result<usize> {
        let blocks = device.upload(&[1u64; THREADS as usize])?;
        // SAFETY: the buffer has an element a thread.
        unsafe { library.launch(0, take_stamped.name(), &[blocks.address(), THREADS, size, 16])? };
        library.streams[0].synchronize()?;
        let granted = blocks.read()?.iter().filter(|&&block| block != 0).count();
        // SAFETY: as above.
        unsafe { library.launch(0, free_stamped.name(), &[blocks.address(), THREADS, size])? };
        library.streams[0].synchronize()?;
        Ok(granted)
    };
    assert_eq!([granted(16)?, granted(1 << 20)?], [0, 0]);

    let heap = device.growable_heap(1 << 20, 64 << 20)?;
    // SAFETY: the module outlives the binding, and `granted` waits for its launches.
    let binding = unsafe { heap.bind_raw(library.handle()?)? };
    // SAFETY: as above.
    assert_says(unsafe { heap.bind_raw(library.handle()?) }, &["has a heap already"]);
    assert_eq!(granted(4096)?, 256);
    heap.grow_to(8 << 20)?;
    assert_eq!(granted(4096)?, 2048);
    heap.grow_to(64 << 20)?;
    assert_eq!(granted(48)?, THREADS as usize);
    binding.wait()?;

    drop(binding);
    assert_eq!(granted(16)?, 0);
    heap.trim()?;
    assert_eq!(heap.capacity(), 1 << 20);
    Ok(assert_empty(&heap)?)
}

/// A CUDA graph of `count_run`s, one after another. It is built node by node: capturing a stream would
/// make the waits of the tests beside this one fail.
struct Graph(sys::CUgraph, sys::CUgraphExec);

impl Graph {
    fn new(library: &Cust, nodes: &[[u64; 3]]) -> Result<Self> {
        let func = library.module.get_function(count_run.name())?.to_raw();
        let (mut graph, mut exec, mut last) = (null_mut(), null_mut(), null_mut());
        // SAFETY: each call writes only to locals. A node copies its three words, and follows the node before it.
        unsafe {
            succeeds(sys::cuGraphCreate(&mut graph, 0));
            for (number, words) in nodes.iter().enumerate() {
                let mut words = words.each_ref().map(|word| std::ptr::from_ref(word).cast_mut().cast::<c_void>());
                let node = sys::CUDA_KERNEL_NODE_PARAMS {
                    func,
                    gridDimX: 1,
                    gridDimY: 1,
                    gridDimZ: 1,
                    blockDimX: 1,
                    blockDimY: 1,
                    blockDimZ: 1,
                    sharedMemBytes: 0,
                    kernelParams: words.as_mut_ptr(),
                    extra: null_mut(),
                };
                let before = last;
                let (before, count) = if number == 0 { (std::ptr::null(), 0) } else { (&raw const before, 1) };
                succeeds(sys::cuGraphAddKernelNode(&mut last, graph, before, count, &node));
            }
            succeeds(sys::cuGraphInstantiate_v2(&mut exec, graph, null_mut(), null_mut(), 0));
        }
        Ok(Self(graph, exec))
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: both are live, and not used again.
        unsafe { [sys::cuGraphExecDestroy(self.1), sys::cuGraphDestroy(self.0)] };
    }
}

#[track_caller]
fn succeeds(code: sys::CUresult) {
    assert_eq!(code, sys::CUresult::CUDA_SUCCESS);
}

#[test]
#[ignore = "needs a GPU"]
fn replays_behind_a_failure_run_at_most_the_kernel_that_failed_gpu() -> Result {
    let (library, device) = (Cust::load(&ptx())?, Device::gpu(0)?);
    let heap = device.heap(1 << 20)?;
    // SAFETY: the module outlives the binding, and a wait follows each batch of replays.
    let binding = unsafe { heap.bind_raw(library.handle()?)? };
    for asks in [0, 1] {
        let mut runs = device.zeros::<u64>(3)?;
        let [first, second, third] = [0, 8, 16].map(|offset| runs.address() + offset);
        let graph = Graph::new(&library, &[[first, 0, 0], [second, 1, asks], [third, 0, 0]])?;
        // Once the failure has been collected, the graph runs again.
        for _ in 0..2 {
            runs.write(&[0; 3])?;
            for _ in 0..4 {
                // SAFETY: each node has one thread, and a counter of its own.
                succeeds(unsafe { sys::cuGraphLaunch(graph.1, library.streams[0].as_inner()) });
            }
            assert_says(binding.wait(), &["launch.rs:", "panicked"]);
            let (runs, most) = (runs.read()?, if asks == 0 { 4 } else { 1 });
            assert!(runs[0] == 1 && (1..=most).contains(&runs[1]) && runs[2] == 0, "{runs:?}");
        }
    }
    Ok(())
}

/// The examples' PTX, with `value` in place of what follows the first
/// `key` in its line.
fn altered(key: &str, value: &str) -> Ptx {
    let original = include_ptx!("examples/kernels");
    let (before, after) = original.as_str().split_once(key).expect("the PTX has that key");
    let rest = &after[after.find('\n').expect("the line ends")..];
    // SAFETY: the kernels' code is unchanged.
    unsafe { Ptx::from_string(format!("{before}{key}{value}{rest}")) }
}

#[test]
#[ignore = "needs a GPU"]
fn ptx_that_is_too_new_names_both_versions_and_the_setting_gpu() -> Result {
    let device = Device::gpu(0)?;
    let heap = device.heap(1 << 20)?;
    let (major, minor) = CudaContext::new(0)?.compute_capability()?;
    let gpu = format!("is sm_{major}{minor}");
    assert_says(device.load(altered("\n.target ", "sm_990"), &heap), &["built for sm_990", &gpu, "DEVALLOC_ARCH"]);
    let driver = cust::CudaApiVersion::get()?;
    let driver = format!("CUDA {}.{}", driver.major(), driver.minor());
    assert_says(device.load(altered(".version ", "9.9"), &heap), &["version 9.9", &driver, "DEVALLOC_ARCH"]);
    Ok(assert_empty(&heap)?)
}

#[test]
#[ignore = "needs a GPU"]
fn ptx_with_another_layout_or_signature_is_refused_gpu() -> Result {
    let device = Device::gpu(0)?;
    let (heap, fitting) = setup(&device, 1 << 20)?;
    let other_layout = altered("devalloc_layout = ", "1;");
    let foreign = Cust::load(&trimmed(&other_layout))?;
    assert_says(device.load(other_layout, &heap), &["another version of devalloc"]);
    // SAFETY: the module outlives the call, and nothing is launched from it.
    assert_says(unsafe { heap.bind_raw(foreign.handle()?) }, &["another version of devalloc"]);

    let (starts, mut paths) = (device.upload(&[1u64])?, heap.lists::<u64>(1)?);
    let other_signature = device.load(altered("devalloc_signature_collatz = ", "1;"), &heap)?;
    let refusal = other_signature.launch(collatz, Grid::covering(1), (&starts, &mut paths));
    assert_says(refusal, &["`collatz`", "other parameters"]);
    let other_crate = fitting.launch(collatz, Grid::covering(1), (&starts, &mut paths));
    assert!(matches!(other_crate, Err(Error::Module(_))), "{other_crate:?}");
    Ok(assert_empty(&heap)?)
}
