//! Notes each loop and collective call, so that the communicator can find ranks that are out of step.
//!
//! All ranks must run a loop with a reduction. One that writes dats must be run by the ranks that have elements in it.
//! Any rank may skip one that only reads. Whichever it is, the halos that a rank expects must be those that are sent.

use std::fmt::Write;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use rustc_hash::FxHasher;

use super::{Statement, Store};
use crate::base::{Access, DatId, Result, SetId};
use crate::comm::in_step::{Identity, Participants, Steps};
use crate::comm::{MessageBuffer, fingerprint};
use crate::mesh::Mesh;
use crate::pattern::{Reach, Section};
use crate::task::{Arg, Loop};

/// The reaches that tell a set's groups of ranks apart: a rank that owns nothing may still have an exec halo.
const REACHES: [Reach; 2] = [Reach::Owned, Reach::Exec];

/// What tells a kernel from others, alike on all ranks that run one executable.
#[derive(Clone, Copy, Debug, Default)]
pub struct KernelMark {
    /// Where its code is in its file.
    pub offset: u64,
    /// Whether the loop's name is only a number that the library has given it.
    pub is_nameless: bool,
}

/// The steps of a rank that has others to keep up with.
pub struct Pace {
    steps: Rc<Steps>,
    /// The loop that the program is running itself, if it writes no dat. It counts if a reduction follows.
    reading_loop: Option<(Participants, Identity)>,
    /// For each dat, what it is known by on all ranks. Its id will not do, since ranks may free dats at different times.
    marks: Vec<u64>,
    declared_dats: u64,
}

impl Pace {
    pub fn new(steps: Rc<Steps>) -> Self {
        Self { steps, reading_loop: None, marks: Vec::new(), declared_dats: 0 }
    }
}

impl Store {
    /// Where to note the next step, if there are other ranks.
    fn next_step(&mut self) -> Result<Option<(&mut Pace, &Mesh)>> {
        if self.pace.is_some() {
            // A message is stamped when it is sent, and belongs to the step that has packed it.
            self.exchanges.send_packed()?;
        }
        Ok(self.pace.as_mut().map(|pace| (pace, &self.mesh)))
    }

    /// Notes a new dat, which is known by how many came before it.
    pub(super) fn note_dat(&mut self, dat: DatId) {
        let Some(pace) = &mut self.pace else { return };
        pace.declared_dats += 1;
        pace.marks.resize(pace.marks.len().max(dat.0 + 1), 0);
        // Under `LOP2_LENIENT`, ranks need not declare the same temporary dats.
        pace.marks[dat.0] = if pace.steps.is_lenient() { dat.0 as u64 } else { pace.declared_dats };
    }

    /// Has a temporary dat known by its name instead, so that a loop stays the same step when the dat is made anew.
    pub(super) fn note_temporary(&mut self, dat: DatId) {
        if let Some(pace) = self.pace.as_mut().filter(|pace| !pace.steps.is_lenient()) {
            pace.marks[dat.0] = fingerprint(&self.mesh[dat].name);
        }
    }

    /// What a dat is known by on all ranks.
    pub(super) fn mark_of(&self, dat: DatId) -> u64 {
        self.pace.as_ref().map_or(0, |pace| pace.marks[dat.0])
    }

    /// Notes a collective call. Ranks must agree on its `kind`; an error speaks of `call` and its `set`.
    pub(super) fn note_call(&mut self, kind: &str, call: &str, set: Option<SetId>) -> Result<()> {
        let Some((pace, mesh)) = self.next_step()? else { return Ok(()) };
        let describe = || set.map_or(call.to_owned(), |set| format!("{call} on set {:?}", mesh[set].name));
        pace.reading_loop = None;
        pace.steps.note_call((kind, set), call, describe);
        Ok(())
    }

    /// Collective if halos are yet to be built. Notes one of our loops.
    pub fn note_loop(&mut self, call: &Loop<'_>, mark: KernelMark, reduces: bool) -> Result<()> {
        self.ensure_halos()?;
        let Some((pace, mesh)) = self.next_step()? else { return Ok(()) };
        let KernelMark { offset, is_nameless } = mark;
        let name = if is_nameless { offset } else { fingerprint(call.name) };
        let identity = Identity { arguments: pace.arguments_of(call), name, code: offset };
        let participants = if reduces { Participants::All } else { writers_of(call).unwrap_or(Participants::Any) };
        pace.reading_loop = None;
        pace.steps.note_loop(participants, identity, || describe_loop(mesh, call));
        if reduces {
            pace.steps.note_reduction(results_of(call.args));
        }
        Ok(())
    }

    /// Collective if halos are yet to be built. Notes a loop that the program runs itself.
    pub fn note_own_loop(&mut self, call: &Loop<'_>) -> Result<()> {
        self.ensure_halos()?;
        let Some((pace, mesh)) = self.next_step()? else { return Ok(()) };
        // Its kernel is unknown, so its name must match, but for any rank's number in it.
        let mut name = FxHasher::default();
        call.name.bytes().filter(|byte| !byte.is_ascii_digit()).for_each(|byte| name.write_u8(byte));
        let identity = Identity { arguments: pace.arguments_of(call), name: name.finish(), code: name.finish() };
        let writers = writers_of(call);
        pace.reading_loop = writers.is_none().then(|| (group_of(call), identity));
        pace.steps.note_loop(writers.unwrap_or(Participants::Any), identity, || describe_loop(mesh, call));
        Ok(())
    }

