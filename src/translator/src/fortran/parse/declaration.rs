//! The statements that say what a scope's names mean, each of which is one sentence.

use super::cursor::{Cursor, Parsed, names_in};
use crate::fortran::syntax::{Data, Expr, Scope, ScopeKind, Storage, Type, Use};

const ATTRIBUTES: [&str; 19] = [
    "dimension",
    "parameter",
    "save",
    "value",
    "intent",
    "external",
    "intrinsic",
    "allocatable",
    "pointer",
    "volatile",
    "public",
    "private",
    "optional",
    "target",
    "protected",
    "contiguous",
    "asynchronous",
    "codimension",
    "bind",
];

/// What a declaration says of each name that it lists.
#[derive(Default)]
struct Attributes {
    data: Data,
    is_public: Option<bool>,
    /// Whether it makes the names variables of this scope. `public :: x` may speak of another module's `x`.
    declares: bool,
}

/// Reads a declaration into `scope`, or says that this is none.
pub fn read(cursor: &mut Cursor, scope: &mut Scope) -> Parsed<bool> {
    if cursor.at("character") {
        scope.names_in_lengths.extend(names_in(*cursor).map(|(name, _)| name));
    }
    if let Some(ty) = cursor.type_spec()? {
        typed(cursor, scope, Data { ty: Some(ty), ..Data::default() })?;
    } else if cursor.at("parameter(") && cursor.eat("parameter") {
        cursor.enclosed(|cursor| parameter(cursor, scope))?;
    } else if let Some(word) = cursor.any_keyword(&ATTRIBUTES) {
        attribute_statement(cursor, scope, word)?;
    } else {
        let words = ["use", "implicit", "common", "equivalence", "data", "procedure", "include"];
        match cursor.any_keyword(&words) {
            Some("use") => scope.uses.push(use_statement(cursor)?),
            Some("implicit") => implicit(cursor, scope)?,
            Some("common") => common(cursor, scope)?,
            Some("equivalence") => equivalence(cursor, scope)?,
            Some("data") => data_statement(cursor, scope)?,
            Some("procedure") => {
                cursor.skip_group()?;
                typed(cursor, scope, Data { is_external: true, ..Data::default() })?;
            }
            Some(_) => scope.unseen = Some(format!("the file {:?}, which was not found", cursor.string()?)),
            None if cursor.any_keyword(&["import", "namelist", "sequence"]).is_some() => cursor.skip_rest()?,
            None => return Ok(false),
        }
    }
    cursor.finish().map(|()| true)
}

/// Reads a statement after the `contains` of a type.
pub fn bound_procedures(cursor: &mut Cursor, ty: &mut Scope) {
    let text = cursor.rest();
    if text.starts_with("final") || text.contains("assignment(=)") {
        ty.unseen = Some("the procedures that are bound to its type".into());
    }
    if cursor.any_keyword(&["procedure", "generic"]).is_none() {
        return;
    }
    let (attributes, list) = cursor.rest().split_once("::").unwrap_or(("", cursor.rest()));
    let is_plain = text.starts_with("procedure") && !attributes.contains("nopass") && !attributes.contains('(');
    for item in list.split(',') {
        let (name, procedure) = item.split_once("=>").unwrap_or((item, item));
        ty.bindings.entry(name.into()).or_insert_with(|| is_plain.then(|| procedure.into()));
    }
}

fn attribute(cursor: &mut Cursor, word: &str, attributes: &mut Attributes) -> Parsed<()> {
    let data = &mut attributes.data;
    match word {
        "dimension" if cursor.at("(") => data.bounds = cursor.enclosed(Cursor::subscript)?,
        "parameter" => data.is_parameter = true,
        "save" => data.is_saved = true,
        "value" => data.is_value = true,
        "optional" => data.is_optional = true,
        "intent" => {
            let intent = cursor.skip_group()?;
            data.is_in = intent == "(in)";
            data.is_out = intent == "(out)";
        }
        "external" => data.is_external = true,
        "allocatable" => data.storage = Storage::Allocatable,
        "pointer" => data.storage = Storage::Pointer,
        "target" => data.is_target = true,
        "codimension" => data.obstacle = cursor.skip_group().map(|_| Some("is a coarray"))?,
        "public" | "private" => attributes.is_public = Some(word == "public"),
        "bind" => data.binding = Some(binding(cursor.skip_group()?, "")),
        _ => cursor.skip_group().map(drop)?,
    }
    attributes.declares |= !matches!(word, "public" | "private" | "volatile" | "asynchronous");
    Ok(())
}

