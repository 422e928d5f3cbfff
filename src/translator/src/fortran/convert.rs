//! Converting one file's loops, and describing them as the C++ front end does its own.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::context::Context;
use super::effects::Named;
use super::fetch::FetchSite;
use super::flat::{Routine, Variable};
use super::loops::Written;
use super::lower::{LoweredKernel, Lowerer, Parameter};
use super::names::{Meaning, Names};
use super::original::Original;
use super::syntax::{ScopeId, ScopeKind, Site};
use super::to_tree::HandOvers;
use super::{choices, fetch, hints, intent, loops, prepare, reentrant, to_cpp, to_tree};
use crate::call::{Arg, Loop, Param, Role};
use crate::description::{Callee, Constant, DeviceSource, Extent, Identity, KernelInfo, Opaque, Pointer, Safety, Unit};
use crate::number::Scalar;
use crate::tree::{Global, HostName, Program};
use crate::usage::{Reading, Usage};
use crate::{Error, spell, usage};

/// Of a kernel's locals. A thread of a GPU has twice this.
const MOST_DEVICE_BYTES: usize = 256 << 10;

/// One call with one kernel, converted or not.
pub struct Call<'a> {
    pub site: &'a Site,
    /// The site's position among those of its file.
    pub number: usize,
    /// The kernel, if it is one of several that the site may be given. The site's own call follows those.
    pub chosen: Option<ScopeId>,
    pub kernel_name: String,
    /// What the Fortran kernel does with each argument, if it is among the files.
    pub takes: Option<Vec<&'static str>>,
    pub execution: Execution,
}

/// How a call runs. A `kernel` is an index into the unit's, and a reason says why it is not converted.
pub enum Execution {
    Converted {
        kernel: usize,
        copies: Vec<(Rc<Variable>, FetchSite)>,
    },
    /// As Fortran, on threads.
    Threaded {
        kernel: usize,
        reason: String,
    },
    Serial(String),
}

#[derive(Default)]
pub struct Conversion<'a> {
    pub calls: Vec<Call<'a>>,
    pub unit: Unit,
    /// For each of the unit's kernels, the C++ of its namespace.
    pub definitions: Vec<String>,
    /// Those of the kernels that are converted.
    pub routines: BTreeMap<usize, Routine>,
    /// The files that the kernels were made from, and the constants of modules that they have built in.
    pub files: BTreeSet<usize>,
    pub parameters: Vec<Parameter>,
    origins: Vec<Origin>,
}

/// What a routine was made from.
struct Origin {
    kernel: usize,
    procedure: ScopeId,
    /// Each with whether it is a guess.
    args: Vec<(Arg, bool)>,
    has_externals: bool,
    changing: BTreeSet<Named>,
}

/// Why a call is not converted.
enum Failure {
    /// The kernel takes an argument as another kind than the call gives.
    Mistake(String),
    Obstacle(String),
}

impl From<String> for Failure {
    fn from(reason: String) -> Self {
        Self::Obstacle(reason)
    }
}

pub fn namespace(kernel: usize) -> String {
    format!("lop2_fortran{kernel}")
}

impl<'a> Conversion<'a> {
    pub fn of_file(context: &Context<'a>, file: usize) -> Result<Self, Error> {
        let mut conversion = Self::default();
        let names = context.names;
        let is_the_librarys = |site: &&Site| {
            !matches!(names.find(site.scope, &format!("op_par_loop_{}", site.count)), Meaning::Declared(_))
        };
        let sites = names.program.sites.iter().filter(|site| names.scope(site.scope).file == file);
        for (number, site) in sites.filter(is_the_librarys).enumerate() {
            let blame = |mistake| Error::new(format!("{}: op_par_loop_{}: {mistake}", site.location, site.count));
            conversion.add_site(context, site, number).map_err(blame)?;
        }
        Ok(conversion)
    }

    /// Fails with the program's mistake.
    fn add_site(&mut self, context: &Context<'a>, site: &'a Site, number: usize) -> Result<(), String> {
        let names = context.names;
        let given = site.arguments.len().saturating_sub(2);
        if given != site.count || given == 0 {
            return Err(format!("it has {given} arguments after the kernel and the set"));
        }
        let written = loops::arguments(names, &context.rules, site);
        let kernel = &site.arguments[0].value;
        let mut call = Call {
            site,
            number,
            chosen: None,
            kernel_name: choices::name_of(kernel).unwrap_or("kernel").into(),
            takes: None,
            execution: Execution::Serial(format!("{}: {}", site.location, choices::NONE_OF_THEM)),
        };
        if let Some(choices) = choices::of_site(context, site) {
            for procedure in choices {
                let kernel_name = names.scope(procedure).name.clone();
                let execution = Execution::Serial(String::new());
                let mut choice = Call { chosen: Some(procedure), kernel_name, takes: None, execution, ..call };
                // A kernel that does not fit is for another call.
                if self.settle(context, &mut choice, procedure, &written).is_ok() {
                    self.calls.push(choice);
                }
            }
        } else {
            match Lowerer::new(names, &context.rules, site.scope).procedure(&call.kernel_name) {
                Ok(procedure) => self.settle(context, &mut call, procedure, &written)?,
                Err(reason) => call.execution = Execution::Serial(hints::add(format!("{}: {reason}", site.location))),
            }
        }
        self.calls.push(call);
        Ok(())
    }

