//! Kernels that carry values: lambdas with captures, and function objects.
//!
//! Each captured variable, and each member that is read through `this`, becomes a further parameter of the kernel's
//! copy. The library finds its bytes in the call's object, and passes them as an `OP_READ` global. So lanes and GPUs
//! get new values with each call, and need know nothing of captures. A value that holds pointers also goes to a GPU as a
//! constant, so that the tables behind those follow it.

pub mod uses;

use clang::{Entity, EntityKind, Type};

use super::printer::printed;
use super::{calls, closure, cursor, types};
use crate::description::{Capture, Param};
use crate::emit::spell;
use crate::number::Scalar;
use uses::Use;

/// A larger object would take longer to send with each launch than most loops run.
const MAX_BYTES: usize = 64 << 10;

/// All that a call operator takes from its object.
#[derive(Debug, Default)]
pub struct Carried<'tu> {
    /// Variables and fields.
    pub values: Vec<Captured<'tu>>,
    /// The definitions of the methods that it calls.
    pub methods: Vec<Entity<'tu>>,
    /// The constants and types of its class that it names.
    pub members: Vec<Entity<'tu>>,
    /// The class of its `this`.
    pub class: Option<Entity<'tu>>,
    /// Why it can have no copy, if so.
    pub obstacle: Option<String>,
}

#[derive(Debug)]
pub struct Captured<'tu> {
    pub declaration: Entity<'tu>,
    pub ty: Type<'tu>,
    pub capture: Capture,
}

