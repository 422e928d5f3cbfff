//! Rough trees of any C++ function, which show where its values and pointers go.
//!
//! `lower` must reproduce a kernel exactly, and so gives up on much. An approximation is only analysed
//! (`crate::usage`), and never run. So it takes the user's own text with its macros and libraries, and what it cannot
//! follow becomes an `Expr::Foreign` that may use its operands as their types allow.

mod call;
mod expr;
mod stmt;

use std::collections::HashMap;

use clang::{Entity, EntityKind, Type};

use super::spelling::Spelling;
use super::{cursor, types};
use crate::number::Scalar;
use crate::tree::{Expr, Function, Kind, Local, Program, Statement};
use crate::usage::{self, Helpers, Parameter, Usage};

/// Calls of any further functions are not followed.
const MAX_FUNCTIONS: usize = 2000;

#[derive(Default)]
pub struct Approximator<'tu> {
    pub program: Program,
    spelling: Spelling<'tu>,
    functions: HashMap<Entity<'tu>, usize>,
    /// The functions that stand for `memcpy` and `memset`, by whether they copy and by their step.
    block_functions: HashMap<(bool, usize), usize>,
    variables: HashMap<Entity<'tu>, Variable>,
    globals: HashMap<Entity<'tu>, usize>,
    /// The structured bindings so far.
    bindings: Vec<Entity<'tu>>,
    frame: Frame<'tu>,
}

#[derive(Clone, Copy)]
struct Variable {
    function: usize,
    local: usize,
    /// Whether the local holds its address.
    is_indirect: bool,
}

/// The function that is being approximated.
#[derive(Default)]
struct Frame<'tu> {
    function: usize,
    this: Option<Expr>,
    result_type: Option<Type<'tu>>,
    /// Where the caller wants a struct returned.
    result_address: Option<Expr>,
}

impl<'tu> Approximator<'tu> {
    /// For a unit that was parsed from this text, and not from a file.
    pub fn of_text(text: &str) -> Self {
        Self { spelling: Spelling::of_text(text), ..Self::default() }
    }

    /// Adds a function that takes just the declared parameters of a function or a lambda, and calls that.
    pub fn entry(&mut self, function: Entity<'tu>) -> usize {
        let definition = function.get_definition().filter(|it| cursor::body(*it).is_some());
        let callee = definition.map(|it| self.function(it));
        self.new_function(|approximator| {
            let declared: Vec<Expr> =
                cursor::parameters(function).iter().map(|_| approximator.temporary().load(Kind::Pointer)).collect();
            let result =
                cursor::result_type(function).filter(|ty| types::is_record(*ty)).map(|_| approximator.temporary());
            let object = cursor::has_this(function).then_some(Expr::Null);
            let call = callee.map(|it| Expr::Call(it, result.iter().cloned().chain(object).chain(declared).collect()));
            let Some(call) = call else { return vec![Statement::Evaluate(Expr::Unsupported("it has no body".into()))] };
            // A result that is stored outside shows whether it depends on the parameters.
            let value = match result {
                Some(address) => Expr::Sequence(vec![call, somewhere(address).load(Kind::Pointer)]),
                None => call,
            };
            vec![Statement::Evaluate(Expr::Null.store(value))]
        })
    }

    /// For callers in other files: what a function does through each parameter, if it takes numbers by address.
    pub fn effects(&mut self, function: Entity<'tu>) -> Option<Vec<Usage>> {
        let types = cursor::type_of(function)?.get_argument_types()?;
        let targets: Vec<Option<Type>> = types.iter().map(Type::get_pointee_type).collect();
        let is_plain = |ty: &Type| types::scalar(ty.get_pointee_type().unwrap_or(*ty)).is_some();
        let may_write = targets.iter().flatten().any(|target| !types::is_const(*target));
        if !may_write || cursor::has_this(function) || !types.iter().all(|ty| is_plain(ty) || is_read_only(*ty)) {
            return None;
        }
        let describe = |target: &Option<Type>| Parameter {
            name: String::new(),
            is_const: target.is_none_or(types::is_const),
            is_floating: target.and_then(types::scalar).is_some_and(Scalar::is_floating),
            is_vector: false,
        };
        let parameters: Vec<Parameter> = targets.iter().map(describe).collect();
        let entry = self.entry(function);
        Some(usage::of_function(&self.program, entry, &parameters, &Helpers::new()).usages)
    }

