//! Elements that a loop's body or its device has left untouched, for another body to run on the calling thread.
//!
//! That is how a converted Fortran kernel takes an error path. They run after all the others, in the declared order.

use super::bind::Bindings;
use super::{Reducer, release};
use crate::base::Result;
use crate::schedule::LoopStep;
use crate::store::{Place, Store};
use crate::task::HandOver;

/// A loop is slow if it hands over more than this many elements, and more than this share of all.
const MANY: usize = 1000;
const LARGE_SHARE: f64 = 0.05;

/// Completes a loop that has just run, before its reductions go to the other ranks.
pub fn run(step: &LoopStep<'_>, hand_over: &HandOver, reducer: &Reducer<'_>, store: &mut Store) -> Result<()> {
    let &LoopStep { ref call, place, .. } = step;
    let mut numbers = hand_over.elements.take(store.context.device().filter(|_| place == Place::Device))?;
    if numbers.is_empty() {
        return Ok(());
    }
    numbers.sort_unstable();
    numbers.dedup();
    let owned = store.mesh[call.set].sizes.owned;
    if numbers.len() > MANY && numbers.len() as f64 > LARGE_SHARE * owned as f64 {
        store.context.notices.notice(format!(
            "{}loop {:?} runs many of its elements as Fortran, on one thread: {}; keep that for rare events",
            step.checked.site, call.name, hand_over.reason
        ));
    }

    release(store, call, place);
    call.dats().try_for_each(|arg| store.make_current(arg.dat, Place::Host))?;
    let mut bindings = Bindings::default();
    bindings.bind(&store.mesh, call);
    // Their owners count the exec halo's reductions.
    bindings.privatise(reducer.record, &reducer.start(), 1)?;
    let rows = store.mesh[call.set].former_rows();
    for number in numbers {
        let element = rows.map_or(number, |rows| rows[number].index());
        hand_over.callee.run(
            None,
            if element < owned { &bindings.shared } else { &bindings.private[0] },
            element..element + 1,
        );
    }
    release(store, call, Place::Host);
    call.dats().try_for_each(|arg| store.make_current(arg.dat, place))
}
