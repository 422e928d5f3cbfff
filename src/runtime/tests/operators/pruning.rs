//! Pruning changes no data point: programs run with and without `serves`, and must agree or stop.

use super::*;
use crate::base::MapId;
use crate::mesh::Storage;
use crate::mesh::layout::Rows;
use crate::store::{arrays, blocks};
use crate::task::Via;

const SIDE: i64 = 4;
const DIAGONALS: [Point; 4] = [[-1, -1, 0, 0], [-1, 1, 0, 0], [1, -1, 0, 0], [1, 1, 0, 0]];

/// An operator with one input beside y.
#[derive(Clone, Copy, Debug)]
enum Rule {
    // These prune the corners.
    Wrap,
    WrapInput,
    InTime,
    /// The corners copy the ghosts beside them, as those were before.
    FromEdges,
    // These do not.
    ZeroLeftSide,
    ZeroDataCorner,
    MeanOfDiagonals,
    MeanThenWrap,
}

const RULES: [Rule; 8] = [
    Rule::Wrap,
    Rule::WrapInput,
    Rule::InTime,
    Rule::FromEdges,
    Rule::ZeroLeftSide,
    Rule::ZeroDataCorner,
    Rule::MeanOfDiagonals,
    Rule::MeanThenWrap,
];

/// The numbers are those of dats: what is written, and what is read.
#[derive(Clone, Copy, Debug)]
enum Step {
    Apply(Rule, usize, usize),
    /// A loop over the data points.
    CopyFromDiagonal(usize, usize),
    /// A loop over all points.
    Copy(usize, usize),
    /// Trades the arrays of two dats, as a program does with time levels.
    Swap(usize, usize),
    /// Declares a map, which takes all rows home.
    Reopen,
}

struct Program<'a> {
    rig: &'a mut Rig,
    operators: Vec<HeldOperator>,
    dats: [DatId; 3],
    diagonals: MapId,
}

fn state(rig: &mut Rig, rule: Rule) -> HeldOperator {
    let mut held = rig.operator();
    let operator = held.edit();
    operator.add_input(rig.field()).unwrap();
    let ghosts = square(-1, SIDE + 1).difference(&square(0, SIDE));
    let corners = Region::of_ranges(&[[-1, SIDE + 1, SIDE + 1]; 2]).unwrap();
    let wrap = |operator: &mut Operator, input, region| {
        operator.add_formula(input, &Selection::Points(region), Formula::folding(Fold::Wrap)).map(drop)
    };
    let stated = match rule {
        Rule::Wrap => wrap(operator, 0, ghosts),
        Rule::WrapInput => wrap(operator, 1, ghosts),
        Rule::InTime => {
            operator.add_values_in_time(&Selection::Points(ghosts), Rc::new(|_, time, y| y.fill(time))).map(drop)
        }
        Rule::FromEdges => wrap(operator, 0, ghosts.difference(&corners)).and_then(|()| {
            let beside = |site: &Site, row: &mut RowWriter<'_>| row.add(&[site.point[0], 0, 0, 0], 1.0);
            operator.add_rows(0, &Selection::Points(corners), beside).map(drop)
        }),
        Rule::ZeroLeftSide => operator.add_zero(&Selection::Points(rectangle([[-1, SIDE + 1], [-1, 0]]))),
        Rule::ZeroDataCorner => operator.add_zero(&Selection::Points(square(0, 1))),
        Rule::MeanOfDiagonals => {
            let mean = Formula::weighing(&DIAGONALS, &[0.25; 4]).unwrap();
            operator.add_formula(1, &Selection::Points(square(0, SIDE)), mean).map(drop)
        }
        Rule::MeanThenWrap => {
            let steps = [Rule::MeanOfDiagonals, Rule::Wrap].map(|rule| state(rig, rule));
            let steps = steps.each_ref().map(HeldOperator::definition);
            multiply_out(rig.runtime.store.comm(), "product", &steps).map(|product| *operator = product)
        }
    };
    stated.unwrap();
    held
}

