//! The order that a loop's results must follow. It is that of storage, unless the loop would then show that the library has
//! renumbered the mesh.

use std::ffi::c_int;

use lop2_loop_abi::{LOP2_COMPARES_ADDRESSES, LOP2_PRINTS, LOP2_THROWS};

use super::meetings::Meetings;
use super::{Analysis, Care, Change, Loop, Precaution, Usage};
use crate::base::Result;
use crate::mesh::layout::WORTH_SHARING;
use crate::pattern::{Column, Rule};
use crate::store::{Store, hidden_order};

/// A loop that is this short runs in turn if its elements meet: colours would leave threads little to do.
const FEW_ELEMENTS: usize = 16 * WORTH_SHARING;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    Stored,
    /// As they are stored, but each makes its own terms, as in a reproducible loop. Former numbers then settle the ties of
    /// a minimum or maximum. It needs a body for such loops.
    Tallied,
    /// As they were before the renumbering.
    Former,
    /// By the row that they write through this column, and then as they were.
    ByTarget(Column),
    /// `LOP2_REPRODUCIBLE`: that of their declared numbers, wherever they are stored and whoever runs them.
    Declared,
}

impl Order {
    /// What it has become, if the store has stopped hiding its order meanwhile.
    #[inline]
    pub fn at_present(self, store: &Store) -> Self {
        match self {
            Self::Former | Self::ByTarget(_) if !store.order_policy.keeps_former_order() => Self::Stored,
            order => order,
        }
    }
}

/// What is known of a kernel beyond its arguments' modes.
#[derive(Clone, Copy)]
pub struct Behaviour<'a> {
    pub usages: Option<&'a [Usage]>,
    pub precautions: &'a [Precaution],
    /// Whether it may have effects beyond its arguments, which pass from each element to the next.
    pub has_state: bool,
    /// The bits of `lop2_loop_spec::effects`.
    pub effects: c_int,
    /// Whether it is known to leave a tie for a minimum or maximum to the earlier element.
    pub keeps_first_of_equals: bool,
    /// Whether its target is other than one thread.
    pub is_shared_out: bool,
}

/// Collective. The order in which a loop gives the results that it would without the renumbering. One that takes a list
/// needs the call's own body. [`crate::store::distribute::ensure_halos`] must follow.
pub fn choose(
    store: &mut Store,
    meetings: &mut Meetings,
    call: &Loop<'_>,
    analysis: &Analysis,
    behaviour: Behaviour<'_>,
) -> Result<Order> {
    let is_hidden = store.mesh[call.set].hidden.is_some();
    let shows_addresses =
        behaviour.effects & LOP2_COMPARES_ADDRESSES != 0 && store.comm().size() == 1 && hidden_order::exists(store);
    if shows_addresses {
        hidden_order::give_up(
            store,
            &format!("loop {:?} compares the addresses of its arguments; use op_arg_idx", call.name),
        );
    }
    if store.context.options.reproducible {
        // That mode goes by declared numbers for all else. Its bits would change if it ran this loop differently.
        if is_hidden && behaviour.has_state {
            hidden_order::give_up(store, &format!("LOP2_REPRODUCIBLE is set, and loop {:?} runs in turn", call.name));
        }
        return Ok(Order::Declared);
    }
    if is_hidden && !shows_addresses {
        hiding_the_order(store, meetings, call, analysis, behaviour)
    } else {
        Ok(Order::Stored)
    }
}

fn hiding_the_order(
    store: &Store,
    meetings: &mut Meetings,
    call: &Loop<'_>,
    analysis: &Analysis,
    behaviour: Behaviour<'_>,
) -> Result<Order> {
    let Analysis { pattern, record, contested_columns, .. } = analysis;
    let is_alone = store.comm().size() == 1;
    let is_in_turn = behaviour.precautions.iter().any(|it| it.care == Care::InTurn);
    let is_ordered = behaviour.precautions.iter().any(|it| matches!(it.care, Care::Ordered { .. }));
    // Several ranks run such loops by declared numbers.
    if !is_alone && (is_in_turn || is_ordered) {
        return Ok(Order::Stored);
    }
    let prints = behaviour.effects & LOP2_PRINTS != 0;
    let throws = behaviour.effects & LOP2_THROWS != 0;
    // One thread shows its order by what it prints, and runs no more elements after one that throws.
    let is_watched = throws || prints && is_alone;
    let on_one_thread = !behaviour.is_shared_out || store.context.pool.threads() == 1;
    if behaviour.has_state || is_in_turn || pattern.is_sequential() || is_watched && on_one_thread {
        return Ok(Order::Former);
    }

    let is_flag = |position: usize| behaviour.usages.is_some_and(|it| matches!(it[position].change, Change::Flags(_)));
    let picks_an_element = record.picked().any(|field| !is_flag(field.position));
    // Threads leave a tie to the earlier of their shares, whatever the kernel does.
    let first_wins = behaviour.keeps_first_of_equals || !on_one_thread;
    let picks_by_value = record.picked().all(|field| field.rule != Rule::Written || is_flag(field.position));
    let is_plain = contested_columns.is_empty() && behaviour.precautions.is_empty() && !call.sums_an_own_type();
    if picks_an_element && picks_by_value && first_wins && is_plain && !prints && !throws {
        return Ok(Order::Tallied);
    }
    if picks_an_element && (on_one_thread || contested_columns.is_empty()) {
        return Ok(Order::Former);
    }

    let mut has_a_winner = false;
    for position in
        (0..call.args.len()).filter(|&at| is_alone && call.args[at].dat().is_some() && pattern.is_contested(at))
    {
        has_a_winner = has_a_winner
            || !commutes(analysis, behaviour.usages, position) && meetings.happen(store, call, analysis, position)?;
    }
    let is_short = store.mesh[call.set].sizes.owned < FEW_ELEMENTS;
    Ok(match contested_columns[..] {
        _ if !has_a_winner => Order::Stored,
        _ if is_ordered || is_short => Order::Former,
        [column] if !throws && !picks_an_element => Order::ByTarget(column),
        _ if on_one_thread => Order::Former,
        // Threads would not keep the declared order either.
        _ => Order::Stored,
    })
}

/// Whether it makes no difference which of two elements comes first at a row of the dat at `position`.
fn commutes(analysis: &Analysis, usages: Option<&[Usage]>, position: usize) -> bool {
    let pattern = &analysis.pattern;
    let Some(usages) = usages else { return false };
    let sharing = pattern.dats().filter(|(_, arg)| arg.same_dat_as == pattern.0[position].same_dat_as);
    let mut usages = sharing.map(|(at, _)| usages[at]);
    let change = usages.clone().map(|usage| usage.change).find(|&change| change != Change::None);
    match change {
        None => true,
        Some(change @ (Change::Adds | Change::Lowers | Change::Raises | Change::Flags(_))) => {
            usages.all(|usage| usage.change == change && !usage.leaks())
        }
        Some(_) => false,
    }
}
