//! Runs fused kernels on the emulated device, with each form of list, against plain loops.

use std::iter::zip;

use bytemuck::{bytes_of, cast_slice, cast_slice_mut, pod_read_unaligned};

use super::{Known, Launch, LoopProgram, ReductionMode, fused_source, symbols};
use crate::base::Access::{self, *};
use crate::base::Increments;
use crate::device::{Buffer, Device, Emulated, Grid};
use crate::pattern::fusion::*;
use crate::pattern::{ArgPattern, Kind, Pattern};
use crate::store::DeviceTable;
use crate::task::DeviceCode;

const NODES: usize = 150;
const CELLS: usize = 200;
/// Each stage's source, and its constant. The first two share their visits.
const STAGES: [&str; 4] = [SPREAD, SPREAD, UPDATE, TOTAL];
const FACTORS: [f64; 4] = [3.0, 2.0, 5.0, 7.0];

const SPREAD: &str = "using lop2_arg0_t = double; using lop2_arg1_t = double; using lop2_arg2_t = double;
using lop2_arg3_t = double; using lop2_arg4_t = int;
LOP2_CONSTANT double lop2_constants;
inline void lop2_kernel(const double **q, double **res, double *, const double *weight, const int *cell) {
  for (int at = 0; at < 3; ++at) res[at][1] += lop2_constants * q[(at + 1) % 3][0] + at * *weight + *cell;
}";

/// It has a type of its own for the values.
const UPDATE: &str = "namespace lop2_device { struct Real { double value; }; }
using lop2_arg0_t = ::lop2_device::Real; using lop2_arg1_t = double; using lop2_arg2_t = double;
LOP2_CONSTANT double lop2_constants;
inline void lop2_kernel(lop2_arg0_t *q, double *res, double *largest) {
  q[0].value += lop2_constants * res[1];
  if (res[1] > *largest) *largest = res[1];
  res[1] = 0;
}";

const TOTAL: &str = "using lop2_arg0_t = double; using lop2_arg1_t = double;
LOP2_CONSTANT double lop2_constants;
inline void lop2_kernel(const double *q, double *sum) { *sum += lop2_constants * q[0]; }";

/// A node is each corner of at most two cells. Some cells have a node twice, and some nodes have no cell.
fn corner(cell: usize, corner: usize) -> usize {
    cell * [1, 3, 7][corner] % (NODES - 40)
}

/// `q`, `res` and `rate` on the nodes, the cells' weights, and the two reductions.
#[derive(Clone, Debug, PartialEq)]
struct State([Vec<f64>; 4], [f64; 2]);

impl State {
    fn new() -> Self {
        let q = (0..2 * NODES).map(|value| (value * value % 11) as f64).collect();
        let res = (0..2 * NODES).map(|value| f64::from(value == 9)).collect();
        Self([q, res, vec![1.0; 2 * NODES], (0..CELLS).map(|cell| (cell % 5) as f64).collect()], [0.0; 2])
    }

    fn after_plain_loops() -> Self {
        let Self([mut q, mut res, mut rate, weights], [mut largest, mut sum]) = Self::new();
        for (cell, weight) in weights.iter().enumerate() {
            for at in 0..3 {
                let next = q[2 * corner(cell, (at + 1) % 3)];
                for (dat, factor) in zip([&mut res, &mut rate], FACTORS) {
                    dat[2 * corner(cell, at) + 1] += factor * next + at as f64 * weight + cell as f64;
                }
            }
        }
        for (q, res) in zip(q.chunks_mut(2), res.chunks_mut(2)) {
            q[0] += FACTORS[2] * res[1];
            largest = largest.max(std::mem::take(&mut res[1]));
            sum += FACTORS[3] * q[0];
        }
        Self([q, res, rate, weights], [largest, sum])
    }
}

fn fusion(lists: Vec<VisitList>) -> Fusion {
    let doubles = |kind, position, access: Access| ArgPattern {
        access,
        value_bytes: 8,
        atomic: kind == Kind::Dat,
        floating: access == Increment || kind == Kind::Dat,
        ..ArgPattern::new(kind, position)
    };
    let on_nodes = |dat, access| ArgPattern { dim: 2, ..doubles(Kind::Dat, dat, access) };
    let spread = |first: usize| {
        let corners =
            |dat, access| ArgPattern { indirect: true, slots: 3, same_entry_as: first, ..on_nodes(dat, access) };
        [
            corners(0, Read),
            corners(first + 1, Increment),
            ArgPattern::new(Kind::Inactive, first + 2),
            doubles(Kind::Dat, 3, Read),
            ArgPattern::new(Kind::Index, first + 4),
        ]
    };
    let update = [on_nodes(0, ReadWrite), on_nodes(1, ReadWrite), doubles(Kind::Global, 12, Max)];
    let total = [on_nodes(0, Read), doubles(Kind::Global, 14, Increment)];
    let gathered = |first: usize| {
        let sides = (0..3).map(|slot| (first, slot)).collect();
        Stage { args: first..first + 5, gather: Some(Gather { sides, lists: lists.clone(), repeats_lists: first > 0 }) }
    };
    let held = |dat, fate| HeldRow { dat, origin: Origin::Loaded, fate };
    Fusion {
        pattern: Pattern([&spread(0)[..], &spread(5), &update, &total].concat()),
        stages: vec![
            gathered(0),
            gathered(5),
            Stage { args: 10..13, gather: None },
            Stage { args: 13..15, gather: None },
        ],
        rows: vec![held(0, Fate::Stored), held(1, Fate::StoredIfChanged), held(6, Fate::Stored)],
    }
}

