//! What a name means in a scope: its own, a used module's, or its host's.

use std::collections::{HashMap, HashSet};

use super::syntax::{Data, Program, Scope, ScopeId, ScopeKind, Symbol};
use crate::word_list::is_listed;

/// Modules that come with a compiler or a library, and so hold nothing of the program's own.
const LIBRARY_MODULES: &str = "iso_c_binding iso_fortran_env ieee_arithmetic ieee_exceptions ieee_features \
    op2_fortran_declarations op2_fortran_reference op2_fortran_rt_support op2_fortran_hdf5_declarations lop2 \
    lop2_operators cudaconfigurationparams cudafor omp_lib omp_lib_kinds openacc mpi mpi_f08 hdf5 h5lt netcdf";

/// A symbol, with the scope that declares it and its name there.
#[derive(Clone, Copy, Debug)]
pub struct Declared<'a> {
    pub owner: ScopeId,
    pub name: &'a str,
    pub symbol: &'a Symbol,
}

#[derive(Debug)]
pub enum Meaning<'a> {
    Declared(Declared<'a>),
    /// A constant of a library's module.
    Integer(i128),
    /// Nothing that we can see declares it. This says what else may.
    Undeclared(Option<Unseen>),
}

#[derive(Debug)]
pub struct Unseen {
    pub what: String,
    /// If so it may declare any name, an intrinsic's too. A library's has only names of its own.
    pub is_the_programs: bool,
}

/// Whether a module that is not among the files is known to have no such name.
pub type Lacks<'a> = &'a dyn Fn(&str, &str) -> bool;

pub struct Names<'a> {
    pub program: &'a Program,
    pub lacks: Lacks<'a>,
    /// Modules and external procedures. A name that several have stands for none.
    global: HashMap<(&'a str, bool), Option<ScopeId>>,
    bound: HashSet<&'a str>,
}

/// The state of one lookup.
#[derive(Default)]
struct Search<'a> {
    visited: Vec<(ScopeId, String)>,
    unseen: Option<Unseen>,
    /// The program's modules that are not among the files, each with its name for what is sought.
    absent: Vec<(String, String)>,
    /// If the search goes on past each generic, those that it has met.
    generics: Option<Vec<Declared<'a>>>,
}

impl Search<'_> {
    fn note(&mut self, what: String, is_the_programs: bool) {
        if !self.may_be_hidden() {
            self.unseen = Some(Unseen { what, is_the_programs });
        }
    }

    fn may_be_hidden(&self) -> bool {
        self.unseen.as_ref().is_some_and(|unseen| unseen.is_the_programs)
    }
}

impl<'a> Names<'a> {
    pub fn new(program: &'a Program, lacks: Lacks<'a>) -> Self {
        let mut global = HashMap::new();
        for (id, scope) in program.scopes.iter().enumerate().filter(|(_, scope)| scope.host.is_none()) {
            let key = (scope.binding.as_deref().unwrap_or(&scope.name), scope.kind == ScopeKind::Module);
            global.entry(key).and_modify(|known| *known = None).or_insert(Some(id));
        }
        let bound = program.scopes.iter().flat_map(|scope| scope.bindings.keys()).map(String::as_str).collect();
        Self { program, lacks, global, bound }
    }

    pub fn is_library(module: &str) -> bool {
        is_listed(LIBRARY_MODULES, module)
    }

    /// Whether a `Scope::unseen` is anything but a library's include file.
    pub fn is_the_programs(unseen: &str) -> bool {
        !unseen.contains("mpif") && !unseen.contains("omp_lib")
    }

