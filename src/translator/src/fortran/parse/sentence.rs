//! What one sentence is: an action, or the start, a turn or the end of something longer.

use super::cursor::{Cursor, Parsed};
use super::declaration;
use crate::fortran::syntax::{
    Action, Argument, Control, Counter, Data, ENTRY, Expr, Output, Scope, ScopeKind, Site, Symbol, Type,
};

const ENDINGS: [&str; 18] = [
    "if",
    "do",
    "select",
    "where",
    "forall",
    "associate",
    "block data",
    "block",
    "critical",
    "team",
    "interface",
    "type",
    "enum",
    "subroutine",
    "function",
    "module",
    "submodule",
    "program",
];

/// Statements that are read only in part, or not at all.
pub const UNSUPPORTED: [&str; 24] = [
    "print",
    "write",
    "read",
    "open",
    "close",
    "inquire",
    "rewind",
    "backspace",
    "end file",
    "flush",
    "wait",
    "allocate",
    "deallocate",
    "nullify",
    "stop",
    "error stop",
    "pause",
    "assign",
    "entry",
    "sync",
    "lock",
    "unlock",
    "event",
    "form team",
];

pub enum Piece {
    Declaration,
    Action(Action),
    /// An `if` or a `where` with one action.
    Guarded {
        is_where: bool,
        test: Expr,
        action: Action,
    },
    /// A `forall` with one action.
    Forall(Header, Action),
    Open(Option<String>, Opening),
    Close(Closing),
}

/// The counters and the mask of a `do concurrent` or a `forall`.
pub type Header = (Vec<Counter>, Option<Expr>);

pub enum Opening {
    If(Expr),
    Where(Expr),
    /// With the label of its last statement, if it names one.
    Do(Option<u32>, Control),
    Concurrent(Option<u32>, Header),
    Forall(Header),
    Select(Expr),
    Associate(Vec<(String, Expr)>),
    Block,
    /// What it is called, and the word after its `end`.
    Unsupported(&'static str, &'static str),
    Interface(Option<String>),
    Type(String),
    Enum,
}

