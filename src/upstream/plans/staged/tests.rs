use proptest::prelude::*;

use super::*;
use crate::base::{Access, SetId};
use crate::mesh::Sizes;
use crate::testing::{edges_mesh, seeded};

const STAGINGS: [Staging; 5] = [Staging::Nothing, Staging::Increments, Staging::All, Staging::Sorted, Staging::Flat];

/// A loop that reads one dat and increments another at both ends of each edge. The last quarter is the exec halo.
fn edge_loop(nodes: usize, edges: &[[u32; 2]], staging: Staging, block_len: usize) -> (Mesh, Request) {
    let (mut mesh, contested) = edges_mesh(nodes, edges);
    let exec = edges.len() / 4;
    mesh.sets[0].sizes = Sizes { core: edges.len() / 2, owned: edges.len() - exec, exec, nonexec: 0 };
    let ends = |dat, access| {
        contested.iter().map(move |column| PlanArg { indirect_dat: Some(dat), via: column.via, row_bytes: 8, access })
    };
    let args = ends(0, Access::Read).chain(ends(1, Access::Increment)).collect();
    (mesh, Request { set: SetId(0), args, contested, reduces: true, staging, block_len, line_bytes: 64 })
}

fn chain(len: u32) -> Vec<[u32; 2]> {
    (0..len).map(|node| [node, node + 1]).collect()
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn every_plan_passes_the_check(
        edges in prop::collection::vec([0..3u32, 0..300u32], 0..2500),
        block_len in 0..300usize,
        reduces: bool,
    ) {
        for staging in STAGINGS {
            let (mesh, request) = edge_loop(300, &edges, staging, block_len);
            let request = Request { reduces, ..request };
            prop_assert_eq!(StagedPlan::new(&mesh, &request).check(&mesh, &request), Ok(()));
        }
    }
}

#[test]
fn a_small_plan_is_as_worked_out_by_hand() {
    let (mesh, request) = edge_loop(9, &chain(8), Staging::Increments, 3);
    let plan = StagedPlan::new(&mesh, &request);
    assert_eq!(plan.blocks().collect::<Vec<_>>(), [0..3, 3..4, 4..6, 6..8]);
    assert_eq!((plan.core_colours, plan.owned_colours, &plan.blocks_per_colour[..]), (2, 3, &[1, 1, 1, 1][..]));
    assert_eq!(plan.tables.element_colours, [0, 1, 0, 0, 0, 1, 0, 1]);
    assert_eq!(plan.tables.rows[..12], [0, 1, 2, 3, 3, 4, 4, 5, 6, 6, 7, 8]);
    assert_eq!(plan.tables.places, [0, 1, 2, 0, 0, 1, 0, 1, 1, 2, 3, 1, 1, 2, 1, 2]);
    assert_eq!(plan.staged_bytes, [64; 4]);
    // Indices of 4 and 2 bytes, 9 rows read, 12 staged both ways with their numbers; those take 5 cache lines.
    assert_eq!((plan.bytes, plan.line_bytes), (96.0 + 72.0 + 240.0, 96.0 + 72.0 + 48.0 + 640.0));
}

#[test]
fn blocks_stay_short_enough_for_16_bit_places() {
    let pairs: Vec<_> = (0..40_000).map(|pair| [2 * pair, 2 * pair + 1]).collect();
    let (mesh, request) = edge_loop(80_000, &pairs, Staging::All, 1_000_000);
    let plan = StagedPlan::new(&mesh, &request);
    assert_eq!((plan.tables.block_lens[0], plan.check(&mesh, &request)), (16_384, Ok(())));
}

#[test]
fn the_check_names_the_table_that_is_corrupt() {
    type Corruption = (Staging, &'static str, fn(&mut StagedPlan));
    let corruptions: [Corruption; 14] = [
        (Staging::All, "offset", |plan| plan.tables.block_starts[1] += 1),
        (Staging::All, "nelems", |plan| *plan.tables.block_lens.last_mut().unwrap() -= 1),
        (Staging::All, "blkmap does not", |plan| plan.tables.block_order[0] = -1),
        (Staging::All, "blkmap: the block", |plan| plan.tables.block_order[..5].sort_unstable()),
        (Staging::All, "ncolblk", |plan| plan.blocks_per_colour[0] = -3),
        (Staging::All, "conflicts with another of its", |plan| plan.tables.element_colours[1] = 0),
        (Staging::All, "nthrcol", |plan| plan.tables.element_colour_counts[0] = 1),
        (Staging::All, "ncolors_core", |plan| plan.core_colours += 1),
        (Staging::Flat, "ncolors_owned", |plan| plan.owned_colours -= 1),
        (Staging::All, "ind_offs", |plan| plan.tables.row_counts[0] = -1),
        (Staging::All, "do not ascend", |plan| plan.tables.rows.swap(0, 1)),
        (Staging::Increments, "loc_map", |plan| plan.tables.places[7] = -1),
        (Staging::Sorted, "col_offsets", |plan| plan.colour_starts[1] += 1),
        (Staging::Flat, "col_reord", |plan| plan.tables.element_order[0] = 2),
    ];
    for (staging, word, corrupt) in corruptions {
        let (mesh, request) = edge_loop(101, &chain(100), staging, 10);
        let mut plan = StagedPlan::new(&mesh, &request);
        corrupt(&mut plan);
        let error = plan.check(&mesh, &request).expect_err(word).to_string();
        assert!(error.contains(word), "{word}: {error}");
    }
}
