//! How translated files say which of their calls may wait.

use std::ffi::{c_ulonglong, c_void};

use lop2_loop_abi::{lop2_automaton, lop2_site};

use crate::abi::{Text, array, at_least, boundary, registry, text};
use crate::task::Automaton;

/// Hands over an automaton, which the library copies.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_register_automaton(automaton: *const lop2_automaton) {
    // SAFETY: translated code passes a struct with arrays of those lengths, and sites with strings.
    boundary("before main", || unsafe {
        let given = &*automaton;
        let digests = array(given.digests, at_least(0, given.ndigests, "ndigests")?, 1, "digests")?;
        let sites = array(given.sites, at_least(0, given.nsites, "nsites")?, 1, "sites")?;
        let states = array(given.states, at_least(0, given.nstates, "nstates")?, 1, "states")?;
        let transitions = array(given.transitions, at_least(0, given.ntransitions, "ntransitions")?, 1, "transitions")?;
        let decode = |site: &lop2_site| (text(site.file).into_owned(), site.first_line..=site.last_line);
        let automaton = Automaton::new(
            digests.to_vec(),
            sites.iter().map(decode).collect(),
            states,
            transitions,
            given.is_of_whole_program,
        )?;
        registry().automata.add(automaton);
        Ok(())
    });
}

/// Says that the file with this `lop2::this_unit` is compiled as it was read, and has one of an automaton's `digests`.
/// `unread` is its name if it has not announced its raw access, and so will call `lop2_announce_unread`; or else NULL.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_announce_flows(unit: *const c_void, digest: c_ulonglong, unread: Text<'_>) {
    let automata = &mut registry().automata;
    automata.add_unit(unit.addr(), digest);
    automata.partly_read.extend((!unread.as_ptr().is_null()).then(|| unread.to_str().into_owned()));
}
