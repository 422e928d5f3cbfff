//! A file's sentences into scopes and nested statements.
//!
//! This is written by hand, as the parsers at hand read neither fixed form nor a name that is split over two lines.

mod cursor;
mod declaration;
mod expression;
mod jumps;
mod sentence;

use cursor::{Cursor, Parsed, names_in};
use expression::integer;
use sentence::{Closing, Header, Opening, Piece};

use super::sentences::{Sentence, threadprivate_blocks};
use super::source::Source;
use super::syntax::{
    Action, Case, Control, Data, Expr, Infix, Mark, Program, Scope, ScopeId, ScopeKind, Site, Statement, Symbol, Type,
    UNREADABLE, UnparsedName,
};
use crate::location::Location;
use crate::number::Operator;

const MAX_NESTING: usize = 1000;
/// Each label, `else if` and counter of a `do concurrent` may nest what follows it, and later steps recurse through that.
const MAX_LINKS: usize = 10_000;

/// Something that is not Fortran as we know it.
#[derive(Debug)]
pub struct Fault {
    pub location: Location,
    pub message: String,
}

/// What went wrong in a file.
pub struct Faults {
    /// Unless `is_lost`, the file was read all the same, less the statements at fault.
    pub first: Option<Fault>,
    pub is_lost: bool,
}

/// Adds a file's scopes and loops to `program`.
pub fn file(program: &mut Program, file: usize, source: &Source, sentences: &[Sentence]) -> Faults {
    let before = (program.scopes.len(), program.sites.len());
    let mut parser = Parser { program, file, source, sentences, next: 0, first_fault: None, depth: 0, links: 0 };
    let mut lost = None;
    while parser.next < sentences.len() && lost.is_none() {
        lost = parser.unit(None).err();
    }
    let is_lost = lost.is_some();
    let first = parser.first_fault.or(lost);
    program.threadprivate_blocks.extend(threadprivate_blocks(source));
    program.has_threadprivate |=
        source.lines.iter().any(|line| line.text.to_ascii_lowercase().contains("threadprivate"));
    if is_lost {
        program.scopes.truncate(before.0);
        program.sites.truncate(before.1);
    }
    Faults { first, is_lost }
}

struct Parser<'a> {
    program: &'a mut Program,
    file: usize,
    source: &'a Source,
    sentences: &'a [Sentence],
    next: usize,
    first_fault: Option<Fault>,
    depth: usize,
    /// In this program unit or procedure.
    links: usize,
}

type Block = (Vec<Statement>, Closing);

impl<'a> Parser<'a> {
    fn location(&self, sentence: usize) -> Location {
        let sentence = self.sentences.get(sentence).or(self.sentences.last());
        sentence.map(|it| self.source.lines[it.lines.start].location.clone()).unwrap_or_default()
    }

    /// A fault in the sentence that was read last.
    fn fault(&self, message: String) -> Fault {
        Fault { location: self.location(self.next.saturating_sub(1)), message }
    }

