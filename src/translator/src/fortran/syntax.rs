//! A program as it is written. What no kernel can use is kept only as the words that name it in a message.

use std::collections::{BTreeMap, BTreeSet};

use crate::location::Location;
use crate::number::Operator;
use crate::traverse::preorder;

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Number(Literal),
    Logical(bool),
    Text(String),
    Name(String),
    /// A call, an element or a section.
    Apply(Box<Expr>, Vec<Argument>),
    Component(Box<Expr>, String),
    Negate(Box<Expr>),
    Not(Box<Expr>),
    Binary(Infix, Box<Expr>, Box<Expr>),
    Parenthesised(Box<Expr>),
    Constructor(Option<Box<Type>>, Vec<Expr>),
    ImpliedDo(Vec<Expr>, Box<Counter>),
    /// The first, the last and the step.
    Range(Box<[Option<Expr>; 3]>),
    Star,
    Unsupported(&'static str),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Literal {
    /// With `e` before any exponent.
    pub digits: String,
    pub ty: Box<Type>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Infix {
    /// Arithmetic or a comparison.
    Plain(Operator),
    Power,
    And,
    Or,
    Equivalent,
    Different,
    Concatenate,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    pub keyword: Option<String>,
    pub value: Expr,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Counter {
    pub name: String,
    pub first: Expr,
    pub last: Expr,
    pub step: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// Each with its kind, if it names one.
    Integer(Option<Expr>),
    Real(Option<Expr>),
    Logical(Option<Expr>),
    Double,
    Derived(String),
    /// `class(name)`.
    Polymorphic(String),
    Unsupported(&'static str),
}

pub const CHARACTER: &str = "type `character`";
pub const POLYMORPHIC: &str = "a polymorphic type";
pub const UNREADABLE: &str = "a statement that the translator cannot read";
pub const ENTRY: &str = "an `entry` statement";

#[derive(Clone, Debug)]
pub struct Statement {
    pub location: Location,
    pub label: Option<u32>,
    pub action: Action,
}

/// A name by which `exit`, `cycle` or `go to` reach a construct.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mark {
    Name(String),
    Label(u32),
}

#[derive(Clone, Debug)]
pub enum Action {
    Nothing,
    Assign(Expr, Expr),
    Call(Expr, Vec<Argument>),
    If(Expr, Vec<Statement>, Vec<Statement>),
    Where(Expr, Vec<Statement>, Vec<Statement>),
    Do(Option<String>, Control, Vec<Statement>),
    Select(Expr, Vec<Case>),
    /// Statements that a jump to this mark leaves.
    Leavable(Mark, Vec<Statement>),
    /// Statements that a jump to this label starts again.
    Repeatable(u32, Vec<Statement>),
    /// A `block`, or an `associate` with what its names stand for.
    Scoped(ScopeId, Vec<(String, Expr)>, Vec<Statement>),
    Exit(Option<String>),
    Cycle(Option<String>),
    GoTo(u32),
    /// Goes to the label at this position, if there is one.
    ComputedGoTo(Expr, Vec<u32>),
    Return,
    /// The loops of a `forall`.
    Forall(Vec<Statement>),
    /// A pointer, and its new target.
    Point(Expr, Expr),
    Allocate(Vec<Argument>),
    Deallocate(Vec<Argument>),
    Output(Output),
    /// With its keyword.
    Stop(&'static str),
    Unsupported(String),
}

/// A `print`, a `write` or the like. Its list is not parsed, and it changes no variable but its unit.
#[derive(Clone, Debug)]
pub struct Output {
    pub keyword: &'static str,
    /// The variable that it writes to, which is a number or a string.
    pub unit: Option<String>,
    /// The names that have arguments or subscripts in it. A component's starts with `%`.
    pub applied: Vec<String>,
}

/// The values that pick it, of which the default has none, and its statements.
pub type Case = (Vec<Expr>, Vec<Statement>);

#[derive(Clone, Debug)]
pub enum Control {
    Count(Counter),
    While(Expr),
}

/// An index into `Program::scopes`.
pub type ScopeId = usize;

/// All the files that are translated together.
#[derive(Debug, Default)]
pub struct Program {
    pub scopes: Vec<Scope>,
    pub sites: Vec<Site>,
    /// The common blocks of which each OpenMP thread has its own.
    pub threadprivate_blocks: BTreeSet<String>,
    /// Whether it has its own of anything.
    pub has_threadprivate: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ScopeKind {
    #[default]
    Main,
    Module,
    Procedure,
    Construct,
    /// A derived type, whose symbols are its components.
    Type,
}

#[derive(Debug, Default)]
pub struct Scope {
    pub kind: ScopeKind,
    pub name: String,
    pub host: Option<ScopeId>,
    /// The name of a submodule's parent.
    pub parent: Option<String>,
    /// A procedure's name in C, after `c:`, which no Fortran name starts with.
    pub binding: Option<String>,
    pub file: usize,
    pub location: Location,
    pub symbols: BTreeMap<String, Symbol>,
    pub uses: Vec<Use>,
    /// The type for each first letter that this scope has a rule for; `None` under `implicit none`.
    pub implicit: BTreeMap<u8, Option<Type>>,
    pub is_private_by_default: bool,
    pub is_public: BTreeMap<String, bool>,
    /// A procedure's arguments, or a type's components, in order.
    pub members: Vec<String>,
    /// The procedure for each name that is bound to a type, if that takes the object as its first argument.
    pub bindings: BTreeMap<String, Option<String>>,
    pub result: Option<String>,
    pub is_elemental: bool,
    /// Whether it only describes a procedure.
    pub is_interface: bool,
    pub saves_all: bool,
    pub common_blocks: BTreeMap<String, Vec<String>>,
    /// Why names that it does not declare may be declared after all.
    pub unseen: Option<String>,
    /// A declaration that we could not read, which might change any other.
    pub unread: Option<Location>,
    pub body: Vec<Statement>,
    pub unparsed_names: Vec<UnparsedName>,
    /// The names in its declarations of strings, whose lengths are not kept.
    pub names_in_lengths: Vec<String>,
    /// These count the file's sentences.
    pub first_inner: usize,
    pub contains: Option<usize>,
    pub end: usize,
}

/// A name in a statement that was not parsed.
#[derive(Debug)]
pub struct UnparsedName {
    pub name: String,
    pub has_arguments: bool,
    pub location: Location,
}

#[derive(Debug)]
pub struct Use {
    pub module: String,
    pub only: bool,
    /// Each local name, with its name in the module.
    pub names: Vec<(String, String)>,
}

#[derive(Debug)]
pub enum Symbol {
    Data(Box<Data>),
    Procedure(ScopeId),
    Generic(Vec<String>),
    Type(ScopeId),
}

/// How a variable comes by its memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Storage {
    /// From its declaration.
    #[default]
    Declared,
    Allocatable,
    Pointer,
}

#[derive(Clone, Debug, Default)]
pub struct Data {
    pub ty: Option<Type>,
    /// For each dimension an upper bound, `*`, or a range.
    pub bounds: Vec<Expr>,
    pub initial: Option<Expr>,
    /// The values that a `data` statement gives it, each with a count.
    pub listed: Vec<(Option<Expr>, Expr)>,
    pub storage: Storage,
    pub is_target: bool,
    pub is_parameter: bool,
    pub is_saved: bool,
    pub is_value: bool,
    pub is_in: bool,
    pub is_out: bool,
    pub is_optional: bool,
    pub is_external: bool,
    /// The `Scope::binding` of its interface.
    pub binding: Option<String>,
    pub common_block: Option<String>,
    /// What keeps it out of kernels, to follow its name in a message.
    pub obstacle: Option<&'static str>,
}

/// One `call op_par_loop_N`.
#[derive(Debug, Default)]
pub struct Site {
    pub scope: ScopeId,
    pub location: Location,
    /// The N of its name.
    pub count: usize,
    pub arguments: Vec<Argument>,
    pub sentence: usize,
    /// Where in the sentence the routine's name starts.
    pub name_start: usize,
    /// Where each argument starts.
    pub argument_starts: Vec<usize>,
}

impl Expr {
    /// The name that a designator starts with.
    pub fn variable(&self) -> Option<&str> {
        match self {
            Self::Name(name) => Some(name),
            Self::Apply(whole, _) | Self::Component(whole, _) => whole.variable(),
            _ => None,
        }
    }

    pub fn name(&self) -> Option<&str> {
        if let Self::Name(name) = self { Some(name) } else { None }
    }

    /// The name and the arguments of `name(arguments)`.
    pub fn applied(&self) -> Option<(&str, &[Argument])> {
        if let Self::Apply(whole, arguments) = self { Some((whole.name()?, arguments)) } else { None }
    }

    /// Itself, and all the expressions within it.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        preorder(std::slice::from_ref(self), |expression| match expression {
            Self::Apply(whole, list) => [&**whole].into_iter().chain(list.iter().map(|it| &it.value)).collect(),
            Self::Component(a, _) | Self::Negate(a) | Self::Not(a) | Self::Parenthesised(a) => vec![a],
            Self::Binary(_, a, b) => vec![a, b],
            Self::Constructor(_, items) => items.iter().collect(),
            Self::ImpliedDo(items, counter) => items.iter().chain(counter.bounds()).collect(),
            Self::Range(parts) => parts.iter().flatten().collect(),
            Self::Number(_) | Self::Logical(_) | Self::Text(_) | Self::Name(_) | Self::Star | Self::Unsupported(_) => {
                Vec::new()
            }
        })
    }

    /// The names of the variables and procedures that it mentions.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.parts().filter_map(Self::name)
    }

    pub fn apply(name: String, operands: impl IntoIterator<Item = Self>) -> Self {
        let arguments = operands.into_iter().map(|value| Argument { keyword: None, value });
        Self::Apply(Self::Name(name).into(), arguments.collect())
    }
}

