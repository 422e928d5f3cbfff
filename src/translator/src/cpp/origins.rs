//! Where the values that a loop is called with come from.
//!
//! The library checks every call against what was assumed, so a wrong guess here costs speed and nothing else.

use std::cell::OnceCell;
use std::collections::HashMap;

use clang::Entity;
use clang::EntityKind::*;

use super::{cursor, effects, types};
use crate::word_list::is_listed;

/// Guards against variables and functions that are defined by themselves.
const MAX_STEPS: usize = 64;
/// How many expressions the search for one value's alternatives may visit.
const MAX_VISITS: usize = 256;

/// The arguments that the functions around a loop were called with.
#[derive(Clone, Default)]
pub struct Context<'tu>(HashMap<Entity<'tu>, Entity<'tu>>);

impl<'tu> Context<'tu> {
    pub fn entering(&self, function: Entity<'tu>, call: Entity<'tu>) -> Self {
        let mut inner = self.clone();
        inner.0.extend(std::iter::zip(cursor::parameters(function), cursor::call_operands(call, function).1));
        inner
    }

    /// Follows casts, copies and variables that never change back to the expression that made a value.
    pub fn origin(&self, expression: Entity<'tu>) -> Entity<'tu> {
        let source = |it: &Entity<'tu>| wrapped(*it).or_else(|| self.fixed_value(*it));
        std::iter::successors(Some(expression), source).take(MAX_STEPS).last().unwrap_or(expression)
    }

    fn fixed_value(&self, expression: Entity<'tu>) -> Option<Entity<'tu>> {
        let variable = expression.get_reference().filter(|_| expression.get_kind() == DeclRefExpr)?;
        let value = match variable.get_kind() {
            ParmDecl => self.0.get(&variable).copied(),
            VarDecl => cursor::initialiser(variable),
            _ => None,
        };
        value.filter(|_| effects::never_changes(variable))
    }

    pub fn integer(&self, expression: Entity<'tu>) -> Option<i128> {
        cursor::integer_value(expression).or_else(|| cursor::integer_value(self.origin(expression)))
    }

    pub fn count(&self, expression: Entity<'tu>) -> Option<usize> {
        i32::try_from(self.integer(expression)?).ok()?.try_into().ok()
    }

    pub fn is_null(&self, expression: Entity<'tu>) -> bool {
        matches!(self.origin(expression).get_kind(), GNUNullExpr | NullPtrLiteralExpr | IntegerLiteral)
    }

    /// Whether two expressions are sure to have one value, short of side effects.
    pub fn same(&self, a: Entity<'tu>, b: Entity<'tu>) -> bool {
        if let (Some(a), Some(b)) = (self.integer(a), self.integer(b)) {
            return a == b;
        }
        let a = self.origin(a);
        let b = self.origin(b);
        let parts_of_a = cursor::operands(a);
        let parts_of_b = cursor::operands(b);
        let is_accessor = a.get_reference().is_some_and(|callee| callee.get_kind() == Method);
        a == b
            || (is_accessor || matches!(a.get_kind(), DeclRefExpr | MemberRefExpr | ArraySubscriptExpr | ThisExpr))
                && (a.get_kind(), a.get_reference(), parts_of_a.len())
                    == (b.get_kind(), b.get_reference(), parts_of_b.len())
                && std::iter::zip(parts_of_a, parts_of_b).all(|(a, b)| self.same(a, b))
    }

    /// The sides of a conditional, and of those within it. Anything else is its only side.
    pub fn sides(&self, expression: Entity<'tu>) -> Vec<Entity<'tu>> {
        let origin = self.origin(expression);
        match (origin.get_kind(), &cursor::operands(origin)[..]) {
            (ConditionalOperator, &[_, then, otherwise]) if self.integer(expression).is_none() => {
                [self.sides(then), self.sides(otherwise)].concat()
            }
            _ => vec![expression],
        }
    }
}

/// What a cast, a copy or the like passes on.
fn wrapped(expression: Entity) -> Option<Entity> {
    let kind = expression.get_kind();
    let is_function = || cursor::has_type(expression, |ty| types::is_function(types::innermost(ty)));
    match kind {
        _ if matches!(kind, UnexposedExpr | ParenExpr) || cursor::is_cast(kind) => cursor::operands(expression).pop(),
        UnaryOperator if is_function() => cursor::operands(expression).pop(),
        CallExpr => {
            let is_copy = expression.get_reference().is_none_or(|callee| {
                callee.is_copy_constructor()
                    || callee.is_move_constructor()
                    || matches!(cursor::name(callee).as_str(), "forward" | "move")
            });
            let operands = expression.get_arguments()?;
            operands.first().copied().filter(|_| is_copy && operands.len() == 1)
        }
        _ => None,
    }
}

/// An expression without its casts and copies.
pub fn bare(expression: Entity) -> Entity {
    std::iter::successors(Some(expression), |it| wrapped(*it)).last().unwrap_or(expression)
}

/// A call, and the function that makes it.
#[derive(Clone, Copy)]
pub struct Site<'tu> {
    pub call: Entity<'tu>,
    pub within: Entity<'tu>,
}

/// One value that an expression may have.
#[derive(Clone)]
pub struct Value<'tu> {
    pub expression: Entity<'tu>,
    pub context: Context<'tu>,
    /// Whether it came by way of a variable that can change, which may then hold values that the file does not show.
    pub is_guess: bool,
}

/// Which part of a variable is stored or wanted.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Whole,
    /// The item at this index, or at any.
    Item(Option<i128>),
}

