//! The pointers by which a kernel gets from a variable to its tables. A GPU needs a copy of what each leads to.

use std::collections::HashSet;

use clang::EntityKind::*;
use clang::{Entity, Type, TypeKind};

use super::{cursor, types};
use crate::description::{Extent, Pointer};
use crate::tree::HostName;

/// In one array, as each is listed.
const MAX_POINTERS: usize = 4096;
/// How many pointers in a row lead to a table. A list or a tree has no such limit.
const MAX_DEPTH: usize = 6;

/// The classes of the library that start with a pointer to their values, and the size that their stand-ins have.
const HOLDERS: [(&str, usize, Extent); 4] = [
    ("vector", 24, Extent::UpToNext),
    ("unique_ptr", 8, Extent::WithinObject),
    ("shared_ptr", 16, Extent::WithinObject),
    ("span", 16, Extent::WithinObject),
];

/// Whether it is one of those classes, and making an object of it takes more than its stand-in does.
pub fn owns_heap(ty: Type) -> bool {
    types::library_class(ty).is_some_and(|name| name != "span" && HOLDERS.iter().any(|(holder, ..)| *holder == name))
}

/// Whether a variable is declared as `extern T name[]`. A kernel's copy has a pointer in its place.
pub fn is_unsized_array(variable: Entity) -> bool {
    let is_member = cursor::scopes(variable).any(|scope| scope.get_kind() != Namespace && scope.get_name().is_some());
    !is_member && cursor::has_type(variable, |ty| ty.get_kind() == TypeKind::IncompleteArray)
}

/// The host's name for that pointer.
pub fn start_of(array: &str) -> HostName {
    HostName { qualified: format!("lop2::start_of< ::{array}>"), private: false }
}

/// Whether a cast makes a pointer of a number, or finds pointers in what was not known to have any.
pub fn conjures_pointers(cast: Entity) -> bool {
    let operand = cursor::operands(cast).pop().and_then(cursor::uncast);
    let (Some(operand), Some(to)) = (operand, cursor::type_of(cast)) else { return false };
    let Some((from, target)) = cursor::type_of(operand).zip(to.get_pointee_type()) else { return false };
    let source = from.get_pointee_type().or(from.get_element_type());
    source.map_or(from.is_integer() && !is_null(operand), |it| {
        types::holds_pointers(target) && !types::holds_pointers(it)
    })
}

/// What the text of a kernel and its helpers does with pointers.
#[derive(Default)]
pub struct PointerUses<'tu> {
    named_fields: HashSet<Entity<'tu>>,
    /// The variables and fields that stand anywhere but before `->`.
    indexed: HashSet<Entity<'tu>>,
    /// Whether it has a structured binding, which reads fields without naming them.
    takes_apart: bool,
    /// Whether it compares or subtracts two pointers.
    compares: bool,
    /// Whether it may take an address within a static variable.
    points_at_static: bool,
}

impl<'tu> PointerUses<'tu> {
    /// Takes in the expression at the end of `path`, a chain of parents and children. `is_carried` says that it
    /// names one of the kernel's captures, which counts as a static variable.
    pub fn note(&mut self, path: &[Entity<'tu>], is_carried: bool) {
        let [.., grandparent, parent, here] = *path else { return };
        let is_pointer = |it: Entity| cursor::has_type(it, types::is_pointer_or_array);
        self.takes_apart |= parent.get_kind() == UnexposedDecl || grandparent.get_kind() == UnexposedDecl;
        match (here.get_kind(), here.get_reference()) {
            (DeclRefExpr, Some(binding)) if binding.get_kind() == UnexposedDecl => self.takes_apart = true,
            (DeclRefExpr | MemberRefExpr, Some(named))
                if is_carried || cursor::is_static(named) || named.get_kind() == FieldDecl =>
            {
                self.named_fields.extend((named.get_kind() == FieldDecl).then_some(named));
                if (parent.get_kind(), grandparent.get_kind()) != (UnexposedExpr, MemberRefExpr) {
                    self.indexed.insert(named.get_canonical_entity());
                }
                let is_loaded =
                    parent.get_kind() == UnexposedExpr && cursor::type_of(here).and_then(types::kind).is_some();
                self.points_at_static |=
                    (is_carried || cursor::is_static(named)) && !is_loaded && !cursor::has_type(here, owns_heap);
            }
            (BinaryOperator, _) if !is_pointer(here) => {
                self.compares |= cursor::operands(here).into_iter().all(|it| is_pointer(it) && !is_null(it));
            }
            _ => {}
        }
    }

    /// Whether it could notice that one object has two copies on a GPU. Plain pointers to numbers always share theirs.
    pub fn may_tell_copies_apart<'a>(&self, pointers: impl Iterator<Item = &'a Pointer>) -> bool {
        let (plain, nested): (Vec<_>, Vec<_>) =
            pointers.filter(|it| it.extent != Extent::Unread).partition(|it| it.pointers.is_empty());
        let copies = usize::from(self.points_at_static) + plain.len().min(1) + 2 * nested.len();
        self.compares && copies > 1
    }

