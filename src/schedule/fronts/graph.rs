//! The dependences among a chain's blocks.
//!
//! Each block of each dat has its users in *groups*, one after another: those that read it between two writes, or the blocks
//! of one loop that write it. A group starts when the one before has ended. Writers run one at a time, in any order.

use std::collections::BTreeMap;
use std::iter::successors;
use std::ops::Range;
use std::rc::Rc;

use super::blocks::Targets;
use super::division::Division;
use super::signature::{Cost, Member, Results, Signature};
use crate::base::{MapId, SetId};
use crate::halo::Halo;
use crate::mesh::Mesh;
use crate::pattern::Section;

/// A block of a loop's elements, or the exchange before a loop.
pub struct Node {
    /// The loop's position in the chain.
    pub member: usize,
    /// An exchange has none.
    pub elements: Range<usize>,
    pub thread: usize,
    /// How far through its set the sweep is when it comes here, out of 2³².
    pub position: u64,
    pub cost: Cost,
    memberships: Range<u32>,
}

impl Node {
    pub fn is_an_exchange(&self) -> bool {
        self.elements.is_empty()
    }
}

pub struct Group {
    pub writes: bool,
    pub size: u32,
    /// The groups of the same block.
    pub before: Option<u32>,
    pub after: Option<u32>,
    /// Its latest membership.
    latest: u32,
}

struct Membership {
    node: u32,
    group: u32,
    /// The group's one before.
    earlier: Option<u32>,
}

#[derive(Default)]
pub struct Graph {
    /// In the program's order.
    pub nodes: Vec<Node>,
    pub exchanges: Vec<usize>,
    pub groups: Vec<Group>,
    memberships: Vec<Membership>,
}

/// What a graph is made from.
pub struct Chain<'a> {
    pub mesh: &'a Mesh,
    /// By set.
    pub halos: &'a [Halo],
    pub signature: &'a Signature,
    pub division: &'a Division,
    pub targets: &'a BTreeMap<MapId, Rc<Targets>>,
}

impl Graph {
    pub fn new(chain: &Chain<'_>) -> Self {
        let Chain { signature, division, .. } = chain;
        let mut graph = Self::default();
        // For each block of each dat, its last group so far.
        let mut latest: Vec<_> = signature.dats.iter().map(|_| Vec::new()).collect();
        for dat in signature.loops.iter().flat_map(|member| &member.uses).map(|it| it.dat) {
            latest[dat].resize(division.blocks(signature.dats[dat]).count(), None);
        }
        let mut homes = Vec::new();
        for (position, member) in signature.loops.iter().enumerate() {
            if !member.exchanged.is_empty() {
                graph.add_exchange(chain, position, &mut latest);
            }
            let first = graph.nodes.len();
            graph.add_loop(chain, position, &mut latest);
            homes.push((first, division.homes(chain.mesh, member.set, graph.nodes.len() - first)));
        }
        graph.share_out(chain, &homes);
        graph
    }

    /// The groups that a node is in.
    pub fn groups_of(&self, node: usize) -> impl Iterator<Item = usize> {
        let Range { start, end } = self.nodes[node].memberships;
        self.memberships[start as usize..end as usize].iter().map(|it| it.group as usize)
    }

    /// The nodes that are in a group.
    pub fn members(&self, group: u32) -> impl Iterator<Item = usize> {
        let membership = |number: u32| &self.memberships[number as usize];
        let latest = membership(self.groups[group as usize].latest);
        successors(Some(latest), move |it| it.earlier.map(membership)).map(|it| it.node as usize)
    }

    fn add_node(&mut self, member: usize, elements: Range<usize>, cost: Cost) {
        let memberships = self.memberships.len() as u32..self.memberships.len() as u32;
        self.nodes.push(Node { member, elements, thread: 0, position: 0, cost, memberships });
    }

    fn add_loop(&mut self, chain: &Chain<'_>, position: usize, latest: &mut [Vec<Option<u32>>]) {
        let member = &chain.signature.loops[position];
        let blocks = chain.division.blocks(member.set);
        let targets: Vec<_> = member.uses.iter().map(|it| it.map.map(|map| &*chain.targets[&map])).collect();
        let first = self.nodes.len();
        let mut results = None;
        for block in 0..blocks.up_to(Section::Exec.elements(blocks.sizes, member.reach).end) {
            let elements = blocks.elements(block);
            self.add_node(position, elements.clone(), elements.len() as Cost * member.cost);
            let peers = if member.keeps_order { self.nodes.len() } else { first };
            for (way, targets) in member.uses.iter().zip(&targets) {
                for &target in targets.map_or(&[block as u32][..], |targets| targets.of_block(block)) {
                    self.join(&mut latest[way.dat][target as usize], way.writes, peers);
                }
            }
            if member.results == Results::InTurn && block < blocks.owned() {
                self.join(&mut results, true, self.nodes.len());
            }
        }
    }