    fn peek(&self) -> Cursor<'a> {
        Cursor::new(self.sentences.get(self.next).map_or("", |sentence| &sentence.text))
    }

    fn add_scope(&mut self, scope: Scope, host: Option<ScopeId>) -> ScopeId {
        let location = self.location(self.next.saturating_sub(1));
        self.program.scopes.push(Scope { host, file: self.file, location, first_inner: self.next, ..scope });
        self.program.scopes.len() - 1
    }

    /// Takes the next sentence if it is an `end`.
    fn take_end(&mut self) -> Option<Closing> {
        let is_end = |closing: &Closing| matches!(closing, Closing::End(_));
        let closing = sentence::closing(&mut self.peek()).ok().flatten().filter(is_end);
        self.next += usize::from(closing.is_some());
        closing.or((self.next >= self.sentences.len()).then_some(Closing::EndOfFile))
    }

    fn check_end(&self, closing: &Closing, words: &[&str], opened: &Location) -> Result<(), Fault> {
        if matches!(closing, Closing::End(word) if words.contains(word)) {
            return Ok(());
        }
        let wanted = format!("end {}", words[0]);
        Err(self.fault(format!("expected `{}` for the statement on line {}", wanted.trim_end(), opened.line)))
    }

    fn unit(&mut self, host: Option<ScopeId>) -> Result<ScopeId, Fault> {
        let mut cursor = self.peek();
        let heading = sentence::heading(&mut cursor, host.is_none());
        let heading = heading.and_then(|scope| scope.map(|scope| cursor.finish().map(|()| scope)).transpose());
        // A main program needs no heading.
        self.next += usize::from(!matches!(heading, Ok(None)) || host.is_some());
        let scope = match heading.map_err(|message| self.fault(message))? {
            None if host.is_some() => return Err(self.fault("expected a procedure or an `end`".into())),
            scope => scope.unwrap_or_default(),
        };
        let id = self.add_scope(scope, host);
        let outer_links = self.links;
        let (body, mut closing) = self.block(id, None)?;
        self.links = outer_links;
        self.program.scopes[id].body = body;
        if let Closing::Contains = closing {
            self.program.scopes[id].contains = Some(self.next - 1);
            closing = loop {
                if let Some(closing) = self.take_end() {
                    break closing;
                }
                let inner = self.nested(|parser| parser.unit(Some(id)))?;
                let name = self.program.scopes[inner].name.clone();
                self.declare_procedure(id, name, Symbol::Procedure(inner));
            };
        }
        self.program.scopes[id].end = self.next - 1;
        let words = ["", "subroutine", "function", "module", "submodule", "program", "procedure", "block data"];
        self.check_end(&closing, &words, &self.program.scopes[id].location).map(|()| id)
    }

    /// A generic may share its name with one of its procedures, which is then reached only through it.
    fn declare_procedure(&mut self, scope: ScopeId, name: String, symbol: Symbol) {
        let symbols = &mut self.program.scopes[scope].symbols;
        let is_taken = matches!(symbols.get(&name), Some(Symbol::Generic(_)));
        symbols.insert(if is_taken { specific_name(&name) } else { name }, symbol);
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Result<T, Fault> {
        if self.depth == MAX_NESTING {
            return Err(self.fault("constructs are nested too deeply".into()));
        }
        self.depth += 1;
        let result = read(self)?;
        self.depth -= 1;
        Ok(result)
    }

    fn count_links(&mut self, count: usize) -> Result<(), Fault> {
        self.links += count;
        if self.links > MAX_LINKS {
            return Err(self.fault(format!("one procedure has over {MAX_LINKS} labels and branches")));
        }
        Ok(())
    }

    /// Reads up to and including the sentence that closes a list of statements, or that has the label `last`.
    fn block(&mut self, scope: ScopeId, last: Option<u32>) -> Result<Block, Fault> {
        let mut list = Vec::new();
        let closing = loop {
            let Some(Sentence { label, .. }) = self.sentences.get(self.next) else { break Closing::EndOfFile };
            self.count_links(usize::from(label.is_some()))?;
            let location = self.location(self.next);
            let statement = |label, action| Statement { location: location.clone(), label, action };
            let action = match self.piece(scope, list.is_empty()) {
                Piece::Declaration => continue,
                Piece::Action(action) => action,
                Piece::Guarded { is_where, test, action } => {
                    let make = if is_where { Action::Where } else { Action::If };
                    make(test, vec![statement(None, action)], Vec::new())
                }
                Piece::Forall(header, action) => {
                    let body = |_: &mut Self, _| Ok(vec![statement(None, action)]);
                    Action::Forall(alone(self.concurrent(scope, None, header, &location, body)?, &location))
                }
                Piece::Open(name, opening) => match self.nested(|it| it.construct(scope, name, opening, &location))? {
                    Some(action) => action,
                    None => continue,
                },
                Piece::Close(closing) => {
                    list.extend(label.map(|label| statement(Some(label), Action::Nothing)));
                    break closing;
                }
            };
            list.push(statement(*label, action));
            // Nested loops may share their last statement.
            let just_read = self.sentences[self.next - 1].label;
            if last.is_some() && just_read == last {
                break Closing::Label;
            }
        };
        Ok((jumps::structure(list), closing))
    }

    fn piece(&mut self, scope: ScopeId, may_declare: bool) -> Piece {
        let mut cursor = self.peek();
        let mut site = None;
        let location = self.location(self.next);
        let piece = sentence::read(&mut cursor, &mut self.program.scopes[scope], &mut site);
        let is_unparsed = match &piece {
            Ok(Piece::Action(action) | Piece::Guarded { action, .. } | Piece::Forall(_, action)) => {
                action.is_unparsed()
            }
            other => other.is_err(),
        };
        if is_unparsed {
            let names = unparsed_names(self.peek(), &location);
            self.program.scopes[scope].unparsed_names.extend(names);
        }
        self.next += 1;
        match piece {
            Ok(piece) => {
                let sentence = self.next - 1;
                self.program.sites.extend(site.map(|site| Site { scope, location, sentence, ..site }));
                piece
            }
            Err(message) => {
                if may_declare {
                    self.program.scopes[scope].unread = Some(location.clone());
                }
                self.first_fault.get_or_insert(Fault { location, message });
                Piece::Action(Action::Unsupported(UNREADABLE.into()))
            }
        }
    }

    /// The statements up to an `end` with this word.
    fn body(&mut self, scope: ScopeId, word: &str, opened: &Location) -> Result<Vec<Statement>, Fault> {
        let (body, closing) = self.block(scope, None)?;
        self.check_end(&closing, &[word], opened).map(|()| body)
    }

    /// Yields nothing for the constructs that only declare.
    fn construct(
        &mut self,
        scope: ScopeId,
        name: Option<String>,
        opening: Opening,
        at: &Location,
    ) -> Result<Option<Action>, Fault> {
        let action = match opening {
            Opening::Do(last, control) => return Ok(Some(Action::Do(name, control, self.loop_body(scope, last, at)?))),
            Opening::Concurrent(last, header) => {
                return self.concurrent(scope, name, header, at, |it, inner| it.loop_body(inner, last, at)).map(Some);
            }
            Opening::Forall(header) => {
                let loops = self.concurrent(scope, None, header, at, |it, inner| it.body(inner, "forall", at))?;
                Action::Forall(alone(loops, at))
            }
            Opening::If(test) => self.branches(scope, test, false, at)?,
            Opening::Where(mask) => self.branches(scope, mask, true, at)?,
            Opening::Select(value) => Action::Select(value, self.cases(scope, "select", at)?),
            Opening::Associate(aliases) => {
                let inner = self.inner_scope(scope, aliases.iter().map(|(name, _)| name), None);
                Action::Scoped(inner, aliases, self.body(inner, "associate", at)?)
            }
            Opening::Block => {
                let inner = self.inner_scope(scope, [], None);
                Action::Scoped(inner, Vec::new(), self.body(inner, "block", at)?)
            }
            Opening::Unsupported(what, word) => {
                let statements = self.cases(scope, word, at)?.into_iter().flat_map(|(_, body)| body);
                Action::If(Expr::Unsupported(what), statements.collect(), Vec::new())
            }
            Opening::Interface(name) => return self.interface(scope, name, at).map(|()| None),
            Opening::Type(name) => return self.type_definition(scope, name, at).map(|()| None),
            Opening::Enum => return self.enumeration(scope, at).map(|()| None),
        };
        Ok(Some(match name {
            Some(name) => Action::Leavable(Mark::Name(name), alone(action, at)),
            None => action,
        }))
    }

    fn inner_scope<'n>(
        &mut self,
        host: ScopeId,
        names: impl IntoIterator<Item = &'n String>,
        ty: Option<Type>,
    ) -> ScopeId {
        let symbol = |name: &String| (name.clone(), Symbol::Data(Data { ty: ty.clone(), ..Data::default() }.into()));
        let symbols = names.into_iter().map(symbol).collect();
        self.add_scope(Scope { kind: ScopeKind::Construct, symbols, ..Scope::default() }, Some(host))
    }

    fn loop_body(&mut self, scope: ScopeId, last: Option<u32>, at: &Location) -> Result<Vec<Statement>, Fault> {
        match self.block(scope, last)? {
            (body, Closing::Label) => Ok(body),
            (body, closing) => self.check_end(&closing, &["do"], at).map(|()| body),
        }
    }

    /// Its iterations may run in any order, so they run as nested loops, with counters of their own.
    fn concurrent(
        &mut self,
        scope: ScopeId,
        mut name: Option<String>,
        (counters, mask): Header,
        at: &Location,
        body: impl FnOnce(&mut Self, ScopeId) -> Result<Vec<Statement>, Fault>,
    ) -> Result<Action, Fault> {
        self.count_links(counters.len())?;
        let inner = self.inner_scope(scope, counters.iter().map(|counter| &counter.name), Some(Type::Integer(None)));
        let mut body = body(self, inner)?;
        if let Some(mask) = mask {
            body = alone(Action::If(mask, body, Vec::new()), at);
        }
        for counter in counters {
            body = alone(Action::Do(name.take(), Control::Count(counter), body), at);
        }
        Ok(Action::Scoped(inner, Vec::new(), body))
    }

    fn branches(&mut self, scope: ScopeId, test: Expr, is_where: bool, at: &Location) -> Result<Action, Fault> {
        let word = if is_where { "where" } else { "if" };
        let (then, closing) = self.block(scope, None)?;
        let turn = self.location(self.next.saturating_sub(1));
        let otherwise = match (closing, is_where) {
            (Closing::Else(Some(test)), false) | (Closing::ElseWhere(Some(test)), true) => {
                self.count_links(1)?;
                alone(self.branches(scope, test, is_where, at)?, &turn)
            }
            (Closing::Else(None), false) | (Closing::ElseWhere(None), true) => self.body(scope, word, at)?,
            (closing, _) => self.check_end(&closing, &[word], at).map(|()| Vec::new())?,
        };
        Ok(if is_where { Action::Where(test, then, otherwise) } else { Action::If(test, then, otherwise) })
    }

    fn cases(&mut self, scope: ScopeId, word: &str, at: &Location) -> Result<Vec<Case>, Fault> {
        let (first, mut closing) = self.block(scope, None)?;
        // Only a construct that has no cases has statements here.
        let mut cases = if first.is_empty() || word == "select" { Vec::new() } else { vec![(Vec::new(), first)] };
        while let Closing::Case(values) = closing {
            let (body, next) = self.block(scope, None)?;
            cases.push((values, body));
            closing = next;
        }
        self.check_end(&closing, &[word], at).map(|()| cases)
    }

    fn interface(&mut self, scope: ScopeId, generic: Option<String>, at: &Location) -> Result<(), Fault> {
        let mut specifics = Vec::new();
        let closing = loop {
            if let Some(closing) = self.take_end() {
                break closing;
            }
            let mut cursor = self.peek();
            if cursor.any_keyword(&["module procedure", "procedure"]).is_some() {
                self.next += 1;
                cursor.eat("::");
                specifics.extend(cursor.list(Cursor::name).map_err(|message| self.fault(message))?);
                continue;
            }
            let described = self.unit(Some(scope))?;
            self.program.scopes[described].is_interface = true;
            let name = self.program.scopes[described].name.clone();
            let binding = self.program.scopes[described].binding.clone();
            let external = Symbol::Data(Data { is_external: true, binding, ..Data::default() }.into());
            let key = if generic.as_ref() == Some(&name) { specific_name(&name) } else { name.clone() };
            self.program.scopes[scope].symbols.insert(key, external);
            specifics.push(name);
        };
        if let Some(generic) = generic {
            let symbols = &mut self.program.scopes[scope].symbols;
            let mut all: Vec<String> =
                specifics.into_iter().map(|name| if name == generic { specific_name(&name) } else { name }).collect();
            if let Some(Symbol::Generic(earlier)) = symbols.remove(&generic) {
                all.extend(earlier);
            }
            symbols.insert(generic, Symbol::Generic(all));
        }
        self.check_end(&closing, &["interface"], at)
    }

    fn type_definition(&mut self, scope: ScopeId, name: String, at: &Location) -> Result<(), Fault> {
        let extends = self.sentences[self.next - 1].text.contains("extends(");
        let unseen = extends.then(|| "the type that it extends".into());
        let id = self
            .add_scope(Scope { kind: ScopeKind::Type, name: name.clone(), unseen, ..Scope::default() }, Some(scope));
        self.program.scopes[scope].symbols.insert(name, Symbol::Type(id));
        let mut closing = self.block(id, None)?.1;
        while let Closing::Contains = closing {
            let names = unparsed_names(self.peek(), &self.location(self.next));
            self.program.scopes[id].unparsed_names.extend(names);
            declaration::bound_procedures(&mut self.peek(), &mut self.program.scopes[id]);
            self.take_end().map_or_else(|| self.next += 1, |end| closing = end);
        }
        self.check_end(&closing, &["type"], at)
    }

    fn enumeration(&mut self, scope: ScopeId, at: &Location) -> Result<(), Fault> {
        let mut next_value = integer("0");
        loop {
            if let Some(closing) = self.take_end() {
                return self.check_end(&closing, &["enum"], at);
            }
            let mut cursor = self.peek();
            self.next += 1;
            cursor.keyword("enumerator");
            cursor.eat("::");
            let enumerator = |cursor: &mut Cursor| -> Parsed<_> {
                Ok((cursor.name()?, cursor.eat("=").then(|| cursor.expression()).transpose()?))
            };
            for (name, value) in cursor.list(enumerator).map_err(|message| self.fault(message))? {
                let following =
                    Expr::Binary(Infix::Plain(Operator::Add), Expr::Name(name.clone()).into(), integer("1").into());
                let initial = value.or(Some(std::mem::replace(&mut next_value, following)));
                let data = Data {
                    ty: Some(Type::Integer(Some(integer("4")))),
                    initial,
                    is_parameter: true,
                    ..Data::default()
                };
                self.program.scopes[scope].symbols.insert(name, Symbol::Data(data.into()));
            }
        }
    }
}

/// The names that follow a statement's keywords, less components.
fn unparsed_names(cursor: Cursor, location: &Location) -> Vec<UnparsedName> {
    let is_own = |(position, (name, has_arguments)): &(usize, (String, bool))| {
        let is_keyword = *position == 0 && *has_arguments || sentence::UNSUPPORTED.contains(&name.as_str());
        !is_keyword && !name.starts_with('%')
    };
    let names = names_in(cursor).enumerate().filter(is_own);
    names.map(|(_, (name, has_arguments))| UnparsedName { name, has_arguments, location: location.clone() }).collect()
}

fn alone(action: Action, location: &Location) -> Vec<Statement> {
    vec![Statement { location: location.clone(), label: None, action }]
}

/// No Fortran name has a blank.
fn specific_name(name: &str) -> String {
    format!("{name} ")
}