    /// The pointers in a variable that the kernel may read through, or why a GPU cannot follow them.
    pub fn pointers_in(&self, variable: Entity<'tu>) -> Result<Vec<Pointer>, String> {
        let mut pointers = Vec::new();
        if let Some(ty) = cursor::type_of(variable).map(types::without_reference) {
            let name = cursor::name(variable);
            self.add(&mut pointers, Part { name: &name, declaration: Some(variable), ty, offset: 0, depth: 0 })?;
        }
        Ok(pointers)
    }

    fn add(&self, pointers: &mut Vec<Pointer>, part: Part<'_, 'tu>) -> Result<(), String> {
        let Part { name, ty, offset, .. } = part;
        if !types::holds_pointers(ty) && !part.declaration.is_some_and(is_unsized_array) {
            return Ok(());
        }
        if ty.get_kind() == TypeKind::IncompleteArray && !part.declaration.is_some_and(is_unsized_array) {
            return Err(part.refusal());
        }
        if let Some((target, extent)) = target(ty) {
            pointers.push(self.pointer(part, target, extent)?);
            let read = match types::library_class(ty).as_deref() {
                Some("vector") => 2 * size_of::<usize>(),
                Some("shared_ptr") => size_of::<usize>(),
                _ => return Ok(()),
            };
            pointers.extend(part.unread(offset + read, size_of::<usize>()));
        } else if let (Some(element), Some(length)) = (ty.get_element_type(), ty.get_size()) {
            let bytes = element.get_sizeof().map_err(|_| part.refusal())?;
            if length > MAX_POINTERS {
                return Err(format!(
                    "it reads `{name}`, which holds over {MAX_POINTERS} pointers; make it a std::vector"
                ));
            }
            for index in 0..length {
                self.add(pointers, Part { declaration: None, ty: element, offset: offset + index * bytes, ..part })?;
            }
        } else {
            let is_librarys = types::library_class(ty).is_some();
            let (base, fields) = plain_parts(ty).ok_or_else(|| part.refusal())?;
            if let Some(ty) = base {
                self.add(pointers, Part { declaration: None, ty, ..part })?;
            }
            for field in fields {
                let name = if is_librarys { name.into() } else { format!("{name}.{}", cursor::name(field)) };
                let offset = offset + field.get_offset_of_field().map_err(|_| part.refusal())? / 8;
                let ty = cursor::type_of(field).ok_or_else(|| part.refusal())?;
                if !(is_librarys
                    || self.takes_apart
                    || field.get_name().is_none()
                    || self.named_fields.contains(&field))
                {
                    let bytes = ty.get_sizeof().ok().filter(|_| types::holds_pointers(ty) && !types::is_reference(ty));
                    pointers.extend(bytes.and_then(|bytes| part.unread(offset, bytes)));
                    continue;
                }
                let declaration = (!is_librarys && !self.takes_apart).then_some(field);
                self.add(pointers, Part { name: &name, declaration, ty, offset, ..part })?;
            }
        }
        Ok(())
    }

