//! Runs a loop whose kernel does, or may do, more with an argument than any access mode allows for.

use super::Executor;
use crate::base::{DatId, Result};
use crate::mesh::layout;
use crate::pattern::Reach;
use crate::schedule::{LoopStep, Step};
use crate::store::{Fresh, Place, Store, exchange};
use crate::task::{Care, GlobalArg, Loop, Precaution, refuse_on_ranks};

/// What fills a global whose values the kernel may assign, to show which of them it has.
const UNASSIGNED: u8 = 0xA5;

/// Keeps the ranks' and the device's copies right for such a loop, or finds that no answer can be. Other steps pass through.
pub struct Precautions(pub Box<dyn Executor>);

impl Executor for Precautions {
    fn run(&mut self, any_step: &Step<'_>, store: &mut Store) -> Result<()> {
        let step = match any_step {
            Step::Loop(step) if !step.checked.precautions.is_empty() => step,
            _ => return self.0.run(any_step, store),
        };
        let precautions = &step.checked.precautions;
        let mut kept = Vec::new();
        if store.comm().size() > 1 {
            kept = precautions.iter().map(|it| before_loop(store, step, it)).collect::<Result<_>>()?;
        }
        let doubted = precautions.iter().filter(|it| it.care == Care::Doubted);
        let doubted: Vec<DatId> =
            doubted.filter_map(|it| step.call.args[it.position].dat()).map(|arg| arg.dat).collect();
        // A rank may skip a loop that has no results. It must then stay in step with those that have only read.
        let has_results = step.call.dats().any(|arg| arg.access.writes()) || step.analysis.reduces();
        let before = (!has_results).then(|| fingerprints(store, &doubted)).transpose()?;

        self.0.run(any_step, store)?;

        if has_results || before != Some(fingerprints(store, &doubted)?) {
            for dat in doubted {
                doubt(store, dat);
            }
        }
        // In reverse, as two arguments may be one variable.
        for (precaution, before) in std::iter::zip(precautions, kept).rev() {
            if let Some(before) = before {
                after_loop(store, step, precaution, &before)?;
            }
        }
        Ok(())
    }
}

/// The bytes that a kernel must not change on one rank alone: a global's, or those of a dat's halo.
fn shared_bytes(store: &Store, call: &Loop<'_>, position: usize) -> Vec<u8> {
    match call.args[position].dat() {
        Some(arg) => owned_and_halo(store, arg.dat).1.to_vec(),
        None => call.args[position].global().map(GlobalArg::value).unwrap_or_default(),
    }
}

/// Has copies of a dat renewed before they are used, as a loop on the host may have written it.
fn doubt(store: &mut Store, dat: DatId) {
    if store.comm().size() > 1 {
        store.mesh[dat].stale_halo = true;
    }
    if store.context.open_device.is_some() {
        store.set_fresh(dat, Fresh::Only(Place::Host));
    }
}

/// One for the rows that this rank owns of each dat.
fn fingerprints(store: &mut Store, dats: &[DatId]) -> Result<Vec<u64>> {
    let fingerprint = |&dat: &DatId| {
        store.make_current(dat, Place::Host)?;
        Ok(crate::store::fingerprint(owned_and_halo(store, dat).0))
    };
    dats.iter().map(fingerprint).collect()
}

fn owned_and_halo(store: &Store, id: DatId) -> (&[u8], &[u8]) {
    let dat = &store.mesh[id];
    store.mesh.rows(id).values().split_at(layout::row_start(store.mesh[dat.set].sizes.owned, dat.shape.row_bytes()))
}

/// Collective. Prepares an argument on one of several ranks, and returns what [`after_loop`] needs.
fn before_loop(store: &mut Store, step: &LoopStep<'_>, precaution: &Precaution) -> Result<Option<Vec<u8>>> {
    let LoopStep { call, analysis, .. } = step;
    let position = precaution.position;
    let pattern = &analysis.pattern;
    let arg = &call.args[position];
    let is_written_anyway = |other: &crate::pattern::ArgPattern| {
        other.same_dat_as == pattern.0[position].same_dat_as && other.access.writes()
    };
    match (precaution.care, arg.dat(), arg.global()) {
        (Care::Doubted, ..) if pattern.0.iter().any(is_written_anyway) => Ok(None),
        (Care::Doubted, None, _) => Ok(Some(shared_bytes(store, call, position))),
        // The owner of a row runs all the elements that reach it only if the loop writes through some map.
        (Care::Doubted, Some(dat), _) if dat.via.is_some() && analysis.reach != Reach::Exec => {
            store.make_current(dat.dat, Place::Host)?;
            exchange::begin(store, &analysis.halo_reads, Place::Host)?;
            store.finish_exchanges()?;
            Ok(Some(shared_bytes(store, call, position)))
        }
        (Care::Assigned, _, Some(global)) => {
            let before = shared_bytes(store, call, position);
            global.store(&vec![UNASSIGNED; before.len()]);
            Ok(Some(before))
        }
        (Care::StartsOnce, _, Some(global)) if !store.comm().is_root() && step.across_ranks => {
            let mut zeros = vec![0; global.bytes.len()];
            if let Some(arithmetic) = &global.arithmetic {
                for value in zeros.chunks_exact_mut(global.bytes.len() / global.dim) {
                    arithmetic.zero(value);
                }
            }
            global.store(&zeros);
            Ok(None)
        }
        _ => Ok(None),
    }
}

fn after_loop(store: &mut Store, step: &LoopStep<'_>, precaution: &Precaution, before: &[u8]) -> Result<()> {
    let call = &step.call;
    let Precaution { position, care, misuse } = precaution;
    let mut after = shared_bytes(store, call, *position);
    let (Care::Assigned, Some(global)) = (care, call.args[*position].global()) else {
        return if after == before { Ok(()) } else { refuse_on_ranks(store, call.name, misuse) };
    };
    let value_bytes = before.len() / global.dim;
    let is_unassigned = |value: &[u8]| value.iter().all(|&byte| byte == UNASSIGNED);
    // A further byte says whether two ranks differ.
    after.push(0);
    if step.across_ranks {
        store.comm().all_reduce(&mut after, &|mine, theirs| {
            let (values, differ) = mine.split_at_mut(before.len());
            differ[0] |= theirs[before.len()];
            for (mine, theirs) in values.chunks_exact_mut(value_bytes).zip(theirs.chunks_exact(value_bytes)) {
                if !is_unassigned(theirs) {
                    differ[0] |= u8::from(!is_unassigned(mine) && mine != theirs);
                    mine.copy_from_slice(theirs);
                }
            }
        });
    }
    let ranks_differ = after.pop() != Some(0);
    for (value, old) in after.chunks_exact_mut(value_bytes).zip(before.chunks_exact(value_bytes)) {
        if is_unassigned(value) {
            value.copy_from_slice(old);
        }
    }
    global.store(&after);
    if ranks_differ { refuse_on_ranks(store, call.name, misuse) } else { Ok(()) }
}
