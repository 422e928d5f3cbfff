//! Turns `op_arg`s into the runtime's typed arguments, and checks them on the way.

use std::cell::Cell;
use std::sync::Arc;

use super::boundary::{array, at_least, text};
use super::core::types::{OP_ARG_DAT, OP_ARG_GBL, OP_ARG_IDX, OP_ARG_INFO, op_arg};
use super::library::Library;
use crate::base::{Access, Arithmetic, Error, Result, Scalar, SetId, TypeName, bail, ensure};
use crate::runtime::{Arg, DatArg, GlobalArg, Via};

impl Library {
    /// Decodes and checks all arguments of a loop over `set`.
    ///
    /// # Safety
    /// The arguments come from the `op_arg_*` calls, and their globals outlive `'a`.
    pub unsafe fn decode_loop<'a>(&mut self, set: SetId, args: &[op_arg]) -> Result<Vec<Arg<'a>>> {
        // SAFETY: the caller vouches for the arguments.
        self.checked(set, args, |library, arg| unsafe { library.decode(arg) })
    }

    /// The same for a loop that the program runs itself. Only dats and maps concern us then, and generated code
    /// passes the others in an order of its own.
    ///
    /// # Safety
    /// As for `decode_loop`.
    pub unsafe fn decode_dats(&mut self, set: SetId, args: &[op_arg]) -> Result<Vec<Arg<'static>>> {
        let decode = |library: &mut Self, arg: &op_arg| match arg.argtype {
            // SAFETY: the caller vouches for the argument, which is no global.
            OP_ARG_DAT | OP_ARG_IDX => unsafe { library.decode(arg) },
            _ => Ok(Arg::Inactive(0)),
        };
        self.checked(set, args, decode)
    }

    fn checked<'a>(
        &mut self,
        set: SetId,
        args: &[op_arg],
        decode: impl Fn(&mut Self, &op_arg) -> Result<Arg<'a>>,
    ) -> Result<Vec<Arg<'a>>> {
        let at = |position: usize| move |error: Error| error.within(format_args!("argument {position}"));
        let mut decoded = Vec::with_capacity(args.len());
        for (position, arg) in args.iter().enumerate() {
            decoded.push(decode(self, arg).map_err(at(position))?);
        }
        for (position, arg) in decoded.iter().enumerate() {
            self.runtime.check_arg(set, arg, &decoded).map_err(at(position))?;
        }
        Ok(decoded)
    }

    /// Decodes one argument.
    ///
    /// # Safety
    /// As for `decode_loop`.
    pub unsafe fn decode<'a>(&mut self, arg: &op_arg) -> Result<Arg<'a>> {
        if arg.opt == 0 {
            return Ok(Arg::Inactive(vector_slots(arg)));
        }
        // SAFETY: the caller vouches for the argument.
        unsafe {
            match arg.argtype {
                OP_ARG_DAT => self.decode_dat(arg).map(Arg::Dat),
                OP_ARG_IDX => self.via(arg).map(Arg::Index),
                OP_ARG_GBL => Ok(Arg::Global(self.decode_global(arg)?, access(arg)?)),
                OP_ARG_INFO => {
                    Ok(Arg::Info(self.decode_global(arg)?, at_least(0, arg.acc, "the position that the info follows")?))
                }
                other => bail!("it was not made by op_arg_dat or its kin: its argtype is {other}"),
            }
        }
    }

    /// The active dats among `args`, with no checks but of their handles.
    pub fn dats_of(&mut self, args: &[op_arg]) -> Result<Vec<DatArg>> {
        let dats = args.iter().filter(|arg| arg.opt != 0 && arg.argtype == OP_ARG_DAT);
        dats.map(|arg| Ok(DatArg { dat: self.dat(arg.dat)?, via: None, access: access(arg)? })).collect()
    }

    fn via(&mut self, arg: &op_arg) -> Result<Option<Via>> {
        if arg.idx == -1 {
            return Ok(None);
        }
        if arg.map.is_null() {
            let mistake = format!("its index is {}, but its map is NULL; a direct argument has index -1", arg.idx);
            ensure!(arg.idx == 0, "{mistake}");
            return self.runtime.tolerate(mistake).map(|()| None);
        }
        Ok(Some(Via { map: self.map(arg.map)?, slot: arg.idx.max(0) as usize, slots: vector_slots(arg) }))
    }

    /// # Safety
    /// The argument's type is NULL or a string.
    unsafe fn decode_dat(&mut self, arg: &op_arg) -> Result<DatArg> {
        let id = self.dat(arg.dat)?;
        // SAFETY: the caller vouches for the string.
        let (dat, given_type) = (&self.runtime.mesh()[id], unsafe { text(arg.r#type) });
        let (name, dim, declared_type) = (&dat.name, dat.shape.dim, &dat.shape.type_name);
        let decoded = DatArg { dat: id, via: None, access: access(arg).map_err(|error| dat.blame(error))? };
        if arg.dim as usize != dim {
            let mistake = format!("dat {name:?} has dim {dim}, but is passed with dim {}", arg.dim);
            ensure!((1..dim).contains(&(arg.dim as usize)), "{mistake}");
            self.runtime.tolerate(mistake)?;
        } else if given_type != *declared_type && TypeName::parse(&given_type).name != declared_type {
            self.runtime
                .tolerate(format!("dat {name:?} has type {declared_type:?}, but is passed as {given_type:?}"))?;
        }
        let via = self.via(arg).map_err(|error| self.runtime.mesh()[id].blame(error))?;
        Ok(DatArg { via, ..decoded })
    }

    /// # Safety
    /// The argument's type is NULL or a string, and its data has its size for `'a`.
    unsafe fn decode_global<'a>(&self, arg: &op_arg) -> Result<GlobalArg<'a>> {
        let dim = at_least(1, arg.dim, "a global's dim")?;
        let value_bytes = at_least(dim, arg.size, "a global's size")? / dim;
        // SAFETY: the caller vouches for both; a `Cell<u8>` is a byte that others may change.
        let (name, bytes) =
            unsafe { (text(arg.r#type), array(arg.data.cast::<Cell<u8>>(), dim, value_bytes, "the global")?) };
        let name = TypeName::parse(&name).name;
        let declared = self.user_types.iter().find(|(known, size, _)| known == name && *size == value_bytes);
        let declared = declared.map(|(.., arithmetic)| Arithmetic::User(Arc::clone(arithmetic)));
        Ok(GlobalArg {
            bytes,
            dim,
            arithmetic: declared.or_else(|| Scalar::identify(name, value_bytes).map(Arithmetic::Scalar)),
        })
    }
}

fn vector_slots(arg: &op_arg) -> usize {
    if arg.idx < -1 { arg.idx.unsigned_abs() as usize } else { 0 }
}

fn access(arg: &op_arg) -> Result<Access> {
    Access::from_code(arg.acc).ok_or_else(|| Error::new(format!("{} is not an access mode", arg.acc)))
}
