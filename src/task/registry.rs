//! The translated loops of the program and its libraries. Calls find theirs by kernel, and by how their arguments look.

use std::ffi::c_int;
use std::sync::Arc;

use lop2_loop_abi::LOP2_USES_HANDLES;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::automaton::{Automata, Site};
use super::slow::Slow;
use super::{CallSite, CompileStage, DeviceCode, Translated};
use crate::base::{Options, Target};
use crate::pattern::{Expectation, Pattern};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    /// Its address, or that of its class.
    Address(usize),
    /// For a lambda, which has neither: its source file, and the line of its loop.
    Line { unit: usize, line: c_int },
}

/// What translated files have handed over. It only grows, as libraries are loaded.
pub struct Registry {
    loops: FxHashMap<Key, Vec<Arc<Translated>>>,
    /// Why calls are not translated, by the last component of their file and their line.
    untranslated: FxHashMap<(String, c_int), String>,
    /// Those of the translated files that are linked.
    digests: Vec<u64>,
    pub automata: Automata,
}

pub struct Found {
    pub(super) translated: Arc<Translated>,
    /// Why its bodies are not for the call's arguments, if so.
    pub(super) misfit: Option<String>,
}

impl Found {
    /// Whether the kernel is known never to use the handle of a dat or a map.
    pub fn leaves_handles_alone(&self) -> bool {
        // The translator stops following a kernel where it finds state.
        self.translated.is_parallel() && self.translated.effects & LOP2_USES_HANDLES == 0
    }
}

impl Registry {
    pub const fn new() -> Self {
        Self {
            loops: FxHashMap::with_hasher(FxBuildHasher),
            untranslated: FxHashMap::with_hasher(FxBuildHasher),
            digests: Vec::new(),
            automata: Automata::new(),
        }
    }

    pub fn add(&mut self, key: Key, translated: Translated) {
        self.loops.entry(key).or_default().push(Arc::new(translated));
    }

    pub fn add_untranslated(&mut self, file: &str, line: c_int, reason: String) {
        self.untranslated.insert((file_name(file).to_owned(), line), reason);
    }

    /// Records that the program has the translated file with this digest.
    pub fn add_digest(&mut self, digest: u64) {
        self.digests.push(digest);
    }

    /// The best translation for a call whose arguments have this `pattern`.
    pub fn find(&self, site: &CallSite<'_>, pattern: &Pattern) -> Result<Found, Slow> {
        let fit = |translated: &Arc<Translated>| Found {
            translated: Arc::clone(translated),
            misfit: Expectation::misfit(translated.declared(), pattern).filter(|_| translated.bodies.exist()),
        };
        let cost = |it: &Found| {
            let bodies = &it.translated.bodies;
            (it.misfit.is_some(), !bodies.exist(), !bodies.have_lanes_for(pattern))
        };
        match self.translations(site).into_iter().map(fit).min_by_key(cost) {
            Some(best) if best.translated.relies_on.iter().all(|digest| self.digests.contains(digest)) => Ok(best),
            Some(_) => Err(Slow::Relinked),
            None => {
                // Clang gives a call the line of its name, which may come a little later.
                let at = |earlier| self.untranslated.get(&(file_name(site.file).to_owned(), site.line - earlier));
                Err((0..3).find_map(at).cloned().map_or(Slow::NotTranslated, Slow::Translator))
            }
        }
    }

    /// Where a call is, for the automata.
    pub fn locate(&self, site: &CallSite<'_>) -> Site {
        self.automata.site(site.callee.unit, file_name(site.file), site.line)
    }

    /// Those of a call's kernel.
    fn translations(&self, site: &CallSite<'_>) -> Vec<&Arc<Translated>> {
        let CallSite { callee, line, value_bytes, .. } = *site;
        // Lambdas on one line differ in the sizes of their values, or in their loops' names.
        let is_this_lambda = |translated: &&Arc<Translated>| {
            let sizes = translated.declared().iter().map(|it| it.parameter.value_bytes);
            file_name(&translated.file) == file_name(site.file)
                && translated.loop_name.as_ref().is_none_or(|it| it == site.name)
                && sizes.eq(value_bytes.iter().map(|&it| it as usize))
        };
        let is_function = callee.address != 0;
        match self.loops.get(&Key::Address(if is_function { callee.address } else { callee.class })) {
            Some(named) => named.iter().filter(|it| it.declared().len() == value_bytes.len()).collect(),
            None if is_function => Vec::new(),
            None => self
                .loops
                .get(&Key::Line { unit: callee.unit, line })
                .into_iter()
                .flatten()
                .filter(is_this_lambda)
                .collect(),
        }
    }

    /// The target that needs most of the machine, if any loop is translated.
    pub fn most_demanding_target(&self) -> Option<Target> {
        self.loops.values().flatten().map(|translated| translated.target).max_by_key(|&target| target as u8)
    }

    /// The device kernels of one stage whose arguments are known already, each with the pattern of those.
    pub fn predicted_kernels(
        &self,
        stage: CompileStage,
        options: &Options,
        auto_soa: bool,
    ) -> Vec<(DeviceCode, Pattern)> {
        let is_due = |it: &&Arc<Translated>| options.target.unwrap_or(it.target).is_device() && it.stage() == stage;
        let due = self.loops.values().flatten().filter(is_due);
        let predicted = due.filter_map(|it| Some((it.code_to_compile()?, it.likely_pattern(auto_soa)?)));
        predicted.filter(|(_, pattern)| pattern.obstacle_to_devices().is_none()).collect()
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
