//! Names, interned so that an event need not hash any text.

use std::ops::Index;

use rustc_hash::FxHashMap;

use crate::base::limits;

/// A name of [`Names`]. They count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NameId(usize);

impl NameId {
    pub fn index(self) -> usize {
        self.0
    }
}

/// A bounded list of names: a program may make up a new one for every step.
#[derive(Debug, Default)]
pub struct Names {
    texts: Vec<String>,
    ids: FxHashMap<String, NameId>,
}

impl Names {
    pub fn find(&self, name: &str) -> Option<NameId> {
        self.ids.get(name).copied()
    }

    /// The id of any name. Those that come once the list is full share that of [`limits::OTHERS`].
    pub fn intern(&mut self, name: &str) -> NameId {
        if let Some(id) = self.find(name) {
            return id;
        }
        if self.texts.len() >= limits::TIMED_NAMES && name != limits::OTHERS {
            return self.intern(limits::OTHERS);
        }
        let id = NameId(self.texts.len());
        self.texts.push(name.to_owned());
        self.ids.insert(name.to_owned(), id);
        id
    }
}

impl Index<NameId> for Names {
    type Output = str;

    fn index(&self, id: NameId) -> &str {
        &self.texts[id.0]
    }
}
