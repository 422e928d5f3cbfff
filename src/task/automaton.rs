//! Follows a thread's calls through the translator's automata, to find which of them may wait.

use std::ffi::c_int;
use std::ops::RangeInclusive;
use std::sync::OnceLock;

use lop2_loop_abi::{LOP2_OPERATOR_SITE, State, Transition};

use crate::base::{Result, ensure};

/// As `lop2_automaton` describes it.
pub struct Automaton {
    digests: Vec<u64>,
    sites: Vec<(String, RangeInclusive<c_int>)>,
    /// Each with the states that follow it, by site and in that order.
    states: Vec<(State, Vec<(c_int, usize)>)>,
    is_of_whole_program: bool,
    /// Whether the program has the files that it is for. That is settled by its first call, as later ones depend on it.
    holds: OnceLock<bool>,
}

impl Automaton {
    pub fn new(
        digests: Vec<u64>,
        sites: Vec<(String, RangeInclusive<c_int>)>,
        states: &[State],
        transitions: &[Transition],
        is_of_whole_program: bool,
    ) -> Result<Self> {
        let exists = |state: c_int| usize::try_from(state).is_ok_and(|state| state < states.len());
        ensure!(
            exists(0) && transitions.iter().all(|it| exists(it.from) && exists(it.to)),
            "the automaton lacks one of its states"
        );
        let mut states: Vec<_> = states.iter().map(|&state| (state, Vec::new())).collect();
        for &Transition { from, site, to } in transitions {
            states[from as usize].1.push((site, to as usize));
        }
        for (_, next) in &mut states {
            next.sort_unstable();
        }
        Ok(Self { digests, sites, states, is_of_whole_program, holds: OnceLock::new() })
    }

    #[inline]
    fn next(&'static self, state: usize, site: c_int) -> Option<Position> {
        let (_, next) = &self.states[state];
        let found = next.binary_search_by_key(&site, |&(site, _)| site).ok()?;
        Some(Position::At(self, next[found].1))
    }
}

/// What the program's translated files have handed over.
pub struct Automata {
    all: Vec<&'static Automaton>,
    /// The `lop2::this_unit` of each file that is compiled as it was read, with its digest.
    units: Vec<(usize, u64)>,
    /// The files that have said that they were not read.
    pub unread: Vec<String>,
    /// Those of them whose flows were read, though their raw access was not.
    pub partly_read: Vec<String>,
}

impl Automata {
    pub const fn new() -> Self {
        Self { all: Vec::new(), units: Vec::new(), unread: Vec::new(), partly_read: Vec::new() }
    }

    /// It lasts as long as the process, like the positions of its threads.
    pub fn add(&mut self, automaton: Automaton) {
        self.all.push(Box::leak(Box::new(automaton)));
    }

    pub fn add_unit(&mut self, unit: usize, digest: u64) {
        self.units.push((unit, digest));
    }

    fn has_unread_file(&self) -> bool {
        let count = |files: &[String], name: &String| files.iter().filter(|file| *file == name).count();
        self.unread.iter().any(|name| count(&self.unread, name) > count(&self.partly_read, name))
    }

    /// Where a loop's call is. `file` is the last component of a name.
    pub fn site(&self, unit: usize, file: &str, line: c_int) -> Site {
        let has_unit = |it: &Automaton| self.units.iter().any(|known| known.0 == unit && it.digests.contains(&known.1));
        let number = |it: &Automaton| it.sites.iter().position(|(name, lines)| name == file && lines.contains(&line));
        let is_linked = |digest: &u64| self.units.iter().any(|known| known.1 == *digest);
        let holds =
            |it: &Automaton| it.digests.iter().all(is_linked) && !(it.is_of_whole_program && self.has_unread_file());
        let holding = || self.all.iter().copied().filter(|it| *it.holds.get_or_init(|| holds(it)));
        // Several may rely on the call's file, but just one has its sites.
        let concerned: Vec<_> = holding().filter_map(|it| Some((it, number(it)?))).collect();
        // The linker keeps one copy of an inline function, and that may be another file's.
        match concerned[..] {
            [] if !holding().any(has_unit) => Site::Foreign,
            [(only, number)] if has_unit(only) => Site::Known(only, number as c_int),
            _ => Site::Unexpected,
        }
    }
}

