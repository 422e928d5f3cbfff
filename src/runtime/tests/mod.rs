//! Whole runs on ranks as threads, against plain loops over the whole mesh.

pub mod graph;
mod loops;
mod operators;
mod ranks;

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::ptr::null;
use std::rc::Rc;

use lop2_loop_abi::{Binding, lop2_call};

use super::Runtime;
use crate::base::{Arithmetic, Result, Scalar};
use crate::store::distribute;
use crate::task::{CallSite, Callee, GlobalArg, Grain, Loop, LoopCall, Program, Registry, Variable, Wait, pattern_of};

type Body<'a> = &'a (dyn Fn(&[Binding], Range<usize>) + Sync);

/// A variable of one number, which must outlive the loop that it is given to.
fn global<T: bytemuck::Pod>(variable: &mut T, scalar: Scalar) -> GlobalArg {
    // SAFETY: the tests keep it until their loop has run.
    let bytes = unsafe { Variable::lent(std::ptr::from_mut(variable).cast(), size_of::<T>()) };
    GlobalArg { bytes, dim: 1, arithmetic: Some(Arithmetic::Scalar(scalar)) }
}

/// Runs a loop on threads, with a closure for its body.
fn run_loop(runtime: &mut Runtime, call: Loop<'_>, grain: Grain, body: Body<'_>) {
    submit_loop(runtime, call, grain, &(body, call.args.len()), Wait::No).unwrap();
}

/// The same for one that may `wait`. Its `closure` is its body and the number of its arguments, and must outlast that.
fn submit_loop(
    runtime: &mut Runtime,
    Loop { name, set, args }: Loop<'_>,
    grain: Grain,
    closure: &(Body<'_>, usize),
    wait: Wait,
) -> Result<()> {
    unsafe extern "C" fn call_closure(closure: *const c_void, bindings: *const Binding, begin: c_int, end: c_int) {
        // SAFETY: the closure is as it was made below, and has the number of bindings.
        unsafe {
            let (body, count) = **closure.cast::<*const (Body<'_>, usize)>();
            body(std::slice::from_raw_parts(bindings, count), begin as usize..end as usize);
        }
    }
    let call = lop2_call {
        body: Some(call_closure),
        closure: (&raw const closure).cast(),
        kernel: null(),
        name: null(),
        file: null(),
        line: 0,
        value_bytes: null(),
        takes: null(),
        unit: null(),
        object: null(),
    };
    // SAFETY: the closure is one word, and the loop has run before that goes.
    let callee = unsafe { Callee::new(&call, 1) }.unwrap();
    let unknown = &vec![0; args.len()];
    let site = CallSite {
        name,
        is_nameless: false,
        is_fortran: false,
        file: "",
        line: 0,
        callee,
        value_bytes: unknown,
        takes: unknown,
    };
    distribute::ensure_halos(&mut runtime.store).unwrap();
    let found = Registry::new().find(&site, &pattern_of(&runtime.store, args));
    let program = Program { target: None, touches_dats: false };
    let checked = runtime.recorder.check(&mut runtime.store, program, &site, found, set, args.to_vec()).unwrap();
    let checked = Rc::new(checked.threaded(grain));
    runtime.run_loop(LoopCall { checked, name, callee, captured: Vec::new(), conversion: None, wait }).map(drop)
}
