//! What a call of `op_par_loop` brings beside its arguments: its kernel, and where it stands in the program.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::ptr::{null, with_exposed_provenance};

use lop2_loop_abi::{Binding, lop2_body, lop2_call, lop2_capture, lop2_object};

use super::Variable;
use crate::base::{Error, Result};
use crate::sys::reentry::inside;

/// A call, as the program has written it.
#[derive(Clone, Copy)]
pub struct CallSite<'a> {
    pub name: &'a str,
    /// Whether that is only a number that the library has given it.
    pub is_nameless: bool,
    pub is_fortran: bool,
    /// Empty if it is not known.
    pub file: &'a str,
    pub line: c_int,
    pub callee: Callee,
    /// For each argument, the size of one value as the kernel takes it, or 0 for `void`.
    pub value_bytes: &'a [c_int],
    /// For each argument, the `LOP2_TAKES_*` bits.
    pub takes: &'a [c_int],
}

/// The first parameter of a call's own body.
#[derive(Clone, Copy)]
enum Closure {
    /// A function pointer, and what else a body needs to call it.
    Copied([usize; 2]),
    /// The address of a lambda or a function object, or of a copy of one.
    Object(usize),
}

/// A kernel as its own compiler made it, with the body that runs it on any arguments.
#[derive(Clone, Copy)]
pub struct Callee {
    body: unsafe extern "C" fn(*const c_void, *const Binding, c_int, c_int),
    closure: Closure,
    /// The kernel's address, or 0 for a lambda or a function object.
    pub address: usize,
    /// For those, the address of the `lop2_object` of their class.
    pub class: usize,
    /// And the address that stands for the source file of the call.
    pub unit: usize,
}

impl Callee {
    /// The kernel of `call`.
    ///
    /// # Safety
    /// The call is as `lop2_call` describes it. Without an object, its closure is so many `words`, at most two. An object
    /// is there whenever the result runs. That gets only bindings which fit the kernel, with threads' writes apart.
    #[inline]
    pub unsafe fn new(call: &lop2_call, words: usize) -> Result<Self> {
        let closure = if call.object.is_null() {
            // SAFETY: the caller vouches for the words.
            let word = |at: usize| if at < words { unsafe { *call.closure.cast::<usize>().add(at) } } else { 0 };
            Closure::Copied([word(0), word(1)])
        } else {
            Closure::Object(call.closure.expose_provenance())
        };
        Ok(Self {
            body: call.body.ok_or_else(|| Error::new("the call has no body"))?,
            closure,
            address: call.kernel.addr(),
            class: call.object.expose_provenance(),
            unit: call.unit.addr(),
        })
    }

    /// The address of code that no other kernel has. A lambda has no address, but a body of its own.
    pub fn code(&self) -> usize {
        if self.address == 0 { self.body as usize } else { self.address }
    }

    /// Whether [`Self::detach`] can be called. C++ does not allow every object to be copied as bytes.
    pub(super) fn can_detach(&self) -> bool {
        self.object().is_none_or(|class| class.is_trivially_copyable)
    }

    /// Has it run on a copy of its caller's object, if it has one. The copy must then be kept for as long as it runs.
    pub(super) fn detach(&mut self) -> Option<Variable> {
        // SAFETY: whoever made this vouches for the object, which has its class's size.
        let copy = unsafe { Variable::lent(self.closure().cast(), self.object()?.bytes) }.copy();
        self.closure = Closure::Object(copy.as_ptr().expose_provenance());
        Some(copy)
    }

    fn object(&self) -> Option<&lop2_object> {
        // SAFETY: a class's description lasts as long as its code.
        unsafe { with_exposed_provenance::<lop2_object>(self.class).as_ref() }
    }

    fn closure(&self) -> *const c_void {
        match &self.closure {
            Closure::Copied(words) => words.as_ptr().cast(),
            Closure::Object(address) => with_exposed_provenance(*address),
        }
    }

    /// Runs some elements, through a `translated` body for this kernel, or else its own.
    #[inline]
    pub fn run(&self, translated: lop2_body, bindings: &[Binding], elements: Range<usize>) {
        let begin = elements.start as c_int;
        let end = elements.end as c_int;
        // SAFETY: whoever made this vouches for the closure and the bindings.
        inside(|| unsafe {
            match translated {
                None => (self.body)(self.closure(), bindings.as_ptr(), begin, end),
                Some(body) => body(std::ptr::from_ref(&self.as_call()).cast(), bindings.as_ptr(), begin, end),
            }
        });
    }

    /// As much of a call as a translated body reads.
    fn as_call(&self) -> lop2_call {
        lop2_call {
            body: Some(self.body),
            closure: self.closure(),
            kernel: null(),
            name: null(),
            file: null(),
            line: 0,
            value_bytes: null(),
            takes: null(),
            unit: null(),
            object: null(),
        }
    }

    /// The values that a lambda or a function object carries, unless its compiler has put one where it cannot be found.
    /// Its translation takes each as a further `OP_READ` global.
    pub(super) fn locate(&self, captures: &[lop2_capture]) -> Option<Vec<Variable>> {
        captures.iter().map(|capture| self.locate_one(capture)).collect()
    }

    fn locate_one(&self, capture: &lop2_capture) -> Option<Variable> {
        // SAFETY: the translator has given the offsets, and both ways to the holder check that it has the size which it had then.
        unsafe {
            let follow =
                |address: *const u8, is_pointer| if is_pointer { *address.cast::<*const u8>() } else { address };
            let class = self.object()?;
            let holder = match usize::try_from(capture.closure_offset) {
                Ok(offset) if class.bytes == capture.closure_bytes => {
                    follow(self.closure().cast::<u8>().add(offset), capture.by_address)
                }
                _ if capture.name.is_null() => return None,
                _ => class.find_capture?(self.closure(), capture.name, capture.object_bytes).cast(),
            };
            let value = (!holder.is_null()).then(|| follow(holder.add(capture.offset), capture.is_reference))?;
            Some(Variable::lent(value, capture.bytes))
        }
    }
}