    /// Finds the fastest way for a call to run with this kernel. Fails with the program's mistake.
    fn settle(
        &mut self,
        context: &Context<'a>,
        call: &mut Call<'a>,
        procedure: ScopeId,
        written: &[Written],
    ) -> Result<(), String> {
        let names = context.names;
        let site = call.site;
        let fits = names.scope(procedure).members.len() == written.len();
        call.takes = fits.then(|| intent::of_kernel(names, procedure));
        call.execution = match self.convert(context, call, procedure, written) {
            Ok(execution) => execution,
            Err(Failure::Mistake(mistake)) => return Err(format!("kernel `{}`: {mistake}", call.kernel_name)),
            Err(Failure::Obstacle(reason)) => {
                let reason = hints::add(reason);
                match reentrant::files(context, site, procedure, written).filter(|_| fits) {
                    Some(files) => {
                        self.files.extend(files);
                        Execution::Threaded { kernel: self.add_unconverted(names, procedure, &reason), reason }
                    }
                    None => Execution::Serial(reason),
                }
            }
        };
        if let Execution::Converted { kernel, .. } | Execution::Threaded { kernel, .. } = call.execution {
            let mut args: Vec<Arg> = written.iter().map(|written| written.arg).collect();
            // A kernel that may hand elements over takes each one's number last.
            if args.len() < self.unit.kernels[kernel].params.len() {
                args.push(Arg::appended(args.len(), Role::Index, None));
            }
            let location = site.location.clone();
            let name_line = location.line;
            self.unit.loops.push(Loop { kernel, location, name_line, name: None, is_by_pointer: true, args });
        }
        Ok(())
    }

    fn convert(
        &mut self,
        context: &Context<'a>,
        call: &Call<'a>,
        procedure: ScopeId,
        written: &[Written],
    ) -> Result<Execution, Failure> {
        let names = context.names;
        let site = call.site;
        let here = |reason| format!("{}: {reason}", site.location);
        context.check_flags(names.scope(site.scope).file).map_err(here)?;
        let args: Vec<(Arg, bool)> = written.iter().map(|written| (written.arg, written.is_guessed)).collect();
        let origin = match self.origins.iter().position(|known| known.procedure == procedure && known.args == args) {
            Some(origin) => origin,
            None => {
                let plain: Vec<Arg> = args.iter().map(|(arg, _)| *arg).collect();
                let lowered = Lowerer::kernel(names, &context.rules, procedure, &plain)?;
                lowered.files.iter().try_for_each(|file| context.check_flags(*file)).map_err(here)?;
                if call.chosen.is_some() {
                    loops::check_kinds(&lowered.routine, written).map_err(Failure::Mistake)?;
                }
                self.add(&call.kernel_name, procedure, args, lowered)
            }
        };
        let Origin { kernel, has_externals, ref changing, .. } = self.origins[origin];
        let routine = &self.routines[&kernel];
        loops::check_kinds(routine, written).map_err(Failure::Mistake)?;
        loops::check_globals(names, site, routine, changing, written).map_err(here)?;
        // With an external procedure or a pointer between them, the call need not use the kernel's modules.
        let is_apart = has_externals || call.chosen.is_some();
        let copies = routine.globals().into_iter().filter_map(|variable| {
            let fetch_site = fetch_site(context, site, &variable, variable.original()?, is_apart);
            Some(fetch_site.map(|fetch_site| (variable, fetch_site)).map_err(here))
        });
        Ok(Execution::Converted { kernel, copies: copies.collect::<Result<_, _>>()? })
    }

    /// Yields an index into `origins`.
    fn add(&mut self, name: &str, procedure: ScopeId, args: Vec<(Arg, bool)>, lowered: LoweredKernel) -> usize {
        let LoweredKernel { routine, has_externals, files, parameters, changing, is_reentrant } = lowered;
        self.files.extend(files);
        for parameter in parameters {
            if !self.parameters.contains(&parameter) {
                self.parameters.push(parameter);
            }
        }
        let kernel = self.unit.kernels.len();
        let namespace = namespace(kernel);
        let constants = routine.constants().iter().map(|variable| constant(&namespace, variable)).collect();
        let params: Vec<Param> = routine.arguments.iter().map(|argument| param(&routine, argument)).collect();
        let entry = to_tree::add(&mut self.unit.program, &routine, &namespace, HandOvers::Unsupported);
        let device = match routine.local_bytes(|local| to_cpp::device_length(&routine, local)) {
            bytes @ MOST_DEVICE_BYTES.. => Err(format!("its locals have {bytes} bytes, too many for a GPU's thread")),
            _ => Ok(DeviceSource { text: to_cpp::device(&routine), constants, variable_arrays: None }),
        };
        self.unit.kernels.push(KernelInfo {
            name: name.into(),
            callee: Callee::Function(host_name(&namespace, "kernel")),
            usages: match routine.recovery {
                Some(_) => usages_with_error_paths(&routine, &params, &args),
                None => usage::of_kernel(&self.unit.program, entry, &params).usages,
            },
            declared_params: params.len() - usize::from(routine.recovery.is_some()),
            params,
            symbol: namespace,
            safety: Safety::default(),
            device,
            body: Ok(entry),
            approximation: None,
        });
        self.definitions.push(to_cpp::host(&routine) + &prepare::conversion(&routine, &args, is_reentrant));
        self.origins.push(Origin { kernel, procedure, args, has_externals, changing });
        self.routines.insert(kernel, routine);
        self.origins.len() - 1
    }

