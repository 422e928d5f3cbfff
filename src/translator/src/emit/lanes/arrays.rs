//! The arrays that lanes keep in memory, and the tables that they index, spelled against `lop2/lanes_memory.h`.

use super::values::{Writer, identifier, rows_of};
use crate::lanes::Plan;
use crate::lanes::arrays::{AccessPath, Entry, Home, Journal};
use crate::lanes::code::{Access, Op, Place, Table, Value};
use crate::number::{Number, Scalar};
use crate::spell;

/// The entries of a journal that a loop writes. A batch that makes more runs scalar.
const JOURNAL_CAPACITY: usize = 1024;
/// In bytes. Longer rows are not prefetched: a batch of them would not fit the cache, or most of each would go unused.
const PREFETCHED_BUFFER: usize = 4096;
const PREFETCHED_IN_PLACE: usize = 1024;

fn buffer_name(plan: &Plan, array: usize) -> String {
    format!("{}_b{array}", identifier(&plan.arrays[array].name))
}

fn rows_name(plan: &Plan, array: usize) -> String {
    format!("{}_r{array}", identifier(&plan.arrays[array].name))
}

fn journal_name(scalar: Scalar) -> String {
    format!("journal_of_{}", spell::scalar(scalar).replace(' ', "_"))
}

fn entry_kind(entry: Entry) -> &'static str {
    match entry {
        Entry::Replace => "lop2::to_replace",
        Entry::Add => "lop2::to_add",
        Entry::Expect => "lop2::to_expect",
    }
}

fn used(plan: &Plan) -> impl Iterator<Item = usize> + '_ {
    (0..plan.arrays.len()).filter(|array| plan.accesses_of(*array).next().is_some())
}

fn buffered(plan: &Plan) -> impl Iterator<Item = usize> + '_ {
    used(plan).filter(|array| plan.arrays[*array].is_buffered)
}

/// The buffers and journals, which are made once, before the batches.
pub fn declarations(plan: &Plan) -> String {
    let buffer = |array: usize| {
        let number = spell::scalar(plan.arrays[array].scalar.stored_as());
        let length = match (plan.length(array), plan.arrays[array].home) {
            (None, Home::Row { arg, .. }) => {
                format!("lop2::row_length<{number}, {}>(a{arg})", plan.operands[arg].per_value)
            }
            (length, _) => length.unwrap_or(0).to_string(),
        };
        (format!("lop2::buffer<{number}, L::width>"), buffer_name(plan, array), length)
    };
    let journal = |Journal { scalar, kinds, length }: Journal| {
        let kinds = kinds.into_iter().map(entry_kind).collect::<Vec<_>>().join(" | ");
        let ty = format!("lop2::journal<{}, L::width, {kinds}>", spell::scalar(scalar));
        (ty, journal_name(scalar), length.unwrap_or(JOURNAL_CAPACITY).to_string())
    };
    let all: Vec<_> = buffered(plan).map(buffer).chain(plan.journals().into_iter().map(journal)).collect();
    if all.is_empty() {
        return String::new();
    }
    let sizes: Vec<_> = all.iter().map(|(ty, _, length)| format!("{ty}::bytes({length})")).collect();
    let mut text = format!("  lop2::scratch memory({});\n", sizes.join(" +\n                       "));
    text.extend(all.iter().map(|(ty, name, length)| format!("  {ty} {name}(memory, {length});\n")));
    text += "  long long spare = 0;\n";
    let has_gaps = |array: &usize| matches!(plan.arrays[*array].home, Home::Local { .. }) && has_gaps(plan, *array);
    text.extend(buffered(plan).filter(has_gaps).map(|array| format!("  {}.clear();\n", buffer_name(plan, array))));
    text
}

/// Whether some lanes may compute on numbers that they never stored, which could be slow ones or raise flags.
fn has_gaps(plan: &Plan, array: usize) -> bool {
    let is_partial = |access: Access| plan.code.is_varying(access.mask) || !plan.code.is_shared(access.place);
    plan.keeps_flags || plan.accesses_of(array).any(|(value, access)| plan.is_store(value) && is_partial(access))
}

