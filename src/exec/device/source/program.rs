//! A loop's form on a device, and the layout of its parameter, which the emitted source and the host must agree on.
//!
//! That is a [`Launch`], the address of each map column, a [`DeviceTable`] for each dat argument, and then the globals' values
//! or their address. A fused kernel is laid out as one loop with all their arguments. After the columns it has two addresses
//! for each list of visits, and after the tables one for each held row that is `Stored`, whose address may be 0.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, bytes_of, pod_collect_to_vec};

use super::joined::Fused;
use super::known::Known;
use super::shape::{Schedule, Shape};
use super::team::Team;
use super::workspace::{self, LARGEST_COPIED_ROW, Workspace};
use crate::base::{Access, DeviceSum, Increments, Sum};
use crate::mesh::layout;
use crate::pattern::fusion::{Fusion, MapColumn};
use crate::pattern::{Field, Kind, Pattern, Record};
use crate::store::DeviceTable;
use crate::task::{Facts, TeamCode};

/// Globals up to these sizes travel in the parameter. A thread copies those, so a long one is better read in place.
pub(super) const LARGEST_COPIED_GLOBAL: usize = 64;
const LARGEST_INLINE_VALUES: usize = 1024;
/// The alignment of the parameter's last part, and of each item in it.
pub(super) const VALUES_ALIGNMENT: usize = 16;
const SMALLEST_WARP: usize = 32;
/// Reductions of many values get fewer blocks, so that their records stay within this.
const SCRATCH_BUDGET: usize = 64 << 20;
/// Drivers take no longer a parameter.
const LARGEST_PARAMETER: usize = 4 << 10;

/// What becomes of a launch's reductions: `ReductionMode` in `loop.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReductionMode {
    Discard,
    /// They become the total.
    Start,
    /// They are folded into the total.
    Continue,
}

/// `Launch` in `loop.cuh`, which describes the fields.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Launch {
    pub begin: u32,
    pub end: u32,
    pub step: u32,
    pub ticket: u32,
    pub reduction: u16,
    pub backwards: u16,
    pub batch: u16,
    pub merges: u16,
    pub plan: u64,
    pub finished: u64,
    pub scratch: u64,
    pub result: u64,
    pub declared: u64,
    pub stamps: u64,
    pub workspaces: u64,
    pub writers: u64,
}

#[derive(Debug)]
pub struct OrderedTotal {
    /// The folded fields of the host's record.
    pub values: Vec<u8>,
    /// For each component of each chosen field, the element that its value is from, or -1.
    pub winners: Vec<i32>,
    /// For each component of each floating-point sum.
    pub sums: Vec<Sum>,
}

/// The device's form of a loop with one pattern, or of several that are fused.
#[derive(Debug)]
pub struct LoopProgram {
    pub pattern: Pattern,
    pub shape: Shape,
    pub has_atomics: bool,
    /// Whether it is reproducible: it stages its increments, and its reductions do not depend on order.
    pub is_in_order: bool,
    /// The host's record. The device's has its folded fields, each leader's winning elements, and then the digits of
    /// reproducible sums.
    pub record: Record,
    winners: Range<usize>,
    sums: Range<usize>,
    pub(super) record_bytes: usize,
    /// Whether the record is too long for a thread to hold.
    pub(super) has_long_record: bool,
    /// The globals outside the record, each with its offset among the values, which start with the record.
    pub(super) inputs: Vec<(usize, usize)>,
    pub(super) values_bytes: usize,
    /// Where it keeps what is too long for a thread's stack, if anything is.
    pub workspace: Option<Workspace>,
    /// The values that it is compiled for.
    pub known: Known,
    /// The threads that run an element, unless one does on copies of the rows.
    pub team: Option<Team>,
    pub fused: Option<Fused>,
}