    /// Adds a kernel that has only the call's own body, and a function whose address stands for it.
    fn add_unconverted(&mut self, names: &Names, procedure: ScopeId, reason: &str) -> usize {
        let kernel = self.unit.kernels.len();
        let namespace = namespace(kernel);
        let scope = names.scope(procedure);
        let untyped = |name: &String| Param {
            name: name.clone(),
            pointer_type: "void *".into(),
            value_type: "void".into(),
            op2_type: None,
            numbers: None,
            is_vector: false,
        };
        let identity = Identity::Function(host_name(&namespace, "kernel"));
        let value_bytes = vec![0; scope.members.len()];
        self.unit.kernels.push(KernelInfo {
            name: scope.name.clone(),
            callee: Callee::Opaque(Opaque { identity, value_bytes, captures: Vec::new() }),
            usages: intent::usages(names, procedure),
            params: scope.members.iter().map(untyped).collect(),
            declared_params: scope.members.len(),
            symbol: namespace,
            safety: Safety::default(),
            device: Err(reason.into()),
            body: Err(format!("as Fortran: {reason}")),
            approximation: None,
        });
        // A linker may fold functions that are alike.
        self.definitions
            .push("inline const void *kernel() { return reinterpret_cast<const void *>(&kernel); }\n".into());
        kernel
    }
}

fn host_name(namespace: &str, name: &str) -> HostName {
    HostName { qualified: format!("{namespace}::{name}"), private: false }
}

fn constant(namespace: &str, variable: &Variable) -> Constant {
    let pointer = variable.is_behind_pointer().then(|| Pointer {
        name: variable.name.clone(),
        offset: 0,
        extent: Extent::UpToNext,
        value_bytes: variable.scalar.bytes(),
        pointers: Vec::new(),
    });
    Constant { name: to_tree::host_name(namespace, variable), pointers: pointer.into_iter().collect(), capture: None }
}

/// An error path that tests a row must see the row, and not only the terms that its element adds. Any order will do.
fn usages_with_error_paths(routine: &Routine, params: &[Param], args: &[(Arg, bool)]) -> Vec<Usage> {
    let [mut usages, observed] = [HandOvers::Skipped, HandOvers::Stored(0)].map(|hand_overs| {
        let mut program = Program::default();
        program.globals.push(Global { name: host_name("", "observed"), bytes: 1, initialiser: None });
        let entry = to_tree::add(&mut program, routine, "", hand_overs);
        usage::of_kernel(&program, entry, params).usages
    });
    for ((usage, observed), (arg, _)) in usages.iter_mut().zip(observed).zip(args) {
        if observed.reading != Reading::None && matches!(arg.role, Some(Role::Dat(_))) {
            usage.reading = usage.reading.max(Reading::Fixed);
        }
    }
    usages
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

/// A module is left unchanged where it can be, as other libraries may be built with it. `is_apart` says that it may be
/// compiled after the call's file.
pub fn fetch_site(
    context: &Context,
    site: &Site,
    copy: &Variable,
    original: &Original,
    is_apart: bool,
) -> Result<FetchSite, String> {
    let names = context.names;
    let name = original.name();
    let owner = names.scope(original.owner);
    if !fetch::is_whole(copy, original) && fetch::INTRINSICS.contains(&name) {
        return Err(format!("`{name}` has the name of an intrinsic that is needed to copy it; rename it"));
    }
    if original.common.is_some() {
        return Ok(FetchSite::Outside);
    }
    if owner.kind != ScopeKind::Module {
        let is_in_sight = matches!(names.find(site.scope, name), Meaning::Declared(it) if it.owner == original.owner);
        return match is_in_sight {
            true if fetch::is_whole(copy, original) => Ok(FetchSite::Passed),
            true => Ok(FetchSite::Internal(original.owner)),
            false => Err(format!("the kernel's `{name}` is hidden at the call")),
        };
    }
    let is_exported = owner.exports(name) && !owner.name.starts_with(':');
    let is_written = context.is_written(owner.file);
    match (is_exported, is_written) {
        (true, false) => Ok(FetchSite::Outside),
        (true, true) if !is_apart && original.parts.len() == 1 => Ok(FetchSite::Outside),
        (_, true) => Ok(FetchSite::Within(original.owner)),
        (false, false) => Err(format!("`{name}` is private to `{}`, whose file is not translated", owner.name)),
    }
}
