//! The renumbering that nobody has asked for. It happens where it pays, and is hidden from the program.
//!
//! What would show a hidden order is given the former one: indices, and the loops that `task/order.rs` picks out. Where
//! that cannot be done, or costs more than the renumbering gains, one rank goes back to the declared order. Several ranks
//! never do, as one alone cannot move its rows; their local order is the library's anyway.

use std::time::Instant;

use super::{moving, renumbering};
use crate::base::{Result, SetId};
use crate::forest::Blocks;
use crate::mesh::{HiddenOrder, Mesh};
use crate::renumber;
use crate::store::Store;
use crate::store::parts::{Due, Visibility};

/// Whether any set is in an order that the program must not notice.
pub fn exists(store: &Store) -> bool {
    store.distribution.has_renumbered && store.mesh.sets.iter().any(|set| set.hidden.is_some())
}

/// Whether one rank's order is hidden or is likely to be, going by the maps so far.
pub fn is_likely(store: &mut Store) -> bool {
    let maps = store.mesh.maps.len();
    let (measured, mut pays) = store.order_policy.forecast;
    if !pays && maps > measured + measured / 8 {
        pays = would_pay(store);
        store.order_policy.forecast = (maps, pays);
    }
    store.order_policy.keeps_former_order() && (maps == 0 || pays) || exists(store)
}

/// Says what the program can see. If that is more than before, nothing is hidden from its next loop on.
pub fn set_visibility(store: &mut Store, visibility: Visibility) {
    if let Visibility::Visible(why) = &visibility
        && exists(store)
    {
        give_up(store, why);
        if store.comm().size() > 1 {
            reveal(&mut store.mesh);
        }
    }
    store.order_policy.visibility = visibility;
}

/// Leaves the rows where they are, and lets the program see that.
pub(super) fn reveal(mesh: &mut Mesh) {
    for set in &mut mesh.sets {
        set.hidden = None;
    }
}

/// Has one rank go back to the declared order for good, before its next loop, and says `why`.
pub fn give_up(store: &mut Store, why: &str) {
    if store.comm().size() > 1 || !exists(store) {
        return store.order_policy.give_up();
    }
    if store.order_policy.due() != Some(Due::Restore) {
        let notice = format!("the mesh goes back to its declared order, in which loops are slower, since {why}");
        store.context.notices.notice(notice);
    }
    store.order_policy.restore_and_give_up();
}

/// The same, at once, if one rank's order is hidden.
pub fn restore(store: &mut Store, why: &str) -> Result<()> {
    if store.comm().size() > 1 || !exists(store) {
        return Ok(());
    }
    give_up(store, why);
    follow_policy(store)
}

/// Puts one rank's rows back for a program that is about to read them. If no loop follows, nothing is lost or said.
pub fn suspend(store: &mut Store) -> Result<()> {
    store.order_policy.examine_after_a_loop();
    go_back(store)
}

fn go_back(store: &mut Store) -> Result<()> {
    moving::prepare(store)?;
    renumbering::undo_hidden(store)?;
    store.start_epoch()
}

/// Counts the loop `name`, which has run in the former order on that many `threads`.
pub fn count_loop_in_former_order(store: &mut Store, name: &str, set: SetId, threads: usize) {
    let all_threads = store.context.pool.threads() as u64;
    let loss = store.mesh[set].sizes.owned as u64 * all_threads / threads as u64;
    if store.order_policy.count_loss(&store.mesh, loss, all_threads) {
        let why = format!(
            "much of the work is in loops such as {name:?}, whose results depend on the order of their elements; \
             `lop2 translate --explain` says what their kernels do"
        );
        give_up(store, &why);
    }
}

/// Does what is due on one rank.
pub(super) fn follow_policy(store: &mut Store) -> Result<()> {
    match store.order_policy.take_due() {
        Some(Due::Examine) => examine(store),
        Some(Due::Restore) => go_back(store),
        None => Ok(()),
    }
}

