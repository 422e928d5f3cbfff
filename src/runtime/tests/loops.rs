//! Random sequences of loops, on random meshes and partitions, against plain loops over the whole mesh.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use lop2_loop_abi::Binding;

use super::{global, run_loop};
use crate::base::{Access, DatId, Flags, MapId, Options, Scalar, SetId, Sum, Target};
use crate::comm::{Comm, ThreadComm};
use crate::mesh::layout::Rows;
use crate::partition::Request;
use crate::runtime::Runtime;
use crate::schedule::{LANES, key};
use crate::store::{Contents, declare, distribute, fetch};
use crate::task::{Arg, DatArg, Grain, Loop, Via};
use crate::testing::seeded;

const SETS: usize = 3;
/// The set that each map is from, the set that it leads to, and its dim.
const MAPS: [(usize, usize, usize); 5] = [(1, 0, 2), (2, 1, 3), (0, 0, 2), (2, 0, 1), (1, 2, 2)];
/// Each set has a dat of each of these dims.
const DIMS: [usize; 3] = [1, 3, 7];

#[derive(Clone, Debug)]
struct Mesh {
    sizes: [usize; SETS],
    /// How far map entries stray from the diagonal.
    scatter: usize,
    /// Where each rank's blocks end, from 0 to 1.
    cuts: Vec<f64>,
}

impl Mesh {
    fn table(&self, map: usize) -> Vec<i32> {
        let (from, to, dim) = MAPS[map];
        let rows = self.sizes[from];
        let targets = self.sizes[to];
        let entry =
            |at: usize| (at / dim * targets / rows + key((at + map) as u64, 2) as usize % self.scatter) % targets;
        (0..rows * dim).map(|at| entry(at) as i32).collect()
    }

    fn start(&self, dat: usize) -> Vec<f64> {
        (0..self.sizes[dat / DIMS.len()] * DIMS[dat % DIMS.len()]).map(|at| ((at * at + dat) % 11) as f64).collect()
    }

    fn block(&self, set: usize, rank: usize) -> Range<usize> {
        let [start, end] = [rank, rank + 1].map(|rank| (self.cuts[rank] * self.sizes[set] as f64) as usize);
        start..end
    }
}

fn meshes() -> impl Strategy<Value = Mesh> {
    let sizes = prop_oneof![1 => prop::array::uniform(1..20usize), 2 => prop::array::uniform(700..2500usize)];
    let cuts = prop::collection::vec(prop_oneof![1 => Just(0.0), 4 => 0.0..1.0], 0..5);
    (sizes, select(&[2, 30, 3000]), cuts).prop_map(|(sizes, scatter, mut cuts)| {
        cuts.extend([0.0, 1.0]);
        cuts.sort_by(f64::total_cmp);
        Mesh { sizes, scatter, cuts }
    })
}

/// A dat, the map and slot that lead to it, and the access.
type Use = (usize, Option<(usize, usize)>, Access);