/// A call, as the automata see it.
#[derive(Clone, Copy)]
pub enum Site {
    Known(&'static Automaton, c_int),
    Operator,
    /// In code that none was made from.
    Foreign,
    /// It may be one of an automaton's calls, but not as that knows it.
    Unexpected,
}

/// What a thread's calls so far say of its next one.
#[derive(Clone, Copy)]
pub enum Position {
    /// Unknown code is running.
    Unknown,
    At(&'static Automaton, usize),
    /// A call has come that was proved not to. Nothing that was proved can be trusted.
    Lost,
}

impl Position {
    #[inline]
    pub fn after(self, site: Site) -> Self {
        let (foreseen, is_open) = match (self, site) {
            (Self::Lost, _) | (_, Site::Unexpected) => return Self::Lost,
            (Self::Unknown, _) => (None, true),
            (Self::At(automaton, state), _) => {
                let number = match site {
                    Site::Known(its, number) if std::ptr::eq(its, automaton) => Some(number),
                    Site::Operator => Some(LOP2_OPERATOR_SITE),
                    _ => None,
                };
                (number.and_then(|number| automaton.next(state, number)), automaton.states[state].0.is_open)
            }
        };
        match (foreseen, site) {
            (Some(next), _) => next,
            (None, _) if !is_open => Self::Lost,
            (None, Site::Known(automaton, number)) => automaton.next(0, number).unwrap_or(Self::Lost),
            (None, _) => Self::Unknown,
        }
    }

    /// What holds for the call that has led here.
    #[inline]
    pub fn state(self) -> State {
        if let Self::At(automaton, state) = self { automaton.states[state].0 } else { State::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNIT: usize = 8;

    /// Of `for (;;) { a(); b(); b(); unknown(); }`, with `a` at lines 3 and 4, and `b` at line 7.
    fn automata(linked: &[u64]) -> Automata {
        let waits = State { waits: true, ..State::default() };
        let ends = State { is_open: true, ..State::default() };
        let transitions = [(0, 0, 1), (1, 1, 2), (2, 1, 3)].map(|(from, site, to)| Transition { from, site, to });
        let sites = vec![("main.cpp".into(), 3..=4), ("main.cpp".into(), 7..=7)];
        let mut automata = Automata::new();
        automata.add(Automaton::new(vec![1, 2], sites, &[ends, waits, waits, ends], &transitions, true).unwrap());
        for (file, &digest) in linked.iter().enumerate() {
            automata.add_unit(UNIT + file, digest);
        }
        automata
    }

    /// A `w` for each call that waits.
    fn follow(automata: &Automata, calls: &[(usize, c_int)]) -> String {
        let mut position = Position::Unknown;
        let step = |&(unit, line)| {
            position = position.after(automata.site(unit, "main.cpp", line));
            if position.state().waits { 'w' } else { '-' }
        };
        calls.iter().map(step).collect()
    }

    const A: (usize, c_int) = (UNIT, 4);
    const B: (usize, c_int) = (UNIT, 7);
    const FOREIGN: (usize, c_int) = (0, 20);

    #[test]
    fn one_site_waits_or_not_by_the_calls_before() {
        assert_eq!(follow(&automata(&[1, 2]), &[A, B, B, FOREIGN, A, B, B, A]), "ww--ww-w");
    }

    #[test]
    fn another_automaton_may_rely_on_the_same_file() {
        let mut automata = automata(&[1, 2]);
        let sites = vec![("other.cpp".into(), 3..=4)];
        automata.add(Automaton::new(vec![1, 2], sites, &[State::default()], &[], true).unwrap());
        assert_eq!(follow(&automata, &[A, B, B]), "ww-");
    }

    #[test]
    fn nothing_waits_in_a_program_of_other_files() {
        let with_unread = || Automata { unread: vec!["main.cpp".into()], ..automata(&[1, 2]) };
        assert_eq!(follow(&with_unread(), &[A, B, B, A]), "----");
        assert_eq!(follow(&Automata { partly_read: vec!["main.cpp".into()], ..with_unread() }, &[A, B, B, A]), "ww-w");
        assert_eq!(follow(&automata(&[1, 3]), &[A, B, B, A]), "----");
    }

    #[test]
    fn nothing_waits_after_a_surprise() {
        for surprise in [A, FOREIGN, (UNIT, 20), (0, 7)] {
            assert_eq!(follow(&automata(&[1, 2]), &[A, surprise, B, A, B]), "w----");
        }
        for surprise in [B, (UNIT, 20), (0, 4)] {
            assert_eq!(follow(&automata(&[1, 2]), &[surprise, A, B]), "---");
        }
    }
}
