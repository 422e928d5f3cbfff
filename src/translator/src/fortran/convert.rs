//! Converting one file's loops, and describing them as the C++ front end does its own.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::flags::{Flags, Rules};
use super::flat::{Original, Routine, Variable};
use super::lower::{Kernel as Lowered, Lowerer, Parameter};
use super::names::{Meaning, Names};
use super::syntax::{Expr, ScopeId, ScopeKind, Site};
use super::{File, intent, loops, to_cpp, to_tree};
use crate::Error;
use crate::description::{Arg, Callee, DeviceSource, HostName, Kernel, Loop, Param, Unit};
use crate::emit::spell;
use crate::number::Scalar;

/// Of a kernel's locals. A thread of a GPU has twice this.
const MOST_DEVICE_BYTES: usize = 256 << 10;

/// How the present value of one of the program's variables gets to its copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// The call passes it: it belongs to the kernel's host.
    Passed,
    /// A procedure that we add to this module fetches it.
    Within(ScopeId),
    /// A procedure that we add to the end of the call's file fetches it.
    Outside,
}

/// One call, converted or not.
pub struct Call<'a> {
    pub site: &'a Site,
    pub kernel_name: String,
    /// What the Fortran kernel does with each argument, if it is among the files.
    pub takes: Option<Vec<&'static str>>,
    pub outcome: Result<Converted, String>,
}

pub struct Converted {
    /// An index into `Conversion::routines` and into the unit's kernels.
    pub kernel: usize,
    pub copies: Vec<(Rc<Variable>, Route)>,
}

#[derive(Default)]
pub struct Conversion<'a> {
    pub calls: Vec<Call<'a>>,
    pub routines: Vec<Routine>,
    pub unit: Unit,
    /// The files that the routines were made from, and the constants of modules that they have built in.
    pub files: BTreeSet<usize>,
    pub parameters: Vec<Parameter>,
    /// What each routine was made from, and whether it has external procedures.
    origins: Vec<((ScopeId, Vec<Arg>), bool)>,
}

pub struct Context<'a> {
    pub names: &'a Names<'a>,
    pub files: &'a [File],
    /// One for each file.
    pub rules: Vec<Rules>,
    /// How many of the files are written out. The others are only read.
    written: usize,
}

impl<'a> Context<'a> {
    pub fn new(names: &'a Names<'a>, files: &'a [File], written: usize) -> Self {
        Self { names, files, rules: files.iter().map(|file| Flags(&file.flags).rules()).collect(), written }
    }

    pub fn is_written(&self, file: usize) -> bool {
        file < self.written
    }

    fn check_flags(&self, file: usize) -> Result<(), String> {
        match Flags(&self.files[file].flags).unfollowed() {
            Some(flag) => Err(format!("it is compiled with {flag}, which the conversion does not follow")),
            None => Ok(()),
        }
    }
}

pub fn namespace(kernel: usize) -> String {
    format!("lop2_fortran{kernel}")
}

impl<'a> Conversion<'a> {
    pub fn of_file(context: &Context<'a>, file: usize) -> Result<Self, Error> {
        let (mut conversion, names) = (Self::default(), context.names);
        let is_the_librarys = |site: &&Site| {
            !matches!(names.find(site.scope, &format!("op_par_loop_{}", site.count)), Meaning::Declared(_))
        };
        for site in
            names.program.sites.iter().filter(|site| names.scope(site.scope).file == file).filter(is_the_librarys)
        {
            let blame = |mistake| Error::new(format!("{}: op_par_loop_{}: {mistake}", site.location, site.count));
            let given = site.arguments.len().saturating_sub(2);
            if given != site.count || given == 0 {
                return Err(blame(format!("it has {given} arguments after the kernel and the set")));
            }
            let kernel_name =
                if let Expr::Name(name) = &site.arguments[0].value { name.clone() } else { "kernel".into() };
            let mut mistake = None;
            let outcome = conversion.convert(context, site, &kernel_name, &mut mistake);
            if let Some(mistake) = mistake {
                return Err(blame(format!("kernel `{kernel_name}`: {mistake}")));
            }
            let procedure = kernel_of(context, site).ok().filter(|it| names.scope(*it).members.len() == given);
            let takes = procedure.map(|procedure| intent::of_kernel(names, procedure));
            conversion.calls.push(Call { site, kernel_name, takes, outcome });
        }
        Ok(conversion)
    }

