//! Replays launches that repeat as graphs. A graph costs the host less than one launch, whatever its length.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::interface::{Device, Graph, Grid, Node};
use crate::base::Result;

/// What the host spends on a kernel, in updates of a node: to launch it by itself, and to make a graph with it.
const LAUNCH_COST: usize = 8;
const MAKING_COST: usize = 48;
/// One sequence has at most this many graphs, as its dats' copies and its sweeps' directions take turns.
const MOST_VARIANTS: usize = 4;
/// A program whose launches come in ever new orders starts afresh after this many sequences.
const MOST_SEQUENCES: usize = 1024;

/// What an update cannot change of a launch. The module is known by its address, and any graph keeps that in use.
type Shape = (*const (), Grid, bool);

/// A graph, and the parameters that it has now.
struct Variant {
    graph: Box<dyn Graph>,
    parameters: Vec<Vec<u8>>,
}

/// The graphs for one sequence of kernels.
#[derive(Default)]
struct Sequence {
    /// The one that has been idle for longest is first.
    variants: Vec<Variant>,
    /// The cost of the launches and updates since the last was made, which another might have saved.
    missed: usize,
}

#[derive(Default)]
pub struct Graphs {
    sequences: FxHashMap<Vec<Shape>, Sequence>,
    /// The latest key, for its memory.
    shapes: Vec<Shape>,
    /// Whether the device has failed to make one.
    has_failed: bool,
}

impl Graphs {
    /// Queues some launches, and returns whether they went as a graph.
    pub fn launch(&mut self, device: &dyn Device, nodes: &[Node]) -> Result<bool> {
        if !self.has_failed
            && let Some(graph) = self.graph_for(device, nodes)?
        {
            return graph.launch().map(|()| true);
        }
        nodes.iter().try_for_each(Node::launch).map(|()| false)
    }

    fn graph_for(&mut self, device: &dyn Device, nodes: &[Node]) -> Result<Option<&dyn Graph>> {
        self.shapes.clear();
        self.shapes.extend(nodes.iter().map(|node| (Rc::as_ptr(&node.module).cast(), node.grid, node.starts_early)));
        if !self.sequences.contains_key(&self.shapes) {
            if self.sequences.len() == MOST_SEQUENCES {
                // A module that only a graph has kept may still be running.
                device.synchronize()?;
                self.sequences.clear();
            }
            self.sequences.insert(self.shapes.clone(), Sequence::default());
        }
        let sequence = self.sequences.get_mut(&self.shapes).expect("it has been inserted");
        // Nothing has been queued yet, so the kernels can still be launched one by one.
        let graph = sequence.graph_for(device, nodes);
        self.has_failed = graph.is_err();
        Ok(graph.unwrap_or_default())
    }
}

impl Sequence {
    /// The graph that needs the fewest updates, once it has had them; or a new one, once that would have paid.
    fn graph_for(&mut self, device: &dyn Device, nodes: &[Node]) -> Result<Option<&dyn Graph>> {
        let changes = self.variants.iter().map(|variant| variant.changes(nodes));
        let nearest = changes.enumerate().min_by_key(|&(_, changes)| changes);
        let usable = nearest.filter(|&(_, changes)| changes == 0 || device.updates_graphs());
        self.missed += usable.map_or(LAUNCH_COST * nodes.len(), |(_, changes)| changes);
        let variant = if self.missed > MAKING_COST * nodes.len() && self.variants.len() < MOST_VARIANTS {
            self.missed = 0;
            let parameters = nodes.iter().map(|node| node.parameter.clone()).collect();
            Variant { graph: device.new_graph(nodes)?, parameters }
        } else if let Some((position, _)) = usable {
            self.variants.remove(position).updated(nodes)?
        } else {
            return Ok(None);
        };
        self.variants.push(variant);
        Ok(self.variants.last().map(|variant| &*variant.graph))
    }
}

impl Variant {
    fn changes(&self, nodes: &[Node]) -> usize {
        self.parameters.iter().zip(nodes).filter(|(parameter, node)| **parameter != node.parameter).count()
    }

    fn updated(mut self, nodes: &[Node]) -> Result<Self> {
        for (position, (parameter, node)) in self.parameters.iter_mut().zip(nodes).enumerate() {
            if *parameter != node.parameter {
                self.graph.update(position, node)?;
                parameter.clone_from(&node.parameter);
            }
        }
        Ok(self)
    }
}