fn typed(cursor: &mut Cursor, scope: &mut Scope, data: Data) -> Parsed<()> {
    let mut attributes = Attributes { data, is_public: None, declares: true };
    while cursor.eat(",") {
        let word = cursor.any_keyword(&ATTRIBUTES).or_else(|| cursor.any_keyword(&["nopass", "pass", "kind", "len"]));
        attribute(cursor, word.map_or_else(|| cursor.expected("an attribute"), Ok)?, &mut attributes)?;
    }
    cursor.eat("::");
    cursor.list(|cursor| entity(cursor, scope, &attributes)).map(drop)
}

fn attribute_statement(cursor: &mut Cursor, scope: &mut Scope, word: &str) -> Parsed<()> {
    let mut attributes = Attributes::default();
    if word == "pointer" && cursor.at("(") {
        return cursor.expected("a name");
    }
    attribute(cursor, word, &mut attributes)?;
    if cursor.is_done() {
        scope.saves_all |= word == "save";
        scope.is_private_by_default |= word == "private";
        return Ok(());
    }
    cursor.eat("::");
    let item = |cursor: &mut Cursor| match attributes.is_public {
        Some(is_public) => generic_name(cursor).map(|name| _ = scope.is_public.insert(name, is_public)),
        // A common block with a C name is not the one that its Fortran name finds.
        None if cursor.at("/") && word == "bind" => cursor.expected("a variable"),
        None if cursor.eat("/") => cursor.name().and_then(|_| cursor.expect("/")),
        None => entity(cursor, scope, &attributes),
    };
    cursor.list(item).map(drop)
}

/// The `Scope::binding` that the likes of `(c,name="flux")` give to `name`.
pub fn binding(group: &str, name: &str) -> String {
    let label = group.split_once("name=").map_or(name, |(_, label)| label.trim_matches(['\'', '"', ')', ' ']));
    format!("c:{label}")
}

/// A name, or the likes of `operator(+)`.
pub fn generic_name(cursor: &mut Cursor) -> Parsed<String> {
    Ok(cursor.name()? + cursor.skip_group()?)
}

fn entity(cursor: &mut Cursor, scope: &mut Scope, attributes: &Attributes) -> Parsed<()> {
    let name = cursor.name()?;
    let mut new = attributes.data.clone();
    if cursor.at("(") {
        new.bounds = cursor.enclosed(Cursor::subscript)?;
    }
    if cursor.at("[") {
        new.obstacle = cursor.skip_group().map(|_| Some("is a coarray"))?;
    }
    if cursor.eat("*") {
        cursor.label().map_or_else(|| cursor.skip_group().map(drop), |_| Ok(()))?;
        new.obstacle = Some("has a length of its own");
    }
    if cursor.eat("=>") || cursor.eat("=") {
        new.initial = Some(cursor.expression()?);
    } else if cursor.at("/") {
        new.listed = listed_values(cursor)?;
    }
    scope.is_public.extend(attributes.is_public.map(|is_public| (name.clone(), is_public)));
    if scope.kind == ScopeKind::Type {
        scope.members.push(name.clone());
    }
    if attributes.declares {
        merge(scope, &name, new);
    }
    Ok(())
}

fn merge(scope: &mut Scope, name: &str, new: Data) {
    let Some(old) = scope.entry(name) else { return };
    old.ty = new.ty.or(old.ty.take());
    old.bounds.extend(new.bounds);
    old.initial = new.initial.or(old.initial.take());
    old.listed.extend(new.listed);
    if new.storage != Storage::Declared {
        old.storage = new.storage;
    }
    old.is_target |= new.is_target;
    old.is_parameter |= new.is_parameter;
    old.is_saved |= new.is_saved;
    old.is_value |= new.is_value;
    old.is_in |= new.is_in;
    old.is_out |= new.is_out;
    old.is_optional |= new.is_optional;
    old.is_external |= new.is_external;
    old.binding = new.binding.or(old.binding.take());
    old.common_block = new.common_block.or(old.common_block.take());
    old.obstacle = new.obstacle.or(old.obstacle);
}

fn parameter(cursor: &mut Cursor, scope: &mut Scope) -> Parsed<()> {
    let name = cursor.name()?;
    cursor.expect("=")?;
    merge(scope, &name, Data { initial: Some(cursor.expression()?), is_parameter: true, ..Data::default() });
    Ok(())
}

