//! Expressions and types.

use super::cursor::{Cursor, Parsed};
use crate::fortran::sentences::is_word;
use crate::fortran::syntax::{Argument, CHARACTER, Counter, Expr, Infix, Literal, POLYMORPHIC, Type};
use crate::number::Operator::*;

const MAX_DEPTH: usize = 256;
/// Later steps recurse through a chain such as `a + b + c`.
const MAX_LINKS: usize = 20_000;

/// How tightly operators bind.
const DEFINED: u8 = 0;
const NOT: u8 = 4;
const SUM: u8 = 7;
const POWER: u8 = 9;

/// A spelling stands before those that start it.
const OPERATORS: [(&str, u8, Infix); 23] = [
    ("**", POWER, Infix::Power),
    ("//", 6, Infix::Concatenate),
    ("/=", 5, Infix::Plain(NotEqual)),
    ("*", 8, Infix::Plain(Multiply)),
    ("/", 8, Infix::Plain(Divide)),
    ("+", SUM, Infix::Plain(Add)),
    ("-", SUM, Infix::Plain(Subtract)),
    ("==", 5, Infix::Plain(Equal)),
    ("<=", 5, Infix::Plain(LessEqual)),
    (">=", 5, Infix::Plain(GreaterEqual)),
    ("<", 5, Infix::Plain(Less)),
    (">", 5, Infix::Plain(Greater)),
    (".eq.", 5, Infix::Plain(Equal)),
    (".ne.", 5, Infix::Plain(NotEqual)),
    (".le.", 5, Infix::Plain(LessEqual)),
    (".ge.", 5, Infix::Plain(GreaterEqual)),
    (".lt.", 5, Infix::Plain(Less)),
    (".gt.", 5, Infix::Plain(Greater)),
    (".and.", 3, Infix::And),
    (".or.", 2, Infix::Or),
    (".eqv.", 1, Infix::Equivalent),
    (".neqv.", 1, Infix::Different),
    (".xor.", 1, Infix::Different),
];