impl LoopProgram {
    /// Lays a loop out, with one thread for an element.
    pub fn new(pattern: &Pattern, increments: Increments, known: Known) -> Self {
        let record = Record::of(pattern);
        let shape = Shape::of(pattern, increments, record.folded_bytes() > 0);
        let is_in_order = increments == Increments::InOrder;
        let mut program = Self {
            pattern: pattern.clone(),
            shape,
            has_atomics: shape.schedule == Schedule::Free && pattern.has_contested_dats() && !is_in_order,
            is_in_order,
            record,
            winners: 0..0,
            sums: 0..0,
            record_bytes: 0,
            has_long_record: false,
            inputs: Vec::new(),
            values_bytes: 0,
            workspace: None,
            known,
            team: None,
            fused: None,
        };
        program.lay_out_record();
        if workspace::is_long_record(program.record_bytes, is_in_order) {
            program.has_long_record = true;
            program.lay_out_record();
        }
        let mut end = program.record_bytes;
        for (position, arg) in pattern.0.iter().enumerate() {
            if matches!(arg.kind, Kind::Global | Kind::Info(_)) && !program.is_reduced(position) {
                let offset = end.next_multiple_of(VALUES_ALIGNMENT);
                program.inputs.push((position, offset));
                end = offset + arg.row_bytes();
            }
        }
        program.values_bytes = end.max(1).next_multiple_of(VALUES_ALIGNMENT);
        if program.has_long_record || !workspace::fit_on_the_stack(pattern, &program.long_copies()) {
            program.shape = shape.for_workers();
            let mut copies = program.long_copies();
            // A long increment that is staged goes straight to its place.
            copies.retain(|&(position, _)| !program.is_staged(position));
            let term_bytes = program.has_long_record.then(|| program.record.folded_bytes());
            program.workspace = Some(Workspace::new(pattern, &copies, term_bytes, program.record_bytes));
        }
        program
    }

    /// The same loop for teams of `size` threads, if they can run it.
    pub fn for_teams(self, facts: &Facts, code: TeamCode, size: usize) -> Option<Self> {
        if self.tells_elements_apart() || self.has_long_record {
            return None;
        }
        let team = Team::new(&self.pattern, facts, code, size)?;
        let schedule = if self.pattern.needs_colours() { Schedule::ElementColours } else { Schedule::Free };
        let shape = Shape { schedule, threads: team.threads, batch: 1 };
        Some(Self { shape, workspace: None, team: Some(team), ..self })
    }

    /// Lays out the loops of a `fusion` as one kernel, if one can hold them. `known` has an item for each.
    pub fn fused(fusion: &Fusion, increments: Increments, known: Vec<Known>) -> Option<Self> {
        let alone = Self::new(&fusion.pattern, increments, Known::default());
        let fused = Fused { fusion: fusion.clone(), known };
        let has_atomics = fused.has_atomics();
        let fits = fused.has_plain_rows() && alone.workspace.is_none() && alone.parameter_fits(&fused);
        let is_sound = !fused.repeats_effects(&alone.record) && (increments == Increments::Atomic || !has_atomics);
        let shape = Shape::of_fusion(fusion, alone.reduces());
        (fits && is_sound).then_some(Self { shape, has_atomics, fused: Some(fused), ..alone })
    }

    fn parameter_fits(&self, fused: &Fused) -> bool {
        let indices = self.pattern.0.iter().filter(|arg| arg.kind == Kind::Index).count();
        let addresses = self.pattern.columns().count() + indices + 2 * fused.visit_lists().len();
        let tables = self.pattern.dats().count() + fused.outputs().count();
        let head = size_of::<Launch>() + addresses * size_of::<u64>() + tables * size_of::<DeviceTable>();
        head.next_multiple_of(VALUES_ALIGNMENT) + self.values_bytes.min(LARGEST_INLINE_VALUES) <= LARGEST_PARAMETER
    }

    /// The arguments whose long rows the kernel cannot have in place, each with the size of all its rows.
    fn long_copies(&self) -> Vec<(usize, usize)> {
        let is_alone = self.shape.schedule == Schedule::ElementColours;
        let mut copies = Vec::new();
        for (position, arg) in self.pattern.0.iter().enumerate() {
            let is_copied = match arg.kind {
                Kind::Dat => arg.soa || (arg.indirect && arg.access == Access::Increment && !is_alone),
                _ => self.inputs.iter().any(|input| input.0 == position) && !self.is_read_in_place(position),
            };
            if is_copied && arg.row_bytes() > LARGEST_COPIED_ROW {
                copies.push((position, layout::extent(arg.rows(), arg.row_bytes())));
            }
        }
        copies
    }

    fn lay_out_record(&mut self) {
        let after = |end: usize, (size, alignment), count: usize| {
            let start = if count > 0 { end.next_multiple_of(alignment) } else { end };
            start..start + count * size
        };
        let winners = self.leaders().map(|leader| leader.dim).sum();
        self.winners = after(self.record.folded_bytes(), (size_of::<i32>(), align_of::<i32>()), winners);
        let sums = self.sums_in_digits().map(|sum| sum.dim).sum();
        self.sums = after(self.winners.end, (size_of::<DeviceSum>(), align_of::<DeviceSum>()), sums);
        self.record_bytes = self.sums.end.next_multiple_of(self.record_alignment());
    }

    pub fn reduces(&self) -> bool {
        self.record_bytes > 0
    }