fn use_statement(cursor: &mut Cursor) -> Parsed<Use> {
    cursor.any_keyword(&[",intrinsic", ",non_intrinsic"]);
    cursor.eat("::");
    let module = cursor.name()?;
    let only = cursor.eat(",only:");
    let rename = |cursor: &mut Cursor| {
        let local = generic_name(cursor)?;
        let original = if cursor.eat("=>") { generic_name(cursor)? } else { local.clone() };
        Ok((local, original))
    };
    let has_names = if only { !cursor.is_done() } else { cursor.eat(",") };
    Ok(Use { module, only, names: if has_names { cursor.list(rename)? } else { Vec::new() } })
}

fn implicit(cursor: &mut Cursor, scope: &mut Scope) -> Parsed<()> {
    if cursor.keyword("none") {
        if cursor.skip_group()? != "(external)" {
            scope.implicit.extend((b'a'..=b'z').map(|letter| (letter, None)));
        }
        return Ok(());
    }
    let rule = |cursor: &mut Cursor| {
        // In `real(a-h)`, what looks like a kind is the letters.
        let with_kind = cursor.attempt(|cursor| cursor.type_spec().ok()?.filter(|_| cursor.at("(")));
        let plain = |cursor: &mut Cursor| Cursor::new(cursor.take_while(|it| it != '(')).type_spec().ok()?;
        let ty: Type = with_kind.or_else(|| cursor.attempt(plain)).map_or_else(|| cursor.expected("a type"), Ok)?;
        cursor.enclosed(|cursor| {
            let first = cursor.name()?.as_bytes()[0];
            let last = if cursor.eat("-") { cursor.name()?.as_bytes()[0] } else { first };
            scope.implicit.extend((first..=last).map(|letter| (letter, Some(ty.clone()))));
            Ok(())
        })
    };
    cursor.list(rule).map(drop)
}

fn common(cursor: &mut Cursor, scope: &mut Scope) -> Parsed<()> {
    let mut block = String::new();
    while !cursor.is_done() {
        if cursor.eat("/") {
            block = cursor.name().unwrap_or_default();
            cursor.expect("/")?;
        }
        let name = cursor.name()?;
        let bounds = if cursor.at("(") { cursor.enclosed(Cursor::subscript)? } else { Vec::new() };
        merge(scope, &name, Data { bounds, common_block: Some(block.clone()), ..Data::default() });
        scope.common_blocks.entry(block.clone()).or_default().push(name);
        cursor.eat(",");
    }
    Ok(())
}

/// Marks the variables that a designator or an implied `do` names.
fn rule_out(scope: &mut Scope, target: &Expr, obstacle: &'static str) {
    match target {
        Expr::Name(name) => merge(scope, name, Data { obstacle: Some(obstacle), ..Data::default() }),
        Expr::Apply(whole, _) | Expr::Component(whole, _) => rule_out(scope, whole, obstacle),
        Expr::ImpliedDo(items, _) => {
            for item in items {
                rule_out(scope, item, obstacle);
            }
        }
        _ => {}
    }
}

fn equivalence(cursor: &mut Cursor, scope: &mut Scope) -> Parsed<()> {
    for target in cursor.list(|cursor| cursor.enclosed(Cursor::designator))?.iter().flatten() {
        rule_out(scope, target, "is in an `equivalence`");
    }
    Ok(())
}

fn data_statement(cursor: &mut Cursor, scope: &mut Scope) -> Parsed<()> {
    while !cursor.is_done() {
        let targets = cursor.list(Cursor::primary)?;
        let values = listed_values(cursor)?;
        let is_one_each = targets.len() == values.len() && values.iter().all(|(count, _)| count.is_none());
        for (position, target) in targets.iter().enumerate() {
            match target {
                Expr::Name(name) if is_one_each || targets.len() == 1 => {
                    let listed = if is_one_each { values[position..=position].to_vec() } else { values.clone() };
                    merge(scope, name, Data { listed, ..Data::default() });
                }
                _ => rule_out(scope, target, "gets its value from part of a `data` statement"),
            }
        }
        cursor.eat(",");
    }
    Ok(())
}

/// Reads `/1, 2*3.5, -x/`.
fn listed_values(cursor: &mut Cursor) -> Parsed<Vec<(Option<Expr>, Expr)>> {
    let signed = |cursor: &mut Cursor| {
        cursor.eat("+");
        if cursor.eat("-") { Ok(Expr::Negate(cursor.primary()?.into())) } else { cursor.primary() }
    };
    cursor.expect("/")?;
    let values = cursor.list(|cursor| {
        let first = signed(cursor)?;
        if cursor.eat("*") { Ok((Some(first), signed(cursor)?)) } else { Ok((None, first)) }
    })?;
    cursor.expect("/").map(|()| values)
}