    /// Notes a reduction that the program asks for itself.
    pub fn note_own_reduction(&mut self, args: &[Arg]) -> Result<()> {
        let Some((pace, mesh)) = self.next_step()? else { return Ok(()) };
        if let Some((participants, identity)) = pace.reading_loop.take() {
            pace.steps.count_loop(participants, identity);
        }
        pace.steps.note_call(results_of(args), (), || format!("op_mpi_reduce ({})", describe_args(mesh, args)));
        Ok(())
    }

    /// Notes an application of the operator `name`.
    pub fn note_operator(&mut self, name: &str, dats: &[DatId]) -> Result<()> {
        let Some((pace, mesh)) = self.next_step()? else { return Ok(()) };
        let arguments = dats.iter().fold(fingerprint(name), |so_far, dat| fingerprint((so_far, pace.marks[dat.0])));
        let identity = Identity { arguments, ..Identity::default() };
        pace.reading_loop = None;
        pace.steps.note_loop(Participants::All, identity, || {
            let dats: Vec<String> = dats.iter().map(|&dat| format!("{:?}", mesh[dat].name)).collect();
            format!("operator {name:?} ({})", dats.join(", "))
        });
        Ok(())
    }

    /// Collective. Finds, for each set, the ranks that have elements to run. All ranks must have the same sets.
    pub(super) fn form_loop_groups(&self) {
        let Some(pace) = &self.pace else { return };
        let runs_any = |sizes| REACHES.map(|reach| Section::Exec.elements(sizes, reach).end > 0);
        let memberships: Vec<bool> = self.mesh.sets.iter().flat_map(|set| runs_any(set.sizes)).collect();
        pace.steps.form_groups(self.comm(), &memberships);
    }

    /// Whether sets have been declared since [`Self::form_loop_groups`]. Loops on them are not compared meanwhile.
    pub(super) fn has_ungrouped_sets(&self) -> bool {
        self.has_halos() && self.pace.iter().any(|pace| pace.steps.group_count() < REACHES.len() * self.mesh.sets.len())
    }
}

impl Pace {
    /// A vector argument counts as its slots, as which some generated code passes it.
    fn arguments_of(&self, call: &Loop<'_>) -> u64 {
        let mut hasher = FxHasher::default();
        call.set.hash(&mut hasher);
        for arg in call.dats() {
            match arg.via {
                Some(via) => {
                    via.slots().for_each(|slot| (self.marks[arg.dat.0], arg.access, via.map, slot).hash(&mut hasher))
                }
                None => (self.marks[arg.dat.0], arg.access).hash(&mut hasher),
            }
        }
        hasher.finish()
    }

    /// Notes a halo exchange of `dats`. The outgoing and the incoming bag come with each segment's dat and first byte.
    pub(super) fn note_halos<S>(
        &self,
        mesh: &Mesh,
        dats: impl Iterator<Item = DatId> + Clone,
        bags: [(&mut MessageBuffer, S); 2],
    ) where
        S: Iterator<Item = (DatId, usize)>,
    {
        let [outgoing, incoming] = bags.map(|(bag, segments)| {
            // Under `LOP2_LENIENT`, a dat's mark may differ from rank to rank.
            for (dat, start) in segments.filter(|_| !self.steps.is_lenient()) {
                let parcel = bag.messages.partition_point(|(_, bytes)| bytes.start <= start) - 1;
                bag.labels[parcel] = fingerprint((bag.labels[parcel], self.marks[dat.0]));
            }
            &*bag
        });
        let mut all = FxHasher::default();
        dats.clone().for_each(|dat| (self.marks[dat.0], mesh[dat].shape.row_bytes()).hash(&mut all));
        self.steps.note_halos([outgoing, incoming], all.finish(), || {
            let dats: Vec<String> = dats.map(|dat| Statement::of_dat(mesh, dat).text().to_owned()).collect();
            format!("the halo exchange of {}", dats.join(" and "))
        });
    }
}

fn group_of(call: &Loop<'_>) -> Participants {
    Participants::Group(REACHES.len() * call.set.0 + usize::from(call.reach() == Reach::Exec))
}

/// The ranks that must run a loop for the sake of the dats that it writes, if it writes any.
fn writers_of(call: &Loop<'_>) -> Option<Participants> {
    call.dats().any(|arg| arg.access.writes()).then(|| group_of(call))
}

/// The layout of the globals that are combined over the ranks.
fn results_of(args: &[Arg]) -> u64 {
    let mut hasher = FxHasher::default();
    for arg in args {
        match arg {
            Arg::Global(_, Access::Read | Access::Work) => {}
            Arg::Global(global, access) => (access, global.dim, global.bytes.len()).hash(&mut hasher),
            Arg::Info(global, _) => global.bytes.len().hash(&mut hasher),
            Arg::Dat(_) | Arg::Index(_) | Arg::Inactive(_) => {}
        }
    }
    hasher.finish()
}

fn describe_loop(mesh: &Mesh, call: &Loop<'_>) -> String {
    let name = if call.name.is_empty() { "a loop".to_owned() } else { format!("loop {:?}", call.name) };
    format!("{name} on set {:?} ({})", mesh[call.set].name, describe_args(mesh, call.args))
}

fn describe_args(mesh: &Mesh, args: &[Arg]) -> String {
    let describe = |arg: &Arg| match arg {
        Arg::Dat(arg) => {
            let mut text = format!("{} {:?}", arg.access, mesh[arg.dat].name);
            if let Some(via) = arg.via {
                _ = write!(text, " via {:?}[{}]", mesh[via.map].name, via.slot);
            }
            Some(text)
        }
        Arg::Global(global, access) => Some(format!("{access} global of {} bytes", global.bytes.len())),
        Arg::Index(_) | Arg::Info(..) | Arg::Inactive(_) => None,
    };
    args.iter().filter_map(describe).collect::<Vec<_>>().join(", ")
}