    /// It reads the rows that other ranks need, and writes the halos.
    fn add_exchange(&mut self, chain: &Chain<'_>, position: usize, latest: &mut [Vec<Option<u32>>]) {
        self.exchanges.push(self.nodes.len());
        self.add_node(position, 0..0, 0);
        for &dat in &chain.signature.loops[position].exchanged {
            let set = chain.signature.dats[dat];
            let blocks = chain.division.blocks(set);
            let sent = chain.halos[set.0].forest.roots.iter().flat_map(|(_, rows)| rows);
            for block in sent.map(|&row| blocks.of_row(row)) {
                self.join(&mut latest[dat][block], false, self.nodes.len());
            }
            for in_halo in &mut latest[dat][blocks.owned()..] {
                self.join(in_halo, true, self.nodes.len());
            }
        }
    }

    /// Has the last node use a block whose last group is `latest`. It may write in any order with the nodes from `peers` on.
    fn join(&mut self, latest: &mut Option<u32>, writes: bool, peers: usize) {
        let node = self.nodes.len() - 1;
        let membership = self.memberships.len() as u32;
        let mut earlier = None;
        if let Some(group) = latest.map(|group| &self.groups[group as usize]) {
            let last_node = self.memberships[group.latest as usize].node as usize;
            if last_node == node {
                return;
            }
            earlier = (group.writes == writes && (!writes || last_node >= peers)).then_some(group.latest);
        }
        let group = match *latest {
            Some(group) if earlier.is_some() => group,
            before => self.add_group(before, writes),
        };
        *latest = Some(group);
        self.groups[group as usize].size += 1;
        self.groups[group as usize].latest = membership;
        self.memberships.push(Membership { node: node as u32, group, earlier });
        self.nodes[node].memberships.end += 1;
    }

    fn add_group(&mut self, before: Option<u32>, writes: bool) -> u32 {
        let group = self.groups.len() as u32;
        if let Some(before) = before {
            self.groups[before as usize].after = Some(group);
        }
        self.groups.push(Group { writes, size: 0, before, after: None, latest: 0 });
        group
    }

    /// Gives each thread one range of each leading set, with an even share of the work that lies in that set. `homes` has
    /// each loop's first node, and the homes of its blocks.
    fn share_out(&mut self, chain: &Chain<'_>, homes: &[(usize, Vec<usize>)]) {
        let Chain { mesh, signature, division, .. } = chain;
        let leader = |member: &Member| division.leader(mesh, member.set);
        // Those that need halos run in a round of their own, so all threads must have some.
        let core_blocks = |member: &Member| {
            let blocks = division.blocks(member.set);
            Section::Core.elements(blocks.sizes, member.reach).end.div_ceil(blocks.len)
        };
        let mut loads: BTreeMap<SetId, Vec<Cost>> = BTreeMap::new();
        for (member, (first, homes)) in signature.loops.iter().zip(homes) {
            let loads = loads.entry(leader(member)).or_insert_with_key(|&set| vec![0; division.blocks(set).count()]);
            for (node, &home) in self.nodes[*first..].iter().zip(&homes[..core_blocks(member)]) {
                loads[home] += node.cost;
            }
        }
        let owners: BTreeMap<_, _> = loads.iter().map(|(set, loads)| (set, owners(loads, signature.threads))).collect();
        for (member, (first, homes)) in signature.loops.iter().zip(homes) {
            let owners = &owners[&leader(member)];
            let core = core_blocks(member);
            for (block, (node, &home)) in self.nodes[*first..].iter_mut().zip(homes).enumerate() {
                // Those beyond the core are stored last, but lie all along a rank's border, and would hold up the sweep.
                let is_on_border = node.elements.end > mesh[member.set].sizes.core;
                node.position = if is_on_border { 0 } else { ((home as u64) << u32::BITS) / owners.len() as u64 };
                node.thread = match block.checked_sub(core) {
                    None => owners[home],
                    Some(beyond) => beyond * signature.threads / (homes.len() - core),
                };
            }
        }
    }
}

/// The thread for each of some consecutive loads.
fn owners(loads: &[Cost], threads: usize) -> Vec<usize> {
    let total = loads.iter().sum::<Cost>() + 1;
    let mut before = 0;
    let owner = |&load: &Cost| {
        before += load;
        ((before - load / 2) * threads as Cost / total) as usize
    };
    loads.iter().map(owner).collect()
}
