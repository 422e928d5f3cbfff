//! Kernels that carry values: lambdas with captures, and function objects.
//!
//! Each captured variable, and each member that is read through `this`, becomes a further parameter of the kernel's
//! copy. The library finds its bytes in the call's object, and passes them as an `OP_READ` global. So lanes and GPUs
//! get new values with each call, and need know nothing of captures. A value that holds pointers also goes to a GPU as a
//! constant, so that the tables behind those follow it.

mod copy;
mod layout;
pub mod uses;

use clang::{Entity, EntityKind};
use layout::Captured;
use uses::Use;

use super::names::spelled;
use super::{cursor, types};
use crate::call::Param;
use crate::number::Scalar;

/// All that a call operator takes from its object.
#[derive(Debug, Default)]
pub struct Carried<'tu> {
    /// Variables and fields.
    pub values: Vec<Captured<'tu>>,
    /// The definitions of the methods and the captured lambdas that it calls.
    pub methods: Vec<Entity<'tu>>,
    /// The variables that hold those lambdas.
    lambdas: Vec<Entity<'tu>>,
    /// The static variables, constants and types of its class that it names.
    members: Vec<Entity<'tu>>,
    /// The class of its `this`.
    pub class: Option<Entity<'tu>>,
    /// Why it can have no copy, if so.
    pub obstacle: Option<String>,
}

impl<'tu> Carried<'tu> {
    pub fn by(kernel: Entity<'tu>) -> Self {
        if !cursor::is_call_operator(kernel) {
            return Self::default();
        }
        let is_class = |it: &Entity| cursor::is_record(it.get_kind()) && !cursor::has_type(*it, types::is_closure);
        let mut carried = Self { class: cursor::scopes(kernel).find(is_class), ..Self::default() };
        uses::each(kernel, &mut |found, path| {
            // What another lambda has captured is not in this one's object.
            let is_its_own = path[0] == kernel || carried.methods.contains(&path[0]);
            if is_its_own && let Err(reason) = carried.add(kernel, found) {
                carried.obstacle.get_or_insert(reason);
            }
        });
        carried
    }

    fn add(&mut self, kernel: Entity<'tu>, found: Use<'tu>) -> Result<(), String> {
        let is_own =
            |member: Entity<'tu>| cursor::scopes(member).find(|it| cursor::is_record(it.get_kind())) == self.class;
        match found {
            Use::This => Err("it hands on `this`".into()),
            Use::Unqualified(member) if !is_own(member) => Ok(()),
            Use::Method(method) if !is_own(method) => {
                Err(format!("it calls `{}`, a method of a base class", cursor::name(method)))
            }
            Use::Variable(held) | Use::Field(held) if self.has(held) => Ok(()),
            Use::Variable(held) | Use::Field(held) => {
                if let Some(lambda) = uses::lambda_in(held).filter(|it| captures_nothing(*it)) {
                    self.lambdas.push(held);
                    self.methods.push(lambda);
                } else {
                    self.values.push(layout::captured(kernel, self.class, held)?);
                }
                Ok(())
            }
            Use::Method(member) | Use::Unqualified(member) if cursor::is_function(member.get_kind()) => {
                let name = cursor::name(member);
                if member.is_virtual_method() {
                    return Err(format!("it calls the virtual function `{name}`"));
                }
                let definition =
                    member.get_definition().ok_or(format!("it calls `{name}`, whose body is not in this file"))?;
                self.methods.extend((!self.has(member) && definition != kernel).then_some(definition));
                Ok(())
            }
            Use::Method(member) | Use::Unqualified(member) => {
                self.members.extend((!self.members.contains(&member)).then_some(member));
                Ok(())
            }
        }
    }

    /// Whether the copy has its own form of a variable, a field or a method.
    fn has(&self, entity: Entity<'tu>) -> bool {
        let mut all = self.values.iter().map(|it| &it.declaration).chain(&self.methods).chain(&self.lambdas);
        all.any(|it| it.get_canonical_entity() == entity.get_canonical_entity())
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty() && self.methods.is_empty() && self.members.is_empty() && self.obstacle.is_none()
    }

    /// Whether the expression at the end of `path` names something that the copy has its own form of.
    pub fn stands_in_for(&self, kernel: Entity<'tu>, path: &[Entity<'tu>]) -> bool {
        let here = path[path.len() - 1];
        (path[0] == kernel || self.methods.contains(&path[0]))
            && here.is_expression()
            && here.get_reference().is_some_and(|target| self.has(target))
            && (here.get_kind() != EntityKind::MemberRefExpr || uses::is_on_this(here))
    }

    /// The further parameters of the copy in `namespace`.
    pub fn params(&self, namespace: &str) -> impl Iterator<Item = Param> {
        self.values.iter().enumerate().map(move |(number, Captured { declaration, ty, capture })| Param {
            name: cursor::name(*declaration),
            pointer_type: format!("const {namespace}::lop2_captured{number}_t *"),
            // A launch copies it, which its own type may not allow.
            value_type: match types::op2_name(*ty) {
                Some(_) => spelled(*ty).trim_start_matches("const ").to_owned(),
                None => format!("char[{}]", capture.bytes),
            },
            op2_type: types::op2_name(*ty),
            // It is only read, at offsets in bytes, so its numbers may be of any types.
            numbers: types::numbers(*ty).or(Some((Scalar::Unsigned(1), capture.bytes))),
            is_vector: false,
        })
    }
}

fn captures_nothing(lambda: Entity) -> bool {
    let closure = lambda.get_semantic_parent().and_then(cursor::type_of);
    closure.and_then(|ty| ty.get_fields()).is_some_and(|fields| fields.is_empty())
}
