//! Sums of the program's own types, of which the library knows only how to add two. They are added in pairs, in a tree
//! over the elements' declared numbers.

use bytemuck::{bytes_of, pod_read_unaligned};

use crate::base::{Arithmetic, Global, Rank};
use crate::comm::{Comm, Sorter};
use crate::forest::Blocks;
use crate::pattern::Field;

/// The declared numbers that a node covers: the first, and how many.
type Span = [u64; 2];

/// Nodes of one field's tree. Each is its [`Span`] and then its values.
#[derive(Clone, Debug, Default)]
pub struct Nodes(Vec<u8>);

impl Nodes {
    pub fn push(&mut self, declared: u64, term: &[u8]) {
        self.0.extend(bytes_of::<Span>(&[declared, 1]).iter().chain(term));
    }

    pub fn append(&mut self, other: &mut Self) {
        self.0.append(&mut other.0);
    }
}

fn span(node: &[u8]) -> Span {
    pod_read_unaligned(&node[..size_of::<Span>()])
}

pub struct Tree<'a> {
    pub field: &'a Field,
    pub arithmetic: &'a Arithmetic,
}

impl Tree<'_> {
    /// Adds this rank's terms to `sums`.
    pub fn add_own(&self, terms: &Nodes, sums: &mut [u8]) {
        for node in self.nodes(&self.pair_up(&terms.0)) {
            self.add(sums, &node[size_of::<Span>()..]);
        }
    }

    /// Collective. Adds all ranks' terms to `sums`. Each rank pairs up those that it declared, which leaves it few.
    pub fn add_all(&self, comm: &dyn Comm, declared: &Blocks, terms: &Nodes, sums: &mut [u8]) {
        let mut homeward = Sorter::default();
        for node in self.nodes(&terms.0) {
            homeward.push(declared.locate(Global(span(node)[0])).0, node);
        }
        let homeward = homeward.finish().into_iter().map(|(rank, nodes)| (rank, nodes.concat())).collect();
        let joined = |lists: Vec<(Rank, Vec<u8>)>| lists.into_iter().flat_map(|(_, list)| list).collect::<Vec<u8>>();
        let mine = self.pair_up(&joined(comm.deliver(homeward)));
        self.add_own(&Nodes(joined(comm.gather(&mine))), sums);
        comm.broadcast(Rank(0), sums);
    }

    fn node_bytes(&self) -> usize {
        size_of::<Span>() + self.field.bytes.len()
    }

    fn nodes<'n>(&self, bytes: &'n [u8]) -> std::slice::ChunksExact<'n, u8> {
        bytes.chunks_exact(self.node_bytes())
    }

    fn add(&self, sums: &mut [u8], terms: &[u8]) {
        let pairs = sums.chunks_exact_mut(self.field.value_bytes).zip(terms.chunks_exact(self.field.value_bytes));
        for (sum, term) in pairs {
            self.arithmetic.add(sum, term);
        }
    }

    /// Joins siblings for as long as there are any, and returns the rest in order.
    fn pair_up(&self, nodes: &[u8]) -> Vec<u8> {
        let mut nodes: Vec<&[u8]> = self.nodes(nodes).collect();
        nodes.sort_by_key(|node| span(node));
        let mut stack = Vec::new();
        for node in nodes {
            stack.extend(node);
            while let Some(start) = stack.len().checked_sub(2 * self.node_bytes()) {
                let (left, right) = stack[start..].split_at_mut(self.node_bytes());
                let [first, len] = span(left);
                if first % (2 * len) != 0 || span(right) != [first + len, len] {
                    break;
                }
                let (left_span, left_values) = left.split_at_mut(size_of::<Span>());
                left_span.copy_from_slice(bytes_of::<Span>(&[first, 2 * len]));
                self.add(left_values, &right[size_of::<Span>()..]);
                stack.truncate(start + self.node_bytes());
            }
        }
        stack
    }
}
