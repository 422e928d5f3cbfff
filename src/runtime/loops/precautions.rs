//! Runs a loop whose kernel does, or may do, more with an argument than any access mode allows for.

use super::super::{Fresh, Place, Runtime, edits};
use super::{Analysis, Arg, Kernel, Label, Loop};
use crate::base::{DatId, Result};
use crate::mesh::layout;
use crate::plan::Reach;

/// What fills a global whose values the kernel may assign, to show which of them it has.
const UNASSIGNED: u8 = 0xA5;

/// What an argument needs beyond its mode.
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
    pub(super) position: usize,
    pub(super) care: Care,
    /// Which argument it is, and what the kernel does with it.
    pub(super) misuse: String,
}

impl Precaution {
    /// Whether it keeps the loop on one thread, whatever the mesh.
    pub fn is_in_turn(&self) -> bool {
        self.care == Care::InTurn
    }

    /// Which argument needs it, and why.
    pub fn misuse(&self) -> &str {
        &self.misuse
    }
}

impl Runtime {
    /// Collective. As [`Self::run_loop`], with the precautions from [`Self::correct_modes`].
    pub fn run_with_precautions<'a>(
        &mut self,
        call: &Loop<'_>,
        analysis: &Analysis,
        mut kernel: Kernel<'a>,
        precautions: &'a [Precaution],
    ) -> Result<()> {
        for Precaution { position, care, misuse } in precautions {
            let is_in_turn = match *care {
                Care::Ordered { .. } => {
                    call.args.iter().filter_map(Arg::via).try_for_each(|via| self.settle_map(via.map))?;
                    self.elements_meet(call, analysis, *position)
                }
                care => care == Care::InTurn,
            };
            if is_in_turn && *care == (Care::Ordered { leaks: true }) && self.comm.size() > 1 {
                self.refuse_on_ranks(call.name, misuse)?;
            }
            if is_in_turn && (kernel.threaded || kernel.device.is_some()) {
                let advice = match call.args[*position] {
                    Arg::Dat(_) => "if any order will do, pass it as OP_RW",
                    _ => "make it a plain sum, minimum or maximum, with op_arg_info for what goes with one",
                };
                self.notice(format!(
                    "{}loop {:?} runs on one CPU thread: {misuse}; {advice}",
                    kernel.label.site, call.name
                ));
            }
            if is_in_turn {
                let label = Label { why_not_faster: Some(misuse), ..kernel.label };
                kernel = Kernel { threaded: false, device: None, in_declared_order: true, label, ..kernel };
            }
        }
        let mut kept = Vec::new();
        if self.comm.size() > 1 {
            kept = precautions.iter().map(|it| self.before_loop(call, analysis, it)).collect::<Result<_>>()?;
        }
        let doubted = precautions.iter().filter(|it| it.care == Care::Doubted);
        let doubted: Vec<DatId> = doubted.filter_map(|it| call.args[it.position].dat()).map(|arg| arg.dat).collect();
        // A rank may skip a loop that has no results. It must then stay in step with those that have only read.
        let has_results = call.dats().any(|arg| arg.access.writes()) || analysis.record.folded_bytes() > 0;
        let fingerprints = (!has_results).then(|| self.fingerprints(&doubted)).transpose()?;
        self.run_loop(call, analysis, &kernel)?;
        if has_results || fingerprints != Some(self.fingerprints(&doubted)?) {
            doubted.into_iter().for_each(|dat| self.doubt(dat));
        }
        // In reverse, as two arguments may be one variable.
        for (precaution, before) in std::iter::zip(precautions, kept).rev() {
            if let Some(before) = before {
                self.after_loop(call, precaution, &before)?;
            }
        }
        Ok(())
    }

    /// Has copies of a dat renewed before they are used, as a loop on the host may have written it.
    fn doubt(&mut self, dat: DatId) {
        if self.comm.size() > 1 {
            self.set_stale_halo(dat, true);
        }
        if self.accelerator.is_some() {
            self.set_fresh(dat, Fresh::Only(Place::Host));
        }
    }

    /// One for the rows that this rank owns of each dat.
    fn fingerprints(&mut self, dats: &[DatId]) -> Result<Vec<u64>> {
        let fingerprint = |&dat: &DatId| {
            self.make_current(dat, Place::Host)?;
            Ok(edits::fingerprint(self.owned_and_halo(dat).0))
        };
        dats.iter().map(fingerprint).collect()
    }

    fn owned_and_halo(&self, id: DatId) -> (&[u8], &[u8]) {
        let dat = &self.mesh[id];
        self.mesh.rows(id).values().split_at(layout::row_start(self.mesh[dat.set].sizes.owned, dat.shape.row_bytes()))
    }

    /// The bytes that a kernel must not change on one rank alone: a global's, or those of a dat's halo.
    fn shared_bytes(&self, call: &Loop<'_>, position: usize) -> Vec<u8> {
        match (call.args[position].dat(), call.args[position].global()) {
            (Some(arg), _) => self.owned_and_halo(arg.dat).1.to_vec(),
            (_, global) => global.iter().flat_map(|it| it.bytes).map(std::cell::Cell::get).collect(),
        }
    }

    /// Collective. Prepares an argument on one of several ranks, and returns what [`Self::after_loop`] needs.
    fn before_loop(
        &mut self,
        call: &Loop<'_>,
        analysis: &Analysis,
        precaution: &Precaution,
    ) -> Result<Option<Vec<u8>>> {
        let position = precaution.position;
        let pattern = &analysis.pattern;
        let arg = &call.args[position];
        let is_written_anyway = |other: &crate::pattern::ArgPattern| {
            other.same_dat_as == pattern.0[position].same_dat_as && other.access.writes()
        };
        match (precaution.care, arg.dat(), arg.global()) {
            (Care::Doubted, ..) if pattern.0.iter().any(is_written_anyway) => Ok(None),
            (Care::Doubted, None, _) => Ok(Some(self.shared_bytes(call, position))),
            // The owner of a row runs all the elements that reach it only if the loop writes through some map.
            (Care::Doubted, Some(dat), _) if dat.via.is_some() && analysis.reach != Reach::Exec => {
                self.make_current(dat.dat, Place::Host)?;
                let account = self.times.id(call.name);
                self.begin_exchange(&analysis.halo_reads, Place::Host, Some(account))?;
                self.finish_exchanges()?;
                Ok(Some(self.shared_bytes(call, position)))
            }
            (Care::Assigned, _, Some(global)) => {
                let before = self.shared_bytes(call, position);
                global.store(&vec![UNASSIGNED; before.len()]);
                Ok(Some(before))
            }
            (Care::StartsOnce, _, Some(global)) if !self.comm.is_root() && !self.options.skip_rank_reductions => {
                let mut zeros = vec![0; global.bytes.len()];
                if let Some(arithmetic) = &global.arithmetic {
                    zeros.chunks_exact_mut(global.bytes.len() / global.dim).for_each(|value| arithmetic.zero(value));
                }
                global.store(&zeros);
                Ok(None)
            }
            _ => Ok(None),
        }
    }

    fn after_loop(&mut self, call: &Loop<'_>, precaution: &Precaution, before: &[u8]) -> Result<()> {
        let Precaution { position, care, misuse } = precaution;
        let mut after = self.shared_bytes(call, *position);
        let (Care::Assigned, Some(global)) = (care, call.args[*position].global()) else {
            return if after == before { Ok(()) } else { self.refuse_on_ranks(call.name, misuse) };
        };
        let value_bytes = before.len() / global.dim;
        let is_unassigned = |value: &[u8]| value.iter().all(|&byte| byte == UNASSIGNED);
        // A further byte says whether two ranks differ.
        after.push(0);
        if !self.options.skip_rank_reductions {
            self.comm().all_reduce(&mut after, &|mine, theirs| {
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
        if ranks_differ { self.refuse_on_ranks(call.name, misuse) } else { Ok(()) }
    }
}
