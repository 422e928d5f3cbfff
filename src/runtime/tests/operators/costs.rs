//! Shapes that cost more than their points if they are handled carelessly.

use super::*;
use crate::operator::Affine;

/// A disc, as a union of rows, with a ring of ghosts that is so deep.
fn disc(radius: i64, depth: i64) -> Region {
    let row = |j: i64| {
        let half = (radius * radius - j * j).isqrt() + 1;
        rectangle([[j - depth, j + depth + 1], [-half - depth, half + depth]])
    };
    (1 - radius..radius).fold(Region::empty(2), |disc, j| disc.union(&row(j)))
}

#[test]
fn a_shaped_block_has_its_stencil_and_a_nest_for_each_line() {
    let data = disc(20, 0);
    let full = disc(20, 1);
    let offsets = [[0, 1, 0, 0], [-1, 0, 0, 0]];
    let mut expected: Vec<f64> = (0..full.size()).map(|number| noise(number, 0)).collect();
    for point in data.points() {
        let [right, below] = offsets.map(|offset| noise(full.number_of(&moved(&point, &offset)).unwrap(), 0));
        expected[full.number_of(&point).unwrap() as usize] = right + 2.0 * below;
    }
    for ranks in [1, 3] {
        Rig::run((ranks, 1), (&data, &full, 1), |rig| {
            let Block { interior, points, .. } = &*rig.block;
            let numbers =
                interior.declared_points().flat_map(|at| offsets.map(|by| full.number_of(&moved(&at, &by)).unwrap()));
            assert!(Stencil::table(interior, points, &offsets, |number| number).into_iter().eq(numbers));

            let mut operator = rig.operator();
            let y = rig.noise::<f64>();
            let x = rig.noise::<f64>();
            let input = operator.edit().add_input(rig.field()).unwrap();
            let formula = Formula::weighing(&offsets, &[1.0, 2.0]).unwrap();
            operator.edit().add_formula(input, &Selection::Points(data.clone()), formula).unwrap();
            rig.runtime.apply(&operator, &[y, x], 0.0, Wait::No).unwrap();
            assert_eq!(rig.fetch::<f64>(y), expected);
            let parts = operator.plan.take().unwrap().plan.phases.concat().len();
            assert!(parts <= 39 * ranks, "{parts}");
        });
    }
}

#[test]
fn the_terms_of_a_mean_are_in_proportion_to_its_points() {
    const RING: i64 = 256;
    let cap = rectangle([[0, 3], [0, RING]]);
    let run = |ranks| {
        Rig::run((ranks, 2), (&cap, &cap, 2), |rig| {
            // Each point of the pole is paired with the next, so the place is as long a chain as can be.
            let mut pole = rig.operator();
            let mut smooth = rig.operator();
            let next = Affine::new([&[1, 0, 0][..], &[0, 1, 1]].into_iter());
            pole.edit().add_average(&Selection::Points(rectangle([[0, 1], [0, RING - 1]])), &next).unwrap();
            let formula = Formula::weighing(&[[0; 4], [1, 0, 0, 0]], &[0.5, 0.5]).unwrap();
            smooth.edit().add_formula(0, &Selection::Points(rectangle([[0, 2], [0, RING]])), formula).unwrap();
            let once =
                multiply_out(rig.runtime.store.comm(), "once", &[pole.definition(), smooth.definition()]).unwrap();
            let product = HeldOperator::new(multiply_out(rig.runtime.store.comm(), "twice", &[&once, &once]).unwrap());

            let y = rig.noise::<f64>();
            let z = rig.noise::<f64>();
            rig.runtime.apply(&pole, &[y], 0.0, Wait::No).unwrap();
            let averaged = rig.fetch::<f64>(y);
            rig.runtime.apply(&smooth, &[y], 0.0, Wait::No).unwrap();
            rig.runtime.apply(&pole, &[y], 0.0, Wait::No).unwrap();
            rig.runtime.apply(&smooth, &[y], 0.0, Wait::No).unwrap();
            rig.runtime.apply(&product, &[z], 0.0, Wait::No).unwrap();
            assert!(rig.runtime.build_operator(&pole).unwrap().terms <= 2 * RING as usize);
            assert!(rig.runtime.build_operator(&product).unwrap().terms <= 8 * RING as usize);
            [averaged, rig.fetch::<f64>(y), rig.fetch::<f64>(z)]
        })
        .swap_remove(0)
    };
    let alone = run(1);
    let mean = |component| (0..RING as u64).map(|number| noise(number, component)).sum::<f64>() / RING as f64;
    assert!(are_close(&alone[0][..2 * RING as usize], &[mean(0), mean(1)].repeat(RING as usize), 1e-14));
    assert!(are_close(&alone[2], &alone[1], 1e-14));
    assert!([2, 3, 5].into_iter().all(|ranks| run(ranks) == alone));
}
