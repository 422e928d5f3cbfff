//! The kernel that applies operators, and a plan in the form that it reads.

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice};

use crate::device::{BLOCK_THREADS, UNFUSED};
use crate::mesh::layout;
use crate::operator::{BUNDLE, Body, Group, LEVELS, MOST_INPUTS, Plan, TableId};
use crate::store::DeviceTable;

/// Most operators have no more inputs than this, and then get by with a short parameter.
const USUAL_INPUTS: usize = 3;

/// `Part` in `operator.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
struct DevicePart {
    groups: u64,
    walks: u64,
    rows: u64,
    columns: u64,
    weights: u64,
    first_block: u32,
    row_count: u32,
    group_count: u32,
    slots: u32,
    counts: [u32; LEVELS],
}

/// The kernel for one kind of y.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OperatorProgram {
    dim: usize,
    value_bytes: usize,
    tables: usize,
}

impl OperatorProgram {
    /// The one for a plan, and for floats or doubles of this size.
    pub fn new(plan: &Plan, value_bytes: usize) -> Self {
        let inputs = if plan.imports.len() <= USUAL_INPUTS { USUAL_INPUTS } else { MOST_INPUTS };
        Self { dim: plan.tables[TableId::Y.index()].1, value_bytes, tables: TableId::count(inputs) }
    }

    pub fn source(self) -> String {
        let Self { dim, tables, .. } = self;
        let value = if self.value_bytes == 4 { "float" } else { "double" };
        let y = TableId::Y.index();
        let unmixed = Group::UNMIXED;
        let sizes = format!(
            "{UNFUSED}\nusing Value = {value};\nconstexpr unsigned THREADS = {BLOCK_THREADS}, DIM = {dim}, TABLES = {tables};\n\
             constexpr unsigned LEVELS = {LEVELS}, BUNDLE = {BUNDLE}, Y = {y}, UNMIXED = {unmixed}u;\n"
        );
        [&sizes, layout::DEVICE_SOURCE, include_str!("operator.cuh")].concat()
    }

    /// The parameter of a launch that writes `target`. `tables` are by [`TableId`].
    pub fn parameter(
        self,
        plan: &Plan,
        header: &[u64; 3],
        tables: impl Iterator<Item = DeviceTable>,
        target: TableId,
    ) -> Vec<u8> {
        let mut operands = vec![[0; 3]; self.tables];
        for ((operand, table), &(_, dim)) in operands.iter_mut().zip(tables).zip(&plan.tables) {
            *operand = [table.address, table.soa_stride, dim as u64];
        }
        operands[TableId::Y.index()] = operands[target.index()];
        [bytes_of(header), cast_slice(&operands)].concat()
    }
}

/// A plan's bytes, for the device buffer at `address`, and its phases there. The size is the same at any address.
pub fn plan_image(plan: &Plan, address: u64) -> (Vec<u8>, [([u64; 3], usize); 3]) {
    let mut image = Vec::new();
    let mut store = |bytes: &[u8]| {
        // Each array starts a memory sector.
        image.resize(image.len().div_ceil(32) * 32, 0);
        image.extend_from_slice(bytes);
        address + (image.len() - bytes.len()) as u64
    };
    let matrices = store(cast_slice(&plan.matrices));
    let dim = plan.tables[TableId::Y.index()].1;
    let phases = plan.phases.each_ref().map(|parts| {
        let mut described = Vec::new();
        let mut blocks = 0;
        for part in parts {
            let common = DevicePart {
                groups: store(cast_slice(&part.groups)),
                first_block: blocks as u32,
                row_count: part.rows() as u32,
                group_count: part.groups.len() as u32,
                ..DevicePart::default()
            };
            described.push(match &part.body {
                Body::Nest(nest) => DevicePart {
                    walks: store(cast_slice(&nest.walks)),
                    weights: store(cast_slice(&nest.weights)),
                    counts: nest.counts,
                    ..common
                },
                Body::Bundles(bundles) => DevicePart {
                    rows: store(cast_slice(&bundles.rows)),
                    columns: store(cast_slice(&bundles.columns)),
                    weights: store(cast_slice(&bundles.weights)),
                    slots: bundles.slots as u32,
                    ..common
                },
            });
            blocks += layout::extent(part.rows(), dim).div_ceil(BLOCK_THREADS);
        }
        ([store(cast_slice(&described)), matrices, parts.len() as u64], blocks)
    });
    (image, phases)
}
