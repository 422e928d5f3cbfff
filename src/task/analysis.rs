//! What follows from a loop's set and arguments, and so is worked out once for all calls that repeat them.

use std::rc::Rc;

use super::{Arg, DatArg, GlobalArg, Loop, Stream};
use crate::base::{Access, Arithmetic, Scalar};
use crate::mesh::layout::DeviceLayout;
use crate::pattern::{ArgPattern, Column, Kind, Parameter, Pattern, Reach, Record};
use crate::store::{HaloRead, Store};

/// It holds until the store's epoch changes, or one of the dats is freed.
#[derive(Debug)]
pub struct Analysis {
    pub pattern: Pattern,
    /// The layout of the globals that it writes.
    pub record: Record,
    /// How much of its set it runs on.
    pub reach: Reach,
    /// The ways from its elements to rows that others may write.
    pub contested_columns: Rc<[Column]>,
    /// Its increments through maps, if it writes through maps in no other way.
    pub streams: Vec<Stream>,
    pub halo_reads: Vec<HaloRead>,
    /// The bytes that it must move.
    pub traffic: usize,
}

impl Analysis {
    /// For a kernel with these `parameters`, if they are known. Those may take rows as other types than they are stored in.
    pub fn of(store: &Store, call: &Loop<'_>, parameters: &[Parameter]) -> Self {
        let mesh = &store.mesh;
        let mut pattern = pattern_of(store, call.args);
        for ((shape, arg), parameter) in pattern.0.iter_mut().zip(call.args).zip(parameters) {
            *shape = shape.seen_as(*parameter, stored_number(store, arg));
        }
        let only_increments = !pattern.needs_colours() && !pattern.is_sequential();
        Self {
            record: Record::of(&pattern),
            reach: call.reach(),
            contested_columns: call.contested_columns(mesh, &pattern).into(),
            streams: if only_increments { Stream::all_of(call, mesh, &pattern) } else { Vec::new() },
            halo_reads: call.halo_reads(),
            traffic: call.traffic(mesh, &pattern),
            pattern,
        }
    }

    /// Whether it has results in globals.
    pub fn reduces(&self) -> bool {
        self.record.folded_bytes() > 0
    }
}

pub fn pattern_of(store: &Store, args: &[Arg]) -> Pattern {
    let describe = |(position, arg): (usize, &Arg)| {
        let first = |same: &dyn Fn(&Arg) -> bool| args[..position].iter().position(same).unwrap_or(position);
        let route = |kind| match arg.via() {
            Some(via) => {
                let same_entry_as = first(&|other| other.via() == Some(via));
                ArgPattern { indirect: true, slots: via.slots, same_entry_as, ..ArgPattern::new(kind, position) }
            }
            None => ArgPattern::new(kind, position),
        };
        let variable = |kind, access, global: &GlobalArg| ArgPattern {
            access,
            dim: global.dim,
            value_bytes: global.bytes.len() / global.dim,
            floating: access == Access::Increment
                && matches!(global.arithmetic, Some(Arithmetic::Scalar(scalar)) if scalar.is_real()),
            same_dat_as: first(&|other| {
                let both_read = access == Access::Read && matches!(other, Arg::Global(_, Access::Read));
                !both_read && other.global().is_some_and(|other| other.overlaps(global))
            }),
            ..route(kind)
        };
        match arg {
            Arg::Dat(DatArg { dat, access, .. }) => {
                let shape = &store.mesh[*dat].shape;
                let holder = store.mesh.holder(*dat);
                let scalar = shape.scalar();
                ArgPattern {
                    access: *access,
                    dim: shape.dim,
                    value_bytes: shape.value_bytes,
                    same_dat_as: first(&|other| {
                        other.dat().is_some_and(|other| store.mesh.holder(other.dat) == holder)
                    }),
                    soa: store.context.open_device.is_some() && DeviceLayout::is_soa(shape.dim, shape.soa),
                    atomic: scalar.is_some_and(Scalar::is_atomic),
                    floating: scalar.is_some_and(Scalar::is_real),
                    ..route(Kind::Dat)
                }
            }
            Arg::Index(_) => route(Kind::Index),
            Arg::Global(global, access) => variable(Kind::Global, *access, global),
            Arg::Info(global, leader) => variable(Kind::Info(*leader), Access::Write, global),
            Arg::Inactive(slots) => ArgPattern { slots: *slots, ..route(Kind::Inactive) },
        }
    };
    Pattern(args.iter().enumerate().map(describe).collect())
}

fn stored_number(store: &Store, arg: &Arg) -> Option<Scalar> {
    match arg {
        Arg::Dat(arg) => store.mesh[arg.dat].shape.scalar(),
        Arg::Global(global, _) | Arg::Info(global, _) => match global.arithmetic {
            Some(Arithmetic::Scalar(scalar)) => Some(scalar),
            _ => None,
        },
        Arg::Index(_) | Arg::Inactive(_) => Some(Scalar::I32),
    }
}
