//! ParHIP, the parallel partitioner of KaHIP.

use std::ffi::c_int;
use std::ptr::null_mut;

use super::loader::{Loaded, Wanted};
use super::{GraphLibrary, MpiHandle, Numbers, SpreadGraph, Width, are_equal};
use crate::base::{Rank, Result, ensure};

const WANTED: Wanted = Wanted {
    prefix_variable: "KAHIP_INSTALL_PATH",
    files: &["libparhip_interface.so"],
    companions: &[],
    symbols: &[c"ParHIPPartitionKWay"],
    advice: "install KaHIP (conda-forge: kahip)",
};

const ULTRAFAST_MESH: c_int = 0;
const SEED: c_int = 1;
const IMBALANCE: f64 = 0.03;

type PartitionKWay = unsafe extern "C" fn(
    blocks: *mut u64,
    starts: *mut u64,
    neighbours: *mut u64,
    vertex_weights: *mut u64,
    edge_weights: *mut u64,
    count: *mut c_int,
    imbalance: *mut f64,
    quiet: bool,
    seed: c_int,
    mode: c_int,
    cut: *mut c_int,
    parts: *mut u64,
    comm: *mut MpiHandle,
);

pub struct Kahip(Loaded);

impl Kahip {
    pub fn load() -> Result<Self> {
        WANTED.load().map(Self)
    }
}

impl GraphLibrary for Kahip {
    fn path(&self) -> String {
        self.0.path()
    }

    fn width(&self) -> Width {
        Width::Wide
    }

    fn partition(&self, mut comm: MpiHandle, mut graph: SpreadGraph, shares: &[f64]) -> Result<Vec<Rank>> {
        assert_eq!(graph.starts.width(), Width::Wide);
        ensure!(are_equal(shares), "it cannot give ranks the unequal loads of OP_HYBRID_BALANCE");
        let mut parts = Width::Wide.zeros(graph.vertices());
        let [blocks, starts, neighbours, out] =
            [&mut graph.blocks, &mut graph.starts, &mut graph.neighbours, &mut parts].map(Numbers::as_mut_ptr);
        let count = &mut (shares.len() as c_int);
        let imbalance = &mut { IMBALANCE };
        let cut = &mut 0;
        let none = null_mut();
        let comm = &raw mut comm;
        // SAFETY: that is the function's type, and each array has the size and the numbers that it takes.
        unsafe {
            let split: PartitionKWay = self.0.function(c"ParHIPPartitionKWay");
            split(blocks, starts, neighbours, none, none, count, imbalance, true, SEED, ULTRAFAST_MESH, cut, out, comm);
        }
        parts.into_parts(shares.len())
    }
}