type Stores<'tu> = HashMap<Entity<'tu>, Vec<(Part, Entity<'tu>)>>;

/// The ways that values take through a file.
#[derive(Default)]
pub struct Flow<'tu> {
    /// The user's functions and variables.
    pub declarations: Vec<Entity<'tu>>,
    /// The calls of each of the user's functions.
    pub callers: HashMap<Entity<'tu>, Vec<Site<'tu>>>,
    /// What is assigned to each variable and field. Most files never need this.
    stores: OnceCell<Stores<'tu>>,
}

impl<'tu> Flow<'tu> {
    /// The values that the file shows an expression to have: through conditionals, variables, members, arrays, parameters
    /// and results.
    pub fn values(&self, expression: Entity<'tu>, context: &Context<'tu>) -> Vec<Value<'tu>> {
        let mut pending = vec![(Value { expression, context: context.clone(), is_guess: false }, Part::Whole)];
        let mut found = Vec::new();
        for _ in 0..MAX_VISITS {
            let Some((mut value, part)) = pending.pop() else { break };
            value.expression = match part {
                Part::Whole => value.context.origin(value.expression),
                Part::Item(_) => bare(value.expression),
            };
            match self.sources(&value, part) {
                sources if sources.is_empty() => found.push(value),
                sources => pending.extend(sources.into_iter().rev()),
            }
        }
        found
    }

    fn sources(&self, value: &Value<'tu>, part: Part) -> Vec<(Value<'tu>, Part)> {
        let Value { expression, context, .. } = value;
        let from = |expression, part| (Value { expression, ..value.clone() }, part);
        let operands = cursor::operands(*expression);
        if let Some((whole, index)) = subscript(*expression) {
            return vec![from(whole, Part::Item(context.integer(index).filter(|_| part == Part::Whole)))];
        }
        match (expression.get_kind(), expression.get_reference(), part) {
            (ConditionalOperator, ..) => operands.into_iter().skip(1).map(|side| from(side, part)).collect(),
            (InitListExpr, _, Part::Item(index)) => {
                let is_list = |item: &Entity| bare(*item).get_kind() == InitListExpr;
                if operands.len() == 1 && is_list(&operands[0]) {
                    return vec![from(operands[0], part)];
                }
                let chosen = (0..).zip(operands).filter(|(at, _)| index.is_none_or(|index| index == *at));
                chosen
                    .map(|(_, item)| from(item, if is_list(&item) { Part::Item(None) } else { Part::Whole }))
                    .collect()
            }
            (DeclRefExpr | MemberRefExpr, Some(holder), _)
                if matches!(holder.get_kind(), VarDecl | ParmDecl | FieldDecl) =>
            {
                let guess = |(expression, part)| (Value { expression, context: context.clone(), is_guess: true }, part);
                self.contents(holder, context, part).into_iter().map(guess).collect()
            }
            (CallExpr, Some(callee), Part::Item(_)) if callee.get_kind() == Constructor => {
                operands.first().map(|list| from(*list, part)).into_iter().collect()
            }
            (CallExpr, Some(callee), _) if !is_listed("op_arg_* op_opt_arg_* op_decl_*", &cursor::name(callee)) => {
                let Some(function) = callee.get_definition().filter(cursor::is_users) else { return Vec::new() };
                let context = context.entering(function, *expression);
                let result = |expression| (Value { expression, context: context.clone(), ..value.clone() }, part);
                results(function).into_iter().map(result).collect()
            }
            _ => Vec::new(),
        }
    }

    /// What a variable or a field is given, with the part of each that is wanted.
    fn contents(&self, holder: Entity<'tu>, context: &Context<'tu>, wanted: Part) -> Vec<(Entity<'tu>, Part)> {
        let first = match context.0.get(&holder) {
            Some(argument) => vec![*argument],
            None if holder.get_kind() == ParmDecl => self.passed_for(holder),
            None => cursor::initialiser(holder.get_definition().unwrap_or(holder)).into_iter().collect(),
        };
        let stores = self.stores.get_or_init(|| stores(&self.declarations));
        let later = stores.get(&holder.get_canonical_entity()).into_iter().flatten();
        let later = later.filter_map(|&(stored, value)| match (stored, wanted) {
            (Part::Whole, _) => Some((value, wanted)),
            (Part::Item(Some(a)), Part::Item(Some(b))) if a != b => None,
            (Part::Item(_), _) => Some((value, Part::Whole)),
        });
        first.into_iter().map(|value| (value, wanted)).chain(later).collect()
    }

    /// The text that an expression is sure to be, whoever calls its function. Unlike the rest here, this is no guess.
    pub fn fixed_text(&self, expression: Entity<'tu>, depth: usize) -> Option<String> {
        let origin = bare(expression);
        let is_fixed = |it: &Entity| cursor::has_type(*it, types::is_pointer) && effects::never_changes(*it);
        let sources = match origin.get_kind() {
            StringLiteral => {
                return Some(cursor::name(origin).trim_matches('"').to_owned()).filter(|text| !text.contains('\\'));
            }
            // The conversion to `lop2::loop_name`.
            CallExpr if cursor::name(origin) == "loop_name" => vec![*origin.get_arguments()?.first()?],
            DeclRefExpr => match origin.get_reference().filter(is_fixed)? {
                parameter if parameter.get_kind() == ParmDecl => self.passed_for(parameter),
                variable => vec![cursor::initialiser(variable)?],
            },
            _ => return None,
        };
        let mut texts = sources.into_iter().map(|source| self.fixed_text(source, depth.checked_sub(1)?));
        let first = texts.next()??;
        texts.all(|text| text.as_ref() == Some(&first)).then_some(first)
    }

    fn passed_for(&self, parameter: Entity<'tu>) -> Vec<Entity<'tu>> {
        let Some(function) = parameter.get_semantic_parent() else { return Vec::new() };
        let position = cursor::parameters(function).iter().position(|it| *it == parameter);
        let calls = self.callers.get(&function).into_iter().flatten();
        calls.filter_map(|site| cursor::call_operands(site.call, function).1.get(position?).copied()).collect()
    }
}