impl<'tu> Carried<'tu> {
    pub fn by(kernel: Entity<'tu>) -> Self {
        if !calls::is_call_operator(kernel) {
            return Self::default();
        }
        let is_class =
            |it: &Entity| cursor::is_record(it.get_kind()) && !cursor::type_of(*it).is_some_and(types::is_closure);
        let mut carried = Self { class: cursor::scopes(kernel).find(is_class), ..Self::default() };
        uses::each(kernel, &mut |found, _| {
            if let Err(reason) = carried.add(kernel, found) {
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
            Use::Field(member) | Use::Method(member) if !is_own(member) => {
                Err(format!("it uses `{}`, a member of a base class", cursor::name(member)))
            }
            Use::Variable(held) | Use::Field(held) => {
                if !self.has(held) {
                    self.values.push(captured(kernel, held)?);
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
            Use::Unqualified(member)
                if member.get_kind() == EntityKind::VarDecl && !closure::is_compile_time(member) =>
            {
                Err(format!("it reads the static member `{}` without the name of its class", cursor::name(member)))
            }
            Use::Method(member) | Use::Unqualified(member) => {
                self.members.extend((!self.members.contains(&member)).then_some(member));
                Ok(())
            }
        }
    }

    /// Whether the copy has its own form of a variable, a field or a method.
    fn has(&self, entity: Entity<'tu>) -> bool {
        let mut all = self.values.iter().map(|it| &it.declaration).chain(&self.methods);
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

    /// The function `kernel`, with the body of `operator`. References stand for the values, in a class with the methods.
    pub fn copy(&self, operator: Entity<'tu>) -> String {
        if self.is_empty() {
            return format!("static inline void kernel{}", parameters_and_body(operator));
        }
        let class = self.class.and_then(cursor::type_of).map(spelled).unwrap_or_default();
        let mut text: String = self.members.iter().map(|member| alias(&class, *member)).collect();
        let mut fields = String::new();
        for (number, Captured { declaration, ty, .. }) in self.values.iter().enumerate() {
            text += &format!("using lop2_captured{number}_t = {};\n", spelled(*ty));
            fields += &format!("const lop2_captured{number}_t &{};\n", cursor::name(*declaration));
        }
        let method = |method: &Entity<'tu>| {
            let result = method.get_result_type().map(|ty| spelled(ty.get_canonical_type())).unwrap_or_default();
            format!("{result} {}{}", cursor::name(*method), parameters_and_body(*method))
        };
        let methods: String = self.methods.iter().map(method).collect();
        text += &format!("struct lop2_self {{\n{fields}{methods}void lop2_run{}}};\n", parameters_and_body(operator));

        let declared = cursor::type_of(operator).and_then(|ty| ty.get_argument_types()).unwrap_or_default();
        let own = declared
            .iter()
            .enumerate()
            .map(|(number, ty)| format!("{} lop2_arg{number}", super::names::as_prefix(*ty)));
        let further =
            (0..self.values.len()).map(|number| format!("const lop2_captured{number}_t *lop2_captured{number}"));
        text + &format!(
            "static inline void kernel({}) {{\nlop2_self self = {{{}}};\nself.lop2_run({});\n}}\n",
            spell::list(own.chain(further)),
            spell::list((0..self.values.len()).map(|number| format!("*lop2_captured{number}"))),
            spell::list((0..declared.len()).map(|number| format!("lop2_arg{number}")))
        )
    }
}

fn spelled(ty: Type) -> String {
    ty.get_display_name().replace("(anonymous namespace)::", "")
}

fn parameters_and_body(function: Entity) -> String {
    let parameters = cursor::parameters(function).into_iter().map(|it| printed(it).trim().to_owned());
    let text = printed(function);
    format!("({}) {}", spell::list(parameters), &text[text.find("{\n").unwrap_or_default()..])
}

/// Gives a constant or a type of a class the name that it has there.
fn alias(class: &str, member: Entity) -> String {
    let name = cursor::name(member);
    let is_scoped =
        || member.get_semantic_parent().is_some_and(|it| it.get_kind() == EntityKind::EnumDecl && it.is_scoped());
    match (member.get_kind(), types::constant_value(member), cursor::type_of(member)) {
        (EntityKind::EnumConstantDecl, ..) if is_scoped() => String::new(),
        (EntityKind::VarDecl, None, _) => format!("static constexpr auto &{name} = {class}::{name};\n"),
        (EntityKind::VarDecl | EntityKind::EnumConstantDecl, ..) => {
            format!("static constexpr auto {name} = {class}::{name};\n")
        }
        (.., ty) => format!("using {name} = {};\n", ty.map(spelled).unwrap_or_default()),
    }
}

/// Describes a variable that a lambda has captured, or a field of the class of an operator's `this`.
fn captured<'tu>(operator: Entity<'tu>, declaration: Entity<'tu>) -> Result<Captured<'tu>, String> {
    let name = cursor::name(declaration);
    let is_field = declaration.get_kind() == EntityKind::FieldDecl;
    let subject = if is_field { format!("it reads the member `{name}`") } else { format!("it captures `{name}`") };
    let cannot = || format!("{subject}, whose bytes cannot be copied");
    let declared = cursor::type_of(declaration).ok_or_else(cannot)?;
    let ty = types::without_reference(declared);
    if types::is_closure(ty) {
        return Err(format!("{subject}, another lambda"));
    }
    let is_plain = !declaration.is_bit_field()
        && !ty.is_volatile_qualified()
        && declaration.get_kind() != EntityKind::UnexposedDecl;
    let bytes = ty.get_sizeof().ok().filter(|_| is_plain).ok_or_else(cannot)?;
    if bytes > MAX_BYTES {
        return Err(format!("{subject}, which has {bytes} bytes"));
    }

    let size =
        |class: Option<Entity>| class.and_then(cursor::type_of).and_then(|ty| ty.get_sizeof().ok()).ok_or_else(cannot);
    let holder = operator.get_semantic_parent();
    let mut capture = Capture {
        name: Some(name),
        closure_offset: None,
        closure_bytes: size(holder)?,
        by_address: false,
        object_bytes: bytes,
        offset: 0,
        is_reference: false,
        bytes,
    };
    if is_field {
        capture.name = Some("this".into());
        capture.object_bytes = size(declaration.get_semantic_parent())?;
        capture.offset = declaration.get_offset_of_field().map_err(|_| cannot())? / 8;
        capture.is_reference = types::is_reference(declared);
    }
    if is_field && declaration.get_semantic_parent() == holder {
        capture.name = None;
        capture.closure_offset = Some(0);
    } else if let Some(field) = holder.and_then(|closure| field_for(closure, declaration)) {
        capture.closure_offset = field.get_offset_of_field().ok().map(|bits| bits / 8);
        capture.by_address = cursor::type_of(field).is_some_and(|ty| ty.get_pointee_type().is_some());
    }
    Ok(Captured { declaration, ty, capture })
}

/// The field in which Clang keeps a variable, or the `this` of a member. It has no name, but stands where that is captured.
fn field_for<'tu>(closure: Entity<'tu>, declaration: Entity<'tu>) -> Option<Entity<'tu>> {
    let holds_it = |field: &Entity<'tu>| {
        let named = field.get_location().and_then(|it| it.get_entity()).and_then(|it| it.get_reference());
        let class = cursor::type_of(*field).and_then(|ty| ty.get_pointee_type().unwrap_or(ty).get_declaration());
        match declaration.get_kind() {
            EntityKind::FieldDecl => class == declaration.get_semantic_parent(),
            _ => named == Some(declaration),
        }
    };
    let fields: Vec<Entity> = cursor::type_of(closure)?.get_fields()?.into_iter().filter(holds_it).collect();
    fields.first().copied().filter(|_| fields.len() == 1)
}