fn examine(store: &mut Store) -> Result<()> {
    if store.mesh.maps.is_empty() || store.order_policy.visibility == Visibility::Untranslated {
        return Ok(());
    }
    store.order_policy.count_examination();
    let start = Instant::now();
    if !would_pay(store) {
        return Ok(());
    }
    if let Some(why) = obstacle(store) {
        store.order_policy.give_up();
        say_why_not(store, &why);
        return Ok(());
    }
    let postponements = store.order_policy.postpone_if_seen(&store.mesh);
    if postponements > 0 {
        if let (2, Visibility::Seen(why)) = (postponements, &store.order_policy.visibility) {
            say_why_not(store, why);
        }
        return Ok(());
    }
    moving::prepare(store)?;
    renumber_sets(store, start, &renumbering::blocks_of_connected_sets(store), |_| true)?;
    store.start_epoch()
}

/// Why one rank's rows must stay where they are.
fn obstacle(store: &Store) -> Option<String> {
    if let Visibility::Visible(why) = &store.order_policy.visibility {
        return Some(why.clone());
    }
    if store.flags.no_realloc {
        return Some("OP_NO_REALLOC keeps dats in the program's arrays; leave that out".to_owned());
    }
    let set = &store.mesh[*store.edits.shortened.first()?].name;
    Some(format!("the program has changed the size of set {set:?}; loop over a set of that size instead"))
}

fn say_why_not(store: &Store, why: &str) {
    store.context.notices.notice(format!("the mesh is not renumbered, which would make loops faster, since {why}"));
}

/// Collective. Renumbers where that pays, on ranks that have just built their halos.
pub(super) fn renumber_on_ranks(store: &mut Store) -> Result<()> {
    let start = Instant::now();
    let blocks = renumbering::blocks_of_connected_sets(store);
    let is_invisible = store.order_policy.visibility == Visibility::Invisible;
    let mesh = &store.mesh;
    // A program may count on rows that nothing has moved: it can read them, keep them in its arrays, or cut them off.
    let may_move = |set: SetId| {
        let is_shared = store.distribution.halo(set).is_some_and(|halo| !halo.is_empty());
        let is_free = mesh[set].origin.is_some() || is_invisible && is_shared;
        is_free && !mesh.stored_on(set).into_iter().any(|dat| mesh.buffer(dat).is_lent())
    };
    let may_move: Vec<bool> = mesh.set_ids().map(may_move).collect();
    let mut moved = Ok(());
    if may_move.contains(&true) && would_pay(store) {
        moved = renumber_sets(store, start, &blocks, |set| may_move[set.0]);
    }
    store.distribution.has_renumbered = store.comm().sum(store.distribution.has_renumbered.into()) > 0;
    renumbering::conclude(store, moved)
}

fn would_pay(store: &Store) -> bool {
    let options = &store.context.options;
    // `LOP2_CHECK` is there to show what the program does, and is slow in any order.
    let is_allowed = options.renumber.is_none() && !renumbering::is_wanted(store) && !options.check;
    is_allowed && renumber::assess(&store.mesh, renumbering::hardware(&store.context).threads()).is_some()
}

fn renumber_sets(
    store: &mut Store,
    start: Instant,
    blocks: &[Option<Blocks>],
    may_move: impl Fn(SetId) -> bool,
) -> Result<()> {
    let is_hidden = matches!(store.order_policy.visibility, Visibility::Invisible | Visibility::Seen(_));
    let mut orders = renumbering::orders_for_locality(store);
    for (set, order) in store.mesh.set_ids().zip(&mut orders) {
        order.take_if(|order| !may_move(set) || order.is_sorted());
        if order.is_some() && is_hidden {
            store.mesh[set].hidden = Some(HiddenOrder::default());
        }
    }
    renumbering::apply(store, orders, blocks, start)
}
