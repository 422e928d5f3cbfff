//! Functions and their variables. A lambda's object holds nothing: each call is handed the variables that it captures.

use std::collections::HashMap;

use clang::{Entity, EntityKind, Type};

use super::shape::{self, Lowered};
use crate::cpp::{cursor, effects, names, tables, types};
use crate::tree::{Expr, Function, Global, HostName, Kind, Local, Program, Statement};

/// Larger tables are read from memory even where the index is constant.
const MAX_FOLDED_BYTES: usize = 4096;

pub const FAILED_ASSERTION: &str = "an assertion fails";

#[derive(Default)]
pub struct Lowering<'a, 'tu> {
    text: &'a str,
    pub program: Program,
    functions: HashMap<Entity<'tu>, usize>,
    globals: HashMap<Entity<'tu>, usize>,
    pub frame: Frame<'tu>,
    /// If it is measuring, the text of each variable-length array's bound, and the size of its values.
    pub bounds: Option<Vec<(std::ops::Range<usize>, usize)>>,
}

/// The function that is being lowered.
#[derive(Default)]
pub struct Frame<'tu> {
    /// For messages.
    pub name: String,
    locals: Vec<Local>,
    /// The address of each variable.
    pub addresses: HashMap<Entity<'tu>, Expr>,
    /// The names of structured bindings, each with the text that declares it and its address.
    pub bindings: Vec<(String, std::ops::Range<usize>, Expr)>,
    pub this: Option<Expr>,
    pub result_type: Option<Type<'tu>>,
    /// Where the caller wants a struct returned.
    pub result_address: Option<Expr>,
}

impl<'a, 'tu> Lowering<'a, 'tu> {
    pub fn new(text: &'a str) -> Self {
        Self { text, ..Self::default() }
    }

    /// For trees that are never run. Each variable-length array stores its length at an address that is its number.
    pub fn measuring(text: &'a str) -> Self {
        Self { bounds: Some(Vec::new()), ..Self::new(text) }
    }

    /// The lowered function takes the address for a struct result, then `this`, then the declared parameters, and for
    /// a lambda the addresses of its captures.
    pub fn function(&mut self, definition: Entity<'tu>) -> usize {
        if let Some(known) = self.functions.get(&definition) {
            return *known;
        }
        self.functions.insert(definition, self.program.functions.len());
        self.new_function(|lowering| {
            lowering.frame.name = cursor::name(definition);
            lowering.declare_parameters(definition);
            let mut body = Vec::new();
            if definition.get_kind() == EntityKind::Constructor {
                body.push(Statement::Evaluate(lowering.member_initialisers(definition)?));
            }
            body.extend(lowering.statement(cursor::body(definition).ok_or("it has a function without a plain body")?));
            Ok(body)
        })
    }

    fn new_function(&mut self, body: impl FnOnce(&mut Self) -> Lowered<Vec<Statement>>) -> usize {
        let number = self.program.functions.len();
        self.program.functions.push(Function::default());
        let caller = std::mem::take(&mut self.frame);
        let body = body(self).unwrap_or_else(unsupported);
        self.program.functions[number] = Function { locals: std::mem::replace(&mut self.frame, caller).locals, body };
        number
    }

    fn declare_parameters(&mut self, function: Entity<'tu>) {
        self.frame.result_type = cursor::result_type(function);
        if self.frame.result_type.is_some_and(types::is_record) {
            self.frame.result_address = Some(self.hidden_local().load(Kind::Pointer));
        }
        if cursor::has_this(function) {
            self.frame.this = Some(self.hidden_local().load(Kind::Pointer));
        }
        for parameter in cursor::parameters(function) {
            let local = self.local(cursor::name(parameter), size_of::<usize>());
            let is_by_address = cursor::has_type(parameter, types::is_passed_by_address);
            self.frame.addresses.insert(parameter, if is_by_address { local.load(Kind::Pointer) } else { local });
        }
        if types::is_lambda(function) {
            // Within a lambda, `this` is that of the function around it.
            self.frame.this = None;
            for variable in captures(function) {
                let address = self.hidden_local().load(Kind::Pointer);
                self.frame.addresses.insert(variable, address);
            }
        }
    }

    pub fn local(&mut self, name: String, bytes: usize) -> Expr {
        self.frame.locals.push(Local { name, bytes, capacity: None });
        Expr::Local(self.frame.locals.len() - 1)
    }

    /// Space for one number or pointer.
    pub fn hidden_local(&mut self) -> Expr {
        self.local(String::new(), size_of::<usize>())
    }

    /// Returns the address of the variable's own storage, which for a reference holds a pointer.
    pub fn declare(&mut self, variable: Entity<'tu>) -> Lowered<(Expr, Type<'tu>)> {
        let ty = shape::type_of(variable)?;
        let is_reference = types::is_reference(ty);
        let local =
            self.local(cursor::name(variable), if is_reference { size_of::<usize>() } else { shape::bytes(ty)? });
        let address = if is_reference { local.clone().load(Kind::Pointer) } else { local.clone() };
        self.frame.addresses.insert(variable, address);
        Ok((local, ty))
    }

