//! Reading a sentence a character at a time. Fixed form has no blanks to end a word, so there are no tokens.

use crate::fortran::sentences::is_word;

/// Fails with what was expected.
pub type Parsed<T> = Result<T, String>;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    text: &'a str,
    pub position: usize,
    /// How many expressions enclose this place.
    pub depth: usize,
    /// How many operators and subscripts have been read, each of which may make a tree deeper.
    pub links: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, position: 0, depth: 0, links: 0 }
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.position..]
    }

    pub fn at(&self, start: &str) -> bool {
        self.rest().starts_with(start)
    }

    pub fn is_done(&self) -> bool {
        self.rest().is_empty()
    }

    pub fn eat(&mut self, symbol: &str) -> bool {
        let found = self.at(symbol);
        self.position += if found { symbol.len() } else { 0 };
        found
    }

    /// Takes words that may or may not have blanks between and after them.
    pub fn keyword(&mut self, words: &str) -> bool {
        self.attempt(|cursor| {
            let mut word_and_blank = |word| cursor.eat(word).then(|| cursor.eat(" ")).is_some();
            words.split(' ').all(&mut word_and_blank).then_some(())
        })
        .is_some()
    }

    pub fn any_keyword(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        choices.iter().copied().find(|words| self.keyword(words))
    }

    /// Moves on only if `read` succeeds.
    pub fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut trial = *self;
        let result = read(&mut trial)?;
        *self = trial;
        Some(result)
    }

    pub fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let taken = &rest[..rest.find(|it| !test(it)).unwrap_or(rest.len())];
        self.position += taken.len();
        taken
    }

    pub fn expected<T>(&self, what: &str) -> Parsed<T> {
        let found: String = self.rest().trim_start().chars().take(24).flat_map(char::escape_default).collect();
        Err(if self.is_done() {
            format!("expected {what} at the end")
        } else {
            format!("expected {what} at `{found}`")
        })
    }

    pub fn expect(&mut self, symbol: &str) -> Parsed<()> {
        if self.eat(symbol) { Ok(()) } else { self.expected(&format!("`{symbol}`")) }
    }

    pub fn finish(&self) -> Parsed<()> {
        if self.is_done() { Ok(()) } else { self.expected("the end of the statement") }
    }

    pub fn name(&mut self) -> Parsed<String> {
        if !self.rest().starts_with(|it: char| it.is_ascii_alphabetic()) {
            return self.expected("a name");
        }
        Ok(self.take_while(is_word).into())
    }

    /// Takes a name if `symbol` follows it, but not any of the `longer` symbols.
    pub fn name_before(&mut self, symbol: &str, longer: &[&str]) -> Option<String> {
        self.attempt(|cursor| {
            cursor.name().ok().filter(|_| !longer.iter().any(|it| cursor.at(it)) && cursor.eat(symbol))
        })
    }

    pub fn label(&mut self) -> Option<u32> {
        let label = self.attempt(|cursor| cursor.take_while(|it| it.is_ascii_digit()).parse().ok());
        self.eat(" ");
        label
    }

    pub fn string(&mut self) -> Parsed<String> {
        let Some(quote) = ["'", "\""].into_iter().find(|quote| self.at(quote)) else {
            return self.expected("a string");
        };
        let mut pieces = Vec::new();
        while self.eat(quote) {
            pieces.push(self.take_while(|it| !quote.contains(it)));
            self.expect(quote)?;
        }
        Ok(pieces.join(quote))
    }

    /// One or more items with commas between them.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items between parentheses.
    pub fn enclosed<T>(&mut self, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.expect("(")?;
        let items = if self.at(")") { Vec::new() } else { self.list(item)? };
        self.expect(")").map(|()| items)
    }

    /// Passes over what is between parentheses or brackets, if one opens here, and returns it.
    pub fn skip_group(&mut self) -> Parsed<&'a str> {
        let start = self.position;
        let mut closers = Vec::new();
        loop {
            match self.rest().chars().next() {
                Some('(') => closers.push(")"),
                Some('[') => closers.push("]"),
                _ if closers.is_empty() => return Ok(&self.text[start..self.position]),
                Some('\'' | '"') => {
                    self.string()?;
                    continue;
                }
                Some(')' | ']') | None => {
                    self.expect(closers.pop().unwrap_or_default())?;
                    if closers.is_empty() {
                        return Ok(&self.text[start..self.position]);
                    }
                    continue;
                }
                Some(_) => {}
            }
            self.position += self.rest().chars().next().map_or(0, char::len_utf8);
        }
    }

    /// Passes over the rest, checking only that its parentheses and quotes are closed.
    pub fn skip_rest(&mut self) -> Parsed<()> {
        loop {
            self.take_while(|it| !"()[]'\"".contains(it));
            match self.rest().chars().next() {
                Some('(' | '[') => self.skip_group().map(drop)?,
                Some('\'' | '"') => self.string().map(drop)?,
                _ => return self.finish(),
            }
        }
    }
}

/// The names from here on, each with whether arguments follow it. A component's starts with `%`.
pub fn names_in(mut cursor: Cursor) -> impl Iterator<Item = (String, bool)> {
    std::iter::from_fn(move || {
        loop {
            let before = cursor.take_while(|it| !it.is_ascii_alphabetic() && it != '\'' && it != '"');
            if let Ok(name) = cursor.name() {
                return Some((if before.ends_with('%') { format!("%{name}") } else { name }, cursor.at("(")));
            }
            cursor.string().ok()?;
        }
    })
}
