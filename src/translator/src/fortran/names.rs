//! What a name means in a scope: its own, a used module's, or its host's.

use std::collections::HashMap;

use super::syntax::{Program, Scope, ScopeId, ScopeKind, Symbol};

/// Modules that come with a compiler or a library, and so hold nothing of the program's own.
const LIBRARY_MODULES: [&str; 11] = [
    "iso_",
    "ieee_",
    "op2_fortran_",
    "lop2",
    "cudaconfigurationparams",
    "cudafor",
    "omp_lib",
    "mpi",
    "hdf5",
    "h5",
    "netcdf",
];

const C_KINDS: [(&str, i128); 16] = [
    ("c_bool", 1),
    ("c_signed_char", 1),
    ("c_int8_t", 1),
    ("c_short", 2),
    ("c_int16_t", 2),
    ("c_int", 4),
    ("c_int32_t", 4),
    ("c_float", 4),
    ("c_long", 8),
    ("c_long_long", 8),
    ("c_int64_t", 8),
    ("c_size_t", 8),
    ("c_intptr_t", 8),
    ("c_ptrdiff_t", 8),
    ("c_double", 8),
    ("c_long_double", 10),
];
const FORTRAN_KINDS: [(&str, i128); 7] =
    [("int8", 1), ("int16", 2), ("int32", 4), ("int64", 8), ("real32", 4), ("real64", 8), ("real128", 16)];
const ACCESS_MODES: [(&str, i128); 7] =
    [("op_read", 1), ("op_write", 2), ("op_rw", 3), ("op_inc", 4), ("op_min", 5), ("op_max", 6), ("op_work", 7)];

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
    Undeclared(Option<String>),
}

pub struct Names<'a> {
    pub program: &'a Program,
    /// Modules and external procedures. A name that several have stands for none.
    global: HashMap<(&'a str, bool), Option<ScopeId>>,
}

/// The state of one lookup.
#[derive(Default)]
struct Search {
    visited: Vec<(ScopeId, String)>,
    /// Something unseen that may declare the name, and whether it is the program's own.
    unseen: Option<(String, bool)>,
}

impl<'a> Names<'a> {
    pub fn new(program: &'a Program) -> Self {
        let mut global = HashMap::new();
        for (id, scope) in program.scopes.iter().enumerate().filter(|(_, scope)| scope.host.is_none()) {
            let key = (scope.name.as_str(), scope.kind == ScopeKind::Module);
            global.entry(key).and_modify(|known| *known = None).or_insert(Some(id));
        }
        Self { program, global }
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

    pub fn external(&self, name: &str) -> Option<ScopeId> {
        self.global.get(&(name.trim_end(), false)).copied()?.filter(|id| self.scope(*id).kind == ScopeKind::Procedure)
    }

    pub fn find(&self, scope: ScopeId, name: &str) -> Meaning<'a> {
        let mut search = Search::default();
        for id in self.outwards(scope).filter(|id| self.scope(*id).kind != ScopeKind::Type) {
            // What an unseen module of the program declares would hide the host's name.
            let may_be_hidden = search.unseen.as_ref().is_some_and(|(_, is_own)| *is_own);
            match self.within(id, name, &mut search) {
                Some(_) if may_be_hidden => break,
                Some(meaning) => return meaning,
                None => {}
            }
        }
        Meaning::Undeclared(search.unseen.map(|(what, _)| what))
    }

    fn within(&self, id: ScopeId, name: &str, search: &mut Search) -> Option<Meaning<'a>> {
        let scope = self.scope(id);
        if let Some((name, symbol)) = scope.symbols.get_key_value(name) {
            return Some(Meaning::Declared(Declared { owner: id, name, symbol }));
        }
        if search.visited.iter().any(|(seen, as_name)| *seen == id && as_name == name) {
            return None;
        }
        search.visited.push((id, name.into()));
        if let Some(what) = &scope.unseen {
            search.unseen = Some((what.clone(), !what.contains("mpif")));
        }
        scope.uses.iter().find_map(|used| {
            let listed = used.names.iter().find(|(local, _)| local == name).map(|(_, original)| original.as_str());
            let of_this_module = scope.uses.iter().filter(|other| other.module == used.module);
            let is_renamed = of_this_module.flat_map(|it| &it.names).any(|(_, original)| original == name);
            self.exported(&used.module, listed.or((!used.only && !is_renamed).then_some(name))?, search)
        })
    }

    fn exported(&self, module: &str, name: &str, search: &mut Search) -> Option<Meaning<'a>> {
        if let Some(id) = self.global.get(&(module, true)).copied().flatten() {
            return self.scope(id).exports(name).then(|| self.within(id, name, search))?;
        }
        let constants: &[&[(&str, i128)]] = match module {
            "iso_c_binding" => &[&C_KINDS],
            "iso_fortran_env" => &[&FORTRAN_KINDS],
            "op2_fortran_declarations" => &[&C_KINDS, &ACCESS_MODES],
            _ => &[],
        };
        let is_own = !LIBRARY_MODULES.iter().any(|start| module.starts_with(start));
        // Our own modules' names start with `op_` or `c_`, so they are no bar to implicit typing.
        if is_own || (search.unseen.is_none() && (constants.is_empty() || name.contains('_'))) {
            search.unseen = Some((format!("the module `{module}`, which is not among the files"), is_own));
        }
        constants.iter().copied().flatten().find(|(known, _)| *known == name).map(|(_, value)| Meaning::Integer(*value))
    }
}
