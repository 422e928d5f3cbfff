//! Interprets the plans of random chains on random meshes, against plain loops.

use std::collections::BTreeMap;
use std::iter::zip;
use std::rc::Rc;

use lop2_loop_abi::DefiniteStores;
use proptest::prelude::*;

use super::arrangement::Arrangement;
use super::inverse::{Census, Source};
use super::member::Member;
use super::plan::Rules;
use super::*;
use crate::base::{Access, DatId, Local, MapId, SetId};
use crate::mesh::layout::Rows;
use crate::mesh::{Dat, Mesh, Shape, Storage};
use crate::pattern::fusion::{Fate, NO_VISIT, Origin, SLICE};
use crate::pattern::{ArgPattern, Kind, Pattern};
use crate::sys::{HostBuffer, Pool, Team};
use crate::task::{Arg, DatArg, Loop, ParameterFacts, Via};
use crate::testing::seeded;

/// Sets, and the maps from each to the nodes, have these numbers. The last dat is on the edges.
const NODES: usize = 0;
const EDGES: usize = 1;
const BOUNDARY: usize = 2;
const DATS: usize = 5;
const ON_EDGES: usize = DATS - 1;

/// What a kernel does with an argument.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Deed {
    Reads,
    Adds,
    Updates,
    Overwrites,
    AssignsSome,
    /// It reads the row too.
    Clears,
    Zeroes,
    /// From the first argument, which it reads.
    Copies,
}
use Deed::*;

/// A deed, its dat, and the slot of its set's map if it is indirect.
type Operand = (Deed, usize, Option<usize>);

struct TestLoop {
    set: SetId,
    deeds: Vec<Deed>,
    args: Vec<Arg>,
    pattern: Pattern,
    parameters: Vec<ParameterFacts>,
}

impl TestLoop {
    fn new(set: usize, operands: &[Operand]) -> Self {
        let deeds: Vec<Deed> = operands.iter().map(|it| it.0).collect();
        let access = |deed| match deed {
            Reads => Access::Read,
            Adds => Access::Increment,
            Updates | Clears => Access::ReadWrite,
            _ => Access::Write,
        };
        let arg = |&(deed, dat, slot): &Operand| {
            let via = slot.map(|slot| Via { map: MapId(set), slot, slots: 0 });
            Arg::Dat(DatArg { dat: DatId(dat), via, access: access(deed) })
        };
        let shape = |(position, &(deed, dat, slot)): (usize, &Operand)| ArgPattern {
            access: access(deed),
            indirect: slot.is_some(),
            same_entry_as: operands.iter().position(|it| slot.is_some() && it.2 == slot).unwrap_or(position),
            same_dat_as: operands.iter().position(|it| it.1 == dat).unwrap(),
            value_bytes: 8,
            atomic: true,
            ..ArgPattern::new(Kind::Dat, position)
        };
        let facts = |deed: &Deed| {
            let bytes = |deeds: &[Deed]| 8 * usize::from(deeds.contains(deed));
            let overwritten = bytes(&[Overwrites, Zeroes, Copies]);
            let stores =
                DefiniteStores { overwritten, zeros: bytes(&[Clears, Zeroes]), copied: bytes(&[Copies]), source: 0 };
            ParameterFacts { stores, ..ParameterFacts::default() }
        };
        Self {
            set: SetId(set),
            args: operands.iter().map(arg).collect(),
            pattern: Pattern(operands.iter().enumerate().map(shape).collect()),
            parameters: deeds.iter().map(facts).collect(),
            deeds,
        }
    }

    fn member(&self) -> Member<'_> {
        let call = Loop { name: "", set: self.set, args: &self.args };
        Member { call, pattern: &self.pattern, parameters: &self.parameters, discards: false, follows_exchange: false }
    }

    fn dats(&self) -> impl Iterator<Item = DatArg> {
        self.args.iter().filter_map(Arg::dat)
    }

    /// Its kernel: for the arguments' values, what it stores to each or adds to it.
    fn kernel(&self, values: &[u64]) -> Vec<Option<u64>> {
        let inputs = zip(&self.deeds, values).filter(|(deed, _)| matches!(deed, Reads | Updates | Clears));
        let mixed = inputs.fold(7u64, |mixed, (_, value)| (mixed ^ value).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 7);
        let result = |(deed, position): (&Deed, u64)| match deed {
            Reads => None,
            AssignsSome if mixed % 2 == 0 => None,
            Clears | Zeroes => Some(0),
            Copies => Some(values[0]),
            _ => Some(mixed + position),
        };
        zip(&self.deeds, 0..).map(result).collect()
    }
}

