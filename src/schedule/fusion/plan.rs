//! The kernels that are worth trying for a chain, and the choice among them.

use std::cell::Cell;
use std::rc::Rc;

use super::arrangement::Arrangement;
use super::forms::{self, Form, Gathering, Prospect};
use super::grouping::{Group, Grouping};
use super::inverse::Census;
use super::kernel::{KernelPlan, Surroundings};
use super::member::{MapSlot, Member};
use super::values::Values;
use crate::mesh::Mesh;

/// A kernel must beat its loops by more than the clock's noise, as it takes memory too.
const MARGIN: f64 = 0.98;
/// A loop with longer rows may do better with teams than as a kernel of one stage.
const LONGEST_SHORT_ROW: usize = 64;

/// The ways in which a chain is cut: the worst gathers that each has, and whether reductions may share a kernel with
/// those. A reduction takes registers that a gather may not have to spare.
const CUTS: [(Prospect, bool); 3] = [(Prospect::Cheap, true), (Prospect::Open, true), (Prospect::Open, false)];

/// What a rank's fused kernels may do.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    /// Whether each row must take its increments in the declared order.
    pub is_reproducible: bool,
    /// Whether a stage may add through maps by atomics.
    pub allows_atomics: bool,
}

#[derive(Debug, Default)]
pub struct FusionPlan {
    pub loops: usize,
    pub kernels: Vec<Rc<KernelPlan>>,
    /// For each of the `CUTS`, its kernels in their order.
    pub candidates: [Vec<usize>; CUTS.len()],
    /// Kernels of one loop in place. Each is no faster than that, but its stores can be skipped or go to the other copy.
    pub singles: Vec<usize>,
    /// Whether it has no kernels, or timing has found them all slower than their loops.
    pub is_useless: Cell<bool>,
}

impl FusionPlan {
    /// `census` counts the visits through some sides.
    pub fn new(
        members: &[Member<'_>],
        mesh: &Mesh,
        rules: Rules,
        mut census: impl FnMut(&[MapSlot]) -> Rc<Census>,
    ) -> Self {
        let Rules { is_reproducible, allows_atomics } = rules;
        let gathering = |member| forms::gathering(member, mesh, is_reproducible, &mut census).map(Rc::new);
        let gatherings: Vec<Option<Rc<Gathering>>> = members.iter().map(gathering).collect();
        let around = Surroundings { members, values: &Values::along(members, mesh), mesh };
        let mut plan = Self { loops: members.len(), ..Self::default() };
        for (candidate, (worst, joins_results)) in CUTS.into_iter().enumerate() {
            let form = |(member, gathering): (&Member<'_>, &Option<Rc<Gathering>>)| match gathering {
                Some(gathering) if gathering.prospect <= worst => Some(Form::Gathered(Rc::clone(gathering))),
                _ => forms::can_run_in_place(member, mesh, allows_atomics).then_some(Form::InPlace),
            };
            let forms: Vec<_> = members.iter().zip(&gatherings).map(form).collect();
            let groups = Grouping { members, forms: &forms, mesh, is_reproducible, joins_results }.groups();
            for group in groups.iter().filter(|group| mesh[group.set].sizes.owned > 0) {
                if may_gain(group, members, is_reproducible) {
                    let kernel = plan.intern(KernelPlan::new(group, &around));
                    plan.candidates[candidate].push(kernel);
                } else if is_light(group, members) {
                    let kernel = plan.intern(KernelPlan::new(group, &around));
                    plan.singles.push(kernel);
                }
            }
        }
        plan.keep_useful_singles();
        plan.is_useless.set(plan.candidates.iter().all(Vec::is_empty));
        plan
    }

    fn intern(&mut self, kernel: KernelPlan) -> usize {
        self.kernels.iter().position(|known| **known == kernel).unwrap_or_else(|| {
            self.kernels.push(Rc::new(kernel));
            self.kernels.len() - 1
        })
    }

    /// Leaves out those that neither candidate has a use for, so that they are not compiled.
    fn keep_useful_singles(&mut self) {
        let arrangements = self.candidates.each_ref().map(|kernels| self.arrange(kernels, |_| true));
        self.singles.sort_unstable();
        self.singles.dedup();
        self.singles.retain(|&single| arrangements.iter().flat_map(|it| &it.0).any(|it| it.kernel == single));
    }

    /// How the `chosen` kernels run, with those of the singles that help them and are ready.
    pub fn arrange(&self, chosen: &[usize], is_ready: impl Fn(usize) -> bool) -> Arrangement {
        Arrangement::new(&self.kernels, chosen, self.singles.iter().copied().filter(|&single| is_ready(single)))
    }

    /// The kernels that run the chain soonest, in their order, given the seconds of each kernel with its hoisted loops
    /// and of each loop by itself. That is a shortest path, so it may take some from each candidate.
    pub fn fastest(&self, of_kernels: &[f64], of_loops: &[f64]) -> Vec<usize> {
        let mut best: Vec<(f64, Vec<usize>)> = vec![(0.0, Vec::new())];
        for (at, seconds) in of_loops.iter().enumerate() {
            let mut to_here = (best[at].0 + MARGIN * seconds, best[at].1.clone());
            for (number, kernel) in self.kernels.iter().enumerate().filter(|(_, it)| it.loops.end == at + 1) {
                let (before, path) = &best[kernel.loops.start];
                if before + of_kernels[number] < to_here.0 {
                    to_here = (before + of_kernels[number], [path, &[number][..]].concat());
                }
            }
            best.push(to_here);
        }
        best.swap_remove(of_loops.len()).1
    }
}

/// Whether a kernel could beat its loops. One loop alone can as a gather, unless it is a boundary's with atomics.
fn may_gain(group: &Group, members: &[Member<'_>], is_reproducible: bool) -> bool {
    match &group.stages[..] {
        [(_, Form::InPlace)] => false,
        [(at, Form::Gathered(gathering))] => {
            gathering.prospect == Prospect::Open || is_reproducible || members[*at].pattern.needs_colours()
        }
        _ => true,
    }
}

/// Whether it is one loop that has no other forms to be tuned among, and so loses nothing as a kernel.
fn is_light(group: &Group, members: &[Member<'_>]) -> bool {
    let [(at, Form::InPlace)] = group.stages[..] else { return false };
    let pattern = members[at].pattern;
    !pattern.has_contested_dats() && pattern.dats().all(|(_, arg)| arg.row_bytes() <= LONGEST_SHORT_ROW)
}
