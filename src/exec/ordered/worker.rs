//! One CPU thread's part in an ordered loop. It binds increments to the buffer, globals to a row for each element, and
//! the last few elements of a run to padded copies.

use std::ops::Range;

use bytemuck::cast_slice_mut;

use lop2_loop_abi::Binding;

use super::scratch::Arguments;
use super::streams::Flow;
use super::tally::{Rules, Tally};
use super::tree::Nodes;
use crate::base::Local;
use crate::mesh::layout::{self, Rows};
use crate::pattern::{Field, Rule};
use crate::schedule::{Declared, LANES, Pieces};
use crate::sys::HostBuffer;
use crate::sys::float::StandardMode;
use crate::task::{Grain, HostCode};

/// All that the threads of one call share.
pub struct Job<'a> {
    pub rules: &'a Rules<'a>,
    pub declared: &'a Declared,
    pub arguments: Arguments<'a>,
    pub flows: Vec<Flow<'a>>,
    pub body: &'a HostCode,
    pub grain: Grain,
}

/// The address from which row `first` of a table lies at `start`.
fn rebased(start: usize, first: usize, row_bytes: usize) -> usize {
    start.wrapping_sub(layout::row_start(first, row_bytes))
}

pub struct Worker<'a> {
    job: &'a Job<'a>,
    scratch: &'a mut HostBuffer,
    bindings: Vec<Binding>,
    pub tally: Tally,
    /// For each sum of the program's own type.
    pub own_terms: Vec<Nodes>,
}

impl<'a> Worker<'a> {
    pub fn new(job: &'a Job<'a>, scratch: &'a mut HostBuffer, tally: Tally) -> Self {
        for field in job.rules.record.fields.iter().filter(|field| field.rule == Rule::Private) {
            let start = &job.rules.start[field.bytes.clone()];
            scratch.values_mut()[job.arguments.offsets[field.position]..][..start.len()].copy_from_slice(start);
        }
        Self {
            job,
            scratch,
            bindings: Vec::new(),
            tally,
            own_terms: job.rules.own_sums().map(|_| Nodes::default()).collect(),
        }
    }

    /// Runs some pieces. Their terms count if they are `owned`.
    pub fn run_pieces(&mut self, pieces: &Pieces, share: Range<usize>, owned: bool) {
        for piece in share {
            for elements in layout::blocks(pieces.elements[piece].clone(), self.job.arguments.longest) {
                self.run_piece(elements, piece, owned);
            }
        }
    }

    /// Runs any owned elements of a loop that has no streams.
    pub fn run_plain(&mut self, elements: Range<usize>) {
        let rest = elements.end - elements.len() % LANES;
        for part in [elements.start..rest, rest..elements.end] {
            for elements in layout::blocks(part, self.job.arguments.longest) {
                self.run_piece(elements, 0, true);
            }
        }
    }

    /// Runs a piece, or part of a plain one.
    fn run_piece(&mut self, elements: Range<usize>, piece: usize, owned: bool) {
        let job = self.job;
        let is_padded = job.grain == Grain::Lanes && elements.len() < LANES;
        let run = if is_padded { 0..LANES } else { elements.clone() };
        self.begin(run.len(), owned);
        if is_padded {
            job.arguments.pad(&elements, self.scratch, &mut self.bindings);
        }
        for flow in job.flows.iter() {
            self.divert(flow, flow.plan.map(&flow.plan.handlings[piece]), run.start);
        }
        if job.grain == Grain::Elements {
            self.run_singly(run);
        } else {
            for field in job.rules.record.folded() {
                let binding = &mut self.bindings[field.position];
                binding.data = rebased(binding.data, run.start, field.bytes.len());
                binding.row_bytes = field.bytes.len() as i32;
            }
            job.body.run(&self.bindings, run);
        }
        if is_padded {
            job.arguments.unpad(&elements, self.scratch);
        }
        for flow in job.flows.iter().filter(|flow| !flow.plan.handlings[piece].is_plain()) {
            flow.settle(&flow.plan.handlings[piece]);
        }
        if owned {
            self.add_terms(elements.len(), |at| elements.start + at);
        }
    }

    /// Runs the listed elements one by one, on the dats themselves.
    pub fn run_listed(&mut self, elements: &[Local], owned: bool) {
        for elements in elements.chunks(self.job.arguments.longest) {
            self.begin(elements.len(), owned);
            self.run_singly(elements.iter().map(|element| element.index()));
            if owned {
                self.add_terms(elements.len(), |at| elements[at].index());
            }
        }
    }

    /// Takes up the real bindings, but with a fresh record for each of `count` elements.
    fn begin(&mut self, count: usize, owned: bool) {
        let Job { arguments, rules, .. } = self.job;
        self.bindings.clone_from(&arguments.bindings);
        for field in rules.record.fields.iter().filter(|field| !(owned && arguments.is_running(field.position))) {
            let offset = arguments.offsets[field.position];
            self.bindings[field.position].data = self.scratch.as_ptr().expose_provenance() + offset;
            if field.rule != Rule::Private {
                let terms = &mut self.scratch.values_mut()[offset..][..layout::extent(count, field.bytes.len())];
                repeat(&rules.start[field.bytes.clone()], terms);
            }
        }
    }

    fn run_singly(&mut self, elements: impl Iterator<Item = usize>) {
        let Job { body, rules, .. } = self.job;
        for element in elements {
            body.run(&self.bindings, element..element + 1);
            for field in rules.record.folded() {
                self.bindings[field.position].data += field.bytes.len();
            }
        }
    }

    /// Points a stream's arguments at the buffer, unless the piece adds in place. Its `map` starts at element `first`.
    fn divert(&mut self, flow: &Flow<'_>, map: &[Local], first: usize) {
        let columns = flow.stream.columns.len();
        for &(position, column) in flow.stream.args.iter().filter(|_| !map.is_empty()) {
            let map = rebased(map[column..].as_ptr().expose_provenance(), first, columns * size_of::<Local>());
            let binding = &mut self.bindings[position];
            *binding = Binding { data: flow.buffer.address(), map, map_dim: columns as i32, ..*binding };
        }
    }

    fn add_terms(&mut self, count: usize, element: impl Fn(usize) -> usize) {
        // A sum's digits are exact only if they are rounded to nearest.
        let _mode = StandardMode::enter();
        let Job { rules, arguments, declared, .. } = self.job;
        let scratch = self.scratch.values::<u8>();
        let terms = |field: &Field| {
            Rows::new(
                &scratch[arguments.offsets[field.position]..][..layout::extent(count, field.bytes.len())],
                field.bytes.len(),
            )
        };
        self.tally.add(rules, terms, |at| declared.number(element(at)));
        for (nodes, field) in self.own_terms.iter_mut().zip(rules.own_sums()) {
            for (at, term) in terms(field).iter().enumerate() {
                nodes.push(declared.number(element(at)), term);
            }
        }
    }
}

/// Fills `rows` with copies of `row`.
fn repeat(row: &[u8], rows: &mut [u8]) {
    match row.len() {
        _ if row.iter().all(|&byte| byte == 0) => rows.fill(0),
        4 => cast_slice_mut::<u8, u32>(rows).fill(bytemuck::pod_read_unaligned(row)),
        8 => cast_slice_mut::<u8, u64>(rows).fill(bytemuck::pod_read_unaligned(row)),
        len => rows.chunks_exact_mut(len).for_each(|copy| copy.copy_from_slice(row)),
    }
}