/// The dats, in the copies that are current.
type Memory = Vec<Vec<u64>>;

struct Machine<'a> {
    mesh: &'a Mesh,
    loops: &'a [TestLoop],
    /// Reproducible increments must not commute, or their order would not show.
    add: fn(u64, u64) -> u64,
    memory: Memory,
}

impl Machine<'_> {
    fn row(&self, arg: DatArg, element: usize) -> usize {
        arg.via.map_or(element, |via| self.mesh[via.map].local().row(element)[via.slot].index())
    }

    fn store(&self, arg: DatArg, into: &mut u64, result: u64) {
        *into = if arg.access == Access::Increment { (self.add)(*into, result) } else { result };
    }

    /// The elements' numbers run backwards, so that their order differs from that of storage.
    fn run_alone(&mut self, at: usize) {
        let plain = &self.loops[at];
        for element in (0..self.mesh[plain.set].sizes.owned).rev() {
            let values: Vec<u64> = plain.dats().map(|arg| self.memory[arg.dat.0][self.row(arg, element)]).collect();
            for (arg, result) in zip(plain.dats(), plain.kernel(&values)) {
                let row = self.row(arg, element);
                let mut value = self.memory[arg.dat.0][row];
                if let Some(result) = result {
                    self.store(arg, &mut value, result);
                }
                self.memory[arg.dat.0][row] = value;
            }
        }
    }

    /// One call of a stage's kernel, with the thread's `held` rows. Each argument is at its own row, or at another.
    fn call(&mut self, stage: &TestLoop, held: &mut BTreeMap<DatId, u64>, rows: &[Option<usize>], is_gathered: bool) {
        let value = |(arg, row): (DatArg, &Option<usize>)| {
            row.map_or_else(|| held[&arg.dat], |row| self.memory[arg.dat.0][row])
        };
        let values: Vec<u64> = zip(stage.dats(), rows).map(value).collect();
        for ((arg, row), result) in zip(zip(stage.dats(), rows), stage.kernel(&values)) {
            match (row, result) {
                (None, Some(result)) => self.store(arg, held.get_mut(&arg.dat).unwrap(), result),
                (&Some(row), Some(result)) if !is_gathered => {
                    self.memory[arg.dat.0][row] = (self.add)(self.memory[arg.dat.0][row], result);
                }
                _ => {}
            }
        }
    }

    fn run_stages(&mut self, kernel: &KernelPlan, lists: &[List<'_>], held: &mut BTreeMap<DatId, u64>, element: usize) {
        for (&at, stage) in zip(&kernel.stages, &kernel.fusion.stages) {
            let plain = &self.loops[at];
            if stage.gather.is_none() {
                let rows: Vec<_> = plain.dats().map(|arg| arg.via.map(|_| self.row(arg, element))).collect();
                self.call(plain, held, &rows, false);
            }
            for list in lists.iter().filter(|list| list.at == at) {
                for visit in list.visits(element) {
                    let rows: Vec<_> = plain.dats().map(|arg| list.row(&visit, arg)).collect();
                    self.call(plain, held, &rows, true);
                }
            }
        }
    }

    /// Each thread runs to its end before the next starts, so a race shows.
    fn run_kernel(&mut self, kernel: &KernelPlan, destinations: &[Destination]) {
        let positions: Vec<usize> = kernel.fusion.pattern.dats().map(|(position, _)| position).collect();
        let dat_of = |first: usize| kernel.dats[positions.binary_search(&first).unwrap()];
        let lists: Vec<_> =
            kernel.inverses.iter().map(|(at, inverse)| List::new(*at, inverse, self.mesh, None)).collect();
        let mut second_copies = BTreeMap::<DatId, Vec<u64>>::new();
        for element in 0..self.mesh[kernel.set].sizes.owned {
            let origin = |first: usize, origin| match origin {
                Origin::Loaded => self.memory[dat_of(first).0][element],
                Origin::Zeros => 0,
                Origin::SameAs(other) => self.memory[dat_of(other).0][element],
            };
            let origins: BTreeMap<_, _> =
                kernel.fusion.rows.iter().map(|it| (dat_of(it.dat), origin(it.dat, it.origin))).collect();
            let mut held = origins.clone();
            self.run_stages(kernel, &lists, &mut held, element);
            for dat in
                kernel.fusion.rows.iter().filter(|row| row.fate == Fate::StoredIfChanged).map(|row| dat_of(row.dat))
            {
                if held[&dat] != origins[&dat] {
                    self.memory[dat.0][element] = held[&dat];
                }
            }
            for (dat, destination) in zip(kernel.outputs.iter().map(|output| output.dat), destinations) {
                match destination {
                    Destination::InPlace => self.memory[dat.0][element] = held[&dat],
                    Destination::Nowhere => {}
                    _ => second_copies.entry(dat).or_default().push(held[&dat]),
                }
            }
        }
        for (dat, copy) in second_copies {
            self.memory[dat.0] = copy;
        }
    }

    fn run(mut self, plan: &FusionPlan, arrangement: &Arrangement) -> Memory {
        let mut next = 0;
        for Placement { kernel, destinations } in &arrangement.0 {
            let kernel = &plan.kernels[*kernel];
            for at in (next..kernel.loops.start).chain(kernel.hoisted.iter().copied()) {
                self.run_alone(at);
            }
            self.run_kernel(kernel, destinations);
            next = kernel.loops.end;
        }
        for at in next..plan.loops {
            self.run_alone(at);
        }
        self.memory
    }
}

