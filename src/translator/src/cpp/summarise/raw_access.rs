//! A file's raw access to the library's arrays: the values of dats, the entries of maps, halo lists and plans.
//!
//! Code that this file only calls needs no thought. For raw access, it must include lop2's headers, and then answers
//! for itself.

use std::collections::HashSet;

use clang::EntityKind::*;
use clang::{Entity, Type};

use super::kept;
use crate::cpp::{cursor, directives, effects, types};
use crate::summary::{Exposure, RawAccess};
use crate::word_list::is_listed;

const DAT_FIELDS: [&str; 2] = ["data", "data_d"];
const MAP_FIELDS: [&str; 5] = ["map", "map_d", "map_gbl", "map_data", "map_data_d"];
pub(super) const HANDLES: [&str; 2] = ["op_dat_core", "op_map_core"];
/// Every field of these gives local numbers away.
const LOCAL_LISTS: [&str; 3] = ["halo_list_core", "op_plan", "part_core"];

/// The calls that hand out a dat's array, or that serve loops which are run by hand.
const DAT_CALLS: &str = "op_get_data_ptr* op_decl_dat_overlay_ptr* op_mpi_get_data* op_arg_set* op_arg_copy_in* \
    op_mpi_halo_exchanges* op_exchange_halo* op_plan_get*";
const MAP_CALLS: &str = "op_get_map_ptr* op_get_g_index* op_arg_set* op_arg_copy_in* op_mpi_halo_exchanges* \
    op_plan_get*";

const SIGNAL_CALLS: [&str; 4] = ["signal", "sigaction", "sigset", "bsd_signal"];

/// `top_level` is the user's part of the file, without lop2's headers.
pub fn find(top_level: &[Entity]) -> RawAccess {
    let mut search = Search { pending: top_level.to_vec(), ..Search::default() };
    search.raw_access.is_guardable = true;
    search.pending.reverse();
    while let Some(declaration) = search.pending.pop() {
        search.visit(&mut vec![declaration]);
    }
    if search.reads_arguments && !search.runs_by_hand {
        search.raw_access.dats = Exposure::InArguments;
    }
    search.raw_access
}

/// Whether text that the preprocessor skipped might have raw access, if a compiler did not skip it.
pub fn may_access(code: &str) -> bool {
    let mut members = code.split("->").skip(1).filter_map(|rest| directives::words(rest).next());
    let is_telling = |word: &str| {
        ["include", "op_arg"].contains(&word)
            || word.starts_with("OP_") && word.ends_with("_list")
            || is_listed(DAT_CALLS, word)
            || is_listed(MAP_CALLS, word)
    };
    members.any(|member| DAT_FIELDS.contains(&member) || MAP_FIELDS.contains(&member))
        || directives::words(code).any(is_telling)
}

#[derive(Default)]
struct Search<'tu> {
    raw_access: RawAccess,
    /// Whether it uses an `op_arg`'s `data`.
    reads_arguments: bool,
    /// Whether it starts loops itself, which makes their arguments current.
    runs_by_hand: bool,
    pending: Vec<Entity<'tu>>,
    seen: HashSet<Entity<'tu>>,
}

impl<'tu> Search<'tu> {
    fn visit(&mut self, path: &mut Vec<Entity<'tu>>) {
        let here = path[path.len() - 1];
        match (here.get_kind(), here.get_reference()) {
            (UnaryExpr, _) => return,
            (MemberRefExpr | MemberRef | DeclRefExpr, Some(field)) if field.get_kind() == FieldDecl => {
                self.field(field, path);
            }
            (DeclRefExpr | MemberRefExpr | CallExpr, Some(callee)) if cursor::is_function(callee.get_kind()) => {
                self.function(callee, here);
            }
            _ => {}
        }
        if let Some(handle) = handle_used_whole(path) {
            self.note(handle == HANDLES[0], handle == HANDLES[1], Exposure::Escapes, here);
            self.raw_access.writes_maps |= handle == HANDLES[1];
            self.raw_access.is_guardable = false;
        }
        for child in here.get_children() {
            path.push(child);
            self.visit(path);
            path.pop();
        }
    }

