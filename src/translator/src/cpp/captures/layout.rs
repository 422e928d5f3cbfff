//! Where an object keeps each value that it carries.

use clang::{Entity, EntityKind, Type};

use crate::cpp::{cursor, types};
use crate::description::Capture;

/// A larger object would take longer to send with each launch than most loops run.
const MAX_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub struct Captured<'tu> {
    pub declaration: Entity<'tu>,
    pub ty: Type<'tu>,
    pub capture: Capture,
}

/// Describes a variable that a lambda has captured, or a field of `class`, which is that of the operator's `this`.
pub fn captured<'tu>(
    operator: Entity<'tu>,
    class: Option<Entity<'tu>>,
    declaration: Entity<'tu>,
) -> Result<Captured<'tu>, String> {
    let name = cursor::name(declaration);
    let is_field = declaration.get_kind() == EntityKind::FieldDecl;
    let subject = if is_field { format!("it reads the member `{name}`") } else { format!("it captures `{name}`") };
    let cannot = || format!("{subject}, whose bytes cannot be copied");
    let declared = cursor::type_of(declaration).ok_or_else(cannot)?;
    let ty = types::without_reference(declared);
    if types::is_closure(ty) {
        return Err(format!("{subject}, a lambda with captures of its own"));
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
        if !class.zip(declaration.get_semantic_parent()).is_some_and(|(class, owner)| starts_with(class, owner)) {
            return Err(format!("{subject}, of one of several base classes"));
        }
        capture.name = Some("this".into());
        capture.object_bytes = size(class)?;
        capture.offset = declaration.get_offset_of_field().map_err(|_| cannot())? / 8;
        capture.is_reference = types::is_reference(declared);
    }
    if is_field && class == holder {
        capture.name = None;
        capture.closure_offset = Some(0);
    } else if let Some(field) = holder.and_then(|closure| field_for(closure, class, declaration)) {
        capture.closure_offset = field.get_offset_of_field().ok().map(|bits| bits / 8);
        capture.by_address = cursor::has_type(field, |ty| types::is_reference(ty) || is_field && types::is_pointer(ty));
    }
    Ok(Captured { declaration, ty, capture })
}

/// The field in which Clang keeps a variable, or the `this` of a member. It has no name, but stands where that is captured.
fn field_for<'tu>(closure: Entity<'tu>, class: Option<Entity<'tu>>, declaration: Entity<'tu>) -> Option<Entity<'tu>> {
    let holds_it = |field: &Entity<'tu>| {
        let named = field.get_location().and_then(|it| it.get_entity()).and_then(|it| it.get_reference());
        let held = cursor::type_of(*field).and_then(|ty| types::referent(ty).get_declaration());
        match declaration.get_kind() {
            EntityKind::FieldDecl => held == class,
            _ => named == Some(declaration),
        }
    };
    let fields: Vec<Entity> = cursor::type_of(closure)?.get_fields()?.into_iter().filter(holds_it).collect();
    fields.first().copied().filter(|_| fields.len() == 1)
}

/// Whether a class is `part`, or has that as a base at its very start. libclang does not give the offsets of bases.
fn starts_with<'tu>(class: Entity<'tu>, part: Entity<'tu>) -> bool {
    match bases(class)[..] {
        _ if class == part => true,
        [(specifier, base)] => {
            !specifier.is_virtual_base() && has_vtable(class) == has_vtable(base) && starts_with(base, part)
        }
        _ => false,
    }
}

/// Each with its specifier.
fn bases(class: Entity) -> Vec<(Entity, Entity)> {
    let specifiers = cursor::bases(class);
    specifiers.filter_map(|it| Some((it, cursor::type_of(it)?.get_declaration()?))).collect()
}

fn has_vtable(class: Entity) -> bool {
    types::members(class).iter().any(Entity::is_virtual_method)
        || bases(class).into_iter().any(|(specifier, base)| specifier.is_virtual_base() || has_vtable(base))
}