impl<'a> Program<'a> {
    fn new(rig: &'a mut Rig, prunes: bool) -> Self {
        let mut operators: Vec<_> = RULES.iter().map(|&rule| state(rig, rule)).collect();
        if prunes {
            for operator in operators[..=Rule::FromEdges as usize].iter_mut() {
                rig.serve_cross(operator);
            }
        }
        let diagonals = blocks::declare_stencil(
            &mut rig.runtime.store,
            "diagonals",
            (&rig.block, &rig.block),
            &DIAGONALS,
            Access::Read,
        )
        .unwrap();
        Self { dats: [(); 3].map(|()| rig.noise::<f64>()), rig, operators, diagonals }
    }

    /// A loop that copies one value for each element.
    fn copy(&mut self, set: crate::base::SetId, [to, from]: [(usize, Option<MapId>); 2]) -> Result<()> {
        let runtime = &mut self.rig.runtime;
        let args = [(to, Access::Write), (from, Access::Read)].map(|((dat, map), access)| {
            Arg::Dat(DatArg { dat: self.dats[dat], via: map.map(|map| Via { map, slot: 0, slots: 0 }), access })
        });
        let call = Loop { name: "copy", set, args: &args };
        crate::upstream::hand_run::begin(runtime, &call, Place::Host)?;
        runtime.store.finish_exchanges()?;
        let before = runtime.store.mesh.rows(self.dats[from.0]).values().to_vec();
        for element in 0..runtime.store.mesh[set].sizes.owned {
            let [target, source] = [to.1, from.1]
                .map(|map| map.map_or(element, |map| runtime.store.mesh[map].local().row(element)[0].index()));
            let value = Rows::new(&before, size_of::<f64>()).row(source);
            runtime.store.mesh.rows_mut(self.dats[to.0]).row(target).copy_from_slice(value);
        }
        crate::exec::release(&mut runtime.store, &call, Place::Host);
        Ok(())
    }

    fn swap(&mut self, first: DatId, second: DatId) -> Result<()> {
        let runtime = &mut self.rig.runtime;
        let arrays = [second, first].map(|dat| arrays::take(&mut runtime.store.mesh, dat).unwrap());
        for (dat, array) in [first, second].into_iter().zip(arrays) {
            arrays::put(&mut runtime.store, dat, Storage::Buffer(array))?;
            runtime.store.mesh[dat].stale_halo = true;
        }
        runtime.store.gaps.note_new_values(first, Some(second));
        Ok(())
    }

    fn take(&mut self, step: Step, time: f64) -> Result<()> {
        let block = Arc::clone(&self.rig.block);
        match step {
            Step::Apply(rule, y, x) => {
                self.rig.runtime.apply(&self.operators[rule as usize], &[self.dats[y], self.dats[x]], time, Wait::No)
            }
            Step::CopyFromDiagonal(to, from) => {
                self.copy(block.interior.set, [(to, Some(block.centre)), (from, Some(self.diagonals))])
            }
            Step::Copy(to, from) => self.copy(block.points.set, [(to, None), (from, None)]),
            Step::Swap(first, second) => self.swap(self.dats[first], self.dats[second]),
            Step::Reopen => blocks::declare_stencil(
                &mut self.rig.runtime.store,
                "late",
                (&block, &block),
                &DIAGONALS[..1],
                Access::Read,
            )
            .map(drop),
        }
    }

    fn data_points(&mut self) -> Vec<f64> {
        let numbers: Vec<u64> = self.rig.block.points.numbers_of(&square(0, SIDE)).collect();
        let all = self.dats.map(|dat| self.rig.fetch::<f64>(dat));
        all.iter().flat_map(|values| numbers.iter().map(|&number| values[number as usize])).collect()
    }
}

/// The data points after some steps, and the rows that the first operator then prunes.
fn outcome(steps: &[Step], ranks: usize, prunes: bool) -> Result<(Vec<f64>, u64)> {
    let outcomes = Rig::run((ranks, 1), (&square(0, SIDE), &square(-1, SIDE + 1), 1), |rig| {
        let mut program = Program::new(rig, prunes);
        steps.iter().zip(1..).try_for_each(|(&step, time)| program.take(step, time.into()))?;
        let pruned = program.rig.runtime.build_operator(&program.operators[0])?.pruned_rows;
        Ok((program.data_points(), program.rig.runtime.store.comm().sum(pruned)))
    });
    assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]));
    outcomes[0].clone()
}