    pub fn scope(&self, id: ScopeId) -> &'a Scope {
        &self.program.scopes[id]
    }

    /// A scope and those around it, innermost first.
    pub fn outwards(&self, scope: ScopeId) -> impl Iterator<Item = ScopeId> + use<'a> {
        let program = self.program;
        std::iter::successors(Some(scope), move |id| program.scopes[*id].host)
    }

    /// The procedure or program whose statements a construct is among.
    pub fn unit_of(&self, scope: ScopeId) -> ScopeId {
        self.outwards(scope).find(|id| self.scope(*id).kind != ScopeKind::Construct).unwrap_or(scope)
    }

    /// The external procedure of this name or `Scope::binding`.
    pub fn external(&self, name: &str) -> Option<ScopeId> {
        self.global.get(&(name.trim_end(), false)).copied()?.filter(|id| self.scope(*id).kind == ScopeKind::Procedure)
    }

    /// Whether any type has a procedure of this name.
    pub fn is_bound(&self, name: &str) -> bool {
        self.bound.contains(name)
    }

    fn module(&self, name: &str) -> Option<ScopeId> {
        self.global.get(&(name, true)).copied()?
    }

    pub fn find(&self, scope: ScopeId, name: &str) -> Meaning<'a> {
        let mut search = Search::default();
        self.search(scope, name, &mut search).unwrap_or(Meaning::Undeclared(search.unseen))
    }

    /// What a name means, if that is a variable.
    pub fn variable(&self, scope: ScopeId, name: &str) -> Option<(Declared<'a>, &'a Data)> {
        let Meaning::Declared(declared) = self.find(scope, name) else { return None };
        if let Symbol::Data(data) = declared.symbol { Some((declared, data)) } else { None }
    }

    pub fn derived_type(&self, scope: ScopeId, name: &str) -> Option<ScopeId> {
        let Meaning::Declared(declared) = self.find(scope, name) else { return None };
        if let Symbol::Type(id) = declared.symbol { Some(*id) } else { None }
    }

    /// Like `find`, but as if the modules that are not among the files were empty.
    pub fn find_among_files(&self, scope: ScopeId, name: &str) -> Meaning<'a> {
        let mut search = Search::default();
        self.outwards(scope).find_map(|id| self.within(id, name, &mut search)).unwrap_or(Meaning::Undeclared(None))
    }

    /// All the interfaces that make up a generic, innermost first, and whether something unseen may add to them.
    pub fn generics(&self, scope: ScopeId, name: &str) -> (Vec<Declared<'a>>, bool) {
        let mut search = Search { generics: Some(Vec::new()), ..Search::default() };
        self.search(scope, name, &mut search);
        let may_have_more = search.may_be_hidden();
        (search.generics.unwrap_or_default(), may_have_more)
    }

    fn search(&self, scope: ScopeId, name: &str, search: &mut Search<'a>) -> Option<Meaning<'a>> {
        for id in self.outwards(scope).filter(|id| self.scope(*id).kind != ScopeKind::Type) {
            if let Some(meaning) = self.within(id, name, search) {
                return Some(meaning);
            }
            // Asking the compiler takes time, so it waits until the answer matters.
            let absent = std::mem::take(&mut search.absent);
            if let Some((module, _)) = absent.iter().find(|(module, name)| !(self.lacks)(module, name)) {
                search.note(format!("the module `{module}`, which is not among the files"), true);
            }
            if search.may_be_hidden() {
                break;
            }
        }
        None
    }

    fn within(&self, id: ScopeId, name: &str, search: &mut Search<'a>) -> Option<Meaning<'a>> {
        if search.visited.iter().any(|(seen, as_name)| *seen == id && as_name == name) {
            return None;
        }
        search.visited.push((id, name.into()));
        let scope = self.scope(id);
        if let Some((name, symbol)) = scope.symbols.get_key_value(name) {
            let declared = Declared { owner: id, name, symbol };
            match (symbol, &mut search.generics) {
                (Symbol::Generic(_), Some(generics)) => generics.push(declared),
                _ => return Some(Meaning::Declared(declared)),
            }
        }
        if let Some(what) = &scope.unseen {
            search.note(what.clone(), Self::is_the_programs(what));
        }
        let used = scope.uses.iter().find_map(|used| {
            let listed = used.names.iter().find(|(local, _)| local == name).map(|(_, original)| original.as_str());
            let of_this_module = scope.uses.iter().filter(|other| other.module == used.module);
            let is_renamed = of_this_module.flat_map(|it| &it.names).any(|(_, original)| original == name);
            self.exported(&used.module, listed.or((!used.only && !is_renamed).then_some(name))?, search)
        });
        used.or_else(|| self.inherited(scope.parent.as_ref()?, name, search))
    }

    /// A submodule sees all of its parent's names.
    fn inherited(&self, parent: &str, name: &str, search: &mut Search<'a>) -> Option<Meaning<'a>> {
        let Some(id) = self.module(parent) else {
            search.note(format!("the parent `{parent}`, which is not among the files"), true);
            return None;
        };
        self.within(id, name, search)
    }

    fn exported(&self, module: &str, name: &str, search: &mut Search<'a>) -> Option<Meaning<'a>> {
        if let Some(id) = self.module(module) {
            return self.scope(id).exports(name).then(|| self.within(id, name, search))?;
        }
        if !Self::is_library(module) {
            search.absent.push((module.into(), name.into()));
            return None;
        }
        let (constant, is_known) = match module {
            "iso_c_binding" => (c_kind(name), true),
            "iso_fortran_env" => (fortran_kind(name), true),
            "op2_fortran_declarations" | "op2_fortran_reference" => (c_kind(name).or(access_mode(name)), true),
            _ => (None, false),
        };
        // Our own modules' names start with `op_` or `c_`, so they are no bar to implicit typing.
        if !is_known || name.contains('_') {
            search.note(format!("the module `{module}`, which is not among the files"), false);
        }
        constant.map(Meaning::Integer)
    }
}

fn c_kind(name: &str) -> Option<i128> {
    match name.strip_prefix("c_")? {
        "bool" | "signed_char" | "int8_t" => Some(1),
        "short" | "int16_t" => Some(2),
        "int" | "int32_t" | "float" => Some(4),
        "long" | "long_long" | "int64_t" | "size_t" | "intptr_t" | "ptrdiff_t" | "double" => Some(8),
        "long_double" => Some(10),
        _ => None,
    }
}

fn fortran_kind(name: &str) -> Option<i128> {
    let kinds = [("int8", 1), ("int16", 2), ("int32", 4), ("int64", 8), ("real32", 4), ("real64", 8), ("real128", 16)];
    kinds.into_iter().find(|(known, _)| *known == name).map(|(_, kind)| kind)
}

fn access_mode(name: &str) -> Option<i128> {
    let modes = ["op_read", "op_write", "op_rw", "op_inc", "op_min", "op_max", "op_work"];
    modes.into_iter().position(|known| known == name).map(|position| position as i128 + 1)
}

/// The procedures of the compiler's modules, of lop2, MPI, HDF5, netCDF, METIS and FFTW.
pub const LIBRARY_CALLS: &str = "c_* ieee_* compiler_* omp_* acc_* op_* lop2_* mpi_* h5* nf_* nf90_* metis_* parmetis_* \
    fftw_* dfftw_* sfftw_*";

pub fn external_symbol(name: &str, binding: Option<&str>) -> String {
    binding.map_or_else(|| format!("{}_", name.trim_end()), |binding| binding.trim_start_matches("c:").into())
}
