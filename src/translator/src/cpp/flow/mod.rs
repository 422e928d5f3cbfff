//! The flows of a C++ file's functions.
//!
//! Only what is known to be harmless is left out. Any other construct becomes a `Tell`, the loops within it become stray
//! sites, and the functions that it names count as called from anywhere.

mod call;
mod callee;
mod counted;
mod expression;
mod hidden;
mod known;
mod mentions;
mod par_loop;
mod plain;
mod statement;
mod tracer;

use std::collections::{BTreeMap, HashMap, HashSet};

use clang::{Entity, Linkage};
pub use mentions::Text;
use mentions::Unfollowed;
use tracer::{Traced, Tracer};

use super::basis::Doubts;
use super::spelling::Spelling;
use super::{cursor, names};
use crate::flow::{Callers, Flow, Site};
use crate::location::Place;
use crate::summary::Function;
use crate::tree::Symbol;

/// What the flows leave for the rest of the front end.
pub struct Flows {
    pub stray_sites: Vec<Site>,
    pub callers: Callers,
    /// For each function, the declarations of the constants that its flow has taken as given.
    pub constants: BTreeMap<Symbol, Vec<Place>>,
}

/// Gives a flow to those of the `functions` that can have one. `written` is all the file's own text.
pub fn add<'tu>(
    functions: &mut BTreeMap<Symbol, Function>,
    definitions: &[Entity<'tu>],
    written: &[Text<'tu>],
    doubts: &Doubts,
) -> Flows {
    let traced = trace(definitions, doubts);
    let is_instance = |it: &&Entity| cursor::is_in_instance(**it) && cursor::is_users(it) && !cursor::is_lop2s(**it);
    let instances: Vec<Text> = definitions.iter().filter(is_instance).map(|it| Text::of(*it)).collect();
    let Unfollowed { loops, mut names } = unfollowed(written, &instances, &traced, doubts);
    names.extend(doubts.words().map(String::from));

    let texts = || written.iter().chain(&instances);
    let is_main = |it: &Entity| cursor::name(*it) == "main" && cursor::scopes(*it).next().is_none();
    let mut callers = Callers {
        has_main: definitions.iter().any(is_main),
        calls_only_by_name: !texts().any(|text| text.calls_anything),
        needs: texts().flat_map(|text| text.needs.iter().cloned()).collect(),
        ..Callers::default()
    };
    let mut constants = BTreeMap::new();
    for (definition, Traced { steps, constants: places, .. }) in traced {
        let symbol = names::symbol(definition);
        let name = Some(cursor::name(definition)).filter(|_| mentions::is_called_by_name(definition));
        let is_own = definition.get_linkage() != Some(Linkage::External);
        let has_known_callers = is_own && name.as_ref().is_some_and(|name| !names.contains(name));
        callers.by_name.extend(name.filter(|_| !is_own).map(|name| (symbol.clone(), name)));
        if let Some(function) = functions.get_mut(&symbol) {
            function.flow = Some(Flow { file: cursor::location(definition).file, steps, has_known_callers });
        }
        constants.insert(symbol, places);
    }
    callers.other_uses = names;
    let mut stray_sites: Vec<Site> = loops.into_iter().map(par_loop::site).collect();
    stray_sites.sort_by(|a, b| {
        (&a.location.file, a.location.line, a.last_line).cmp(&(&b.location.file, b.location.line, b.last_line))
    });
    Flows { stray_sites, callers, constants }
}

fn trace<'tu>(definitions: &[Entity<'tu>], doubts: &Doubts) -> HashMap<Entity<'tu>, Traced<'tu>> {
    let mut by_symbol: HashMap<Symbol, Vec<Entity>> = HashMap::new();
    for &definition in definitions.iter().filter(|it| cursor::is_users(it) && !cursor::is_lop2s(**it)) {
        by_symbol.entry(names::symbol(definition)).or_default().push(definition);
    }
    // Two lambdas from one macro can have one symbol.
    let unique = by_symbol.into_values().filter_map(|all| <[Entity; 1]>::try_from(all).ok());
    let mut spelling = Spelling::default();
    unique.filter_map(|[definition]| Some((definition, Tracer::trace(definition, &mut spelling, doubts)?))).collect()
}

fn unfollowed<'tu>(
    written: &[Text<'tu>],
    instances: &[Text<'tu>],
    traced: &HashMap<Entity<'tu>, Traced<'tu>>,
    doubts: &Doubts,
) -> Unfollowed<'tu> {
    let mut unfollowed = Unfollowed::default();
    // A function's text includes that of its lambdas.
    let plain = traced.iter().filter(|(definition, _)| !cursor::is_in_instance(**definition));
    let followed: HashSet<_> = plain.flat_map(|(_, traced)| traced.followed.iter().copied()).collect();
    let (templates, others): (Vec<&Text>, Vec<&Text>) = written.iter().partition(|text| text.is_template());
    // A specialisation that is written out counts among the instances.
    for text in others.into_iter().filter(|text| !instances.iter().any(|it| it.declaration == text.declaration)) {
        unfollowed.add(text, &followed);
    }
    for text in instances {
        let own = traced.get(&text.declaration).into_iter().flat_map(|traced| traced.followed.iter().copied());
        unfollowed.add(text, &own.collect());
    }
    unfollowed.add_templates(templates, |name| doubts.instantiates_explicitly || doubts.mention(name));
    unfollowed
}
