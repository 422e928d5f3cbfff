//! Notes each loop and operator, so that the communicator can find ranks that are out of step.
//!
//! All ranks must run a loop with a reduction. One that writes dats must be run by the ranks that have elements in it.
//! Any rank may skip one that only reads. Whichever it is, the halos that a rank expects must be those that are sent.

use std::fmt::Write;
use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::{Arg, KernelIdentity, Loop, Task, Work};
use crate::base::{Access, DatId, Result};
use crate::comm::fingerprint;
use crate::comm::in_step::{Identity, LoopNote, Participants};
use crate::mesh::Mesh;
use crate::store::consistency::next_step;
use crate::store::{StepLog, Store, distribute};

/// Notes a task that is a step by itself.
#[inline]
pub fn note_task(store: &mut Store, task: &Task) -> Result<()> {
    match &task.work {
        Work::Loop(work) => note_loop(store, &work.call(&task.name), work.checked.identity, work.reduces_over_ranks()),
        Work::Operator(application) => note_operator(store, &task.name, &application.dats),
    }
}

/// Notes one of our loops.
#[inline]
pub fn note_loop(store: &mut Store, call: &Loop<'_>, kernel: KernelIdentity, reduces: bool) -> Result<()> {
    let Some((log, mesh)) = next_step(store)? else { return Ok(()) };
    log.steps.note_loop(note_of(log, call, kernel, reduces), || describe_loop(mesh, call));
    Ok(())
}

/// What [`note_loop`] notes.
pub fn note_of(log: &StepLog, call: &Loop<'_>, kernel: KernelIdentity, reduces: bool) -> LoopNote {
    let name = if kernel.is_nameless { kernel.offset } else { fingerprint(call.name) };
    LoopNote {
        participants: if reduces { Participants::All } else { writers_of(call).unwrap_or(Participants::Any) },
        identity: Identity { arguments: arguments_of(log, call), name, code: kernel.offset },
        results: reduces.then(|| results_of(call.args)),
    }
}

/// Collective if halos are yet to be built. Notes a loop that the program runs itself.
pub fn note_hand_run_loop(store: &mut Store, call: &Loop<'_>) -> Result<()> {
    distribute::ensure_halos(store)?;
    let Some((log, mesh)) = next_step(store)? else { return Ok(()) };
    // Its kernel is unknown, so its name must match, but for any rank's number in it.
    let mut name = FxHasher::default();
    for byte in call.name.bytes().filter(|byte| !byte.is_ascii_digit()) {
        name.write_u8(byte);
    }
    let identity = Identity { arguments: arguments_of(log, call), name: name.finish(), code: name.finish() };
    let describe = || describe_loop(mesh, call);
    match writers_of(call) {
        Some(participants) => log.steps.note_loop(LoopNote { participants, identity, results: None }, describe),
        None => log.steps.note_skippable_loop(StepLog::group(call.set, call.reach()), identity, describe),
    }
    Ok(())
}

/// Notes a reduction that the program asks for itself. No rank may have skipped the loop before it.
pub fn note_hand_run_reduction(store: &mut Store, args: &[Arg]) -> Result<()> {
    let Some((log, mesh)) = next_step(store)? else { return Ok(()) };
    log.steps.count_skippable_loop();
    log.steps.note_call(results_of(args), (), || format!("op_mpi_reduce ({})", describe_args(mesh, args)));
    Ok(())
}

fn note_operator(store: &mut Store, name: &str, dats: &[DatId]) -> Result<()> {
    let Some((log, mesh)) = next_step(store)? else { return Ok(()) };
    let arguments = dats.iter().fold(fingerprint(name), |so_far, &dat| fingerprint((so_far, log.key(dat))));
    let identity = Identity { arguments, ..Identity::default() };
    log.steps.note_loop(LoopNote { participants: Participants::All, identity, results: None }, || {
        let dats: Vec<String> = dats.iter().map(|&dat| format!("{:?}", mesh[dat].name)).collect();
        format!("operator {name:?} ({})", dats.join(", "))
    });
    Ok(())
}

/// A vector argument counts as its slots, as which some generated code passes it.
fn arguments_of(log: &StepLog, call: &Loop<'_>) -> u64 {
    let mut hasher = FxHasher::default();
    call.set.hash(&mut hasher);
    for arg in call.dats() {
        let Some(via) = arg.via else {
            (log.key(arg.dat), arg.access).hash(&mut hasher);
            continue;
        };
        for slot in via.slots() {
            (log.key(arg.dat), arg.access, via.map, slot).hash(&mut hasher);
        }
    }
    hasher.finish()
}

/// The ranks that must run a loop for the sake of the dats that it writes, if it writes any.
fn writers_of(call: &Loop<'_>) -> Option<Participants> {
    call.dats().any(|arg| arg.access.writes()).then(|| StepLog::group(call.set, call.reach()))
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
