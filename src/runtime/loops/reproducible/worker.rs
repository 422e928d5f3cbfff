//! One CPU thread's part in a reproducible loop. It gives the body other bindings than the real ones: to trays for
//! increments, to a row for each element for globals, and to padded copies for the last few elements of a run.

use std::ops::Range;
use std::sync::atomic::AtomicU8;

use bytemuck::cast_slice_mut;

use super::super::host::bind;
use super::super::{Binding, Body, Loop, Via};
use super::Grain;
use super::declared::Declared;
use super::streams::{Flow, Stream};
use super::tally::{Rules, Tally};
use super::tree::Nodes;
use crate::base::{Access, DatId, Local};
use crate::mesh::Mesh;
use crate::mesh::layout::{self, Rows};
use crate::pattern::{Field, Kind, Pattern, Rule};
use crate::plan::{Handling, LANES, PIECE, Pieces};
use crate::sys::{HostBuffer, Word};

/// The terms that a thread collects before it tallies them stay within this, and so in the first-level cache.
const TERMS_BYTES: usize = 8 << 10;
/// No kernel assumes more.
const ALIGNMENT: usize = 128;

/// Where things lie in each thread's room.
pub struct Layout {
    /// By argument: its terms, its tray, or its private variable.
    usual: Vec<usize>,
    /// By argument: its padded rows or map entries.
    padded: Vec<usize>,
    /// By stream.
    trays: Vec<Range<usize>>,
    /// The most elements between two tallies.
    longest: usize,
    pub bytes: usize,
}

impl Layout {
    pub fn new(mesh: &Mesh, call: &Loop<'_>, pattern: &Pattern, rules: &Rules<'_>, streams: &[Stream]) -> Self {
        let mut end = 0;
        let mut take = |bytes: usize| {
            let start = end;
            end = (start + bytes).next_multiple_of(ALIGNMENT);
            start
        };
        let longest = TERMS_BYTES.checked_div(rules.record.folded_bytes()).map_or(usize::MAX, |most| most.max(PIECE));
        let mut usual = vec![0; call.args.len()];
        for field in &rules.record.fields {
            let rows = if field.rule == Rule::Private { 1 } else { longest };
            usual[field.position] = take(layout::extent(rows, field.bytes.len()));
        }
        let tray = |stream: &Stream| {
            let bytes = stream.bytes(stream.columns.len() * PIECE);
            let start = take(bytes);
            stream.args.iter().for_each(|&(position, column)| usual[position] = start + stream.bytes(column * PIECE));
            start..start + bytes
        };
        let trays = streams.iter().map(tray).collect();
        let padded = call.args.iter().zip(&pattern.0).map(|(arg, shape)| match (arg.via(), shape.kind) {
            (Some(via), _) => take(layout::extent(LANES * size_of::<Local>(), mesh[via.map].dim)),
            (None, Kind::Dat | Kind::Index) => take(layout::extent(LANES, shape.row_bytes())),
            _ => 0,
        });
        Self { usual, padded: padded.collect(), trays, longest, bytes: end }
    }
}

/// How an argument's rows are found, for padding.
#[derive(Clone, Copy)]
enum Route {
    Mapped(Via),
    Direct(DatId, Access),
    Index,
    None,
}

/// All that the threads of one call share.
pub struct Job<'a> {
    pub mesh: &'a Mesh,
    pub rules: &'a Rules<'a>,
    pub declared: &'a Declared,
    pub layout: &'a Layout,
    pub flows: Vec<Flow<'a>>,
    pub body: Body<'a>,
    pub grain: Grain,
    /// By the dim of a map, a table that sends each element of a piece, and each slot, to its own row of a tray.
    pub tray_maps: &'a [Vec<Local>],
    pub arguments: Arguments,
}

/// A call's arguments, as an ordinary loop binds them.
pub struct Arguments {
    bindings: Vec<Binding>,
    routes: Vec<Route>,
    /// The positions of the `OP_RW` globals, which owned elements get as they are.
    running: Vec<usize>,
}

impl Arguments {
    pub fn new(mesh: &Mesh, call: &Loop<'_>, pattern: &Pattern) -> Self {
        let route = |(arg, shape): (&super::super::Arg<'_>, &crate::pattern::ArgPattern)| match (arg.via(), arg.dat()) {
            (Some(via), _) => Route::Mapped(via),
            (None, Some(arg)) => Route::Direct(arg.dat, arg.access),
            (None, None) if shape.kind == Kind::Index => Route::Index,
            (None, None) => Route::None,
        };
        let is_running = |at: &usize| pattern.0[*at].kind == Kind::Global && pattern.0[*at].access == Access::ReadWrite;
        Self {
            bindings: bind(mesh, call.args),
            routes: call.args.iter().zip(&pattern.0).map(route).collect(),
            running: (0..pattern.0.len()).filter(is_running).collect(),
        }
    }
}