/// An inverse map as a device gets it.
struct List<'a> {
    at: usize,
    inverse: &'a InverseMap,
    words: Vec<u32>,
    starts: Vec<u32>,
}

/// A visit's side, and its words without the tag.
type Visit = (usize, Vec<usize>);

impl<'a> List<'a> {
    fn new(at: usize, inverse: &'a InverseMap, mesh: &Mesh, pool: Option<&Pool>) -> Self {
        let mut words = Vec::new();
        let write = |offset: usize, batch: &[u32]| {
            assert_eq!(offset, words.len());
            words.extend(batch);
            Ok(())
        };
        let starts = inverse.build(mesh, pool, |element| !(element as u64), write).unwrap();
        assert_eq!(size_of_val(&words[..]), inverse.bytes());
        Self { at, inverse, words, starts }
    }

    fn visits(&self, row: usize) -> Vec<Visit> {
        let InverseMap { list, words, sides, .. } = self.inverse;
        let slice = row / SLICE;
        let listed = self.starts[slice] as usize..self.starts[slice + 1] as usize;
        let word = |layer: usize, word: usize| self.words[(layer * words.len() + word) * SLICE + row % SLICE];
        let visit = |layer: usize| {
            let mut values: Vec<usize> = (0..words.len()).map(|at| word(layer, at) as usize).collect();
            values[0] >>= list.tag_bits();
            let is_tag = |&side: &usize| list.tagged(values[0] as u32, side) == Some(word(layer, 0));
            ((0..sides.len()).find(is_tag).unwrap(), values)
        };
        let layers = list.depth.map_or(listed, |depth| slice * depth..(slice + 1) * depth);
        layers.filter(|&layer| word(layer, 0) != NO_VISIT).map(visit).collect()
    }

    /// The row that an argument has in a visit, unless that is the thread's own.
    fn row(&self, (own, values): &Visit, arg: DatArg) -> Option<usize> {
        let slot = arg.via.map(|via| (via.map, via.slot));
        let source = match self.inverse.sides.iter().position(|&side| Some(side) == slot) {
            Some(side) if side == *own => return None,
            Some(side) => Source::OtherSide(side - usize::from(side > *own)),
            None => slot.map_or(Source::Element, Source::Entry),
        };
        Some(values[self.inverse.words.iter().position(|&word| word == source).unwrap()])
    }
}

/// Each map's entries are its `rows`, modulo the nodes.
fn mesh_of(rows: [Vec<[u32; 2]>; 3]) -> Mesh {
    let mut mesh = Mesh::default();
    let sets = rows.each_ref().map(|rows| mesh.add_set("", rows.len()));
    for (set, entries) in zip(sets, &rows) {
        let entries: Vec<Local> =
            entries.as_flattened().iter().map(|it| Local(it % rows[NODES].len() as u32)).collect();
        mesh.add_local_map("", [set, sets[NODES]], Rows::new(&entries, 2)).unwrap();
    }
    for dat in 0..DATS {
        let set = sets[if dat == ON_EDGES { EDGES } else { NODES }];
        let shape = Shape { dim: 1, value_bytes: 8, type_name: "ull".into(), soa: false };
        let storage = Storage::Buffer(HostBuffer::zeroed(8 * mesh[set].sizes.owned).unwrap());
        mesh.add_dat(Dat { name: String::new(), set, shape, storage, temporary: false, stale_halo: false });
    }
    mesh
}

