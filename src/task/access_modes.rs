//! What a kernel does with an argument outranks what its call declares.
//!
//! The plain loop on one process gives the answer. This picks for each argument the access mode that keeps it, and any
//! precaution that the mode alone cannot take.

use super::{Arg, Change, DatArg, GlobalArg, Usage, rules};
use crate::base::{Access, Arithmetic, Result};
use crate::mesh::Role;
use crate::store::Store;

/// What an argument needs if its kernel does, or may do, more with it than any access mode allows for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Care {
    /// The elements run one after another, in the declared order.
    InTurn,
    /// The same, if two of them meet at one of this dat's rows. If it `leaks` into other results, a rank would need to
    /// see each change to its halo at once.
    Ordered { leaks: bool },
    /// This global passes from each element to the next, which ranks cannot do.
    Carried,
    /// This global keeps what the last element assigns. Ranks can tell which that is only if they agree.
    Assigned,
    /// This global has become a sum, and its starting value must not count once for each rank.
    StartsOnce,
    /// This `OP_READ` argument is most likely only read, but may be written.
    Doubted,
}

/// One of those, for one argument.
#[derive(Clone, Debug)]
pub struct Precaution {
    pub position: usize,
    pub care: Care,
    /// Which argument it is, and what the kernel does with it.
    pub misuse: String,
}

/// How an argument is to run.
struct Correction {
    access: Access,
    cares: &'static [Care],
}

fn plainly(access: Access) -> Correction {
    Correction { access, cares: &[] }
}

/// Gives the arguments of the loop `name` the modes that its kernel's `usages` call for. `is_parallel` says whether
/// the kernel is known to have no effects beyond them. It fails where ranks cannot give the plain loop's answer.
pub fn correct_modes(
    store: &Store,
    name: &str,
    args: &mut [Arg],
    usages: &[Usage],
    is_parallel: bool,
) -> Result<Vec<Precaution>> {
    let declared = args.to_vec();
    let mut precautions = Vec::new();
    // An info goes last, as it depends on what has become of its leader.
    let mut positions: Vec<usize> = (0..args.len()).collect();
    positions.sort_by_key(|&position| matches!(declared[position], Arg::Info(..)));
    for position in positions {
        let usage = usages[position].without_infos(position, &declared);
        let (mode, correction) = match &declared[position] {
            Arg::Dat(arg) => (arg.access.to_string(), for_dat(store, *arg, usage, &declared, usages, is_parallel)),
            Arg::Global(global, access) => (access.to_string(), for_global(store, global, *access, usage)),
            Arg::Info(global, leader) if matches!(args[*leader], Arg::Global(_, access) if !is_extreme(access)) => {
                ("an info".to_owned(), for_global(store, global, Access::Read, usage))
            }
            _ => continue,
        };
        // With one copy of each value, nothing can be out of date.
        let is_alone = store.comm().size() == 1 && store.context.open_device.is_none();
        let is_needless = correction.cares.iter().all(|&care| care == Care::Doubted && is_alone);
        if is_needless && declared[position].access() == Some(correction.access) {
            continue;
        }
        let what =
            declared[position].dat().map_or("a global".into(), |it| format!("dat {:?}", store.mesh[it.dat].name));
        let misuse = format!("argument {position}: {what} is passed as {mode}, but the kernel {}", usage.deed());
        if correction.cares.contains(&Care::Carried) && store.comm().size() > 1 {
            refuse_on_ranks(store, name, &misuse)?;
            continue;
        }
        precautions.extend(correction.cares.iter().map(|&care| Precaution { position, care, misuse: misuse.clone() }));
        args[position] = match declared[position].clone() {
            Arg::Dat(arg) => Arg::Dat(DatArg { access: correction.access, ..arg }),
            Arg::Global(global, _) | Arg::Info(global, _) => Arg::Global(global, correction.access),
            other => other,
        };
    }
    Ok(precautions)
}

/// Stops, unless `LOP2_CHECK` is there to see whether the kernel really does it.
pub fn refuse_on_ranks(store: &Store, name: &str, misuse: &str) -> Result<()> {
    if !store.context.options.check {
        store
            .context
            .notices
            .tolerate(format!("{misuse}, so several ranks cannot give the answer of one; change the kernel"))?;
        store.context.notices.warn_of_tolerated(format_args!("loop {name:?}"));
    }
    Ok(())
}

