//! The calls that have been checked already. A short loop would otherwise spend longer on its arguments than on a GPU.

use std::ffi::c_int;
use std::rc::Rc;

use lop2_loop_abi::lop2_call;
use rustc_hash::{FxHashMap, FxHashSet};

use super::watch::KeptPointers;
use crate::abi::types::{OP_ARG_DAT, op_arg, op_dat, op_set};
use crate::base::{DatId, MapId, SetId};
use crate::mesh::{Mesh, Shape};
use crate::store::Version;
use crate::task::{CheckedCall, Needs, Site};

/// A program that passes ever new variables starts afresh after this many.
const MOST_CALLS: usize = 1 << 13;

const ARGUMENT_WORDS: usize = 7;

type Key = Rc<[usize]>;

/// A call that has passed its checks, and the handles that the program may have changed since.
pub struct KnownCall {
    pub checked: Rc<CheckedCall>,
    /// The positions of the active dats, each dat once.
    pub dats: Vec<usize>,
    /// The active maps, each once.
    pub maps: Vec<MapId>,
    pub site: Site,
    pub needs: Option<Needs>,
    pub kept: KeptPointers,
}

/// A call's key without its dats' handles, and for each of those all that its checks depend on.
#[derive(PartialEq, Eq, Hash)]
pub struct Likeness(Vec<usize>, Vec<(DatId, DatId, SetId, Shape)>);

#[derive(Default)]
pub struct KnownCalls {
    /// Each with the handles of its dats.
    calls: FxHashMap<Key, (Rc<KnownCall>, Box<[op_dat]>)>,
    /// The keys of the calls that have each dat.
    keys_of: FxHashMap<op_dat, FxHashSet<Key>>,
    /// Once a dat has been freed: the same calls, by what their dats are instead of by handle. A temporary dat that is made
    /// in each step has a new handle each time, but the id and the shape of the last one.
    by_likeness: Option<FxHashMap<Likeness, Rc<KnownCall>>>,
    /// Counts the times that any have been forgotten.
    pub generation: u64,
    /// That of the mesh when the calls were checked.
    version: Version,
    /// Of the last call that was looked for.
    key: Vec<usize>,
}

impl KnownCalls {
    /// The earlier call with this site, set and arguments.
    pub fn find(&mut self, call: &lop2_call, set: op_set, args: &[op_arg]) -> Option<Rc<KnownCall>> {
        let lop2_call { kernel, unit, file, line, value_bytes, takes, .. } = *call;
        self.key.clear();
        self.key.extend([kernel.addr(), unit.addr(), file.addr(), line as usize, set.addr()]);
        self.key.extend([value_bytes.addr(), takes.addr()]);
        for arg in args {
            self.key.extend_from_slice(&identity(arg));
        }
        self.calls.get(&self.key[..]).map(|(call, _)| Rc::clone(call))
    }

    /// Of the call that `find` has just missed, if any dat has been freed. `dat_of` gives the dat behind a handle.
    pub fn likeness(&self, args: &[op_arg], mesh: &Mesh, dat_of: impl Fn(op_dat) -> Option<DatId>) -> Option<Likeness> {
        self.by_likeness.as_ref()?;
        let mut words = self.key.clone();
        let mut dats = Vec::new();
        let of_args = words.len() - args.len() * ARGUMENT_WORDS;
        for (arg, identity) in args.iter().zip(words[of_args..].chunks_exact_mut(ARGUMENT_WORDS)) {
            if let Some(dat) = dat_of(arg.dat) {
                // No handle has that address.
                identity[0] = usize::MAX;
                dats.push((dat, mesh.holder(dat), mesh[dat].set, mesh[dat].shape.clone()));
            }
        }
        Some(Likeness(words, dats))
    }

    /// An earlier call that differed only in its dats' handles.
    pub fn find_like(&self, likeness: &Likeness) -> Option<Rc<KnownCall>> {
        self.by_likeness.as_ref()?.get(likeness).cloned()
    }

    /// Keeps a call for others that are like it, unless it has messages that name its dats.
    pub fn keep_like(&mut self, likeness: Likeness, call: &Rc<KnownCall>) {
        let calls = self.by_likeness.get_or_insert_default();
        if calls.len() == MOST_CALLS {
            calls.clear();
        }
        if call.checked.precautions.is_empty() {
            calls.insert(likeness, Rc::clone(call));
        }
    }

    /// Keeps the call that `find` has just missed.
    pub fn keep(&mut self, call: Rc<KnownCall>, args: &[op_arg]) {
        if self.calls.len() == MOST_CALLS {
            self.forget_all();
        }
        let key: Key = self.key[..].into();
        let dats: Box<[op_dat]> = call.dats.iter().map(|&position| args[position].dat).collect();
        for &dat in &dats {
            self.keys_of.entry(dat).or_default().insert(Rc::clone(&key));
        }
        self.calls.insert(key, (call, dats));
    }

    /// Forgets all calls, unless they were checked against this `version` of the mesh.
    #[inline]
    pub fn keep_if_from(&mut self, version: Version) {
        if self.version != version {
            self.version = version;
            self.forget_all();
        }
    }

    fn forget_all(&mut self) {
        self.calls.clear();
        self.keys_of.clear();
        if let Some(calls) = &mut self.by_likeness {
            calls.clear();
        }
        self.generation += 1;
    }

    /// For a handle that has come to mean something else.
    pub fn forget_dat(&mut self, dat: op_dat) {
        self.by_likeness.get_or_insert_default();
        for key in self.keys_of.remove(&dat).unwrap_or_default() {
            let Some((_, dats)) = self.calls.remove(&key) else { continue };
            for other in &dats {
                self.keys_of.entry(*other).and_modify(|keys| _ = keys.remove(&key));
            }
        }
        self.generation += 1;
    }
}

/// The library owns the type strings, so equal addresses mean equal text.
fn identity(arg: &op_arg) -> [usize; ARGUMENT_WORDS] {
    let pair = |low: c_int, high: c_int| low as u32 as usize | (high as u32 as usize) << 32;
    // A dat stays the same when the program gives it another array.
    let variable = if arg.argtype == OP_ARG_DAT { 0 } else { arg.data.addr() };
    let dat = arg.dat.addr();
    let map = arg.map.addr();
    let type_name = arg.r#type.addr();
    [dat, map, variable, type_name, pair(arg.dim, arg.idx), pair(arg.size, arg.acc), pair(arg.argtype, arg.opt)]
}