impl Cursor<'_> {
    pub fn expression(&mut self) -> Parsed<Expr> {
        self.binding_at_least(DEFINED)
    }

    fn binding_at_least(&mut self, level: u8) -> Parsed<Expr> {
        if self.depth == MAX_DEPTH {
            return self.expected("fewer parentheses");
        }
        self.depth += 1;
        let mut left = self.prefixed(level)?;
        while !self.at("/)") {
            left = match OPERATORS.iter().find(|(symbol, ..)| self.at(symbol)) {
                Some(&(_, own, _)) if own < level => break,
                Some(&(symbol, own, infix)) => {
                    self.eat(symbol);
                    let right = self.binding_at_least(if own == POWER { own } else { own + 1 })?;
                    Expr::Binary(infix, left.into(), right.into())
                }
                None if level > DEFINED => break,
                None => match self.defined_operator() {
                    Some(name) => Expr::apply(name, [left, self.binding_at_least(DEFINED + 1)?]),
                    None => break,
                },
            };
            self.count_link()?;
        }
        self.depth -= 1;
        Ok(left)
    }

    fn count_link(&mut self) -> Parsed<()> {
        self.links += 1;
        if self.links > MAX_LINKS { self.expected("a shorter statement") } else { Ok(()) }
    }

    /// Compilers also allow a sign after an operator, as in `a * -b`.
    fn prefixed(&mut self, level: u8) -> Parsed<Expr> {
        if self.eat("-") {
            Ok(Expr::Negate(self.binding_at_least(level.max(SUM + 1))?.into()))
        } else if self.eat("+") {
            Ok(Expr::Parenthesised(self.binding_at_least(level.max(SUM + 1))?.into()))
        } else if self.eat(".not.") {
            Ok(Expr::Not(self.binding_at_least(NOT)?.into()))
        } else {
            self.primary()
        }
    }

    /// The name under which an interface declares the operator that stands here.
    fn defined_operator(&mut self) -> Option<String> {
        self.attempt(|cursor| {
            let word = cursor.eat(".").then(|| cursor.take_while(|it| it.is_ascii_alphabetic()))?;
            (!word.is_empty() && cursor.eat(".")).then(|| format!("operator(.{word}.)"))
        })
    }

    pub fn primary(&mut self) -> Parsed<Expr> {
        if let Some(truth) = [true, false].into_iter().find(|truth| self.eat(&format!(".{truth}."))) {
            self.take_while(is_word);
            return Ok(Expr::Logical(truth));
        }
        if let Some(closer) = [("(/", "/)"), ("[", "]")].iter().find(|(opener, _)| self.eat(opener)).map(|it| it.1) {
            let ty = self.leading_type()?;
            let items = if self.at(closer) { Vec::new() } else { self.list(Self::expression)? };
            return self.expect(closer).map(|()| Expr::Constructor(ty.map(Box::new), items));
        }
        if let Some(name) = self.defined_operator() {
            return Ok(Expr::apply(name, [self.binding_at_least(POWER + 1)?]));
        }
        match self.rest().chars().next() {
            Some('(') => self.parenthesised(),
            Some('\'' | '"') => {
                let text = self.string()?;
                Ok(if self.skip_group()?.is_empty() { Expr::Text(text) } else { Expr::Unsupported("a substring") })
            }
            Some('0'..='9' | '.') => self.number(),
            Some('a'..='z' | '%') => self.designator(),
            _ => self.expected("an expression"),
        }
    }

    /// The `real(8) ::` that may start a list. Trying to read a type and starting again would double the work for each
    /// list that encloses this one.
    pub fn leading_type(&mut self) -> Parsed<Option<Type>> {
        let mut ahead = *self;
        ahead.take_while(|it| is_word(it) || matches!(it, ' ' | '*'));
        if ahead.skip_group().is_err() || !ahead.at("::") {
            return Ok(None);
        }
        let ty = self.type_spec()?;
        self.expect("::").map(|()| ty)
    }

    fn parenthesised(&mut self) -> Parsed<Expr> {
        self.expect("(")?;
        let mut items = vec![self.expression()?];
        while self.eat(",") {
            if let Some(name) = self.name_before("=", &["=="]) {
                let counter = self.counter(name)?;
                return self.expect(")").map(|()| Expr::ImpliedDo(items, counter.into()));
            }
            items.push(self.expression()?);
        }
        self.expect(")")?;
        Ok(<[Expr; 1]>::try_from(items)
            .map_or(Expr::Unsupported("a complex number"), |[inner]| Expr::Parenthesised(inner.into())))
    }

    /// What follows `name =` in a `do`.
    pub fn counter(&mut self, name: String) -> Parsed<Counter> {
        let first = self.expression()?;
        self.expect(",")?;
        let last = self.expression()?;
        Ok(Counter { name, first, last, step: self.eat(",").then(|| self.expression()).transpose()? })
    }

    fn number(&mut self) -> Parsed<Expr> {
        let digits = |cursor: &mut Self| cursor.take_while(|it| it.is_ascii_digit());
        let mut text = digits(self).to_owned();
        let is_operator = { *self }.defined_operator().is_some();
        if !is_operator && self.eat(".") {
            text = format!("{text}.{}", digits(self));
        }
        if text == "." {
            return self.expected("a digit");
        }
        let letter = self.attempt(|cursor| {
            let letter = ["e", "d", "q"].into_iter().find(|letter| cursor.eat(letter))?;
            let sign = ["+", "-"].into_iter().find(|sign| cursor.eat(sign)).unwrap_or("");
            text += &format!("e{sign}{}", Some(digits(cursor)).filter(|it| !it.is_empty())?);
            Some(letter)
        });
        let kind = match self.eat("_") {
            true if self.rest().starts_with(char::is_numeric) => Some(integer(digits(self))),
            true => Some(Expr::Name(self.name()?)),
            false => None,
        };
        let ty = match letter {
            Some("d") => Type::Double,
            Some("q") => Type::Unsupported("quadruple precision"),
            _ if text.contains(['.', 'e']) => Type::Real(kind),
            _ => Type::Integer(kind),
        };
        Ok(Expr::Number(Literal { digits: text, ty: ty.into() }))
    }

    pub fn designator(&mut self) -> Parsed<Expr> {
        let prefix = if self.eat("%") { "%" } else { "" };
        let mut whole = Expr::Name(format!("{prefix}{}", self.name()?));
        if self.at("'") || self.at("\"") {
            return self.string().map(|_| Expr::Unsupported("a constant with a prefix"));
        }
        loop {
            whole = if self.at("(") {
                Expr::Apply(whole.into(), self.enclosed(Self::argument)?)
            } else if self.eat("%") {
                Expr::Component(whole.into(), self.name()?)
            } else if self.at("[") {
                self.skip_group().map(|_| Expr::Unsupported("a coarray"))?
            } else {
                return Ok(whole);
            };
            self.count_link()?;
        }
    }

    pub fn argument(&mut self) -> Parsed<Argument> {
        Ok(Argument { keyword: self.name_before("=", &["==", "=>"]), value: self.subscript()? })
    }

    /// An expression, a range or `*`.
    pub fn subscript(&mut self) -> Parsed<Expr> {
        let part = |cursor: &mut Self| match cursor.rest().chars().next() {
            Some(':' | ',' | ')') => Ok(None),
            _ if cursor.eat("*") => Ok(Some(cursor.label().map_or(Expr::Star, |_| Expr::Unsupported("a `*` label")))),
            _ if cursor.eat("..") => Ok(Some(Expr::Unsupported("an assumed rank"))),
            _ => cursor.expression().map(Some),
        };
        let first = part(self)?;
        if !self.eat(":") {
            return first.map_or_else(|| self.expected("an expression"), Ok);
        }
        let last = part(self)?;
        let step = if self.eat(":") { part(self)? } else { None };
        Ok(Expr::Range([first, last, step].into()))
    }

    /// The type that starts a declaration, if one does.
    pub fn type_spec(&mut self) -> Parsed<Option<Type>> {
        let words =
            ["integer", "real", "logical", "double precision", "double complex", "complex", "character", "byte"];
        let Some(word) = self.any_keyword(&words) else { return self.derived_type() };
        let kind = if self.eat("*") {
            let bytes = self.label().map(|bytes| integer(&bytes.to_string()));
            if bytes.is_none() {
                self.skip_group()?;
            }
            bytes
        } else if self.at("(") {
            self.enclosed(Self::argument)?.pop().map(|argument| argument.value)
        } else {
            None
        };
        Ok(Some(match word {
            "integer" => Type::Integer(kind),
            "real" => Type::Real(kind),
            "logical" => Type::Logical(kind),
            "double precision" => Type::Double,
            "byte" => Type::Integer(Some(integer("1"))),
            "character" => Type::Unsupported(CHARACTER),
            _ => Type::Unsupported("type `complex`"),
        }))
    }

    fn derived_type(&mut self) -> Parsed<Option<Type>> {
        let Some(word) = ["type", "class"].into_iter().find(|word| self.at(&format!("{word}("))) else {
            return Ok(None);
        };
        self.eat(word);
        let inner = self.skip_group()?;
        let name = &inner[1..inner.len() - 1];
        Ok(Some(match word {
            _ if !name.chars().all(is_word) => Type::Unsupported(POLYMORPHIC),
            "type" => Type::Derived(name.into()),
            _ => Type::Polymorphic(name.into()),
        }))
    }
}

pub fn integer(digits: &str) -> Expr {
    Expr::Number(Literal { digits: digits.into(), ty: Type::Integer(None).into() })
}
