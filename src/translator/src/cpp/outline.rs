//! The declarations that kernels need, printed without macros, in the order and the scopes of the source.

use std::collections::HashSet;

use clang::Entity;
use clang::EntityKind::*;

use super::closure::Closure;
use super::printer::{printed, reroot, without_initialiser};
use super::{cursor, library, names, tables, types};
use crate::location::Location;
use crate::spell;

/// When a piece belongs to a kernel's text.
#[derive(Clone)]
enum Condition<'tu> {
    Always,
    Entity(Entity<'tu>),
    Name(String),
    /// Entities of the user's or of the library's.
    AnyOf(Vec<(Entity<'tu>, Option<library::Item>)>),
    CallOperator(Entity<'tu>),
    Field(Entity<'tu>),
}

impl<'tu> Condition<'tu> {
    fn holds(&self, closure: &Closure<'tu>) -> bool {
        match self {
            Self::Always => true,
            Self::Entity(entity) => closure.needs.entities.contains(entity),
            Self::Name(name) => closure.needs.names.contains(name),
            Self::AnyOf(targets) => targets.iter().any(|(entity, item)| {
                closure.needs.entities.contains(entity)
                    || item.as_ref().is_some_and(|it| closure.needs.library.contains(it))
            }),
            Self::CallOperator(kernel) => closure.kernel == *kernel,
            Self::Field(field) => closure.needs.entities.contains(field) || closure.needs.unread_fields.contains(field),
        }
    }
}

/// A declaration, or the start or the end of a scope.
pub struct Piece<'tu> {
    pub text: String,
    pub location: Option<Location>,
    condition: Condition<'tu>,
    /// The start of the scope around it.
    scope: Option<usize>,
}

impl<'tu> Piece<'tu> {
    /// Its text for one kernel, if that needs less of it than the others do.
    pub fn reduced_for(&self, closure: &Closure<'tu>) -> Option<String> {
        let Condition::Field(declaration) = self.condition else { return None };
        // The check of a record's size has no location.
        self.location.as_ref().map(|_| field(declaration, &[closure])).filter(|text| *text != self.text)
    }
}

pub struct Outline<'a, 'tu> {
    pub pieces: Vec<Piece<'tu>>,
    pub closures: Vec<&'a Closure<'tu>>,
    scope: Option<usize>,
}

impl<'a, 'tu> Outline<'a, 'tu> {
    pub fn new(top_level: &[Entity<'tu>], closures: Vec<&'a Closure<'tu>>) -> Self {
        let mut outline = Self { pieces: Vec::new(), closures: closures.clone(), scope: None };
        outline.declarations(top_level);
        for closure in closures.iter().filter(|closure| cursor::is_call_operator(closure.kernel)) {
            let location = cursor::location(closure.kernel);
            outline.add(Condition::CallOperator(closure.kernel), Some(location), || reroot(&lambda_copy(closure)));
        }
        outline
    }

    /// The positions of the pieces that a kernel needs.
    pub fn pieces_of(&self, closure: &Closure<'tu>) -> Vec<usize> {
        let mut chosen: Vec<usize> = Vec::new();
        for (position, piece) in self.pieces.iter().enumerate() {
            if piece.scope.is_none_or(|scope| chosen.binary_search(&scope).is_ok()) && piece.condition.holds(closure) {
                chosen.push(position);
            }
        }
        chosen
    }

    /// Says whether any kernel needs the piece.
    fn add(&mut self, condition: Condition<'tu>, location: Option<Location>, text: impl FnOnce() -> String) -> bool {
        let is_needed = self.closures.iter().any(|closure| condition.holds(closure));
        if is_needed {
            self.pieces.push(Piece { text: text(), location, condition, scope: self.scope });
        }
        is_needed
    }

    fn add_scope(&mut self, entity: Entity<'tu>, start: impl FnOnce() -> String, end: &str) {
        if self.add(Condition::Entity(entity.get_canonical_entity()), None, start) {
            let outer = self.scope.replace(self.pieces.len() - 1);
            if entity.get_kind() != Namespace {
                self.start_of_record(entity);
            }
            self.declarations(&entity.get_children());
            self.add(Condition::Always, None, || end.into());
            self.scope = outer;
        }
    }

    fn declarations(&mut self, entities: &[Entity<'tu>]) {
        // A struct that is defined within a typedef or a variable is also a child of its scope.
        let mut seen = HashSet::new();
        for entity in entities.iter().filter(|entity| entity.is_declaration() && seen.insert(**entity)) {
            self.declaration(*entity);
        }
    }

    fn declaration(&mut self, entity: Entity<'tu>) {
        let itself = Condition::Entity(entity.get_canonical_entity());
        let pattern = entity.get_template().map(|pattern| Condition::Entity(pattern.get_canonical_entity()));
        let condition = match entity.get_kind() {
            Namespace if cursor::name(entity) == "std" => return,
            Namespace => return self.add_scope(entity, || open_namespace(entity), "}"),
            FieldDecl => {
                let closures = self.closures.clone();
                self.add(Condition::Field(entity), Some(cursor::location(entity)), || field(entity, &closures));
                return;
            }
            LinkageSpec => return self.declarations(&entity.get_children()),
            UnexposedDecl if entity.get_name().is_none() => return self.declarations(&entity.get_children()),
            // A variable template, which its uses do not lead back to.
            UnexposedDecl => Condition::Name(cursor::name(entity)),
            UsingDeclaration => {
                let targets =
                    entity.get_children().into_iter().filter_map(|it| it.get_overloaded_declarations()).flatten();
                Condition::AnyOf(targets.map(|target| (target.get_canonical_entity(), library::item(target))).collect())
            }
            StructDecl | ClassDecl | UnionDecl if pattern.is_none() && entity.is_definition() => {
                return self.record(entity);
            }
            StructDecl | ClassDecl | UnionDecl | ClassTemplatePartialSpecialization => pattern.unwrap_or(itself),
            UsingDirective => match entity.get_children().last().and_then(Entity::get_reference) {
                Some(namespace) if cursor::name(namespace) == "std" => Condition::Always,
                Some(namespace) => Condition::Entity(namespace.get_canonical_entity()),
                None => return,
            },
            FriendDecl => match entity.get_children().into_iter().find(Entity::is_declaration) {
                Some(friend) => Condition::Entity(friend.get_canonical_entity()),
                None => return,
            },
            _ => itself,
        };
        self.add(condition, Some(cursor::location(entity)), || reroot(&print(entity)));
    }

    /// Only the members that are needed, and all public.
    fn record(&mut self, record: Entity<'tu>) {
        let start = || {
            let keyword = if record.get_kind() == UnionDecl { "union" } else { "struct" };
            let align =
                cursor::type_of(record).and_then(|ty| ty.get_alignof().ok()).filter(|_| record.has_attributes());
            let align = align.map(|bytes| format!("alignas({bytes}) ")).unwrap_or_default();
            format!("{keyword} {align}{}", type_name(record))
        };
        self.add_scope(record, start, "};");
        // Packing does not show in printed text, so a different size must be an error.
        let ty = cursor::type_of(record);
        let first_field = ty.and_then(|ty| ty.get_fields()?.first().copied());
        let name = type_name(record);
        if let (Some(field), Some(Ok(bytes)), false) = (first_field, ty.map(|ty| ty.get_sizeof()), name.is_empty()) {
            let check = || format!("static_assert(sizeof({name}) == {bytes}, \"the layout of {name} is unusual\");");
            self.add(Condition::Field(field), None, check);
        }
    }

    fn start_of_record(&mut self, record: Entity<'tu>) {
        for (position, base) in cursor::bases(record).enumerate() {
            let separator = if position == 0 { ":" } else { "," };
            self.add(Condition::Entity(base), None, || format!("{separator} {}", canonical_type(base)));
        }
        self.add(Condition::Always, None, || "{".into());
    }
}

fn open_namespace(namespace: Entity) -> String {
    format!("{}namespace {} {{", if namespace.is_inline_namespace() { "inline " } else { "" }, cursor::name(namespace))
}

fn canonical_type(entity: Entity) -> String {
    let Some(ty) = cursor::type_of(entity) else { return String::new() };
    let spelled = names::spelled(ty);
    let inner = types::innermost(ty).get_declaration().filter(|it| is_unnamed_at_top(*it));
    let Some((record, own)) = inner.zip(inner.and_then(cursor::type_of)) else { return spelled };
    spelled.replace(&names::spelled(own), &format!("lop2_unnamed{}", cursor::span(record).start))
}

/// Whether it is the struct of `struct { ... } constants;`, which needs a name to be declared apart from its variable.
fn is_unnamed_at_top(record: Entity) -> bool {
    record.get_kind() == StructDecl
        && cursor::scopes(record).all(|scope| scope.get_kind() == Namespace)
        && cursor::has_type(record, |ty| ty.get_display_name().contains(" at "))
}

/// A struct's or an enum's name, which may come from a typedef.
fn type_name(entity: Entity) -> String {
    let spelled = canonical_type(entity);
    if spelled.contains('(') { String::new() } else { spelled.rsplit("::").next().unwrap_or_default().to_owned() }
}

fn print(entity: Entity) -> String {
    let kind = entity.get_kind();
    if kind == VarDecl {
        return variable(entity);
    }
    let mut text = printed(entity);
    if kind == EnumDecl && text.starts_with("enum {") {
        text = text.replacen("enum ", &format!("enum {} ", type_name(entity)), 1);
    }
    if kind == UnexposedDecl {
        return variable_template(entity, text);
    }
    let has_body = cursor::body(entity).is_some() && !entity.is_defaulted();
    text.trim_start_matches("extern \"C\" ").trim_end().to_owned() + if has_body { "" } else { ";" }
}

/// As much of a field as some kernels need: its space, its type, or its initialiser too.
fn field<'tu>(field: Entity<'tu>, closures: &[&Closure<'tu>]) -> String {
    let mut readers = closures.iter().filter(|closure| closure.needs.entities.contains(&field)).peekable();
    let ty = cursor::type_of(field).filter(|ty| !types::is_reference(*ty));
    if readers.peek().is_none() {
        let align = ty.and_then(|ty| ty.get_alignof().ok()).unwrap_or(align_of::<usize>());
        let bytes = ty.and_then(|ty| ty.get_sizeof().ok()).unwrap_or(size_of::<usize>());
        return format!("alignas({align}) char {}[{bytes}];", cursor::name(field));
    }
    if readers.any(|closure| closure.needs.makes_owner_of(field)) {
        return reroot(&print(field));
    }
    reroot(&without_initialiser(field)) + ";"
}

/// Instances and specialisations print as plain variables, so only a constant template with none of the latter serves.
fn variable_template(entity: Entity, text: String) -> String {
    let tokens = cursor::tokens(entity);
    if tokens.iter().any(|token| token == "concept") {
        return text.trim_end().trim_end_matches(';').to_owned() + ";";
    }
    let is_specialised = tokens.windows(2).any(|it| it[0] == cursor::name(entity) && it[1] == "<");
    if is_specialised || !text.contains("constexpr ") {
        format!("static_assert(false, \"{} is a specialised or changing variable template\");", cursor::name(entity))
    } else if text.starts_with("template <") {
        text + ";"
    } else {
        String::new()
    }
}

/// A constant is defined where its value is given. Any other variable is only declared.
fn variable(variable: Entity) -> String {
    let name = cursor::name(variable);
    let is_const = cursor::has_type(variable, types::is_const);
    let is_class = |kind| cursor::is_record(kind) || cursor::is_template(kind) && !is_const;
    let is_member = |scope: Option<Entity>| scope.is_some_and(|scope| is_class(scope.get_kind()));
    let in_class = is_member(variable.get_lexical_parent());
    if is_member(variable.get_semantic_parent()) && !in_class {
        return String::new();
    }
    let declaration = variable.get_definition().unwrap_or(variable);
    let ty = canonical_type(declaration);
    if tables::is_unsized_array(declaration) {
        return format!("extern lop2_start_of<{ty}> {name};");
    }
    if !types::is_compile_time(variable) {
        return format!("{} lop2_type<{ty}> {name};", if in_class { "static" } else { "extern" });
    }
    let (base, bounds) = ty.split_at(ty.find('[').unwrap_or(ty.len()));
    let source = if cursor::initialiser(variable).is_some() { variable } else { declaration };
    if variable != variable.get_canonical_entity() {
        return String::new();
    }
    let value = match types::constant_value(source) {
        Some(number) if base.contains('(') => {
            return format!("static constexpr int {name} = {};", spell::number(number));
        }
        Some(number) => format!(" = ({}){}", base.trim_start_matches("const "), spell::number(number)),
        None => {
            let whole = printed(source);
            whole.get(without_initialiser(source).len()..).unwrap_or_default().trim_end().to_owned()
        }
    };
    format!("static constexpr {base} {name}{bounds}{value};")
}

/// A function with a lambda's body, in the lambda's namespace, after what it borrows from the function around it.
pub fn lambda_copy(closure: &Closure) -> String {
    let mut borrowed = closure.needs.borrowed.clone();
    borrowed.sort_by_key(|entity| cursor::span(*entity).start);
    let namespaces = cursor::namespaces(closure.kernel);
    let own_namespace = closure.host_name.qualified.rsplit("::").nth(1).unwrap_or_default();
    format!(
        "{}namespace {own_namespace} {{\n{}{}{}",
        namespaces.iter().map(|namespace| open_namespace(*namespace) + " ").collect::<String>(),
        borrowed.into_iter().map(|entity| print(entity) + "\n").collect::<String>(),
        closure.carried.copy(closure.kernel),
        "}".repeat(namespaces.len() + 1)
    )
}
