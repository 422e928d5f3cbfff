//! What a designator may refer to, as far as a waiting loop is concerned.

use std::collections::BTreeSet;

use crate::flow::{Action, Memory, Variable};

/// A variable or a component, as in `main::norms%largest`, without subscripts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path {
    pub text: String,
    pub extent: Extent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    Whole,
    /// Some of its elements.
    Part,
    /// Any bytes of a common block, which each scope may divide in its own way.
    Common,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// A constant, a handle or a string, none of which a loop can hold.
    Nothing,
    /// A variable that no waiting loop holds.
    Other,
    /// The same, if it was passed by an unknown caller. It may be part of a dat's array.
    Foreign,
    /// A field of one of the library's structures.
    Field,
    /// Through a pointer or an `equivalence`.
    Anywhere,
    Named(Path),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// A store to all that the designator names, or the end of its life.
    Replace,
}

impl Path {
    pub fn whole(text: String) -> Self {
        Self { text, extent: Extent::Whole }
    }

    /// `components` start with `%`.
    pub fn join(&self, components: &str) -> Self {
        let components = if self.extent == Extent::Common { "" } else { components };
        Self { text: format!("{}{components}", self.text), extent: self.extent }
    }

    pub fn part(&self) -> Self {
        Self { text: self.text.clone(), extent: self.extent.max(Extent::Part) }
    }

    pub fn memory(&self) -> Memory {
        memory(&self.text)
    }
}

impl Place {
    pub fn map(self, change: impl FnOnce(&Path) -> Path) -> Self {
        if let Self::Named(path) = &self { Self::Named(change(path)) } else { self }
    }
}

fn memory(path: &str) -> Memory {
    let name = path.rsplit("::").next().unwrap_or(path);
    Memory::Static(Variable { symbol: path.into(), name: name.into() })
}

/// The components by which `inner` goes on from `outer`, if it is that or a part of it.
fn components<'a>(inner: &'a str, outer: &str) -> Option<&'a str> {
    inner.strip_prefix(outer).filter(|rest| rest.is_empty() || rest.starts_with('%'))
}

/// The paths that a waiting loop may hold: its results, and the arrays that its kernel reads in place.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Held(BTreeSet<String>);

impl Held {
    pub fn add(&mut self, path: &Path) {
        self.0.insert(path.text.clone());
    }

    /// Those within `path`, each as its further components.
    pub fn within(&self, path: &Path) -> Vec<String> {
        self.0.iter().filter_map(|held| components(held, &path.text)).map(String::from).collect()
    }

    pub fn overlap(&self, path: &Path) -> bool {
        self.overlapping(path).next().is_some()
    }

    fn overlapping(&self, path: &Path) -> impl Iterator<Item = &String> {
        self.0.iter().filter(|held| components(held, &path.text).or(components(&path.text, held)).is_some())
    }

    /// The variables of the scope with this symbol that have any among them.
    pub fn variables_of(&self, scope: &str) -> BTreeSet<String> {
        let own = self.0.iter().filter_map(|held| held.strip_prefix(scope)?.strip_prefix("::"));
        own.filter(|rest| !rest.contains("::")).filter_map(|rest| rest.split('%').next()).map(String::from).collect()
    }

    /// What an access comes to.
    pub fn actions(&self, place: &Place, access: Access) -> Vec<Action> {
        let plain = |memory| if access == Access::Read { Action::Read(memory) } else { Action::Write(memory) };
        match place {
            Place::Nothing => Vec::new(),
            Place::Field if access != Access::Read => vec![Action::Tell("it changes a handle's field".into())],
            Place::Field | Place::Foreign => vec![plain(Memory::Member)],
            Place::Anywhere => vec![plain(Memory::Anywhere)],
            Place::Named(path) if self.overlap(path) => {
                let is_whole = access == Access::Replace && path.extent == Extent::Whole;
                let action = |held: &String| match is_whole && components(held, &path.text).is_some() {
                    true => Action::Overwrite(memory(held)),
                    false => plain(memory(held)),
                };
                self.overlapping(path).map(action).collect()
            }
            Place::Named(_) | Place::Other => vec![plain(memory("a variable"))],
        }
    }
}