/// The table of [`Job::tray_maps`] for one dim.
pub fn tray_map(dim: usize) -> Vec<Local> {
    (0..PIECE).flat_map(|element| (0..dim).map(move |slot| Local::new(slot * PIECE + element))).collect()
}

/// The address from which row `first` of a table lies at `start`.
fn rebased(start: usize, first: usize, row_bytes: usize) -> usize {
    start.wrapping_sub(layout::row_start(first, row_bytes))
}

/// One thread's state.
pub struct Worker<'a> {
    job: &'a Job<'a>,
    room: &'a mut HostBuffer,
    bindings: Vec<Binding>,
    pub tally: Tally,
    /// For each sum of the program's own type.
    pub own_terms: Vec<Nodes>,
}

impl<'a> Worker<'a> {
    pub fn new(job: &'a Job<'a>, room: &'a mut HostBuffer, tally: Tally) -> Self {
        for field in job.rules.record.fields.iter().filter(|field| field.rule == Rule::Private) {
            let start = &job.rules.start[field.bytes.clone()];
            room.values_mut()[job.layout.usual[field.position]..][..start.len()].copy_from_slice(start);
        }
        Self {
            job,
            room,
            bindings: Vec::new(),
            tally,
            own_terms: job.rules.own_sums().map(|_| Nodes::default()).collect(),
        }
    }

    fn address(&self, offset: usize) -> usize {
        self.room.as_ptr().expose_provenance() + offset
    }

    /// Runs some pieces. Their terms count if they are `owned`.
    pub fn run_pieces(&mut self, pieces: &Pieces, mut share: Range<usize>, owned: bool) {
        let Job { flows, layout, .. } = self.job;
        let is_plain = |piece: usize| {
            pieces.elements[piece].len() >= LANES && flows.iter().all(|flow| flow.plan.handlings[piece].is_plain())
        };
        while let Some(piece) = share.next() {
            let mut elements = pieces.elements[piece].clone();
            let joins = |next: usize, elements: &Range<usize>| {
                let more = &pieces.elements[next];
                more.start == elements.end && more.end - elements.start <= layout.longest && is_plain(next)
            };
            if is_plain(piece) {
                while !share.is_empty() && joins(share.start, &elements) {
                    elements.end = pieces.elements[share.start].end;
                    share.start += 1;
                }
            }
            self.run_piece(elements, |flow| &flow.plan.handlings[piece], owned);
        }
    }