#[derive(Debug)]
pub enum Closing {
    /// With the word that follows, which is empty for a bare `end`.
    End(&'static str),
    Else(Option<Expr>),
    ElseWhere(Option<Expr>),
    Case(Vec<Expr>),
    Contains,
    /// The statement that a `do` named as its last.
    Label,
    EndOfFile,
}

/// For a `call op_par_loop_N`, `site` gets where that stands in the sentence. The parser fills in the rest.
pub fn read(cursor: &mut Cursor, scope: &mut Scope, site: &mut Option<Site>) -> Parsed<Piece> {
    if let Some(action) = assignment(cursor)? {
        return Ok(Piece::Action(action));
    }
    let name = cursor.name_before(":", &["::"]);
    let piece = if let Some(closing) = closing(cursor)? {
        Piece::Close(closing)
    } else if let Some(opening) = opening(cursor, scope)? {
        Piece::Open(name, opening)
    } else if declaration::read(cursor, scope)? {
        Piece::Declaration
    } else if let Some(word) = cursor.any_keyword(&["if", "where"]) {
        Piece::Guarded { is_where: word == "where", test: condition(cursor)?, action: action(cursor, site)? }
    } else if cursor.keyword("forall") {
        Piece::Forall(header(cursor)?, action(cursor, site)?)
    } else {
        Piece::Action(action(cursor, site)?)
    };
    cursor.finish().map(|()| piece)
}

/// No word is reserved, so this is tried first. Only a comma tells `do10i=1,5` from an assignment.
fn assignment(cursor: &mut Cursor) -> Parsed<Option<Action>> {
    let mut trial = *cursor;
    let Some(target) = trial.designator().ok().filter(|_| trial.at("=")) else { return Ok(None) };
    if trial.eat("=>") {
        let value = trial.expression()?;
        *cursor = trial;
        return cursor.finish().map(|()| Some(Action::Point(target, value)));
    }
    trial.eat("=");
    let value = trial.expression()?;
    if trial.at(",") && cursor.at("do") {
        return Ok(None);
    }
    *cursor = trial;
    cursor.finish().map(|()| Some(Action::Assign(target, value)))
}

fn condition(cursor: &mut Cursor) -> Parsed<Expr> {
    cursor.expect("(")?;
    let test = cursor.expression()?;
    cursor.expect(")").map(|()| test)
}

pub fn closing(cursor: &mut Cursor) -> Parsed<Option<Closing>> {
    if { *cursor }.keyword("end file") {
        return Ok(None);
    }
    let words = ["end", "else if", "else where", "else", "case default", "case", "contains"];
    let guards = ["type is(", "class is(", "class default", "rank(", "rank default"];
    let closing = match cursor.any_keyword(&words) {
        Some("end") => Closing::End(cursor.any_keyword(&ENDINGS).or(cursor.any_keyword(&["procedure"])).unwrap_or("")),
        Some("else if") => {
            let test = condition(cursor)?;
            cursor.expect("then")?;
            Closing::Else(Some(test))
        }
        Some("else where") => Closing::ElseWhere(cursor.at("(").then(|| condition(cursor)).transpose()?),
        Some("else") => Closing::Else(None),
        Some("case default") => Closing::Case(Vec::new()),
        Some("case") => Closing::Case(cursor.enclosed(Cursor::subscript)?),
        Some(_) => Closing::Contains,
        None if { *cursor }.any_keyword(&guards).is_some() => cursor.skip_rest().map(|()| Closing::Case(Vec::new()))?,
        None => return Ok(None),
    };
    cursor.eat(" ");
    if !cursor.is_done() && !matches!(closing, Closing::End("") | Closing::Contains) {
        declaration::generic_name(cursor)?;
    }
    cursor.finish().map(|()| Some(closing))
}

fn opening(cursor: &mut Cursor, scope: &mut Scope) -> Parsed<Option<Opening>> {
    let mut trial = *cursor;
    let words = [
        "if",
        "where",
        "forall",
        "double",
        "do",
        "select case",
        "select",
        "associate",
        "block",
        "critical",
        "change team",
        "abstract interface",
        "interface",
        "type(",
        "type",
        "enum,",
    ];
    let unparsed = |cursor: &mut Cursor, opening| cursor.skip_rest().map(|()| Some(opening));
    let opening = match trial.any_keyword(&words) {
        Some("if") => Some(Opening::If(condition(&mut trial)?)).filter(|_| trial.eat("then") && trial.is_done()),
        Some("where") => Some(Opening::Where(condition(&mut trial)?)).filter(|_| trial.is_done()),
        Some("forall") => Some(Opening::Forall(header(&mut trial)?)).filter(|_| trial.is_done()),
        Some("do") => Some(do_statement(&mut trial)?),
        Some("select case") => Some(Opening::Select(condition(&mut trial)?)),
        Some("select") => unparsed(&mut trial, Opening::Unsupported("a `select type` construct", "select"))?,
        Some("associate") => Some(Opening::Associate(trial.enclosed(association)?)),
        Some("block") => Some(Opening::Block),
        Some("critical") => unparsed(&mut trial, Opening::Unsupported("a `critical` construct", "critical"))?,
        Some("change team") => unparsed(&mut trial, Opening::Unsupported("a `change team` construct", "team"))?,
        Some("abstract interface" | "interface") => {
            Some(Opening::Interface(declaration::generic_name(&mut trial).ok()))
        }
        Some("type") => Some(Opening::Type(type_statement(&mut trial, scope)?)),
        Some("enum,") => unparsed(&mut trial, Opening::Enum)?,
        _ => None,
    };
    if opening.is_some() {
        *cursor = trial;
    }
    Ok(opening)
}

fn association(cursor: &mut Cursor) -> Parsed<(String, Expr)> {
    let name = cursor.name()?;
    cursor.expect("=>")?;
    Ok((name, cursor.expression()?))
}

fn type_statement(cursor: &mut Cursor, scope: &mut Scope) -> Parsed<String> {
    let mut is_public = None;
    while cursor.eat(",") {
        let attribute = declaration::generic_name(cursor)?;
        is_public =
            [("public", true), ("private", false)].iter().find(|it| it.0 == attribute).map(|it| it.1).or(is_public);
    }
    cursor.eat("::");
    let name = cursor.name()?;
    cursor.skip_group()?;
    scope.is_public.extend(is_public.map(|is_public| (name.clone(), is_public)));
    Ok(name)
}

fn do_statement(cursor: &mut Cursor) -> Parsed<Opening> {
    let label = cursor.label();
    cursor.eat(",");
    if let Some(name) = cursor.name_before("=", &[]) {
        return Ok(Opening::Do(label, Control::Count(cursor.counter(name)?)));
    }
    if !cursor.keyword("concurrent") {
        let test = if cursor.keyword("while") { condition(cursor)? } else { Expr::Logical(true) };
        return Ok(Opening::Do(label, Control::While(test)));
    }
    Ok(Opening::Concurrent(label, header(cursor)?))
}

fn header(cursor: &mut Cursor) -> Parsed<Header> {
    let mut counters = Vec::new();
    let mut mask = None;
    cursor.expect("(")?;
    cursor.leading_type()?;
    for Argument { keyword, value } in cursor.list(Cursor::argument)? {
        match (keyword, value) {
            (Some(name), Expr::Range(parts)) => {
                let [Some(first), Some(last), step] = *parts else { return cursor.expected("two bounds") };
                counters.push(Counter { name, first, last, step });
            }
            (_, test) => mask = Some(test),
        }
    }
    cursor.expect(")").map(|()| (counters, mask))
}

fn action(cursor: &mut Cursor, site: &mut Option<Site>) -> Parsed<Action> {
    if let Some(action) = assignment(cursor)? {
        return Ok(action);
    }
    let unsupported = |cursor: &mut Cursor, what: String| cursor.skip_rest().map(|()| Action::Unsupported(what));
    let words = ["call", "exit", "cycle", "return", "continue", "go to", "format(", "forall", "where"];
    match cursor.any_keyword(&words).or_else(|| cursor.any_keyword(&UNSUPPORTED)) {
        Some("call") => call(cursor, site),
        Some("exit") => Ok(Action::Exit(cursor.name().ok())),
        Some("cycle") => Ok(Action::Cycle(cursor.name().ok())),
        Some("return") if cursor.is_done() => Ok(Action::Return),
        Some("return") => unsupported(cursor, "an alternate `return`".into()),
        Some("entry") => unsupported(cursor, ENTRY.into()),
        Some("continue") => Ok(Action::Nothing),
        Some("go to") => match cursor.label() {
            Some(label) => Ok(Action::GoTo(label)),
            None if cursor.at("(") => {
                let labels = cursor.enclosed(|cursor| cursor.label().map_or_else(|| cursor.expected("a label"), Ok))?;
                cursor.eat(",");
                Ok(Action::ComputedGoTo(cursor.expression()?, labels))
            }
            None => unsupported(cursor, "an assigned `go to`".into()),
        },
        Some(word @ ("stop" | "error stop")) => cursor.skip_rest().map(|()| Action::Stop(word)),
        Some("format(") => {
            cursor.take_while(|_| true);
            Ok(Action::Nothing)
        }
        Some(word) => match cursor.attempt(|cursor| allocation(cursor, word).or_else(|| output(cursor, word))) {
            Some(action) => Ok(action),
            None => unsupported(cursor, format!("a `{word}` statement")),
        },
        None if cursor.position > 0 && cursor.label().is_some() => unsupported(cursor, "an arithmetic `if`".into()),
        None => cursor.expected("a statement"),
    }
}

fn allocation(cursor: &mut Cursor, keyword: &str) -> Option<Action> {
    let make = match keyword {
        "allocate" => Action::Allocate,
        "deallocate" => Action::Deallocate,
        _ => return None,
    };
    cursor.enclosed(Cursor::argument).ok().map(make)
}

fn output(cursor: &mut Cursor, keyword: &'static str) -> Option<Action> {
    let applied = super::names_in(*cursor).filter(|(_, has_arguments)| *has_arguments).map(|(name, _)| name).collect();
    let controls = match keyword {
        "write" | "open" | "close" | "flush" if cursor.at("(") => cursor.enclosed(Cursor::argument).ok()?,
        "print" | "flush" => Vec::new(),
        _ => return None,
    };
    let is_named =
        |control: &Argument, names: &[&str]| control.keyword.as_deref().is_some_and(|it| names.contains(&it));
    if controls.iter().any(|control| is_named(control, &["iostat", "iomsg", "err", "newunit", "id"])) {
        return None;
    }
    let unit = controls.iter().find(|control| control.keyword.is_none() || is_named(control, &["unit"]));
    let unit = unit.and_then(|unit| unit.value.variable()).map(String::from);
    cursor.skip_rest().ok().map(|()| Action::Output(Output { keyword, unit, applied }))
}

fn call(cursor: &mut Cursor, site: &mut Option<Site>) -> Parsed<Action> {
    let mut again = *cursor;
    let (callee, arguments) = match cursor.designator()? {
        Expr::Apply(callee, arguments) => (*callee, arguments),
        callee => (callee, Vec::new()),
    };
    let name_start = again.position;
    let count = again.name().ok().and_then(|name| name.strip_prefix("op_par_loop_")?.parse().ok());
    if let Some(count) = count.filter(|_| again.at("(")) {
        let argument_starts = again.enclosed(|cursor| {
            let start = cursor.position;
            cursor.argument().map(|_| start)
        })?;
        *site = Some(Site { count, arguments: arguments.clone(), name_start, argument_starts, ..Site::default() });
    }
    Ok(Action::Call(callee, arguments))
}

/// The first statement of a program unit or a procedure, if this is one.
pub fn heading(cursor: &mut Cursor, is_outermost: bool) -> Parsed<Option<Scope>> {
    let named = |kind, name| Some(Scope { kind, name, ..Scope::default() });
    if !is_outermost && cursor.keyword("module procedure") {
        let mut scope = Scope { kind: ScopeKind::Procedure, name: cursor.name()?, ..Scope::default() };
        scope.unseen = Some("its interface".into());
        return Ok(Some(scope));
    }
    let units = ["program", "module", "submodule", "block data"];
    Ok(match is_outermost.then(|| cursor.any_keyword(&units)).flatten() {
        Some("program") => named(ScopeKind::Main, cursor.name()?),
        Some("module") => named(ScopeKind::Module, cursor.name()?),
        Some("submodule") => {
            let parents = cursor.skip_group()?.trim_matches(['(', ')']);
            let parent = Some(parents[parents.find(':').unwrap_or(0)..].into());
            Some(Scope { kind: ScopeKind::Module, name: format!(":{}", cursor.name()?), parent, ..Scope::default() })
        }
        Some(_) => named(ScopeKind::Module, format!(":{}", cursor.name().unwrap_or_default())),
        None => procedure_heading(cursor)?,
    })
}

fn procedure_heading(cursor: &mut Cursor) -> Parsed<Option<Scope>> {
    let mut scope = Scope { kind: ScopeKind::Procedure, ..Scope::default() };
    let mut ty: Option<Type> = None;
    loop {
        match cursor.any_keyword(&["pure", "impure", "elemental", "recursive", "non_recursive", "module"]) {
            Some(word) => scope.is_elemental |= word == "elemental",
            None => match cursor.attempt(|cursor| cursor.type_spec().ok()?) {
                Some(found) => ty = Some(found),
                None => break,
            },
        }
    }
    let Some(word) = cursor.any_keyword(&["subroutine", "function"]) else { return Ok(None) };
    scope.name = cursor.name()?;
    if cursor.at("(") {
        scope.members = cursor.enclosed(|cursor| if cursor.eat("*") { Ok("*".into()) } else { cursor.name() })?;
    }
    scope.result = (word == "function").then(|| scope.name.clone());
    while let Some(suffix) = cursor.any_keyword(&["result", "bind"]) {
        let group = cursor.skip_group()?;
        match suffix {
            "result" => scope.result = Some(group.trim_matches(['(', ')']).into()),
            _ => scope.binding = Some(declaration::binding(group, &scope.name)),
        }
    }
    for name in scope.members.iter().chain(&scope.result) {
        let ty = ty.clone().filter(|_| Some(name) == scope.result.as_ref());
        scope.symbols.insert(name.clone(), Symbol::Data(Box::new(Data { ty, ..Default::default() })));
    }
    Ok(Some(scope))
}