    fn pointer(&self, part: Part<'_, 'tu>, target: Type<'tu>, extent: Extent) -> Result<Pointer, String> {
        // The library's own handles are not to be read behind its back.
        let is_data = !types::is_function(target) && !target.get_declaration().is_some_and(cursor::is_lop2s);
        let value_bytes = if target.get_kind() == TypeKind::Void { Some(1) } else { target.get_sizeof().ok() };
        let value_bytes = value_bytes.filter(|_| is_data).ok_or_else(|| part.refusal())?;
        if part.depth == MAX_DEPTH {
            let variable = part.name.split('.').next().unwrap_or_default();
            return Err(format!("it may follow a chain of pointers from `{variable}`; keep the values in an array"));
        }
        let mut pointers = Vec::new();
        self.add(&mut pointers, Part { declaration: None, ty: target, offset: 0, depth: part.depth + 1, ..part })?;
        // The memory around an object with pointers need not hold more such objects.
        let is_single = types::is_pointer(part.ty)
            && !pointers.is_empty()
            && part.declaration.is_some_and(|it| !self.indexed.contains(&it.get_canonical_entity()));
        let extent = if is_single { Extent::OneValue } else { extent };
        Ok(Pointer { name: part.name.into(), offset: part.offset, extent, value_bytes, pointers })
    }
}

/// A variable, a value of a table, or a part of either.
#[derive(Clone, Copy)]
struct Part<'a, 'tu> {
    name: &'a str,
    /// What all of its uses name, if anything.
    declaration: Option<Entity<'tu>>,
    ty: Type<'tu>,
    offset: usize,
    /// The pointers that lead to it.
    depth: usize,
}

impl Part<'_, '_> {
    /// Only those of a variable matter: a GPU's compiler may be given its bytes, and its cache goes by them.
    fn unread(&self, offset: usize, value_bytes: usize) -> Option<Pointer> {
        let name = self.name.into();
        (self.depth == 0).then(|| Pointer { name, offset, extent: Extent::Unread, value_bytes, pointers: Vec::new() })
    }

    fn refusal(&self) -> String {
        let name = self.name;
        let ty = self.ty.get_display_name();
        format!("it reads `{name}`, whose type `{ty}` cannot be copied; use arrays, pointers to them or std::vector")
    }
}

/// The type of the values that a pointer or a container leads to, and how far they go.
fn target(ty: Type) -> Option<(Type, Extent)> {
    if types::is_pointer(ty) || types::is_reference(ty) {
        return Some((ty.get_pointee_type()?, Extent::WithinObject));
    }
    if ty.get_kind() == TypeKind::IncompleteArray {
        return Some((ty.get_element_type()?, Extent::WithinObject));
    }
    let name = types::library_class(ty)?;
    let (.., extent) =
        HOLDERS.into_iter().find(|(holder, bytes, _)| *holder == name && ty.get_sizeof() == Ok(*bytes))?;
    // Older libraries put a span's length first.
    if name == "span" && !ty.get_fields()?.first().and_then(|it| cursor::type_of(*it)).is_some_and(types::is_pointer) {
        return None;
    }
    let values = ty.get_template_argument_types()?.into_iter().next()??.get_canonical_type();
    let is_bits = name == "vector" && values.get_kind() == TypeKind::Bool;
    let values = if values.get_kind() == TypeKind::IncompleteArray { values.get_element_type()? } else { values };
    (!is_bits).then_some((values, extent))
}

/// The base that a record starts with, and its fields, if all its pointers are in those and are what their types say.
fn plain_parts(ty: Type) -> Option<(Option<Type>, Vec<Entity>)> {
    let record = ty.get_declaration().filter(|it| types::is_record(ty) && it.get_kind() != UnionDecl)?;
    if let Some(name) = types::library_class(ty) {
        return Some((None, ty.get_fields().filter(|_| types::is_plain_container(&name))?));
    }
    let members = types::members(record);
    if members.iter().any(|member| member.is_virtual_method() || member.is_virtual_base()) {
        return None;
    }
    let bases = members.iter().filter(|member| member.get_kind() == BaseSpecifier);
    let bases: Vec<Type> =
        bases.map(|it| cursor::type_of(*it).filter(|ty| types::is_record(*ty))).collect::<Option<_>>()?;
    let is_plain = !bases.iter().skip(1).any(|base| types::holds_pointers(*base));
    is_plain.then_some((bases.first().copied(), ty.get_fields()?))
}

fn is_null(expression: Entity) -> bool {
    match (expression.get_kind(), &cursor::operands(expression)[..]) {
        (UnexposedExpr | ParenExpr, &[inner]) => is_null(inner),
        (kind, _) => {
            matches!(kind, NullPtrLiteralExpr | GNUNullExpr | IntegerLiteral)
        }
    }
}