    fn run_piece(&mut self, elements: Range<usize>, handling: impl Fn(&Flow<'a>) -> &'a Handling, owned: bool) {
        let job = self.job;
        let is_padded = job.grain == Grain::Lanes && elements.len() < LANES;
        let run = if is_padded { 0..LANES } else { elements.clone() };
        self.begin(run.len(), owned);
        if is_padded {
            self.pad(&elements);
        }
        for (flow, tray) in job.flows.iter().zip(&job.layout.trays).filter(|(flow, _)| !handling(flow).in_place) {
            self.divert(flow.stream, tray.start, &run);
        }
        if job.grain == Grain::Elements {
            self.run_singly(run);
        } else {
            for field in job.rules.record.folded() {
                let binding = &mut self.bindings[field.position];
                binding.data = rebased(binding.data, run.start, field.bytes.len());
                binding.row_bytes = field.bytes.len() as i32;
            }
            (job.body)(&self.bindings, run);
        }
        if is_padded {
            self.unpad(&elements);
        }
        for (flow, tray) in job.flows.iter().zip(&job.layout.trays).filter(|(flow, _)| !handling(flow).is_plain()) {
            flow.settle(handling(flow), self.room, tray.start);
        }
        if owned {
            self.add_terms(elements.len(), |at| elements.start + at);
        }
    }

    /// Runs the listed elements one by one, on the dats themselves.
    pub fn run_listed(&mut self, elements: &[Local], owned: bool) {
        for elements in elements.chunks(self.job.layout.longest) {
            self.begin(elements.len(), owned);
            self.run_singly(elements.iter().map(|element| element.index()));
            if owned {
                self.add_terms(elements.len(), |at| elements[at].index());
            }
        }
    }

    /// Takes up the real bindings, but with a fresh record for each of `count` elements.
    fn begin(&mut self, count: usize, owned: bool) {
        let Job { arguments, rules, layout, .. } = self.job;
        self.bindings.clone_from(&arguments.bindings);
        for field in rules.record.fields.iter().filter(|field| !(owned && arguments.running.contains(&field.position)))
        {
            let offset = layout.usual[field.position];
            self.bindings[field.position].data = self.address(offset);
            if field.rule != Rule::Private {
                let terms = &mut self.room.values_mut()[offset..][..layout::extent(count, field.bytes.len())];
                repeat(&rules.start[field.bytes.clone()], terms);
            }
        }
    }

    fn run_singly(&mut self, elements: impl Iterator<Item = usize>) {
        let Job { body, rules, .. } = self.job;
        for element in elements {
            body(&self.bindings, element..element + 1);
            rules.record.folded().for_each(|field| self.bindings[field.position].data += field.bytes.len());
        }
    }

    /// Points a stream's arguments at its tray, which starts at `offset`.
    fn divert(&mut self, stream: &Stream, offset: usize, run: &Range<usize>) {
        for column in 0..stream.columns.len() {
            stream
                .clear(&mut self.room.values_mut()[offset + stream.bytes(column * PIECE)..][..stream.bytes(run.len())]);
        }
        for &(position, _) in &stream.args {
            let data = self.address(self.job.layout.usual[position]);
            let binding = &mut self.bindings[position];
            let table = &self.job.tray_maps[binding.map_dim as usize];
            let map = rebased(table.as_ptr().expose_provenance(), run.start, size_of_val(&table[..]) / PIECE);
            *binding = Binding { data, map, ..*binding };
        }
    }

    /// Makes `elements` the first of a whole batch, which repeats the last of them.
    fn pad(&mut self, elements: &Range<usize>) {
        let Job { mesh, arguments, layout, .. } = self.job;
        let batch: [Local; LANES] =
            std::array::from_fn(|lane| Local::new((elements.start + lane).min(elements.end - 1)));
        for ((route, &offset), binding) in arguments.routes.iter().zip(&layout.padded).zip(&mut self.bindings) {
            let address = self.room.as_ptr().expose_provenance() + offset;
            let room = &mut self.room.values_mut::<u8>()[offset..layout.bytes];
            match *route {
                Route::Mapped(via) => {
                    mesh[via.map].local().gather(&batch, cast_slice_mut(room));
                    binding.map = address + via.slot * size_of::<Local>();
                }
                Route::Direct(dat, _) => {
                    let (rows, width) = (mesh.buffer(dat).shared::<AtomicU8>(), binding.row_bytes as usize);
                    for (copy, row) in room.chunks_exact_mut(width).zip(batch.map(Local::index)) {
                        copy.iter_mut()
                            .zip(&rows[layout::span(row..row + 1, width)])
                            .for_each(|(to, from)| *to = from.get());
                    }
                    binding.data = address;
                }
                Route::Index => {
                    cast_slice_mut(room)[..LANES].copy_from_slice(&batch);
                    (binding.map, binding.map_dim) = (address, 1);
                }
                Route::None => {}
            }
        }
    }

    fn unpad(&self, elements: &Range<usize>) {
        let Job { mesh, arguments, layout, .. } = self.job;
        for ((route, &offset), binding) in arguments.routes.iter().zip(&layout.padded).zip(&self.bindings) {
            if let Route::Direct(dat, access) = *route
                && access.writes()
            {
                let rows =
                    &mesh.buffer(dat).shared::<AtomicU8>()[layout::span(elements.clone(), binding.row_bytes as usize)];
                rows.iter().zip(&self.room.values::<u8>()[offset..]).for_each(|(to, &from)| to.set(from));
            }
        }
    }

    fn add_terms(&mut self, count: usize, element: impl Fn(usize) -> usize) {
        let (Job { rules, layout, declared, .. }, room) = (self.job, self.room.values::<u8>());
        let terms = |field: &Field| {
            Rows::new(
                &room[layout.usual[field.position]..][..layout::extent(count, field.bytes.len())],
                field.bytes.len(),
            )
        };
        self.tally.add(rules, terms, |at| declared.number(element(at)));
        for (nodes, field) in self.own_terms.iter_mut().zip(rules.own_sums()) {
            terms(field).iter().enumerate().for_each(|(at, term)| nodes.push(declared.number(element(at)), term));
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