fn ring(nodes: u32, boundary: u32) -> Mesh {
    let links = |count: u32, step: u32| (0..count).map(|at| [at * step, at * step + 1]).collect();
    mesh_of([links(nodes, 1), links(2 * nodes, 1), links(boundary, SLICE as u32)])
}

fn meshes() -> impl Strategy<Value = Mesh> {
    let rows = |count| prop::collection::vec([0..1000u32, 0..1000u32], count);
    let random = (rows(1..70), rows(0..150), rows(0..6)).prop_map(|(nodes, edges, boundary)| [nodes, edges, boundary]);
    let regular =
        (1..70u32).prop_map(|nodes| [nodes, nodes, 3].map(|count| (0..count).map(|at| [at, at + 1]).collect()));
    prop_oneof![random, regular].prop_map(mesh_of)
}

fn loops() -> impl Strategy<Value = (usize, Vec<Operand>)> {
    let dat = || 0..ON_EDGES;
    let any_deed =
        || prop::sample::select(&[Reads, Adds, Updates, Overwrites, AssignsSome, Clears, Zeroes, Copies][..]);
    let on_nodes = (dat(), prop::option::weighted(0.2, 0..2usize), prop::collection::vec((any_deed(), dat()), 1..3))
        .prop_map(|(read, slot, others)| {
            (
                NODES,
                [(Reads, read, slot)]
                    .into_iter()
                    .chain(others.into_iter().map(|(deed, dat)| (deed, dat, None)))
                    .collect(),
            )
        });
    let flux = (0..3usize, dat(), dat(), any::<[bool; 2]>(), any_deed()).prop_map(
        |(set, from, to, [is_short, is_reversed], own)| {
            let first = usize::from(is_reversed);
            let mut operands = vec![(Reads, from, Some(0)), (Adds, to, Some(first))];
            operands.extend([(Reads, from, Some(1)), (Adds, to, Some(1 - first))].into_iter().filter(|_| !is_short));
            operands.extend((set == EDGES).then_some((if is_short { own } else { Reads }, ON_EDGES, None)));
            (set, operands)
        },
    );
    let condition = (dat(), 0..2usize, any_deed(), dat())
        .prop_map(|(from, slot, deed, to)| (BOUNDARY, vec![(Reads, from, Some(slot)), (deed, to, Some(0))]));
    prop_oneof![4 => on_nodes, 3 => flux, 1 => condition]
}

fn plan_of(loops: &[TestLoop], mesh: &Mesh, is_reproducible: bool) -> FusionPlan {
    let members: Vec<_> = loops.iter().map(TestLoop::member).collect();
    let rules = Rules { is_reproducible, allows_atomics: !is_reproducible };
    FusionPlan::new(&members, mesh, rules, |sides| Rc::new(Census::take(mesh, sides, None)))
}

impl std::fmt::Debug for Mesh {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.summary())
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_choice_of_kernels_gives_the_results_of_plain_loops(
        mesh in meshes(),
        chain in prop::collection::vec(loops(), 2..12),
        is_reproducible: bool,
        seconds in prop::collection::vec(0.0..3.0, 32),
    ) {
        let loops: Vec<_> = chain.iter().map(|(set, operands)| TestLoop::new(*set, operands)).collect();
        let plan = plan_of(&loops, &mesh, is_reproducible);
        let values = |dat: usize| (0..mesh.rows(DatId(dat)).count()).map(|row| (1 + dat + DATS * row) as u64).collect();
        let add = if is_reproducible { |sum: u64, term| sum.wrapping_mul(3) ^ term } else { u64::wrapping_add };
        let machine = || Machine { mesh: &mesh, loops: &loops, add, memory: (0..DATS).map(values).collect() };
        let plain = machine().run(&plan, &Arrangement::default());
        let mixed = plan.fastest(&seconds[..plan.kernels.len()], &vec![1.0; plan.loops]);
        for chosen in plan.candidates.iter().chain([&mixed]) {
            let arrangement = plan.arrange(chosen, |_| true);
            prop_assert!(machine().run(&plan, &arrangement) == plain, "{arrangement:?} of {plan:?}");
            let stores = arrangement.0.iter().flat_map(|it| zip(&plan.kernels[it.kernel].outputs, &it.destinations));
            let mut moved = [false; DATS];
            for (output, destination) in stores {
                moved[output.dat.0] ^= *destination == Destination::OtherCopy;
            }
            prop_assert_eq!(moved, [false; DATS], "each dat ends in the copy that it began in");
        }
    }
}