fn step() -> impl Strategy<Value = Step> {
    let dats = || (0..3usize, 0..3usize);
    prop_oneof![
        10 => (prop::sample::select(&RULES[..]), dats()).prop_map(|(rule, (y, x))| Step::Apply(rule, y, x)),
        2 => (0..3usize).prop_map(|from| Step::CopyFromDiagonal((from + 1) % 3, from)),
        2 => dats().prop_map(|(to, from)| Step::Copy(to, from)),
        2 => (0..3usize).prop_map(|first| Step::Swap(first, (first + 1) % 3)),
        1 => Just(Step::Reopen),
    ]
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_pruned_ghost_is_computed_or_refused(
        steps in prop::collection::vec(step(), 2..9),
        ranks in prop::sample::select(&[1, 1, 1, 1, 2, 3, 5][..]),
    ) {
        match outcome(&steps, ranks, true) {
            Ok((values, _)) => prop_assert_eq!(values, outcome(&steps, 1, false).unwrap().0),
            Err(error) => prop_assert!(error.to_string().contains("has pruned it"), "{error}"),
        }
    }
}

#[test]
fn ghosts_are_computed_late_while_their_sources_last() {
    use Rule::*;
    use Step::*;
    let fill = Apply(Wrap, 0, 0);
    let mean = Apply(MeanOfDiagonals, 1, 0);
    let programs: [&[Step]; 8] = [
        &[fill, mean],
        &[fill, Swap(0, 2), Apply(MeanOfDiagonals, 1, 2)],
        &[fill, Apply(MeanThenWrap, 0, 0)],
        &[fill, Reopen, CopyFromDiagonal(1, 0)],
        &[fill, Apply(ZeroLeftSide, 0, 0), mean],
        &[fill, Copy(2, 0), Apply(MeanOfDiagonals, 1, 2)],
        &[Apply(WrapInput, 0, 2), Apply(ZeroDataCorner, 0, 0), mean, fill, mean],
        // Once it has been read, the corner is no longer left to a later time.
        &[fill, mean, fill, Apply(ZeroDataCorner, 0, 0), mean],
    ];
    for (steps, ranks) in programs.iter().flat_map(|steps| [(steps, 1), (steps, 3)]) {
        assert_eq!(outcome(steps, ranks, true), Ok(outcome(steps, 1, false).unwrap()), "{steps:?}");
    }
}

#[test]
fn ghosts_whose_sources_are_gone_are_refused() {
    use Rule::*;
    use Step::*;
    let programs: [&[Step]; 5] = [
        &[Apply(Wrap, 0, 0), Apply(ZeroDataCorner, 0, 0)],
        &[Apply(WrapInput, 0, 2), Copy(2, 1)],
        &[Apply(InTime, 0, 0)],
        &[Apply(FromEdges, 0, 0)],
        &[Apply(InTime, 2, 2), Copy(0, 2)],
    ];
    for (steps, ranks) in programs.iter().flat_map(|steps| [(steps, 1), (steps, 2)]) {
        assert!(outcome(steps, ranks, true).is_ok());
        let error = outcome(&[steps, &[Apply(MeanOfDiagonals, 1, 0)][..]].concat(), ranks, true).unwrap_err();
        assert!(
            error.to_string().contains(r#"reads the ghost (-1, -1) of dat "y", but operator "test" has pruned it"#),
            "{error}"
        );
    }
}

#[test]
fn calls_that_read_no_pruned_ghost_leave_pruning_on() {
    use Rule::*;
    use Step::*;
    let fill = Apply(Wrap, 0, 0);
    let steps =
        [fill, Apply(ZeroLeftSide, 0, 0), Apply(WrapInput, 1, 0), fill, CopyFromDiagonal(0, 2), Copy(0, 2), Copy(1, 0)];
    assert_eq!(outcome(&steps, 3, true).unwrap().1, 4);
}
