//! Which arrays get buffers, and how each load and store is then made.

use std::collections::{BTreeMap, BTreeSet};

use super::arrays::{AccessPath, Array, Entry, Home, Journal};
use super::code::{Access, Op, Value};
use super::objects::Nature;
use super::{Plan, Treatment, facts};

/// Transposing this many numbers costs as much as gathering one.
const NUMBERS_PER_GATHER: f64 = 4.0;

const CACHE_LINE: usize = 64;
/// Each lane of each thread has its own local arrays. Longer ones would multiply the memory, and fit no cache.
const MAX_LOCAL_BYTES: usize = 1 << 20;

impl Plan {
    /// The loads and stores that are needed, each with its array.
    pub fn accesses(&self) -> impl Iterator<Item = (Value, usize, Access)> + '_ {
        self.live().filter_map(|value| self.code.nodes[value].op.array_access().map(|it| (value, it.0, it.1)))
    }

    pub fn accesses_of(&self, array: usize) -> impl Iterator<Item = (Value, Access)> + '_ {
        self.accesses().filter(move |it| it.1 == array).map(|(value, _, access)| (value, access))
    }

    pub fn is_store(&self, value: Value) -> bool {
        matches!(self.code.nodes[value].op, Op::Store(..))
    }

    pub fn access_path(&self, value: Value) -> AccessPath {
        let Some((array, access)) = self.code.nodes[value].op.array_access() else { return AccessPath::Gather };
        let Array { nature, is_buffered, .. } = self.arrays[array];
        match (nature, self.is_store(value)) {
            (Nature::Fixed, _) if !is_buffered || !self.code.is_shared(access.place) => AccessPath::Gather,
            _ if is_buffered => AccessPath::Buffer,
            (Nature::Sum, false) => AccessPath::Zero,
            (Nature::Sum, true) => AccessPath::Journal(Entry::Add),
            (_, false) => AccessPath::Journal(Entry::Expect),
            (_, true) => AccessPath::Journal(Entry::Replace),
        }
    }

    /// Those that check loads come first, as they can take back what they did.
    pub fn journals(&self) -> Vec<Journal> {
        let cycles = self.code.cycles();
        let mut journals = BTreeMap::new();
        for (value, array, _) in self.accesses() {
            let AccessPath::Journal(entry) = self.access_path(value) else { continue };
            let scalar = self.arrays[array].scalar.stored_as();
            let journal = journals.entry(scalar).or_insert(Journal { scalar, kinds: BTreeSet::new(), length: Some(0) });
            let is_repeated = cycles.iter().any(|cycle| cycle.inside().contains(&value));
            journal.kinds.insert(entry);
            journal.length = journal.length.filter(|_| !is_repeated).map(|length| length + 1);
        }
        let mut journals: Vec<Journal> = journals.into_values().collect();
        journals.sort_by_key(|journal| !journal.kinds.contains(&Entry::Expect));
        journals
    }

    /// Whether all that lanes do with an argument's rows is done in the order of the elements, or checked against it.
    pub fn is_in_order(&self, arg: usize) -> bool {
        let is_its_own = |array: usize| matches!(self.arrays[array].home, Home::Row { arg: own, .. } if own == arg);
        let mut accesses = self.accesses().filter(|(_, array, _)| is_its_own(*array));
        self.operands[arg].is_in_memory
            && accesses.all(|it| matches!(self.access_path(it.0), AccessPath::Journal(_) | AccessPath::Zero))
    }

    /// Whether an array's rows are asked for while the batch before runs. Direct ones with a buffer are while it is loaded.
    pub fn is_prefetched(&self, array: usize) -> bool {
        let Array { home: Home::Row { arg, .. }, scalar, is_buffered, .. } = self.arrays[array] else { return false };
        let is_short = self.length(array).is_some_and(|length| length * scalar.bytes() <= CACHE_LINE);
        let is_streamed = is_buffered && self.operands[arg].arg.indirect != Some(true);
        !is_short && !is_streamed && !self.operands[arg].is_reduced() && self.accesses_of(array).next().is_some()
    }

    pub fn looks_ahead(&self) -> bool {
        (0..self.arrays.len()).any(|array| self.is_prefetched(array))
    }

    /// The numbers in an array, if that is known.
    pub fn length(&self, array: usize) -> Option<usize> {
        match self.arrays[array].home {
            Home::Local { bytes, .. } => Some(bytes.div_ceil(self.arrays[array].scalar.bytes())),
            Home::Row { arg, .. } => self.operands[arg].arg.dim.map(|_| self.operands[arg].row_length()),
        }
    }

    /// Decides which rows get a buffer, and checks that lanes may then run ahead of the journal.
    pub(super) fn place_arrays(&mut self) -> Result<(), String> {
        let local_bytes = |array: &Array| if let Home::Local { bytes, .. } = array.home { bytes } else { 0 };
        if self.arrays.iter().map(local_bytes).sum::<usize>() > MAX_LOCAL_BYTES {
            return Err("its local arrays are too long for each lane to have its own".into());
        }
        let iterations = self.iterations();
        for array in 0..self.arrays.len() {
            let Home::Row { arg, .. } = self.arrays[array].home else { continue };
            if self.operands[arg].treatment == Treatment::Read && self.accesses_of(array).any(|it| self.is_store(it.0))
            {
                return Err(format!("it writes `{}`, which the loop only reads", self.operands[arg].name));
            }
            self.arrays[array].is_buffered = self.deserves_buffer(array, arg, &iterations);
        }
        if self.journals().iter().filter(|journal| journal.kinds.contains(&Entry::Expect)).count() > 1 {
            return Err("it updates rows of several types that elements may share".into());
        }
        self.check_speculation()
    }

    fn deserves_buffer(&self, array: usize, arg: usize, iterations: &[f64]) -> bool {
        let operand = &self.operands[arg];
        let is_shared = |access: &Access| self.code.is_shared(access.place);
        let shared: f64 = self.accesses_of(array).filter(|it| is_shared(&it.1)).map(|it| iterations[it.0]).sum();
        let is_dense = shared * NUMBERS_PER_GATHER >= self.likely_length(array, iterations);
        let is_all_shared = self.accesses_of(array).all(|it| is_shared(&it.1));
        let is_loaded = self.accesses_of(array).any(|it| !self.is_store(it.0));
        match self.arrays[array].nature {
            _ if operand.is_shared => false,
            Nature::Fixed => is_dense,
            Nature::Extreme => false,
            Nature::Plain if is_loaded && (self.is_read_back(array) || shared > 0.0 && is_dense) => true,
            Nature::Plain | Nature::Sum => is_all_shared && is_dense,
        }
    }

    /// Whether an element is likely to load what it has stored itself, which a journal would not yet have done.
    fn is_read_back(&self, array: usize) -> bool {
        let stored_before = |load: Value| self.accesses_of(array).filter(move |it| it.0 < load && self.is_store(it.0));
        let mut loads = self.accesses_of(array).filter(|it| !self.is_store(it.0));
        loads.any(|(load, access)| stored_before(load).any(|(_, store)| store.place == access.place))
    }

    /// Until the journal has checked it, a load may be out of date. So it must not pick an address, end a loop or
    /// raise anything, as the plain kernel might never have.
    fn check_speculation(&self) -> Result<(), String> {
        let is_unchecked = |value: &Value| self.access_path(*value) == AccessPath::Journal(Entry::Expect);
        let Some((_, first, _)) = self.accesses().find(|it| is_unchecked(&it.0)) else { return Ok(()) };
        let doubtful = self.spread(self.accesses().map(|it| it.0).filter(is_unchecked).collect());
        let is_controlled = |access: Access| access.values().iter().any(|value| doubtful.contains(value));
        let is_risky = |value: Value| match self.code.nodes[value].op {
            Op::While(_) | Op::Lookup(..) => doubtful.contains(&value),
            Op::Store(..) if self.access_path(value) != AccessPath::Buffer => false,
            Op::Load(array, access) | Op::Store(array, access, _) => {
                let is_fixed = access.place.index.is_none() && self.code.constant(access.place.offset).is_some();
                is_controlled(access) && !(is_fixed && self.length(array).is_some())
            }
            _ => facts::is_integer_division(&self.code, value) && doubtful.contains(&value),
        };
        if self.keeps_flags || self.live().any(is_risky) {
            return Err(format!("its path depends on `{}`, which other elements may change", self.arrays[first].name));
        }
        Ok(())
    }

    /// These values, and all that depend on them, also through buffers.
    fn spread(&self, mut values: BTreeSet<Value>) -> BTreeSet<Value> {
        let mut buffers = BTreeSet::new();
        loop {
            let known = values.len() + buffers.len();
            for value in self.live() {
                let op = &self.code.nodes[value].op;
                let is_from_buffer = matches!(op, Op::Load(array, _) if buffers.contains(array));
                if is_from_buffer || op.operands().iter().any(|operand| values.contains(operand)) {
                    values.insert(value);
                    buffers.extend(if let Op::Store(array, ..) = op { Some(*array) } else { None });
                }
            }
            if values.len() + buffers.len() == known {
                return values;
            }
        }
    }
}
