//! Teams: several threads that run one element, on its rows where they are stored. `team.cuh` has their device code.

use super::workspace::LARGEST_COPIED_ROW;
use crate::base::Access;
use crate::device::BLOCK_THREADS;
use crate::pattern::{ArgPattern, Kind, Pattern};
use crate::task::{Facts, Role, TeamCode};

/// Teams are formed within this many neighbouring threads, which every vendor's warps have.
const LARGEST_TEAM: usize = 32;
/// The largest warp.
const SMALLEST_BLOCK: usize = 64;
/// The shared memory that any block may have, less what a reduction needs.
const SHARED_BYTES: usize = 45 << 10;
/// Shared memory's banks repeat after this.
const BANK_BYTES: usize = 128;
/// Two doubles then come in one load.
const SCRATCH_ALIGNMENT: usize = 16;
/// One thread does better with copies of rows up to this size.
const LARGEST_SHORT_ROW: usize = 64;
/// A kernel may read little of a longer row.
const LARGEST_PREFETCHED_ROW: usize = 2 << 10;
/// More would not leave a thread registers for several fields.
const MOST_INTERLEAVED: usize = 4;

/// How a team reaches an argument: `Reach` in `team.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reach {
    Plain,
    Unchanging,
    Atomic,
    Checked,
}

#[derive(Clone, Debug)]
pub struct Team {
    /// The threads in each.
    pub size: usize,
    pub(super) threads: usize,
    /// Whether it needs no colours if no two elements store to one value, which a launch can find out.
    pub may_drop_colours: bool,
    /// The iterations that a thread runs side by side, where the kernel allows that.
    interleaved: usize,
    code: TeamCode,
    reaches: Vec<Reach>,
}

impl Team {
    /// Teams of `size`, if they can run a loop. They are larger if so many teams' scratch would not fit in a block. If
    /// the loop needs colours, no element may get one row twice.
    pub(super) fn new(pattern: &Pattern, facts: &Facts, code: TeamCode, size: usize) -> Option<Self> {
        if facts.parameters.len() != pattern.0.len() {
            return None;
        }
        let reaches: Vec<Reach> = (0..pattern.0.len()).map(|at| reach(pattern, facts, at)).collect::<Option<_>>()?;
        let is_atomic =
            |at: usize| pattern.sharing(at).all(|arg| arg.access == Access::Increment) && reaches[at] == Reach::Atomic;
        let is_checked =
            |at: usize| pattern.sharing(at).all(|arg| arg.access == Access::Write) && reaches[at] == Reach::Checked;
        let may_drop_colours = code.controls_are_known
            && pattern.needs_colours()
            && pattern.dats().all(|(at, _)| !pattern.is_contested(at) || is_atomic(at) || is_checked(at));
        let unchecked = |reach| if reach == Reach::Checked && !may_drop_colours { Reach::Plain } else { reach };

        let sizes = std::iter::successors(Some(size), |&size| {
            (size < LARGEST_TEAM).then(|| size_for(LARGEST_TEAM.min(2 * size)))
        });
        let mut shapes = sizes.flat_map(|size| [BLOCK_THREADS, SMALLEST_BLOCK].map(|threads| (size, threads)));
        let (size, threads) =
            shapes.find(|&(size, threads)| teams_in(threads, size) * scratch_bytes(code, size) <= SHARED_BYTES)?;
        Some(Self {
            size,
            threads,
            may_drop_colours,
            interleaved: code.trip_count.map_or(1, |iterations| interleaved(iterations.div_ceil(size))),
            code,
            reaches: reaches.into_iter().map(unchecked).collect(),
        })
    }

    /// The sizes that are worth trying, the likeliest first. `None` stands for one thread with copies of the rows.
    pub fn sizes(pattern: &Pattern, code: TeamCode) -> Vec<Option<usize>> {
        let longest = pattern.dats().map(|(_, arg)| arg.row_bytes()).max().unwrap_or(0);
        let sizes = match code.trip_count {
            _ if longest <= LARGEST_SHORT_ROW => return vec![None],
            Some(0 | 1) => return vec![None, Some(1)],
            Some(iterations @ ..=16) => Vec::from([1, 2, 4].map(|each| size_for(iterations.div_ceil(each)))),
            // Streaming wants large teams, and products with a table small ones.
            _ => vec![16, 8, 4, LARGEST_TEAM],
        };
        let mut sizes: Vec<Option<usize>> = sizes.into_iter().filter(|&size| size > 1).map(Some).collect();
        sizes.dedup();
        sizes.extend((longest <= LARGEST_COPIED_ROW).then_some(None));
        sizes
    }

