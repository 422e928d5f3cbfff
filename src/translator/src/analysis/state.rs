//! Whether a kernel reaches any state but its arguments, through all that it may call in any file.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::program::{Defined, Program};
use crate::summary::{Call, ConstEscape, Provider, SideEffects};
use crate::tree::Symbol;

#[derive(Default)]
pub struct Reach<'a> {
    /// The kernel and what it calls, as far as the search went.
    pub functions: BTreeSet<Defined<'a>>,
    /// Why it must run in order, on the caller's thread, if so.
    pub serial: Option<String>,
    /// Its first call into another file. That may be to the program's own function with the name of a library's.
    pub elsewhere: Option<String>,
    pub side_effects: SideEffects,
}

pub fn reach<'a>(program: &Program<'a>, file: usize, kernel: &Symbol, name: &str) -> Reach<'a> {
    let mut reach = Reach { functions: program.definitions(file, kernel).into_iter().collect(), ..Reach::default() };
    reach.serial = match reach.functions.is_empty() {
        true => Some(format!("its kernel `{name}` is defined in none of the files named; name its file too")),
        false => search(program, &mut reach).err(),
    };
    reach
}

/// Goes breadth first, so the reason that it fails with is the nearest to the kernel.
fn search<'a>(program: &Program<'a>, reach: &mut Reach<'a>) -> Result<(), String> {
    let mut pending: VecDeque<Defined> = reach.functions.iter().copied().collect();
    reach.side_effects.compares_addresses =
        pending.iter().any(|kernel| program.function(*kernel).side_effects.compares_addresses);
    let mut lends = BTreeMap::new();
    let mut writes = BTreeMap::new();
    for rows in pending.iter().filter_map(|kernel| program.function(*kernel).pointers_in_rows.as_ref()) {
        if rows.is_written {
            return Err(format!("it may write through a pointer in {}", rows.parameter));
        }
        lends.insert(&ConstEscape::Member, &rows.parameter);
    }
    for carried in pending.iter().map(|kernel| &program.function(*kernel).carried) {
        if let Some(state) = &carried.state {
            return Err(format!("it {state}"));
        }
        lends.extend(&carried.lends);
    }
    while let Some(defined) = pending.pop_front() {
        let function = program.function(defined);
        if let Some(state) = &function.state {
            return Err(format!("it {state}"));
        }
        reach.side_effects.inherit(function.side_effects);
        lends.extend(&function.lends);
        writes.extend(&function.writes);
        for (symbol, call) in &function.calls {
            let callees = program.definitions(defined.file, symbol);
            if callees.is_empty() {
                check_undefined(call)?;
            } else if callees.iter().any(|callee| callee.file != defined.file) {
                let Call { name, location, .. } = call;
                reach.elsewhere.get_or_insert(format!("it calls `{name}` ({location}), whose body is in another file"));
            }
            pending.extend(callees.into_iter().filter(|callee| reach.functions.insert(*callee)));
        }
    }
    match writes.iter().find_map(|(escape, write)| Some((write, lends.get(escape)?))) {
        Some((write, lent)) => Err(format!("it {write}, which may belong to {lent}")),
        None => Ok(()),
    }
}

fn check_undefined(Call { name, location, provider }: &Call) -> Result<(), String> {
    match provider {
        Provider::StatelessLibrary => Ok(()),
        Provider::Library => Err(format!("it calls `{name}` ({location}), which may have hidden state")),
        Provider::Program => {
            Err(format!("it calls `{name}` ({location}), which none of the files named defines; name its file too"))
        }
    }
}