pub fn if_active(plan: &Plan, arg: usize) -> String {
    if plan.operands[arg].arg.optional { format!("if (a{arg}.data) ") } else { String::new() }
}

/// What a batch starts with.
pub fn loads(plan: &Plan) -> String {
    let mut text: String =
        plan.journals().iter().map(|it| format!("    {}.clear();\n", journal_name(it.scalar))).collect();
    for array in used(plan) {
        let Home::Row { arg, slot } = plan.arrays[array].home else { continue };
        let buffer = buffer_name(plan, array);
        let name = rows_name(plan, array);
        let rows = rows_of(&plan.operands[arg], slot);
        let mut starts = format!("L::starts(a{arg}, {rows})");
        if plan.operands[arg].arg.optional {
            starts = format!("a{arg}.data ? {starts} : L::addresses{{}}");
        }
        text += &format!("    const auto {name} = {starts};\n");
        if plan.arrays[array].is_buffered && plan.arrays[array].is_sum() {
            text += &format!("    {buffer}.clear();\n");
        } else if plan.arrays[array].is_buffered {
            let is_direct = plan.operands[arg].arg.indirect != Some(true);
            let next = if is_direct { format!(", lop2::row(a{arg}, n + L::width)") } else { String::new() };
            text += &format!("    {}{buffer}.load({name}{next});\n", if_active(plan, arg));
        }
    }
    let prefetches = prefetches(plan);
    if !prefetches.is_empty() {
        text += &format!(
            "    auto ahead = L::look_ahead(n, end, [&](int lane) LOP2_INLINE_LAMBDA {{\n{prefetches}    }});\n"
        );
    }
    text
}

fn prefetches(plan: &Plan) -> String {
    let prefetch = |array: usize| {
        let Home::Row { arg, slot } = plan.arrays[array].home else { return None };
        let most = if plan.arrays[array].is_buffered { PREFETCHED_BUFFER } else { PREFETCHED_IN_PLACE };
        let rows = rows_of(&plan.operands[arg], slot);
        Some(format!("      {}lop2::prefetch_row<{most}>(a{arg}, {rows}[lane]);\n", if_active(plan, arg)))
    };
    used(plan).filter(|array| plan.is_prefetched(*array)).filter_map(prefetch).collect()
}

/// The first of a batch's stores. The journals come before any other, as they may still send it on a detour.
pub fn stores(plan: &Plan) -> String {
    let journals = plan.journals();
    let mut text = String::from(if plan.looks_ahead() { "    ahead.finish();\n" } else { "" });
    for journal in journals.iter().filter(|journal| journal.length.is_none()) {
        text += &format!("    if (!{}.is_whole()) goto detour;\n", journal_name(journal.scalar));
    }
    for Journal { scalar, kinds, .. } in &journals {
        let replay = format!("{}.replay()", journal_name(*scalar));
        text += &match kinds.contains(&Entry::Expect) {
            true => format!("    if (!{replay}) goto detour;\n"),
            false => format!("    {replay};\n"),
        };
    }
    for array in buffered(plan).filter(|array| plan.accesses_of(*array).any(|it| plan.is_store(it.0))) {
        let Home::Row { arg, .. } = plan.arrays[array].home else { continue };
        let effect = if plan.arrays[array].is_sum() { "adding" } else { "replacing" };
        let buffer = buffer_name(plan, array);
        let rows = rows_name(plan, array);
        text += &format!("    {}{buffer}.store<lop2::{effect}>({rows});\n", if_active(plan, arg));
    }
    text
}

