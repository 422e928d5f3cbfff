//! The statements by which a file tells the library which calls may wait.

use crate::abi::initialiser;
use crate::waiting::{Automaton, Waiting};
use crate::{abi, spell};

pub fn statements(Waiting { digest, automaton, .. }: &Waiting) -> String {
    let mut text = automaton.as_ref().map(registration).unwrap_or_default();
    if let Some(digest) = digest {
        let arguments = format!("&lop2::this_unit, {digest:#x}ull, lop2::this_unit ? nullptr : __BASE_FILE__");
        text += &format!("  if (lop2_flows_as_read) lop2_announce_flows({arguments});\n");
    }
    text
}

fn registration(Automaton { digests, sites, states, transitions, is_of_whole_program }: &Automaton) -> String {
    let automaton = initialiser!(lop2_automaton {
        ndigests: digests.len(),
        digests: "digests",
        nsites: sites.len(),
        sites: "sites",
        nstates: states.len(),
        states: "states",
        ntransitions: transitions.len(),
        transitions: "transitions",
        is_of_whole_program: is_of_whole_program,
    });
    let sites = sites.iter().map(|site| {
        initialiser!(lop2_site { file: spell::string(&site.file), first_line: site.first, last_line: site.last })
    });
    let states = states.iter().map(|state| {
        initialiser!(State {
            results: format!("{:#x}ull", state.results),
            steady: format!("{:#x}ull", state.steady),
            waits: state.waits,
            discards: state.discards,
            follows_pointers: state.follows_pointers,
            stores_through_pointers: state.stores_through_pointers,
            is_open: state.is_open,
        })
    });
    let transitions = transitions.iter().map(|it| initialiser!(Transition { from: it.from, site: it.site, to: it.to }));
    [
        abi::array("unsigned long long", "digests", digests.iter().map(|digest| format!("{digest:#x}ull"))),
        abi::array("lop2_site", "sites", sites),
        abi::array("lop2_state", "states", states),
        abi::array("lop2_transition", "transitions", transitions),
        abi::array("lop2_automaton", "automaton", [automaton]),
        "  lop2_register_automaton(automaton);\n".into(),
    ]
    .concat()
}