    /// Whether each thread takes one batch, so that blocks may run in any order.
    pub fn is_flat(&self) -> bool {
        self.may_go_backwards() && self.team.is_none()
    }

    /// Whether its blocks may go through storage from the end.
    pub fn may_go_backwards(&self) -> bool {
        !self.reduces() && self.shape.schedule == Schedule::Free && self.workspace.is_none()
    }

    /// Whether a warp can sum its increments to one row before it adds them.
    pub fn can_merge(&self) -> bool {
        self.has_atomics && self.team.is_none()
    }

    /// The 32-bit words of the result.
    pub fn result_words(&self) -> usize {
        self.record_bytes / size_of::<u32>()
    }

    /// The memory that a launch of `blocks` needs for its reductions.
    pub fn scratch_bytes(&self, blocks: usize) -> usize {
        let of_warps = if self.has_long_record { 0 } else { self.shape.threads / SMALLEST_WARP };
        (1 + blocks * (1 + of_warps)) * self.record_bytes
    }

    /// The most blocks in a launch, on a device that runs `resident` at once. A reduction takes no more than those, so
    /// that few records need folding.
    pub fn most_blocks(&self, resident: usize) -> usize {
        match &self.workspace {
            Some(workspace) => resident.min(workspace.most_blocks),
            None if self.reduces() => resident.min(SCRATCH_BUDGET / self.scratch_bytes(1)).max(1),
            None => usize::MAX,
        }
    }

    /// The threads or teams of a block that take elements.
    pub fn workers(&self) -> usize {
        match (&self.team, &self.workspace) {
            (Some(team), _) => team.in_a_block(),
            (None, Some(workspace)) => workspace.workers,
            (None, None) => self.shape.threads,
        }
    }

    /// The fields whose values remember their elements: those that show which it was, or all that a tie could change.
    /// A long record has one method to fold them all.
    pub(super) fn leaders(&self) -> impl Iterator<Item = &Field> {
        let all = self.is_in_order || self.has_long_record;
        self.record.chosen().filter(move |field| all || self.record.picked().any(|picked| picked == *field))
    }

    /// Whether it matters which element a term is from, and not only which thread.
    pub(super) fn tells_elements_apart(&self) -> bool {
        self.is_in_order || self.record.picked().next().is_some()
    }

    pub(super) fn sums_in_digits(&self) -> impl Iterator<Item = &Field> {
        self.record.floating_sums().filter(|_| self.is_in_order)
    }

    /// Whether the argument at `position` is an increment that is staged.
    pub(super) fn is_staged(&self, position: usize) -> bool {
        let stages = self.is_in_order && self.shape.schedule == Schedule::Free && self.fused.is_none();
        stages && self.pattern.is_contested(position)
    }

    pub(super) fn is_reduced(&self, position: usize) -> bool {
        self.record.folded().any(|field| field.position == position)
    }

    /// The name of the global at `position`, if the kernel is compiled for its value.
    pub(super) fn known_global(&self, position: usize) -> Option<String> {
        match &self.fused {
            Some(fused) => fused.known_global(position),
            None => self.known.global(position),
        }
    }

    /// The columns in which a thread looks up its own element.
    pub(super) fn own_columns(&self) -> impl Iterator<Item = MapColumn> {
        self.pattern.columns().filter(|&(at, _)| self.fused.as_ref().is_none_or(|fused| !fused.is_gathered(at)))
    }

    pub(super) fn as_fused(&self) -> &Fused {
        self.fused.as_ref().expect("the program is fused")
    }

    /// A fused kernel's record, from those of its loops.
    pub fn join_records(&self, records: &[impl AsRef<[u8]>]) -> Vec<u8> {
        let mut joined = vec![0; self.record.folded_bytes()];
        for (stage, record) in records.iter().enumerate() {
            for (own, place) in self.as_fused().fields_of(stage, &self.record) {
                joined[place].copy_from_slice(&record.as_ref()[own]);
            }
        }
        joined
    }

    /// One fused loop's share of a `total`, with its values laid out as in its own record.
    pub fn record_of(&self, stage: usize, total: &[u8]) -> OrderedTotal {
        let whole = self.decode(total);
        let mut values = Vec::new();
        for (own, place) in self.as_fused().fields_of(stage, &self.record) {
            values.resize(own.start, 0);
            values.extend(&total[place]);
        }
        OrderedTotal {
            values,
            winners: self.as_fused().share(stage, whole.winners, self.leaders()),
            sums: self.as_fused().share(stage, whole.sums, self.sums_in_digits()),
        }
    }