/// What a function's `return` statements give.
fn results(function: Entity) -> Vec<Entity> {
    let returns = cursor::descendants(function).filter(|it| it.get_kind() == ReturnStmt);
    returns.flat_map(cursor::operands).collect()
}

/// The array or container that an expression takes an item of, and the index.
fn subscript(expression: Entity) -> Option<(Entity, Entity)> {
    match expression.get_kind() {
        ArraySubscriptExpr => cursor::operands(expression).try_into().ok().map(|[whole, index]: [_; 2]| (whole, index)),
        CallExpr if matches!(cursor::name(expression).as_str(), "operator[]" | "at") => {
            let (whole, arguments) = cursor::call_operands(expression, expression.get_reference()?);
            whole.zip(arguments.first().copied())
        }
        _ => None,
    }
}

/// The variable or field that an assignment's left side is, or is an item of.
fn target(place: Entity) -> Option<(Entity, Part)> {
    if let Some((whole, index)) = subscript(place) {
        return Some((target(bare(whole))?.0, Part::Item(cursor::integer_value(index))));
    }
    let is_name = matches!(place.get_kind(), DeclRefExpr | MemberRefExpr);
    Some((place.get_reference().filter(|_| is_name)?.get_canonical_entity(), Part::Whole))
}

fn stores<'tu>(declarations: &[Entity<'tu>]) -> Stores<'tu> {
    let mut all = Stores::new();
    for declaration in declarations {
        // A constructor's initialisers are each a member's name and then its value.
        for pair in declaration.get_children().windows(2).filter(|it| it[0].get_kind() == MemberRef) {
            if let Some(field) = pair[0].get_reference() {
                all.entry(field).or_default().push((Part::Whole, pair[1]));
            }
        }
        for expression in cursor::descendants(*declaration) {
            note_store(expression, &mut all);
        }
    }
    all
}

/// Any other binary operator loads its left side first, so only an assignment has a plain name there.
fn note_store<'tu>(expression: Entity<'tu>, all: &mut Stores<'tu>) -> Option<()> {
    match expression.get_kind() {
        BinaryOperator => {
            let [place, value] = cursor::operands(expression).try_into().ok()?;
            let (holder, part) = target(place)?;
            all.entry(holder).or_default().push((part, value));
        }
        CallExpr => {
            let is_appended = matches!(cursor::name(expression).as_str(), "push_back" | "emplace_back");
            let callee = expression.get_reference().filter(|it| is_appended || cursor::name(*it) == "operator=")?;
            let (place, arguments) = cursor::call_operands(expression, callee);
            let (holder, part) = target(bare(place?))?;
            let earlier = all.entry(holder).or_default();
            // An item is most likely appended where it stands in the text.
            let part = if is_appended { Part::Item(Some(earlier.len() as i128)) } else { part };
            earlier.push((part, *arguments.first()?));
        }
        InitListExpr => {
            for (field, value) in
                std::iter::zip(cursor::type_of(expression)?.get_fields()?, cursor::operands(expression))
            {
                all.entry(field).or_default().push((Part::Whole, value));
            }
        }
        _ => {}
    }
    Some(())
}