    fn convert(
        &mut self,
        context: &Context<'a>,
        site: &'a Site,
        name: &str,
        mistake: &mut Option<String>,
    ) -> Result<Converted, String> {
        let names = context.names;
        let rules = &context.rules;
        let here = |reason| format!("{}: {reason}", site.location);
        context.check_flags(names.scope(site.scope).file).map_err(here)?;
        let procedure = kernel_of(context, site).map_err(here)?;
        let written = loops::arguments(names, rules, site)?;
        let args: Vec<Arg> = written.iter().map(|written| written.arg).collect();
        let origin = (procedure, args.clone());
        let kernel = match self.origins.iter().position(|(known, _)| *known == origin) {
            Some(kernel) => kernel,
            None => {
                let lowered = Lowerer::new(names, rules, procedure).kernel(procedure, &args)?;
                lowered.files.iter().try_for_each(|file| context.check_flags(*file)).map_err(here)?;
                self.add(name, origin, lowered)
            }
        };
        *mistake = loops::check_kinds(&self.routines[kernel], &written).err();
        loops::check_globals(names, site, &self.routines[kernel], &written).map_err(here)?;
        let copies = self.routines[kernel].globals().into_iter().filter_map(|variable| {
            let route = route(context, site, variable.original()?, self.origins[kernel].1);
            Some(route.map(|route| (variable, route)).map_err(here))
        });
        let copies = copies.collect::<Result<_, _>>()?;
        self.unit.loops.push(Loop { kernel, location: site.location.clone(), name_line: site.location.line, args });
        Ok(Converted { kernel, copies })
    }

    fn add(&mut self, name: &str, origin: (ScopeId, Vec<Arg>), lowered: Lowered) -> usize {
        let Lowered { routine, has_externals, files, parameters } = lowered;
        self.files.extend(files);
        for parameter in parameters {
            if !self.parameters.contains(&parameter) {
                self.parameters.push(parameter);
            }
        }
        let namespace = namespace(self.routines.len());
        let copies = routine.globals().into_iter().filter(|variable| variable.original().is_some());
        let constants = copies.map(|copy| to_tree::host_name(&namespace, &copy).into()).collect();
        let params: Vec<Param> = routine.arguments.iter().map(|argument| param(&routine, argument)).collect();
        let entry = to_tree::add(&mut self.unit.program, &routine, &namespace);
        let device = match routine.local_bytes() {
            bytes @ MOST_DEVICE_BYTES.. => Err(format!("its locals have {bytes} bytes, too many for a GPU's thread")),
            _ => Ok(DeviceSource { text: to_cpp::device(&routine), constants }),
        };
        self.unit.kernels.push(Kernel {
            name: name.into(),
            callee: Callee::Function(HostName { qualified: format!("{namespace}::kernel"), private: false }),
            usages: crate::usage::of_kernel(&self.unit.program, entry, &params).usages,
            params,
            symbol: namespace.clone(),
            serial: None,
            relies_on: Vec::new(),
            device,
            body: Ok(entry),
            sketch: None,
        });
        self.origins.push((origin, has_externals));
        self.routines.push(routine);
        self.routines.len() - 1
    }
}

fn kernel_of(context: &Context, site: &Site) -> Result<ScopeId, String> {
    match &site.arguments[0].value {
        Expr::Name(name) => Lowerer::new(context.names, &context.rules, site.scope).procedure(name),
        _ => Err("the kernel is known only when the program runs".into()),
    }
}

fn param(routine: &Routine, argument: &Variable) -> Param {
    let op2_type = match argument.scalar {
        Scalar::Signed(1) => "signed char",
        Scalar::Signed(8) => "ll",
        other => spell::scalar(other),
    };
    Param {
        name: argument.name.clone(),
        pointer_type: to_cpp::pointer_type(routine, argument),
        value_type: spell::scalar(argument.scalar).into(),
        op2_type: Some(op2_type),
        numbers: Some((argument.scalar, 1)),
        is_vector: false,
    }
}

/// A module is left unchanged where it can be, as other libraries may be built with it.
fn route(context: &Context, site: &Site, original: &Original, has_externals: bool) -> Result<Route, String> {
    let (names, name) = (context.names, &original.name);
    let owner = names.scope(original.owner);
    if original.common.is_some() {
        return Ok(Route::Outside);
    }
    if owner.kind != ScopeKind::Module {
        let is_in_sight = matches!(names.find(site.scope, name), Meaning::Declared(it) if it.owner == original.owner);
        return is_in_sight
            .then_some(Route::Passed)
            .ok_or_else(|| format!("the kernel's `{name}` is hidden at the call"));
    }
    let (is_exported, is_written) =
        (owner.exports(name) && !owner.name.starts_with(':'), context.is_written(owner.file));
    // With an external procedure between them, the module may be compiled after the call's file.
    match (is_exported, is_written) {
        (true, false) => Ok(Route::Outside),
        (true, true) if !has_externals && original.path.is_empty() => Ok(Route::Outside),
        (_, true) => Ok(Route::Within(original.owner)),
        (false, false) => Err(format!("`{name}` is private to `{}`, whose file is not translated", owner.name)),
    }
}
