//! The consistency check with which every collective call but a loop starts. All that checks here is collective.

use std::path::Path;

use super::{StepLog, Store, statement, validate};
use crate::base::{DatId, Result, SetId};
use crate::comm::fingerprint;
use crate::comm::in_step::{Statement, compare_layouts};
use crate::mesh::Mesh;
use crate::operator::Operator;

/// What the ranks compare beside a call's arguments.
#[derive(PartialEq)]
enum Scope {
    NewDeclarations,
    WholeMesh,
}

/// Where to note the next loop or collective call, if there are other ranks.
#[inline]
pub fn next_step(store: &mut Store) -> Result<Option<(&StepLog, &Mesh)>> {
    if store.step_log.is_some() {
        // A peer may need what the device has packed to get to the next step.
        store.exchanges.send_packed()?;
    }
    Ok(store.step_log.as_ref().map(|log| (log, &store.mesh)))
}

/// Notes a collective call. Ranks must agree on its `kind`; an error speaks of `call` and its `set`.
fn note_call(store: &mut Store, kind: &str, call: &str, set: Option<SetId>) -> Result<()> {
    if let Some((log, mesh)) = next_step(store)? {
        let describe = || set.map_or(call.to_owned(), |set| format!("{call} on set {:?}", mesh[set].name));
        log.steps.note_call((kind, set), call, describe);
    }
    Ok(())
}

/// Checks only that all ranks are in `call`, on any `set`, and sums their counts. It costs what a barrier does.
pub fn sum(store: &mut Store, call: &str, set: Option<SetId>, count: usize) -> Result<u64> {
    note_call(store, call, call, set)?;
    Ok(store.comm().sum(count))
}

/// Checks that all ranks are in `call`, and have declared the same things.
pub fn check(store: &mut Store, call: &str) -> Result<()> {
    check_arguments(store, call, Statement::default())
}

/// The same, and that all have given the call these arguments.
pub(super) fn check_arguments(store: &mut Store, call: &str, arguments: Statement) -> Result<()> {
    note_call(store, call, call, None)?;
    compare(store, arguments, Scope::NewDeclarations)
}

/// The same, with a dat as the argument.
pub fn check_dat(store: &mut Store, call: &str, dat: DatId) -> Result<()> {
    let Some(log) = &store.step_log else { return Ok(()) };
    // A program may rename a dat, on each rank in its own way.
    check_arguments(store, call, Statement { identity: log.key(dat), ..statement::of_dat(&store.mesh, dat) })
}

/// The same, with an operator's pieces as the arguments.
pub fn check_operator(store: &mut Store, call: &str, operator: &Operator) -> Result<()> {
    let name = &operator.name;
    let pieces = operator.piece_count();
    let text = format!("operator {name:?} ({pieces} pieces, with the fingerprint {:016x})", fingerprint(operator));
    check_arguments(store, call, Statement::new(operator, name, text))
}

/// The same, for a call that sends every set, map and dat, which must then match one for one.
pub fn check_whole_mesh(store: &mut Store, call: &str, arguments: Statement) -> Result<()> {
    note_call(store, call, call, None)?;
    compare(store, arguments, Scope::WholeMesh)
}

/// Checks, after one of those, that all ranks mean the same `contents` of one file. The root finds where they are, so a
/// rank with another file would read or write the wrong bytes.
pub fn check_file(store: &mut Store, file: &Path, contents: &str) -> Result<()> {
    compare(store, Statement::new(contents, file, format!("{contents} of {file:?}")), Scope::NewDeclarations)
}

/// The last checks of a run, unless the program has ended MPI already. Each rank may have `reached` another way to end.
/// Returns whether all are in `op_exit`: a program that ends otherwise may have given up amid its declarations, and is
/// checked no further.
pub fn check_at_end(store: &mut Store, reached: &str) -> Result<bool> {
    if store.comm().size() == 1 || store.comm().has_ended() {
        return Ok(store.comm().size() == 1 && reached == "op_exit");
    }
    note_call(store, "the end", reached, None)?;
    store.finish_exchanges()?;
    let is_orderly = store.comm().sum((reached != "op_exit").into()) == 0;
    if is_orderly {
        compare(store, Statement::default(), Scope::NewDeclarations)?;
        store.context.notices.warn_of_tolerated(reached);
    }
    store.context.notices.gather_warnings(store.comm());
    // No loop has needed these maps, so they are still unchecked.
    let has_global_maps = is_orderly && !store.distribution.has_halos();
    if has_global_maps && compare_layouts(store.comm(), &statement::of_mesh(&store.mesh)).is_ok() {
        validate::global_maps(store)?;
    }
    Ok(is_orderly)
}

fn compare(store: &mut Store, arguments: Statement, scope: Scope) -> Result<()> {
    store.finish_exchanges()?;
    let Store { step_log: Some(log), mesh, distribution, context, .. } = store else { return Ok(()) };
    let comm = &*context.comm;
    let declarations = std::mem::take(&mut log.declarations);
    let are_alike = declarations.are_alike(comm, mesh.sets.len(), &arguments);
    if are_alike && distribution.has_halos() && log.has_ungrouped_sets(mesh) {
        log.form_groups(comm, mesh);
    }
    if scope == Scope::WholeMesh {
        compare_layouts(comm, &statement::of_mesh(mesh))?;
    }
    if !are_alike {
        declarations.report_difference(comm, arguments, |error| context.notices.tolerate(error.to_string()))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::{Options, Target};
    use crate::comm::ThreadComm;
    use crate::comm::in_step::NAMED_DECLARATIONS;
    use crate::context::Context;
    use crate::store::declare;
    use crate::store::distribute::ensure_halos;

    /// What each of three ranks makes of `last_call`, when the last one has declared `odd_names` instead of `names`.
    fn outcomes(lenient: bool, [names, odd_names]: [&[String]; 2], last_call: fn(&mut Store) -> Result<()>) -> String {
        let outcomes = ThreadComm::run(3, |comm| {
            let names = if comm.rank().0 == 2 { odd_names } else { names };
            let context = Context::new(comm, Options { lenient, ..Options::default() }, Target::Sequential)?;
            let mut store = Store::new(&context.into());
            for name in names {
                declare::set(&mut store, name, 1);
            }
            last_call(&mut store)
        });
        assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]), "{outcomes:?}");
        outcomes[0].clone().map_or_else(|error| error.to_string(), |()| "agreed".into())
    }

    #[test]
    fn leniency_covers_names_but_not_what_must_travel() {
        let usual = ["a", "b"].map(String::from);
        let renamed = ["a", "c"].map(String::from);
        assert_eq!(outcomes(false, [&usual, &usual], ensure_halos), "agreed");
        assert!(outcomes(false, [&usual, &renamed], ensure_halos).contains(r#""b" where rank 2 has set "c""#));
        assert_eq!(outcomes(true, [&usual, &renamed], ensure_halos), "agreed");
        assert!(outcomes(true, [&usual, &usual[1..]], ensure_halos).contains(r#"rank 0 has set "a""#));
    }

    #[test]
    fn a_difference_counts_even_if_it_cannot_be_named() {
        let usual = vec![String::new(); NAMED_DECLARATIONS + 2];
        let odd = [&usual[1..], &["odd".to_owned()]].concat();
        assert!(outcomes(false, [&usual, &odd], |store| check(store, "a call")).contains("2 further declarations"));
    }
}
