//! The statements by which a program reaches the library's arrays.
//!
//! This goes by the text, so it also finds what is in statements that were not parsed.

use std::collections::BTreeSet;

use super::context::File;

use super::names::{LIBRARY_CALLS, Names, external_symbol};
use super::sentences::is_word;
use super::syntax::{Scope, ScopeKind, Symbol, Type};
use crate::location::Location;
use crate::word_list::is_listed;

/// The calls and types that hand out the library's arrays or its local numbers, or that serve loops run by hand.
const CALLS: &str = "op_get_dat op_put_dat op_get_map_ptr op_get_g_index op_reset_ op_decl_dat_overlay op_mpi_get_data \
    op_mpi_halo_exchanges op_mpi_probe_halo_index fortranplancaller op_dat_core op_map_core";
const HANDLE_POINTERS: [&str; 4] = ["%dataptr", "%datacptr", "%mapptr", "%mapcptr"];
const PLAIN_FIELDS: &str = "index dim size name type set from to";
/// Those of an `op_arg` that lead to an array or a handle.
const ARG_POINTERS: &str = "dat map data data_d map_data map_data_d";

/// What the whole program says about which statements have raw access.
pub struct RawAccessSearch<'a> {
    /// The variables and components that may be an `op_arg`.
    args: BTreeSet<&'a str>,
    /// The names that mean the program's own C wherever they stand. That answers for what it does with a handle.
    in_c: BTreeSet<&'a str>,
}

impl<'a> RawAccessSearch<'a> {
    pub fn new(names: &Names<'a>) -> Self {
        Self { args: args(names), in_c: procedures_in_c(names) }
    }

    pub fn first_in(&self, file: &File) -> Option<Location> {
        let has_access = |text: &str| self.is_in_an_arg(text) || self.is_through_a_handle(text) || has_a_call(text);
        let sentence = file.sentences.iter().find(|sentence| file.lost.is_some() || has_access(&sentence.text))?;
        Some(file.source.lines[sentence.lines.start].location.clone())
    }

    fn is_in_an_arg(&self, text: &str) -> bool {
        text.match_indices('%').any(|(start, _)| {
            let whole = without_subscripts(&text[..start]);
            is_listed(ARG_POINTERS, first_word(&text[start + 1..])) && self.args.iter().any(|arg| whole.ends_with(arg))
        })
    }

    fn is_through_a_handle(&self, text: &str) -> bool {
        HANDLE_POINTERS.iter().flat_map(|it| text.match_indices(it)).any(|(start, pointer)| {
            let before = &text[..start];
            let after = &text[start + pointer.len()..];
            let is_plain = after.strip_prefix('%').is_some_and(|rest| is_listed(PLAIN_FIELDS, first_word(rest)));
            let is_tested = before.rsplit_once('(').is_some_and(|(callee, _)| callee.ends_with("associated"));
            let is_cleared = before.starts_with("nullify(") || after == "=>null()" || after == "=c_null_ptr";
            let callee = before.strip_prefix("call").and_then(|call| call.trim_start().split_once('('));
            let goes_to_c = pointer.ends_with("cptr")
                && after.starts_with([',', ')'])
                && callee.is_some_and(|(name, earlier)| self.in_c.contains(name) && !earlier.contains('('));
            !is_plain && !is_tested && !is_cleared && !goes_to_c
        })
    }
}

/// In fixed form, no blank follows `call`.
fn has_a_call(text: &str) -> bool {
    let starts_a_word = |before: &str| !before.ends_with(is_word) || before.ends_with("call");
    CALLS.split(' ').flat_map(|name| text.match_indices(name)).any(|(start, _)| starts_a_word(&text[..start]))
}

fn first_word(text: &str) -> &str {
    text.split(|it| !is_word(it)).next().unwrap_or_default()
}

fn without_subscripts(designator: &str) -> &str {
    let mut depth = 0;
    let is_outside = |character| {
        let was_outside = depth == 0;
        depth += i32::from(character == ')') - i32::from(character == '(');
        was_outside && depth == 0
    };
    designator.rfind(is_outside).and_then(|last| designator.get(..=last)).unwrap_or_default()
}

/// A name that a `use` or an `associate` gives may be one too, as may one whose type has been renamed.
fn args<'a>(names: &Names<'a>) -> BTreeSet<&'a str> {
    let scopes = &names.program.scopes;
    let renames =
        || scopes.iter().flat_map(|scope| &scope.uses).flat_map(|used| &used.names).filter(|(new, old)| new != old);
    let is_the_type = |ty: &String| ty == "op_arg" || renames().any(|(new, _)| new == ty);
    let mut args = BTreeSet::new();
    let mut aliases: BTreeSet<&str> = renames().map(|(new, _)| new.as_str()).collect();
    for scope in scopes {
        for (name, symbol) in &scope.symbols {
            let Symbol::Data(data) = symbol else { continue };
            match &data.ty {
                Some(Type::Derived(ty)) if is_the_type(ty) => args.insert(name.as_str()),
                None if scope.kind == ScopeKind::Construct => aliases.insert(name),
                _ => false,
            };
        }
    }
    if !args.is_empty() {
        args.append(&mut aliases);
    }
    args
}

fn procedures_in_c<'a>(names: &Names<'a>) -> BTreeSet<&'a str> {
    let scopes = || names.program.scopes.iter();
    let is_in_c = |scope: &Scope| {
        let is_defined = || scopes().any(|other| !other.is_interface && other.binding == scope.binding);
        let is_ours = is_listed(LIBRARY_CALLS, &external_symbol(&scope.name, scope.binding.as_deref()));
        scope.is_interface && scope.binding.is_some() && !is_ours && !is_defined()
    };
    let (in_c, others): (Vec<_>, Vec<_>) = scopes().partition(|scope| is_in_c(scope));
    let is_unique = |name: &&str| others.iter().all(|other| other.name != *name);
    in_c.into_iter().map(|scope| scope.name.as_str()).filter(is_unique).collect()
}