/// An iteration of two Runge-Kutta stages, each with its time step, its fluxes and its update.
fn runge_kutta() -> Vec<TestLoop> {
    let [q, old, res, step] = [0, 1, 2, 3];
    let save = (NODES, vec![(Reads, q, None), (Copies, old, None)]);
    let stage = [
        (NODES, vec![(Reads, q, None), (Overwrites, step, None)]),
        (EDGES, vec![(Reads, q, Some(0)), (Reads, step, Some(1)), (Adds, res, Some(0)), (Adds, res, Some(1))]),
        (BOUNDARY, vec![(Reads, q, Some(0)), (Adds, res, Some(0))]),
        (NODES, vec![(Reads, old, None), (Reads, step, None), (Clears, res, None), (Overwrites, q, None)]),
    ];
    [&[save][..], &stage, &stage].concat().iter().map(|(set, operands)| TestLoop::new(*set, operands)).collect()
}

#[test]
fn a_stage_is_one_kernel_that_neither_loads_nor_stores_what_it_knows() {
    let plan = plan_of(&runge_kutta(), &ring(100, 2), false);
    let kernels: Vec<_> = plan.candidates[1].iter().map(|&kernel| &plan.kernels[kernel]).collect();
    assert_eq!(Vec::from_iter(kernels.iter().map(|kernel| kernel.loops.clone())), [0..2, 2..6, 6..9]);
    let rows = |kernel: usize| Vec::from_iter(kernels[kernel].fusion.rows.iter().map(|row| (row.origin, row.fate)));
    let loaded = |fate| (Origin::Loaded, fate);
    let old = (Origin::SameAs(0), Fate::Dropped);
    assert_eq!(rows(1), [loaded(Fate::Stored), loaded(Fate::Stored), loaded(Fate::StoredIfChanged), old]);
    assert_eq!(rows(2)[2], (Origin::Zeros, Fate::StoredIfChanged));
    let arrangement = plan.arrange(&plan.candidates[1], |_| true);
    let destinations = Vec::from_iter(arrangement.0.into_iter().flat_map(|placement| placement.destinations));
    assert_eq!(destinations, [&[Destination::InPlace][..], &[Destination::OtherCopy; 4]].concat());
}

#[test]
fn a_boundary_that_would_pad_too_much_runs_first() {
    let plan = plan_of(&runge_kutta(), &ring(70_000, 70_000 / SLICE as u32), false);
    assert_eq!(
        Vec::from_iter(plan.candidates[1].iter().map(|&it| plan.kernels[it].hoisted.clone())),
        [vec![], vec![3], vec![7]]
    );
}

#[test]
fn a_loop_that_would_hold_that_boundary_back_is_left_out() {
    let mut loops = runge_kutta().split_off(2);
    loops.insert(0, TestLoop::new(NODES, &[(Zeroes, 2, None)]));
    let plan = plan_of(&loops[..4], &ring(70_000, 70_000 / SLICE as u32), false);
    assert_eq!(Vec::from_iter(plan.candidates[1].iter().map(|&it| plan.kernels[it].stages.clone())), [[1, 3]]);
}

#[test]
fn a_node_with_very_many_edges_keeps_atomics() {
    let star = mesh_of([vec![[0, 0]; 100], (0..100).map(|leaf| [0, leaf]).collect(), Vec::new()]);
    assert!(plan_of(&runge_kutta(), &star, false).kernels.iter().all(|kernel| !kernel.gathers()));
}

#[test]
fn threads_make_the_same_lists_as_one() {
    let scattered = (0..30_000u32).map(|edge| [edge / 3, edge.wrapping_mul(0x9E37_79B1)]).collect();
    let mesh = mesh_of([vec![[0, 0]; 10_001], scattered, Vec::new()]);
    let pool = Pool::new(Team::unbound(3));
    let plan = plan_of(&runge_kutta(), &mesh, true);
    let (_, inverse) = &plan.kernels.iter().find(|kernel| kernel.gathers()).unwrap().inverses[0];
    let [alone, shared] = [None, Some(&pool)].map(|pool| List::new(0, inverse, &mesh, pool));
    assert!((alone.words, alone.starts) == (shared.words, shared.starts));
    assert_eq!(Census::take(&mesh, &inverse.sides, Some(&pool)).together.visits, 60_000);
}
