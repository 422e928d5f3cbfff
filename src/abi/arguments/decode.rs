//! Turns `op_arg`s into the runtime's typed arguments, and checks them on the way.

use std::cell::Cell;

use super::made::{Arguments, Flaw, Severity};
use crate::abi::convert::{array, at_least, text};
use crate::abi::types::{OP_ARG_DAT, OP_ARG_GBL, OP_ARG_IDX, OP_ARG_INFO, op_arg};
use crate::abi::views::Views;
use crate::base::{Access, Arithmetic, Error, Result, Scalar, SetId, TypeName, bail, ensure, limits};
use crate::store::Store;
use crate::task::{Arg, DatArg, GlobalArg, Variable, Via, rules};

/// Who runs a loop's elements.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Runner {
    Library,
    /// The program or its generated code, which takes each argument at its word.
    Program,
}

/// Decodes the arguments of one loop, and absorbs their handles.
pub struct Decoder<'l> {
    pub views: &'l mut Views,
    pub arguments: &'l Arguments,
    pub store: &'l mut Store,
    /// For warnings. It is empty if it is not known.
    pub loop_name: &'l str,
}

impl Decoder<'_> {
    /// Decodes and checks all arguments of a loop over `set`.
    ///
    /// # Safety
    /// The arguments come from the `op_arg_*` calls, and their globals outlive `'a`.
    pub unsafe fn decode_loop(&mut self, set: SetId, args: &[op_arg]) -> Result<Vec<Arg>> {
        // SAFETY: the caller vouches for the arguments.
        self.checked(set, args, |decoder, arg| unsafe { decoder.decode_for(Runner::Library, arg) })
    }

    /// The same for a loop that the program runs itself. Globals are checked, but come out inactive: they are its own
    /// business then, and generated code passes them in an order of its own.
    ///
    /// # Safety
    /// As for `decode_loop`.
    pub unsafe fn decode_dats(&mut self, set: SetId, args: &[op_arg]) -> Result<Vec<Arg>> {
        // SAFETY: the caller vouches for the arguments.
        self.checked(set, args, |decoder, arg| unsafe { decoder.decode_unless_global(arg) })
    }

    /// Checks one argument, at `position`, of a loop that the program runs itself. Returns whether it is an indirect dat.
    ///
    /// # Safety
    /// As for `decode_loop`.
    pub unsafe fn check_one(&mut self, set: SetId, position: usize, arg: &op_arg) -> Result<bool> {
        self.at_argument(position, arg, |decoder| {
            // SAFETY: the caller vouches for the argument.
            let decoded = unsafe { decoder.decode_unless_global(arg) }?;
            rules::check_arg(decoder.store, set, &decoded, &[])?;
            Ok(decoded.dat().is_some_and(|dat| dat.via.is_some()))
        })
    }

    fn checked(
        &mut self,
        set: SetId,
        args: &[op_arg],
        decode: impl Fn(&mut Self, &op_arg) -> Result<Arg>,
    ) -> Result<Vec<Arg>> {
        let mut decoded = Vec::with_capacity(args.len());
        for (position, arg) in args.iter().enumerate() {
            decoded.push(self.at_argument(position, arg, |decoder| decode(decoder, arg))?);
        }
        for (position, (arg, given)) in decoded.iter().zip(args).enumerate() {
            self.at_argument(position, given, |decoder| rules::check_arg(decoder.store, set, arg, &decoded))?;
        }
        Ok(decoded)
    }

    /// Runs a check, and names the argument, its dat and its map in any error or warning.
    #[inline]
    pub fn at_argument<T>(
        &mut self,
        position: usize,
        arg: &op_arg,
        check: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let checked = check(self).map_err(|error| error.within(self.describe(position, arg)))?;
        if self.store.context.notices.has_tolerated() {
            let in_loop =
                if self.loop_name.is_empty() { "a loop".into() } else { format!("loop {:?}", self.loop_name) };
            let place = format!("{in_loop}: {}", self.describe(position, arg));
            self.store.context.notices.warn_of_tolerated(place);
        }
        Ok(checked)
    }

    #[cold]
    fn describe(&self, position: usize, arg: &op_arg) -> String {
        let dat = self.views.dats.name(arg.dat).map(|name| format!(", dat {name:?}"));
        let map = self.views.maps.id(arg.map).map(|map| format!(", through map {:?}", self.store.mesh[map].name));
        format!("argument {position}{}{}", dat.unwrap_or_default(), map.unwrap_or_default())
    }

    /// Decodes one argument of a loop that the program runs itself, and whose start has warned of it already.
    ///
    /// # Safety
    /// As for `decode_loop`.
    pub unsafe fn decode(&mut self, arg: &op_arg) -> Result<Arg> {
        // SAFETY: the caller vouches for the argument.
        let decoded = unsafe { self.decode_for(Runner::Program, arg) };
        self.store.context.notices.forget_tolerated();
        decoded
    }

    /// # Safety
    /// As for `decode_loop`.
    unsafe fn decode_unless_global(&mut self, arg: &op_arg) -> Result<Arg> {
        if arg.opt == 0 || ![OP_ARG_GBL, OP_ARG_INFO].contains(&arg.argtype) {
            // SAFETY: the caller vouches for the argument, whose variable, if it has one, is not used.
            return unsafe { self.decode_for(Runner::Program, arg) };
        }
        self.judge_flaw(Runner::Program, arg)?;
        self.global_shape(arg)?;
        if arg.argtype == OP_ARG_GBL { access(arg).map(drop) } else { leader(arg).map(drop) }?;
        Ok(Arg::Inactive(0))
    }

    /// # Safety
    /// As for `decode_loop`.
    unsafe fn decode_for(&mut self, runner: Runner, arg: &op_arg) -> Result<Arg> {
        if arg.opt == 0 {
            return limits::at_most(limits::DIM, vector_slots(arg), "its number of slots").map(Arg::Inactive);
        }
        self.judge_flaw(runner, arg)?;
        // SAFETY: the caller vouches for the argument.
        Ok(unsafe {
            match arg.argtype {
                OP_ARG_DAT => Arg::Dat(self.decode_dat(runner, arg)?),
                OP_ARG_IDX => Arg::Index(self.via(runner, arg)?),
                OP_ARG_GBL | OP_ARG_INFO => match self.decode_global(arg)? {
                    Some(global) if arg.argtype == OP_ARG_GBL => Arg::Global(global, access(arg)?),
                    Some(global) => Arg::Info(global, leader(arg)?),
                    None => Arg::Inactive(0),
                },
                other => bail!("it was not made by op_arg_dat or its kin: its argtype is {other}"),
            }
        })
    }

    fn judge_flaw(&mut self, runner: Runner, arg: &op_arg) -> Result<()> {
        self.arguments.flaws.of(arg).cloned().map_or(Ok(()), |flaw| self.judge(runner, flaw))
    }

    fn judge(&mut self, runner: Runner, Flaw { severity, mistake }: Flaw) -> Result<()> {
        match (severity, runner) {
            (Severity::Fatal, _) | (Severity::TypeTooWide, Runner::Program) => Err(Error::new(mistake)),
            _ => self.store.context.notices.tolerate(mistake),
        }
    }

    fn via(&mut self, runner: Runner, arg: &op_arg) -> Result<Option<Via>> {
        if arg.idx == -1 {
            if self.views.maps.find(arg.map).is_some() {
                let mistake = "its index is -1, which ignores the map; a direct argument has OP_ID";
                self.store.context.notices.tolerate(mistake.into())?;
            }
            return Ok(None);
        }
        if arg.map.is_null() {
            let mistake = format!("its index is {}, but its map is NULL; a direct argument has index -1", arg.idx);
            ensure!(arg.idx == 0 || (arg.idx > 0 && runner == Runner::Library), "{mistake}");
            return self.store.context.notices.tolerate(mistake).map(|()| None);
        }
        Ok(Some(Via { map: self.views.maps.id(arg.map)?, slot: arg.idx.max(0) as usize, slots: vector_slots(arg) }))
    }

    /// # Safety
    /// The argument's type is NULL or a string.
    unsafe fn decode_dat(&mut self, runner: Runner, arg: &op_arg) -> Result<DatArg> {
        let dat = self.views.dat(self.store, arg.dat)?;
        let shape = &self.store.mesh[dat].shape;
        // SAFETY: the caller vouches for the string.
        let given = unsafe { text(arg.r#type) };
        let dim = shape.dim;
        let declared = &shape.type_name;
        if given != *declared && TypeName::parse(&given).name != declared {
            let mistake = format!("the dat has type {declared:?}, but is passed as {given:?}");
            self.judge(runner, Flaw { severity: severity_of_type(&given, shape.value_bytes), mistake })?;
        }
        if arg.dim as usize != dim {
            let mistake = format!("the dat has dim {dim}, but is passed with dim {}", arg.dim);
            ensure!((1..dim).contains(&(arg.dim as usize)), "{mistake}");
            self.store.context.notices.tolerate(mistake)?;
        }
        Ok(DatArg { dat, access: access(arg)?, via: self.via(runner, arg)? })
    }

    /// A global's dim and the size of its values; `None` if it is empty, and that is tolerated.
    fn global_shape(&mut self, arg: &op_arg) -> Result<Option<(usize, usize)>> {
        let dim = match at_least(1, arg.dim, "the global's dim") {
            Err(error) if arg.dim == 0 => {
                return self.store.context.notices.tolerate(error.to_string()).map(|()| None);
            }
            dim => dim?,
        };
        Ok(Some((dim, at_least(dim, arg.size, "the global's size")? / dim)))
    }

    /// # Safety
    /// The argument's type is NULL or a string, and its data has its size whenever the result is used.
    unsafe fn decode_global(&mut self, arg: &op_arg) -> Result<Option<GlobalArg>> {
        let Some((dim, value_bytes)) = self.global_shape(arg)? else { return Ok(None) };
        // SAFETY: the caller vouches for the data; a `Cell<u8>` is a byte that others may change.
        let bytes = unsafe { array(arg.data.cast::<Cell<u8>>(), dim, value_bytes, "the global") }?;
        // SAFETY: the caller vouches for the string.
        let type_text = unsafe { text(arg.r#type) };
        let name = TypeName::parse(&type_text).name;
        let declared = self.arguments.user_types.find(name, value_bytes).cloned().map(Arithmetic::User);
        let arithmetic = declared.or_else(|| Scalar::identify(name, value_bytes).map(Arithmetic::Scalar));
        // SAFETY: the caller vouches for the variable.
        let bytes = unsafe { Variable::lent(bytes.as_ptr().cast(), bytes.len()) };
        Ok(Some(GlobalArg { bytes, dim, arithmetic }))
    }
}

/// How bad it is to call values of `value_bytes` by the wrong type string `given`.
pub fn severity_of_type(given: &str, value_bytes: usize) -> Severity {
    let too_wide = Scalar::named(TypeName::parse(given).name).is_some_and(|stated| stated.bytes() > value_bytes);
    if too_wide { Severity::TypeTooWide } else { Severity::Harmless }
}

fn leader(arg: &op_arg) -> Result<usize> {
    at_least(0, arg.acc, "the position that the info follows")
}

fn vector_slots(arg: &op_arg) -> usize {
    if arg.idx < -1 { arg.idx.unsigned_abs() as usize } else { 0 }
}

pub fn access(arg: &op_arg) -> Result<Access> {
    Access::from_code(arg.acc).ok_or_else(|| Error::new(format!("{} is not an access mode", arg.acc)))
}