impl Writer<'_> {
    pub fn look_up(&mut self, value: Value, table: Table, access: Access) -> String {
        let ty = spell::scalar(self.plan.code.scalar(value));
        let start = match table {
            Table::Behind(address) => self.distance(address),
            Table::Arg(arg) => format!("lop2::address(a{arg}.data)"),
            Table::Global(_) => format!("lop2::address({})", self.table(table)),
        };
        let address = format!("{start} + {}", self.place(access.place));
        if self.plan.code.is_varying(value) {
            return format!("{}.gather<{ty}>()", self.masked(address, access.mask, "&lop2::nothing"));
        }
        self.or_zero(access.mask, value, format!("lop2::read_at<{ty}>({address})"))
    }

    pub fn load(&mut self, value: Value, array: usize, access: Access) -> String {
        let scalar = self.plan.code.scalar(value);
        let access_path = self.plan.access_path(value);
        if access_path == AccessPath::Zero {
            return format!("L::all<{}>({})", spell::scalar(scalar), spell::number(Number::real(scalar, -0.0)));
        }
        if let Some(vector) = self.in_buffer(access_path, array, access.place) {
            return self.or_zero(access.mask, value, vector);
        }
        let addresses = self.addresses(access_path, array, access, "&lop2::nothing");
        match access_path {
            AccessPath::Journal(_) => format!("{}.gather({addresses})", journal_name(scalar)),
            _ => format!("{addresses}.gather<{}>()", spell::scalar(scalar)),
        }
    }

    pub fn store(&mut self, store: Value) -> String {
        let Op::Store(array, access, value) = self.plan.code.nodes[store].op else { return String::new() };
        let access_path = self.plan.access_path(store);
        let mut values = self.vector(value);
        if let Some(vector) = self.in_buffer(access_path, array, access.place) {
            if self.plan.code.is_varying(access.mask) {
                values = format!("L::select({}, {values}, {vector})", self.bare(access.mask));
            }
            let test = self.unless_implied(access.mask).map_or(String::new(), |test| format!("if ({test}) "));
            return format!("{test}{vector} = {values};");
        }
        let addresses = self.addresses(access_path, array, access, "&spare");
        match access_path {
            AccessPath::Journal(entry) => {
                let journal = journal_name(self.plan.code.scalar(value));
                format!("{journal}.note<{}>({addresses}, {values});", entry_kind(entry))
            }
            _ => format!("{addresses}.scatter({values});"),
        }
    }

    /// The vector at a place, if it is one.
    fn in_buffer(&mut self, access_path: AccessPath, array: usize, place: Place) -> Option<String> {
        let is_vector = access_path == AccessPath::Buffer && self.plan.code.is_shared(place);
        is_vector.then(|| format!("{}[{}]", buffer_name(self.plan, array), self.bare(place.offset)))
    }

    fn addresses(&mut self, access_path: AccessPath, array: usize, access: Access, idle: &str) -> String {
        let place = self.place(access.place);
        let addresses = match access_path {
            AccessPath::Buffer => format!("{}.at({place})", buffer_name(self.plan, array)),
            _ => format!("{} + {place}", rows_name(self.plan, array)),
        };
        self.masked(addresses, access.mask, idle)
    }

    fn place(&mut self, Place { offset, index }: Place) -> String {
        let offset = self.distance(offset);
        index.map_or(offset.clone(), |(index, bytes)| format!("{} * {bytes} + {offset}", self.distance(index)))
    }

    /// An integer as a term of an address.
    fn distance(&mut self, value: Value) -> String {
        if self.plan.code.is_varying(value) {
            format!("L::addresses::of({})", self.bare(value))
        } else {
            self.operand(value)
        }
    }

    /// Lanes that are not running have addresses that may be anywhere, so they get the `idle` one.
    fn masked(&mut self, addresses: String, mask: Value, idle: &str) -> String {
        if !self.plan.code.is_varying(mask) && self.unless_implied(mask).is_none() {
            return format!("({addresses})");
        }
        format!("({addresses}).or_else({}, {idle})", self.vector(mask))
    }

    /// A place that all lanes share is sound only if one of them is running.
    fn or_zero(&mut self, mask: Value, value: Value, load: String) -> String {
        match self.unless_implied(mask) {
            Some(test) => format!("({test} ? {load} : lop2::zero<{}>)", self.type_of(value)),
            None => load,
        }
    }
}