    /// Whether a team asks for all of an argument's row when it starts.
    pub(super) fn prefetches(arg: &ArgPattern) -> bool {
        let is_long = (LARGEST_SHORT_ROW + 1..=LARGEST_PREFETCHED_ROW).contains(&arg.row_bytes());
        is_long && !arg.indirect && !arg.soa && arg.access != Access::Write
    }

    /// What a profile calls a launch.
    pub fn name(&self, has_dropped_colours: bool) -> &'static str {
        match (self.size, has_dropped_colours) {
            (1, false) => "device, in place",
            (1, true) => "device, in place, without colours",
            (_, false) => "device, teams",
            (_, true) => "device, teams, without colours",
        }
    }

    pub(super) fn in_a_block(&self) -> usize {
        teams_in(self.threads, self.size)
    }

    /// The positions of the arguments whose stores are checked for conflicts.
    pub fn checked_arguments(&self) -> impl Iterator<Item = usize> {
        (0..self.reaches.len()).filter(|&position| self.reaches[position] == Reach::Checked)
    }

    pub(super) fn source(&self) -> String {
        let Self { size, interleaved, code, .. } = self;
        let scratch_bytes = scratch_bytes(*code, *size);
        let sizes = format!(
            "namespace lop2 {{ constexpr unsigned TEAM = {size}, INTERLEAVED = {interleaved}, SCRATCH_BYTES = {scratch_bytes}; }}"
        );
        [&sizes, include_str!("team.cuh"), "#line 1 \"lop2-team.cu\"", code.source].join("\n")
    }

    /// What the kernel gets for the argument at `position`, given the pointer or pointers that an ordinary one would.
    pub(super) fn argument(&self, position: usize, arg: &ArgPattern, pointer: &str) -> String {
        let reach = format!("{:?}", self.reaches[position]).to_uppercase();
        let start = if arg.slots > 0 { format!("{pointer}.operator char *()") } else { format!("(char *){pointer}") };
        match arg.kind {
            Kind::Dat => {
                format!("in_place<{reach}>({start}, p.table{position}, Writers{{p.launch.writers, {position}, n[k]}})")
            }
            _ => format!("Contiguous{{{start}}}"),
        }
    }
}

/// Neighbouring teams' scratch starts in the banks where the neighbouring threads' doubles would.
fn scratch_bytes(code: TeamCode, size: usize) -> usize {
    let shift = (size * size_of::<f64>()).next_multiple_of(SCRATCH_ALIGNMENT) % BANK_BYTES;
    if code.scratch_bytes == 0 {
        0
    } else {
        code.scratch_bytes.next_multiple_of(BANK_BYTES) + shift.max(SCRATCH_ALIGNMENT)
    }
}

/// The largest size that leaves a warp as many teams as this one does.
fn size_for(threads: usize) -> usize {
    LARGEST_TEAM / (LARGEST_TEAM / threads)
}

/// How many of its `iterations` a thread runs side by side, so that the last tile is nearly full.
fn interleaved(iterations: usize) -> usize {
    iterations.div_ceil(iterations.div_ceil(MOST_INTERLEAVED).max(1)).max(1)
}

fn teams_in(threads: usize, size: usize) -> usize {
    threads / LARGEST_TEAM * (LARGEST_TEAM / size)
}

/// `None` if the call does not pass the argument as the team's code needs.
fn reach(pattern: &Pattern, facts: &Facts, position: usize) -> Option<Reach> {
    let arg = &pattern.0[position];
    let parameter = facts.parameters[position];
    if arg.kind != Kind::Dat {
        let fits = match (parameter.role, arg.access) {
            _ if arg.kind == Kind::Inactive => true,
            (Role::Read, access) => access == Access::Read,
            (Role::Increment, access) => access == Access::Increment,
            (Role::Extreme, access) => matches!(access, Access::Min | Access::Max),
            (Role::Write, _) => false,
        };
        return fits.then_some(Reach::Plain);
    }
    let are_numbers = arg.retyped.is_none();
    // The code takes different arguments for different memory.
    let is_apart = !pattern.is_aliased(position) || arg.indirect && parameter.role != Role::Read;
    if !is_apart || arg.soa && (parameter.needs_rows || !are_numbers) {
        return None;
    }
    let is_increment = arg.indirect && arg.access == Access::Increment;
    match parameter.role {
        Role::Read if pattern.is_written(position) => Some(Reach::Plain),
        Role::Read => Some(Reach::Unchanging),
        Role::Increment if is_increment || parameter.needs_atomics => {
            (arg.atomic && are_numbers).then_some(Reach::Atomic)
        }
        Role::Write if is_increment && !pattern.needs_colours() => None,
        Role::Write if pattern.is_contested(position) && arg.access == Access::Write => Some(Reach::Checked),
        Role::Increment | Role::Write => Some(Reach::Plain),
        Role::Extreme => None,
    }
}