/// The words of a list, and its slices' starts.
fn invert(words: &[Word], list: &VisitList) -> [Vec<u32>; 2] {
    let visits = |node: usize| -> Vec<(usize, usize)> {
        let all = (0..CELLS).flat_map(|cell| list.sides.clone().map(move |side| (cell, side)));
        all.filter(|&(cell, side)| corner(cell, side) == node).collect()
    };
    let value = |word, (cell, side): (usize, usize)| match word {
        Word::Element => cell,
        Word::Entry((_, slot)) => corner(cell, slot),
        Word::OtherSide(k) => corner(cell, list.sides.clone().filter(|other| *other != side).nth(k).unwrap()),
    };
    let mut stored = Vec::new();
    let mut starts = vec![0];
    for first in (0..NODES).step_by(SLICE) {
        let slice: Vec<_> = (first..first + SLICE).map(visits).collect();
        let depth = list.depth.unwrap_or_else(|| slice.iter().map(Vec::len).max().unwrap());
        for (layer, (at, &word)) in (0..depth).flat_map(|layer| words.iter().enumerate().map(move |it| (layer, it))) {
            stored.extend(slice.iter().map(|visits| match (visits.get(layer), at) {
                (Some(&visit), 0) => list.tagged(value(word, visit) as u32, visit.1 - list.sides.start).unwrap(),
                (Some(&visit), _) => value(word, visit) as u32,
                (None, 0) => NO_VISIT,
                (None, _) => 0,
            }));
        }
        starts.push(starts[starts.len() - 1] + depth as u32);
    }
    [stored, starts]
}

fn source(program: &LoopProgram) -> String {
    let code = |source| DeviceCode {
        id: 0,
        source,
        facts: Default::default(),
        automatic_bytes: 0,
        constants: vec![0; size_of::<f64>()],
        tables: Vec::new(),
    };
    fused_source(program, &STAGES.map(code).each_ref())
}

fn read(buffer: &dyn Buffer) -> Vec<f64> {
    let mut values = vec![0.0; buffer.bytes() / size_of::<f64>()];
    buffer.read(0, cast_slice_mut(&mut values)).unwrap();
    values
}

fn run(fusion: &Fusion) -> State {
    let device: &dyn Device = &Emulated::default();
    let program = LoopProgram::fused(fusion, Increments::Atomic, vec![Known::default(); 4]).unwrap();
    let image = device.compiler().unwrap().compile(&source(&program)).unwrap();
    let module = device.load(&image, c"lop2_main").unwrap();
    for (stage, factor) in FACTORS.iter().enumerate() {
        module.set_variable(&symbols(stage)[0], bytes_of(factor)).unwrap();
    }

    let upload = |words: &[u32]| device.upload(cast_slice(words)).unwrap();
    let gather = fusion.stages[0].gather.as_ref().unwrap();
    let lists = gather.lists.iter().flat_map(|list| invert(&gather.words(list, &fusion.pattern, 0..5), list));
    let lists: Vec<_> = lists.map(|words| upload(&words)).collect();
    // The columns are unused, and the indices are the cells' own numbers.
    let addresses = [0; 2 * 3 + 2].into_iter().chain(lists.iter().chain(&lists).map(|it| it.address()));
    let [q, res, rate, weights] = State::new().0.map(|values| upload(cast_slice(&values)));
    let second = upload(&[0; 4 * NODES]);
    let tables = [&q, &res, &weights, &q, &rate, &weights, &q, &res, &q, &second, &rate];
    let tables = tables.map(|it| DeviceTable { address: it.address(), soa_stride: 0 });
    let values = program.values(&program.join_records(&[[0; 8]; 4]), |_, _| {});
    let mut parameter = program.parameter(addresses, tables.into_iter(), &values);

    let [finished, scratch, result] = [1, 64, 2 * program.result_words()].map(|words| upload(&vec![0; words]));
    let launch = Launch {
        end: NODES as u32,
        step: program.shape.threads as u32,
        reduction: ReductionMode::Start as u16,
        finished: finished.address(),
        scratch: scratch.address(),
        result: result.address(),
        ..Launch::default()
    };
    parameter[..size_of::<Launch>()].copy_from_slice(bytes_of(&launch));
    module.launch(Grid { blocks: 1, block_threads: program.shape.threads }, &parameter).unwrap();
    let total = read(&*scratch);
    let totals = [2, 3].map(|stage| pod_read_unaligned(&program.record_of(stage, cast_slice(&total)).values));
    State([&second, &res, &rate, &weights].map(|buffer| read(&**buffer)), totals)
}

#[test]
fn one_list_for_all_sides_gives_what_plain_loops_do() {
    let list = |depth, is_deep| vec![VisitList { sides: 0..3, depth, is_deep }];
    assert_eq!(run(&fusion(list(None, true))), State::after_plain_loops());
    assert_eq!(run(&fusion(list(Some(6), false))), State::after_plain_loops());
}

#[test]
fn so_do_lists_for_some_sides_each() {
    let lists = [(0..1, Some(2)), (1..3, None)].map(|(sides, depth)| VisitList { sides, depth, is_deep: false });
    assert_eq!(run(&fusion(lists.into())), State::after_plain_loops());
}