    /// It takes the address for a struct result, then `this`, then the declared parameters.
    fn function(&mut self, definition: Entity<'tu>) -> usize {
        if let Some(known) = self.functions.get(&definition) {
            return *known;
        }
        self.functions.insert(definition, self.program.functions.len());
        self.new_function(|approximator| {
            approximator.frame.result_type = cursor::result_type(definition);
            if approximator.frame.result_type.is_some_and(types::is_record) {
                approximator.frame.result_address = Some(approximator.temporary().load(Kind::Pointer));
            }
            if cursor::has_this(definition) {
                let this = approximator.temporary().load(Kind::Pointer);
                // Within a lambda, `this` is that of the function around it.
                let is_in_kernel = cursor::scopes(definition)
                    .any(|it| !types::is_lambda(it) && approximator.functions.contains_key(&it));
                approximator.frame.this = match types::is_lambda(definition) {
                    true => (!is_in_kernel).then_some(Expr::Null),
                    false => Some(this),
                };
            }
            for parameter in cursor::parameters(definition) {
                approximator.declare(parameter, cursor::has_type(parameter, types::is_passed_by_address));
            }
            let mut body = Vec::new();
            if definition.get_kind() == EntityKind::Constructor {
                body.push(Statement::Evaluate(approximator.member_initialisers(definition)));
            }
            body.extend(cursor::body(definition).into_iter().flat_map(|it| approximator.statement(it)));
            body
        })
    }

    fn new_function(&mut self, body: impl FnOnce(&mut Self) -> Vec<Statement>) -> usize {
        let function = self.program.functions.len();
        self.program.functions.push(Function::default());
        let caller = std::mem::replace(&mut self.frame, Frame { function, ..Frame::default() });
        self.program.functions[function].body = body(self);
        self.frame = caller;
        function
    }

    fn local(&mut self, name: String) -> usize {
        let locals = &mut self.program.functions[self.frame.function].locals;
        locals.push(Local { name, bytes: 0, capacity: None });
        locals.len() - 1
    }

    fn temporary(&mut self) -> Expr {
        Expr::Local(self.local(String::new()))
    }

    /// Returns the address of the variable's own storage.
    fn declare(&mut self, variable: Entity<'tu>, is_indirect: bool) -> Expr {
        let local = self.local(cursor::name(variable));
        self.variables.insert(variable, Variable { function: self.frame.function, local, is_indirect });
        Expr::Local(local)
    }

    /// A lambda is taken to capture by reference.
    fn address_of(&mut self, variable: Entity<'tu>) -> Expr {
        if let Some(&Variable { function, local, is_indirect }) = self.variables.get(&variable) {
            let own =
                if function == self.frame.function { Expr::Local(local) } else { Expr::Captured(function, local) };
            return if is_indirect { own.load(Kind::Pointer) } else { own };
        }
        let binds = |whole: &&Entity| cursor::span(**whole).contains(&cursor::span(variable).start);
        let is_part = variable.get_kind() == EntityKind::UnexposedDecl;
        if let Some(&whole) = self.bindings.iter().rfind(binds).filter(|_| is_part) {
            return self.address_of(whole).offset(pure(&cursor::name(variable), Vec::new()), 1);
        }
        // What a loop's lambda has captured is outside the kernel, as a global is.
        let next = self.globals.len();
        Expr::Global(*self.globals.entry(variable.get_canonical_entity()).or_insert(next))
    }

    fn this(&self) -> Expr {
        self.frame.this.clone().unwrap_or_else(|| Expr::Unsupported("it captures `this`".into()))
    }
}

/// Whether nothing of the caller's can be written through a value of this type.
fn is_read_only(ty: Type) -> bool {
    let target = ty.get_pointee_type();
    target.is_none_or(types::is_const) && !types::holds_pointers(target.unwrap_or(ty))
}

/// Some function of these values. Without a name, it is another each time.
fn pure(name: &str, reads: Vec<Expr>) -> Expr {
    Expr::Foreign(name.into(), reads.into_iter().map(|operand| (operand, false)).collect())
}

/// Some place in the object at an address.
fn somewhere(address: Expr) -> Expr {
    address.offset(pure("", Vec::new()), 1)
}