    fn note(&mut self, dats: bool, maps: bool, exposure: Exposure, at: Entity) {
        if dats {
            self.raw_access.dats = self.raw_access.dats.max(exposure);
        }
        if maps {
            self.raw_access.maps = self.raw_access.maps.max(exposure);
        }
        if dats || maps {
            self.raw_access.place.get_or_insert_with(|| cursor::location(at));
        }
    }

    fn field(&mut self, field: Entity, path: &[Entity]) {
        let here = path[path.len() - 1];
        let name = cursor::name(field);
        let owner = field.get_semantic_parent().and_then(cursor::type_of).map(|ty| ty.get_display_name());
        let owner = owner.unwrap_or_default();
        if LOCAL_LISTS.contains(&owner.as_str()) {
            self.raw_access.is_guardable = false;
            return self.note(false, true, Exposure::Escapes, here);
        }
        let points_to_values =
            cursor::type_of(field).and_then(|ty| ty.get_pointee_type()).is_some_and(|it| !types::is_record(it));
        if !points_to_values || owner != "op_arg" && !HANDLES.contains(&owner.as_str()) {
            return;
        }
        self.reads_arguments |= owner == "op_arg" && name == "data";
        let is_map = MAP_FIELDS.contains(&name.as_str());
        let is_array = is_map || DAT_FIELDS.contains(&name.as_str());
        let is_on_host_handle = !name.ends_with("_d") && owner != "op_arg";
        self.raw_access.is_guardable &= !is_array || is_on_host_handle && name != "map_gbl";
        let is_direct = is_on_host_handle && !kept::may_keep(path);
        let exposure = if is_direct { Exposure::Direct } else { Exposure::Escapes };
        self.note(DAT_FIELDS.contains(&name.as_str()), is_map, exposure, here);
        self.raw_access.writes_maps |= is_map && effects::may_write(path);
    }

    /// libclang leads to the instances of templates, and to functions in the system's folders, only from their uses.
    fn function(&mut self, function: Entity<'tu>, at: Entity<'tu>) {
        let name = cursor::name(function);
        let [dats, maps] = [DAT_CALLS, MAP_CALLS].map(|calls| is_listed(calls, &name));
        self.note(dats, maps, Exposure::Escapes, at);
        self.raw_access.is_guardable &= !dats && !maps && !SIGNAL_CALLS.contains(&name.as_str());
        self.runs_by_hand |= is_listed("op_mpi_halo_exchanges* op_exchange_halo*", &name);
        self.raw_access.writes_maps |= name == "op_get_map_ptr";

        let Some(definition) = function.get_definition().filter(|it| self.seen.insert(*it)) else { return };
        let is_unvisited = match cursor::is_users(&definition) {
            true => cursor::is_in_instance(definition),
            false => !super::standard::has_standard_body(definition) && takes_handles(definition),
        };
        if is_unvisited && !cursor::is_lop2s(definition) {
            self.pending.push(definition);
        }
    }
}

fn takes_handles(function: Entity) -> bool {
    let signature = cursor::type_of(function).map(|ty| ty.get_display_name()).unwrap_or_default();
    cursor::owner(function).is_some() || HANDLES.iter().chain(&["op_arg"]).any(|handle| signature.contains(handle))
}

/// The struct, if the expression at the end of `path` copies, swaps or reinterprets all of a dat's or a map's.
fn handle_used_whole(path: &[Entity]) -> Option<&'static str> {
    let [.., parent, here] = *path else { return None };
    let handle = |ty: Type| {
        let name = ty.get_declaration().filter(|_| types::is_record(ty)).map(cursor::name)?;
        HANDLES.into_iter().find(|handle| *handle == name)
    };
    let ty = cursor::type_of(here).filter(|_| here.is_expression())?;
    if let Some(handle) = handle(ty) {
        return (!matches!(parent.get_kind(), ParenExpr | MemberRefExpr | UnexposedExpr)).then_some(handle);
    }
    let pointed_at = handle(ty.get_pointee_type()?)?;
    let is_cast = parent.get_kind() == UnexposedExpr || cursor::is_cast(parent.get_kind());
    let becomes = cursor::type_of(parent).filter(|_| is_cast)?.get_pointee_type()?;
    handle(becomes).is_none().then_some(pointed_at)
}