fn for_dat(store: &Store, arg: DatArg, usage: Usage, all: &[Arg], usages: &[Usage], is_parallel: bool) -> Correction {
    // Such a stencil has no exec halo, so the owner of a row cannot run all that write it.
    let cannot_write = arg.via.is_some_and(|via| store.mesh[via.map].role == Role::ReadOnly);
    let holder = store.mesh.holder(arg.dat);
    let sharing = std::iter::zip(all, usages)
        .filter_map(|(other, usage)| Some((other.dat().filter(|it| store.mesh.holder(it.dat) == holder)?, *usage)));
    let is_constant = sharing.clone().all(|(_, other)| other.change == Change::None);
    let access = match (arg.access, usage.change) {
        // Ranks then leave out the exec halo, which a kernel with effects elsewhere would show.
        (_, Change::None) if is_parallel && (is_constant || usage.is_blind()) => return plainly(Access::Read),
        (Access::ReadWrite, _) | (Access::Read, Change::None) => return plainly(arg.access),
        (_, Change::None) => return plainly(if usage.is_blind() { arg.access } else { Access::ReadWrite }),
        // To run the exec halo, as `OP_RW` does, would repeat the effects that the kernel may have elsewhere.
        (Access::Read, Change::Unread) => return Correction { access: Access::Read, cares: &[Care::Doubted] },
        (Access::Read, change) if cannot_write || change == Change::Unseen && !is_parallel => {
            return Correction { access: Access::Read, cares: &[Care::Doubted, Care::InTurn] };
        }
        (_, Change::Unread) => return plainly(arg.access),
        (_, Change::Unseen) if !usage.leaks() => return plainly(Access::ReadWrite),
        (Access::Increment, Change::Adds) if usage.is_blind() => return plainly(arg.access),
        (Access::Write, _) if usage.only_assigns() => return plainly(arg.access),
        (Access::Write, _) if usage.starts_afresh() => return plainly(Access::ReadWrite),
        // The program's own types may add as they like.
        (Access::Increment, Change::Updates) if store.mesh[arg.dat].shape.scalar().is_none() => {
            return plainly(Access::ReadWrite);
        }
        (Access::Read, Change::Adds) if usage.is_blind() => Access::Increment,
        _ => Access::ReadWrite,
    };
    let sees_changes = |it: Usage| it.leaks() || it.change == Change::None && !it.is_blind();
    let commutes = matches!(usage.change, Change::Adds | Change::Lowers | Change::Raises | Change::Flags(_))
        && sharing.clone().all(|(_, other)| other.change == usage.change || other.change == Change::None);
    let cares: &[Care] = match () {
        _ if sharing.clone().all(|(other, _)| other.via.is_none()) => &[],
        _ if sharing.clone().any(|(_, other)| sees_changes(other)) => &[Care::Ordered { leaks: true }],
        _ if commutes => &[],
        _ => &[Care::Ordered { leaks: false }],
    };
    Correction { access, cares }
}

fn for_global(store: &Store, global: &GlobalArg, declared: Access, usage: Usage) -> Correction {
    let is_logical = matches!(&global.arithmetic, Some(Arithmetic::User(user)) if user.is_logical());
    let is_plain = is_logical || matches!(global.arithmetic, Some(Arithmetic::Scalar(_)));
    let is_reduction = declared == Access::Increment || is_extreme(declared);
    let can = |access| rules::check_reduction(&Arg::Global(global.clone(), access)).is_ok();
    let in_doubt = match declared {
        Access::Read if store.comm().size() > 1 => Correction { access: declared, cares: &[Care::Doubted] },
        _ if store.comm().size() > 1 || usage.change == Change::Unread => plainly(declared),
        _ => Correction { access: Access::ReadWrite, cares: &[Care::InTurn] },
    };
    match (declared, usage.change) {
        (Access::ReadWrite | Access::Write | Access::Work, Change::None) => plainly(Access::Read),
        (Access::ReadWrite, _) => plainly(declared),
        (Access::Increment, Change::None) if !usage.is_blind() => plainly(Access::Read),
        (_, Change::None) => plainly(declared),
        (Access::Work, _) if usage.starts_afresh() => plainly(declared),
        (Access::Write, Change::Flags(_) | Change::Assigns) if !usage.leaks() => plainly(declared),
        // The program's own types may add and compare as they like.
        (_, change) if is_reduction && !is_plain && !matches!(change, Change::Flags(_) | Change::Assigns) => {
            plainly(declared)
        }
        (_, Change::Unseen | Change::Unread) if !usage.leaks() => in_doubt,
        (Access::Write, _) if usage.assigns_first => in_doubt,
        (_, Change::Updates) if usage.resembles == Some(declared) && !usage.leaks() => in_doubt,
        (Access::Increment, Change::Adds) if usage.is_blind() => plainly(declared),
        (Access::Increment, Change::Raises) if is_logical && usage.is_blind() => plainly(declared),
        (_, Change::Adds) if usage.is_blind() && can(Access::Increment) => {
            Correction { access: Access::Increment, cares: &[Care::StartsOnce] }
        }
        (_, Change::Lowers) if !usage.leaks() && can(Access::Min) => plainly(Access::Min),
        (_, Change::Raises) if !usage.leaks() && can(Access::Max) => plainly(Access::Max),
        (_, Change::Flags(_)) if !usage.leaks() => plainly(Access::Write),
        (_, Change::Assigns) if usage.only_assigns() && is_plain => {
            Correction { access: Access::ReadWrite, cares: &[Care::InTurn, Care::Assigned] }
        }
        _ => Correction { access: Access::ReadWrite, cares: &[Care::InTurn, Care::Carried] },
    }
}
fn is_extreme(access: Access) -> bool {
    matches!(access, Access::Min | Access::Max)
}
