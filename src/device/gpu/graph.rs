//! A GPU's graphs.

use std::ffi::{c_uint, c_void};
use std::ptr::null_mut;
use std::rc::Rc;

use super::context::Context;
use super::driver::{DEFAULT_STREAM, Driver, GraphCalls, Handle, PROGRAMMATIC_EDGE, Status};
use super::module::{GpuModule, dimensions};
use super::vendor::NodeLayout;
use crate::base::{Result, bail};
use crate::device::interface::{Graph, Module, Node};

/// `CUDA_KERNEL_NODE_PARAMS_v1`.
#[repr(C)]
struct CudaNode {
    function: Handle,
    grid: [c_uint; 3],
    block: [c_uint; 3],
    shared_bytes: c_uint,
    arguments: *mut *mut c_void,
    extra: *mut *mut c_void,
}

/// `hipKernelNodeParams`.
#[repr(C)]
struct HipNode {
    block: [c_uint; 3],
    extra: *mut *mut c_void,
    function: Handle,
    grid: [c_uint; 3],
    arguments: *mut *mut c_void,
    shared_bytes: c_uint,
}

pub struct GpuGraph {
    context: Rc<Context>,
    calls: Rc<GraphCalls>,
    layout: NodeLayout,
    /// The description, which owns the nodes, and what was made of it. Each is null until it exists.
    graph: Handle,
    executable: Handle,
    /// Each with the module that must outlive it.
    nodes: Vec<(Handle, Rc<dyn Module>)>,
}

impl GpuGraph {
    pub(super) fn new(context: &Rc<Context>, layout: NodeLayout, nodes: &[Node]) -> Result<Self> {
        let Some(calls) = context.graph_calls.clone() else { bail!("the GPU's driver has no graphs") };
        let mut graph = null_mut();
        // SAFETY: the call writes one handle.
        context.call(MAKING, |_| unsafe { (calls.create)(&mut graph, 0) })?;
        let context = Rc::clone(context);
        let mut this = Self { context, calls, layout, graph, executable: null_mut(), nodes: Vec::new() };
        nodes.iter().try_for_each(|node| this.append(node))?;
        // SAFETY: the graph is whole, and the call writes one handle.
        this.context.call(MAKING, |_| unsafe { (this.calls.instantiate)(&mut this.executable, graph, 0) })?;
        Ok(this)
    }

    /// Adds a node that follows the last, or that may start during it.
    fn append(&mut self, node: &Node) -> Result<()> {
        let last = self.nodes.last().map(|&(last, _)| last);
        let add_edge = self.context.add_edge.filter(|_| node.starts_early);
        let awaited = if add_edge.is_some() { &[] } else { last.as_slice() };
        let mut added = null_mut();
        // SAFETY: the nodes are the graph's, and the call writes one handle.
        self.describing(node, MAKING, |description| unsafe {
            let first = if awaited.is_empty() { std::ptr::null() } else { awaited.as_ptr() };
            (self.calls.add_kernel)(&mut added, self.graph, first, awaited.len(), description)
        })?;
        self.nodes.push((added, Rc::clone(&node.module)));
        let Some((add_edge, last)) = add_edge.zip(last) else { return Ok(()) };
        // SAFETY: both nodes are the graph's.
        self.context.call(MAKING, |_| unsafe { add_edge(self.graph, &last, &added, &PROGRAMMATIC_EDGE, 1) })
    }

    /// Makes a call that takes the vendor's description of a node. The driver copies the parameter.
    fn describing(&self, node: &Node, doing: &str, call: impl FnOnce(*const c_void) -> Status) -> Result<()> {
        let function = GpuModule::function_of(&*node.module);
        let [blocks, threads] = dimensions(node.grid)?;
        let grid = [blocks, 1, 1];
        let block = [threads, 1, 1];
        let mut parameter = node.parameter.as_ptr().cast_mut().cast();
        let arguments = &raw mut parameter;
        let for_cuda = CudaNode { function, grid, block, shared_bytes: 0, arguments, extra: null_mut() };
        let for_hip = HipNode { function, grid, block, shared_bytes: 0, arguments, extra: null_mut() };
        self.context.call(doing, |_| match self.layout {
            NodeLayout::Cuda => call((&raw const for_cuda).cast()),
            NodeLayout::Hip => call((&raw const for_hip).cast()),
        })
    }
}

const MAKING: &str = "making a GPU graph";

impl Graph for GpuGraph {
    fn update(&mut self, position: usize, node: &Node) -> Result<()> {
        let (handle, _) = self.nodes[position];
        // SAFETY: the node is of the graph that the executable was made from.
        self.describing(node, "updating a GPU graph", |description| unsafe {
            (self.calls.update_kernel)(self.executable, handle, description)
        })
    }

    fn launch(&self) -> Result<()> {
        // SAFETY: the executable and its modules are alive.
        self.context.call("launching a GPU graph", |_| unsafe { (self.calls.launch)(self.executable, DEFAULT_STREAM) })
    }
}

impl Drop for GpuGraph {
    fn drop(&mut self) {
        // SAFETY: both are ours, and the driver keeps what a launch in its queue needs.
        let destroy = |_: &Driver| unsafe {
            if !self.executable.is_null() {
                (self.calls.destroy_executable)(self.executable);
            }
            (self.calls.destroy)(self.graph)
        };
        _ = self.context.call("", destroy);
    }
}