/// Puts a call's arguments in the order of the parameters' `names`.
pub fn in_order<'a>(arguments: &'a [Argument], names: &[impl AsRef<str>]) -> Option<Vec<Option<&'a Expr>>> {
    let mut ordered = vec![None; names.len()];
    for (position, Argument { keyword, value }) in arguments.iter().enumerate() {
        let named = |keyword: &String| names.iter().position(|name| name.as_ref() == keyword);
        *ordered.get_mut(keyword.as_ref().map_or(Some(position), named)?)? = Some(value);
    }
    Some(ordered)
}

impl Counter {
    pub fn bounds(&self) -> impl Iterator<Item = &Expr> {
        [&self.first, &self.last].into_iter().chain(&self.step)
    }
}

impl Statement {
    /// Each of `statements`, followed by those within it.
    pub fn all(statements: &[Self]) -> impl Iterator<Item = &Self> {
        preorder(statements, |statement| statement.action.bodies().into_iter().flatten().collect())
    }
}

impl Action {
    /// Whether the names in it are among its scope's `unparsed_names`.
    pub fn is_unparsed(&self) -> bool {
        matches!(self, Self::Output(_) | Self::Stop(_) | Self::Unsupported(_))
    }

    /// Its own expressions, less those of the statements within it.
    pub fn expressions(&self) -> Vec<&Expr> {
        match self {
            Self::Assign(target, value) | Self::Point(target, value) => vec![target, value],
            Self::Allocate(arguments) | Self::Deallocate(arguments) => arguments.iter().map(|it| &it.value).collect(),
            Self::Call(callee, arguments) => [callee].into_iter().chain(arguments.iter().map(|it| &it.value)).collect(),
            Self::If(test, ..) | Self::Where(test, ..) | Self::Do(_, Control::While(test), _) => vec![test],
            Self::ComputedGoTo(selector, _) | Self::Select(selector, _) => vec![selector],
            Self::Do(_, Control::Count(counter), _) => counter.bounds().collect(),
            Self::Scoped(_, aliases, _) => aliases.iter().map(|(_, selector)| selector).collect(),
            _ => Vec::new(),
        }
    }

