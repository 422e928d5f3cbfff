//! Folds many threads' copies of reductions into a few on the device, so that little crosses the bus.

use bytemuck::{Pod, Zeroable, bytes_of};

use super::copies::{Copies, Placed};
use crate::abi::ranks;
use crate::base::{Arithmetic, Error, Rank, Result, Scalar};
use crate::device::{Buffer, Device, Grid, Memory, Module, OpenDevice};
use crate::mesh::layout;
use crate::pattern::Rule;
use crate::sys::console;

const THREADS: usize = 256;
/// The copies that a block takes at least, and the most that are left for the host.
const LEAST_EACH: usize = 8 * THREADS;
const MOST_LEFT: usize = 128;
/// The host folds this much sooner than a kernel starts.
const FEW_BYTES: usize = 4096;

/// In the order of the cases in `shrink.cuh`.
const SCALARS: [Scalar; 11] = {
    use Scalar::*;
    [F64, F32, I8, I16, I32, I64, U8, U16, U32, U64, Bool]
};

/// `Step` in `shrink.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Step {
    from: u64,
    to: u64,
    winners: u64,
    threads: u32,
    used: u32,
    left: u32,
    rule: u32,
    scalar: u32,
    value_bytes: u32,
    payload: u32,
    unused: u32,
}

pub(super) fn source() -> String {
    [&format!("constexpr unsigned THREADS = {THREADS};\n"), layout::DEVICE_SOURCE, include_str!("shrink.cuh")].concat()
}

fn scalar_of(placed: &Placed<'_>) -> Option<usize> {
    let Some(Arithmetic::Scalar(scalar)) = placed.variable.arithmetic else { return None };
    SCALARS.iter().position(|&known| known == scalar)
}

/// Whether the copies are many, and of types that the kernel knows.
pub(super) fn suits(copies: &Copies<'_>) -> bool {
    copies.reduction_bytes() > FEW_BYTES && copies.leaders().all(|leader| scalar_of(leader).is_some())
}

/// Says why the host will do the kernel's work.
pub(super) fn note_host_fallback(error: &Error) {
    if ranks::rank() == Rank::ROOT {
        console::notice(format_args!("reductions finish on the host, which is slower: {error}"));
    }
}

pub(super) struct Shrinker {
    kernel: Box<dyn Module>,
    /// For each copy that is left of a minimum or maximum, the thread that it came from.
    winners: Option<Box<dyn Buffer>>,
    result: Option<Box<dyn Buffer>>,
}

impl Shrinker {
    pub fn new(device: &OpenDevice) -> Result<Self> {
        Ok(Self { kernel: device.load(&source())?, winners: None, result: None })
    }

    /// Shrinks the copies of the first `used` threads in `buffer`. Returns the layout and the bytes of those left.
    pub fn run<'a>(
        &mut self,
        device: &dyn Device,
        buffer: &dyn Buffer,
        copies: &Copies<'a>,
        used: usize,
    ) -> Result<(Copies<'a>, Vec<u8>)> {
        let fewer = copies.resized(used.div_ceil(LEAST_EACH).min(MOST_LEFT));
        let left = fewer.threads;
        let widest = copies.leaders().map(|leader| leader.field.dim).max().unwrap_or(0);
        let winner_bytes = layout::extent(layout::extent(left, widest), size_of::<u32>());
        let winners = device.reserve(&mut self.winners, winner_bytes, Memory::Device)?.address();
        let result = device.reserve(&mut self.result, fewer.bytes(), Memory::Mapped)?;
        let launch = |from: &Placed<'_>, to: &Placed<'_>, payload: usize| {
            let step = Step {
                from: buffer.address() + from.field.bytes.start as u64,
                to: result.address() + to.field.bytes.start as u64,
                winners,
                threads: copies.threads as u32,
                used: used as u32,
                left: left as u32,
                rule: [Rule::Sum, Rule::Min, Rule::Max].iter().take_while(|&&rule| rule != from.field.rule).count()
                    as u32,
                scalar: scalar_of(from).unwrap_or(0) as u32,
                value_bytes: from.field.value_bytes as u32,
                payload: payload as u32,
                unused: 0,
            };
            self.kernel
                .launch(Grid { blocks: layout::extent(left, from.field.dim), block_threads: THREADS }, bytes_of(&step))
        };
        for (leader, shrunk) in copies.leaders().zip(fewer.leaders()) {
            launch(leader, shrunk, 0)?;
            for (info, shrunk) in copies.followers(&leader.field).zip(fewer.followers(&leader.field)) {
                launch(info, shrunk, info.field.payload_of(&leader.field, 0).len())?;
            }
        }
        device.synchronize()?;
        let mut image = vec![0; fewer.bytes()];
        result.read(0, &mut image).map(|()| (fewer, image))
    }
}
