//! Turns a call of `op_plan_get` into the key that finds its plan, and into the request that makes it.

use std::ffi::c_int;

use super::staged::{PlanArg, Request, Staging};
use crate::abi::globals::OP_cache_line_size;
use crate::abi::types::{OP_ARG_DAT, OP_ARG_GBL, OP_READ, OP_WORK, op_arg, op_set};
use crate::abi::{Decoder, at_least};
use crate::base::{Access, Result, bail, ensure, sorted_distinct};
use crate::mesh::Mesh;
use crate::pattern::Column;
use crate::task::{Arg, DatArg};
use crate::upstream::protocol::{OP_COLOR2, OP_STAGE_ALL, OP_STAGE_INC, OP_STAGE_NONE, OP_STAGE_PERMUTE};

/// Its arguments come from the `op_arg_*` calls, and each has an entry in `inds`.
pub struct Call<'a> {
    pub name: &'a str,
    pub set: op_set,
    pub part_size: c_int,
    pub args: &'a [op_arg],
    pub ninds: c_int,
    pub inds: &'a [c_int],
    pub staging: c_int,
    pub upload: bool,
}

impl Call<'_> {
    /// Writes all that the plan depends on, without following a handle. Of dats, that is their sizes and which are one.
    pub fn write_key(&self, key: &mut Vec<u8>) {
        key.clear();
        let counts = [self.part_size, self.args.len() as c_int, self.ninds, self.staging, self.upload.into()];
        key.extend_from_slice(bytemuck::bytes_of(&counts));
        key.extend_from_slice(&self.set.addr().to_ne_bytes());
        for (position, (arg, &ind)) in self.args.iter().zip(self.inds).enumerate() {
            let is_active_dat = arg.is_active(OP_ARG_DAT);
            let same_rows = self.args[..position].iter().position(|other| other.opt != 0 && other.data == arg.data);
            let (size, same_rows) = if is_active_dat { (arg.size, same_rows.unwrap_or(position)) } else { (0, 0) };
            let fields = [arg.argtype, arg.opt, arg.idx, arg.acc, ind, size, same_rows as c_int];
            key.extend_from_slice(bytemuck::bytes_of(&fields));
            key.extend_from_slice(&arg.map.addr().to_ne_bytes());
        }
        key.extend_from_slice(self.name.as_bytes());
    }

    pub fn request(&self, mut decoder: Decoder<'_>) -> Result<Request> {
        let set = decoder.views.sets.id(self.set)?;
        // SAFETY: a call has its arguments from the `op_arg_*` calls.
        let decoded = unsafe { decoder.decode_dats(set, self.args) }?;
        // SAFETY: the library is locked.
        let line_bytes = unsafe { OP_cache_line_size };
        let mesh = &decoder.store.mesh;
        ensure!((0..=self.args.len() as c_int).contains(&self.ninds), "ninds is {}", self.ninds);
        let describe = |(position, arg): (usize, &Arg)| {
            self.describe(mesh, position, arg.dat()).map_err(|error| error.within(format_args!("argument {position}")))
        };
        Ok(Request {
            set,
            args: decoded.iter().enumerate().map(describe).collect::<Result<_>>()?,
            contested: contested(mesh, &decoded),
            reduces: self.args.iter().any(|arg| arg.argtype == OP_ARG_GBL && ![OP_READ, OP_WORK].contains(&arg.acc)),
            staging: staging(self.staging)?,
            block_len: at_least(0, self.part_size, "part_size")?,
            line_bytes: at_least(1, line_bytes, "OP_cache_line_size")?,
        })
    }

    fn describe(&self, mesh: &Mesh, position: usize, dat: Option<DatArg>) -> Result<PlanArg> {
        let ind = self.inds[position];
        let via = dat.and_then(|dat| dat.via);
        ensure!(ind < self.ninds, "its entry in inds is {ind}, but ninds is {}", self.ninds);
        ensure!(via.is_none_or(|via| via.slots == 0), "it is a vector, but a plan needs an argument for each slot");
        Ok(PlanArg {
            indirect_dat: ind.try_into().ok(),
            via: via.map(|via| (via.map, via.slot)),
            row_bytes: dat.map_or(0, |arg| mesh[arg.dat].shape.row_bytes()),
            access: Access::from_code(self.args[position].acc).unwrap_or(Access::Read),
        })
    }
}

fn staging(code: c_int) -> Result<Staging> {
    Ok(match code {
        OP_STAGE_NONE => Staging::Nothing,
        OP_STAGE_INC => Staging::Increments,
        OP_STAGE_ALL => Staging::All,
        OP_STAGE_PERMUTE => Staging::Sorted,
        OP_COLOR2 => Staging::Flat,
        other => bail!("{other} is not a staging"),
    })
}

/// The ways to the rows that are updated, in the dats that are updated through a map.
fn contested(mesh: &Mesh, args: &[Arg]) -> Vec<Column> {
    let updates =
        args.iter().filter_map(Arg::dat).filter(|arg| matches!(arg.access, Access::Increment | Access::ReadWrite));
    let column = |arg: DatArg| {
        let holder = mesh.holder(arg.dat);
        let shared = updates.clone().any(|other| other.via.is_some() && mesh.holder(other.dat) == holder);
        shared.then(|| Column { set: mesh[holder].set, via: arg.via.map(|via| (via.map, via.slot)) })
    };
    sorted_distinct(updates.clone().filter_map(column))
}