    /// The lists of statements directly within it.
    pub fn bodies(&self) -> Vec<&[Statement]> {
        match self {
            Self::If(_, a, b) | Self::Where(_, a, b) => vec![a, b],
            Self::Do(.., body) | Self::Leavable(_, body) | Self::Repeatable(_, body) => vec![body],
            Self::Scoped(.., body) | Self::Forall(body) => vec![body],
            Self::Select(_, cases) => cases.iter().map(|(_, body)| &body[..]).collect(),
            _ => Vec::new(),
        }
    }
}

impl Data {
    pub fn may_be_of_any_type(&self) -> bool {
        matches!(self.ty, Some(Type::Polymorphic(_) | Type::Unsupported(POLYMORPHIC)))
    }

    pub fn is_string(&self) -> bool {
        self.ty == Some(Type::Unsupported(CHARACTER))
    }

    /// What keeps it from being an ordinary variable, to follow its name in a message.
    pub fn peculiarity(&self) -> Option<&'static str> {
        self.obstacle.or(match self.storage {
            Storage::Declared => None,
            Storage::Allocatable => Some("is allocatable"),
            Storage::Pointer => Some("is a pointer"),
        })
    }

    /// Whether it has an initial value, and so keeps its value from call to call.
    pub fn has_value(&self) -> bool {
        self.initial.is_some() || !self.listed.is_empty()
    }
}

impl Scope {
    /// The entry for a variable, which several statements may each say something of.
    pub fn entry(&mut self, name: &str) -> Option<&mut Data> {
        match self.symbols.entry(name.into()).or_insert_with(|| Symbol::Data(Box::default())) {
            Symbol::Data(data) => Some(data),
            _ => None,
        }
    }

    /// What it declares of a variable.
    pub fn data(&self, name: &str) -> Option<&Data> {
        if let Symbol::Data(data) = self.symbols.get(name)? { Some(data) } else { None }
    }

    /// If `name` is no array, this says whether the scope defines it as a statement function.
    pub fn assigns_to_element_of(&self, name: &str) -> bool {
        let is_element = |target: &Expr| target.applied().is_some_and(|(assigned, _)| assigned == name);
        self.body.iter().any(|it| matches!(&it.action, Action::Assign(target, _) if is_element(target)))
    }

    /// Whether a name is one of its dummy arguments, or of its components.
    pub fn has_member(&self, name: &str) -> bool {
        self.members.iter().any(|member| member == name)
    }

    pub fn exports(&self, name: &str) -> bool {
        self.is_public.get(name).copied().unwrap_or(!self.is_private_by_default)
    }
}