    pub fn decode(&self, total: &[u8]) -> OrderedTotal {
        let sums: Vec<DeviceSum> = pod_collect_to_vec(&total[self.sums.clone()]);
        OrderedTotal {
            values: total[..self.record.folded_bytes()].to_vec(),
            winners: pod_collect_to_vec(&total[self.winners.clone()]),
            sums: sums.into_iter().map(Sum::from).collect(),
        }
    }

    pub(super) fn record_alignment(&self) -> usize {
        let least = if self.sums.is_empty() { align_of::<i32>() } else { align_of::<DeviceSum>() };
        self.record.folded().map(Field::alignment).fold(least, usize::max)
    }

    /// Whether the globals' values are in the parameter, rather than behind an address.
    pub fn has_inline_values(&self) -> bool {
        let read_in_place = |&(position, _): &(usize, usize)| self.is_read_in_place(position);
        self.values_bytes <= LARGEST_INLINE_VALUES && !self.inputs.iter().any(read_in_place)
    }

    pub(super) fn is_read_in_place(&self, position: usize) -> bool {
        self.pattern.0[position].access == Access::Read && self.pattern.0[position].row_bytes() > LARGEST_COPIED_GLOBAL
    }

    /// The globals' values: the record that threads start from, and what `input` writes for each other position.
    pub fn values(&self, start: &[u8], input: impl Fn(usize, &mut [u8])) -> Vec<u8> {
        // All ones is the winning element -1: none yet.
        let mut values = vec![0xFF; self.values_bytes];
        let folded = self.record.folded_bytes();
        values[..folded].copy_from_slice(&start[..folded]);
        values[self.sums.clone()].fill(0);
        for &(position, offset) in &self.inputs {
            input(position, &mut values[offset..][..self.pattern.0[position].row_bytes()]);
        }
        values
    }

    /// The parameter, with a blank [`Launch`]. `columns` are the maps', and then a table for each index. `values` is the
    /// values if they are inline, else their address.
    pub fn parameter(
        &self,
        columns: impl Iterator<Item = u64>,
        tables: impl Iterator<Item = DeviceTable>,
        values: &[u8],
    ) -> Vec<u8> {
        let usual =
            size_of::<Launch>() + self.pattern.0.len() * size_of::<(u64, DeviceTable)>() + LARGEST_COPIED_GLOBAL;
        let mut parameter = Vec::with_capacity(usual);
        parameter.extend(bytes_of(&Launch::default()));
        for column in columns {
            parameter.extend_from_slice(bytes_of(&column));
        }
        for table in tables {
            parameter.extend_from_slice(bytes_of(&table));
        }
        parameter.resize(parameter.len().next_multiple_of(VALUES_ALIGNMENT), 0);
        parameter.extend(values);
        parameter.resize(parameter.len().next_multiple_of(VALUES_ALIGNMENT), 0);
        parameter
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pattern::ArgPattern;

    fn program(kind: Kind, access: Access, dim: usize, increments: Increments) -> LoopProgram {
        let is_dat = kind == Kind::Dat;
        let plain = ArgPattern::new(kind, 0);
        let arg = ArgPattern { access, dim, value_bytes: 8, indirect: is_dat, atomic: is_dat, floating: true, ..plain };
        LoopProgram::new(&Pattern(vec![arg]), increments, Known::default())
    }

    #[test]
    fn ordinary_loops_and_rows_that_stay_in_place_need_no_workspace() {
        let loops = [(Kind::Global, Access::Increment, 100), (Kind::Dat, Access::Increment, 500)];
        let in_place = [(Kind::Global, Access::Read, 100_000), (Kind::Dat, Access::ReadWrite, 100_000)];
        for (kind, access, dim) in loops.into_iter().chain(in_place) {
            assert!(program(kind, access, dim, Increments::Atomic).workspace.is_none(), "{kind:?} {access:?}");
        }
    }

    #[test]
    fn the_memory_of_a_launch_is_bounded() {
        for dim in [10_000, 100_000, 1_000_000] {
            for increments in [Increments::Atomic, Increments::InOrder] {
                for kind in [Kind::Global, Kind::Dat] {
                    let program = program(kind, Access::Increment, dim, increments);
                    let Workspace { workers, bytes, most_blocks, .. } = *program.workspace.as_ref().unwrap();
                    let total = workers * bytes * most_blocks + program.scratch_bytes(most_blocks);
                    assert!(total <= workspace::BUDGET + program.record_bytes, "{dim} values take {total} bytes");
                    assert!(workers * most_blocks >= 16);
                }
            }
        }
    }
}
