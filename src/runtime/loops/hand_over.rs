//! Elements that a loop's body or its device has left untouched, for another body to run on the calling thread.
//!
//! That is how a converted Fortran kernel takes an error path. They run after all the others, in the declared order.

use super::super::{Place, Runtime};
use super::host::bind;
use super::{Body, Kernel, Loop, Reducer};
use crate::base::Result;
use crate::device::Device;

/// A loop is slow if it hands over more than this many elements, and more than this share of all.
const MANY: usize = 1000;
const LARGE_SHARE: f64 = 0.05;

/// Takes the numbers, as `op_arg_idx` gives them, of the elements that the host or this device has handed over.
type Take<'a> = &'a dyn Fn(Option<&dyn Device>) -> Result<Vec<usize>>;

/// How to run the elements that a kernel hands over.
#[derive(Clone, Copy)]
pub struct HandOver<'a> {
    /// Runs any element, but only on one thread.
    pub body: Body<'a>,
    /// Finds the elements.
    pub take: Take<'a>,
    /// Why the kernel may do so.
    pub reason: &'a str,
}

impl<'a> Kernel<'a> {
    /// The same, for elements that must all take their turns.
    pub(super) fn without_hand_overs(&self) -> Option<Self> {
        let body = self.hand_over?.body;
        Some(Self { body, hand_over: None, threaded: false, device: None, ..*self })
    }
}

impl Runtime {
    /// Completes a loop that has just run in `place`, before its reductions go to the other ranks.
    pub(super) fn run_handed_over(
        &mut self,
        call: &Loop<'_>,
        reducer: &Reducer<'_>,
        kernel: &Kernel<'_>,
        place: Place,
    ) -> Result<()> {
        let Some(HandOver { body, take, reason }) = kernel.hand_over else { return Ok(()) };
        let mut numbers = take(self.device().filter(|_| place == Place::Device))?;
        if numbers.is_empty() {
            return Ok(());
        }
        numbers.sort_unstable();
        numbers.dedup();
        let owned = self.mesh[call.set].sizes.owned;
        if numbers.len() > MANY && numbers.len() as f64 > LARGE_SHARE * owned as f64 {
            self.notice(format!(
                "{}loop {:?} runs many of its elements as Fortran, on one thread: {reason}; keep that for rare events",
                kernel.label.site, call.name
            ));
        }
        self.end_loop(call.dats(), place);
        call.dats().try_for_each(|arg| self.make_current(arg.dat, Place::Host))?;

        let bindings = bind(&self.mesh, call);
        // Their owners count the exec halo's reductions.
        let of_halo = self.host.private_bindings(&bindings, reducer.record, &reducer.start(), 1)?.concat();
        let rows = self.mesh[call.set].former_rows();
        for number in numbers {
            let element = rows.map_or(number, |rows| rows[number].index());
            body(if element < owned { &bindings } else { &of_halo }, element..element + 1);
        }
        self.end_loop(call.dats(), Place::Host);
        call.dats().try_for_each(|arg| self.make_current(arg.dat, place))
    }
}