#[derive(Clone, Debug)]
enum Step {
    Loop { set: usize, uses: Vec<Use>, grain: Grain },
    Partition(&'static str),
    Renumber,
}

fn is_written(uses: &[Use], dat: usize) -> bool {
    uses.iter().any(|other| other.0 == dat && other.2.writes())
}

/// The uses through which one element may meet what another writes.
fn contested(uses: &[Use]) -> impl Iterator<Item = &Use> + Clone {
    uses.iter().filter(|it| is_written(uses, it.0) && uses.iter().any(|other| other.0 == it.0 && other.1.is_some()))
}

fn only_increments(uses: &[Use]) -> bool {
    contested(uses).all(|it| it.1.is_some() && it.2 == Access::Increment)
}

fn steps() -> impl Strategy<Value = Step> {
    use Access::*;
    let access = select(&[Read, Read, Read, Increment, Increment, Increment, Increment, Write, ReadWrite]);
    let uses = prop::collection::vec((any::<Index>(), 0..DIMS.len(), access), 1..6);
    let par_loop =
        (0..SETS, uses, select(&[Grain::Lanes, Grain::Ranges, Grain::Elements])).prop_map(|(set, uses, grain)| {
            let maps = MAPS.iter().enumerate().filter(|(_, map)| map.0 == set);
            let ways: Vec<_> =
                maps.flat_map(|(at, map)| (0..map.2).map(move |slot| Some((at, slot)))).chain([None]).collect();
            let uses: Vec<Use> = (uses.into_iter())
                .map(|(way, dim, access)| {
                    (way.get(&ways).map_or(set, |(map, _)| MAPS[map].1) * DIMS.len() + dim, *way.get(&ways), access)
                })
                .collect();
            let is_shared = |it: &Use| {
                it.1.is_none() && is_written(&uses, it.0) && uses.iter().filter(|other| other.0 == it.0).count() > 1
            };
            let allows_lanes = only_increments(&uses) && !uses.iter().any(is_shared);
            Step::Loop { set, grain: if grain == Grain::Lanes && !allows_lanes { Grain::Ranges } else { grain }, uses }
        });
    prop_oneof![8 => par_loop, 2 => select(&["", "RANDOM", "PARMETIS"]).prop_map(Step::Partition), 1 => Just(Step::Renumber)]
}

/// A sum, a maximum that many elements tie for, and what goes with that.
type Globals = [f64; 3];

/// Any loop's kernel. Its results are whole numbers if it is `exact`, and otherwise they round at every step.
///
/// # Safety
/// Each use has a row, and `globals` point at three numbers.
unsafe fn kernel(uses: &[Use], rows: &[*mut f64], globals: [*mut f64; 3], exact: bool) {
    let values = |at: usize| (0..DIMS[uses[at].0 % DIMS.len()]).map(move |component| rows[at].wrapping_add(component));
    let inputs = (0..uses.len()).filter(|&at| uses[at].2.reads()).flat_map(values);
    // SAFETY: the caller vouches for the pointers.
    unsafe {
        let mixed = inputs.fold(1.0, |mixed, value| (3.0 * mixed + *value) % 17.0) * if exact { 1.0 } else { 0.987 };
        for (at, &(_, _, access)) in uses.iter().enumerate() {
            for (value, factor) in values(at).zip(1..) {
                match access {
                    Access::Increment => *value += mixed * f64::from(factor + at as u8),
                    Access::Write => *value = mixed,
                    Access::ReadWrite => *value = (2.0 * *value + mixed) % 13.0,
                    _ => {}
                };
            }
        }
        *globals[0] += mixed;
        if mixed.floor() > *globals[1] {
            *globals[1] = mixed.floor();
            *globals[2] = mixed;
        }
    }
}

/// The dats after all steps, and each loop's globals.
fn plainly(mesh: &Mesh, steps: &[Step], exact: bool) -> (Vec<Vec<f64>>, Vec<Globals>) {
    let mut dats: Vec<Vec<f64>> = (0..SETS * DIMS.len()).map(|dat| mesh.start(dat)).collect();
    let tables: Vec<Vec<i32>> = (0..MAPS.len()).map(|map| mesh.table(map)).collect();
    let mut results = Vec::new();
    for step in steps {
        let Step::Loop { set, uses, .. } = step else { continue };
        let mut ways: Vec<_> = contested(uses).map(|it| it.1).collect();
        ways.sort_unstable();
        ways.dedup();
        let mut order: Vec<usize> = (0..mesh.sizes[*set]).collect();
        order.sort_by_key(|&element| key(element as u64, if only_increments(uses) { 0 } else { ways.len() }));
        let mut terms = vec![Globals::default(); order.len()];
        let starts: Vec<*mut f64> = dats.iter_mut().map(|dat| dat.as_mut_ptr()).collect();
        for element in order {
            let row = |&(dat, via, _): &Use| {
                let row = via.map_or(element, |(map, slot)| tables[map][element * MAPS[map].2 + slot] as usize);
                starts[dat].wrapping_add(row * DIMS[dat % DIMS.len()])
            };
            let rows: Vec<_> = uses.iter().map(row).collect();
            // SAFETY: the rows are within their dats.
            unsafe { kernel(uses, &rows, terms[element].each_mut().map(std::ptr::from_mut), exact) };
        }
        let mut sum = Sum::default();
        for term in terms.iter() {
            sum.add_all(&term[..1]);
        }
        let best = terms.iter().fold([0.0; 3], |best, term| if term[1] > best[1] { *term } else { best });
        results.push([sum.value(), best[1], best[2]]);
    }
    (dats, results)
}

fn declare(mesh: &Mesh, comm: Box<dyn Comm>, options: Options) -> Runtime {
    let rank = comm.rank().index();
    let mut runtime = Runtime::new(comm, options, Target::Threads).unwrap();
    for set in 0..SETS {
        _ = declare::set(&mut runtime.store, &format!("set{set}"), mesh.block(set, rank).len());
    }
    for (map, (from, to, dim)) in MAPS.into_iter().enumerate() {
        let table = mesh.table(map);
        let mine = Rows::new(&table, dim).slice(mesh.block(from, rank));
        declare::map(&mut runtime.store, "map", (SetId(from), SetId(to)), mine).unwrap();
    }
    for dat in 0..SETS * DIMS.len() {
        let set = dat / DIMS.len();
        let dim = DIMS[dat % DIMS.len()];
        let values = mesh.start(dat);
        let mine = Contents::Copy(cast_slice(Rows::new(&values, dim).slice(mesh.block(set, rank)).values()));
        let shape = declare::shape(&runtime.store.flags, dim, 8, "double").unwrap();
        declare::dat(&mut runtime.store, "dat", SetId(set), shape, mine).unwrap();
    }
    runtime
}

fn run(runtime: &mut Runtime, set: usize, uses: &[Use], grain: Grain) -> Globals {
    let mut globals = Globals::default();
    let [sum, largest, payload] = globals.each_mut().map(|variable| global(variable, Scalar::F64));
    let dat = |&(dat, via, access): &Use| {
        Arg::Dat(DatArg {
            dat: DatId(dat),
            via: via.map(|(map, slot)| Via { map: MapId(map), slot, slots: 0 }),
            access,
        })
    };
    let reductions =
        [Arg::Global(sum, Access::Increment), Arg::Global(largest, Access::Max), Arg::Info(payload, uses.len() + 1)];
    let args: Vec<Arg> = uses.iter().map(dat).chain(reductions).collect();
    let exact = !runtime.context.options.reproducible;
    let body = |bindings: &[Binding], elements: Range<usize>| {
        assert!(match grain {
            Grain::Lanes if !exact => elements.len().is_multiple_of(LANES),
            Grain::Elements if !exact => elements.len() == 1,
            _ => true,
        });
        for element in elements {
            // SAFETY: the runtime binds valid tables, and keeps threads' writes apart.
            unsafe {
                let row = |arg: &Binding| {
                    let entry = arg.map.wrapping_add(4 * element * arg.map_dim as usize) as *const u32;
                    let row = if arg.map == 0 { element } else { *entry as usize };
                    arg.data.wrapping_add(row * arg.row_bytes as usize) as *mut f64
                };
                let rows: Vec<_> = bindings.iter().map(row).collect();
                kernel(uses, &rows, rows[uses.len()..].try_into().unwrap(), exact);
            }
        }
    };
    run_loop(runtime, Loop { name: "random", set: SetId(set), args: &args }, grain, &body);
    globals
}

fn agree(mesh: &Mesh, steps: &[Step], options: &Options) {
    let (dats, results) = plainly(mesh, steps, !options.reproducible);
    ThreadComm::run(mesh.cuts.len() - 1, |comm| {
        let rank = comm.rank().index();
        let mut results = results.iter();
        let mut runtime = declare(mesh, comm, options.clone());
        for step in steps {
            match *step {
                Step::Loop { set, ref uses, grain } => {
                    let found = run(&mut runtime, set, uses, grain);
                    let expected = results.next().unwrap();
                    assert_eq!(found, *expected, "{step:?}");
                }
                Step::Partition(library) => {
                    let set = Some(SetId(0));
                    let map = Some(MapId(0));
                    distribute::partition(
                        &mut runtime.store,
                        &Request { library, routine: "KWAY", set, map, ..Request::default() },
                    )
                    .unwrap();
                }
                Step::Renumber => distribute::renumber(&mut runtime.store, None).unwrap(),
            }
        }
        for (dat, values) in dats.iter().enumerate() {
            let expected = Rows::new(values, DIMS[dat % DIMS.len()]).slice(mesh.block(dat / DIMS.len(), rank)).values();
            let mut found = vec![0.0; expected.len()];
            fetch::dat(&mut runtime.store, DatId(dat), cast_slice_mut(&mut found)).unwrap();
            assert!(found == expected, "dat {dat} differs");
        }
    });
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn loops_that_are_free_of_order_agree_with_plain_ones(
        mesh in meshes(), mut steps in prop::collection::vec(steps(), 1..12), threads in 1..4usize, partial_exchange: bool,
    ) {
        steps.retain(|step| !matches!(step, Step::Loop { uses, .. } if !only_increments(uses)));
        agree(&mesh, &steps, &Options { threads: Some(threads), flags: Flags { partial_exchange, ..Flags::default() }, ..Options::default() });
    }

    #[test]
    fn any_reproducible_loops_give_the_bits_of_plain_ones(
        mesh in meshes(), steps in prop::collection::vec(steps(), 1..12), threads in 1..4usize, partial_exchange: bool,
    ) {
        agree(&mesh, &steps, &Options { threads: Some(threads), flags: Flags { partial_exchange, ..Flags::default() }, reproducible: true, ..Options::default() });
    }
}