    pub fn address_of_variable(&mut self, variable: Entity<'tu>) -> Lowered {
        if let Some(address) = self.frame.addresses.get(&variable) {
            return Ok(address.clone());
        }
        let name = cursor::name(variable);
        let start = cursor::span(variable).start;
        if let Some((.., address)) = self.frame.bindings.iter().find(|(it, at, _)| *it == name && at.contains(&start)) {
            return Ok(address.clone());
        }
        let variable = variable.get_definition().unwrap_or(variable);
        if let Some(known) = self.globals.get(&variable) {
            return Ok(Expr::Global(*known));
        }
        let qualified = original_name(variable).filter(|_| cursor::is_static(variable));
        let qualified = qualified.ok_or_else(|| format!("it captures `{}`", cursor::name(variable)))?;
        // The extract makes every member public, so any of them may really be private.
        let private = cursor::scopes(variable).any(|scope| cursor::is_record(scope.get_kind()));
        let ty = shape::type_of(variable)?;
        let bytes = shape::bytes(ty)?;
        let value = cursor::initialiser(variable).filter(|_| types::is_const(ty) && bytes <= MAX_FOLDED_BYTES);
        let initialiser = value.map(|value| {
            self.new_function(|lowering| {
                let address = lowering.hidden_local().load(Kind::Pointer);
                Ok(vec![Statement::Evaluate(lowering.initialise(address, ty, value)?)])
            })
        });
        self.globals.insert(variable, self.program.globals.len());
        self.program.globals.push(Global { name: HostName { qualified, private }, bytes, initialiser });
        Ok(Expr::Global(self.program.globals.len() - 1))
    }

    pub fn source(&self, range: std::ops::Range<usize>) -> &'a str {
        self.text.get(range).unwrap_or_default().trim()
    }

    pub fn cannot<T>(&self, entity: Entity) -> Lowered<T> {
        let first_line = self.source(cursor::span(entity)).lines().next().unwrap_or_default();
        Err(format!("it has `{}`", first_line.chars().take(60).collect::<String>()))
    }
}

pub fn unsupported(reason: String) -> Vec<Statement> {
    vec![Statement::Evaluate(Expr::Unsupported(reason))]
}

/// The qualified name in the user's file of a variable of the extract.
pub fn original_name(variable: Entity) -> Option<String> {
    let name = names::of(variable)?.qualified.replace("lop2_device::user::", "");
    let stands_for_array = variable.get_type()?.get_display_name().starts_with("lop2_start_of<");
    Some(if stands_for_array { tables::start_of(&name).qualified } else { name })
}

/// The local variables that a lambda uses but does not declare, with those of the lambdas that it calls.
pub fn captures(lambda: Entity) -> Vec<Entity> {
    let mut all = Vec::new();
    let inside = cursor::span(lambda);
    let names = cursor::descendants(lambda).filter(|part| part.get_kind() == EntityKind::DeclRefExpr);
    for target in names.filter_map(|name| name.get_reference()) {
        let is_variable =
            matches!(target.get_kind(), EntityKind::VarDecl | EntityKind::ParmDecl) && cursor::is_local(target);
        let is_other_lambda = types::is_lambda(target) && cursor::span(target).end < inside.start;
        let used = if is_other_lambda { captures(target) } else { is_variable.then_some(target).into_iter().collect() };
        for variable in used {
            let is_outside =
                cursor::span(variable).start < inside.start && variable.get_semantic_parent() != Some(lambda);
            if is_outside && !all.contains(&variable) {
                all.push(variable);
            }
        }
    }
    all
}

impl<'tu> Lowering<'_, 'tu> {
    /// A captured copy can be read from its original only if that never changes.
    pub(super) fn lambda(&mut self, lambda: Entity<'tu>) -> Lowered {
        let text = self.source(cursor::span(lambda));
        let head = &text[..text.find('{').unwrap_or_default()];
        let list: Vec<&str> = head.trim_start_matches('[').split(']').next().unwrap_or_default().split(", ").collect();
        let is_sound = |variable: Entity| {
            let name = cursor::name(variable);
            let is_by_reference =
                list.contains(&format!("&{name}").as_str()) || list.contains(&"&") && !list.contains(&name.as_str());
            is_by_reference || cursor::has_type(variable, |ty| types::is_const(ty) || is_fixed(variable, ty))
        };
        let declares = |item: &&str| item.len() > 1 && item.contains(['=', '(', '{']);
        if head.contains("mutable") || list.iter().any(declares) || !captures(lambda).into_iter().all(is_sound) {
            return Err("it has a lambda that keeps values of its own".into());
        }
        Ok(Expr::Null)
    }
}

fn is_fixed(variable: Entity, ty: Type) -> bool {
    (types::is_pointer(ty) || types::scalar(ty).is_some()) && effects::never_changes(variable)
}
